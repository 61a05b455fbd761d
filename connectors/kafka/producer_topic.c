#include "connectors/kafka/producer_topic.h"

static bool is_too_large(rd_kafka_resp_err_t code)
{
    return code == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE ||
           code == RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE;
}

static bool is_missing(rd_kafka_resp_err_t code)
{
    return code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART ||
           code == RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC ||
           code == RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION ||
           code == RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION;
}

bool producer_topic_is_refusal(rd_kafka_resp_err_t code)
{
    return is_too_large(code) || is_missing(code) ||
           code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED ||
           code == RD_KAFKA_RESP_ERR_INVALID_RECORD || code == RD_KAFKA_RESP_ERR_INVALID_TIMESTAMP;
}

bool producer_topic_refused(const struct cluster *cluster,
                            const struct producer_topic *producer_topic, rd_kafka_resp_err_t code,
                            struct error *err)
{
    if (code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED)
        return client_forbidden(cluster, producer_topic->name, "Write", err);
    if (is_too_large(code)) {
        error_set(err, ERROR_TABLE, "message_too_large", "a message is too large for topic \"%s\"",
                  producer_topic->name);
        error_detail(err, "Tideline writes messages of up to %zu MiB, or -X message.max.bytes.",
                     MESSAGE_BYTES_MAX / MIB);
        return error_hint(err,
                          "Raise the topic's limit, and start again:\n  kafka-configs "
                          "--bootstrap-server %s --alter --topic %s --add-config "
                          "max.message.bytes=%zu",
                          settings_brokers(cluster->settings), producer_topic->name,
                          MESSAGE_BYTES_MAX);
    }
    error_set(err, ERROR_TABLE, is_missing(code) ? "topic_missing" : "message_refused",
              "cannot write to topic \"%s\": %s", producer_topic->name, rd_kafka_err2str(code));
    return error_hint(err, is_missing(code)
                               ? "Check whether the topic was deleted, and start again."
                               : "Check the topic's settings: a compacted topic needs keys, and a "
                                 "broker may check timestamps or schemas.");
}

rd_kafka_resp_err_t producer_topic_produce(rd_kafka_t *producer, rd_kafka_topic_t *handle,
                                           const struct message *message, struct slice value,
                                           int flags, void *opaque)
{
    rd_kafka_headers_t *headers = rd_kafka_headers_new(message->header_count);
    for (size_t i = 0; i < message->header_count; i++) {
        const struct header *header = &message->headers[i];
        rd_kafka_header_add(headers, header->name.size ? header->name.data : "",
                            (ssize_t)header->name.size, header->value.data,
                            (ssize_t)header->value.size);
    }
    rd_kafka_resp_err_t code = rd_kafka_producev(
        producer, RD_KAFKA_V_RKT(handle), RD_KAFKA_V_PARTITION(message->partition),
        RD_KAFKA_V_KEY(message->key.data, message->key.size),
        RD_KAFKA_V_VALUE((void *)value.data, value.size), RD_KAFKA_V_HEADERS(headers),
        RD_KAFKA_V_MSGFLAGS(flags), RD_KAFKA_V_OPAQUE(opaque), RD_KAFKA_V_END);
    if (code)
        rd_kafka_headers_destroy(headers);
    return code;
}
