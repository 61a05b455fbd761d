/* tasks.c: takes over the shards of the partitions that the group has assigned.
 *
 * The order is what makes it safe. The last owner may have a transaction open whose offsets the
 * group has accepted, and which may yet commit. So: (1) ask for the committed offsets, which waits
 * for such a transaction; (2) only then ask where the changelog ends, beyond open transactions; (3)
 * read the changelog to there; (4) go on from the offsets in its last commit record. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "processor/group/worker_internal.h"
#include "processor/shard/expiry.h"

#define RESTORE_LOG_INTERVAL_MS 5000

static char *partition_name(const char *topic, int32_t partition)
{
    return memory_format("%s:%d", topic, partition);
}

void tasks_assign(struct worker *worker, const struct group_event *event)
{
    map_free(&worker->owned);
    worker->assigned = event->kind == GROUP_ASSIGNED;
    for (size_t i = 0; worker->assigned && i < event->count; i++) {
        char *name = partition_name(event->partitions[i].topic, event->partitions[i].partition);
        map_place(&worker->owned, slice_of(name))->value = worker;
        free(name);
    }
    worker->ticket = ++worker->setup.run_state->tickets;
    worker->tasks_due = true;
    /* Whoever reported a table's problem may have left. If not, it reports it again. */
    for (size_t i = 0; worker->assigned && i < worker->tables.count; i++)
        worker->tables.items[i]->problem_published = false;
    /* Added partitions cause a rebalance. */
    worker->topic_check_due |= worker->assigned;
}

static bool owns_partition(const struct worker *worker, const char *topic, int32_t partition)
{
    char *name = partition_name(topic, partition);
    bool owned = map_get(&worker->owned, slice_of(name));
    free(name);
    return owned;
}

bool tasks_own_shard(const struct worker *worker, const struct group_table *table, size_t shard)
{
    struct source_partition source_partition = table->definition->source_partitions[shard];
    bool follows = flow_follows_topic(&table->table->flows[source_partition.flow]);
    return owns_partition(worker, dealt_topic(table, source_partition.flow),
                          follows ? source_partition.partition : (int32_t)shard);
}

void tasks_drop(struct worker *worker)
{
    for (size_t i = 0; i < worker->tasks.count; i++) {
        struct task *task = worker->tasks.items[i];
        reader_leave(&task->changelog);
        reader_leave(&task->source.reader);
        reader_leave(&task->inbox.reader);
        task_files_close(task);
        shard_metrics_close(&task->shard_metrics);
        shard_close(task->shard);
        shard_state_close(task->state);
        task->table->tasks.items[task->index] = NULL;
        free(task);
    }
    worker->must_reset |= worker->batch_bytes > 0;
    worker->tasks.count = worker->tasks_with_jobs.count = 0;
    worker->batch_records = worker->batch_bytes = 0;
    worker->batch_source_records = worker->batch_feed_records = 0;
    worker->batch_open = worker->uncheckpointed = worker->must_drop = false;
    worker->tasks_due = true;
}

static bool add_task(struct worker *worker, struct group_table *table, int32_t index,
                     struct error *err)
{
    struct shard_state *state =
        shard_state_open(worker->cache, table->table->name, index, worker->ticket, err);
    if (!state)
        return false;
    struct task *task = memory_alloc(sizeof *task);
    *task = (struct task){worker, table, index, table->definition->source_partitions[index],
                          .state = state};
    table->tasks.items[index] = task;
    LIST_PUSH(worker->tasks, task);
    return true;
}

/* So that a local read never shows a shard that has gone on elsewhere. The lowest ticket leaves
 * alone a shard that another thread of this process has. */
static bool mark_stale(struct worker *worker, const struct stored_shard *stored, struct error *err)
{
    struct shard_state *state =
        shard_state_open(worker->cache, stored->table, stored->index, 0, err);
    if (!state)
        return err->class == ERROR_RETRY;
    shard_state_copy(state)->stale = true;
    bool marked = shard_state_restore_flush(state, err) || err->class == ERROR_RETRY;
    shard_state_close(state);
    return marked;
}

static bool mark_others_stale(struct worker *worker, struct error *err)
{
    struct stored_shard *stored;
    size_t count;
    if (!store_list_shards(worker->setup.store, &worker->scratch, &stored, &count, err))
        return false;
    for (size_t i = 0; i < count; i++) {
        const struct group_table *table = table_registry_find(worker, stored[i].table);
        size_t shard = (size_t)stored[i].index;
        if (table && !table->problem && shard < table->tasks.count && !stored[i].copy.stale &&
            !tasks_own_shard(worker, table, shard) && !mark_stale(worker, &stored[i], err))
            return false;
    }
    return true;
}

static bool add_tasks(struct worker *worker, struct error *err)
{
    for (size_t i = 0; i < worker->tables.count; i++) {
        struct group_table *table = worker->tables.items[i];
        bool restorable = !table->problem || table->problem_of_source;
        for (size_t shard = 0; restorable && shard < table->tasks.count; shard++)
            if (!table->tasks.items[shard] && tasks_own_shard(worker, table, shard) &&
                !add_task(worker, table, (int32_t)shard, err))
                return false;
    }
    worker->tasks_due = !mark_others_stale(worker, err);
    return !worker->tasks_due;
}

/* Deals with what concerns only this table or this worker's memory, and passes the rest on. */
static bool absorb(struct task *task, const struct error *err)
{
    if (err->class == ERROR_TABLE)
        table_registry_set_problem(task->worker, task->table, err, true);
    task->worker->must_drop |= err->class == ERROR_RETRY;
    return err->class == ERROR_TABLE || err->class == ERROR_RETRY;
}

static bool take_changelog(struct stream_reader *reader, const struct delivery *deliveries,
                           size_t count, struct error *err)
{
    struct task *task = reader->owner;
    struct worker *worker = task->worker;
    (void)count;
    worker->restored_records += deliveries->kind == DELIVERY_RECORD;
    bool accepted = restore_accept(&task->restore, deliveries, err);
    if (!accepted || task->restore.done)
        reader_pause(reader);
    if (accepted && task->restore.done)
        task->phase = TASK_RESTORED;
    return accepted || absorb(task, err);
}

static bool begin_restore(struct task *task, int64_t end, int64_t asked_ms, struct error *err)
{
    struct worker *worker = task->worker;
    task->restore =
        (struct restore){task->state, &task->table->changelog,
                         task->index, end,
                         asked_ms,    .repaired = task->table->definition->generation > 0};
    if (!restore_begin(&task->restore, worker->setup.wall_ms(), err))
        return absorb(task, err);
    task->phase = task->restore.done ? TASK_RESTORED : TASK_RESTORING;
    if (task->restore.done)
        return true;
    task->changelog = (struct stream_reader){
        .take = take_changelog, .owner = task, .offset = &task->restore.offset};
    reader_join(&task->changelog, &worker->streams, task->table->changelog.info.name, task->index);
    reader_start(&task->changelog);
    return true;
}

static bool take_over(struct worker *worker, struct error *err)
{
    size_t count = 0;
    for (size_t i = 0; i < worker->tasks.count; i++)
        count += worker->tasks.items[i]->phase == TASK_WAITING;
    if (count == 0)
        return true;
    struct task **tasks = arena_zeroed(&worker->scratch, count, sizeof *tasks);
    struct partition_offset *inboxes = arena_zeroed(&worker->scratch, count, sizeof *inboxes);
    struct partition_offset *changelogs = arena_zeroed(&worker->scratch, count, sizeof *changelogs);
    struct partition_offset *sources = arena_zeroed(&worker->scratch, count, sizeof *sources);
    size_t source_count = 0;
    for (size_t i = 0, next = 0; i < worker->tasks.count; i++) {
        struct task *task = worker->tasks.items[i];
        if (task->phase != TASK_WAITING)
            continue;
        /* Every commit of a shard has an offset for its inbox, which no other shard shares. */
        inboxes[next] = (struct partition_offset){task->table->inbox.info.name, task->index, 0, ""};
        changelogs[next] =
            (struct partition_offset){task->table->changelog.info.name, task->index, 0, ""};
        if (flow_follows_topic(task_flow(task)))
            sources[source_count++] = (struct partition_offset){
                task_topic(task), task->source_partition.partition, 0, ""};
        tasks[next++] = task;
    }
    int64_t asked_ms = worker->setup.wall_ms();
    if (!CALL(worker, query_committed, inboxes, count, err) ||
        !CALL(worker, query_bounds, BOUND_NEWEST, changelogs, count, err) ||
        (source_count && !CALL(worker, query_bounds, BOUND_OLDEST, sources, source_count, err)) ||
        !control_topic_catch_up(worker, err))
        return false;
    for (size_t i = 0; i < count; i++) {
        int64_t oldest = flow_follows_topic(task_flow(tasks[i])) ? sources++->offset : 0;
        bool unknown = changelogs[i].offset == NO_OFFSET || oldest == NO_OFFSET;
        if (unknown && tasks[i]->table->problem) {
            tasks[i]->phase = TASK_ABANDONED;
            continue;
        }
        if (unknown) {
            worker->topic_check_due = true;
            return error_set(err, ERROR_RETRY, "topic_unknown",
                             "the topics of table \"%s\" are not known to the broker",
                             tasks[i]->table->table->name);
        }
        tasks[i]->oldest_offset = oldest;
        if (!begin_restore(tasks[i], changelogs[i].offset, asked_ms, err))
            return false;
    }
    return true;
}

static bool run_task(struct task *task, struct error *err)
{
    struct worker *worker = task->worker;
    struct group_table *table = task->table;
    reader_leave(&task->changelog);
    task->shard = shard_open(
        &(struct shard_setup){
            .table = table->table,
            .definition = table->definition,
            .index = task->index,
            .store = worker->setup.store,
            .state = task->state,
            .control = worker->control,
            .registry = worker->setup.registry,
            .output = task_output(task),
            .feed_topics = worker->setup.dry_run ? NULL : table->feed_topics,
            .in_group = true,
            .dry_run = worker->setup.dry_run,
            .warned = &table->warned,
            .origin = &worker->setup.run_state->origin,
            .wall_ms = worker->setup.wall_ms,
        },
        err);
    if (!task->shard && error_is(err, "definition_lost")) {
        /* A worker that stalled in its restore has read what its successor wrote. */
        struct error lost = *err;
        if (!control_topic_catch_up(worker, err))
            return false;
        return !control_topic_caught_up(worker) || absorb(task, &lost);
    }
    if (!task->shard)
        return absorb(task, err);
    if (task->shard->progress.commit == 0)
        task->shard->progress.source_offset =
            task->source_partition.start ? task->source_partition.start : task->oldest_offset;
    if (!flow_reads_files(task_flow(task)))
        expiry_review(task->shard, task->source_partition);
    shard_metrics_open(&task->shard_metrics, &table->counters, task->shard, worker->now_ms);
    if (flow_reads_files(task_flow(task)) && !task_files_open(task, err))
        return absorb(task, err);
    task->finished = task_reads_once(task) && task_source_ended(task);
    task->phase = TASK_RUNNING;
    if (task_check_once(task))
        task_start_inputs(task);
    return true;
}

static void show_restore(struct worker *worker)
{
    int64_t left = 0;
    int shards = 0;
    for (size_t i = 0; i < worker->tasks.count; i++) {
        const struct task *task = worker->tasks.items[i];
        if (task->phase == TASK_RESTORING)
            left += MAX(task->restore.end - task->restore.offset, 0);
        shards += task->phase == TASK_RESTORING;
    }
    worker->setup.run_state->left_to_restore += left - worker->shown_left_to_restore;
    worker->shown_left_to_restore = left;
    if (shards && worker->restore_started_ms == 0) {
        worker->restore_started_ms = worker->restore_logged_ms = worker->now_ms;
        log_info("restoring %d shard%s: about %" PRId64 " changelog records to read", shards,
                 shards == 1 ? "" : "s", left);
    } else if (shards && worker->now_ms - worker->restore_logged_ms >= RESTORE_LOG_INTERVAL_MS) {
        worker->restore_logged_ms = worker->now_ms;
        log_info("restoring: %" PRId64 " records read, about %" PRId64 " to go%s",
                 worker->restored_records, left,
                 worker->restored_records ? "" : "; an open transaction may be holding them back");
    } else if (!shards && worker->restore_started_ms) {
        log_info("restored %" PRId64 " records in %.1f s", worker->restored_records,
                 (double)(worker->setup.steady_ms() - worker->restore_started_ms) / 1000);
        worker->restore_started_ms = worker->restored_records = 0;
    }
}

/* A shard must not open under an older definition than the one that it was last written under. */
static bool may_run(const struct task *task)
{
    const struct group_table *table = task->table;
    return !table->problem && control_topic_caught_up(task->worker) &&
           table->definition == control_definition(task->worker->control, table->table->name) &&
           (!task->worker->setup.once || table->ends.count == table->tasks.count);
}

bool tasks_tend(struct worker *worker, struct error *err)
{
    if (worker->assigned && worker->tasks_due && !add_tasks(worker, err))
        return false;
    if (!take_over(worker, err))
        return false;
    show_restore(worker);
    for (size_t i = 0; i < worker->tasks.count && !worker->must_drop; i++) {
        struct task *task = worker->tasks.items[i];
        if (task->phase == TASK_RESTORED && may_run(task) && !run_task(task, err))
            return false;
        task_wake_inputs(task);
        if ((task->source.gone || task->inbox.gone) && !task_explain_gone(task, err))
            return false;
    }
    return true;
}
