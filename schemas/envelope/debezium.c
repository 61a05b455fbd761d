/* debezium.c: Debezium's envelope, as its PostgreSQL, MySQL and MariaDB connectors write it. */
#include "base/text.h"
#include "schemas/envelope/format.h"

#define PLACEHOLDER "__debezium_unavailable_value"
#define PLACEHOLDER_BASE64 "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="
#define PLACEHOLDER_HEX "5f5f646562657a69756d5f756e617661696c61626c655f76616c7565"

/* The members of `source` that we read. Each is NULL if it is absent or null. */
struct source {
    const struct json_token *connector, *snapshot, *ts_ms, *ts_us, *ts_ns;
    const struct json_token *sequence, *lsn;
    const struct json_token *file, *pos, *row;
};

#define IS_NAMED(token, literal) slice_equal((token)->name, SLICE(literal))

static void find_source_members(const struct json_token *object, struct source *source)
{
    for (const struct json_token *at = object + 1; at < object + object->span; at += at->span) {
        if (at->kind == JSON_NULL)
            continue;
        if (IS_NAMED(at, "connector"))
            source->connector = at;
        else if (IS_NAMED(at, "snapshot"))
            source->snapshot = at;
        else if (IS_NAMED(at, "ts_ms"))
            source->ts_ms = at;
        else if (IS_NAMED(at, "ts_us"))
            source->ts_us = at;
        else if (IS_NAMED(at, "ts_ns"))
            source->ts_ns = at;
        else if (IS_NAMED(at, "sequence"))
            source->sequence = at;
        else if (IS_NAMED(at, "lsn"))
            source->lsn = at;
        else if (IS_NAMED(at, "file"))
            source->file = at;
        else if (IS_NAMED(at, "pos"))
            source->pos = at;
        else if (IS_NAMED(at, "row"))
            source->row = at;
    }
}

static bool says(const struct json_token *token, struct slice text)
{
    return token && slice_equal(token->text, text);
}

static bool refuse_member(const char *name, const char *expected, struct error *err)
{
    error_set(err, ERROR_RECORD, "envelope_malformed", "the Debezium envelope's \"%s\" is not %s",
              name, expected);
    return error_hint(err, "Check what else writes to this source.");
}

static bool read_number(const struct json_token *token, const char *name, uint64_t *number,
                        struct error *err)
{
    struct slice digits = token->kind == JSON_STRING ? json_inside(token->text) : token->text;
    return text_to_unsigned(digits, number) || refuse_member(name, "a whole number", err);
}

static bool read_time(const struct source *source, struct event *event, struct error *err)
{
    const struct json_token *coarse = source->ts_us ? source->ts_us : source->ts_ms;
    if (!coarse)
        return true;
    const char *name = source->ts_us ? "source.ts_us" : "source.ts_ms";
    uint64_t unit_ns = source->ts_us ? 1000 : 1000000;
    uint64_t count;
    if (!read_number(coarse, name, &count, err))
        return false;
    if (count >= INT64_MAX / unit_ns)
        return refuse_member(name, "a time before the year 2262", err);

    uint64_t time_ns = count * unit_ns;
    uint64_t finer_ns;
    if (source->ts_ns && text_to_unsigned(source->ts_ns->text, &finer_ns) &&
        finer_ns - time_ns < unit_ns)
        time_ns = finer_ns;
    event->time_ns = (int64_t)time_ns;
    event->has_time = true;
    return true;
}

/* `sequence` is the text of a JSON array of two decimal strings, either of which may be null. */
static bool read_sequence(struct slice text, uint64_t numbers[2], bool present[2])
{
    size_t element = 0;
    for (size_t at = 0; at < text.size; at++) {
        size_t end = at;
        while (end < text.size && text.data[end] >= '0' && text.data[end] <= '9')
            end++;
        if (end > at) {
            struct slice digits = {text.data + at, end - at};
            if (present[element] || !text_to_unsigned(digits, &numbers[element]))
                return false;
            present[element] = true;
            at = end - 1;
        } else if (text.data[at] == ',') {
            if (element++ > 0)
                return false;
        } else if (!strchr("\\\"[] nul", text.data[at])) {
            return false;
        }
    }
    return true;
}

static bool read_postgresql(const struct source *source, struct event *event, struct error *err)
{
    uint64_t numbers[2] = {0, 0};
    bool present[2] = {false, false};
    if (source->sequence && !read_sequence(source->sequence->text, numbers, present))
        return refuse_member("source.sequence", "a pair of log positions", err);
    /* Some releases repeat the first element as the second, so `lsn` is believed over it. */
    if (source->lsn && !read_number(source->lsn, "source.lsn", &numbers[1], err))
        return false;
    if (!source->lsn && !present[1])
        return true;
    if (present[0])
        event->position = (struct position){{numbers[0], numbers[1]}, 2, false};
    else
        event->position =
            (struct position){{numbers[1], event->snapshot ? 0 : numbers[1]}, 2, true};
    return true;
}

static bool read_mysql(const struct source *source, struct event *event, struct error *err)
{
    if (!source->file || says(source->file, SLICE("\"\"")) || !source->pos)
        return true;
    struct slice file = source->file->text;
    const char *dot = memrchr(file.data, '.', file.size);
    uint64_t *parts = event->position.parts;
    if (source->file->kind != JSON_STRING || !dot ||
        !text_to_unsigned(json_inside(slice_after(file, (size_t)(dot - file.data))), &parts[0]))
        return refuse_member("source.file", "the name of a numbered binlog file", err);
    event->position.count = 3;
    return read_number(source->pos, "source.pos", &parts[1], err) &&
           (!source->row || read_number(source->row, "source.row", &parts[2], err));
}

static bool read_position(const struct source *source, struct event *event, struct error *err)
{
    const struct json_token *connector = source->connector;
    if (says(connector, SLICE("\"postgresql\"")) || (!connector && !source->file))
        return read_postgresql(source, event, err);
    if (!connector || says(connector, SLICE("\"mysql\"")) || says(connector, SLICE("\"mariadb\"")))
        return read_mysql(source, event, err);
    error_set(err, ERROR_RECORD, "format_unsupported",
              "Debezium's %.*s connector is not supported by this version",
              (int)MIN(connector->text.size, 32), connector->text.data);
    return error_hint(err, "It reads the log positions of PostgreSQL, MySQL and MariaDB.");
}

static bool read_source(const struct json_token *object, char operation, struct event *event,
                        struct error *err)
{
    struct source source = {0};
    if (object && object->kind != JSON_OBJECT)
        return refuse_member("source", "an object", err);
    if (object)
        find_source_members(object, &source);
    /* Old MySQL connectors sent snapshot rows as inserts, marked only here. */
    bool marked = source.snapshot && !says(source.snapshot, SLICE("\"false\"")) &&
                  !says(source.snapshot, SLICE("false"));
    event->snapshot = (operation == 'r' || (operation == 'c' && marked)) &&
                      !says(source.snapshot, SLICE("\"incremental\""));
    event->source = object;
    return read_time(&source, event, err) && read_position(&source, event, err);
}

/* Heartbeats, transaction markers and schema changes have no operation. */
static bool is_notice(const struct json_token *message)
{
    const struct json_token *status = json_member(message, SLICE("status"));
    return (message->span == 2 && json_member(message, SLICE("ts_ms"))) ||
           (json_member(message, SLICE("ddl")) && json_member(message, SLICE("source"))) ||
           (json_member(message, SLICE("event_count")) &&
            (says(status, SLICE("\"BEGIN\"")) || says(status, SLICE("\"END\""))));
}

static bool refuse_message(struct error *err)
{
    error_set(err, ERROR_RECORD, "envelope_malformed",
              "the record is not a Debezium envelope: it has no \"op\"");
    return error_hint(err, "Check what else writes to this source.");
}

static bool read_rows(char operation, const struct json_token *before,
                      const struct json_token *after, struct event *event, struct error *err)
{
    if (before && before->kind != JSON_OBJECT)
        return refuse_member("before", "an object", err);
    if (operation == 'd') {
        event->kind = EVENT_DELETE;
        event->row = before;
        return true;
    }
    if (!after || after->kind != JSON_OBJECT)
        return refuse_member("after", "an object", err);
    event->row = after;
    event->old_row = operation == 'u' ? before : NULL;
    return true;
}

static bool decode(struct reading *reading, struct event *event, struct error *err)
{
    const struct json_token *message = reading->message;
    const struct json_token *before = NULL;
    const struct json_token *after = NULL;
    const struct json_token *source = NULL;
    const struct json_token *op = NULL;
    for (const struct json_token *at = message + 1; at < message + message->span; at += at->span) {
        const struct json_token **member = IS_NAMED(at, "before")   ? &before
                                           : IS_NAMED(at, "after")  ? &after
                                           : IS_NAMED(at, "source") ? &source
                                           : IS_NAMED(at, "op")     ? &op
                                                                    : NULL;
        if (member)
            *member = at->kind == JSON_NULL ? NULL : at;
    }
    if (op ? says(op, SLICE("\"m\"")) : is_notice(message)) {
        event->kind = EVENT_NOTHING;
        return true;
    }
    if (!op)
        return refuse_message(err);
    if (op->kind != JSON_STRING || op->text.size != 3 || !strchr("crudt", op->text.data[1]))
        return refuse_member("op", "one of c, r, u, d, t and m", err);

    char operation = op->text.data[1];
    event->operation = op;
    if (!read_source(source, operation, event, err))
        return false;
    if (operation != 't')
        return read_rows(operation, before, after, event, err);
    event->kind = EVENT_TRUNCATE;
    return true;
}

static bool matches(const struct json_token *message)
{
    const struct json_token *op = json_member(message, SLICE("op"));
    const struct json_token *source = json_member(message, SLICE("source"));
    if (!op || op->kind != JSON_STRING)
        return false;
    bool before = json_member(message, SLICE("before"));
    bool after = json_member(message, SLICE("after"));
    if (!source || source->kind != JSON_OBJECT)
        return before && after && op->text.size == 3 && strchr("crud", op->text.data[1]);
    return before || after || json_member(source, SLICE("connector"));
}

/* An out-of-line value that an update left alone is sent as a placeholder of the column's type. */
static bool is_placeholder(struct slice text)
{
#define FORM(literal)                                                                              \
    {                                                                                              \
        literal, sizeof(literal) - 1                                                               \
    }
    static const struct slice forms[] = {
        FORM("\"" PLACEHOLDER "\""),
        FORM("\"" PLACEHOLDER_BASE64 "\""),
        FORM("\"" PLACEHOLDER_HEX "\""),
        FORM("[\"" PLACEHOLDER "\"]"),
        FORM("[\"" PLACEHOLDER_BASE64 "\"]"),
        FORM("[\"" PLACEHOLDER_HEX "\"]"),
        FORM("[95,95,100,101,98,101,122,105,117,109,95,117,110,97,118,97,105,108,97,98,108,101,95,"
             "118,97,108,117,101]"),
        FORM("[\"b68a35a7-17ad-35b3-af2a-ae46edb4545a\"]"),
        FORM("{\"" PLACEHOLDER "\":\"" PLACEHOLDER "\"}"),
        FORM("\"{\\\"" PLACEHOLDER "\\\":\\\"" PLACEHOLDER "\\\"}\""),
    };
    if (text.size < forms[0].size)
        return false;
    for (size_t i = 0; i < ARRAY_COUNT(forms); i++)
        if (slice_equal(text, forms[i]))
            return true;
    return false;
}

/* Null, or a type's zero. A column's default serves as filler too, but cannot be known. */
static bool may_be_filler(struct slice text)
{
    static const struct slice forms[] = {FORM("null"), FORM("false"), FORM("\"AA==\""), FORM("[]"),
                                         FORM("\"{}\"")};
    for (size_t i = 0; i < ARRAY_COUNT(forms); i++)
        if (slice_equal(text, forms[i]))
            return true;
    size_t zeros = 0;
    while (zeros < text.size && strchr("\"0.-", text.data[zeros]))
        zeros++;
    return zeros == text.size || slice_starts_with(text, SLICE("\"1970-01-01T00:00:00"));
}

const struct format format_debezium = {
    .name = "debezium",
    .option = "debezium",
    .enveloped = true,
    .opaque = true,
    .matches = matches,
    .decode = decode,
    .is_placeholder = is_placeholder,
    .may_be_filler = may_be_filler,
    .old_key_header = FORM("__debezium.oldkey"),
    .new_key_header = FORM("__debezium.newkey"),
};
