/* key_table.h: the cached keys of all of a worker's shards. Zeroed, it is empty.
 *
 *   cell (8 bytes)        slot (32 bytes)          block
 *   hash, slot number --> sizes, flags, entries --> key, head
 *
 * Cells are probed linearly. Slots lie in pages and never move, while a block is replaced when its
 * head outgrows it. With one table for all shards, an idle shard costs nothing, and one clock hand
 * chooses evictions fairly among the busy ones. */
#pragma once

#include <stdint.h>

#include "base/memory.h"
#include "base/slice.h"

#define KEY_TABLE_PAGE_SLOTS 1024
#define KEY_TABLE_GROUP_MAX 64

enum slot_flag {
    SLOT_REFERENCED = 1 << 0, /* Found since the clock hand last passed. */
    SLOT_UNWRITTEN = 1 << 1,  /* Put since the last checkpoint, so it cannot be evicted. */
    SLOT_UNLOGGED = 1 << 2,   /* Put in this batch. */
    SLOT_MIRRORED = 1 << 3,   /* This batch put a mirrored head. */
    SLOT_STORED = 1 << 4,     /* The store may have entries of this key. */

    /* The entry in the head is unwritten, and comes after all of `entries`, which does
     * not hold it. So a key that changes once between checkpoints needs no memory but its head. */
    SLOT_ENTRY_IN_HEAD = 1 << 5,
};

struct key_slot {
    char *block; /* NULL in a free slot. */
    struct entry_node *entries;
    union {
        uint32_t head_size;
        uint32_t next_free;
    };
    uint32_t number;
    uint32_t key_size : 24, spare_size : 8;
    uint32_t owner : 24, flags : 8; /* The owner is the shard's place in its cache. */
};

struct key_table {
    struct key_cell *cells;
    size_t cell_count, key_count;
    LIST(struct key_slot *) pages;
    uint32_t slot_count; /* Slots ever used, free ones too. */
    uint32_t first_free; /* Meaningless unless there are more slots than keys. */
    size_t block_bytes;
};

static inline struct key_slot *key_table_slot(const struct key_table *table, uint32_t number)
{
    return &table->pages.items[number / KEY_TABLE_PAGE_SLOTS][number % KEY_TABLE_PAGE_SLOTS];
}

static inline struct slice key_slot_key(const struct key_slot *slot)
{
    return (struct slice){slot->block, slot->key_size};
}

/* key_slot_key, as key_sort wants it. */
struct slice key_slot_sort_key(const void *slot);

/* What the slot's block takes from the allocator. */
size_t key_slot_block_bytes(const struct key_slot *slot);

/* Asks the processor for the slot's block and its first entry. */
void key_slot_prefetch(const struct key_slot *slot);

/* Gives a slot for each of at most KEY_TABLE_GROUP_MAX keys, and overlaps their cache misses.
 * Returns a mask with a bit for each slot that it had to add, with no head and no flags. */
uint64_t key_table_place(struct key_table *table, uint32_t owner, const struct slice *keys,
                         size_t count, struct key_slot **slots);

void key_table_set_head(struct key_table *table, struct key_slot *slot, struct slice head);

/* The slot must have no entries. Removing the last key frees the whole table. */
void key_table_remove(struct key_table *table, struct key_slot *slot);

/* All that the table holds, without entries. */
size_t key_table_bytes(const struct key_table *table);
