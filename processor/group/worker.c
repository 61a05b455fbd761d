/* worker.c: the order of things within a step. */
#include <stdlib.h>

#include "base/log.h"
#include "processor/group/worker_internal.h"
#include "processor/protocol/dropped.h"

/* While records wait to be read, a longer batch delays none by much. It saves commits, and a key
 * that changes often goes to the changelog once. */
#define COMMIT_INTERVAL_MS 100
#define COMMIT_INTERVAL_BEHIND_MS 500

#define POLL_WAIT_MS 50
#define POLL_WAIT_ONCE_MS 5
#define RETRY_WAIT_MS 200
#define FINISH_CHECK_INTERVAL_MS 20

#define TOPIC_CHECK_INTERVAL_MS 5000

/* Trouble is over after a commit, or after this long without a failure, as in a long restore. */
#define TROUBLE_GAP_MS (3 * (int64_t)TOPIC_CHECK_INTERVAL_MS)

struct worker *worker_new(const struct worker_setup *setup)
{
    struct worker *worker = memory_zeroed(1, sizeof *worker);
    worker->setup = *setup;
    if (setup->batch_records_max == 0)
        worker->setup.batch_records_max = SIZE_MAX;
    size_t cache_bytes = setup->cache_bytes;
    worker->room = load_room_take(setup->pipeline, &cache_bytes);
    worker->cache = shard_cache_new(setup->store, cache_bytes);
    worker->streams.broker = setup->broker;
    worker->deliveries = memory_zeroed(CHUNK_RECORDS, sizeof *worker->deliveries);
    worker->samples = memory_zeroed(CHUNK_RECORDS, sizeof *worker->samples);
    worker->control = control_new();
    worker->topic_check_due = true;
    for (size_t i = 0; i < setup->pipeline->table_count; i++)
        table_registry_add(worker, &setup->pipeline->tables[i]);
    return worker;
}

void worker_free(struct worker *worker)
{
    tasks_drop(worker);
    reader_leave(&worker->control_reader);
    streams_free(&worker->streams);
    table_registry_free(worker);
    control_free(worker->control);
    shard_cache_free(worker->cache);
    map_free(&worker->owned);
    free(worker->tasks.items);
    free(worker->tasks_with_jobs.items);
    free(worker->deliveries);
    free(worker->samples);
    arena_free(&worker->scratch);
    arena_free(&worker->arena);
    free(worker);
}

/* Returns whether the step may go on after a call that failed. */
static bool bear(struct worker *worker, struct error *err)
{
    if (err->class != ERROR_RETRY)
        return false;
    int64_t now_ms = worker->setup.steady_ms();
    if (worker->troubled_ms == 0 || worker->now_ms - worker->retry_ms > TROUBLE_GAP_MS)
        worker->troubled_ms = now_ms;
    worker->retry_ms = now_ms + RETRY_WAIT_MS;
    if (worker->setup.once && now_ms - worker->troubled_ms > TROUBLE_ONCE_MS) {
        err->class = ERROR_FATAL;
        return error_hint(err,
                          "This has gone on for %d s. Nothing is lost: run again once the "
                          "brokers are well.",
                          TROUBLE_ONCE_MS / 1000);
    }
    if (worker->warned_ms && now_ms - worker->warned_ms < WARNING_INTERVAL_MS)
        return true;
    worker->warned_ms = now_ms;
    log_warning("%s; trying again", err->message);
    return true;
}

static bool attend_group(struct worker *worker, struct error *err)
{
    struct group_event event = {GROUP_QUIET, NULL, 0};
    if (worker->subscribed_count && !CALL(worker, poll_group, 0, &event, err))
        return false;
    if (event.kind == GROUP_QUIET)
        return true;
    /* If the partitions are lost already, the group refuses this commit. */
    bool committed = commit_checkpoint(worker, err);
    tasks_drop(worker);
    tasks_assign(worker, &event);
    if (event.kind == GROUP_ASSIGNED)
        log_info("assigned %zu partition%s", event.count, event.count == 1 ? "" : "s");
    return committed;
}

static bool is_topic_check_due(const struct worker *worker)
{
    int64_t age_ms = worker->now_ms - worker->topics_checked_ms;
    return control_topic_caught_up(worker) &&
           (worker->topic_check_due || age_ms >= TOPIC_CHECK_INTERVAL_MS);
}

static bool topic_check(struct worker *worker, struct error *err)
{
    if (!dropped_clear_once(worker->setup.store, worker->control,
                            &worker->setup.run_state->dropped_cleared, err) ||
        !topic_check_run(worker, err))
        return false;
    if (worker->tasks.count == 0)
        worker->troubled_ms = 0;
    return true;
}

/* Everything that asks the broker a question, and so may have to wait for another try. */
static bool tend(struct worker *worker, struct error *err)
{
    if (worker->must_reset) {
        if (!CALL(worker, reset, err))
            return false;
        worker->must_reset = false;
    }
    if (!worker->control_producer && !control_topic_begin(worker, err))
        return false;
    if (is_topic_check_due(worker) && !topic_check(worker, err))
        return false;
    return control_topic_publish(worker, err) && (worker->must_drop || tasks_tend(worker, err));
}

static struct task *find_sweeper(const struct worker *worker, enum sweep_state state)
{
    for (size_t i = 0; i < worker->tasks.count; i++) {
        struct task *task = worker->tasks.items[i];
        if (task->shard && shard_sweep_state(task->shard) == state &&
            (state != SWEEP_READY || task_may_sweep(task)))
            return task;
    }
    return NULL;
}

static size_t batch_room(const struct worker *worker)
{
    size_t limit = worker->setup.batch_records_max;
    return worker->batch_records < limit ? MIN(CHUNK_RECORDS, limit - worker->batch_records) : 0;
}

/* Each shard that reads files takes a chunk. */
static bool read_files(struct worker *worker, struct error *err)
{
    worker->files_busy = worker->must_checkpoint = false;
    for (size_t i = 0; i < worker->tasks.count && !worker->must_drop; i++) {
        struct task *task = worker->tasks.items[i];
        size_t count = 0;
        if (task->files && !task_files_read(task, MAX(batch_room(worker), 1), &count, err))
            return false;
        worker->files_busy |= count > 0;
        if (task->files)
            shard_metrics_follow_files(&task->shard_metrics, task->shard,
                                       task_files_caught_up(task), task_files_find_unfinished(task),
                                       worker->now_ms);
    }
    return true;
}

static bool read_and_apply(struct worker *worker, bool *idle, struct error *err)
{
    struct task *sweeper = find_sweeper(worker, SWEEP_READY);
    int wait_ms = worker->setup.once || worker->batch_open ? POLL_WAIT_ONCE_MS : POLL_WAIT_MS;
    size_t count = 0, room = MAX(batch_room(worker), 1);
    if (!streams_sync(&worker->streams, err) ||
        !CALL(worker, poll, sweeper || worker->files_busy ? 0 : wait_ms, worker->deliveries, room,
              &count, err) ||
        !streams_deliver(worker->deliveries, count, err) || !read_files(worker, err))
        return false;
    *idle = count == 0 && !sweeper && !worker->files_busy;
    worker->behind = count == room || worker->files_busy;

    int64_t wall_ms = worker->setup.wall_ms();
    for (size_t i = 0; i < worker->tasks_with_jobs.count; i++) {
        shard_apply(worker->tasks_with_jobs.items[i]->shard, wall_ms);
        worker->tasks_with_jobs.items[i]->has_jobs = false;
    }
    worker->tasks_with_jobs.count = 0;
    for (size_t i = 0; i < worker->tasks.count; i++)
        task_check_disputes(worker->tasks.items[i], *idle ? BACKLOG_NONE : BACKLOG_SOME);
    if (worker->control_changed) {
        control_topic_follow(worker);
        if (!control_topic_store_problems(worker, err))
            return false;
    }
    /* What was just applied may need a checkpoint first. */
    if (sweeper && shard_sweep_state(sweeper->shard) == SWEEP_READY) {
        size_t key_count = MAX(batch_room(worker), 1);
        worker->batch_records += key_count;
        if (!shard_sweep(sweeper->shard, key_count, wall_ms, err))
            return false;
    }
    for (size_t i = 0; i < worker->tasks.count; i++)
        if (!task_follow_snapshots(worker->tasks.items[i], err))
            return false;
    return true;
}

static bool is_batch_old(const struct worker *worker)
{
    if (!worker->behind)
        return worker->now_ms - worker->batch_arrived_ms >= COMMIT_INTERVAL_MS;
    /* The trouble may be that a long batch cannot be delivered in time. */
    return worker->now_ms - worker->batch_started_ms >=
           (worker->troubled_ms ? COMMIT_INTERVAL_MS : COMMIT_INTERVAL_BEHIND_MS);
}

static bool commit_if_due(struct worker *worker, bool idle, struct error *err)
{
    worker->now_ms = worker->setup.steady_ms();
    for (size_t i = 0; i < worker->tasks.count && worker->setup.once; i++)
        if (worker->tasks.items[i]->shard)
            run_log_set_ended(worker->tasks.items[i]->shard,
                              task_source_ended(worker->tasks.items[i]));
    for (size_t i = 0; i < worker->tasks.count && !worker->batch_open; i++) {
        worker->batch_open = worker->tasks.items[i]->shard && worker->tasks.items[i]->shard->dirty;
        worker->batch_started_ms = worker->now_ms;
        worker->batch_arrived_ms = worker->applied_ms;
    }
    worker->applied_ms = worker->now_ms;
    bool checkpoint_due =
        shard_cache_trim(worker->cache) || worker->must_checkpoint ||
        find_sweeper(worker, SWEEP_NEEDS_CHECKPOINT) ||
        (worker->uncheckpointed &&
         worker->now_ms - worker->first_uncheckpointed_ms >= worker->setup.checkpoint_interval_ms);
    bool commit_due =
        worker->batch_open &&
        (is_batch_old(worker) || worker->batch_bytes >= worker->setup.batch_bytes_max ||
         batch_room(worker) == 0 || (idle && worker->setup.once));
    if (!checkpoint_due && !commit_due)
        return true;
    return checkpoint_due ? commit_checkpoint(worker, err) : commit_batch(worker, err);
}

static bool check_finished(struct worker *worker, struct error *err)
{
    if (worker->now_ms - worker->finish_checked_ms < FINISH_CHECK_INTERVAL_MS)
        return true;
    worker->finish_checked_ms = worker->now_ms;
    /* While another member commits, its offsets cannot be read; that is no trouble. */
    if (!once_check(worker, &worker->finished, err) && err->class != ERROR_RETRY)
        return false;
    return true;
}

static void show_in_run_state(struct worker *worker)
{
    struct run_state *run_state = worker->setup.run_state;
    int stops = worker->foreign_stops + worker->unusable_topics;
    int shards = 0;
    for (size_t i = 0; i < worker->tables.count; i++)
        stops += worker->tables.items[i]->problem != NULL;
    for (size_t i = 0; i < worker->tasks.count; i++) {
        const struct shard *shard = worker->tasks.items[i]->shard;
        shards += shard != NULL;
        stops += shard && shard->progress.stop;
    }
    run_state->stops += stops - worker->shown_stops;
    run_state->shards += shards - worker->shown_shards;
    run_state->finished_workers += worker->finished - worker->shown_finished;
    worker->shown_stops = stops;
    worker->shown_shards = shards;
    worker->shown_finished = worker->finished;
}

bool worker_step(struct worker *worker, struct error *err)
{
    bool idle = true;
    arena_reset(&worker->scratch);
    worker->now_ms = worker->setup.steady_ms();
    if (!attend_group(worker, err) && !bear(worker, err))
        return false;
    if (worker->must_drop)
        tasks_drop(worker);
    if (worker->now_ms >= worker->retry_ms && !tend(worker, err) && !bear(worker, err))
        return false;
    if (worker->must_drop)
        tasks_drop(worker);
    if (!read_and_apply(worker, &idle, err) && !bear(worker, err))
        return false;
    if (!commit_if_due(worker, idle, err) && !bear(worker, err))
        return false;
    if (worker->setup.once && !check_finished(worker, err))
        return false;
    show_in_run_state(worker);
    if (worker->setup.metrics_registry)
        worker_publish_metrics(worker);
    return true;
}

bool worker_finish(struct worker *worker, struct error *err)
{
    if (commit_checkpoint(worker, err))
        return true;
    if (err->class != ERROR_RETRY)
        return false;
    log_warning("%s; the last batch will be read again at the next start", err->message);
    return true;
}
