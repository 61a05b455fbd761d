/* key_change.c: brings a key change's unchanged columns from the old key to the new one.
 *
 * The two halves may be in different shards, and are read in either order. The delete leaves a note
 * with the row that it removed. An insert that has unchanged columns asks for that note, and if the
 * delete has not come yet, the request waits in the note. The reply repairs the new key as a late
 * change would. If the old key was itself still waiting, the reply says where to ask next.
 *
 *   old key's shard                  new key's shard
 *                     <- request --  insert: I, with nulls
 *   delete: D         -- reply --->  U, with the values
 *   late change       -- reply --->  U, with the new values
 *
 * Where the note is already here, the insert is whole from the start. Either way it stays listed in
 * the note, and is answered again when a late change alters the row that the delete removed. */
#include <stdlib.h>

#include "processor/fold/rank.h"
#include "processor/shard/key_change_note.h"
#include "processor/shard/shard_internal.h"
#include "schemas/row/row.h"
#include "state/notes.h"

/* A late change repairs the keys that its own has become in this many of its last key changes. The
 * key's summary lists them, the newest first, each as bytes(the delete's order) bytes(place). */
#define DEPARTURES_MAX 16

/* Places sort in time order, so that a chain of key changes can be seen to end. */
static struct slice place_of(struct shard *shard, const struct change *change)
{
    shard->value.size = 0;
    pack_ordered(&shard->value, (uint64_t)change->time_ns);
    position_pack(&shard->value, &change->position);
    pack_ordered(&shard->value, change->origin.flow);
    return arena_copy(&shard->arena, buffer_slice(&shard->value));
}

static struct slice note_name(struct shard *shard, struct key_change key_change)
{
    shard->name.size = 0;
    buffer_append_byte(&shard->name, NOTE_KEY_CHANGE);
    buffer_append(&shard->name, key_change.key);
    buffer_append(&shard->name, key_change.place);
    return buffer_slice(&shard->name);
}

static struct key_change_note read_note(struct shard *shard, struct key_change key_change)
{
    shard_state_get_note(shard->setup.state, note_name(shard, key_change), &shard->value);
    return key_change_note_unpack(arena_copy(&shard->arena, buffer_slice(&shard->value)));
}

static void write_note(struct shard *shard, struct key_change key_change,
                       const struct key_change_note *note)
{
    shard->value.size = 0;
    key_change_note_pack(&shard->value, note);
    shard_state_put_note(shard->setup.state, note_name(shard, key_change),
                         buffer_slice(&shard->value));
}

static struct slice name_columns(struct shard *shard, struct slice row)
{
    shard->value.size = 0;
    row_to_named(&shard->value, &shard->columns, row);
    return arena_copy(&shard->arena, buffer_slice(&shard->value));
}

/* The old key's row in this shard's columns. */
static struct slice number_columns(struct shard *shard, struct slice named_row)
{
    shard->value.size = 0;
    row_from_named(&shard->value, &shard->columns, named_row, CELL_OWN);
    return arena_copy(&shard->arena, buffer_slice(&shard->value));
}

struct slice moves_departed_row(struct shard *shard, const struct change *insert,
                                struct slice old_key)
{
    struct key_change_note note =
        read_note(shard, (struct key_change){old_key, place_of(shard, insert)});
    return note.departed ? number_columns(shard, note.named_row) : NO_SLICE;
}

/* What nobody can be asked for any more is null. */
static bool is_orphan(struct slice old_row, struct key_change earlier)
{
    return old_row.size == 0 || (earlier.key.size == 0 && row_has_kind(old_row, CELL_AWAITED));
}

/* Puts a pair of byte strings before up to `count_max` of a list of them. */
static struct slice prepend_pair(struct shard *shard, struct slice first, struct slice second,
                                 struct slice list, size_t count_max)
{
    struct unpacker in = {.rest = list};
    for (size_t i = 0; i < count_max && in.rest.size; i++) {
        unpack_bytes(&in);
        unpack_bytes(&in);
    }
    shard->value.size = 0;
    pack_bytes(&shard->value, first);
    pack_bytes(&shard->value, second);
    buffer_append(&shard->value, (struct slice){list.data, list.size - in.rest.size});
    return arena_copy(&shard->arena, buffer_slice(&shard->value));
}

static void reply_to_all(struct shard *shard, struct job *job, const struct key_change_note *note,
                         struct slice list, bool follows)
{
    struct inbox_message reply = {INBOX_ROW_REPLY, .key_change = note->earlier,
                                  .named_row = note->named_row, .follows = follows};
    for (struct unpacker in = {.rest = list}; in.rest.size;) {
        reply.asker_key = unpack_bytes(&in);
        reply.asker_order = unpack_bytes(&in);
        shard_post(shard, job, reply.asker_key, &reply);
    }
}

static void ask(struct shard *shard, struct job *job, struct slice key, struct slice order,
                struct key_change key_change, bool follows)
{
    shard_post(shard, job, key_change.key,
               &(struct inbox_message){INBOX_ROW_REQUEST, .asker_key = key, .asker_order = order,
                                       .key_change = key_change, .follows = follows});
}

/* After a call of the fold on the loaded key: passes on what it did to rows that have moved. */
static void revise_departures(struct shard *shard, struct job *job, struct slice key, bool all)
{
    struct fold *fold = &shard->fold;
    struct entries kept = {0};
    for (struct unpacker in = {.rest = fold->summary.departures}; in.rest.size;) {
        struct slice order = unpack_bytes(&in);
        struct key_change key_change = {key, unpack_bytes(&in)};
        if (!all && !fold_touched_before(fold, order))
            continue;
        struct key_change_note note = read_note(shard, key_change);
        fold->damaged |=
            !key_change_note_unpack_kept(&shard->arena, &shard->columns, note.kept, &kept);
        struct slice named_row = name_columns(shard, fold_row_before(fold, order, &kept));
        bool changed = !slice_equal(named_row, note.named_row);
        note.named_row = named_row;
        note.kept = key_change_note_pack_kept(&shard->arena, &shard->columns, &kept);
        write_note(shard, key_change, &note);
        if (changed)
            reply_to_all(shard, job, &note, note.followers, true);
    }
    free(kept.items);
}

static void fold_old_half(struct shard *shard, struct job *job)
{
    struct summary *summary = &shard->fold.summary;
    struct key_change key_change = {job->change.key, place_of(shard, &job->change)};
    struct entries kept = {0};
    struct outcome outcome = fold_departure(&shard->fold, &job->change, &kept);
    struct key_change_note note = read_note(shard, key_change);
    if (!note.departed) {
        struct slice askers = note.askers;
        note.departed = true;
        note.askers = NO_SLICE;
        if (row_has_kind(outcome.previous_row, CELL_AWAITED) &&
            slice_compare(summary->awaited.place, key_change.place) < 0)
            note.earlier = summary->awaited;
        note.named_row = name_columns(shard, outcome.previous_row);
        note.kept = key_change_note_pack_kept(&shard->arena, &shard->columns, &kept);
        write_note(shard, key_change, &note);
        reply_to_all(shard, job, &note, askers, false);
        reply_to_all(shard, job, &note, note.followers, true);
        if (outcome.order.size)
            summary->departures = prepend_pair(shard, outcome.order, key_change.place,
                                               summary->departures, DEPARTURES_MAX - 1);
    }
    free(kept.items);
}

static void fold_new_half(struct shard *shard, struct job *job)
{
    struct change *change = &job->change;
    const struct key_change own = {change->old_key, place_of(shard, change)};
    struct key_change key_change = own;
    for (struct key_change_note note;
         key_change.key.size && (note = read_note(shard, key_change)).departed;) {
        struct carry carry = {number_columns(shard, note.named_row), false};
        shard->progress.counts[COUNT_ORPHANS] += is_orphan(carry.old_row, note.earlier);
        shard->value.size = 0;
        row_carry(&shard->value, change->row, change->open ? CELL_INHERITED : CELL_OWN, &carry);
        change->row = arena_copy(&shard->arena, buffer_slice(&shard->value));
        key_change =
            row_has_kind(change->row, CELL_AWAITED) ? note.earlier : (struct key_change){0};
    }
    struct slice order = fold_change(&shard->fold, change).order;
    if (order.size == 0)
        return;
    struct key_change_note note = read_note(shard, own);
    if (note.departed) {
        note.followers = prepend_pair(shard, change->key, order, note.followers, SIZE_MAX);
        write_note(shard, own, &note);
    }
    if (key_change.key.size == 0)
        return;
    if (slice_compare(key_change.place, shard->fold.summary.awaited.place) >= 0)
        shard->fold.summary.awaited = key_change;
    /* In a table of one shard the delete comes first, unless it is missing. */
    shard->progress.counts[COUNT_ORPHANS] += shard->setup.definition->shard_count == 1;
    ask(shard, job, change->key, order, key_change, !note.departed);
}

/* Whether all that the loaded key holds is from after the key change. */
static bool is_overtaken(const struct fold *fold, const struct change *half)
{
    const struct entry *first = fold->held.items;
    if (fold->held.count == 0)
        return false;
    if (first->origin.flow != half->origin.flow && half->by_log)
        return stamp_compare(first->stamp, half->stamp) > 0;
    struct position position = rank_position(entry_log(first));
    return first->time_ms > half->time_ns / 1000000 &&
           (first->origin.flow != half->origin.flow ||
            position_compare(&position, &half->position) > 0);
}

/* A truncate that was read early takes the old row, but the new one too. */
static bool is_truncated(const struct truncates *truncates, const struct change *half)
{
    for (size_t i = 0; i < truncates->count; i++)
        if (!truncates->items[i].withdrawn &&
            truncates->items[i].time_ms >= half->time_ns / 1000000)
            return true;
    return false;
}

static bool is_superseded(struct shard *shard, const struct change *insert)
{
    shard_peek(shard, insert->key);
    return is_overtaken(&shard->fold, insert) && !(shard->fold.held.items->flags & ENTRY_PARTIAL);
}

bool moves_check(struct shard *shard, const struct change *change, struct error *err)
{
    struct slice old_key = change->departs ? change->key : change->old_key;
    if (shard->fold.scd_type != 1 ||
        !(change->departs || row_has_kind(change->row, CELL_AWAITED)) ||
        route_shard(shard->setup.definition, old_key, &shard->key) != shard->setup.index)
        return true;
    shard_peek(shard, old_key);
    if (!is_overtaken(&shard->fold, change) || is_truncated(&shard->truncates, change))
        return true;
    struct key_change_note note =
        read_note(shard, (struct key_change){old_key, place_of(shard, change)});
    /* A delete matters only if its insert waits for it, and neither does when it is sent again. */
    bool matters = change->departs ? !note.departed && (note.askers.size || note.followers.size)
                                   : note.followers.size == 0;
    if (!matters || note.named_row.size || (!change->departs && is_superseded(shard, change)))
        return true;
    error_set(
        err, ERROR_RECORD, "old_row_gone",
        "a key change leaves large columns unchanged, but its old key has changed again since");
    error_detail(err, "Type 1 keeps no past rows, so those columns would be null.");
    return error_hint(err, "Set this record aside, and then have the source send the row again, by "
                           "an incremental snapshot.");
}

void key_change_follow_truncates(struct shard *shard, struct job *job, struct slice key)
{
    /* Only type 2 has entries to write, and only a truncate writes them as a key is loaded. */
    if (shard->fold.summary.departures.size && shard->fold.wrote_entries)
        revise_departures(shard, job, key, true);
}

void key_change_fold(struct shard *shard, struct job *job)
{
    if (job->change.departs)
        fold_old_half(shard, job);
    else if (job->change.kind == CHANGE_UPSERT && job->change.old_key.size)
        fold_new_half(shard, job);
    else
        fold_change(&shard->fold, &job->change);
    revise_departures(shard, job, job->change.key, false);
}

static void receive_request(struct shard *shard, struct job *job)
{
    const struct inbox_message *request = job->inbox_message;
    struct key_change_note note = read_note(shard, request->key_change);
    if (note.departed)
        reply_to_all(shard, job, &note,
                     prepend_pair(shard, request->asker_key, request->asker_order, NO_SLICE, 0),
                     request->follows);
    if (note.departed && !request->follows)
        return;
    struct slice *list = request->follows ? &note.followers : &note.askers;
    *list = prepend_pair(shard, request->asker_key, request->asker_order, *list, SIZE_MAX);
    write_note(shard, request->key_change, &note);
}

void key_change_receive(struct shard *shard, struct job *job)
{
    const struct inbox_message *inbox_message = job->inbox_message;
    if (inbox_message->kind == INBOX_ROW_REQUEST) {
        receive_request(shard, job);
        return;
    }
    struct key_slot *slot;
    shard_state_fetch(shard->setup.state, &inbox_message->asker_key, 1, &slot);
    shard_load_key(shard, slot);
    key_change_follow_truncates(shard, job, inbox_message->asker_key);
    struct carry carry = {number_columns(shard, inbox_message->named_row), inbox_message->follows};
    shard->progress.counts[COUNT_ORPHANS] += is_orphan(carry.old_row, inbox_message->key_change);
    bool awaits_more = fold_carry(&shard->fold, inbox_message->asker_order, &carry);
    revise_departures(shard, job, inbox_message->asker_key, false);
    shard_save_key(shard, inbox_message->asker_key);
    if (awaits_more && inbox_message->key_change.key.size)
        ask(shard, job, inbox_message->asker_key, inbox_message->asker_order,
            inbox_message->key_change, false);
}
