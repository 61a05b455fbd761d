#include "processor/apply/rank.h"

/* A key remembers this many of each, forgetting the oldest. What is older than the oldest run or
 * snapshot then ranks within the oldest one kept, which is still before the current one. */
#define RUNS_MAX 32
#define SNAPSHOTS_MAX 8
#define LANES_MAX 8

#define NEVER INT64_MIN

enum tier {
    TIER_LEADING,
    TIER_USUAL,
    TIER_TRAILING,
};

struct place {
    uint64_t run;
    struct position position;
    enum tier tier;
};

/* A row of an initial snapshot, and the latest streamed commit time that the key had seen before.
 */
struct snapshot {
    uint64_t lsn;
    int64_t streamed_ns;
};

/* The key's last record in one lane. */
struct lane {
    int32_t number;
    bool deleted;
    struct place place;
};

/* What one flow has brought for one key. */
struct tracker {
    struct place highest; /* Its run is the current one. */
    int64_t streamed_ns;
    size_t run_count, snapshot_count, lane_count;
    int64_t latest_ns[RUNS_MAX]; /* By run; the last is the current one's. */
    struct snapshot snapshots[SNAPSHOTS_MAX];
    struct lane lanes[LANES_MAX];
};

static int place_compare(const struct place *a, const struct place *b)
{
    if (a->run != b->run)
        return a->run < b->run ? -1 : 1;
    int order = position_compare(&a->position, &b->position);
    return order ? order : (int)a->tier - (int)b->tier;
}

static void place_pack(struct buffer *out, const struct place *place)
{
    pack_ordered(out, place->run);
    position_pack(out, &place->position);
    buffer_append_byte(out, place->tier);
}

static void place_unpack(struct unpacker *in, struct place *place)
{
    place->run = unpack_ordered(in);
    position_unpack(in, &place->position);
    place->tier = (enum tier)unpack_byte(in);
}

static int64_t latest_time(const struct tracker *tracker)
{
    return tracker->run_count ? tracker->latest_ns[tracker->run_count - 1] : NEVER;
}

/* What usually equals a neighbour is packed as its difference from that, or as a bit. */
static void tracker_pack(struct buffer *out, const struct tracker *tracker)
{
    place_pack(out, &tracker->highest);
    pack_varint(out, tracker->run_count);
    for (size_t i = 0; i < tracker->run_count; i++)
        pack_signed(out, tracker->latest_ns[i]);
    pack_varint(out, (uint64_t)latest_time(tracker) - (uint64_t)tracker->streamed_ns);
    pack_varint(out, tracker->snapshot_count);
    for (size_t i = 0; i < tracker->snapshot_count; i++) {
        pack_varint(out, tracker->snapshots[i].lsn);
        pack_varint(out, (uint64_t)tracker->snapshots[i].streamed_ns - (uint64_t)NEVER);
    }
    pack_varint(out, tracker->lane_count);
    for (size_t i = 0; i < tracker->lane_count; i++) {
        const struct lane *lane = &tracker->lanes[i];
        bool apart = place_compare(&lane->place, &tracker->highest) != 0;
        pack_varint(out, (uint64_t)lane->number << 2 | (unsigned)apart << 1 | lane->deleted);
        if (apart)
            place_pack(out, &lane->place);
    }
}

static size_t unpack_count(struct unpacker *in, size_t count_max)
{
    uint64_t count = unpack_varint(in);
    in->failed |= count > count_max;
    return in->failed ? 0 : count;
}

static void tracker_unpack(struct unpacker *in, struct tracker *tracker)
{
    place_unpack(in, &tracker->highest);
    tracker->run_count = unpack_count(in, RUNS_MAX);
    for (size_t i = 0; i < tracker->run_count; i++)
        tracker->latest_ns[i] = unpack_signed(in);
    tracker->streamed_ns = (int64_t)((uint64_t)latest_time(tracker) - unpack_varint(in));
    tracker->snapshot_count = unpack_count(in, SNAPSHOTS_MAX);
    for (size_t i = 0; i < tracker->snapshot_count; i++) {
        tracker->snapshots[i].lsn = unpack_varint(in);
        tracker->snapshots[i].streamed_ns = (int64_t)(unpack_varint(in) + (uint64_t)NEVER);
    }
    tracker->lane_count = unpack_count(in, LANES_MAX);
    for (size_t i = 0; i < tracker->lane_count; i++) {
        uint64_t tag = unpack_varint(in);
        tracker->lanes[i] = (struct lane){(int32_t)(tag >> 2), tag & 1, tracker->highest};
        if (tag & 2)
            place_unpack(in, &tracker->lanes[i].place);
    }
}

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

static void remember_snapshot(struct tracker *tracker, uint64_t lsn)
{
    for (size_t i = 0; i < tracker->snapshot_count; i++)
        if (tracker->snapshots[i].lsn == lsn)
            return;
    size_t i = make_room(tracker->snapshots, sizeof *tracker->snapshots, &tracker->snapshot_count,
                         SNAPSHOTS_MAX);
    tracker->snapshots[i] = (struct snapshot){lsn, tracker->streamed_ns};
}

/* PostgreSQL's first transaction after a snapshot may have begun before it, at a lower LSN, and yet
 * follows it. When that transaction is redelivered, it must not follow snapshots taken since. */
static struct position whole_position(struct tracker *tracker, const struct change *change)
{
    struct position position = change->position;
    if (position.partial && change->snapshot)
        remember_snapshot(tracker, position.parts[0]);
    else if (position.partial)
        for (size_t i = 0; i < tracker->snapshot_count; i++)
            if (tracker->snapshots[i].streamed_ns < change->time_ns)
                position.parts[0] = MAX(position.parts[0], tracker->snapshots[i].lsn);
    return position;
}

static uint64_t choose_run(struct tracker *tracker, const struct position *position,
                           int64_t time_ns, struct ranking *ranking)
{
    for (size_t i = 0; i < tracker->run_count; i++)
        if (tracker->latest_ns[i] >= time_ns)
            return tracker->highest.run - (tracker->run_count - 1 - i);
    ranking->failover = position_compare(position, &tracker->highest.position) < 0;
    if (ranking->failover)
        tracker->latest_ns[make_room(tracker->latest_ns, sizeof time_ns, &tracker->run_count,
                                     RUNS_MAX)] = time_ns;
    return tracker->highest.run + ranking->failover;
}

static void remember_time(struct tracker *tracker, const struct change *change)
{
    int64_t latest_ns = MAX(latest_time(tracker), change->time_ns);
    tracker->run_count = MAX(tracker->run_count, 1);
    tracker->latest_ns[tracker->run_count - 1] = latest_ns;
    if (!change->snapshot)
        tracker->streamed_ns = MAX(tracker->streamed_ns, change->time_ns);
}

static struct place choose_place(struct tracker *tracker, const struct change *change,
                                 const struct lane *lane, struct ranking *ranking)
{
    if (change->position.count == 0) {
        /* A load that precedes its key's changes, even if they have no position either. */
        if (change->snapshot && change->leads)
            return (struct place){.tier = TIER_LEADING};
        if (change->snapshot && tracker->highest.position.count)
            return (struct place){.tier = TIER_TRAILING};
        struct place place = change->tombstone && lane ? lane->place : tracker->highest;
        place.tier = TIER_TRAILING;
        return place;
    }
    struct place place = {.position = whole_position(tracker, change),
                          .tier = change->leads ? TIER_LEADING : TIER_USUAL};
    place.run = change->steady ? tracker->highest.run
                               : choose_run(tracker, &place.position, change->time_ns, ranking);
    return place;
}

static void rank_in(struct tracker *tracker, const struct change *change, uint64_t arrival,
                    struct buffer *rank, struct ranking *ranking)
{
    struct lane *lane = find_lane(tracker, change->lane);
    if (change->tombstone && lane && lane->deleted) {
        ranking->dropped = true;
        return;
    }
    struct place place = choose_place(tracker, change, lane, ranking);
    if (change->yields && place_compare(&(struct place){place.run, place.position, TIER_USUAL},
                                        &tracker->highest) == 0) {
        ranking->dropped = true;
        return;
    }
    int order = place_compare(&place, &tracker->highest);
    ranking->newest = order >= 0;
    ranking->resnapshot = change->snapshot && order > 0 && tracker->highest.position.count;
    if (ranking->newest)
        tracker->highest = place;
    if (change->enveloped && !change->tombstone && (change->position.count || ranking->newest))
        remember_time(tracker, change);
    ranking->latest_ns = MAX(latest_time(tracker), change->time_ns);

    if (!lane)
        lane =
            &tracker
                 ->lanes[make_room(tracker->lanes, sizeof *lane, &tracker->lane_count, LANES_MAX)];
    *lane = (struct lane){change->lane, change->kind == CHANGE_DELETE, place};

    size_t start = rank->size;
    place_pack(rank, &place);
    ranking->tie_size = rank->size - start;
    pack_ordered(rank, arrival);
}

/* The memory is a tracker for each flow that has brought the key, each after its flow's number. */
bool rank_change(struct slice memory, const struct change *change, uint64_t arrival,
                 struct buffer *new_memory, struct buffer *rank, struct ranking *ranking)
{
    struct tracker tracker;
    tracker.highest = (struct place){0};
    tracker.streamed_ns = NEVER;
    tracker.run_count = tracker.snapshot_count = tracker.lane_count = 0;

    struct unpacker in = {.rest = memory};
    while (in.rest.data && in.rest.size && !in.failed) {
        struct slice start = in.rest;
        struct tracker other;
        bool ours = unpack_varint(&in) == change->origin.flow;
        tracker_unpack(&in, ours ? &tracker : &other);
        if (!ours)
            buffer_append(new_memory, (struct slice){start.data, start.size - in.rest.size});
    }
    *ranking = (struct ranking){0};
    rank_in(&tracker, change, arrival, rank, ranking);
    pack_varint(new_memory, change->origin.flow);
    tracker_pack(new_memory, &tracker);
    return !in.failed;
}

struct position rank_position(struct slice rank)
{
    struct unpacker in = {.rest = rank};
    struct place place;
    place_unpack(&in, &place);
    return place.position;
}

uint64_t rank_arrival(struct slice rank)
{
    struct unpacker in = {.rest = rank};
    struct place place;
    place_unpack(&in, &place);
    return unpack_ordered(&in);
}
