/* format.h: the numbers of Parquet's specification, parquet.thrift, that reader and writer share.
 *
 *   "PAR1" | row group: a chunk of pages for each leaf column | ... | footer | its size | "PAR1" */
#pragma once

#include <endian.h>

#include "base/buffer.h"

/* The format has no checksum for the footer. So a file with this creator is sealed: its last note
 * has, in eight hex digits, the CRC of the footer up to them, and its pages are PLAIN and have
 * CRCs. The note alone proves nothing, since other programs copy notes. */
#define PARQUET_CREATOR SLICE("tideline")
#define PARQUET_SEAL_KEY SLICE("tideline.footer.crc32")

enum parquet_physical {
    PHYSICAL_BOOLEAN,
    PHYSICAL_INT32,
    PHYSICAL_INT64,
    PHYSICAL_INT96,
    PHYSICAL_FLOAT,
    PHYSICAL_DOUBLE,
    PHYSICAL_BYTES,
    PHYSICAL_FIXED,
    PHYSICAL_COUNT,
};

enum parquet_repetition {
    REPETITION_REQUIRED,
    REPETITION_OPTIONAL,
    REPETITION_REPEATED,
};

/* The fields of the union LogicalType. */
enum parquet_annotation {
    ANNOTATION_NONE,
    ANNOTATION_STRING,
    ANNOTATION_MAP,
    ANNOTATION_LIST,
    ANNOTATION_ENUM,
    ANNOTATION_DECIMAL,
    ANNOTATION_DATE,
    ANNOTATION_TIME,
    ANNOTATION_TIMESTAMP,
    ANNOTATION_INTERVAL,
    ANNOTATION_INTEGER,
    ANNOTATION_NULL,
    ANNOTATION_JSON,
    ANNOTATION_BSON,
    ANNOTATION_UUID,
    ANNOTATION_FLOAT16,
    ANNOTATION_VARIANT,
};

/* The older way to say the same. */
enum parquet_converted {
    CONVERTED_UTF8,
    CONVERTED_MAP,
    CONVERTED_MAP_KEY_VALUE,
    CONVERTED_LIST,
    CONVERTED_ENUM,
    CONVERTED_DECIMAL,
    CONVERTED_DATE,
    CONVERTED_TIME_MILLIS,
    CONVERTED_TIME_MICROS,
    CONVERTED_TIMESTAMP_MILLIS,
    CONVERTED_TIMESTAMP_MICROS,
    CONVERTED_UINT_8,
    CONVERTED_UINT_16,
    CONVERTED_UINT_32,
    CONVERTED_UINT_64,
    CONVERTED_INT_8,
    CONVERTED_INT_16,
    CONVERTED_INT_32,
    CONVERTED_INT_64,
    CONVERTED_JSON,
    CONVERTED_BSON,
    CONVERTED_INTERVAL,
    CONVERTED_COUNT,
};

enum parquet_encoding {
    PACKING_PLAIN,
    PACKING_PLAIN_DICTIONARY = 2,
    PACKING_RLE,
    PACKING_BIT_PACKED,
    PACKING_DELTA,
    PACKING_DELTA_LENGTH,
    PACKING_DELTA_BYTES,
    PACKING_RLE_DICTIONARY,
    PACKING_BYTE_STREAM_SPLIT,
};

enum parquet_codec {
    CODEC_NONE,
    CODEC_SNAPPY,
    CODEC_GZIP,
    CODEC_LZO,
    CODEC_BROTLI,
    CODEC_LZ4,
    CODEC_ZSTD,
    CODEC_LZ4_RAW,
};

enum parquet_page_type {
    PAGE_DATA,
    PAGE_INDEX,
    PAGE_DICTIONARY,
    PAGE_DATA_V2,
};

/* Parquet's integers have their lowest byte first. */
static inline uint32_t parquet_load32(const char *bytes)
{
    uint32_t number;
    memcpy(&number, bytes, sizeof number);
    return le32toh(number);
}

static inline uint64_t parquet_load64(const char *bytes)
{
    uint64_t number;
    memcpy(&number, bytes, sizeof number);
    return le64toh(number);
}

/* Appends the lowest `size` bytes, at most 8. */
static inline void parquet_append_integer(struct buffer *out, uint64_t number, size_t size)
{
    number = htole64(number);
    memcpy(buffer_reserve(out, sizeof number), &number, sizeof number);
    out->size += size;
}

#define PARQUET_MAGIC SLICE("PAR1")
#define PARQUET_ENCRYPTED_MAGIC SLICE("PARE")
