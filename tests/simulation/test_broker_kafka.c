/* The broker contract on a real Kafka, which this program starts. Run it from the project's root.
 */
#include <netinet/in.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <librdkafka/rdkafka.h>

#include "base/disk.h"
#include "connectors/kafka/kafka.h"
#include "tests/simulation/broker_contract.h"
#include "tests/simulation/broker_script.h"
#include "tests/unit/temporary_folder.h"

#define TIMEOUT_MS 30000

static char address[32];
static struct kafka_settings *patient, *impatient;

/* A client of the test's own, for what the interface cannot do. */
static rd_kafka_t *outsider;

static bool is_free(int port)
{
    struct sockaddr_in place = {.sin_family = AF_INET,
                                .sin_port = htons((uint16_t)port),
                                .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int probe = socket(AF_INET, SOCK_STREAM, 0);
    bool bound = bind(probe, (struct sockaddr *)&place, sizeof place) == 0;
    close(probe);
    return bound;
}

/* Below the ports that the system hands out, so that no connection takes it meanwhile. */
static int find_port(void)
{
    int port = 10000 + getpid() % 4000 * 2;
    while (!is_free(port) || !is_free(port + 1))
        port += 2;
    return port;
}

/* Returns a socket, or -1. The broker runs until that is closed, so it ends even if we crash. */
static int start_broker(const char *folder, int port)
{
    static const char script[] =
        "trap '' INT; if tests/kafka/broker start \"$0\" \"$1\"; then echo; read -r _; "
        "else tail -n 20 \"$0/log\" >&2; fi; tests/kafka/broker stop \"$0\"; rm -rf \"$0\"";
    char port_text[16], ready;
    snprintf(port_text, sizeof port_text, "%d", port);
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return -1;
    if (fork() == 0) {
        dup2(ends[1], STDIN_FILENO);
        dup2(ends[1], STDOUT_FILENO);
        execlp("sh", "sh", "-c", script, folder, port_text, (char *)NULL);
        _exit(127);
    }
    close(ends[1]);
    return read(ends[0], &ready, 1) == 1 ? ends[0] : -1;
}

static struct kafka_settings *make_settings(const char *session, const char *poll_interval)
{
    char brokers[64];
    snprintf(brokers, sizeof brokers, "bootstrap.servers=%s", address);
    const char *assignments[] = {brokers, session, poll_interval, "transaction.timeout.ms=60000"};
    struct kafka_settings *settings = kafka_settings_new();
    struct error err;
    for (size_t i = 0; i < ARRAY_COUNT(assignments); i++)
        assert_true(kafka_settings_add(settings, assignments[i], &err));
    return settings;
}

static rd_kafka_t *make_outsider(void)
{
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set(conf, "bootstrap.servers", address, NULL, 0);
    rd_kafka_conf_set(conf, "transactional.id", "outsider", NULL, 0);
    return rd_kafka_new(RD_KAFKA_PRODUCER, conf, NULL, 0);
}

static struct broker *open_broker(const char *group, const char *identity, bool evictable)
{
    struct kafka_member member = {group, identity, 0, 4 * MIB};
    struct error err;
    struct broker *broker = kafka_open(evictable ? impatient : patient, &member, &err);
    if (!broker)
        fail_msg("%s", err.message);
    return broker;
}

/* A member that outwaits max.poll.interval.ms stops its heartbeats by itself. */
static void neglect(struct broker *member)
{
    (void)member;
}

static void await_reply(rd_kafka_queue_t *replies)
{
    rd_kafka_event_t *reply = rd_kafka_queue_poll(replies, TIMEOUT_MS);
    assert_non_null(reply);
    assert_int_equal(rd_kafka_event_error(reply), 0);
    rd_kafka_event_destroy(reply);
    rd_kafka_queue_destroy(replies);
}

static void create_topic(const char *topic, size_t message_bytes_max)
{
    char limit[24];
    snprintf(limit, sizeof limit, "%zu", message_bytes_max);
    rd_kafka_NewTopic_t *request = rd_kafka_NewTopic_new(topic, 1, 1, NULL, 0);
    rd_kafka_NewTopic_set_config(request, "max.message.bytes", limit);
    rd_kafka_queue_t *replies = rd_kafka_queue_new(outsider);
    rd_kafka_CreateTopics(outsider, &request, 1, NULL, replies);
    rd_kafka_NewTopic_destroy(request);
    await_reply(replies);
}

static void delete_topic(const char *topic)
{
    rd_kafka_DeleteTopic_t *request = rd_kafka_DeleteTopic_new(topic);
    rd_kafka_queue_t *replies = rd_kafka_queue_new(outsider);
    rd_kafka_DeleteTopics(outsider, &request, 1, NULL, replies);
    rd_kafka_DeleteTopic_destroy(request);
    await_reply(replies);
}

static void hold_offset(const char *group, const struct partition_offset *offset)
{
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(list, offset->topic, offset->partition)->offset =
        offset->offset;
    rd_kafka_consumer_group_metadata_t *nobody = rd_kafka_consumer_group_metadata_new(group);
    assert_null(rd_kafka_init_transactions(outsider, TIMEOUT_MS));
    assert_null(rd_kafka_begin_transaction(outsider));
    assert_null(rd_kafka_send_offsets_to_transaction(outsider, list, nobody, TIMEOUT_MS));
    rd_kafka_consumer_group_metadata_destroy(nobody);
    rd_kafka_topic_partition_list_destroy(list);
}

static void release_offset(void)
{
    assert_null(rd_kafka_commit_transaction(outsider, TIMEOUT_MS));
}

struct racer {
    pthread_t thread;
    struct broker *broker;
    struct topic_spec specs[4];
    bool ok;
};

static void *race(void *argument)
{
    struct racer *racer = argument;
    struct error err;
    racer->ok = racer->broker->calls->prepare_topics(racer->broker, racer->specs,
                                                     ARRAY_COUNT(racer->specs), &err);
    return NULL;
}

static void test_members_may_race_to_create_topics(void **state)
{
    (void)state;
    static const char *const names[] = {"race.a", "race.b", "race.a", "race not a name"};
    static struct racer racers[3];
    for (size_t i = 0; i < ARRAY_COUNT(racers); i++) {
        racers[i].broker = open_broker("race", "a", false);
        for (size_t j = 0; j < ARRAY_COUNT(names); j++)
            racers[i].specs[j] =
                (struct topic_spec){.info = {.name = names[j], .partition_count = 2},
                                    .role = TOPIC_CHANGELOG,
                                    .may_create = true};
    }
    for (size_t i = 0; i < ARRAY_COUNT(racers); i++)
        pthread_create(&racers[i].thread, NULL, race, &racers[i]);
    for (size_t i = 0; i < ARRAY_COUNT(racers); i++) {
        pthread_join(racers[i].thread, NULL);
        racers[i].broker->calls->close(racers[i].broker);
    }
    for (size_t i = 0; i < ARRAY_COUNT(racers); i++) {
        assert_true(racers[i].ok);
        for (size_t j = 0; j < 3; j++) {
            assert_int_equal(racers[i].specs[j].problem.class, ERROR_NONE);
            assert_int_equal(racers[i].specs[j].info.partition_count, 2);
            assert_string_equal(racers[i].specs[j].info.id, racers[0].specs[j].info.id);
        }
        assert_string_equal(racers[i].specs[3].problem.code, "topic_not_created");
        assert_non_null(strstr(racers[i].specs[3].problem.hint, "--config cleanup.policy=compact"));
    }
}

static void test_a_transaction_far_above_the_memory_budget_keeps_its_order(void **state)
{
    (void)state;
    enum {
        COUNT = 30000
    };
    struct broker *broker = open_broker("bulk", "a", false);
    struct producer_topic *out = script_topic(broker, "bulk", TOPIC_FEED, 3);
    script_join(broker, "bulk");
    for (int64_t i = 0; i < COUNT; i++) {
        int64_t value[16] = {i};
        struct message message = {.producer_topic = out,
                                  .partition = (int32_t)(i % 3),
                                  .value = {(const char *)value, sizeof value},
                                  .headers = &(struct header){SLICE("name"), SLICE("value")},
                                  .header_count = i % 1000 == 999};
        broker->calls->send(broker, &message);
    }
    script_commit(broker, "bulk", 0);
    for (int32_t i = 0; i < 3; i++)
        SCRIPT_CALL(broker, watch, "bulk", i, 0, NULL);
    for (int seen = 0; seen < COUNT;) {
        struct delivery got = script_next(broker);
        if (got.kind == DELIVERY_END)
            continue;
        int64_t want = got.record.offset * 3 + got.record.partition;
        assert_memory_equal(got.record.value.data, &want, sizeof want);
        seen++;
    }
    broker->calls->close(broker);
}

int main(void)
{
    struct error err;
    char *folder = temporary_folder_new(&err);
    int port = find_port(), leash = folder ? start_broker(folder, port) : -1;
    free(folder);
    if (leash < 0) {
        fputs("cannot start Kafka with tests/kafka/broker\n", stderr);
        return 1;
    }
    snprintf(address, sizeof address, "127.0.0.1:%d", port);
    patient = make_settings("session.timeout.ms=120000", "max.poll.interval.ms=300000");
    impatient = make_settings("session.timeout.ms=2000", "max.poll.interval.ms=2000");
    outsider = make_outsider();

    const struct broker_factory factory = {open_broker,  neglect,     create_topic,
                                           delete_topic, hold_offset, release_offset};
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_members_may_race_to_create_topics),
        cmocka_unit_test(test_a_transaction_far_above_the_memory_budget_keeps_its_order),
    };
    int failures = broker_contract_run("the contract on Kafka", &factory) +
                   cmocka_run_group_tests(tests, NULL, NULL);

    rd_kafka_destroy(outsider);
    kafka_settings_free(patient);
    kafka_settings_free(impatient);
    close(leash);
    wait(NULL);
    return failures;
}
