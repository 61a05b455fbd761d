#include "processor/metrics/metrics_registry.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/clock.h"

struct metrics_registry {
    atomic_bool ending;
    pthread_mutex_t lock; /* Guards all below. */
    char *identity;
    LIST(struct metrics_report *) metrics_reports;
};

struct metrics_report *metrics_report_new(size_t table_count, int64_t now_ms)
{
    struct metrics_report *metrics_report = memory_alloc(sizeof *metrics_report);
    *metrics_report = (struct metrics_report){.references = 1, .written_ms = now_ms};
    metrics_report->tables =
        arena_zeroed(&metrics_report->arena, table_count, sizeof *metrics_report->tables);
    return metrics_report;
}

static void metrics_report_release(struct metrics_report *metrics_report)
{
    if (--metrics_report->references > 0)
        return;
    arena_free(&metrics_report->arena);
    free(metrics_report);
}

struct table_reading *metrics_report_add_table(struct metrics_report *metrics_report,
                                               const struct table *table,
                                               const struct definition *definition,
                                               const struct counters *counters, size_t shard_count)
{
    struct arena *arena = &metrics_report->arena;
    bool decided = definition && definition->route.key_count;
    const char **keys = decided ? definition->route.keys : table->keys;
    struct table_reading *reading = &metrics_report->tables[metrics_report->table_count++];
    *reading = (struct table_reading){
        .name = arena_text(arena, slice_of(table->name)),
        .scd_type = table->scd_type,
        .key_count = decided ? definition->route.key_count : table->key_count,
        .counters = counters_copy(counters, arena),
        .shards = arena_zeroed(arena, shard_count, sizeof *reading->shards),
    };
    reading->keys = arena_zeroed(arena, reading->key_count, sizeof *reading->keys);
    for (size_t i = 0; i < reading->key_count; i++)
        reading->keys[i] = arena_text(arena, slice_of(keys[i]));
    return reading;
}

struct shard_reading *metrics_report_add_shard(struct metrics_report *metrics_report,
                                               struct table_reading *table, int32_t index,
                                               const char *source)
{
    struct shard_reading *shard = &table->shards[table->shard_count++];
    *shard = (struct shard_reading){
        .index = index,
        .source = arena_text(&metrics_report->arena, slice_of(source)),
        .commit = UNKNOWN,
        .source_offset = UNKNOWN,
        .inbox_offset = UNKNOWN,
        .record_ms = UNKNOWN,
        .complete_ms = UNKNOWN,
    };
    return shard;
}

const struct error *metrics_report_copy_error(struct metrics_report *metrics_report,
                                              const struct error *error)
{
    return error ? memcpy(arena_alloc(&metrics_report->arena, sizeof *error), error, sizeof *error)
                 : NULL;
}

void metrics_registry_publish(struct metrics_registry *metrics_registry, int worker,
                              struct metrics_report *metrics_report)
{
    pthread_mutex_lock(&metrics_registry->lock);
    struct metrics_report *last = metrics_registry->metrics_reports.items[worker];
    metrics_registry->metrics_reports.items[worker] = metrics_report;
    pthread_mutex_unlock(&metrics_registry->lock);
    metrics_report_release(last);
}

void metrics_registry_begin(struct metrics_registry *metrics_registry, const char *identity,
                            int worker_count)
{
    pthread_mutex_lock(&metrics_registry->lock);
    metrics_registry->identity = memory_copy_text(identity);
    for (int i = 0; i < worker_count; i++) {
        struct metrics_report *metrics_report = metrics_report_new(0, clock_steady_ms());
        metrics_report->unready = "starting";
        LIST_PUSH(metrics_registry->metrics_reports, metrics_report);
    }
    pthread_mutex_unlock(&metrics_registry->lock);
}

void metrics_registry_end(struct metrics_registry *metrics_registry)
{
    metrics_registry->ending = true;
}

bool metrics_registry_has_ended(const struct metrics_registry *metrics_registry)
{
    return metrics_registry->ending;
}

struct metrics_registry *metrics_registry_new(void)
{
    struct metrics_registry *metrics_registry = memory_zeroed(1, sizeof *metrics_registry);
    pthread_mutex_init(&metrics_registry->lock, NULL);
    return metrics_registry;
}

void metrics_registry_free(struct metrics_registry *metrics_registry)
{
    for (size_t i = 0; i < metrics_registry->metrics_reports.count; i++)
        metrics_report_release(metrics_registry->metrics_reports.items[i]);
    free(metrics_registry->metrics_reports.items);
    free(metrics_registry->identity);
    pthread_mutex_destroy(&metrics_registry->lock);
    free(metrics_registry);
}

struct metrics_reports metrics_registry_take(struct metrics_registry *metrics_registry)
{
    pthread_mutex_lock(&metrics_registry->lock);
    struct metrics_reports metrics_reports = {
        metrics_registry->identity, metrics_registry->ending,
        memory_zeroed(metrics_registry->metrics_reports.count + 1, sizeof *metrics_reports.items),
        metrics_registry->metrics_reports.count};
    for (size_t i = 0; i < metrics_reports.count; i++) {
        metrics_reports.items[i] = metrics_registry->metrics_reports.items[i];
        metrics_reports.items[i]->references++;
    }
    pthread_mutex_unlock(&metrics_registry->lock);
    return metrics_reports;
}

void metrics_reports_release(struct metrics_reports *metrics_reports)
{
    for (size_t i = 0; i < metrics_reports->count; i++)
        metrics_report_release(metrics_reports->items[i]);
    free(metrics_reports->items);
}
