#include "state/entry_walker.h"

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

bool entry_walker_step(struct entry_walker *walker, struct store *store, struct slice target,
                       size_t order_at, int direction, struct slice *order, struct slice *entry,
                       struct error *err)
{
    struct database_range *range = &walker->range;
    struct slice prefix = {target.data, order_at};
    if (!slice_equal(prefix, buffer_slice(&range->prefix))) {
        entry_walker_reset(walker);
        database_range_open(range, store, prefix, false);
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
    walker->direction = 0;
}
