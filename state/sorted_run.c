#include "state/sorted_run.h"

#include <assert.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/fault.h"
#include "state/keyspace.h"

/* Below this, a file's syncs and its share of compactions cost more than the memtable does. */
#define BATCH_BYTES_MAX (2 * MIB)

/* A file's index and filter, about a hundredth of its input, stay in memory until it ends. */
#define FILE_BYTES_PER_MEMORY_BYTE 16

/* Fewer things are not worth another file. */
#define PART_THINGS_MIN 8192

void sorted_run_begin(struct sorted_run *run, struct store *store, size_t expected_bytes)
{
    *run = (struct sorted_run){.store = store};
    if (expected_bytes < MIN(BATCH_BYTES_MAX, store->memory_bytes / 16))
        run->batch = rocksdb_writebatch_create();
}

static void start_file(struct sorted_run *run)
{
    struct store *store = run->store;
    char *path = memory_format("%s/%lu.sst", store->folder.incoming_path,
                               atomic_fetch_add(&store->incoming_count, 1));
    LIST_PUSH(run->paths, path);
    rocksdb_envoptions_t *options = rocksdb_envoptions_create();
    run->file = rocksdb_sstfilewriter_create(options, store->options);
    rocksdb_envoptions_destroy(options);
    rocksdb_sstfilewriter_open(run->file, path, &run->message);
    run->file_bytes = 0;
}

static void end_file(struct sorted_run *run)
{
    if (!run->file)
        return;
    if (!run->message)
        rocksdb_sstfilewriter_finish(run->file, &run->message);
    rocksdb_sstfilewriter_destroy(run->file);
    run->file = NULL;
}

static void put_in_file(struct sorted_run *run, struct slice key, struct slice value)
{
    if (!run->file && !run->message)
        start_file(run);
    if (run->message)
        return;
    if (value.size)
        rocksdb_sstfilewriter_put(run->file, key.data, key.size, value.data, value.size,
                                  &run->message);
    else
        rocksdb_sstfilewriter_delete(run->file, key.data, key.size, &run->message);
    run->file_bytes += key.size + value.size;
    if (run->file_bytes / FILE_BYTES_PER_MEMORY_BYTE > run->store->memory_bytes)
        end_file(run);
}

void sorted_run_put(struct sorted_run *run, struct slice key, struct slice value)
{
    if (!run->batch)
        put_in_file(run, key, value);
    else if (value.size)
        rocksdb_writebatch_put(run->batch, key.data, key.size, value.data, value.size);
    else
        rocksdb_writebatch_delete(run->batch, key.data, key.size);
}

void sorted_run_put_copy(struct sorted_run *run, uint32_t space, const struct shard_copy *copy)
{
    struct buffer value = {0};
    keyspace_pack_copy(&value, copy);
    sorted_run_put(run, keyspace_key(&run->key, space, FAMILY_COPY, NO_SLICE),
                   buffer_slice(&value));
    buffer_free(&value);
}

struct division {
    void (*put)(const void *context, struct sorted_run *part, size_t from, size_t to);
    const void *context;
    size_t count, part_count;
    struct sorted_run *parts;
    atomic_size_t next_part;
};

static void put_parts(void *context, unsigned member)
{
    (void)member;
    struct division *division = context;
    size_t count = division->count, part_count = division->part_count;
    for (size_t i; (i = atomic_fetch_add(&division->next_part, 1)) < part_count;) {
        struct sorted_run part = division->parts[i]; /* Off its neighbours' cache lines. */
        division->put(division->context, &part, count * i / part_count,
                      count * (i + 1) / part_count);
        if (i + 1 < part_count)
            end_file(&part);
        division->parts[i] = part;
    }
}

/* The run, whose files are ended, takes over a part's files and its failure. */
static void join_part(struct sorted_run *run, struct sorted_run *part)
{
    for (size_t i = 0; i < part->paths.count; i++)
        LIST_PUSH(run->paths, part->paths.items[i]);
    run->file = part->file;
    run->file_bytes = part->file_bytes;
    if (!run->message) {
        run->message = part->message;
        part->message = NULL;
    }
    part->paths.count = 0;
    part->file = NULL;
    sorted_run_end(part);
}

void sorted_run_put_all(struct sorted_run *run, struct thread_pool *pool, size_t count,
                        void (*put)(const void *context, struct sorted_run *part, size_t from,
                                    size_t to),
                        const void *context)
{
    size_t part_count =
        pool && !run->batch ? MIN(thread_pool_size(pool), count / PART_THINGS_MIN) : 1;
    if (part_count < 2) {
        put(context, run, 0, count);
        return;
    }
    struct sorted_run *parts = memory_zeroed(part_count, sizeof *parts);
    parts[0] = *run;
    for (size_t i = 1; i < part_count; i++)
        sorted_run_begin(&parts[i], run->store, SIZE_MAX);
    thread_pool_run(pool, put_parts, &(struct division){put, context, count, part_count, parts, 0});
    *run = parts[0];
    for (size_t i = 1; i < part_count; i++)
        join_part(run, &parts[i]);
    free(parts);
}

void sorted_run_clear_space(struct sorted_run *run, uint32_t space)
{
    assert(run->batch);
    struct buffer end = {0};
    keyspace_key(&run->key, space, 0, NO_SLICE);
    keyspace_key(&end, space + 1, 0, NO_SLICE);
    rocksdb_writebatch_delete_range(run->batch, run->key.data, run->key.size, end.data, end.size);
    buffer_free(&end);
}

bool sorted_run_seal(struct sorted_run *run, struct error *err)
{
    end_file(run);
    char *message = run->message;
    run->message = NULL;
    if (!database_check(run->store, message, "write", err))
        return false;
    if (run->paths.count)
        database_await_compactions(run->store);
    return true;
}

static bool write_batch(struct sorted_run *run, struct error *err)
{
    struct store *store = run->store;
    if (rocksdb_writebatch_count(run->batch) == 0)
        return true;
    char *message = NULL;
    rocksdb_writeoptions_t *options = rocksdb_writeoptions_create();
    rocksdb_write(store->database, options, run->batch, &message);
    rocksdb_writeoptions_destroy(options);
    size_t size;
    rocksdb_writebatch_data(run->batch, &size);
    store->logged_bytes += size;
    store->unsynced = true;
    return database_check(store, message, "write", err);
}

/* An ingested file is durable at once, so the batches before it must be too. RocksDB flushes them
 * only if their keys overlap the file's. Syncing the log would not do instead: version 7 orders
 * files by sequence number, and can rank a memtable that is flushed late below older data. */
static bool ingest_files(struct sorted_run *run, struct error *err)
{
    struct store *store = run->store;
    if (run->paths.count == 0)
        return true;
    if (!database_flush(store, err))
        return false;
    fault_point("store_ingest");
    char *message = NULL;
    rocksdb_ingestexternalfileoptions_t *options = rocksdb_ingestexternalfileoptions_create();
    rocksdb_ingestexternalfileoptions_set_move_files(options, true);
    rocksdb_ingest_external_file(store->database, (const char *const *)run->paths.items,
                                 run->paths.count, options, &message);
    rocksdb_ingestexternalfileoptions_destroy(options);
    return database_check(store, message, "write", err);
}

static bool sync_log(struct store *store, struct error *err)
{
    if (!store->unsynced)
        return true;
    char *message = NULL;
    rocksdb_flush_wal(store->database, true, &message);
    store->unsynced = false;
    return database_check(store, message, "sync", err);
}

bool sorted_run_commit(struct sorted_run *run, bool durable, struct error *err)
{
    assert(!run->file);
    struct error *failure = &run->store->failure;
    if (failure->class == ERROR_NONE &&
        (run->batch ? write_batch(run, failure) : ingest_files(run, failure)) &&
        (!durable || sync_log(run->store, failure)) && database_mark_commit(run->store, failure))
        return true;
    *err = *failure;
    return false;
}

void sorted_run_end(struct sorted_run *run)
{
    if (run->batch)
        rocksdb_writebatch_destroy(run->batch);
    if (run->file)
        rocksdb_sstfilewriter_destroy(run->file);
    for (size_t i = 0; i < run->paths.count; i++) {
        unlink(run->paths.items[i]);
        free(run->paths.items[i]);
    }
    free(run->paths.items);
    rocksdb_free(run->message);
    buffer_free(&run->key);
}
