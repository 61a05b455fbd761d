/* tagged.h: values that keep their type all through a query.
 *
 * SQLite has no decimals and no times, and forgets a column's type as soon as a value passes
 * through an expression. So a value carries its own: it is SQLite text whose first byte, which no
 * UTF-8 has, is a tag. A string has no tag, and nulls and blobs are as they are.
 *
 *   7.90   f6 "7.90"          2026-03-01   fa "2026-03-01"          'paid'   "paid"
 *
 * SQLite moves, sorts, groups and joins these, and asks collations.h whenever it compares two.
 * rewrite.h sees to it that its own operators and functions only ever get *native* values. */
#pragma once

#include <sqlite3.h>

#include "base/buffer.h"
#include "schemas/types/decimal.h"
#include "schemas/types/instant.h"

enum tagged_kind {
    TAGGED_STRING,
    TAGGED_INTEGER = 0xf5, /* Of any width. */
    TAGGED_DECIMAL,
    TAGGED_FLOAT,        /* It may be NaN, Infinity or -Infinity. */
    TAGGED_BOOLEAN,      /* 1 or 0. */
    TAGGED_UNTYPED,      /* Text of no known type, which orders as what it spells. */
    TAGGED_TIME,         /* A date, a time of day or both, from a column of that type. */
    TAGGED_TIME_LITERAL, /* A literal that spells one. */
    TAGGED_JSON,         /* An array or an object, from a column of that type. */
    TAGGED_MADE_JSON,    /* What a JSON function gave, which another takes as JSON. */
    TAGGED_STAMP,        /* Only a prefix: a count, `stamp_kinds`, and then a tagged value. */
};

struct tagged {
    enum tagged_kind kind;
    struct slice text;
    bool is_stamp;            /* It orders as string_stamp.h says, */
    struct slice stamp_kinds; /* with these kinds. */
};

/* A double gives back any decimal of so many digits. */
#define DOUBLE_DIGITS 15

/* By which SQLite's JSON functions know JSON from a string. */
#define JSON_SUBTYPE 'J'

HOT bool tagged_starts(struct slice bytes)
{
    return bytes.size && (unsigned char)bytes.data[0] >= TAGGED_INTEGER;
}

HOT struct tagged tagged_read(struct slice bytes)
{
    struct tagged value = {.text = bytes};
    if (bytes.size > 1 && (unsigned char)bytes.data[0] == TAGGED_STAMP) {
        value.is_stamp = true;
        value.stamp_kinds =
            (struct slice){bytes.data + 2, MIN((unsigned char)bytes.data[1], bytes.size - 2)};
        value.text = slice_after(bytes, 2 + value.stamp_kinds.size);
    }
    if (tagged_starts(value.text)) {
        value.kind = (unsigned char)value.text.data[0];
        value.text = slice_after(value.text, 1);
    }
    return value;
}

/* The bytes of text or of a blob. */
HOT struct slice native_bytes(sqlite3_value *value)
{
    const char *bytes = sqlite3_value_blob(value);
    return (struct slice){bytes, (size_t)sqlite3_value_bytes(value)};
}

HOT struct tagged tagged_of(sqlite3_value *value)
{
    return tagged_read(native_bytes(value));
}

HOT bool tagged_is_number(struct tagged value)
{
    return value.kind >= TAGGED_INTEGER && value.kind <= TAGGED_BOOLEAN;
}

HOT bool tagged_is_time(struct tagged value)
{
    return value.kind == TAGGED_TIME || value.kind == TAGGED_TIME_LITERAL;
}

/* In the order in which they sort. */
enum meaning_kind {
    MEANS_NUMBER,
    MEANS_INSTANT,
    MEANS_TIME_OF_DAY,
    MEANS_TEXT,
};

/* What a value is, or what its text spells. */
struct meaning {
    enum meaning_kind kind;
    int beyond; /* -1 and 1 for the infinities, 2 for NaN, and otherwise 0. */
    struct decimal number;
    struct instant instant; /* A time of day is on the first day of 1970. */
};

struct meaning tagged_meaning(struct tagged value);

/* How text spells 0 and 1 as a boolean. */
#define BOOLEAN_SPELLINGS 3
extern const char *const tagged_booleans[2][BOOLEAN_SPELLINGS];

/* As tagged_meaning, for equality and conditions, where such text is its number. */
struct meaning tagged_meaning_or_boolean(struct tagged value);

/* Of a JSON number, or of text that spells a number: TAGGED_INTEGER or TAGGED_DECIMAL. */
enum tagged_kind tagged_kind_of_number(struct slice text);

/* The nearest double to a value that means a number. */
double tagged_to_double(struct tagged value);

/* These set a function's result. */
void tagged_give(sqlite3_context *result, enum tagged_kind kind, struct slice text);
void tagged_give_integer(sqlite3_context *result, int64_t number);
void tagged_give_double(sqlite3_context *result, enum tagged_kind kind, double number);
void native_give_text(sqlite3_context *result, struct slice text);
