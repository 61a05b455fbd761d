/* fake_kafka.h: a Kafka cluster in memory, for simulations. One thread, and nothing ever waits:
 * all that happens follows from the seed and the calls, and time passes only when it is told to.
 *
 * It is as strict as Kafka and no stricter. A commit is checked for its producer's epoch and for
 * its member and generation, never for who owns a partition. A watch carries on into a recreated
 * topic. Compaction drops old tombstones without a sign. broker_contract.c holds both to the same
 * rules. */
#pragma once

#include "connectors/broker.h"

struct fake_kafka;

/* The calls of broker.h, and one step inside a commit. */
enum fake_step {
    FAKE_DESCRIBE,
    FAKE_LIST_TOPICS,
    FAKE_PREPARE_TOPICS,
    FAKE_QUERY_BOUNDS,
    FAKE_TRIM,
    FAKE_JOIN,
    FAKE_POLL_GROUP,
    FAKE_QUERY_COMMITTED,
    FAKE_LIST_MEMBERS,
    FAKE_WATCH,
    FAKE_UNWATCH,
    FAKE_POLL,
    FAKE_OPEN_PRODUCER_TOPIC,
    FAKE_SEND,
    FAKE_COMMIT,
    FAKE_END_TRANSACTION, /* The records are written and the offsets accepted. */
    FAKE_RESET,
    FAKE_APPEND,
    FAKE_CLOSE,
    FAKE_ANY_STEP,
};

/* How a call fails. The caller sees ERROR_RETRY in every case, except that a trim says nothing.
 * Polling, watching, opening, sending and closing cannot be made to fail. */
enum fake_fault {
    FAKE_NO_FAULT,
    FAKE_REJECTED, /* It has no effect, and a commit's transaction is aborted. */
    FAKE_NOT_DONE, /* It has no effect, and a commit's transaction stays open with its offsets. */
    FAKE_DONE,     /* It has its whole effect, but the answer is lost. */
};

/* These may be changed at any time. */
struct fake_settings {
    int64_t session_timeout_ms;     /* 10 seconds at first. */
    int64_t rebalance_timeout_ms;   /* 5 minutes, for a live member to join again. */
    int64_t transaction_timeout_ms; /* 10 seconds. */
    int64_t tombstone_retention_ms; /* 7 days. */

    /* On at first: polls come short or empty, news of the group comes late, sent messages reach the
     * log before the commit or only with it, and compaction stops part of the way. */
    bool jitter;
    unsigned faults_per_thousand; /* Of the calls that can fail. */
    bool no_generation_fence;     /* Offsets are accepted from anyone: a bug to be caught. */

    /* Called at the start of each step of a live client. It may use the cluster and other clients,
     * whose steps call it again, and may kill, stall or evict this one, but not close it. */
    void (*hook)(void *context, struct broker *client, enum fake_step step);
    void *hook_context;
};

struct fake_kafka *fake_kafka_new(uint64_t seed);
/* Every client must have been closed. */
void fake_kafka_free(struct fake_kafka *cluster);
struct fake_settings *fake_kafka_settings(struct fake_kafka *cluster);

/* The next of the cluster's random numbers, below `limit`. */
uint64_t fake_kafka_random(struct fake_kafka *cluster, uint64_t limit);

int64_t fake_kafka_now_ms(const struct fake_kafka *cluster);
/* Lets time pass, and expires sessions and transactions. */
void fake_kafka_advance(struct fake_kafka *cluster, int64_t duration_ms);

/* Clients. */

/* Clients of one group with the same identity are the same static member and producer. */
struct broker *fake_kafka_connect(struct fake_kafka *cluster, const char *group,
                                  const char *identity);

/* As kill -9: its session and transaction are left to expire. From now on, even inside the present
 * call, nothing that it does has any effect, and what can fail gives the ERROR_FATAL "killed".
 * Closing it only frees it. */
void fake_kafka_kill(struct broker *client);
bool fake_kafka_is_killed(const struct broker *client);

/* Stops or resumes its heartbeats. Its calls work all the same. */
void fake_kafka_stall(struct broker *client, bool stalled);

/* Ends its session now. It finds out only by poll_group or commit. */
void fake_kafka_evict(struct broker *client);

/* Fails its `nth` call from now (1 is the next) of that kind, or of any kind that can fail. This
 * replaces an earlier plan. */
void fake_kafka_fail(struct broker *client, enum fake_step step, unsigned nth,
                     enum fake_fault fault);

/* How many faults, planned or random, have happened so far. */
size_t fake_kafka_fault_count(const struct fake_kafka *cluster);

/* A count that rises with each message, delivery and event of a group. */
size_t fake_kafka_traffic(const struct fake_kafka *cluster);

/* Topics, behind the clients' backs. Except for the first, these need a topic that exists. */

/* With a broker's defaults: not compacted, expiring, and for messages of up to 1 MiB. */
void fake_kafka_create_topic(struct fake_kafka *cluster, const char *topic,
                             int32_t partition_count);
void fake_kafka_delete_topic(struct fake_kafka *cluster, const char *topic);
void fake_kafka_grow_topic(struct fake_kafka *cluster, const char *topic, int32_t partition_count);
void fake_kafka_limit_messages(struct fake_kafka *cluster, const char *topic, size_t bytes_max);

/* Deletes the records below `offset`, as retention does. */
void fake_kafka_expire(struct fake_kafka *cluster, const char *topic, int32_t partition,
                       int64_t offset);

/* Runs the cleaner over every changelog. A tombstone goes in a run that comes at least
 * tombstone_retention_ms after the first one that saw it. */
void fake_kafka_compact(struct fake_kafka *cluster);

/* Writes outside any transaction, and returns the offset. The message's producer topic is ignored.
 */
int64_t fake_kafka_produce(struct fake_kafka *cluster, const char *topic,
                           const struct message *message);

/* These take any topic. */

/* 0 if it does not exist. */
int32_t fake_kafka_partition_count(const struct fake_kafka *cluster, const char *topic);

/* NO_OFFSET if the partition does not exist. */
int64_t fake_kafka_bound(const struct fake_kafka *cluster, const char *topic, int32_t partition,
                         enum bound bound);

/* Gives the first record from `*offset` on that a read_committed reader can see, and moves
 * `*offset` past it. The record lives as long as the cluster. */
bool fake_kafka_read(const struct fake_kafka *cluster, const char *topic, int32_t partition,
                     int64_t *offset, struct record *record);

/* The group's committed offset, or NO_OFFSET. It does not wait for open transactions. */
int64_t fake_kafka_committed(const struct fake_kafka *cluster, const char *group, const char *topic,
                             int32_t partition);
