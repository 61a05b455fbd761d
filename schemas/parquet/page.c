#include "schemas/parquet/page.h"

#include <inttypes.h>

#include "base/compress.h"
#include "schemas/parquet/footer.h"
#include "schemas/parquet/refuse.h"
#include "schemas/parquet/thrift.h"

/* Nothing gives a header's size. Its statistics may hold two whole values. */
#define HEADER_BYTES_FIRST 256
#define HEADER_BYTES_MAX (64 * MIB)

/* The three kinds of header start alike, and then differ. */
static void read_details(struct thrift_fields fields, bool second_version,
                         struct parquet_page *page)
{
    while (thrift_next(&fields)) {
        if (fields.id == 1)
            page->value_count = thrift_up_to(&fields, INT32_MAX);
        else if (fields.id == (second_version ? 4 : 2))
            page->encoding = thrift_integer(&fields);
        else if (second_version && fields.id == 5)
            page->definition_size = (size_t)thrift_up_to(&fields, INT32_MAX);
        else if (second_version && fields.id == 6)
            page->repetition_size = (size_t)thrift_up_to(&fields, INT32_MAX);
        else if (second_version && fields.id == 7)
            page->bare = !thrift_boolean(&fields);
        else if (page->type == PAGE_DATA && fields.id == 3)
            page->definition_encoding = thrift_integer(&fields);
        else if (page->type == PAGE_DATA && fields.id == 4)
            page->repetition_encoding = thrift_integer(&fields);
    }
}

static void read_header(struct unpacker *in, struct parquet_page *page)
{
    *page = (struct parquet_page){0};
    for (struct thrift_fields fields = {.in = in}; thrift_next(&fields);) {
        if (fields.id == 1) {
            page->type = thrift_integer(&fields);
        } else if (fields.id == 2) {
            page->size = (size_t)thrift_up_to(&fields, INT32_MAX);
        } else if (fields.id == 3) {
            page->packed_size = (size_t)thrift_up_to(&fields, INT32_MAX);
        } else if (fields.id == 4) {
            page->crc = (uint32_t)thrift_integer(&fields);
            page->has_crc = true;
        } else if (fields.id == 5 || fields.id == 7 || fields.id == 8) {
            read_details(thrift_struct(&fields), fields.id == 8, page);
        }
    }
}

bool parquet_page_next(struct page_source *source, int64_t *at, int64_t end,
                       struct parquet_page *page, struct error *err)
{
    struct buffer *bytes = &source->packed;
    size_t room = MIN((size_t)(end - *at), HEADER_BYTES_MAX);
    struct unpacker in = {.failed = true};
    bytes->size = 0;
    for (size_t size = HEADER_BYTES_FIRST; in.failed; size *= 8) {
        if (bytes->size == room)
            return parquet_damaged(err, "a page's header does not decode");
        if (!parquet_read_at(source->file, *at + (int64_t)bytes->size,
                             MIN(size, room) - bytes->size, bytes, err))
            return false;
        in = (struct unpacker){.rest = buffer_slice(bytes)};
        read_header(&in, page);
    }
    page->start = *at + (int64_t)(bytes->size - in.rest.size);
    *at = page->start + (int64_t)page->packed_size;
    if (*at > end ||
        page->definition_size + page->repetition_size > MIN(page->size, page->packed_size) ||
        (source->sealed && (page->type != PAGE_DATA || !page->has_crc ||
                            page->encoding != PACKING_PLAIN || page->bare)))
        return parquet_damaged(err, "a page's header does not fit its column");
    if (MAX(page->size, page->packed_size) > PARQUET_PAGE_BYTES_MAX)
        return parquet_too_large(err, "a page", PARQUET_PAGE_BYTES_MAX / MIB, "MiB");
    return true;
}

static bool unpack(int64_t codec, struct slice packed, size_t size, struct buffer *bytes,
                   struct error *err)
{
    const char *cause;
    enum compression compression;
    switch (codec) {
    case CODEC_NONE:
        buffer_append(bytes, packed);
        return true;
    case CODEC_SNAPPY:
        compression = COMPRESSION_SNAPPY;
        break;
    case CODEC_GZIP:
        compression = COMPRESSION_GZIP;
        break;
    case CODEC_ZSTD:
        compression = COMPRESSION_ZSTD;
        break;
    case CODEC_LZO:
        return parquet_unsupported(err, "LZO compression");
    case CODEC_BROTLI:
        return parquet_unsupported(err, "Brotli compression");
    case CODEC_LZ4:
        /* Writers disagree on this codec: some put Hadoop's sizes in front, and some do not. */
        if (decompress(COMPRESSION_HADOOP_LZ4, packed, bytes, size, &cause) && bytes->size == size)
            return true;
        compression = COMPRESSION_LZ4;
        break;
    case CODEC_LZ4_RAW:
        compression = COMPRESSION_LZ4;
        break;
    default:
        return parquet_unsupported(err, "compression codec %" PRId64, codec);
    }
    return decompress(compression, packed, bytes, size, &cause) ||
           parquet_damaged(err, "a page does not unpack: %s", cause);
}

/* A buffer that once held a far larger page does not keep that memory. */
static void empty(struct buffer *buffer, size_t next_size)
{
    if (buffer->capacity / 2 > next_size + KIB)
        buffer_free(buffer);
    buffer->size = 0;
}

bool parquet_page_load(struct page_source *source, const struct parquet_page *page, int64_t codec,
                       struct buffer *levels, struct buffer *bytes, struct error *err)
{
    source->packed.size = 0;
    if (!parquet_read_at(source->file, page->start, page->packed_size, &source->packed, err))
        return false;
    struct slice packed = buffer_slice(&source->packed);
    if (page->has_crc && page->crc != compress_crc32(packed))
        return parquet_damaged(err, "the page at byte %" PRId64 " fails its CRC", page->start);

    size_t level_bytes = page->definition_size + page->repetition_size;
    size_t size = page->size - level_bytes;
    empty(levels, level_bytes);
    buffer_append(levels, (struct slice){packed.data, level_bytes});
    packed = slice_after(packed, level_bytes);
    empty(bytes, size);
    if (!unpack(page->bare || !packed.size ? CODEC_NONE : codec, packed, size, bytes, err))
        return false;
    return bytes->size == size || parquet_damaged(err, "a page is not of the size that it says");
}
