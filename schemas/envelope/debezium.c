/* debezium.c: Debezium's envelope, as its connectors for relational databases write it. */
#include "schemas/envelope/debezium.h"

#include "base/hash.h"
#include "schemas/json/json_read.h"
#include "schemas/json/json_scan.h"

#define PLACEHOLDER "__debezium_unavailable_value"
#define PLACEHOLDER_BASE64 "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="
#define PLACEHOLDER_HEX "5f5f646562657a69756d5f756e617661696c61626c655f76616c7565"

uint64_t debezium_task_run(const struct record *record)
{
    struct slice run = record_header(record, SLICE("__debezium.context.runId"));
    return run.size ? hash_bytes(run) | 1 : 0;
}

bool debezium_is_notice(const struct json_token *message)
{
    const struct json_token *status = envelope_member(message, "status");
    const struct json_token *source = envelope_member(message, "source");
    if (message->span == 2)
        return envelope_has(message, "ts_ms", JSON_NUMBER);
    if (source && source->kind == JSON_OBJECT && json_member(message, SLICE("ddl")))
        return json_member(message, SLICE("tableChanges")) ||
               json_member(message, SLICE("databaseName")) || envelope_member(source, "connector");
    return (envelope_says(status, SLICE("\"BEGIN\"")) || envelope_says(status, SLICE("\"END\""))) &&
           json_member(message, SLICE("event_count")) &&
           json_member(message, SLICE("data_collections"));
}

static bool lists_drop(const struct json_token *changes)
{
    if (!changes || changes->kind != JSON_ARRAY)
        return false;
    struct slice name, change, value;
    for (struct json_items all = json_items_of(changes->text);
         json_items_next(&all, &name, &change);) {
        if (json_kind_of(change) != JSON_OBJECT)
            continue;
        for (struct json_items parts = json_items_of(change);
             json_items_next(&parts, &name, &value);)
            if (slice_equal(name, SLICE("type")) && slice_equal(value, SLICE("\"DROP\"")))
                return true;
    }
    return false;
}

static bool read_notice(const struct json_token *message, const struct json_token *source,
                        struct event *event, struct error *err)
{
    const struct json_token *snapshot = envelope_member(source, "snapshot");
    event->kind = EVENT_NOTHING;
    /* A snapshot drops and creates each table, but only to describe it. */
    if (snapshot && !slice_equal(envelope_bare(snapshot), SLICE("false")))
        return true;
    event->ddl = envelope_text(envelope_member(message, "ddl"));
    /* A connector that has no SQL, as SQL Server's, leaves it out or writes "N/A". */
    if (event->ddl.size == 0 || slice_equal(event->ddl, SLICE("N/A"))) {
        event->ddl = NO_SLICE;
        if (!lists_drop(envelope_member(message, "tableChanges")))
            return true;
        event->ddl_kind = DDL_DROPS_TABLE;
    }
    return debezium_read_source(source, 't', true, event, err);
}

bool debezium_read_notice(struct reading *reading, struct event *event, struct error *err)
{
    const struct json_token *source = envelope_member(reading->message, "source");
    return (!source || json_parse(&reading->document, source->text, 1, err)) &&
           read_notice(reading->message, source ? reading->document.tokens : NULL, event, err);
}

static bool is_envelope(const struct json_token *message)
{
    const struct json_token *op = envelope_member(message, "op");
    const struct json_token *source = envelope_member(message, "source");
    if (!op || op->kind != JSON_STRING || op->text.size != 3)
        return false;
    if (envelope_member(source, "connector") && envelope_member(source, "ts_ms"))
        return true;
    bool image =
        envelope_has(message, "before", JSON_OBJECT) || envelope_has(message, "after", JSON_OBJECT);
    if (source && source->kind == JSON_OBJECT)
        return image;
    return image && strchr("crud", op->text.data[1]) && json_member(message, SLICE("before")) &&
           json_member(message, SLICE("after"));
}

bool debezium_read_operation(const struct json_token *op, const char *name, struct event *event,
                             struct error *err)
{
    if (op->kind != JSON_STRING || op->text.size != 3 || !strchr("crudtm", op->text.data[1]))
        return envelope_refuse(name, "one of c, r, u, d, t and m", err);
    char letter = op->text.data[1];
    event->operation = op;
    event->kind = letter == 'd'   ? EVENT_DELETE
                  : letter == 't' ? EVENT_TRUNCATE
                  : letter == 'm' ? EVENT_NOTHING
                                  : EVENT_UPSERT;
    return true;
}

bool debezium_open(const struct json_token *message, struct images *images, struct event *event,
                   struct error *err)
{
    const struct json_token *op = NULL;
    *images = (struct images){0};
    for (const struct json_token *at = message + 1; at < message + message->span; at += at->span) {
        const struct json_token *value = at->kind == JSON_NULL ? NULL : at;
        if (IS_NAMED(at, "before"))
            images->before = value;
        else if (IS_NAMED(at, "after"))
            images->after = value;
        else if (IS_NAMED(at, "source"))
            event->source = value;
        else if (IS_NAMED(at, "op"))
            op = value;
    }
    if (!op) {
        event->kind = EVENT_NOTHING;
        return debezium_is_notice(message)
                   ? read_notice(message, event->source, event, err)
                   : envelope_refuse_foreign("a Debezium envelope", "op", err);
    }
    return debezium_read_operation(op, "op", event, err) &&
           (event->kind == EVENT_NOTHING ||
            (debezium_read_source(event->source, op->text.data[1], true, event, err) &&
             debezium_read_sending(message, "ts_ms", event, err)));
}

static bool decode(struct reading *reading, struct event *event, struct error *err)
{
    struct images images;
    if (!debezium_open(reading->message, &images, event, err))
        return false;
    if (event->kind == EVENT_NOTHING || event->kind == EVENT_TRUNCATE)
        return true;
    if (images.before && images.before->kind != JSON_OBJECT)
        return envelope_refuse("before", "an object", err);
    if (event->kind == EVENT_DELETE) {
        event->row = images.before;
        return true;
    }
    if (!images.after || images.after->kind != JSON_OBJECT)
        return envelope_refuse("after", "an object", err);
    event->row = images.after;
    event->old_row = event->operation->text.data[1] == 'u' ? images.before : NULL;
    return true;
}

static bool matches(const struct reading *reading)
{
    return is_envelope(reading->message) || debezium_is_notice(reading->message);
}

/* An out-of-line value that an update left alone is sent as a placeholder of the column's type. */
bool debezium_is_placeholder(struct slice text)
{
    static const struct slice forms[] = {
        LITERAL("\"" PLACEHOLDER "\""),
        LITERAL("\"" PLACEHOLDER_BASE64 "\""),
        LITERAL("\"" PLACEHOLDER_HEX "\""),
        LITERAL("[\"" PLACEHOLDER "\"]"),
        LITERAL("[\"" PLACEHOLDER_BASE64 "\"]"),
        LITERAL("[\"" PLACEHOLDER_HEX "\"]"),
        LITERAL(
            "[95,95,100,101,98,101,122,105,117,109,95,117,110,97,118,97,105,108,97,98,108,101,95,"
            "118,97,108,117,101]"),
        LITERAL("[\"b68a35a7-17ad-35b3-af2a-ae46edb4545a\"]"),
        LITERAL("{\"" PLACEHOLDER "\":\"" PLACEHOLDER "\"}"),
        LITERAL("\"{\\\"" PLACEHOLDER "\\\":\\\"" PLACEHOLDER "\\\"}\""),
    };
    if (text.size < forms[0].size)
        return false;
    for (size_t i = 0; i < ARRAY_COUNT(forms); i++)
        if (slice_equal(text, forms[i]))
            return true;
    return false;
}

/* Null, or a type's zero. A column's default serves as filler too, but cannot be known. */
bool debezium_may_be_filler(struct slice text)
{
    static const struct slice forms[] = {LITERAL("null"), LITERAL("false"), LITERAL("\"AA==\""),
                                         LITERAL("[]"), LITERAL("\"{}\"")};
    for (size_t i = 0; i < ARRAY_COUNT(forms); i++)
        if (slice_equal(text, forms[i]))
            return true;
    size_t zeros = 0;
    while (zeros < text.size && strchr("\"0.-", text.data[zeros]))
        zeros++;
    return zeros == text.size || slice_starts_with(text, SLICE("\"1970-01-01T00:00:00"));
}

/* A line of a file has no Kafka key in any case, unless it is kcat's output. */
bool debezium_lacks_key(const struct reading *reading)
{
    const struct record *record = reading->record;
    return !record->key.data &&
           (!record->from_file || record_header(record, KCAT_TOPIC_HEADER).data);
}

const struct format format_debezium = {
    .name = "debezium",
    .matches = matches,
    .decode = decode,
    DEBEZIUM_ROW_TRAITS,
};
