/* What becomes of errors that only the embedded cluster can be made to give. */
#include "connectors/kafka/embedded_internal.h"
#include "connectors/kafka/kafka.h"
#include "tests/simulation/broker_script.h"

/* Kafka's numbers for its requests. */
enum api {
    API_PRODUCE = 0,
    API_FETCH = 1,
    API_JOIN_GROUP = 11,
    API_INIT_PRODUCER_ID = 22,
    API_ADD_OFFSETS = 25,
    API_END_TRANSACTION = 26,
    API_COMMIT_OFFSETS = 28,
};

static struct kafka_settings *settings;
static struct kafka_embedded *embedded;
static struct broker *broker;
static struct producer_topic *out;

/* The state is one more setting, or NULL. */
static int set_up(void **state)
{
    struct error err;
    settings = kafka_settings_new();
    embedded = kafka_embedded_start(settings, &err);
    assert_non_null(embedded);
    assert_true(!*state || kafka_settings_add(settings, *state, &err));
    broker = kafka_open(settings, &(struct kafka_member){"g", "a", 0, 4 * MIB}, &err);
    assert_non_null(broker);
    out = script_topic(broker, "t", TOPIC_FEED, 1);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    broker->calls->close(broker);
    kafka_embedded_stop(embedded);
    kafka_settings_free(settings);
    return 0;
}

static void inject(enum api api, rd_kafka_resp_err_t code)
{
    rd_kafka_mock_push_request_errors_array(embedded->cluster, (int16_t)api, 1, &code);
}

static void test_each_failure_of_a_commit_has_its_class(void **state)
{
    (void)state;
    static const struct {
        enum api api;
        rd_kafka_resp_err_t code;
        enum error_class class;
        const char *hint;
    } cases[] = {
        {API_PRODUCE, RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS, ERROR_NONE, ""},
        {API_END_TRANSACTION, RD_KAFKA_RESP_ERR_CONCURRENT_TRANSACTIONS, ERROR_NONE, ""},
        {API_PRODUCE, RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED, ERROR_TABLE,
         "--operation Write --topic t"},
        {API_PRODUCE, RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE, ERROR_TABLE, "max.message.bytes"},
        {API_PRODUCE, RD_KAFKA_RESP_ERR_INVALID_PRODUCER_EPOCH, ERROR_RETRY, ""},
        {API_ADD_OFFSETS, RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED, ERROR_FATAL, "--group g"},
        {API_COMMIT_OFFSETS, RD_KAFKA_RESP_ERR_ILLEGAL_GENERATION, ERROR_RETRY, ""},
        {API_COMMIT_OFFSETS, RD_KAFKA_RESP_ERR_FENCED_INSTANCE_ID, ERROR_RETRY, ""},
        {API_END_TRANSACTION, RD_KAFKA_RESP_ERR_PRODUCER_FENCED, ERROR_RETRY, ""},
    };
    script_join(broker, "t");
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        inject(cases[i].api, cases[i].code);
        script_send(broker, out, "v");
        struct partition_offset offset = {.topic = "t"};
        struct producer_topic *refused = NULL;
        struct error err = {0};
        bool ok = broker->calls->commit(broker, &offset, 1, &refused, &err);
        if (ok != !cases[i].class || err.class != cases[i].class ||
            !strstr(err.hint, cases[i].hint))
            fail_msg("case %zu: class %d, \"%s\"", i, err.class, err.message);
        assert_ptr_equal(refused, err.class == ERROR_TABLE ? out : NULL);
        script_reset(broker);
    }
    script_send(broker, out, "v");
    script_commit(broker, "t", 0);
}

static void test_a_message_that_librdkafka_refuses_fails_the_commit(void **state)
{
    (void)state;
    char large[2000] = "";
    memset(large, 'x', sizeof large - 1);
    script_join(broker, "t");
    script_send(broker, out, "before");
    script_send(broker, out, large);
    script_send(broker, out, "after");
    assert_ptr_equal(script_commit_fails(broker, "t", 0, ERROR_TABLE), out);
}

static void test_a_full_queue_is_waited_for(void **state)
{
    (void)state;
    script_join(broker, "t");
    for (char value[] = "a"; value[0] <= 'e'; value[0]++)
        script_send(broker, out, value);
    script_commit(broker, "t", 0);
    const char *want = "a@0 b@1 c@2 d@3 e@4 END";
    assert_memory_equal(script_read(broker, "t", 0), want, strlen(want));
}

static void test_a_join_without_rights_names_the_acl(void **state)
{
    (void)state;
    const char *topic = "t";
    struct error err;
    inject(API_INIT_PRODUCER_ID, RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED);
    assert_false(broker->calls->join(broker, &topic, 1, &err));
    assert_int_equal(err.class, ERROR_FATAL);
    assert_non_null(strstr(err.hint, "--transactional-id g."));

    inject(API_JOIN_GROUP, RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED);
    SCRIPT_CALL(broker, join, &topic, 1);
    struct group_event event;
    for (int rounds = 0; broker->calls->poll_group(broker, 0, &event, &err);)
        script_wait(&rounds, "the join to be refused");
    assert_int_equal(err.class, ERROR_FATAL);
    assert_non_null(strstr(err.hint, "--operation Read --group g"));
}

static void test_a_watch_outlives_an_outage_and_a_passing_error(void **state)
{
    (void)state;
    script_append(broker, out, "a");
    SCRIPT_CALL(broker, watch, "t", 0, 0, NULL);
    assert_string_equal(script_drain(broker, 1), "a@0 END@1");

    rd_kafka_mock_broker_set_down(embedded->cluster, 1);
    struct partition_offset offset = {.topic = "t"};
    struct error err;
    assert_false(broker->calls->query_committed(broker, &offset, 1, &err));
    assert_int_equal(err.class, ERROR_RETRY);
    inject(API_FETCH, RD_KAFKA_RESP_ERR_OFFSET_OUT_OF_RANGE);
    rd_kafka_mock_broker_set_up(embedded->cluster, 1);

    script_append(broker, out, "b");
    assert_string_equal(script_drain(broker, 2), "b@1 END@2");
}

static void test_a_watch_of_a_hidden_topic_is_gone(void **state)
{
    (void)state;
    /* Kafka lists no partitions of a topic that it hides, and librdkafka relies on that. */
    assert_int_equal(rd_kafka_mock_topic_create(embedded->cluster, "hidden", 0, 1), 0);
    rd_kafka_mock_topic_set_error(embedded->cluster, "hidden",
                                  RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED);
    SCRIPT_CALL(broker, watch, "hidden", 0, 0, NULL);
    assert_string_equal(script_drain(broker, 0), "GONE");
}

static void test_hundreds_of_watches_carry_on_from_where_the_first_was(void **state)
{
    (void)state;
    enum {
        COUNT = 300
    };
    script_append(broker, out, "a");
    script_append(broker, out, "b");
    SCRIPT_CALL(broker, watch, "t", 0, 0, NULL);
    assert_int_equal(script_next(broker).record.offset, 0);
    script_topic(broker, "wide", TOPIC_FEED, COUNT);
    for (int32_t i = 0; i < COUNT; i++)
        SCRIPT_CALL(broker, watch, "wide", i, 0, NULL);
    size_t records = 0;
    for (size_t ends = 0; ends < COUNT + 1;) {
        struct delivery got = script_next(broker);
        ends += got.kind == DELIVERY_END;
        records += got.kind == DELIVERY_RECORD;
        assert_true(got.kind == DELIVERY_END || slice_equal(got.record.value, SLICE("b")));
    }
    assert_int_equal(records, 1);
}

#define TEST(function, setting)                                                                    \
    cmocka_unit_test_prestate_setup_teardown(function, set_up, tear_down, setting)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(test_each_failure_of_a_commit_has_its_class, NULL),
        TEST(test_a_message_that_librdkafka_refuses_fails_the_commit, "message.max.bytes=1000"),
        TEST(test_a_full_queue_is_waited_for, "queue.buffering.max.messages=2"),
        TEST(test_a_join_without_rights_names_the_acl, NULL),
        TEST(test_a_watch_outlives_an_outage_and_a_passing_error, NULL),
        TEST(test_a_watch_of_a_hidden_topic_is_gone, NULL),
        TEST(test_hundreds_of_watches_carry_on_from_where_the_first_was, NULL),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
