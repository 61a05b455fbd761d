/* kafka.h: the broker interface on librdkafka. */
#pragma once

#include "connectors/broker.h"

/* From -b, -X and -F. Read-only once built, so threads share it. */
struct kafka_settings;

struct kafka_settings *kafka_settings_new(void);
void kafka_settings_free(struct kafka_settings *settings);

/* -X and -F also carry settings for others. From now on `offer` sees each first, and one that it
 * takes never reaches librdkafka. */
typedef bool setting_offer(void *context, const char *key, const char *value, bool *taken,
                           struct error *err);
void kafka_settings_share(struct kafka_settings *settings, setting_offer *offer, void *context);

/* Adds "key=value"; a later one wins. An unknown key, a bad value, or a setting that would break
 * exactly-once fails with an ERROR_USAGE, which shows no secret. */
bool kafka_settings_add(struct kafka_settings *settings, const char *assignment, struct error *err);

/* Adds each line of a file in kcat's -F format. */
bool kafka_settings_load(struct kafka_settings *settings, const char *path, struct error *err);

bool kafka_settings_have_brokers(const struct kafka_settings *settings);

struct kafka_member {
    const char *group;
    /* What makes this member the same one after a restart: its group.instance.id, transactional.id
     * and client.id are made from `identity` and `thread`. -X group.instance.id replaces
     * `identity`. */
    const char *identity;
    int thread;
    size_t memory_bytes; /* For fetched and unsent messages together. */
};

/* Connects, and returns once a broker has answered. It fails within 15 seconds, with the reason: a
 * refused connection, TLS or login. Clients are made as they are needed, so a caller that never
 * joins or sends needs no right to. */
struct broker *kafka_open(const struct kafka_settings *settings, const struct kafka_member *member,
                          struct error *err);

/* Of a broker from kafka_open. A topic that is not there is no failure. One that is may still be
 * described for a moment afterwards. */
bool kafka_delete_topic(struct broker *broker, const char *topic, struct error *err);

struct partition_owner {
    const char *topic;
    int32_t partition;
    const char *process; /* As kafka_process_name gives it there. */
};

/* Of a broker from kafka_open: who has each partition, in `arena`. It needs no join, and disturbs
 * nobody. During a rebalance, nobody has any. */
bool kafka_list_owners(struct broker *broker, struct arena *arena, struct partition_owner **owners,
                       size_t *count, struct error *err);

/* The member's group.instance.id without its thread number, in `arena`. */
const char *kafka_process_name(const struct kafka_settings *settings,
                               const struct kafka_member *member, struct arena *arena);

/* How long one wait for the broker's part in a transaction may last. */
int kafka_transaction_timeout_ms(const struct kafka_settings *settings);

/* librdkafka's embedded mock cluster, on loopback. It keeps little and isolates nothing, so it is
 * for the demo and for injecting errors, never for guarantees. */
struct kafka_embedded;

/* Starts one, and points `settings` at it: brokers opened with them make their topics there. */
struct kafka_embedded *kafka_embedded_start(struct kafka_settings *settings, struct error *err);
void kafka_embedded_stop(struct kafka_embedded *embedded);

const char *kafka_library_version(void);
