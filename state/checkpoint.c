/* checkpoint.c: writing the states of a cache to the store, under their claims. */
#include <stdlib.h>

#include "state/keyspace.h"
#include "state/mirrored_head.h"
#include "state/shard_state_internal.h"

static int compare_spaces(const void *left, const void *right)
{
    uint32_t a = shard_state_space(*(struct shard_state *const *)left);
    uint32_t b = shard_state_space(*(struct shard_state *const *)right);
    return (a > b) - (a < b);
}

/* Fills `chosen` in the order of the store's keys, and returns how many it chose. */
static size_t choose_states(const struct shard_cache *cache, const struct shard_write *write,
                            struct shard_state **chosen)
{
    size_t count = 0;
    for (size_t i = 0; i < cache->states.count; i++) {
        struct shard_state *state = cache->states.items[i];
        if (state && !state->claim.lost && write->wanted(state, write->context))
            chosen[count++] = state;
    }
    qsort(chosen, count, sizeof *chosen, compare_spaces);
    return count;
}

static bool all_healthy(struct shard_state *const *states, size_t count, struct error *err)
{
    for (size_t i = 0; i < count; i++)
        if (!shard_state_healthy(states[i], err))
            return false;
    return true;
}

/* Fails with ERROR_RETRY if a state lost its claim while the run was being made. */
static bool write_states(struct store *store, const struct shard_write *write,
                         struct shard_state *const *states, size_t count, struct error *err)
{
    struct sorted_run run;
    sorted_run_begin(&run, store, write->expected_bytes);
    for (size_t i = 0; i < count; i++)
        write->put(states[i], &run);
    bool written = sorted_run_seal(&run, err);
    pthread_mutex_lock(&store->lock);
    written =
        written && all_healthy(states, count, err) && sorted_run_commit(&run, write->durable, err);
    pthread_mutex_unlock(&store->lock);
    sorted_run_end(&run);
    return written;
}

bool shard_cache_write(struct shard_cache *cache, const struct shard_write *write,
                       struct error *err)
{
    entry_walker_reset(&cache->walker);
    struct shard_state **states = memory_zeroed(cache->states.count, sizeof *states);
    size_t count;
    bool written;
    do {
        count = choose_states(cache, write, states);
        written = write_states(cache->store, write, states, count, err);
    } while (!written && err->class == ERROR_RETRY);
    for (size_t i = 0; written && i < count; i++) {
        states[i]->stored_copy = states[i]->copy;
        write->written(states[i]);
    }
    free(states);
    return written;
}

static bool copies_equal(const struct shard_copy *a, const struct shard_copy *b)
{
    return a->changelog_offset == b->changelog_offset && a->synced_ms == b->synced_ms &&
           a->partial == b->partial && a->stale == b->stale && a->purged_count == b->purged_count &&
           strncmp(a->changelog_id, b->changelog_id, sizeof a->changelog_id) == 0;
}

static bool has_changed(const struct shard_state *state, const void *context)
{
    (void)context;
    assert(state->unlogged_keys.count == 0 && state->unlogged_notes.count == 0);
    /* While restoring holds records, the copy is ahead of the store, and must wait for them. */
    if (state->restored.count)
        return false;
    return state->unwritten_keys.count || state->notes.count ||
           !copies_equal(&state->copy, &state->stored_copy);
}

static const struct key_slot *visit_sorted(const struct sort_item *slots, size_t count, size_t at)
{
    if (at + 2 * PREFETCH_DISTANCE < count)
        __builtin_prefetch(slots[at + 2 * PREFETCH_DISTANCE].thing);
    if (at + PREFETCH_DISTANCE < count)
        key_slot_prefetch(slots[at + PREFETCH_DISTANCE].thing);
    return slots[at].thing;
}

/* The run's key holds the entry's, up to the order. */
static void put_entry(void *context, struct slice order, struct slice entry)
{
    struct sorted_run *run = context;
    buffer_append(&run->key, order);
    sorted_run_put(run, buffer_slice(&run->key), entry);
    run->key.size -= order.size;
}

static void put_entries(struct sorted_run *run, uint32_t space, const struct key_slot *slot)
{
    keyspace_key(&run->key, space, FAMILY_ENTRY, key_slot_key(slot));
    entry_tree_walk(slot->entries, put_entry, run);
    if (slot->flags & SLOT_ENTRY_IN_HEAD) {
        struct mirrored_head head = mirrored_head_unpack(key_slot_head(slot));
        put_entry(run, head.order, head.entry);
    }
}

/* A state's unwritten keys. Each is visited for its entries, if any has some, and then its head. */
struct sorted_keys {
    uint32_t space;
    const struct sort_item *slots;
    size_t count, entry_visits;
};

static void put_visits(const void *context, struct sorted_run *run, size_t from, size_t to)
{
    const struct sorted_keys *keys = context;
    size_t end = MIN(to, keys->entry_visits);
    for (size_t at = from; at < end; at += PREFETCH_DISTANCE) {
        size_t count = MIN(end - at, PREFETCH_DISTANCE);
        const struct entry_node *trees[PREFETCH_DISTANCE];
        for (size_t i = 0; i < count; i++)
            trees[i] = visit_sorted(keys->slots, keys->count, at + i)->entries;
        entry_trees_prefetch(trees, count);
        for (size_t i = 0; i < count; i++)
            put_entries(run, keys->space, keys->slots[at + i].thing);
    }
    for (size_t i = MAX(from, keys->entry_visits); i < to; i++) {
        const struct key_slot *slot =
            visit_sorted(keys->slots, keys->count, i - keys->entry_visits);
        sorted_run_put(run, keyspace_key(&run->key, keys->space, FAMILY_HEAD, key_slot_key(slot)),
                       key_slot_head(slot));
    }
}

static void put_keys(const struct shard_state *state, struct sorted_run *run)
{
    size_t count = state->unwritten_keys.count;
    struct sort_item *slots = memory_resize(NULL, count, sizeof *slots);
    bool any_entries = false;
    for (size_t i = 0; i < count; i++) {
        struct key_slot *slot = key_table_slot(&state->cache->keys, state->unwritten_keys.items[i]);
        any_entries |= slot->entries || slot->flags & SLOT_ENTRY_IN_HEAD;
        slots[i].thing = slot;
    }
    key_sort(slots, count, key_slot_sort_key);

    struct sorted_keys keys = {state->claim.space, slots, count, any_entries ? count : 0};
    sorted_run_put_all(run, state->cache->pool, keys.entry_visits + count, put_visits, &keys);
    free(slots);
}

static struct slice name_of_note(const void *note)
{
    return ((const struct unwritten_note *)note)->name;
}

static void put_notes(const struct shard_state *state, struct sorted_run *run)
{
    struct sort_item *notes = memory_zeroed(state->notes.count, sizeof *notes);
    size_t count = 0, cursor = 0;
    for (const struct map_item *item; (item = map_next(&state->notes, &cursor));)
        notes[count++].thing = item->value;
    key_sort(notes, count, name_of_note);
    for (size_t i = 0; i < count; i++) {
        const struct unwritten_note *note = notes[i].thing;
        sorted_run_put(run, keyspace_key(&run->key, state->claim.space, FAMILY_NOTE, note->name),
                       buffer_slice(&note->value));
    }
    free(notes);
}

static void put_changes(struct shard_state *state, struct sorted_run *run)
{
    put_keys(state, run);
    sorted_run_put_copy(run, state->claim.space, &state->copy);
    put_notes(state, run);
}

void shard_cache_set_pool(struct shard_cache *cache, struct thread_pool *pool)
{
    cache->pool = pool;
}

bool shard_cache_checkpoint(struct shard_cache *cache, bool durable, struct error *err)
{
    struct shard_write write = {
        .wanted = has_changed,
        .put = put_changes,
        .written = shard_state_mark_clean,
        .expected_bytes = shard_cache_unwritten_bytes(cache),
        .durable = durable,
    };
    if (!shard_cache_write(cache, &write, err))
        return false;
    cache->checkpoint_due = cache->evicting = false;
    /* Only now can every key go, which is how a table that one huge batch blew up is freed. */
    shard_cache_trim(cache);
    return true;
}
