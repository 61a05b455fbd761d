/* fold.h: what a table means. For each key, put its changes in order and fold them.
 *
 * Pure: no Kafka, RocksDB or clock. It works on one key at a time:
 *
 *   fold_load(head)   then any of fold_change, fold_carry   then read `differences`, and fold_save
 *
 * After every call: (1) the key's rows depend on which changes it was given, and on their arrival
 * only where they tie or have no position; (2) the differences, applied in turn to its rows as they
 * were loaded, give its rows now; (3) no version is empty, and none overlaps another.
 *
 *   before       [10 ------- a ------- 30)[30 -- c -- open)
 *   late b@20    [10 - a - 20)[20 - b - 30)[30 -- c -- open)      U a, I b */
#pragma once

#include "processor/fold/truncate.h"
#include "schemas/change/counts.h"
#include "schemas/feed/difference.h"
#include "schemas/row/columns.h"
#include "schemas/row/row.h"

/* What an entry's order is made of. `rank` is its place in the log (rank.h). */
enum ordering {
    ORDER_BY_LOG,      /* rank */
    ORDER_BY_SEQUENCE, /* incarnation, stamp, rank. A delete without a sequence value starts a new
                          incarnation. */
    ORDER_SHARED,      /* stamp, flow, rank. For several flows into one table. */
};

enum direction {
    BEFORE = -1,
    AT,
    AFTER,
};

/* The stored entries of the loaded key, in type 2. */
struct timeline {
    /* Finds the entry at an order, or the nearest before or after it. Valid until the next call. */
    bool (*seek)(void *context, enum direction direction, struct slice order,
                 struct slice *found_order, struct slice *entry);
    /* An empty entry is a removal. */
    void (*put)(void *context, struct slice order, struct slice entry);
    void *context;
};

/* The row that an insert found on its key, for as long as its transaction may still delete it. On a
 * key without a row, it is the one that a key change took away: that insert may be yet to come.
 * Or, at the time BY_TOMBSTONE, it is a snapshot's row that a bare tombstone took away, which may
 * prove to have been a redelivery. */
#define BY_TOMBSTONE (-1)
struct displaced {
    struct slice row;
    int64_t time_ns;
};

/* What a head remembers beside its entries. */
struct summary {
    uint64_t feed_sequence;    /* Of the key's last difference. */
    uint64_t arrivals;         /* Entries that were added. */
    uint64_t truncates_seen;   /* Of the shard's, those that have been applied to this key. */
    struct stamp start;        /* Of the open version; none without one. */
    struct stamp closed_start; /* Of a version of several steps that the last step closed. */
    struct slice prior; /* Where the step before the last ends, if that has been looked up. */
    struct key_change awaited; /* The last key change whose cells had to be asked for. */
    uint64_t surrogate;        /* 0 without one. */
    struct stamp pruned;       /* Where its last pruned version ended: no version starts before. */
    struct slice erased;       /* Upserts with a stamp up to this one were erased. */
    int64_t snapshot_ms; /* The source had the key at this snapshot, or has changed it since. */
    struct slice claims; /* claims.h's memory. */
    struct displaced displaced;
    struct slice departures; /* Its last key changes, as processor/shard/key_change.c lists them. */
    struct slice ranks;      /* rank.h's memory. */
};

/* What is remembered of a key that has no entries left. */
static inline struct summary summary_of_nothing(const struct summary *summary)
{
    return (struct summary){.feed_sequence = summary->feed_sequence,
                            .surrogate = summary->surrogate,
                            .pruned = summary->pruned,
                            .erased = summary->erased};
}

bool summary_unpack(struct summary *summary, struct slice packed);

/* Replaces the content of `head`. It is empty if there is nothing to remember. */
void head_pack(struct buffer *head, const struct summary *summary, const struct entry *held,
               size_t count, struct buffer *scratch);

struct entries {
    struct entry *items;
    size_t count, capacity;
};

struct versions {
    struct version *items;
    size_t count, capacity;
};

/* A column that the fold fills in. The binder adds it with the first row. */
struct generated_column {
    const char *name; /* The caller's. NULL if the table has none. */
    size_t position;
    bool found;
};

/* The last change or carry, on a key that has had a key change. */
struct last_call {
    struct entry
        entry; /* Without an order if the change was dropped. Of a carry, only the order. */
    const struct change *change;
    size_t tie_size;
    bool carried;
    struct carry carry;
};

struct fold {
    /* The caller's. Zero the rest. */
    int scd_type;
    enum ordering ordering;
    const struct columns *columns;
    const struct truncates *truncates;
    const struct source_tables *sources; /* NULL if they are all one. */
    struct timeline timeline;
    uint64_t *counts; /* By enum count. */
    int64_t now_ms;
    bool ignores_deletes;
    bool mirrors_source; /* No rule makes a row differ from the source's. */
    struct generated_column mark, surrogate;
    uint64_t first_surrogate, surrogate_step; /* So that no two shards give the same one. */

    /* Results, valid until the next load and as long as the loaded head and the changes are. */
    LIST(struct difference) differences;
    bool wrote_entries;
    uint64_t truncates_missed; /* How many the load had to catch up on. */
    bool damaged;              /* Something stored did not decode. It stays set. */

    struct summary summary;
    uint32_t step;       /* For the differences. */
    struct entries held; /* The head's. */
    struct last_call last_call;
    uint32_t turn; /* Of the change in hand, in ORDER_SHARED: its flow, unless claims.h says. */

    struct entries removed, added;
    struct versions old_versions, new_versions;
    struct buffer rank, ranks, scratch, head, walked[2];
    struct arena arena;
};

/* What became of a change. */
struct outcome {
    struct slice order;        /* Empty unless it was kept as an entry. */
    struct slice previous_row; /* For a delete: the row just before it, if there was one. */
};

/* Loads a key, with an empty head if it is new, and applies the truncates that it has missed. */
void fold_load(struct fold *fold, struct slice head);

/* Folds in an upsert or a delete. One that is already there changes no row. */
struct outcome fold_change(struct fold *fold, const struct change *change);

/* False if the evidence of a change's place conflicts. fold_change would go by its arrival. */
bool fold_can_order(struct fold *fold, const struct change *change);

/* Gives an entry's awaited cells the values of its old key's row. Returns whether it awaits more.
 */
bool fold_carry(struct fold *fold, struct slice order, const struct carry *carry);

/* As fold_change, for the delete of a key change. A type 1 head forgets what is deleted, so there
 * it replaces the content of `kept` with the entries that came before, for the caller to store. */
struct outcome fold_departure(struct fold *fold, const struct change *change, struct entries *kept);

/* Whether the last change or carry may have altered the row before such a delete, given its order.
 * If so, fold_row_before gives that row as it is now, and brings `kept` up to date. */
bool fold_touched_before(const struct fold *fold, struct slice order);
struct slice fold_row_before(struct fold *fold, struct slice order, struct entries *kept);

/* Numbers and counts a difference. `was_open` is whether its row was current before. */
void fold_emit(struct fold *fold, struct difference difference, bool was_open);

/* Returns the key's head, valid until the next save. Empty for a key with nothing to remember. */
struct slice fold_save(struct fold *fold);

void fold_free(struct fold *fold);

/* False if the change can neither make claims nor alter any: see claims.h. */
static inline bool claims_concern(const struct fold *fold, const struct change *change)
{
    if (!fold->sources)
        return false;
    uint32_t last = fold->held.count ? fold->held.items[fold->held.count - 1].source : 0;
    return fold->summary.claims.size || (last && change->source && last != change->source) ||
           (fold->ignores_deletes && change->kind == CHANGE_DELETE);
}
