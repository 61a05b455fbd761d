/* backticks.h: JSON in a test's table, written with ` for the double quote. */
#pragma once

#include "base/buffer.h"

/* Replaces the content of `out`, and returns it. */
static inline struct slice set_json(struct buffer *out, const char *text)
{
    out->size = 0;
    for (; *text; text++)
        buffer_append_byte(out, *text == '`' ? '"' : (unsigned char)*text);
    return buffer_slice(out);
}
