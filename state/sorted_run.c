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
        (!durable || sync_log(run->store, failure)))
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
