/* producer_topic.h: a topic that we write, as both producers see it. */
#pragma once

#include "connectors/kafka/client.h"

/* One partition's messages that librdkafka does not have yet, oldest first. */
struct partition_queue {
    struct producer_topic *producer_topic;
    int32_t partition;
    struct message_block *first, *last;
    size_t bytes;
    size_t in_flight; /* The partition's messages that librdkafka does have. */
    bool listed;      /* Among the writer's waiting queues. */
};

struct producer_topic {
    char *name;
    rd_kafka_topic_t *handle;              /* In the present transactional producer, or NULL. */
    LIST(struct partition_queue *) queues; /* By partition. */
    bool in_transaction;
};

/* Whether the code says that the topic will not take the message, however often it is sent. */
bool producer_topic_is_refusal(rd_kafka_resp_err_t code);

/* Fills in the ERROR_TABLE for such a code, and returns false. */
bool producer_topic_refused(const struct cluster *cluster,
                            const struct producer_topic *producer_topic, rd_kafka_resp_err_t code,
                            struct error *err);

/* Queues one message with its headers. librdkafka copies all but `value`, which must outlive the
 * delivery report unless `flags` has RD_KAFKA_MSG_F_COPY. */
rd_kafka_resp_err_t producer_topic_produce(rd_kafka_t *producer, rd_kafka_topic_t *handle,
                                           const struct message *message, struct slice value,
                                           int flags, void *opaque);
