/* shard_erase.c: forgets one key's values. Its head stays, with the stamp through which its changes
 * count for nothing, so that no redelivery or replay brings them back. */
#include <stdlib.h>

#include "base/log.h"
#include "processor/fold/restate.h"
#include "processor/protocol/journal.h"
#include "processor/shard/load_notes.h"
#include "processor/shard/shard_internal.h"
#include "state/notes.h"

static void list_entries(struct shard *shard, struct entries *entries)
{
    struct fold *fold = &shard->fold;
    for (size_t i = 0; fold->scd_type != 2 && i < fold->held.count; i++)
        LIST_PUSH(*entries, fold->held.items[i]);
    struct slice order = NO_SLICE;
    struct slice packed;
    while (fold->scd_type == 2 && shard_state_seek_entry(shard->setup.state, shard->slot,
                                                         SEEK_AFTER, order, &order, &packed)) {
        struct entry entry;
        order = arena_copy(&fold->arena, order);
        if (entry_unpack(&entry, order, arena_copy(&fold->arena, packed)))
            LIST_PUSH(*entries, entry);
        else
            fold->damaged = true;
    }
}

static void raise_to(struct slice *highest, struct slice stamp, const struct buffer *kinds)
{
    /* The time of a delete says nothing of a sequence that is no time. */
    bool comparable = kinds->size == 0 || kinds->data[0] == VALUE_NULL ||
                      value_kind_of(stamp) == (enum value_kind)kinds->data[0];
    if (stamp.size && comparable && slice_compare(stamp, *highest) > 0)
        *highest = stamp;
}

/* A load stores nothing for a row that it leaves as it is, though its file has that row. */
static void raise_to_loads(struct shard *shard, struct slice *highest)
{
    for (uint32_t flow = 0; flow < shard->setup.table->flow_count; flow++) {
        struct loads loads;
        shard_state_get_note(shard->setup.state,
                             (struct slice){(char[]){NOTE_LOADS, (char)flow}, 2}, &shard->value);
        if (shard->value.size &&
            loads_unpack(&loads, buffer_slice(&shard->value), &shard->fold.arena))
            raise_to(highest, loads.stamp.sort, &shard->progress.sequence_kinds);
    }
}

static struct slice highest_stamp(struct shard *shard, const struct entries *entries)
{
    const struct buffer *kinds = &shard->progress.sequence_kinds;
    struct slice highest = shard->fold.summary.erased;
    raise_to(&highest, shard->fold.summary.pruned.sort, kinds);
    raise_to_loads(shard, &highest);
    if (entries->count == 0) {
        raise_to(&highest, shard->truncates.highest_stamp, kinds);
        raise_to(&highest, shard->horizons.floor, kinds);
    }
    for (size_t i = 0; i < entries->count; i++) {
        raise_to(&highest, entries->items[i].stamp.sort, kinds);
        raise_to(&highest, entries->items[i].effective.sort, kinds);
    }
    return highest;
}

/* The row with nothing but its keys, and its surrogate key. */
static struct slice identity_of(struct shard *shard, struct slice row)
{
    const struct route *route = &shard->setup.definition->route;
    const struct pick keys = {PICK_ONLY, route->keys, route->key_count};
    const char *surrogate = shard->setup.table->surrogate_key;
    size_t generated = surrogate ? columns_find(&shard->columns, slice_of(surrogate)) : NO_COLUMN;
    size_t size = 0;
    shard->value.size = 0;
    for (size_t i = 0; i < shard->columns.count && row.size; i++) {
        struct slice text = row_take(&row).text;
        bool kept = i == generated || pick_includes(&keys, shard->columns.items[i].name);
        row_append(&shard->value, (struct cell){kept ? text : NO_SLICE, CELL_OWN});
        size = kept ? shard->value.size : size;
    }
    return arena_copy(&shard->fold.arena, (struct slice){shard->value.data, size});
}

/* Without a cause it is an erasure, whose deletes show no values. */
static uint64_t emit_deletes(struct shard *shard, const struct entries *entries,
                             const struct stamp *cause)
{
    struct fold *fold = &shard->fold;
    if (entries->count == 0)
        return 0;
    struct whole_rows rows = {0};
    if (entries->count)
        restate_rows(fold->scd_type, &shard->columns, entries, &rows);
    fold->step++;
    for (const struct whole_row *gone = rows.items; gone < rows.items + rows.count; gone++) {
        struct slice row = cause ? gone->row : identity_of(shard, gone->row);
        fold_emit(fold,
                  (struct difference){DIFFERENCE_DELETE, row, gone->start, gone->end,
                                      cause ? *cause : entries->items[gone->last].effective,
                                      .late = !cause, .old_row = row, .old_end = gone->end},
                  gone->end.sort.size == 0);
    }
    free(rows.items);
    return rows.count;
}

static void save_without(struct shard *shard, struct slice key, const struct entries *entries)
{
    struct fold *fold = &shard->fold;
    for (size_t i = 0; fold->scd_type == 2 && i < entries->count; i++)
        shard_state_put_entry(shard->setup.state, shard->slot, entries->items[i].order, NO_SLICE);
    fold->summary = summary_of_nothing(&fold->summary);
    fold->held.count = 0;
    fold->wrote_entries = true;
    shard_save_key(shard, key);
}

void shard_wipe_key(struct shard *shard, struct key_slot *slot, struct slice key,
                    struct stamp cause)
{
    shard_load_key(shard, slot);
    if (shard->fold.held.count == 0)
        return;
    struct entries entries = {0};
    list_entries(shard, &entries);
    emit_deletes(shard, &entries, &cause);
    save_without(shard, key, &entries);
    free(entries.items);
}

void shard_erase(struct shard *shard, struct slice key)
{
    struct shard_state *state = shard->setup.state;
    struct fold *fold = &shard->fold;
    struct key_slot *slot;
    shard_state_fetch(state, &key, 1, &slot);
    shard_load_key(shard, slot);
    struct entries entries = {0};
    list_entries(shard, &entries);
    /* What a truncate that was pending has just emitted would show values. */
    for (size_t i = 0; i < fold->differences.count; i++) {
        struct difference *difference = &fold->differences.items[i];
        difference->row = identity_of(shard, difference->row);
        difference->old_row = identity_of(shard, difference->old_row);
    }
    struct journal_entry done = {fold->now_ms, "erase",
                                 .counts.deletes = emit_deletes(shard, &entries, NULL)};
    fold->summary.erased = highest_stamp(shard, &entries);
    if (fold->summary.erased.size == 0)
        log_table_warning(
            shard->setup.table->name,
            "table \"%s\" has no stamp left of the erased key, so its changes will count "
            "again if a rollback or the source brings them back",
            shard->setup.table->name);
    save_without(shard, key, &entries);
    free(entries.items);

    shard->name.size = 0;
    buffer_append_byte(&shard->name, NOTE_KEY_CHANGE);
    buffer_append(&shard->name, key);
    shard_state_remove_notes(state, buffer_slice(&shard->name));
    uint64_t number = shard->progress.counts[COUNT_ERASED]++;
    shard_state_put_note(state, note_numbered(&shard->name, NOTE_ERASED, number), key);
    journal_put(state, &done, number);
}
