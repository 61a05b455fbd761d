/* compress.h: undoes gzip, deflate, Zstandard, Snappy and LZ4, in memory that the caller bounds,
 * and makes Zstandard.
 *
 * A failure gives its cause as a phrase that lives for ever, such as "incorrect data check". */
#pragma once

#include "base/buffer.h"

enum compression {
    COMPRESSION_NONE,
    COMPRESSION_GZIP,       /* Any number of members, with zeros between them or after. */
    COMPRESSION_DEFLATE,    /* One bare stream. What follows its end is ignored. */
    COMPRESSION_ZSTD,       /* Any number of frames, with windows of up to 32 MiB. */
    COMPRESSION_SNAPPY,     /* One bare block. It cannot be streamed. */
    COMPRESSION_LZ4,        /* The same. */
    COMPRESSION_HADOOP_LZ4, /* Blocks with their sizes in front. It cannot be streamed. */
};

struct decompressor;

/* For gzip, deflate or Zstandard. */
struct decompressor *decompressor_new(enum compression compression);
void decompressor_free(struct decompressor *decompressor);

/* Takes from the front of `input`, and appends to `out` until that is `size_max` long or all that
 * the input holds has been given. After a failure, only decompressor_free may be called. */
bool decompressor_run(struct decompressor *decompressor, struct slice *input, struct buffer *out,
                      size_t size_max, const char **cause);

/* Whether the input could end here: every member or frame so far is whole, checked and given. */
bool decompressor_at_rest(const struct decompressor *decompressor);

/* Replaces the content of `out` with all that `input` holds, which must be whole, and is refused
 * if that is above `size_max`. */
bool decompress(enum compression compression, struct slice input, struct buffer *out,
                size_t size_max, const char **cause);

/* Appends one Zstandard frame. */
void compress_zstd(struct buffer *out, struct slice bytes);

/* The checksum of gzip. */
uint32_t compress_crc32(struct slice bytes);
