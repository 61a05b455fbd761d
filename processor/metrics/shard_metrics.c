#include "processor/metrics/shard_metrics.h"

#include "base/log.h"

/* Measuring a shard may walk its keys in the memtables, so only a small one is measured after every
 * checkpoint. Without a checkpoint, only a compaction changes the size. */
#define SIZE_BYTES_PER_MS 10
#define SIZE_INTERVAL_MS 10000
#define SIZE_INTERVAL_IDLE_MS 60000

void shard_metrics_open(struct shard_metrics *shard_metrics, struct counters *counters,
                        const struct shard *shard, int64_t now_ms)
{
    counters_open_shard(counters, &shard_metrics->counters, &shard->progress);
    shard_metrics->drained_ms = shard_metrics->complete_ms = now_ms;
    shard_metrics->sized_ms = now_ms - SIZE_INTERVAL_IDLE_MS;
}

void shard_metrics_close(struct shard_metrics *shard_metrics)
{
    counters_close_shard(&shard_metrics->counters);
}

void shard_metrics_commit(struct shard_metrics *shard_metrics, struct counters *counters,
                          const struct shard *shard)
{
    counters_commit_shard(counters, &shard_metrics->counters, &shard->progress);
    shard_metrics->complete_ms = shard_metrics->drained_ms;
}

static void explain_unfinished(const char *path, struct error *why)
{
    error_set(why, ERROR_RETRY, "file_unfinished", "\"%s\" ends inside a record or an archive",
              path);
    error_hint(why, "That record waits for its rest, which may be just a line break, or a closing "
                    "quote or brace. If none will come, mend the file, or run with --once.");
}

void shard_metrics_follow_files(struct shard_metrics *shard_metrics, const struct shard *shard,
                                bool drained, const char *unfinished, int64_t now_ms)
{
    shard_metrics->unfinished = unfinished;
    if (unfinished && unfinished != shard_metrics->warned_of) {
        const char *table = shard->setup.table->name;
        struct error why;
        explain_unfinished(unfinished, &why);
        log_table_warning(table, "table \"%s\" is waiting: %s. %s", table, why.message, why.hint);
        shard_metrics->warned_of = unfinished;
    }
    shard_metrics->drained =
        drained && !unfinished && !shard->progress.stop && !shard->progress.wait;
    if (shard_metrics->drained)
        shard_metrics->drained_ms = now_ms;
    if (!shard->dirty)
        shard_metrics->complete_ms = shard_metrics->drained_ms;
}

void shard_metrics_read(struct shard_metrics *shard_metrics, const struct shard *shard,
                        struct metrics_report *metrics_report, struct shard_reading *reading)
{
    const struct progress *progress = &shard->progress;
    int64_t interval_ms =
        shard_metrics->sized_commit == shard->checkpointed_commit
            ? SIZE_INTERVAL_IDLE_MS
            : MIN(shard_metrics->state_bytes / SIZE_BYTES_PER_MS, SIZE_INTERVAL_MS);
    if (metrics_report->written_ms - shard_metrics->sized_ms >= interval_ms) {
        shard_metrics->state_bytes =
            (int64_t)store_space_bytes(shard->setup.store, shard_state_space(shard->setup.state));
        shard_metrics->sized_commit = shard->checkpointed_commit;
        shard_metrics->sized_ms = metrics_report->written_ms;
    }
    reading->local = true;
    const struct error *why = progress->stop ? progress->stop : progress->wait;
    struct error unfinished;
    if (!why && shard_metrics->unfinished) {
        explain_unfinished(shard_metrics->unfinished, &unfinished);
        why = &unfinished;
    }
    reading->activity = progress->stop  ? ACTIVITY_STOPPED
                        : why           ? ACTIVITY_WAITING
                        : shard->expiry ? ACTIVITY_INCOMPLETE
                                        : ACTIVITY_RUNNING;
    reading->error = metrics_report_copy_error(metrics_report, why ? why : shard->expiry);
    reading->commit = (int64_t)progress->commit;
    reading->source_offset = shard_metrics->counters.source_offset;
    reading->inbox_offset = shard_metrics->counters.inbox_offset;
    reading->complete_ms = shard_metrics->complete_ms;
    reading->complete =
        shard_metrics->drained && shard_metrics->complete_ms == shard_metrics->drained_ms;
    reading->state_bytes = shard_metrics->state_bytes;
}
