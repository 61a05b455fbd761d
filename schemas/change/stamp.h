/* stamp.h: when a change happened, in the flow's own terms: what __START_AT shows. */
#pragma once

#include "base/arena.h"
#include "base/pack.h"
#include "schemas/types/value.h"

struct stamp {
    struct slice sort; /* value_encode_sequence of each field, in turn. Empty for "none". */
    struct slice text; /* The JSON as it came; empty exactly if value_write(sort) gives that. */
};

static inline int stamp_compare(struct stamp a, struct stamp b)
{
    return slice_compare(a.sort, b.sort);
}

/* Whether they are also spelled alike, as a row's identity must be. */
static inline bool stamp_identical(struct stamp a, struct stamp b)
{
    return slice_equal(a.sort, b.sort) && slice_equal(a.text, b.text);
}

static inline struct stamp stamp_copy(struct arena *arena, struct stamp stamp)
{
    return (struct stamp){arena_copy(arena, stamp.sort), arena_copy(arena, stamp.text)};
}

static inline void stamp_write(struct buffer *out, struct stamp stamp)
{
    if (stamp.text.size)
        buffer_append(out, stamp.text);
    else if (stamp.sort.size)
        value_write(out, stamp.sort, JSON_SPELLING_PLAIN);
    else
        buffer_append(out, SLICE("null"));
}

static inline void stamp_pack(struct buffer *out, struct stamp stamp)
{
    pack_bytes(out, stamp.sort);
    pack_bytes(out, stamp.text);
}

static inline struct stamp stamp_unpack(struct unpacker *in)
{
    struct stamp stamp;
    stamp.sort = unpack_bytes(in);
    stamp.text = unpack_bytes(in);
    return stamp;
}
