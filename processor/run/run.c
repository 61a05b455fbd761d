/* run.c: opens what a run needs, starts its threads, and shows their progress. */
#include "processor/run/run.h"

#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/scratch.h"
#include "base/thread.h"
#include "connectors/dry_run.h"
#include "processor/group/worker.h"
#include "processor/language/feeds.h"
#include "processor/local/file_run.h"
#include "processor/metrics/metrics_registry.h"
#include "processor/plan/feed_targets.h"

#define WATCH_INTERVAL_MS 50
#define PROGRESS_INTERVAL_MS 250

/* The program, its libraries, stacks and small buffers. */
#define FIXED_BYTES (40 * MIB)

/* A tenth of a small budget is too little to spare. */
#define SPARE_BYTES (28 * MIB)

struct run {
    const struct run_options *options;
    struct budget budget;
    struct store *store;
    struct run_state run_state;
    char *identity;
    int thread_count;
};

struct thread {
    struct run *run;
    int number;
    pthread_t handle;
    bool failed;
    struct error error;
};

struct budget run_share_memory(const struct run_options *options, int thread_count)
{
    size_t shared = options->memory_bytes - FIXED_BYTES;
    size_t store_bytes = shared / 10;
    size_t kafka_bytes = options->kafka ? shared / 5 : 0;
    /* This is for a checkpoint's sorting, compactions, and what the allocator holds back. */
    size_t spare_bytes = MAX(shared / 10, MIN(shared * 3 / 10, SPARE_BYTES));
    size_t cache_bytes = shared - store_bytes - kafka_bytes - spare_bytes;
    return (struct budget){store_bytes, kafka_bytes / (size_t)thread_count,
                           cache_bytes / (size_t)thread_count};
}

char *run_make_identity(const char *state_folder)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    for (char *at = host; *at; at++)
        if (!strchr("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-", *at))
            *at = '-';
    char *path = realpath(state_folder, NULL);
    uint64_t hash = hash_bytes(slice_of(path ? path : state_folder));
    free(path);
    return memory_format("%s-%08" PRIx64, host, hash >> 32);
}

static bool run_member(struct run *run, int number, struct error *err)
{
    const struct run_options *options = run->options;
    struct broker *broker = kafka_open(
        options->kafka,
        &(struct kafka_member){options->name, run->identity, number, run->budget.kafka_bytes}, err);
    if (!broker)
        return false;
    if (options->dry_run)
        broker = dry_run_open(broker, options->dry_run);
    struct worker *worker = worker_new(&(struct worker_setup){
        .pipeline = options->pipeline,
        .name = options->name,
        .broker = broker,
        .registry = options->registry,
        .store = run->store,
        .run_state = &run->run_state,
        .metrics_registry = options->metrics_registry,
        .number = number,
        .steady_ms = clock_steady_ms,
        .wall_ms = clock_wall_ms,
        .once = options->once,
        .holds = options->holds,
        .dry_run = options->dry_run,
        .cache_bytes = run->budget.cache_bytes,
        .batch_bytes_max = run->budget.kafka_bytes / 4,
        .batch_records_max = options->batch_records_max,
        .checkpoint_interval_ms = options->checkpoint_interval_ms,
    });
    bool ran = true;
    while (ran && !run->run_state.ending) {
        ran = worker_step(worker, err);
        if (run->run_state.finished_workers == run->thread_count)
            run->run_state.ending = true;
    }
    run->run_state.ending = true;
    ran = ran && worker_finish(worker, err);
    /* The broker may still hold the addresses at which the worker awaits offsets. */
    broker->calls->close(broker);
    worker_free(worker);
    return ran;
}

static void *run_thread(void *argument)
{
    struct thread *thread = argument;
    struct run *run = thread->run;
    thread->failed = run->options->kafka
                         ? !run_member(run, thread->number, &thread->error)
                         : !file_run(run->options, run->store, run->budget.cache_bytes,
                                     &run->run_state, &thread->error);
    run->run_state.ending = true;
    return NULL;
}

static void show_progress(const struct run *run, int64_t records_per_second)
{
    const struct run_state *run_state = &run->run_state;
    struct buffer line = {0};
    if (run_state->left_to_restore > 0)
        buffer_format(&line, "restoring: %" PRIdFAST64 " records to go",
                      run_state->left_to_restore + 0);
    else if (run_state->shards == 0)
        buffer_format(&line, "%s",
                      run->options->kafka ? "waiting for shards" : "opening the tables");
    else
        buffer_format(&line,
                      "%" PRIdFAST64 " records in, %" PRIdFAST64 " feed records out, %" PRId64
                      " a second",
                      run_state->records + 0, run_state->feed_records + 0, records_per_second);
    if (run_state->stops > 0)
        buffer_format(&line, "; STOPPED in part: see above");
    log_progress(buffer_text(&line));
    buffer_free(&line);
}

static bool join_soon(pthread_t thread)
{
    int64_t deadline_ms = clock_wall_ms() + WATCH_INTERVAL_MS;
    struct timespec deadline = {deadline_ms / 1000, deadline_ms % 1000 * 1000000};
    return pthread_timedjoin_np(thread, NULL, &deadline) == 0;
}

static void watch(struct run *run, struct thread *threads, int count)
{
    int64_t shown_ms = 0;
    int64_t rate_ms = clock_steady_ms();
    int64_t rate_records = 0;
    int64_t rate = 0;
    for (int joined = 0; joined < count;) {
        int64_t now_ms = clock_steady_ms();
        if (*run->options->interrupted)
            run->run_state.ending = true;
        if (run->run_state.ending && run->options->metrics_registry)
            metrics_registry_end(run->options->metrics_registry);
        if (now_ms - rate_ms >= 2000) {
            rate = (run->run_state.records - rate_records) * 1000 / (now_ms - rate_ms);
            rate_records = run->run_state.records;
            rate_ms = now_ms;
        }
        if (now_ms - shown_ms >= PROGRESS_INTERVAL_MS && !run->options->dry_run &&
            !run->options->quiet) {
            show_progress(run, rate);
            shown_ms = now_ms;
        }
        joined += join_soon(threads[joined].handle);
    }
    log_progress("");
}

static bool run_threads(struct run *run, struct error *err)
{
    struct thread *threads = memory_zeroed((size_t)run->thread_count, sizeof *threads);
    bool ran = true;
    int started = 0;
    if (run->options->metrics_registry)
        metrics_registry_begin(run->options->metrics_registry, run->identity, run->thread_count);
    while (ran && started < run->thread_count) {
        struct thread *thread = &threads[started];
        *thread = (struct thread){.run = run, .number = started};
        if (!thread_start(&thread->handle, run_thread, thread, err)) {
            ran = false;
            run->run_state.ending = true;
        }
        started += ran;
    }
    watch(run, threads, started);
    for (int i = 0; ran && i < started; i++) {
        ran = !threads[i].failed;
        *err = threads[i].error;
    }
    free(threads);
    return ran;
}

/* Its feed would be read back as input. */
static bool check_state_apart(const struct run_options *options, const struct source *source,
                              struct error *err)
{
    char *folder = realpath(source->path, NULL);
    char *state = realpath(options->state_folder, NULL);
    size_t size = folder ? strlen(folder) : 0;
    bool inside = folder && state && strncmp(state, folder, size) == 0 &&
                  (state[size] == '\0' || (state[size] == '/' && !strstr(state + size, "/.") &&
                                           !strstr(state + size, "/_")));
    free(folder);
    free(state);
    if (!inside)
        return true;
    error_set(err, ERROR_USAGE, "state_in_source", "the state folder is inside the source \"%s\"",
              source->location);
    return error_hint(err, "Choose a --state outside it.");
}

static bool check_sources(const struct run_options *options, struct error *err)
{
    const struct pipeline *pipeline = options->pipeline;
    if (pipeline->reads_topics && !options->kafka) {
        error_set(err, ERROR_USAGE, "brokers_missing",
                  "the pipeline reads topics, but has no brokers");
        error_detail(err, "A source that is not declared is the topic of that name.");
        return error_hint(err,
                          "Pass -b HOST:PORT and --name NAME. For files, declare CREATE SOURCE "
                          "s WITH (path = 'in/').");
    }
    for (size_t i = 0; options->kafka && i < pipeline->table_count; i++) {
        for (size_t flow = 0; flow < pipeline->tables[i].flow_count; flow++) {
            const struct source *source = pipeline->tables[i].flows[flow].source;
            if (source->kind == SOURCE_PATH && !worker_check_path(source, ERROR_USAGE, err))
                return false;
        }
    }
    return true;
}

static bool check_feeds(const struct run_options *options, struct error *err)
{
    const struct pipeline *pipeline = options->pipeline;
    for (size_t i = 0; !options->registry.add && i < pipeline->feed_rule_count; i++) {
        if (pipeline->feed_rules[i].style.encoding != FEED_AVRO)
            continue;
        error_set(err, ERROR_USAGE, "registry_missing",
                  "feed \"%s\" is in Avro, but there is no schema registry",
                  pipeline->feed_rules[i].name);
        return error_hint(err, "Pass -X schema.registry.url=URL, or write it as 'connect-json'.");
    }
    struct feed_home home = {options->kafka ? options->name : NULL, options->state_folder};
    return feeds_check_apart(home, pipeline, err);
}

bool run_check_options(const struct run_options *options, struct error *err)
{
    return check_sources(options, err) && check_feeds(options, err);
}

static bool check_folders(const struct run_options *options, struct error *err)
{
    const struct pipeline *pipeline = options->pipeline;
    for (size_t i = 0; pipeline->reads_files && i < pipeline->table_count; i++)
        for (size_t flow = 0; flow < pipeline->tables[i].flow_count; flow++)
            if (pipeline->tables[i].flows[flow].source->kind == SOURCE_PATH &&
                !check_state_apart(options, pipeline->tables[i].flows[flow].source, err))
                return false;
    return true;
}

static bool only_loads(const struct pipeline *pipeline)
{
    for (size_t i = 0; i < pipeline->table_count; i++)
        for (size_t j = 0; j < pipeline->tables[i].flow_count; j++)
            if (!pipeline->tables[i].flows[j].snapshot)
                return false;
    return pipeline->table_count > 0;
}

/* A dry run works on a copy. With brokers, the changelog fills it. */
static bool copy_state(const struct run *run, struct error *err)
{
    const struct run_options *options = run->options;
    if (options->kafka)
        return true;
    struct store *stored = store_open_reader(options->state_folder, run->budget.store_bytes, err);
    if (!stored)
        return error_is(err, "state_missing");
    bool copied = store_copy(stored, run->store, err);
    store_close(stored);
    return copied;
}

static bool report(const struct run *run, int64_t started_ms, struct error *err)
{
    const struct run_state *run_state = &run->run_state;
    log_info("%s %" PRIdFAST64 " records and %s %" PRIdFAST64 " feed records in %.1f s",
             *run->options->interrupted ? "stopped cleanly; read" : "read", run_state->records + 0,
             run->options->dry_run ? "printed" : "wrote", run_state->feed_records + 0,
             (double)(clock_steady_ms() - started_ms) / 1000);
    if (run_state->stops == 0 || *run->options->interrupted)
        return true;
    error_set(err, ERROR_FATAL, "table_stopped", "not every table reached the end of its source");
    return error_hint(err, "The errors above say why, and so does `tideline status`.");
}

/* A pattern's tables are known without the brokers only by their shards. */
static bool skip_stored_tables(const struct run *run, struct error *err)
{
    struct arena arena = {0};
    struct stored_shard *shards = NULL;
    size_t count = 0;
    struct store *store =
        store_open_reader(run->options->state_folder, run->budget.store_bytes, err);
    bool logged = store && store_list_shards(store, &arena, &shards, &count, err);
    for (size_t i = 0; logged && i < count; i++)
        if (i == 0 || strcmp(shards[i].table, shards[i - 1].table) != 0)
            logged = run_log_skip(&run->run_state.origin, shards[i].table, err);
    if (store)
        store_close(store);
    arena_free(&arena);
    return logged;
}

static void log_skipped(const struct run *run)
{
    const struct pipeline *pipeline = run->options->pipeline;
    if (!run->run_state.origin.state_folder)
        return;
    struct error why;
    bool logged = true;
    for (size_t i = 0; logged && i < pipeline->table_count; i++)
        logged = run_log_skip(&run->run_state.origin, pipeline->tables[i].name, &why);
    if (!logged || (pipeline->wildcard_count && !skip_stored_tables(run, &why)))
        log_warning("%s; the run is not logged as skipped", why.message);
}

bool run_pipeline(const struct run_options *options, struct error *err)
{
    int64_t started_ms = clock_steady_ms();
    if (!run_check_options(options, err))
        return false;
    struct run run = {.options = options};
    run.thread_count = options->kafka && !options->dry_run ? options->threads : 1;
    run.budget = run_share_memory(options, run.thread_count);
    memory_keep_warm(options->memory_bytes);
    if (!options->dry_run && !options->holds)
        run.run_state.origin = (struct run_origin){options->once ? RUN_ONCE : RUN_MINUTE,
                                                   clock_wall_ms(), options->state_folder};

    struct scratch scratch = {0};
    if (options->dry_run && !scratch_make_temporary(&scratch, err))
        return false;
    run.store = (only_loads(options->pipeline) ? store_open_for_loads : store_open)(
        scratch.path ? scratch.path : options->state_folder, options->name, run.budget.store_bytes,
        err);
    if (!run.store && error_is(err, "state_locked"))
        log_skipped(&run);
    run.identity = run_make_identity(options->state_folder);
    bool ran = run.store && check_folders(options, err) &&
               (!scratch.path || copy_state(&run, err)) && run_threads(&run, err);
    if (run.store)
        store_close(run.store);
    scratch_remove(&scratch);
    free(run.identity);
    run_state_free(&run.run_state);
    return ran && report(&run, started_ms, err);
}
