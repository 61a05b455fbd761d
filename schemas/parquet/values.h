/* values.h: the values of one data page, in any encoding, one at a time and as leaf.h has them. */
#pragma once

#include "base/error.h"
#include "schemas/parquet/leaf.h"
#include "schemas/parquet/runs.h"

/* Zeroed, it is empty. */
struct parquet_dictionary {
    struct buffer bytes;
    size_t count;
    uint32_t *starts; /* Of byte arrays: where the length of each is. */
};

/* Finds `count` values in `bytes`. False if they are not there. */
bool parquet_dictionary_index(struct parquet_dictionary *dictionary,
                              const struct parquet_leaf *leaf, size_t count);
void parquet_dictionary_clear(struct parquet_dictionary *dictionary);

/* Zeroed, it is ready to begin. The owner frees `made`. */
struct parquet_values {
    const struct parquet_leaf *leaf;
    const struct parquet_dictionary *dictionary;
    enum parquet_encoding encoding;
    struct unpacker in;
    uint64_t taken;
    struct runs runs;
    struct deltas numbers, prefixes;
    struct buffer made; /* The last value, if the page does not have it in one piece. */
};

/* Borrows all it is given. Fails for an encoding that we lack, or that is not one for the type. */
bool parquet_values_begin(struct parquet_values *values, const struct parquet_leaf *leaf,
                          const struct parquet_dictionary *dictionary, int64_t encoding,
                          struct slice bytes, struct error *err);

/* The value lasts until the next call. False if the page has no more, or is damaged. */
bool parquet_values_take(struct parquet_values *values, struct slice *value);
