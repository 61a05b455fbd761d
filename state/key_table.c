#include "state/key_table.h"

#include <assert.h>
#include <stdlib.h>

#include "base/hash.h"
#include "state/footprint.h"
#include "state/prefetch.h"

#define CELL_COUNT_MIN 256

/* A block keeps this much room when its head shrinks, since the next one may be longer again. */
#define SPARE_BYTES_MAX 64

struct key_cell {
    uint32_t hash; /* 0 in an empty cell. */
    uint32_t number;
};

struct slice key_slot_sort_key(const void *slot)
{
    return key_slot_key(slot);
}

size_t key_slot_block_bytes(const struct key_slot *slot)
{
    return (size_t)slot->key_size + slot->head_size + slot->spare_size + FOOTPRINT_HEADER_BYTES;
}

void key_slot_prefetch(const struct key_slot *slot)
{
    prefetch_bytes(slot->block, (size_t)slot->key_size + slot->head_size);
    if (slot->entries)
        prefetch_bytes((const char *)slot->entries, slot->head_size); /* About its size. */
}

size_t key_table_bytes(const struct key_table *table)
{
    return table->block_bytes + table->cell_count * sizeof(struct key_cell) +
           table->pages.count * KEY_TABLE_PAGE_SLOTS * sizeof(struct key_slot);
}

static uint32_t hash_key(uint32_t owner, struct slice key)
{
    return ((uint32_t)hash_bytes(key) + owner * 0x9e3779b9U) | 1;
}

/* Scaling, unlike masking, lets the table grow by less than double. */
static size_t home_of(const struct key_table *table, uint32_t hash)
{
    return (size_t)((uint64_t)hash * table->cell_count >> 32);
}

static size_t next_cell(const struct key_table *table, size_t at)
{
    return at + 1 == table->cell_count ? 0 : at + 1;
}

/* Returns the first cell from `at` on that is empty or has this hash. */
static size_t probe(const struct key_table *table, size_t at, uint32_t hash)
{
    while (table->cells[at].hash && table->cells[at].hash != hash)
        at = next_cell(table, at);
    return at;
}

static void grow(struct key_table *table)
{
    struct key_cell *old = table->cells;
    size_t old_count = table->cell_count;
    table->cell_count = MAX(old_count + old_count / 2, CELL_COUNT_MIN);
    table->cells = memory_zeroed(table->cell_count, sizeof *table->cells);
    for (size_t i = 0; i < old_count; i++)
        if (old[i].hash)
            table->cells[probe(table, home_of(table, old[i].hash), 0)] = old[i];
    free(old);
}

/* Gives the slot a new block that holds `key` and has room for a head. Leaves the old one alone. */
static void allocate_block(struct key_table *table, struct key_slot *slot, struct slice key,
                           size_t head_size)
{
    size_t taken = footprint_of(key.size + head_size);
    slot->block = memory_alloc(taken - FOOTPRINT_HEADER_BYTES);
    slot->head_size = (uint32_t)head_size;
    slot->spare_size = taken - FOOTPRINT_HEADER_BYTES - key.size - head_size;
    if (key.size)
        memcpy(slot->block, key.data, key.size);
    table->block_bytes += taken;
}

static struct key_slot *add_slot(struct key_table *table, uint32_t owner, struct slice key)
{
    assert(key.size < 1 << 24 && owner < 1 << 24);
    uint32_t number = table->first_free;
    if (table->key_count < table->slot_count) {
        table->first_free = key_table_slot(table, number)->next_free;
    } else {
        number = table->slot_count++;
        if (number % KEY_TABLE_PAGE_SLOTS == 0)
            LIST_PUSH(table->pages, memory_alloc(KEY_TABLE_PAGE_SLOTS * sizeof(struct key_slot)));
    }
    struct key_slot *slot = key_table_slot(table, number);
    *slot = (struct key_slot){.number = number, .key_size = key.size, .owner = owner};
    allocate_block(table, slot, key, 0);
    table->key_count++;
    return slot;
}

/* Returns whether the slot is new. */
static bool place_one(struct key_table *table, uint32_t owner, struct slice key, uint32_t hash,
                      struct key_slot **slot)
{
    size_t at = probe(table, home_of(table, hash), hash);
    for (; table->cells[at].hash; at = probe(table, next_cell(table, at), hash)) {
        *slot = key_table_slot(table, table->cells[at].number);
        if ((*slot)->owner == owner && slice_equal(key_slot_key(*slot), key)) {
            (*slot)->flags |= SLOT_REFERENCED;
            return false;
        }
    }
    *slot = add_slot(table, owner, key);
    table->cells[at] = (struct key_cell){hash, (*slot)->number};
    return true;
}

uint64_t key_table_place(struct key_table *table, uint32_t owner, const struct slice *keys,
                         size_t count, struct key_slot **slots)
{
    assert(count <= KEY_TABLE_GROUP_MAX);
    if ((table->key_count + count) * 5 >= table->cell_count * 4)
        grow(table);

    /* Each pass fetches from memory, for all keys at once, what the next one reads. */
    uint32_t hashes[KEY_TABLE_GROUP_MAX];
    for (size_t i = 0; i < count; i++) {
        hashes[i] = hash_key(owner, keys[i]);
        __builtin_prefetch(&table->cells[home_of(table, hashes[i])]);
    }
    for (size_t i = 0; i < count; i++) {
        struct key_cell cell = table->cells[probe(table, home_of(table, hashes[i]), hashes[i])];
        slots[i] = cell.hash ? key_table_slot(table, cell.number) : NULL;
        if (slots[i])
            __builtin_prefetch(slots[i]);
    }
    for (size_t i = 0; i < count; i++)
        if (slots[i])
            key_slot_prefetch(slots[i]);
    uint64_t added = 0;
    for (size_t i = 0; i < count; i++)
        added |= (uint64_t)place_one(table, owner, keys[i], hashes[i], &slots[i]) << i;
    return added;
}

void key_table_set_head(struct key_table *table, struct key_slot *slot, struct slice head)
{
    size_t room = (size_t)slot->head_size + slot->spare_size;
    if (head.size <= room && room - head.size <= SPARE_BYTES_MAX) {
        slot->head_size = (uint32_t)head.size;
        slot->spare_size = room - head.size;
    } else {
        char *old = slot->block;
        table->block_bytes -= key_slot_block_bytes(slot);
        allocate_block(table, slot, key_slot_key(slot), head.size);
        free(old);
    }
    if (head.size)
        memcpy(slot->block + slot->key_size, head.data, head.size);
}

/* Moves later cells back into the hole where they may, so that no probe ends early. */
static void empty_cell(struct key_table *table, size_t hole)
{
    for (size_t at = next_cell(table, hole); table->cells[at].hash; at = next_cell(table, at)) {
        size_t home = home_of(table, table->cells[at].hash);
        bool stays = hole < at ? hole < home && home <= at : hole < home || home <= at;
        if (!stays) {
            table->cells[hole] = table->cells[at];
            hole = at;
        }
    }
    table->cells[hole].hash = 0;
}

static void free_table(struct key_table *table)
{
    for (size_t i = 0; i < table->pages.count; i++)
        free(table->pages.items[i]);
    free(table->pages.items);
    free(table->cells);
    *table = (struct key_table){0};
}

void key_table_remove(struct key_table *table, struct key_slot *slot)
{
    assert(!slot->entries);
    uint32_t hash = hash_key(slot->owner, key_slot_key(slot));
    size_t at = probe(table, home_of(table, hash), hash);
    while (table->cells[at].number != slot->number)
        at = probe(table, next_cell(table, at), hash);
    empty_cell(table, at);

    table->block_bytes -= key_slot_block_bytes(slot);
    free(slot->block);
    slot->block = NULL;
    slot->next_free = table->first_free;
    table->first_free = slot->number;
    if (--table->key_count == 0)
        free_table(table);
}
