/* hash.h: hashes whose values are stored or shared, and so must never change. */
#pragma once

#include <stdint.h>

#include "base/slice.h"

/* XXH3, 64 bits. */
uint64_t hash_bytes(struct slice bytes);

/* The same hash over input that comes in pieces. */
struct hash_stream;
struct hash_stream *hash_stream_new(void);
void hash_stream_add(struct hash_stream *stream, struct slice bytes);
uint64_t hash_stream_value(const struct hash_stream *stream);
void hash_stream_free(struct hash_stream *stream);

/* How Kafka's producers choose a partition for a key. */
enum partitioner {
    PARTITIONER_MURMUR2, /* Java, and so Kafka Connect. */
    PARTITIONER_CRC32,   /* librdkafka, and so kcat and most other clients. */
    PARTITIONER_COUNT,
};

int32_t hash_partition(enum partitioner partitioner, struct slice key, int32_t partition_count);
