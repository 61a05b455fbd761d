/* store_support.h: what the tests of the store and of shard states share. */
#pragma once

#include "base/pack.h"
#include "state/shard_state.h"
#include "tests/unit/scratch_folder.h"

#define COMMIT SLICE("commit")

/* With a store this small, a checkpoint of 64 KiB already goes in as a file. */
#define SMALL_STORE_BYTES MIB

static inline void check_done(bool done, const struct error *err)
{
    if (done)
        return;
    fail_msg("%s: %s. %s", err->code, err->message, err->detail);
    abort(); /* Tells the analyser that fail_msg does not return. */
}

static inline void check_failed(bool done, const struct error *err, enum error_class class,
                                const char *code)
{
    assert_false(done);
    assert_string_equal(err->code, code);
    assert_int_equal(err->class, class);
}

static inline struct store *open_store(const char *folder)
{
    struct error err;
    struct store *store = store_open(folder, "", SMALL_STORE_BYTES, &err);
    check_done(store, &err);
    return store;
}

static inline struct shard_state *open_shard(struct shard_cache *cache, const char *table,
                                             int32_t index, uint64_t ticket)
{
    struct error err;
    struct shard_state *shard = shard_state_open(cache, table, index, ticket, &err);
    check_done(shard, &err);
    return shard;
}

static inline void checkpoint(struct shard_cache *cache)
{
    struct error err;
    check_done(shard_cache_checkpoint(cache, false, &err), &err);
}

static inline struct key_slot *fetch_one(struct shard_state *shard, struct slice key)
{
    struct key_slot *slot;
    shard_state_fetch(shard, &key, 1, &slot);
    return slot;
}

static inline void put_logged(struct shard_state *shard, struct slice key, struct slice head)
{
    shard_state_put_head(shard, fetch_one(shard, key), head, false);
    shard_state_log(shard, COMMIT, NULL, NULL);
}

/* A store with a cache and one shard, "t" 0. */
struct one_shard {
    struct store *store;
    struct shard_cache *cache;
    struct shard_state *shard;
};

static inline struct one_shard one_shard_open(const char *folder, size_t cache_bytes)
{
    struct one_shard one = {.store = open_store(folder)};
    one.cache = shard_cache_new(one.store, cache_bytes);
    one.shard = open_shard(one.cache, "t", 0, 0);
    return one;
}

static inline void one_shard_close(struct one_shard *one)
{
    shard_state_close(one->shard);
    shard_cache_free(one->cache);
    store_close(one->store);
}

static inline void check_stored_head(struct store *store, uint32_t space, const char *key,
                                     const char *want)
{
    struct error err;
    struct buffer head = {0};
    check_done(store_get(store, space, FAMILY_HEAD, slice_of(key), &head, &err), &err);
    check_written(key, &head, want);
    buffer_free(&head);
}
