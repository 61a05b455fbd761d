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

void seats_assign(struct worker *worker, const struct group_event *event)
{
    map_free(&worker->owned);
    worker->assigned = event->kind == GROUP_ASSIGNED;
    for (size_t i = 0; worker->assigned && i < event->count; i++) {
        char *name = partition_name(event->partitions[i].topic, event->partitions[i].partition);
        map_place(&worker->owned, slice_of(name))->value = worker;
        free(name);
    }
    worker->ticket = ++worker->setup.board->tickets;
    worker->seats_due = true;
    /* Whoever reported a table's problem may have left. If not, it reports it again. */
    for (size_t i = 0; worker->assigned && i < worker->tables.count; i++)
        worker->tables.items[i]->problem_published = false;
    /* Added partitions cause a rebalance. */
    worker->survey_due |= worker->assigned;
}

static bool owns_partition(const struct worker *worker, const char *topic, int32_t partition)
{
    char *name = partition_name(topic, partition);
    bool owned = map_get(&worker->owned, slice_of(name));
    free(name);
    return owned;
}

bool seats_own_shard(const struct worker *worker, const struct group_table *table, size_t shard)
{
    struct anchor anchor = table->definition->anchors[shard];
    bool follows = flow_follows_topic(&table->table->flows[anchor.flow]);
    return owns_partition(worker, dealt_topic(table, anchor.flow),
                          follows ? anchor.partition : (int32_t)shard);
}

void seats_drop(struct worker *worker)
{
    for (size_t i = 0; i < worker->seats.count; i++) {
        struct seat *seat = worker->seats.items[i];
        reader_leave(&seat->changelog);
        reader_leave(&seat->source.reader);
        reader_leave(&seat->inbox.reader);
        seat_files_close(seat);
        gauge_close(&seat->gauge);
        shard_close(seat->shard);
        shard_state_close(seat->state);
        seat->table->seats.items[seat->index] = NULL;
        free(seat);
    }
    worker->must_reset |= worker->batch_bytes > 0;
    worker->seats.count = worker->seats_with_jobs.count = 0;
    worker->batch_records = worker->batch_bytes = 0;
    worker->batch_source_records = worker->batch_feed_records = 0;
    worker->batch_open = worker->uncheckpointed = worker->must_drop = false;
    worker->seats_due = true;
}

static bool add_seat(struct worker *worker, struct group_table *table, int32_t index,
                     struct error *err)
{
    struct shard_state *state =
        shard_state_open(worker->cache, table->table->name, index, worker->ticket, err);
    if (!state)
        return false;
    struct seat *seat = memory_alloc(sizeof *seat);
    *seat = (struct seat){worker, table, index, table->definition->anchors[index], .state = state};
    table->seats.items[index] = seat;
    LIST_PUSH(worker->seats, seat);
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
        const struct group_table *table = roster_find(worker, stored[i].table);
        size_t shard = (size_t)stored[i].index;
        if (table && !table->problem && shard < table->seats.count && !stored[i].copy.stale &&
            !seats_own_shard(worker, table, shard) && !mark_stale(worker, &stored[i], err))
            return false;
    }
    return true;
}

static bool add_seats(struct worker *worker, struct error *err)
{
    for (size_t i = 0; i < worker->tables.count; i++) {
        struct group_table *table = worker->tables.items[i];
        bool restorable = !table->problem || table->problem_of_source;
        for (size_t shard = 0; restorable && shard < table->seats.count; shard++)
            if (!table->seats.items[shard] && seats_own_shard(worker, table, shard) &&
                !add_seat(worker, table, (int32_t)shard, err))
                return false;
    }
    worker->seats_due = !mark_others_stale(worker, err);
    return !worker->seats_due;
}

/* Deals with what concerns only this table or this worker's memory, and passes the rest on. */
static bool absorb(struct seat *seat, const struct error *err)
{
    if (err->class == ERROR_TABLE)
        roster_set_problem(seat->worker, seat->table, err, true);
    seat->worker->must_drop |= err->class == ERROR_RETRY;
    return err->class == ERROR_TABLE || err->class == ERROR_RETRY;
}

static bool take_changelog(struct reader *reader, const struct delivery *deliveries, size_t count,
                           struct error *err)
{
    struct seat *seat = reader->owner;
    struct worker *worker = seat->worker;
    (void)count;
    worker->restored_records += deliveries->kind == DELIVERY_RECORD;
    bool accepted = restore_accept(&seat->restore, deliveries, err);
    if (!accepted || seat->restore.done)
        reader_pause(reader);
    if (accepted && seat->restore.done)
        seat->phase = SEAT_RESTORED;
    return accepted || absorb(seat, err);
}

static bool begin_restore(struct seat *seat, int64_t end, int64_t asked_ms, struct error *err)
{
    struct worker *worker = seat->worker;
    seat->restore =
        (struct restore){seat->state, &seat->table->changelog,
                         seat->index, end,
                         asked_ms,    .repaired = seat->table->definition->generation > 0};
    if (!restore_begin(&seat->restore, worker->setup.wall_ms(), err))
        return absorb(seat, err);
    seat->phase = seat->restore.done ? SEAT_RESTORED : SEAT_RESTORING;
    if (seat->restore.done)
        return true;
    seat->changelog =
        (struct reader){.take = take_changelog, .owner = seat, .offset = &seat->restore.offset};
    reader_join(&seat->changelog, &worker->streams, seat->table->changelog.info.name, seat->index);
    reader_start(&seat->changelog);
    return true;
}

static bool take_over(struct worker *worker, struct error *err)
{
    size_t count = 0;
    for (size_t i = 0; i < worker->seats.count; i++)
        count += worker->seats.items[i]->phase == SEAT_WAITING;
    if (count == 0)
        return true;
    struct seat **seats = arena_zeroed(&worker->scratch, count, sizeof *seats);
    struct partition_offset *inboxes = arena_zeroed(&worker->scratch, count, sizeof *inboxes);
    struct partition_offset *changelogs = arena_zeroed(&worker->scratch, count, sizeof *changelogs);
    struct partition_offset *sources = arena_zeroed(&worker->scratch, count, sizeof *sources);
    size_t source_count = 0;
    for (size_t i = 0, next = 0; i < worker->seats.count; i++) {
        struct seat *seat = worker->seats.items[i];
        if (seat->phase != SEAT_WAITING)
            continue;
        /* Every commit of a shard has an offset for its inbox, which no other shard shares. */
        inboxes[next] = (struct partition_offset){seat->table->inbox.info.name, seat->index, 0, ""};
        changelogs[next] =
            (struct partition_offset){seat->table->changelog.info.name, seat->index, 0, ""};
        if (flow_follows_topic(seat_flow(seat)))
            sources[source_count++] =
                (struct partition_offset){seat_topic(seat), seat->anchor.partition, 0, ""};
        seats[next++] = seat;
    }
    int64_t asked_ms = worker->setup.wall_ms();
    if (!CALL(worker, query_committed, inboxes, count, err) ||
        !CALL(worker, query_bounds, BOUND_NEWEST, changelogs, count, err) ||
        (source_count && !CALL(worker, query_bounds, BOUND_OLDEST, sources, source_count, err)) ||
        !agree_catch_up(worker, err))
        return false;
    for (size_t i = 0; i < count; i++) {
        int64_t oldest = flow_follows_topic(seat_flow(seats[i])) ? sources++->offset : 0;
        bool unknown = changelogs[i].offset == NO_OFFSET || oldest == NO_OFFSET;
        if (unknown && seats[i]->table->problem) {
            seats[i]->phase = SEAT_ABANDONED;
            continue;
        }
        if (unknown) {
            worker->survey_due = true;
            return error_set(err, ERROR_RETRY, "topic_unknown",
                             "the topics of table \"%s\" are not known to the broker",
                             seats[i]->table->table->name);
        }
        seats[i]->oldest_offset = oldest;
        if (!begin_restore(seats[i], changelogs[i].offset, asked_ms, err))
            return false;
    }
    return true;
}

static bool run_seat(struct seat *seat, struct error *err)
{
    struct worker *worker = seat->worker;
    struct group_table *table = seat->table;
    reader_leave(&seat->changelog);
    seat->shard = shard_open(
        &(struct shard_setup){
            .table = table->table,
            .definition = table->definition,
            .index = seat->index,
            .store = worker->setup.store,
            .state = seat->state,
            .control = worker->control,
            .registry = worker->setup.registry,
            .output = seat_output(seat),
            .feed_topics = worker->setup.dry_run ? NULL : table->feed_topics,
            .in_group = true,
            .dry_run = worker->setup.dry_run,
            .warned = &table->warned,
            .origin = &worker->setup.board->origin,
            .wall_ms = worker->setup.wall_ms,
        },
        err);
    if (!seat->shard && error_is(err, "definition_lost")) {
        /* A worker that stalled in its restore has read what its successor wrote. */
        struct error lost = *err;
        if (!agree_catch_up(worker, err))
            return false;
        return !agree_caught_up(worker) || absorb(seat, &lost);
    }
    if (!seat->shard)
        return absorb(seat, err);
    if (seat->shard->progress.commit == 0)
        seat->shard->progress.source_offset =
            seat->anchor.start ? seat->anchor.start : seat->oldest_offset;
    if (!flow_reads_files(seat_flow(seat)))
        expiry_review(seat->shard, seat->anchor);
    gauge_open(&seat->gauge, &table->tally, seat->shard, worker->now_ms);
    if (flow_reads_files(seat_flow(seat)) && !seat_files_open(seat, err))
        return absorb(seat, err);
    seat->finished = seat_reads_once(seat) && seat_source_ended(seat);
    seat->phase = SEAT_RUNNING;
    if (seat_check_once(seat))
        seat_start_inputs(seat);
    return true;
}

static void show_restore(struct worker *worker)
{
    int64_t left = 0;
    int shards = 0;
    for (size_t i = 0; i < worker->seats.count; i++) {
        const struct seat *seat = worker->seats.items[i];
        if (seat->phase == SEAT_RESTORING)
            left += MAX(seat->restore.end - seat->restore.offset, 0);
        shards += seat->phase == SEAT_RESTORING;
    }
    worker->setup.board->left_to_restore += left - worker->shown_left_to_restore;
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
static bool may_run(const struct seat *seat)
{
    const struct group_table *table = seat->table;
    return !table->problem && agree_caught_up(seat->worker) &&
           table->definition == control_definition(seat->worker->control, table->table->name) &&
           (!seat->worker->setup.once || table->ends.count == table->seats.count);
}

bool seats_tend(struct worker *worker, struct error *err)
{
    if (worker->assigned && worker->seats_due && !add_seats(worker, err))
        return false;
    if (!take_over(worker, err))
        return false;
    show_restore(worker);
    for (size_t i = 0; i < worker->seats.count && !worker->must_drop; i++) {
        struct seat *seat = worker->seats.items[i];
        if (seat->phase == SEAT_RESTORED && may_run(seat) && !run_seat(seat, err))
            return false;
        seat_wake_inputs(seat);
        if ((seat->source.gone || seat->inbox.gone) && !seat_explain_gone(seat, err))
            return false;
    }
    return true;
}
