/* The deterministic simulation: world.h runs a workload, and oracles.h judges the outcome.
 *
 * SIMULATION_SEEDS and SIMULATION_FIRST_SEED choose other seeds, and leave out the other tests. A
 * single seed also shows its pipeline, its records, its mishaps and the workers' logs. */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/log.h"
#include "base/text.h"
#include "state/shard_state.h"
#include "tests/simulation/oracles.h"
#include "tests/unit/checks.h"

#define SEEDS_DEFAULT 200
#define CHANGES_MAX 60
#define FAILURES_SHOWN_MAX 10

static const struct conditions fair_weather = {.process_count = 1, .thread_count = 1};

static uint64_t first_seed, seed_count;

/* Names the case under way, for a crash to print. */
static char under_way[120];

/* The sanitizers end with abort(), so that the handler below runs. Short stacks for allocations
 * halve the cost of opening a store; ASAN_OPTIONS=malloc_context_size=30 gives whole ones. */
/* NOLINTBEGIN(bugprone-reserved-identifier) */
const char *__asan_default_options(void);
const char *__ubsan_default_options(void);

const char *__asan_default_options(void)
{
    return "abort_on_error=1:malloc_context_size=4";
}

const char *__ubsan_default_options(void)
{
    return "abort_on_error=1";
}
/* NOLINTEND(bugprone-reserved-identifier) */

static void report_crash(int number)
{
    size_t size = 0;
    while (under_way[size])
        size++;
    _exit(write(STDERR_FILENO, under_way, size) < 0 ? 1 : 128 + number);
}

/* cmocka catches the other signals itself, and then tears down. */
static int report_unfinished(void **state)
{
    (void)state;
    fputs(under_way, stderr);
    under_way[0] = '\0';
    return 0;
}

/* A workload, and its run in fair weather if an oracle needs one. */
struct scenario {
    struct workload *workload;
    struct world *reference;
};

static struct world *run_to_end(const struct workload *workload,
                                const struct conditions *conditions, uint64_t seed)
{
    struct error err;
    struct world *world = world_new(workload, conditions, seed);
    if (!world_run(world, &err))
        fail_msg("%s", err.message);
    return world;
}

static struct scenario scenario_of(struct workload *workload)
{
    struct scenario scenario = {workload, NULL};
    for (size_t i = 0; i < workload->table_count && !scenario.reference; i++)
        if (workload_fixes_feed(&workload->tables[i]))
            scenario.reference = run_to_end(workload, &fair_weather, 0);
    return scenario;
}

static void scenario_free(struct scenario *scenario)
{
    if (scenario->reference)
        world_free(scenario->reference);
    workload_free(scenario->workload);
}

static void add_to_totals(struct totals *sum, const struct totals *totals)
{
    for (size_t i = 0; i < MISHAP_KINDS; i++)
        sum->mishaps[i] += totals->mishaps[i];
    sum->mishaps_in_commits += totals->mishaps_in_commits;
    sum->records += totals->records;
    sum->steps += totals->steps;
    sum->starts += totals->starts;
    sum->commits += totals->commits;
}

static bool simulate(const struct scenario *scenario, const struct conditions *conditions,
                     uint64_t seed, struct totals *sum, struct error *err)
{
    struct world *world = world_new(scenario->workload, conditions, seed);
    bool sound = world_run(world, err) && oracles_check(world, scenario->reference, err);
    add_to_totals(sum, &world->totals);
    world_free(world);
    return sound;
}

static void show_case(const struct workload *workload, const struct conditions *conditions)
{
    fprintf(stderr, "%s%d processes of %d threads%s\n", workload->text, conditions->process_count,
            conditions->thread_count, conditions->once ? ", with --once" : "");
    for (size_t i = 0; i < workload->topic_count; i++) {
        const struct source_topic *topic = &workload->topics[i];
        for (size_t j = 0; j < topic->postings.count; j++) {
            const struct message *message = &topic->postings.items[j].message;
            fprintf(stderr, "%s:%d %.*s %.*s\n", topic->name, message->partition,
                    SLICE_ARGS(message->key), SLICE_ARGS(message->value));
        }
    }
    log_set_level(LOG_LEVEL_DEBUG);
}

static void show_totals(const struct totals *totals, size_t compared)
{
    printf("%" PRIu64 " seeds: %zu source records, %zu starts, %zu steps, %zu commits tried\n",
           seed_count, totals->records, totals->starts, totals->steps, totals->commits);
    for (size_t i = 0; i < MISHAP_KINDS; i++)
        printf("%10zu  %s\n", totals->mishaps[i], mishap_names[i]);
    printf("%zu of these struck inside a transaction; %zu seeds had a reference feed\n",
           totals->mishaps_in_commits, compared);
}

static void test_the_oracles_hold_for_every_seed(void **state)
{
    (void)state;
    struct totals totals = {0};
    size_t failures = 0, compared = 0;
    for (uint64_t seed = first_seed;
         seed - first_seed < seed_count && failures < FAILURES_SHOWN_MAX; seed++) {
        snprintf(under_way, sizeof under_way,
                 "repeat with SIMULATION_FIRST_SEED=%" PRIu64 " SIMULATION_SEEDS=1\n", seed);
        struct scenario scenario = scenario_of(workload_new(seed, CHANGES_MAX));
        struct conditions conditions = conditions_draw(seed);
        struct error err;
        if (seed_count == 1)
            show_case(scenario.workload, &conditions);
        if (!simulate(&scenario, &conditions, seed, &totals, &err)) {
            fprintf(stderr, "seed %" PRIu64 ": %s: %s\n  %s", seed, err.code, err.message,
                    under_way);
            failures++;
        }
        compared += scenario.reference != NULL;
        scenario_free(&scenario);
    }
    under_way[0] = '\0';
    assert_int_equal(failures, 0);
    show_totals(&totals, compared);
}

/* In this seed a member stalls for two weeks just after it has asked where a changelog ends. */
static void test_a_stall_does_not_make_an_old_copy_seem_fresh(void **state)
{
    (void)state;
    const uint64_t seed = 7288;
    struct scenario scenario = scenario_of(workload_new(seed, CHANGES_MAX));
    struct conditions conditions = conditions_draw(seed);
    struct error err;
    if (!simulate(&scenario, &conditions, seed, &(struct totals){0}, &err))
        fail_msg("%s: %s", err.code, err.message);
    scenario_free(&scenario);
}

static bool uses_every_part_of_a_commit(const struct source_topic *topic)
{
    bool has_bad_record = false, truncates = false, moves = false;
    for (size_t i = 0; i < topic->postings.count; i++)
        has_bad_record |= topic->postings.items[i].bad;
    for (size_t i = 0; i < topic->changes.count; i++) {
        const struct source_change *change = &topic->changes.items[i];
        truncates |= change->kind == SOURCE_TRUNCATE && moves;
        moves |= change->old_key != NO_KEY && !change->cells[COLUMN_DOC];
    }
    return has_bad_record && truncates;
}

static struct workload *find_small_rich_workload(void)
{
    static const struct source_topic topic = {
        .name = "db.t0",
        .partition_count = 2,
        .placement = PLACED_BY_OWN_RULE,
        .enveloped = true,
        .truncates = true,
        .changes_keys = true,
        .has_bad_records = true,
        .moves_placeholders = true,
    };
    for (uint64_t seed = 0;; seed++) {
        struct workload *workload = workload_of_topic(seed, 3, &topic, 2);
        if (uses_every_part_of_a_commit(workload->topics))
            return workload;
        workload_free(workload);
    }
}

static void test_any_one_call_may_meet_any_mishap(void **state)
{
    (void)state;
    struct scenario scenario = scenario_of(find_small_rich_workload());
    struct conditions conditions = {.process_count = 2, .thread_count = 1};
    for (enum mishap mishap = 0; mishap <= MISHAP_STALL; mishap++) {
        struct totals totals = {0};
        conditions.planned_mishap = mishap;
        for (size_t call = 1; totals.mishaps[mishap] == call - 1; call++) {
            struct error err;
            snprintf(under_way, sizeof under_way, "at call %zu: %s\n", call, mishap_names[mishap]);
            conditions.planned_call = call;
            if (!simulate(&scenario, &conditions, 0, &totals, &err))
                fail_msg("%s: %s", err.code, err.message);
        }
        printf("%s: at each of %zu calls\n", mishap_names[mishap], totals.mishaps[mishap]);
        assert_true(totals.mishaps_in_commits > 0);
    }
    under_way[0] = '\0';
    scenario_free(&scenario);
}

/* Every call with its time, and every committed byte of the feed and the changelog. */
static uint64_t trace_of(uint64_t workload_seed, uint64_t seed)
{
    static const char *const topics[] = {WORLD_GROUP ".t0.feed", WORLD_GROUP ".t0.changelog"};
    struct workload *workload = workload_new(workload_seed, CHANGES_MAX);
    struct conditions conditions = conditions_draw(workload_seed);
    struct world *world = run_to_end(workload, &conditions, seed);
    uint64_t trace = world->trace;
    struct record record;
    for (size_t i = 0; i < ARRAY_COUNT(topics); i++)
        for (int32_t j = 0; j < fake_kafka_partition_count(world->kafka, topics[i]); j++)
            for (int64_t offset = 0; fake_kafka_read(world->kafka, topics[i], j, &offset, &record);)
                trace = trace * 31 + (hash_bytes(record.key) ^ hash_bytes(record.value)) + offset;
    world_free(world);
    workload_free(workload);
    return trace;
}

static void test_a_seed_gives_one_trace(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 8; seed++) {
        uint64_t trace = trace_of(seed, seed);
        assert_int_equal(trace_of(seed, seed), trace);
        assert_int_not_equal(trace_of(seed, seed + 1), trace);
    }
}

static bool is_verdict(const struct error *err)
{
    return error_is(err, "model") || error_is(err, "feed") || error_is(err, "restore") ||
           error_is(err, "batching") || error_is(err, "intake");
}

static void test_without_the_generation_fence_a_zombie_is_caught(void **state)
{
    (void)state;
    struct conditions conditions = {.process_count = 2,
                                    .thread_count = 1,
                                    .mishaps = 1U << MISHAP_STALL | 1U << MISHAP_EVICTION,
                                    .calm_odds = 2};
    size_t caught = 0;
    for (uint64_t seed = 0; seed < 10; seed++) {
        struct scenario scenario = scenario_of(workload_new(seed, CHANGES_MAX));
        struct totals totals = {0};
        struct error err;
        conditions.no_generation_fence = false;
        assert_true(simulate(&scenario, &conditions, seed, &totals, &err));
        conditions.no_generation_fence = true;
        caught += !simulate(&scenario, &conditions, seed, &totals, &err) && is_verdict(&err);
        scenario_free(&scenario);
    }
    printf("without the fence, %zu of 10 seeds fail an oracle\n", caught);
    assert_true(caught > 0);
}

/* The rest tampers with a sound run, and expects the right oracle to object. */

struct tampering {
    struct scenario scenario;
    struct world *world;
};

static struct tampering begin_tampering(void)
{
    static const struct source_topic topic = {.name = "db.t0", .partition_count = 1};
    struct tampering run = {.scenario = scenario_of(workload_of_topic(0, 8, &topic, 1))};
    struct error err;
    run.world = run_to_end(run.scenario.workload, &fair_weather, 1);
    assert_true(oracles_check(run.world, run.scenario.reference, &err));
    return run;
}

static void expect_verdict(struct tampering *run, const char *oracle, const char *words)
{
    struct error err = {0};
    if (oracles_check(run->world, run->scenario.reference, &err) || !error_is(&err, oracle) ||
        !strstr(err.message, words))
        fail_msg("got \"%s: %s\", want \"%s: %s\"", err.code, err.message, oracle, words);
    world_free(run->world);
    scenario_free(&run->scenario);
}

/* Appends records of a key that the table does not have: each a __change, a __seq and a value. */
static void forge_feed(struct world *world, const char *records)
{
    for (size_t at = 0; at < strlen(records); at += 4) {
        char *value = memory_format("{\"id\":99,\"v\":%c,\"__change\":\"%c\",\"__seq\":%c}",
                                    records[at + 2], records[at], records[at + 1]);
        fake_kafka_produce(
            world->kafka, WORLD_GROUP ".t0.feed",
            &(struct message){.key = SLICE("{\"id\":99}"), .value = slice_of(value)});
        free(value);
    }
}

static void test_a_false_feed_is_caught(void **state)
{
    (void)state;
    static const struct {
        const char *records, *oracle, *words;
    } cases[] = {
        {"I10 I21", "feed", "an I for a row that exists"},
        {"U10", "feed", "a U for a row that does not exist"},
        {"D10", "feed", "a D for a row that does not exist"},
        {"I10 U20", "feed", "a U that changes nothing"},
        {"I10 D21", "feed", "a D without the last stored row"},
        {"I10 D30", "feed", "a gap in __seq"},
        {"I10 D10", "feed", "a __seq that does not rise"},
        {"I10", "feed", "the applied feed has <99 "},
        {"I10 U21 D31", "batching", "the feed has <99 "},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct tampering run = begin_tampering();
        forge_feed(run.world, cases[i].records);
        expect_verdict(&run, cases[i].oracle, cases[i].words);
    }
}

static void test_a_lost_change_is_caught(void **state)
{
    (void)state;
    struct tampering run = begin_tampering();
    struct source_change unsent = {SOURCE_UPSERT, 0, NO_KEY, {"7", "7", "7"}, INT64_MAX, "0"};
    LIST_PUSH(run.scenario.workload->topics->changes, unsent);
    expect_verdict(&run, "model", "<0 null null 7 7 7>");
}

static void test_a_store_that_strays_from_its_changelog_is_caught(void **state)
{
    (void)state;
    struct tampering run = begin_tampering();
    struct error err;
    struct shard_cache *cache = shard_cache_new(run.world->processes->disk.store, MIB);
    struct shard_state *shard = shard_state_open(cache, "t0", 0, 0, &err);
    shard_state_put_note(shard, SLICE("stray"), SLICE("note"));
    shard_state_log(shard, SLICE("stray"), NULL, NULL);
    assert_true(shard_cache_checkpoint(cache, false, &err));
    shard_state_close(shard);
    shard_cache_free(cache);
    expect_verdict(&run, "restore", "is not its changelog's");
}

static void test_a_lost_dead_letter_is_caught(void **state)
{
    (void)state;
    struct tampering run = begin_tampering();
    run.scenario.workload->topics->postings.items->bad = true;
    expect_verdict(&run, "intake", "the dead-letter topic has");
}

static bool read_setting(const char *name, uint64_t *number)
{
    const char *text = getenv(name);
    if (!text || text_to_unsigned(slice_of(text), number))
        return true;
    fprintf(stderr, "%s must be a whole number\n", name);
    return false;
}

#define SIMULATION_TEST(test) cmocka_unit_test_teardown(test, report_unfinished)

int main(void)
{
    const struct CMUnitTest tests[] = {
        SIMULATION_TEST(test_a_stall_does_not_make_an_old_copy_seem_fresh),
        SIMULATION_TEST(test_a_false_feed_is_caught),
        SIMULATION_TEST(test_a_lost_change_is_caught),
        SIMULATION_TEST(test_a_store_that_strays_from_its_changelog_is_caught),
        SIMULATION_TEST(test_a_lost_dead_letter_is_caught),
        SIMULATION_TEST(test_without_the_generation_fence_a_zombie_is_caught),
        SIMULATION_TEST(test_a_seed_gives_one_trace),
        SIMULATION_TEST(test_any_one_call_may_meet_any_mishap),
        SIMULATION_TEST(test_the_oracles_hold_for_every_seed),
    };
    seed_count = SEEDS_DEFAULT;
    if (!read_setting("SIMULATION_SEEDS", &seed_count) ||
        !read_setting("SIMULATION_FIRST_SEED", &first_seed))
        return 2;
    if (getenv("SIMULATION_SEEDS") || getenv("SIMULATION_FIRST_SEED"))
        cmocka_set_test_filter("*every_seed");
    /* Opening a store syncs several files, which costs nothing in memory. */
    if (access("/dev/shm", W_OK) == 0)
        setenv("TMPDIR", "/dev/shm", true);
    log_set_level(LOG_LEVEL_OFF);
    signal(SIGABRT, report_crash);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
