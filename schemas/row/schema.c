#include "schemas/row/schema.h"

#include <stdlib.h>

#include "base/pack.h"
#include "base/text.h"
#include "schemas/types/type_pack.h"
#include "schemas/types/widen.h"

/* Where producers with different schemas share a topic, a column comes and goes with each record.
 * After so many changes it stays, and its type only widens. */
#define COLUMN_CHANGES_MAX 16

const char *const schema_change_words[SCHEMA_CHANGE_KINDS] = {"added", "dropped", "retyped",
                                                              "renamed"};

void report_begin(struct buffer *out, enum report_kind kind, int64_t time_ms, uint64_t shape)
{
    pack_varint(out, kind);
    pack_signed(out, time_ms);
    pack_varint(out, shape);
}

void report_column(struct buffer *out, struct slice name, struct type type, struct type source_type)
{
    pack_bytes(out, name);
    type_pack(out, type);
    type_pack(out, source_type);
}

void report_rename(struct buffer *out, struct slice from, struct slice to)
{
    report_begin(out, REPORT_RENAME, INT64_MIN, 0);
    pack_bytes(out, from);
    pack_bytes(out, to);
}

static struct schema_column *find(const struct table_schema *schema, struct slice name)
{
    struct buffer folded = {0};
    text_fold(&folded, name);
    const size_t *position = map_get(&schema->positions, buffer_slice(&folded));
    buffer_free(&folded);
    return position ? &schema->columns.items[*position] : NULL;
}

const struct schema_column *schema_find(const struct table_schema *schema, struct slice name)
{
    return find(schema, name);
}

static void index_column(struct table_schema *schema, size_t position)
{
    size_t *kept = arena_alloc(&schema->arena, sizeof *kept);
    *kept = position;
    struct buffer folded = {0};
    text_fold(&folded, schema->columns.items[position].name);
    map_place(&schema->positions, buffer_slice(&folded))->value = kept;
    buffer_free(&folded);
}

static struct slice keep_name(struct table_schema *schema, struct slice name)
{
    return (struct slice){arena_text(&schema->arena, name), name.size};
}

static void note_change(struct table_schema *schema, struct schema_column *column,
                        struct schema_change change)
{
    change.id = column->id;
    change.name = column->name;
    column->change_count++;
    LIST_PUSH(schema->changes, change);
}

static void set_dropped(struct table_schema *schema, struct schema_column *column, bool dropped)
{
    if (column->dropped == dropped || (dropped && column->change_count >= COLUMN_CHANGES_MAX))
        return;
    column->dropped = dropped;
    note_change(
        schema, column,
        (struct schema_change){dropped ? COLUMN_DROPPED : COLUMN_ADDED, .type = column->type});
}

static void note_retype(struct table_schema *schema, struct schema_column *column, struct type from,
                        struct type to)
{
    if (from.kind != TYPE_UNKNOWN && to.kind != TYPE_UNKNOWN && !type_equal(from, to) &&
        column->change_count < COLUMN_CHANGES_MAX)
        note_change(schema, column,
                    (struct schema_change){COLUMN_RETYPED, .type = to, .old_type = from});
}

/* A report, and where its time lies among those before it. */
struct column_report {
    enum report_kind kind;
    int64_t time_ms;
    bool oldest;   /* It is the first, or older than all. */
    bool outdated; /* A whole report is newer. */
};

static struct schema_column *add_column(struct table_schema *schema,
                                        const struct column_report *report, struct slice name,
                                        struct type type, struct type source_type)
{
    LIST_PUSH(schema->columns,
              (struct schema_column){++schema->last_id, keep_name(schema, name), .type = type,
                                     .first_type = source_type, .last_type = source_type,
                                     .first_ms = report->time_ms,
                                     .original = report->oldest || report->kind == REPORT_STORED});
    index_column(schema, schema->columns.count - 1);
    struct schema_column *column = &schema->columns.items[schema->columns.count - 1];
    if (!column->original)
        note_change(schema, column, (struct schema_change){COLUMN_ADDED, .type = type});
    if (report->outdated && report->kind == REPORT_WHOLE)
        set_dropped(schema, column, true);
    return column;
}

static void update_column(struct table_schema *schema, const struct column_report *report,
                          struct schema_column *column, struct type type, struct type source_type)
{
    struct type before = column->type;
    column->type = type_widen(before, type);
    if (report->kind == REPORT_MET)
        note_retype(schema, column, before, column->type);
    if (report->kind != REPORT_WHOLE)
        return;
    if (report->oldest && report->outdated) {
        note_retype(schema, column, source_type, column->first_type);
        column->first_type = source_type;
    }
    if (report->outdated)
        return;
    set_dropped(schema, column, false);
    note_retype(schema, column, column->last_type, source_type);
    column->last_type = source_type;
}

/* A whole row lacks the column: it has been dropped since, or was added later. */
static void miss_column(struct table_schema *schema, const struct column_report *report,
                        struct schema_column *column)
{
    if (!report->outdated && report->time_ms >= column->first_ms) {
        set_dropped(schema, column, true);
    } else if (column->original && report->time_ms < column->first_ms) {
        column->original = false;
        note_change(schema, column, (struct schema_change){COLUMN_ADDED, .type = column->type});
    }
}

static void take_columns(struct table_schema *schema, const struct column_report *report,
                         struct unpacker *in)
{
    size_t known = report->kind == REPORT_WHOLE ? schema->columns.count : 0;
    bool *listed = memory_zeroed(known + 1, sizeof *listed);
    while (in->rest.size) {
        struct slice name = unpack_bytes(in);
        struct type type = type_unpack(in);
        struct type source_type = type_unpack(in);
        if (in->failed)
            break;
        struct schema_column *column = find(schema, name);
        if (column)
            update_column(schema, report, column, type, source_type);
        else
            column = add_column(schema, report, name, type, source_type);
        listed[MIN((size_t)(column - schema->columns.items), known)] = true;
    }
    for (size_t i = 0; i < known; i++)
        if (!listed[i])
            miss_column(schema, report, &schema->columns.items[i]);
    free(listed);
}

/* If the new name has come as a column of its own, that one goes, and the old one has its place. */
static void take_rename(struct table_schema *schema, struct slice from, struct slice to)
{
    struct schema_column *column = find(schema, from);
    struct schema_column *twin = find(schema, to);
    if (!column || column == twin)
        return;
    struct slice old_name = column->name;
    LIST_PUSH(column->former_names, old_name);
    column->name = keep_name(schema, to);
    note_change(schema, column,
                (struct schema_change){COLUMN_RENAMED, .old_name = old_name, .type = column->type});
    if (twin) {
        column->type = type_widen(column->type, twin->type);
        column->last_type = twin->last_type;
        column->dropped &= twin->dropped;
        free(twin->former_names.items);
        size_t after = (size_t)(&schema->columns.items[--schema->columns.count] - twin);
        memmove(twin, twin + 1, after * sizeof *twin);
    }
    map_free(&schema->positions);
    schema->positions = (struct map){0};
    for (size_t i = 0; i < schema->columns.count; i++)
        index_column(schema, i);
}

bool schema_take(struct table_schema *schema, struct slice packed)
{
    struct unpacker in = {.rest = packed};
    uint64_t kind = unpack_varint(&in);
    int64_t time_ms = unpack_signed(&in);
    uint64_t shape = unpack_varint(&in);
    if (in.failed || kind > REPORT_RENAME)
        return false;
    bool first = schema->reports.count == 0;
    LIST_PUSH(schema->reports, arena_copy(&schema->arena, packed));
    if (first)
        schema->newest_whole_ms = INT64_MIN;
    if (kind == REPORT_RENAME) {
        struct slice from = unpack_bytes(&in);
        struct slice to = unpack_bytes(&in);
        if (!in.failed)
            take_rename(schema, from, to);
        return !in.failed;
    }
    struct column_report report = {(enum report_kind)kind, time_ms,
                                   .oldest = first || time_ms < schema->oldest_ms,
                                   .outdated = time_ms < schema->newest_whole_ms};
    take_columns(schema, &report, &in);
    if (report.oldest)
        schema->oldest_ms = time_ms;
    if (kind == REPORT_WHOLE && !report.outdated) {
        schema->newest_whole_ms = time_ms;
        schema->shape = shape;
    }
    return !in.failed;
}

void schema_free(struct table_schema *schema)
{
    for (size_t i = 0; i < schema->columns.count; i++)
        free(schema->columns.items[i].former_names.items);
    free(schema->columns.items);
    free(schema->changes.items);
    free(schema->reports.items);
    map_free(&schema->positions);
    arena_free(&schema->arena);
    *schema = (struct table_schema){0};
}
