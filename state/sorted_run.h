/* sorted_run.h: one atomic write to the store, given in ascending key order.
 *
 * A small run is a WriteBatch. A large one is written as sorted files, without the store's lock,
 * and then ingested, which costs a third as much for each key. Runs survive a crash or a power cut
 * in the order of their commits. */
#pragma once

#include "base/thread_pool.h"
#include "state/database.h"

struct sorted_run {
    struct store *store;
    rocksdb_writebatch_t *batch; /* NULL in a large run. */
    rocksdb_sstfilewriter_t *file;
    size_t file_bytes;
    LIST(char *) paths;
    char *message; /* RocksDB's, for the first failure. */
    struct buffer key;
};

/* `expected_bytes` only chooses between the two kinds. With 0, keys may come in any order. */
void sorted_run_begin(struct sorted_run *run, struct store *store, size_t expected_bytes);

/* An empty value removes the key. Failures are kept for sorted_run_seal. */
void sorted_run_put(struct sorted_run *run, struct slice key, struct slice value);
void sorted_run_put_copy(struct sorted_run *run, uint32_t space, const struct shard_copy *copy);

/* Has `put` put things 0 to `count - 1`, whose keys ascend, by calling it for ranges of them. With
 * a thread pool, which may be NULL, a large run gives each thread a range and a `part` of its own.
 */
void sorted_run_put_all(struct sorted_run *run, struct thread_pool *pool, size_t count,
                        void (*put)(const void *context, struct sorted_run *part, size_t from,
                                    size_t to),
                        const void *context);

/* Removes all keys of a space. For small runs only. */
void sorted_run_clear_space(struct sorted_run *run, uint32_t space);

/* Ends the puts. It may be slow, so call it before taking the lock. A small run can do without. */
bool sorted_run_seal(struct sorted_run *run, struct error *err);

/* Hold the store's lock. With `durable`, this run and all before it survive a power cut. */
bool sorted_run_commit(struct sorted_run *run, bool durable, struct error *err);

/* Frees the run, committed or not. */
void sorted_run_end(struct sorted_run *run);
