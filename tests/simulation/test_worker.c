/* The worker in situations that the simulation meets only once in hundreds of seeds. */
#include "base/log.h"
#include "processor/group/worker_internal.h"
#include "state/shard_state.h"
#include "tests/simulation/fake_kafka.h"
#include "tests/unit/flow_support.h"
#include "tests/unit/scratch_folder.h"

#define STEP_MS INT64_C(20)
#define PARTITIONS 2

struct member {
    struct broker *broker;
    struct worker *worker;
};

/* The members are the threads of one process. */
static struct {
    struct fake_kafka *cluster;
    struct pipeline *pipeline;
    struct store *store;
    struct run_state run_state;
    struct member members[2];
    size_t member_count;
    int record_count;
    bool registry_away;
} test;

static int64_t now_ms(void)
{
    return fake_kafka_now_ms(test.cluster);
}

static int set_up(void **state)
{
    struct error err;
    if (enter_scratch_folder(state) != 0)
        return -1;
    memset(&test, 0, sizeof test);
    test.cluster = fake_kafka_new(0);
    fake_kafka_settings(test.cluster)->jitter = false;
    fake_kafka_create_topic(test.cluster, "s", PARTITIONS);
    test.pipeline = flow_parse(FLOW "KEYS (id) SEQUENCE BY id;");
    test.store = store_open("state", "g", MIB, &err);
    return test.store ? 0 : -1;
}

static int tear_down(void **state)
{
    for (size_t i = 0; i < test.member_count; i++) {
        test.members[i].broker->calls->close(test.members[i].broker);
        worker_free(test.members[i].worker);
    }
    run_state_free(&test.run_state);
    store_close(test.store);
    pipeline_free(test.pipeline);
    fake_kafka_free(test.cluster);
    return leave_scratch_folder(state);
}

static bool find_schema(void *context, const char *subject, struct slice id,
                        struct registered_schema *schema, struct error *err)
{
    (void)subject;
    (void)context, (void)id;
    *schema = (struct registered_schema){REGISTERED_JSON, .text = SLICE("{}")};
    return !test.registry_away || error_set(err, ERROR_RETRY, "registry_unavailable", "away");
}

static struct member *add_member_of(struct store *store, struct run_state *run_state, bool once)
{
    struct member *member = &test.members[test.member_count];
    member->broker = fake_kafka_connect(test.cluster, "g", test.member_count++ ? "b" : "a");
    member->worker = worker_new(&(struct worker_setup){
        .pipeline = test.pipeline,
        .name = "g",
        .broker = member->broker,
        .registry = {.find = find_schema},
        .store = store,
        .run_state = run_state,
        .steady_ms = now_ms,
        .wall_ms = now_ms,
        .once = once,
        .cache_bytes = MIB,
        .batch_bytes_max = MIB,
        .checkpoint_interval_ms = 500,
    });
    return member;
}

static struct member *add_member(bool once)
{
    return add_member_of(test.store, &test.run_state, once);
}

/* Each has a new id and no Kafka key, so about half of them cross the inbox. */
static void produce_to(const char *topic, int count)
{
    for (int end = test.record_count + count; test.record_count < end; test.record_count++) {
        char *value = memory_format("{\"id\":%d}", test.record_count);
        struct message message = {.partition = test.record_count %
                                               fake_kafka_partition_count(test.cluster, topic),
                                  .value = slice_of(value)};
        fake_kafka_produce(test.cluster, topic, &message);
        free(value);
    }
}

static void produce(int count)
{
    produce_to("s", count);
}

/* Steps one member, or all if `only` is NULL. Nothing may fail or stop. */
static void run(struct member *only, int64_t duration_ms)
{
    struct error err;
    for (int64_t end_ms = now_ms() + duration_ms; now_ms() < end_ms;) {
        for (struct member *at = test.members; at < test.members + test.member_count; at++)
            if ((!only || at == only) && !worker_step(at->worker, &err))
                fail_msg("%s", err.message);
        assert_int_equal(test.run_state.stops, 0);
        fake_kafka_advance(test.cluster, STEP_MS);
    }
}

static void test_threads_under_once_share_their_ends(void **state)
{
    (void)state;
    produce(10);
    struct member *first = add_member(true);
    while (fake_kafka_committed(test.cluster, "g", "s", 0) == NO_OFFSET)
        run(first, STEP_MS);
    produce(10);
    add_member(true);
    run(NULL, 5000);
    assert_int_equal(test.run_state.finished_workers, 2);
    assert_int_equal(test.run_state.records, 10);
}

static void test_a_source_may_grow_before_its_table_is_agreed(void **state)
{
    (void)state;
    struct member *member = add_member(false);
    struct topic_spec left_behind[] = {
        {.info = {"g.t.changelog", PARTITIONS - 1}, .role = TOPIC_CHANGELOG, .may_create = true},
        {.info = {"g.t.inbox", PARTITIONS - 1}, .role = TOPIC_INBOX, .may_create = true},
    };
    struct error err;
    assert_true(member->broker->calls->prepare_topics(member->broker, left_behind, 2, &err));
    produce(10);
    run(member, 2000);
    assert_int_equal(test.run_state.feed_records, 10);
}

/* The first shard's records are with the broker when the second turns out to be lost. */
static void test_a_batch_may_be_abandoned_half_sealed(void **state)
{
    (void)state;
    struct member *member = add_member(false);
    produce(10);
    run(member, 2000);
    produce(10);
    run(member, STEP_MS);

    struct error err;
    struct shard_cache *cache = shard_cache_new(test.store, MIB);
    shard_state_close(shard_state_open(cache, "t", 1, UINT64_MAX, &err));
    shard_cache_free(cache);
    int64_t end = fake_kafka_bound(test.cluster, "g.t.changelog", 0, BOUND_NEWEST);
    while (fake_kafka_bound(test.cluster, "g.t.changelog", 0, BOUND_NEWEST) == end)
        run(member, STEP_MS);
    assert_int_equal(test.run_state.feed_records, 10);
    run(member, 2000);
    assert_int_equal(test.run_state.feed_records, 20);
}

static bool hear_nothing(struct broker *broker, int timeout_ms, struct group_event *event,
                         struct error *err)
{
    (void)broker, (void)timeout_ms, (void)err;
    *event = (struct group_event){.kind = GROUP_QUIET};
    return true;
}

static void test_a_zombie_does_not_take_a_trimmed_inbox_for_a_loss(void **state)
{
    (void)state;
    static struct broker_calls deaf;
    struct member *zombie = add_member(false);
    run(zombie, 2000);
    deaf = *zombie->broker->calls;
    deaf.poll_group = hear_nothing;
    zombie->broker->calls = &deaf;
    fake_kafka_evict(zombie->broker);
    produce(20);
    run(add_member(false), 2000);
    assert_true(fake_kafka_bound(test.cluster, "g.t.inbox", 0, BOUND_OLDEST) > 0);

    /* It must get to the inbox before a commit of the source's records gives it away. */
    run(zombie, 4 * STEP_MS);
    assert_int_equal(test.run_state.feed_records, 20);
}

static void test_once_gives_up_only_on_trouble_that_lasts(void **state)
{
    (void)state;
    struct member *member = add_member(true);
    produce(10);
    run(member, 2000);
    for (int i = 0; i < 3; i++) {
        fake_kafka_fail(member->broker, FAKE_DESCRIBE, 1, FAKE_REJECTED);
        run(member, 60000);
    }
    assert_int_equal(fake_kafka_fault_count(test.cluster), 3);

    struct error err;
    int64_t started_ms = now_ms();
    fake_kafka_settings(test.cluster)->faults_per_thousand = 1000;
    while (worker_step(member->worker, &err) && now_ms() - started_ms < 200000)
        fake_kafka_advance(test.cluster, STEP_MS);
    assert_in_range(now_ms() - started_ms, 90000, 100000);
    assert_int_equal(err.class, ERROR_FATAL);
}

#define BY_ID "KEYS (id) SEQUENCE BY id;"
#define ONCE_FLOW "CREATE FLOW o AS AUTO CDC ONCE INTO t FROM STREAM(old) " BY_ID

/* Ends all members, whose successors run `text`. */
static void restart_with(const char *text)
{
    for (; test.member_count; test.member_count--) {
        struct member *member = &test.members[test.member_count - 1];
        member->broker->calls->close(member->broker);
        worker_free(member->worker);
    }
    test.run_state.stops = 0;
    pipeline_free(test.pipeline);
    test.pipeline = flow_parse(text);
}

/* Returns how long that took. */
static int64_t run_until_stopped(struct member *member)
{
    struct error err;
    int64_t started_ms = now_ms();
    while (test.run_state.stops == 0) {
        assert_true(worker_step(member->worker, &err) && now_ms() - started_ms < 200000);
        fake_kafka_advance(test.cluster, STEP_MS);
    }
    return now_ms() - started_ms;
}

static void test_once_gives_up_on_a_registry_that_stays_away(void **state)
{
    (void)state;
    produce(10);
    run(add_member(false), 2000);
    restart_with(FLOW BY_ID);
    produce(10);
    fake_kafka_produce(test.cluster, "s",
                       &(struct message){.value = SLICE("\0\0\0\0\1{\"id\":-1}")});
    produce(10);
    test.registry_away = true;
    assert_in_range(run_until_stopped(add_member(true)), 90000, 100000);
    assert_int_equal(test.run_state.feed_records, 25);

    restart_with(FLOW BY_ID);
    run(add_member(false), 200000);
    assert_int_equal(test.run_state.feed_records, 25);
    test.registry_away = false;
    run(NULL, 2000);
    assert_int_equal(test.run_state.feed_records, 31);
}

static void test_a_once_flow_ends_for_all_members_and_outlives_its_topic(void **state)
{
    (void)state;
    fake_kafka_create_topic(test.cluster, "old", 3);
    restart_with(ONCE_FLOW FLOW BY_ID);
    produce_to("old", 30);
    struct member *first = add_member(false);
    while (fake_kafka_bound(test.cluster, "g.control", 0, BOUND_NEWEST) <= 0)
        run(first, STEP_MS);
    assert_int_equal(test.run_state.records, 0);
    fake_kafka_grow_topic(test.cluster, "old", 4);
    produce_to("old", 30);
    add_member(false);
    run(NULL, 10000);
    assert_int_equal(test.run_state.feed_records, 30);

    fake_kafka_delete_topic(test.cluster, "old");
    produce(30);
    run(NULL, 10000);
    fake_kafka_create_topic(test.cluster, "old", 1);
    produce_to("old", 30);
    restart_with(ONCE_FLOW FLOW BY_ID);
    produce(30);
    run(add_member(true), 10000);
    assert_int_equal(test.run_state.feed_records, 90);
    assert_int_equal(test.run_state.finished_workers, 1);
}

static void test_an_unfinished_once_flow_needs_its_own_topic(void **state)
{
    (void)state;
    fake_kafka_create_topic(test.cluster, "old", 1);
    restart_with(ONCE_FLOW);
    produce_to("old", 10);
    struct member *member = add_member(false);
    while (fake_kafka_bound(test.cluster, "g.control", 0, BOUND_NEWEST) <= 0)
        run(member, STEP_MS);
    restart_with(ONCE_FLOW);
    fake_kafka_delete_topic(test.cluster, "old");
    fake_kafka_create_topic(test.cluster, "old", 1);
    produce_to("old", 10);
    run_until_stopped(add_member(false));
    assert_int_equal(test.run_state.records, 0);
}

static void test_once_can_be_added_and_removed(void **state)
{
    (void)state;
    static const char *const steps[] = {"", "ONCE", "ONCE", ""};
    static const int totals[] = {20, 30, 30, 80};
    for (size_t i = 0; i < ARRAY_COUNT(steps); i++) {
        char *text =
            memory_format("CREATE FLOW f AS AUTO CDC %s INTO t FROM STREAM(s) " BY_ID, steps[i]);
        restart_with(text);
        free(text);
        produce(10);
        run(add_member(false), 5000);
        produce(10);
        run(NULL, 2000);
        assert_int_equal(test.run_state.feed_records, totals[i]);
    }
}

static void test_latest_skips_only_what_was_there_at_first(void **state)
{
    (void)state;
    const char *text =
        "CREATE SOURCE p WITH (topic_pattern = 'in-(.*)', start = 'latest', "
        "repartition = 'true'); CREATE FLOW f AS AUTO CDC INTO * FROM STREAM(p) " BY_ID;
    restart_with(text);
    fake_kafka_create_topic(test.cluster, "in-a", 1);
    produce_to("in-a", 100);
    add_member(false);
    add_member(false);
    run(NULL, 5000);
    produce_to("in-a", 1);
    run(NULL, 2000);
    assert_int_equal(test.run_state.feed_records, 1);

    restart_with(text);
    fake_kafka_grow_topic(test.cluster, "in-a", 2);
    produce_to("in-a", 4);
    fake_kafka_create_topic(test.cluster, "in-b", 2);
    produce_to("in-b", 10);
    run(add_member(false), 10000);
    assert_int_equal(test.run_state.feed_records, 15);
}

/* In one of the two rounds, each process owns the partition whose end it has found too early. */
static void test_processes_under_once_may_have_crossing_ends(void **state)
{
    (void)state;
    struct error err;
    struct store *other_store = store_open("other", "g", MIB, &err);
    for (int round = 0; round < 2; round++) {
        struct run_state run_states[2] = {0};
        produce(10);
        for (int i = 0; i < 2; i++) {
            run_state_agree_end(&run_states[i], "s", (i + round) % 2, test.record_count / 2 - 2);
            add_member_of(i ? other_store : test.store, &run_states[i], true);
        }
        run(NULL, 20000);
        bool finished = run_states[0].finished_workers && run_states[1].finished_workers;
        restart_with(FLOW BY_ID);
        run_state_free(&run_states[0]);
        run_state_free(&run_states[1]);
        assert_true(finished);
        assert_int_equal(run_states[0].feed_records + run_states[1].feed_records, 10);
    }
    store_close(other_store);
}

static void step_all(int64_t duration_ms)
{
    struct error err;
    for (int64_t end_ms = now_ms() + duration_ms; now_ms() < end_ms;) {
        for (size_t i = 0; i < test.member_count; i++)
            assert_true(worker_step(test.members[i].worker, &err));
        fake_kafka_advance(test.cluster, STEP_MS);
    }
}

static void test_a_members_own_problem_is_reported_for_as_long_as_it_is_there(void **state)
{
    (void)state;
    struct worker *ill = add_member(false)->worker;
    run(NULL, 2000);
    struct error problem;
    error_set(&problem, ERROR_TABLE, "state_ahead", "its store is ahead");
    table_registry_set_problem(ill, table_registry_find(ill, "t"), &problem, true);
    step_all(1000);
    struct worker *well = add_member(false)->worker;
    step_all(10000);
    assert_non_null(control_problem(well->control, "t"));

    test.members[0].broker->calls->close(test.members[0].broker);
    worker_free(ill);
    test.members[0] = test.members[--test.member_count];
    step_all(20000);
    assert_null(control_problem(well->control, "t"));
}

static void test_a_pattern_reads_topics_that_only_look_like_ours(void **state)
{
    (void)state;
    static const char *const topics[] = {"g.db.orders", "g.db.inbox", "g.db.feed"};
    restart_with("CREATE SOURCE p WITH (topic_pattern = 'g[.](.*)');"
                 "CREATE FLOW f AS AUTO CDC INTO * FROM STREAM(p) " BY_ID);
    for (size_t i = 0; i < ARRAY_COUNT(topics); i++) {
        fake_kafka_create_topic(test.cluster, topics[i], 1);
        produce_to(topics[i], 10);
    }
    fake_kafka_create_topic(test.cluster, "g.db.orders.feed", 1);
    fake_kafka_create_topic(test.cluster, "g.dropped.changelog", 1);
    fake_kafka_create_topic(test.cluster, "g.dropped.inbox", 1);
    run(add_member(false), 20000);
    assert_int_equal(test.run_state.shards, 3);
    assert_int_equal(test.run_state.feed_records, 30);
}

#define WORKER_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORKER_TEST(test_threads_under_once_share_their_ends),
        WORKER_TEST(test_a_source_may_grow_before_its_table_is_agreed),
        WORKER_TEST(test_a_batch_may_be_abandoned_half_sealed),
        WORKER_TEST(test_a_zombie_does_not_take_a_trimmed_inbox_for_a_loss),
        WORKER_TEST(test_once_gives_up_only_on_trouble_that_lasts),
        WORKER_TEST(test_once_gives_up_on_a_registry_that_stays_away),
        WORKER_TEST(test_a_once_flow_ends_for_all_members_and_outlives_its_topic),
        WORKER_TEST(test_an_unfinished_once_flow_needs_its_own_topic),
        WORKER_TEST(test_once_can_be_added_and_removed),
        WORKER_TEST(test_latest_skips_only_what_was_there_at_first),
        WORKER_TEST(test_processes_under_once_may_have_crossing_ends),
        WORKER_TEST(test_a_members_own_problem_is_reported_for_as_long_as_it_is_there),
        WORKER_TEST(test_a_pattern_reads_topics_that_only_look_like_ours),
    };
    log_set_level(LOG_LEVEL_OFF);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
