/* typed_table.h: what a typed feed needs to know of its table. */
#pragma once

#include "schemas/change/stamp.h"
#include "schemas/row/columns.h"

struct typed_table {
    const char *name;
    int scd_type;
    const struct columns *columns;
    const size_t *keys; /* Positions among the columns. */
    size_t key_count;
    enum value_kind stamp_kind; /* VALUE_NESTED for a struct. */
    struct type sequence_type;  /* If known. A number is a 64-bit integer unless this says more. */
};
