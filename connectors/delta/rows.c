#include "connectors/delta/rows.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/map.h"
#include "base/text.h"
#include "schemas/codec/json_write.h"
#include "schemas/decode/type_list.h"
#include "schemas/instant.h"
#include "schemas/types/cast.h"

#define CHANGE_TYPE SLICE("_change_type")

/* Text that every row has, and then one of the file's cells. */
struct piece {
    struct slice text;
    size_t cell;
};

struct delta_rows {
    struct parquet_reader *reader;
    enum delta_file_kind kind;
    const struct typed_column *change_type; /* Of a cdc file, if it has that column. */
    LIST(struct piece) pieces;
    struct buffer text; /* What follows the last piece. */
    LIST(struct typed_column) columns;
    struct buffer types;
    struct map cells; /* The file's columns, by name. */
    struct arena arena;
};

/* NULL for a file that is not on this machine. */
static const char *path_of(struct arena *arena, const char *table_path, const char *uri)
{
    if (slice_starts_with(slice_of(uri), SLICE("file:///")))
        uri += strlen("file://");
    else if (slice_starts_with(slice_of(uri), SLICE("file:/")) && uri[strlen("file:/")] != '/')
        uri += strlen("file:");
    const char *slash = strchr(uri, '/');
    if (slash && slash > uri && slash[-1] == ':' && slash[1] == '/')
        return NULL;
    char *path = arena_text(arena, slice_of(uri));
    char *out = path;
    for (const char *at = uri; *at; at++) {
        if (*at == '%' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2])) {
            *out++ = (char)strtol((char[]){at[1], at[2], 0}, NULL, 16);
            at += 2;
        } else {
            *out++ = *at;
        }
    }
    *out = 0;
    return path[0] == '/' ? path : arena_format(arena, "%s/%s", table_path, path);
}

static bool open_file(struct delta_rows *rows, const char *table_path,
                      const struct delta_file *file, int64_t version, struct error *err)
{
    const char *path = path_of(&rows->arena, table_path, file->uri);
    if (file->has_deletion_vector)
        return delta_unsupported(err, table_path, "a deletion vector in version %" PRId64, version);
    if (!path)
        return delta_unsupported(err, table_path, "a remote file in version %" PRId64, version);
    if (!file->uri[0])
        return delta_damaged(err, table_path, "a file of version %" PRId64 " has no path", version);
    if (access(path, F_OK) != 0 && errno == ENOENT) {
        error_set(err, ERROR_TABLE, "delta_file_lost",
                  "the Delta table \"%s\" has lost a file with changes of version %" PRId64,
                  table_path, version);
        error_detail(err, "There is no \"%s\". VACUUM removes such files.", strrchr(path, '/') + 1);
        return error_hint(err, "Restore it. Or give a table that has read nothing a later version "
                               "as its start, which leaves out the earlier changes.");
    }
    rows->reader = parquet_reader_open(path, err);
    return rows->reader;
}

/* Delta's names ignore case, and the files of a converted table may spell them otherwise. */
static struct slice name_in_file(const struct row_types *types, struct slice name)
{
    struct slice found = name;
    for (size_t i = 0; i < types->count; i++) {
        if (slice_equal(types->columns[i].name, name))
            return name;
        if (text_equal_folded(types->columns[i].name, name))
            found = types->columns[i].name;
    }
    return found;
}

static void pick_cells(struct delta_rows *rows, const struct delta_schema *schema)
{
    const struct row_types *types = parquet_reader_types(rows->reader);
    struct slice *names = arena_zeroed(&rows->arena, schema->count + 1, sizeof *names);
    for (size_t i = 0; i < schema->count; i++)
        names[i] = name_in_file(types, slice_of(schema->columns[i].physical));
    names[schema->count] = CHANGE_TYPE;
    parquet_reader_pick(rows->reader, names, schema->count + 1);
    types = parquet_reader_types(rows->reader);
    for (size_t i = 0; i < types->count; i++)
        map_place(&rows->cells, types->columns[i].name)->value = (void *)&types->columns[i];
    for (size_t i = 0; i < schema->count; i++) {
        const struct typed_column *stored = map_get(&rows->cells, names[i]);
        if (!stored)
            continue;
        map_place(&rows->cells, slice_of(schema->columns[i].physical))->value = (void *)stored;
        parquet_reader_take_as(rows->reader, (size_t)(stored - types->columns),
                               schema->columns[i].type.kind);
    }
}

static void add_column(struct delta_rows *rows, struct slice name, struct type type)
{
    buffer_append_byte(&rows->text, rows->columns.count ? ',' : '{');
    json_write_string(&rows->text, name);
    buffer_append_byte(&rows->text, ':');
    LIST_PUSH(rows->columns, (struct typed_column){name, type});
}

/* A column that the file does not have is null. */
static void add_stored(struct delta_rows *rows, struct slice name, struct slice physical,
                       struct type type)
{
    const struct typed_column *stored = map_get(&rows->cells, physical);
    add_column(rows, name, stored ? stored->type : type);
    if (!stored) {
        buffer_append(&rows->text, SLICE("null"));
        return;
    }
    LIST_PUSH(rows->pieces,
              (struct piece){arena_copy(&rows->arena, buffer_slice(&rows->text)),
                             (size_t)(stored - parquet_reader_types(rows->reader)->columns)});
    rows->text.size = 0;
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
        if (slice_equal(json_unescaped(&scratch, name), slice_of(column->physical)))
            found = value;
    buffer_free(&scratch);
    if (!found.size || json_kind_of(found) == JSON_NULL || slice_equal(found, SLICE("\"\"")))
        found = SLICE("null");
    if (json_kind_of(found) == JSON_NULL || column->type.kind == TYPE_STRING) {
        buffer_append(&rows->text, found);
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
    struct type string = {TYPE_STRING, 0, 0};
    rows->kind = kind;
    if (kind == FILE_OF_CHANGES || kind == FILE_OF_REMOVALS) {
        rows->change_type = map_get(&rows->cells, CHANGE_TYPE);
        add_stored(rows, CHANGE_TYPE, CHANGE_TYPE, string);
    } else {
        add_column(rows, CHANGE_TYPE, string);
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
    bool opened = open_file(rows, table_path, file, version, err);
    if (opened)
        pick_cells(rows, schema);
    for (size_t i = 0; opened && i < schema->count; i++) {
        const struct delta_column *column = &schema->columns[i];
        if (column->partitions)
            opened = add_partition(rows, column, file->partition_values, table_path, err);
        else
            add_stored(rows, column->name, slice_of(column->physical), column->type);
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
    map_free(&rows->cells);
    arena_free(&rows->arena);
    free(rows);
}

int64_t delta_rows_count(const struct delta_rows *rows)
{
    return parquet_reader_row_count(rows->reader);
}

struct slice delta_rows_types(const struct delta_rows *rows)
{
    return buffer_slice(&rows->types);
}

static bool is_removal(const struct delta_rows *rows, const struct parquet_row *row)
{
    if (!rows->change_type)
        return false;
    struct slice type = row->cells[rows->change_type - parquet_reader_types(rows->reader)->columns];
    return slice_equal(type, SLICE("\"delete\"")) ||
           slice_equal(type, SLICE("\"update_preimage\""));
}

enum parquet_step delta_rows_next(struct delta_rows *rows, struct buffer *out, struct error *err)
{
    struct parquet_row row;
    enum parquet_step step = parquet_reader_next(rows->reader, &row, err);
    if ((step != PARQUET_ROW && step != PARQUET_BAD_ROW) ||
        is_removal(rows, &row) != (rows->kind == FILE_OF_REMOVALS))
        return step;
    for (size_t i = 0; i < rows->pieces.count; i++) {
        struct slice cell = row.cells[rows->pieces.items[i].cell];
        buffer_append(out, rows->pieces.items[i].text);
        buffer_append(out, cell.size ? cell : SLICE("null"));
    }
    buffer_append(out, buffer_slice(&rows->text));
    return step;
}
