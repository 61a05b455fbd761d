/* entry.h: a stored change, with its fold result. A key is its entries, sorted by order.
 *
 * No versions are stored. In type 2, entries with one `effective` stamp are a *step*, whose state
 * is that of its last entry, and a version is a run of steps with rows that agree (row_agree): it
 * has the first one's stamp, the last one's row, and ends at the next step's stamp. In type 1, the
 * head holds the few entries that can still matter, and the row is the last one's. */
#pragma once

#include "schemas/change/change.h"
#include "schemas/row/row.h"

/* These numbers are stored. */
enum entry_flag {
    ENTRY_DELETE = 1 << 0,
    ENTRY_PARTIAL = 1 << 1,          /* The row has cells that are not its own. */
    ENTRY_PARTIAL_POSITION = 1 << 2, /* See struct position. */
    ENTRY_RAISED = 1 << 3,           /* `effective` is not `stamp`. Set by entry_pack. */
    ENTRY_ENDS_INCARNATION = 1 << 4, /* A delete that is ordered by the log alone. */
    ENTRY_TRUNCATE = 1 << 5,         /* A delete that stands for a truncate. */
    ENTRY_MOVED = 1 << 6,            /* A key change's insert: it inherits from the old key. */
    ENTRY_OPEN = 1 << 7,             /* It also leaves unchanged the columns past its row's end. */
    ENTRY_BY_RULE = 1 << 8,          /* None of its unchanged cells was a placeholder. */
    ENTRY_RENEWS = 1 << 9,           /* Its step opens a version, even with an equal row. */
    ENTRY_HAS_SERVER = 1 << 10,      /* Set by entry_pack. */
    ENTRY_SNAPSHOT = 1 << 11,        /* A snapshot's row, stamped when it was read. */
    ENTRY_SOURCED = 1 << 12,         /* It has a `source`. Only entry_pack sets it. */
    ENTRY_HAS_TRANSACTION = 1 << 13, /* Set by entry_pack. */
};

struct entry {
    struct slice order; /* memcmp orders a key's entries. */
    size_t
        incarnation_size; /* How much of the order's front names the incarnation that it is in. */
    size_t log_size;      /* How much of the order's back is its rank in the log. */
    unsigned flags;
    struct stamp stamp;
    struct stamp effective; /* The stamp, raised to that of the entry before it. */
    int64_t time_ms;        /* The commit time, if it has a position. */
    uint32_t server;        /* As in struct provenance. */
    uint64_t transaction;   /* Likewise. */
    uint64_t truncates_seen;
    struct origin origin;
    uint32_t source; /* The shard's number for its source table, or 0. */
    int64_t applied_ms;
    struct slice row; /* Empty in a delete, unless it shows a marked row. */
};

static inline bool entry_is_live(const struct entry *entry)
{
    return !(entry->flags & ENTRY_DELETE);
}

static inline struct slice entry_log(const struct entry *entry)
{
    return slice_after(entry->order, entry->order.size - entry->log_size);
}

static inline bool entry_logged_before(const struct entry *a, const struct entry *b)
{
    return slice_compare(entry_log(a), entry_log(b)) < 0;
}

static inline enum cell_kind entry_tail(const struct entry *entry)
{
    return entry->flags & ENTRY_OPEN ? CELL_INHERITED : CELL_OWN;
}

/* Packs all but the order, which the store keeps in the key. */
void entry_pack(struct buffer *out, const struct entry *entry);

/* The entry borrows from both slices. False if it is damaged. */
bool entry_unpack(struct entry *entry, struct slice order, struct slice packed);

/* A head is bytes(summary), then bytes(order) bytes(entry) for each entry that it holds: in type 2
 * only the last. The summary is the fold's own. */
struct head_reader {
    struct slice summary;
    struct unpacker entries; /* `failed` is set if the head is damaged. */
};

struct head_reader head_read(struct slice head);
bool head_next_entry(struct head_reader *reader, struct entry *entry);
