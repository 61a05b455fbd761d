/* avro_write.c: Avro schemas, with the properties that Connect's AvroConverter reads, and records.
 */
#include <assert.h>
#include <avro.h>
#include <stdlib.h>

#include "base/log.h"
#include "schemas/feed/outline.h"

struct schema_writer {
    struct buffer *out;
    LIST(const char *) defined; /* A record is defined once, and then goes by its name. */
};

static void write_type(struct schema_writer *writer, const struct slot *slot);

static void write_fields(struct schema_writer *writer, const struct slot *record)
{
    struct buffer *out = writer->out;
    size_t start = out->size;
    for (const struct slot *slot = record + 1; slot < record + record->span; slot += slot->span) {
        if (slot->wire->holder == HOLD_NOTHING)
            continue;
        buffer_format(out, "%s{\"name\":\"", out->size > start ? "," : "");
        outline_write_legal(out, slot->name);
        buffer_format(out, "\",\"type\":%s", slot->required ? "" : "[\"null\",");
        write_type(writer, slot);
        buffer_format(out, "%s}", slot->required ? "" : "],\"default\":null");
    }
}

static void write_record_type(struct schema_writer *writer, const struct slot *slot,
                              const char *name)
{
    struct buffer *out = writer->out;
    for (size_t i = 0; i < writer->defined.count; i++) {
        if (strcmp(writer->defined.items[i], name) == 0) {
            buffer_format(out, "\"%s\"", name);
            return;
        }
    }
    LIST_PUSH(writer->defined, name);
    const char *dot = strrchr(name, '.');
    buffer_format(out, "{\"type\":\"record\",\"name\":\"%s\",\"namespace\":\"%.*s\",\"fields\":[",
                  dot + 1, (int)(dot - name), name);
    if (slot->wire->holder == HOLD_RECORD)
        write_fields(writer, slot);
    else
        buffer_append(out, SLICE("{\"name\":\"scale\",\"type\":\"int\"},"
                                 "{\"name\":\"value\",\"type\":\"bytes\"}"));
    buffer_format(out, "],\"connect.name\":\"%s\"}", name);
}

static void write_type(struct schema_writer *writer, const struct slot *slot)
{
    struct buffer *out = writer->out;
    const struct wire_type *wire = slot->wire;
    if (wire->holder == HOLD_RECORD || wire->holder == HOLD_SCALED) {
        write_record_type(writer, slot, slot->record_name ? slot->record_name : wire->connect_name);
        return;
    }
    if (!wire->connect_name) {
        buffer_format(out, "\"%s\"", wire->avro);
        return;
    }
    buffer_format(out, "{\"type\":\"%s\"", wire->avro);
    if (wire->avro_logical)
        buffer_format(out, ",\"logicalType\":\"%s\"", wire->avro_logical);
    if (slot->type.kind == TYPE_DECIMAL)
        buffer_format(out,
                      ",\"precision\":%d,\"scale\":%d,\"connect.parameters\":{\"scale\":\"%d\"}",
                      slot_avro_digits(slot), slot->type.scale, slot->type.scale);
    buffer_format(out, ",\"connect.name\":\"%s\",\"connect.version\":1}", wire->connect_name);
}

void avro_encoder_write_schema(struct buffer *out, const struct outline *outline)
{
    struct schema_writer writer = {.out = out};
    write_type(&writer, outline->slots.items);
    free(writer.defined.items);
}

struct avro_encoder {
    avro_schema_t schema;
    avro_value_iface_t *class;
    avro_value_t value;
    avro_writer_t writer;
};

/* The values are made to fit the schema, so a call can fail only for lack of memory. */
static void must(int status)
{
    if (status == 0)
        return;
    log_line(LOG_LEVEL_ERROR, NULL, "cannot encode an Avro record: %s", avro_strerror());
    abort();
}

struct avro_encoder *avro_encoder_new(struct slice schema, struct error *err)
{
    avro_schema_t parsed;
    if (avro_schema_from_json_length(schema.data, schema.size, &parsed) != 0) {
        error_set(err, ERROR_TABLE, "feed_schema_invalid", "the columns give no Avro schema: %s",
                  avro_strerror());
        error_hint(err, "Give the feed another encoding, and another topic.");
        return NULL;
    }
    struct avro_encoder *encoder = memory_zeroed(1, sizeof *encoder);
    encoder->schema = parsed;
    encoder->class = avro_generic_class_from_schema(parsed);
    encoder->writer = avro_writer_memory(NULL, 0);
    must(!encoder->class || !encoder->writer ||
         avro_generic_value_new(encoder->class, &encoder->value));
    return encoder;
}

void avro_encoder_free(struct avro_encoder *encoder)
{
    if (!encoder)
        return;
    avro_writer_free(encoder->writer);
    avro_value_decref(&encoder->value);
    avro_value_iface_decref(encoder->class);
    avro_schema_decref(encoder->schema);
    free(encoder);
}

static void set_bytes(avro_value_t *value, struct slice bytes)
{
    must(avro_value_set_bytes(value, (void *)bytes.data, bytes.size));
}

static avro_value_t field_of(avro_value_t *record, size_t index)
{
    avro_value_t field = {0};
    must(avro_value_get_by_index(record, index, &field, NULL));
    assert(field.iface);
    return field;
}

static void set_scaled(avro_value_t *value, const struct slot *slot)
{
    avro_value_t scale = field_of(value, 0);
    avro_value_t digits = field_of(value, 1);
    must(avro_value_set_int(&scale, (int32_t)slot->integer));
    set_bytes(&digits, slot->bytes);
}

static int set_scalar(avro_value_t *value, const struct slot *slot)
{
    switch (slot->wire->holder) {
    case HOLD_BOOLEAN:
        return avro_value_set_boolean(value, (int)slot->integer);
    case HOLD_INT:
        return avro_value_set_int(value, (int32_t)slot->integer);
    case HOLD_LONG:
        return avro_value_set_long(value, slot->integer);
    case HOLD_FLOAT:
        return avro_value_set_float(value, (float)slot->real);
    case HOLD_DOUBLE:
        return avro_value_set_double(value, slot->real);
    default:
        return avro_value_set_string_len(value, slot->bytes.data, slot->bytes.size + 1);
    }
}

static void set_record(avro_value_t *value, const struct slot *record)
{
    size_t index = 0;
    for (const struct slot *slot = record + 1; slot < record + record->span; slot += slot->span) {
        enum holder holder = slot->wire->holder;
        if (holder == HOLD_NOTHING)
            continue;
        avro_value_t field = field_of(value, index++);
        avro_value_t branch = field;
        if (!slot->required)
            must(avro_value_set_branch(&field, slot->state == SLOT_FILLED, &branch));
        if (slot->state != SLOT_FILLED)
            continue;
        if (holder == HOLD_RECORD)
            set_record(&branch, slot);
        else if (holder == HOLD_SCALED)
            set_scaled(&branch, slot);
        else if (holder == HOLD_BYTES)
            set_bytes(&branch, slot->bytes);
        else
            must(set_scalar(&branch, slot));
    }
}

void avro_encoder_write(struct buffer *out, struct avro_encoder *encoder,
                        const struct outline *outline)
{
    set_record(&encoder->value, outline->slots.items);
    size_t size = 0;
    must(avro_value_sizeof(&encoder->value, &size));
    avro_writer_memory_set_dest(encoder->writer, buffer_reserve(out, size), (int64_t)size);
    must(avro_value_write(encoder->writer, &encoder->value));
    out->size += size;
}
