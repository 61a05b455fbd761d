/* admin.h: questions about topics, and trimming. broker.h has the contracts. */
#pragma once

#include "connectors/kafka/client.h"

struct admin {
    struct cluster *cluster;
    rd_kafka_t *client;
    rd_kafka_queue_t *trim_replies;
    size_t trims_in_flight;
    bool unanswered; /* The last request timed out. */
};

/* Returns once a broker has answered. Close it even if this fails. */
bool admin_open(struct admin *admin, struct cluster *cluster, struct error *err);
void admin_close(struct admin *admin);

bool admin_describe(struct admin *admin, struct topic_info *topics, size_t count,
                    struct error *err);
bool admin_list_topics(struct admin *admin, struct arena *arena, const char ***names, size_t *count,
                       struct error *err);
bool admin_query_bounds(struct admin *admin, enum bound bound, struct partition_offset *partitions,
                        size_t count, struct error *err);
void admin_trim(struct admin *admin, const struct partition_offset *partitions, size_t count);

/* Looks among distinct topics for one that is missing or that we may not write. Returns its index,
 * with Kafka's code for the reason, or `count` if there is none or no answer. */
size_t admin_find_unwritable(struct admin *admin, const char **names, size_t count,
                             rd_kafka_resp_err_t *reason);

/* One request: begin it, pass `options` and `replies` to librdkafka, and finish it. */
struct admin_request {
    rd_kafka_AdminOptions_t *options;
    rd_kafka_queue_t *replies;
    int timeout_ms;
};

struct admin_request admin_begin(struct admin *admin, rd_kafka_admin_op_t operation,
                                 int timeout_ms);

/* Returns the reply for the caller to destroy, or NULL if the request failed as a whole. */
rd_kafka_event_t *admin_finish(struct admin *admin, struct admin_request *request,
                               const char *action, struct error *err);
