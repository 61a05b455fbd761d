/* Joins the clients that client.h lists into one broker. */
#include "connectors/kafka/kafka.h"

#include <stdlib.h>

#include "connectors/kafka/appender.h"
#include "connectors/kafka/deletion.h"
#include "connectors/kafka/group.h"
#include "connectors/kafka/members.h"
#include "connectors/kafka/reader.h"
#include "connectors/kafka/topics.h"
#include "connectors/kafka/writer.h"

struct kafka {
    struct broker broker;
    struct arena names;
    struct cluster cluster;
    struct admin admin;
    struct group group;
    struct kafka_reader reader;
    struct kafka_writer writer;
    struct appender appender;
};

static struct kafka *kafka_of(struct broker *broker)
{
    return (struct kafka *)broker;
}

static bool kafka_describe(struct broker *broker, struct topic_info *topics, size_t count,
                           struct error *err)
{
    return admin_describe(&kafka_of(broker)->admin, topics, count, err);
}

static bool kafka_list_topics(struct broker *broker, struct arena *arena, const char ***names,
                              size_t *count, struct error *err)
{
    return admin_list_topics(&kafka_of(broker)->admin, arena, names, count, err);
}

static bool kafka_prepare_topics(struct broker *broker, struct topic_spec *specs, size_t count,
                                 struct error *err)
{
    return topics_prepare(&kafka_of(broker)->admin, specs, count, err);
}

static bool kafka_query_bounds(struct broker *broker, enum bound bound,
                               struct partition_offset *partitions, size_t count, struct error *err)
{
    return admin_query_bounds(&kafka_of(broker)->admin, bound, partitions, count, err);
}

static void kafka_trim(struct broker *broker, const struct partition_offset *partitions,
                       size_t count)
{
    admin_trim(&kafka_of(broker)->admin, partitions, count);
}

bool kafka_delete_topic(struct broker *broker, const char *topic, struct error *err)
{
    return deletion_ask(&kafka_of(broker)->admin, topic, err);
}

static bool kafka_join(struct broker *broker, const char *const *topics, size_t count,
                       struct error *err)
{
    struct kafka *kafka = kafka_of(broker);
    /* The consumers find their coordinator while the producer starts. */
    return group_connect(&kafka->group, err) && reader_connect(&kafka->reader, err) &&
           writer_start(&kafka->writer, err) && group_join(&kafka->group, topics, count, err);
}

static bool kafka_poll_group(struct broker *broker, int timeout_ms, struct group_event *event,
                             struct error *err)
{
    return group_poll(&kafka_of(broker)->group, timeout_ms, event, err);
}

static bool kafka_list_members(struct broker *broker, struct arena *arena,
                               struct group_member **members, size_t *count, struct error *err)
{
    return members_list(&kafka_of(broker)->admin, arena, members, count, err);
}

bool kafka_list_owners(struct broker *broker, struct arena *arena, struct partition_owner **owners,
                       size_t *count, struct error *err)
{
    return members_list_owners(&kafka_of(broker)->admin, arena, owners, count, err);
}

const char *kafka_process_name(const struct kafka_settings *settings,
                               const struct kafka_member *member, struct arena *arena)
{
    char *name = settings_member_name(settings, member);
    const char *process = members_process_name(name, arena);
    free(name);
    return process;
}

int kafka_transaction_timeout_ms(const struct kafka_settings *settings)
{
    return settings_transaction_timeout_ms(settings);
}

static bool kafka_query_committed(struct broker *broker, struct partition_offset *partitions,
                                  size_t count, struct error *err)
{
    return reader_query_committed(&kafka_of(broker)->reader, partitions, count, err);
}

static bool kafka_watch(struct broker *broker, const char *topic, int32_t partition, int64_t offset,
                        void *tag, struct error *err)
{
    return reader_watch(&kafka_of(broker)->reader, topic, partition, offset, tag, err);
}

static void kafka_unwatch(struct broker *broker, const char *topic, int32_t partition)
{
    reader_unwatch(&kafka_of(broker)->reader, topic, partition);
}

static bool kafka_poll(struct broker *broker, int timeout_ms, struct delivery *deliveries,
                       size_t capacity, size_t *count, struct error *err)
{
    writer_hand_over(&kafka_of(broker)->writer);
    return reader_poll(&kafka_of(broker)->reader, timeout_ms, deliveries, capacity, count, err);
}

static struct producer_topic *kafka_open_producer_topic(struct broker *broker, const char *topic,
                                                        enum topic_role role)
{
    /* Only a head start: an append connects for itself, and reports any failure. */
    struct error ignored;
    if (role == TOPIC_CONTROL)
        appender_connect(&kafka_of(broker)->appender, &ignored);
    return writer_open_producer_topic(&kafka_of(broker)->writer, topic);
}

static void kafka_send(struct broker *broker, const struct message *message)
{
    writer_send(&kafka_of(broker)->writer, message);
}

static bool kafka_commit(struct broker *broker, const struct partition_offset *offsets,
                         size_t count, struct producer_topic **refused, struct error *err)
{
    struct kafka *kafka = kafka_of(broker);
    return writer_commit(&kafka->writer, kafka->group.generation, offsets, count, refused, err);
}

static bool kafka_reset(struct broker *broker, struct error *err)
{
    /* A member that was replaced must not fence the producer of its replacement. */
    return group_check(&kafka_of(broker)->group, err) &&
           writer_reset(&kafka_of(broker)->writer, err);
}

static bool kafka_append(struct broker *broker, const struct message *message, struct error *err)
{
    return appender_append(&kafka_of(broker)->appender, message, err);
}

static void kafka_close(struct broker *broker)
{
    struct kafka *kafka = kafka_of(broker);
    writer_close(&kafka->writer);
    group_close(&kafka->group);
    reader_close(&kafka->reader);
    appender_close(&kafka->appender);
    admin_close(&kafka->admin);
    pthread_mutex_destroy(&kafka->cluster.lock);
    arena_free(&kafka->names);
    free(kafka);
}

static const struct broker_calls calls = {
    .describe = kafka_describe,
    .list_topics = kafka_list_topics,
    .prepare_topics = kafka_prepare_topics,
    .query_bounds = kafka_query_bounds,
    .trim = kafka_trim,
    .join = kafka_join,
    .poll_group = kafka_poll_group,
    .query_committed = kafka_query_committed,
    .list_members = kafka_list_members,
    .watch = kafka_watch,
    .unwatch = kafka_unwatch,
    .poll = kafka_poll,
    .open_producer_topic = kafka_open_producer_topic,
    .send = kafka_send,
    .commit = kafka_commit,
    .reset = kafka_reset,
    .append = kafka_append,
    .close = kafka_close,
};

struct broker *kafka_open(const struct kafka_settings *settings, const struct kafka_member *member,
                          struct error *err)
{
    if (!settings_suit_member(settings, member, err))
        return NULL;
    struct kafka *kafka = memory_zeroed(1, sizeof *kafka);
    kafka->broker.calls = &calls;
    struct cluster *cluster = &kafka->cluster;
    cluster->settings = settings;
    cluster->member = *member;
    cluster->member.group = arena_text(&kafka->names, slice_of(member->group));
    if (member->identity)
        cluster->member.identity = arena_text(&kafka->names, slice_of(member->identity));
    pthread_mutex_init(&cluster->lock, NULL);
    kafka->group.admin = kafka->reader.admin = kafka->writer.admin = &kafka->admin;
    kafka->appender.cluster = cluster;
    if (admin_open(&kafka->admin, cluster, err))
        return &kafka->broker;
    kafka_close(&kafka->broker);
    return NULL;
}

const char *kafka_library_version(void)
{
    return rd_kafka_version_str();
}
