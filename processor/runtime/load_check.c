#include "processor/runtime/load_check.h"

#include <stdlib.h>

#include "base/log.h"
#include "processor/runtime/decide.h"
#include "processor/runtime/job.h"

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

void load_check_close(struct load_check *check)
{
    file_ahead_free(check->ahead);
    file_source_close(check->source);
    free(check->items.items);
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

/* `bound` is the first record's binding, row and all, or NULL. */
static bool take_record(struct load_check *check, const struct record *records, size_t count,
                        struct binding *bound, struct error *err)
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
    LIST_PUSH(check->items,
              (struct load_item){change->key, change->row, load_place_of(records), flags});
    return true;
}

static void sort_items(void *context)
{
    struct load_check *check = context;
    for (size_t i = 0; i < check->items.count && !check->unsorted; i++)
        check->unsorted = !load_sort_add(check->sort, &check->items.items[i], &check->failure);
    check->items.count = 0;
    arena_reset(&check->arena);
}

/* Numbers must be given in order, and only the check's own binder can say that it met a column. */
static bool may_read_ahead(const struct load_check *check)
{
    const struct flow *flow = flow_of(check);
    return check->kept_rows >= CHUNK_RECORDS && !flow_numbers_rows(flow) &&
           (!flow->source->delta_column || check->saw_delta_column);
}

/* Sorts what was taken. Other threads may read and bind the next chunk meanwhile. */
static bool advance(struct load_check *check, size_t count, struct error *err)
{
    if (!check->ahead && count && may_read_ahead(check))
        check->ahead = file_ahead_new(&(struct ahead_setup){check->crew, &check->trial,
                                                            check->file->flow, check->source,
                                                            .apply = sort_items, .context = check});
    if (!check->ahead) {
        sort_items(check);
        file_source_accept(check->source, count);
    } else if (!file_ahead_advance(check->ahead, count, CHUNK_RECORDS, 0)) {
        file_ahead_free(check->ahead);
        check->ahead = NULL;
    }
    if (check->unsorted)
        *err = check->failure;
    return !check->unsorted;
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
    file_source_close(check->source);
    check->source = NULL;
    return load_sort_finish(check->sort, err);
}

bool load_check_step(struct load_check *check, struct error *err)
{
    struct chunk chunk = {.records = check->records};
    bool was_ahead = file_ahead_chunk(check->ahead, check->file->flow, &chunk);
    if (chunk.failure)
        *err = *chunk.failure;
    if (chunk.failure || (!was_ahead && !file_source_poll(check->source, chunk.records,
                                                          CHUNK_RECORDS, &chunk.count, err)))
        return false;
    for (size_t i = 0; i < chunk.count; i++) {
        struct binding *bound = was_ahead ? file_ahead_binding(check->ahead, i) : NULL;
        if (!take_record(check, &chunk.records[i], chunk.count - i,
                         bound && bound->kind != BOUND_KEYLESS ? bound : NULL, err))
            return load_file_locate(check->file, load_place_of(&chunk.records[i]), err);
    }
    return advance(check, chunk.count, err) &&
           (check->ahead || !file_source_ended(check->source) || end(check, err));
}
