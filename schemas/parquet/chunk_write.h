/* chunk_write.h: one column of the row group that is being written: its pages and statistics. */
#pragma once

#include "schemas/parquet/leaf.h"

/* Zeroed but for the first two, it is ready. */
struct chunk_writer {
    struct slice name;
    struct parquet_leaf leaf;

    struct buffer present, values; /* Of the open page. The first has a byte for each row. */
    struct buffer pages;
    int64_t row_count, null_count, unpacked_bytes;
    struct buffer least, greatest;
    bool bounded;   /* Those two are set. */
    bool unordered; /* It has a NaN or a long value, and so no bounds. */
};

/* Adds a value, or a null if its `data` is NULL. */
void chunk_writer_add(struct chunk_writer *chunk, struct slice value);

/* Appends the pages to `out`, where they are at `offset` in the file, and their ColumnChunk to
 * `footer`. Returns their unpacked size. The chunk is then empty, and holds no memory. */
int64_t chunk_writer_finish(struct chunk_writer *chunk, int64_t offset, struct buffer *out,
                            struct buffer *footer);

void chunk_writer_clear(struct chunk_writer *chunk);
