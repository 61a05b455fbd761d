/* fake_cluster.h: the inside of the fake, shared by its files. Tests include fake_kafka.h.
 *
 *   fake_kafka.c    time, chance, topics and their logs
 *   fake_group.c    the coordinators of groups and of transactions
 *   fake_client.c   broker.h
 *
 * Everything but the clients lives in the cluster's arena, so a pointer outlasts any deletion. */
#pragma once

#include "base/map.h"
#include "tests/simulation/fake_kafka.h"

struct fake_record {
    int64_t offset, timestamp_ms;
    int64_t cleaned_ms; /* When the cleaner first saw it, or -1. */
    struct slice key, value;
    struct header *headers;
    size_t header_count;
    const struct fake_producer *open; /* Whose open transaction it belongs to, or NULL. */
};

struct fake_offset {
    const struct fake_group *group;
    struct fake_partition *partition;
    struct partition_offset value;
};

struct fake_partition {
    struct fake_topic *topic;
    int32_t number;
    int64_t start, end;
    size_t open_count;
    LIST(struct fake_record *) records; /* Markers and aborted records are gaps. */
    LIST(struct fake_offset) committed; /* One for each group. */
};

struct fake_topic {
    const char *name;
    size_t id;
    enum topic_role role; /* Whose settings it has. */
    size_t message_bytes_max;
    LIST(struct fake_partition *) partitions;
};

struct fake_producer {
    int64_t epoch;
    bool open;
    int64_t opened_ms;
    LIST(struct fake_partition *) written;
    LIST(struct fake_offset) pending;
};

/* Lists of names and of partitions that are never changed once made. */
struct fake_names {
    const char **items;
    size_t count;
};

struct fake_assignment {
    struct partition_offset *partitions;
    size_t count;
    int64_t generation;
};

/* One incarnation of a static member: its address serves as the member id. */
struct fake_member {
    const char *identity;
    struct fake_names topics;
    bool present, replaced;
    bool silent; /* It has sent no heartbeat since `silent_ms`. */
    int64_t silent_ms;
    bool joined; /* It waits for the rebalance to end. */
    struct fake_assignment assignment;
    bool assignment_is_news;
};

struct fake_group {
    int64_t generation;
    bool rebalancing;
    int64_t rebalancing_ms;
    LIST(struct fake_member *) members; /* By identity. */
};

struct fake_kafka {
    struct fake_settings settings;
    uint64_t random;
    int64_t now_ms;
    size_t fault_count, traffic;
    struct arena arena;
    struct map topics, groups, producers; /* By name. A deleted topic is NULL. */
    LIST(struct fake_topic *) all_topics; /* Deleted ones too. */
};

/* With jitter, true once in `times`. */
bool fake_jitter(struct fake_kafka *cluster, uint64_t times);

/* These two return NULL for what does not exist. */
struct fake_topic *fake_find_topic(const struct fake_kafka *cluster, const char *name);
struct fake_partition *fake_find_partition(const struct fake_kafka *cluster, const char *topic,
                                           int32_t number);

struct fake_record *fake_copy_message(struct fake_kafka *cluster, const struct message *message);
int64_t fake_log_append(struct fake_partition *partition, struct fake_record *record);
int64_t fake_log_stable_end(const struct fake_partition *partition);
void fake_log_delete_before(struct fake_partition *partition, int64_t offset);

/* Finds or makes one. */
struct fake_group *fake_group_named(struct fake_kafka *cluster, const char *name);
struct fake_producer *fake_producer_named(struct fake_kafka *cluster, const char *name);

/* Joins as `member`, or as a new incarnation if that is NULL or was evicted. Returns the member. */
struct fake_member *fake_group_join(struct fake_kafka *cluster, struct fake_group *group,
                                    struct fake_member *member, const char *identity,
                                    struct fake_names topics);
void fake_group_remove(struct fake_kafka *cluster, struct fake_group *group,
                       struct fake_member *member);

/* Starts a rebalance of each group that subscribes to the topic. */
void fake_groups_notice(struct fake_kafka *cluster, const char *topic);

/* NULL if there is none. */
struct fake_offset *fake_find_committed(const struct fake_partition *partition,
                                        const struct fake_group *group);
bool fake_is_pending(const struct fake_kafka *cluster, const struct fake_partition *partition,
                     const struct fake_group *group);

/* These two begin a transaction if none is open. */
int64_t fake_transaction_write(struct fake_kafka *cluster, struct fake_producer *producer,
                               struct fake_partition *partition, struct fake_record *record);
void fake_transaction_add_offset(struct fake_kafka *cluster, struct fake_producer *producer,
                                 struct fake_offset offset);
void fake_transaction_end(struct fake_producer *producer, bool commit);

void fake_coordinators_expire(struct fake_kafka *cluster);
void fake_coordinators_free(struct fake_kafka *cluster);
