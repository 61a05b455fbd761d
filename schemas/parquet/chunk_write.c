#include "schemas/parquet/chunk_write.h"

#include <math.h>

#include "base/compress.h"
#include "schemas/parquet/thrift.h"

#define PAGE_BYTES (256 * KIB)
#define BOUND_BYTES_MAX 128

static int compare(const struct parquet_leaf *leaf, struct slice a, struct slice b)
{
    if (leaf->physical == PHYSICAL_INT32 || leaf->physical == PHYSICAL_INT64) {
        int64_t left = parquet_integer_of(a), right = parquet_integer_of(b);
        return (left > right) - (left < right);
    }
    if (leaf->form == LEAF_FLOAT) {
        double left = parquet_real_of(a), right = parquet_real_of(b);
        return (left > right) - (left < right);
    }
    if (leaf->form == LEAF_DECIMAL && (a.data[0] ^ b.data[0]) & 0x80)
        return a.data[0] & 0x80 ? -1 : 1;
    return slice_compare(a, b);
}

static void widen_bounds(struct chunk_writer *chunk, struct slice value)
{
    const struct parquet_leaf *leaf = &chunk->leaf;
    chunk->unordered |=
        value.size > BOUND_BYTES_MAX || (leaf->form == LEAF_FLOAT && isnan(parquet_real_of(value)));
    if (chunk->unordered)
        return;
    if (!chunk->bounded || compare(leaf, value, buffer_slice(&chunk->least)) < 0)
        buffer_set(&chunk->least, value);
    if (!chunk->bounded || compare(leaf, value, buffer_slice(&chunk->greatest)) > 0)
        buffer_set(&chunk->greatest, value);
    chunk->bounded = true;
}

/* Packs bytes that are 0 or 1, the first into the lowest bit. */
static void append_bits(struct buffer *out, struct slice flags)
{
    for (size_t done = 0; done < flags.size; done += 8) {
        unsigned bits = 0;
        for (size_t i = 0; i < MIN(flags.size - done, 8); i++)
            bits |= (unsigned)flags.data[done + i] << i;
        buffer_append_byte(out, bits);
    }
}

/* One run, of repeats if there is no null and else of bits, with its size in front. */
static void append_levels(struct buffer *out, struct slice present)
{
    struct buffer run = {0};
    if (memchr(present.data, 0, present.size)) {
        pack_varint(&run, (present.size + 7) / 8 << 1 | 1);
        append_bits(&run, present);
    } else {
        pack_varint(&run, present.size << 1);
        buffer_append_byte(&run, 1);
    }
    parquet_append_integer(out, run.size, 4);
    buffer_append(out, buffer_slice(&run));
    buffer_free(&run);
}

static void put_page_header(struct buffer *out, size_t count, size_t size, struct slice packed)
{
    struct thrift_writer header = {.out = out};
    thrift_put_i32(&header, 1, PAGE_DATA);
    thrift_put_i32(&header, 2, (int32_t)size);
    thrift_put_i32(&header, 3, (int32_t)packed.size);
    thrift_put_i32(&header, 4, (int32_t)compress_crc32(packed));
    struct thrift_writer data = thrift_put_struct(&header, 5);
    thrift_put_i32(&data, 1, (int32_t)count);
    thrift_put_i32(&data, 2, PACKING_PLAIN);
    thrift_put_i32(&data, 3, PACKING_RLE); /* Of the definition levels. */
    thrift_put_i32(&data, 4, PACKING_RLE); /* Of the repetition levels. */
    thrift_end(&data);
    thrift_end(&header);
}

static void close_page(struct chunk_writer *chunk)
{
    struct buffer page = {0}, packed = {0};
    append_levels(&page, buffer_slice(&chunk->present));
    if (chunk->leaf.physical == PHYSICAL_BOOLEAN)
        append_bits(&page, buffer_slice(&chunk->values));
    else
        buffer_append(&page, buffer_slice(&chunk->values));
    compress_zstd(&packed, buffer_slice(&page));

    size_t start = chunk->pages.size;
    put_page_header(&chunk->pages, chunk->present.size, page.size, buffer_slice(&packed));
    chunk->unpacked_bytes += (int64_t)(chunk->pages.size - start + page.size);
    buffer_append(&chunk->pages, buffer_slice(&packed));
    chunk->present.size = chunk->values.size = 0;
    buffer_free(&page);
    buffer_free(&packed);
}

void chunk_writer_add(struct chunk_writer *chunk, struct slice value)
{
    chunk->row_count++;
    buffer_append_byte(&chunk->present, value.data != NULL);
    if (value.data) {
        if (!chunk->leaf.width)
            parquet_append_integer(&chunk->values, value.size, 4);
        buffer_append(&chunk->values, value);
        widen_bounds(chunk, value);
    } else {
        chunk->null_count++;
    }
    if (chunk->present.size + chunk->values.size >= PAGE_BYTES)
        close_page(chunk);
}

/* The format wants a least zero to be -0.0, and a greatest one +0.0. */
static struct slice bound_of(const struct parquet_leaf *leaf, struct buffer *bound, bool least)
{
    if (leaf->form == LEAF_FLOAT && parquet_real_of(buffer_slice(bound)) == 0)
        bound->data[bound->size - 1] = (char)(least ? 0x80 : 0);
    return buffer_slice(bound);
}

static void put_statistics(struct thrift_writer statistics, struct chunk_writer *chunk)
{
    thrift_put_i64(&statistics, 3, chunk->null_count);
    if (chunk->bounded && !chunk->unordered) {
        thrift_put_binary(&statistics, 5, bound_of(&chunk->leaf, &chunk->greatest, false));
        thrift_put_binary(&statistics, 6, bound_of(&chunk->leaf, &chunk->least, true));
    }
    thrift_end(&statistics);
}

int64_t chunk_writer_finish(struct chunk_writer *chunk, int64_t offset, struct buffer *out,
                            struct buffer *footer)
{
    if (chunk->present.size)
        close_page(chunk);
    buffer_append(out, buffer_slice(&chunk->pages));

    struct thrift_writer column = {.out = footer};
    thrift_put_i64(&column, 2, 0); /* file_offset: required, and no longer used. */
    struct thrift_writer meta = thrift_put_struct(&column, 3);
    thrift_put_i32(&meta, 1, chunk->leaf.physical);
    thrift_put_list(&meta, 2, THRIFT_I32, 2);
    pack_signed(footer, PACKING_PLAIN);
    pack_signed(footer, PACKING_RLE);
    thrift_put_list(&meta, 3, THRIFT_BINARY, 1);
    pack_bytes(footer, chunk->name);
    thrift_put_i32(&meta, 4, CODEC_ZSTD);
    thrift_put_i64(&meta, 5, chunk->row_count);
    thrift_put_i64(&meta, 6, chunk->unpacked_bytes);
    thrift_put_i64(&meta, 7, (int64_t)chunk->pages.size);
    thrift_put_i64(&meta, 9, offset);
    put_statistics(thrift_put_struct(&meta, 12), chunk);
    thrift_end(&meta);
    thrift_end(&column);

    int64_t unpacked_bytes = chunk->unpacked_bytes;
    chunk_writer_clear(chunk);
    return unpacked_bytes;
}

void chunk_writer_clear(struct chunk_writer *chunk)
{
    buffer_free(&chunk->present);
    buffer_free(&chunk->values);
    buffer_free(&chunk->pages);
    buffer_free(&chunk->least);
    buffer_free(&chunk->greatest);
    *chunk = (struct chunk_writer){.name = chunk->name, .leaf = chunk->leaf};
}
