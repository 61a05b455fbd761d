/* shard_metrics.h: what a driver keeps of an open shard for its sheets. The same on Kafka and on
 * files. */
#pragma once

#include "processor/metrics/metrics_registry.h"
#include "processor/shard/shard.h"

/* Times are by the steady clock. Zeroed, it is ready for gauge_open. */
struct gauge {
    struct shard_tally tally;
    bool drained;                       /* Its files had nothing more at the last look. */
    const char *unfinished, *warned_of; /* A file that ends inside a record; the last such. */
    int64_t drained_ms, complete_ms;
    int64_t state_bytes, sized_ms;
    uint64_t sized_commit;
};

/* Once the shard has its first offsets, and before it reads. */
void gauge_open(struct gauge *gauge, struct tally *tally, const struct shard *shard,
                int64_t now_ms);
void gauge_close(struct gauge *gauge);

/* After each commit that the shard was in. */
void gauge_commit(struct gauge *gauge, struct tally *tally, const struct shard *shard);

/* After each turn of a shard that reads files. `unfinished` is what
 * file_source_find_unfinished gave. */
void gauge_follow_files(struct gauge *gauge, const struct shard *shard, bool drained,
                        const char *unfinished, int64_t now_ms);

/* Fills in how the shard is doing, as of the sheet's time. */
void gauge_read(struct gauge *gauge, const struct shard *shard, struct sheet *sheet,
                struct shard_reading *reading);
