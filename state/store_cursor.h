/* store_cursor.h: reads a stretch of the store. */
#pragma once

#include "base/error.h"
#include "base/slice.h"
#include "state/stored_shard.h"

struct store;

/* Walks one family of one space in key order, as it was when the cursor was made. */
struct store_cursor;

struct store_cursor *store_cursor_new(struct store *store, uint32_t space, enum family family);

/* Once a walk has grown long, another thread then reads ahead of it, into about 1.5 MiB. */
void store_cursor_allow_reading_ahead(struct store_cursor *cursor);

/* Places the cursor before the first key that is not below `key`. A new one is before the first. */
void store_cursor_seek(struct store_cursor *cursor, struct slice key);

/* Gives the next key, without space and family, and its value: valid until the cursor moves.
 * False at the end or on a failure, which the other two report. */
bool store_cursor_next(struct store_cursor *cursor, struct slice *key, struct slice *value);
bool store_cursor_check(struct store_cursor *cursor, struct error *err);
bool store_cursor_close(struct store_cursor *cursor, struct error *err);
