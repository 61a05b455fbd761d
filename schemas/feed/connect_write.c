/* connect_write.c: schemas and payloads as Kafka Connect's JsonConverter reads them. */
#include "schemas/feed/outline.h"
#include "schemas/json/json_number.h"
#include "schemas/json/json_read.h"

static const struct wire_type *wire_now(const struct slot *slot)
{
    if (slot->state != SLOT_UNFIT)
        return slot->wire;
    return json_kind_of(slot->text) == JSON_STRING ? &wire_string : &wire_json;
}

static void write_type(struct buffer *out, const struct slot *slot);

static void write_fields(struct buffer *out, const struct slot *record)
{
    buffer_append(out, SLICE(",\"fields\":["));
    size_t start = out->size;
    for (const struct slot *slot = record + 1; slot < record + record->span; slot += slot->span) {
        if (wire_now(slot)->holder == HOLD_NOTHING)
            continue;
        buffer_append(out, out->size > start ? SLICE(",{") : SLICE("{"));
        write_type(out, slot);
        buffer_append(out, SLICE(",\"field\":"));
        buffer_append(out, slot->quoted_name);
        buffer_append_byte(out, '}');
    }
    buffer_append_byte(out, ']');
}

static void write_type(struct buffer *out, const struct slot *slot)
{
    const struct wire_type *wire = wire_now(slot);
    buffer_format(out, "\"type\":\"%s\"", wire->connect);
    if (wire->holder == HOLD_RECORD)
        write_fields(out, slot);
    if (wire->holder == HOLD_SCALED)
        buffer_append(
            out, SLICE(",\"fields\":[{\"type\":\"int32\",\"optional\":false,\"field\":\"scale\"},"
                       "{\"type\":\"bytes\",\"optional\":false,\"field\":\"value\"}]"));
    buffer_format(out, ",\"optional\":%s", slot->required ? "false" : "true");
    if (wire->holder == HOLD_RECORD)
        buffer_format(out, ",\"name\":\"%s\"", slot->record_name);
    if (wire->connect_name)
        buffer_format(out, ",\"name\":\"%s\",\"version\":1", wire->connect_name);
    if (wire->holder != HOLD_BYTES || slot->type.kind != TYPE_DECIMAL)
        return;
    buffer_format(out, ",\"parameters\":{\"scale\":\"%d\"", slot->type.scale);
    if (slot->type.precision)
        buffer_format(out, ",\"connect.decimal.precision\":\"%d\"", slot->type.precision);
    buffer_append_byte(out, '}');
}

void connect_write_schema(struct buffer *out, const struct outline *outline)
{
    buffer_append_byte(out, '{');
    write_type(out, outline->slots.items);
    buffer_append_byte(out, '}');
}

static void write_value(struct buffer *out, const struct slot *slot);

static void write_record(struct buffer *out, const struct slot *record)
{
    buffer_append_byte(out, '{');
    size_t start = out->size;
    for (const struct slot *slot = record + 1; slot < record + record->span; slot += slot->span) {
        if (wire_now(slot)->holder == HOLD_NOTHING)
            continue;
        buffer_append(out, out->size > start ? SLICE(",") : NO_SLICE);
        buffer_append(out, slot->quoted_name);
        buffer_append_byte(out, ':');
        if (slot->state == SLOT_NULL)
            buffer_append(out, SLICE("null"));
        else
            write_value(out, slot);
    }
    buffer_append_byte(out, '}');
}

static void write_value(struct buffer *out, const struct slot *slot)
{
    const struct wire_type *wire = wire_now(slot);
    switch (wire->holder) {
    case HOLD_INT:
    case HOLD_LONG:
        json_write_integer(out, slot->integer);
        break;
    case HOLD_STRING:
        if (wire != &wire_json && json_kind_of(slot->text) == JSON_STRING)
            buffer_append(out, slot->text);
        else
            json_write_string(out, slot->text);
        break;
    case HOLD_BYTES:
        json_write_base64(out, slot->bytes);
        break;
    case HOLD_SCALED:
        buffer_append(out, SLICE("{\"scale\":"));
        json_write_integer(out, slot->integer);
        buffer_append(out, SLICE(",\"value\":"));
        json_write_base64(out, slot->bytes);
        buffer_append_byte(out, '}');
        break;
    case HOLD_RECORD:
        write_record(out, slot);
        break;
    default:
        buffer_append(out, slot->text);
    }
}

void connect_write_payload(struct buffer *out, const struct outline *outline)
{
    write_record(out, outline->slots.items);
}
