#include "processor/metrics/shard_metrics.h"

#include "base/log.h"

/* Measuring a shard may walk its keys in the memtables, so only a small one is measured after every
 * checkpoint. Without a checkpoint, only a compaction changes the size. */
#define SIZE_BYTES_PER_MS 10
#define SIZE_INTERVAL_MS 10000
#define SIZE_INTERVAL_IDLE_MS 60000

void gauge_open(struct gauge *gauge, struct tally *tally, const struct shard *shard, int64_t now_ms)
{
    tally_open_shard(tally, &gauge->tally, &shard->progress);
    gauge->drained_ms = gauge->complete_ms = now_ms;
    gauge->sized_ms = now_ms - SIZE_INTERVAL_IDLE_MS;
}

void gauge_close(struct gauge *gauge)
{
    tally_close_shard(&gauge->tally);
}

void gauge_commit(struct gauge *gauge, struct tally *tally, const struct shard *shard)
{
    tally_commit_shard(tally, &gauge->tally, &shard->progress);
    gauge->complete_ms = gauge->drained_ms;
}

static void explain_unfinished(const char *path, struct error *why)
{
    error_set(why, ERROR_RETRY, "file_unfinished", "\"%s\" ends inside a record or an archive",
              path);
    error_hint(why, "That record waits for its rest, which may be just a line break, or a closing "
                    "quote or brace. If none will come, mend the file, or run with --once.");
}

void gauge_follow_files(struct gauge *gauge, const struct shard *shard, bool drained,
                        const char *unfinished, int64_t now_ms)
{
    gauge->unfinished = unfinished;
    if (unfinished && unfinished != gauge->warned_of) {
        const char *table = shard->setup.table->name;
        struct error why;
        explain_unfinished(unfinished, &why);
        log_table_warning(table, "table \"%s\" is waiting: %s. %s", table, why.message, why.hint);
        gauge->warned_of = unfinished;
    }
    gauge->drained = drained && !unfinished && !shard->progress.stop && !shard->progress.wait;
    if (gauge->drained)
        gauge->drained_ms = now_ms;
    if (!shard->dirty)
        gauge->complete_ms = gauge->drained_ms;
}

void gauge_read(struct gauge *gauge, const struct shard *shard, struct sheet *sheet,
                struct shard_reading *reading)
{
    const struct progress *progress = &shard->progress;
    int64_t interval_ms = gauge->sized_commit == shard->checkpointed_commit
                              ? SIZE_INTERVAL_IDLE_MS
                              : MIN(gauge->state_bytes / SIZE_BYTES_PER_MS, SIZE_INTERVAL_MS);
    if (sheet->written_ms - gauge->sized_ms >= interval_ms) {
        gauge->state_bytes =
            (int64_t)store_space_bytes(shard->setup.store, shard_state_space(shard->setup.state));
        gauge->sized_commit = shard->checkpointed_commit;
        gauge->sized_ms = sheet->written_ms;
    }
    reading->local = true;
    const struct error *why = progress->stop ? progress->stop : progress->wait;
    struct error unfinished;
    if (!why && gauge->unfinished) {
        explain_unfinished(gauge->unfinished, &unfinished);
        why = &unfinished;
    }
    reading->activity = progress->stop  ? ACTIVITY_STOPPED
                        : why           ? ACTIVITY_WAITING
                        : shard->expiry ? ACTIVITY_INCOMPLETE
                                        : ACTIVITY_RUNNING;
    reading->error = sheet_copy_error(sheet, why ? why : shard->expiry);
    reading->commit = (int64_t)progress->commit;
    reading->source_offset = gauge->tally.source_offset;
    reading->inbox_offset = gauge->tally.inbox_offset;
    reading->complete_ms = gauge->complete_ms;
    reading->complete = gauge->drained && gauge->complete_ms == gauge->drained_ms;
    reading->state_bytes = gauge->state_bytes;
}
