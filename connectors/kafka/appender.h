/* appender.h: single writes outside any transaction. broker.h has the contract.
 * Zeroed but for `cluster`, an appender is ready. */
#pragma once

#include "connectors/kafka/producer_topic.h"

struct appender {
    struct cluster *cluster;
    rd_kafka_t *client;

    /* The delivery report of the message in flight. */
    bool reported;
    rd_kafka_resp_err_t code;
    int64_t offset;
};

/* Starts to connect. An idempotent producer takes half a second to get its id. */
bool appender_connect(struct appender *appender, struct error *err);
bool appender_append(struct appender *appender, const struct message *message, struct error *err);
void appender_close(struct appender *appender);
