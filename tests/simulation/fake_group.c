#include "tests/simulation/fake_cluster.h"

#include <stdlib.h>

static void *find_or_make(struct fake_kafka *cluster, struct map *map, const char *name,
                          size_t size)
{
    struct map_item *item = map_place(map, slice_of(name));
    if (!item->value)
        item->value = arena_zeroed(&cluster->arena, 1, size);
    return item->value;
}

struct fake_group *fake_group_named(struct fake_kafka *cluster, const char *name)
{
    return find_or_make(cluster, &cluster->groups, name, sizeof(struct fake_group));
}

struct fake_producer *fake_producer_named(struct fake_kafka *cluster, const char *name)
{
    return find_or_make(cluster, &cluster->producers, name, sizeof(struct fake_producer));
}

static bool subscribes(const struct fake_member *member, const char *topic)
{
    for (size_t i = 0; i < member->topics.count; i++)
        if (strcmp(member->topics.items[i], topic) == 0)
            return true;
    return false;
}

static bool any_subscribes(const struct fake_group *group, const char *topic)
{
    for (size_t i = 0; i < group->members.count; i++)
        if (subscribes(group->members.items[i], topic))
            return true;
    return false;
}

static int compare_topics(const void *a, const void *b)
{
    return strcmp((*(struct fake_topic *const *)a)->name, (*(struct fake_topic *const *)b)->name);
}

/* Deals the partitions out in turn, by topic name, passing over members that do not subscribe. */
static void deal(struct fake_kafka *cluster, struct fake_group *group)
{
    LIST(struct fake_topic *) topics = {0};
    size_t cursor = 0, total = 0, turn = 0;
    for (const struct map_item *item; (item = map_next(&cluster->topics, &cursor));) {
        struct fake_topic *topic = item->value;
        if (topic && any_subscribes(group, topic->name)) {
            LIST_PUSH(topics, topic);
            total += topic->partitions.count;
        }
    }
    if (topics.count)
        qsort(topics.items, topics.count, sizeof *topics.items, compare_topics);

    for (size_t i = 0; i < group->members.count; i++) {
        struct fake_member *member = group->members.items[i];
        member->assignment = (struct fake_assignment){
            arena_zeroed(&cluster->arena, total, sizeof(struct partition_offset)), 0,
            group->generation};
        member->assignment_is_news = true;
        member->joined = false;
    }
    for (size_t i = 0; i < topics.count; i++) {
        const struct fake_topic *topic = topics.items[i];
        for (int32_t number = 0; (size_t)number < topic->partitions.count;) {
            struct fake_member *member = group->members.items[turn];
            turn = turn + 1 == group->members.count ? 0 : turn + 1;
            if (subscribes(member, topic->name))
                member->assignment.partitions[member->assignment.count++] =
                    (struct partition_offset){topic->name, number++, NO_OFFSET, ""};
        }
    }
    free(topics.items);
}

/* Starts one unless it is under way, and ends it if every member has joined. */
static void rebalance(struct fake_kafka *cluster, struct fake_group *group)
{
    if (!group->rebalancing)
        group->rebalancing_ms = cluster->now_ms;
    group->rebalancing = true;
    for (size_t i = 0; i < group->members.count; i++)
        if (!group->members.items[i]->joined)
            return;
    group->rebalancing = false;
    group->generation++;
    deal(cluster, group);
}

static int compare_members(const void *a, const void *b)
{
    return strcmp((*(struct fake_member *const *)a)->identity,
                  (*(struct fake_member *const *)b)->identity);
}

static bool same_names(struct fake_names a, struct fake_names b)
{
    bool same = a.count == b.count;
    for (size_t i = 0; same && i < a.count; i++)
        same = strcmp(a.items[i], b.items[i]) == 0;
    return same;
}

/* Returns the member whose place it takes, or NULL. */
static struct fake_member *admit(struct fake_group *group, struct fake_member *member)
{
    for (size_t i = 0; i < group->members.count; i++) {
        struct fake_member *earlier = group->members.items[i];
        if (strcmp(earlier->identity, member->identity) == 0) {
            earlier->present = false;
            earlier->replaced = true;
            group->members.items[i] = member;
            return earlier;
        }
    }
    LIST_PUSH(group->members, member);
    qsort(group->members.items, group->members.count, sizeof member, compare_members);
    return NULL;
}

struct fake_member *fake_group_join(struct fake_kafka *cluster, struct fake_group *group,
                                    struct fake_member *member, const char *identity,
                                    struct fake_names topics)
{
    const struct fake_member *earlier = NULL;
    if (!member || !member->present) {
        member = arena_alloc(&cluster->arena, sizeof *member);
        *member = (struct fake_member){.identity = identity, .present = true};
        earlier = admit(group, member);
    }
    member->topics = topics;
    if (earlier && !group->rebalancing && same_names(earlier->topics, topics)) {
        member->assignment = earlier->assignment;
        member->assignment_is_news = true;
    } else {
        member->joined = true;
        rebalance(cluster, group);
    }
    return member;
}

static void drop(struct fake_group *group, struct fake_member *member)
{
    size_t kept = 0;
    for (size_t i = 0; i < group->members.count; i++)
        if (group->members.items[i] != member)
            group->members.items[kept++] = group->members.items[i];
    group->members.count = kept;
    member->present = false;
}

void fake_group_remove(struct fake_kafka *cluster, struct fake_group *group,
                       struct fake_member *member)
{
    if (!member || !member->present)
        return;
    drop(group, member);
    rebalance(cluster, group);
}

void fake_groups_notice(struct fake_kafka *cluster, const char *topic)
{
    size_t cursor = 0;
    for (const struct map_item *item; (item = map_next(&cluster->groups, &cursor));)
        if (any_subscribes(item->value, topic))
            rebalance(cluster, item->value);
}

struct fake_offset *fake_find_committed(const struct fake_partition *partition,
                                        const struct fake_group *group)
{
    for (size_t i = 0; i < partition->committed.count; i++)
        if (partition->committed.items[i].group == group)
            return &partition->committed.items[i];
    return NULL;
}

bool fake_is_pending(const struct fake_kafka *cluster, const struct fake_partition *partition,
                     const struct fake_group *group)
{
    size_t cursor = 0;
    for (const struct map_item *item; (item = map_next(&cluster->producers, &cursor));) {
        const struct fake_producer *producer = item->value;
        for (size_t i = 0; i < producer->pending.count; i++)
            if (producer->pending.items[i].partition == partition &&
                producer->pending.items[i].group == group)
                return true;
    }
    return false;
}

static void begin(struct fake_kafka *cluster, struct fake_producer *producer)
{
    if (!producer->open)
        producer->opened_ms = cluster->now_ms;
    producer->open = true;
}

int64_t fake_transaction_write(struct fake_kafka *cluster, struct fake_producer *producer,
                               struct fake_partition *partition, struct fake_record *record)
{
    begin(cluster, producer);
    bool known = false;
    for (size_t i = 0; i < producer->written.count; i++)
        known |= producer->written.items[i] == partition;
    if (!known)
        LIST_PUSH(producer->written, partition);
    record->open = producer;
    return fake_log_append(partition, record);
}

void fake_transaction_add_offset(struct fake_kafka *cluster, struct fake_producer *producer,
                                 struct fake_offset offset)
{
    begin(cluster, producer);
    LIST_PUSH(producer->pending, offset);
}

static void write_marker(struct fake_partition *partition, const struct fake_producer *producer,
                         bool commit)
{
    size_t kept = 0;
    for (size_t i = 0; i < partition->records.count; i++) {
        struct fake_record *record = partition->records.items[i];
        bool ours = record->open == producer;
        if (ours) {
            record->open = NULL;
            partition->open_count--;
        }
        if (commit || !ours)
            partition->records.items[kept++] = record;
    }
    partition->records.count = kept;
    partition->end++;
}

void fake_transaction_end(struct fake_producer *producer, bool commit)
{
    for (size_t i = 0; i < producer->written.count; i++)
        write_marker(producer->written.items[i], producer, commit);
    for (size_t i = 0; commit && i < producer->pending.count; i++) {
        struct fake_offset offset = producer->pending.items[i];
        struct fake_offset *earlier = fake_find_committed(offset.partition, offset.group);
        if (earlier)
            *earlier = offset;
        else
            LIST_PUSH(offset.partition->committed, offset);
    }
    producer->written.count = producer->pending.count = 0;
    producer->open = false;
}

static void expire_members(struct fake_kafka *cluster, struct fake_group *group)
{
    const struct fake_settings *settings = &cluster->settings;
    bool overdue = group->rebalancing &&
                   cluster->now_ms - group->rebalancing_ms >= settings->rebalance_timeout_ms;
    size_t count = group->members.count;
    for (size_t i = count; i-- > 0;) {
        struct fake_member *member = group->members.items[i];
        if ((overdue && !member->joined) ||
            (member->silent && cluster->now_ms - member->silent_ms >= settings->session_timeout_ms))
            drop(group, member);
    }
    if (group->members.count < count)
        rebalance(cluster, group);
}

void fake_coordinators_expire(struct fake_kafka *cluster)
{
    size_t cursor = 0;
    for (const struct map_item *item; (item = map_next(&cluster->groups, &cursor));)
        expire_members(cluster, item->value);
    cursor = 0;
    for (const struct map_item *item; (item = map_next(&cluster->producers, &cursor));) {
        struct fake_producer *producer = item->value;
        if (producer->open &&
            cluster->now_ms - producer->opened_ms >= cluster->settings.transaction_timeout_ms) {
            fake_transaction_end(producer, false);
            producer->epoch++;
        }
    }
}

void fake_coordinators_free(struct fake_kafka *cluster)
{
    size_t cursor = 0;
    for (const struct map_item *item; (item = map_next(&cluster->groups, &cursor));)
        free(((struct fake_group *)item->value)->members.items);
    cursor = 0;
    for (const struct map_item *item; (item = map_next(&cluster->producers, &cursor));) {
        free(((struct fake_producer *)item->value)->written.items);
        free(((struct fake_producer *)item->value)->pending.items);
    }
    map_free(&cluster->groups);
    map_free(&cluster->producers);
}
