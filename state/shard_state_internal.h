/* shard_state_internal.h: the inside of shard_state.h, for the files that implement it.
 *
 * A key, entry or note that was put is first *unlogged*, then only *unwritten*, and after a
 * checkpoint *clean*. Only keys stay in memory once clean. */
#pragma once

#include "state/catalog.h"
#include "state/entry_tree.h"
#include "state/entry_walker.h"
#include "state/key_sort.h"
#include "state/key_table.h"
#include "state/prefetch.h"
#include "state/shard_state.h"
#include "state/sorted_run.h"

struct unwritten_note {
    struct slice name;
    struct buffer value; /* Empty for a removal. */
    bool unlogged;
};

struct shard_cache {
    struct store *store;
    struct thread_pool *pool; /* Or NULL. */
    size_t budget_bytes;
    LIST(struct shard_state *) states; /* By owner number. NULL where one has closed. */
    struct key_table keys;
    struct entry_walker walker;

    size_t unwritten_key_count;
    size_t unwritten_block_bytes; /* Part of the key table's. */
    size_t entry_bytes, note_bytes, restore_bytes;

    uint32_t hand; /* The slot that eviction looks at next. */
    bool evicting; /* A head was evicted since the last checkpoint. */
    bool checkpoint_due;

    struct buffer key, value; /* Scratch, for the length of a call. */
};

struct shard_state {
    struct shard_cache *cache;
    uint32_t owner;
    struct claim claim;
    struct shard_copy copy, stored_copy;
    struct error *failure; /* The first failed read. */

    size_t key_count;
    /* Above `highest_evicted`, the store has no head that the cache lacks, so a miss needs no read.
     * Keys that come in order, as a first load's do, are never read. */
    bool complete;
    struct buffer highest_evicted;

    /* Slot numbers. */
    LIST(uint32_t) unlogged_keys, unwritten_keys;
    struct entry_forest entries;

    struct map notes; /* From a name to its struct unwritten_note. */
    LIST(struct unwritten_note *) unlogged_notes;
    size_t note_bytes;

    /* What restoring holds: see restore.c. */
    struct arena restore_arena;
    LIST(struct sort_item) restored;
    size_t restore_bytes;

    struct buffer found; /* The result of the last seek. */
};

#define LIST_FREE(list)                                                                            \
    do {                                                                                           \
        free((list).items);                                                                        \
        memset(&(list), 0, sizeof(list));                                                          \
    } while (0)

/* All that counts against the budget. */
size_t shard_cache_bytes(const struct shard_cache *cache);

/* Roughly what a checkpoint would write. */
size_t shard_cache_unwritten_bytes(const struct shard_cache *cache);

/* Gives slot `at` of a list of slot numbers, and prefetches those that follow. */
struct key_slot *shard_cache_visit(const struct shard_cache *cache, const uint32_t *numbers,
                                   size_t count, size_t at);

/* Drops the state's unwritten entries and notes, and counts its keys as clean. */
void shard_state_mark_clean(struct shard_state *state);

/* Drops all that the state has in memory, written or not. */
void shard_state_forget(struct shard_state *state);

/* Drops what restoring holds. */
void shard_state_forget_restored(struct shard_state *state);

/* One kind of atomic write of several states. */
struct shard_write {
    bool (*wanted)(const struct shard_state *state, const void *context);
    const void *context;
    void (*put)(struct shard_state *state, struct sorted_run *run); /* With the state's copy. */
    void (*written)(struct shard_state *state);
    size_t expected_bytes;
    bool durable;
};

/* Writes the wanted states that hold their claim at the moment of the write. */
bool shard_cache_write(struct shard_cache *cache, const struct shard_write *write,
                       struct error *err);
