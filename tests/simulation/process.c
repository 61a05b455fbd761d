/* process.c: one `tideline run`, with its threads and its disk, under a supervisor that starts it
 * again whenever it ends. */
#include <stdlib.h>

#include "base/disk.h"
#include "base/log.h"
#include "tests/simulation/world.h"

#define STORE_BYTES (8 * MIB)
#define DOWN_MS_MAX 6000

/* The workers' clocks take no context. */
static const struct fake_kafka *timekeeper;

static int64_t now_ms(void)
{
    return fake_kafka_now_ms(timekeeper);
}

static bool open_disk(struct world *world, struct disk *disk)
{
    struct error err;
    if (!disk->folder)
        disk->folder = memory_format("%s/%d", world->folder, world->disk_count++);
    if (!disk->store && !(disk->store = store_open(disk->folder, WORLD_GROUP, STORE_BYTES, &err)))
        world_fail(world, &err);
    return disk->store;
}

static void drop_disk(struct disk *disk)
{
    store_close(disk->store);
    free(disk->folder);
    *disk = (struct disk){0};
}

void process_copy_disk(struct world *world, struct process *process)
{
    struct error err;
    if (open_disk(world, &process->earlier_disk) &&
        !store_copy(process->disk.store, process->earlier_disk.store, &err))
        world_fail(world, &err);
}

static size_t draw_limit(struct world *world, size_t small, size_t large)
{
    size_t size = world->conditions.small_limits ? world_draw(world, 4) : 3;
    return size == 0 ? 1 : size == 1 ? 1 + world_draw(world, small) : large;
}

static void start_thread(struct world *world, struct process *process, int number)
{
    char *identity = memory_format("%d-%d", process->identity, number);
    struct thread *thread = &process->threads[number];
    *thread = (struct thread){.process = process,
                              .broker = fake_kafka_connect(world->kafka, WORLD_GROUP, identity)};
    free(identity);
    struct worker_setup setup = {
        .pipeline = world->workload->pipeline,
        .name = WORLD_GROUP,
        .broker = thread->broker,
        .store = process->disk.store,
        .run_state = &process->run_state,
        .steady_ms = now_ms,
        .wall_ms = now_ms,
        .once = world->conditions.once,
        .number = number,
    };
    setup.cache_bytes = draw_limit(world, 64 * KIB, 8 * MIB);
    setup.batch_bytes_max = draw_limit(world, 4 * KIB, MIB);
    setup.batch_records_max = draw_limit(world, 8, 0);
    setup.checkpoint_interval_ms = (int64_t)draw_limit(world, 1000, 8000);
    thread->worker = worker_new(&setup);
}

static void start(struct world *world, struct process *process)
{
    if (process->disk_fate != DISK_KEPT)
        drop_disk(&process->disk);
    if (process->disk_fate == DISK_SET_BACK) {
        process->disk = process->earlier_disk;
        process->earlier_disk = (struct disk){0};
    }
    process->disk_fate = DISK_KEPT;
    /* Opening is most of a run's cost, so the store mostly stays open across a restart. */
    if (process->disk.store && world_draw(world, 8) == 0) {
        store_close(process->disk.store);
        process->disk.store = NULL;
    }
    if (!open_disk(world, &process->disk))
        return;

    process->identity = process->next_identity;
    process->next_identity = process->number;
    run_state_free(&process->run_state);
    process->run_state = (struct run_state){0};
    process->started_in_calm = !world->storming;
    log_debug("process %d starts as %d", process->number, process->identity);
    for (; process->running_count < world->conditions.thread_count; process->running_count++)
        start_thread(world, process, process->running_count);
    world->totals.starts++;
}

static void end_thread(struct thread *thread)
{
    thread->broker->calls->close(thread->broker);
    thread->broker = NULL;
    worker_free(thread->worker);
    thread->process->running_count--;
}

static void check_end(struct world *world, struct thread *thread, const struct error *why)
{
    /* Under --once, trouble that would pass ends the process if it has lasted. */
    bool gave_up = world->conditions.once && !thread->process->started_in_calm &&
                   (error_is(why, "kafka_unavailable") || error_is(why, "shard_claimed"));
    bool has_cause = fake_kafka_is_killed(thread->broker) || gave_up ||
                     (error_is(why, "member_replaced") && world->totals.mishaps[MISHAP_TWIN]);
    if (!has_cause)
        world_fail(world, why);
    thread->process->run_state.ending = true;
}

/* Returns whether the thread goes on. */
static bool take_turn(struct world *world, struct thread *thread)
{
    struct process *process = thread->process;
    struct run_state *run_state = &process->run_state;
    struct error err;
    if (run_state->ending) {
        if (!fake_kafka_is_killed(thread->broker) && !worker_finish(thread->worker, &err))
            check_end(world, thread, &err);
        return false;
    }
    world->totals.steps++;
    if (!worker_step(thread->worker, &err)) {
        check_end(world, thread, &err);
        return false;
    }
    bool may_stop =
        world->workload->stops_on_error && !(world->conditions.once && process->started_in_calm);
    if (run_state->stops && !may_stop) {
        error_set(&err, ERROR_FATAL, "table_stopped", "a table has stopped without cause");
        world_fail(world, &err);
    }
    if (run_state->finished_workers == world->conditions.thread_count) {
        run_state->ending = true;
        process->done = process->started_in_calm;
        if (process->done)
            world_note_finish(world);
    }
    return true;
}

void process_tick(struct world *world, struct process *process)
{
    timekeeper = world->kafka;
    if (process->running_count == 0) {
        if (!process->done && now_ms() >= process->start_ms)
            start(world, process);
        return;
    }
    struct thread *thread = &process->threads[world_draw(world, world->conditions.thread_count)];
    if (!thread->broker || thread->busy)
        return;
    thread->busy = true;
    if (!take_turn(world, thread)) {
        log_debug("process %d: a thread ends", process->number);
        end_thread(thread);
        process->start_ms = now_ms();
        if (world_draw(world, 2))
            process->start_ms += (int64_t)world_draw(world, DOWN_MS_MAX);
    }
    thread->busy = false;
}

void process_kill(struct process *process)
{
    process->run_state.ending = true;
    for (size_t i = 0; i < THREADS_MAX; i++)
        if (process->threads[i].broker)
            fake_kafka_kill(process->threads[i].broker);
}

void process_free(struct process *process)
{
    process_kill(process);
    for (size_t i = 0; i < THREADS_MAX; i++)
        if (process->threads[i].broker)
            end_thread(&process->threads[i]);
    drop_disk(&process->disk);
    drop_disk(&process->earlier_disk);
    run_state_free(&process->run_state);
}
