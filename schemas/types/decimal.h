/* decimal.h: exact numbers of any width, between JSON text and two's complement. A call that
 * returns false leaves `out` as it was. */
#pragma once

#include "base/buffer.h"

/* The most digits in a decimal, and the largest scale of either sign. */
#define DECIMAL_DIGITS_MAX 16383
#define DECIMAL_BYTES_MAX 6802 /* The most that cannot hold a longer number. */

/* DIGITS times 10^exponent. Neither the first digit nor the last is 0, and zero has none. */
struct decimal {
    const char *digits; /* In the text that was read, so a point may lie among them. */
    int64_t digit_count;
    int64_t exponent;
    int64_t scale; /* As written: 2 for 7.90. Never negative. */
    bool negative;
};

/* Takes a JSON number, or one with leading zeros. */
struct decimal decimal_read(struct slice number);

/* Whether it can be written at this scale without rounding, in so many digits. */
bool decimal_fits(struct decimal decimal, int64_t precision, int64_t scale);

/* These return false if it does not fit the scale, or the limits above. */
bool decimal_write(struct buffer *out, struct decimal decimal, int64_t scale);
bool decimal_to_integer(struct decimal decimal, int64_t *number);
bool decimal_to_bytes(struct buffer *out, struct decimal decimal, int64_t scale);

/* Append, as a JSON number, an integer divided by 10^scale. Bytes are big-endian. */
bool decimal_write_integer(struct buffer *out, int64_t number, int64_t scale);
bool decimal_write_bytes(struct buffer *out, struct slice bytes, int64_t scale);
