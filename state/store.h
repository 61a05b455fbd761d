/* store.h: the process's one RocksDB. It holds shards, each under a local number: its *space*.
 *
 *   space 'h' key          a key's head: what the next change needs
 *   space 'e' key order    an entry: one change of a type 2 table, with its fold result
 *   space 'n' name         a note: the definition, layouts, progress, truncates and so on
 *   space 'l'              how far this copy has come: see struct shard_copy
 *
 * All are in one column family, so that one sorted file can carry a checkpoint atomically. Values
 * are opaque here. Safe from any thread. I/O failures are ERROR_FATAL, and a full disk says so. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"
#include "state/store_cursor.h"
#include "state/stored_shard.h"

struct store;

/* Opens or makes the store in `folder` for writing. `owner` is the pipeline's --name, or "" without
 * brokers. `memory_bytes` bounds memtables, index, filters and block cache together. Fails with
 * "state_locked" at once if another process writes there, with an ERROR_USAGE if the store has
 * another owner, and leaves a newer format untouched. */
struct store *store_open(const char *folder, const char *owner, size_t memory_bytes,
                         struct error *err);

/* The same, for a store that only loads write to. Each of a load's checkpoints has keys of its own,
 * so to merge them gains little, and more may pile up before a compaction. */
struct store *store_open_for_loads(const char *folder, const char *owner, size_t memory_bytes,
                                   struct error *err);

/* Opens a view of the store as it is now, beside a writer or not. It writes nothing to `folder`.
 * Fails with "state_missing" if there is no store. */
struct store *store_open_reader(const char *folder, size_t memory_bytes, struct error *err);

/* Quick whatever the store's size: it neither waits for compactions nor leaves a long log. */
void store_close(struct store *store);

const char *store_owner(const struct store *store);

/* Copies all shards into an empty store. */
bool store_copy(struct store *from, struct store *to, struct error *err);

/* Makes, in the folder `to_folder`, a durable copy of the store as it is now, beside a writer or
 * not. Sorted files are hard-linked where the file system allows. */
bool store_clone(const char *from_folder, const char *to_folder, struct error *err);

/* Once this returns, no file of the store holds a removed or overwritten value of a key with this
 * prefix. It rewrites the sorted runs, and needs room for that; further calls cost next to nothing
 * until the next write. Fails with ERROR_RETRY if a cursor, or a cache that has sought an entry
 * since its last checkpoint, holds an old file for some seconds. */
bool store_purge(struct store *store, uint32_t space, enum family family, struct slice prefix,
                 struct error *err);

/* Removes a table's shards, atomically and durably, and frees their disk. None may be open. A table
 * that is not there is no failure. */
bool store_drop_table(struct store *store, const char *table, struct error *err);

/* Lists the shards, by table and then index, in `arena`. */
bool store_list_shards(struct store *store, struct arena *arena, struct stored_shard **shards,
                       size_t *count, struct error *err);

/* An estimate of the disk that a shard takes. It reads the sorted files' indexes, and walks the
 * shard's part of the memtables. */
uint64_t store_space_bytes(struct store *store, uint32_t space);

/* Replaces the content of `value`. It is empty if there is none: stored values never are. */
bool store_get(struct store *store, uint32_t space, enum family family, struct slice key,
               struct buffer *value, struct error *err);

/* One value for the whole store, never empty: why whole tables have stopped, for readers without
 * brokers. Getting replaces the content of `value`, which is empty if none was put. */
bool store_put_problems(struct store *store, struct slice value, struct error *err);
bool store_get_problems(struct store *store, struct buffer *value, struct error *err);
