/* worker_metrics.c: a member's metrics report. */
#include "processor/group/worker_internal.h"

static void read_task(struct task *task, struct metrics_report *metrics_report,
                      struct shard_reading *reading)
{
    if (task->phase == TASK_RUNNING) {
        shard_metrics_read(&task->shard_metrics, task->shard, metrics_report, reading);
        reading->record_ms = task->committed_record_ms > 0 ? task->committed_record_ms : UNKNOWN;
        reading->unread_bytes = task->files ? task_files_unread_bytes(task) : 0;
    } else if (task->phase == TASK_RESTORING) {
        reading->activity = ACTIVITY_RESTORING;
        reading->restore_remaining = MAX(task->restore.end - task->restore.offset, 0);
    }
}

static void add_shard(struct worker *worker, const struct group_table *table,
                      const struct definition *definition, size_t index,
                      struct metrics_report *metrics_report, struct table_reading *into)
{
    struct task *task = index < table->tasks.count ? table->tasks.items[index] : NULL;
    bool local = task || (table->definition && (table->problem || worker->tasks_due) &&
                          tasks_own_shard(worker, table, index));
    if (!local && worker->setup.number > 0)
        return;
    struct source_partition source_partition = definition->source_partitions[index];
    const struct defined_flow *flow = &definition->flows[source_partition.flow];
    struct shard_reading *reading =
        metrics_report_add_shard(metrics_report, into, (int32_t)index, flow->source);
    reading->local = local;
    reading->activity = local ? ACTIVITY_WAITING : ACTIVITY_ELSEWHERE;
    reading->reads = flow->files ? READS_FILES : flow->once ? READS_TOPIC_ONCE : READS_TOPIC;
    reading->partition = source_partition.partition;
    reading->once_end = source_partition.end;
    if (task)
        read_task(task, metrics_report, reading);
    if (local && table->problem)
        reading->activity = ACTIVITY_STOPPED;
}

static void add_table(struct worker *worker, const struct group_table *table,
                      struct metrics_report *metrics_report)
{
    /* A table that was stopped from the start has taken up no definition, yet has shards. */
    const struct definition *definition =
        table->definition ? table->definition
                          : control_definition(worker->control, table->table->name);
    size_t shard_count = definition ? (size_t)definition->shard_count : 0;
    struct table_reading *reading = metrics_report_add_table(
        metrics_report, table->table, definition, &table->counters, shard_count);
    reading->inbox = arena_text(&metrics_report->arena, slice_of(table->inbox.info.name));
    reading->problem = metrics_report_copy_error(metrics_report, table->problem);
    for (size_t i = 0; i < shard_count; i++)
        add_shard(worker, table, definition, i, metrics_report, reading);
}

/* A stopped table does not count: a restart that mends it must be able to roll through. */
static const char *find_unready(const struct worker *worker)
{
    if (!worker->topics_checked)
        return "starting";
    if (worker->subscribed_count && !worker->assigned)
        return "joining the group";
    for (size_t i = 0; i < worker->tables.count; i++)
        if (!worker->tables.items[i]->problem && !worker->tables.items[i]->definition)
            return "agreeing on a table's definition";
    const char *unready = worker->assigned && worker->tasks_due ? "taking over shards" : NULL;
    for (size_t i = 0; i < worker->tasks.count; i++) {
        const struct task *task = worker->tasks.items[i];
        if (task->phase == TASK_RESTORING)
            return "restoring shards";
        if (task->phase != TASK_RUNNING && !task->table->problem)
            unready = "taking over shards";
    }
    return unready;
}

void worker_publish_metrics(struct worker *worker)
{
    int64_t now_ms = worker->setup.steady_ms();
    if (now_ms < worker->metrics_due_ms)
        return;
    worker->metrics_due_ms = now_ms + METRICS_INTERVAL_MS;
    struct metrics_report *metrics_report = metrics_report_new(worker->tables.count, now_ms);
    metrics_report->unready = find_unready(worker);
    for (size_t i = 0; i < worker->tables.count; i++)
        add_table(worker, worker->tables.items[i], metrics_report);
    metrics_registry_publish(worker->setup.metrics_registry, worker->setup.number, metrics_report);
}
