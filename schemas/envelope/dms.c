/* dms.c: the messages of AWS Database Migration Service. It leaves out nulls, so absent means null.
 */
#include "base/text.h"
#include "schemas/envelope/envelope.h"

#define OLD_PREFIX SLICE("BI_")
#define SEQUENCE_COLUMN "AR_H_CHANGE_SEQ"

static bool is_old_column(const struct json_token *data, const struct json_token *column)
{
    return slice_starts_with(column->name, OLD_PREFIX) &&
           json_member(data, slice_after(column->name, OLD_PREFIX.size));
}

/* A table's own columns may start with the prefix too. Old values are told by the key, which is
 * there under both names. */
static bool has_old_columns(const struct reading *reading, const struct json_token *data)
{
    for (const struct json_token *at = data + 1; at < data + data->span; at += at->span)
        if (is_old_column(data, at) &&
            (!reading->may_be_key ||
             reading->may_be_key(reading->context, slice_after(at->name, OLD_PREFIX.size))))
            return true;
    return false;
}

/* Parts `data` into the row and its old values. Returns the change sequence, or NULL. */
static const struct json_token *split(struct reading *reading, const struct json_token *data,
                                      struct event *event)
{
    const struct json_token *sequence = NULL;
    struct json_token *row = envelope_object(reading, data, data->span);
    struct json_token *old_row =
        has_old_columns(reading, data) ? envelope_object(reading, NULL, data->span) : NULL;
    for (const struct json_token *at = data + 1; at < data + data->span; at += at->span) {
        if (at->name.size == strlen(SEQUENCE_COLUMN) &&
            text_equal_folded(at->name, SLICE(SEQUENCE_COLUMN)))
            sequence = at->kind == JSON_NULL ? NULL : at;
        else if (old_row && is_old_column(data, at))
            envelope_add(old_row, at)->name = slice_after(at->name, OLD_PREFIX.size);
        else
            envelope_add(row, at);
    }
    event->row = row;
    event->old_row = old_row;
    event->old_prefix = old_row ? OLD_PREFIX : NO_SLICE;
    event->marks = data;
    return sequence;
}

/* The task's BeforeImageSettings choose its name. */
static const struct json_token *find_before_image(const struct json_token *message)
{
    for (const struct json_token *at = message + 1; at < message + message->span; at += at->span)
        if (at->kind == JSON_OBJECT &&
            !envelope_is_named_among(at, WORDS("data", "metadata", "control")))
            return at;
    return NULL;
}

/* Only MySQL's, "mysql-bin.000003:1287:…", is known to follow the order of commits. */
static bool read_stream_position(const struct json_token *metadata, struct event *event,
                                 struct error *err)
{
    const struct json_token *stream = envelope_member(metadata, "stream-position");
    const struct json_token *record = envelope_member(metadata, "transaction-record-id");
    struct slice text = stream ? envelope_bare(stream) : NO_SLICE;
    struct slice file = text_take_field(&text, ':');
    struct position position = {.count = 3};
    bool named = file.size && ((unsigned char)file.data[0] | 0x20U) - 'a' < 26;
    if (!named || !record || !envelope_binlog_number(file, &position.parts[0]) ||
        !text_to_unsigned(text_take_field(&text, ':'), &position.parts[1]))
        return true;
    event->position = position;
    return envelope_number(record, "metadata.transaction-record-id", &event->position.parts[2],
                           err);
}

static bool read_change(struct reading *reading, struct event *event, struct error *err)
{
    const struct json_token *data = envelope_member(reading->message, "data");
    const struct json_token *operation = event->operation;
    if (!envelope_is_among(operation, WORDS("load", "insert", "update", "delete")))
        return envelope_refuse("metadata.operation", "one of load, insert, update and delete", err);
    if (!data || data->kind != JSON_OBJECT)
        return envelope_refuse("data", "an object", err);
    const struct json_token *sequence = split(reading, data, event);
    event->kind = envelope_says(operation, SLICE("\"delete\"")) ? EVENT_DELETE : EVENT_UPSERT;
    event->row_has_key = event->old_row_sparse = true;
    if (!envelope_says(operation, SLICE("\"update\"")))
        event->old_row = NULL;
    else if (!event->old_row)
        event->old_row = find_before_image(reading->message);

    /* A load is partitioned apart from the changes, so it can be read after them. */
    event->snapshot = event->leads = envelope_says(operation, SLICE("\"load\""));
    if (event->snapshot)
        return true;
    return envelope_is_blank(sequence)
               ? read_stream_position(event->source, event, err)
               : envelope_wide_position(sequence, SEQUENCE_COLUMN, &event->position, err);
}

static bool read_times(const struct json_token *metadata, struct event *event, struct error *err)
{
    const struct json_token *committed = envelope_member(metadata, "commit-timestamp");
    if (!envelope_time(envelope_member(metadata, "timestamp"), "metadata.timestamp", event, err))
        return false;
    event->provenance = provenance_of(PRODUCER_DMS);
    event->provenance.sent_ns = event->time_ns;
    event->provenance.inserts = envelope_says(event->operation, SLICE("\"insert\""));
    if (envelope_is_blank(committed))
        return true;
    event->provenance.clock = TIME_OF_COMMIT;
    return envelope_time(committed, "metadata.commit-timestamp", event, err);
}

static enum ddl_kind ddl_kind_of(const struct json_token *operation)
{
    return envelope_says(operation, SLICE("\"drop-table\""))      ? DDL_DROPS_TABLE
           : envelope_says(operation, SLICE("\"rename-table\""))  ? DDL_RENAMES_TABLE
           : envelope_says(operation, SLICE("\"rename-column\"")) ? DDL_RENAMES_COLUMN
           : envelope_says(operation, SLICE("\"drop-column\""))   ? DDL_DROPS_COLUMN
                                                                  : DDL_NONE;
}

static bool decode(struct reading *reading, struct event *event, struct error *err)
{
    const struct json_token *metadata = envelope_member(reading->message, "metadata");
    const struct json_token *type = envelope_member(metadata, "record-type");
    if (!type)
        return envelope_refuse_foreign("a DMS message", "metadata.record-type", err);
    if (!envelope_is_among(type, WORDS("data", "control")))
        return envelope_refuse("metadata.record-type", "data or control", err);
    event->operation = envelope_member(metadata, "operation");
    event->source = metadata;
    event->table.schema = envelope_text(envelope_member(metadata, "schema-name"));
    event->table.table = envelope_text(envelope_member(metadata, "table-name"));
    if (envelope_says(type, SLICE("\"control\""))) {
        bool truncates = envelope_says(event->operation, SLICE("\"truncate-table\""));
        event->kind = truncates ? EVENT_TRUNCATE : EVENT_NOTHING;
        event->ddl_kind = ddl_kind_of(event->operation);
        if (!truncates && event->ddl_kind == DDL_NONE)
            return true;
    } else if (!read_change(reading, event, err)) {
        return false;
    }
    return read_times(metadata, event, err);
}

static bool matches(const struct reading *reading)
{
    const struct json_token *metadata = envelope_member(reading->message, "metadata");
    return envelope_has(metadata, "record-type", JSON_STRING) &&
           envelope_has(metadata, "operation", JSON_STRING);
}

const struct format format_dms = {
    .name = "dms",
    .option = "dms",
    .enveloped = true,
    .matches = matches,
    .decode = decode,
    .position_mark = LITERAL(SEQUENCE_COLUMN),
};
