/* reconcile_notes.c: a reconciliation's commits, and all that it changes beside the keys. */
#include <stdlib.h>

#include "base/clock.h"
#include "base/fault.h"
#include "connectors/files/file_mark.h"
#include "processor/repair/reconcile.h"
#include "state/notes.h"

static void put_everywhere(struct reconciler *reconciler, struct slice name, struct slice value)
{
    for (int32_t i = 0; i < reconciler->handle->state_count; i++)
        shard_state_put_note(reconciler->handle->states[i], name, value);
}

bool reconcile_commit(struct reconciler *reconciler, bool settle, struct error *err)
{
    reconciler->intent.bounds[reconciler->intent.range_count - 1] =
        buffer_slice(&reconciler->cursor);
    reconciler->scratch.size = 0;
    intent_pack(&reconciler->scratch, &reconciler->intent);
    put_everywhere(reconciler, NOTE_INTENT, buffer_slice(&reconciler->scratch));
    return table_handle_commit(reconciler->handle, reconciler->definition, settle, err);
}

/* A shard gives every nth number, where n is the number of shards. If that changes, all go on from
 * above the highest. */
static void realign_surrogates(struct reconciler *reconciler)
{
    struct image *live = &reconciler->handle->live;
    uint64_t step = (uint64_t)reconciler->definition->key_shard_count;
    uint64_t widest = 0;
    uint64_t highest = 0;
    for (int32_t i = 0; i < live->shard_count; i++) {
        const struct repair_ranges *repair_ranges = &live->shards[i].repair_ranges;
        highest = MAX(highest, live->shards[i].progress.counts[COUNT_SURROGATES]);
        for (const struct repair_range *repair_range = repair_ranges->items;
             repair_range < repair_ranges->items + repair_ranges->count; repair_range++)
            if (repair_range->definition &&
                (uint64_t)repair_range->definition->key_shard_count != step)
                widest =
                    MAX(widest, MAX(step, (uint64_t)repair_range->definition->key_shard_count));
    }
    for (int32_t i = 0; widest && i < live->shard_count; i++)
        live->shards[i].progress.counts[COUNT_SURROGATES] = (highest * widest + step - 1) / step;
}

/* A table that had no state goes on from its target's numbers. */
static void adopt(struct progress *progress, const struct progress *target)
{
    progress->source_offset = target->source_offset;
    progress->redriven_through = target->redriven_through;
    progress->counts[COUNT_RECORDS] = target->counts[COUNT_RECORDS];
    progress->counts[COUNT_DEAD_LETTERS] = target->counts[COUNT_DEAD_LETTERS];
    progress->counts[COUNT_SURROGATES] =
        MAX(progress->counts[COUNT_SURROGATES], target->counts[COUNT_SURROGATES]);
}

bool reconcile_begin(struct reconciler *reconciler, struct error *err)
{
    struct table_handle *handle = reconciler->handle;
    struct buffer name = {0};
    note_numbered(&name, NOTE_REPAIR_RANGE, reconciler->intent.range_count);
    realign_surrogates(reconciler);
    for (int32_t i = 0; i < handle->state_count; i++) {
        struct progress *progress = &handle->live.shards[i].progress;
        bool defined = i < reconciler->definition->shard_count;
        progress->repairing = true;
        if (handle->inbox_lost)
            progress->inbox_offset = 0;
        if (defined && reconciler->intent.adopts)
            adopt(progress, &reconciler->target->shards[i].progress);
        else if (defined && progress->commit == 0 && reconciler->target)
            progress->source_offset = reconciler->target->shards[i].progress.source_offset;
        reconciler->scratch.size = 0;
        if (defined)
            repair_range_pack(&reconciler->scratch, reconciler->definition,
                              &reconciler->frames[i].columns);
        shard_state_put_note(handle->states[i], buffer_slice(&name),
                             buffer_slice(&reconciler->scratch));
    }
    buffer_free(&name);
    if (!reconciler->intent.done.time_ms)
        reconciler->intent.done.time_ms = clock_wall_ms();
    return reconcile_commit(reconciler, true, err) &&
           (!reconciler->begun || reconciler->begun(reconciler->context, err));
}

/* Copies one shard's notes of one kind from the target. */
struct copying {
    struct reconciler *reconciler;
    int32_t shard;
    enum note_kind kind;
    const struct map *erased;
    struct buffer name, value;
};

static struct slice name_of(struct copying *copying, struct slice rest)
{
    copying->name.size = 0;
    buffer_append_byte(&copying->name, copying->kind);
    buffer_append(&copying->name, rest);
    return buffer_slice(&copying->name);
}

/* The note of a key change has the old key's values. */
static bool is_erased(const struct copying *copying, struct slice rest)
{
    struct slice key = rest;
    for (size_t i = 0; i < copying->reconciler->definition->route.key_count; i++)
        value_take(&rest);
    key.size -= rest.size;
    return copying->kind == NOTE_KEY_CHANGE && map_get(copying->erased, key);
}

/* Only the notes of keys and key changes are many, and they alone may change before the last
 * commit. */
static bool put_copied(struct copying *copying, struct slice value, struct error *err)
{
    struct table_handle *handle = copying->reconciler->handle;
    shard_state_put_note(handle->states[copying->shard], buffer_slice(&copying->name), value);
    handle->batch_bytes += copying->name.size + value.size;
    return (copying->kind != NOTE_KEY_CHANGE && copying->kind != NOTE_KEYS) ||
           !table_handle_is_full(handle) || reconcile_commit(copying->reconciler, false, err);
}

static bool remove_if_gone(void *context, struct slice rest, struct slice value, struct error *err)
{
    struct copying *copying = context;
    const struct image *target = copying->reconciler->target;
    struct slice name = name_of(copying, rest);
    copying->value.size = 0;
    if (copying->shard < target->shard_count &&
        !store_get(target->store, target->shards[copying->shard].space, FAMILY_NOTE, name,
                   &copying->value, err))
        return false;
    if (copying->value.size)
        return true;
    /* A prune knows what it had read by the files' numbers, so an unread file keeps its own. */
    struct file_mark mark;
    if (copying->kind == NOTE_FILE && target->horizons.floor.size && file_mark_decode(value, &mark))
        file_mark_encode(&copying->value, &(struct file_mark){.number = mark.number});
    return put_copied(copying, buffer_slice(&copying->value), err);
}

static bool put_if_changed(void *context, struct slice rest, struct slice value, struct error *err)
{
    struct copying *copying = context;
    shard_state_get_note(copying->reconciler->handle->states[copying->shard],
                         name_of(copying, rest), &copying->value);
    return slice_equal(value, buffer_slice(&copying->value)) || is_erased(copying, rest) ||
           put_copied(copying, value, err);
}

static bool copy_notes(struct reconciler *reconciler, enum note_kind kind, const struct map *erased,
                       struct error *err)
{
    const struct image *live = &reconciler->handle->live;
    const struct image *target = reconciler->target;
    struct copying copying = {reconciler, .kind = kind, .erased = erased};
    bool copied = true;
    for (; copied && copying.shard < live->shard_count; copying.shard++)
        copied = notes_visit(live->store, live->shards[copying.shard].space, kind, remove_if_gone,
                             &copying, err) &&
                 (copying.shard >= target->shard_count ||
                  notes_visit(target->store, target->shards[copying.shard].space, kind,
                              put_if_changed, &copying, err));
    buffer_free(&copying.name);
    buffer_free(&copying.value);
    return copied;
}

static bool note_erased(void *erased, struct slice name, struct slice key, struct error *err)
{
    (void)name, (void)err;
    map_place(erased, key)->value = erased;
    return true;
}

static bool copy_key_changes(struct reconciler *reconciler, struct error *err)
{
    const struct image *live = &reconciler->handle->live;
    struct map erased = {0};
    bool copied = true;
    for (int32_t i = 0; copied && i < live->shard_count; i++)
        copied =
            notes_visit(live->store, live->shards[i].space, NOTE_ERASED, note_erased, &erased, err);
    copied = copied && copy_notes(reconciler, NOTE_KEY_CHANGE, &erased, err) &&
             copy_notes(reconciler, NOTE_KEYS, &erased, err);
    map_free(&erased);
    return copied;
}

struct forwarding {
    struct table_handle *handle;
    int32_t shard;
};

/* The target has all that the shards had sent each other, but not what commands have sent. */
static bool keep_request(void *context, struct slice packed, struct error *err)
{
    const struct forwarding *forwarding = context;
    struct arena arena = {0};
    struct inbox_message inbox_message;
    bool read = inbox_unpack(&inbox_message, packed, &arena, err);
    if (read && (inbox_message.kind == INBOX_REDRIVE || inbox_message.kind == INBOX_ERASE))
        table_handle_send_to_inbox(forwarding->handle, forwarding->shard, packed);
    arena_free(&arena);
    return read;
}

static void take_progress(struct progress *progress, const struct progress *target)
{
    static const enum count kept[] = {
        COUNT_ROWS,          COUNT_VERSIONS,        COUNT_INSERTS,        COUNT_UPDATES,
        COUNT_DELETES,       COUNT_DEAD_LETTERS,    COUNT_SURROGATES,     COUNT_ERASED,
        COUNT_COLUMNS_ADDED, COUNT_COLUMNS_DROPPED, COUNT_COLUMNS_RETYPED};
    uint64_t counts[COUNT_KINDS];
    memcpy(counts, target->counts, sizeof counts);
    for (size_t i = 0; i < ARRAY_COUNT(kept); i++)
        counts[kept[i]] = progress->counts[kept[i]];
    memcpy(progress->counts, counts, sizeof counts);
    progress->source_offset = target->source_offset;
    progress->last_delete_hash = target->last_delete_hash;
    progress->met_unsupported = target->met_unsupported;
    progress->has_large_arrays |= target->has_large_arrays;
    progress->feed_stamp_kind = target->feed_stamp_kind;
    progress->swept_truncates = target->swept_truncates;
    progress->sweep_goal = target->sweep_goal;
    buffer_set(&progress->sweep_cursor, buffer_slice(&target->sweep_cursor));
    buffer_set(&progress->sequence_kinds, buffer_slice(&target->sequence_kinds));
    progress_set_stop(progress, NULL);
    progress_set_wait(progress, NULL);
}

static bool take_target(struct reconciler *reconciler, struct error *err)
{
    struct table_handle *handle = reconciler->handle;
    const struct image *target = reconciler->target;
    const struct map none = {0};
    for (int32_t i = 0; i < handle->state_count; i++) {
        struct progress *progress = &handle->live.shards[i].progress;
        struct forwarding forwarding = {handle, i < reconciler->definition->shard_count ? i : 0};
        take_progress(progress, i < target->shard_count ? &target->shards[i].progress
                                                        : &(struct progress){0});
        if (!table_handle_read_inbox(handle, i, keep_request, &forwarding, &progress->inbox_offset,
                                     err))
            return false;
    }
    for (size_t i = 0; i < reconciler->letter_count; i++) {
        struct dead_letter letter = reconciler->letters[i];
        letter.serial = ++handle->live.shards[letter.shard].progress.counts[COUNT_DEAD_LETTERS];
        table_handle_send_letter(handle, &letter);
    }
    handle->moves_offsets = true;
    /* A table keeps its columns' ids, unless it had no state: then it has its checkpoint's. */
    if (reconciler->intent.adopts && !copy_notes(reconciler, NOTE_SCHEMA, &none, err))
        return false;
    /* A table that is read again from where it began still lacks what came before. */
    if ((reconciler->intent.adopts || image_count(target, COUNT_RECORDS) == 0) &&
        !copy_notes(reconciler, NOTE_EXPIRY, &none, err))
        return false;
    return copy_notes(reconciler, NOTE_HORIZON, &none, err) &&
           copy_notes(reconciler, NOTE_FILE, &none, err) &&
           copy_notes(reconciler, NOTE_ONCE, &none, err) &&
           copy_notes(reconciler, NOTE_LOADS, &none, err) &&
           copy_notes(reconciler, NOTE_DDL, &none, err) &&
           copy_notes(reconciler, NOTE_SNAPSHOTS, &none, err) &&
           copy_notes(reconciler, NOTE_SOURCE, &none, err) &&
           copy_notes(reconciler, NOTE_LOAD_INTENT, &none, err);
}

static void put_frame(struct reconciler *reconciler, int32_t shard, struct buffer *name)
{
    struct shard_state *state = reconciler->handle->states[shard];
    static const char kinds[] = {NOTE_COLUMN, NOTE_TRUNCATE, NOTE_REPAIR_RANGE};
    for (size_t i = 0; i < ARRAY_COUNT(kinds); i++)
        shard_state_remove_notes(state, (struct slice){&kinds[i], 1});
    shard_state_put_note(state, NOTE_INTENT, NO_SLICE);
    shard_state_put_note(state, NOTE_DEFINITION, NO_SLICE);
    reconciler->handle->live.shards[shard].progress.repairing = false;
    if (shard >= reconciler->definition->shard_count)
        return;
    const struct shard_meta *frame = &reconciler->frames[shard];
    for (size_t i = 0; i < frame->columns.count; i++) {
        reconciler->scratch.size = 0;
        column_pack(&reconciler->scratch, &frame->columns.items[i]);
        shard_state_put_note(state, note_numbered(name, NOTE_COLUMN, i),
                             buffer_slice(&reconciler->scratch));
    }
    for (size_t i = 0; i < frame->packed_truncates.count; i++)
        shard_state_put_note(state, note_numbered(name, NOTE_TRUNCATE, i),
                             frame->packed_truncates.items[i]);
    reconciler->scratch.size = 0;
    definition_pack(&reconciler->scratch, reconciler->definition);
    shard_state_put_note(state, NOTE_DEFINITION, buffer_slice(&reconciler->scratch));
}

bool reconcile_finish(struct reconciler *reconciler, struct error *err)
{
    struct table_handle *handle = reconciler->handle;
    bool sent_all = reconciler->resends || (reconciler->intent.adopts && !handle->agreed);
    bool refilled = sent_all || (reconciler->intent.adopts && !reconciler->intent.silent);
    for (size_t i = 0; i < handle->table->feed_count; i++) {
        if (handle->only_feed && handle->only_feed != &handle->table->feeds[i])
            continue;
        if (sent_all)
            reconciler->definition->feeds[i].partial = false;
        if (refilled && handle->feeds[i].topic_id)
            reconciler->definition->feeds[i].topic_id = handle->feeds[i].topic_id;
    }
    if ((reconciler->target && !copy_key_changes(reconciler, err)) ||
        !reconcile_commit(reconciler, false, err) ||
        !table_handle_publish_definition(handle, reconciler->definition, err))
        return false;
    fault_point("grafted");
    if (reconciler->target && !take_target(reconciler, err))
        return false;
    struct buffer name = {0};
    for (int32_t i = 0; i < handle->state_count; i++)
        put_frame(reconciler, i, &name);
    if (reconciler->horizon) {
        reconciler->scratch.size = 0;
        horizon_pack(&reconciler->scratch, reconciler->horizon);
        put_everywhere(reconciler, note_numbered(&name, NOTE_HORIZON, handle->live.horizons.count),
                       buffer_slice(&reconciler->scratch));
    }
    buffer_free(&name);
    journal_put(handle->states[0], &reconciler->intent.done,
                handle->live.shards[0].progress.commit);
    return table_handle_commit(handle, reconciler->definition, true, err) &&
           table_handle_clear_problem(handle, err);
}
