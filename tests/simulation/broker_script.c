#include "tests/simulation/broker_script.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"

/* Half a minute, or more where the calls themselves take time. */
#define PAUSE_MS 10
#define ROUNDS_MAX 3000

static void (*own_pause)(void *context, int duration_ms);
static void *own_pause_context;

void script_set_pause(void (*pause)(void *context, int duration_ms), void *context)
{
    own_pause = pause;
    own_pause_context = context;
}

void script_wait(int *rounds, const char *what)
{
    if (++*rounds > ROUNDS_MAX)
        fail_msg("gave up waiting: %s", what);
    if (own_pause)
        own_pause(own_pause_context, PAUSE_MS);
    else
        clock_sleep_ms(PAUSE_MS);
}

bool script_again(bool ok, const struct error *err, int *rounds)
{
    if (ok)
        return false;
    if (err->class != ERROR_RETRY)
        fail_msg("%s", err->message);
    /* A call that fails has usually waited for a second or more itself. */
    *rounds += 100;
    script_wait(rounds, err->message);
    return true;
}

struct producer_topic *script_topic(struct broker *broker, const char *topic, enum topic_role role,
                                    int32_t partition_count)
{
    struct topic_spec spec = {.info = {.name = topic, .partition_count = partition_count},
                              .role = role,
                              .may_create = true};
    SCRIPT_CALL(broker, prepare_topics, &spec, 1);
    if (spec.problem.class)
        fail_msg("%s", spec.problem.message);
    assert_int_equal(spec.info.partition_count, partition_count);
    return broker->calls->open_producer_topic(broker, topic, role);
}

size_t script_await(struct broker *broker, int kind)
{
    for (int rounds = 0;; script_wait(&rounds, "an event of the group")) {
        struct group_event event;
        SCRIPT_CALL(broker, poll_group, 0, &event);
        if (event.kind != GROUP_QUIET) {
            assert_int_equal(event.kind, kind);
            return event.count;
        }
    }
}

size_t script_join(struct broker *broker, const char *topic)
{
    SCRIPT_CALL(broker, join, &topic, 1);
    return script_await(broker, GROUP_ASSIGNED);
}

void script_send(struct broker *broker, struct producer_topic *producer_topic, const char *value)
{
    struct message message = {
        .producer_topic = producer_topic, .key = SLICE("k"), .value = slice_of(value)};
    broker->calls->send(broker, &message);
}

int64_t script_append(struct broker *broker, struct producer_topic *producer_topic,
                      const char *value)
{
    int64_t offset = NO_OFFSET;
    struct message message = {.producer_topic = producer_topic,
                              .key = SLICE("k"),
                              .value = slice_of(value),
                              .offset = &offset};
    SCRIPT_CALL(broker, append, &message);
    return offset;
}

void script_commit(struct broker *broker, const char *topic, int64_t offset)
{
    struct partition_offset position = {.topic = topic, .offset = offset};
    struct producer_topic *refused;
    struct error err;
    if (!broker->calls->commit(broker, &position, 1, &refused, &err))
        fail_msg("%s", err.message);
}

struct producer_topic *script_commit_fails(struct broker *broker, const char *topic, int64_t offset,
                                           enum error_class class)
{
    struct partition_offset position = {.topic = topic, .offset = offset};
    struct producer_topic *refused = NULL;
    struct error err = {0};
    assert_false(broker->calls->commit(broker, &position, 1, &refused, &err));
    if (err.class != class)
        fail_msg("class %d, want %d: %s", err.class, class, err.message);
    return refused;
}

void script_reset(struct broker *broker)
{
    struct error err;
    int rounds = 0;
    while (script_again(broker->calls->reset(broker, &err), &err, &rounds)) {
    }
}

int64_t script_bound(struct broker *broker, const char *topic, enum bound bound)
{
    struct partition_offset partition = {.topic = topic};
    SCRIPT_CALL(broker, query_bounds, bound, &partition, 1);
    return partition.offset;
}

int64_t script_committed(struct broker *broker, const char *topic)
{
    struct partition_offset partition = {.topic = topic};
    SCRIPT_CALL(broker, query_committed, &partition, 1);
    return partition.offset;
}

void script_await_bound(struct broker *broker, const char *topic, enum bound bound, int64_t offset)
{
    for (int rounds = 0; script_bound(broker, topic, bound) < offset;) {
        struct delivery delivery;
        size_t count = 0;
        SCRIPT_CALL(broker, poll, 0, &delivery, 1, &count);
        assert_int_equal(count, 0);
        script_wait(&rounds, "a bound to rise");
    }
}

struct delivery script_next(struct broker *broker)
{
    for (int rounds = 0;; script_wait(&rounds, "a delivery")) {
        struct delivery delivery;
        size_t count = 0;
        SCRIPT_CALL(broker, poll, 0, &delivery, 1, &count);
        if (count)
            return delivery;
    }
}

const char *script_drain(struct broker *broker, int64_t end)
{
    static char text[1024];
    for (size_t size = 0;;) {
        assert_true(size < sizeof text);
        struct delivery delivery = script_next(broker);
        int64_t offset = delivery.record.offset;
        if (delivery.kind == DELIVERY_RECORD) {
            size += (size_t)snprintf(text + size, sizeof text - size, "%.*s@%" PRId64 " ",
                                     SLICE_ARGS(delivery.record.value), offset);
        } else if (delivery.kind == DELIVERY_GONE) {
            snprintf(text + size, sizeof text - size, "GONE");
            return text;
        } else if (offset >= end) {
            snprintf(text + size, sizeof text - size, "END@%" PRId64, offset);
            return text;
        }
    }
}

const char *script_read(struct broker *broker, const char *topic, int64_t offset)
{
    int64_t end = script_bound(broker, topic, BOUND_NEWEST);
    SCRIPT_CALL(broker, watch, topic, 0, offset, NULL);
    const char *text = script_drain(broker, end);
    broker->calls->unwatch(broker, topic, 0);
    return text;
}
