/* world.c: the ticks, and the phases of a run. */
#include "tests/simulation/world.h"

#include "base/disk.h"
#include "base/hash.h"
#include "processor/protocol/control.h"
#include "tests/unit/checks.h"
#include "tests/unit/temporary_folder.h"

#define TICK_MS_MAX 40
#define TICKS_PER_POSTING 16
#define TICKS_PER_SKIP 64
#define CONTROL_TOPIC WORLD_GROUP ".control"

/* Longer than anything that a worker or the cluster waits for. */
#define REST_MS 10000
#define CALM_MS_MAX 1800000

struct conditions conditions_draw(uint64_t seed)
{
    uint64_t random = ~hash_bytes((struct slice){(const char *)&seed, sizeof seed});
    struct conditions conditions = {.small_limits = true};
    conditions.process_count = 1 + (int)draw(&random, PROCESSES_MAX);
    conditions.thread_count = draw(&random, 3) ? 1 : THREADS_MAX;
    conditions.once = draw(&random, 5) == 0;
    conditions.jitter = draw(&random, 8) != 0;
    /* Some bugs need a few kinds of mishap many times over, which all kinds at once would hide. */
    conditions.mishaps = draw(&random, 4) ? draw(&random, 1U << MISHAP_KINDS) : ~0U;
    conditions.calm_odds = 4U << draw(&random, 3);
    return conditions;
}

struct world *world_new(const struct workload *workload, const struct conditions *conditions,
                        uint64_t seed)
{
    struct world *world = memory_zeroed(1, sizeof *world);
    world->workload = workload;
    world->conditions = *conditions;
    world->folder = temporary_folder_new(&world->failure);
    world->kafka = fake_kafka_new(seed);
    struct fake_settings *settings = fake_kafka_settings(world->kafka);
    settings->session_timeout_ms = 2000;
    settings->rebalance_timeout_ms = 6000;
    settings->transaction_timeout_ms = 1000 * (1 + (int64_t)world_draw(world, 8));
    settings->jitter = conditions->jitter;
    settings->no_generation_fence = conditions->no_generation_fence;
    settings->hook = mishap_strike;
    settings->hook_context = world;

    for (int i = 0; i < PROCESSES_MAX; i++)
        world->processes[i].number = world->processes[i].next_identity = i;
    for (size_t i = 0; i < workload->topic_count; i++)
        if (!workload->topics[i].late)
            fake_kafka_create_topic(world->kafka, workload->topics[i].name,
                                    workload->topics[i].partition_count);
    return world;
}

void world_free(struct world *world)
{
    for (size_t i = 0; i < PROCESSES_MAX; i++)
        process_free(&world->processes[i]);
    fake_kafka_free(world->kafka);
    if (world->folder)
        disk_remove(world->folder);
    free(world->folder);
    free(world->unskipped.items);
    free(world->feed_ends.items);
    free(world);
}

void world_fail(struct world *world, const struct error *why)
{
    if (world->failure.class == ERROR_NONE)
        world->failure = *why;
}

static bool all_posted(const struct world *world)
{
    for (size_t i = 0; i < world->workload->topic_count; i++)
        if (world->posted[i] < world->workload->topics[i].postings.count)
            return false;
    return true;
}

static void post(struct world *world, size_t count)
{
    size_t index = world_draw(world, world->workload->topic_count);
    const struct source_topic *topic = &world->workload->topics[index];
    if (topic->late && world->posted[0] < world->workload->topics->postings.count / 2)
        return;
    for (; count && world->posted[index] < topic->postings.count; count--) {
        const struct posting *posting = &topic->postings.items[world->posted[index]++];
        const struct message *message = &posting->message;
        if (fake_kafka_partition_count(world->kafka, topic->name) == 0)
            fake_kafka_create_topic(world->kafka, topic->name, topic->partition_count);
        if (message->partition >= fake_kafka_partition_count(world->kafka, topic->name))
            fake_kafka_grow_topic(world->kafka, topic->name, message->partition + 1);
        int64_t offset = fake_kafka_produce(world->kafka, topic->name, message);
        if (posting->bad && world->workload->stops_on_error)
            LIST_PUSH(world->unskipped,
                      (struct partition_offset){topic->name, message->partition, offset, ""});
        world->totals.records++;
    }
}

static void skip_a_bad_record(struct world *world)
{
    if (world->unskipped.count == 0 || fake_kafka_partition_count(world->kafka, CONTROL_TOPIC) == 0)
        return;
    struct partition_offset *place =
        &world->unskipped.items[world_draw(world, world->unskipped.count)];
    struct buffer skip = {0};
    control_pack_skip(&skip, place->topic, place->partition, place->offset);
    fake_kafka_produce(world->kafka, CONTROL_TOPIC,
                       &(struct message){.value = buffer_slice(&skip)});
    buffer_free(&skip);
    *place = world->unskipped.items[--world->unskipped.count];
}

static void tick(struct world *world)
{
    if (world_draw(world, TICKS_PER_SKIP) == 0)
        skip_a_bad_record(world);
    if (world_draw(world, TICKS_PER_POSTING) == 0)
        post(world, world_draw(world, 4) ? 1 : 1 + world_draw(world, 8));
    size_t turn = world_draw(world, (size_t)world->conditions.process_count);
    process_tick(world, &world->processes[turn]);
    fake_kafka_advance(world->kafka, (int64_t)world_draw(world, TICK_MS_MAX));
}

static bool is_sound(const struct world *world)
{
    return world->failure.class == ERROR_NONE;
}

void world_go_on(struct world *world, int64_t duration_ms)
{
    int64_t end_ms = fake_kafka_now_ms(world->kafka) + duration_ms;
    while (is_sound(world) && fake_kafka_now_ms(world->kafka) < end_ms)
        tick(world);
}

void world_note_finish(struct world *world)
{
    if (world->feed_ends.count)
        return;
    for (size_t i = 0; i < world->workload->table_count; i++) {
        char *feed = memory_format(WORLD_GROUP ".%s.feed", world->workload->tables[i].name);
        for (int32_t j = 0; j < fake_kafka_partition_count(world->kafka, feed); j++)
            LIST_PUSH(
                world->feed_ends,
                (struct feed_end){i, j, fake_kafka_bound(world->kafka, feed, j, BOUND_NEWEST)});
        free(feed);
    }
}

/* Only records count: a dead process's transaction can still get its abort marker. */
static bool feeds_have_grown(const struct world *world)
{
    bool grown = false;
    for (size_t i = 0; i < world->feed_ends.count; i++) {
        struct feed_end end = world->feed_ends.items[i];
        struct record record;
        char *feed = memory_format(WORLD_GROUP ".%s.feed", world->workload->tables[end.table].name);
        grown |= fake_kafka_read(world->kafka, feed, end.partition, &end.offset, &record);
        free(feed);
    }
    return grown;
}

static void storm(struct world *world)
{
    const struct conditions *conditions = &world->conditions;
    bool is_uneventful = !conditions->mishaps && !conditions->planned_call;
    world->storming = true;
    if (world_draw(world, 2))
        post(world, world_draw(world, 40));
    while (is_uneventful && !all_posted(world))
        post(world, SIZE_MAX);
    while (is_sound(world) && (!all_posted(world) || world->unskipped.count))
        tick(world);
    world_go_on(world, conditions->planned_call ? 2000 : (int64_t)world_draw(world, 4000));
    world->storming = false;
}

static bool all_ended(const struct world *world)
{
    for (int i = 0; i < world->conditions.process_count; i++)
        if (!world->processes[i].done || world->processes[i].running_count)
            return false;
    return true;
}

static void calm(struct world *world)
{
    struct error err;
    int64_t started_ms = fake_kafka_now_ms(world->kafka);
    for (bool at_rest = false; is_sound(world) && !at_rest;) {
        size_t traffic = fake_kafka_traffic(world->kafka) + world->totals.starts;
        world_go_on(world, world->conditions.once ? 100 : REST_MS);
        at_rest = world->conditions.once
                      ? all_ended(world)
                      : traffic == fake_kafka_traffic(world->kafka) + world->totals.starts;
        if (fake_kafka_now_ms(world->kafka) - started_ms > CALM_MS_MAX) {
            error_set(&err, ERROR_FATAL, "no_rest", "the group never comes to an end");
            world_fail(world, &err);
        }
    }
    if (!world->conditions.once)
        return;
    /* Until a dead process's transaction times out, it holds the feeds' readers back. */
    fake_kafka_advance(world->kafka, 2 * fake_kafka_settings(world->kafka)->transaction_timeout_ms);
    if (feeds_have_grown(world)) {
        error_set(&err, ERROR_FATAL, "ended_early", "feeds have grown after --once had ended");
        world_fail(world, &err);
    }
}

bool world_run(struct world *world, struct error *err)
{
    storm(world);
    calm(world);
    for (size_t i = 0; i < PROCESSES_MAX; i++) {
        world->processes[i].done = true;
        world->processes[i].run_state.ending = true;
    }
    while (is_sound(world) && !all_ended(world))
        tick(world);
    *err = world->failure;
    return is_sound(world);
}
