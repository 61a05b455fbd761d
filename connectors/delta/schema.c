#include "connectors/delta/schema.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/text.h"
#include "schemas/record/limits.h"

#define READER_VERSION_MAX 3
#define DECIMAL_PRECISION_MAX 38

/* A shredded variant is refused in the file that has it. */
static const char *const reader_features[] = {
    "columnMapping",       "deletionVectors",      "timestampNtz",
    "typeWidening",        "typeWidening-preview", "v2Checkpoint",
    "vacuumProtocolCheck", "variantShredding",     "variantShredding-preview",
    "variantType",         "variantType-preview",  NULL};

static const struct {
    const char *name;
    struct type type;
} primitives[] = {
    {"string", {TYPE_STRING, 0, 0}},     {"long", {TYPE_INTEGER, 64, 0}},
    {"integer", {TYPE_INTEGER, 32, 0}},  {"short", {TYPE_INTEGER, 16, 0}},
    {"byte", {TYPE_INTEGER, 8, 0}},      {"float", {TYPE_FLOAT, 32, 0}},
    {"double", {TYPE_FLOAT, 64, 0}},     {"boolean", {TYPE_BOOLEAN, 0, 0}},
    {"binary", {TYPE_BYTES, 0, 0}},      {"date", {TYPE_DATE, 0, 0}},
    {"timestamp", {TYPE_INSTANT, 6, 0}}, {"timestamp_ntz", {TYPE_TIMESTAMP, 6, 0}},
    {"void", {TYPE_UNKNOWN, 0, 0}},
};

void delta_head_take(void *head, struct slice action)
{
    struct delta_head *taker = head;
    struct slice protocol = action_member(action, "protocol");
    struct slice metadata = action_member(action, "metaData");
    if (protocol.size)
        buffer_set(&taker->protocol, protocol);
    if (metadata.size)
        buffer_set(&taker->metadata, metadata);
    taker->changed |= protocol.size || metadata.size;
}

void delta_head_free(struct delta_head *head)
{
    buffer_free(&head->protocol);
    buffer_free(&head->metadata);
    *head = (struct delta_head){0};
}

bool delta_check_features(struct slice list, const char *const *known, const char *path,
                          struct error *err)
{
    struct json_items items = action_items(list, JSON_ARRAY);
    for (struct slice name, feature; json_items_next(&items, &name, &feature);) {
        const char *const *word = known;
        while (*word && !action_says(feature, *word))
            word++;
        if (!*word)
            return delta_unsupported(err, path, "the feature %.*s", SLICE_ARGS(feature));
    }
    return true;
}

void delta_type_write(struct buffer *out, struct type type)
{
    if (type.kind == TYPE_DECIMAL)
        buffer_format(out, "decimal(%d,%d)", type.precision, type.scale);
    for (size_t i = 0; i < ARRAY_COUNT(primitives); i++)
        if (type_equal(primitives[i].type, type))
            buffer_append(out, slice_of(primitives[i].name));
}

enum delta_widening delta_widening_of(struct type from, struct type to)
{
    bool exact = from.kind == TYPE_INTEGER || from.kind == TYPE_DECIMAL;
    if (type_equal(from, to) ||
        (exact && to.kind == from.kind && to.scale == from.scale && to.precision > from.precision))
        return WIDENING_KEEPS;
    bool widens =
        to.kind == TYPE_DECIMAL ? exact && to.scale >= from.scale &&
                                      (from.kind == TYPE_INTEGER || to.precision > from.precision)
        : to.kind == TYPE_FLOAT ? (from.kind == TYPE_FLOAT || from.kind == TYPE_INTEGER) &&
                                      from.precision < to.precision
                                : to.kind == TYPE_TIMESTAMP && from.kind == TYPE_DATE;
    return widens ? WIDENING_REWRITES : WIDENING_NONE;
}

static bool read_primitive(const char *name, struct type *type)
{
    for (size_t i = 0; i < ARRAY_COUNT(primitives); i++) {
        *type = primitives[i].type;
        if (strcmp(primitives[i].name, name) == 0)
            return true;
    }
    if (!slice_starts_with(slice_of(name), SLICE("decimal(")))
        return false;
    char *end;
    long precision = strtol(name + strlen("decimal("), &end, 10);
    long scale = *end == ',' ? strtol(end + 1, &end, 10) : -1;
    *type = (struct type){TYPE_DECIMAL, (int16_t)precision, (int16_t)scale};
    return strcmp(end, ")") == 0 && precision > 0 && precision <= DECIMAL_PRECISION_MAX &&
           scale >= 0 && scale <= precision;
}

struct schema_reading {
    struct delta_schema *schema;
    bool mapped;
    const char *path;
    struct error *err;
};

static bool read_fields(const struct schema_reading *reading, struct slice fields,
                        struct delta_column *parent);

static bool read_type(const struct schema_reading *reading, struct slice type,
                      struct delta_column *column)
{
    static const char *const parts[][2] = {
        [SHAPE_ARRAY] = {"elementType"}, [SHAPE_MAP] = {"keyType", "valueType"}};
    struct arena *arena = &reading->schema->arena;
    struct slice kind = action_member(type, "type");
    if (action_says(kind, "udt"))
        return read_type(reading, action_member(type, "sqlType"), column);
    if (!type.size)
        return delta_damaged(reading->err, reading->path, "column \"%.*s\" lacks a type",
                             SLICE_ARGS(column->name));
    column->shape = action_says(kind, "struct")    ? SHAPE_STRUCT
                    : action_says(kind, "array")   ? SHAPE_ARRAY
                    : action_says(kind, "map")     ? SHAPE_MAP
                    : action_says(type, "variant") ? SHAPE_VARIANT
                                                   : SHAPE_PRIMITIVE;
    if (column->shape == SHAPE_PRIMITIVE)
        return read_primitive(action_text(arena, type), &column->type) ||
               delta_unsupported(reading->err, reading->path, "the type %.*s in column \"%.*s\"",
                                 SLICE_ARGS(type), SLICE_ARGS(column->name));
    if (column->shape == SHAPE_VARIANT)
        return true;
    column->type.kind = TYPE_NESTED;
    if (column->shape == SHAPE_STRUCT)
        return read_fields(reading, action_member(type, "fields"), column);
    column->child_count = column->shape == SHAPE_MAP ? 2 : 1;
    column->children = arena_zeroed(arena, column->child_count, sizeof *column->children);
    for (size_t i = 0; i < column->child_count; i++) {
        const char *part = parts[column->shape][i];
        column->children[i] = (struct delta_column){slice_of(part), .physical = part};
        if (!read_type(reading, action_member(type, part), &column->children[i]))
            return false;
    }
    return true;
}

static bool read_field(const struct schema_reading *reading, struct slice field,
                       struct delta_column *column)
{
    struct arena *arena = &reading->schema->arena;
    const char *name = action_text(arena, action_member(field, "name"));
    struct slice metadata = action_member(field, "metadata");
    struct slice physical = action_member(metadata, "delta.columnMapping.physicalName");
    *column = (struct delta_column){
        slice_of(name), reading->mapped ? action_text(arena, physical) : name,
        reading->schema->by_id,
        .id = action_number(action_member(metadata, "delta.columnMapping.id"))};
    column->constrained = action_says(action_member(field, "nullable"), "false") ||
                          action_member(metadata, "delta.invariants").size ||
                          action_member(metadata, "delta.generationExpression").size;
    reading->schema->evolves |=
        reading->mapped || action_member(metadata, "delta.typeChanges").size;
    if (!name[0] || !column->physical[0] || (column->by_id && column->id < 0))
        return delta_damaged(reading->err, reading->path,
                             "a column lacks its name, its physical name or its id");
    return read_type(reading, action_member(field, "type"), column);
}

static bool read_fields(const struct schema_reading *reading, struct slice fields,
                        struct delta_column *parent)
{
    struct slice name, field;
    for (struct json_items all = action_items(fields, JSON_ARRAY);
         json_items_next(&all, &name, &field);)
        parent->child_count++;
    if (parent->child_count > COLUMNS_MAX)
        return delta_unsupported(reading->err, reading->path, "more than %d columns", COLUMNS_MAX);
    struct delta_column *next = parent->children =
        arena_zeroed(&reading->schema->arena, parent->child_count, sizeof *next);
    for (struct json_items all = action_items(fields, JSON_ARRAY);
         json_items_next(&all, &name, &field);)
        if (!read_field(reading, field, next++))
            return false;
    return true;
}

static void mark_partitions(struct delta_schema *schema, struct slice partitions)
{
    struct json_items items = action_items(partitions, JSON_ARRAY);
    for (struct slice unnamed, item; json_items_next(&items, &unnamed, &item);) {
        struct slice name = slice_of(action_text(&schema->arena, item));
        schema->partitioned = true;
        for (size_t i = 0; i < schema->count; i++)
            schema->columns[i].partitions |= text_equal_folded(name, schema->columns[i].name);
    }
}

static bool read_columns(const struct schema_reading *reading, struct slice partitions)
{
    struct delta_schema *schema = reading->schema;
    struct json_document document = {0};
    struct slice fields = json_parse(&document, slice_of(schema->text), 0, reading->err)
                              ? action_member(document.tokens->text, "fields")
                              : NO_SLICE;
    json_document_free(&document);
    struct delta_column root = {0};
    if (!read_fields(reading, fields, &root))
        return false;
    schema->columns = root.children;
    schema->count = root.child_count;
    mark_partitions(schema, partitions);
    return fields.size || delta_damaged(reading->err, reading->path, "its schema has no columns");
}

static bool read_schema(struct delta_schema *schema, struct slice protocol, struct slice metadata,
                        const char *path, struct error *err)
{
    int64_t version = action_number(action_member(protocol, "minReaderVersion"));
    schema->id = action_text(&schema->arena, action_member(metadata, "id"));
    if (version < 1 || !schema->id[0])
        return delta_damaged(err, path, "its log lacks a protocol or a metaData action");
    if (version > READER_VERSION_MAX)
        return delta_unsupported(err, path, "reader version %" PRId64, version);
    if (!delta_check_features(action_member(protocol, "readerFeatures"), reader_features, path,
                              err))
        return false;
    struct slice settings = action_member(metadata, "configuration");
    struct slice mode = action_member(settings, "delta.columnMapping.mode");
    bool mapped = version > 1 && mode.size && !action_says(mode, "none");
    schema->by_id = mapped && action_says(mode, "id");
    if (mapped && !schema->by_id && !action_says(mode, "name"))
        return delta_unsupported(err, path, "column mapping by %.*s", SLICE_ARGS(mode));
    schema->has_feed = action_says(action_member(settings, "delta.enableChangeDataFeed"), "true");
    schema->has_commit_times =
        action_says(action_member(settings, "delta.enableInCommitTimestamps"), "true");
    schema->text = action_text(&schema->arena, action_member(metadata, "schemaString"));
    return read_columns(&(struct schema_reading){schema, mapped, path, err},
                        action_member(metadata, "partitionColumns"));
}

struct delta_schema *delta_schema_read(const struct delta_head *head, const char *path,
                                       struct error *err)
{
    struct delta_schema *schema = memory_zeroed(1, sizeof *schema);
    if (read_schema(schema, buffer_slice(&head->protocol), buffer_slice(&head->metadata), path,
                    err))
        return schema;
    delta_schema_free(schema);
    return NULL;
}

void delta_schema_free(struct delta_schema *schema)
{
    if (schema)
        arena_free(&schema->arena);
    free(schema);
}
