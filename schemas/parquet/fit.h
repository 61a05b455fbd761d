/* fit.h: which values a Parquet column of a type takes. cell.c has the rules. */
#pragma once

#include "base/slice.h"
#include "schemas/types/type.h"

/* What a column takes. Null and empty text are null in any, and a JSON column takes every value,
 * dropping only the white space between its parts. */
enum parquet_fit {
    /* What its type holds without rounding, however that is spelled: 7.9 in a DECIMAL(12,2). As in
     * a declared column, a string takes any value as its JSON text, and a time with a zone and one
     * without meet in UTC. A float takes the nearest to any number within its range. */
    PARQUET_FIT_VALUE,
    /* Only what reader.h gives back byte for byte. */
    PARQUET_FIT_TEXT,
};

/* The type that a column has in the file, and so for a reader. Integers have 8, 16, 32 or 64 bits,
 * and times and timestamps 6 or 9 digits. TYPE_UNKNOWN is a JSON column: for unknown and nested
 * types, and for decimals without a fixed scale from 0 to a precision of at most 38. */
struct type parquet_stored_type(struct type type);

/* Whether a column of this type takes the cell, which is one validated JSON value or empty. */
bool parquet_fits(struct type type, enum parquet_fit fit, struct slice cell);
