/* task_resnapshots.c: when a shard of a group has read all of a snapshot that has ended. */
#include "processor/group/worker_internal.h"

/* A producer sends to each partition apart, so a snapshot's last row can be written before rows
 * that it follows. They are given this long. Under --once they had the time that it took to start.
 */
#define STRAGGLERS_MS 5000

static bool owes_report(const struct seat *seat)
{
    return resnapshots_owe_report(seat->shard, seat->anchor.flow);
}

static bool knows_end(const struct seat *seat)
{
    return seat->report.serial == seat->shard->resnapshots.end_serial &&
           seat->report.end != NO_OFFSET;
}

static bool has_caught_up(const struct seat *seat)
{
    return seat->files ? seat_files_caught_up(seat)
                       : seat->shard->progress.source_offset >= seat->report.end;
}

static bool find_end(struct seat *seat, struct error *err)
{
    struct worker *worker = seat->worker;
    if (seat->report.serial != seat->shard->resnapshots.end_serial) {
        seat->report.serial = seat->shard->resnapshots.end_serial;
        seat->report.end = NO_OFFSET;
        seat->report.due_ms = worker->now_ms + (worker->setup.once ? 0 : STRAGGLERS_MS);
    }
    if (knows_end(seat) || worker->now_ms < MAX(seat->report.due_ms, worker->retry_ms))
        return true;
    struct partition_offset end = {seat_topic(seat), seat->anchor.partition, seat->anchor.end, ""};
    if (flow_follows_topic(seat_flow(seat)) &&
        !CALL(worker, query_bounds, BOUND_STABLE, &end, 1, err))
        return false;
    seat->report.end = seat->files ? 0 : end.offset;
    /* Its standing may have changed. */
    seat->shard->dirty = true;
    return true;
}

bool seat_report_is_due(const struct seat *seat)
{
    return owes_report(seat) && (!knows_end(seat) || has_caught_up(seat));
}

bool seat_follow_snapshots(struct seat *seat, struct error *err)
{
    if (!seat->shard || seat->shard->resnapshots.ended_count == 0)
        return true;
    if (owes_report(seat) && !find_end(seat, err))
        return false;
    if (owes_report(seat) && knows_end(seat) && has_caught_up(seat))
        resnapshots_report(seat->shard, seat->anchor.flow, NULL);
    struct error why;
    if (!resnapshots_advance(seat->shard, &why) && !seat->source.stopped)
        seat_stop_source(seat, &why);
    return true;
}
