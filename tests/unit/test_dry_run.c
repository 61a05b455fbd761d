#include "connectors/dry_run.h"

#include <stdlib.h>

#include "tests/simulation/broker_script.h"
#include "tests/simulation/fake_kafka.h"

/* A member that really runs, and a dry run under the same identity beside it. */
static struct fake_kafka *cluster;
static struct broker *live, *dry_run;
static struct producer_topic *live_inbox;
static FILE *feed;
static char *printed;
static size_t printed_size;

static int set_up(void **state)
{
    (void)state;
    cluster = fake_kafka_new(1);
    fake_kafka_create_topic(cluster, "in", 3);
    live = fake_kafka_connect(cluster, "g", "a");
    live_inbox = script_topic(live, "inbox", TOPIC_INBOX, 1);
    script_join(live, "in");
    script_send(live, live_inbox, "real");
    script_commit(live, "in", 5);
    feed = open_memstream(&printed, &printed_size);
    dry_run = dry_run_open(fake_kafka_connect(cluster, "g", "a"), feed);
    assert_int_equal(script_join(dry_run, "in"), 3);
    return 0;
}

/* Whatever the test did, the cluster and the live member must not have noticed. */
static int tear_down(void **state)
{
    (void)state;
    dry_run->calls->close(dry_run);
    struct arena arena = {0};
    const char **names;
    size_t count = 0;
    SCRIPT_CALL(live, list_topics, &arena, &names, &count);
    assert_int_equal(count, 2);
    assert_int_equal(fake_kafka_partition_count(cluster, "inbox"), 1);
    assert_int_equal(script_bound(live, "inbox", BOUND_OLDEST), 0);
    assert_null(strstr(script_read(live, "inbox", 0), "dry"));
    assert_int_equal(script_committed(live, "in"), 5);
    script_commit(live, "in", 6);

    arena_free(&arena);
    live->calls->close(live);
    fake_kafka_free(cluster);
    fclose(feed);
    free(printed);
    return 0;
}

static void test_topics_seem_created_and_grown(void **state)
{
    (void)state;
    struct topic_spec specs[] = {
        {.info = {.name = "a.log", .partition_count = 2},
         .role = TOPIC_CHANGELOG,
         .may_create = true,
         .may_grow = false},
        {.info = {.name = "inbox", .partition_count = 3},
         .role = TOPIC_INBOX,
         .may_create = true,
         .may_grow = true},
        {.info = {.name = "none", .partition_count = 1},
         .role = TOPIC_FEED,
         .may_create = false,
         .may_grow = false},
        {.info = {.name = "in", .partition_count = 3},
         .role = TOPIC_CHANGELOG,
         .may_create = true,
         .may_grow = false},
    };
    for (int round = 0; round < 2; round++) {
        SCRIPT_CALL(dry_run, prepare_topics, specs, ARRAY_COUNT(specs));
        assert_int_equal(specs[0].info.partition_count, 2);
        assert_true(specs[0].tombstone_retention_ms > 0);
        assert_int_equal(specs[1].info.partition_count, 3);
        assert_int_equal(specs[1].problem.class, ERROR_NONE);
        assert_int_equal(specs[2].info.partition_count, 0);
        assert_int_equal(specs[3].problem.class, ERROR_TABLE);
    }
    struct arena arena = {0};
    const char **names;
    size_t count = 0;
    SCRIPT_CALL(dry_run, list_topics, &arena, &names, &count);
    assert_int_equal(count, 3);
    assert_string_equal(names[0], "a.log");
    arena_free(&arena);
    assert_string_equal(script_read(dry_run, "a.log", 0), "END@0");

    const char *topics[] = {"in", "inbox", "a.log", "none"};
    SCRIPT_CALL(dry_run, join, topics, ARRAY_COUNT(topics));
    script_await(dry_run, GROUP_REVOKED);
    assert_int_equal(script_await(dry_run, GROUP_ASSIGNED), 8);
}

static void test_only_committed_feed_records_are_printed(void **state)
{
    (void)state;
    struct producer_topic *out = script_topic(dry_run, "feed", TOPIC_FEED, 1);
    script_send(dry_run, out, "dropped");
    script_reset(dry_run);
    script_send(dry_run, out, "one");
    script_send(dry_run, script_topic(dry_run, "dead", TOPIC_DEAD_LETTERS, 1), "bad");
    script_send(dry_run, script_topic(dry_run, "log", TOPIC_CHANGELOG, 1), "state");
    dry_run->calls->send(dry_run, &(struct message){.producer_topic = out, .key = SLICE("k")});
    fflush(feed);
    assert_string_equal(printed, "");
    assert_int_equal(script_committed(dry_run, "in"), 5);
    script_commit(dry_run, "in", 9);
    assert_string_equal(printed, "one\nnull\n");
    assert_int_equal(script_committed(dry_run, "in"), 9);
}

static void test_a_dropped_record_leaves_a_gap(void **state)
{
    (void)state;
    int64_t offset = NO_OFFSET;
    struct message message = {.producer_topic = script_topic(dry_run, "log", TOPIC_CHANGELOG, 1),
                              .value = SLICE("state"),
                              .offset = &offset};
    dry_run->calls->send(dry_run, &message);
    script_commit(dry_run, "in", 9);
    assert_int_equal(offset, 0);
    assert_string_equal(script_read(dry_run, "log", 0), "END@1");
}

static void test_an_inbox_goes_on_after_its_real_records(void **state)
{
    (void)state;
    struct producer_topic *inbox = script_topic(dry_run, "inbox", TOPIC_INBOX, 1);
    SCRIPT_CALL(dry_run, watch, "inbox", 0, 0, NULL);
    assert_string_equal(script_drain(dry_run, 2), "real@0 END@2");
    script_send(dry_run, inbox, "dry1");
    script_commit(dry_run, "in", 9);
    script_append(live, live_inbox, "later");
    assert_string_equal(script_drain(dry_run, 3), "dry1@2 END@3");
    assert_int_equal(script_append(dry_run, inbox, "dry2"), 3);
    assert_string_equal(script_drain(dry_run, 4), "dry2@3 END@4");
    dry_run->calls->unwatch(dry_run, "inbox", 0);
    assert_string_equal(script_read(dry_run, "inbox", 0), "real@0 dry1@2 dry2@3 END@4");

    dry_run->calls->trim(dry_run, &(struct partition_offset){.topic = "inbox", .offset = 3}, 1);
    assert_int_equal(script_bound(dry_run, "inbox", BOUND_OLDEST), 3);
    assert_string_equal(script_read(dry_run, "inbox", 2), "GONE");
    assert_string_equal(script_read(dry_run, "inbox", 3), "dry2@3 END@4");
}

static void test_a_control_message_is_read_back_whole(void **state)
{
    (void)state;
    const struct header header = {SLICE("name"), SLICE("value")};
    struct message message = {.producer_topic = script_topic(dry_run, "control", TOPIC_CONTROL, 1),
                              .key = SLICE("key"),
                              .headers = &header,
                              .header_count = 1};
    SCRIPT_CALL(dry_run, append, &message);
    SCRIPT_CALL(dry_run, watch, "control", 0, 0, &message);
    struct delivery got = script_next(dry_run);
    assert_ptr_equal(got.tag, &message);
    assert_true(slice_equal(got.record.key, message.key));
    assert_null(got.record.value.data);
    assert_true(slice_equal(record_header(&got.record, header.name), header.value));
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(test_topics_seem_created_and_grown),
        TEST(test_only_committed_feed_records_are_printed),
        TEST(test_a_dropped_record_leaves_a_gap),
        TEST(test_an_inbox_goes_on_after_its_real_records),
        TEST(test_a_control_message_is_read_back_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
