/* group.h: membership of the consumer group. broker.h has the contracts.
 *
 * The member is static, so a restart takes its old place without a rebalance. It tells librdkafka
 * to fetch nothing, whatever it is assigned. Zeroed but for `admin`, it has not joined. */
#pragma once

#include "connectors/kafka/admin.h"

struct group {
    struct admin *admin;
    rd_kafka_t *client;
    rd_kafka_queue_t *events;
    rd_kafka_topic_partition_list_t *subscription;

    /* The member and generation of the last assignment. Commits must use these and no later ones:
     * the broker does not check who owns a partition, so a stale batch would pass under those. */
    rd_kafka_consumer_group_metadata_t *generation;

    bool assigned;
    bool revoke_unanswered;
    bool may_have_inherited; /* The next assignment may be that of an earlier process. */
    int64_t woken_ms;

    struct arena assignment;
};

/* Starts to connect, so that a later group_join need not wait for that. */
bool group_connect(struct group *group, struct error *err);

bool group_join(struct group *group, const char *const *topics, size_t count, struct error *err);
bool group_poll(struct group *group, int timeout_ms, struct group_event *event, struct error *err);

/* Fails if the member can never join again, as when another process has taken its place. */
bool group_check(struct group *group, struct error *err);

/* Leaves the group, so that peers need not wait for the session to expire. */
void group_close(struct group *group);
