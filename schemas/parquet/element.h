/* element.h: one SchemaElement of the footer, and the leaf type that it stands for. */
#pragma once

#include "base/pack.h"
#include "schemas/parquet/leaf.h"

struct parquet_annotated {
    enum parquet_annotation kind; /* Or a newer number. */
    int precision;                /* As in a struct type. */
    int scale;
    bool in_utc, is_unsigned;
};

struct parquet_element {
    struct slice name;
    enum parquet_repetition repetition;
    size_t child_count;
    bool is_leaf, has_id;
    int64_t id;
    enum parquet_physical physical;
    size_t fixed_width;
    struct parquet_annotated annotated; /* From the logical type, or else the converted one. */
};

struct parquet_element parquet_element_read(struct unpacker *in);

/* False if the annotation is not one for the physical type, or is beyond our decimals. */
bool parquet_element_leaf(const struct parquet_element *element, struct parquet_leaf *leaf);

/* Appends the schema's root, and an optional column of a type from parquet_leaf_for. */
void parquet_element_write_root(struct buffer *out, size_t column_count);
void parquet_element_write(struct buffer *out, struct slice name, const struct parquet_leaf *leaf);
