#include "processor/fold/rank.h"

#include "base/hash.h"
#include "processor/fold/tracker.h"

/* One change on its way to a place. */
struct ranker {
    struct tracker *tracker;
    const struct change *change;
    const struct provenance *from;
    const struct producer *producer;
    struct evidence_of_rows rows;
    struct lane *lane; /* NULL if the key has had no record there. */
    struct ranking *ranking;
};

/* Returns the index for one more item, dropping the first if the array is full. */
static size_t make_room(void *items, size_t item_size, size_t *count, size_t count_max)
{
    if (*count == count_max)
        memmove(items, (char *)items + item_size, --*count * item_size);
    return (*count)++;
}

static struct lane *find_lane(struct tracker *tracker, int32_t number)
{
    for (size_t i = 0; i < tracker->lane_count; i++)
        if (tracker->lanes[i].number == number)
            return &tracker->lanes[i];
    return NULL;
}

/* Whether `time_ns` is over `margin_ns` before `other_ns`. Either may be NEVER. */
static bool is_long_before(int64_t time_ns, int64_t other_ns, int64_t margin_ns)
{
    return time_ns < other_ns && (uint64_t)other_ns - (uint64_t)time_ns > (uint64_t)margin_ns;
}

static struct position position_by_time(int64_t time_ns)
{
    return (struct position){{0, (uint64_t)MAX(time_ns, 0)}, 2, false};
}

static bool is_by_time(const struct position *position)
{
    return position->count == 2 && position->parts[0] == 0;
}

/* Whether the key's newest change came from this change's partition, and nothing has since. */
static bool is_lane_current(const struct ranker *ranker)
{
    return ranker->lane && place_compare(&ranker->lane->place, &ranker->tracker->highest) == 0;
}

/* Runs. An index counts among those that the tracker remembers. */

static uint64_t run_at(const struct tracker *tracker, size_t index)
{
    return tracker->highest.run - (tracker->run_count - 1 - index);
}

static void add_run(struct tracker *tracker, int64_t latest_ns)
{
    size_t count = tracker->run_count;
    tracker->servers[make_room(tracker->servers, sizeof *tracker->servers, &count, RUNS_MAX)] = 0;
    tracker->latest_ns[make_room(tracker->latest_ns, sizeof latest_ns, &tracker->run_count,
                                 RUNS_MAX)] = latest_ns;
}

static uint64_t start_run(struct tracker *tracker, int64_t time_ns)
{
    if (tracker->run_count == 0)
        add_run(tracker, NEVER);
    add_run(tracker, MAX(time_ns, tracker_latest_ns(tracker)));
    tracker->notes.transaction = 0;
    tracker->notes.loaded_ns = 0;
    return tracker->highest.run + 1;
}

/* The first run that has reached a time, or else the current one. */
static uint64_t run_at_time(const struct tracker *tracker, int64_t time_ns)
{
    for (size_t i = 0; i < tracker->run_count; i++)
        if (tracker->latest_ns[i] >= time_ns)
            return run_at(tracker, i);
    return tracker->highest.run;
}

static bool is_other_server(uint32_t a, uint32_t b)
{
    return a && b && a != b;
}

/* Whether a lower position with a later time is only a change that is late. A statement can begin
 * after one that commits later, so the time of a statement shows no failover near its position. But
 * none that begins after a snapshot was read commits before it. DMS's time of sending is later in
 * every redelivery, and its sequence never starts again. */
static bool may_be_late(const struct ranker *ranker, const struct position *position)
{
    const struct tracker *tracker = ranker->tracker;
    enum fit fit = ranker->rows.fit;
    int64_t loaded_ns = ranker->ranking->latest_ns;
    if (ranker->from->clock == TIME_OF_READING)
        return ranker->producer == &producers[PRODUCER_DMS];
    if (ranker->from->clock != TIME_OF_STATEMENT || fit == FIT_YES ||
        (tracker->streamed_ns < loaded_ns && loaded_ns < ranker->change->time_ns) ||
        is_long_before(tracker->streamed_ns, ranker->change->time_ns, STATEMENT_DOUBT_NS))
        return false;
    if (!ranker->producer->binlog)
        return fit == FIT_NO;
    uint64_t files_apart = tracker->highest.position.parts[0] - position->parts[0];
    return files_apart == 0 || (files_apart == 1 && fit == FIT_NO);
}

/* Whether a change that may be late may as well be from a binlog that was reset: its time and its
 * partition put it last, and it has no old image to say otherwise. */
static bool may_follow_reset(const struct ranker *ranker, const struct position *position)
{
    const struct place *highest = &ranker->tracker->highest;
    return ranker->producer->binlog && !ranker->change->old_image.size && !ranker->from->inserts &&
           position->parts[1] < highest->position.parts[1] && ranker->lane &&
           place_compare(&ranker->lane->place, highest) == 0;
}

/* Whether a higher position is only where a replica has a change that the key has had. Its last
 * transaction may have been cut short, so that is applied again, unless a snapshot has followed. */
static bool is_replicas_copy(const struct ranker *ranker, const struct position *position)
{
    const struct tracker *tracker = ranker->tracker;
    uint64_t transaction = ranker->from->transaction;
    if (!transaction || transaction > tracker->notes.transaction ||
        ranker->change->time_ns > tracker->streamed_ns ||
        position_compare(position, &tracker->highest.position) <= 0)
        return false;
    return transaction < tracker->notes.transaction ||
           (ranker->ranking->reread && position->parts[0] != tracker->highest.position.parts[0]);
}

/* The run of a change that no server's name sets apart from the current one. */
static uint64_t choose_run(struct ranker *ranker, const struct position *position)
{
    struct tracker *tracker = ranker->tracker;
    const struct provenance *from = ranker->from;
    int64_t time_ns = from->begun_ns ? from->begun_ns : ranker->change->time_ns;
    bool lower = position_compare(position, &tracker->highest.position) < 0;
    bool unseen = tracker->notes.transaction && from->transaction > tracker->notes.transaction;
    /* A log that has come back to a server goes on, while one that was reset starts again. */
    size_t first = tracker->run_count;
    while (first > 0 && (lower || !is_other_server(tracker->servers[first - 1], from->server)))
        first--;
    for (size_t i = first; i < tracker->run_count && !unseen; i++)
        if (tracker->latest_ns[i] >= time_ns && !is_other_server(tracker->servers[i], from->server))
            return run_at(tracker, i);
    ranker->ranking->failover = lower && (unseen || !may_be_late(ranker, position));
    if (ranker->ranking->failover)
        return start_run(tracker, time_ns);
    ranker->ranking->undecided = lower && may_follow_reset(ranker, position);
    return tracker->highest.run;
}

/* The run in which the change's server was at its time; or, failing that, was last. `*reached` says
 * which. Returns the count of runs if the server has had none. */
static size_t find_own_run(const struct ranker *ranker, bool *reached)
{
    const struct tracker *tracker = ranker->tracker;
    size_t found = tracker->run_count;
    *reached = false;
    for (size_t i = 0; i < tracker->run_count && !*reached; i++) {
        if (is_other_server(tracker->servers[i], ranker->from->server))
            continue;
        found = i;
        *reached = tracker->latest_ns[i] >= ranker->change->time_ns;
    }
    return found;
}

/* Whether a change from another server than the key's last is the newer of the two. Their positions
 * do not compare, which leaves the times, the old image and the order of arrival. */
static bool follows_other_server(struct ranker *ranker, bool redelivered)
{
    int64_t time_ns = ranker->change->time_ns;
    int64_t latest_ns = tracker_latest_ns(ranker->tracker);
    bool much_older = is_long_before(time_ns, latest_ns, CLOCK_DOUBT_NS);
    /* A snapshot's row names no server, and bears the time at which it was read. */
    if (time_ns > latest_ns || (time_ns > ranker->tracker->streamed_ns && is_lane_current(ranker)))
        return true;
    /* Arrival says nothing across partitions, so there only an old image can overrule the times.
     * That of an insert cannot, since any deleted key fits it. */
    if ((ranker->from->inserts || ranker->rows.fit != FIT_YES) && time_ns < latest_ns &&
        !is_lane_current(ranker))
        return false;
    bool fits_anyway = ranker->from->inserts || ranker->tracker->notes.tombstone_run;
    if (redelivered && (much_older || ranker->rows.fit != FIT_YES || fits_anyway))
        return false;
    if (ranker->rows.fit == FIT_YES)
        ranker->ranking->undecided = much_older && ranker->from->clock == TIME_OF_COMMIT;
    else if (ranker->rows.fit == FIT_NO)
        ranker->ranking->undecided = time_ns == latest_ns;
    else
        ranker->ranking->undecided = time_ns < latest_ns && !much_older;
    return ranker->ranking->undecided || ranker->rows.fit == FIT_YES || time_ns == latest_ns;
}

static void place_among_servers(struct ranker *ranker, struct place *place)
{
    struct tracker *tracker = ranker->tracker;
    int64_t time_ns = ranker->change->time_ns;
    bool reached;
    size_t own = find_own_run(ranker, &reached);
    if (follows_other_server(ranker, reached)) {
        ranker->ranking->failover =
            position_compare(&place->position, &tracker->highest.position) < 0;
        place->run = start_run(tracker, time_ns);
    } else if (own < tracker->run_count) {
        place->run = run_at(tracker, own);
    } else {
        *place =
            (struct place){run_at_time(tracker, time_ns), position_by_time(time_ns), TIER_TRAILING};
    }
}

/* PostgreSQL's positions. */

static void remember_snapshot(struct tracker *tracker, uint64_t lsn)
{
    for (size_t i = 0; i < tracker->snapshot_count; i++)
        if (tracker->snapshots[i].lsn == lsn)
            return;
    size_t i = make_room(tracker->snapshots, sizeof *tracker->snapshots, &tracker->snapshot_count,
                         SNAPSHOTS_MAX);
    tracker->snapshots[i] = (struct snapshot){lsn, tracker->streamed_ns};
}

/* The first transaction after a snapshot may have begun before it, at a lower LSN, and yet follows
 * it. When that transaction is redelivered, it must not follow snapshots taken since. */
static void complete_position(struct ranker *ranker, struct position *position)
{
    struct tracker *tracker = ranker->tracker;
    if (ranker->change->snapshot || ranker->from->incremental)
        remember_snapshot(tracker, position->parts[0]);
    else
        for (size_t i = 0; i < tracker->snapshot_count; i++)
            if (tracker->snapshots[i].streamed_ns < ranker->change->time_ns)
                position->parts[0] = MAX(position->parts[0], tracker->snapshots[i].lsn);
}

/* An incremental snapshot's row has only the last commit. It follows what its partition has brought
 * since that commit, and precedes the rest. So does a row that was stored at (commit, commit). */
static void place_around_chunk(const struct ranker *ranker, struct position *position)
{
    const struct position *last = ranker->lane ? &ranker->lane->place.position : NULL;
    if (last && position_shares(last, position, 1) && position_compare(position, last) < 0 &&
        (ranker->from->incremental || last->parts[1] == last->parts[0]))
        *position = *last;
}

/* Ties. */

/* Whether the change is among those that were seen of its commit. If not, it now is. */
static bool was_seen(struct ranker *ranker, bool same_commit)
{
    struct tracker *tracker = ranker->tracker;
    const struct position *position = &ranker->change->position;
    struct slice parts = {(const char *)position->parts, position->count * sizeof *position->parts};
    uint32_t hash = (uint32_t)hash_bytes(parts) + ranker->change->kind;
    if (!same_commit)
        tracker->notes.seen_count = 0;
    for (size_t i = 0; i < tracker->notes.seen_count; i++)
        if (tracker->seen[i] == hash)
            return true;
    if (tracker->notes.seen_count < SEEN_MAX)
        tracker->seen[tracker->notes.seen_count++] = hash;
    return false;
}

/* Where the ordered parts of two positions tie, a change follows the one before it in its
 * partition. One that the other parts would put earlier goes beyond all that they can say, so a
 * redelivery, which is placed in the same way, leaves the same change last. */
static void follow_partition(struct ranker *ranker, struct place *place)
{
    size_t count = ranker->producer->ordered_parts;
    const struct place *last = ranker->lane ? &ranker->lane->place : NULL;
    bool ties = last && last->run == place->run &&
                position_shares(&last->position, &place->position, count);
    if (ranker->producer->rest_identifies && was_seen(ranker, ties))
        ranker->ranking->verdict = RANK_REPEAT;
    if (!ties || ranker->change->snapshot)
        return;
    int order = position_compare(&place->position, &last->position);
    if (order > 0 || (order == 0 && last->tier != TIER_TRAILING))
        return;
    bool lifted = last->position.parts[count] == UINT64_MAX;
    place->position.parts[count] = UINT64_MAX;
    place->position.count = (uint8_t)(count + 1);
    place->tier = lifted ? MAX(place->tier, last->tier) : place->tier;
}

/* The three kinds of change. */

/* Ranks that were given without a position or a time leave no room between them. */
static void leave_unplaced_ranks(struct tracker *tracker)
{
    if (tracker->highest.position.count == 0 && tracker->streamed_ns != NEVER)
        tracker->notes.unplaced_ns = tracker->streamed_ns;
}

/* Where loads are sent apart, only the times of sending say which changes a load has in it. */
static uint64_t run_beside_load(const struct ranker *ranker)
{
    const struct tracker *tracker = ranker->tracker;
    return tracker->highest.run -
           is_long_before(ranker->from->sent_ns, tracker->notes.loaded_ns, CLOCK_DOUBT_NS);
}

static struct place place_by_position(struct ranker *ranker)
{
    struct tracker *tracker = ranker->tracker;
    const struct change *change = ranker->change;
    struct place place = {tracker->highest.run, change->position,
                          change->leads ? TIER_LEADING : TIER_USUAL};
    if (place.position.partial)
        complete_position(ranker, &place.position);
    if (ranker->producer == &producers[PRODUCER_POSTGRESQL] && !change->snapshot)
        place_around_chunk(ranker, &place.position);
    uint32_t server = tracker->run_count ? tracker->servers[tracker->run_count - 1] : 0;
    if (ranker->from->clock == TIME_OF_COMMIT && ranker->producer->steady) {
        leave_unplaced_ranks(tracker);
        if (change->time_ns < tracker->notes.unplaced_ns)
            ranker->ranking->verdict = RANK_REPEAT;
    } else if (is_other_server(server, ranker->from->server)) {
        place_among_servers(ranker, &place);
    } else if (is_replicas_copy(ranker, &place.position)) {
        place.position = position_by_time(change->time_ns);
        ranker->ranking->verdict = RANK_REPEAT;
    } else if (tracker->notes.loaded_ns && run_beside_load(ranker) < place.run) {
        place.run--;
    } else if (!ranker->producer->steady) {
        uint64_t run = choose_run(ranker, &place.position);
        place.run = tracker->notes.loaded_ns ? MAX(run, place.run) : run;
    }
    if (ranker->producer->ordered_parts && !is_by_time(&place.position))
        follow_partition(ranker, &place);
    return place;
}

static struct place after_all(const struct tracker *tracker)
{
    return (struct place){tracker->highest.run, tracker->highest.position, TIER_TRAILING};
}

/* Whether a change with an earlier time than its key has reached is truly the older. */
static bool is_stale(const struct ranker *ranker)
{
    if (ranker->from->clock == TIME_OF_COMMIT)
        return true;
    if (ranker->rows.fit != FIT_UNKNOWN)
        return ranker->rows.fit == FIT_NO;
    return ranker->from->clock == TIME_OF_EITHER &&
           is_long_before(ranker->change->time_ns, ranker->tracker->streamed_ns, CLOCK_DOUBT_NS);
}

static struct place place_by_time(struct ranker *ranker)
{
    struct tracker *tracker = ranker->tracker;
    int64_t time_ns = ranker->change->time_ns;
    struct place place = {tracker->notes.loaded_ns ? run_beside_load(ranker) : tracker->highest.run,
                          position_by_time(time_ns), TIER_TRAILING};
    place.position.parts[1] += ranker->from->ordinal;
    if (ranker->from->clock == TIME_OF_READING)
        return place.run < tracker->highest.run ? place : after_all(tracker);
    leave_unplaced_ranks(tracker);
    bool behind = position_compare(&place.position, &tracker->highest.position) < 0;
    bool earlier = time_ns < tracker->streamed_ns ||
                   (time_ns == tracker->streamed_ns && ranker->from->ordinal && behind);
    if (earlier && is_stale(ranker)) {
        if (time_ns <= tracker->notes.unplaced_ns)
            ranker->ranking->verdict = RANK_REPEAT;
        return place;
    }
    if (earlier)
        tracker->notes.unplaced_ns = tracker->streamed_ns;
    return behind && place.run == tracker->highest.run ? after_all(tracker) : place;
}

/* A snapshot row without a position replaces the changes that were made before it was sent. */
static struct place place_load(struct ranker *ranker)
{
    struct tracker *tracker = ranker->tracker;
    const struct change *change = ranker->change;
    int64_t sent_ns = ranker->from->sent_ns ? ranker->from->sent_ns : change->time_ns;
    int64_t changed_ns = MAX(tracker_latest_ns(tracker), tracker->notes.sent_ns);
    /* Maxwell's times are whole seconds. Within one, the partition's order holds. */
    bool follows = sent_ns > changed_ns || (sent_ns == changed_ns && is_lane_current(ranker));
    if (!ranker->producer->loads_apart)
        return tracker->highest.position.count == 0 || follows
                   ? after_all(tracker)
                   : (struct place){.tier = TIER_TRAILING};
    if (tracker->run_count && !is_long_before(changed_ns, sent_ns, CLOCK_DOUBT_NS))
        return (struct place){run_at_time(tracker, sent_ns), .tier = TIER_LEADING};
    uint64_t run = start_run(tracker, sent_ns);
    tracker->notes.loaded_ns = sent_ns;
    return (struct place){run, .tier = TIER_LEADING};
}

static struct place choose_place(struct ranker *ranker)
{
    const struct change *change = ranker->change;
    if (change->position.count)
        return place_by_position(ranker);
    if (change->snapshot)
        return place_load(ranker);
    if (!change->tombstone)
        return place_by_time(ranker);
    struct place place = ranker->lane ? ranker->lane->place : ranker->tracker->highest;
    place.tier = TIER_TRAILING;
    return place;
}

/* A bare tombstone has no position, so a redelivery that starts with one deletes the newest row.
 * The old change that the same run of the connector sends next gives that away. From there the
 * partition's order holds, and brings the row back, until the log goes on. */
static bool follows_tombstone(struct ranker *ranker, const struct place *place)
{
    struct tracker *tracker = ranker->tracker;
    uint64_t *noted = &tracker->notes.tombstone_run;
    bool old = place_compare(place, &tracker->highest) < 0;
    if (ranker->change->tombstone) {
        if (!old && *noted != REDELIVERING)
            *noted = ranker->from->task_run;
        return false;
    }
    if (!old)
        *noted = 0;
    if ((*noted != ranker->from->task_run && *noted != REDELIVERING) || !is_lane_current(ranker))
        return false;
    *noted = REDELIVERING;
    return true;
}

/* After a copy of the key's last change, a bare tombstone must follow the original too. That may
 * have a higher position, from another server, and a snapshot's row may follow it. */
static bool has_caught_up(const struct ranker *ranker)
{
    return ranker->from->task_run && !ranker->change->tombstone &&
           ranker->tracker->lane_count == 1 &&
           ranker->change->time_ns >= ranker->tracker->streamed_ns;
}

static void remember_change(struct ranker *ranker, const struct place *place)
{
    struct tracker *tracker = ranker->tracker;
    const struct change *change = ranker->change;
    if (tracker->run_count == 0)
        add_run(tracker, NEVER);
    size_t current = tracker->run_count - 1;
    /* A bootstrap is ahead of the binlog, so its time must not hide that the binlog is another. Nor
     * must that of the delete, from no producer, which closes a key that it lacks. */
    bool closes = !ranker->from->producer && tracker->servers[current];
    if (change->position.count == 0 && (closes || (change->snapshot && ranker->producer->binlog))) {
        tracker->notes.sent_ns = MAX(tracker->notes.sent_ns, change->time_ns);
        return;
    }
    tracker->latest_ns[current] = MAX(tracker->latest_ns[current], change->time_ns);
    if (change->snapshot)
        return;
    if (!ranker->from->incremental)
        tracker->streamed_ns = MAX(tracker->streamed_ns, change->time_ns);
    if (ranker->producer->loads_apart)
        tracker->notes.sent_ns = MAX(tracker->notes.sent_ns, ranker->from->sent_ns);
    if (ranker->from->server && place->run == tracker->highest.run &&
        !is_by_time(&place->position)) {
        tracker->servers[current] = ranker->from->server;
        /* An older change's number would make those between it and the newest look unseen. */
        if (ranker->ranking->newest)
            tracker->notes.transaction = MAX(tracker->notes.transaction, ranker->from->transaction);
    }
}

/* While a unique key is deferred, a row can move onto a key before the row that is there leaves.
 * That row's delete removes nothing, and the transaction cannot be folded a second time. */
static void judge_shift(struct ranker *ranker)
{
    struct tracker *tracker = ranker->tracker;
    if (ranker->rows.names_displaced && ranker->ranking->newest) {
        tracker->notes.shifted_ns = ranker->change->time_ns;
        ranker->ranking->verdict = RANK_VOID;
    } else if (ranker->rows.names_displaced && ranker->change->time_ns < tracker->streamed_ns) {
        ranker->ranking->verdict = RANK_VOID;
    } else if (tracker->notes.shifted_ns && tracker->notes.shifted_ns == ranker->change->time_ns &&
               (!ranker->ranking->newest ||
                (ranker->ranking->tied && ranker->change->kind == CHANGE_DELETE))) {
        ranker->ranking->verdict = RANK_REPEAT;
    }
}

/* If that delete was read first, from another partition, the insert goes after it instead. */
static void follow_displaced(struct ranker *ranker, struct place *place)
{
    if (!ranker->rows.displaces_departed ||
        ranker->change->time_ns < ranker->tracker->streamed_ns ||
        place_compare(place, &ranker->tracker->highest) >= 0)
        return;
    *place = after_all(ranker->tracker);
    ranker->tracker->notes.shifted_ns = ranker->change->time_ns;
}

static void rank_in(struct ranker *ranker, uint64_t arrival, struct buffer *rank)
{
    struct tracker *tracker = ranker->tracker;
    const struct change *change = ranker->change;
    struct ranking *ranking = ranker->ranking;
    struct lane *lane = ranker->lane = find_lane(tracker, change->lane);
    ranking->latest_ns = tracker_latest_ns(tracker);
    if (ranker->producer->binlog && tracker->notes.sent_ns)
        ranking->latest_ns = MAX(ranking->latest_ns, tracker->notes.sent_ns);
    if (change->tombstone && lane && lane->deleted) {
        ranking->verdict = RANK_VOID;
        return;
    }
    ranking->reread = tracker->streamed_ns != NEVER && tracker->streamed_ns < ranking->latest_ns;
    ranking->caught_up = change->time_ns >= tracker->streamed_ns;
    struct place place = choose_place(ranker);
    ranking->reapplied = ranker->from->task_run && follows_tombstone(ranker, &place);
    if (ranking->reapplied) {
        place = after_all(tracker);
        ranking->verdict = RANKED;
    }
    follow_displaced(ranker, &place);
    if (change->yields && place_compare(&(struct place){place.run, place.position, TIER_USUAL},
                                        &tracker->highest) == 0) {
        ranking->verdict = RANK_VOID;
        return;
    }
    int order = place_compare(&place, &tracker->highest);
    ranking->newest = order >= 0;
    ranking->tied = order == 0 && change->position.count;
    ranking->resnapshot = change->snapshot && order > 0 && tracker->highest.position.count;
    judge_shift(ranker);
    if (ranking->verdict == RANK_REPEAT) {
        /* Its tombstone, if it has one, is as void. */
        if (lane)
            lane->deleted = change->kind == CHANGE_DELETE;
        return;
    }
    if (ranking->newest)
        tracker->highest = place;
    if (change->enveloped && !change->tombstone && !ranking->reapplied &&
        (change->position.count || ranking->newest))
        remember_change(ranker, &place);
    if (!lane)
        lane =
            &tracker
                 ->lanes[make_room(tracker->lanes, sizeof *lane, &tracker->lane_count, LANES_MAX)];
    *lane = (struct lane){change->lane, change->kind == CHANGE_DELETE,
                          has_caught_up(ranker) ? tracker->highest : place};

    size_t start = rank->size;
    place_pack(rank, &place);
    ranking->tie_size = rank->size - start;
    pack_ordered(rank, arrival);
}

bool rank_change(struct slice memory, const struct change *change, struct evidence_of_rows evidence,
                 uint64_t arrival, struct buffer *new_memory, struct buffer *rank,
                 struct ranking *ranking)
{
    static const struct producer no_producer;
    const struct provenance *from = &change->provenance;
    struct tracker tracker;
    bool sound = tracker_load(&tracker, memory, change->origin.flow, new_memory);
    *ranking = (struct ranking){0};
    struct ranker ranker = {&tracker, change,
                            from,     from->producer ? from->producer : &no_producer,
                            evidence, .ranking = ranking};
    rank_in(&ranker, arrival, rank);
    tracker_save(new_memory, &tracker, change->origin.flow);
    return sound;
}

struct position rank_position(struct slice rank)
{
    struct unpacker in = {.rest = rank};
    struct place place;
    place_unpack(&in, &place);
    return is_by_time(&place.position) ? (struct position){0} : place.position;
}

bool rank_trails(struct slice rank)
{
    struct unpacker in = {.rest = rank};
    struct place place;
    place_unpack(&in, &place);
    return place.tier == TIER_TRAILING;
}

uint64_t rank_arrival(struct slice rank)
{
    struct unpacker in = {.rest = rank};
    struct place place;
    place_unpack(&in, &place);
    return unpack_ordered(&in);
}
