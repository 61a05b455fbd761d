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

void tally_open_shard(struct tally *tally, struct shard_tally *shard,
                      const struct progress *progress)
{
    memcpy(shard->counts, progress->counts, sizeof shard->counts);
    shard->source_offset = progress->source_offset;
    shard->inbox_offset = progress->inbox_offset;
    shard->open_causes.count = 0;
    tally->committed_ms = MAX(tally->committed_ms, progress->committed_ms);
}

void tally_close_shard(struct shard_tally *shard)
{
    free(shard->open_causes.items);
}

void tally_commit_shard(struct tally *tally, struct shard_tally *shard,
                        const struct progress *progress)
{
    for (size_t i = 0; i < COUNT_KINDS; i++)
        if (progress->counts[i] > shard->counts[i])
            tally->counts[i] += progress->counts[i] - shard->counts[i];
    add_causes(&tally->causes, &shard->open_causes);
    tally_open_shard(tally, shard, progress);
}

void tally_time_commit(struct tally *tally, int64_t duration_ms)
{
    size_t bucket = 0;
    while (bucket < COMMIT_BOUND_COUNT && duration_ms > commit_bounds_ms[bucket])
        bucket++;
    tally->commits[bucket]++;
    tally->commit_sum_ms += duration_ms;
}

struct tally tally_copy(const struct tally *tally, struct arena *arena)
{
    struct tally copy = *tally;
    copy.causes.items = arena_zeroed(arena, tally->causes.count, sizeof *copy.causes.items);
    for (size_t i = 0; i < tally->causes.count; i++)
        copy.causes.items[i] = tally->causes.items[i];
    return copy;
}

void tally_add(struct tally *sum, const struct tally *tally)
{
    for (size_t i = 0; i < COUNT_KINDS; i++)
        sum->counts[i] += tally->counts[i];
    for (size_t i = 0; i < ARRAY_COUNT(sum->commits); i++)
        sum->commits[i] += tally->commits[i];
    add_causes(&sum->causes, &tally->causes);
    sum->commit_sum_ms += tally->commit_sum_ms;
    sum->committed_ms = MAX(sum->committed_ms, tally->committed_ms);
}

void tally_free(struct tally *tally)
{
    free(tally->causes.items);
}
