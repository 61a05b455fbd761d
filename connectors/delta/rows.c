#include "connectors/delta/rows.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/text.h"
#include "connectors/delta/projection.h"
#include "connectors/delta/vector.h"
#include "schemas/cast/cast.h"
#include "schemas/decode/type_list.h"
#include "schemas/json/json_write.h"
#include "schemas/types/instant.h"

static const struct delta_column change_type = {
    {"_change_type", sizeof "_change_type" - 1}, "_change_type", .type = {TYPE_STRING, 0, 0}};

/* Text that every row has, and then one of the file's cells. */
struct piece {
    struct slice text;
    size_t cell;
    const struct projection *projection;
};

struct delta_rows {
    struct parquet_reader *reader;
    const char *path;
    enum delta_file_kind kind;
    bool paired, damaged;
    struct delta_vector vector, other_vector;
    uint64_t next_row;
    const struct parquet_node *change_type; /* Of a cdc file, if it has that column. */
    LIST(struct piece) pieces;
    struct buffer text; /* What follows the last piece. */
    LIST(struct typed_column) columns;
    struct buffer types;
    struct arena arena;
};

static bool open_file(struct delta_rows *rows, const char *table_path,
                      const struct delta_file *file, int64_t version, struct error *err)
{
    rows->path = arena_text(&rows->arena, slice_of(file->path));
    rows->paired = file->paired;
    if (!delta_path_check(file->path, table_path, version, err) ||
        !delta_vector_read(&rows->vector, file->vector, table_path, version, err) ||
        !delta_vector_read(&rows->other_vector, file->other_vector, table_path, version, err))
        return false;
    rows->reader = parquet_reader_open(file->path, err);
    const struct roaring *deleted = &rows->vector.rows;
    return rows->reader &&
           (!deleted->count || deleted->highest < (uint64_t)delta_rows_count(rows) ||
            delta_damaged(err, file->path, "its deletion vector has a row that it lacks"));
}

static bool pick_cells(struct delta_rows *rows, const struct delta_schema *schema,
                       struct error *err)
{
    const struct parquet_node *root = parquet_reader_root(rows->reader);
    bool has_ids = false;
    for (size_t i = 0; i < root->child_count; i++)
        has_ids |= root->children[i].has_id;
    if (schema->by_id && !has_ids)
        return delta_damaged(err, rows->path, "its table maps columns by id, and it has no ids");
    struct slice *names = arena_zeroed(&rows->arena, schema->count + 1, sizeof *names);
    size_t count = 0;
    names[count++] = change_type.name;
    for (size_t i = 0; i < schema->count; i++) {
        const struct parquet_node *stored = projection_find(root, &schema->columns[i]);
        if (stored && !schema->columns[i].partitions)
            names[count++] = stored->name;
    }
    parquet_reader_pick(rows->reader, names, count);
    return true;
}

static void add_column(struct delta_rows *rows, struct slice name, struct type type)
{
    buffer_append_byte(&rows->text, rows->columns.count ? ',' : '{');
    json_write_string(&rows->text, name);
    buffer_append_byte(&rows->text, ':');
    LIST_PUSH(rows->columns, (struct typed_column){name, type});
}

/* A column that the file does not have is null. Returns the file's, if it has one. */
static const struct parquet_node *add_stored(struct delta_rows *rows,
                                             const struct delta_column *column)
{
    const struct parquet_node *root = parquet_reader_root(rows->reader);
    struct parquet_node *stored = projection_find(root, column);
    if (!stored) {
        add_column(rows, column->name, column->type);
        buffer_append(&rows->text, SLICE("null"));
        return NULL;
    }
    const struct projection *projection = projection_plan(&rows->arena, column, stored);
    add_column(rows, column->name, projection_type(column, stored));
    LIST_PUSH(rows->pieces, (struct piece){arena_copy(&rows->arena, buffer_slice(&rows->text)),
                                           (size_t)(stored - root->children), projection});
    rows->text.size = 0;
    return stored;
}

/* Spark writes the bytes as text. deltalake spells each as \u00XX, and escapes that for JSON. */
static void write_binary(struct delta_rows *rows, struct slice string)
{
    const size_t spelled_size = strlen("\\u00XX");
    struct buffer text = {0}, bytes = {0};
    json_unescape(&text, json_inside(string));
    for (const char *at = buffer_text(&text);
         text_starts_with(at, "\\u00") && strspn(at + 4, "0123456789ABCDEF") == 2;
         at += spelled_size)
        buffer_append_byte(&bytes, (unsigned)strtoul(at + 4, NULL, 16));
    json_write_base64(&rows->text,
                      buffer_slice(bytes.size * spelled_size == text.size ? &bytes : &text));
    buffer_free(&text);
    buffer_free(&bytes);
}

static bool add_partition(struct delta_rows *rows, const struct delta_column *column,
                          struct slice values, const char *table_path, struct error *err)
{
    if (!values.size)
        return delta_unsupported(err, table_path, "a file action without partitionValues");
    add_column(rows, column->name, column->type);
    struct buffer scratch = {0};
    struct slice name, value, found = NO_SLICE;
    for (struct json_items all = action_items(values, JSON_OBJECT);
         json_items_next(&all, &name, &value);)
        if (text_equal_folded(json_unescaped(&scratch, name), slice_of(column->physical)))
            found = value;
    buffer_free(&scratch);
    if (!found.size || json_kind_of(found) == JSON_NULL || slice_equal(found, SLICE("\"\"")))
        found = SLICE("null");
    if (json_kind_of(found) == JSON_NULL || column->type.kind == TYPE_STRING) {
        buffer_append(&rows->text, found);
        return true;
    }
    if (json_kind_of(found) == JSON_STRING && column->type.kind == TYPE_BYTES) {
        write_binary(rows, found);
        return true;
    }
    return cast_value(&rows->text, found, &(struct typed_column){column->name, column->type},
                      (struct cast_rules){.origin = CAST_FROM_CSV}, err) ||
           delta_damaged(err, table_path, "a partition value of column \"%.*s\" is no %s",
                         SLICE_ARGS(column->name), type_noun(column->type.kind));
}

static void add_marks(struct delta_rows *rows, enum delta_file_kind kind, int64_t version,
                      int64_t time_ms)
{
    rows->kind = kind;
    if (kind == FILE_OF_CHANGES || kind == FILE_OF_REMOVALS) {
        rows->change_type = add_stored(rows, &change_type);
    } else {
        add_column(rows, change_type.name, change_type.type);
        json_write_string(&rows->text, kind == FILE_ADDED ? SLICE("insert") : SLICE("delete"));
    }
    add_column(rows, SLICE("_commit_version"), (struct type){TYPE_INTEGER, 64, 0});
    buffer_append_decimal(&rows->text, (uint64_t)version);
    add_column(rows, SLICE("_commit_timestamp"), (struct type){TYPE_INSTANT, 6, 0});
    time_ms = MAX(time_ms, 0);
    instant_write(&rows->text,
                  (struct instant){time_ms / 1000, (int32_t)(time_ms % 1000) * 1000000});
    buffer_append_byte(&rows->text, '}');
}

struct delta_rows *delta_rows_open(const char *table_path, const struct delta_schema *schema,
                                   const struct delta_file *file, int64_t version, int64_t time_ms,
                                   struct error *err)
{
    struct delta_rows *rows = memory_zeroed(1, sizeof *rows);
    bool opened = open_file(rows, table_path, file, version, err) && pick_cells(rows, schema, err);
    for (size_t i = 0; opened && i < schema->count; i++) {
        const struct delta_column *column = &schema->columns[i];
        if (column->partitions)
            opened = add_partition(rows, column, file->partition_values, table_path, err);
        else
            add_stored(rows, column);
    }
    if (!opened) {
        delta_rows_free(rows);
        return NULL;
    }
    add_marks(rows, file->kind, version, time_ms);
    struct row_types types = row_types_of(rows->columns.items, rows->columns.count);
    type_list_write(&rows->types, &types);
    return rows;
}

void delta_rows_free(struct delta_rows *rows)
{
    if (!rows)
        return;
    parquet_reader_free(rows->reader);
    free(rows->pieces.items);
    free(rows->columns.items);
    buffer_free(&rows->text);
    buffer_free(&rows->types);
    delta_vector_free(&rows->vector);
    delta_vector_free(&rows->other_vector);
    arena_free(&rows->arena);
    free(rows);
}

int64_t delta_rows_count(const struct delta_rows *rows)
{
    return parquet_reader_row_count(rows->reader);
}

bool delta_rows_are_void(const struct delta_rows *rows)
{
    return rows->paired && !rows->other_vector.rows.count;
}

struct slice delta_rows_types(const struct delta_rows *rows)
{
    return buffer_slice(&rows->types);
}

static bool is_removal(const struct delta_rows *rows, const struct parquet_row *row)
{
    if (!rows->change_type)
        return false;
    struct slice type = row->cells[rows->change_type - parquet_reader_root(rows->reader)->children];
    return slice_equal(type, SLICE("\"delete\"")) ||
           slice_equal(type, SLICE("\"update_preimage\""));
}

static bool is_wanted(const struct delta_rows *rows, const struct parquet_row *row, uint64_t number)
{
    return is_removal(rows, row) == (rows->kind == FILE_OF_REMOVALS) &&
           !roaring_has(&rows->vector.rows, number) &&
           (!rows->paired || roaring_has(&rows->other_vector.rows, number));
}

static enum parquet_step refuse_variant(struct delta_rows *rows, struct error *err)
{
    rows->damaged = true;
    delta_damaged(err, rows->path, "a variant in row %" PRIu64 " does not decode, or is too large",
                  rows->next_row);
    return PARQUET_FAILED;
}

enum parquet_step delta_rows_next(struct delta_rows *rows, struct buffer *out, struct error *err)
{
    if (rows->damaged)
        return refuse_variant(rows, err);
    struct parquet_row row;
    enum parquet_step step = parquet_reader_next(rows->reader, &row, err);
    if ((step != PARQUET_ROW && step != PARQUET_BAD_ROW) ||
        !is_wanted(rows, &row, rows->next_row++))
        return step;
    for (size_t i = 0; i < rows->pieces.count; i++) {
        const struct piece *piece = &rows->pieces.items[i];
        buffer_append(out, piece->text);
        if (!projection_write(out, piece->projection, row.cells[piece->cell]))
            return refuse_variant(rows, err);
    }
    buffer_append(out, buffer_slice(&rows->text));
    return step;
}
