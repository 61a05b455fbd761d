/* settings.h: the settings of Kafka's clients, and what tells one member from another. */
#pragma once

#include "base/error.h"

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
