/* table_counters.h: what one thread has committed to a table since the process started.
 *
 * A shard's own counts travel with it, and include its open batch. These counters take their growth
 * at each commit, so they never fall, and have nothing of a batch that was dropped. */
#pragma once

#include "base/arena.h"
#include "state/progress.h"

#define COMMIT_BOUND_COUNT 11

/* The upper bounds of the buckets of commit times. */
extern const int64_t commit_bounds_ms[COMMIT_BOUND_COUNT];

/* Dead letters of one error code. */
struct cause {
    char code[sizeof((struct error *)0)->code];
    uint64_t count;
};

struct causes {
    struct cause *items;
    size_t count, capacity;
};

void causes_add(struct causes *causes, const char *code, uint64_t count);

/* Zeroed, it is empty. */
struct counters {
    uint64_t counts[COUNT_KINDS]; /* COUNT_ROWS and COUNT_VERSIONS mean nothing here. */
    struct causes causes;
    uint64_t commits[COMMIT_BOUND_COUNT + 1]; /* By bucket. The last has no bound. */
    int64_t commit_sum_ms;
    int64_t committed_ms; /* The newest commit of a shard that it has had, by the wall clock. */
};

/* A shard, as of its last commit. Zeroed, it is ready for counters_open_shard. */
struct shard_counters {
    uint64_t counts[COUNT_KINDS];
    int64_t source_offset, inbox_offset;
    struct causes open_causes; /* The driver adds each dead letter of the open batch. */
};

void counters_open_shard(struct counters *counters, struct shard_counters *shard,
                         const struct progress *progress);
void counters_close_shard(struct shard_counters *shard);

/* After a commit: the first for each shard that was in it, and the second once for the table. */
void counters_commit_shard(struct counters *counters, struct shard_counters *shard,
                           const struct progress *progress);
void counters_time_commit(struct counters *counters, int64_t duration_ms);

/* The copy borrows only from `arena`, and is neither added to nor freed. */
struct counters counters_copy(const struct counters *counters, struct arena *arena);
void counters_add(struct counters *sum, const struct counters *counters);
void counters_free(struct counters *counters);
