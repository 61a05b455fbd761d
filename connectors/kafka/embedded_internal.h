/* embedded_internal.h: the inside of the embedded cluster, which has no admin requests. */
#pragma once

#include <librdkafka/rdkafka.h>
#include <librdkafka/rdkafka_mock.h>

#include "connectors/broker.h"
#include "connectors/kafka/embedded.h"

struct kafka_embedded {
    rd_kafka_t *host;
    rd_kafka_topic_t *pulse;
    rd_kafka_mock_cluster_t *cluster;
};

/* Does nothing if the topic exists. Any thread may call it. */
void embedded_create_topic(struct kafka_embedded *embedded, const char *name,
                           int32_t partition_count);
