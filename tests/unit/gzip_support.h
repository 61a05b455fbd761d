/* gzip_support.h: compressed bytes for tests to read. */
#pragma once

#include <zlib.h>

#include "tests/unit/checks.h"

/* `window_bits` is zlib's, which also chooses the wrapper. */
static inline void append_deflated(struct buffer *out, struct slice bytes, int window_bits)
{
    z_stream stream = {.next_in = (Bytef *)bytes.data, .avail_in = (uInt)bytes.size};
    assert_int_equal(deflateInit2(&stream, 1, Z_DEFLATED, window_bits, 8, Z_DEFAULT_STRATEGY),
                     Z_OK);
    stream.avail_out = (uInt)deflateBound(&stream, bytes.size);
    stream.next_out = (Bytef *)buffer_reserve(out, stream.avail_out);
    assert_int_equal(deflate(&stream, Z_FINISH), Z_STREAM_END);
    out->size += stream.total_out;
    deflateEnd(&stream);
}

/* Appends one member. */
static inline void append_gzip(struct buffer *out, struct slice bytes)
{
    append_deflated(out, bytes, MAX_WBITS + 16);
}
