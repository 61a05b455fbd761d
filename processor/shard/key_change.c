/* key_change.c: brings a key change's unchanged columns from the old key to the new one.
 *
 * The two halves may be in different shards, and are read in either order. The delete leaves a note
 * with the row that it removed. An insert that has unchanged columns asks for that note, and if the
 * delete has not come yet, the question waits in the note. The answer repairs the new key as a late
 * change would. If the old key was itself still waiting, the answer says where to ask next.
 *
 *   old key's shard                 new key's shard
 *                      <- want --   insert: I, with nulls
 *   delete: D          -- answer -> U, with the values
 *   late change        -- answer -> U, with the new values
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

/* Places sort in time order, so that a chain of moves can be seen to end. */
static struct slice place_of(struct shard *shard, const struct change *change)
{
    shard->value.size = 0;
    pack_ordered(&shard->value, (uint64_t)change->time_ns);
    position_pack(&shard->value, &change->position);
    pack_ordered(&shard->value, change->origin.flow);
    return arena_copy(&shard->arena, buffer_slice(&shard->value));
}

static struct slice note_name(struct shard *shard, struct move move)
{
    shard->name.size = 0;
    buffer_append_byte(&shard->name, NOTE_MOVE);
    buffer_append(&shard->name, move.key);
    buffer_append(&shard->name, move.place);
    return buffer_slice(&shard->name);
}

static struct move_note read_note(struct shard *shard, struct move move)
{
    shard_state_get_note(shard->setup.state, note_name(shard, move), &shard->value);
    return move_note_unpack(arena_copy(&shard->arena, buffer_slice(&shard->value)));
}

static void write_note(struct shard *shard, struct move move, const struct move_note *note)
{
    shard->value.size = 0;
    move_note_pack(&shard->value, note);
    shard_state_put_note(shard->setup.state, note_name(shard, move), buffer_slice(&shard->value));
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
    struct move_note note = read_note(shard, (struct move){old_key, place_of(shard, insert)});
    return note.departed ? number_columns(shard, note.named_row) : NO_SLICE;
}

/* What nobody can be asked for any more is null. */
static bool is_orphan(struct slice old_row, struct move earlier)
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

static void answer_all(struct shard *shard, struct job *job, const struct move_note *note,
                       struct slice list, bool follows)
{
    struct mail answer = {MAIL_ANSWER, .move = note->earlier, .named_row = note->named_row,
                          .follows = follows};
    for (struct unpacker in = {.rest = list}; in.rest.size;) {
        answer.asker_key = unpack_bytes(&in);
        answer.asker_order = unpack_bytes(&in);
        shard_post(shard, job, answer.asker_key, &answer);
    }
}

static void ask(struct shard *shard, struct job *job, struct slice key, struct slice order,
                struct move move, bool follows)
{
    shard_post(shard, job, move.key,
               &(struct mail){MAIL_WANT, .asker_key = key, .asker_order = order, .move = move,
                              .follows = follows});
}

/* After a call of the fold on the loaded key: passes on what it did to rows that have moved. */
static void revise_departures(struct shard *shard, struct job *job, struct slice key)
{
    struct fold *fold = &shard->fold;
    struct entries kept = {0};
    for (struct unpacker in = {.rest = fold->summary.departures}; in.rest.size;) {
        struct slice order = unpack_bytes(&in);
        struct move move = {key, unpack_bytes(&in)};
        if (!fold_touched_before(fold, order))
            continue;
        struct move_note note = read_note(shard, move);
        fold->damaged |= !move_note_unpack_kept(&shard->arena, &shard->columns, note.kept, &kept);
        struct slice named_row = name_columns(shard, fold_row_before(fold, order, &kept));
        bool changed = !slice_equal(named_row, note.named_row);
        note.named_row = named_row;
        note.kept = move_note_pack_kept(&shard->arena, &shard->columns, &kept);
        write_note(shard, move, &note);
        if (changed)
            answer_all(shard, job, &note, note.followers, true);
    }
    free(kept.items);
}

static void fold_old_half(struct shard *shard, struct job *job)
{
    struct summary *summary = &shard->fold.summary;
    struct move move = {job->change.key, place_of(shard, &job->change)};
    struct entries kept = {0};
    struct outcome outcome = fold_departure(&shard->fold, &job->change, &kept);
    struct move_note note = read_note(shard, move);
    if (!note.departed) {
        struct slice askers = note.askers;
        note.departed = true;
        note.askers = NO_SLICE;
        if (row_has_kind(outcome.previous_row, CELL_AWAITED) &&
            slice_compare(summary->awaited.place, move.place) < 0)
            note.earlier = summary->awaited;
        note.named_row = name_columns(shard, outcome.previous_row);
        note.kept = move_note_pack_kept(&shard->arena, &shard->columns, &kept);
        write_note(shard, move, &note);
        answer_all(shard, job, &note, askers, false);
        answer_all(shard, job, &note, note.followers, true);
        if (outcome.order.size)
            summary->departures = prepend_pair(shard, outcome.order, move.place,
                                               summary->departures, DEPARTURES_MAX - 1);
    }
    free(kept.items);
}

static void fold_new_half(struct shard *shard, struct job *job)
{
    struct change *change = &job->change;
    const struct move own = {change->old_key, place_of(shard, change)};
    struct move move = own;
    for (struct move_note note; move.key.size && (note = read_note(shard, move)).departed;) {
        struct carry carry = {number_columns(shard, note.named_row), false};
        shard->progress.counts[COUNT_ORPHANS] += is_orphan(carry.old_row, note.earlier);
        shard->value.size = 0;
        row_carry(&shard->value, change->row, change->open ? CELL_INHERITED : CELL_OWN, &carry);
        change->row = arena_copy(&shard->arena, buffer_slice(&shard->value));
        move = row_has_kind(change->row, CELL_AWAITED) ? note.earlier : (struct move){0};
    }
    struct slice order = fold_change(&shard->fold, change).order;
    if (order.size == 0)
        return;
    struct move_note note = read_note(shard, own);
    if (note.departed) {
        note.followers = prepend_pair(shard, change->key, order, note.followers, SIZE_MAX);
        write_note(shard, own, &note);
    }
    if (move.key.size == 0)
        return;
    if (slice_compare(move.place, shard->fold.summary.awaited.place) >= 0)
        shard->fold.summary.awaited = move;
    /* In a table of one shard the delete comes first, unless it is missing. */
    shard->progress.counts[COUNT_ORPHANS] += shard->setup.definition->shard_count == 1;
    ask(shard, job, change->key, order, move, !note.departed);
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
    struct move_note note = read_note(shard, (struct move){old_key, place_of(shard, change)});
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

void moves_fold_change(struct shard *shard, struct job *job)
{
    if (job->change.departs)
        fold_old_half(shard, job);
    else if (job->change.kind == CHANGE_UPSERT && job->change.old_key.size)
        fold_new_half(shard, job);
    else
        fold_change(&shard->fold, &job->change);
    revise_departures(shard, job, job->change.key);
}

static void receive_want(struct shard *shard, struct job *job)
{
    const struct mail *want = job->mail;
    struct move_note note = read_note(shard, want->move);
    if (note.departed)
        answer_all(shard, job, &note,
                   prepend_pair(shard, want->asker_key, want->asker_order, NO_SLICE, 0),
                   want->follows);
    if (note.departed && !want->follows)
        return;
    struct slice *list = want->follows ? &note.followers : &note.askers;
    *list = prepend_pair(shard, want->asker_key, want->asker_order, *list, SIZE_MAX);
    write_note(shard, want->move, &note);
}

void moves_receive(struct shard *shard, struct job *job)
{
    const struct mail *mail = job->mail;
    if (mail->kind == MAIL_WANT) {
        receive_want(shard, job);
        return;
    }
    struct key_slot *slot;
    shard_state_fetch(shard->setup.state, &mail->asker_key, 1, &slot);
    shard_load_key(shard, slot);
    struct carry carry = {number_columns(shard, mail->named_row), mail->follows};
    shard->progress.counts[COUNT_ORPHANS] += is_orphan(carry.old_row, mail->move);
    bool awaits_more = fold_carry(&shard->fold, mail->asker_order, &carry);
    revise_departures(shard, job, mail->asker_key);
    shard_save_key(shard, mail->asker_key);
    if (awaits_more && mail->move.key.size)
        ask(shard, job, mail->asker_key, mail->asker_order, mail->move, false);
}
