/* rank.h: a change's place in its key's log. It depends on what arrived before, so a change is
 * ranked once, and a stored rank is never computed again. docs/ordering.md gives the reasons.
 *
 * A rank is bytes that memcmp orders, none a prefix of another:
 *
 *   ordered(run)   position   tier   ordered(arrival)
 *
 * A *run* is a stretch of the key's log in which positions compare; a failover starts the next. The
 * tier puts a key change's delete before, and a tombstone after, the others at a position. A change
 * whose own position says nothing in its run has (0, time) there, which is below any true one. */
#pragma once

#include "schemas/change/change.h"

/* Whether a change's old image is the row that its key has now. */
enum fit {
    FIT_UNKNOWN,
    FIT_YES,
    FIT_NO,
};

/* What the key's rows say of a change. */
struct evidence_of_rows {
    enum fit fit;
    /* A delete's image is a row that an insert of its transaction replaced. */
    bool names_displaced;
    /* An insert's transaction has moved another, older row away from the key. */
    bool displaces_departed;
};

enum verdict {
    RANKED,
    RANK_VOID,   /* A tombstone, a preimage or a delete that removes nothing. */
    RANK_REPEAT, /* The key has had it, or has passed the place where it could go. */
};

struct ranking {
    enum verdict verdict; /* Unless it is RANKED, there is no rank, and the rest is void. */
    bool newest;          /* It follows all that its flow has brought for this key. */
    bool tied;            /* It has the very position that its key had reached. */
    bool failover;        /* Its log's positions have started again. */
    bool resnapshot;      /* A snapshot row that follows changes which the key already has. */
    bool undecided;       /* The evidence conflicts, so it was ranked by its arrival alone. */
    bool reapplied;       /* It is redelivered behind a bare tombstone, and applied once more. */
    /* The key's latest row is a snapshot's, which a redelivery of its changes will not bring. */
    bool reread;
    bool caught_up;    /* It is as late as any change that was streamed for the key. */
    size_t tie_size;   /* The size of the rank without its arrival. */
    int64_t latest_ns; /* The flow's latest time for this key, before this change. */
};

/* `memory` is what earlier calls remember of the key; empty at first. Appends the new memory and
 * the rank. False if the memory is damaged. */
bool rank_change(struct slice memory, const struct change *change, struct evidence_of_rows evidence,
                 uint64_t arrival, struct buffer *new_memory, struct buffer *rank,
                 struct ranking *ranking);

/* The change's position, from its rank. Absent if the rank has none. */
struct position rank_position(struct slice rank);

/* Whether that is only the position that its key had reached, for want of one of its own. */
bool rank_trails(struct slice rank);

/* How many changes its key had kept when this one came. */
uint64_t rank_arrival(struct slice rank);
