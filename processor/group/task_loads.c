/* task_loads.c: the source of a shard whose flow is FROM SNAPSHOT. A load must see every key, so
 * such a table has them all in its first shard, which runs the loads of all its flows. */
#include "processor/group/worker_internal.h"

bool seat_loads_open(struct seat *seat, struct error *err)
{
    struct worker *worker = seat->worker;
    const struct definition *definition = seat->table->definition;
    if (definition->key_shard_count > 1 ||
        !seat->table->table->flows[definition->anchors[0].flow].snapshot) {
        error_set(err, ERROR_TABLE, "definition_changed",
                  "table \"%s\" was first started without this flow FROM SNAPSHOT",
                  definition->table);
        return error_hint(err, "Its shards do not suit a load. Give the table another name.");
    }
    if (seat->index > 0)
        return true;
    seat->loader = loader_open(&(struct loader_setup){seat->shard, &worker->room,
                                                      worker->setup.board->origin.state_folder,
                                                      .once = worker->setup.once},
                               err);
    return seat->loader;
}

static void propose(struct group_table *table, const struct definition *proposal)
{
    if (table->proposed_revision > table->definition->revision)
        return;
    definition_free(table->proposal);
    table->proposal = definition_copy(proposal);
    table->proposed_revision = proposal->revision;
}

bool seat_loads_step(struct seat *seat, size_t capacity, bool *caught_up, struct error *err)
{
    struct worker *worker = seat->worker;
    *caught_up = true;
    if (!seat->loader)
        return true;
    if (seat->shard->first_job)
        shard_apply(seat->shard, worker->setup.wall_ms());
    uint64_t records = seat->shard->progress.counts[COUNT_RECORDS];
    size_t count;
    enum load_turn turn = loader_step(seat->loader, capacity, &count, err);
    if (turn == LOAD_PROPOSES)
        propose(seat->table, loader_proposal(seat->loader));
    else if (turn == LOAD_STOPS)
        seat_stop_source(seat, err);
    else if (turn == LOAD_RESUMES)
        seat_start_inputs(seat);
    worker->files_busy |= turn == LOAD_BUSY;
    worker->must_checkpoint |= turn == LOAD_NEEDS_CHECKPOINT;
    worker->batch_records += count;
    worker->batch_source_records +=
        (int64_t)(seat->shard->progress.counts[COUNT_RECORDS] - records);
    *caught_up = turn == LOAD_IDLE && (loader_caught_up(seat->loader) ||
                                       (seat->inbox.stopped && loader_ended(seat->loader)));
    return turn != LOAD_FAILS;
}
