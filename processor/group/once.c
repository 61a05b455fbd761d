/* once.c: when --once is over. A shard can still get inbox messages from any other, so it is over
 * only when every shard of the group has read its source to the end, and after that its inbox too.
 *
 * Separate processes find their ends at different moments, so each may wait for the other to read
 * further than it means to. One that waits in vain asks for its ends on the control topic. */
#include "processor/group/worker_internal.h"

/* How long the other members' shards may stand still before their owners are asked to go on. */
#define STANDSTILL_MS 3000

static bool is_locally_idle(const struct worker *worker)
{
    if (!worker->topics_checked || worker->topic_check_due || worker->batch_open ||
        worker->must_drop || !control_topic_caught_up(worker) ||
        (worker->subscribed_count && (!worker->assigned || worker->tasks_due)))
        return false;
    for (size_t i = 0; i < worker->tables.count; i++) {
        const struct group_table *table = worker->tables.items[i];
        if (table->problem ? !table->problem_published : !table->definition)
            return false;
    }
    for (size_t i = 0; i < worker->tasks.count; i++) {
        const struct task *task = worker->tasks.items[i];
        if (task->table->problem && task->phase >= TASK_RESTORED)
            continue;
        if (!task->shard || task->shard->dirty || task_status(task) == SHARD_STATUS_SWEEPING ||
            task->source.gone || task->source.reader.started ||
            !(task_source_ended(task) || task->source.stopped))
            return false;
    }
    return true;
}

/* Whether the table is this member's to wait for. One that has stopped elsewhere is not. */
static bool is_awaited(const struct worker *worker, const struct group_table *table)
{
    if (table->problem)
        return false;
    for (size_t i = 0; i < table->tasks.count; i++)
        if (!table->tasks.items[i])
            return !control_problem(worker->control, table->table->name);
    return true;
}

/* One shard: ours from memory, or another member's from the note on its committed offset. */
struct status {
    const struct group_table *table;
    int32_t shard;
    const struct partition_offset *committed; /* NULL if it is ours. */
};

static bool has_finished(const struct status *status, int64_t inbox_end, int *stops)
{
    const struct task *task = status->table->tasks.items[status->shard];
    if (task)
        return task->inbox.stopped || task->shard->progress.inbox_offset >= inbox_end;
    const struct partition_offset *committed = status->committed;
    char state = committed->note[0];
    if (committed->offset == NO_OFFSET || !state || state == SHARD_STATUS_SWEEPING)
        return false;
    *stops += state != SHARD_STATUS_RUNNING;
    return state == SHARD_STATUS_INBOX_STOPPED ||
           ((state == SHARD_STATUS_SOURCE_STOPPED ||
             shard_status_source_offset(committed) >= status->table->ends.items[status->shard]) &&
            committed->offset >= inbox_end);
}

static bool stands_still(struct worker *worker, const struct partition_offset *committed,
                         size_t count)
{
    uint64_t sum = count;
    for (size_t i = 0; i < count; i++)
        sum += (uint64_t)shard_status_source_offset(&committed[i]);
    if (sum != worker->awaited_offset_sum)
        worker->awaited_moved_ms = worker->now_ms;
    worker->awaited_offset_sum = sum;
    return worker->now_ms - worker->awaited_moved_ms >= STANDSTILL_MS;
}

static bool ask_for_ends(struct worker *worker, const struct status *standings, size_t count,
                         struct error *err)
{
    for (const struct status *at = standings; at < standings + count; at++) {
        const struct group_table *table = at->table;
        int64_t end = table->ends.items[at->shard];
        if (table->tasks.items[at->shard] || at->committed->note[0] != SHARD_STATUS_RUNNING ||
            shard_status_source_offset(at->committed) >= end ||
            control_wanted_end(worker->control, table->definition, at->shard) >= end)
            continue;
        struct buffer message = {0};
        control_pack_wanted_end(&message, table->definition, at->shard, end);
        if (!control_topic_append(worker, &message, err))
            return false;
    }
    return true;
}

bool once_check(struct worker *worker, bool *finished, struct error *err)
{
    *finished = false;
    if (!is_locally_idle(worker))
        return true;
    size_t capacity = 0;
    for (size_t i = 0; i < worker->tables.count; i++)
        capacity += worker->tables.items[i]->tasks.count;
    struct status *standings = arena_zeroed(&worker->scratch, capacity, sizeof *standings);
    struct partition_offset *ends = arena_zeroed(&worker->scratch, capacity, sizeof *ends);
    struct partition_offset *committed =
        arena_zeroed(&worker->scratch, capacity, sizeof *committed);
    size_t count = 0;
    size_t foreign_count = 0;
    int stops = 0;
    for (size_t i = 0; i < worker->tables.count; i++) {
        const struct group_table *table = worker->tables.items[i];
        bool awaited = is_awaited(worker, table);
        stops += !awaited && !table->problem;
        for (int32_t shard = 0; awaited && (size_t)shard < table->tasks.count; shard++) {
            ends[count] = (struct partition_offset){table->inbox.info.name, shard, 0, ""};
            standings[count] = (struct status){table, shard, &committed[foreign_count]};
            if (!table->tasks.items[shard])
                committed[foreign_count++] = ends[count];
            count++;
        }
    }
    /* In this order, whatever those commits sent is below the ends. */
    if ((foreign_count && !CALL(worker, query_committed, committed, foreign_count, err)) ||
        (count && !CALL(worker, query_bounds, BOUND_NEWEST, ends, count, err)))
        return false;
    for (size_t i = 0; i < count; i++)
        if (!has_finished(&standings[i], ends[i].offset, &stops))
            return !stands_still(worker, committed, foreign_count) ||
                   ask_for_ends(worker, standings, count, err);
    worker->foreign_stops = stops;
    /* With a stop anywhere, what would settle a dispute may be unread. */
    for (size_t i = 0; i < worker->tasks.count && !stops; i++)
        task_check_disputes(worker->tasks.items[i], BACKLOG_ENDED);
    /* Those commits' new columns are in the control topic, for the first shard to take up. */
    if (!control_topic_catch_up(worker, err))
        return false;
    *finished = is_locally_idle(worker);
    return true;
}

void once_raise_ends(struct worker *worker, struct group_table *table)
{
    for (int32_t shard = 0; (size_t)shard < table->ends.count; shard++) {
        int64_t wanted = control_wanted_end(worker->control, table->definition, shard);
        if (wanted <= table->ends.items[shard] ||
            !flow_follows_topic(
                &table->table->flows[table->definition->source_partitions[shard].flow]))
            continue;
        table->ends.items[shard] = wanted;
        struct task *task = table->tasks.items[shard];
        if (task && task->shard && !task->source.stopped)
            task_start_inputs(task);
    }
}

/* Where a shard ends under --once. `*topics` and `*rounds` are the answers that are yet to be used.
 */
static int64_t take_end(struct worker *worker, const struct group_table *table,
                        struct source_partition source_partition,
                        const struct partition_offset **topics,
                        const struct partition_offset **rounds)
{
    const struct flow *flow = &table->table->flows[source_partition.flow];
    bool files = flow_reads_files(flow);
    if (flow->once && !files)
        return source_partition.end;
    const struct partition_offset *found = files ? (*rounds)++ : (*topics)++;
    return run_state_agree_end(worker->setup.run_state, found->topic, found->partition,
                               files ? task_files_next_round(shard_status_source_offset(found))
                                     : found->offset);
}

bool once_find_ends(struct worker *worker, struct error *err)
{
    size_t count = 0;
    for (size_t i = 0; i < worker->tables.count; i++)
        count += worker->tables.items[i]->tasks.count - worker->tables.items[i]->ends.count;
    if (!worker->setup.once || count == 0)
        return true;
    struct partition_offset *topics = arena_zeroed(&worker->scratch, count, sizeof *topics);
    struct partition_offset *rounds = arena_zeroed(&worker->scratch, count, sizeof *rounds);
    size_t end_count = 0, round_count = 0;
    for (size_t i = 0; i < worker->tables.count; i++) {
        const struct group_table *table = worker->tables.items[i];
        for (size_t shard = table->ends.count; shard < table->tasks.count; shard++) {
            struct source_partition source_partition = table->definition->source_partitions[shard];
            const struct flow *flow = &table->table->flows[source_partition.flow];
            if (flow_reads_files(flow))
                rounds[round_count++] =
                    (struct partition_offset){table->inbox.info.name, (int32_t)shard, 0, ""};
            else if (!flow->once)
                topics[end_count++] = (struct partition_offset){flow->source->location,
                                                                source_partition.partition, 0, ""};
        }
    }
    if ((end_count && !CALL(worker, query_bounds, BOUND_STABLE, topics, end_count, err)) ||
        (round_count && !CALL(worker, query_committed, rounds, round_count, err)))
        return false;
    const struct partition_offset *next_topic = topics, *next_round = rounds;
    for (size_t i = 0; i < worker->tables.count; i++) {
        struct group_table *table = worker->tables.items[i];
        while (table->ends.count < table->tasks.count) {
            int64_t end =
                take_end(worker, table, table->definition->source_partitions[table->ends.count],
                         &next_topic, &next_round);
            LIST_PUSH(table->ends, end);
        }
        once_raise_ends(worker, table);
    }
    return true;
}
