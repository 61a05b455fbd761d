#include "processor/cli/stored.h"

#include "base/thread.h"

/* A load is a batch that someone waits for, so on files it takes the cores that there are. */
static int count_threads(const struct call *call, const struct pipeline *pipeline)
{
    bool open = !call->kafka && !call->values[FLAG_THREADS].given;
    for (size_t i = 0; open && pipeline && i < pipeline->table_count; i++)
        if (table_has_snapshots(&pipeline->tables[i]))
            return thread_count_cores();
    return (int)call_number(call, FLAG_THREADS);
}

struct view *stored_open(const struct call *call, struct error *err)
{
    return stored_open_at(call->kafka, call_text(call, FLAG_NAME), call_text(call, FLAG_STATE),
                          err);
}

struct run_options stored_run_options(const struct call *call, const struct pipeline *pipeline)
{
    return (struct run_options){
        .pipeline = pipeline,
        .state_folder = call_text(call, FLAG_STATE),
        .kafka = call->kafka,
        .registry = call->registry,
        .name = call->kafka ? call_text(call, FLAG_NAME) : "",
        .threads = count_threads(call, pipeline),
        .memory_bytes = call_number(call, FLAG_MEMORY),
        .batch_records_max = call_number(call, FLAG_BATCH_RECORDS),
        .checkpoint_interval_ms = (int64_t)call_number(call, FLAG_CHECKPOINT_INTERVAL),
        .interrupted = call->interrupted,
    };
}
