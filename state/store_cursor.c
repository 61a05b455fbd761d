#include "state/store_cursor.h"

#include <stdlib.h>

#include "state/keyspace.h"
#include "state/read_ahead.h"

/* A walk this long is likely to repay a thread. */
#define STEPS_BEFORE_AHEAD 4096

struct store_cursor {
    struct store *store;
    struct database_range range;
    struct buffer target;
    enum {
        CURSOR_BEFORE_TARGET, /* The next step seeks. */
        CURSOR_WALKING,
        CURSOR_ENDED,
    } phase;
    bool may_read_ahead;
    size_t steps; /* Since the last seek. */
    struct read_ahead *ahead;
};

struct store_cursor *store_cursor_new(struct store *store, uint32_t space, enum family family)
{
    struct store_cursor *cursor = memory_zeroed(1, sizeof *cursor);
    cursor->store = store;
    database_range_open(&cursor->range, store,
                        keyspace_key(&cursor->target, space, family, NO_SLICE), true);
    return cursor;
}

void store_cursor_allow_reading_ahead(struct store_cursor *cursor)
{
    cursor->may_read_ahead = true;
}

static void stop_reading_ahead(struct store_cursor *cursor)
{
    read_ahead_stop(cursor->ahead);
    cursor->ahead = NULL;
}

void store_cursor_seek(struct store_cursor *cursor, struct slice key)
{
    /* Seeking would make the iterator forget a failure. */
    struct error ignored;
    if (cursor->phase == CURSOR_ENDED &&
        !database_range_check(&cursor->range, cursor->store, &ignored))
        return;
    cursor->target.size = KEYSPACE_PREFIX_BYTES;
    buffer_append(&cursor->target, key);
    /* Not before, since the key may be one that was read ahead. */
    stop_reading_ahead(cursor);
    cursor->phase = CURSOR_BEFORE_TARGET;
    cursor->steps = 0;
}

static bool step(struct store_cursor *cursor, struct slice *key, struct slice *value)
{
    struct database_range *range = &cursor->range;
    if (cursor->may_read_ahead && !cursor->ahead && ++cursor->steps % STEPS_BEFORE_AHEAD == 0)
        cursor->ahead = read_ahead_start(range, cursor->store);
    if (cursor->ahead)
        return read_ahead_next(cursor->ahead, key, value);
    if (cursor->phase == CURSOR_BEFORE_TARGET)
        rocksdb_iter_seek(range->iterator, cursor->target.data, cursor->target.size);
    else
        rocksdb_iter_next(range->iterator);
    if (!database_range_valid(range))
        return false;
    *key = database_range_key(range);
    *value = database_range_value(range);
    return true;
}

bool store_cursor_next(struct store_cursor *cursor, struct slice *key, struct slice *value)
{
    if (cursor->phase == CURSOR_ENDED || !step(cursor, key, value)) {
        stop_reading_ahead(cursor);
        cursor->phase = CURSOR_ENDED;
        return false;
    }
    cursor->phase = CURSOR_WALKING;
    *key = slice_after(*key, KEYSPACE_PREFIX_BYTES);
    return true;
}

bool store_cursor_check(struct store_cursor *cursor, struct error *err)
{
    return cursor->phase != CURSOR_ENDED ||
           database_range_check(&cursor->range, cursor->store, err);
}

bool store_cursor_close(struct store_cursor *cursor, struct error *err)
{
    stop_reading_ahead(cursor);
    bool read = store_cursor_check(cursor, err);
    database_range_close(&cursor->range);
    buffer_free(&cursor->target);
    free(cursor);
    return read;
}
