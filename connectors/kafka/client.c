#include "connectors/kafka/client.h"

#include <stdatomic.h>
#include <stdio.h>
#include <syslog.h>

#include "base/clock.h"
#include "base/log.h"

#define REACH_TIMEOUT_MS 10000
#define WARNING_INTERVAL_MS 30000

/* librdkafka logs a repeated failure only every 30 seconds. */
#define TROUBLE_LIFETIME_MS 35000

int time_left_ms(int64_t deadline_ms)
{
    int64_t left_ms = deadline_ms - clock_steady_ms();
    return (int)MAX(left_ms, 0);
}

void client_warn(const char *text)
{
    static _Atomic int64_t quiet_until_ms;
    int64_t now_ms = clock_steady_ms(), until_ms = quiet_until_ms;
    bool due = now_ms >= until_ms && atomic_compare_exchange_strong(&quiet_until_ms, &until_ms,
                                                                    now_ms + WARNING_INTERVAL_MS);
    log_line(due ? LOG_LEVEL_WARNING : LOG_LEVEL_DEBUG, NULL, "kafka: %s", text);
}

static void on_log(const rd_kafka_t *client, int level, const char *facility, const char *text)
{
    /* These come only when -X debug asks for them. */
    if (level == LOG_DEBUG) {
        log_info("kafka: %s: %s", facility, text);
        return;
    }
    struct cluster *cluster = rd_kafka_opaque(client);
    bool is_failure = strcmp(facility, "FAIL") == 0;
    pthread_mutex_lock(&cluster->lock);
    bool reached = cluster->reached;
    if (is_failure) {
        snprintf(cluster->trouble, sizeof cluster->trouble, "%s", text);
        cluster->trouble_ms = clock_steady_ms();
    }
    pthread_mutex_unlock(&cluster->lock);

    if (level <= LOG_WARNING && ((is_failure && reached) || strcmp(facility, "CONFWARN") == 0))
        client_warn(text);
    else
        log_debug("kafka: %s: %s", facility, text);
}

rd_kafka_conf_t *client_configure(struct cluster *cluster, enum client_kind kind)
{
    rd_kafka_conf_t *conf = settings_configure(cluster->settings, kind, &cluster->member);
    rd_kafka_conf_set_opaque(conf, cluster);
    rd_kafka_conf_set_log_cb(conf, on_log);
    return conf;
}

rd_kafka_t *client_start(enum client_kind kind, rd_kafka_conf_t *conf, struct error *err)
{
    char reason[400];
    bool consumes = kind == CLIENT_MEMBER || kind == CLIENT_READER;
    rd_kafka_t *client =
        rd_kafka_new(consumes ? RD_KAFKA_CONSUMER : RD_KAFKA_PRODUCER, conf, reason, sizeof reason);
    if (!client) {
        rd_kafka_conf_destroy(conf);
        error_set(err, ERROR_USAGE, "kafka_setting_invalid", "cannot make a Kafka client: %s",
                  reason);
        error_hint(err, "Check the settings given with -X and -F.");
    }
    return client;
}

rd_kafka_resp_err_t client_await_broker(rd_kafka_t *client, int timeout_ms)
{
    const struct rd_kafka_metadata *metadata;
    rd_kafka_resp_err_t code = rd_kafka_metadata(client, 0, NULL, &metadata, timeout_ms);
    if (!code)
        rd_kafka_metadata_destroy(metadata);
    return code;
}

/* Makes the reason for a recent connection failure the error's detail. */
static void add_trouble(struct cluster *cluster, struct error *err)
{
    pthread_mutex_lock(&cluster->lock);
    if (cluster->trouble[0] && clock_steady_ms() - cluster->trouble_ms < TROUBLE_LIFETIME_MS)
        error_detail(err, "The last connection failed with: %s.", cluster->trouble);
    pthread_mutex_unlock(&cluster->lock);
}

/* Returns whether the failure is one that waiting will not mend. */
static bool explain_unreached(struct cluster *cluster, struct error *err)
{
    const char *brokers = settings_brokers(cluster->settings);
    struct error last = {0};
    add_trouble(cluster, &last);
    bool login = strstr(last.detail, "SASL authentication error") ||
                 strstr(last.detail, "mechanism handshake failed");
    bool tls = strstr(last.detail, "certificate verify failed");
    if (login) {
        error_set(err, ERROR_FATAL, "kafka_login_failed", "cannot log in to Kafka at %s", brokers);
        error_hint(err, "Check -X sasl.mechanism, sasl.username and sasl.password.");
    } else if (tls) {
        error_set(err, ERROR_FATAL, "kafka_tls_failed",
                  "cannot verify the certificate of Kafka at %s", brokers);
        error_hint(err, "Give its authority with -X ssl.ca.location, and use a host name that the "
                        "certificate has.");
    } else {
        error_set(err, ERROR_FATAL, "kafka_unreachable", "cannot reach Kafka at %s", brokers);
        error_hint(err, "Check that a broker listens at the address given with -b, and that "
                        "-X security.protocol is that of its listener.");
    }
    error_detail(err, "%s", last.detail[0] ? last.detail : "No broker answered in time.");
    return login || tls;
}

bool client_reach(struct cluster *cluster, rd_kafka_t *client, struct error *err)
{
    int64_t deadline_ms = clock_steady_ms() + REACH_TIMEOUT_MS;
    for (int wait_ms = 500; client_await_broker(client, wait_ms) != RD_KAFKA_RESP_ERR_NO_ERROR;) {
        if (explain_unreached(cluster, err) || time_left_ms(deadline_ms) == 0)
            return false;
        wait_ms = MIN(wait_ms * 2, time_left_ms(deadline_ms));
    }
    pthread_mutex_lock(&cluster->lock);
    cluster->reached = true;
    pthread_mutex_unlock(&cluster->lock);
    return true;
}

rd_kafka_topic_t *client_topic(rd_kafka_t *client, const char *name, void *opaque)
{
    rd_kafka_topic_conf_t *conf = rd_kafka_default_topic_conf_dup(client);
    rd_kafka_topic_conf_set_opaque(conf, opaque);
    return rd_kafka_topic_new(client, name, conf);
}

void client_destroy_producer(rd_kafka_t *producer)
{
    rd_kafka_purge(producer, RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT |
                                 RD_KAFKA_PURGE_F_NON_BLOCKING);
    rd_kafka_poll(producer, 0);
    rd_kafka_destroy(producer);
}

/* The codes that last are few and known, whereas an outage shows itself in dozens. */
bool client_may_pass(rd_kafka_resp_err_t code)
{
    switch (code) {
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_FENCED_INSTANCE_ID:
    case RD_KAFKA_RESP_ERR_INCONSISTENT_GROUP_PROTOCOL:
    case RD_KAFKA_RESP_ERR_INVALID_GROUP_ID:
    case RD_KAFKA_RESP_ERR_INVALID_SESSION_TIMEOUT:
    case RD_KAFKA_RESP_ERR_INVALID_TRANSACTION_TIMEOUT:
    case RD_KAFKA_RESP_ERR_GROUP_MAX_SIZE_REACHED:
    case RD_KAFKA_RESP_ERR_INVALID_CONFIG:
    case RD_KAFKA_RESP_ERR_INVALID_PARTITIONS:
    case RD_KAFKA_RESP_ERR_INVALID_REPLICATION_FACTOR:
    case RD_KAFKA_RESP_ERR_INVALID_REQUEST:
    case RD_KAFKA_RESP_ERR_POLICY_VIOLATION:
    case RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION:
    case RD_KAFKA_RESP_ERR_UNSUPPORTED_VERSION:
    case RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE:
    case RD_KAFKA_RESP_ERR__INVALID_ARG:
        return false;
    default:
        return true;
    }
}

#define ACL_COMMAND "kafka-acls --bootstrap-server %s --add --allow-principal User:%s "

static const char *principal(const struct cluster *cluster)
{
    const char *name = settings_get(cluster->settings, "sasl.username");
    return name ? name : "NAME";
}

bool client_forbidden(const struct cluster *cluster, const char *topic, const char *operation,
                      struct error *err)
{
    error_set(err, ERROR_TABLE, "topic_forbidden", "no right to %s on topic \"%s\"", operation,
              topic);
    return error_hint(err, "Grant it:\n  " ACL_COMMAND "--operation %s --topic %s",
                      settings_brokers(cluster->settings), principal(cluster), operation, topic);
}

void client_write_grants(const struct cluster *cluster, struct buffer *out)
{
    static const struct {
        const char *before_name, *after_name;
    } grants[] = {
        {"--operation Read --operation Write --operation DescribeConfigs --operation Delete "
         "--topic",
         ". --resource-pattern-type prefixed"},
        {"--operation Read --group", ""},
        {"--operation Write --transactional-id", ". --resource-pattern-type prefixed"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(grants); i++)
        buffer_format(out, "\n  " ACL_COMMAND "%s %s%s", settings_brokers(cluster->settings),
                      principal(cluster), grants[i].before_name, cluster->member.group,
                      grants[i].after_name);
}

static void add_way_out(const struct cluster *cluster, rd_kafka_resp_err_t code, struct error *err)
{
    const char *brokers = settings_brokers(cluster->settings), *group = cluster->member.group;
    switch (code) {
    case RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED:
        error_hint(err, "Grant the right:\n  " ACL_COMMAND "--operation Read --group %s", brokers,
                   principal(cluster), group);
        break;
    case RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED:
        error_hint(err,
                   "Grant the right:\n  " ACL_COMMAND
                   "--operation Write --transactional-id %s. --resource-pattern-type prefixed",
                   brokers, principal(cluster), group);
        break;
    case RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
        error_hint(
            err,
            "Tideline needs Read on its sources, Write on its feeds, and this:\n  " ACL_COMMAND
            "--operation All --topic %s. --resource-pattern-type prefixed",
            brokers, principal(cluster), group);
        break;
    case RD_KAFKA_RESP_ERR_INVALID_SESSION_TIMEOUT:
        error_hint(err, "Set -X session.timeout.ms between the broker's "
                        "group.min.session.timeout.ms and group.max.session.timeout.ms.");
        break;
    case RD_KAFKA_RESP_ERR_INVALID_TRANSACTION_TIMEOUT:
        error_hint(err, "Set -X transaction.timeout.ms to at most the broker's "
                        "transaction.max.timeout.ms.");
        break;
    case RD_KAFKA_RESP_ERR_INCONSISTENT_GROUP_PROTOCOL:
        error_hint(err, "Another application uses the group \"%s\". Choose another --name.", group);
        break;
    default:
        error_hint(err, "The broker's log may say more.");
    }
}

bool client_fail(struct cluster *cluster, rd_kafka_resp_err_t code, const char *action,
                 struct error *err)
{
    if (code == RD_KAFKA_RESP_ERR_FENCED_INSTANCE_ID) {
        error_set(err, ERROR_FATAL, "member_replaced",
                  "another process has taken this one's place in group \"%s\"",
                  cluster->member.group);
        error_detail(err, "A member is known by its host name and state path, unless "
                          "group.instance.id is set, and two processes share theirs.");
        return error_hint(err, "Give each process its own -X group.instance.id=NAME.");
    }
    bool may_pass = client_may_pass(code);
    error_set(err, may_pass ? ERROR_RETRY : ERROR_FATAL,
              may_pass ? "kafka_unavailable" : "kafka_refused", "cannot %s: %s", action,
              rd_kafka_err2str(code));
    if (may_pass)
        add_trouble(cluster, err);
    else
        add_way_out(cluster, code, err);
    return false;
}
