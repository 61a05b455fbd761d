/* flattened.c: Debezium's rows after ExtractNewRecordState. What is left of the envelope is
 * *marks*: its fields, in the row or in headers, with two underscores before their names. There may
 * be none. */
#include "schemas/envelope/debezium.h"
#include "schemas/json/json_write.h"

#define PREFIX SLICE("__")
#define SOURCE_PREFIX SLICE("__source_")
#define CONNECTOR_HEADER SLICE("__debezium.context.connectorName")

/* A row's own fields can have the prefix too, as Mongoose's `__v` does. So a mark has the name of a
 * field of the envelope, or of some connector's `source`. But `id`, `name` and `version` are
 * likelier the row's own, and are marks only in their long forms, such as `__source_name`. */
static bool is_mark_field(struct json_token field)
{
    static const char *const names[] = {"op",
                                        "deleted",
                                        "ts_ms",
                                        "ts_us",
                                        "ts_ns",
                                        "before",
                                        "after",
                                        "source",
                                        "transaction",
                                        "connector",
                                        "snapshot",
                                        "db",
                                        "sequence",
                                        "schema",
                                        "table",
                                        "total_order",
                                        "data_collection_order",
                                        "txId",
                                        "lsn",
                                        "xmin",
                                        "origin",
                                        "origin_lsn",
                                        "server_id",
                                        "gtid",
                                        "file",
                                        "pos",
                                        "row",
                                        "thread",
                                        "query",
                                        "change_lsn",
                                        "commit_lsn",
                                        "event_serial_no",
                                        "scn",
                                        "commit_scn",
                                        "start_scn",
                                        "start_ts_ms",
                                        "commit_ts_ms",
                                        "lcr_position",
                                        "rs_id",
                                        "ssn",
                                        "txSeq",
                                        "redo_thread",
                                        "redo_sql",
                                        "row_id",
                                        "user_name",
                                        "collection",
                                        "rs",
                                        "ord",
                                        "h",
                                        "lsid",
                                        "txnNumber",
                                        "wallTime",
                                        "keyspace",
                                        "shard",
                                        "vgtid",
                                        NULL};
    static const struct slice starts[] = {LITERAL("source_"), LITERAL("transaction_"),
                                          LITERAL("updateDescription"), LITERAL("dbz__")};
    if (!slice_starts_with(field.name, PREFIX))
        return false;
    field.name = slice_after(field.name, PREFIX.size);
    for (size_t i = 0; i < ARRAY_COUNT(starts); i++)
        if (slice_starts_with(field.name, starts[i]))
            return true;
    return envelope_is_named_among(&field, names);
}

/* Other headers with the prefix, such as Debezium's context, have a dot or name a schema. */
static bool is_mark_header(struct slice name)
{
    if (!slice_starts_with(name, PREFIX) || slice_equal(name, SLICE("__key_schema_id")) ||
        slice_equal(name, SLICE("__value_schema_id")))
        return false;
    for (size_t i = 0; i < name.size; i++) {
        unsigned byte = (unsigned char)name.data[i];
        if (byte != '_' && (byte | 0x20U) - 'a' >= 26 && byte - '0' >= 10)
            return false;
    }
    return true;
}

/* Connect's default header converter writes a string without its quotes. */
static struct slice header_text(struct reading *reading, struct slice bytes)
{
    struct error ignored;
    if (!bytes.data)
        return SLICE("null");
    if (bytes.size && json_parse(&reading->document, bytes, 0, &ignored) &&
        reading->document.tokens->kind < JSON_ARRAY)
        return reading->document.tokens->text;
    reading->scratch.size = 0;
    json_write_string(&reading->scratch, bytes);
    return arena_copy(&reading->arena, buffer_slice(&reading->scratch));
}

static bool next_mark_header(const struct record *record, size_t *index, struct header *header)
{
    while (record->headers.get && record->headers.get(record->headers.handle, (*index)++, header))
        if (is_mark_header(header->name))
            return true;
    return false;
}

static void split(struct reading *reading, struct event *event)
{
    const struct json_token *message = reading->message;
    struct header header;
    size_t header_count = 0;
    for (size_t i = 0; next_mark_header(reading->record, &i, &header);)
        header_count++;

    struct json_token *row = envelope_object(reading, message, message->span);
    struct json_token *marks = envelope_object(reading, NULL, message->span + header_count);
    for (const struct json_token *at = message + 1; at < message + message->span; at += at->span)
        envelope_add(is_mark_field(*at) ? marks : row, at);
    for (size_t i = 0; header_count && next_mark_header(reading->record, &i, &header);) {
        struct json_token mark = envelope_token(header.name, header_text(reading, header.value));
        envelope_add(marks, &mark);
    }
    event->row = row;
    event->marks = marks;
}

/* The marks under the names that they had in `source`. A bare `__ts_ms` is the connector's clock.
 */
static const struct json_token *rebuild_source(struct reading *reading,
                                               const struct json_token *marks)
{
    struct json_token *source = envelope_object(reading, NULL, marks->span + 1);
    for (const struct json_token *at = marks + 1; at < marks + marks->span; at++) {
        size_t prefix_size =
            slice_starts_with(at->name, SOURCE_PREFIX) ? SOURCE_PREFIX.size : PREFIX.size;
        if (!slice_starts_with(at->name, SLICE("__ts_")))
            envelope_add(source, at)->name = slice_after(at->name, prefix_size);
    }
    struct slice connector = record_header(reading->record, CONNECTOR_HEADER);
    if (connector.size && !json_member(source, SLICE("connector"))) {
        struct json_token name =
            envelope_token(SLICE("connector"), header_text(reading, connector));
        envelope_add(source, &name);
    }
    return source;
}

static bool has_all(const struct json_token *source, const char *const *names)
{
    while (*names && json_member(source, slice_of(*names)))
        names++;
    return !*names;
}

/* A part of a position misleads: an LSN alone can fall for one row. And without the operation, a
 * snapshot row would be placed as a change. */
static bool has_whole_position(const struct json_token *source)
{
    return has_all(source, WORDS("op")) &&
           (envelope_member(source, "sequence") || has_all(source, WORDS("file", "pos")) ||
            has_all(source, WORDS("commit_lsn", "change_lsn", "event_serial_no")) ||
            has_all(source, WORDS("scn", "commit_scn")) || envelope_member(source, "lcr_position"));
}

static bool read_deleted(const struct json_token *deleted, struct event *event, struct error *err)
{
    if (!deleted || slice_equal(envelope_bare(deleted), SLICE("false")))
        return true;
    if (!slice_equal(envelope_bare(deleted), SLICE("true")))
        return envelope_refuse("__deleted", "true or false", err);
    if (event->kind == EVENT_UPSERT)
        event->kind = EVENT_DELETE;
    return true;
}

/* Storing an envelope's `before` and `after` as columns would help nobody. */
static bool refuse_envelope(struct error *err)
{
    error_set(err, ERROR_RECORD, "envelope_malformed",
              "the record is a whole Debezium envelope, among flattened rows");
    return error_hint(err,
                      "Apply ExtractNewRecordState to all of the topic's records, or to none.");
}

static bool decode(struct reading *reading, struct event *event, struct error *err)
{
    const struct json_token *message = reading->message;
    split(reading, event);
    bool unmarked = event->row->span == message->span;
    if (unmarked && debezium_is_notice(message))
        return debezium_read_notice(reading, event, err);
    if (unmarked && envelope_has(message, "source", JSON_OBJECT) &&
        has_all(message, WORDS("op", "before", "after")))
        return refuse_envelope(err);

    const struct json_token *op = envelope_member(event->marks, "__op");
    const struct json_token *deleted = envelope_member(event->marks, "__deleted");
    if ((op && !debezium_read_operation(op, "__op", event, err)) ||
        !read_deleted(deleted, event, err))
        return false;
    const struct json_token *source = rebuild_source(reading, event->marks);
    event->source = source;
    if (!debezium_read_source(source, (op ? op->text.data + 1 : "u")[0], has_whole_position(source),
                              event, err))
        return false;
    if (!deleted)
        event->provenance.task_run = debezium_task_run(reading->record);
    /* Any row may then be a snapshot's, which is timed after commits that it does not have. */
    if (!op && !event->provenance.producer->connector && event->provenance.clock != TIME_OF_READING)
        event->provenance.clock = TIME_OF_STATEMENT;
    return !event->snapshot || debezium_read_sending(event->marks, "__ts_ms", event, err);
}

static bool matches(const struct reading *reading)
{
    const struct json_token *message = reading->message;
    return envelope_is_among(envelope_member(message, "__op"), WORDS("c", "r", "u", "d")) ||
           envelope_is_among(envelope_member(message, "__deleted"), WORDS("true", "false")) ||
           envelope_member(message, "__source_ts_ms") ||
           record_header(reading->record, SLICE("__op")).data ||
           record_header(reading->record, CONNECTOR_HEADER).data;
}

const struct format format_flattened = {
    .name = "debezium-flattened",
    .flat = true,
    .matches = matches,
    .decode = decode,
    DEBEZIUM_ROW_TRAITS,
};
