/* shard_state.c: opening a shard, and reading and putting its keys, entries and notes. */
#include "state/shard_state.h"

#include <stdlib.h>

#include "state/keyspace.h"
#include "state/mirrored_head.h"
#include "state/shard_state_internal.h"

/* A note's struct, and its places in the map and the list. */
#define NOTE_OVERHEAD_BYTES 176

static void remember_failure(struct shard_state *state, const struct error *err)
{
    if (state->failure)
        return;
    state->failure = memory_alloc(sizeof *state->failure);
    *state->failure = *err;
}

static void join_cache(struct shard_state *state)
{
    struct shard_cache *cache = state->cache;
    while (state->owner < cache->states.count && cache->states.items[state->owner])
        state->owner++;
    if (state->owner == cache->states.count)
        LIST_PUSH(cache->states, NULL);
    cache->states.items[state->owner] = state;
}

static bool read_position(struct shard_state *state, struct error *err)
{
    struct store *store = state->cache->store;
    struct store_cursor *heads = store_cursor_new(store, state->claim.space, FAMILY_HEAD);
    struct slice key, head;
    state->complete = !store_cursor_next(heads, &key, &head);
    if (!store_cursor_close(heads, err) ||
        !catalog_read_copy(store, state->claim.space, &state->copy, err))
        return false;
    state->stored_copy = state->copy;
    return true;
}

struct shard_state *shard_state_open(struct shard_cache *cache, const char *table, int32_t index,
                                     uint64_t ticket, struct error *err)
{
    struct shard_state *state = memory_zeroed(1, sizeof *state);
    state->cache = cache;
    state->entries.total_bytes = &cache->entry_bytes;
    if (!catalog_claim(cache->store, table, index, ticket, &state->claim, err)) {
        free(state);
        return NULL;
    }
    join_cache(state);
    entry_walker_reset(&cache->walker);
    if (read_position(state, err))
        return state;
    shard_state_close(state);
    return NULL;
}

void shard_state_close(struct shard_state *state)
{
    if (!state)
        return;
    shard_state_forget(state);
    catalog_release(state->cache->store, &state->claim);
    state->cache->states.items[state->owner] = NULL;
    free(state->failure);
    free(state);
}

bool shard_state_healthy(struct shard_state *state, struct error *err)
{
    if (!state->failure)
        return catalog_check_claim(&state->claim, err);
    *err = *state->failure;
    return false;
}

struct shard_copy *shard_state_copy(struct shard_state *state)
{
    return &state->copy;
}

uint32_t shard_state_space(const struct shard_state *state)
{
    return state->claim.space;
}

struct head_reading {
    struct key_table *table;
    const struct sort_item *slots;
};

static void take_head(void *context, size_t index, struct slice head)
{
    const struct head_reading *reading = context;
    struct key_slot *slot = reading->slots[index].thing;
    key_table_set_head(reading->table, slot, head);
    slot->flags |= SLOT_STORED;
}

static void read_heads(struct shard_state *state, const struct sort_item *slots, size_t count)
{
    struct shard_cache *cache = state->cache;
    cache->key.size = 0;
    for (size_t i = 0; i < count; i++)
        keyspace_append_key(&cache->key, state->claim.space, FAMILY_HEAD,
                            key_slot_key(slots[i].thing));
    struct slice keys[DATABASE_GET_MANY_MAX];
    struct unpacker packed = {.rest = buffer_slice(&cache->key)};
    for (size_t i = 0; i < count; i++)
        keys[i] = unpack_raw(&packed, KEYSPACE_PREFIX_BYTES + key_slot_key(slots[i].thing).size);

    struct head_reading reading = {&cache->keys, slots};
    struct error err;
    if (!database_get_many(cache->store, keys, count, take_head, &reading, &err))
        remember_failure(state, &err);
}

void shard_state_fetch(struct shard_state *state, const struct slice *keys, size_t count,
                       struct key_slot **slots)
{
    LIST(struct sort_item) misses = {0};
    for (size_t at = 0; at < count; at += KEY_TABLE_GROUP_MAX) {
        uint64_t added = key_table_place(&state->cache->keys, state->owner, keys + at,
                                         MIN(count - at, KEY_TABLE_GROUP_MAX), slots + at);
        state->key_count += (size_t)__builtin_popcountll(added);
        for (; added; added &= added - 1) {
            size_t i = at + (size_t)__builtin_ctzll(added);
            if (!state->complete ||
                slice_compare(keys[i], buffer_slice(&state->highest_evicted)) <= 0)
                LIST_PUSH(misses, (struct sort_item){.thing = slots[i]});
        }
    }
    key_sort(misses.items, misses.count, key_slot_sort_key);
    for (size_t at = 0; at < misses.count; at += DATABASE_GET_MANY_MAX)
        read_heads(state, misses.items + at, MIN(misses.count - at, DATABASE_GET_MANY_MAX));
    free(misses.items);
}

/* Makes the slot's tree hold all of its unwritten entries again. */
static void copy_entry_from_head(struct shard_state *state, struct key_slot *slot)
{
    if (!(slot->flags & SLOT_ENTRY_IN_HEAD))
        return;
    struct mirrored_head head = mirrored_head_unpack(key_slot_head(slot));
    entry_tree_put(&state->entries, &slot->entries, head.order, head.entry,
                   !(slot->flags & SLOT_UNLOGGED));
    slot->flags &= ~SLOT_ENTRY_IN_HEAD;
}

static void prepare_put(struct shard_state *state, struct key_slot *slot)
{
    struct shard_cache *cache = state->cache;
    assert(slot->owner == state->owner && state->restored.count == 0);
    copy_entry_from_head(state, slot);
    if (!(slot->flags & SLOT_UNLOGGED))
        LIST_PUSH(state->unlogged_keys, slot->number);
    if (!(slot->flags & SLOT_UNWRITTEN)) {
        LIST_PUSH(state->unwritten_keys, slot->number);
        cache->unwritten_key_count++;
        cache->unwritten_block_bytes += key_slot_block_bytes(slot);
    }
    slot->flags |= SLOT_UNLOGGED | SLOT_UNWRITTEN;
}

void shard_state_put_head(struct shard_state *state, struct key_slot *slot, struct slice head,
                          bool mirrored)
{
    struct shard_cache *cache = state->cache;
    prepare_put(state, slot);
    cache->unwritten_block_bytes -= key_slot_block_bytes(slot);
    key_table_set_head(&cache->keys, slot, head);
    cache->unwritten_block_bytes += key_slot_block_bytes(slot);
    slot->flags = (slot->flags & ~SLOT_MIRRORED) | (mirrored ? SLOT_MIRRORED : 0);
    if (!mirrored)
        return;
    struct mirrored_head parts = mirrored_head_unpack(head);
    if (entry_tree_drop_last(&state->entries, &slot->entries, parts.order, parts.entry))
        slot->flags |= SLOT_ENTRY_IN_HEAD;
}

void shard_state_put_entry(struct shard_state *state, struct key_slot *slot, struct slice order,
                           struct slice entry)
{
    prepare_put(state, slot);
    entry_tree_put(&state->entries, &slot->entries, order, entry, false);
}

/* An entry that a seek may settle on. An empty one is a removal, or else nothing at all. */
struct eviction_candidate {
    struct slice order, entry;
};

static struct eviction_candidate seek_stored(struct shard_state *state, const struct key_slot *slot,
                                             enum seek seek, struct slice order)
{
    struct shard_cache *cache = state->cache;
    struct eviction_candidate found = {0};
    if (!(slot->flags & SLOT_STORED))
        return found;
    size_t order_at =
        keyspace_key(&cache->key, state->claim.space, FAMILY_ENTRY, key_slot_key(slot)).size;
    buffer_append(&cache->key, order);
    struct slice target = buffer_slice(&cache->key);

    struct error err;
    bool read;
    if (seek == SEEK_AT) {
        read = database_get(cache->store, target, &cache->value, &err);
        found =
            (struct eviction_candidate){slice_after(target, order_at), buffer_slice(&cache->value)};
    } else {
        read = entry_walker_step(&cache->walker, cache->store, target, order_at,
                                 seek == SEEK_AFTER ? 1 : -1, &found.order, &found.entry, &err);
    }
    if (!read)
        remember_failure(state, &err);
    return found;
}

/* Takes the nearer of the unwritten and the stored entry, and goes on past removals. */
static struct eviction_candidate seek_merged(struct shard_state *state, struct key_slot *slot,
                                             enum seek seek, struct slice order)
{
    for (;;) {
        struct eviction_candidate unwritten;
        if (!entry_tree_seek(&state->entries, &slot->entries, seek, order, &unwritten.order,
                             &unwritten.entry))
            return seek_stored(state, slot, seek, order);
        if (seek == SEEK_AT)
            return unwritten;
        struct eviction_candidate stored = seek_stored(state, slot, seek, order);
        int comparison = slice_compare(stored.order, unwritten.order);
        if (stored.entry.size && (seek == SEEK_AFTER ? comparison < 0 : comparison > 0))
            return stored;
        if (unwritten.entry.size)
            return unwritten;
        order = unwritten.order;
    }
}

bool shard_state_seek_entry(struct shard_state *state, struct key_slot *slot, enum seek seek,
                            struct slice order, struct slice *found_order, struct slice *entry)
{
    copy_entry_from_head(state, slot);
    struct eviction_candidate found = seek_merged(state, slot, seek, order);
    if (found.entry.size == 0)
        return false;
    /* The copy outlives what other states do with the iterator, and a put that frees the node. */
    buffer_set(&state->found, found.order);
    buffer_append(&state->found, found.entry);
    *found_order = (struct slice){state->found.data, found.order.size};
    *entry = slice_after(buffer_slice(&state->found), found.order.size);
    return true;
}

void shard_state_get_note(struct shard_state *state, struct slice name, struct buffer *value)
{
    struct shard_cache *cache = state->cache;
    const struct unwritten_note *note = map_get(&state->notes, name);
    if (note) {
        buffer_set(value, buffer_slice(&note->value));
        return;
    }
    struct error err;
    struct slice key = keyspace_key(&cache->key, state->claim.space, FAMILY_NOTE, name);
    if (!database_get(cache->store, key, value, &err))
        remember_failure(state, &err);
}

void shard_state_put_note(struct shard_state *state, struct slice name, struct slice value)
{
    assert(state->restored.count == 0);
    struct map_item *item = map_place(&state->notes, name);
    size_t grown_bytes = 0;
    if (!item->value) {
        item->value = memory_zeroed(1, sizeof(struct unwritten_note));
        grown_bytes = NOTE_OVERHEAD_BYTES + name.size;
    }
    struct unwritten_note *note = item->value;
    note->name = item->key;
    size_t old_capacity = note->value.capacity;
    buffer_set(&note->value, value);
    grown_bytes += note->value.capacity - old_capacity;
    state->note_bytes += grown_bytes;
    state->cache->note_bytes += grown_bytes;
    if (!note->unlogged)
        LIST_PUSH(state->unlogged_notes, note);
    note->unlogged = true;
}

void shard_state_remove_notes(struct shard_state *state, struct slice prefix)
{
    struct slice name;
    struct slice value;
    struct store_cursor *cursor =
        store_cursor_new(state->cache->store, state->claim.space, FAMILY_NOTE);
    store_cursor_seek(cursor, prefix);
    while (store_cursor_next(cursor, &name, &value) && slice_starts_with(name, prefix))
        shard_state_put_note(state, name, NO_SLICE);
    struct error err;
    if (!store_cursor_close(cursor, &err))
        remember_failure(state, &err);

    struct arena arena = {0};
    LIST(struct slice) unwritten = {0};
    size_t at = 0;
    for (const struct map_item *item; (item = map_next(&state->notes, &at));)
        if (slice_starts_with(item->key, prefix))
            LIST_PUSH(unwritten, arena_copy(&arena, item->key));
    for (size_t i = 0; i < unwritten.count; i++)
        shard_state_put_note(state, unwritten.items[i], NO_SLICE);
    free(unwritten.items);
    arena_free(&arena);
}

struct key_slot *key_slots_visit(struct key_slot *const *slots, size_t count, size_t at)
{
    if (at + 4 < count)
        __builtin_prefetch(slots[at + 4]);
    if (at + 2 < count)
        key_slot_prefetch(slots[at + 2]);
    return slots[at];
}

struct slice key_slot_head(const struct key_slot *slot)
{
    return (struct slice){slot->block + slot->key_size, slot->head_size};
}
