/* position.h: a change's place in its database's log, as a short list of numbers. */
#pragma once

#include "base/pack.h"

#define POSITION_PARTS_MAX 6

/* With no parts, a position is absent and sorts lowest. */
struct position {
    uint64_t parts[POSITION_PARTS_MAX];
    uint8_t count;
    /* PostgreSQL gave only an LSN, without the commit before it. The parts are then (lsn, 0) for a
     * row of the first snapshot and (lsn, lsn) for a streamed change. */
    bool partial;
};

/* What a message is of a full snapshot. Its bounds are rows, or messages of their own. */
enum snapshot_part {
    SNAPSHOT_NONE,
    SNAPSHOT_ROW,
    SNAPSHOT_FIRST,
    SNAPSHOT_LAST,
};

static inline int position_compare(const struct position *a, const struct position *b)
{
    for (size_t i = 0; i < a->count && i < b->count; i++)
        if (a->parts[i] != b->parts[i])
            return a->parts[i] < b->parts[i] ? -1 : 1;
    return a->count - b->count;
}

/* The change's own LSN, in a PostgreSQL position. */
static inline uint64_t position_lsn(const struct position *position)
{
    return position->parts[1] ? position->parts[1] : position->parts[0];
}

/* Ordered numbers, then a zero byte. `partial` is not packed. */
static inline void position_pack(struct buffer *out, const struct position *position)
{
    for (size_t i = 0; i < position->count; i++)
        pack_ordered(out, position->parts[i]);
    buffer_append_byte(out, 0);
}

static inline void position_unpack(struct unpacker *in, struct position *position)
{
    *position = (struct position){0};
    for (unsigned size; (size = unpack_byte(in)) > 0;) {
        if (position->count == POSITION_PARTS_MAX) {
            in->failed = true;
            return;
        }
        position->parts[position->count++] = unpack_big_endian(in, size - 1);
    }
}

/* Whether both have the same first `count` parts. */
static inline bool position_shares(const struct position *a, const struct position *b, size_t count)
{
    return a->count >= count && b->count >= count &&
           memcmp(a->parts, b->parts, count * sizeof *a->parts) == 0;
}
