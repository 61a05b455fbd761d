#include "schemas/feed/typed.h"

#include <stdlib.h>

#include "schemas/feed/outline.h"
#include "schemas/row/row.h"

#define CONFLUENT_MAGIC 0

/* The key, or the value. */
struct typed_part {
    struct outline outline;
    struct buffer schema;
    struct avro_encoder *encoder;
    bool registered;
    uint32_t id;
    struct buffer out;
};

struct typed_feed {
    enum feed_encoding encoding;
    struct typed_part key, value;
    struct buffer scratch;
};

static void write_schema(struct typed_part *part)
{
    if (part->outline.encoding == FEED_AVRO)
        avro_encoder_write_schema(&part->schema, &part->outline);
    else
        connect_write_schema(&part->schema, &part->outline);
}

struct typed_feed *typed_feed_new(struct feed_style style, const struct typed_table *table)
{
    struct typed_feed *feed = memory_zeroed(1, sizeof *feed);
    feed->encoding = style.encoding;
    outline_key(&feed->key.outline, style, table);
    outline_value(&feed->value.outline, style, table);
    write_schema(&feed->key);
    write_schema(&feed->value);
    return feed;
}

static void free_part(struct typed_part *part)
{
    outline_free(&part->outline);
    buffer_free(&part->schema);
    avro_encoder_free(part->encoder);
    buffer_free(&part->out);
}

void typed_feed_free(struct typed_feed *feed)
{
    if (!feed)
        return;
    free_part(&feed->key);
    free_part(&feed->value);
    buffer_free(&feed->scratch);
    free(feed);
}

/* It names them all, so that one edit is enough. */
bool typed_check_known(enum feed_encoding encoding, const struct columns *columns, struct slice row,
                       struct error *err)
{
    struct buffer names = {0};
    size_t count = 0;
    for (size_t i = 0; encoding != FEED_JSON && i < columns->count && row.size; i++)
        if (row_take(&row).text.size && columns->items[i].type.kind == TYPE_UNKNOWN)
            buffer_format(&names, "%s\"%.*s\"", count++ ? ", " : "",
                          SLICE_ARGS(columns->items[i].name));
    if (count == 0)
        return true;
    error_set(err, ERROR_TABLE, "type_unknown", "a feed in %s needs the type of column%s %s",
              encoding == FEED_AVRO ? "avro" : "connect-json", count > 1 ? "s" : "",
              buffer_text(&names));
    buffer_free(&names);
    error_detail(err, "The record has no schema that says so.");
    return error_hint(err,
                      "Declare %s, as in CREATE STREAMING TABLE t (name STRING), and run again. "
                      "Nothing is lost: the table goes on from this record.",
                      count > 1 ? "them" : "it");
}

static bool check_values(struct outline *outline, struct slice row, struct error *err)
{
    for (struct slot *slot = &outline->slots.items[outline->row]; row.size; slot++)
        outline_read_slot(outline, slot, row_take(&row).text);
    if (!outline->unfit)
        return true;
    const struct wire_type *wire = outline->unfit->wire;
    error_set(err, ERROR_RECORD, "value_unfit", "column %.*s has a value that no Avro %s can hold",
              SLICE_ARGS(outline->unfit->quoted_name),
              wire->avro_logical ? wire->avro_logical : wire->avro);
    return error_hint(err, "A feed in 'json' or 'connect-json' can carry any value.");
}

static bool check_stamp(struct typed_feed *feed, struct stamp stamp, struct error *err)
{
    struct outline *outline = &feed->value.outline;
    if (outline->stamp == 0)
        return true;
    feed->scratch.size = 0;
    stamp_write(&feed->scratch, stamp);
    outline_read_slot(outline, &outline->slots.items[outline->stamp], buffer_slice(&feed->scratch));
    if (!outline->unfit)
        return true;
    error_set(err, ERROR_RECORD, "value_unfit",
              "the sequence does not fit its type in a feed's schema");
    error_detail(err, "A number is a 64-bit integer, unless its column is declared otherwise.");
    return error_hint(err, "Declare the sequence's column as a DECIMAL that holds it.");
}

bool typed_feed_check(struct typed_feed *feed, struct slice row, struct stamp stamp,
                      struct error *err)
{
    outline_clear(&feed->value.outline);
    return (feed->encoding != FEED_AVRO || check_values(&feed->value.outline, row, err)) &&
           check_stamp(feed, stamp, err);
}

static bool register_part(struct typed_part *part, struct schema_registry registry,
                          const char *topic, const char *ending, struct error *err)
{
    if (!part->encoder)
        part->encoder = avro_encoder_new(buffer_slice(&part->schema), err);
    if (!part->encoder || part->registered)
        return part->registered;
    char *subject = memory_format("%s-%s", topic, ending);
    part->registered =
        registry.add(registry.context, subject, buffer_slice(&part->schema), &part->id, err);
    free(subject);
    return part->registered;
}

bool typed_feed_register(struct typed_feed *feed, struct schema_registry registry,
                         const char *topic, struct error *err)
{
    return feed->encoding != FEED_AVRO ||
           (register_part(&feed->key, registry, topic, "key", err) &&
            register_part(&feed->value, registry, topic, "value", err));
}

static struct slice write_part(struct typed_part *part)
{
    struct buffer *out = &part->out;
    out->size = 0;
    if (part->outline.encoding == FEED_AVRO) {
        buffer_append_byte(out, CONFLUENT_MAGIC);
        pack_big_endian(out, part->id, 4);
        avro_encoder_write(out, part->encoder, &part->outline);
        return buffer_slice(out);
    }
    buffer_append(out, SLICE("{\"schema\":"));
    if (part->outline.unfit)
        connect_write_schema(out, &part->outline);
    else
        buffer_append(out, buffer_slice(&part->schema));
    buffer_append(out, SLICE(",\"payload\":"));
    connect_write_payload(out, &part->outline);
    buffer_append_byte(out, '}');
    return buffer_slice(out);
}

/* Appends the record with only its unfit values, or nothing if it has none. */
static void write_unfit(struct buffer *out, const struct slot *record)
{
    size_t start = out->size;
    for (const struct slot *slot = record + 1; slot < record + record->span; slot += slot->span) {
        size_t member = out->size;
        buffer_append_byte(out, member > start ? ',' : '{');
        buffer_append(out, slot->quoted_name);
        buffer_append_byte(out, ':');
        size_t value = out->size;
        if (slot->state == SLOT_UNFIT)
            buffer_append(out, slot->text);
        else
            write_unfit(out, slot);
        if (out->size == value)
            out->size = member;
    }
    if (out->size > start)
        buffer_append_byte(out, '}');
}

bool typed_feed_encode(struct typed_feed *feed, struct slice key, struct slice value,
                       struct typed_record *record)
{
    *record = (struct typed_record){0};
    outline_read(&feed->key.outline, key);
    if (value.size)
        outline_read(&feed->value.outline, value);
    const struct slot *unfit = feed->key.outline.unfit;
    if (!unfit && value.size)
        unfit = feed->value.outline.unfit;
    if (unfit)
        record->unfit_column = unfit->name;
    if (unfit && feed->encoding == FEED_AVRO) {
        if (feed->key.outline.unfit)
            return false;
        feed->scratch.size = 0;
        write_unfit(&feed->scratch, feed->value.outline.slots.items);
        record->unfit = buffer_slice(&feed->scratch);
    }
    record->key = write_part(&feed->key);
    if (value.size)
        record->value = write_part(&feed->value);
    return true;
}
