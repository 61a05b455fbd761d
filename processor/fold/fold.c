/* fold.c: what both types of table do with a key. */
#include <stdlib.h>

#include "processor/fold/fold_internal.h"

const struct fold_type *fold_type_of(const struct fold *fold)
{
    return fold->scd_type == 2 ? &fold_type_2
           : fold->mark.name   ? &fold_type_1_marked
                               : &fold_type_1;
}

void fold_load(struct fold *fold, struct slice head)
{
    arena_reset(&fold->arena);
    fold->differences.count = fold->held.count = 0;
    struct head_reader reader = head_read(head);
    for (struct entry entry; head_next_entry(&reader, &entry);)
        LIST_PUSH(fold->held, entry);
    fold->damaged |= reader.entries.failed || !summary_unpack(&fold->summary, reader.summary);

    fold->wrote_entries = false;
    fold->truncates_missed = fold->truncates->count - fold->summary.truncates_seen;
    for (; fold->held.count && fold->summary.truncates_seen < fold->truncates->count; fold->step++)
        fold_type_of(fold)->truncate(fold, fold->summary.truncates_seen++);
    fold->summary.truncates_seen = fold->truncates->count;
}

struct slice fold_save(struct fold *fold)
{
    head_pack(&fold->head, &fold->summary, fold->held.items, fold->held.count, &fold->scratch);
    return buffer_slice(&fold->head);
}

static struct entry entry_of(const struct fold *fold, const struct change *change)
{
    bool deletes = change->kind == CHANGE_DELETE;
    unsigned flags = (deletes ? ENTRY_DELETE : 0) | (change->partial ? ENTRY_PARTIAL : 0) |
                     (change->position.partial ? ENTRY_PARTIAL_POSITION : 0) |
                     (change->partial && change->old_key.size ? ENTRY_MOVED : 0) |
                     (change->open ? ENTRY_OPEN : 0) | (change->by_rule ? ENTRY_BY_RULE : 0) |
                     (change->renews ? ENTRY_RENEWS : 0);
    if (change->by_log && fold->ordering == ORDER_BY_SEQUENCE)
        flags |= ENTRY_ENDS_INCARNATION;
    const struct provenance *from = &change->provenance;
    if (fold->scd_type == 2 && change->by_log && (change->snapshot || from->incremental))
        flags |= ENTRY_SNAPSHOT;
    return (struct entry){
        .flags = flags,
        .stamp = change->stamp,
        .effective = change->stamp,
        .time_ms = change->enveloped && !change->tombstone ? change->time_ns / 1000000 : 0,
        .server = change->provenance.server,
        .transaction = change->provenance.transaction,
        .truncates_seen = fold->summary.truncates_seen,
        .origin = change->origin,
        .source = change->source,
        .applied_ms = fold->now_ms,
        .row = deletes ? NO_SLICE : change->row,
    };
}

static void restamp(struct fold *fold, struct entry *entry, int64_t time_ns)
{
    fold->scratch.size = 0;
    value_encode_instant(&fold->scratch, instant_from_nanos(time_ns));
    entry->stamp.sort = arena_copy(&fold->arena, buffer_slice(&fold->scratch));
    entry->effective = entry->stamp;
}

/* For a change that is stamped with its time, and follows one with a time as late. */
static void mend_stamp(struct fold *fold, struct arrival *arrival)
{
    const struct change *change = arrival->change;
    int64_t latest_ns = arrival->ranking.latest_ns;
    /* A snapshot's clock that lags would leave no room for the version before its row. */
    if (arrival->ranking.resnapshot && change->provenance.sent_ns > latest_ns) {
        restamp(fold, &arrival->entry, change->provenance.sent_ns);
    } else if (fold->ordering == ORDER_SHARED && change->time_ns < latest_ns) {
        /* Among several flows the stamp decides, so it must itself keep to each flow's log order.
         */
        restamp(fold, &arrival->entry, latest_ns);
        fold->counts[COUNT_RAISED]++;
    }
}

/* Leaves the rank in `fold->rank`, and what the key is to remember in `fold->ranks`. */
static struct ranking rank(struct fold *fold, const struct change *change,
                           struct evidence_of_rows evidence)
{
    struct ranking ranking;
    fold->rank.size = fold->ranks.size = 0;
    fold->damaged |= !rank_change(fold->summary.ranks, change, evidence, fold->summary.arrivals,
                                  &fold->ranks, &fold->rank, &ranking);
    return ranking;
}

bool fold_can_order(struct fold *fold, const struct change *change)
{
    return !rank(fold, change, old_image_weigh(fold, change)).undecided;
}

struct outcome fold_change(struct fold *fold, const struct change *change)
{
    fold->last_call.entry.order = NO_SLICE;
    fold->last_call.carried = false;
    fold->turn = change->origin.flow;
    if (claims_concern(fold, change))
        change = claims_take(fold, change);
    if (!change) {
        fold->counts[COUNT_LATE]++;
        return (struct outcome){0};
    }
    struct arrival arrival = {.change = change};
    if (fold->ignores_deletes && change->kind == CHANGE_DELETE) {
        fold->counts[COUNT_FILTERED]++;
        return (struct outcome){.previous_row = type1_row(&fold->held)};
    }
    if (fold->summary.erased.size && change->kind == CHANGE_UPSERT &&
        slice_compare(change->stamp.sort, fold->summary.erased) <= 0) {
        fold->counts[COUNT_FILTERED]++;
        return (struct outcome){0};
    }
    /* With one flow, a tombstone for an unknown key precedes whatever may come. */
    if (change->tombstone && fold->summary.ranks.size == 0 && fold->ordering != ORDER_SHARED) {
        fold->counts[COUNT_PASSED]++;
        return (struct outcome){0};
    }
    struct evidence_of_rows evidence = old_image_weigh(fold, change);
    struct slice displaced = evidence.names_displaced ? fold->summary.displaced.row : NO_SLICE;
    arrival.ranking = rank(fold, change, evidence);
    fold->summary.ranks = arena_copy(&fold->arena, buffer_slice(&fold->ranks));
    old_image_note(fold, change, &arrival.ranking);
    if (arrival.ranking.verdict != RANKED) {
        fold->counts[arrival.ranking.verdict == RANK_VOID ? COUNT_PASSED : COUNT_REPEATED]++;
        return (struct outcome){.previous_row = displaced};
    }
    fold->counts[COUNT_FAILOVERS] += arrival.ranking.failover;
    fold->counts[COUNT_RESNAPSHOTS] += arrival.ranking.resnapshot;

    arrival.rank = buffer_slice(&fold->rank);
    arrival.entry = entry_of(fold, change);
    if (arrival.ranking.reapplied)
        old_image_restore(fold, &arrival);
    if (change->kind == CHANGE_UPSERT)
        generated_complete(fold, &arrival.entry);
    if (change->by_log && arrival.ranking.newest && change->time_ns <= arrival.ranking.latest_ns)
        mend_stamp(fold, &arrival);
    uint64_t late_count = fold->counts[COUNT_LATE];
    struct outcome outcome = fold_type_of(fold)->add(fold, &arrival);
    /* The removals of a Delta version have no place among its rows to be late for. */
    if (change->leads && change->kind == CHANGE_DELETE && !change->departs)
        fold->counts[COUNT_LATE] = late_count;
    /* In type 1 a change that is too late for the head may still be kept for a key change. */
    bool departed = fold->summary.departures.size > 0;
    fold->summary.arrivals += outcome.order.size > 0 || (departed && !arrival.ranking.newest);
    if (departed)
        fold->last_call =
            (struct last_call){arrival.entry, change, arrival.ranking.tie_size, .carried = false};
    /* Claims that are not kept up go stale, and a delete that names no table ends them all. */
    if (!fold->sources || (change->kind == CHANGE_DELETE && !change->source && outcome.order.size))
        fold->summary.claims = NO_SLICE;
    return outcome;
}

bool fold_carry(struct fold *fold, struct slice order, const struct carry *carry)
{
    fold->last_call = (struct last_call){.entry.order = order, .carried = true, .carry = *carry};
    return fold_type_of(fold)->carry(fold, order, carry);
}

void fold_free(struct fold *fold)
{
    free(fold->differences.items);
    free(fold->held.items);
    free(fold->removed.items);
    free(fold->added.items);
    free(fold->old_versions.items);
    free(fold->new_versions.items);
    struct buffer *buffers[] = {&fold->rank, &fold->ranks,     &fold->scratch,
                                &fold->head, &fold->walked[0], &fold->walked[1]};
    for (size_t i = 0; i < ARRAY_COUNT(buffers); i++)
        buffer_free(buffers[i]);
    arena_free(&fold->arena);
}

void fold_set_order(struct fold *fold, struct entry *entry, struct slice prefix, struct slice rank)
{
    struct buffer *order = &fold->scratch;
    buffer_set(order, prefix);
    if (fold->ordering != ORDER_BY_LOG && !(entry->flags & ENTRY_ENDS_INCARNATION))
        buffer_append(order, entry->stamp.sort);
    if (fold->ordering == ORDER_SHARED)
        pack_ordered(order, fold->turn);
    buffer_append(order, rank);
    entry->order = arena_copy(&fold->arena, buffer_slice(order));
    entry->log_size = rank.size;
    entry->incarnation_size =
        entry->flags & ENTRY_ENDS_INCARNATION ? entry->order.size : prefix.size;
}

bool fold_ties(const struct entry *entry, const struct arrival *arrival)
{
    struct slice tie = arrival->entry.order;
    tie.size -= arrival->rank.size - arrival->ranking.tie_size;
    return slice_starts_with(entry->order, tie);
}

bool fold_repeats(struct fold *fold, const struct entry *entry, const struct arrival *arrival)
{
    const struct entry *added = &arrival->entry;
    if (!fold_ties(entry, arrival))
        return false;
    bool same_stamp = stamp_compare(entry->stamp, added->stamp) == 0;
    /* A snapshot row or a tombstone that is sent again has the time of its second sending. */
    bool repeats =
        (same_stamp || arrival->change->position.count || arrival->change->tombstone) &&
        !((entry->flags ^ added->flags) & (ENTRY_DELETE | ENTRY_OPEN)) &&
        (!entry_is_live(entry) || row_same_change(entry->row, added->row, entry_tail(entry)));
    bool in_log_order = fold->ordering == ORDER_BY_LOG && arrival->change->position.count == 0;
    fold->counts[COUNT_REPEATED] += repeats;
    fold->counts[COUNT_TIED] += !repeats && !in_log_order;
    return repeats;
}

void fold_count_kept(struct fold *fold, const struct entry *entry, const struct entry *previous,
                     bool late)
{
    fold->counts[COUNT_LATE] += late;
    fold->counts[COUNT_RAISED] += stamp_compare(entry->effective, entry->stamp) > 0;
    fold->counts[COUNT_ORPHANS] +=
        (entry->flags & (ENTRY_PARTIAL | ENTRY_MOVED | ENTRY_BY_RULE)) == ENTRY_PARTIAL &&
        !(previous && entry_is_live(previous));
}

void fold_inherit(struct fold *fold, struct entry *entry, const struct entry *previous)
{
    if ((entry->flags & (ENTRY_PARTIAL | ENTRY_MOVED)) != ENTRY_PARTIAL)
        return;
    fold->scratch.size = 0;
    row_inherit(&fold->scratch, entry->row, entry_tail(entry),
                previous && entry_is_live(previous) ? previous->row : NO_SLICE);
    if (!slice_equal(entry->row, buffer_slice(&fold->scratch)))
        entry->row = arena_copy(&fold->arena, buffer_slice(&fold->scratch));
}

bool fold_fill(struct fold *fold, struct entry *entry, const struct carry *carry)
{
    fold->scratch.size = 0;
    row_carry(&fold->scratch, entry->row, entry_tail(entry), carry);
    if (!(entry->flags & ENTRY_MOVED) || slice_equal(entry->row, buffer_slice(&fold->scratch)))
        return false;
    entry->row = arena_copy(&fold->arena, buffer_slice(&fold->scratch));
    return true;
}

void fold_emit(struct fold *fold, struct difference difference, bool was_open)
{
    bool inserts = difference.kind == DIFFERENCE_INSERT;
    bool deletes = difference.kind == DIFFERENCE_DELETE;
    fold->counts[inserts ? COUNT_INSERTS : deletes ? COUNT_DELETES : COUNT_UPDATES]++;
    fold->counts[COUNT_VERSIONS] += inserts;
    fold->counts[COUNT_VERSIONS] -= deletes;
    fold->counts[COUNT_ROWS] += !deletes && difference.end.sort.size == 0;
    fold->counts[COUNT_ROWS] -= was_open;
    difference.was_open = was_open;
    difference.step = fold->step;
    difference.sequence = ++fold->summary.feed_sequence;
    LIST_PUSH(fold->differences, difference);
}
