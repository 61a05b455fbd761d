/* keyless.c: a table without a key is a multiset. This gives each of its changes a key, "DIGEST-N",
 * by pairing every delete with the insert of an identical row that preceded it (copies.h).
 *
 * Records without a Kafka key are spread over the partitions, so they come in any order. In the
 * end, no delete waits while a row that was inserted before it is live:
 *
 *   insert@1  delete@4  insert@3  delete@2
 *   1: [1,    1: [1,4)  1: [1,4)  1: [1,2)     delete@2 takes copy 1, and delete@4 moves on
 *                       2: [3,    2: [3,4)
 *
 * A snapshot says how many such rows there are, so its rows confirm older copies before they add
 * any. */
#include <inttypes.h>

#include "processor/shard/copies.h"
#include "processor/shard/shard_internal.h"

/* Any copy that fits gives the right rows. The best of this many gives the likeliest history. */
#define CANDIDATES_MAX 16

/* The lane of a copy's delete that stands for a truncate. */
#define LANE_OF_TRUNCATE (-1)

static struct copy_event moment_of(const struct change *change)
{
    return (struct copy_event){change->position,
                               change->time_ns,
                               change->stamp,
                               change->origin,
                               change->lane,
                               change->snapshot,
                               change->provenance.server,
                               change->provenance.transaction,
                               change->image->sent_ms};
}

/* A replica has a server's transactions at other positions, but under the same GTIDs. */
static bool have_gtids(const struct copy_event *a, const struct copy_event *b)
{
    return a->transaction && b->transaction && a->server == b->server;
}

/* A transaction is in one file, so these two of it were read from different servers. */
static bool straddle_replicas(const struct copy_event *a, const struct copy_event *b)
{
    return have_gtids(a, b) && a->transaction == b->transaction &&
           !position_shares(&a->position, &b->position, 1);
}

/* Whether `a` is known to be the earlier. Where neither is, they count in the order of arrival. */
static bool precedes(const struct copy_event *a, const struct copy_event *b)
{
    if (a->position.count == 0 || b->position.count == 0)
        return a->lane != b->lane && a->time_ns < b->time_ns;
    /* A snapshot may be from another server, but it has whatever was sent before it. */
    if (a->snapshot != b->snapshot && a->sent_ms && b->sent_ms &&
        (a->snapshot ? b->sent_ms < a->sent_ms : a->sent_ms < b->sent_ms))
        return b->snapshot;
    /* Two snapshots name no servers, so their positions may be in different logs. */
    if ((a->snapshot && b->snapshot && position_compare(&a->position, &b->position) > 0) ||
        (a->server && b->server && a->server != b->server))
        return a->time_ns < b->time_ns;
    if (have_gtids(a, b) && (a->transaction != b->transaction || straddle_replicas(a, b)))
        return a->transaction < b->transaction && a->time_ns <= b->time_ns;
    /* PostgreSQL's first transaction after a snapshot may have begun before it. */
    if (b->snapshot && !a->snapshot && a->position.partial)
        return false;
    /* A lower position with a later time may be from after a failover. */
    return position_compare(&a->position, &b->position) < 0 &&
           (a->time_ns <= b->time_ns || (a->snapshot && !b->snapshot));
}

/* Whether they are in one commit, inside which the producer's positions are in no order. */
static bool ties(const struct copy_event *a, const struct copy_event *b,
                 const struct change *change)
{
    size_t count = change->provenance.producer->ordered_parts;
    return count && position_shares(&a->position, &b->position, count);
}

/* In how many added columns two images agree, or -1 if they differ in one. A row from before a
 * column was added has whatever value the source gave it then. */
static int count_agreeing(struct slice a, struct slice b)
{
    int count = 0;
    for (struct unpacker ours = {.rest = a}; ours.rest.size;) {
        uint64_t name = unpack_fixed(&ours), value = unpack_fixed(&ours);
        for (struct unpacker theirs = {.rest = b}; theirs.rest.size;) {
            uint64_t other_name = unpack_fixed(&theirs), other_value = unpack_fixed(&theirs);
            if (name == other_name && value != other_value)
                return -1;
            count += name == other_name;
        }
    }
    return count;
}

/* Loads the copy's key into the fold and returns it. Leaves its JSON in `shard->name`. */
static struct slice load_copy(const struct copies *copies, uint64_t number)
{
    struct shard *shard = copies->shard;
    shard->name.size = shard->value.size = 0;
    buffer_format(&shard->name, "\"%.*s-%" PRIu64 "\"", SLICE_ARGS(copies->digest), number);
    value_encode(&shard->value, buffer_slice(&shard->name));
    struct slice key = arena_copy(&shard->arena, buffer_slice(&shard->value));
    struct key_slot *slot;
    shard_state_fetch(shard->setup.state, &key, 1, &slot);
    shard_load_key(shard, slot);
    return key;
}

/* A truncate or an erasure may have removed it. */
static bool has_row(const struct copies *copies, uint64_t number)
{
    const struct entries *held = &copies->shard->fold.held;
    struct slice key = load_copy(copies, number);
    bool live = held->count && entry_is_live(&held->items[held->count - 1]);
    shard_save_key(copies->shard, key);
    return live;
}

static struct slice with_row_id(struct shard *shard, struct slice row, struct slice row_id)
{
    size_t column = columns_find(&shard->columns, SLICE(ROW_ID_COLUMN));
    shard->value.size = 0;
    for (size_t i = 0; row.size; i++) {
        struct cell cell = row_take(&row);
        row_append(&shard->value, i == column ? (struct cell){row_id, CELL_OWN} : cell);
    }
    return arena_copy(&shard->arena, buffer_slice(&shard->value));
}

static void fold_in(const struct copies *copies, uint64_t number, struct change change)
{
    struct shard *shard = copies->shard;
    change.key = load_copy(copies, number);
    if (change.kind == CHANGE_UPSERT)
        change.row = with_row_id(shard, change.row, buffer_slice(&shard->name));
    if (resnapshots_concern(&shard->resnapshots, &change))
        resnapshots_see(shard, &change, false);
    fold_change(&shard->fold, &change);
    shard_save_key(shard, change.key);
    if (shard->fold.summary.claims.size)
        sources_follow_key(shard, change.key);
}

/* Folds in the copy's delete, which need not be that of `cause`. */
static void close_copy(struct copies *copies, struct copy *copy, const struct change *cause)
{
    const struct copy_event *moment = &copy->delete;
    struct change delete = *cause;
    delete.kind = CHANGE_DELETE;
    delete.snapshot = delete.partial = delete.open = false;
    delete.position = moment->position;
    delete.time_ns = moment->time_ns;
    delete.stamp = moment->stamp;
    delete.origin = moment->origin;
    delete.lane = moment->lane;
    delete.snapshot_part = SNAPSHOT_NONE;
    delete.provenance = (struct provenance){.producer = cause->provenance.producer,
                                            .clock = cause->provenance.clock};
    /* Where the log does not put it after the insert, a tombstone's place does. */
    delete.tombstone = moment->position.count == 0 || !precedes(&copy->insert, moment) ||
                       (have_gtids(&copy->insert, moment) &&
                        position_compare(&moment->position, &copy->insert.position) < 0);
    if (delete.tombstone)
        delete.position = (struct position){0};
    fold_in(copies, copy->number, delete);
    copy->closed = true;
    copies_put(copies, copy);
    if (!precedes(moment, &copies->last_delete))
        copies->last_delete = *moment;
}

/* Notes when a truncate ended the copy that was last loaded, since a delete from before that may
 * still be read. Only type 2 keeps that time, and needs it. */
static void note_truncated(struct copies *copies, struct copy *copy)
{
    const struct entries *held = &copies->shard->fold.held;
    const struct entry *last = held->count ? &held->items[held->count - 1] : NULL;
    if (!last || !(last->flags & ENTRY_TRUNCATE) ||
        value_kind_of(last->stamp.sort) != VALUE_INSTANT)
        return;
    struct instant time = value_instant(last->stamp.sort);
    copy->delete = (struct copy_event){.time_ns = time.seconds * NANOS_PER_SECOND + time.nanos,
                                       .lane = LANE_OF_TRUNCATE};
    copy->closed = true;
    copies_put(copies, copy);
    if (copy->delete.time_ns > copies->last_delete.time_ns)
        copies->last_delete = copy->delete;
}

struct choice {
    struct copy copy; /* Its number is 0 if none fits. */
    enum copy_list list;
    uint64_t previous;
    int agreeing;
};

/* Whether the copy was inserted after the moment. Positions from two servers do not show that. */
static bool is_inserted_after(const struct copies *copies, const struct copy *copy,
                              const struct copy_event *moment, const struct change *change)
{
    const struct entries *held = &copies->shard->fold.held;
    uint32_t server = change->provenance.server;
    if (!precedes(moment, &copy->insert) || ties(moment, &copy->insert, change))
        return false;
    if (!server || copy->insert.time_ns - moment->time_ns > CLOCK_DOUBT_NS ||
        !has_row(copies, copy->number))
        return true;
    uint32_t other = held->items[held->count - 1].server;
    return !other || other == server;
}

/* Improves on the choice with the live copy that was last inserted before the moment. One from the
 * change's own source table is better than another's. */
static void choose_live(struct copies *copies, enum copy_list list, const struct copy_event *moment,
                        const struct change *change, struct choice *best)
{
    uint64_t previous = 0;
    size_t candidates = 0;
    for (uint64_t number = copies->first[list]; number;) {
        struct copy copy = copies_get(copies, number);
        int agreeing = is_inserted_after(copies, &copy, moment, change)
                           ? -1
                           : count_agreeing(copy.added, change->image->added);
        number = copy.next;
        if (agreeing >= 0 && !has_row(copies, copy.number)) {
            copies_unlink(copies, list, previous, &copy);
            if (best->copy.number == previous)
                best->copy.next = copy.next;
            note_truncated(copies, &copy);
            continue;
        }
        const struct entries *held = &copies->shard->fold.held;
        if (agreeing >= 0)
            agreeing = 2 * agreeing + (held->items[held->count - 1].source == change->source);
        if (agreeing >= 0 &&
            (!best->copy.number || agreeing > best->agreeing ||
             (agreeing == best->agreeing && precedes(&best->copy.insert, &copy.insert))))
            *best = (struct choice){copy, list, previous, agreeing};
        if (agreeing >= 0 && ++candidates == CANDIDATES_MAX)
            return;
        previous = copy.number;
    }
}

static struct choice choose_for_delete(struct copies *copies, const struct copy_event *moment,
                                       const struct change *change)
{
    struct choice best = {0};
    choose_live(copies, COPIES_LIVE, moment, change, &best);
    choose_live(copies, COPIES_UNCONFIRMED, moment, change, &best);
    return best;
}

/* The waiting delete that comes first after the moment. */
static struct choice choose_waiting(const struct copies *copies, const struct copy_event *moment,
                                    const struct change *insert)
{
    struct choice best = {0};
    for (uint64_t previous = 0, number = copies->first[COPIES_WAITING]; number;) {
        struct copy copy = copies_get(copies, number);
        bool follows = precedes(moment, &copy.delete) || straddle_replicas(moment, &copy.delete) ||
                       (moment->lane != copy.delete.lane && ties(moment, &copy.delete, insert));
        if (follows && count_agreeing(copy.added, insert->image->added) >= 0 &&
            (!best.copy.number || precedes(&copy.delete, &best.copy.delete)))
            best = (struct choice){copy, COPIES_WAITING, previous, 0};
        previous = number;
        number = copy.next;
    }
    return best;
}

/* A closed copy that was live at the moment. Its number is 0 if there is none. */
static struct copy find_spanning(const struct copies *copies, const struct copy_event *moment,
                                 struct slice added)
{
    for (uint64_t number = precedes(moment, &copies->last_delete) ? copies->count : 0; number;
         number--) {
        struct copy copy = copies_get(copies, number);
        if (copy.closed && precedes(&copy.insert, moment) && precedes(moment, &copy.delete) &&
            count_agreeing(copy.added, added) >= 0)
            return copy;
    }
    return (struct copy){0};
}

static void add_delete(struct copies *copies, const struct change *change)
{
    struct slice added = change->image->added;
    struct copy_event moment = moment_of(change);
    struct choice live;
    while (!(live = choose_for_delete(copies, &moment, change)).copy.number) {
        struct copy spanning = find_spanning(copies, &moment, added);
        if (!spanning.number) {
            copies_push(copies, COPIES_WAITING,
                        &(struct copy){++copies->count, .delete = moment, .added = added});
            return;
        }
        struct copy_event displaced = spanning.delete;
        spanning.delete = moment;
        close_copy(copies, &spanning, change);
        if (displaced.lane == LANE_OF_TRUNCATE)
            return;
        moment = displaced;
    }
    copies_unlink(copies, live.list, live.previous, &live.copy);
    live.copy.delete = moment;
    close_copy(copies, &live.copy, change);
}

/* Whether a snapshot ended at or after the first time, and before the second. */
static bool snapshot_ended_between(const struct shard *shard, int64_t from_ms, int64_t to_ms)
{
    const struct resnapshots *all = &shard->resnapshots;
    /* Beside other source tables, it could be theirs that ended. */
    if (all->sources.count != 1)
        return false;
    const struct snapshot_source *source = all->sources.items;
    bool ended = from_ms <= source->settled_ms && source->settled_ms < to_ms;
    for (size_t i = 0; i < source->ended.count; i++) {
        int64_t end_ms = source->ended.items[i].last.time_ms;
        ended |= from_ms <= end_ms && end_ms < to_ms;
    }
    return ended;
}

/* If the row is the first of its kind in a snapshot, all live copies become unconfirmed. */
static void enter_snapshot(struct copies *copies, const struct change *row)
{
    if (copies->snapshot.snapshot && copies->snapshot_run == row->image->run &&
        position_compare(&copies->snapshot.position, &row->position) == 0 &&
        !snapshot_ended_between(copies->shard, copies->snapshot.time_ns / 1000000,
                                row->snapshot_ms))
        return;
    copies->snapshot = moment_of(row);
    copies->snapshot_run = row->image->run;
    while (copies->first[COPIES_LIVE]) {
        struct copy copy = copies_get(copies, copies->first[COPIES_LIVE]);
        copies_unlink(copies, COPIES_LIVE, 0, &copy);
        copies_push(copies, COPIES_UNCONFIRMED, &copy);
    }
}

/* Lets a snapshot's row confirm a copy whose delete follows the snapshot, but was read first. Only
 * positions show that, and keep two rows of one snapshot from confirming the same copy. */
static bool confirm_closed(struct copies *copies, const struct copy_event *moment,
                           struct slice added)
{
    if (moment->position.count == 0)
        return false;
    struct copy copy = find_spanning(copies, moment, added);
    if (!copy.number || copy.delete.position.count == 0)
        return false;
    copy.insert = *moment;
    copies_put(copies, &copy);
    return true;
}

static void add_insert(struct copies *copies, const struct change *change)
{
    struct slice added = change->image->added;
    struct copy_event moment = moment_of(change);
    struct choice choice = {0};
    /* A later snapshot has counted it, if it was still there. */
    if (copies->snapshot.snapshot && moment.position.count &&
        precedes(&moment, &copies->snapshot) && moment.time_ns <= copies->snapshot.time_ns) {
        copies->shard->progress.counts[COUNT_LATE]++;
        return;
    }
    if (change->snapshot) {
        enter_snapshot(copies, change);
        choose_live(copies, COPIES_UNCONFIRMED, &moment, change, &choice);
    }
    struct choice waiting = choose_waiting(copies, &moment, change);
    if (change->snapshot && !choice.copy.number && !waiting.copy.number &&
        confirm_closed(copies, &moment, added))
        return;
    if (choice.copy.number)
        copies_unlink(copies, choice.list, choice.previous, &choice.copy);
    if (waiting.copy.number)
        copies_unlink(copies, waiting.list, waiting.previous, &waiting.copy);
    uint64_t number = choice.copy.number    ? choice.copy.number
                      : waiting.copy.number ? waiting.copy.number
                                            : ++copies->count;
    struct copy copy = {number, .insert = moment, .delete = waiting.copy.delete, .added = added};
    fold_in(copies, number, *change);
    if (waiting.copy.number)
        close_copy(copies, &copy, change);
    else
        copies_push(copies, COPIES_LIVE, &copy);
}

void keyless_apply(struct shard *shard, const struct change *change)
{
    if (!change->snapshot && keyless_repeats_change(shard, change)) {
        shard->progress.counts[COUNT_REPEATED]++;
        return;
    }
    struct copies copies = copies_load(shard, change->image->digest, &shard->copies_arena);
    if (change->kind == CHANGE_DELETE)
        add_delete(&copies, change);
    else
        add_insert(&copies, change);
    copies_save(&copies);
    arena_reset(&shard->copies_arena);
}

bool keyless_is_unknown(struct shard *shard, const struct change *change)
{
    if (route_shard(shard->setup.definition, change->key, &shard->key) != shard->setup.index)
        return false;
    shard_peek(shard, change->key);
    return copies_load(shard, change->image->digest, &shard->arena).count == 0;
}

bool keyless_check(struct shard *shard, const struct change *change, struct error *err)
{
    return !change->image->all_filler || !keyless_is_unknown(shard, change) ||
           bind_refuse_imageless(shard->setup.table, "a change whose old row is all filler", err);
}
