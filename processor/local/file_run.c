#include "processor/local/file_run.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fault.h"
#include "base/log.h"
#include "base/map.h"
#include "processor/local/file_table.h"
#include "processor/protocol/requests.h"

#define IDLE_SLEEP_MS 20
#define REQUESTS_INTERVAL_MS 500

/* A commit syncs files and writes every changed key, so a backlog is committed seldom. */
#define COMMIT_INTERVAL_MS 2000

struct file_run {
    const struct run_options *options;
    struct run_state *run_state;
    struct file_threads pool;
    struct load_room room;
    struct shard_cache *cache;
    struct control *control;
    struct file_table *tables;
    size_t table_count;
    struct record *records;
    struct map taken_requests; /* The files that stay, by path. */
    size_t batch_records;
    int64_t batch_started_ms, requests_read_ms, metrics_due_ms;
    uint64_t committed_records;
};

static uint64_t count_records(const struct file_run *run)
{
    uint64_t count = 0;
    for (size_t i = 0; i < run->table_count; i++)
        count += run->tables[i].shard->progress.counts[COUNT_RECORDS];
    return count;
}

static void publish_metrics(struct file_run *run)
{
    int64_t now_ms = clock_steady_ms();
    if (!run->options->metrics_registry || now_ms < run->metrics_due_ms)
        return;
    run->metrics_due_ms = now_ms + METRICS_INTERVAL_MS;
    struct metrics_report *metrics_report = metrics_report_new(run->table_count, now_ms);
    for (size_t i = 0; i < run->table_count; i++)
        file_table_read(&run->tables[i], metrics_report);
    metrics_registry_publish(run->options->metrics_registry, 0, metrics_report);
}

static void counters_commit(struct file_run *run, int64_t duration_ms)
{
    for (size_t i = 0; i < run->table_count; i++) {
        struct file_table *table = &run->tables[i];
        if (!table->sealed)
            continue;
        shard_metrics_commit(&table->shard_metrics, &table->counters, table->shard);
        counters_time_commit(&table->counters, duration_ms);
    }
    run->metrics_due_ms = 0;
    publish_metrics(run);
}

static bool commit(struct file_run *run, struct error *err)
{
    bool sealed = false;
    int64_t started_ms = clock_steady_ms();
    if (run->batch_records)
        fault_point("applied");
    for (size_t i = 0; i < run->table_count; i++) {
        if (!file_table_prepare(&run->tables[i], err))
            return false;
        sealed |= run->tables[i].sealed;
    }
    run->batch_records = 0;
    run->batch_started_ms = clock_steady_ms();
    if (!sealed)
        return true;
    fault_point("prepared");
    if (!shard_cache_checkpoint(run->cache, !run->options->dry_run, err))
        return false;
    fault_point("committed");
    for (size_t i = 0; i < run->table_count; i++)
        if (!file_table_publish(&run->tables[i], err))
            return false;
    fault_point("checkpointed");
    counters_commit(run, clock_steady_ms() - started_ms);
    run->run_state->records += (int64_t)(count_records(run) - run->committed_records);
    run->committed_records = count_records(run);
    FILE *printed = run->options->dry_run;
    return !printed || (fflush(printed) == 0 && !ferror(printed)) ||
           error_system(err, errno, "write", "standard output");
}

/* Sets `*stays` if the file must be taken again at each start. */
static bool take_request(struct file_run *run, const struct request *request, bool *stays,
                         struct error *err)
{
    if (!request->table[0]) {
        *stays = true;
        for (size_t i = 0; i < run->table_count; i++)
            file_table_resume(&run->tables[i]);
        return control_accept(run->control, request->message, err);
    }
    for (size_t i = 0; i < run->table_count; i++)
        if (strcmp(run->tables[i].table->name, request->table) == 0)
            return file_table_receive(&run->tables[i], request->message, err);
    *stays = true;
    return true;
}

static bool take_request_file(struct file_run *run, const char *path, struct error *err)
{
    struct arena arena = {0};
    struct request *requests;
    size_t count = 0;
    bool stays = run->options->dry_run;
    bool taken = requests_read(path, &arena, &requests, &count, err);
    for (size_t i = 0; taken && i < count; i++) {
        taken = take_request(run, &requests[i], &stays, err);
        if (taken && shard_cache_trim(run->cache))
            taken = commit(run, err);
    }
    arena_free(&arena);
    if (taken && stays)
        map_place(&run->taken_requests, slice_of(path))->value = run;
    if (!taken || stays)
        return taken;
    return commit(run, err) && (unlink(path) == 0 || error_system(err, errno, "remove", path));
}

static bool take_requests(struct file_run *run, struct error *err)
{
    struct arena arena = {0};
    const char **paths;
    size_t count = 0;
    bool taken = requests_list(run->options->state_folder, &arena, &paths, &count, err);
    for (size_t i = 0; taken && i < count; i++)
        if (!map_get(&run->taken_requests, slice_of(paths[i])))
            taken = take_request_file(run, paths[i], err);
    arena_free(&arena);
    run->requests_read_ms = clock_steady_ms();
    /* Requests keep their order, so the later ones wait too. */
    return taken || err->class == ERROR_RETRY;
}

/* Gives each table a turn. Sets `*busy` if any did something. */
static bool step(struct file_run *run, bool *busy, struct error *err)
{
    size_t limit = run->options->batch_records_max ? run->options->batch_records_max : SIZE_MAX;
    int64_t started_ms = clock_steady_ms();
    publish_metrics(run);
    for (size_t i = 0; i < run->table_count; i++) {
        struct file_table *table = &run->tables[i];
        size_t count;
        if (!file_table_step(table, run->records, MIN(CHUNK_RECORDS, limit - run->batch_records),
                             &count, err))
            return false;
        file_table_check_disputes(table, count);
        file_table_follow(table, count, started_ms);
        if (count == 0 && !table->loads)
            continue;
        *busy = true;
        run->batch_records += count;
        if ((shard_cache_trim(run->cache) || run->batch_records >= limit || table->must_commit ||
             shard_sweep_state(table->shard) == SWEEP_NEEDS_CHECKPOINT) &&
            !commit(run, err))
            return false;
    }
    int64_t interval_ms = MIN(COMMIT_INTERVAL_MS, run->options->checkpoint_interval_ms);
    return (*busy && clock_steady_ms() - run->batch_started_ms < interval_ms) || commit(run, err);
}

/* Without --once, only standard input and ONCE flows end, and a stopped table waits to be told to
 * go on. */
static bool has_ended(const struct file_run *run)
{
    for (size_t i = 0; i < run->table_count; i++) {
        const struct file_table *table = &run->tables[i];
        if (!file_table_ended(table) || (!run->options->once && table->shard->progress.stop))
            return false;
    }
    return true;
}

static bool open_tables(struct file_run *run, struct store *store, struct error *err)
{
    for (size_t i = 0; i < run->table_count; i++) {
        run->tables[i] = (struct file_table){.table = &run->options->pipeline->tables[i],
                                             .options = run->options,
                                             .run_state = run->run_state,
                                             .pool = &run->pool,
                                             .room = &run->room};
        if (!file_table_check(&run->tables[i], run->cache, err))
            return false;
    }
    for (size_t i = 0; i < run->table_count; i++)
        if (!file_table_open(&run->tables[i], store, run->control, err))
            return false;
    run->run_state->shards = (int)run->table_count;
    run->committed_records = count_records(run);
    if (run->run_state->stops < (int)run->table_count || run->options->holds)
        return true;
    error_set(err, ERROR_FATAL, "nothing_to_read", "no table can read its source");
    return error_hint(err, "See the errors above.");
}

static bool keep_running(struct file_run *run, struct error *err)
{
    bool must_commit = false;
    for (size_t i = 0; i < run->table_count; i++)
        must_commit |= run->tables[i].must_commit;
    if ((must_commit && !commit(run, err)) || !take_requests(run, err))
        return false;
    run->batch_started_ms = clock_steady_ms();
    while (!run->run_state->ending && !run->options->holds) {
        bool busy = false;
        if (!step(run, &busy, err))
            return false;
        if (!busy && has_ended(run))
            break;
        if (!busy)
            clock_sleep_ms(IDLE_SLEEP_MS);
        if (clock_steady_ms() - run->requests_read_ms >= REQUESTS_INTERVAL_MS &&
            !take_requests(run, err))
            return false;
    }
    return commit(run, err);
}

bool file_run(const struct run_options *options, struct store *store, size_t cache_bytes,
              struct run_state *run_state, struct error *err)
{
    struct file_threads pool = {0};
    if (!file_threads_open(&pool, options->threads, options->pipeline->table_count, &cache_bytes,
                           err))
        return false;
    struct load_room room = load_room_take(options->pipeline, &cache_bytes);
    struct file_run run = {
        .options = options,
        .run_state = run_state,
        .pool = pool,
        .room = room,
        .cache = shard_cache_new(store, cache_bytes),
        .control = control_new(),
        .tables = memory_zeroed(options->pipeline->table_count, sizeof *run.tables),
        .table_count = options->pipeline->table_count,
        .records = memory_zeroed(CHUNK_RECORDS, sizeof *run.records),
    };
    shard_cache_set_pool(run.cache, pool.pool);
    bool ran = open_tables(&run, store, err) && keep_running(&run, err);
    for (size_t i = 0; i < run.table_count; i++)
        file_table_close(&run.tables[i]);
    free(run.tables);
    free(run.records);
    map_free(&run.taken_requests);
    control_free(run.control);
    shard_cache_free(run.cache);
    thread_pool_free(pool.pool);
    return ran;
}
