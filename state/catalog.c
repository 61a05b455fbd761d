#include "state/catalog.h"

#include <assert.h>
#include <stdlib.h>

#include "state/keyspace.h"
#include "state/sorted_run.h"
#include "state/store_cursor.h"

struct catalog_shard {
    uint32_t space;
    struct claim *holder;
    int32_t index;
    char table[];
};

bool catalog_read_copy(struct store *store, uint32_t space, struct shard_copy *copy,
                       struct error *err)
{
    struct buffer key = {0}, value = {0};
    bool read = database_get(store, keyspace_key(&key, space, FAMILY_COPY, NO_SLICE), &value, err);
    if (read && !keyspace_unpack_copy(buffer_slice(&value), copy))
        read = error_damaged(err, "shard's position");
    buffer_free(&key);
    buffer_free(&value);
    return read;
}

/* Lists the shards without their copies. */
static bool read_shards(struct store *store, struct arena *arena, struct stored_shard **shards,
                        size_t *count, struct error *err)
{
    LIST(struct stored_shard) found = {0};
    struct store_cursor *cursor = store_cursor_new(store, CATALOG_SPACE, FAMILY_SHARD);
    bool intact = true;
    for (struct slice key, value; intact && store_cursor_next(cursor, &key, &value);) {
        struct stored_shard shard = {0};
        intact = keyspace_unpack_shard(key, value, arena, &shard);
        LIST_PUSH(found, shard);
    }
    *count = found.count;
    *shards = arena_alloc(arena, found.count * sizeof **shards);
    for (size_t i = 0; i < found.count; i++)
        (*shards)[i] = found.items[i];
    free(found.items);
    return store_cursor_close(cursor, err) && (intact || error_damaged(err, "list of shards"));
}

bool catalog_list_shards(struct store *store, struct arena *arena, struct stored_shard **shards,
                         size_t *count, struct error *err)
{
    bool read = read_shards(store, arena, shards, count, err);
    for (size_t i = 0; read && i < *count; i++)
        read = catalog_read_copy(store, (*shards)[i].space, &(*shards)[i].copy, err);
    return read;
}

static struct catalog_shard *remember(struct store *store, const char *table, int32_t index,
                                      uint32_t space)
{
    size_t table_size = strlen(table) + 1;
    struct catalog_shard *shard = memory_alloc(sizeof *shard + table_size);
    *shard = (struct catalog_shard){.space = space, .index = index};
    memcpy(shard->table, table, table_size);
    struct buffer key = {0};
    map_place(&store->catalog, keyspace_shard_key(&key, table, index))->value = shard;
    buffer_free(&key);
    store->last_space = MAX(store->last_space, space);
    return shard;
}

bool catalog_load(struct store *store, struct error *err)
{
    struct arena arena = {0};
    struct stored_shard *shards;
    size_t count;
    bool read = read_shards(store, &arena, &shards, &count, err);
    for (size_t i = 0; read && i < count; i++)
        remember(store, shards[i].table, shards[i].index, shards[i].space);
    arena_free(&arena);
    return read;
}

void catalog_free(struct store *store)
{
    size_t cursor = 0;
    for (struct map_item *item; (item = map_next(&store->catalog, &cursor));)
        free(item->value);
    map_free(&store->catalog);
}

static bool write_new_shard(struct store *store, struct slice key, uint32_t space,
                            struct error *err)
{
    struct buffer value = {0};
    pack_varint(&value, space);
    struct sorted_run run;
    sorted_run_begin(&run, store, 0);
    sorted_run_put(&run, key, buffer_slice(&value));
    sorted_run_put_copy(&run, space, &(struct shard_copy){0});
    bool written = sorted_run_commit(&run, false, err);
    sorted_run_end(&run);
    buffer_free(&value);
    return written;
}

static struct catalog_shard *find_or_make(struct store *store, const char *table, int32_t index,
                                          struct error *err)
{
    struct buffer key = {0};
    struct catalog_shard *shard = map_get(&store->catalog, keyspace_shard_key(&key, table, index));
    if (!shard && write_new_shard(store, buffer_slice(&key), store->last_space + 1, err))
        shard = remember(store, table, index, store->last_space + 1);
    buffer_free(&key);
    return shard;
}

static bool refuse_claimed(const struct catalog_shard *shard, struct error *err)
{
    return error_set(err, ERROR_RETRY, "shard_claimed",
                     "shard %d of table \"%s\" has gone to another thread", (int)shard->index,
                     shard->table);
}

static bool take(struct catalog_shard *shard, uint64_t ticket, struct claim *claim,
                 struct error *err)
{
    if (shard->holder && shard->holder->ticket > ticket)
        return refuse_claimed(shard, err);
    if (shard->holder)
        shard->holder->lost = true;
    *claim = (struct claim){.shard = shard, .ticket = ticket, .space = shard->space};
    shard->holder = claim;
    return true;
}

bool catalog_claim(struct store *store, const char *table, int32_t index, uint64_t ticket,
                   struct claim *claim, struct error *err)
{
    pthread_mutex_lock(&store->lock);
    struct catalog_shard *shard = find_or_make(store, table, index, err);
    bool claimed = shard && take(shard, ticket, claim, err);
    pthread_mutex_unlock(&store->lock);
    return claimed;
}

void catalog_release(struct store *store, struct claim *claim)
{
    pthread_mutex_lock(&store->lock);
    if (claim->shard->holder == claim)
        claim->shard->holder = NULL;
    pthread_mutex_unlock(&store->lock);
}

static struct map_item *next_of_table(struct store *store, const char *table, size_t *cursor)
{
    for (struct map_item *item; (item = map_next(&store->catalog, cursor));)
        if (item->value && strcmp(((struct catalog_shard *)item->value)->table, table) == 0)
            return item;
    return NULL;
}

bool catalog_drop(struct store *store, const char *table, uint32_t *first_space,
                  uint32_t *last_space, struct error *err)
{
    struct sorted_run run;
    struct map_item *item;
    *first_space = UINT32_MAX;
    *last_space = 0;
    pthread_mutex_lock(&store->lock);
    sorted_run_begin(&run, store, 0);
    for (size_t cursor = 0; (item = next_of_table(store, table, &cursor));) {
        const struct catalog_shard *shard = item->value;
        assert(!shard->holder);
        sorted_run_put(&run, item->key, NO_SLICE);
        sorted_run_clear_space(&run, shard->space);
        *first_space = MIN(*first_space, shard->space);
        *last_space = MAX(*last_space, shard->space);
    }
    bool dropped = sorted_run_commit(&run, true, err);
    for (size_t cursor = 0; dropped && (item = next_of_table(store, table, &cursor));) {
        free(item->value);
        item->value = NULL;
    }
    sorted_run_end(&run);
    pthread_mutex_unlock(&store->lock);
    return dropped;
}

bool catalog_check_claim(const struct claim *claim, struct error *err)
{
    return !claim->lost || refuse_claimed(claim->shard, err);
}
