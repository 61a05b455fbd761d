#include "schemas/avro/avro_container.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/compress.h"
#include "base/pack.h"
#include "schemas/avro/avro_skip.h"
#include "schemas/record/limits.h"

#define SYNC_BYTES 16
#define CRC_BYTES 4
#define LONG_BYTES_MAX 10
#define HEADER_BYTES_MAX RECORD_BYTES_MAX
#define CODEC_NAME_SHOWN 20

struct avro_container {
    struct avro_schema *schema; /* NULL until the header is read. */
    enum compression compression;
    char sync[SYNC_BYTES];
    int64_t block_count;
};

/* An unpacker that fails has run out of bytes, unless a number was impossible. */
struct container_cursor {
    struct unpacker in;
    bool impossible;
};

struct avro_container *avro_container_new(void)
{
    return memory_zeroed(1, sizeof(struct avro_container));
}

void avro_container_free(struct avro_container *container)
{
    if (container && container->schema)
        avro_schema_free(container->schema);
    free(container);
}

static int64_t take_long(struct container_cursor *cursor)
{
    bool roomy = cursor->in.rest.size >= LONG_BYTES_MAX;
    int64_t number = unpack_signed(&cursor->in);
    cursor->impossible |= cursor->in.failed && roomy;
    return number;
}

static struct slice take_header_bytes(struct container_cursor *cursor)
{
    uint64_t size = (uint64_t)take_long(cursor);
    cursor->impossible |= size > HEADER_BYTES_MAX;
    return unpack_raw(&cursor->in, size);
}

static bool damaged(const struct avro_container *container, const char *cause, struct error *err)
{
    if (container->schema)
        error_set(err, ERROR_TABLE, "file_damaged", "Avro block %" PRId64 " is damaged: %s",
                  container->block_count + 1, cause);
    else
        error_set(err, ERROR_TABLE, "file_damaged", "its Avro header is damaged: %s", cause);
    return error_hint(err, "Replace the file with a sound copy. Reading goes on where it stopped.");
}

static bool choose_codec(struct avro_container *container, struct slice name, struct error *err)
{
    static const char *const names[] = {
        [COMPRESSION_NONE] = "null",
        [COMPRESSION_DEFLATE] = "deflate",
        [COMPRESSION_ZSTD] = "zstandard",
        [COMPRESSION_SNAPPY] = "snappy",
    };
    for (size_t i = 0; i < ARRAY_COUNT(names); i++) {
        if (names[i] && slice_equal(name, slice_of(names[i]))) {
            container->compression = (enum compression)i;
            return true;
        }
    }
    name.size = MIN(name.size, CODEC_NAME_SHOWN);
    error_set(err, ERROR_TABLE, "avro_codec_unsupported", "its Avro codec is \"%.*s\"",
              SLICE_ARGS(name));
    return error_hint(err, "Write it with the codec null, deflate, snappy or zstandard.");
}

static void take_metadata(struct container_cursor *cursor, struct slice *schema,
                          struct slice *codec)
{
    for (int64_t count; (count = take_long(cursor)) != 0;) {
        /* A negative count is followed by the size of its entries. */
        if (count < 0)
            take_long(cursor);
        for (; count != 0 && !cursor->in.failed; count += count < 0 ? 1 : -1) {
            struct slice name = take_header_bytes(cursor);
            struct slice value = take_header_bytes(cursor);
            if (slice_equal(name, SLICE("avro.schema")))
                *schema = value;
            else if (slice_equal(name, SLICE("avro.codec")))
                *codec = value;
        }
    }
}

static bool read_header(struct avro_container *container, struct slice *rest, struct buffer *out,
                        struct error *err)
{
    struct container_cursor cursor = {.in.rest = {rest->data, MIN(rest->size, HEADER_BYTES_MAX)}};
    struct slice magic = unpack_raw(&cursor.in, AVRO_CONTAINER_MAGIC.size);
    if (magic.size && !slice_equal(magic, AVRO_CONTAINER_MAGIC))
        return damaged(container, "it does not start as Avro does", err);
    struct slice schema = NO_SLICE;
    struct slice codec = SLICE("null");
    take_metadata(&cursor, &schema, &codec);
    struct slice sync = unpack_raw(&cursor.in, SYNC_BYTES);
    if (cursor.impossible || (!sync.data && rest->size >= HEADER_BYTES_MAX))
        return damaged(container, "a length is negative, or above the limit of 16 MiB", err);
    if (!sync.data)
        return true;
    if (!schema.size)
        return damaged(container, "it has no schema", err);
    if (!choose_codec(container, codec, err))
        return false;
    container->schema = avro_schema_compile(schema, NULL, 0, err);
    if (!container->schema) {
        err->class = ERROR_TABLE;
        return false;
    }
    memcpy(container->sync, sync.data, SYNC_BYTES);
    pack_bytes(out, schema);
    *rest = slice_after(*rest, (size_t)(sync.data - rest->data) + SYNC_BYTES);
    return true;
}

/* Points `block` at its unpacked bytes, which may be in `unpacked`. */
static bool unpack_block(const struct avro_container *container, struct slice *block,
                         struct buffer *unpacked, struct error *err)
{
    if (container->compression == COMPRESSION_NONE)
        return true;
    size_t crc_size = container->compression == COMPRESSION_SNAPPY ? CRC_BYTES : 0;
    if (block->size < crc_size)
        return damaged(container, "it has no checksum", err);
    struct unpacker in = {.rest = *block};
    const char *cause;
    if (!decompress(container->compression, unpack_raw(&in, block->size - crc_size), unpacked,
                    AVRO_BLOCK_BYTES_MAX, &cause)) {
        damaged(container, cause, err);
        return error_detail(err, "A block may unpack to %zu MiB.", AVRO_BLOCK_BYTES_MAX / MIB);
    }
    *block = buffer_slice(unpacked);
    return !crc_size || unpack_big_endian(&in, CRC_BYTES) == compress_crc32(*block) ||
           damaged(container, "its checksum is wrong", err);
}

static bool split_block(const struct avro_container *container, struct slice block, uint64_t count,
                        struct buffer *out, struct error *err)
{
    /* This refuses datums of no bytes, too. They hold no key, and could be without number. */
    if (count > block.size)
        return damaged(container, "it has fewer bytes than records", err);
    for (uint64_t i = 0; i < count; i++) {
        struct slice datum;
        struct error why;
        if (!avro_take_datum(avro_schema_root(container->schema), &block, &datum, &why))
            return damaged(container, why.message, err);
        pack_bytes(out, datum);
    }
    return !block.size || damaged(container, "it has bytes after its last record", err);
}

static bool read_block(struct avro_container *container, struct slice *rest, struct buffer *out,
                       struct error *err)
{
    struct container_cursor cursor = {.in.rest = *rest};
    int64_t count = take_long(&cursor);
    int64_t size = take_long(&cursor);
    if (cursor.impossible || count < 0 || size < 0)
        return damaged(container, "its count or size is not a possible number", err);
    if ((uint64_t)MAX(size, count) > AVRO_BLOCK_BYTES_MAX) {
        error_set(err, ERROR_TABLE, "avro_block_too_large",
                  "Avro block %" PRId64 " is damaged, or above the limit of %zu MiB",
                  container->block_count + 1, AVRO_BLOCK_BYTES_MAX / MIB);
        return error_hint(err, "Write the file again, with a smaller sync interval.");
    }
    struct slice block = unpack_raw(&cursor.in, (size_t)size);
    struct slice sync = unpack_raw(&cursor.in, SYNC_BYTES);
    if (cursor.in.failed)
        return true;
    if (!slice_equal(sync, (struct slice){container->sync, SYNC_BYTES}))
        return damaged(container, "it does not end with the file's sync marker", err);

    struct buffer unpacked = {0};
    size_t before = out->size;
    bool sound = unpack_block(container, &block, &unpacked, err) &&
                 split_block(container, block, (uint64_t)count, out, err);
    buffer_free(&unpacked);
    if (!sound) {
        out->size = before;
        return false;
    }
    container->block_count++;
    *rest = cursor.in.rest;
    return true;
}

bool avro_container_read(struct avro_container *container, struct slice *rest, struct buffer *out,
                         struct error *err)
{
    return (container->schema ? read_block : read_header)(container, rest, out, err);
}
