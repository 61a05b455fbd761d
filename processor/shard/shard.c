/* shard.c: a shard's life: opening it from its notes, and ending each batch. */
#include <assert.h>
#include <stdlib.h>

#include "base/log.h"
#include "processor/fold/unsent.h"
#include "processor/plan/conflict.h"
#include "processor/plan/feed_targets.h"
#include "processor/plan/renaming.h"
#include "processor/shard/shard_internal.h"
#include "state/notes.h"

static bool seek_entry(void *context, enum direction direction, struct slice order,
                       struct slice *found_order, struct slice *entry)
{
    struct shard *shard = context;
    enum seek seek = direction == BEFORE ? SEEK_BEFORE : direction == AFTER ? SEEK_AFTER : SEEK_AT;
    return shard_state_seek_entry(shard->setup.state, shard->slot, seek, order, found_order, entry);
}

static void put_entry(void *context, struct slice order, struct slice entry)
{
    struct shard *shard = context;
    shard_state_put_entry(shard->setup.state, shard->slot, order, entry);
}

/* Rows that were stored under other decisions would be in other shards, or in another order. */
static bool check_stored_definition(struct shard *shard, struct error *err)
{
    const struct definition *agreed = shard->setup.definition;
    shard_state_get_note(shard->setup.state, NOTE_DEFINITION, &shard->value);
    if (shard->value.size == 0)
        return true;
    struct definition *stored = definition_unpack(buffer_slice(&shard->value), err);
    if (!stored)
        return false;
    bool kept = conflict_is_absent(shard->setup.table, agreed, stored);
    definition_free(stored);
    if (kept)
        return true;
    error_set(err, ERROR_TABLE, "definition_lost",
              "table \"%s\" was stored under a definition that the control topic no longer has",
              agreed->table);
    return error_hint(err, "The control topic was deleted or replaced. Bring the table back with "
                           "`tideline replay --from CHECKPOINT`.");
}

static bool check_repaired(const struct shard *shard, struct error *err)
{
    if (!shard->progress.repairing)
        return true;
    error_set(err, ERROR_TABLE, "repair_unfinished", "a repair of table \"%s\" was cut short",
              shard->setup.table->name);
    return error_hint(err,
                      "Give its command again, which `tideline status` shows. Nothing is lost, "
                      "and nothing is published twice.");
}

/* Format version 1 did not note whether a row has a large array, so its rows are read once. */
static bool find_large_arrays(struct shard *shard, struct error *err)
{
    struct progress *progress = &shard->progress;
    if (!progress->of_format_1)
        return true;
    struct store_cursor *cursor =
        store_cursor_new(shard->setup.store, shard_state_space(shard->setup.state), FAMILY_HEAD);
    struct slice key, head;
    while (!progress->has_large_arrays && store_cursor_next(cursor, &key, &head)) {
        struct entry entry;
        for (struct head_reader reader = head_read(head);
             head.size >= LARGE_VALUE_BYTES_MIN && head_next_entry(&reader, &entry);)
            progress->has_large_arrays |= unsent_has_large_array(entry.row);
    }
    return store_cursor_close(cursor, err);
}

static bool load_notes(struct shard *shard, struct error *err)
{
    struct store *store = shard->setup.store;
    uint32_t space = shard_state_space(shard->setup.state);
    shard_state_get_note(shard->setup.state, NOTE_PROGRESS, &shard->value);
    return progress_unpack(&shard->progress, buffer_slice(&shard->value), err) &&
           check_repaired(shard, err) && check_stored_definition(shard, err) &&
           notes_visit(store, space, NOTE_HORIZON, horizons_load, &shard->horizons, err) &&
           notes_load_columns(store, space, &shard->columns, err) &&
           renaming_check_columns(shard->setup.table, &shard->columns, err) &&
           sources_load(shard, err) && find_large_arrays(shard, err) && identity_load(shard, err) &&
           notes_visit(store, space, NOTE_TRUNCATE, truncates_load, &shard->truncates, err) &&
           notes_visit(store, space, NOTE_DDL, ddl_load, &shard->ddl, err) &&
           notes_visit(store, space, NOTE_SNAPSHOTS, resnapshots_load, &shard->resnapshots, err) &&
           shard_state_healthy(shard->setup.state, err);
}

struct shard *shard_open(const struct shard_setup *setup, struct error *err)
{
    struct shard *shard = memory_zeroed(1, sizeof *shard);
    shard->setup = *setup;
    shard->feeds.encoding = feeds_strictest(setup->table);
    shard->binders = memory_zeroed(setup->table->flow_count, sizeof *shard->binders);
    shard->log_watermarks = memory_zeroed(setup->table->flow_count, sizeof *shard->log_watermarks);
    shard->key_histories = memory_zeroed(setup->table->flow_count, sizeof *shard->key_histories);
    shard->fold = (struct fold){
        .columns = &shard->columns,
        .truncates = &shard->truncates,
        .timeline = {seek_entry, put_entry, shard},
        .counts = shard->progress.counts,
        .first_surrogate = (uint64_t)setup->index + 1,
    };
    if (!load_notes(shard, err) || !shard_note_checkpoint(shard, err) || !drift_open(shard, err)) {
        shard_close(shard);
        return NULL;
    }
    shard->stored_column_count = shard->columns.count;
    shard->columns.renames = setup->table->renames;
    memcpy(shard->warned_counts, shard->progress.counts, sizeof shard->warned_counts);
    run_log_open(shard);
    shard_adopt(shard, setup->definition);
    /* Whatever stopped it is read again, and stops it again unless it was mended. */
    shard_set_stop(shard, NULL);
    shard_set_wait(shard, NULL);
    return shard;
}

void shard_close(struct shard *shard)
{
    if (!shard)
        return;
    for (size_t i = 0; i < shard->setup.table->flow_count; i++)
        binder_free(shard->binders[i]);
    free(shard->binders);
    free(shard->log_watermarks);
    free(shard->key_histories);
    shard_feeds_close(shard);
    progress_free(&shard->progress);
    columns_free(&shard->columns);
    sources_free(&shard->sources);
    drift_free(&shard->drift);
    truncates_free(&shard->truncates);
    horizons_free(&shard->horizons);
    resnapshots_free(&shard->resnapshots);
    ddl_free(&shard->ddl);
    free(shard->expiry);
    fold_free(&shard->fold);
    arena_free(&shard->arena);
    arena_free(&shard->copies_arena);
    undo_free(&shard->undo_log);
    free(shard->addressees.items);
    free(shard->key_columns.items);
    buffer_free(&shard->sample_key);
    buffer_free(&shard->keys);
    buffer_free(&shard->key);
    buffer_free(&shard->value);
    buffer_free(&shard->name);
    free(shard);
}

void shard_set_rules(struct fold *fold, const struct table *table,
                     const struct definition *definition)
{
    fold->scd_type = table->scd_type;
    fold->ignores_deletes = table->deletes == DELETES_IGNORE;
    const struct flow *flow = table->flows;
    fold->mirrors_source = table->flow_count == 1 && !fold->ignores_deletes &&
                           !bind_where_drops_rows(flow) && !flow->delete_when &&
                           !flow->truncate_when && !flow->ignore_nulls && !flow->update_list &&
                           definition->flows[0].log_order;
    fold->mark.name = table->deletes == DELETES_MARK ? MARK_COLUMN : NULL;
    fold->surrogate.name = table->surrogate_key;
    fold->surrogate_step = (uint64_t)definition->key_shard_count;
    fold->ordering = definition->flow_count > 1       ? ORDER_SHARED
                     : definition->flows[0].log_order ? ORDER_BY_LOG
                                                      : ORDER_BY_SEQUENCE;
}

void shard_renew_binders(struct shard *shard)
{
    const struct definition *definition = shard->setup.definition;
    for (uint32_t i = 0; i < definition->flow_count; i++) {
        binder_free(shard->binders[i]);
        shard->binders[i] = binder_new(shard->setup.table, definition, i, shard->setup.registry);
    }
}

void shard_adopt(struct shard *shard, const struct definition *definition)
{
    shard->setup.definition = definition;
    shard_renew_binders(shard);
    sources_adopt(shard);
    shard_set_rules(&shard->fold, shard->setup.table, definition);
    shard->key.size = 0;
    definition_pack(&shard->key, definition);
    shard_state_get_note(shard->setup.state, NOTE_DEFINITION, &shard->value);
    if (slice_equal(buffer_slice(&shard->key), buffer_slice(&shard->value)))
        return;
    shard_state_put_note(shard->setup.state, NOTE_DEFINITION, buffer_slice(&shard->key));
    shard->dirty = true;
}

void shard_set_stop(struct shard *shard, const struct error *stop)
{
    shard->dirty |= stop || shard->progress.stop;
    progress_set_stop(&shard->progress, stop);
}

void shard_set_wait(struct shard *shard, const struct error *wait)
{
    const struct error *before = shard->progress.wait;
    shard->dirty |= wait && before ? strcmp(wait->message, before->message) != 0 : wait != before;
    progress_set_wait(&shard->progress, wait);
}

bool shard_first_warning(const struct shard *shard, unsigned number)
{
    bool first = !(*shard->setup.warned & 1U << number);
    *shard->setup.warned |= 1U << number;
    return first;
}

static void warn_of_counts(struct shard *shard)
{
    static const char *const warnings[COUNT_KINDS] = {
        [COUNT_FAILOVERS] =
            "log positions have started again from lower ones, as after a failover. "
            "Changes with later commit times are taken as the newer",
        [COUNT_RESNAPSHOTS] =
            "a second snapshot has arrived, so deletes may have been missed. If its producer "
            "marks its end, the table is checked against it then",
        [COUNT_ORPHANS] = "a change leaves large columns unchanged (a TOAST placeholder), but no "
                          "earlier row has their values, so they are null. Take an incremental "
                          "snapshot, or set REPLICA IDENTITY FULL",
        [COUNT_DEAD_LETTERS] =
            "bad records are being set aside. `tideline dead-letters list` shows "
            "them",
    };
    for (unsigned i = 0; i < COUNT_KINDS; i++)
        if (warnings[i] && shard->progress.counts[i] > shard->warned_counts[i] &&
            shard_first_warning(shard, i))
            log_table_warning(shard->setup.table->name, "table \"%s\": %s.",
                              shard->setup.table->name, warnings[i]);
}

static void warn_of_names(struct shard *shard)
{
    const struct table *table = shard->setup.table;
    if (shard->stored_column_count > 0)
        return;
    for (size_t flow = 0; flow < table->flow_count; flow++) {
        size_t cursor = 0;
        const char *name = bind_next_unseen(shard->binders[flow], &cursor);
        if (name && shard_first_warning(shard, WARNING_NAMES))
            for (; name; name = bind_next_unseen(shard->binders[flow], &cursor))
                log_table_warning(
                    table->name,
                    "table \"%s\": its flow names column \"%s\", which no record has had so "
                    "far. It counts as null; check the spelling.",
                    table->name, name);
    }
}

static void put_columns(struct shard *shard)
{
    for (size_t i = 0; i < shard->columns.count; i++) {
        struct column *column = &shard->columns.items[i];
        if (i < shard->stored_column_count && !column->retyped)
            continue;
        column->retyped = false;
        shard->value.size = 0;
        column_pack(&shard->value, column);
        shard_state_put_note(shard->setup.state, note_numbered(&shard->name, NOTE_COLUMN, i),
                             buffer_slice(&shard->value));
    }
    shard->stored_column_count = shard->columns.count;
}

bool shard_seal(struct shard *shard, int64_t now_ms,
                void (*emit)(void *context, struct slice key, struct slice value, bool last),
                void *context, struct error *err)
{
    struct shard_state *state = shard->setup.state;
    /* The offsets moved when the records were taken, and must never be stored without the rows. */
    if (shard->first_job)
        shard_apply(shard, now_ms);
    assert(!shard->first_job && !shard->undo);
    if (!run_log_seal(shard, now_ms, err) || !shard_state_healthy(state, err))
        return false;
    if (shard->fold.damaged)
        return error_damaged(err, "row");
    warn_of_counts(shard);
    warn_of_names(shard);

    put_columns(shard);
    drift_follow(shard);
    resnapshots_save(shard);
    shard->progress.commit++;
    shard->progress.committed_ms = now_ms;
    shard->value.size = 0;
    progress_pack(&shard->value, &shard->progress);
    shard_state_put_note(state, NOTE_PROGRESS, buffer_slice(&shard->value));
    shard_state_log(state, NOTE_PROGRESS, emit, context);
    shard->dirty = false;
    return true;
}
