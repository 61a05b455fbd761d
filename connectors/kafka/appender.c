#include "connectors/kafka/appender.h"

#include "base/clock.h"

/* Long enough for librdkafka to decide that a topic is missing. */
#define APPEND_TIMEOUT_MS 6000

static void on_delivery(rd_kafka_t *client, const rd_kafka_message_t *message, void *cluster)
{
    (void)client;
    (void)cluster;
    struct appender *appender = message->_private;
    appender->reported = true;
    appender->code = message->err;
    appender->offset = message->offset;
}

bool appender_connect(struct appender *appender, struct error *err)
{
    if (appender->client)
        return true;
    rd_kafka_conf_t *conf = client_configure(appender->cluster, CLIENT_APPENDER);
    rd_kafka_conf_set_dr_msg_cb(conf, on_delivery);
    appender->client = client_start(CLIENT_APPENDER, conf, err);
    return appender->client != NULL;
}

static rd_kafka_resp_err_t deliver(struct appender *appender, const struct message *message)
{
    rd_kafka_topic_t *handle = client_topic(appender->client, message->producer_topic->name, NULL);
    if (!handle)
        return RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION;
    appender->reported = false;
    rd_kafka_resp_err_t code = producer_topic_produce(
        appender->client, handle, message, message->value, RD_KAFKA_MSG_F_COPY, appender);
    int64_t deadline_ms = clock_steady_ms() + APPEND_TIMEOUT_MS;
    while (!code && !appender->reported && time_left_ms(deadline_ms))
        rd_kafka_poll(appender->client, time_left_ms(deadline_ms));
    rd_kafka_topic_destroy(handle);

    if (!code)
        code = appender->reported ? appender->code : RD_KAFKA_RESP_ERR__TIMED_OUT;
    /* The broker can recognise a retry as one and no longer know where the original went. */
    if (!code && appender->offset < 0)
        code = RD_KAFKA_RESP_ERR_OFFSET_NOT_AVAILABLE;
    char reason[256];
    rd_kafka_resp_err_t fatal = rd_kafka_fatal_error(appender->client, reason, sizeof reason);
    return code && fatal ? fatal : code;
}

bool appender_append(struct appender *appender, const struct message *message, struct error *err)
{
    if (!appender_connect(appender, err))
        return false;
    rd_kafka_resp_err_t code = deliver(appender, message);
    if (code) {
        /* The message must not be sent later, and the producer's sequence is in doubt. */
        appender_close(appender);
        return producer_topic_is_refusal(code)
                   ? producer_topic_refused(appender->cluster, message->producer_topic, code, err)
                   : client_fail(appender->cluster, code, "write a message", err);
    }
    if (message->offset)
        *message->offset = appender->offset;
    return true;
}

void appender_close(struct appender *appender)
{
    if (appender->client)
        client_destroy_producer(appender->client);
    appender->client = NULL;
}
