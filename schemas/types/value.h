/* value.h: what a JSON value means, whatever its spelling.
 *
 * The canonical form of a value is bytes such that: equal values have equal bytes (1.50 and 15e-1,
 * "\u0041" and "A", objects with their members in any order); memcmp orders them; and none is a
 * prefix of another, so a key is its columns' forms one after another. Nothing is ever rounded.
 *
 *   null < false < true < numbers < instants < strings < arrays < objects
 *
 * The first byte tells the kind, and is never 0x00 or 0xff. These bytes are stored: golden tests
 * freeze them. Every `text` here is one validated JSON value, and empty text is null. */
#pragma once

#include "base/buffer.h"
#include "schemas/json/json_write.h"
#include "schemas/types/instant.h"

/* What a canonical form holds. These numbers are stored. */
enum value_kind {
    VALUE_NULL,
    VALUE_BOOLEAN,
    VALUE_NUMBER,
    VALUE_INSTANT,
    VALUE_TEXT,
    VALUE_NESTED,
};

/* Appends the canonical form. False, with `out` as it was, only for a number whose exponent has
 * above 15 digits. */
bool value_encode(struct buffer *out, struct slice text);

/* As value_encode, for a value that orders changes: a string that spells a number (a sign, leading
 * zeros and a fraction are allowed, an exponent is not) is that number, and one that instant_parse
 * takes is that instant. */
bool value_encode_sequence(struct buffer *out, struct slice text);

void value_encode_instant(struct buffer *out, struct instant instant);

/* The reverse, for a form of that kind. */
struct instant value_instant(struct slice form);

/* These take bytes that start with a canonical form, and stay inside them even if damaged. */
enum value_kind value_kind_of(struct slice canonical);

/* Takes one canonical form off the front, and returns it. Empty if the bytes are damaged. */
struct slice value_take(struct slice *canonical);

/* Appends one form as compact JSON: the same text for equal values. Numbers have no needless zero,
 * and an exponent only where they would need above 64 zeros; instants are as instant_write's. */
void value_write(struct buffer *out, struct slice canonical, enum json_spelling spelling);

/* Whether two values are equal. Equal text, and unequal plain strings and integers, cost a memcmp.
 */
bool value_equal(struct slice a_text, struct slice b_text);
