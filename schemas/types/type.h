/* type.h: what is known of a column's values, from a declaration or from a message's schema.
 *
 * Rows hold JSON whatever the type. A typed value is written one way everywhere:
 *
 *   decimal    7.90                           date       "2026-03-01"
 *   bytes      "AxY=", in base64              time       "10:22:47.048491"
 *   instant    "2026-03-01T10:22:47.048491Z"  timestamp  "2026-03-01T10:22:47.048491"
 *
 * A fraction has six digits, or nine where six would round it. */
#pragma once

#include <stdint.h>

#include "base/slice.h"

/* These numbers are stored. */
enum type_kind {
    TYPE_UNKNOWN,
    TYPE_BOOLEAN,
    TYPE_INTEGER,
    TYPE_FLOAT,
    TYPE_DECIMAL,
    TYPE_STRING,
    TYPE_BYTES,
    TYPE_DATE,
    TYPE_TIME,
    TYPE_TIMESTAMP, /* Without a zone. */
    TYPE_INSTANT,
    TYPE_NESTED, /* An array, a map or a struct. */
};

/* In a decimal whose every value has its own scale. */
#define SCALE_VARIABLE INT16_MIN

/* In a string that is written otherwise than it is sent. */
#define SCALE_BITS 1 /* Its precision is their number, or 0. */
#define SCALE_ZONED_TIME 2

struct type {
    enum type_kind kind;
    /* The bits of an integer or a float, the digits of a decimal (0 if unknown), or the digits in a
     * time's fraction. */
    int16_t precision;
    int16_t scale; /* Of a decimal, or one of the above. */
};

static inline bool type_equal(struct type a, struct type b)
{
    return a.kind == b.kind && a.precision == b.precision && a.scale == b.scale;
}

/* For messages: "decimal", "timestamp". */
const char *type_noun(enum type_kind kind);

struct typed_column {
    struct slice name;
    struct type type;
};

/* The columns of a row. Lists that differ have different ids, and no id is 0. */
struct row_types {
    uint64_t id;
    const struct typed_column *columns;
    size_t count;
};

/* Gives the list its id. It borrows `columns`. */
struct row_types row_types_of(const struct typed_column *columns, size_t count);

/* How to read a date such as 01/02/2026. */
enum date_order {
    DATE_ORDER_UNKNOWN,
    DATE_ORDER_DAY_FIRST,
    DATE_ORDER_MONTH_FIRST,
};
