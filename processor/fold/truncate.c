#include "processor/fold/truncate.h"

#include <stdlib.h>

#include "processor/fold/rank.h"

#define CLOCK_DOUBT_MS (CLOCK_DOUBT_NS / 1000000)
#define CLOCK_STEP_MS 3000 /* A clock can be set back this far, and no failover is so quick. */
#define STATEMENT_DOUBT_MS (STATEMENT_DOUBT_NS / 1000000)
/* A binlog's times are whole seconds. */
#define BINLOG_TICK_MS 1000

#define TRUNCATE_BY_LOG 1U
#define TRUNCATE_PARTIAL_POSITION 2U
#define TRUNCATE_WITHDRAWN 4U
#define TRUNCATE_HAS_PROVENANCE 64U
#define TRUNCATE_SCOPED 32U
#define TRUNCATE_HAS_TRANSACTION 128U
#define TRUNCATE_IN_BINLOG 256U

bool truncates_have(const struct truncates *truncates, const struct change *change)
{
    for (size_t i = 0; change->position.count && i < truncates->count; i++) {
        const struct truncate *known = &truncates->items[i];
        bool same_gtid = known->transaction && known->server == change->provenance.server &&
                         known->transaction == change->provenance.transaction;
        if (!known->withdrawn && known->origin.flow == change->origin.flow &&
            (known->scope.source == 0 || known->scope.source == change->source) &&
            (same_gtid || position_compare(&known->position, &change->position) == 0) &&
            stamp_compare(known->stamp, change->stamp) == 0)
            return true;
    }
    return false;
}

void truncate_pack(struct buffer *out, const struct change *change)
{
    const struct provenance *from = &change->provenance;
    pack_varint(out, (change->by_log ? TRUNCATE_BY_LOG : 0) |
                         (from->producer ? TRUNCATE_HAS_PROVENANCE : 0) |
                         (from->producer && from->producer->binlog ? TRUNCATE_IN_BINLOG : 0) |
                         (change->scope.source ? TRUNCATE_SCOPED : 0) |
                         (from->transaction ? TRUNCATE_HAS_TRANSACTION : 0) |
                         (change->position.partial ? TRUNCATE_PARTIAL_POSITION : 0));
    stamp_pack(out, change->stamp);
    position_pack(out, &change->position);
    pack_signed(out, change->time_ns / 1000000);
    origin_pack(out, change->origin);
    if (from->producer) {
        pack_varint(out, from->clock);
        pack_varint(out, from->server);
        pack_signed(out, from->sent_ns / 1000000);
    }
    if (change->scope.source) {
        pack_varint(out, change->scope.source);
        pack_varint(out, change->scope.nameless_flows);
    }
    if (from->transaction)
        pack_varint(out, from->transaction);
}

void truncate_withdraw(struct buffer *packed)
{
    packed->data[0] = (char)((unsigned char)packed->data[0] | TRUNCATE_WITHDRAWN);
}

bool truncates_add(struct truncates *truncates, struct slice packed)
{
    struct unpacker in = {.rest = arena_copy(&truncates->arena, packed)};
    uint64_t flags = unpack_varint(&in);
    struct truncate truncate = {.by_log = flags & TRUNCATE_BY_LOG, .stamp = stamp_unpack(&in)};
    position_unpack(&in, &truncate.position);
    truncate.position.partial = flags & TRUNCATE_PARTIAL_POSITION;
    truncate.in_binlog = flags & TRUNCATE_IN_BINLOG;
    truncate.time_ms = unpack_signed(&in);
    truncate.origin = origin_unpack(&in);
    if (flags & TRUNCATE_HAS_PROVENANCE) {
        truncate.clock = (enum clock_kind)unpack_varint(&in);
        truncate.server = (uint32_t)unpack_varint(&in);
        truncate.sent_ms = unpack_signed(&in);
    }
    truncate.ended_ms = truncate.clock == TIME_OF_COMMIT ? truncate.time_ms
                                                         : MAX(truncate.sent_ms, truncate.time_ms);
    if (flags & TRUNCATE_SCOPED) {
        truncate.scope.source = (uint32_t)unpack_varint(&in);
        truncate.scope.nameless_flows = unpack_varint(&in);
    }
    if (flags & TRUNCATE_HAS_TRANSACTION)
        truncate.transaction = unpack_varint(&in);
    if (in.failed)
        return false;
    truncate.withdrawn = flags & TRUNCATE_WITHDRAWN;
    LIST_PUSH(*truncates, truncate);
    if (truncate.withdrawn)
        return true;
    if (slice_compare(truncate.stamp.sort, truncates->highest_stamp) > 0)
        truncates->highest_stamp = truncate.stamp.sort;
    int64_t doubt_ms = truncate.clock == TIME_OF_STATEMENT ? STATEMENT_DOUBT_MS : CLOCK_DOUBT_MS;
    int64_t reach_ms = truncate.time_ms ? truncate.ended_ms + doubt_ms : INT64_MAX;
    if (truncate.by_log)
        truncates->latest_ms = MAX(truncates->latest_ms, reach_ms);
    return true;
}

bool truncates_load(void *truncates, struct slice name, struct slice packed, struct error *err)
{
    (void)name;
    return truncates_add(truncates, packed) || error_damaged(err, "truncate");
}

void truncates_free(struct truncates *truncates)
{
    free(truncates->items);
    arena_free(&truncates->arena);
    *truncates = (struct truncates){0};
}

static int compare_numbers(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

/* 0 where the entry's position is absent or from another server. */
static int compare_positions(const struct truncate *truncate, const struct entry *entry,
                             const struct position *position)
{
    if (truncate->position.count == 0 || position->count == 0 ||
        (truncate->server && entry->server && truncate->server != entry->server))
        return 0;
    /* A replica has the same transactions at other positions. */
    if (truncate->transaction && entry->transaction && truncate->transaction != entry->transaction)
        return compare_numbers(truncate->transaction, entry->transaction);
    if (!truncate->position.partial && !(entry->flags & ENTRY_PARTIAL_POSITION))
        return position_compare(&truncate->position, position);
    /* A snapshot precedes what is streamed after it, even from a transaction begun before. */
    if (position->parts[1] == 0 && truncate->position.partial && entry->time_ms &&
        truncate->time_ms > entry->time_ms)
        return 1;
    return compare_numbers(position_lsn(&truncate->position), position_lsn(position));
}

/* Whether a truncate that is a statement may have waited for the entry, or the entry for it. */
static bool may_have_waited(const struct truncate *truncate, const struct entry *entry,
                            const struct position *position)
{
    uint64_t ours = truncate->position.parts[0], theirs = position->parts[0];
    return truncate->clock == TIME_OF_STATEMENT && truncate->position.count && position->count &&
           truncate->server == entry->server && MAX(ours, theirs) - MIN(ours, theirs) <= 1 &&
           !rank_trails(entry_log(entry));
}

/* What the two times say, if they are further apart than the doubt. Otherwise 0. */
static int compare_times(const struct truncate *truncate, const struct entry *entry,
                         int64_t doubt_ms)
{
    if (entry->time_ms == 0 || truncate->time_ms == 0)
        return 0;
    return (truncate->time_ms - entry->time_ms > doubt_ms) -
           (entry->time_ms - truncate->ended_ms > doubt_ms);
}

/* A snapshot's row names no server, so its position may be in another's log. But it precedes a
 * truncate that began after it was read, and follows one that was sent before. Otherwise 0. */
static int compare_with_reading(const struct truncate *truncate, const struct entry *entry)
{
    if (!truncate->server || entry->server || !entry->time_ms || !truncate->time_ms)
        return 0;
    if (truncate->time_ms - entry->time_ms > BINLOG_TICK_MS)
        return 1;
    return -(truncate->sent_ms &&
             entry->time_ms - MAX(truncate->sent_ms, truncate->time_ms) > BINLOG_TICK_MS);
}

/* 0 leaves it to their arrival, which says nothing across partitions. */
static int compare_in_log(const struct truncate *truncate, const struct entry *entry, int arrival)
{
    bool statement = truncate->clock == TIME_OF_STATEMENT;
    int by_arrival = truncate->origin.partition == entry->origin.partition ? arrival : 0;
    int by_time = entry->time_ms && truncate->time_ms
                      ? (truncate->time_ms > entry->time_ms) - (truncate->time_ms < entry->time_ms)
                      : 0;
    if (truncate->position.count == 0) {
        /* A truncate that waited is known only by its place in the partition. */
        int64_t doubt_ms = statement && by_time < 0 ? STATEMENT_DOUBT_MS : CLOCK_DOUBT_MS;
        bool timed = !by_arrival || truncate->clock == TIME_OF_COMMIT;
        return timed ? by_time : compare_times(truncate, entry, doubt_ms);
    }
    struct position position = rank_position(entry_log(entry));
    int by_position = compare_positions(truncate, entry, &position);
    int by_reading = compare_with_reading(truncate, entry);
    if (statement && by_position && by_position == by_arrival && by_reading >= 0)
        return by_position;
    if (by_reading)
        return by_reading;
    /* Times overrule positions where they show that a failover or a reset of the log lies between.
     * They need not be far apart if the partition's order is on their side. */
    int64_t doubt_ms = may_have_waited(truncate, entry, &position) ? STATEMENT_DOUBT_MS
                       : by_time == by_arrival                     ? CLOCK_STEP_MS
                                                                   : CLOCK_DOUBT_MS;
    int by_far_times = compare_times(truncate, entry, doubt_ms);
    return by_far_times ? by_far_times : by_position ? by_position : by_time;
}

bool truncate_is_after(const struct truncates *truncates, size_t index, const struct entry *entry)
{
    const struct truncate *truncate = &truncates->items[index];
    if (truncate->withdrawn)
        return false;
    bool same_flow = truncate->origin.flow == entry->origin.flow;
    int order = truncate->by_log && same_flow ? 0 : stamp_compare(truncate->stamp, entry->stamp);
    if (order == 0)
        order = compare_numbers(truncate->origin.flow, entry->origin.flow);
    int arrival = index >= entry->truncates_seen ? 1 : -1;
    if (order == 0 && (truncate->by_log || truncate->position.count))
        order = compare_in_log(truncate, entry, arrival);
    return (order ? order : arrival) > 0;
}

static bool is_in_scope(struct scope scope, const struct entry *entry)
{
    return scope.source == 0 ||
           (entry->source ? entry->source == scope.source
                          : scope.nameless_flows >> entry->origin.flow % 64 & 1);
}

bool truncate_follows(const struct truncates *truncates, size_t index, const struct entry *entry)
{
    return is_in_scope(truncates->items[index].scope, entry) &&
           truncate_is_after(truncates, index, entry);
}

bool truncates_may_follow(const struct truncates *truncates, const struct entry *entry)
{
    return truncates->count && (entry->truncates_seen < truncates->count ||
                                (truncates->latest_ms && entry->time_ms <= truncates->latest_ms) ||
                                slice_compare(entry->stamp.sort, truncates->highest_stamp) <= 0);
}
