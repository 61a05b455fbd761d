/* load_plan.h: merges a checked file with the shard's stored keys, and writes down what is to be
 * done: the plan. It finds keys that the file has twice. It changes nothing in the shard. */
#pragma once

#include "processor/snapshot/load_check.h"

struct load_plan {
    /* The caller's. Zero the rest. The store must have all that the shard had at the start. */
    const struct load_check *check;
    struct spool *spool;
    struct slice done; /* Keys up to this one are left out. */

    bool ended; /* Then the spool is synced. */

    uint64_t removed_rows;
    struct buffer position; /* The last key that was merged. */
    int64_t line;           /* Its line in the file, if it has one. */
    size_t delta_column;
    struct buffer row, value, cast;
};

/* Merges some more keys, or ends. Any failure but an ERROR_FATAL refuses the whole file. */
bool load_plan_step(struct load_plan *plan, struct error *err);
void load_plan_free(struct load_plan *plan);
