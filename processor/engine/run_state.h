/* run_state.h: what the threads of one run share, apart from the store. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/map.h"
#include "processor/shard/run_log.h"

/* Zeroed, it is ready. */
struct run_state {
    struct run_origin origin;
    atomic_bool ending;           /* Every worker is to commit, checkpoint and return. */
    atomic_int finished_workers;  /* Under --once: those that now see nothing left to do. */
    atomic_uint_fast64_t tickets; /* For claims on shards: each assignment takes the next. */

    /* For the progress line. Records count once they are committed. */
    atomic_int_fast64_t records, feed_records;
    atomic_int_fast64_t left_to_restore;
    atomic_int shards;
    atomic_int stops; /* Tables and shards that are stopped now. */

    bool dropped_cleared; /* dropped_clear_once's. */
    struct map ends;      /* run_state_agree_end's. */
};

/* Under --once: returns the first end that any thread has offered for a partition. The threads end
 * together, so one that awaited a later end than the partition's owner would wait for ever. */
int64_t run_state_agree_end(struct run_state *run_state, const char *topic, int32_t partition,
                            int64_t offered);

void run_state_free(struct run_state *run_state);
