#include "state/keyspace.h"

#include <assert.h>

#define INDEX_BYTES 4
#define COPY_PARTIAL 1U
#define COPY_STALE 2U

void keyspace_key_after(struct buffer *out, struct slice prefix)
{
    assert(prefix.size >= KEYSPACE_PREFIX_BYTES); /* So the family's byte ends the loop. */
    buffer_set(out, prefix);
    while ((unsigned char)out->data[out->size - 1] == 0xff)
        out->size--;
    out->data[out->size - 1]++;
}

struct slice keyspace_shard_key(struct buffer *out, const char *table, int32_t index)
{
    keyspace_key(out, CATALOG_SPACE, FAMILY_SHARD, slice_of(table));
    buffer_append_byte(out, 0);
    pack_big_endian(out, (uint32_t)index, INDEX_BYTES);
    return buffer_slice(out);
}

bool keyspace_unpack_shard(struct slice key, struct slice value, struct arena *arena,
                           struct stored_shard *shard)
{
    if (key.size <= INDEX_BYTES)
        return false;
    struct unpacker name = {.rest = key}, number = {.rest = value};
    shard->table = arena_text(arena, unpack_raw(&name, key.size - INDEX_BYTES));
    shard->index = (int32_t)unpack_big_endian(&name, INDEX_BYTES);
    uint64_t space = unpack_varint(&number);
    shard->space = (uint32_t)space;
    return space > CATALOG_SPACE && space < UINT32_MAX;
}

void keyspace_pack_copy(struct buffer *out, const struct shard_copy *copy)
{
    size_t id_size = strnlen(copy->changelog_id, sizeof copy->changelog_id - 1);
    pack_signed(out, copy->changelog_offset);
    pack_bytes(out, (struct slice){copy->changelog_id, id_size});
    pack_signed(out, copy->synced_ms);
    buffer_append_byte(out, (copy->partial ? COPY_PARTIAL : 0) | (copy->stale ? COPY_STALE : 0));
    if (copy->purged_count)
        pack_varint(out, copy->purged_count);
}

bool keyspace_unpack_copy(struct slice value, struct shard_copy *copy)
{
    struct unpacker in = {.rest = value};
    *copy = (struct shard_copy){.changelog_offset = unpack_signed(&in)};
    struct slice id = unpack_bytes(&in);
    copy->synced_ms = unpack_signed(&in);
    unsigned flags = unpack_byte(&in);
    copy->partial = flags & COPY_PARTIAL;
    copy->stale = flags & COPY_STALE;
    copy->purged_count = in.rest.size ? unpack_varint(&in) : 0;
    if (in.failed || id.size >= sizeof copy->changelog_id)
        return false;
    if (id.size)
        memcpy(copy->changelog_id, id.data, id.size);
    return true;
}
