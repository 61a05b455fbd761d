#include "state/entry_walker.h"

#define TAIL_BYTES_MAX (2 * MIB)

/* Positive if `a` lies beyond `b` in the direction, and 0 if they are equal. */
static int beyond(struct slice a, struct slice b, int direction)
{
    return direction > 0 ? slice_compare(a, b) : slice_compare(b, a);
}

static void advance(struct database_range *range, int direction)
{
    if (direction > 0)
        rocksdb_iter_next(range->iterator);
    else
        rocksdb_iter_prev(range->iterator);
}

/* Whether the iterator is at the answer, or one step short of it. */
static bool is_near(const struct entry_walker *walker, struct slice target, int direction)
{
    if (walker->direction == 0)
        return false;
    const struct database_range *range = &walker->range;
    int from_origin = beyond(target, buffer_slice(&walker->origin), walker->direction);
    bool turning = direction != walker->direction;
    if (from_origin < 0 || (from_origin == 0 && turning))
        return false;
    if (!database_range_valid(range))
        return !turning;
    return beyond(target, database_range_key(range), walker->direction) <= 0;
}

static void move(struct entry_walker *walker, struct slice target, int direction)
{
    struct database_range *range = &walker->range;
    if (!is_near(walker, target, direction)) {
        if (direction > 0)
            rocksdb_iter_seek(range->iterator, target.data, target.size);
        else
            rocksdb_iter_seek_for_prev(range->iterator, target.data, target.size);
    }
    if (database_range_valid(range) && beyond(database_range_key(range), target, direction) <= 0)
        advance(range, direction);
    buffer_set(&walker->origin, target);
    walker->direction = direction;
}

static void turn_to_key(struct entry_walker *walker, struct store *store, struct slice prefix)
{
    if (walker->range.iterator)
        database_range_move(&walker->range, prefix);
    else
        database_range_open(&walker->range, store, prefix, !database_fills_cache(store));
    arena_reset(&walker->arena);
    walker->tail_count = 0;
    walker->tail_is_all = false;
    walker->direction = 0;
}

/* Reads backwards until the tail reaches below an order, and returns whether it can answer. */
static bool extend_tail(struct entry_walker *walker, struct slice order)
{
    struct database_range *range = &walker->range;
    while (!walker->tail_is_all) {
        size_t count = walker->tail_count;
        if (count && slice_compare(walker->tail[count - 1].order, order) < 0)
            break;
        if (count == TAIL_ENTRIES_MAX || walker->arena.held_bytes > TAIL_BYTES_MAX ||
            walker->direction)
            return false;
        if (count)
            rocksdb_iter_prev(range->iterator);
        else
            rocksdb_iter_seek_to_last(range->iterator);
        walker->tail_is_all = !database_range_valid(range);
        if (!walker->tail_is_all)
            walker->tail[walker->tail_count++] = (struct tail_entry){
                arena_copy(&walker->arena,
                           slice_after(database_range_key(range), range->prefix.size)),
                arena_copy(&walker->arena, database_range_value(range))};
    }
    return true;
}

static struct tail_entry find_in_tail(const struct entry_walker *walker, struct slice order,
                                      int direction)
{
    for (size_t i = 0; i < walker->tail_count; i++) {
        struct tail_entry item = walker->tail[direction > 0 ? walker->tail_count - 1 - i : i];
        if (beyond(item.order, order, direction) > 0)
            return item;
    }
    return (struct tail_entry){0};
}

bool entry_walker_step(struct entry_walker *walker, struct store *store, struct slice target,
                       size_t order_at, int direction, struct slice *order, struct slice *entry,
                       struct error *err)
{
    struct database_range *range = &walker->range;
    struct slice prefix = {target.data, order_at};
    if (!slice_equal(prefix, buffer_slice(&range->prefix)))
        turn_to_key(walker, store, prefix);
    if (extend_tail(walker, slice_after(target, order_at))) {
        struct tail_entry found = find_in_tail(walker, slice_after(target, order_at), direction);
        *order = found.order;
        *entry = found.entry;
        return database_range_check(range, store, err);
    }
    move(walker, target, direction);
    *order = *entry = NO_SLICE;
    if (!database_range_valid(range))
        return database_range_check(range, store, err);
    *order = slice_after(database_range_key(range), order_at);
    *entry = database_range_value(range);
    return true;
}

void entry_walker_reset(struct entry_walker *walker)
{
    database_range_close(&walker->range);
    buffer_free(&walker->origin);
    arena_free(&walker->arena);
    walker->direction = 0;
}
