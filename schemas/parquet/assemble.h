/* assemble.h: puts the entries of leaf columns together again, as one cell of JSON. */
#pragma once

#include "schemas/parquet/column.h"

struct assembly {
    struct parquet_column *columns; /* One for each leaf of the schema. */
    struct buffer text;             /* The row so far. */
    size_t value_count;             /* The row's structs, and the leaves of its items. */
    enum leaf_fault fault;          /* Set by a value that is written in base64 instead. */
    bool too_large;                 /* The row passed RECORD_BYTES_MAX, and is not JSON here. */
};

/* Appends a column's cell of the next row. A failure is the file's. */
bool parquet_assemble(struct assembly *assembly, const struct parquet_node *column,
                      struct error *err);
