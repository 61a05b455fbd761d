#include "connectors/kafka/embedded_internal.h"

#include <stdlib.h>

#include "base/log.h"
#include "connectors/kafka/client.h"

static void on_log(const rd_kafka_t *client, int level, const char *facility, const char *text)
{
    (void)client;
    (void)level;
    log_debug("embedded kafka: %s: %s", facility, text);
}

/* The cluster's thread can miss a call from another thread, and then sleeps for a second unless a
 * request comes. So the host keeps asking about a topic that does not exist. */
static rd_kafka_t *start_host(struct error *err)
{
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set_log_cb(conf, on_log);
    rd_kafka_conf_set(conf, "topic.metadata.refresh.interval.ms", "20", NULL, 0);
    rd_kafka_conf_set(conf, "allow.auto.create.topics", "false", NULL, 0);
    return client_start(CLIENT_ADMIN, conf, err);
}

struct kafka_embedded *kafka_embedded_start(struct kafka_settings *settings, struct error *err)
{
    rd_kafka_t *host = start_host(err);
    if (!host)
        return NULL;
    struct kafka_embedded *embedded = memory_alloc(sizeof *embedded);
    *embedded =
        (struct kafka_embedded){.host = host, .cluster = rd_kafka_mock_cluster_new(host, 1)};
    if (!embedded->cluster) {
        kafka_embedded_stop(embedded);
        error_set(err, ERROR_FATAL, "embedded_failed", "cannot start the embedded broker");
        error_hint(err, "It needs to listen on a free port of 127.0.0.1.");
        return NULL;
    }
#if RD_KAFKA_VERSION >= 0x020800ff
    rd_kafka_mock_group_initial_rebalance_delay_ms(embedded->cluster, 1);
#endif

    const char *address = rd_kafka_mock_cluster_bootstraps(embedded->cluster);
    embedded->pulse = rd_kafka_topic_new(host, "pulse", NULL);
    rd_kafka_brokers_add(host, address);

    char *assignment = memory_format("bootstrap.servers=%s", address);
    bool ok = kafka_settings_add(settings, assignment, err);
    free(assignment);
    if (!ok) {
        kafka_embedded_stop(embedded);
        return NULL;
    }
    settings_set_embedded(settings, embedded);
    return embedded;
}

void embedded_create_topic(struct kafka_embedded *embedded, const char *name,
                           int32_t partition_count)
{
    rd_kafka_mock_topic_create(embedded->cluster, name, partition_count, 1);
}

void kafka_embedded_stop(struct kafka_embedded *embedded)
{
    if (!embedded)
        return;
    if (embedded->cluster)
        rd_kafka_mock_cluster_destroy(embedded->cluster);
    if (embedded->pulse)
        rd_kafka_topic_destroy(embedded->pulse);
    rd_kafka_destroy(embedded->host);
    free(embedded);
}
