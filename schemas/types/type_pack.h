/* type_pack.h: the stored form of a type. */
#pragma once

#include "base/pack.h"
#include "schemas/types/type.h"

static inline void type_pack(struct buffer *out, struct type type)
{
    pack_varint(out, type.kind);
    pack_signed(out, type.precision);
    pack_signed(out, type.scale);
}

static inline struct type type_unpack(struct unpacker *in)
{
    uint64_t kind = unpack_varint(in);
    in->failed |= kind > TYPE_NESTED;
    struct type type = {.kind = in->failed ? TYPE_UNKNOWN : (enum type_kind)kind};
    type.precision = (int16_t)unpack_signed(in);
    type.scale = (int16_t)unpack_signed(in);
    return type;
}
