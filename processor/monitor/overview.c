#include "processor/monitor/overview.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/map.h"

/* Files may have come since an older metrics report said that there were no more. */
#define METRICS_FRESH_MS 5000

const char *metrics_reports_find_unready(const struct metrics_reports *metrics_reports)
{
    const char *unready = metrics_reports->ending  ? "stopping"
                          : metrics_reports->count ? NULL
                                                   : "starting";
    for (size_t i = 0; !unready && i < metrics_reports->count; i++)
        unready = metrics_reports->items[i]->unready;
    return unready;
}

int64_t metrics_reports_silence_ms(const struct metrics_reports *metrics_reports, int64_t now_ms)
{
    int64_t silence_ms = 0;
    for (size_t i = 0; i < metrics_reports->count; i++)
        silence_ms = MAX(silence_ms, now_ms - metrics_reports->items[i]->written_ms);
    return silence_ms;
}

static struct shard_overview view_shard(const struct shard_reading *reading, int64_t written_ms,
                                        int64_t now_ms)
{
    struct shard_overview shard = {reading,           written_ms,     reading->activity,
                                   .offset = UNKNOWN, .end = UNKNOWN, .lag_records = UNKNOWN,
                                   .lag_ms = UNKNOWN};
    if (reading->reads != READS_FILES)
        shard.offset = reading->source_offset;
    else if (reading->complete && now_ms - written_ms < METRICS_FRESH_MS)
        shard.lag_records = shard.lag_ms = 0;
    else if (reading->complete_ms != UNKNOWN)
        shard.lag_ms = now_ms - reading->complete_ms;
    return shard;
}

/* While a shard moves between workers, both may list it as theirs. */
static void merge_table(struct table_overview *table, const struct table_reading *reading,
                        int64_t written_ms, int64_t now_ms)
{
    if (!table->reading || reading->key_count > table->reading->key_count)
        table->reading = reading;
    if (reading->problem)
        table->problem = reading->problem;
    counters_add(&table->counters, &reading->counters);
    for (size_t i = 0; i < reading->shard_count; i++) {
        const struct shard_reading *shard = &reading->shards[i];
        while (table->shards.count <= (size_t)shard->index)
            LIST_PUSH(table->shards, (struct shard_overview){0});
        struct shard_overview *known = &table->shards.items[shard->index];
        if (!known->reading ||
            (shard->local && (!known->reading->local || written_ms > known->written_ms)))
            *known = view_shard(shard, written_ms, now_ms);
    }
}

/* The first worker may not have heard of a shard yet that another has. */
static void close_gaps(struct table_overview *table)
{
    size_t kept = 0;
    for (size_t i = 0; i < table->shards.count; i++)
        if (table->shards.items[i].reading)
            table->shards.items[kept++] = table->shards.items[i];
    table->shards.count = kept;
}

static int compare_tables(const void *a, const void *b)
{
    return strcmp((*(struct table_overview *const *)a)->reading->name,
                  (*(struct table_overview *const *)b)->reading->name);
}

void overview_take(struct overview *overview, struct metrics_registry *metrics_registry)
{
    *overview = (struct overview){.metrics_reports = metrics_registry_take(metrics_registry)};
    overview->now_ms = clock_steady_ms();
    overview->wall_ms = clock_wall_ms();
    overview->unready = metrics_reports_find_unready(&overview->metrics_reports);
    struct map by_name = {0};
    for (size_t worker = 0; worker < overview->metrics_reports.count; worker++) {
        const struct metrics_report *metrics_report = overview->metrics_reports.items[worker];
        for (size_t i = 0; i < metrics_report->table_count; i++) {
            struct map_item *item = map_place(&by_name, slice_of(metrics_report->tables[i].name));
            if (!item->value) {
                item->value = arena_zeroed(&overview->arena, 1, sizeof(struct table_overview));
                LIST_PUSH(overview->tables, item->value);
            }
            merge_table(item->value, &metrics_report->tables[i], metrics_report->written_ms,
                        overview->now_ms);
        }
    }
    map_free(&by_name);
    for (size_t i = 0; i < overview->tables.count; i++)
        close_gaps(overview->tables.items[i]);
    if (overview->tables.count)
        qsort(overview->tables.items, overview->tables.count, sizeof *overview->tables.items,
              compare_tables);
}

void overview_free(struct overview *overview)
{
    for (size_t i = 0; i < overview->tables.count; i++) {
        counters_free(&overview->tables.items[i]->counters);
        free(overview->tables.items[i]->shards.items);
    }
    free(overview->tables.items);
    arena_free(&overview->arena);
    metrics_reports_release(&overview->metrics_reports);
}

/* A part of a lag is worth giving, but 0 must mean that all are caught up. */
static void add_lags(const struct table_overview *table, struct table_totals *totals)
{
    bool any = false, all_records = true, all_times = true;
    for (size_t i = 0; i < table->shards.count; i++) {
        const struct shard_overview *shard = &table->shards.items[i];
        if (!shard->reading->local && (!table->problem || shard->owner))
            continue;
        any = true;
        all_records &= shard->lag_records != UNKNOWN;
        all_times &= shard->lag_ms != UNKNOWN;
        totals->lag_records += MAX(shard->lag_records, 0);
        totals->lag_ms = MAX(totals->lag_ms, shard->lag_ms);
        totals->unread_bytes += shard->reading->unread_bytes;
    }
    if (totals->lag_records == 0 && !(any && all_records))
        totals->lag_records = UNKNOWN;
    if (totals->lag_ms == 0 && !(any && all_times))
        totals->lag_ms = UNKNOWN;
    /* Only files have them, and those of snapshots and Delta tables are not counted. */
    if (totals->unread_bytes == 0)
        totals->unread_bytes = UNKNOWN;
}

struct table_totals overview_add_up(const struct overview *overview,
                                    const struct table_overview *table)
{
    struct table_totals totals = {.activity = ACTIVITY_ELSEWHERE};
    for (size_t i = 0; i < table->shards.count; i++) {
        const struct shard_reading *shard = table->shards.items[i].reading;
        if (!shard->local)
            continue;
        if (shard->error && (!totals.error || shard->activity > totals.activity))
            totals.error = shard->error;
        totals.activity = MAX(totals.activity, shard->activity);
        totals.shards_owned++;
        totals.restore_remaining += shard->restore_remaining;
        totals.state_bytes += shard->state_bytes;
    }
    if (table->problem) {
        totals.activity = ACTIVITY_STOPPED;
        totals.error = table->problem;
    } else if (totals.shards_owned == 0 && overview->unready) {
        totals.activity = ACTIVITY_WAITING;
    }
    add_lags(table, &totals);
    return totals;
}
