/* shard_cache.c: the memory budget: what is evicted, and when a checkpoint is due. */
#include "state/shard_state_internal.h"

#include <assert.h>
#include <stdlib.h>

/* An unwritten key's place in its state's list, which is between half full and full. */
#define LISTED_KEY_BYTES 6

/* Scratch that one large value has blown up is not kept. */
#define SCRATCH_BYTES_MAX (256 * KIB)

struct shard_cache *shard_cache_new(struct store *store, size_t memory_bytes)
{
    struct shard_cache *cache = memory_zeroed(1, sizeof *cache);
    cache->store = store;
    cache->budget_bytes = memory_bytes;
    return cache;
}

void shard_cache_free(struct shard_cache *cache)
{
    if (!cache)
        return;
    for (size_t i = 0; i < cache->states.count; i++)
        assert(!cache->states.items[i]);
    assert(shard_cache_bytes(cache) == 0);
    free(cache->states.items);
    buffer_free(&cache->key);
    buffer_free(&cache->value);
    free(cache);
}

/* What a checkpoint gives back at once. Heads it only makes evictable. */
static size_t transient_bytes(const struct shard_cache *cache)
{
    return cache->entry_bytes + cache->note_bytes;
}

size_t shard_cache_bytes(const struct shard_cache *cache)
{
    return key_table_bytes(&cache->keys) + transient_bytes(cache) + cache->restore_bytes +
           cache->unwritten_key_count * LISTED_KEY_BYTES;
}

size_t shard_cache_unwritten_bytes(const struct shard_cache *cache)
{
    return cache->unwritten_block_bytes + transient_bytes(cache);
}

struct key_slot *shard_cache_visit(const struct shard_cache *cache, const uint32_t *numbers,
                                   size_t count, size_t at)
{
    if (at + 2 * PREFETCH_DISTANCE < count)
        __builtin_prefetch(key_table_slot(&cache->keys, numbers[at + 2 * PREFETCH_DISTANCE]));
    if (at + PREFETCH_DISTANCE < count)
        key_slot_prefetch(key_table_slot(&cache->keys, numbers[at + PREFETCH_DISTANCE]));
    return key_table_slot(&cache->keys, numbers[at]);
}

static void evict(struct shard_cache *cache, struct key_slot *slot)
{
    struct shard_state *state = cache->states.items[slot->owner];
    if (slot->head_size) {
        if (state->complete &&
            slice_compare(key_slot_key(slot), buffer_slice(&state->highest_evicted)) > 0)
            buffer_set(&state->highest_evicted, key_slot_key(slot));
        cache->evicting = true;
    }
    state->key_count--;
    key_table_remove(&cache->keys, slot);
}

/* The clock algorithm: the hand spares a key once if it was found since the hand's last round. */
static void evict_to_budget(struct shard_cache *cache)
{
    struct key_table *keys = &cache->keys;
    while (keys->key_count > cache->unwritten_key_count &&
           shard_cache_bytes(cache) > cache->budget_bytes) {
        if (cache->hand >= keys->slot_count)
            cache->hand = 0;
        if (cache->hand + PREFETCH_DISTANCE < keys->slot_count)
            __builtin_prefetch(key_table_slot(keys, cache->hand + PREFETCH_DISTANCE)->block);
        struct key_slot *slot = key_table_slot(keys, cache->hand++);
        if (!slot->block || slot->flags & SLOT_UNWRITTEN)
            continue;
        if (slot->flags & SLOT_REFERENCED)
            slot->flags &= ~SLOT_REFERENCED;
        else
            evict(cache, slot);
    }
}

/* The later a checkpoint comes, the more changes each head that it writes stands for. So none is
 * due until the cache is nearly full, with just room for the rest of a batch. Then one is due if
 * little is left to evict, or if it would free a fair share. While the heads still fit, a small
 * share is fair, since it puts off the first eviction and with it all reads. */
static bool needs_checkpoint(const struct shard_cache *cache)
{
    size_t budget = cache->budget_bytes, blocks = cache->keys.block_bytes;
    if (shard_cache_unwritten_bytes(cache) == 0 || shard_cache_bytes(cache) < budget - budget / 32)
        return false;
    return cache->unwritten_block_bytes > blocks - blocks / 8 ||
           transient_bytes(cache) > budget / (cache->evicting ? 4 : 64);
}

bool shard_cache_trim(struct shard_cache *cache)
{
    entry_walker_reset(&cache->walker);
    if (cache->value.capacity > SCRATCH_BYTES_MAX)
        buffer_free(&cache->value);
    if (cache->key.capacity > SCRATCH_BYTES_MAX)
        buffer_free(&cache->key);

    bool was_due = cache->checkpoint_due || needs_checkpoint(cache);
    evict_to_budget(cache);
    cache->checkpoint_due =
        (was_due && shard_cache_unwritten_bytes(cache) > 0) || needs_checkpoint(cache);
    return cache->checkpoint_due;
}

static void forget_notes(struct shard_state *state)
{
    size_t cursor = 0;
    for (struct map_item *item; (item = map_next(&state->notes, &cursor));) {
        struct unwritten_note *note = item->value;
        buffer_free(&note->value);
        free(note);
    }
    map_free(&state->notes);
    LIST_FREE(state->unlogged_notes);
    state->cache->note_bytes -= state->note_bytes;
    state->note_bytes = 0;
}

void shard_state_mark_clean(struct shard_state *state)
{
    struct shard_cache *cache = state->cache;
    for (size_t i = 0; i < state->unwritten_keys.count; i++) {
        struct key_slot *slot = key_table_slot(&cache->keys, state->unwritten_keys.items[i]);
        if (i + PREFETCH_DISTANCE < state->unwritten_keys.count)
            __builtin_prefetch(
                key_table_slot(&cache->keys, state->unwritten_keys.items[i + PREFETCH_DISTANCE]));
        slot->entries = NULL;
        slot->flags = (slot->flags & SLOT_REFERENCED) | SLOT_STORED;
        cache->unwritten_block_bytes -= key_slot_block_bytes(slot);
    }
    cache->unwritten_key_count -= state->unwritten_keys.count;
    LIST_FREE(state->unwritten_keys);
    LIST_FREE(state->unlogged_keys);
    entry_forest_clear(&state->entries);
    forget_notes(state);
    buffer_free(&state->found);
}

void shard_state_forget(struct shard_state *state)
{
    struct shard_cache *cache = state->cache;
    shard_state_mark_clean(state);
    shard_state_forget_restored(state);
    entry_walker_reset(&cache->walker);
    for (uint32_t number = 0; state->key_count; number++) {
        struct key_slot *slot = key_table_slot(&cache->keys, number);
        if (slot->block && slot->owner == state->owner) {
            key_table_remove(&cache->keys, slot);
            state->key_count--;
        }
    }
    state->complete = false;
    buffer_free(&state->highest_evicted);
}
