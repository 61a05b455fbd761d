#include "connectors/remote.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"

#define RETRY_PAUSE_MS 100

#define RETURN_RETRIED(call, err)                                                                  \
    do {                                                                                           \
        int64_t started_ms = clock_steady_ms();                                                    \
        while (!(call))                                                                            \
            if (!remote_should_retry(started_ms, err))                                             \
                return false;                                                                      \
        return true;                                                                               \
    } while (0)

bool remote_should_retry(int64_t started_ms, const struct error *err)
{
    if (err->class != ERROR_RETRY || clock_steady_ms() - started_ms > REMOTE_PATIENCE_MS)
        return false;
    clock_sleep_ms(RETRY_PAUSE_MS);
    return true;
}

bool remote_stalled(const char *topic, struct error *err)
{
    error_set(err, ERROR_FATAL, "broker_silent",
              "nothing has come from topic \"%s\" for %d seconds", topic,
              REMOTE_PATIENCE_MS / 1000);
    return error_hint(err, "Check that the brokers are up and that each partition has a leader, "
                           "and run the command again.");
}

bool remote_describe(struct broker *broker, struct topic_info *topics, size_t count,
                     struct error *err)
{
    RETURN_RETRIED(broker->calls->describe(broker, topics, count, err), err);
}

bool remote_list_topics(struct broker *broker, struct arena *arena, const char ***names,
                        size_t *count, struct error *err)
{
    RETURN_RETRIED(broker->calls->list_topics(broker, arena, names, count, err), err);
}

bool remote_prepare_topics(struct broker *broker, struct topic_spec *specs, size_t count,
                           struct error *err)
{
    RETURN_RETRIED(count == 0 || broker->calls->prepare_topics(broker, specs, count, err), err);
}

bool remote_query_bounds(struct broker *broker, enum bound bound,
                         struct partition_offset *partitions, size_t count, struct error *err)
{
    RETURN_RETRIED(count == 0 || broker->calls->query_bounds(broker, bound, partitions, count, err),
                   err);
}

bool remote_list_members(struct broker *broker, struct arena *arena, struct group_member **members,
                         size_t *count, struct error *err)
{
    RETURN_RETRIED(broker->calls->list_members(broker, arena, members, count, err), err);
}

bool remote_watch(struct broker *broker, const char *topic, int32_t partition, int64_t offset,
                  void *tag, struct error *err)
{
    RETURN_RETRIED(broker->calls->watch(broker, topic, partition, offset, tag, err), err);
}

bool remote_append(struct broker *broker, const struct message *message, struct error *err)
{
    RETURN_RETRIED(broker->calls->append(broker, message, err), err);
}

bool remote_poll(struct broker *broker, struct delivery deliveries[REMOTE_POLL_RECORDS],
                 size_t *count, struct error *err)
{
    if (broker->calls->poll(broker, REMOTE_POLL_MS, deliveries, REMOTE_POLL_RECORDS, count, err))
        return true;
    *count = 0;
    return remote_should_retry(clock_steady_ms(), err);
}

struct range_reading {
    struct partition_offset next;
    int64_t end;
    bool held; /* The last delivery was an end short of `end`: an open transaction. */
    remote_visit *visit;
    void *context;
};

static bool accept(struct range_reading *reading, const struct delivery *delivery,
                   struct error *err)
{
    if (delivery->kind == DELIVERY_GONE) {
        error_set(err, ERROR_FATAL, "topic_unreadable",
                  "cannot read topic \"%s\" partition %" PRId32 " from offset %" PRId64,
                  reading->next.topic, reading->next.partition, reading->next.offset);
        return error_hint(err, "Check that this user may read the topic, and that its records are "
                               "not being deleted.");
    }
    reading->held = delivery->kind == DELIVERY_END;
    reading->next.offset = delivery->record.offset + !reading->held;
    return reading->held || reading->visit(reading->context, &delivery->record, err);
}

static bool drain(struct broker *broker, struct range_reading *reading, struct error *err)
{
    struct delivery *deliveries = memory_zeroed(REMOTE_POLL_RECORDS, sizeof *deliveries);
    int64_t moved_ms = clock_steady_ms();
    bool read = true;
    while (read && reading->next.offset < reading->end) {
        int64_t offset = reading->next.offset;
        size_t count = 0;
        read = remote_poll(broker, deliveries, &count, err);
        for (size_t i = 0; read && i < count; i++)
            read = accept(reading, &deliveries[i], err);
        if (reading->next.offset > offset)
            moved_ms = clock_steady_ms();
        int64_t waited_ms = clock_steady_ms() - moved_ms;
        if (reading->held && waited_ms > REMOTE_TRANSACTION_WAIT_MS)
            break;
        if (read && waited_ms > REMOTE_PATIENCE_MS)
            read = remote_stalled(reading->next.topic, err);
    }
    free(deliveries);
    return read;
}

static bool read_to_end(struct broker *broker, struct range_reading *reading, struct error *err)
{
    const struct partition_offset *next = &reading->next;
    if (next->offset >= reading->end)
        return true;
    if (!remote_watch(broker, next->topic, next->partition, next->offset, reading, err))
        return false;
    bool read = drain(broker, reading, err);
    broker->calls->unwatch(broker, next->topic, next->partition);
    return read;
}

static bool read_partition(struct broker *broker, struct range_reading *reading, struct error *err)
{
    struct partition_offset *next = &reading->next;
    struct partition_offset end = *next;
    struct partition_offset oldest = *next;
    if (!remote_query_bounds(broker, BOUND_NEWEST, &end, 1, err) ||
        !remote_query_bounds(broker, BOUND_OLDEST, &oldest, 1, err))
        return false;
    next->offset = MAX(next->offset, oldest.offset);
    reading->end = end.offset;
    return read_to_end(broker, reading, err);
}

bool remote_read_range(struct broker *broker, struct partition_offset first, int64_t end,
                       remote_visit *visit, void *context, struct error *err)
{
    struct range_reading reading = {.next = first, .end = end, .visit = visit, .context = context};
    return read_to_end(broker, &reading, err) &&
           (reading.next.offset >= end || remote_stalled(first.topic, err));
}

bool remote_read_from(struct broker *broker, struct partition_offset *next, remote_visit *visit,
                      void *context, struct error *err)
{
    struct range_reading reading = {.next = *next, .visit = visit, .context = context};
    bool read = read_partition(broker, &reading, err);
    next->offset = reading.next.offset;
    return read;
}

bool remote_read_topic(struct broker *broker, const char *topic, remote_visit *visit, void *context,
                       bool *exists, struct error *err)
{
    struct topic_info info = {.name = topic};
    if (!remote_describe(broker, &info, 1, err))
        return false;
    if (info.forbidden) {
        error_set(err, ERROR_FATAL, "topic_forbidden", "this user may not describe topic \"%s\"",
                  topic);
        return error_hint(err,
                          "Grant it: kafka-acls --add --allow-principal User:USER --operation "
                          "Describe --operation Read --topic %s",
                          topic);
    }
    *exists = info.partition_count > 0;
    for (int32_t partition = 0; partition < info.partition_count; partition++) {
        struct range_reading reading = {
            .next = {.topic = topic, .partition = partition}, .visit = visit, .context = context};
        if (!read_partition(broker, &reading, err))
            return false;
    }
    return true;
}
