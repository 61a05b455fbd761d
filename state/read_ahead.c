#include "state/read_ahead.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/pack.h"
#include "base/thread.h"
#include "state/range_split.h"

#define THREADS_MAX 8
#define LANES_MAX 2
#define BATCH_BYTES (256 * KIB)

/* On disk. They start small, since the reader may want only a little more. */
#define CHUNK_BYTES_MIN (128 * KIB)
#define CHUNK_BYTES_MAX MIB

/* A lane holds a whole chunk while the reader is in the other. */
#define CHUNK_BATCH_BYTES (4 * MIB)

enum batch_end {
    BATCH_FULL,
    BATCH_ENDS_CHUNK,
    BATCH_ENDS_RANGE,
};

struct read_batch {
    struct buffer bytes; /* Keys and values. */
    enum batch_end end;
};

struct ahead_lane {
    struct read_ahead *ahead;
    struct database_range *range;
    pthread_t thread;
    bool runs;
    struct split_key until;
    bool has_until;
    struct read_batch offered; /* Under the lock, like the next. */
    bool has_offer;
};

struct read_ahead {
    struct ahead_lane lanes[LANES_MAX];
    struct database_range second_range;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool stopping;
    struct ahead_lane
        *splitter; /* Whose turn it is to take a chunk, with the next two. NULL if none. */
    struct range_split split;
    uint64_t chunk_bytes;

    struct ahead_lane *read_lane;
    struct read_batch taken;
    struct unpacker unread;
};

static atomic_int thread_count;

static void swap(struct read_batch *a, struct read_batch *b)
{
    struct read_batch kept = *a;
    *a = *b;
    *b = kept;
}

static struct ahead_lane *other_lane(struct ahead_lane *lane)
{
    return &lane->ahead->lanes[lane == lane->ahead->lanes];
}

/* Finds the end of the lane's next chunk, and passes the turn on. Returns the chunk's start. */
static struct split_key split_chunk(struct ahead_lane *lane)
{
    struct read_ahead *ahead = lane->ahead;
    struct split_key from = ahead->split.reached;
    lane->has_until = range_split_next(&ahead->split, ahead->chunk_bytes);
    lane->until = ahead->split.reached;
    ahead->chunk_bytes = MIN(ahead->chunk_bytes * 2, CHUNK_BYTES_MAX);
    pthread_mutex_lock(&ahead->lock);
    ahead->splitter = lane->has_until ? other_lane(lane) : NULL;
    pthread_cond_broadcast(&ahead->changed);
    pthread_mutex_unlock(&ahead->lock);
    return from;
}

/* False if it is to stop instead. */
static bool seek_chunk(struct ahead_lane *lane)
{
    struct read_ahead *ahead = lane->ahead;
    pthread_mutex_lock(&ahead->lock);
    while (ahead->splitter != lane && !ahead->stopping)
        pthread_cond_wait(&ahead->changed, &ahead->lock);
    bool stopping = ahead->stopping;
    pthread_mutex_unlock(&ahead->lock);
    if (stopping)
        return false;
    struct split_key from = split_chunk(lane);
    rocksdb_iter_seek(lane->range->iterator, (const char *)from.bytes, sizeof from.bytes);
    return true;
}

/* Starts with the key that the iterator is at. */
static enum batch_end fill(struct ahead_lane *lane, struct buffer *bytes)
{
    struct database_range *range = lane->range;
    size_t size_max = lane->has_until ? CHUNK_BATCH_BYTES : BATCH_BYTES;
    for (bytes->size = 0; database_range_valid(range); rocksdb_iter_next(range->iterator)) {
        struct slice key = database_range_key(range);
        if (lane->has_until && slice_compare(key, split_key_slice(&lane->until)) >= 0)
            return BATCH_ENDS_CHUNK;
        if (bytes->size >= size_max)
            return BATCH_FULL;
        pack_bytes(bytes, key);
        pack_bytes(bytes, database_range_value(range));
    }
    return BATCH_ENDS_RANGE;
}

/* Swaps the batch for one that has been read. False if it is to stop. */
static bool offer(struct ahead_lane *lane, struct read_batch *batch)
{
    struct read_ahead *ahead = lane->ahead;
    pthread_mutex_lock(&ahead->lock);
    while (lane->has_offer && !ahead->stopping)
        pthread_cond_wait(&ahead->changed, &ahead->lock);
    bool stopping = ahead->stopping;
    swap(batch, &lane->offered);
    lane->has_offer = true;
    pthread_cond_broadcast(&ahead->changed);
    pthread_mutex_unlock(&ahead->lock);
    return !stopping;
}

static void *walk(void *context)
{
    struct ahead_lane *lane = context;
    struct read_batch batch = {0};
    enum batch_end end = lane == lane->ahead->lanes ? BATCH_FULL : BATCH_ENDS_CHUNK;
    rocksdb_set_perf_level(rocksdb_disable);
    if (end == BATCH_FULL)
        rocksdb_iter_next(lane->range->iterator);
    while (end == BATCH_FULL || (end == BATCH_ENDS_CHUNK && seek_chunk(lane))) {
        end = batch.end = fill(lane, &batch.bytes);
        if (!offer(lane, &batch))
            break;
    }
    buffer_free(&batch.bytes);
    return NULL;
}

static bool start_lane(struct ahead_lane *lane)
{
    struct error ignored;
    lane->runs = thread_start(&lane->thread, walk, lane, &ignored);
    return lane->runs;
}

/* The second lane waits for its turn, so the first chunk can be found after it has started. */
static void start_second_lane(struct read_ahead *ahead, struct store *store)
{
    const struct database_range *range = ahead->lanes[0].range;
    database_range_open(&ahead->second_range, store, buffer_slice(&range->prefix), true);
    range_split_start(&ahead->split, store, database_range_key(range), buffer_slice(&range->end));
    if (start_lane(&ahead->lanes[1]))
        split_chunk(&ahead->lanes[0]);
}

struct read_ahead *read_ahead_start(struct database_range *range, struct store *store)
{
    struct read_ahead *ahead = memory_zeroed(1, sizeof *ahead);
    ahead->lanes[0] = (struct ahead_lane){ahead, .range = range};
    ahead->lanes[1] = (struct ahead_lane){ahead, .range = &ahead->second_range};
    ahead->read_lane = ahead->lanes;
    ahead->chunk_bytes = CHUNK_BYTES_MIN;
    pthread_mutex_init(&ahead->lock, NULL);
    pthread_cond_init(&ahead->changed, NULL);
    int others = thread_count++;
    if (others == 0 && store->read_only)
        start_second_lane(ahead, store);
    if (others < THREADS_MAX && start_lane(&ahead->lanes[0]))
        return ahead;
    read_ahead_stop(ahead);
    return NULL;
}

static void take_batch(struct read_ahead *ahead)
{
    if (ahead->taken.end == BATCH_ENDS_CHUNK)
        ahead->read_lane = other_lane(ahead->read_lane);
    struct ahead_lane *lane = ahead->read_lane;
    pthread_mutex_lock(&ahead->lock);
    while (!lane->has_offer)
        pthread_cond_wait(&ahead->changed, &ahead->lock);
    swap(&ahead->taken, &lane->offered);
    lane->has_offer = false;
    pthread_cond_broadcast(&ahead->changed);
    pthread_mutex_unlock(&ahead->lock);
    ahead->unread.rest = buffer_slice(&ahead->taken.bytes);
}

bool read_ahead_next(struct read_ahead *ahead, struct slice *key, struct slice *value)
{
    while (ahead->unread.rest.size == 0) {
        if (ahead->taken.end == BATCH_ENDS_RANGE)
            return false;
        take_batch(ahead);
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
    pthread_cond_broadcast(&ahead->changed);
    pthread_mutex_unlock(&ahead->lock);
    for (size_t i = 0; i < LANES_MAX; i++) {
        if (ahead->lanes[i].runs)
            pthread_join(ahead->lanes[i].thread, NULL);
        buffer_free(&ahead->lanes[i].offered.bytes);
    }
    /* The caller asks its own range whether the end was a failure. */
    if (ahead->taken.end == BATCH_ENDS_RANGE && ahead->read_lane != ahead->lanes) {
        struct database_range first = *ahead->lanes[0].range;
        *ahead->lanes[0].range = ahead->second_range;
        ahead->second_range = first;
    }
    database_range_close(&ahead->second_range);
    range_split_free(&ahead->split);
    pthread_cond_destroy(&ahead->changed);
    pthread_mutex_destroy(&ahead->lock);
    buffer_free(&ahead->taken.bytes);
    free(ahead);
    thread_count--;
}
