/* summary.c: the bytes of a head. */
#include "processor/fold/fold.h"

/* Which of a summary's rare parts follow. These numbers are stored. */
enum {
    HAS_LOOKUPS = 1,
    HAS_REPAIRS = 2,
    HAS_KEY_CHANGES = 4,
    HAS_CLAIMS = 8,
    HAS_SNAPSHOT = 32,
};

bool summary_unpack(struct summary *summary, struct slice packed)
{
    *summary = (struct summary){0};
    if (packed.size == 0)
        return true;
    struct unpacker in = {.rest = packed};
    summary->feed_sequence = unpack_varint(&in);
    summary->arrivals = unpack_varint(&in);
    summary->truncates_seen = unpack_varint(&in);
    summary->start = stamp_unpack(&in);
    unsigned parts = unpack_byte(&in);
    if (parts & HAS_LOOKUPS) {
        summary->closed_start = stamp_unpack(&in);
        summary->prior = unpack_bytes(&in);
        summary->awaited.key = unpack_bytes(&in);
        summary->awaited.place = unpack_bytes(&in);
        summary->surrogate = unpack_varint(&in);
    }
    if (parts & HAS_REPAIRS) {
        summary->pruned = stamp_unpack(&in);
        summary->erased = unpack_bytes(&in);
    }
    if (parts & HAS_SNAPSHOT)
        summary->snapshot_ms = unpack_signed(&in);
    if (parts & HAS_KEY_CHANGES) {
        summary->displaced.row = unpack_bytes(&in);
        summary->displaced.time_ns = unpack_signed(&in);
        summary->departures = unpack_bytes(&in);
    }
    if (parts & HAS_CLAIMS)
        summary->claims = unpack_bytes(&in);
    summary->ranks = in.rest;
    return !in.failed;
}

static unsigned parts_of(const struct summary *summary)
{
    bool lookups = summary->closed_start.sort.size || summary->prior.size ||
                   summary->awaited.key.size || summary->surrogate;
    bool repairs = summary->pruned.sort.size || summary->erased.size;
    bool key_changes = summary->displaced.row.size || summary->departures.size;
    return (lookups ? HAS_LOOKUPS : 0) | (key_changes ? HAS_KEY_CHANGES : 0) |
           (repairs ? HAS_REPAIRS : 0) | (summary->snapshot_ms ? HAS_SNAPSHOT : 0) |
           (summary->claims.size ? HAS_CLAIMS : 0);
}

static void summary_pack(struct buffer *out, const struct summary *summary, unsigned parts)
{
    pack_varint(out, summary->feed_sequence);
    pack_varint(out, summary->arrivals);
    pack_varint(out, summary->truncates_seen);
    stamp_pack(out, summary->start);
    buffer_append_byte(out, parts);
    if (parts & HAS_LOOKUPS) {
        stamp_pack(out, summary->closed_start);
        pack_bytes(out, summary->prior);
        pack_bytes(out, summary->awaited.key);
        pack_bytes(out, summary->awaited.place);
        pack_varint(out, summary->surrogate);
    }
    if (parts & HAS_REPAIRS) {
        stamp_pack(out, summary->pruned);
        pack_bytes(out, summary->erased);
    }
    if (parts & HAS_SNAPSHOT)
        pack_signed(out, summary->snapshot_ms);
    if (parts & HAS_KEY_CHANGES) {
        pack_bytes(out, summary->displaced.row);
        pack_signed(out, summary->displaced.time_ns);
        pack_bytes(out, summary->departures);
    }
    if (parts & HAS_CLAIMS)
        pack_bytes(out, summary->claims);
    buffer_append(out, summary->ranks);
}

void head_pack(struct buffer *head, const struct summary *summary, const struct entry *held,
               size_t count, struct buffer *scratch)
{
    head->size = scratch->size = 0;
    unsigned parts = parts_of(summary);
    if (summary->ranks.size == 0 && summary->feed_sequence == 0 && parts == 0)
        return;
    summary_pack(scratch, summary, parts);
    pack_bytes(head, buffer_slice(scratch));
    for (size_t i = 0; i < count; i++) {
        scratch->size = 0;
        entry_pack(scratch, &held[i]);
        pack_bytes(head, held[i].order);
        pack_bytes(head, buffer_slice(scratch));
    }
}
