/* pack.h: the integers and byte strings that stored formats are made of.
 *
 *   varint    7 bits a byte, lowest first
 *   signed    a varint of the zigzag form
 *   ordered   a byte that holds 1 + the length, then the bytes, highest first: memcmp orders these,
 *             none is a prefix of another, and a zero byte sorts below all
 *   fixed     8 bytes, highest first
 *   bytes     a varint length, then the bytes
 *
 * Unpacking never reads past its input: it returns zeros and sets `failed`, so check once, last. */
#pragma once

#include <endian.h>

#include "base/buffer.h"

#define VARINT_BYTES_MAX 10

/* Returns the place after it. */
HOT char *put_varint(char *at, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        *at++ = (char)(number | 0x80);
    *at++ = (char)number;
    return at;
}

HOT void pack_varint(struct buffer *out, uint64_t number)
{
    char *at = buffer_reserve(out, VARINT_BYTES_MAX);
    size_t size = out->size;
    out->size = size + (size_t)(put_varint(at, number) - at);
}

static inline void pack_signed(struct buffer *out, int64_t number)
{
    pack_varint(out, (uint64_t)number << 1 ^ (number < 0 ? UINT64_MAX : 0));
}

static inline void pack_big_endian(struct buffer *out, uint64_t number, size_t size)
{
    char *at = buffer_reserve(out, 8);
    uint64_t word = size ? htobe64(number << (64 - 8 * size)) : 0;
    out->size += size;
    memcpy(at, &word, sizeof word);
}

static inline void pack_fixed(struct buffer *out, uint64_t number)
{
    pack_big_endian(out, number, 8);
}

static inline void pack_ordered(struct buffer *out, uint64_t number)
{
    unsigned size = number ? 8 - (unsigned)__builtin_clzll(number) / 8 : 0;
    buffer_append_byte(out, size + 1);
    pack_big_endian(out, number, size);
}

static inline void pack_bytes(struct buffer *out, struct slice bytes)
{
    char *at = buffer_reserve(out, VARINT_BYTES_MAX + bytes.size);
    at = slice_put(put_varint(at, bytes.size), bytes);
    out->size = (size_t)(at - out->data);
}

struct unpacker {
    struct slice rest;
    bool failed;
};

HOT struct slice unpack_raw(struct unpacker *in, size_t size)
{
    if (size > in->rest.size) {
        *in = (struct unpacker){.failed = true};
        return NO_SLICE;
    }
    struct slice taken = {in->rest.data, size};
    in->rest = slice_after(in->rest, size);
    return taken;
}

static inline unsigned unpack_byte(struct unpacker *in)
{
    struct slice byte = unpack_raw(in, 1);
    return byte.data ? (unsigned char)byte.data[0] : 0;
}

HOT uint64_t unpack_varint(struct unpacker *in)
{
    const unsigned char *bytes = (const unsigned char *)in->rest.data;
    size_t size = in->rest.size;
    if (__builtin_expect(size && bytes[0] < 0x80, 1)) {
        in->rest = slice_after(in->rest, 1);
        return bytes[0];
    }
    uint64_t number = 0;
    for (size_t i = 0; i < MIN(size, VARINT_BYTES_MAX); i++) {
        number |= (uint64_t)(bytes[i] & 0x7f) << 7 * i;
        if (bytes[i] < 0x80) {
            in->rest = slice_after(in->rest, i + 1);
            return number;
        }
    }
    *in = (struct unpacker){.failed = true};
    return 0;
}

static inline int64_t unpack_signed(struct unpacker *in)
{
    uint64_t zigzag = unpack_varint(in);
    return (int64_t)(zigzag >> 1 ^ (zigzag & 1 ? UINT64_MAX : 0));
}

static inline uint64_t unpack_big_endian(struct unpacker *in, size_t size)
{
    uint64_t number = 0;
    if (size >= 1 && size <= sizeof number && in->rest.size >= sizeof number) {
        memcpy(&number, in->rest.data, sizeof number);
        in->rest = slice_after(in->rest, size);
        return be64toh(number) >> (64 - 8 * size);
    }
    struct slice bytes = unpack_raw(in, size);
    for (size_t i = 0; i < bytes.size; i++)
        number = number << 8 | (unsigned char)bytes.data[i];
    return number;
}

static inline uint64_t unpack_little_endian(struct unpacker *in, size_t size)
{
    uint64_t number = 0;
    struct slice bytes = unpack_raw(in, size);
    for (size_t i = bytes.size; i-- > 0;)
        number = number << 8 | (unsigned char)bytes.data[i];
    return number;
}

static inline uint64_t unpack_fixed(struct unpacker *in)
{
    return unpack_big_endian(in, 8);
}

static inline uint64_t unpack_ordered(struct unpacker *in)
{
    return unpack_big_endian(in, (size_t)unpack_byte(in) - 1);
}

HOT struct slice unpack_bytes(struct unpacker *in)
{
    return unpack_raw(in, unpack_varint(in));
}
