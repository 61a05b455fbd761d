/* rank.h: a change's place in its key's log. It depends on what arrived before, so a change is
 * ranked once, and a stored rank is never computed again. docs/ordering.md gives the reasons.
 *
 * A rank is bytes that memcmp orders, none a prefix of another:
 *
 *   ordered(run)   position   tier   ordered(arrival)
 *
 * A *run* is a stretch of the key's log in which positions rise; a failover starts the next. The
 * tier puts a key change's delete before, and a tombstone after, the others at a position. */
#pragma once

#include "schemas/change.h"

struct ranking {
    bool dropped;      /* A tombstone or a preimage that says nothing new. The rest is void. */
    bool newest;       /* It follows all that its flow has brought for this key. */
    bool failover;     /* It started a run. */
    bool resnapshot;   /* A snapshot row that follows changes which the key already has. */
    size_t tie_size;   /* The size of the rank without its arrival. */
    int64_t latest_ns; /* The latest commit time of the flow for this key, this change included. */
};

/* `memory` is what earlier calls remember of the key; empty at first. Appends the new memory and
 * the rank. False if the memory is damaged. */
bool rank_change(struct slice memory, const struct change *change, uint64_t arrival,
                 struct buffer *new_memory, struct buffer *rank, struct ranking *ranking);

/* The position in a rank. */
struct position rank_position(struct slice rank);

/* How many changes its key had kept when this one came. */
uint64_t rank_arrival(struct slice rank);
