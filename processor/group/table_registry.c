/* table_registry.c: the tables that this member knows: those that the pipeline names or its
 * patterns find.
 */
#include <stdlib.h>

#include "base/log.h"
#include "base/text.h"
#include "processor/group/worker_internal.h"
#include "processor/plan/topics.h"

static struct topic_spec spec_of(struct worker *worker, const struct table *table,
                                 enum topic_role role)
{
    return (struct topic_spec){
        .info.name = topic_name(&worker->arena, worker->setup.name, table->name, role),
        .role = role,
    };
}

static struct map_item *place_of(struct worker *worker, const char *name)
{
    struct buffer folded = {0};
    text_fold(&folded, slice_of(name));
    struct map_item *item = map_place(&worker->tables_by_name, buffer_slice(&folded));
    buffer_free(&folded);
    return item;
}

struct group_table *table_registry_find(struct worker *worker, const char *name)
{
    return place_of(worker, name)->value;
}

void table_registry_add(struct worker *worker, const struct table *table)
{
    struct group_table *added = memory_zeroed(1, sizeof *added);
    added->table = table;
    added->once_faults = arena_zeroed(&worker->arena, table->flow_count, sizeof(struct error *));
    added->patience.once = worker->setup.once;
    added->changelog = spec_of(worker, table, TOPIC_CHANGELOG);
    added->inbox = spec_of(worker, table, TOPIC_INBOX);
    added->feeds = arena_zeroed(&worker->arena, table->feed_count, sizeof *added->feeds);
    added->feed_topics =
        arena_zeroed(&worker->arena, table->feed_count, sizeof *added->feed_topics);
    for (size_t i = 0; i < table->feed_count; i++)
        added->feed_topics[i] =
            feed_target(&worker->arena, worker_home(worker), table, &table->feeds[i]);
    place_of(worker, table->name)->value = added;
    LIST_PUSH(worker->tables, added);
}

static void add_matched(struct worker *worker, const struct table *table)
{
    struct group_table *taken = table_registry_find(worker, table->name);
    if (!taken) {
        table_registry_add(worker, table);
        return;
    }
    struct error problem;
    error_set(&problem, ERROR_TABLE, "topics_collide",
              "topics \"%s\" and \"%s\" both reach it through a pattern",
              taken->table->flows[0].source->location, table->flows[0].source->location);
    error_hint(&problem, "Narrow the pattern, or widen its group so that each topic has its own "
                         "table; or give the table an explicit flow for each topic.");
    table_registry_set_problem(worker, taken, &problem, true);
}

/* Its table may have been dropped from the database, so this does not fail the run. */
static void warn_of_vanished(struct worker *worker)
{
    size_t cursor = 0;
    for (const struct definition *stored;
         (stored = control_next_definition(worker->control, &cursor));) {
        const char *topic = stored->flows->source;
        const struct table *table;
        struct error ignored;
        if (!map_get(&worker->listed_topics, slice_of(topic)) &&
            !table_registry_find(worker, stored->table) &&
            pipeline_match_topic(worker->setup.pipeline, topic, &worker->scratch, &table,
                                 &ignored) &&
            table)
            log_table_warning(stored->table,
                              "table \"%s\" stays as it is: its topic \"%s\" was deleted, with any "
                              "records that were unread, or this user may no longer describe it",
                              stored->table, topic);
    }
}

bool table_registry_discover(struct worker *worker, struct error *err)
{
    const char **names;
    size_t count;
    if (worker->setup.pipeline->wildcard_count == 0 ||
        (worker->setup.once && worker->topics_checked))
        return true;
    if (!CALL(worker, list_topics, &worker->scratch, &names, &count, err))
        return false;
    size_t listed_count = worker->listed_topics.count;
    for (size_t i = 0; i < count; i++)
        map_place(&worker->listed_topics, slice_of(names[i]))->value = worker;
    count = worker->listed_topics.count == listed_count
                ? 0
                : topics_keep_sources(worker->setup.pipeline, worker->setup.name, names, count);
    for (size_t i = 0; i < count; i++) {
        struct map_item *seen = map_place(&worker->seen_topics, slice_of(names[i]));
        if (seen->value)
            continue;
        seen->value = worker;
        const struct table *table;
        struct error unusable;
        if (!pipeline_match_topic(worker->setup.pipeline, names[i], &worker->arena, &table,
                                  &unusable)) {
            worker->unusable_topics++;
            if (worker->setup.number == 0)
                log_error(&unusable);
        } else if (table) {
            add_matched(worker, table);
        }
    }
    if (worker->topics_checked || worker->setup.number > 0)
        return true;
    warn_of_vanished(worker);
    if (worker->tables.count == 0)
        log_warning("no topic matches the pipeline's patterns%s",
                    worker->setup.once ? "" : " yet; waiting for one");
    return true;
}

void table_registry_set_problem(struct worker *worker, struct group_table *table,
                                const struct error *problem, bool lasts)
{
    if (table->problem_lasts || (!problem && !table->problem) ||
        (problem && table->problem && error_is(problem, table->problem->code)))
        return;
    free(table->problem);
    table->problem = NULL;
    table->problem_lasts = lasts;
    table->problem_published = table->problem_of_source = false;
    worker->tasks_due = true;
    /* What its shards have read since the last commit may be from the wrong topic. */
    for (size_t i = 0; i < table->tasks.count; i++)
        worker->must_drop |= table->tasks.items[i] != NULL;
    if (!problem) {
        log_info("table \"%s\" can go on", table->table->name);
        return;
    }
    table->problem = memcpy(memory_alloc(sizeof *problem), problem, sizeof *problem);
    error_locate(table->problem, "table \"%s\" stopped", table->table->name);
    if (lasts || worker->setup.number == 0)
        log_table_error(table->table->name, table->problem);
}

void table_registry_adopt(struct worker *worker, struct group_table *table,
                          const struct definition *definition)
{
    struct feed_home home = worker_home(worker);
    if (!table->definition && worker->setup.number == 0)
        feeds_warn(home, table->table, definition);
    for (size_t i = 0; i < table->table->feed_count; i++)
        table->feeds[i].defined =
            feed_find(home, table->table, &table->table->feeds[i], definition);
    table->definition = definition;
    while (table->tasks.count < (size_t)definition->shard_count) {
        LIST_PUSH(table->tasks, NULL);
        LIST_PUSH(table->commit_offsets, arena_zeroed(&worker->arena, 1, sizeof(int64_t)));
        worker->tasks_due = true;
    }
    for (size_t i = 0; i < table->tasks.count; i++) {
        struct task *task = table->tasks.items[i];
        if (!task || !task->shard)
            continue;
        shard_adopt(task->shard, definition);
        task_start_inputs(task);
    }
}

void table_registry_free(struct worker *worker)
{
    for (size_t i = 0; i < worker->tables.count; i++) {
        struct group_table *table = worker->tables.items[i];
        definition_free(table->proposal);
        first_records_free(table);
        for (size_t flow = 0; flow < table->table->flow_count; flow++)
            free(table->once_faults[flow]);
        free(table->problem);
        counters_free(&table->counters);
        free(table->tasks.items);
        free(table->commit_offsets.items);
        free(table->ends.items);
        free(table);
    }
    free(worker->tables.items);
    map_free(&worker->tables_by_name);
    map_free(&worker->listed_topics);
    map_free(&worker->seen_topics);
}
