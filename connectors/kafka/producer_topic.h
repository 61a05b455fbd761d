/* producer_topic.h: a topic that we write, as both producers see it. */
#pragma once

#include "connectors/kafka/client.h"

/* One partition's messages that librdkafka does not have yet, oldest first. */
struct lane {
    struct outlet *outlet;
    int32_t partition;
    struct parcel *first, *last;
    size_t bytes;
    size_t in_flight; /* The partition's messages that librdkafka does have. */
    bool listed;      /* Among the writer's waiting lanes. */
};

struct outlet {
    char *name;
    rd_kafka_topic_t *handle;  /* In the present transactional producer, or NULL. */
    LIST(struct lane *) lanes; /* By partition. */
    bool in_transaction;
};

/* Whether the code says that the topic will not take the message, however often it is sent. */
bool outlet_is_refusal(rd_kafka_resp_err_t code);

/* Fills in the ERROR_TABLE for such a code, and returns false. */
bool outlet_refused(const struct cluster *cluster, const struct outlet *outlet,
                    rd_kafka_resp_err_t code, struct error *err);

/* Queues one message with its headers. librdkafka copies all but `value`, which must outlive the
 * delivery report unless `flags` has RD_KAFKA_MSG_F_COPY. */
rd_kafka_resp_err_t outlet_produce(rd_kafka_t *producer, rd_kafka_topic_t *handle,
                                   const struct message *message, struct slice value, int flags,
                                   void *opaque);
