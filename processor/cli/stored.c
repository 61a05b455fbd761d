#include "processor/cli/stored.h"

#include "base/thread.h"
#include "processor/query/mirror.h"

#define CLIENT_MEMORY_BYTES (64 * MIB)

struct broker *stored_connect(const struct kafka_settings *settings, const char *name,
                              struct error *err)
{
    struct kafka_member member = {
        .group = name, .identity = "command", .memory_bytes = CLIENT_MEMORY_BYTES};
    return kafka_open(settings, &member, err);
}

struct view *stored_open(const struct call *call, struct error *err)
{
    const char *folder = call_text(call, FLAG_STATE);
    const char *name = call_text(call, FLAG_NAME);
    if (!call->kafka)
        return view_open_local(folder, err);
    struct broker *broker = stored_connect(call->kafka, name, err);
    struct view *view = broker ? view_open_group(broker, name, folder, err) : NULL;
    if (broker && !view)
        broker->calls->close(broker);
    return view;
}

void stored_close(struct view *view)
{
    struct broker *broker = view ? view->broker : NULL;
    view_close(view);
    if (broker)
        broker->calls->close(broker);
}

struct table_view *stored_read_table(struct view *view, const char *name, struct error *err)
{
    struct table_view *table = view_find_table(view, name, err);
    return table && mirror_follow(view, table, err) ? table : NULL;
}

const struct table *stored_match(const struct pipeline *pipeline, const struct table_view *stored,
                                 struct arena *arena)
{
    for (size_t i = 0; i < pipeline->table_count; i++)
        if (strcmp(pipeline->tables[i].name, stored->name) == 0)
            return &pipeline->tables[i];
    const struct table *table = NULL;
    struct error unusable;
    if (!stored->definition || !pipeline_match_topic(pipeline, stored->definition->flows[0].source,
                                                     arena, &table, &unusable))
        return NULL;
    return table && strcmp(table->name, stored->name) == 0 ? table : NULL;
}

/* A load is a batch that someone waits for, so on files it takes the cores that there are. */
static int count_threads(const struct call *call, const struct pipeline *pipeline)
{
    bool open = !call->kafka && !call->values[FLAG_THREADS].given;
    for (size_t i = 0; open && pipeline && i < pipeline->table_count; i++)
        if (table_has_snapshots(&pipeline->tables[i]))
            return thread_count_cores();
    return (int)call_number(call, FLAG_THREADS);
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
