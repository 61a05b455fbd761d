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
#include "schemas/parquet/fit.h"

#define PARQUET_GROUP_BYTES (16 * MIB)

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
