/* settings_internal.h: the configuration of each librdkafka client: our defaults, then the user's
 * settings, then the ones that the guarantee rests on. */
#pragma once

#include <librdkafka/rdkafka.h>

#include "connectors/kafka/settings.h"

struct kafka_embedded;
#include "connectors/broker.h"

/* The largest message that we write: an update can hold a record of the largest size twice, and
 * escaping can double it again. */
#define MESSAGE_BYTES_MAX (64 * MIB)

/* Below a topic's default max.message.bytes, even if nothing compresses. */
#define BATCH_BYTES_MAX 900000

enum client_kind {
    CLIENT_ADMIN,
    CLIENT_MEMBER,
    CLIENT_READER,
    CLIENT_WRITER,
    CLIENT_APPENDER,
};

/* Returns a configuration for the caller to own. */
rd_kafka_conf_t *settings_configure(const struct kafka_settings *settings, enum client_kind kind,
                                    const struct kafka_member *member);

/* Refuses a group.id or transactional.id that is not this member's own. */
bool settings_suit_member(const struct kafka_settings *settings, const struct kafka_member *member,
                          struct error *err);

/* The user's value, or NULL. */
const char *settings_get(const struct kafka_settings *settings, const char *key);
const char *settings_brokers(const struct kafka_settings *settings);

int settings_heartbeat_ms(const struct kafka_settings *settings);
int settings_transaction_timeout_ms(const struct kafka_settings *settings);

void settings_set_embedded(struct kafka_settings *settings, struct kafka_embedded *embedded);
/* NULL with real brokers. */
struct kafka_embedded *settings_embedded(const struct kafka_settings *settings);

/* The member's group.instance.id, which ends with "-THREAD", for the caller to free. */
char *settings_member_name(const struct kafka_settings *settings,
                           const struct kafka_member *member);
