/* mirrored_head.h: all that the cache knows about values: how a mirrored head is packed. */
#pragma once

#include <assert.h>

#include "base/pack.h"

struct mirrored_head {
    struct slice summary, order, entry;
};

static inline struct mirrored_head mirrored_head_unpack(struct slice bytes)
{
    struct unpacker in = {.rest = bytes};
    struct mirrored_head head;
    head.summary = unpack_bytes(&in);
    head.order = unpack_bytes(&in);
    head.entry = unpack_bytes(&in);
    assert(!in.failed && in.rest.size == 0 && head.entry.size > 0);
    return head;
}

static inline void mirrored_head_pack(struct buffer *out, const struct mirrored_head *head)
{
    pack_bytes(out, head->summary);
    pack_bytes(out, head->order);
    pack_bytes(out, head->entry);
}
