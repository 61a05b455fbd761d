/* task_resnapshots.c: when a shard of a group has read all of a snapshot that has ended. */
#include "processor/group/worker_internal.h"

/* A producer sends to each partition apart, so a snapshot's last row can be written before rows
 * that it follows. They are given this long. Under --once they had the time that it took to start.
 */
#define STRAGGLERS_MS 5000

static bool owes_report(const struct task *task)
{
    return resnapshots_owe_report(task->shard, task->source_partition.flow);
}

static bool knows_end(const struct task *task)
{
    return task->report.serial == task->shard->resnapshots.end_serial &&
           task->report.end != NO_OFFSET;
}

static bool has_caught_up(const struct task *task)
{
    return task->files ? task_files_caught_up(task)
                       : task->shard->progress.source_offset >= task->report.end;
}

static bool find_end(struct task *task, struct error *err)
{
    struct worker *worker = task->worker;
    if (task->report.serial != task->shard->resnapshots.end_serial) {
        task->report.serial = task->shard->resnapshots.end_serial;
        task->report.end = NO_OFFSET;
        task->report.due_ms = worker->now_ms + (worker->setup.once ? 0 : STRAGGLERS_MS);
    }
    if (knows_end(task) || worker->now_ms < MAX(task->report.due_ms, worker->retry_ms))
        return true;
    struct partition_offset end = {task_topic(task), task->source_partition.partition,
                                   task->source_partition.end, ""};
    if (flow_follows_topic(task_flow(task)) &&
        !CALL(worker, query_bounds, BOUND_STABLE, &end, 1, err))
        return false;
    task->report.end = task->files ? 0 : end.offset;
    /* Its status may have changed. */
    task->shard->dirty = true;
    return true;
}

bool task_report_is_due(const struct task *task)
{
    return owes_report(task) && (!knows_end(task) || has_caught_up(task));
}

bool task_follow_snapshots(struct task *task, struct error *err)
{
    if (!task->shard || task->shard->resnapshots.ended_count == 0)
        return true;
    if (owes_report(task) && !find_end(task, err))
        return false;
    if (owes_report(task) && knows_end(task) && has_caught_up(task))
        resnapshots_report(task->shard, task->source_partition.flow, NULL);
    struct error why;
    if (!resnapshots_advance(task->shard, &why) && !task->source.stopped)
        task_stop_source(task, &why);
    return true;
}
