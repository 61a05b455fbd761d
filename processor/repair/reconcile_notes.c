/* reconcile_notes.c: a graft's commits, and all that it changes beside the keys. */
#include <stdlib.h>

#include "base/clock.h"
#include "base/fault.h"
#include "connectors/files/file_mark.h"
#include "processor/repair/reconcile.h"
#include "state/notes.h"

static void put_everywhere(struct graft *graft, struct slice name, struct slice value)
{
    for (int32_t i = 0; i < graft->holding->state_count; i++)
        shard_state_put_note(graft->holding->states[i], name, value);
}

bool graft_commit(struct graft *graft, bool settle, struct error *err)
{
    graft->intent.bounds[graft->intent.zone_count - 1] = buffer_slice(&graft->cursor);
    graft->scratch.size = 0;
    intent_pack(&graft->scratch, &graft->intent);
    put_everywhere(graft, NOTE_INTENT, buffer_slice(&graft->scratch));
    return holding_commit(graft->holding, graft->definition, settle, err);
}

/* A shard gives every nth number, where n is the number of shards. If that changes, all go on from
 * above the highest. */
static void realign_surrogates(struct graft *graft)
{
    struct image *live = &graft->holding->live;
    uint64_t step = (uint64_t)graft->definition->key_shard_count;
    uint64_t widest = 0;
    uint64_t highest = 0;
    for (int32_t i = 0; i < live->shard_count; i++) {
        const struct zones *zones = &live->shards[i].zones;
        highest = MAX(highest, live->shards[i].progress.counts[COUNT_SURROGATES]);
        for (const struct zone *zone = zones->items; zone < zones->items + zones->count; zone++)
            if (zone->definition && (uint64_t)zone->definition->key_shard_count != step)
                widest = MAX(widest, MAX(step, (uint64_t)zone->definition->key_shard_count));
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

bool graft_begin(struct graft *graft, struct error *err)
{
    struct holding *holding = graft->holding;
    struct buffer name = {0};
    note_numbered(&name, NOTE_ZONE, graft->intent.zone_count);
    realign_surrogates(graft);
    for (int32_t i = 0; i < holding->state_count; i++) {
        struct progress *progress = &holding->live.shards[i].progress;
        bool defined = i < graft->definition->shard_count;
        progress->repairing = true;
        if (holding->inbox_lost)
            progress->inbox_offset = 0;
        if (defined && graft->intent.adopts)
            adopt(progress, &graft->target->shards[i].progress);
        else if (defined && progress->commit == 0 && graft->target)
            progress->source_offset = graft->target->shards[i].progress.source_offset;
        graft->scratch.size = 0;
        if (defined)
            zone_pack(&graft->scratch, graft->definition, &graft->frames[i].columns);
        shard_state_put_note(holding->states[i], buffer_slice(&name),
                             buffer_slice(&graft->scratch));
    }
    buffer_free(&name);
    if (!graft->intent.done.time_ms)
        graft->intent.done.time_ms = clock_wall_ms();
    return graft_commit(graft, true, err) && (!graft->begun || graft->begun(graft->context, err));
}

/* Copies one shard's notes of one kind from the target. */
struct copying {
    struct graft *graft;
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
    for (size_t i = 0; i < copying->graft->definition->route.key_count; i++)
        value_take(&rest);
    key.size -= rest.size;
    return copying->kind == NOTE_MOVE && map_get(copying->erased, key);
}

/* Only the notes of keys and key changes are many, and they alone may change before the last
 * commit. */
static bool put_copied(struct copying *copying, struct slice value, struct error *err)
{
    struct holding *holding = copying->graft->holding;
    shard_state_put_note(holding->states[copying->shard], buffer_slice(&copying->name), value);
    holding->batch_bytes += copying->name.size + value.size;
    return (copying->kind != NOTE_MOVE && copying->kind != NOTE_KEYS) ||
           !holding_is_full(holding) || graft_commit(copying->graft, false, err);
}

static bool remove_if_gone(void *context, struct slice rest, struct slice value, struct error *err)
{
    struct copying *copying = context;
    const struct image *target = copying->graft->target;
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
    shard_state_get_note(copying->graft->holding->states[copying->shard], name_of(copying, rest),
                         &copying->value);
    return slice_equal(value, buffer_slice(&copying->value)) || is_erased(copying, rest) ||
           put_copied(copying, value, err);
}

static bool copy_notes(struct graft *graft, enum note_kind kind, const struct map *erased,
                       struct error *err)
{
    const struct image *live = &graft->holding->live;
    const struct image *target = graft->target;
    struct copying copying = {graft, .kind = kind, .erased = erased};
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

static bool copy_moves(struct graft *graft, struct error *err)
{
    const struct image *live = &graft->holding->live;
    struct map erased = {0};
    bool copied = true;
    for (int32_t i = 0; copied && i < live->shard_count; i++)
        copied =
            notes_visit(live->store, live->shards[i].space, NOTE_ERASED, note_erased, &erased, err);
    copied = copied && copy_notes(graft, NOTE_MOVE, &erased, err) &&
             copy_notes(graft, NOTE_KEYS, &erased, err);
    map_free(&erased);
    return copied;
}

struct forwarding {
    struct holding *holding;
    int32_t shard;
};

/* The target has all that the shards had sent each other, but not what commands have sent. */
static bool keep_request(void *context, struct slice packed, struct error *err)
{
    const struct forwarding *forwarding = context;
    struct arena arena = {0};
    struct mail mail;
    bool read = mail_unpack(&mail, packed, &arena, err);
    if (read && (mail.kind == MAIL_REDRIVE || mail.kind == MAIL_ERASE))
        holding_send_mail(forwarding->holding, forwarding->shard, packed);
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

static bool take_target(struct graft *graft, struct error *err)
{
    struct holding *holding = graft->holding;
    const struct image *target = graft->target;
    const struct map none = {0};
    for (int32_t i = 0; i < holding->state_count; i++) {
        struct progress *progress = &holding->live.shards[i].progress;
        struct forwarding forwarding = {holding, i < graft->definition->shard_count ? i : 0};
        take_progress(progress, i < target->shard_count ? &target->shards[i].progress
                                                        : &(struct progress){0});
        if (!holding_read_inbox(holding, i, keep_request, &forwarding, &progress->inbox_offset,
                                err))
            return false;
    }
    for (size_t i = 0; i < graft->letter_count; i++) {
        struct dead_letter letter = graft->letters[i];
        letter.serial = ++holding->live.shards[letter.shard].progress.counts[COUNT_DEAD_LETTERS];
        holding_send_letter(holding, &letter);
    }
    holding->moves_offsets = true;
    /* A table keeps its columns' ids, unless it had no state: then it has its checkpoint's. */
    if (graft->intent.adopts && !copy_notes(graft, NOTE_SCHEMA, &none, err))
        return false;
    /* A table that is read again from where it began still lacks what came before. */
    if ((graft->intent.adopts || image_count(target, COUNT_RECORDS) == 0) &&
        !copy_notes(graft, NOTE_EXPIRY, &none, err))
        return false;
    return copy_notes(graft, NOTE_HORIZON, &none, err) &&
           copy_notes(graft, NOTE_FILE, &none, err) && copy_notes(graft, NOTE_ONCE, &none, err) &&
           copy_notes(graft, NOTE_LOADS, &none, err) && copy_notes(graft, NOTE_DDL, &none, err) &&
           copy_notes(graft, NOTE_SNAPSHOTS, &none, err) &&
           copy_notes(graft, NOTE_SOURCE, &none, err) &&
           copy_notes(graft, NOTE_LOAD_INTENT, &none, err);
}

static void put_frame(struct graft *graft, int32_t shard, struct buffer *name)
{
    struct shard_state *state = graft->holding->states[shard];
    static const char kinds[] = {NOTE_COLUMN, NOTE_TRUNCATE, NOTE_ZONE};
    for (size_t i = 0; i < ARRAY_COUNT(kinds); i++)
        shard_state_remove_notes(state, (struct slice){&kinds[i], 1});
    shard_state_put_note(state, NOTE_INTENT, NO_SLICE);
    shard_state_put_note(state, NOTE_DEFINITION, NO_SLICE);
    graft->holding->live.shards[shard].progress.repairing = false;
    if (shard >= graft->definition->shard_count)
        return;
    const struct frame *frame = &graft->frames[shard];
    for (size_t i = 0; i < frame->columns.count; i++) {
        graft->scratch.size = 0;
        column_pack(&graft->scratch, &frame->columns.items[i]);
        shard_state_put_note(state, note_numbered(name, NOTE_COLUMN, i),
                             buffer_slice(&graft->scratch));
    }
    for (size_t i = 0; i < frame->packed_truncates.count; i++)
        shard_state_put_note(state, note_numbered(name, NOTE_TRUNCATE, i),
                             frame->packed_truncates.items[i]);
    graft->scratch.size = 0;
    definition_pack(&graft->scratch, graft->definition);
    shard_state_put_note(state, NOTE_DEFINITION, buffer_slice(&graft->scratch));
}

bool graft_finish(struct graft *graft, struct error *err)
{
    struct holding *holding = graft->holding;
    bool sent_all = graft->resends || (graft->intent.adopts && !holding->agreed);
    bool refilled = sent_all || (graft->intent.adopts && !graft->intent.silent);
    for (size_t i = 0; i < holding->table->feed_count; i++) {
        if (holding->only_feed && holding->only_feed != &holding->table->feeds[i])
            continue;
        if (sent_all)
            graft->definition->feeds[i].partial = false;
        if (refilled && holding->feeds[i].topic_id)
            graft->definition->feeds[i].topic_id = holding->feeds[i].topic_id;
    }
    if ((graft->target && !copy_moves(graft, err)) || !graft_commit(graft, false, err) ||
        !holding_agree(holding, graft->definition, err))
        return false;
    fault_point("grafted");
    if (graft->target && !take_target(graft, err))
        return false;
    struct buffer name = {0};
    for (int32_t i = 0; i < holding->state_count; i++)
        put_frame(graft, i, &name);
    if (graft->horizon) {
        graft->scratch.size = 0;
        horizon_pack(&graft->scratch, graft->horizon);
        put_everywhere(graft, note_numbered(&name, NOTE_HORIZON, holding->live.horizons.count),
                       buffer_slice(&graft->scratch));
    }
    buffer_free(&name);
    journal_put(holding->states[0], &graft->intent.done, holding->live.shards[0].progress.commit);
    return holding_commit(holding, graft->definition, true, err) &&
           holding_clear_problem(holding, err);
}
