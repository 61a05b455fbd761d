#include "processor/metrics/table_counters.h"

#include <stdio.h>
#include <stdlib.h>

const int64_t commit_bounds_ms[COMMIT_BOUND_COUNT] = {5,   10,   25,   50,   100,  250,
                                                      500, 1000, 2500, 5000, 10000};

void causes_add(struct causes *causes, const char *code, uint64_t count)
{
    for (size_t i = 0; i < causes->count; i++) {
        if (strcmp(causes->items[i].code, code) == 0) {
            causes->items[i].count += count;
            return;
        }
    }
    struct cause cause = {.count = count};
    snprintf(cause.code, sizeof cause.code, "%s", code);
    LIST_PUSH(*causes, cause);
}

static void add_causes(struct causes *sum, const struct causes *causes)
{
    for (size_t i = 0; i < causes->count; i++)
        causes_add(sum, causes->items[i].code, causes->items[i].count);
}

void counters_open_shard(struct counters *counters, struct shard_counters *shard,
                         const struct progress *progress)
{
    memcpy(shard->counts, progress->counts, sizeof shard->counts);
    shard->source_offset = progress->source_offset;
    shard->inbox_offset = progress->inbox_offset;
    shard->open_causes.count = 0;
    counters->committed_ms = MAX(counters->committed_ms, progress->committed_ms);
}

void counters_close_shard(struct shard_counters *shard)
{
    free(shard->open_causes.items);
}

void counters_commit_shard(struct counters *counters, struct shard_counters *shard,
                           const struct progress *progress)
{
    for (size_t i = 0; i < COUNT_KINDS; i++)
        if (progress->counts[i] > shard->counts[i])
            counters->counts[i] += progress->counts[i] - shard->counts[i];
    add_causes(&counters->causes, &shard->open_causes);
    counters_open_shard(counters, shard, progress);
}

void counters_time_commit(struct counters *counters, int64_t duration_ms)
{
    size_t bucket = 0;
    while (bucket < COMMIT_BOUND_COUNT && duration_ms > commit_bounds_ms[bucket])
        bucket++;
    counters->commits[bucket]++;
    counters->commit_sum_ms += duration_ms;
}

struct counters counters_copy(const struct counters *counters, struct arena *arena)
{
    struct counters copy = *counters;
    copy.causes.items = arena_zeroed(arena, counters->causes.count, sizeof *copy.causes.items);
    for (size_t i = 0; i < counters->causes.count; i++)
        copy.causes.items[i] = counters->causes.items[i];
    return copy;
}

void counters_add(struct counters *sum, const struct counters *counters)
{
    for (size_t i = 0; i < COUNT_KINDS; i++)
        sum->counts[i] += counters->counts[i];
    for (size_t i = 0; i < ARRAY_COUNT(sum->commits); i++)
        sum->commits[i] += counters->commits[i];
    add_causes(&sum->causes, &counters->causes);
    sum->commit_sum_ms += counters->commit_sum_ms;
    sum->committed_ms = MAX(sum->committed_ms, counters->committed_ms);
}

void counters_free(struct counters *counters)
{
    free(counters->causes.items);
}
