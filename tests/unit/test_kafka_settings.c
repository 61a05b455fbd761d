#include <stdio.h>
#include <stdlib.h>

#include "base/disk.h"
#include "connectors/kafka/settings_internal.h"
#include "tests/simulation/broker_script.h"
#include "tests/unit/temporary_folder.h"

static const struct kafka_member member = {"shop", "host", 2, 64 * MIB};

static int set_up(void **state)
{
    *state = kafka_settings_new();
    return 0;
}

static int tear_down(void **state)
{
    kafka_settings_free(*state);
    return 0;
}

static void add(struct kafka_settings *settings, const char *assignment)
{
    struct error err;
    if (!kafka_settings_add(settings, assignment, &err))
        fail_msg("%s: %s", assignment, err.message);
}

static const char *value_for(const struct kafka_settings *settings, enum client_kind kind,
                             const char *key)
{
    static char value[128];
    size_t size = sizeof value;
    rd_kafka_conf_t *conf = settings_configure(settings, kind, &member);
    if (rd_kafka_conf_get(conf, key, value, &size) != RD_KAFKA_CONF_OK)
        value[0] = '\0';
    rd_kafka_conf_destroy(conf);
    return value;
}

static void test_each_setting_is_taken_or_refused(void **state)
{
    static const char unknown[] = "kafka_setting_unknown", invalid[] = "kafka_setting_invalid",
                      refused[] = "kafka_setting_refused";
    static const struct {
        const char *assignment, *code;
    } cases[] = {
        {"security.protocol=SASL_SSL", ""},
        {"sasl.mechanism=SCRAM-SHA-512", ""},
        {"topic.metadata.refresh.interval.ms=1000", ""},
        {"topic.compression.codec=zstd", ""},
        {"isolation.level=read_committed", ""},
        {"acks=-1", ""},
        {"topic.request.required.acks=all", ""},
        {"enable.auto.commit=0", ""},
        {"auto.offset.reset=error", ""},
        {"isolation.level=read_uncommitted", refused},
        {"enable.auto.commit=true", refused},
        {"auto.commit.enable=true", refused},
        {"topic.enable.auto.commit=true", refused},
        {"enable.auto.offset.store=true", refused},
        {"auto.offset.reset=earliest", refused},
        {"topic.auto.offset.reset=latest", refused},
        {"acks=1", refused},
        {"request.required.acks=0", refused},
        {" acks =1", refused},
        {"acks=", refused},
        {"enable.idempotence=false", refused},
        {"partition.assignment.strategy=cooperative-sticky", refused},
        {"group.protocol=consumer", refused},
        {"enable.partition.eof=false", refused},
        {"allow.auto.create.topics=true", refused},
        {"delivery.report.only.error=true", refused},
        {"test.mock.num.brokers=1", refused},
        {"no.such.key=1", unknown},
        {"linger.ms=soon", invalid},
        {"security.protocol=none", invalid},
        {"linger.ms", invalid},
        {"=1", invalid},
        {"", invalid},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct error err = {.class = ERROR_USAGE};
        bool ok = kafka_settings_add(*state, cases[i].assignment, &err);
        if (strcmp(ok ? "" : err.code, cases[i].code) != 0 || err.class != ERROR_USAGE)
            fail_msg("%s: got \"%s\", want \"%s\"", cases[i].assignment, err.code, cases[i].code);
    }
}

static void test_no_error_shows_a_secret(void **state)
{
    static const char *const cases[] = {"hunter2", "sasl.pasword=hunter2",
                                        "sasl.jaas.config=Module password=\"hunter2\";",
                                        "ssl.endpoint.identification.algorithm=hunter2"};
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct error err;
        assert_false(kafka_settings_add(*state, cases[i], &err));
        assert_null(strstr(err.message, "hunter2"));
        assert_null(strstr(err.detail, "hunter2"));
        assert_null(strstr(err.hint, "hunter2"));
    }
}

static void test_a_later_setting_wins_under_any_of_its_names(void **state)
{
    assert_false(kafka_settings_have_brokers(*state));
    add(*state, "bootstrap.servers=127.0.0.1:1");
    add(*state, "metadata.broker.list=127.0.0.1:2");
    add(*state, "linger.ms=7");
    add(*state, "queue.buffering.max.ms=8");
    assert_true(kafka_settings_have_brokers(*state));
    assert_string_equal(settings_brokers(*state), "127.0.0.1:2");
    assert_string_equal(value_for(*state, CLIENT_WRITER, "linger.ms"), "8");
}

static void test_identities_and_heartbeats_are_derived(void **state)
{
    assert_string_equal(value_for(*state, CLIENT_WRITER, "transactional.id"), "shop.host-2");
    add(*state, "group.instance.id=pod");
    add(*state, "session.timeout.ms=2000");
    assert_string_equal(value_for(*state, CLIENT_WRITER, "transactional.id"), "shop.pod-2");
    assert_string_equal(value_for(*state, CLIENT_MEMBER, "group.instance.id"), "shop.pod-2");
    assert_string_equal(value_for(*state, CLIENT_MEMBER, "heartbeat.interval.ms"), "200");
    assert_string_equal(value_for(*state, CLIENT_READER, "group.instance.id"), "");
    assert_string_equal(value_for(*state, CLIENT_ADMIN, "transactional.id"), "");
}

static void test_only_our_own_group_and_transactional_id_pass(void **state)
{
    static const struct {
        const char *assignment;
        bool suits;
    } cases[] = {{"group.id=other", false},
                 {"group.id=shop", true},
                 {"transactional.id=shop", false},
                 {"transactional.id=shop.host-2", true}};
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct error err = {0};
        add(*state, cases[i].assignment);
        assert_int_equal(settings_suit_member(*state, &member, &err), cases[i].suits);
        assert_int_equal(err.class, cases[i].suits ? ERROR_NONE : ERROR_USAGE);
    }
}

static _Atomic int complaints;

static void count_complaint(const rd_kafka_t *client, int level, const char *facility,
                            const char *text)
{
    (void)client;
    (void)level;
    if (strcmp(facility, "CONFWARN") == 0 && !strstr(text, "bootstrap.servers"))
        complaints++;
}

static void test_each_client_gets_only_what_applies_to_it(void **state)
{
    static const char *const assignments[] = {"fetch.max.bytes=100000",
                                              "max.partition.fetch.bytes=5000",
                                              "queued.min.messages=5",
                                              "session.timeout.ms=6000",
                                              "max.poll.interval.ms=9000",
                                              "check.crcs=false",
                                              "linger.ms=3",
                                              "compression.type=zstd",
                                              "batch.size=1000",
                                              "message.max.bytes=300000",
                                              "transaction.timeout.ms=20000",
                                              "retries=5",
                                              "request.timeout.ms=5000",
                                              "partitioner=murmur2",
                                              "statistics.interval.ms=100",
                                              "sasl.password=secret"};
    for (size_t i = 0; i < ARRAY_COUNT(assignments); i++)
        add(*state, assignments[i]);
    for (enum client_kind kind = CLIENT_ADMIN; kind <= CLIENT_APPENDER; kind++) {
        assert_string_equal(value_for(*state, kind, "sasl.password"), "secret");
        assert_string_equal(value_for(*state, kind, "statistics.interval.ms"), "0");
        char reason[256];
        rd_kafka_conf_t *conf = settings_configure(*state, kind, &member);
        rd_kafka_conf_set_log_cb(conf, count_complaint);
        bool consumes = kind == CLIENT_MEMBER || kind == CLIENT_READER;
        rd_kafka_t *client = rd_kafka_new(consumes ? RD_KAFKA_CONSUMER : RD_KAFKA_PRODUCER, conf,
                                          reason, sizeof reason);
        if (!client)
            fail_msg("client %d: %s", kind, reason);
        rd_kafka_destroy(client);
    }
    assert_int_equal(complaints, 0);
    assert_string_equal(value_for(*state, CLIENT_READER, "queued.min.messages"), "5");
    assert_string_equal(value_for(*state, CLIENT_WRITER, "compression.codec"), "zstd");
}

static void test_a_file_is_read_up_to_its_first_bad_line(void **state)
{
    struct error err;
    char *folder = temporary_folder_new(&err), *path = memory_format("%s/kcat.conf", folder);
    assert_false(kafka_settings_load(*state, path, &err));
    assert_int_equal(err.class, ERROR_USAGE);

    FILE *file = fopen(path, "w");
    fputs("# A comment.\n\n  sasl.password = a=b#c \r\nacks=1", file);
    fclose(file);
    assert_false(kafka_settings_load(*state, path, &err));
    assert_non_null(strstr(err.message, "kcat.conf:4: "));
    assert_string_equal(settings_get(*state, "sasl.password"), "a=b#c");
    disk_remove(folder);
    free(path);
    free(folder);
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(test_each_setting_is_taken_or_refused),
        TEST(test_no_error_shows_a_secret),
        TEST(test_a_later_setting_wins_under_any_of_its_names),
        TEST(test_identities_and_heartbeats_are_derived),
        TEST(test_only_our_own_group_and_transactional_id_pass),
        TEST(test_each_client_gets_only_what_applies_to_it),
        TEST(test_a_file_is_read_up_to_its_first_bad_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
