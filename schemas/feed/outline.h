/* outline.h: a key's or a value's fields, with their types and the values of one record. It is what
 * the files behind typed.h share. */
#pragma once

#include "base/error.h"
#include "schemas/feed/style.h"
#include "schemas/feed/typed_table.h"

/* Avro needs a precision. A decimal that has none gets this many digits before its point. */
#define AVRO_DIGITS_DEFAULT 64

/* How a value is held, once it has been read. */
enum holder {
    HOLD_NOTHING, /* A column of unknown type. */
    HOLD_BOOLEAN,
    HOLD_INT,
    HOLD_LONG,
    HOLD_FLOAT,
    HOLD_DOUBLE,
    HOLD_STRING,
    HOLD_BYTES,
    HOLD_SCALED, /* {scale, value} */
    HOLD_RECORD,
};

/* What Kafka Connect and Avro call a type. The logical names may be NULL. */
struct wire_type {
    enum holder holder;
    const char *connect, *connect_name;
    const char *avro, *avro_logical;
};

extern const struct wire_type wire_string, wire_json;

/* Fields lie in one array, each before those inside it. The first is the whole record. */
struct slot {
    struct slice name, quoted_name;
    size_t span; /* It and those inside it. */
    struct type type;
    const struct wire_type *wire;
    const char *record_name; /* With its namespace. */
    bool required;
    enum value_kind stamp_kind; /* VALUE_NULL unless it is a stamp. */

    /* The record that was read last. */
    enum {
        SLOT_NULL,
        SLOT_FILLED,
        SLOT_UNFIT
    } state;
    struct slice text; /* As JSON. */
    int64_t integer;   /* Also a boolean, or a scale. */
    double real;
    struct slice bytes; /* A string's are followed by a zero byte. */
};

struct outline {
    LIST(struct slot) slots;
    enum feed_encoding encoding;
    size_t row;   /* Where the slots of a row's columns begin. */
    size_t stamp; /* A slot that holds a stamp, or 0. */
    struct arena arena;

    const struct slot *unfit; /* The first in the record that was read last, or NULL. */
    struct arena values;
    struct buffer scratch;
};

/* outline.c */
void outline_key(struct outline *outline, struct feed_style style, const struct typed_table *table);
void outline_value(struct outline *outline, struct feed_style style,
                   const struct typed_table *table);
void outline_free(struct outline *outline);

/* outline.c: appends a name as Avro allows it. Different names stay different. */
void outline_write_legal(struct buffer *out, struct slice name);

/* outline_read.c: forgets the last record; reads a JSON object into all slots; a value into one. */
void outline_clear(struct outline *outline);
void outline_read(struct outline *outline, struct slice object);
void outline_read_slot(struct outline *outline, struct slot *slot, struct slice text);

/* connect_write.c: append the schema that fits the record last read, and that record. */
void connect_write_schema(struct buffer *out, const struct outline *outline);
void connect_write_payload(struct buffer *out, const struct outline *outline);

/* avro_write.c */
struct avro_encoder;
void avro_encoder_write_schema(struct buffer *out, const struct outline *outline);
struct avro_encoder *avro_encoder_new(struct slice schema, struct error *err);
void avro_encoder_free(struct avro_encoder *encoder);

/* avro_write.c: appends the record last read, with null for what is unfit. Its required slots must
 * be filled. */
void avro_encoder_write(struct buffer *out, struct avro_encoder *encoder,
                        const struct outline *outline);

static inline int slot_avro_digits(const struct slot *slot)
{
    return slot->type.precision ? slot->type.precision : AVRO_DIGITS_DEFAULT + slot->type.scale;
}
