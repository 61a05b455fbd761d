/* reader.h: fetching watched partitions, and the group's offsets. broker.h has the contracts.
 *
 * Watching and unwatching only take note. The next poll tells librdkafka of all changes at once,
 * before it takes anything from the queue. Zeroed but for `admin`, a reader is ready. */
#pragma once

#include "base/map.h"
#include "connectors/kafka/admin.h"

struct kafka_reader {
    struct admin *admin;
    rd_kafka_t *client;
    rd_kafka_queue_t *queue;
    bool connected;
    bool crowded; /* It has had so many watches that it fetches less often when idle. */

    struct map topics; /* Of struct watched_topic, by name. */
    size_t watch_count;
    int64_t silence_check_ms; /* When to look into new watches that deliver nothing, or 0. */
    bool has_missing; /* Some watch may be of a partition that does not exist, and not told so. */
    bool changed;     /* Some watch differs from what librdkafka was told. */

    /* The messages behind the last poll's deliveries. */
    rd_kafka_message_t **held;
    size_t held_count, held_capacity;
};

/* Starts to connect, so that the first use need not wait for that. */
bool reader_connect(struct kafka_reader *reader, struct error *err);
void reader_close(struct kafka_reader *reader);

bool reader_query_committed(struct kafka_reader *reader, struct partition_offset *partitions,
                            size_t count, struct error *err);
bool reader_watch(struct kafka_reader *reader, const char *topic, int32_t partition, int64_t offset,
                  void *tag, struct error *err);
void reader_unwatch(struct kafka_reader *reader, const char *topic, int32_t partition);
bool reader_poll(struct kafka_reader *reader, int timeout_ms, struct delivery *deliveries,
                 size_t capacity, size_t *count, struct error *err);
