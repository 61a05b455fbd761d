#include "processor/query/stored_tables.h"

#include "processor/query/mirror.h"

#define CLIENT_MEMORY_BYTES (64 * MIB)

struct broker *stored_connect(const struct kafka_settings *settings, const char *name,
                              struct error *err)
{
    struct kafka_member member = {
        .group = name, .identity = "command", .memory_bytes = CLIENT_MEMORY_BYTES};
    return kafka_open(settings, &member, err);
}

struct view *stored_open_at(const struct kafka_settings *settings, const char *name,
                            const char *folder, struct error *err)
{
    if (!settings)
        return view_open_local(folder, err);
    struct broker *broker = stored_connect(settings, name, err);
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
