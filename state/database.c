#include "state/database.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>

#include "base/clock.h"
#include "state/keyspace.h"

#define MEMTABLE_BYTES_MAX (8 * MIB)
#define BLOOM_BITS_PER_KEY 10
#define XXH3_CHECKSUM 4

/* A log this short is replayed faster than it is flushed. */
#define CLOSING_LOG_BYTES_MAX (256 * KIB)

#define READS_PER_FILL 16

#define READER_PATIENCE_MS 20000
#define BACKLOG_PAUSE_MS_MAX 2000

/* So many files start a compaction, and twice as many are a backlog. */
static int compaction_files(const struct store *store)
{
    return store->for_loads ? 48 : 12;
}

static const char SETTINGS[] =
    /* Checkpoints arrive as large sorted runs that all span the same keys. Levelled compaction
     * would rewrite the store for each; this waits for several, and merges those of like size. */
    "compaction_style=kCompactionStyleUniversal;"
    "compaction_options_universal={size_ratio=50;min_merge_width=4;"
    "max_size_amplification_percent=200};"
    "target_file_size_base=128M;"
    "compression=kLZ4Compression;"
    "max_background_compactions=2;"
    "max_background_flushes=1;"
    "max_write_buffer_number=2;"
    /* RocksDB's stalls wait for a compaction, which on a full disk never comes. They are off, and
     * database_await_compactions stands in. */
    "level0_slowdown_writes_trigger=1000000;"
    "level0_stop_writes_trigger=1000000;"
    "soft_pending_compaction_bytes_limit=0;"
    "hard_pending_compaction_bytes_limit=0;"
    "max_bgerror_resume_count=0;"
    /* Small disks, and a quick start. */
    "allow_fallocate=false;"
    "max_manifest_file_size=4M;"
    "max_file_opening_threads=1;"
    "skip_stats_update_on_db_open=true;"
    /* Debian's build aborts on the line that follows a failed write to LOG. At this level only
     * opening writes there, and store_folder_open has checked that there is room. */
    "info_log_level=HEADER_LEVEL;"
    "keep_log_file_num=1;"
    "stats_dump_period_sec=0;"
    "stats_persist_period_sec=0";

bool database_check(const struct store *store, char *message, const char *action, struct error *err)
{
    /* The C API gives only text, which quotes strerror. */
    static const int full_numbers[] = {ENOSPC, EDQUOT, EFBIG};
    if (!message)
        return true;
    const char *path = store->folder.database_path;
    int full_number = 0;
    for (size_t i = 0; i < ARRAY_COUNT(full_numbers); i++)
        if (strstr(message, strerror(full_numbers[i])))
            full_number = full_numbers[i];
    if (full_number) {
        error_system(err, full_number, action, path);
    } else if (slice_starts_with(slice_of(message), SLICE("Corruption")) ||
               (strstr(message, ".sst") && strstr(message, strerror(ENOENT)))) {
        error_damaged(err, "file");
    } else {
        error_set(err, ERROR_FATAL, "store_failed", "cannot %s the store in \"%s\"", action, path);
        error_hint(err, "Check the disk, the folder's permissions and the limit on open files, "
                        "and run again.");
    }
    error_detail(err, "RocksDB says: %s", message);
    rocksdb_free(message);
    return false;
}

/* Index and filter are partitioned and live in the block cache, so that their memory does not grow
 * with the store. */
static void set_table_options(rocksdb_options_t *options, size_t cache_bytes)
{
    rocksdb_block_based_table_options_t *table = rocksdb_block_based_options_create();
    rocksdb_cache_t *cache = rocksdb_cache_create_lru(cache_bytes);
    rocksdb_block_based_options_set_block_cache(table, cache);
    rocksdb_block_based_options_set_format_version(table, 5);
    rocksdb_block_based_options_set_checksum(table, XXH3_CHECKSUM);
    rocksdb_block_based_options_set_filter_policy(
        table, rocksdb_filterpolicy_create_bloom_full(BLOOM_BITS_PER_KEY));
    rocksdb_block_based_options_set_index_type(
        table, rocksdb_block_based_table_index_type_two_level_index_search);
    rocksdb_block_based_options_set_partition_filters(table, true);
    rocksdb_block_based_options_set_cache_index_and_filter_blocks(table, true);
    rocksdb_block_based_options_set_cache_index_and_filter_blocks_with_high_priority(table, true);
    rocksdb_block_based_options_set_pin_top_level_index_and_filter(table, true);
    rocksdb_options_set_block_based_table_factory(options, table);
    rocksdb_cache_destroy(cache);
    rocksdb_block_based_options_destroy(table);
}

/* Half of the memory is block cache, and up to a quarter is memtables. The rest is for the index
 * and filter of the files being written. */
static bool make_options(struct store *store, struct error *err)
{
    char *message = NULL;
    rocksdb_options_t *defaults = rocksdb_options_create();
    store->options = rocksdb_options_create();
    store->read_options = rocksdb_readoptions_create();
    store->passing_options = rocksdb_readoptions_create();
    rocksdb_readoptions_set_fill_cache(store->passing_options, false);
    rocksdb_get_options_from_string(defaults, SETTINGS, store->options, &message);
    rocksdb_options_destroy(defaults);
    rocksdb_options_set_write_buffer_size(store->options,
                                          MIN(store->memory_bytes / 8, MEMTABLE_BYTES_MAX));
    rocksdb_options_set_level0_file_num_compaction_trigger(store->options, compaction_files(store));
    set_table_options(store->options, store->memory_bytes / 2);
    return database_check(store, message, "configure", err);
}

static bool attach(struct store *store, bool read_only, struct error *err)
{
    const char *path = store->folder.database_path, *name = "default";
    const rocksdb_options_t *options = store->options;
    char *message = NULL;
    if (read_only)
        store->database = rocksdb_open_for_read_only_column_families(
            options, path, 1, &name, &options, &store->column_family, false, &message);
    else
        store->database = rocksdb_open_column_families(options, path, 1, &name, &options,
                                                       &store->column_family, &message);
    return database_check(store, message, "open", err);
}

static void detach(struct store *store)
{
    if (!store->database)
        return;
    rocksdb_column_family_handle_destroy(store->column_family);
    rocksdb_close(store->database);
    store->database = NULL;
}

/* Opens the database without changing it, and holds it against its commit mark.
 *
 * With a mark, the log may end in anything after the last commit, as it can after a power cut.
 * Without one, as in a checkpoint or a store of format 1, only a last record that is cut short is
 * taken for a torn write. */
static bool inspect(struct store *store, struct error *err)
{
    const struct commit_mark *mark = &store->mark;
    commit_mark_read(&store->mark, &store->folder);
    rocksdb_options_set_wal_recovery_mode(store->options,
                                          commit_mark_exists(mark)
                                              ? rocksdb_point_in_time_recovery
                                              : rocksdb_tolerate_corrupted_tail_records_recovery);
    return commit_mark_check_manifest(mark, &store->folder, err) && attach(store, true, err) &&
           commit_mark_check_sequence(mark, &store->folder,
                                      rocksdb_get_latest_sequence_number(store->database), err);
}

bool database_mark_commit(struct store *store, struct error *err)
{
    return commit_mark_advance(&store->mark, &store->folder,
                               rocksdb_get_latest_sequence_number(store->database),
                               !store->unsynced, err);
}

/* Opening for writing discards whatever follows the damage, so a reader's look comes first. It also
 * moves the log into a synced file. */
bool database_open(struct store *store, struct error *err)
{
    if (!make_options(store, err))
        return false;
    rocksdb_options_set_max_open_files(store->options, 512);
    if (!store_folder_has_database(&store->folder))
        commit_mark_read(&store->mark, &store->folder);
    else if (!inspect(store, err))
        return false;
    detach(store);
    rocksdb_options_set_create_if_missing(store->options, true);
    return attach(store, false, err) && database_mark_commit(store, err);
}

/* A reader takes the manifest first and the write-ahead log afterwards. Should the writer flush or
 * ingest between the two, the reader would see later writes without earlier ones, and RocksDB would
 * not notice. Either changes the manifest, as does whatever removes a live file. So an attempt
 * counts, as a success or as a failure, only if the manifest stood still. */
bool database_open_reader(struct store *store, struct error *err)
{
    if (!make_options(store, err))
        return false;
    store->read_only = true;
    /* With every file open from the start, the writer may remove what it likes. */
    rocksdb_options_set_max_open_files(store->options, -1);

    int64_t deadline_ms = clock_steady_ms() + READER_PATIENCE_MS;
    bool opened, settled;
    do {
        detach(store);
        struct manifest_file before = store_folder_find_manifest(&store->folder);
        opened = inspect(store, err);
        settled = manifest_file_equal(before, store_folder_find_manifest(&store->folder));
    } while (!settled && clock_steady_ms() < deadline_ms);
    if (settled)
        return opened;
    error_set(err, ERROR_FATAL, "state_busy", "the state in \"%s\" changes too fast to be read",
              store->folder.path);
    return error_hint(err, "Try again when the writer has caught up.");
}

void database_close(struct store *store)
{
    struct error ignored; /* The log still holds what a flush could not write. */
    if (store->logged_bytes > CLOSING_LOG_BYTES_MAX && store->failure.class == ERROR_NONE)
        database_flush(store, &ignored);
    detach(store);
    if (store->options) {
        rocksdb_options_destroy(store->options);
        rocksdb_readoptions_destroy(store->read_options);
        rocksdb_readoptions_destroy(store->passing_options);
    }
}

bool database_flush(struct store *store, struct error *err)
{
    if (store->logged_bytes == 0)
        return true;
    char *message = NULL;
    rocksdb_flushoptions_t *options = rocksdb_flushoptions_create();
    rocksdb_flushoptions_set_wait(options, true);
    rocksdb_flush(store->database, options, &message);
    rocksdb_flushoptions_destroy(options);
    if (!database_check(store, message, "write", err))
        return false;
    store->logged_bytes = 0;
    store->unsynced = false;
    return database_mark_commit(store, err);
}

static unsigned long property(struct store *store, const char *name)
{
    char *text = rocksdb_property_value(store->database, name);
    unsigned long number = text ? strtoul(text, NULL, 10) : 0;
    rocksdb_free(text);
    return number;
}

void database_await_compactions(struct store *store)
{
    int64_t deadline_ms = clock_steady_ms() + BACKLOG_PAUSE_MS_MAX;
    while (
        property(store, "rocksdb.num-files-at-level0") > 2UL * (unsigned)compaction_files(store) &&
        property(store, "rocksdb.num-running-compactions") > 0 && clock_steady_ms() < deadline_ms)
        clock_sleep_ms(5);
}

bool database_fills_cache(struct store *store)
{
    return atomic_fetch_add(&store->read_count, 1) % READS_PER_FILL == 0;
}

static struct slice pinned_bytes(const rocksdb_pinnableslice_t *pinned)
{
    size_t size;
    const char *data = rocksdb_pinnableslice_value(pinned, &size);
    return (struct slice){data, size};
}

bool database_get(struct store *store, struct slice key, struct buffer *value, struct error *err)
{
    char *message = NULL;
    rocksdb_pinnableslice_t *pinned =
        rocksdb_get_pinned(store->database, store->read_options, key.data, key.size, &message);
    value->size = 0;
    if (pinned) {
        buffer_append(value, pinned_bytes(pinned));
        rocksdb_pinnableslice_destroy(pinned);
    }
    return database_check(store, message, "read", err);
}

bool database_get_many(struct store *store, const struct slice *keys, size_t count,
                       void (*found)(void *context, size_t index, struct slice value),
                       void *context, struct error *err)
{
    assert(count <= DATABASE_GET_MANY_MAX);
    const char *starts[DATABASE_GET_MANY_MAX] = {0};
    size_t sizes[DATABASE_GET_MANY_MAX] = {0};
    rocksdb_pinnableslice_t *values[DATABASE_GET_MANY_MAX];
    char *messages[DATABASE_GET_MANY_MAX] = {0};
    for (size_t i = 0; i < count; i++) {
        starts[i] = keys[i].data;
        sizes[i] = keys[i].size;
    }
    rocksdb_set_perf_level(rocksdb_disable); /* It is per thread, and counts by default. */
    const rocksdb_readoptions_t *options =
        database_fills_cache(store) ? store->read_options : store->passing_options;
    rocksdb_batched_multi_get_cf(store->database, options, store->column_family, count, starts,
                                 sizes, values, messages, true);
    bool read = true;
    for (size_t i = 0; i < count; i++) {
        read = database_check(store, messages[i], "read", err) && read;
        if (values[i]) {
            found(context, i, pinned_bytes(values[i]));
            rocksdb_pinnableslice_destroy(values[i]);
        }
    }
    return read;
}

void database_range_move(struct database_range *range, struct slice prefix)
{
    buffer_set(&range->prefix, prefix);
    keyspace_key_after(&range->end, prefix);
    rocksdb_readoptions_set_iterate_lower_bound(range->options, range->prefix.data,
                                                range->prefix.size);
    rocksdb_readoptions_set_iterate_upper_bound(range->options, range->end.data, range->end.size);
}

void database_range_open(struct database_range *range, struct store *store, struct slice prefix,
                         bool scan)
{
    *range = (struct database_range){.options = rocksdb_readoptions_create()};
    rocksdb_readoptions_set_fill_cache(range->options, !scan);
    if (prefix.size)
        database_range_move(range, prefix);
    range->iterator = rocksdb_create_iterator(store->database, range->options);
}

bool database_range_check(const struct database_range *range, const struct store *store,
                          struct error *err)
{
    char *message = NULL;
    rocksdb_iter_get_error(range->iterator, &message);
    return database_check(store, message, "read", err);
}

void database_range_close(struct database_range *range)
{
    if (!range->iterator)
        return;
    rocksdb_iter_destroy(range->iterator);
    rocksdb_readoptions_destroy(range->options);
    buffer_free(&range->prefix);
    buffer_free(&range->end);
    *range = (struct database_range){0};
}
