#include "connectors/delta/schema.h"

#include <inttypes.h>
#include <stdlib.h>

#include "schemas/limits.h"

#define READER_VERSION_MAX 3
#define DECIMAL_PRECISION_MAX 38

/* Deletion vectors and variants are refused where they are used. */
static const char *const reader_features[] = {
    "columnMapping",       "deletionVectors", "timestampNtz",        "v2Checkpoint",
    "vacuumProtocolCheck", "variantType",     "variantType-preview", NULL};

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

static bool read_column(struct delta_schema *schema, struct slice field, bool mapped,
                        struct slice partitions, const char *path, struct error *err)
{
    struct arena *arena = &schema->arena;
    struct delta_column *column = &schema->columns[schema->count++];
    const char *name = action_text(arena, action_member(field, "name"));
    struct slice type = action_member(field, "type");
    struct slice physical =
        action_member(action_member(field, "metadata"), "delta.columnMapping.physicalName");
    *column = (struct delta_column){slice_of(name), mapped ? action_text(arena, physical) : name,
                                    .type = {TYPE_NESTED, 0, 0}};
    column->constrained =
        action_says(action_member(field, "nullable"), "false") ||
        action_member(action_member(field, "metadata"), "delta.invariants").size ||
        action_member(action_member(field, "metadata"), "delta.generationExpression").size;
    if (!name[0] || !column->physical[0] || !type.size)
        return delta_damaged(err, path, "column %zu lacks a name or a type", schema->count);
    if (json_kind_of(type) != JSON_OBJECT) {
        if (!read_primitive(action_text(arena, type), &column->type))
            return delta_unsupported(err, path, "the type %.*s in column \"%s\"", SLICE_ARGS(type),
                                     name);
    } else if (mapped && strstr(arena_text(arena, type), "delta.columnMapping.physicalName")) {
        return delta_unsupported(err, path, "column mapping within the struct \"%s\"", name);
    }
    struct json_items items = action_items(partitions, JSON_ARRAY);
    for (struct slice unnamed, item; json_items_next(&items, &unnamed, &item);)
        column->partitions |= action_says(slice_of(action_text(arena, item)), name);
    return !column->partitions || column->type.kind != TYPE_BYTES ||
           delta_unsupported(err, path, "the binary partition column \"%s\"", name);
}

static bool read_columns(struct delta_schema *schema, bool mapped, struct slice partitions,
                         const char *path, struct error *err)
{
    struct json_document document = {0};
    struct slice fields = json_parse(&document, slice_of(schema->text), 0, err)
                              ? action_member(document.tokens->text, "fields")
                              : NO_SLICE;
    json_document_free(&document);
    size_t count = 0;
    struct slice name, field;
    for (struct json_items all = action_items(fields, JSON_ARRAY);
         json_items_next(&all, &name, &field);)
        count++;
    if (count == 0)
        return delta_damaged(err, path, "its schema has no columns");
    if (count > COLUMNS_MAX)
        return delta_unsupported(err, path, "more than %d columns", COLUMNS_MAX);
    schema->columns = arena_zeroed(&schema->arena, count, sizeof *schema->columns);
    for (struct json_items all = json_items_of(fields); json_items_next(&all, &name, &field);)
        if (!read_column(schema, field, mapped, partitions, path, err))
            return false;
    return true;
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
    if (mapped && !action_says(mode, "name"))
        return delta_unsupported(err, path, "column mapping by %.*s", SLICE_ARGS(mode));
    schema->has_feed = action_says(action_member(settings, "delta.enableChangeDataFeed"), "true");
    schema->has_commit_times =
        action_says(action_member(settings, "delta.enableInCommitTimestamps"), "true");
    schema->text = action_text(&schema->arena, action_member(metadata, "schemaString"));
    return read_columns(schema, mapped, action_member(metadata, "partitionColumns"), path, err);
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
