/* leaf.h: the type of a column that holds values, and those values as JSON.
 *
 * Everywhere in this folder a value is its bytes in the PLAIN encoding, except that a byte array
 * has no length in front and a boolean has a byte to itself. */
#pragma once

#include "schemas/parquet/format.h"
#include "schemas/types/type.h"

/* How the bytes become JSON. */
enum leaf_form {
    LEAF_NULL,
    LEAF_BOOLEAN,
    LEAF_INTEGER,
    LEAF_UNSIGNED,
    LEAF_FLOAT,
    LEAF_DECIMAL,
    LEAF_MOMENT,
    LEAF_INT96,
    LEAF_STRING,
    LEAF_JSON,
    LEAF_BYTES,
    LEAF_UUID,
    LEAF_INTERVAL,
};

struct parquet_leaf {
    enum parquet_physical physical;
    size_t width; /* Of each value, or 0 for a byte array. */
    enum leaf_form form;
    struct type type;
};

enum leaf_fault {
    LEAF_SOUND,
    LEAF_NOT_UTF8, /* These two are written in base64. */
    LEAF_NOT_JSON,
    LEAF_NOT_DECIMAL, /* Nothing is written. */
};

enum leaf_fault parquet_leaf_write(struct buffer *out, const struct parquet_leaf *leaf,
                                   struct slice value);

/* These take a value of 4 or 8 bytes. */
static inline int64_t parquet_integer_of(struct slice value)
{
    return value.size == 4 ? (int32_t)parquet_load32(value.data)
                           : (int64_t)parquet_load64(value.data);
}

double parquet_real_of(struct slice value);

/* The count that stands for "infinity", as in DuckDB. Its negative is "-infinity". */
static inline int64_t parquet_infinity(struct type type)
{
    return type.kind == TYPE_DATE ? INT32_MAX : INT64_MAX;
}
