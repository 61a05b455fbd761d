/* database.h: the inside of a store: RocksDB, its settings, and reads by whole key. */
#pragma once

#include <pthread.h>
#include <rocksdb/c.h>
#include <stdatomic.h>

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"
#include "base/map.h"
#include "state/commit_mark.h"
#include "state/store_folder.h"
#include "state/stored_shard.h"

struct store {
    struct store_folder folder;
    size_t memory_bytes;
    bool read_only; /* So its content never changes. */
    bool for_loads;
    rocksdb_options_t *options;
    rocksdb_readoptions_t *read_options, *passing_options; /* The second leave no block cached. */
    rocksdb_t *database;
    rocksdb_column_family_handle_t *column_family;
    atomic_ulong incoming_count; /* Names the next sorted file. */
    atomic_uint read_count;

    /* Held through each write and each change of a claim. It guards all below. */
    pthread_mutex_t lock;
    size_t logged_bytes; /* Written through the write-ahead log since we last flushed. */
    bool unsynced;
    struct commit_mark mark;
    struct error failure; /* After a failed write, whose outcome is in doubt, none is tried. */
    struct map catalog;   /* From a shard's key to its struct catalog_shard. */
    uint32_t last_space;
};

/* These need `folder` and `memory_bytes`. Call database_close after either, even if it failed. */
bool database_open(struct store *store, struct error *err);
bool database_open_reader(struct store *store, struct error *err);
void database_close(struct store *store);

/* Returns true if RocksDB's `message` is NULL. Otherwise it makes an error of it, and frees it.
 * `action` is a verb, such as "read". */
bool database_check(const struct store *store, char *message, const char *action,
                    struct error *err);

/* Moves the memtable to a file, and so empties the write-ahead log. Hold the lock. */
bool database_flush(struct store *store, struct error *err);

/* Notes that all writes so far must be there when the store is next opened. Hold the lock. */
bool database_mark_commit(struct store *store, struct error *err);

/* Pauses for a bounded time while compactions are far behind. */
void database_await_compactions(struct store *store);

/* Whether the next scattered read should leave its blocks in the block cache. Most would only push
 * the index and filters out. But RocksDB caches the index only along with them, so a few do. */
bool database_fills_cache(struct store *store);

/* Replaces the content of `value`. It is empty if there is none. */
bool database_get(struct store *store, struct slice key, struct buffer *value, struct error *err);

#define DATABASE_GET_MANY_MAX 128

/* Reads keys that are in ascending order, and calls `found` for each that has a value. */
bool database_get_many(struct store *store, const struct slice *keys, size_t count,
                       void (*found)(void *context, size_t index, struct slice value),
                       void *context, struct error *err);

/* An iterator over the keys that start with a prefix, as they were when it was opened. */
struct database_range {
    rocksdb_iterator_t *iterator;
    rocksdb_readoptions_t *options;
    struct buffer prefix, end;
};

/* The range starts unplaced. An empty prefix gives all keys. A `scan` reads each block once, so it
 * leaves the block cache alone. */
void database_range_open(struct database_range *range, struct store *store, struct slice prefix,
                         bool scan);

/* Gives a range that has a prefix another one. It must then be placed anew. */
void database_range_move(struct database_range *range, struct slice prefix);

/* Fails if the iterator has. */
bool database_range_check(const struct database_range *range, const struct store *store,
                          struct error *err);

/* Leaves it zeroed, which it may already be. */
void database_range_close(struct database_range *range);

static inline bool database_range_valid(const struct database_range *range)
{
    return rocksdb_iter_valid(range->iterator);
}

static inline struct slice database_range_key(const struct database_range *range)
{
    size_t size;
    const char *data = rocksdb_iter_key(range->iterator, &size);
    return (struct slice){data, size};
}

static inline struct slice database_range_value(const struct database_range *range)
{
    size_t size;
    const char *data = rocksdb_iter_value(range->iterator, &size);
    return (struct slice){data, size};
}
