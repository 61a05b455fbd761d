#include "schemas/change/entry.h"

void entry_pack(struct buffer *out, const struct entry *entry)
{
    bool raised = !stamp_identical(entry->effective, entry->stamp);
    pack_varint(out, (entry->flags & ~(unsigned)ENTRY_RAISED) | (raised ? ENTRY_RAISED : 0) |
                         (entry->server ? ENTRY_HAS_SERVER : 0) |
                         (entry->transaction ? ENTRY_HAS_TRANSACTION : 0) |
                         (entry->source ? ENTRY_SOURCED : 0));
    if (entry->source)
        pack_varint(out, entry->source);
    pack_varint(out, entry->incarnation_size);
    pack_varint(out, entry->log_size);
    stamp_pack(out, entry->stamp);
    if (raised)
        stamp_pack(out, entry->effective);
    pack_signed(out, entry->time_ms);
    if (entry->server)
        pack_varint(out, entry->server);
    if (entry->transaction)
        pack_varint(out, entry->transaction);
    pack_varint(out, entry->truncates_seen);
    origin_pack(out, entry->origin);
    pack_varint(out, (uint64_t)entry->applied_ms);
    buffer_append(out, entry->row);
}

bool entry_unpack(struct entry *entry, struct slice order, struct slice packed)
{
    struct unpacker in = {.rest = packed};
    entry->order = order;
    entry->flags = (unsigned)unpack_varint(&in);
    entry->source = entry->flags & ENTRY_SOURCED ? (uint32_t)unpack_varint(&in) : 0;
    entry->flags &= ~(unsigned)ENTRY_SOURCED;
    entry->incarnation_size = unpack_varint(&in);
    entry->log_size = unpack_varint(&in);
    entry->stamp = stamp_unpack(&in);
    entry->effective = entry->flags & ENTRY_RAISED ? stamp_unpack(&in) : entry->stamp;
    entry->time_ms = unpack_signed(&in);
    entry->server = entry->flags & ENTRY_HAS_SERVER ? (uint32_t)unpack_varint(&in) : 0;
    entry->transaction = entry->flags & ENTRY_HAS_TRANSACTION ? unpack_varint(&in) : 0;
    entry->flags &= ~(unsigned)(ENTRY_HAS_SERVER | ENTRY_HAS_TRANSACTION);
    entry->truncates_seen = unpack_varint(&in);
    entry->origin = origin_unpack(&in);
    entry->applied_ms = (int64_t)unpack_varint(&in);
    entry->row = in.rest;
    return !in.failed && entry->incarnation_size <= order.size && entry->log_size <= order.size;
}

struct head_reader head_read(struct slice head)
{
    struct head_reader reader = {.entries = {.rest = head}};
    if (head.size)
        reader.summary = unpack_bytes(&reader.entries);
    return reader;
}

bool head_next_entry(struct head_reader *reader, struct entry *entry)
{
    if (reader->entries.rest.size == 0)
        return false;
    struct slice order = unpack_bytes(&reader->entries);
    if (!entry_unpack(entry, order, unpack_bytes(&reader->entries)))
        reader->entries.failed = true;
    return !reader->entries.failed;
}
