#include "base/compress.h"

#define ZLIB_CONST
#include <assert.h>
#include <limits.h>
#include <lz4.h>
#include <snappy-c.h>
#include <stdlib.h>
#include <zlib.h>
#include <zstd.h>

#include "base/pack.h"

#define STEP_BYTES (256 * KIB)
#define GZIP_WRAPPER 16
#define ZSTD_WINDOW_BITS_MAX 25
#define ZSTD_LEVEL 1

/* Snappy's densest element is a copy of 64 bytes, written in three. */
#define SNAPPY_RATIO_MAX 22

/* In LZ4, each further byte of a copy's length adds 255. */
#define LZ4_RATIO_MAX 255

static const char too_large[] = "it unpacks to more than the limit";

struct decompressor {
    enum compression compression;
    bool at_rest, ended;
    z_stream zlib;
    ZSTD_DCtx *zstd;
};

struct decompressor *decompressor_new(enum compression compression)
{
    assert(compression == COMPRESSION_GZIP || compression == COMPRESSION_DEFLATE ||
           compression == COMPRESSION_ZSTD);
    struct decompressor *decompressor = memory_zeroed(1, sizeof *decompressor);
    decompressor->compression = compression;
    decompressor->at_rest = true;
    if (compression == COMPRESSION_ZSTD) {
        decompressor->zstd = ZSTD_createDCtx();
        if (!decompressor->zstd)
            abort();
        ZSTD_DCtx_setParameter(decompressor->zstd, ZSTD_d_windowLogMax, ZSTD_WINDOW_BITS_MAX);
        return decompressor;
    }
    int bits = compression == COMPRESSION_GZIP ? MAX_WBITS + GZIP_WRAPPER : -MAX_WBITS;
    if (inflateInit2(&decompressor->zlib, bits) != Z_OK)
        abort();
    return decompressor;
}

void decompressor_free(struct decompressor *decompressor)
{
    if (!decompressor)
        return;
    if (decompressor->zstd)
        ZSTD_freeDCtx(decompressor->zstd);
    else
        inflateEnd(&decompressor->zlib);
    free(decompressor);
}

static bool step_zlib(struct decompressor *decompressor, struct slice *input, struct buffer *out,
                      size_t room, const char **cause)
{
    bool gzip = decompressor->compression == COMPRESSION_GZIP;
    while (decompressor->at_rest && input->size && (gzip ? !input->data[0] : decompressor->ended))
        *input = slice_after(*input, 1);
    if (decompressor->at_rest && !input->size)
        return true;

    z_stream *zlib = &decompressor->zlib;
    uInt offered = (uInt)MIN(input->size, STEP_BYTES);
    zlib->next_in = (const Bytef *)input->data;
    zlib->avail_in = offered;
    zlib->next_out = (Bytef *)buffer_reserve(out, room);
    zlib->avail_out = (uInt)room;
    int status = inflate(zlib, Z_NO_FLUSH);
    *input = slice_after(*input, offered - zlib->avail_in);
    out->size += room - zlib->avail_out;
    decompressor->at_rest = decompressor->ended = status == Z_STREAM_END;
    if (status == Z_STREAM_END)
        status = inflateReset(zlib);
    *cause = zlib->msg ? zlib->msg : zError(status);
    return status == Z_OK || status == Z_BUF_ERROR;
}

static bool step_zstd(struct decompressor *decompressor, struct slice *input, struct buffer *out,
                      size_t room, const char **cause)
{
    ZSTD_inBuffer from = {input->data, input->size, 0};
    ZSTD_outBuffer to = {buffer_reserve(out, room), room, 0};
    size_t status = ZSTD_decompressStream(decompressor->zstd, &to, &from);
    *input = slice_after(*input, from.pos);
    out->size += to.pos;
    decompressor->at_rest = status == 0;
    *cause = ZSTD_getErrorName(status);
    return !ZSTD_isError(status);
}

bool decompressor_run(struct decompressor *decompressor, struct slice *input, struct buffer *out,
                      size_t size_max, const char **cause)
{
    /* With the input gone, a step that fills its room may still have more to give. */
    bool filled = true;
    while (out->size < size_max && (input->size || (filled && !decompressor->at_rest))) {
        size_t room = MIN(size_max - out->size, MAX(STEP_BYTES / 16, MIN(out->size, STEP_BYTES)));
        size_t before = out->size;
        if (!(decompressor->zstd ? step_zstd : step_zlib)(decompressor, input, out, room, cause))
            return false;
        filled = out->size - before == room;
    }
    return true;
}

bool decompressor_at_rest(const struct decompressor *decompressor)
{
    return decompressor->at_rest;
}

static bool decompress_snappy(struct slice input, struct buffer *out, size_t size_max,
                              const char **cause)
{
    size_t size;
    *cause = "it is not valid Snappy";
    if (snappy_uncompressed_length(input.data, input.size, &size) != SNAPPY_OK ||
        size / SNAPPY_RATIO_MAX > input.size)
        return false;
    if (size > size_max) {
        *cause = too_large;
        return false;
    }
    if (snappy_uncompress(input.data, input.size, buffer_reserve(out, size), &size) != SNAPPY_OK)
        return false;
    out->size = size;
    return true;
}

/* A block does not say how large it is unpacked, so one that is too large looks like a bad one. */
static bool append_lz4(struct slice block, struct buffer *out, size_t size_max)
{
    if (block.size == 0 || block.size > LZ4_MAX_INPUT_SIZE)
        return false;
    size_t room = MIN(MIN(size_max - out->size, block.size * LZ4_RATIO_MAX), INT_MAX);
    int size =
        LZ4_decompress_safe(block.data, buffer_reserve(out, room), (int)block.size, (int)room);
    out->size += (size_t)MAX(size, 0);
    return size >= 0;
}

/* Each piece is its unpacked size, and then blocks, each after its own size, until that is full. */
static bool append_hadoop_lz4(struct slice input, struct buffer *out, size_t size_max)
{
    for (struct unpacker in = {.rest = input}; in.rest.size;) {
        size_t end = out->size + unpack_big_endian(&in, 4);
        if (in.failed || end > size_max)
            return false;
        while (out->size < end)
            if (!append_lz4(unpack_raw(&in, unpack_big_endian(&in, 4)), out, end))
                return false;
    }
    return true;
}

bool decompress(enum compression compression, struct slice input, struct buffer *out,
                size_t size_max, const char **cause)
{
    out->size = 0;
    if (compression == COMPRESSION_SNAPPY)
        return decompress_snappy(input, out, size_max, cause);
    *cause = "it is not valid LZ4, or is above the limit";
    if (compression == COMPRESSION_LZ4)
        return append_lz4(input, out, size_max);
    if (compression == COMPRESSION_HADOOP_LZ4)
        return append_hadoop_lz4(input, out, size_max);
    struct decompressor *decompressor = decompressor_new(compression);
    bool whole = decompressor_run(decompressor, &input, out, size_max + 1, cause);
    if (whole) {
        *cause = out->size > size_max ? too_large : "it ends too soon";
        whole = out->size <= size_max && decompressor->at_rest;
    }
    decompressor_free(decompressor);
    return whole;
}

void compress_zstd(struct buffer *out, struct slice bytes)
{
    size_t room = ZSTD_compressBound(bytes.size);
    size_t size =
        ZSTD_compress(buffer_reserve(out, room), room, bytes.data, bytes.size, ZSTD_LEVEL);
    if (ZSTD_isError(size)) /* With that room, only for lack of memory. */
        abort();
    out->size += size;
}

uint32_t compress_crc32(struct slice bytes)
{
    return (uint32_t)crc32_z(0, (const Bytef *)bytes.data, bytes.size);
}
