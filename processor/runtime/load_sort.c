#include "processor/runtime/load_sort.h"

#include <stdlib.h>
#include <unistd.h>

#include "state/key_sort.h"
#include "state/prefetch.h"

#define PREFETCHED_ITEMS 8
#define PIECE_BYTES_MIN (4 * KIB)
#define PIECE_BYTES_MAX (128 * KIB)

struct load_sort {
    struct spool *spool;
    size_t memory_bytes;

    /* The run in hand. Its items fill the block from the front, and their index from the back. */
    char *block;
    size_t used, count;

    LIST(struct spool_reader) runs;
    LIST(struct spool_reader *) heap; /* The runs that have items left, the lowest first. */
};

struct load_sort *load_sort_new(const char *path, size_t memory_bytes, struct error *err)
{
    struct spool *spool = spool_create(path, err);
    if (!spool)
        return NULL;
    unlink(path);
    struct load_sort *sort = memory_zeroed(1, sizeof *sort);
    sort->spool = spool;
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
    free(sort->runs.items);
    free(sort->heap.items);
    free(sort->block);
    spool_close(sort->spool);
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

static void end_run(struct load_sort *sort)
{
    int64_t start = sort->runs.count ? sort->runs.items[sort->runs.count - 1].end : 0;
    if (start < sort->spool->size)
        LIST_PUSH(sort->runs, (struct spool_reader){sort->spool, start, .end = sort->spool->size});
}

static bool write_run(struct load_sort *sort, struct error *err)
{
    struct sort_item *index = index_of(sort);
    size_t usual_size = sort->used / MAX(sort->count, 1);
    key_sort(index, sort->count, key_of);
    for (size_t i = 0; i < sort->count; i++) {
        prefetch_bytes(index[MIN(i + PREFETCHED_ITEMS, sort->count - 1)].thing, usual_size);
        struct unpacker in = unpacker_at(index[i].thing);
        struct load_item item = load_item_unpack(&in);
        if (!spool_append(sort->spool, &item, err))
            return false;
    }
    sort->used = sort->count = 0;
    end_run(sort);
    return true;
}

bool load_sort_add(struct load_sort *sort, const struct load_item *item, struct error *err)
{
    size_t size = load_item_size_max(item) + sizeof(struct sort_item);
    if (size > sort->memory_bytes) {
        bool appended = spool_append(sort->spool, item, err);
        end_run(sort);
        return appended;
    }
    if (sort->block + sort->used + size > (char *)index_of(sort) && !write_run(sort, err))
        return false;
    sort->count++;
    index_of(sort)->thing = sort->block + sort->used;
    sort->used = (size_t)(load_item_put(sort->block + sort->used, item) - sort->block);
    return true;
}

static void sift_down(struct load_sort *sort, size_t at)
{
    struct spool_reader **heap = sort->heap.items;
    struct spool_reader *moved = heap[at];
    for (size_t child; (child = 2 * at + 1) < sort->heap.count; at = child) {
        child += child + 1 < sort->heap.count &&
                 slice_compare(heap[child + 1]->item.key, heap[child]->item.key) < 0;
        if (slice_compare(moved->item.key, heap[child]->item.key) <= 0)
            break;
        heap[at] = heap[child];
    }
    heap[at] = moved;
}

bool load_sort_finish(struct load_sort *sort, struct error *err)
{
    if (!write_run(sort, err) || !spool_flush(sort->spool, err))
        return false;
    free(sort->block);
    sort->block = NULL;
    for (size_t i = 0; i < sort->runs.count; i++) {
        struct spool_reader *run = &sort->runs.items[i];
        size_t share = sort->memory_bytes / 2 / sort->runs.count;
        run->piece_bytes = MAX(MIN(share, PIECE_BYTES_MAX), PIECE_BYTES_MIN);
        if (!spool_next(run, err))
            return false;
        LIST_PUSH(sort->heap, run);
    }
    for (size_t i = sort->heap.count / 2; i-- > 0;)
        sift_down(sort, i);
    return true;
}

const struct load_item *load_sort_peek(const struct load_sort *sort)
{
    return sort->heap.count ? &sort->heap.items[0]->item : NULL;
}

bool load_sort_pass(struct load_sort *sort, struct error *err)
{
    struct spool_reader *run = sort->heap.items[0];
    if (!spool_next(run, err))
        return false;
    if (run->item.key.size == 0) {
        buffer_free(&run->bytes);
        sort->heap.items[0] = sort->heap.items[--sort->heap.count];
    }
    if (sort->heap.count)
        sift_down(sort, 0);
    return true;
}
