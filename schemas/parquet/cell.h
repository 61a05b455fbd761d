/* cell.h: how the writer stores a type, and a JSON cell as a value of it: leaf.h backwards. */
#pragma once

#include "base/buffer.h"
#include "schemas/parquet/fit.h"
#include "schemas/parquet/leaf.h"

struct parquet_leaf parquet_leaf_for(struct type type);

static inline bool parquet_cell_is_null(struct slice cell)
{
    return !cell.size || cell.data[0] == 'n';
}

/* Appends the value of a cell that is not null. If it does not fit, `out` may have grown. */
bool parquet_cell_store(struct buffer *out, const struct parquet_leaf *leaf, enum parquet_fit fit,
                        struct slice cell, struct buffer *scratch);
