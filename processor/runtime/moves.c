/* moves.c: brings a key change's unchanged columns from the old key to the new one.
 *
 * The two halves may be in different shards, and are read in either order. The delete leaves a note
 * with the row that it removed. An insert that has unchanged columns asks for that note, and if the
 * delete has not come yet, the question waits in the note's place. The answer repairs the new key
 * as a late change would. If the old key was itself still waiting, the answer says where to ask
 * next.
 *
 *   old key's shard                 new key's shard
 *                      <- want --   insert: I, with nulls
 *   delete: D          -- answer -> U, with the values
 *
 * Where the note is already here, the insert is whole from the start. */
#include "processor/runtime/job.h"
#include "schemas/row.h"
#include "state/notes.h"

/* A note is one of these, and then as shown. */
enum note_state {
    NOTE_WANTED = 1, /* bytes(key) bytes(order) for each entry that has asked */
    NOTE_DEPARTED,   /* bytes(key) bytes(place) of an earlier move or empty, then the named row */
};

/* Places sort in time order, so that a chain of moves can be seen to end. */
static struct slice place_of(struct shard *shard, const struct change *change)
{
    shard->value.size = 0;
    pack_ordered(&shard->value, (uint64_t)change->time_ns);
    position_pack(&shard->value, &change->position);
    pack_ordered(&shard->value, change->origin.flow);
    return arena_copy(&shard->arena, buffer_slice(&shard->value));
}

/* Leaves the note's name in `shard->name`, and returns its state, or 0, and the rest of it. */
static unsigned read_note(struct shard *shard, struct move move, struct unpacker *rest)
{
    shard->name.size = 0;
    buffer_append_byte(&shard->name, NOTE_MOVE);
    buffer_append(&shard->name, move.key);
    buffer_append(&shard->name, move.place);
    shard_state_get_note(shard->setup.state, buffer_slice(&shard->name), &shard->value);
    *rest = (struct unpacker){.rest = arena_copy(&shard->arena, buffer_slice(&shard->value))};
    return shard->value.size ? unpack_byte(rest) : 0;
}

static void write_note(struct shard *shard)
{
    shard_state_put_note(shard->setup.state, buffer_slice(&shard->name),
                         buffer_slice(&shard->value));
}

static struct mail read_answer(struct unpacker departed)
{
    struct mail answer = {.kind = MAIL_ANSWER};
    answer.move.key = unpack_bytes(&departed);
    answer.move.place = unpack_bytes(&departed);
    answer.named_row = departed.rest;
    return answer;
}

/* The answer's row in this shard's columns. What nobody can be asked for any more is null. */
static struct slice old_row_of(struct shard *shard, const struct mail *answer)
{
    struct buffer *row = &shard->value;
    row->size = 0;
    row_from_named(row, &shard->columns, answer->named_row);
    bool dead_end = answer->move.key.size == 0 && row_has_kind(buffer_slice(row), CELL_AWAITED);
    shard->progress.counts[COUNT_ORPHANS] += answer->named_row.size == 0 || dead_end;
    return arena_copy(&shard->arena, buffer_slice(row));
}

static void fold_departure(struct shard *shard, struct job *job)
{
    struct move move = {job->change.key, place_of(shard, &job->change)};
    struct slice row = fold_change(&shard->fold, &job->change).previous_row;
    struct unpacker askers;
    if (read_note(shard, move, &askers) == NOTE_DEPARTED)
        return;

    struct move earlier = shard->fold.summary.awaited;
    if (!row_has_kind(row, CELL_AWAITED) || slice_compare(earlier.place, move.place) >= 0)
        earlier = (struct move){0};
    shard->value.size = 0;
    buffer_append_byte(&shard->value, NOTE_DEPARTED);
    pack_bytes(&shard->value, earlier.key);
    pack_bytes(&shard->value, earlier.place);
    row_to_named(&shard->value, &shard->columns, row);
    write_note(shard);

    struct mail answer =
        read_answer((struct unpacker){.rest = slice_after(buffer_slice(&shard->value), 1)});
    while (askers.rest.size) {
        answer.asker_key = unpack_bytes(&askers);
        answer.asker_order = unpack_bytes(&askers);
        shard_post(shard, job, answer.asker_key, &answer);
    }
}

static void ask(struct shard *shard, struct job *job, struct slice key, struct slice order,
                struct move move)
{
    shard_post(shard, job, move.key,
               &(struct mail){MAIL_WANT, .asker_key = key, .asker_order = order, .move = move});
}

static void fold_arrival(struct shard *shard, struct job *job)
{
    struct change *change = &job->change;
    struct move move = {change->old_key, place_of(shard, change)};
    struct unpacker note;
    while (move.key.size && read_note(shard, move, &note) == NOTE_DEPARTED) {
        struct mail answer = read_answer(note);
        struct slice old_row = old_row_of(shard, &answer);
        shard->value.size = 0;
        row_carry(&shard->value, change->row, change->open ? CELL_INHERITED : CELL_OWN, old_row);
        change->row = arena_copy(&shard->arena, buffer_slice(&shard->value));
        move = row_has_kind(change->row, CELL_AWAITED) ? answer.move : (struct move){0};
    }
    struct slice order = fold_change(&shard->fold, change).order;
    if (order.size == 0 || move.key.size == 0)
        return;
    if (slice_compare(move.place, shard->fold.summary.awaited.place) >= 0)
        shard->fold.summary.awaited = move;
    /* In a table of one shard the delete comes first, unless it is missing. */
    shard->progress.counts[COUNT_ORPHANS] += shard->setup.definition->shard_count == 1;
    ask(shard, job, change->key, order, move);
}

void moves_fold_change(struct shard *shard, struct job *job)
{
    if (job->change.departs)
        fold_departure(shard, job);
    else if (job->change.kind == CHANGE_UPSERT)
        fold_arrival(shard, job);
    else
        fold_change(&shard->fold, &job->change);
}

static void receive_want(struct shard *shard, struct job *job)
{
    const struct mail *want = job->mail;
    struct unpacker note;
    unsigned state = read_note(shard, want->move, &note);
    if (state == NOTE_DEPARTED) {
        struct mail answer = read_answer(note);
        answer.asker_key = want->asker_key;
        answer.asker_order = want->asker_order;
        shard_post(shard, job, want->asker_key, &answer);
        return;
    }
    if (state != NOTE_WANTED)
        buffer_append_byte(&shard->value, NOTE_WANTED);
    pack_bytes(&shard->value, want->asker_key);
    pack_bytes(&shard->value, want->asker_order);
    write_note(shard);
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
    bool awaits_more = fold_carry(&shard->fold, mail->asker_order, old_row_of(shard, mail));
    shard_save_key(shard, mail->asker_key);
    if (awaits_more && mail->move.key.size)
        ask(shard, job, mail->asker_key, mail->asker_order, mail->move);
}
