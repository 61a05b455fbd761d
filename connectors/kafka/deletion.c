#include "connectors/kafka/deletion.h"

#define DELETE_TIMEOUT_MS 20000

static bool refuse(const struct admin *admin, const char *topic, rd_kafka_resp_err_t code,
                   struct error *err)
{
    if (code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED)
        return client_forbidden(admin->cluster, topic, "Delete", err);
    if (client_may_pass(code))
        return client_fail(admin->cluster, code, "delete topics", err);
    error_set(err, ERROR_FATAL, "topic_not_deleted", "cannot delete topic \"%s\": %s", topic,
              rd_kafka_err2str(code));
    return error_hint(err, "Check the brokers' delete.topic.enable, and give the command again.");
}

bool deletion_ask(struct admin *admin, const char *topic, struct error *err)
{
    struct admin_request request =
        admin_begin(admin, RD_KAFKA_ADMIN_OP_DELETETOPICS, DELETE_TIMEOUT_MS);
    rd_kafka_DeleteTopic_t *deletion = rd_kafka_DeleteTopic_new(topic);
    rd_kafka_DeleteTopics(admin->client, &deletion, 1, request.options, request.replies);
    rd_kafka_DeleteTopic_destroy(deletion);
    rd_kafka_event_t *reply = admin_finish(admin, &request, "delete topics", err);
    if (!reply)
        return false;
    size_t count;
    const rd_kafka_topic_result_t **results = rd_kafka_DeleteTopics_result_topics(reply, &count);
    rd_kafka_resp_err_t code =
        count ? rd_kafka_topic_result_error(results[0]) : RD_KAFKA_RESP_ERR__BAD_MSG;
    rd_kafka_event_destroy(reply);
    return !code || code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART ||
           refuse(admin, topic, code, err);
}
