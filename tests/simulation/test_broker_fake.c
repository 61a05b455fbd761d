/* The broker contract on the fake, and the controls that only the fake has. */
#include "base/hash.h"
#include "tests/simulation/broker_contract.h"
#include "tests/simulation/broker_script.h"
#include "tests/simulation/fake_kafka.h"

static struct fake_kafka *cluster;
static struct broker *holder;

static void advance(void *context, int duration_ms)
{
    (void)context;
    fake_kafka_advance(cluster, duration_ms);
}

static struct broker *open_client(const char *group, const char *identity, bool evictable)
{
    (void)evictable;
    return fake_kafka_connect(cluster, group, identity);
}

static void create_topic(const char *topic, size_t message_bytes_max)
{
    fake_kafka_create_topic(cluster, topic, 1);
    fake_kafka_limit_messages(cluster, topic, message_bytes_max);
}

static void delete_topic(const char *topic)
{
    fake_kafka_delete_topic(cluster, topic);
}

static struct partition_offset held;

static void hold_offset(const char *group, const struct partition_offset *offset)
{
    held = *offset;
    holder = fake_kafka_connect(cluster, group, "holder");
    script_join(holder, held.topic);
    fake_kafka_fail(holder, FAKE_COMMIT, 1, FAKE_NOT_DONE);
    script_commit_fails(holder, held.topic, held.offset, ERROR_RETRY);
}

static void release_offset(void)
{
    script_reset(holder);
    script_commit(holder, held.topic, held.offset);
    holder->calls->close(holder);
}

/* The tests below have one member of the group "g", which owns "in" and writes to "log". */
static struct broker *member, *peer;
static struct producer_topic *changelog;

static void start(uint64_t seed)
{
    cluster = fake_kafka_new(seed);
    fake_kafka_create_topic(cluster, "in", 1);
    member = fake_kafka_connect(cluster, "g", "a");
    peer = fake_kafka_connect(cluster, "g", "b");
    changelog = script_topic(member, "log", TOPIC_CHANGELOG, 1);
    script_join(member, "in");
}

static int set_up(void **state)
{
    (void)state;
    start(1);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    member->calls->close(member);
    peer->calls->close(peer);
    fake_kafka_free(cluster);
    return 0;
}

static void test_a_failed_commit_has_each_of_its_outcomes(void **state)
{
    (void)state;
    static const struct {
        enum fake_fault fault;
        const char *value;
        bool stays_open;
    } cases[] = {
        {FAKE_REJECTED, "rejected", false},
        {FAKE_DONE, "done", false},
        {FAKE_NOT_DONE, "not done", true},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        script_send(member, changelog, cases[i].value);
        fake_kafka_fail(member, FAKE_COMMIT, 1, cases[i].fault);
        script_commit_fails(member, "in", (int64_t)i, ERROR_RETRY);
        assert_int_equal(script_bound(peer, "log", BOUND_STABLE) <
                             script_bound(peer, "log", BOUND_NEWEST),
                         cases[i].stays_open);
        script_reset(member);
    }
    assert_string_equal(script_read(peer, "log", 0), "done@2 END@6");
    assert_int_equal(fake_kafka_committed(cluster, "g", "in", 0), 1);
    assert_int_equal(fake_kafka_fault_count(cluster), 3);
}

static void test_the_nth_call_fails(void **state)
{
    (void)state;
    fake_kafka_fail(peer, FAKE_ANY_STEP, 3, FAKE_REJECTED);
    for (int i = 1; i <= 4; i++) {
        struct topic_info info = {.name = "in"};
        struct error err;
        assert_int_equal(peer->calls->describe(peer, &info, 1, &err), i != 3);
    }
}

static void kill_before_the_end(void *context, struct broker *client, enum fake_step step)
{
    (void)context;
    if (step == FAKE_END_TRANSACTION)
        fake_kafka_kill(client);
}

static void test_a_killed_member_holds_everything_until_it_expires(void **state)
{
    (void)state;
    struct fake_settings *settings = fake_kafka_settings(cluster);
    settings->hook = kill_before_the_end;
    settings->transaction_timeout_ms = 2 * settings->session_timeout_ms;
    int64_t killed_ms = fake_kafka_now_ms(cluster);
    script_send(member, changelog, "lost");
    script_commit_fails(member, "in", 1, ERROR_FATAL);
    assert_true(fake_kafka_is_killed(member));

    assert_int_equal(script_join(peer, "in"), 1);
    assert_true(fake_kafka_now_ms(cluster) - killed_ms >= settings->session_timeout_ms);
    struct partition_offset offset = {.topic = "in"};
    struct error err;
    assert_false(peer->calls->query_committed(peer, &offset, 1, &err));
    fake_kafka_advance(cluster, settings->session_timeout_ms);
    assert_int_equal(script_committed(peer, "in"), NO_OFFSET);
    assert_string_equal(script_read(peer, "log", 0), "END@2");
}

static void evict_before_the_end(void *context, struct broker *client, enum fake_step step)
{
    (void)context;
    if (step != FAKE_END_TRANSACTION)
        return;
    fake_kafka_evict(client);
    assert_int_equal(script_join(peer, "in"), 1);
}

static void test_offsets_accepted_before_an_eviction_are_committed(void **state)
{
    (void)state;
    fake_kafka_settings(cluster)->hook = evict_before_the_end;
    script_commit(member, "in", 3);
    assert_int_equal(script_committed(peer, "in"), 3);
}

static void test_without_the_fence_a_zombie_commits(void **state)
{
    (void)state;
    fake_kafka_stall(member, true);
    assert_int_equal(script_join(peer, "in"), 1);
    script_commit(peer, "in", 9);
    script_commit_fails(member, "in", 1, ERROR_RETRY);
    script_reset(member);
    fake_kafka_settings(cluster)->no_generation_fence = true;
    script_commit(member, "in", 1);
    assert_int_equal(script_committed(peer, "in"), 1);
}

static void test_an_expired_transaction_fences_its_producer(void **state)
{
    (void)state;
    script_send(member, changelog, "slow");
    script_await_bound(member, "log", BOUND_NEWEST, 1);
    fake_kafka_advance(cluster, fake_kafka_settings(cluster)->transaction_timeout_ms);
    script_commit_fails(member, "in", 1, ERROR_RETRY);
    assert_string_equal(script_read(peer, "log", 0), "END@2");
}

static void put(const char *key, struct slice value)
{
    fake_kafka_produce(cluster, "log", &(struct message){.key = slice_of(key), .value = value});
}

static void test_compaction_keeps_tombstones_for_a_while(void **state)
{
    (void)state;
    fake_kafka_settings(cluster)->jitter = false;
    put("a", SLICE("a1"));
    put("b", SLICE("b1"));
    put("a", SLICE("a2"));
    put("b", NO_SLICE);
    fake_kafka_compact(cluster);
    assert_string_equal(script_read(peer, "log", 0), "a2@2 @3 END@4");
    fake_kafka_advance(cluster, fake_kafka_settings(cluster)->tombstone_retention_ms);
    fake_kafka_compact(cluster);
    assert_string_equal(script_read(peer, "log", 0), "a2@2 END@4");
    assert_int_equal(script_bound(peer, "log", BOUND_OLDEST), 0);
}

/* A hash of which of many commits failed, and of where the log ended after each. */
static uint64_t trace(void **state, uint64_t seed)
{
    tear_down(state);
    start(seed);
    fake_kafka_settings(cluster)->faults_per_thousand = 200;
    int64_t outcomes[100];
    for (size_t i = 0; i < ARRAY_COUNT(outcomes); i++) {
        struct partition_offset offset = {.topic = "in", .offset = (int64_t)i};
        struct producer_topic *refused;
        struct error err;
        script_send(member, changelog, "v");
        bool ok = member->calls->commit(member, &offset, 1, &refused, &err);
        outcomes[i] = fake_kafka_bound(cluster, "log", 0, BOUND_STABLE) * 2 + ok;
        if (!ok)
            script_reset(member);
    }
    return hash_bytes((struct slice){(const char *)outcomes, sizeof outcomes});
}

static void test_the_seed_decides_everything(void **state)
{
    uint64_t first = trace(state, 7);
    assert_int_equal(trace(state, 7), first);
    assert_int_not_equal(trace(state, 8), first);
}

#define FAKE_TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void)
{
    const struct broker_factory factory = {open_client,  fake_kafka_evict, create_topic,
                                           delete_topic, hold_offset,      release_offset};
    const struct CMUnitTest tests[] = {
        FAKE_TEST(test_a_failed_commit_has_each_of_its_outcomes),
        FAKE_TEST(test_the_nth_call_fails),
        FAKE_TEST(test_a_killed_member_holds_everything_until_it_expires),
        FAKE_TEST(test_offsets_accepted_before_an_eviction_are_committed),
        FAKE_TEST(test_without_the_fence_a_zombie_commits),
        FAKE_TEST(test_an_expired_transaction_fences_its_producer),
        FAKE_TEST(test_compaction_keeps_tombstones_for_a_while),
        FAKE_TEST(test_the_seed_decides_everything),
    };
    script_set_pause(advance, NULL);
    int failures = 0;
    for (uint64_t seed = 0; seed < 3; seed++) {
        cluster = fake_kafka_new(seed);
        fake_kafka_settings(cluster)->jitter = seed > 0;
        failures += broker_contract_run("the contract on the fake", &factory);
        fake_kafka_free(cluster);
    }
    return failures + cmocka_run_group_tests(tests, NULL, NULL);
}
