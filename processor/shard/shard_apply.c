/* shard_apply.c: runs the queued jobs through the fold, and sweeps truncates over the other keys.
 */
#include <assert.h>

#include "base/clock.h"
#include "base/fault.h"
#include "processor/fold/unsent.h"
#include "processor/shard/shard_internal.h"
#include "state/erasures.h"
#include "state/notes.h"

/* A sweep leaves a key that it does not change as it is, unless it is this many truncates behind.
 */
#define TRUNCATES_BEHIND_MAX 16

void shard_load_key(struct shard *shard, struct key_slot *slot)
{
    shard->slot = slot;
    fold_load(&shard->fold, key_slot_head(slot));
}

void shard_save_key(struct shard *shard, struct slice key)
{
    struct fold *fold = &shard->fold;
    if (fold->differences.count && shard->setup.output.feed)
        shard_feeds_write(shard, key);
    struct slice head = fold_save(fold);
    if (head.size && (fold->wrote_entries || !slice_equal(head, key_slot_head(shard->slot))))
        shard_state_put_head(shard->setup.state, shard->slot, head,
                             fold->scd_type == 2 && fold->held.count == 1);
}

struct job *shard_inbox_job(struct shard *shard, const struct inbox_message *inbox_message)
{
    struct arena *arena = &shard->arena;
    struct inbox_message *copy = arena_alloc(arena, sizeof *copy);
    *copy = (struct inbox_message){
        .kind = inbox_message->kind,
        .asker_key = arena_copy(arena, inbox_message->asker_key),
        .asker_order = arena_copy(arena, inbox_message->asker_order),
        .key_change = {arena_copy(arena, inbox_message->key_change.key),
                       arena_copy(arena, inbox_message->key_change.place)},
        .named_row = arena_copy(arena, inbox_message->named_row),
        .follows = inbox_message->follows,
    };
    struct job *job = arena_alloc(arena, sizeof *job);
    *job = (struct job){.inbox_message = copy};
    return job;
}

void shard_post(struct shard *shard, struct job *current, struct slice key,
                const struct inbox_message *inbox_message)
{
    const struct shard_setup *setup = &shard->setup;
    struct buffer packed = {0};
    int32_t owner = route_shard(setup->definition, key, &packed);
    if (owner == setup->index) {
        struct job *job = shard_inbox_job(shard, inbox_message);
        job->next = current->next;
        current->next = job;
    } else {
        struct inbox_message sent = *inbox_message;
        sent.revision = setup->definition->revision;
        packed.size = 0;
        inbox_pack(&packed, &sent);
        setup->output.inbox_message(setup->output.context, owner, buffer_slice(&packed));
    }
    buffer_free(&packed);
}

static void add_truncate(struct shard *shard, const struct change *change)
{
    if (shard->fold.ignores_deletes) {
        shard->progress.counts[COUNT_FILTERED] += shard->setup.index == 0;
        return;
    }
    if (truncates_have(&shard->truncates, change)) {
        shard->progress.counts[COUNT_REPEATED]++;
        return;
    }
    shard->value.size = 0;
    truncate_pack(&shard->value, change);
    shard_state_put_note(shard->setup.state,
                         note_numbered(&shard->name, NOTE_TRUNCATE, shard->truncates.count),
                         buffer_slice(&shard->value));
    truncates_add(&shard->truncates, buffer_slice(&shard->value));
    /* Every shard gets each truncate, and the table's count is their sum. */
    shard->progress.counts[COUNT_TRUNCATES] += shard->setup.index == 0;
}

static bool has_key(const struct job *job)
{
    return !job->inbox_message && job->change.kind != CHANGE_TRUNCATE;
}

bool shard_has_queued_truncate(const struct shard *shard)
{
    return shard->last_job && !shard->last_job->inbox_message && !has_key(shard->last_job);
}

/* Applies the jobs before `end`, and takes them off the queue. */
static void apply_jobs(struct shard *shard, struct job *end, int64_t now_ms)
{
    size_t count = 0;
    for (const struct job *job = shard->first_job; job != end; job = job->next)
        count += has_key(job);
    struct slice *keys = arena_alloc(&shard->arena, count * sizeof *keys);
    struct key_slot **slots = arena_alloc(&shard->arena, count * sizeof *slots);
    count = 0;
    for (const struct job *job = shard->first_job; job != end; job = job->next)
        if (has_key(job))
            keys[count++] = job->change.key;
    shard_state_fetch(shard->setup.state, keys, count, slots);

    shard->fold.now_ms = now_ms;
    size_t at = 0;
    for (struct job *job = shard->first_job; job != end; job = job->next) {
        if (job->feed_version)
            shard->feeds.in_use = job->feed_version;
        if (job->inbox_message && job->inbox_message->kind == INBOX_ERASE) {
            /* A repair may have moved the key since the command looked. */
            if (route_shard(shard->setup.definition, job->inbox_message->asker_key, &shard->key) ==
                shard->setup.index)
                shard_erase(shard, job->inbox_message->asker_key);
            else
                shard_post(shard, job, job->inbox_message->asker_key, job->inbox_message);
        } else if (job->inbox_message && job->inbox_message->kind == INBOX_SNAPSHOT) {
            resnapshots_receive(shard, job->inbox_message->named_row);
        } else if (job->inbox_message) {
            key_change_receive(shard, job);
        } else if (!has_key(job)) {
            add_truncate(shard, &job->change);
        } else if (job->change.image) {
            at++;
            keyless_apply(shard, &job->change);
        } else {
            shard_load_key(shard, key_slots_visit(slots, count, at++));
            key_change_follow_truncates(shard, job, job->change.key);
            if (job->filtered ? shard->fold.held.count > 0
                              : resnapshots_concern(&shard->resnapshots, &job->change))
                resnapshots_see(shard, &job->change, job->filtered);
            if (job->change.unsent && job->change.unsent->doubted)
                unsent_drop_filler(&job->change, &shard->fold, &shard->arena);
            if (job->change.departs || job->change.old_key.size ||
                (shard->fold.summary.departures.size && !job->filtered))
                key_change_fold(shard, job);
            else if (!job->filtered)
                fold_change(&shard->fold, &job->change);
            shard_save_key(shard, job->change.key);
            if (shard->fold.summary.claims.size)
                sources_follow_key(shard, job->change.key);
        }
    }
    shard->first_job = end;
    shard->last_accepted_job = NULL;
    if (!end)
        shard->last_job = NULL;
}

void shard_apply(struct shard *shard, int64_t now_ms)
{
    apply_jobs(shard, NULL, now_ms);
    shard_feeds_catch_up(shard);
    arena_free(&shard->arena);
}

/* Loads a key outside any job. The replies that this gives go to the front of the queue. */
static void load_between_jobs(struct shard *shard, struct key_slot *slot, struct slice key)
{
    struct job front = {.next = shard->first_job};
    shard_load_key(shard, slot);
    key_change_follow_truncates(shard, &front, key);
    struct job *last = &front;
    while (last->next != shard->first_job)
        last = last->next;
    if (last == &front)
        return;
    shard->first_job = front.next;
    shard->last_job = shard->last_job ? shard->last_job : last;
    shard->last_accepted_job = shard->last_accepted_job ? shard->last_accepted_job : last;
}

void shard_peek(struct shard *shard, struct slice key)
{
    /* What is applied here stays, even if the record in hand is refused. */
    struct undo *undo = shard->undo;
    uint64_t columns_revision = shard->columns.revision;
    shard->undo = NULL;
    const struct job *accepted = shard->last_accepted_job;
    apply_jobs(shard, accepted ? accepted->next : shard->first_job,
               shard->setup.wall_ms ? shard->setup.wall_ms() : clock_wall_ms());
    struct key_slot *slot;
    shard_state_fetch(shard->setup.state, &key, 1, &slot);
    load_between_jobs(shard, slot, key);
    /* Loading applies the truncates that the key has missed, and their effect must be kept. */
    if (shard->fold.differences.count || shard->fold.wrote_entries) {
        shard_save_key(shard, key);
        shard->dirty = true;
        shard_load_key(shard, slot);
    }
    assert(shard->columns.revision == columns_revision);
    shard->undo = undo;
}

enum sweep_state shard_sweep_state(const struct shard *shard)
{
    uint64_t swept = shard->progress.swept_truncates;
    if (swept < shard->truncates.count)
        return shard->checkpointed_truncates > swept ? SWEEP_READY : SWEEP_NEEDS_CHECKPOINT;
    if (!shard->resnapshots.sweep.active)
        return SWEEP_DONE;
    return shard->checkpointed_commit >= shard->resnapshots.sweep.commit ? SWEEP_READY
                                                                         : SWEEP_NEEDS_CHECKPOINT;
}

bool shard_note_checkpoint(struct shard *shard, struct error *err)
{
    shard->checkpointed_truncates = shard->truncates.count;
    shard->checkpointed_commit = shard->progress.commit;
    return erasures_purge(shard->setup.store, shard->setup.state,
                          shard->progress.counts[COUNT_ERASED], err);
}

bool shard_fetch_stored(struct shard *shard, struct buffer *cursor, struct slice **keys,
                        struct key_slot ***slots, size_t *count, struct error *err)
{
    *keys = arena_alloc(&shard->arena, *count * sizeof **keys);
    *slots = arena_alloc(&shard->arena, *count * sizeof **slots);
    struct store_cursor *heads =
        store_cursor_new(shard->setup.store, shard_state_space(shard->setup.state), FAMILY_HEAD);
    store_cursor_seek(heads, buffer_slice(cursor));
    cursor->size = 0;
    size_t listed = 0;
    struct slice key;
    struct slice head;
    while (cursor->size == 0 && store_cursor_next(heads, &key, &head)) {
        if (listed < *count)
            (*keys)[listed++] = arena_copy(&shard->arena, key);
        else
            buffer_set(cursor, key);
    }
    *count = listed;
    if (!store_cursor_close(heads, err))
        return false;
    shard_state_fetch(shard->setup.state, *keys, listed, *slots);
    return true;
}

static bool sweep_truncates(struct shard *shard, size_t key_count, struct error *err)
{
    struct progress *progress = &shard->progress;
    assert(!shard->first_job);
    if (progress->sweep_cursor.size == 0)
        progress->sweep_goal = shard->checkpointed_truncates;
    struct slice *keys;
    struct key_slot **slots;
    if (!shard_fetch_stored(shard, &progress->sweep_cursor, &keys, &slots, &key_count, err))
        return false;
    for (size_t i = 0; i < key_count; i++) {
        load_between_jobs(shard, slots[i], keys[i]);
        if (shard->fold.differences.count || shard->fold.wrote_entries ||
            shard->fold.truncates_missed > TRUNCATES_BEHIND_MAX)
            shard_save_key(shard, keys[i]);
    }
    if (progress->sweep_cursor.size == 0)
        progress->swept_truncates = progress->sweep_goal;
    return true;
}

bool shard_sweep(struct shard *shard, size_t key_count, int64_t now_ms, struct error *err)
{
    shard->fold.now_ms = now_ms;
    if (!(shard->progress.swept_truncates < shard->truncates.count
              ? sweep_truncates(shard, key_count, err)
              : resnapshots_sweep(shard, key_count, err)))
        return false;
    shard->dirty = true;
    shard_apply(shard, now_ms);
    fault_point("sweeping");
    return true;
}
