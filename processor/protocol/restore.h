/* restore.h: brings a shard's copy up to the end of its changelog. It never runs the fold.
 *
 * The caller asks for the changelog's end (BOUND_NEWEST), calls restore_begin, and unless that
 * says it is done, watches the partition from `restore.offset` and hands over each delivery. */
#pragma once

#include "connectors/broker.h"
#include "state/shard_state.h"

struct restore {
    struct shard_state *state; /* Newly opened. */
    const struct topic_spec *changelog;
    int32_t partition;
    int64_t end;
    /* The wall clock before `end` was asked for. The copy is known to be whole as of then, and no
     * later: the caller may have stalled since. */
    int64_t asked_ms;
    bool repaired; /* The table was, so its changelog may rightly be a new topic. */

    int64_t offset; /* The next to read. */
    bool done;      /* The store holds a committed state, at or past `end`. */
};

/* The fields before `offset` are the caller's. It empties a copy that may have missed compacted
 * tombstones, and fails with an ERROR_TABLE for one that is ahead of this changelog or of another.
 */
bool restore_begin(struct restore *restore, int64_t wall_ms, struct error *err);

bool restore_accept(struct restore *restore, const struct delivery *delivery, struct error *err);
