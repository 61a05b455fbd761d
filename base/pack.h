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

#include "base/buffer.h"

static inline void pack_varint(struct buffer *out, uint64_t number)
{
    char *at = buffer_reserve(out, 10);
    for (; number >= 0x80; number >>= 7)
        *at++ = (char)(number | 0x80);
    *at++ = (char)number;
    out->size = (size_t)(at - out->data);
}

static inline void pack_signed(struct buffer *out, int64_t number)
{
    pack_varint(out, (uint64_t)number << 1 ^ (number < 0 ? UINT64_MAX : 0));
}

static inline void pack_big_endian(struct buffer *out, uint64_t number, size_t size)
{
    char *at = buffer_reserve(out, 8);
    for (size_t i = size; i-- > 0; number >>= 8)
        at[i] = (char)number;
    out->size += size;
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
    pack_varint(out, bytes.size);
    buffer_append(out, bytes);
}

struct unpacker {
    struct slice rest;
    bool failed;
};

static inline struct slice unpack_raw(struct unpacker *in, size_t size)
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

static inline uint64_t unpack_varint(struct unpacker *in)
{
    uint64_t number = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint64_t byte = unpack_byte(in);
        number |= (byte & 0x7f) << shift;
        if (byte < 0x80)
            return number;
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
    struct slice bytes = unpack_raw(in, size);
    uint64_t number = 0;
    for (size_t i = 0; i < bytes.size; i++)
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

static inline struct slice unpack_bytes(struct unpacker *in)
{
    return unpack_raw(in, unpack_varint(in));
}
