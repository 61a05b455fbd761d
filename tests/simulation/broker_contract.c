#include "tests/simulation/broker_contract.h"

#include <stdlib.h>

#include "schemas/record/limits.h"
#include "tests/simulation/broker_script.h"

static const struct broker_factory *maker;

/* Each test has a group and topics of its own. */
static struct {
    int number;
    struct arena arena;
    const char *group, *in, *out;
    struct broker *brokers[4];
    size_t broker_count;
} test;

static const char *topic_name(const char *suffix)
{
    return arena_format(&test.arena, "%s.%s", test.group, suffix);
}

static int set_up(void **state)
{
    (void)state;
    test.group = arena_format(&test.arena, "contract%d", ++test.number);
    test.in = topic_name("in");
    test.out = topic_name("out");
    return 0;
}

static struct broker *open_member(const char *identity, bool evictable)
{
    assert_true(test.broker_count < ARRAY_COUNT(test.brokers));
    struct broker *broker = maker->open(test.group, identity, evictable);
    test.brokers[test.broker_count++] = broker;
    return broker;
}

static void close_member(struct broker *broker)
{
    for (size_t i = 0; i < test.broker_count; i++)
        if (test.brokers[i] == broker)
            test.brokers[i] = test.brokers[--test.broker_count];
    broker->calls->close(broker);
}

static int tear_down(void **state)
{
    (void)state;
    while (test.broker_count)
        close_member(test.brokers[0]);
    arena_free(&test.arena);
    return 0;
}

/* A member that owns the two partitions of `test.in`, and can write to `test.out`. */
static struct broker *open_owner(const char *identity, bool evictable, struct producer_topic **out)
{
    struct broker *broker = open_member(identity, evictable);
    script_topic(broker, test.in, TOPIC_INBOX, 2);
    *out = script_topic(broker, test.out, TOPIC_FEED, 1);
    assert_int_equal(script_join(broker, test.in), 2);
    return broker;
}

static struct topic_info describe(struct broker *broker, const char *topic)
{
    struct topic_info info = {.name = topic};
    SCRIPT_CALL(broker, describe, &info, 1);
    return info;
}

static void await_partition_count(struct broker *broker, const char *topic, int32_t count)
{
    for (int rounds = 0; describe(broker, topic).partition_count != count;)
        script_wait(&rounds, "a topic to change");
}

static void test_topics_are_described_listed_and_told_from_their_successors(void **state)
{
    (void)state;
    struct broker *broker = open_member("a", false);
    assert_int_equal(describe(broker, test.in).partition_count, 0);
    assert_int_equal(script_bound(broker, test.in, BOUND_NEWEST), NO_OFFSET);
    script_topic(broker, test.out, TOPIC_FEED, 1);
    script_topic(broker, test.in, TOPIC_FEED, 3);

    struct topic_info infos[] = {{.name = test.in}, {.name = topic_name("no")}, {.name = test.in}};
    SCRIPT_CALL(broker, describe, infos, ARRAY_COUNT(infos));
    assert_int_equal(infos[1].partition_count, 0);
    assert_int_equal(infos[2].partition_count, 3);
    assert_string_equal(infos[0].id, infos[2].id);

    struct partition_offset ends[] = {
        {test.in, 2, 9, ""}, {test.in, 3, 9, ""}, {infos[1].name, 0, 9, ""}, {test.in, 2, 9, ""}};
    SCRIPT_CALL(broker, query_bounds, BOUND_STABLE, ends, ARRAY_COUNT(ends));
    for (size_t i = 0; i < ARRAY_COUNT(ends); i++)
        assert_int_equal(ends[i].offset, ends[i].partition == 2 ? 0 : NO_OFFSET);

    const char **names;
    size_t count = 0, ours = 0;
    SCRIPT_CALL(broker, list_topics, &test.arena, &names, &count);
    for (size_t i = 0; i < count; i++) {
        assert_true(i == 0 || strcmp(names[i - 1], names[i]) < 0);
        ours += slice_starts_with(slice_of(names[i]), slice_of(topic_name("")));
    }
    assert_int_equal(ours, 2);

    maker->delete_topic(test.in);
    await_partition_count(broker, test.in, 0);
    script_topic(broker, test.in, TOPIC_FEED, 3);
    assert_string_not_equal(describe(broker, test.in).id, infos[0].id);
}

static void test_existing_topics_are_checked_against_their_roles(void **state)
{
    (void)state;
    static const struct {
        const char *topic;
        enum topic_role role;
        int32_t asked;
        bool may_create, may_grow;
        int32_t found;
        const char *problem;
    } cases[] = {
        {"none", TOPIC_INBOX, 2, false, false, 0, ""},
        {"log", TOPIC_CHANGELOG, 2, true, false, 2, ""},
        {"log", TOPIC_CHANGELOG, 1, true, false, 2, ""},
        {"log", TOPIC_CHANGELOG, 3, true, false, 2, "topic_partitions"},
        {"log", TOPIC_CHANGELOG, 3, true, true, 3, ""},
        {"log", TOPIC_INBOX, 3, true, false, 3, "topic_settings"},
        {"inbox", TOPIC_INBOX, 2, true, false, 2, ""},
        {"inbox", TOPIC_INBOX, 2, true, false, 2, ""},
        {"inbox", TOPIC_CONTROL, 1, true, false, 2, "topic_partitions"},
        {"plain", TOPIC_FEED, 4, false, true, 1, ""},
        {"plain", TOPIC_CHANGELOG, 1, false, false, 1, "topic_settings"},
        {"plain", TOPIC_CONTROL, 1, false, false, 1, "topic_settings"},
    };
    struct broker *broker = open_member("a", false);
    maker->create_topic(topic_name("plain"), MIB);
    await_partition_count(broker, topic_name("plain"), 1);
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct topic_spec spec = {
            .info = {.name = topic_name(cases[i].topic), .partition_count = cases[i].asked},
            .role = cases[i].role,
            .may_create = cases[i].may_create,
            .may_grow = cases[i].may_grow};
        SCRIPT_CALL(broker, prepare_topics, &spec, 1);
        const char *problem = spec.problem.class == ERROR_TABLE ? spec.problem.code : "";
        if (spec.info.partition_count != cases[i].found || strcmp(problem, cases[i].problem) != 0)
            fail_msg("case %zu: %d partitions, problem \"%s\"", i, spec.info.partition_count,
                     problem);
        if (spec.role == TOPIC_CHANGELOG && !problem[0])
            assert_int_equal(spec.tombstone_retention_ms, 604800000);
    }
}

static void test_a_commit_delivers_messages_as_they_were_sent(void **state)
{
    (void)state;
    struct producer_topic *out;
    struct broker *broker = open_owner("a", false, &out);
    assert_int_equal(script_committed(broker, test.in), NO_OFFSET);
    const struct header headers[] = {{SLICE("one"), SLICE("1")}, {SLICE("none"), NO_SLICE}};
    int64_t offsets[4];
    const struct message messages[] = {
        {out, 0, SLICE("a\0b"), SLICE("plain"), NULL, 0, &offsets[0]},
        {out, 0, SLICE(""), NO_SLICE, NULL, 0, &offsets[1]},
        {out, 0, SLICE("k"), SLICE("with headers"), headers, 2, &offsets[2]},
        {out, 0, NO_SLICE, SLICE(""), NULL, 0, &offsets[3]},
    };
    for (size_t i = 0; i < ARRAY_COUNT(messages); i++)
        broker->calls->send(broker, &messages[i]);
    struct partition_offset positions[] = {{test.in, 0, 7, "fifteen letters"}, {test.in, 1, 0, ""}};
    struct producer_topic *refused;
    SCRIPT_CALL(broker, commit, positions, 2, &refused);

    SCRIPT_CALL(broker, watch, test.out, 0, 0, &test);
    for (size_t i = 0; i < ARRAY_COUNT(messages); i++) {
        struct delivery got;
        do
            got = script_next(broker);
        while (got.kind == DELIVERY_END);
        assert_ptr_equal(got.tag, &test);
        assert_string_equal(got.record.source, test.out);
        assert_int_equal(got.record.offset, i);
        assert_int_equal(offsets[i], i);
        assert_true(got.record.timestamp_ms > 0);
        assert_true(slice_equal(got.record.key, messages[i].key));
        assert_true(slice_equal(got.record.value, messages[i].value));
        assert_int_equal(!got.record.key.data, !messages[i].key.data);
        assert_int_equal(!got.record.value.data, !messages[i].value.data);
        assert_int_equal(record_header(&got.record, SLICE("one")).size, i == 2);
        assert_null(record_header(&got.record, SLICE("none")).data);
    }
    assert_string_equal(script_drain(broker, 5), "END@5");

    struct broker *stranger = open_member("b", false);
    struct partition_offset found[] = {{test.in, 1, 9, "x"}, {test.in, 0, 9, "x"}};
    SCRIPT_CALL(stranger, query_committed, found, 2);
    assert_int_equal(found[0].offset, 0);
    assert_string_equal(found[0].note, "");
    assert_int_equal(found[1].offset, 7);
    assert_string_equal(found[1].note, "fifteen letters");
}

static void test_open_and_aborted_records_stay_unseen(void **state)
{
    (void)state;
    struct producer_topic *out;
    struct broker *broker = open_owner("a", false, &out);
    script_send(broker, out, "aborted");
    script_await_bound(broker, test.out, BOUND_NEWEST, 1);
    assert_int_equal(script_append(broker, out, "behind"), 1);
    assert_int_equal(script_bound(broker, test.out, BOUND_STABLE), 0);
    assert_int_equal(script_bound(broker, test.out, BOUND_NEWEST), 2);
    SCRIPT_CALL(broker, watch, test.out, 0, 0, NULL);
    assert_string_equal(script_drain(broker, 0), "END@0");

    script_reset(broker);
    assert_string_equal(script_drain(broker, 3), "behind@1 END@3");
    script_send(broker, out, "kept");
    script_commit(broker, test.in, 1);
    assert_string_equal(script_drain(broker, 5), "kept@3 END@5");

    broker->calls->unwatch(broker, test.out, 0);
    script_send(broker, out, "closed");
    script_await_bound(broker, test.out, BOUND_NEWEST, 6);
    close_member(broker);
    assert_string_equal(script_read(open_member("b", false), test.out, 5), "END@7");
}

static void test_a_revoked_member_commits_until_it_polls_and_a_closed_one_leaves(void **state)
{
    (void)state;
    struct producer_topic *out;
    struct broker *first = open_owner("a", false, &out), *second = open_member("b", false);
    SCRIPT_CALL(second, join, &test.in, 1);
    script_await(first, GROUP_REVOKED);
    script_send(first, out, "last");
    script_commit(first, test.in, 5);
    assert_int_equal(script_await(first, GROUP_ASSIGNED), 1);
    assert_int_equal(script_await(second, GROUP_ASSIGNED), 1);
    assert_int_equal(script_committed(second, test.in), 5);

    close_member(first);
    script_await(second, GROUP_REVOKED);
    assert_int_equal(script_await(second, GROUP_ASSIGNED), 2);

    struct broker *third = open_member("c", false);
    SCRIPT_CALL(third, join, &test.in, 1);
    script_await(second, GROUP_REVOKED);
    close_member(second);
    if (script_await(third, GROUP_ASSIGNED) == 1) {
        script_await(third, GROUP_REVOKED);
        assert_int_equal(script_await(third, GROUP_ASSIGNED), 2);
    }
}

static void test_one_partition_topics_spread_after_a_new_subscription(void **state)
{
    (void)state;
    struct broker *first = open_member("a", false), *second = open_member("b", false);
    const char *topics[] = {test.in, test.out};
    script_topic(first, test.in, TOPIC_FEED, 1);
    script_topic(first, test.out, TOPIC_FEED, 1);
    assert_int_equal(script_join(first, test.in), 1);
    SCRIPT_CALL(first, join, topics, 2);
    script_await(first, GROUP_REVOKED);
    assert_int_equal(script_await(first, GROUP_ASSIGNED), 2);

    SCRIPT_CALL(second, join, topics, 2);
    script_await(first, GROUP_REVOKED);
    assert_int_equal(script_await(first, GROUP_ASSIGNED), 1);
    assert_int_equal(script_await(second, GROUP_ASSIGNED), 1);
}

static void test_an_evicted_member_cannot_commit(void **state)
{
    (void)state;
    struct producer_topic *out;
    struct broker *zombie = open_owner("a", true, &out), *heir = open_member("b", false);
    script_send(zombie, out, "stale");
    maker->neglect(zombie);
    assert_int_equal(script_join(heir, test.in), 2);
    script_commit(heir, test.in, 20);
    assert_null(script_commit_fails(zombie, test.in, 10, ERROR_RETRY));

    /* Nor once the group has taken it back, until it has seen its new assignment. */
    script_reset(zombie);
    script_await(zombie, GROUP_REVOKED);
    struct group_event event;
    SCRIPT_CALL(zombie, poll_group, 0, &event);
    assert_int_equal(event.kind, GROUP_QUIET);
    script_await(heir, GROUP_REVOKED);
    assert_int_equal(script_await(heir, GROUP_ASSIGNED), 1);
    script_commit_fails(zombie, test.in, 10, ERROR_RETRY);
    assert_int_equal(script_await(zombie, GROUP_ASSIGNED), 1);

    script_reset(zombie);
    assert_int_equal(script_committed(zombie, test.in), 20);
    script_send(zombie, out, "fresh");
    script_commit(zombie, test.in, 21);
    assert_string_equal(script_read(heir, test.out, 0), "fresh@2 END@4");
}

static void test_a_reused_identity_fences_its_earlier_holder(void **state)
{
    (void)state;
    struct producer_topic *out, *new_out;
    struct broker *old = open_owner("a", false, &out);
    script_send(old, out, "old");
    script_await_bound(old, test.out, BOUND_NEWEST, 1);
    struct broker *new = open_owner("a", false, &new_out);
    script_commit_fails(old, test.in, 1, ERROR_RETRY);

    struct group_event event;
    struct error err;
    for (int rounds = 0; old->calls->poll_group(old, 0, &event, &err);)
        script_wait(&rounds, "the old member to be told");
    assert_int_equal(err.class, ERROR_FATAL);
    assert_string_equal(err.code, "member_replaced");
    assert_false(old->calls->reset(old, &err));
    close_member(old);

    script_send(new, new_out, "new");
    script_commit(new, test.in, 2);
    assert_string_equal(script_read(new, test.out, 0), "new@2 END@4");
}

static void test_a_restart_with_more_topics_gets_them(void **state)
{
    (void)state;
    struct producer_topic *out;
    open_owner("a", false, &out);
    struct broker *restarted = open_member("a", false);
    const char *topics[] = {test.in, test.out};
    SCRIPT_CALL(restarted, join, topics, 2);
    assert_int_equal(script_await(restarted, GROUP_ASSIGNED), 3);
    script_commit(restarted, test.out, 0);
}

static void test_pending_offsets_are_waited_for(void **state)
{
    (void)state;
    struct broker *broker = open_member("a", false);
    script_topic(broker, test.in, TOPIC_FEED, 1);
    assert_int_equal(script_committed(broker, test.in), NO_OFFSET);
    struct partition_offset offset = {.topic = test.in, .offset = 42};
    maker->hold_offset(test.group, &offset);
    struct error err;
    assert_false(broker->calls->query_committed(broker, &offset, 1, &err));
    assert_int_equal(err.class, ERROR_RETRY);
    maker->release_offset();
    assert_int_equal(script_committed(broker, test.in), 42);
}

static void test_a_watch_of_what_is_not_there_is_gone(void **state)
{
    (void)state;
    struct broker *broker = open_member("a", false);
    struct producer_topic *inbox = script_topic(broker, test.in, TOPIC_INBOX, 1);
    script_append(broker, inbox, "a");
    script_append(broker, inbox, "b");
    script_append(broker, inbox, "c");
    struct partition_offset before = {.topic = test.in, .offset = NO_OFFSET};
    broker->calls->trim(broker, &before, 1);
    before.offset = 2;
    broker->calls->trim(broker, &before, 1);
    script_await_bound(broker, test.in, BOUND_OLDEST, 2);
    assert_string_equal(script_read(broker, test.in, 1), "GONE");
    assert_string_equal(script_read(broker, test.in, 4), "GONE");
    assert_string_equal(script_read(broker, test.in, 2), "c@2 END@3");

    SCRIPT_CALL(broker, watch, test.in, 0, 3, NULL);
    assert_string_equal(script_drain(broker, 3), "END@3");
    maker->delete_topic(test.in);
    assert_string_equal(script_drain(broker, 4), "GONE");
    broker->calls->unwatch(broker, test.in, 0);

    await_partition_count(broker, test.in, 0);
    script_topic(broker, test.in, TOPIC_INBOX, 1);
    script_append(broker, inbox, "again");
    assert_string_equal(script_read(broker, test.in, 0), "again@0 END@1");
}

static int64_t offset_at_time(struct broker *broker, const char *topic, int64_t time_ms)
{
    struct partition_offset at;
    struct error err;
    int rounds = 0;
    do
        at = (struct partition_offset){topic, 0, time_ms, ""};
    while (
        script_again(broker->calls->query_bounds(broker, BOUND_TIME, &at, 1, &err), &err, &rounds));
    return at.offset;
}

static void test_offsets_are_found_by_time(void **state)
{
    (void)state;
    struct broker *broker = open_member("a", false);
    struct producer_topic *out = script_topic(broker, test.out, TOPIC_FEED, 1);
    assert_int_equal(offset_at_time(broker, test.out, 0), NO_OFFSET);
    script_append(broker, out, "a");
    int rounds = 0;
    script_wait(&rounds, "the clock");
    script_append(broker, out, "b");
    SCRIPT_CALL(broker, watch, test.out, 0, 1, NULL);
    int64_t time_ms = script_next(broker).record.timestamp_ms;
    assert_int_equal(offset_at_time(broker, test.out, 0), 0);
    assert_int_equal(offset_at_time(broker, test.out, time_ms), 1);
    assert_int_equal(offset_at_time(broker, test.out, time_ms + 1), NO_OFFSET);
    assert_int_equal(offset_at_time(broker, test.in, 0), NO_OFFSET);
}

static void test_a_new_watch_delivers_nothing_of_an_old_one(void **state)
{
    (void)state;
    struct broker *broker = open_member("a", false);
    struct producer_topic *out = script_topic(broker, test.out, TOPIC_FEED, 1);
    script_append(broker, out, "a");
    script_append(broker, out, "b");
    script_append(broker, out, "c");
    SCRIPT_CALL(broker, watch, test.out, 0, 1, NULL);
    struct delivery held = script_next(broker);
    broker->calls->unwatch(broker, test.out, 0);
    SCRIPT_CALL(broker, watch, test.out, 0, 0, NULL);
    assert_true(slice_equal(held.record.value, SLICE("b")));
    assert_string_equal(script_drain(broker, 3), "a@0 b@1 c@2 END@3");
}

static void test_an_added_partition_can_be_used_at_once(void **state)
{
    (void)state;
    struct producer_topic *out;
    struct broker *broker = open_owner("a", false, &out);
    struct producer_topic *log = script_topic(broker, topic_name("log"), TOPIC_CHANGELOG, 1);
    script_send(broker, log, "a");
    script_commit(broker, test.in, 1);
    SCRIPT_CALL(broker, watch, topic_name("log"), 0, 0, NULL);
    assert_string_equal(script_drain(broker, 2), "a@0 END@2");

    struct topic_spec spec = {.info = {.name = topic_name("log"), .partition_count = 2},
                              .role = TOPIC_CHANGELOG,
                              .may_grow = true};
    SCRIPT_CALL(broker, prepare_topics, &spec, 1);
    broker->calls->send(broker, &(struct message){log, 1, SLICE("k"), SLICE("b"), NULL, 0, NULL});
    script_commit(broker, test.in, 2);
    SCRIPT_CALL(broker, watch, topic_name("log"), 1, 0, NULL);
    assert_string_equal(script_drain(broker, 2), "b@0 END@2");
}

/* Text that no compression shrinks much. */
static const char *noise(size_t size)
{
    char *text = arena_alloc(&test.arena, size + 1);
    uint64_t bits = 1;
    for (size_t i = 0; i < size; i++) {
        bits = bits * 6364136223846793005 + 1;
        text[i] = (char)('0' + (bits >> 58));
    }
    text[size] = '\0';
    return text;
}

static void test_a_refused_message_fails_the_whole_commit(void **state)
{
    (void)state;
    struct producer_topic *out;
    struct broker *broker = open_owner("a", false, &out);
    const char *small_name = topic_name("small");
    maker->create_topic(small_name, 10 * KIB);
    await_partition_count(broker, small_name, 1);
    struct producer_topic *small =
        broker->calls->open_producer_topic(broker, small_name, TOPIC_FEED);
    script_send(broker, out, "lost");
    script_send(broker, small, noise(100 * KIB));
    assert_ptr_equal(script_commit_fails(broker, test.in, 1, ERROR_TABLE), small);
    script_commit_fails(broker, test.in, 1, ERROR_TABLE);
    script_reset(broker);
    assert_int_equal(script_committed(broker, test.in), NO_OFFSET);

    const char *large = noise(RECORD_BYTES_MAX + MIB);
    script_send(broker, out, large);
    script_commit(broker, test.in, 2);
    SCRIPT_CALL(broker, watch, test.out, 0, 0, NULL);
    struct delivery got;
    do
        got = script_next(broker);
    while (got.kind == DELIVERY_END);
    assert_true(slice_equal(got.record.value, slice_of(large)));
}

static void test_members_are_listed_until_they_close(void **state)
{
    (void)state;
    struct broker *onlooker = open_member("a", false), *twin = open_member("a-1", false);
    struct group_member *members;
    size_t count;
    SCRIPT_CALL(onlooker, list_members, &test.arena, &members, &count);
    assert_int_equal(count, 0);

    struct producer_topic *out;
    struct broker *owner = open_owner("a-1", false, &out);
    SCRIPT_CALL(onlooker, list_members, &test.arena, &members, &count);
    assert_int_equal(count, 1);
    assert_non_null(strstr(members[0].name, topic_name("a-1")));
    assert_string_equal(members[0].host, "127.0.0.1");
    assert_false(members[0].ours);
    SCRIPT_CALL(twin, list_members, &test.arena, &members, &count);
    assert_int_equal(count, 1);
    assert_true(members[0].ours);
    script_commit(owner, test.in, 1);

    close_member(owner);
    SCRIPT_CALL(onlooker, list_members, &test.arena, &members, &count);
    assert_int_equal(count, 0);
}

#define CONTRACT_TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int broker_contract_run(const char *name, const struct broker_factory *factory)
{
    const struct CMUnitTest tests[] = {
        CONTRACT_TEST(test_topics_are_described_listed_and_told_from_their_successors),
        CONTRACT_TEST(test_existing_topics_are_checked_against_their_roles),
        CONTRACT_TEST(test_a_commit_delivers_messages_as_they_were_sent),
        CONTRACT_TEST(test_open_and_aborted_records_stay_unseen),
        CONTRACT_TEST(test_a_revoked_member_commits_until_it_polls_and_a_closed_one_leaves),
        CONTRACT_TEST(test_one_partition_topics_spread_after_a_new_subscription),
        CONTRACT_TEST(test_members_are_listed_until_they_close),
        CONTRACT_TEST(test_an_evicted_member_cannot_commit),
        CONTRACT_TEST(test_a_reused_identity_fences_its_earlier_holder),
        CONTRACT_TEST(test_a_restart_with_more_topics_gets_them),
        CONTRACT_TEST(test_pending_offsets_are_waited_for),
        CONTRACT_TEST(test_a_watch_of_what_is_not_there_is_gone),
        CONTRACT_TEST(test_offsets_are_found_by_time),
        CONTRACT_TEST(test_a_new_watch_delivers_nothing_of_an_old_one),
        CONTRACT_TEST(test_an_added_partition_can_be_used_at_once),
        CONTRACT_TEST(test_a_refused_message_fails_the_whole_commit),
    };
    maker = factory;
    return cmocka_run_group_tests_name(name, tests, NULL, NULL);
}
