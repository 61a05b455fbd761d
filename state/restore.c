/* restore.c: from changelog records to the store.
 *
 * Each state gathers its records in an arena. When the states of a cache together hold their share
 * of the budget, all of them are sorted and written as one run. */
#include <stdlib.h>

#include "state/changelog.h"
#include "state/keyspace.h"
#include "state/shard_cache.h"

/* Larger runs save few compactions, and more is read again after a crash. */
#define RESTORE_BYTES_MAX (128 * MIB)

struct restored_record {
    uint32_t arrival;
    uint32_t key_size, value_size;
    char bytes[]; /* The family and the key, then the value. */
};

static struct slice key_of(const void *thing)
{
    const struct restored_record *record = thing;
    return (struct slice){record->bytes, record->key_size};
}

static void hold(struct shard_state *state, unsigned family, struct slice key, struct slice value)
{
    struct restored_record *record =
        arena_alloc(&state->restore_arena, sizeof *record + 1 + key.size + value.size);
    *record = (struct restored_record){(uint32_t)state->restored.count, (uint32_t)key.size + 1,
                                       (uint32_t)value.size};
    record->bytes[0] = (char)family;
    if (key.size)
        memcpy(record->bytes + 1, key.data, key.size);
    if (value.size)
        memcpy(record->bytes + record->key_size, value.data, value.size);
    LIST_PUSH(state->restored, (struct sort_item){.thing = record});

    size_t held_bytes =
        state->restore_arena.held_bytes + state->restored.capacity * sizeof(struct sort_item);
    state->cache->restore_bytes += held_bytes - state->restore_bytes;
    state->restore_bytes = held_bytes;
}

void shard_state_forget_restored(struct shard_state *state)
{
    arena_free(&state->restore_arena);
    LIST_FREE(state->restored);
    state->cache->restore_bytes -= state->restore_bytes;
    state->restore_bytes = 0;
}

/* Returns the latest of the records that share the key at `*at`, and moves past them. */
static const struct restored_record *take_latest(const struct sort_item *items, size_t count,
                                                 size_t *at)
{
    const struct restored_record *latest = items[*at].thing;
    for (; *at < count && slice_equal(key_of(items[*at].thing), key_of(latest)); ++*at) {
        const struct restored_record *record = items[*at].thing;
        if (record->arrival > latest->arrival)
            latest = record;
        if (*at + PREFETCH_DISTANCE < count)
            __builtin_prefetch(items[*at + PREFETCH_DISTANCE].thing);
    }
    return latest;
}

static void put_record(struct sorted_run *run, uint32_t space, const struct restored_record *record)
{
    struct slice key = slice_after(key_of(record), 1);
    sorted_run_put(run, keyspace_key(&run->key, space, (unsigned char)record->bytes[0], key),
                   (struct slice){record->bytes + record->key_size, record->value_size});
}

static void put_restored(struct shard_state *state, struct sorted_run *run)
{
    uint32_t space = state->claim.space;
    struct sort_item *items = state->restored.items;
    size_t count = state->restored.count, at = 0;
    key_sort(items, count, key_of);
    while (at < count && key_of(items[at].thing).data[0] < FAMILY_COPY)
        put_record(run, space, take_latest(items, count, &at));
    sorted_run_put_copy(run, space, &state->copy);
    while (at < count)
        put_record(run, space, take_latest(items, count, &at));
}

static bool is_restoring(const struct shard_state *state, const void *context)
{
    (void)context;
    return state->restored.count > 0;
}

static bool is_given_state(const struct shard_state *state, const void *given)
{
    return state == given;
}

/* Keys that were read while restoring held records are out of date once those are written. */
static void finish_restored(struct shard_state *state)
{
    if (state->restored.count)
        shard_state_forget(state);
}

static bool flush_all(struct shard_cache *cache, struct error *err)
{
    struct shard_write write = {
        .wanted = is_restoring,
        .put = put_restored,
        .written = finish_restored,
        .expected_bytes = cache->restore_bytes,
    };
    if (!shard_cache_write(cache, &write, err))
        return false;
    /* What is still held belongs to states that have lost their claim. */
    for (size_t i = 0; i < cache->states.count; i++)
        if (cache->states.items[i])
            shard_state_forget_restored(cache->states.items[i]);
    return true;
}

/* Restoring may use what the other shards leave free. It cannot evict their keys, whose slots may
 * be in use, so beside a full cache it takes a small share, which the next trim makes up for. */
static size_t restore_bytes_max(const struct shard_cache *cache)
{
    size_t budget = cache->budget_bytes;
    size_t others = shard_cache_bytes(cache) - cache->restore_bytes;
    size_t room = budget - MIN(others, budget);
    return MIN(MAX(room, budget / 16), RESTORE_BYTES_MAX);
}

bool shard_state_restore(struct shard_state *state, struct slice key, struct slice value,
                         int64_t offset, struct error *err)
{
    struct shard_cache *cache = state->cache;
    assert(state->unwritten_keys.count == 0 && state->notes.count == 0);
    struct changelog_record record;
    if (!changelog_decode(key, value, offset, &record, err))
        return false;
    hold(state, (unsigned char)key.data[0], slice_after(key, 1), record.value);
    if (record.kind == CHANGELOG_MIRRORED) {
        cache->value.size = 0;
        mirrored_head_pack(&cache->value, &record.head);
        hold(state, FAMILY_HEAD, record.head_key, buffer_slice(&cache->value));
    }
    state->copy.changelog_offset = offset + 1;
    state->copy.partial = record.kind != CHANGELOG_COMMIT;
    if (cache->restore_bytes <= restore_bytes_max(cache))
        return true;
    return flush_all(cache, err) && shard_state_healthy(state, err);
}

bool shard_state_restore_flush(struct shard_state *state, struct error *err)
{
    /* With puts in the cache, the copy would describe more than this writes. */
    assert(state->unwritten_keys.count == 0 && state->notes.count == 0);
    struct shard_write write = {
        .wanted = is_given_state,
        .context = state,
        .put = put_restored,
        .written = finish_restored,
        .expected_bytes = state->restore_bytes,
    };
    return shard_cache_write(state->cache, &write, err) && shard_state_healthy(state, err);
}

static void put_wipe(struct shard_state *state, struct sorted_run *run)
{
    sorted_run_clear_space(run, state->claim.space);
    sorted_run_put_copy(run, state->claim.space, &state->copy);
}

static void finish_wipe(struct shard_state *state)
{
    state->complete = true;
}

bool shard_state_wipe(struct shard_state *state, struct error *err)
{
    shard_state_forget(state);
    state->copy = (struct shard_copy){0};
    struct shard_write write = {
        .wanted = is_given_state,
        .context = state,
        .put = put_wipe,
        .written = finish_wipe,
    };
    return shard_cache_write(state->cache, &write, err) && shard_state_healthy(state, err);
}
