/* reader.h: the rows of a Parquet file as JSON, with values written as type.h says.
 *
 * A struct or a map is an object and a list is an array; docs/parquet.md has every type. It holds
 * the footer, and one page and one dictionary for each picked column, however large the file and
 * its row groups are. One thread at a time.
 *
 * A fault of the file is an ERROR_TABLE:
 *
 *   file_truncated        it starts as Parquet and has no footer, as while it is being written
 *   parquet_damaged       it is not Parquet, breaks the format, or fails a CRC
 *   parquet_unsupported   encryption, or a codec, encoding or type that the message names
 *   parquet_too_large     it passes a limit that the message names
 *   file_error            it cannot be opened or read */
#pragma once

#include "base/error.h"
#include "schemas/types/type.h"

struct parquet_reader;

/* Reads the footer. This reader's errors all start with the path. */
struct parquet_reader *parquet_reader_open(const char *path, struct error *err);

/* The same for an open file, which stays the caller's and whose offset is left alone. */
struct parquet_reader *parquet_reader_new(int file, struct error *err);

void parquet_reader_free(struct parquet_reader *reader);

int64_t parquet_reader_row_count(const struct parquet_reader *reader);

/* The value of a key in the footer. Its `data` is NULL if there is none. */
struct slice parquet_reader_note(const struct parquet_reader *reader, struct slice key);

/* The columns that rows will have, in the file's order. Valid until the next pick. */
const struct row_types *parquet_reader_types(const struct parquet_reader *reader);

/* Leaves out all columns but those with exactly these names, which the file need not have. The
 * others are then never read. Call it before the first row. */
void parquet_reader_pick(struct parquet_reader *reader, const struct slice *names, size_t count);

/* The picked columns, as schema.h has them. For a table whose schema knows better than its files:
 * until the first row, the caller may change how their nodes are labelled and written. */
struct parquet_node *parquet_reader_root(struct parquet_reader *reader);

/* Valid until the next row. */
struct parquet_row {
    struct slice text;         /* A compact, valid object with every column, null ones too. */
    const struct slice *cells; /* Each column's value within it. Empty for null. */
};

enum parquet_step {
    PARQUET_ROW,
    /* An ERROR_RECORD, after which reading can go on: text that is not UTF-8, a JSON column that is
     * not JSON, or a row above RECORD_BYTES_MAX. The row has such a value in base64, or null. */
    PARQUET_BAD_ROW,
    PARQUET_END,
    PARQUET_FAILED, /* From then on, always. The rows before it were sound. */
};

enum parquet_step parquet_reader_next(struct parquet_reader *reader, struct parquet_row *row,
                                      struct error *err);
