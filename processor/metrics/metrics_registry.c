#include "processor/metrics/metrics_registry.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/clock.h"

struct readings {
    atomic_bool ending;
    pthread_mutex_t lock; /* Guards all below. */
    char *identity;
    LIST(struct sheet *) sheets;
};

struct sheet *sheet_new(size_t table_count, int64_t now_ms)
{
    struct sheet *sheet = memory_alloc(sizeof *sheet);
    *sheet = (struct sheet){.references = 1, .written_ms = now_ms};
    sheet->tables = arena_zeroed(&sheet->arena, table_count, sizeof *sheet->tables);
    return sheet;
}

static void sheet_release(struct sheet *sheet)
{
    if (--sheet->references > 0)
        return;
    arena_free(&sheet->arena);
    free(sheet);
}

struct table_reading *sheet_add_table(struct sheet *sheet, const struct table *table,
                                      const struct definition *definition,
                                      const struct tally *tally, size_t shard_count)
{
    struct arena *arena = &sheet->arena;
    bool decided = definition && definition->route.key_count;
    const char **keys = decided ? definition->route.keys : table->keys;
    struct table_reading *reading = &sheet->tables[sheet->table_count++];
    *reading = (struct table_reading){
        .name = arena_text(arena, slice_of(table->name)),
        .scd_type = table->scd_type,
        .key_count = decided ? definition->route.key_count : table->key_count,
        .tally = tally_copy(tally, arena),
        .shards = arena_zeroed(arena, shard_count, sizeof *reading->shards),
    };
    reading->keys = arena_zeroed(arena, reading->key_count, sizeof *reading->keys);
    for (size_t i = 0; i < reading->key_count; i++)
        reading->keys[i] = arena_text(arena, slice_of(keys[i]));
    return reading;
}

struct shard_reading *sheet_add_shard(struct sheet *sheet, struct table_reading *table,
                                      int32_t index, const char *source)
{
    struct shard_reading *shard = &table->shards[table->shard_count++];
    *shard = (struct shard_reading){
        .index = index,
        .source = arena_text(&sheet->arena, slice_of(source)),
        .commit = UNKNOWN,
        .source_offset = UNKNOWN,
        .inbox_offset = UNKNOWN,
        .record_ms = UNKNOWN,
        .complete_ms = UNKNOWN,
    };
    return shard;
}

const struct error *sheet_copy_error(struct sheet *sheet, const struct error *error)
{
    return error ? memcpy(arena_alloc(&sheet->arena, sizeof *error), error, sizeof *error) : NULL;
}

void readings_publish(struct readings *readings, int worker, struct sheet *sheet)
{
    pthread_mutex_lock(&readings->lock);
    struct sheet *last = readings->sheets.items[worker];
    readings->sheets.items[worker] = sheet;
    pthread_mutex_unlock(&readings->lock);
    sheet_release(last);
}

void readings_begin(struct readings *readings, const char *identity, int worker_count)
{
    pthread_mutex_lock(&readings->lock);
    readings->identity = memory_copy_text(identity);
    for (int i = 0; i < worker_count; i++) {
        struct sheet *sheet = sheet_new(0, clock_steady_ms());
        sheet->unready = "starting";
        LIST_PUSH(readings->sheets, sheet);
    }
    pthread_mutex_unlock(&readings->lock);
}

void readings_end(struct readings *readings)
{
    readings->ending = true;
}

bool readings_have_ended(const struct readings *readings)
{
    return readings->ending;
}

struct readings *readings_new(void)
{
    struct readings *readings = memory_zeroed(1, sizeof *readings);
    pthread_mutex_init(&readings->lock, NULL);
    return readings;
}

void readings_free(struct readings *readings)
{
    for (size_t i = 0; i < readings->sheets.count; i++)
        sheet_release(readings->sheets.items[i]);
    free(readings->sheets.items);
    free(readings->identity);
    pthread_mutex_destroy(&readings->lock);
    free(readings);
}

struct sheets readings_take(struct readings *readings)
{
    pthread_mutex_lock(&readings->lock);
    struct sheets sheets = {readings->identity, readings->ending,
                            memory_zeroed(readings->sheets.count + 1, sizeof *sheets.items),
                            readings->sheets.count};
    for (size_t i = 0; i < sheets.count; i++) {
        sheets.items[i] = readings->sheets.items[i];
        sheets.items[i]->references++;
    }
    pthread_mutex_unlock(&readings->lock);
    return sheets;
}

void sheets_release(struct sheets *sheets)
{
    for (size_t i = 0; i < sheets->count; i++)
        sheet_release(sheets->items[i]);
    free(sheets->items);
}
