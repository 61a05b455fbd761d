/* client.h: what the librdkafka clients of one broker share: how they are made, where their logs
 * go, and how their error codes become errors.
 *
 *   admin      describes and creates topics, and asks for bounds      admin.h, topics.h
 *   member     belongs to the group, and fetches nothing              group.h
 *   reader     fetches, and never joins                               reader.h
 *   writer     the transactional producer, replaced at each reset     writer.h
 *   appender   an idempotent producer, outside transactions           appender.h
 *
 * The admin client is apart because a reader's requests queue behind its fetches, and because a
 * writer needs rights that a command which only reads does not have. */
#pragma once

#include <pthread.h>

#include "base/buffer.h"
#include "connectors/kafka/settings_internal.h"

/* How long a call waits for a broker before it gives ERROR_RETRY. */
#define CALL_TIMEOUT_MS 4000

struct cluster {
    const struct kafka_settings *settings;
    struct kafka_member member;
    bool topic_in_doubt; /* The reader was told that some topic or partition is not there. */

    pthread_mutex_t lock; /* For what follows: librdkafka logs from its own threads. */
    bool reached;         /* Until then, trouble goes into an error and not into the log. */
    char trouble[400];    /* Why a connection last failed. */
    int64_t trouble_ms;
};

/* Returns a configuration to adjust and pass to client_start. */
rd_kafka_conf_t *client_configure(struct cluster *cluster, enum client_kind kind);

/* Takes over `conf`. It does not wait for a connection. */
rd_kafka_t *client_start(enum client_kind kind, rd_kafka_conf_t *conf, struct error *err);

/* Waits for a broker to answer a new client. A client that is asked for anything before then
 * sleeps for up to a second before it tries again. */
rd_kafka_resp_err_t client_await_broker(rd_kafka_t *client, int timeout_ms);

/* The same for a cluster's first client, with patience, and a reason if it fails. */
bool client_reach(struct cluster *cluster, rd_kafka_t *client, struct error *err);

/* Returns a topic handle whose rd_kafka_topic_opaque is `opaque`, or NULL for an impossible name.
 */
rd_kafka_topic_t *client_topic(rd_kafka_t *client, const char *name, void *opaque);

/* Aborts what a producer still holds, and frees it. */
void client_destroy_producer(rd_kafka_t *producer);

/* Whether trying again may help. */
bool client_may_pass(rd_kafka_resp_err_t code);

/* Fills in "cannot ACTION: REASON" with the class that the code calls for, and returns false. */
bool client_fail(struct cluster *cluster, rd_kafka_resp_err_t code, const char *action,
                 struct error *err);

/* An ERROR_TABLE that names the ACL. `operation` is as kafka-acls spells it. */
bool client_forbidden(const struct cluster *cluster, const char *topic, const char *operation,
                      struct error *err);

/* Appends the commands that grant all that a member needs, but for its sources and named feeds. */
void client_write_grants(const struct cluster *cluster, struct buffer *out);

/* Logs a warning, unless the process has lately logged one here. */
void client_warn(const char *text);

/* What is left until a moment of clock_steady_ms, and never negative. */
int time_left_ms(int64_t deadline_ms);
