/* restore.c: from changelog records to the store.
 *
 * Each state gathers its records in an arena. When the states of a cache together hold their share
 * of the budget, all of them are sorted and written as one run. */
#include <stdlib.h>

#include "state/changelog.h"
#include "state/keyspace.h"
#include "state/mirrored_head.h"
#include "state/shard_state_internal.h"

/* Larger runs save few compactions, and more is read again after a crash. */
#define RESTORE_BYTES_MAX (256 * MIB)

struct restored_record {
    /* Set in a mirrored head: the record of its entry. The value here is then only the summary. */
    const struct restored_record *entry;
    uint32_t arrival;
    uint32_t key_size, value_size;
    char bytes[]; /* The family and the key, then the value. */
};

static struct slice key_of(const void *thing)
{
    const struct restored_record *record = thing;
    return (struct slice){record->bytes, record->key_size};
}

static struct slice value_of(const struct restored_record *record)
{
    return (struct slice){record->bytes + record->key_size, record->value_size};
}

static struct restored_record *hold(struct shard_state *state, unsigned family, struct slice key,
                                    struct slice value)
{
    struct restored_record *record =
        arena_alloc(&state->restore_arena, sizeof *record + 1 + key.size + value.size);
    *record = (struct restored_record){
        .arrival = (uint32_t)state->restored.count,
        .key_size = (uint32_t)key.size + 1,
        .value_size = (uint32_t)value.size,
    };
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
    return record;
}

void shard_state_forget_restored(struct shard_state *state)
{
    arena_free(&state->restore_arena);
    LIST_FREE(state->restored);
    state->cache->restore_bytes -= state->restore_bytes;
    state->restore_bytes = 0;
}

static void prefetch_ahead(const struct sort_item *items, size_t count, size_t at)
{
    if (at + 2 * PREFETCH_DISTANCE >= count)
        return;
    __builtin_prefetch(items[at + 2 * PREFETCH_DISTANCE].thing);
    const struct restored_record *record = items[at + PREFETCH_DISTANCE].thing;
    /* An entry's size is not known until it arrives, so this asks for as much as is allowed. */
    prefetch_bytes((const char *)(record->entry ? record->entry : record),
                   record->entry ? PREFETCH_BYTES_MAX
                                 : sizeof *record + record->key_size + record->value_size);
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
        prefetch_ahead(items, count, *at);
    }
    return latest;
}

static void put_record(struct shard_state *state, struct sorted_run *run,
                       const struct restored_record *record)
{
    struct slice key = slice_after(key_of(record), 1), value = value_of(record);
    if (record->entry) {
        struct buffer *head = &state->cache->value;
        struct slice order = slice_after(key_of(record->entry), record->key_size);
        head->size = 0;
        mirrored_head_pack(head, &(struct mirrored_head){value, order, value_of(record->entry)});
        value = buffer_slice(head);
    }
    keyspace_key(&run->key, state->claim.space, (unsigned char)record->bytes[0], key);
    sorted_run_put(run, buffer_slice(&run->key), value);
}

static void put_restored(struct shard_state *state, struct sorted_run *run)
{
    struct sort_item *items = state->restored.items;
    size_t count = state->restored.count, at = 0;
    key_sort(items, count, key_of);
    while (at < count && key_of(items[at].thing).data[0] < FAMILY_COPY)
        put_record(state, run, take_latest(items, count, &at));
    sorted_run_put_copy(run, state->claim.space, &state->copy);
    while (at < count)
        put_record(state, run, take_latest(items, count, &at));
}

static bool is_restoring(const struct shard_state *state, const void *caller)
{
    return state == caller || state->restored.count > 0;
}

/* Keys that were read while restoring held records are out of date once those are written. */
static void finish_restored(struct shard_state *state)
{
    if (state->restored.count)
        shard_state_forget(state);
}

/* It writes what the other states hold too, since one large run costs less than many small. */
bool shard_state_restore_flush(struct shard_state *state, struct error *err)
{
    /* With puts in the cache, the copy would describe more than this writes. */
    assert(state->unwritten_keys.count == 0 && state->notes.count == 0);
    struct shard_cache *cache = state->cache;
    struct shard_write write = {
        .wanted = is_restoring,
        .context = state,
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
    return shard_state_healthy(state, err);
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
    const struct restored_record *held =
        hold(state, (unsigned char)key.data[0], slice_after(key, 1), record.value);
    if (record.kind == CHANGELOG_MIRRORED)
        hold(state, FAMILY_HEAD, record.head_key, record.summary)->entry = held;
    state->copy.changelog_offset = offset + 1;
    state->copy.partial = record.kind != CHANGELOG_COMMIT;
    return cache->restore_bytes <= restore_bytes_max(cache) ||
           shard_state_restore_flush(state, err);
}

static bool is_caller(const struct shard_state *state, const void *caller)
{
    return state == caller;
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
        .wanted = is_caller,
        .context = state,
        .put = put_wipe,
        .written = finish_wipe,
    };
    return shard_cache_write(state->cache, &write, err) && shard_state_healthy(state, err);
}
