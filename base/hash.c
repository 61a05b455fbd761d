#include "base/hash.h"

#include <stdlib.h>
#include <zlib.h>

/* The analyser cannot follow xxHash's inlined body, so it gets the declarations alone. */
#ifdef __clang_analyzer__
#define XXH_STATIC_LINKING_ONLY
#else
#define XXH_INLINE_ALL
#endif
#include <xxhash.h>

struct hash_stream {
    XXH3_state_t state;
};

uint64_t hash_bytes(struct slice bytes)
{
    return XXH3_64bits(bytes.data, bytes.size);
}

struct hash_stream *hash_stream_new(void)
{
    struct hash_stream *stream = aligned_alloc(_Alignof(struct hash_stream), sizeof *stream);
    if (!stream)
        abort();
    memset(stream, 0, sizeof *stream);
    XXH3_64bits_reset(&stream->state);
    return stream;
}

void hash_stream_add(struct hash_stream *stream, struct slice bytes)
{
    XXH3_64bits_update(&stream->state, bytes.data, bytes.size);
}

uint64_t hash_stream_value(const struct hash_stream *stream)
{
    return XXH3_64bits_digest(&stream->state);
}

void hash_stream_free(struct hash_stream *stream)
{
    free(stream);
}

static uint32_t little_endian(const unsigned char *bytes, size_t count)
{
    uint32_t word = 0;
    for (size_t i = 0; i < count; i++)
        word |= (uint32_t)bytes[i] << 8 * i;
    return word;
}

/* MurmurHash2 with Kafka's seed. */
static uint32_t murmur2(struct slice key)
{
    const uint32_t multiplier = 0x5bd1e995;
    const unsigned char *at = (const unsigned char *)key.data;
    size_t left = key.size;
    uint32_t hash = 0x9747b28c ^ (uint32_t)left;
    for (; left >= 4; at += 4, left -= 4) {
        uint32_t word = little_endian(at, 4) * multiplier;
        hash = hash * multiplier ^ (word ^ word >> 24) * multiplier;
    }
    if (left)
        hash = (hash ^ little_endian(at, left)) * multiplier;
    hash = (hash ^ hash >> 13) * multiplier;
    return hash ^ hash >> 15;
}

int32_t hash_partition(enum partitioner partitioner, struct slice key, int32_t partition_count)
{
    uint32_t hash = partitioner == PARTITIONER_MURMUR2
                        ? murmur2(key) & INT32_MAX
                        : (uint32_t)crc32(0, (const Bytef *)key.data, (uInt)key.size);
    return (int32_t)(hash % (uint32_t)partition_count);
}
