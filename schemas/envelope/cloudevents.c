/* cloudevents.c: Debezium's changes as its CloudEventsConverter writes them. The images are in
 * `data`, which has its own encoding, and the rest of the envelope is attributes such as
 * `iodebeziumop`. This puts the envelope together again, for the format of its connector. */
#include "schemas/decode/decoder.h"
#include "schemas/envelope/debezium.h"
#include "schemas/types/logical.h"

#define PREFIX SLICE("iodebezium")

/* An attribute's name has only letters and digits. These are the fields that lose by it. */
static struct slice restore_name(struct slice attribute)
{
    static const char *const names[][2] = {
        {"tsms", "ts_ms"},
        {"tsus", "ts_us"},
        {"tsns", "ts_ns"},
        {"serverid", "server_id"},
        {"commitlsn", "commit_lsn"},
        {"changelsn", "change_lsn"},
        {"eventserialno", "event_serial_no"},
        {"commitscn", "commit_scn"},
        {"committsms", "commit_ts_ms"},
        {"lcrposition", "lcr_position"},
        {"rsid", "rs_id"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(names); i++)
        if (slice_equal(attribute, slice_of(names[i][0])))
            return slice_of(names[i][1]);
    return attribute;
}

static bool is_change(const struct json_token *message)
{
    struct slice type = envelope_text(envelope_member(message, "type"));
    return envelope_has(message, "specversion", JSON_STRING) &&
           json_member(message, SLICE("data")) &&
           (envelope_member(message, "iodebeziumop") ||
            slice_starts_with(type, SLICE("io.debezium.")));
}

/* It is JSON, with or without an inline schema, or Confluent's Avro in base64. */
static bool read_data(struct reading *reading, struct decoded *decoded, struct error *err)
{
    const struct json_token *data = envelope_member(reading->message, "data");
    struct record record = *reading->record;
    record.value = data ? data->text : NO_SLICE;
    record.from_file = false;
    record.headers = (struct headers){0};
    record.source = "";
    reading->unescaped.size = 0;
    if (data && logical_read_bytes(&reading->unescaped, data->text))
        record.value = arena_copy(&reading->arena, buffer_slice(&reading->unescaped));
    if (!reading->data_decoder)
        reading->data_decoder = decoder_new(RECORD_VALUE, ENCODING_AUTO, reading->registry);
    return decoder_read(reading->data_decoder, &record, FORMAT_DEPTH, decoded, err) &&
           (!decoded->root || decoded->root->kind == JSON_OBJECT ||
            envelope_refuse("data", "an object", err));
}

static void add_source(struct reading *reading, struct json_token *envelope)
{
    const struct json_token *message = reading->message;
    struct json_token *source = &envelope[envelope->span];
    struct buffer *text = &reading->scratch;
    *source = envelope_token(SLICE("source"), SLICE("{}"));
    buffer_set(text, SLICE("{"));
    for (const struct json_token *at = message + 1; at < message + message->span; at += at->span) {
        if (!slice_starts_with(at->name, PREFIX) || IS_NAMED(at, "iodebeziumop"))
            continue;
        struct slice name = restore_name(slice_after(at->name, PREFIX.size));
        envelope_add(source, at)->name = name;
        buffer_format(text, "%s\"%.*s\":%.*s", text->size > 1 ? "," : "", SLICE_ARGS(name),
                      SLICE_ARGS(at->text));
    }
    buffer_append_byte(text, '}');
    source->text = arena_copy(&reading->arena, buffer_slice(text));
    envelope->span += source->span;
}

/* Under extension.attributes.enable=false, only the images tell. */
static struct slice find_operation(const struct json_token *message, const struct json_token *data)
{
    const struct json_token *op = envelope_member(message, "iodebeziumop");
    if (op)
        return op->text;
    if (envelope_member(data, "after") || envelope_member(data, "updateDescription"))
        return SLICE("\"u\"");
    return envelope_member(data, "before") ? SLICE("\"d\"") : SLICE("null");
}

static bool decode_as(const struct format *format, struct reading *reading, struct event *event,
                      struct error *err)
{
    const struct json_token *message = reading->message;
    struct decoded data;
    if (!is_change(message))
        return format->decode(reading, event, err);
    if (!read_data(reading, &data, err))
        return false;
    size_t span = data.root ? data.root->span : 1;
    struct json_token *envelope = envelope_object(reading, message, span + message->span + 1);
    if (data.root)
        memcpy(envelope + 1, data.root + 1, (span - 1) * sizeof *envelope);
    envelope->span = (uint32_t)span;
    struct json_token op = envelope_token(SLICE("op"), find_operation(message, data.root));
    envelope_add(envelope, &op);
    add_source(reading, envelope);

    reading->message = envelope;
    bool decoded = format->decode(reading, event, err);
    reading->message = message;
    const struct json_token *image =
        envelope_member(data.root, event->kind == EVENT_DELETE ? "before" : "after");
    if (image && image->kind == JSON_OBJECT)
        event->types = decoder_types(reading->data_decoder, image);

    /* The other attributes are not marks, so that the event's `id` cannot pass for the row's. */
    const struct json_token *time = envelope_member(message, "time");
    struct json_token *marks = envelope_object(reading, NULL, 1);
    if (time)
        envelope_add(marks, time);
    event->marks = marks;
    return decoded && (event->has_time || envelope_time(time, "time", event, err));
}

static bool decode(struct reading *reading, struct event *event, struct error *err)
{
    return decode_as(&format_debezium, reading, event, err);
}

static bool decode_mongodb(struct reading *reading, struct event *event, struct error *err)
{
    return decode_as(&format_mongodb, reading, event, err);
}

static bool matches(const struct reading *reading)
{
    return is_change(reading->message);
}

static bool matches_mongodb(const struct reading *reading)
{
    struct slice source = envelope_text(envelope_member(reading->message, "source"));
    return is_change(reading->message) && slice_starts_with(source, SLICE("/debezium/mongodb/"));
}

const struct format format_cloudevents = {
    .name = "debezium-cloudevents",
    .matches = matches,
    .decode = decode,
    DEBEZIUM_ROW_TRAITS,
};

const struct format format_cloudevents_mongodb = {
    .name = "debezium-cloudevents-mongodb",
    .option = "debezium",
    .enveloped = true,
    .matches = matches_mongodb,
    .decode = decode_mongodb,
    .name_keys = mongodb_name_keys,
    .key_row = mongodb_key_row,
    .is_placeholder = mongodb_is_placeholder,
};
