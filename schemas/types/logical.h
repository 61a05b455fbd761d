/* logical.h: between the carriers of Kafka Connect's and Avro's logical types, and values as type.h
 * writes them. docs/types.md lists the types. Beyond type.h's plain cases there are:
 *
 *   "infinity", "-infinity"           a date, a timestamp or an instant
 *   "+10000-01-01", "-0044-03-15"     a year outside 0000 to 9999
 *   "-838:59:59.000000"               a time that is a span
 *   "NaN", "Infinity", "-Infinity"    a decimal or a float
 *
 * Debezium's placeholder for an unchanged value is never converted. A call that returns false
 * leaves `out` as it was. All are safe from any thread. */
#pragma once

#include "schemas/json/document.h"
#include "schemas/types/decimal.h"
#include "schemas/types/type.h"

/* What holds a value in a message. Avro's enum is a string, and its fixed is bytes. */
enum carrier {
    CARRIER_BOOLEAN,
    CARRIER_INT8,
    CARRIER_INT16,
    CARRIER_INT32,
    CARRIER_INT64,
    CARRIER_FLOAT32,
    CARRIER_FLOAT64,
    CARRIER_STRING,
    CARRIER_BYTES,
    CARRIER_STRUCT,
    CARRIER_ARRAY,
    CARRIER_MAP,
};

enum logical_kind {
    LOGICAL_NONE, /* The carrier is the value. */
    /* In an integer: days, or the unit of the type's precision. */
    LOGICAL_COUNT,
    /* In bytes. */
    LOGICAL_DECIMAL,
    LOGICAL_BIG_DECIMAL, /* Avro's, which hold their own scale. */
    LOGICAL_BITS,
    LOGICAL_UUID,
    LOGICAL_DURATION,
    /* In a string. */
    LOGICAL_ISO,
    LOGICAL_ZONED_TIME,
    /* In a struct. */
    LOGICAL_VARIABLE_DECIMAL, /* {scale, value} */
    LOGICAL_STRUCTURED,       /* {year, month, day, ...} */
};

struct logical {
    enum logical_kind kind;
    struct type type; /* Of what is written; under LOGICAL_NONE, of the carrier. */
};

/* Recognises the logical type of one node of a schema: Connect's by `name` and `parameters`; Avro's
 * by `connect.name` and `connect.parameters`, else by `logicalType` or `connect.type`. An Avro node
 * may be a bare name, or NULL. A name that is unknown, or not one for this carrier, gives
 * LOGICAL_NONE. They fail with an ERROR_RECORD if a decimal's scale is missing or absurd. */
bool logical_of_connect(const struct document *node, enum carrier carrier, struct logical *logical,
                        struct error *err);
bool logical_of_avro(const struct document *node, enum carrier carrier, struct logical *logical,
                     struct error *err);

/* These append a carrier as JSON, under LOGICAL_NONE too. `text` is UTF-8, and not escaped. They
 * return false if it is no value of the type: see logical_refuse. */
void logical_write_integer(struct buffer *out, const struct logical *logical, int64_t number);
bool logical_write_bytes(struct buffer *out, const struct logical *logical, struct slice bytes);
bool logical_write_string(struct buffer *out, const struct logical *logical, struct slice text);

/* The same for any carrier as one validated JSON value, with bytes in base64. This is the way for
 * the kinds that are in a struct. `text` must not lie in `out`. Null stays null. */
bool logical_write_json(struct buffer *out, const struct logical *logical, struct slice text);

/* In an array of counts the placeholder is 28 small numbers. Call this after writing, compactly and
 * from `start` on, an array of `count` elements: if they were those, it puts them back. */
void logical_restore_placeholder(struct buffer *out, size_t start, size_t count,
                                 const struct logical *element);

/* Sets the ERROR_RECORD for a value that could not be written, and returns false. */
bool logical_refuse(struct slice column, const struct logical *logical, struct error *err);

/* The way back, from one validated JSON value. Each returns false rather than round or overflow. */

/* A date gives days. A time, timestamp or instant gives milliseconds under a precision of up to 3,
 * microseconds up to 6, and else nanoseconds. An integer gives itself. An instant that came as text
 * has the precision 6, but may have nine digits. */
bool logical_read_count(struct slice text, struct type type, int64_t *count);

/* Appends a number times 10^scale, as the shortest big-endian two's complement. */
bool logical_read_decimal(struct buffer *out, struct slice text, int scale);

/* The scale at which a number is written: 2 for 7.90, and 0 for 1e3. */
bool logical_read_scale(struct slice text, int *scale);

/* Appends what a base64 string stands for. */
bool logical_read_bytes(struct buffer *out, struct slice text);
