/* writer.h: rows of JSON cells as a Parquet file with flat, optional columns. It does no I/O: each
 * call appends the file's next bytes to `out`, which the caller may write and empty at any time.
 *
 * It holds one row group, of about PARQUET_GROUP_BYTES. Pages are in Zstandard and have CRCs, and
 * each column of a group has its least and greatest value (unless it has a NaN or a long value)
 * and its count of nulls. The footer has a CRC too. The same rows give the same bytes. One thread
 * at a time. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "schemas/types/type.h"

#define PARQUET_GROUP_BYTES (16 * MIB)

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

struct parquet_writer;

/* Copies the columns, of which there is at least one. */
struct parquet_writer *parquet_writer_new(const struct typed_column *columns, size_t count,
                                          enum parquet_fit fit);
void parquet_writer_free(struct parquet_writer *writer);

/* Adds a row: one cell for each column. Fails with the ERROR_RECORD value_unfit, which names the
 * column, and then the writer is as it was. */
bool parquet_writer_add(struct parquet_writer *writer, const struct slice *cells,
                        struct buffer *out, struct error *err);

/* Copies a key and a value, both UTF-8, for the footer. */
void parquet_writer_note(struct parquet_writer *writer, struct slice key, struct slice value);

/* Ends the file. After it, only parquet_writer_free may be called. */
void parquet_writer_finish(struct parquet_writer *writer, struct buffer *out);
