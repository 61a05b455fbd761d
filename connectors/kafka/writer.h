/* writer.h: the transactional producer. broker.h has the contracts.
 *
 * A message is copied once, into a stage, and linked into its partition's queue. librdkafka reads
 * the values where they lie. There are two stages: when one is full the writer waits until all of
 * the other has been delivered, and reuses it. That bounds memory.
 *
 * A queue hands over one batch at a time, and only when the last has been delivered. librdkafka
 * would not send it sooner, and its thread spins for as long as a batch is due and cannot go.
 *
 * librdkafka would commit a transaction from which a message is missing, so the first failure is
 * kept, and from then until a reset nothing is sent or committed.
 * Zeroed but for `admin`, a writer is ready. */
#pragma once

#include "base/map.h"
#include "connectors/kafka/admin.h"
#include "connectors/kafka/producer_topic.h"

struct stage {
    struct kafka_writer *writer;
    struct arena arena;
    size_t bytes;       /* With what librdkafka spends on each message. */
    size_t undelivered; /* Messages, whether handed over or not. */
};

struct kafka_writer {
    struct admin *admin;
    rd_kafka_t *client;
    bool initialized; /* It has fenced its predecessors. */
    bool in_transaction;

    struct map producer_topics;             /* By name. */
    LIST(struct producer_topic *) written;  /* In the open transaction. */
    LIST(struct partition_queue *) waiting; /* The queues that may hold messages. */
    size_t fresh_bytes;                     /* Staged since the last hand-over. */
    int64_t all_due_ms;                     /* When even the smallest queues are handed over. */
    LIST(rd_kafka_message_t) batch;

    struct stage stages[2];
    size_t stage_index;

    rd_kafka_resp_err_t failure;
    struct producer_topic *refused; /* If the failure is a topic's. */
};

/* Fences any earlier producer of this member, unless that is done. After ERROR_RETRY, another call
 * carries on. */
bool writer_start(struct kafka_writer *writer, struct error *err);

struct producer_topic *writer_open_producer_topic(struct kafka_writer *writer, const char *topic);
void writer_send(struct kafka_writer *writer, const struct message *message);

/* Gives librdkafka the queues that are worth a request, so that they travel while the caller works.
 */
void writer_hand_over(struct kafka_writer *writer);

bool writer_commit(struct kafka_writer *writer,
                   const rd_kafka_consumer_group_metadata_t *generation,
                   const struct partition_offset *offsets, size_t count,
                   struct producer_topic **refused, struct error *err);
bool writer_reset(struct kafka_writer *writer, struct error *err);
void writer_close(struct kafka_writer *writer);
