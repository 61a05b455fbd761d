/* footer.h: a Parquet file's footer: its schema, its notes, and where its column chunks are. */
#pragma once

#include "base/error.h"
#include "schemas/parquet/element.h"

/* Structs in the footer's bytes, which are read when they are needed. */
struct footer_list {
    struct unpacker in;
    size_t count;
};

struct parquet_footer {
    struct buffer bytes;
    int64_t start; /* In the file. */
    struct footer_list elements, groups, notes;
    int64_t row_count;
    bool sealed;
};

struct parquet_chunk {
    int64_t start, size; /* Within the file's data. */
    int64_t value_count;
    int64_t codec;
};

/* Appends exactly `size` bytes of a file. */
bool parquet_read_at(int file, int64_t start, size_t size, struct buffer *out, struct error *err);

/* The caller frees `bytes`, also after a failure. */
bool parquet_footer_read(struct parquet_footer *footer, int file, struct error *err);

struct slice parquet_footer_note(const struct parquet_footer *footer, struct slice key);

/* Takes the next of `groups`, which must have a chunk for each of the schema's leaves. */
bool parquet_footer_take_group(struct parquet_footer *footer, struct parquet_chunk *chunks,
                               size_t leaf_count, int64_t *row_count, struct error *err);
