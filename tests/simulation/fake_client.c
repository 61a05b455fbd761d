#include "base/text.h"
#include "tests/simulation/fake_cluster.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

#define MESSAGE_BYTES_MAX (64 * MIB)

struct producer_topic {
    const char *name;
};

struct unsent {
    struct producer_topic *producer_topic;
    int32_t partition;
    struct fake_record *record;
    int64_t *offset;
};

struct watch {
    const char *topic;
    int32_t partition;
    int64_t position, announced_end;
    void *tag;
    bool gone;
};

struct client {
    struct broker broker;
    struct fake_kafka *cluster;
    const char *identity;
    bool killed, stalled;
    struct {
        enum fake_step step;
        unsigned countdown;
        enum fake_fault fault;
    } plan;

    struct fake_group *group;
    struct fake_member *member; /* NULL before the first join. */
    struct fake_names topics;
    bool assigned, must_rejoin;
    /* What the last GROUP_ASSIGNED came with. */
    const struct fake_member *assigned_member;
    int64_t assigned_generation;

    struct fake_producer *producer;
    int64_t epoch; /* 0 while it has no producer. */
    struct map producer_topics;
    LIST(struct unsent) unsent;
    struct error failure; /* It stands until a reset. */
    struct producer_topic *refused;

    LIST(struct watch) watches;
};

static struct client *client_of(struct broker *broker)
{
    return (struct client *)broker;
}

/* Returns whether the client is still alive after the hook. */
static bool enter(struct client *client, enum fake_step step)
{
    const struct fake_settings *settings = &client->cluster->settings;
    if (!client->killed && settings->hook)
        settings->hook(settings->hook_context, &client->broker, step);
    return !client->killed;
}

static enum fake_fault draw_fault(struct client *client, enum fake_step step)
{
    struct fake_kafka *cluster = client->cluster;
    enum fake_fault fault = FAKE_NO_FAULT;
    bool counts = client->plan.step == step || client->plan.step == FAKE_ANY_STEP;
    if (client->plan.countdown && counts && --client->plan.countdown == 0)
        fault = client->plan.fault;
    else if (cluster->settings.faults_per_thousand &&
             fake_kafka_random(cluster, 1000) < cluster->settings.faults_per_thousand)
        fault = FAKE_REJECTED + fake_kafka_random(cluster, FAKE_DONE);
    cluster->fault_count += fault != FAKE_NO_FAULT;
    return fault;
}

static bool fail_killed(struct error *err)
{
    return error_set(err, ERROR_FATAL, "killed", "the process was killed");
}

static bool fail_retry(const char *reason, struct error *err)
{
    return error_set(err, ERROR_RETRY, "kafka_unavailable", "%s", reason);
}

/* Returns whether the call is to have its effect. It then ends with `answer`. */
static bool begin_call(struct client *client, enum fake_step step, enum fake_fault *fault,
                       struct error *err)
{
    if (!enter(client, step))
        return fail_killed(err);
    *fault = draw_fault(client, step);
    return *fault == FAKE_NO_FAULT || *fault == FAKE_DONE || fail_retry("no broker answered", err);
}

static bool answer(enum fake_fault fault, struct error *err)
{
    return fault == FAKE_NO_FAULT || fail_retry("the answer was lost", err);
}

/* For a call that has no effect to lose. */
static bool begin_query(struct client *client, enum fake_step step, struct error *err)
{
    enum fake_fault fault = FAKE_NO_FAULT;
    return begin_call(client, step, &fault, err) && answer(fault, err);
}

static void describe(const struct fake_kafka *cluster, struct topic_info *info)
{
    const struct fake_topic *topic = fake_find_topic(cluster, info->name);
    *info = (struct topic_info){.name = info->name};
    if (topic) {
        info->partition_count = (int32_t)topic->partitions.count;
        snprintf(info->id, sizeof info->id, "%032zx", topic->id);
    }
}

static bool client_describe(struct broker *broker, struct topic_info *topics, size_t count,
                            struct error *err)
{
    if (!begin_query(client_of(broker), FAKE_DESCRIBE, err))
        return false;
    for (size_t i = 0; i < count; i++)
        describe(client_of(broker)->cluster, &topics[i]);
    return true;
}

static bool client_list_topics(struct broker *broker, struct arena *arena, const char ***names,
                               size_t *count, struct error *err)
{
    if (!begin_query(client_of(broker), FAKE_LIST_TOPICS, err))
        return false;
    const struct map *topics = &client_of(broker)->cluster->topics;
    size_t cursor = 0;
    *names = arena_zeroed(arena, topics->count, sizeof **names);
    *count = 0;
    for (const struct map_item *item; (item = map_next(topics, &cursor));)
        if (item->value)
            (*names)[(*count)++] = arena_text(arena, item->key);
    qsort(*names, *count, sizeof **names, text_compare_pointed);
    return true;
}

static void prepare(struct fake_kafka *cluster, struct topic_spec *spec)
{
    const char *name = spec->info.name;
    int32_t needed = spec->role == TOPIC_CONTROL ? 1 : MAX(spec->info.partition_count, 1);
    spec->problem.class = ERROR_NONE;
    spec->tombstone_retention_ms = 0;
    if (!fake_find_topic(cluster, name) && spec->may_create) {
        fake_kafka_create_topic(cluster, name, needed);
        fake_kafka_limit_messages(cluster, name, MESSAGE_BYTES_MAX);
        fake_find_topic(cluster, name)->role = spec->role;
    }
    const struct fake_topic *topic = fake_find_topic(cluster, name);
    bool is_checked = topic && !topic_role_is_feed(spec->role) && spec->role != TOPIC_DEAD_LETTERS;
    if (is_checked && spec->may_grow && topic->partitions.count < (size_t)needed)
        fake_kafka_grow_topic(cluster, name, needed);
    describe(cluster, &spec->info);
    if (!is_checked)
        return;

    int32_t count = spec->info.partition_count;
    bool compacts = topic->role == TOPIC_CHANGELOG;
    if (count < needed || (spec->role == TOPIC_CONTROL && count > 1))
        error_set(&spec->problem, ERROR_TABLE, "topic_partitions",
                  "topic \"%s\" has %d partitions, and needs %d", name, count, needed);
    else if (topic->role == TOPIC_FEED || compacts != (spec->role == TOPIC_CHANGELOG))
        error_set(&spec->problem, ERROR_TABLE, "topic_settings",
                  "topic \"%s\" could lose records that are still needed", name);
    else if (compacts)
        spec->tombstone_retention_ms = cluster->settings.tombstone_retention_ms;
}

static bool client_prepare_topics(struct broker *broker, struct topic_spec *specs, size_t count,
                                  struct error *err)
{
    enum fake_fault fault = FAKE_NO_FAULT;
    if (!begin_call(client_of(broker), FAKE_PREPARE_TOPICS, &fault, err))
        return false;
    for (size_t i = 0; i < count; i++) {
        struct topic_spec unanswered = specs[i];
        prepare(client_of(broker)->cluster, fault ? &unanswered : &specs[i]);
    }
    return answer(fault, err);
}

static int64_t offset_at_time(const struct fake_kafka *cluster, const struct partition_offset *at)
{
    struct record record;
    int64_t offset = fake_kafka_bound(cluster, at->topic, at->partition, BOUND_OLDEST);
    while (offset != NO_OFFSET &&
           fake_kafka_read(cluster, at->topic, at->partition, &offset, &record))
        if (record.timestamp_ms >= at->offset)
            return record.offset;
    return NO_OFFSET;
}

static bool client_query_bounds(struct broker *broker, enum bound bound,
                                struct partition_offset *partitions, size_t count,
                                struct error *err)
{
    if (!begin_query(client_of(broker), FAKE_QUERY_BOUNDS, err))
        return false;
    for (struct partition_offset *at = partitions; at < partitions + count; at++)
        at->offset = bound == BOUND_TIME ? offset_at_time(client_of(broker)->cluster, at)
                                         : fake_kafka_bound(client_of(broker)->cluster, at->topic,
                                                            at->partition, bound);
    return true;
}

static void client_trim(struct broker *broker, const struct partition_offset *partitions,
                        size_t count)
{
    enum fake_fault fault;
    struct error ignored;
    if (!begin_call(client_of(broker), FAKE_TRIM, &fault, &ignored))
        return;
    for (const struct partition_offset *at = partitions; at < partitions + count; at++) {
        struct fake_partition *partition =
            fake_find_partition(client_of(broker)->cluster, at->topic, at->partition);
        if (partition && partition->topic->role != TOPIC_CHANGELOG)
            fake_log_delete_before(partition, at->offset);
    }
}

static bool check_not_replaced(const struct client *client, struct error *err)
{
    return !client->member || !client->member->replaced ||
           error_set(err, ERROR_FATAL, "member_replaced",
                     "another process has taken this one's place in the group");
}

static void start_producer(struct client *client)
{
    fake_transaction_end(client->producer, false);
    client->epoch = ++client->producer->epoch;
}

static void rejoin(struct client *client)
{
    client->member = fake_group_join(client->cluster, client->group, client->member,
                                     client->identity, client->topics);
    client->must_rejoin = false;
    fake_kafka_stall(&client->broker, client->stalled);
}

static bool client_join(struct broker *broker, const char *const *topics, size_t count,
                        struct error *err)
{
    struct client *client = client_of(broker);
    if (!begin_query(client, FAKE_JOIN, err) || !check_not_replaced(client, err))
        return false;
    if (!client->epoch)
        start_producer(client);
    struct arena *arena = &client->cluster->arena;
    client->topics = (struct fake_names){arena_zeroed(arena, count, sizeof *topics), count};
    for (size_t i = 0; i < count; i++)
        client->topics.items[i] = arena_text(arena, slice_of(topics[i]));
    if (client->member)
        client->must_rejoin = true;
    else
        rejoin(client);
    return true;
}

static bool client_poll_group(struct broker *broker, int timeout_ms, struct group_event *event,
                              struct error *err)
{
    (void)timeout_ms;
    struct client *client = client_of(broker);
    *event = (struct group_event){.kind = GROUP_QUIET};
    if (!enter(client, FAKE_POLL_GROUP))
        return fail_killed(err);
    if (!check_not_replaced(client, err))
        return false;
    if (!client->member)
        return true;

    bool waiting = client->member->assignment_is_news ||
                   (client->member->present && client->member->joined && !client->must_rejoin);
    if (!client->assigned && !waiting)
        rejoin(client);
    if (fake_jitter(client->cluster, 3))
        return true;
    struct fake_member *member = client->member;
    if (client->assigned) {
        if (client->must_rejoin || !member->present || client->group->rebalancing) {
            event->kind = GROUP_REVOKED;
            client->assigned = false;
        }
    } else if (member->assignment_is_news) {
        /* It may be out of date already, as when the member has since been evicted. */
        *event = (struct group_event){GROUP_ASSIGNED, member->assignment.partitions,
                                      member->assignment.count};
        member->assignment_is_news = false;
        client->assigned = true;
        client->assigned_member = member;
        client->assigned_generation = member->assignment.generation;
    }
    client->cluster->traffic += event->kind != GROUP_QUIET;
    return true;
}

static bool client_list_members(struct broker *broker, struct arena *arena,
                                struct group_member **members, size_t *count, struct error *err)
{
    struct client *client = client_of(broker);
    if (!begin_query(client, FAKE_LIST_MEMBERS, err))
        return false;
    *count = client->group->members.count;
    *members = arena_zeroed(arena, *count, sizeof **members);
    for (size_t i = 0; i < *count; i++) {
        const char *identity = client->group->members.items[i]->identity;
        (*members)[i] = (struct group_member){arena_text(arena, slice_of(identity)), "127.0.0.1",
                                              strcmp(identity, client->identity) == 0};
    }
    return true;
}

static bool client_query_committed(struct broker *broker, struct partition_offset *partitions,
                                   size_t count, struct error *err)
{
    struct client *client = client_of(broker);
    if (!begin_query(client, FAKE_QUERY_COMMITTED, err))
        return false;
    for (struct partition_offset *at = partitions; at < partitions + count; at++) {
        const struct fake_partition *partition =
            fake_find_partition(client->cluster, at->topic, at->partition);
        if (partition && fake_is_pending(client->cluster, partition, client->group))
            return fail_retry("an open transaction holds the offsets", err);
        const struct fake_offset *committed =
            partition ? fake_find_committed(partition, client->group) : NULL;
        at->offset = committed ? committed->value.offset : NO_OFFSET;
        snprintf(at->note, sizeof at->note, "%s", committed ? committed->value.note : "");
    }
    return true;
}

static struct watch *find_watch(struct client *client, const char *topic, int32_t partition)
{
    for (size_t i = 0; i < client->watches.count; i++) {
        struct watch *watch = &client->watches.items[i];
        if (watch->partition == partition && strcmp(watch->topic, topic) == 0)
            return watch;
    }
    return NULL;
}

static bool client_watch(struct broker *broker, const char *topic, int32_t partition,
                         int64_t offset, void *tag, struct error *err)
{
    struct client *client = client_of(broker);
    if (!enter(client, FAKE_WATCH))
        return fail_killed(err);
    struct watch *earlier = find_watch(client, topic, partition);
    assert(offset >= 0 && (!earlier || earlier->gone));
    struct watch watch = {arena_text(&client->cluster->arena, slice_of(topic)),
                          partition,
                          offset,
                          NO_OFFSET,
                          tag,
                          false};
    if (earlier)
        *earlier = watch;
    else
        LIST_PUSH(client->watches, watch);
    return true;
}

static void client_unwatch(struct broker *broker, const char *topic, int32_t partition)
{
    struct client *client = client_of(broker);
    enter(client, FAKE_UNWATCH);
    struct watch *watch = find_watch(client, topic, partition);
    if (watch)
        *watch = client->watches.items[--client->watches.count];
}

/* Returns the partition if it takes the record. */
static struct fake_partition *accept_record(const struct fake_kafka *cluster, const char *topic,
                                            int32_t number, const struct fake_record *record,
                                            struct error *err)
{
    struct fake_partition *partition = fake_find_partition(cluster, topic, number);
    if (!partition)
        error_set(err, ERROR_TABLE, "topic_missing", "cannot write to topic \"%s\"", topic);
    else if (record->key.size + record->value.size > partition->topic->message_bytes_max)
        error_set(err, ERROR_TABLE, "message_too_large", "a message is too large for topic \"%s\"",
                  topic);
    else if (partition->topic->role == TOPIC_CHANGELOG && !record->key.data)
        error_set(err, ERROR_TABLE, "message_refused", "topic \"%s\" needs keys", topic);
    else
        return partition;
    return NULL;
}

/* Returns whether the transaction can still be committed. */
static bool check_transaction(struct client *client)
{
    if (!client->failure.class && (!client->epoch || client->epoch != client->producer->epoch))
        fail_retry("the producer is fenced", &client->failure);
    return !client->failure.class;
}

static bool flush(struct client *client)
{
    for (size_t i = 0; i < client->unsent.count && check_transaction(client); i++) {
        const struct unsent *unsent = &client->unsent.items[i];
        struct fake_partition *partition =
            accept_record(client->cluster, unsent->producer_topic->name, unsent->partition,
                          unsent->record, &client->failure);
        if (!partition) {
            client->refused = unsent->producer_topic;
            break;
        }
        int64_t offset =
            fake_transaction_write(client->cluster, client->producer, partition, unsent->record);
        if (unsent->offset)
            *unsent->offset = offset;
    }
    client->unsent.count = 0;
    return !client->failure.class;
}

/* Gives the watch's next delivery, if there is one. */
static bool deliver(const struct fake_kafka *cluster, struct watch *watch,
                    struct delivery *delivery)
{
    const struct fake_partition *log = fake_find_partition(cluster, watch->topic, watch->partition);
    *delivery = (struct delivery){
        .kind = DELIVERY_GONE,
        .tag = watch->tag,
        .record = {.timestamp_ms = NO_TIMESTAMP,
                   .source = watch->topic,
                   .partition = watch->partition,
                   .offset = watch->position},
    };
    if (watch->gone)
        return false;
    watch->gone = !log || watch->position < log->start || watch->position > log->end;
    if (watch->gone)
        return true;
    delivery->kind = DELIVERY_RECORD;
    if (fake_kafka_read(cluster, watch->topic, watch->partition, &watch->position,
                        &delivery->record))
        return true;
    int64_t end = fake_log_stable_end(log);
    if (end < watch->position || end == watch->announced_end)
        return false;
    delivery->kind = DELIVERY_END;
    delivery->record.offset = watch->position = watch->announced_end = end;
    return true;
}

static bool client_poll(struct broker *broker, int timeout_ms, struct delivery *deliveries,
                        size_t capacity, size_t *count, struct error *err)
{
    (void)timeout_ms;
    struct client *client = client_of(broker);
    struct fake_kafka *cluster = client->cluster;
    *count = 0;
    if (!enter(client, FAKE_POLL))
        return fail_killed(err);
    if (!fake_jitter(cluster, 2))
        flush(client);
    size_t watch_count = client->watches.count;
    size_t first = cluster->settings.jitter ? fake_kafka_random(cluster, watch_count + 1) : 0;
    for (size_t i = 0; i < watch_count; i++) {
        struct watch *watch = &client->watches.items[(first + i) % watch_count];
        size_t limit = fake_jitter(cluster, 2) ? *count + fake_kafka_random(cluster, 4) : capacity;
        while (*count < MIN(limit, capacity) && deliver(cluster, watch, &deliveries[*count]))
            ++*count;
    }
    cluster->traffic += *count;
    return true;
}

static struct producer_topic *client_open_producer_topic(struct broker *broker, const char *topic,
                                                         enum topic_role role)
{
    (void)role;
    struct client *client = client_of(broker);
    enter(client, FAKE_OPEN_PRODUCER_TOPIC);
    struct map_item *item = map_place(&client->producer_topics, slice_of(topic));
    if (!item->value) {
        struct producer_topic *producer_topic =
            arena_alloc(&client->cluster->arena, sizeof *producer_topic);
        producer_topic->name = arena_text(&client->cluster->arena, slice_of(topic));
        item->value = producer_topic;
    }
    return item->value;
}

static void client_send(struct broker *broker, const struct message *message)
{
    struct client *client = client_of(broker);
    if (!enter(client, FAKE_SEND))
        return;
    LIST_PUSH(client->unsent,
              (struct unsent){message->producer_topic, message->partition,
                              fake_copy_message(client->cluster, message), message->offset});
    if (fake_jitter(client->cluster, 8))
        flush(client);
}

static bool send_offsets(struct client *client, const struct partition_offset *offsets,
                         size_t count)
{
    struct fake_kafka *cluster = client->cluster;
    if (!cluster->settings.no_generation_fence &&
        (!client->assigned_member->present ||
         client->assigned_generation != client->group->generation))
        return fail_retry("the member or its generation is unknown", &client->failure);
    for (const struct partition_offset *at = offsets; at < offsets + count; at++) {
        assert(at->offset >= 0);
        struct fake_partition *partition = fake_find_partition(cluster, at->topic, at->partition);
        if (!partition)
            return fail_retry("an offset is for a topic that does not exist", &client->failure);
        struct fake_offset offset = {client->group, partition, *at};
        offset.value.topic = partition->topic->name;
        fake_transaction_add_offset(cluster, client->producer, offset);
    }
    return true;
}

static bool client_commit(struct broker *broker, const struct partition_offset *offsets,
                          size_t count, struct producer_topic **refused, struct error *err)
{
    struct client *client = client_of(broker);
    *refused = NULL;
    if (!enter(client, FAKE_COMMIT))
        return fail_killed(err);
    assert(count > 0 && client->assigned_member);
    if (flush(client) && check_transaction(client) && send_offsets(client, offsets, count) &&
        !enter(client, FAKE_END_TRANSACTION))
        return fail_killed(err);
    if (check_transaction(client)) {
        enum fake_fault fault = draw_fault(client, FAKE_COMMIT);
        if (fault != FAKE_NOT_DONE)
            fake_transaction_end(client->producer, fault != FAKE_REJECTED);
        if (answer(fault, &client->failure))
            return true;
    }
    *refused = client->refused;
    *err = client->failure;
    return false;
}

static bool client_reset(struct broker *broker, struct error *err)
{
    struct client *client = client_of(broker);
    enum fake_fault fault = FAKE_NO_FAULT;
    client->epoch = 0;
    client->unsent.count = 0;
    client->failure.class = ERROR_NONE;
    client->refused = NULL;
    if (!begin_call(client, FAKE_RESET, &fault, err) || !check_not_replaced(client, err))
        return false;
    start_producer(client);
    if (fault)
        client->epoch = 0;
    return answer(fault, err);
}

static bool client_append(struct broker *broker, const struct message *message, struct error *err)
{
    struct client *client = client_of(broker);
    enum fake_fault fault = FAKE_NO_FAULT;
    if (!begin_call(client, FAKE_APPEND, &fault, err))
        return false;
    struct fake_record *record = fake_copy_message(client->cluster, message);
    struct fake_partition *partition = accept_record(client->cluster, message->producer_topic->name,
                                                     message->partition, record, err);
    if (!partition)
        return false;
    int64_t offset = fake_log_append(partition, record);
    if (message->offset && !fault)
        *message->offset = offset;
    return answer(fault, err);
}

static void client_close(struct broker *broker)
{
    struct client *client = client_of(broker);
    if (enter(client, FAKE_CLOSE)) {
        if (client->epoch && client->epoch == client->producer->epoch)
            fake_transaction_end(client->producer, false);
        fake_kafka_evict(broker);
    }
    map_free(&client->producer_topics);
    free(client->unsent.items);
    free(client->watches.items);
    free(client);
}

static const struct broker_calls calls = {
    .describe = client_describe,
    .list_topics = client_list_topics,
    .prepare_topics = client_prepare_topics,
    .query_bounds = client_query_bounds,
    .trim = client_trim,
    .join = client_join,
    .poll_group = client_poll_group,
    .query_committed = client_query_committed,
    .list_members = client_list_members,
    .watch = client_watch,
    .unwatch = client_unwatch,
    .poll = client_poll,
    .open_producer_topic = client_open_producer_topic,
    .send = client_send,
    .commit = client_commit,
    .reset = client_reset,
    .append = client_append,
    .close = client_close,
};

struct broker *fake_kafka_connect(struct fake_kafka *cluster, const char *group,
                                  const char *identity)
{
    struct client *client = memory_zeroed(1, sizeof *client);
    client->broker.calls = &calls;
    client->cluster = cluster;
    client->identity = arena_format(&cluster->arena, "%s.%s", group, identity);
    client->group = fake_group_named(cluster, group);
    client->producer = fake_producer_named(cluster, client->identity);
    return &client->broker;
}

void fake_kafka_kill(struct broker *client)
{
    client_of(client)->killed = true;
    fake_kafka_stall(client, true);
}

bool fake_kafka_is_killed(const struct broker *client)
{
    return ((const struct client *)client)->killed;
}

void fake_kafka_stall(struct broker *client, bool stalled)
{
    struct client *self = client_of(client);
    self->stalled = stalled || self->killed;
    if (!self->member)
        return;
    if (!self->member->silent)
        self->member->silent_ms = self->cluster->now_ms;
    self->member->silent = self->stalled;
}

void fake_kafka_evict(struct broker *client)
{
    struct client *self = client_of(client);
    fake_group_remove(self->cluster, self->group, self->member);
}

void fake_kafka_fail(struct broker *client, enum fake_step step, unsigned nth,
                     enum fake_fault fault)
{
    struct client *self = client_of(client);
    self->plan.step = step;
    self->plan.countdown = nth;
    self->plan.fault = fault;
}
