#include "processor/snapshot/load_check.h"

#include <stdlib.h>

#include "base/log.h"
#include "processor/plan/decide.h"
#include "processor/shard/shard_internal.h"

static const struct flow *flow_of(const struct load_check *check)
{
    return &check->shard->setup.table->flows[check->file->flow];
}

static void make_binder(struct load_check *check, struct definition *definition)
{
    const struct shard_setup *setup = &check->shard->setup;
    binder_free(check->binder);
    definition_free(check->definition);
    check->trial.setup.definition = check->definition = definition;
    check->binder = binder_new(setup->table, definition, check->file->flow, setup->registry);
    check->trial.binders[check->file->flow] = check->binder;
}

bool load_check_open(struct load_check *check, struct error *err)
{
    const struct shard *shard = check->shard;
    check->definition_revision = shard->setup.definition->revision;
    check->columns_revision = shard->columns.revision;
    check->trial.setup.table = shard->setup.table;
    check->trial.setup.registry = shard->setup.registry;
    check->trial.binders =
        memory_zeroed(shard->setup.table->flow_count, sizeof *check->trial.binders);
    check->trial.stored_column_count = check->before->count ? shard->columns.count : 0;
    check->trial.feeds.encoding = shard->feeds.encoding;
    check->trial.progress.feed_stamp_kind = shard->progress.feed_stamp_kind;
    columns_copy(&check->trial.columns, &shard->columns);
    check->trial.drift.shape = shard->drift.shape;
    make_binder(check, definition_copy(shard->setup.definition));
    check->records = memory_zeroed(CHUNK_RECORDS, sizeof *check->records);
    check->source = load_file_open(check->file, shard->setup.table, err);
    return check->source;
}

static void free_batch(struct load_batch *batch)
{
    if (batch)
        arena_free(&batch->arena);
    free(batch);
}

void load_check_close(struct load_check *check)
{
    file_ahead_free(check->ahead);
    file_source_close(check->source);
    free_batch(check->batch);
    free_batch(check->next_batch);
    free(check->trial.binders);
    binder_free(check->binder);
    if (check->trial.setup.table)
        shard_feeds_close(&check->trial);
    definition_free(check->definition);
    columns_free(&check->trial.columns);
    drift_free(&check->trial.drift);
    free(check->trial.key_columns.items);
    free(check->records);
    buffer_free(&check->lowest);
    buffer_free(&check->highest);
    buffer_free(&check->highest_text);
    arena_free(&check->arena);
    *check = (struct load_check){0};
}

static bool bind_or_decide(struct load_check *check, const struct record *records, size_t count,
                           struct binding *binding, struct error *err)
{
    for (;;) {
        bind_number_row(check->binder, check->before->numbered_rows + check->kept_rows + 1);
        if (!bind_record(check->binder, records, &check->arena, binding, err))
            return false;
        if (binding->kind != BOUND_UNDECIDED)
            return binding->kind != BOUND_KEYLESS;
        struct definition *next =
            decide(check->trial.setup.table, check->definition, check->file->flow, records, count,
                   check->shard->setup.registry, err);
        if (!next)
            return false;
        next->revision = check->definition_revision + 1;
        make_binder(check, next);
    }
}

static bool follow_delta(struct load_check *check, struct stamp value, struct error *err)
{
    const char *column = flow_of(check)->source->delta_column;
    check->saw_delta_column =
        check->saw_delta_column || value.sort.size || bind_row_has(check->binder, column);
    if (value.sort.size == 0)
        return true;
    bool first = check->highest.size == 0;
    struct slice earlier = first ? check->before->watermark.sort : buffer_slice(&check->highest);
    if (earlier.size && value_kind_of(earlier) != value_kind_of(value.sort)) {
        error_set(err, ERROR_RECORD, "mixed_sequence",
                  "the delta_column \"%s\" has a value of another kind than before", column);
        return error_hint(err,
                          "Numbers, timestamps and texts have no order among them. Send one kind.");
    }
    if (first || slice_compare(value.sort, buffer_slice(&check->lowest)) < 0)
        buffer_set(&check->lowest, value.sort);
    if (first || slice_compare(value.sort, buffer_slice(&check->highest)) > 0) {
        buffer_set(&check->highest, value.sort);
        buffer_set(&check->highest_text, value.text);
    }
    return true;
}

/* `bound` is the first record's binding, row and all, or NULL. A row that is kept sets `item`. */
static bool take_record(struct load_check *check, const struct record *records, size_t count,
                        struct binding *bound, struct load_item *item, struct error *err)
{
    struct binding own;
    struct binding *binding = bound ? bound : &own;
    if (!bound && !bind_or_decide(check, records, count, &own, err))
        return false;
    check->rows++;
    check->last_line = MAX(check->last_line, records->offset);
    if (binding->kind != BOUND_CHANGES)
        return true;
    struct change *change = &binding->changes[binding->count - 1];
    if (flow_of(check)->source->delta_column && !change->by_log &&
        !follow_delta(check, change->stamp, err))
        return false;
    change->stamp = (struct stamp){check->file->stamp, NO_SLICE};
    bool deletes = change->kind == CHANGE_DELETE;
    if (!deletes &&
        ((!bound && !bind_row(check->binder, change, &check->trial.columns, &check->arena, err)) ||
         !shard_feeds_admit(&check->trial, change, err)))
        return false;
    if (!deletes && !bound)
        drift_see_shape(&check->trial, check->binder, NO_TIMESTAMP);
    check->kept_rows++;
    unsigned flags = (deletes ? ITEM_DELETES : 0) | (change->partial ? ITEM_PARTIAL : 0) |
                     (change->open ? ITEM_OPEN : 0) | (change->by_rule ? ITEM_BY_RULE : 0);
    *item = (struct load_item){change->key, change->row, load_place_of(records), flags};
    return true;
}

static bool take_records(struct load_check *check, const struct record *records, size_t count,
                         struct error *err)
{
    arena_reset(&check->arena);
    for (size_t i = 0; i < count; i++) {
        struct binding *bound = check->ahead ? file_ahead_binding(check->ahead, i) : NULL;
        struct load_item item = {0};
        if (!take_record(check, &records[i], count - i,
                         bound && bound->kind != BOUND_KEYLESS ? bound : NULL, &item, err))
            return load_file_locate(check->file, load_place_of(&records[i]), err);
        if (item.line && !load_sort_add(check->sort, &item, err))
            return false;
    }
    return true;
}

/* Numbers must be given in order, and only the check's own binder can say that it met a column. */
static bool may_read_ahead(const struct load_check *check)
{
    const struct flow *flow = flow_of(check);
    return check->kept_rows >= CHUNK_RECORDS && !flow_numbers_rows(flow) &&
           (!flow->source->delta_column || check->saw_delta_column);
}

static void read_next_batch(void *context)
{
    struct load_check *check = context;
    if (!check->batch->failed)
        load_batch_read(check->next_batch, check->source);
}

static void start_reading_ahead(struct load_check *check)
{
    check->ahead = file_ahead_new(
        &(struct ahead_setup){check->pool, &check->trial, .flow = check->file->flow});
    if (!check->ahead)
        return;
    check->batch = memory_zeroed(1, sizeof *check->batch);
    check->next_batch = memory_zeroed(1, sizeof *check->next_batch);
    read_next_batch(check);
}

static bool end(struct load_check *check, struct error *err)
{
    const char *column = flow_of(check)->source->delta_column;
    check->ended = true;
    if (!load_file_check_unchanged(check->file, err))
        return false;
    if (column && check->kept_rows && !check->saw_delta_column) {
        error_set(err, ERROR_TABLE, "load_column_missing", "no row has the delta_column \"%s\"",
                  column);
        return error_hint(err, "Check its spelling, in the source and in the file.");
    }
    size_t cursor = 0;
    for (const char *name;
         check->before->count == 0 && (name = bind_next_unseen(check->binder, &cursor));)
        log_table_warning(
            check->trial.setup.table->name,
            "table \"%s\": its flow names column \"%s\", which no row of \"%s\" has. It "
            "counts as null; check the spelling.",
            check->trial.setup.table->name, name, check->file->name);
    file_ahead_free(check->ahead);
    check->ahead = NULL;
    file_source_close(check->source);
    check->source = NULL;
    return load_sort_finish(check->sort, err);
}

static bool step_alone(struct load_check *check, struct error *err)
{
    size_t count;
    if (!file_source_poll(check->source, check->records, CHUNK_RECORDS, &count, err) ||
        !take_records(check, check->records, count, err))
        return false;
    file_source_accept(check->source, count);
    if (file_source_ended(check->source))
        return end(check, err);
    if (may_read_ahead(check))
        start_reading_ahead(check);
    return true;
}

static bool step_together(struct load_check *check, struct error *err)
{
    struct load_batch *batch = check->next_batch;
    check->next_batch = check->batch;
    check->batch = batch;
    file_ahead_bind(check->ahead, batch->records, batch->count, read_next_batch, check);
    if (!take_records(check, batch->records, batch->count, err))
        return false;
    if (batch->failed)
        *err = batch->failure;
    return !batch->failed && (batch->count || end(check, err));
}

bool load_check_step(struct load_check *check, struct error *err)
{
    return check->ahead ? step_together(check, err) : step_alone(check, err);
}
