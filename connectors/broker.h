/* broker.h: what the runtime needs of Kafka. It carries opaque bytes, and knows nothing of tables.
 *
 * connectors/kafka/ implements it on librdkafka, the simulation on a fake, and a dry run wraps
 * either. One thread at a time. Belonging to the group and reading partitions are separate: the
 * group says which partitions are ours, and the caller watches whatever follows from that.
 *
 * A call that fails for a reason that may pass (a time-out, a broker or leader that is away) gives
 * ERROR_RETRY within a few seconds. Anything else is ERROR_TABLE where it concerns one topic, and
 * otherwise ERROR_FATAL; a refusal for lack of rights names the ACL. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "schemas/record/record.h"

#define NO_OFFSET (-1)
#define TOPIC_ID_SIZE 40

struct topic_info {
    const char *name;
    int32_t partition_count; /* 0 if the topic does not exist. */
    char
        id[TOPIC_ID_SIZE]; /* Text that differs for a recreated topic; "" if the broker has none. */
    bool forbidden;        /* We may not describe it. */
};

/* Each kind of topic that we write has its own settings. All take our largest record. */
enum topic_role {
    TOPIC_FEED,         /* The broker's defaults. Any partition count will do if it exists. */
    TOPIC_UPSERTS,      /* A feed of rows and tombstones: compacted. */
    TOPIC_DEAD_LETTERS, /* As a feed, but kept for ever. */
    TOPIC_CHANGELOG,    /* Compacted, and never deleted by age or size. */
    TOPIC_INBOX,        /* Neither compacted nor deleted by age or size: we trim it. */
    TOPIC_CONTROL,      /* As an inbox, and never trimmed. */
};

static inline bool topic_role_is_feed(enum topic_role role)
{
    return role == TOPIC_FEED || role == TOPIC_UPSERTS;
}

struct topic_spec {
    struct topic_info info; /* In: the name and the partitions needed. Out: what there is. */
    enum topic_role role;
    bool may_create;                /* If not, a missing topic is left so, with 0 partitions. */
    bool may_grow;                  /* Add partitions if it has too few. */
    int64_t tombstone_retention_ms; /* Out, for a changelog: its delete.retention.ms. */
    struct error problem;           /* Out: an ERROR_TABLE if this topic is unusable. */
};

struct partition_offset {
    const char *topic;
    int32_t partition;
    int64_t offset;
    char note[16]; /* A committed offset's metadata: terminated text. */
};

enum bound {
    BOUND_OLDEST,
    BOUND_STABLE, /* The end for a read_committed reader. */
    BOUND_NEWEST, /* The high watermark, beyond open transactions. */
    /* Each offset goes in as a time in milliseconds, and comes out as that of the first record
     * which is not older; or as NO_OFFSET if there is none below the stable end. */
    BOUND_TIME,
};

struct group_event {
    enum {
        GROUP_QUIET,
        GROUP_ASSIGNED, /* Always the whole assignment, and only after GROUP_REVOKED or a join. */
        GROUP_REVOKED,  /* All of it, whether given up in good order or lost. */
    } kind;
    const struct partition_offset *partitions; /* Valid until the next poll_group. */
    size_t count;
};

struct partition_owner {
    const char *topic;
    int32_t partition;
    const char *process; /* As kafka_process_name gives it there. */
};

struct group_member {
    const char *name; /* Its group.instance.id, or else its client.id. */
    const char *host;
    bool ours; /* It has this client's identity, with any thread number. */
};

struct delivery {
    enum {
        DELIVERY_RECORD,
        DELIVERY_END,  /* Nothing more is readable now. `record.offset` is the next to come. */
        DELIVERY_GONE, /* The watched offset or the topic no longer exists, or we may not read it.
                          Nothing follows. */
    } kind;
    void *tag; /* As given to watch. */
    struct record record;
};

/* A topic that we write, from open_producer_topic. The broker owns it, and it lives as long. */
struct producer_topic;

struct message {
    struct producer_topic *producer_topic;
    int32_t partition;
    struct slice key, value; /* `data` is NULL for Kafka's null. */
    const struct header *headers;
    size_t header_count;
    /* If not NULL, it gets the message's offset by the time a commit succeeds. Any call may write
     * there until that commit, a reset or the close. */
    int64_t *offset;
};

struct broker {
    const struct broker_calls *calls;
};

struct broker_calls {
    /* Topics. */

    /* Fills in each one by its name. It creates nothing, whatever the broker's settings. */
    bool (*describe)(struct broker *broker, struct topic_info *topics, size_t count,
                     struct error *err);
    /* The names of all topics, sorted, in `arena`. */
    bool (*list_topics)(struct broker *broker, struct arena *arena, const char ***names,
                        size_t *count, struct error *err);
    /* Creates the missing ones with the broker's default replication, and checks the others against
     * their roles; all in a few requests, however many there are. A `problem` gives the
     * kafka-topics, kafka-configs or kafka-acls commands that mend it. */
    bool (*prepare_topics)(struct broker *broker, struct topic_spec *specs, size_t count,
                           struct error *err);
    /* Fills in each offset, in one request a broker. NO_OFFSET where the topic does not exist. */
    bool (*query_bounds)(struct broker *broker, enum bound bound,
                         struct partition_offset *partitions, size_t count, struct error *err);
    /* Asks that the records below each offset be deleted. Best effort, and it does not wait. */
    void (*trim)(struct broker *broker, const struct partition_offset *partitions, size_t count);

    /* The group. */

    /* Joins, or changes the subscription. The first call also fences any earlier producer of this
     * member. Partitions are dealt out one by one, so one-partition topics spread. */
    bool (*join)(struct broker *broker, const char *const *topics, size_t count, struct error *err);
    /* Gives the next event, waiting up to `timeout_ms`. The rebalance that a GROUP_REVOKED belongs
     * to goes on only at the next call, so the caller can still commit in between. */
    bool (*poll_group)(struct broker *broker, int timeout_ms, struct group_event *event,
                       struct error *err);
    /* Fills in the group's committed offsets (or NO_OFFSET) and notes; it needs no join. Gives
     * ERROR_RETRY, within about a second, while an open transaction holds any of them. */
    bool (*query_committed)(struct broker *broker, struct partition_offset *partitions,
                            size_t count, struct error *err);
    /* The members, by name, in `arena`. It needs no join, and disturbs nobody. One that closed has
     * left; one that was killed is listed until its session times out. */
    bool (*list_members)(struct broker *broker, struct arena *arena, struct group_member **members,
                         size_t *count, struct error *err);

    /* Reading, always read_committed. */

    /* Starts to deliver a partition from `offset`. It must not be watched already. */
    bool (*watch)(struct broker *broker, const char *topic, int32_t partition, int64_t offset,
                  void *tag, struct error *err);
    /* No later poll delivers anything of this watch. */
    void (*unwatch)(struct broker *broker, const char *topic, int32_t partition);
    /* Returns what is ready, waiting up to `timeout_ms` only while nothing is. Each watch's offsets
     * only rise. Deliveries are valid until the next poll, even if unwatched meanwhile. */
    bool (*poll)(struct broker *broker, int timeout_ms, struct delivery *deliveries,
                 size_t capacity, size_t *count, struct error *err);

    /* Writing. */

    struct producer_topic *(*open_producer_topic)(struct broker *broker, const char *topic,
                                                  enum topic_role role);
    /* Copies the message into the open transaction, beginning one if need be. Order is kept within
     * a partition. A failure is remembered, and fails the commit. */
    void (*send)(struct broker *broker, const struct message *message);
    /* Commits what was sent together with these offsets (at least one), as the member and
     * generation that the last GROUP_ASSIGNED came with. On false the transaction may or may not
     * have been committed; the caller drops its memory and calls reset. A message that a topic
     * refuses gives ERROR_TABLE, and `*refused` is then its producer topic. */
    bool (*commit)(struct broker *broker, const struct partition_offset *offsets, size_t count,
                   struct producer_topic **refused, struct error *err);
    /* Ends any open or doubtful transaction for good, by making a new producer. */
    bool (*reset)(struct broker *broker, struct error *err);
    /* Writes one message at once, outside any transaction, and waits for its offset. */
    bool (*append)(struct broker *broker, const struct message *message, struct error *err);

    /* Aborts any open transaction, leaves the group, and frees everything, in bounded time. */
    void (*close)(struct broker *broker);
};
