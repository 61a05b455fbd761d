/* keyspace.h: the bytes of the store's keys, and of the values that are the store's own.
 *
 * A space is 4 bytes, highest first. The other terms are those of base/pack.h.
 *
 *   space 'e' key order             the entry
 *   space 'h' key                   the head
 *   space 'l'                       signed(changelog_offset) bytes(changelog_id) signed(synced_ms),
 *                                   then a byte: 1 if partial, plus 2 if stale; then
 *                                   varint(purged_count), unless it is 0
 *   space 'n' name                  the note
 *   00 00 00 00 'p'                 see store_put_problems
 *   00 00 00 00 's' table 00 index  varint(space); the index is 4 bytes, highest first
 *
 * Space 0 is thus the catalog, and shards are numbered from 1. No value is empty. */
#pragma once

#include "base/arena.h"
#include "base/pack.h"
#include "state/stored_shard.h"

#define KEYSPACE_PREFIX_BYTES 5
#define CATALOG_SPACE 0

/* Beside those of enum family. */
#define FAMILY_COPY 'l'
#define FAMILY_PROBLEMS 'p'
#define FAMILY_SHARD 's'

static inline void keyspace_append_key(struct buffer *out, uint32_t space, unsigned family,
                                       struct slice key)
{
    pack_big_endian(out, (uint64_t)space << 8 | family, KEYSPACE_PREFIX_BYTES);
    buffer_append(out, key);
}

/* Replaces the content of `out` with a key, and returns it. */
static inline struct slice keyspace_key(struct buffer *out, uint32_t space, unsigned family,
                                        struct slice key)
{
    out->size = 0;
    keyspace_append_key(out, space, family, key);
    return buffer_slice(out);
}

/* Replaces the content of `out` with the lowest key above all that start with `prefix`. */
void keyspace_key_after(struct buffer *out, struct slice prefix);

/* Replaces the content of `out` with a shard's key in the catalog, and returns it. */
struct slice keyspace_shard_key(struct buffer *out, const char *table, int32_t index);

/* Reads a catalog record, whose key is without space and family. Leaves `copy` alone. */
bool keyspace_unpack_shard(struct slice key, struct slice value, struct arena *arena,
                           struct stored_shard *shard);

void keyspace_pack_copy(struct buffer *out, const struct shard_copy *copy);
bool keyspace_unpack_copy(struct slice value, struct shard_copy *copy);
