#include "state/read_ahead.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/pack.h"
#include "base/thread.h"

#define THREADS_MAX 8
#define BATCH_BYTES (256 * KIB)

struct read_ahead {
    struct database_range *range;
    pthread_t thread;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct buffer offered; /* Keys and values. It is empty at the end. */
    bool has_offer, stopping;

    struct buffer taken;
    struct unpacker unread;
};

static atomic_int thread_count;

static void swap(struct buffer *a, struct buffer *b)
{
    struct buffer kept = *a;
    *a = *b;
    *b = kept;
}

static void fill(struct database_range *range, struct buffer *batch)
{
    batch->size = 0;
    for (bool valid = database_range_valid(range); valid && batch->size < BATCH_BYTES;) {
        rocksdb_iter_next(range->iterator);
        valid = database_range_valid(range);
        if (valid) {
            pack_bytes(batch, database_range_key(range));
            pack_bytes(batch, database_range_value(range));
        }
    }
}

static void *walk(void *context)
{
    struct read_ahead *ahead = context;
    struct buffer batch = {0};
    rocksdb_set_perf_level(rocksdb_disable);
    for (bool more = true; more;) {
        fill(ahead->range, &batch);
        pthread_mutex_lock(&ahead->lock);
        while (ahead->has_offer && !ahead->stopping)
            pthread_cond_wait(&ahead->changed, &ahead->lock);
        more = batch.size && !ahead->stopping;
        swap(&batch, &ahead->offered);
        ahead->has_offer = true;
        pthread_cond_signal(&ahead->changed);
        pthread_mutex_unlock(&ahead->lock);
    }
    buffer_free(&batch);
    return NULL;
}

static void release(struct read_ahead *ahead)
{
    pthread_cond_destroy(&ahead->changed);
    pthread_mutex_destroy(&ahead->lock);
    buffer_free(&ahead->offered);
    buffer_free(&ahead->taken);
    free(ahead);
    thread_count--;
}

struct read_ahead *read_ahead_start(struct database_range *range)
{
    struct read_ahead *ahead = memory_zeroed(1, sizeof *ahead);
    ahead->range = range;
    pthread_mutex_init(&ahead->lock, NULL);
    pthread_cond_init(&ahead->changed, NULL);
    struct error ignored;
    if (thread_count++ < THREADS_MAX && thread_start(&ahead->thread, walk, ahead, &ignored))
        return ahead;
    release(ahead);
    return NULL;
}

bool read_ahead_next(struct read_ahead *ahead, struct slice *key, struct slice *value)
{
    if (ahead->unread.rest.size == 0) {
        pthread_mutex_lock(&ahead->lock);
        while (!ahead->has_offer)
            pthread_cond_wait(&ahead->changed, &ahead->lock);
        bool ended = ahead->offered.size == 0;
        if (!ended) {
            swap(&ahead->taken, &ahead->offered);
            ahead->has_offer = false;
            pthread_cond_signal(&ahead->changed);
        }
        pthread_mutex_unlock(&ahead->lock);
        if (ended)
            return false;
        ahead->unread.rest = buffer_slice(&ahead->taken);
    }
    *key = unpack_bytes(&ahead->unread);
    *value = unpack_bytes(&ahead->unread);
    return true;
}

void read_ahead_stop(struct read_ahead *ahead)
{
    if (!ahead)
        return;
    pthread_mutex_lock(&ahead->lock);
    ahead->stopping = true;
    pthread_cond_signal(&ahead->changed);
    pthread_mutex_unlock(&ahead->lock);
    pthread_join(ahead->thread, NULL);
    release(ahead);
}
