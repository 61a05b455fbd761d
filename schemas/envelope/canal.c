/* canal.c: Canal's flat JSON. A message has many rows, whose values are strings that `mysqlType`
 * types. Only TiCDC adds a log position to it. */
#include <stdlib.h>

#include "schemas/envelope/envelope.h"
#include "schemas/envelope/mysql_type.h"

struct canal_column {
    struct slice name; /* As written. */
    struct mysql_type type;
};

/* What is read once for all the rows of a message. */
struct canal_batch {
    struct event event;
    struct json_items rows, old_rows;
    struct slice next_row;
    struct canal_column *columns; /* By name. */
    struct row_types types;
};

static int compare_columns(const void *a, const void *b)
{
    return slice_compare(((const struct canal_column *)a)->name,
                         ((const struct canal_column *)b)->name);
}

static bool read_types(struct reading *reading, struct canal_batch *batch, struct error *err)
{
    const struct json_token *object = envelope_member(reading->message, "mysqlType");
    struct arena *arena = &reading->arena;
    if (!object)
        return true;
    if (object->kind != JSON_OBJECT)
        return envelope_refuse("mysqlType", "an object", err);
    struct typed_column *typed = arena_alloc(arena, object->span * sizeof *typed);
    batch->columns = arena_alloc(arena, object->span * sizeof *batch->columns);
    size_t count = 0;
    for (const struct json_token *at = object + 1; at < object + object->span; at += at->span) {
        if (at->kind != JSON_STRING)
            return envelope_refuse("mysqlType", "an object of strings", err);
        struct mysql_type type =
            mysql_type_parse(json_unescaped(&reading->scratch, json_inside(at->text)), arena);
        batch->columns[count] = (struct canal_column){at->name, type};
        typed[count++] = (struct typed_column){
            arena_copy(arena, json_unescaped(&reading->scratch, at->name)), type.type};
    }
    qsort(batch->columns, count, sizeof *batch->columns, compare_columns);
    batch->types = row_types_of(typed, count);
    batch->event.types = &batch->types;
    return true;
}

static bool refuse_value(struct slice name, struct error *err)
{
    error_set(err, ERROR_RECORD, "envelope_malformed",
              "the value of column \"%.*s\" is not of its \"mysqlType\"", (int)MIN(name.size, 128),
              name.data);
    return error_hint(err, "Canal's copy of the table's definition may be out of date: set "
                           "canal.instance.tsdb.enable=true.");
}

static bool convert(struct reading *reading, const struct canal_batch *batch,
                    struct json_token *value, struct error *err)
{
    if (value->kind != JSON_STRING || batch->types.count == 0)
        return true;
    const struct canal_column *column =
        bsearch(&(struct canal_column){.name = value->name}, batch->columns, batch->types.count,
                sizeof *column, compare_columns);
    if (!column || (column->type.type.kind == TYPE_STRING && column->type.label_count == 0))
        return true;
    reading->unescaped.size = reading->scratch.size = 0;
    json_unescape(&reading->unescaped, json_inside(value->text));
    if (!mysql_type_write(&reading->scratch, &column->type, &reading->unescaped))
        return refuse_value(value->name, err);
    value->text = arena_copy(&reading->row_arena, buffer_slice(&reading->scratch));
    value->kind = (uint8_t)json_kind_of(value->text);
    return true;
}

static bool read_row(struct reading *reading, struct slice text, const char *name,
                     const struct json_token **result, struct error *err)
{
    if (json_kind_of(text) != JSON_OBJECT)
        return envelope_refuse(name, "an array of objects", err);
    if (!json_parse(&reading->document, text, 1, err))
        return false;
    size_t size = reading->document.count * sizeof(struct json_token);
    struct json_token *row =
        memcpy(arena_alloc(&reading->row_arena, size), reading->document.tokens, size);
    *result = row;
    for (size_t i = 1; i < row->span; i++)
        if (!convert(reading, reading->batch, &row[i], err))
            return false;
    return true;
}

/* For `_source`, which must not cost each row the whole message. */
static const struct json_token *describe_source(struct reading *reading)
{
    const struct json_token *message = reading->message;
    struct buffer *text = &reading->scratch;
    buffer_set(text, SLICE("{"));
    for (const struct json_token *at = message + 1; at < message + message->span; at += at->span) {
        if (!envelope_is_named_among(at, WORDS("database", "table", "es", "ts", "id", "gtid")))
            continue;
        buffer_append(text, text->size > 1 ? SLICE(",\"") : SLICE("\""));
        buffer_append(text, at->name);
        buffer_append(text, SLICE("\":"));
        buffer_append(text, at->text);
    }
    buffer_append_byte(text, '}');
    struct json_token source =
        envelope_token(NO_SLICE, arena_copy(&reading->arena, buffer_slice(text)));
    return envelope_object(reading, &source, 0);
}

static bool open_rows(struct reading *reading, struct canal_batch *batch, struct error *err)
{
    struct event *event = &batch->event;
    const struct json_token *data = envelope_member(reading->message, "data");
    const struct json_token *old = envelope_member(reading->message, "old");
    struct slice unnamed;
    if (!data || data->kind != JSON_ARRAY)
        return envelope_refuse("data", "an array of objects", err);
    batch->rows = json_items_of(data->text);
    if (!json_items_next(&batch->rows, &unnamed, &batch->next_row))
        event->kind = EVENT_NOTHING;
    event->row_has_key = true;
    /* Null is always written, so a column is absent only from a minimal image. */
    event->sparse = envelope_says(event->operation, SLICE("\"UPDATE\"")) &&
                    envelope_leaves_out_unchanged(event);
    event->old_row_sparse = event->sparse && old;
    if (event->old_row_sparse && old->kind != JSON_ARRAY)
        return envelope_refuse("old", "an array of objects", err);
    if (event->old_row_sparse)
        batch->old_rows = json_items_of(old->text);
    return read_types(reading, batch, err);
}

static bool read_provenance(const struct json_token *message, struct event *event,
                            struct error *err)
{
    const struct json_token *commit =
        envelope_member(envelope_member(message, "_tidb"), "commitTs");
    event->provenance = provenance_of(commit ? PRODUCER_TICDC : PRODUCER_CANAL);
    event->provenance.inserts = envelope_says(event->operation, SLICE("\"INSERT\""));
    event->position.count = commit != NULL;
    return envelope_epoch(envelope_member(message, "es"), "es", 1000000, event, err) &&
           (!commit || envelope_number(commit, "_tidb.commitTs", event->position.parts, err));
}

/* A statement that is not a row's can have waited for its table until it was sent. */
static bool read_sending(const struct json_token *message, struct event *event, struct error *err)
{
    struct event sending = {0};
    if (!envelope_epoch(envelope_member(message, "ts"), "ts", 1000000, &sending, err))
        return false;
    event->provenance.sent_ns = sending.time_ns;
    return true;
}

static bool open_batch(struct reading *reading, struct canal_batch *batch, struct error *err)
{
    const struct json_token *message = reading->message;
    const struct json_token *type = envelope_member(message, "type");
    struct event *event = &batch->event;
    if (!type)
        return envelope_refuse_foreign("a Canal message", "type", err);
    if (envelope_says(type, SLICE("\"TRUNCATE\"")))
        event->kind = EVENT_TRUNCATE;
    else if (envelope_says(envelope_member(message, "isDdl"), SLICE("true")) ||
             envelope_is_among(type, WORDS("QUERY", "GTID", "XACOMMIT", "XAROLLBACK", "MHEARTBEAT",
                                           "TIDB_WATERMARK")))
        event->kind = EVENT_NOTHING;
    else if (envelope_says(type, SLICE("\"DELETE\"")))
        event->kind = EVENT_DELETE;
    else if (!envelope_is_among(type, WORDS("INSERT", "UPDATE")))
        return envelope_refuse("type", "INSERT, UPDATE, DELETE or a schema change", err);
    if (event->kind == EVENT_NOTHING) {
        event->ddl = envelope_text(envelope_member(message, "sql"));
        event->ddl_kind = envelope_says(type, SLICE("\"ERASE\""))    ? DDL_DROPS_TABLE
                          : envelope_says(type, SLICE("\"RENAME\"")) ? DDL_RENAMES_TABLE
                                                                     : DDL_NONE;
        if (event->ddl.size == 0 && event->ddl_kind == DDL_NONE)
            return true;
    }
    event->operation = type;
    event->source = describe_source(reading);
    event->table.database = envelope_text(envelope_member(message, "database"));
    event->table.table = envelope_text(envelope_member(message, "table"));
    return read_provenance(message, event, err) &&
           (event->kind == EVENT_TRUNCATE || event->kind == EVENT_NOTHING
                ? read_sending(message, event, err)
                : open_rows(reading, batch, err));
}

static bool decode(struct reading *reading, struct event *event, struct error *err)
{
    if (reading->index == 0) {
        reading->batch = arena_zeroed(&reading->arena, 1, sizeof(struct canal_batch));
        if (!open_batch(reading, reading->batch, err))
            return false;
    }
    struct canal_batch *batch = reading->batch;
    *event = batch->event;
    if (event->kind == EVENT_NOTHING || event->kind == EVENT_TRUNCATE)
        return true;
    arena_reset(&reading->row_arena);
    struct slice unnamed, old_row;
    if (!read_row(reading, batch->next_row, "data", &event->row, err))
        return false;
    event->more = json_items_next(&batch->rows, &unnamed, &batch->next_row);
    if (!event->old_row_sparse)
        return true;
    if (!json_items_next(&batch->old_rows, &unnamed, &old_row))
        return envelope_refuse("old", "as long as \"data\"", err);
    return json_kind_of(old_row) == JSON_NULL ||
           read_row(reading, old_row, "old", &event->old_row, err);
}

static bool matches(const struct reading *reading)
{
    const struct json_token *message = reading->message;
    return envelope_has(message, "isDdl", JSON_BOOLEAN) &&
           envelope_has(message, "type", JSON_STRING) &&
           (envelope_has(message, "data", JSON_ARRAY) || envelope_has(message, "es", JSON_NUMBER));
}

static size_t name_keys(struct reading *reading, const struct slice **names)
{
    return envelope_names(reading, envelope_member(reading->message, "pkNames"), names);
}

static bool lacks_key(const struct reading *reading)
{
    return json_member(reading->message, SLICE("pkNames"));
}

const struct format format_canal = {
    .name = "canal",
    .option = "canal",
    .enveloped = true,
    .whole_rows = true,
    .matches = matches,
    .decode = decode,
    .name_keys = name_keys,
    .lacks_key = lacks_key,
};
