/* kafka.h: the broker interface on librdkafka. */
#pragma once

#include "connectors/broker.h"
#include "connectors/kafka/settings.h"

/* Connects, and returns once a broker has answered. It fails within 15 seconds, with the reason: a
 * refused connection, TLS or login. Clients are made as they are needed, so a caller that never
 * joins or sends needs no right to. */
struct broker *kafka_open(const struct kafka_settings *settings, const struct kafka_member *member,
                          struct error *err);

/* Of a broker from kafka_open. A topic that is not there is no failure. One that is may still be
 * described for a moment afterwards. */
bool kafka_delete_topic(struct broker *broker, const char *topic, struct error *err);

/* Of a broker from kafka_open: who has each partition, in `arena`. It needs no join, and disturbs
 * nobody. During a rebalance, nobody has any. */
bool kafka_list_owners(struct broker *broker, struct arena *arena, struct partition_owner **owners,
                       size_t *count, struct error *err);

/* The member's group.instance.id without its thread number, in `arena`. */
const char *kafka_process_name(const struct kafka_settings *settings,
                               const struct kafka_member *member, struct arena *arena);

/* How long one wait for the broker's part in a transaction may last. */
int kafka_transaction_timeout_ms(const struct kafka_settings *settings);

const char *kafka_library_version(void);
