#include "processor/snapshot/load_sort.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "state/key_sort.h"
#include "state/prefetch.h"

#define PREFETCHED_ITEMS 8
#define PIECE_BYTES_MIN (4 * KIB)
#define PIECE_BYTES_MAX (128 * KIB)

/* A full block is cut into one part for each thread, and each part is a run in its lane's file. */
struct sort_lane {
    struct spool *spool;
    int64_t run_start;
    bool failed;
    struct error failure;
};

/* A run that has items left, and the first bytes of its lowest key, which decide most comparisons.
 */
struct heap_item {
    uint64_t prefix;
    struct spool_reader *run;
};

struct load_sort {
    struct thread_pool *pool;
    LIST(struct sort_lane) lanes;
    atomic_size_t next_lane;
    size_t memory_bytes;

    /* The items in hand fill the block from the front, and their index from the back. */
    char *block;
    size_t used, count;

    LIST(struct spool_reader) runs;
    LIST(struct heap_item) heap; /* The lowest is first. */
};

struct load_sort *load_sort_new(const char *path, size_t memory_bytes, struct thread_pool *pool,
                                struct error *err)
{
    struct load_sort *sort = memory_zeroed(1, sizeof *sort);
    sort->pool = pool;
    while (sort->lanes.count < (pool ? thread_pool_size(pool) : 1)) {
        struct spool *spool = spool_create(path, err);
        if (!spool) {
            load_sort_free(sort);
            return NULL;
        }
        unlink(path);
        LIST_PUSH(sort->lanes, (struct sort_lane){.spool = spool});
    }
    sort->memory_bytes = memory_bytes - memory_bytes % sizeof(struct sort_item);
    sort->block = memory_alloc(sort->memory_bytes);
    return sort;
}

void load_sort_free(struct load_sort *sort)
{
    if (!sort)
        return;
    for (size_t i = 0; i < sort->runs.count; i++)
        buffer_free(&sort->runs.items[i].bytes);
    for (size_t i = 0; i < sort->lanes.count; i++)
        spool_close(sort->lanes.items[i].spool);
    free(sort->lanes.items);
    free(sort->runs.items);
    free(sort->heap.items);
    free(sort->block);
    free(sort);
}

static struct sort_item *index_of(const struct load_sort *sort)
{
    return (struct sort_item *)(void *)(sort->block + sort->memory_bytes) - sort->count;
}

/* An item in the block is whole, so it needs no bound. */
static struct unpacker unpacker_at(const void *packed)
{
    return (struct unpacker){.rest = {packed, INT32_MAX}};
}

static struct slice key_of(const void *packed)
{
    struct unpacker in = unpacker_at(packed);
    return unpack_bytes(&in);
}

static void end_run(struct load_sort *sort, struct sort_lane *lane)
{
    if (lane->run_start < lane->spool->size)
        LIST_PUSH(sort->runs,
                  (struct spool_reader){lane->spool, lane->run_start, .end = lane->spool->size});
    lane->run_start = lane->spool->size;
}

static bool write_run(struct spool *spool, struct sort_item *index, size_t count, size_t usual_size,
                      struct error *err)
{
    key_sort(index, count, key_of);
    for (size_t i = 0; i < count; i++) {
        prefetch_bytes(index[MIN(i + PREFETCHED_ITEMS, count - 1)].thing, usual_size);
        struct unpacker in = unpacker_at(index[i].thing);
        struct load_item item = load_item_unpack(&in);
        if (!spool_append(spool, &item, err))
            return false;
    }
    return spool_flush(spool, err);
}

static void write_parts(void *context, unsigned member)
{
    (void)member;
    struct load_sort *sort = context;
    size_t parts = sort->lanes.count;
    for (size_t i; (i = atomic_fetch_add(&sort->next_lane, 1)) < parts;) {
        struct sort_lane *lane = &sort->lanes.items[i];
        size_t from = sort->count * i / parts, to = sort->count * (i + 1) / parts;
        lane->failed = !write_run(lane->spool, index_of(sort) + from, to - from,
                                  sort->used / MAX(sort->count, 1), &lane->failure);
    }
}

static bool write_block(struct load_sort *sort, struct error *err)
{
    sort->next_lane = 0;
    if (sort->pool)
        thread_pool_run(sort->pool, write_parts, sort);
    else
        write_parts(sort, 0);
    sort->used = sort->count = 0;
    for (struct sort_lane *lane = sort->lanes.items; lane < sort->lanes.items + sort->lanes.count;
         lane++) {
        if (lane->failed) {
            *err = lane->failure;
            return false;
        }
        end_run(sort, lane);
    }
    return true;
}

bool load_sort_add(struct load_sort *sort, const struct load_item *item, struct error *err)
{
    size_t size = load_item_size_max(item) + sizeof(struct sort_item);
    if (size > sort->memory_bytes) {
        bool appended = spool_append(sort->lanes.items[0].spool, item, err);
        end_run(sort, &sort->lanes.items[0]);
        return appended;
    }
    if (sort->block + sort->used + size > (char *)index_of(sort) && !write_block(sort, err))
        return false;
    sort->count++;
    index_of(sort)->thing = sort->block + sort->used;
    sort->used = (size_t)(load_item_put(sort->block + sort->used, item) - sort->block);
    return true;
}

static struct heap_item heap_item_of(struct spool_reader *run)
{
    uint64_t prefix = 0;
    for (size_t i = 0; i < MIN(run->item.key.size, sizeof prefix); i++)
        prefix |= (uint64_t)(unsigned char)run->item.key.data[i] << (56 - 8 * i);
    return (struct heap_item){prefix, run};
}

HOT bool is_below(struct heap_item a, struct heap_item b)
{
    if (__builtin_expect(a.prefix == b.prefix, 0))
        return slice_compare(a.run->item.key, b.run->item.key) < 0;
    return a.prefix < b.prefix;
}

static void sift_down(struct load_sort *sort, size_t at)
{
    struct heap_item *heap = sort->heap.items;
    struct heap_item moved = heap[at];
    for (size_t child; (child = 2 * at + 1) < sort->heap.count; at = child) {
        if (child + 1 < sort->heap.count)
            child += is_below(heap[child + 1], heap[child]);
        if (!is_below(heap[child], moved))
            break;
        heap[at] = heap[child];
    }
    heap[at] = moved;
}

bool load_sort_finish(struct load_sort *sort, struct error *err)
{
    if (!write_block(sort, err))
        return false;
    free(sort->block);
    sort->block = NULL;
    for (size_t i = 0; i < sort->runs.count; i++) {
        struct spool_reader *run = &sort->runs.items[i];
        size_t share = sort->memory_bytes / 2 / sort->runs.count;
        run->piece_bytes = MAX(MIN(share, PIECE_BYTES_MAX), PIECE_BYTES_MIN);
        if (!spool_next(run, err))
            return false;
        LIST_PUSH(sort->heap, heap_item_of(run));
    }
    for (size_t i = sort->heap.count / 2; i-- > 0;)
        sift_down(sort, i);
    return true;
}

const struct load_item *load_sort_peek(const struct load_sort *sort)
{
    return sort->heap.count ? &sort->heap.items[0].run->item : NULL;
}

bool load_sort_pass(struct load_sort *sort, struct error *err)
{
    struct spool_reader *run = sort->heap.items[0].run;
    if (!spool_next(run, err))
        return false;
    if (run->item.key.size) {
        sort->heap.items[0] = heap_item_of(run);
    } else {
        buffer_free(&run->bytes);
        sort->heap.items[0] = sort->heap.items[--sort->heap.count];
    }
    if (sort->heap.count)
        sift_down(sort, 0);
    return true;
}
