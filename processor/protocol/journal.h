/* journal.h: the record of each repair that was executed. It is notes of the table's shards. */
#pragma once

#include "base/arena.h"
#include "base/pack.h"
#include "state/shard_state.h"

struct repair_counts {
    uint64_t inserts, updates, deletes; /* Published. */
    uint64_t pruned;                    /* Rows that left without a word. */
};

struct journal_entry {
    int64_t time_ms;
    const char *command; /* As in "replay --from source". It has no key and no row value. */
    struct repair_counts counts;
};

struct journal {
    struct journal_entry *items;
    size_t count, capacity;
    struct arena arena;
};

void journal_entry_pack(struct buffer *out, const struct journal_entry *entry);
struct journal_entry journal_entry_unpack(struct unpacker *in, struct arena *arena);

/* `serial` tells apart a shard's entries of one millisecond. */
void journal_put(struct shard_state *state, const struct journal_entry *entry, uint64_t serial);

/* Adds a shard's entries, and keeps all in the order of their times. */
bool journal_load(struct journal *journal, struct store *store, uint32_t space, struct error *err);
void journal_free(struct journal *journal);
