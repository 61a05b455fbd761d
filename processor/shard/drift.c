#include "processor/shard/drift.h"

#include <stdlib.h>

#include "base/log.h"
#include "processor/language/spelling.h"
#include "processor/shard/shard.h"
#include "schemas/types/widen.h"
#include "state/notes.h"

/* Rows of several schemas may take turns for ever, and the control topic is never trimmed. */
#define WHOLE_REPORTS_MAX 256

static const struct table_schema *agreed_schema(const struct shard *shard)
{
    return shard->setup.in_group ? control_schema(shard->setup.control, shard->setup.table->name)
                                 : &shard->drift.copy;
}

static void send(struct shard *shard, struct buffer *report)
{
    UNDO_SAVE(shard->undo, shard->drift.unsent.size);
    pack_bytes(&shard->drift.unsent, buffer_slice(report));
    buffer_free(report);
    shard->dirty = true;
}

static bool is_news(const struct table_schema *schema, const struct column *column)
{
    const struct schema_column *known = schema_find(schema, column->name);
    return !known || !type_equal(known->type, type_widen(known->type, column->type));
}

static void forget_types(void *drift, struct slice saved)
{
    (void)saved;
    ((struct drift *)drift)->types.count = 0;
    ((struct drift *)drift)->revision = UINT64_MAX;
}

/* Reports the columns that were added or widened since the last call, unless that is known. */
static void report_changed(struct shard *shard, enum report_kind kind, int64_t time_ms)
{
    struct drift *drift = &shard->drift;
    struct buffer report = {0};
    undo_push(shard->undo, forget_types, drift, NO_SLICE);
    drift->revision = shard->columns.revision;
    for (size_t i = 0; i < shard->columns.count; i++) {
        const struct column *column = &shard->columns.items[i];
        if (i < drift->types.count && type_equal(drift->types.items[i], column->type))
            continue;
        if (i == drift->types.count)
            LIST_PUSH(drift->types, column->type);
        drift->types.items[i] = column->type;
        if (!is_news(agreed_schema(shard), column))
            continue;
        if (report.size == 0)
            report_begin(&report, kind, time_ms, 0);
        report_column(&report, column->name, column->type, (struct type){0});
    }
    if (report.size)
        send(shard, &report);
}

static void report_whole(struct shard *shard, struct binder *binder, int64_t time_ms)
{
    struct drift *drift = &shard->drift;
    UNDO_SAVE(shard->undo, drift->shape);
    UNDO_SAVE(shard->undo, drift->whole_count);
    drift->shape = bind_shape(binder);
    drift->whole_count++;
    struct buffer report = {0};
    report_begin(&report, REPORT_WHOLE, time_ms, drift->shape);
    for (size_t i = 0; i < shard->columns.count; i++) {
        const struct column *column = &shard->columns.items[i];
        struct type source_type;
        if (bind_row_fills(binder, column->name, &source_type))
            report_column(&report, column->name, column->type, source_type);
    }
    send(shard, &report);
}

bool drift_knows_row(const struct shard *shard, const struct binder *binder)
{
    uint64_t shape = bind_shape(binder);
    return shape == shard->drift.shape || shape == 0 ||
           shard->drift.whole_count == WHOLE_REPORTS_MAX;
}

/* One shard reads its records in their order, whatever their times. */
static int64_t time_of(const struct shard *shard, int64_t time_ms)
{
    return shard->setup.in_group ? time_ms : NO_TIMESTAMP;
}

void drift_see_shape(struct shard *shard, struct binder *binder, int64_t time_ms)
{
    if (!drift_knows_row(shard, binder))
        report_whole(shard, binder, time_of(shard, time_ms));
}

void drift_see_row(struct shard *shard, struct binder *binder, int64_t time_ms)
{
    drift_see_shape(shard, binder, time_ms);
    if (shard->drift.revision != shard->columns.revision)
        report_changed(shard, REPORT_MET, time_of(shard, time_ms));
}

void drift_adopt(struct shard *shard, const struct drift *trial)
{
    buffer_append(&shard->drift.unsent, buffer_slice(&trial->unsent));
    shard->drift.shape = trial->shape;
    report_changed(shard, REPORT_MET, NO_TIMESTAMP);
}

static void log_change(const struct shard *shard, const struct schema_change *change)
{
    const char *table = shard->setup.table->name;
    struct buffer more = {0};
    if (change->kind == COLUMN_RENAMED)
        buffer_format(&more, " from \"%s\"", change->old_name.data);
    if (change->kind == COLUMN_RETYPED) {
        buffer_format(&more, " from ");
        spell_type(&more, change->old_type);
        buffer_format(&more, " to ");
        spell_type(&more, change->type);
    }
    if (change->kind == COLUMN_DROPPED)
        buffer_format(
            &more, " at the source. Rows keep its value until they are replaced, "
                   "which an update from Maxwell or Canal does only after ALTER TABLE ... ALTER "
                   "COLUMN ... SET OPTIONAL. "
                   "If it has only another name, declare that with ALTER TABLE ... RENAME COLUMN");
    log_line(change->kind == COLUMN_DROPPED ? LOG_LEVEL_WARNING : LOG_LEVEL_INFO, table,
             "table \"%s\": column \"%s\" was %s%s", table, change->name.data,
             schema_change_words[change->kind], buffer_text(&more));
    buffer_free(&more);
}

static void put_report(struct shard *shard, size_t number, struct slice report)
{
    shard_state_put_note(shard->setup.state, note_numbered(&shard->name, NOTE_SCHEMA, number),
                         report);
    shard->dirty = true;
}

static void copy_report(struct shard *shard, struct slice report)
{
    struct table_schema *copy = &shard->drift.copy;
    size_t logged = copy->changes.count;
    put_report(shard, copy->reports.count, report);
    schema_take(copy, report);
    for (; logged < copy->changes.count; logged++) {
        const struct schema_change *change = &copy->changes.items[logged];
        shard->progress.counts[COUNT_COLUMNS_ADDED] += change->kind == COLUMN_ADDED;
        shard->progress.counts[COUNT_COLUMNS_DROPPED] += change->kind == COLUMN_DROPPED;
        shard->progress.counts[COUNT_COLUMNS_RETYPED] += change->kind == COLUMN_RETYPED;
        /* A repair's own shards read what was logged before. */
        if (shard->setup.origin)
            log_change(shard, change);
    }
}

/* The copy is another only where the control topic was lost, and a checkpoint brought the table
 * back. */
static void check_copy(struct shard *shard, const struct table_schema *agreed)
{
    struct drift *drift = &shard->drift;
    for (; drift->checked < MIN(drift->copy.reports.count, agreed->reports.count);
         drift->checked++) {
        if (slice_equal(drift->copy.reports.items[drift->checked],
                        agreed->reports.items[drift->checked]))
            continue;
        for (size_t i = 0; i < drift->copy.reports.count; i++)
            put_report(shard, i, NO_SLICE);
        schema_free(&drift->copy);
        drift->checked = 0;
        return;
    }
}

void drift_follow(struct shard *shard)
{
    struct drift *drift = &shard->drift;
    if (!shard->setup.in_group) {
        for (struct unpacker in = {.rest = buffer_slice(&drift->unsent)}; in.rest.size;)
            copy_report(shard, unpack_bytes(&in));
        drift->unsent.size = 0;
    } else if (shard->setup.index == 0) {
        const struct table_schema *agreed = agreed_schema(shard);
        check_copy(shard, agreed);
        while (drift->copy.reports.count < agreed->reports.count)
            copy_report(shard, agreed->reports.items[drift->copy.reports.count]);
    }
}

/* A rename may start from where an earlier one leads, so those after a reported one are too. */
static void report_renames(struct shard *shard)
{
    const struct table *table = shard->setup.table;
    bool any = false;
    for (size_t i = 0; i < table->renames.count; i++) {
        any |= schema_find(agreed_schema(shard), slice_of(table->renames.items[i].from)) != NULL;
        if (!any)
            continue;
        struct buffer report = {0};
        report_rename(&report, slice_of(table->renames.items[i].from),
                      slice_of(table->renames.items[i].to));
        send(shard, &report);
    }
}

bool drift_open(struct shard *shard, struct error *err)
{
    if (!notes_load_schema(shard->setup.store, shard_state_space(shard->setup.state),
                           &shard->drift.copy, err))
        return false;
    shard->drift.shape = agreed_schema(shard)->shape;
    report_renames(shard);
    report_changed(shard, REPORT_STORED, NO_TIMESTAMP);
    drift_follow(shard);
    return true;
}

void drift_free(struct drift *drift)
{
    buffer_free(&drift->unsent);
    free(drift->types.items);
    schema_free(&drift->copy);
}
