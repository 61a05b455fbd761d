#include "connectors/delta/append.h"

#include <inttypes.h>

#include "schemas/json/json_write.h"

#define LEGACY_WRITER_VERSION_MAX 4
#define FEATURES_WRITER_VERSION 7

#define PLAIN_PROTOCOL "{\"protocol\":{\"minReaderVersion\":1,\"minWriterVersion\":2}}\n"
#define ZONELESS "timestampNtz"

/* None asks anything of an append, while the table has no constraint and no such column. */
static const char *const writer_features[] = {
    "appendOnly",          "invariants",       "checkConstraints",
    "changeDataFeed",      "generatedColumns", ZONELESS,
    "deletionVectors",     "domainMetadata",   "v2Checkpoint",
    "vacuumProtocolCheck", "variantType",      NULL};

/* How many of those an older writer version stands for. */
static const size_t implied_features[LEGACY_WRITER_VERSION_MAX + 1] = {2, 2, 2, 3, 5};

static int64_t writer_version(const struct delta_head *head)
{
    return MAX(action_number(action_member(buffer_slice(&head->protocol), "minWriterVersion")), 0);
}

bool delta_append_check(const struct delta_head *head, const struct delta_schema *schema,
                        const char *path, struct error *err)
{
    struct slice protocol = buffer_slice(&head->protocol);
    int64_t version = writer_version(head);
    if (version > LEGACY_WRITER_VERSION_MAX && version != FEATURES_WRITER_VERSION)
        return delta_unsupported(err, path, "writer version %" PRId64, version);
    struct json_items settings =
        action_items(action_member(buffer_slice(&head->metadata), "configuration"), JSON_OBJECT);
    for (struct slice name, value; json_items_next(&settings, &name, &value);)
        if (slice_starts_with(name, SLICE("delta.constraints.")))
            return delta_unsupported(err, path, "the constraint \"%.*s\"", SLICE_ARGS(name));
    if (schema->count == 0)
        return delta_unsupported(err, path, "a schema without columns");
    for (size_t i = 0; i < schema->count; i++) {
        const struct delta_column *column = &schema->columns[i];
        if (column->partitions || column->constrained || column->type.kind == TYPE_NESTED ||
            column->type.kind == TYPE_UNKNOWN)
            return delta_unsupported(err, path, "\"%.*s\" as a %s column", SLICE_ARGS(column->name),
                                     column->partitions    ? "partition"
                                     : column->constrained ? "constrained"
                                                           : "nested or void");
    }
    return delta_check_features(action_member(protocol, "writerFeatures"), writer_features, path,
                                err) &&
           (!schema->evolves || delta_unsupported(err, path, "column mapping or type widening"));
}

static void write_schema(struct buffer *out, const struct delta_append *append)
{
    struct arena arena = {0};
    struct buffer text = {0};
    struct slice metadata = buffer_slice(&append->head->metadata);
    const char *old = action_text(&arena, action_member(metadata, "schemaString"));
    struct json_items fields =
        action_items(action_member(slice_of(old + strspn(old, " \t\r\n")), "fields"), JSON_ARRAY);
    buffer_format(&text, "{\"type\":\"struct\",\"fields\":[");
    for (struct slice name, field; json_items_next(&fields, &name, &field);)
        buffer_format(&text, "%.*s,", SLICE_ARGS(field));
    for (size_t i = 0; i < append->column_count; i++) {
        buffer_format(&text, "%s{\"name\":", i ? "," : "");
        json_write_string(&text, append->columns[i].name);
        buffer_format(&text, ",\"type\":\"");
        delta_type_write(&text, append->columns[i].type);
        buffer_format(&text, "\",\"nullable\":true,\"metadata\":{}}");
    }
    buffer_format(&text, "]}");
    json_write_string(out, buffer_slice(&text));
    buffer_free(&text);
    arena_free(&arena);
}

/* The id is a UUID of version 4. */
static void write_first_settings(struct buffer *out, const struct delta_append *append)
{
    uint64_t high = append->random[0];
    uint64_t low = append->random[1];
    buffer_format(out,
                  "\"id\":\"%08" PRIx64 "-%04" PRIx64 "-4%03" PRIx64 "-a%03" PRIx64 "-%012" PRIx64
                  "\",\"format\":{\"provider\":\"parquet\",\"options\":{}},"
                  "\"partitionColumns\":[],\"configuration\":{},\"createdTime\":%" PRId64 ",",
                  high >> 32, high >> 16 & 0xffff, high & 0xfff, low & 0xfff, low >> 16,
                  append->time_ms);
}

static void write_metadata(struct buffer *out, const struct delta_append *append)
{
    buffer_format(out, "{\"metaData\":{");
    if (!append->head->metadata.size)
        write_first_settings(out, append);
    struct json_items items = action_items(buffer_slice(&append->head->metadata), JSON_OBJECT);
    for (struct slice name, value; json_items_next(&items, &name, &value);)
        if (!slice_equal(name, SLICE("schemaString")) && json_kind_of(value) != JSON_NULL)
            buffer_format(out, "\"%.*s\":%.*s,", SLICE_ARGS(name), SLICE_ARGS(value));
    buffer_format(out, "\"schemaString\":");
    write_schema(out, append);
    buffer_format(out, "}}\n");
}

static void write_features(struct buffer *out, const struct delta_head *head, const char *list)
{
    struct json_items items =
        action_items(action_member(buffer_slice(&head->protocol), list), JSON_ARRAY);
    buffer_format(out, ",\"%s\":[\"" ZONELESS "\"", list);
    for (struct slice name, feature; json_items_next(&items, &name, &feature);)
        if (!action_says(feature, ZONELESS))
            buffer_format(out, ",%.*s", SLICE_ARGS(feature));
}

/* It keeps all the features that the table has. */
static void write_zoneless_protocol(struct buffer *out, const struct delta_head *head)
{
    int64_t version = writer_version(head);
    buffer_format(out, "{\"protocol\":{\"minReaderVersion\":3,\"minWriterVersion\":7");
    write_features(out, head, "readerFeatures");
    buffer_append_byte(out, ']');
    write_features(out, head, "writerFeatures");
    for (size_t i = 0; version <= LEGACY_WRITER_VERSION_MAX && i < implied_features[version]; i++)
        buffer_format(out, ",\"%s\"", writer_features[i]);
    buffer_format(out, "]}}\n");
}

void delta_append_write(struct buffer *out, const struct delta_append *append)
{
    buffer_format(out,
                  "{\"commitInfo\":{\"timestamp\":%" PRId64 ",\"operation\":\"WRITE\","
                  "\"operationParameters\":{\"mode\":\"Append\"},\"engineInfo\":\"tideline\"}}\n",
                  append->time_ms);
    bool zoneless = false;
    for (size_t i = 0; i < append->column_count; i++)
        zoneless |= append->columns[i].type.kind == TYPE_TIMESTAMP;
    if (zoneless)
        write_zoneless_protocol(out, append->head);
    else if (!append->head->protocol.size)
        buffer_format(out, PLAIN_PROTOCOL);
    if (append->column_count)
        write_metadata(out, append);
    buffer_format(out,
                  "{\"add\":{\"path\":\"%s\",\"partitionValues\":{},\"size\":%" PRId64
                  ",\"modificationTime\":%" PRId64 ",\"dataChange\":true,"
                  "\"stats\":\"{\\\"numRecords\\\":%" PRId64 "}\"}}\n",
                  append->file_name, append->size, append->time_ms, append->row_count);
}

void delta_append_write_number(struct buffer *out, const char *application, int64_t number,
                               int64_t time_ms)
{
    buffer_format(out, "{\"txn\":{\"appId\":");
    json_write_string(out, slice_of(application));
    buffer_format(out, ",\"version\":%" PRId64 ",\"lastUpdated\":%" PRId64 "}}\n", number, time_ms);
}
