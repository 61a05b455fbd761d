/* task_loads.c: the source of a shard whose flow is FROM SNAPSHOT. A load must see every key, so
 * such a table has them all in its first shard, which runs the loads of all its flows. */
#include "processor/group/worker_internal.h"

bool task_loads_open(struct task *task, struct error *err)
{
    struct worker *worker = task->worker;
    const struct definition *definition = task->table->definition;
    if (definition->key_shard_count > 1 ||
        !task->table->table->flows[definition->source_partitions[0].flow].snapshot) {
        error_set(err, ERROR_TABLE, "definition_changed",
                  "table \"%s\" was first started without this flow FROM SNAPSHOT",
                  definition->table);
        return error_hint(err, "Its shards do not suit a load. Give the table another name.");
    }
    if (task->index > 0)
        return true;
    task->loader = loader_open(&(struct loader_setup){task->shard, &worker->room,
                                                      worker->setup.run_state->origin.state_folder,
                                                      .once = worker->setup.once},
                               err);
    return task->loader;
}

static void propose(struct group_table *table, const struct definition *proposal)
{
    if (table->proposed_revision > table->definition->revision)
        return;
    definition_free(table->proposal);
    table->proposal = definition_copy(proposal);
    table->proposed_revision = proposal->revision;
}

bool task_loads_step(struct task *task, size_t capacity, bool *caught_up, struct error *err)
{
    struct worker *worker = task->worker;
    *caught_up = true;
    if (!task->loader)
        return true;
    if (task->shard->first_job)
        shard_apply(task->shard, worker->setup.wall_ms());
    uint64_t records = task->shard->progress.counts[COUNT_RECORDS];
    size_t count;
    enum load_turn turn = loader_step(task->loader, capacity, &count, err);
    if (turn == LOAD_PROPOSES)
        propose(task->table, loader_proposal(task->loader));
    else if (turn == LOAD_STOPS)
        task_stop_source(task, err);
    else if (turn == LOAD_RESUMES)
        task_start_inputs(task);
    worker->files_busy |= turn == LOAD_BUSY;
    worker->must_checkpoint |= turn == LOAD_NEEDS_CHECKPOINT;
    worker->batch_records += count;
    worker->batch_source_records +=
        (int64_t)(task->shard->progress.counts[COUNT_RECORDS] - records);
    *caught_up = turn == LOAD_IDLE && (loader_caught_up(task->loader) ||
                                       (task->inbox.stopped && loader_ended(task->loader)));
    return turn != LOAD_FAILS;
}
