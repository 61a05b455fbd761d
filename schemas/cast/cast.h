/* cast.h: makes a value what its column was declared to be. It never rounds and never guesses. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "schemas/types/type.h"

/* Where a value came from, which decides what its text can mean. */
enum cast_origin {
    CAST_FROM_JSON,     /* Text is read as people write it, and else as Debezium does. */
    CAST_FROM_DEBEZIUM, /* Without a schema: base64 decimals, day counts and epoch integers. */
    CAST_FROM_SCHEMA,   /* A schema has decoded it already. */
    CAST_FROM_CSV,      /* It is text, as people and spreadsheets write it. */
};

struct cast_rules {
    enum cast_origin origin;
    enum date_order date_order;
};

/* Appends `text`, one validated JSON value, as the type is written. A value that is already so
 * written stays as it is. Fails with an ERROR_RECORD that names the column, but not the value. */
bool cast_value(struct buffer *out, struct slice text, const struct typed_column *column,
                struct cast_rules rules, struct error *err);

/* Most values are already as their type is written, but for CSV's quotes. Returns the part of
 * `text` that cast_value would append for such a value, or else nothing. It is several times as
 * fast. */
struct slice cast_plain(struct slice text, struct type type, enum cast_origin origin);

/* For a sequence without a declared type, whose bytes would not order it if it is a date that is
 * not in ISO 8601. Appends such a date as a quoted timestamp, and for any other value nothing.
 * Fails with an ERROR_RECORD if day and month cannot be told apart. */
bool cast_sequence(struct buffer *out, struct slice text, struct slice name,
                   enum date_order date_order, struct error *err);

/* For a timestamp that is declared without a precision, and so counts microseconds. Fails with an
 * ERROR_RECORD for a number that is far likelier to count milliseconds or seconds. */
bool cast_check_unit(struct slice text, struct slice name, struct error *err);
