/* lake_meta.c: the tables of lake_meta, which are small, and made whole in memory. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/text.h"
#include "processor/lake/lake.h"
#include "processor/query/archived.h"
#include "processor/query/scan.h"
#include "processor/shard/expiry.h"
#include "processor/shard/load_notes.h"
#include "processor/shard/run_log.h"

#define COLUMN(title, type_kind)                                                                   \
    {                                                                                              \
        .name = {title, sizeof(title) - 1}, .type = {.kind = (type_kind) }                         \
    }

struct meta_rows {
    struct view *view;
    struct arena *arena;
    LIST(struct slice) cells;
    struct buffer cell;
};

static void put_cell(struct meta_rows *meta_rows)
{
    LIST_PUSH(meta_rows->cells, arena_copy(meta_rows->arena, buffer_slice(&meta_rows->cell)));
    meta_rows->cell.size = 0;
}

/* NULL and "" are null. */
static void put_text(struct meta_rows *meta_rows, const char *text)
{
    if (text && text[0])
        json_write_string(&meta_rows->cell, slice_of(text));
    put_cell(meta_rows);
}

static void put_number_if(struct meta_rows *meta_rows, bool known, uint64_t number)
{
    if (known)
        buffer_append_decimal(&meta_rows->cell, number);
    put_cell(meta_rows);
}

static void put_number(struct meta_rows *meta_rows, uint64_t number)
{
    put_number_if(meta_rows, true, number);
}

static void put_time(struct meta_rows *meta_rows, int64_t time_ms)
{
    if (time_ms)
        lake_write_time(&meta_rows->cell, time_ms);
    put_cell(meta_rows);
}

static void put_stamp(struct meta_rows *meta_rows, struct stamp stamp)
{
    stamp_write(&meta_rows->cell, stamp);
    put_cell(meta_rows);
}

static int32_t shard_count_of(const struct table_view *table)
{
    return table->definition ? table->definition->shard_count : 0;
}

static bool has_all_shards(const struct table_view *table)
{
    return table_view_present_count(table) == (size_t)shard_count_of(table);
}

static bool check_all_shards(const struct view *view, const struct table_view *table,
                             struct error *err)
{
    if (has_all_shards(table))
        return true;
    if (!view_check_whole(view, table, err))
        return false;
    error_set(err, ERROR_FATAL, "state_partial", "\"%s\" holds only part of table \"%s\"",
              view->state_folder, table->name);
    return error_hint(err, "Add -b BROKERS --name %s to read all of it from Kafka.", view->name);
}

static const struct sql_column table_columns[] = {
    COLUMN("table_name", TYPE_STRING), COLUMN("scd_type", TYPE_INTEGER),
    COLUMN("state", TYPE_STRING),      COLUMN("rows", TYPE_INTEGER),
    COLUMN("versions", TYPE_INTEGER),  COLUMN("archived_versions", TYPE_INTEGER),
    COLUMN("shards", TYPE_INTEGER),    COLUMN("committed_at", TYPE_INSTANT),
    COLUMN("error", TYPE_STRING),
};

static bool put_table(struct meta_rows *meta_rows, const struct table_view *table,
                      struct error *err)
{
    struct error partial;
    struct archives archives = {0};
    bool whole = view_check_whole(meta_rows->view, table, &partial);
    bool settled = whole && !table->unfinished;
    bool loaded = !settled || archives_load(&archives, meta_rows->view, table, err);
    const struct error *stop = table_view_stop(table);
    const struct error *wait = table_view_wait(table), *expiry = NULL;
    for (int32_t i = 0; loaded && whole && !expiry && i < shard_count_of(table); i++)
        loaded =
            !table->shards[i].present || expiry_load(meta_rows->view->store, table->shards[i].space,
                                                     meta_rows->arena, &expiry, err);
    const struct error *trouble = stop ? stop : wait ? wait : expiry;
    int64_t committed_ms = 0;
    for (int32_t i = 0; whole && i < shard_count_of(table); i++)
        committed_ms = MAX(committed_ms, table->shards[i].progress.committed_ms);
    put_text(meta_rows, table->name);
    put_number_if(meta_rows, table->definition,
                  table->definition ? (uint64_t)table->definition->scd_type : 0);
    put_text(meta_rows, stop ? "stopped" : wait ? "waiting" : expiry ? "incomplete" : "ok");
    put_number_if(meta_rows, whole, table_view_count(table, COUNT_ROWS));
    put_number_if(meta_rows, whole, table_view_count(table, COUNT_VERSIONS));
    put_number_if(meta_rows, settled, archives.row_count);
    put_number(meta_rows, (uint64_t)shard_count_of(table));
    put_time(meta_rows, committed_ms);
    put_text(meta_rows, trouble ? trouble->message : whole ? NULL : partial.message);
    archives_free(&archives);
    return loaded;
}

static const struct sql_column column_columns[] = {
    COLUMN("table_name", TYPE_STRING),    COLUMN("column_name", TYPE_STRING),
    COLUMN("position", TYPE_INTEGER),     COLUMN("type", TYPE_STRING),
    COLUMN("key_position", TYPE_INTEGER),
};

static bool put_columns(struct meta_rows *meta_rows, const struct table_view *table,
                        struct error *err)
{
    if (!table->definition)
        return true;
    struct scan *scan = scan_open(meta_rows->view, table, &(struct scan_filter){0}, err);
    if (!scan)
        return false;
    const struct columns *columns = scan_columns(scan);
    const struct route *route = &table->definition->route;
    for (size_t i = 0; i < columns->count - (table->definition->scd_type == 2 ? 2 : 0); i++) {
        size_t key = route->key_count;
        while (key && columns_find(columns, slice_of(route->keys[key - 1])) != i)
            key--;
        put_text(meta_rows, table->name);
        json_write_string(&meta_rows->cell, columns->items[i].name);
        put_cell(meta_rows);
        put_number(meta_rows, i + 1);
        put_text(meta_rows, sql_type_name(columns->items[i].type, meta_rows->arena));
        put_number_if(meta_rows, key, key);
    }
    return scan_close(scan, err);
}

static const struct sql_column watermark_columns[] = {
    COLUMN("table_name", TYPE_STRING),
    COLUMN("flow", TYPE_STRING),
    COLUMN("delta_column", TYPE_STRING),
    {.name = {"watermark", sizeof "watermark" - 1}, .is_stamp = true},
    COLUMN("source", TYPE_STRING),
    COLUMN("loads", TYPE_INTEGER),
    COLUMN("synced_at", TYPE_INSTANT),
};

static bool put_watermarks(struct meta_rows *meta_rows, const struct table_view *table,
                           struct error *err)
{
    if (!check_all_shards(meta_rows->view, table, err))
        return false;
    for (int32_t i = 0; i < shard_count_of(table); i++) {
        struct loads *list;
        size_t count;
        if (!loads_list(meta_rows->view->store, table->shards[i].space, meta_rows->arena, &list,
                        &count, err))
            return false;
        for (size_t j = 0; j < count; j++) {
            put_text(meta_rows, table->name);
            put_text(meta_rows, list[j].flow_name);
            put_text(meta_rows, list[j].delta_column);
            put_stamp(meta_rows, list[j].watermark);
            put_text(meta_rows, list[j].file);
            put_number(meta_rows, list[j].count);
            put_time(meta_rows, list[j].ended_ms);
        }
    }
    return true;
}

static const struct sql_column run_columns[] = {
    COLUMN("table_name", TYPE_STRING), COLUMN("synced_at", TYPE_INSTANT),
    COLUMN("rows", TYPE_INTEGER),      COLUMN("status", TYPE_STRING),
    COLUMN("kind", TYPE_STRING),       COLUMN("started_at", TYPE_INSTANT),
    COLUMN("inserts", TYPE_INTEGER),   COLUMN("updates", TYPE_INTEGER),
    COLUMN("deletes", TYPE_INTEGER),   COLUMN("dead_letters", TYPE_INTEGER),
    COLUMN("source", TYPE_STRING),     COLUMN("error", TYPE_STRING),
};

static bool put_runs(struct meta_rows *meta_rows, const struct table_view *table, struct error *err)
{
    static const char *const statuses[] = {[RUN_OK] = "ok",
                                           [RUN_SKIPPED] = "skipped",
                                           [RUN_REFUSED] = "refused",
                                           [RUN_FAILED] = "failed",
                                           [RUN_UNFINISHED] = "unfinished"};
    static const char *const kinds[] = {
        [RUN_ONCE] = "once", [RUN_MINUTE] = "minute", [RUN_LOAD] = "load"};
    const struct view *view = meta_rows->view;
    struct run_list runs = {0};
    bool loaded = check_all_shards(view, table, err) &&
                  run_list_load_skipped(&runs, view->state_folder, table->name, err);
    for (int32_t i = 0; loaded && i < shard_count_of(table); i++)
        loaded = run_list_load(&runs, view->store, table->shards[i].space, err);
    run_list_merge(&runs);
    for (size_t i = 0; i < runs.count; i++) {
        const struct run_entry *run = &runs.items[i];
        put_text(meta_rows, table->name);
        put_time(meta_rows, run->synced_ms);
        put_number(meta_rows, run->rows);
        put_text(meta_rows, statuses[run->status]);
        put_text(meta_rows, kinds[run->kind]);
        put_time(meta_rows, run->started_ms);
        put_number(meta_rows, run->inserts);
        put_number(meta_rows, run->updates);
        put_number(meta_rows, run->deletes);
        put_number(meta_rows, run->dead_letters);
        put_text(meta_rows, run->source);
        put_text(meta_rows, run->error);
    }
    run_list_free(&runs);
    return loaded;
}

static const struct meta {
    const char *name;
    const struct sql_column *columns;
    size_t column_count;
    bool (*put)(struct meta_rows *meta_rows, const struct table_view *table, struct error *err);
} metas[] = {
    {"tables", table_columns, ARRAY_COUNT(table_columns), put_table},
    {"columns", column_columns, ARRAY_COUNT(column_columns), put_columns},
    {"watermarks", watermark_columns, ARRAY_COUNT(watermark_columns), put_watermarks},
    {"sync_runs", run_columns, ARRAY_COUNT(run_columns), put_runs},
};

struct meta_table {
    struct sql_table served; /* First, so that one is the other. */
    struct slice *cells;
};

struct meta_cursor {
    const struct meta_table *table;
    size_t next_row;
};

static void *open_cursor(const struct sql_table *served, struct error *err)
{
    (void)err;
    struct meta_cursor *cursor = memory_zeroed(1, sizeof *cursor);
    cursor->table = (const struct meta_table *)served;
    return cursor;
}

static void seek(void *cursor, const struct sql_filter *filter)
{
    (void)filter;
    ((struct meta_cursor *)cursor)->next_row = 0;
}

static bool next(void *context, bool *found, struct error *err)
{
    (void)err;
    struct meta_cursor *cursor = context;
    *found = cursor->next_row++ < cursor->table->served.row_count;
    return true;
}

static struct slice cell(void *context, size_t column)
{
    const struct meta_cursor *cursor = context;
    const struct meta_table *table = cursor->table;
    return table->cells[(cursor->next_row - 1) * table->served.column_count + column];
}

static void identify(void *cursor, struct buffer *out)
{
    pack_varint(out, ((const struct meta_cursor *)cursor)->next_row);
}

static const struct meta *find_meta(const char *name)
{
    for (size_t i = 0; i < ARRAY_COUNT(metas); i++)
        if (text_equal_folded(slice_of(name), slice_of(metas[i].name)))
            return &metas[i];
    return NULL;
}

bool lake_meta_check_name(const char *name, struct error *err)
{
    if (find_meta(name))
        return true;
    error_set(err, ERROR_USAGE, "table_unknown", "lake_meta has no table \"%s\"", name);
    return error_hint(err, "It has tables, columns, watermarks and sync_runs.");
}

const struct sql_table *lake_meta_open(struct lake *lake, const char *name, struct error *err)
{
    const struct meta *meta = find_meta(name);
    struct meta_rows meta_rows = {lake->view, .arena = &lake->arena};
    bool made = true;
    for (size_t i = 0; made && i < lake->view->tables.count; i++)
        made = meta->put(&meta_rows, &lake->view->tables.items[i], err);
    struct meta_table *table = arena_zeroed(&lake->arena, 1, sizeof *table);
    table->cells = arena_zeroed(&lake->arena, meta_rows.cells.count, sizeof *table->cells);
    for (size_t i = 0; i < meta_rows.cells.count; i++)
        table->cells[i] = meta_rows.cells.items[i];
    table->served = (struct sql_table){.columns = meta->columns,
                                       .column_count = meta->column_count,
                                       .row_count = meta_rows.cells.count / meta->column_count,
                                       .open = open_cursor,
                                       .seek = seek,
                                       .next = next,
                                       .cell = cell,
                                       .identify = identify,
                                       .close = free};
    free(meta_rows.cells.items);
    buffer_free(&meta_rows.cell);
    return made ? &table->served : NULL;
}
