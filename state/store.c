#include "state/store.h"

#include <assert.h>
#include <stdlib.h>

#include "state/catalog.h"
#include "state/keyspace.h"
#include "state/sorted_run.h"

#define MEMORY_BYTES_MIN (1 * MIB)

/* RocksDB's kMemtableTier, which the C API does not name. */
#define MEMTABLE_TIER 3

static struct store *store_new(size_t memory_bytes)
{
    struct store *store = memory_zeroed(1, sizeof *store);
    store->memory_bytes = MAX(memory_bytes, MEMORY_BYTES_MIN);
    pthread_mutex_init(&store->lock, NULL);
    return store;
}

static struct store *open_writer(struct store *store, const char *folder, const char *owner,
                                 struct error *err)
{
    if (store_folder_open(&store->folder, folder, owner, err) && database_open(store, err) &&
        catalog_load(store, err))
        return store;
    store_close(store);
    return NULL;
}

struct store *store_open(const char *folder, const char *owner, size_t memory_bytes,
                         struct error *err)
{
    return open_writer(store_new(memory_bytes), folder, owner, err);
}

struct store *store_open_for_loads(const char *folder, const char *owner, size_t memory_bytes,
                                   struct error *err)
{
    struct store *store = store_new(memory_bytes);
    store->for_loads = true;
    return open_writer(store, folder, owner, err);
}

struct store *store_open_reader(const char *folder, size_t memory_bytes, struct error *err)
{
    struct store *store = store_new(memory_bytes);
    if (store_folder_inspect(&store->folder, folder, err) && database_open_reader(store, err) &&
        catalog_load(store, err))
        return store;
    store_close(store);
    return NULL;
}

void store_close(struct store *store)
{
    if (!store)
        return;
    database_close(store);
    catalog_free(store);
    store_folder_close(&store->folder);
    pthread_mutex_destroy(&store->lock);
    free(store);
}

const char *store_owner(const struct store *store)
{
    return store->folder.owner;
}

static bool put_everything(struct store *from, struct sorted_run *run, struct error *err)
{
    struct database_range all;
    database_range_open(&all, from, NO_SLICE, true);
    rocksdb_iter_seek_to_first(all.iterator);
    for (; database_range_valid(&all); rocksdb_iter_next(all.iterator))
        sorted_run_put(run, database_range_key(&all), database_range_value(&all));
    bool read = database_range_check(&all, from, err);
    database_range_close(&all);
    return read;
}

bool store_copy(struct store *from, struct store *to, struct error *err)
{
    struct sorted_run run;
    sorted_run_begin(&run, to, SIZE_MAX);
    bool copied = put_everything(from, &run, err) && sorted_run_seal(&run, err);
    pthread_mutex_lock(&to->lock);
    assert(to->catalog.count == 0);
    copied = copied && sorted_run_commit(&run, true, err) && catalog_load(to, err);
    pthread_mutex_unlock(&to->lock);
    sorted_run_end(&run);
    return copied;
}

bool store_get(struct store *store, uint32_t space, enum family family, struct slice key,
               struct buffer *value, struct error *err)
{
    struct buffer whole_key = {0};
    bool read = database_get(store, keyspace_key(&whole_key, space, family, key), value, err);
    buffer_free(&whole_key);
    return read;
}

bool store_put_problems(struct store *store, struct slice value, struct error *err)
{
    struct buffer key = {0};
    struct sorted_run run;
    pthread_mutex_lock(&store->lock);
    sorted_run_begin(&run, store, 0);
    sorted_run_put(&run, keyspace_key(&key, CATALOG_SPACE, FAMILY_PROBLEMS, NO_SLICE), value);
    bool written = sorted_run_commit(&run, false, err);
    sorted_run_end(&run);
    pthread_mutex_unlock(&store->lock);
    buffer_free(&key);
    return written;
}

bool store_get_problems(struct store *store, struct buffer *value, struct error *err)
{
    return store_get(store, CATALOG_SPACE, FAMILY_PROBLEMS, NO_SLICE, value, err);
}

/* The C API's estimate leaves these out, and all of a small table can be there. */
static uint64_t count_memtable_bytes(struct store *store, struct slice first, struct slice after)
{
    rocksdb_readoptions_t *options = rocksdb_readoptions_create();
    rocksdb_readoptions_set_read_tier(options, MEMTABLE_TIER);
    rocksdb_readoptions_set_iterate_upper_bound(options, after.data, after.size);
    rocksdb_iterator_t *iterator = rocksdb_create_iterator(store->database, options);
    uint64_t bytes = 0;
    for (rocksdb_iter_seek(iterator, first.data, first.size); rocksdb_iter_valid(iterator);
         rocksdb_iter_next(iterator)) {
        size_t key_size, value_size;
        rocksdb_iter_key(iterator, &key_size);
        rocksdb_iter_value(iterator, &value_size);
        bytes += key_size + value_size;
    }
    rocksdb_iter_destroy(iterator);
    rocksdb_readoptions_destroy(options);
    return bytes;
}

uint64_t store_space_bytes(struct store *store, uint32_t space)
{
    struct buffer first = {0}, after = {0};
    keyspace_key(&first, space, 0, NO_SLICE);
    keyspace_key(&after, space, UINT8_MAX, NO_SLICE);
    const char *first_key = first.data, *after_key = after.data;
    uint64_t bytes = 0;
    char *failure = NULL;
    rocksdb_approximate_sizes(store->database, 1, &first_key, &first.size, &after_key, &after.size,
                              &bytes, &failure);
    /* Whatever made it fail will fail a read too, which reports it. */
    rocksdb_free(failure);
    bytes += count_memtable_bytes(store, buffer_slice(&first), buffer_slice(&after));
    buffer_free(&first);
    buffer_free(&after);
    return bytes;
}

bool store_list_shards(struct store *store, struct arena *arena, struct stored_shard **shards,
                       size_t *count, struct error *err)
{
    return catalog_list_shards(store, arena, shards, count, err);
}
