#include "tests/simulation/fake_cluster.h"

#include <assert.h>
#include <stdlib.h>

/* Some day in 2026, so that timestamps look like real ones. */
#define FIRST_MOMENT_MS 1770000000000

struct fake_kafka *fake_kafka_new(uint64_t seed)
{
    struct fake_kafka *cluster = memory_zeroed(1, sizeof *cluster);
    cluster->settings = (struct fake_settings){
        .session_timeout_ms = 10000,
        .rebalance_timeout_ms = 300000,
        .transaction_timeout_ms = 10000,
        .tombstone_retention_ms = 604800000,
        .jitter = true,
    };
    cluster->random = seed;
    cluster->now_ms = FIRST_MOMENT_MS;
    return cluster;
}

void fake_kafka_free(struct fake_kafka *cluster)
{
    fake_coordinators_free(cluster);
    for (size_t i = 0; i < cluster->all_topics.count; i++) {
        struct fake_topic *topic = cluster->all_topics.items[i];
        for (size_t j = 0; j < topic->partitions.count; j++) {
            free(topic->partitions.items[j]->records.items);
            free(topic->partitions.items[j]->committed.items);
        }
        free(topic->partitions.items);
    }
    free(cluster->all_topics.items);
    map_free(&cluster->topics);
    arena_free(&cluster->arena);
    free(cluster);
}

struct fake_settings *fake_kafka_settings(struct fake_kafka *cluster)
{
    return &cluster->settings;
}

/* SplitMix64, which gives unrelated sequences even for neighbouring seeds. */
uint64_t fake_kafka_random(struct fake_kafka *cluster, uint64_t limit)
{
    assert(limit > 0);
    cluster->random += 0x9e3779b97f4a7c15;
    uint64_t bits = cluster->random;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return (bits ^ bits >> 31) % limit;
}

bool fake_jitter(struct fake_kafka *cluster, uint64_t times)
{
    return cluster->settings.jitter && fake_kafka_random(cluster, times) == 0;
}

int64_t fake_kafka_now_ms(const struct fake_kafka *cluster)
{
    return cluster->now_ms;
}

void fake_kafka_advance(struct fake_kafka *cluster, int64_t duration_ms)
{
    cluster->now_ms += duration_ms;
    fake_coordinators_expire(cluster);
}

size_t fake_kafka_fault_count(const struct fake_kafka *cluster)
{
    return cluster->fault_count;
}

size_t fake_kafka_traffic(const struct fake_kafka *cluster)
{
    return cluster->traffic;
}

struct fake_topic *fake_find_topic(const struct fake_kafka *cluster, const char *name)
{
    return map_get(&cluster->topics, slice_of(name));
}

struct fake_partition *fake_find_partition(const struct fake_kafka *cluster, const char *topic,
                                           int32_t number)
{
    const struct fake_topic *found = fake_find_topic(cluster, topic);
    return found && (size_t)number < found->partitions.count ? found->partitions.items[number]
                                                             : NULL;
}

void fake_kafka_create_topic(struct fake_kafka *cluster, const char *topic, int32_t partition_count)
{
    assert(!fake_find_topic(cluster, topic) && partition_count > 0);
    struct fake_topic *made = arena_zeroed(&cluster->arena, 1, sizeof *made);
    made->name = arena_text(&cluster->arena, slice_of(topic));
    made->role = TOPIC_FEED;
    made->message_bytes_max = MIB;
    LIST_PUSH(cluster->all_topics, made);
    made->id = cluster->all_topics.count;
    map_place(&cluster->topics, slice_of(topic))->value = made;
    fake_kafka_grow_topic(cluster, topic, partition_count);
}

void fake_kafka_delete_topic(struct fake_kafka *cluster, const char *topic)
{
    assert(fake_find_topic(cluster, topic));
    map_place(&cluster->topics, slice_of(topic))->value = NULL;
    fake_groups_notice(cluster, topic);
}

void fake_kafka_grow_topic(struct fake_kafka *cluster, const char *topic, int32_t partition_count)
{
    struct fake_topic *grown = fake_find_topic(cluster, topic);
    assert(grown);
    while (grown->partitions.count < (size_t)partition_count) {
        struct fake_partition *partition = arena_zeroed(&cluster->arena, 1, sizeof *partition);
        partition->topic = grown;
        partition->number = (int32_t)grown->partitions.count;
        LIST_PUSH(grown->partitions, partition);
    }
    fake_groups_notice(cluster, topic);
}

void fake_kafka_limit_messages(struct fake_kafka *cluster, const char *topic, size_t bytes_max)
{
    struct fake_topic *limited = fake_find_topic(cluster, topic);
    assert(limited);
    limited->message_bytes_max = bytes_max;
}

int32_t fake_kafka_partition_count(const struct fake_kafka *cluster, const char *topic)
{
    const struct fake_topic *found = fake_find_topic(cluster, topic);
    return found ? (int32_t)found->partitions.count : 0;
}

static struct slice copy_or_null(struct arena *arena, struct slice bytes)
{
    return bytes.data ? arena_copy(arena, bytes) : NO_SLICE;
}

struct fake_record *fake_copy_message(struct fake_kafka *cluster, const struct message *message)
{
    struct arena *arena = &cluster->arena;
    struct fake_record *record = arena_alloc(arena, sizeof *record);
    cluster->traffic++;
    *record = (struct fake_record){
        .timestamp_ms = cluster->now_ms,
        .cleaned_ms = -1,
        .key = copy_or_null(arena, message->key),
        .value = copy_or_null(arena, message->value),
        .headers = arena_zeroed(arena, message->header_count, sizeof *record->headers),
        .header_count = message->header_count,
    };
    for (size_t i = 0; i < message->header_count; i++)
        record->headers[i] = (struct header){arena_copy(arena, message->headers[i].name),
                                             copy_or_null(arena, message->headers[i].value)};
    return record;
}

int64_t fake_log_append(struct fake_partition *partition, struct fake_record *record)
{
    record->offset = partition->end++;
    partition->open_count += record->open != NULL;
    LIST_PUSH(partition->records, record);
    return record->offset;
}

int64_t fake_kafka_produce(struct fake_kafka *cluster, const char *topic,
                           const struct message *message)
{
    struct fake_partition *partition = fake_find_partition(cluster, topic, message->partition);
    assert(partition);
    return fake_log_append(partition, fake_copy_message(cluster, message));
}

int64_t fake_log_stable_end(const struct fake_partition *partition)
{
    int64_t end = partition->end;
    for (size_t i = partition->records.count, left = partition->open_count; left > 0;) {
        const struct fake_record *record = partition->records.items[--i];
        if (record->open) {
            end = record->offset;
            left--;
        }
    }
    return end;
}

/* The index of the first record from `offset` on. */
static size_t search(const struct fake_partition *partition, int64_t offset)
{
    size_t low = 0, high = partition->records.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (partition->records.items[middle]->offset < offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void fake_log_delete_before(struct fake_partition *partition, int64_t offset)
{
    if (offset <= partition->start || offset > partition->end)
        return;
    size_t kept = 0;
    for (size_t i = 0; i < partition->records.count; i++) {
        struct fake_record *record = partition->records.items[i];
        if (record->offset >= offset)
            partition->records.items[kept++] = record;
        else
            partition->open_count -= record->open != NULL;
    }
    partition->records.count = kept;
    partition->start = offset;
}

void fake_kafka_expire(struct fake_kafka *cluster, const char *topic, int32_t partition,
                       int64_t offset)
{
    struct fake_partition *found = fake_find_partition(cluster, topic, partition);
    assert(found);
    fake_log_delete_before(found, offset);
}

static void compact(struct fake_kafka *cluster, struct fake_partition *partition)
{
    struct fake_record **records = partition->records.items;
    size_t cleanable = search(partition, fake_log_stable_end(partition)), kept = 0;
    if (fake_jitter(cluster, 2))
        cleanable = fake_kafka_random(cluster, cleanable + 1);
    struct map newest = {0};
    for (size_t i = 0; i < cleanable; i++)
        map_place(&newest, records[i]->key)->value = records[i];

    for (size_t i = 0; i < partition->records.count; i++) {
        struct fake_record *record = records[i];
        if (i < cleanable) {
            if (record->cleaned_ms < 0)
                record->cleaned_ms = cluster->now_ms;
            bool expired = !record->value.data && cluster->now_ms - record->cleaned_ms >=
                                                      cluster->settings.tombstone_retention_ms;
            if (expired || map_get(&newest, record->key) != record)
                continue;
        }
        records[kept++] = record;
    }
    partition->records.count = kept;
    map_free(&newest);
}

void fake_kafka_compact(struct fake_kafka *cluster)
{
    for (size_t i = 0; i < cluster->all_topics.count; i++) {
        const struct fake_topic *topic = cluster->all_topics.items[i];
        for (size_t j = 0; topic->role == TOPIC_CHANGELOG && j < topic->partitions.count; j++)
            compact(cluster, topic->partitions.items[j]);
    }
}

int64_t fake_kafka_bound(const struct fake_kafka *cluster, const char *topic, int32_t partition,
                         enum bound bound)
{
    const struct fake_partition *found = fake_find_partition(cluster, topic, partition);
    if (!found)
        return NO_OFFSET;
    if (bound == BOUND_STABLE)
        return fake_log_stable_end(found);
    return bound == BOUND_OLDEST ? found->start : found->end;
}

static bool get_header(const void *handle, size_t index, struct header *header)
{
    const struct fake_record *record = handle;
    if (index < record->header_count)
        *header = record->headers[index];
    return index < record->header_count;
}

bool fake_kafka_read(const struct fake_kafka *cluster, const char *topic, int32_t partition,
                     int64_t *offset, struct record *record)
{
    const struct fake_partition *log = fake_find_partition(cluster, topic, partition);
    if (!log)
        return false;
    size_t index = search(log, *offset);
    if (index == log->records.count ||
        log->records.items[index]->offset >= fake_log_stable_end(log))
        return false;
    const struct fake_record *found = log->records.items[index];
    *record = (struct record){
        .key = found->key,
        .value = found->value,
        .headers = {get_header, found},
        .timestamp_ms = found->timestamp_ms,
        .source = log->topic->name,
        .partition = partition,
        .offset = found->offset,
    };
    *offset = found->offset + 1;
    return true;
}

int64_t fake_kafka_committed(const struct fake_kafka *cluster, const char *group, const char *topic,
                             int32_t partition)
{
    const struct fake_partition *found = fake_find_partition(cluster, topic, partition);
    const struct fake_offset *committed =
        found ? fake_find_committed(found, map_get(&cluster->groups, slice_of(group))) : NULL;
    return committed ? committed->value.offset : NO_OFFSET;
}
