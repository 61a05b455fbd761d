/* style.h: the choices that decide what a feed's records look like. These numbers are stored. */
#pragma once

#include <stdbool.h>

enum feed_shape {
    SHAPE_IUD,
    SHAPE_DEBEZIUM,
    SHAPE_UPSERT,
};

enum feed_encoding {
    FEED_JSON,
    FEED_CONNECT_JSON,
    FEED_AVRO,
};

/* Zeroed, it is the default. */
struct feed_style {
    enum feed_shape shape;
    enum feed_encoding encoding;
    bool current_only; /* rows = 'current' */
};

/* Only such a feed can be exported. */
static inline bool feed_style_is_default(struct feed_style style)
{
    return style.shape == SHAPE_IUD && style.encoding == FEED_JSON && !style.current_only;
}
