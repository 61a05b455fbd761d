/* json_number.h: binary numbers as JSON text, without printf.
 *
 * Each json_put_ writes at `out`, which must have JSON_NUMBER_ROOM bytes, and returns the end of
 * its text. It may scribble on the rest of that room. */
#pragma once

#include "base/buffer.h"

#define JSON_NUMBER_ROOM 48

char *json_put_integer(char *out, int64_t number);

/* The fewest digits that read back as the same number, and of those the nearest: 0.1, 3.0, 1e21,
 * 2.5e-7. What JSON has no number for is a string: "NaN", "Infinity" or "-Infinity". */
char *json_put_double(char *out, double number);
char *json_put_float(char *out, float number);

static inline void json_write_integer(struct buffer *out, int64_t number)
{
    char *end = json_put_integer(buffer_reserve(out, JSON_NUMBER_ROOM), number);
    out->size = (size_t)(end - out->data);
}

static inline void json_write_double(struct buffer *out, double number)
{
    char *end = json_put_double(buffer_reserve(out, JSON_NUMBER_ROOM), number);
    out->size = (size_t)(end - out->data);
}
