/* shard_metrics.h: what a driver keeps of an open shard for its metrics reports. The same on Kafka
 * and on files. */
#pragma once

#include "processor/metrics/metrics_registry.h"
#include "processor/shard/shard.h"

/* Times are by the steady clock. Zeroed, it is ready for shard_metrics_open. */
struct shard_metrics {
    struct shard_counters counters;
    bool drained;                       /* Its files had nothing more at the last look. */
    const char *unfinished, *warned_of; /* A file that ends inside a record; the last such. */
    int64_t drained_ms, complete_ms;
    int64_t state_bytes, sized_ms;
    uint64_t sized_commit;
};

/* Once the shard has its first offsets, and before it reads. */
void shard_metrics_open(struct shard_metrics *shard_metrics, struct counters *counters,
                        const struct shard *shard, int64_t now_ms);
void shard_metrics_close(struct shard_metrics *shard_metrics);

/* After each commit that the shard was in. */
void shard_metrics_commit(struct shard_metrics *shard_metrics, struct counters *counters,
                          const struct shard *shard);

/* After each turn of a shard that reads files. `unfinished` is what
 * file_source_find_unfinished gave. */
void shard_metrics_follow_files(struct shard_metrics *shard_metrics, const struct shard *shard,
                                bool drained, const char *unfinished, int64_t now_ms);

/* Fills in how the shard is doing, as of the metrics report's time. */
void shard_metrics_read(struct shard_metrics *shard_metrics, const struct shard *shard,
                        struct metrics_report *metrics_report, struct shard_reading *reading);
