/* shape.h: a difference as plain JSON, in any shape. The other encodings are made from this. */
#pragma once

#include "schemas/feed/iud.h"
#include "schemas/feed/style.h"

struct shape_context {
    const char *table;
    const struct columns *columns;
    int64_t now_ms;
};

/* Appends a record's value, which for a tombstone is nothing. Every shape has iud_write_key's key.
 */
void shape_write_value(struct buffer *out, enum feed_shape shape,
                       const struct shape_context *context, const struct difference *difference);
