/* repair_ranges.h: how to read a table that a repair has left half done.
 *
 * A repair goes through the keys in order, and commits as it goes. The shard's own definition and
 * columns stay until its last commit, so the keys that it has done lie in a *range* with their own.
 * A rebuild that is begun again starts from the first key, and adds a range.
 *
 *   keys   |-- second try --|-- first try --|-------- the shard's own --------| */
#pragma once

#include "processor/protocol/journal.h"
#include "schemas/row/columns.h"
#include "state/definition.h"

/* As a bound: above every key. */
#define ALL_KEYS SLICE("\xff")

/* The unfinished repair. Every shard's NOTE_INTENT has the same. */
struct intent {
    struct journal_entry done; /* So far. Its command is NULL if there is no intent. */
    uint64_t fingerprint;      /* Of the command and the definition that it was given. */
    bool adopts; /* The table had no state, so it takes the numbers of the rebuilt one. */
    bool silent; /* And its feed has the rows already. */
    uint64_t archived_count, archived_sum;
    struct slice *bounds; /* By range, oldest first: its last key, or empty. */
    size_t range_count;
};

void intent_pack(struct buffer *out, const struct intent *intent);

struct repair_range {
    struct definition *definition; /* NULL in a shard that has never committed. */
    struct columns columns;
};

void repair_range_pack(struct buffer *out, const struct definition *definition,
                       const struct columns *columns);

struct repair_ranges {
    struct intent intent;
    struct repair_range *items; /* The shard's own, and then one for each of the intent's. */
    size_t count;
    struct arena arena;
};

/* Free them even if this fails. */
bool repair_ranges_load(struct repair_ranges *repair_ranges, struct store *store, uint32_t space,
                        struct error *err);
void repair_ranges_free(struct repair_ranges *repair_ranges);

/* Which of the items the key is stored under. */
size_t repair_ranges_find(const struct repair_ranges *repair_ranges, struct slice key);

/* Whether the two have the same key columns; and also the same kind of row. */
bool repair_range_has_keys(const struct definition *a, const struct definition *b);
bool repair_range_has_identity(const struct definition *a, const struct definition *b);
