/* once.c: when --once is over. A shard can still get mail from any other, so it is over only when
 * every shard of the group has read its source to the end, and after that its inbox too. */
#include <stdlib.h>

#include "processor/runtime/member.h"

static bool is_locally_idle(const struct worker *worker)
{
    if (!worker->surveyed || worker->survey_due || worker->batch_open || worker->must_drop ||
        !agree_caught_up(worker) ||
        (worker->subscribed_count && (!worker->assigned || worker->seats_due)))
        return false;
    for (size_t i = 0; i < worker->tables.count; i++) {
        const struct group_table *table = worker->tables.items[i];
        if (table->problem ? !table->problem_published : !table->definition)
            return false;
    }
    for (size_t i = 0; i < worker->seats.count; i++) {
        const struct seat *seat = worker->seats.items[i];
        if (seat->table->problem && seat->phase >= SEAT_RESTORED)
            continue;
        if (!seat->shard || seat->shard->dirty || seat_standing(seat) == STANDING_SWEEPING ||
            seat->source.gone || seat->source.reader.started ||
            !(seat_source_ended(seat) || seat->source.stopped))
            return false;
    }
    return true;
}

/* Whether the table is this member's to wait for. One that has stopped elsewhere is not. */
static bool is_awaited(const struct worker *worker, const struct group_table *table)
{
    if (table->problem)
        return false;
    for (size_t i = 0; i < table->seats.count; i++)
        if (!table->seats.items[i])
            return !control_problem(worker->control, table->table->name);
    return true;
}

/* One shard: ours from memory, or another member's from the note on its committed offset. */
struct standing {
    const struct group_table *table;
    int32_t shard;
    const struct partition_offset *committed; /* NULL if it is ours. */
};

static bool has_finished(const struct standing *standing, int64_t inbox_end, int *stops)
{
    const struct seat *seat = standing->table->seats.items[standing->shard];
    if (seat)
        return seat->inbox.stopped || seat->shard->progress.inbox_offset >= inbox_end;
    const struct partition_offset *committed = standing->committed;
    char state = committed->note[0];
    if (committed->offset == NO_OFFSET || !state || state == STANDING_SWEEPING)
        return false;
    *stops += state != STANDING_RUNNING;
    int64_t source_offset = strtoll(committed->note + 1, NULL, 16);
    return state == STANDING_INBOX_STOPPED ||
           ((state == STANDING_SOURCE_STOPPED ||
             source_offset >= standing->table->ends.items[standing->shard]) &&
            committed->offset >= inbox_end);
}

bool once_check(struct worker *worker, bool *finished, struct error *err)
{
    *finished = false;
    if (!is_locally_idle(worker))
        return true;
    size_t capacity = 0;
    for (size_t i = 0; i < worker->tables.count; i++)
        capacity += worker->tables.items[i]->seats.count;
    struct standing *standings = arena_zeroed(&worker->scratch, capacity, sizeof *standings);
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
        for (int32_t shard = 0; awaited && (size_t)shard < table->seats.count; shard++) {
            ends[count] = (struct partition_offset){table->inbox.info.name, shard, 0, ""};
            standings[count] = (struct standing){table, shard, &committed[foreign_count]};
            if (!table->seats.items[shard])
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
            return true;
    worker->foreign_stops = stops;
    *finished = true;
    return true;
}
