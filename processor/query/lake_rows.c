/* lake_rows.c: lake.T and lake_history.T. A pass reads the archives, and then the store. */
#include <stdlib.h>

#include "processor/query/archived.h"
#include "processor/query/key_ranges.h"
#include "processor/query/lake.h"
#include "processor/query/scan.h"

struct lake_rows {
    struct sql_table served; /* First, so that one is the other. */
    const struct view *view;
    const struct table_view *table;
    bool history;
    struct archives archives;
};

struct rows_cursor {
    const struct lake_rows *rows;
    struct scan *scan;
    struct archive_walk archived;
    bool in_archives;
    struct key_ranges ranges;
    size_t next_range;
    bool in_range;
    struct scan_row row;
    struct slice *cells;
    struct buffer time;
    int64_t time_ms;
};

static struct scan *open_scan(const struct lake_rows *rows, struct error *err)
{
    struct scan_filter filter = {.current = !rows->history, .closed = rows->history};
    return scan_open(rows->view, rows->table, &filter, err);
}

static void *open_cursor(const struct sql_table *served, struct error *err)
{
    const struct lake_rows *rows = (const struct lake_rows *)served;
    struct scan *scan = open_scan(rows, err);
    if (!scan)
        return NULL;
    struct rows_cursor *cursor = memory_zeroed(1, sizeof *cursor);
    cursor->rows = rows;
    cursor->scan = scan;
    cursor->archived = (struct archive_walk){&rows->archives, .columns = scan_columns(scan)};
    cursor->cells = memory_zeroed(served->column_count, sizeof *cursor->cells);
    return cursor;
}

static void close_cursor(void *context)
{
    struct rows_cursor *cursor = context;
    struct error reported;
    archive_walk_reset(&cursor->archived);
    scan_close(cursor->scan, &reported);
    key_ranges_free(&cursor->ranges);
    buffer_free(&cursor->time);
    free(cursor->cells);
    free(cursor);
}

static void seek(void *context, const struct sql_filter *filter)
{
    struct rows_cursor *cursor = context;
    key_ranges_set(&cursor->ranges, filter);
    archive_walk_reset(&cursor->archived);
    cursor->in_archives = cursor->rows->archives.row_count && cursor->ranges.count;
    cursor->next_range = 0;
    cursor->in_range = false;
}

/* The stored columns, then in type 2 the start, and then the time. */
static const struct slice *current_cells(struct rows_cursor *cursor)
{
    size_t count = cursor->rows->served.column_count - 1;
    memcpy(cursor->cells, cursor->row.cells, count * sizeof *cursor->cells);
    if (cursor->time.size == 0 || cursor->time_ms != cursor->row.applied_ms) {
        cursor->time.size = 0;
        cursor->time_ms = cursor->row.applied_ms;
        lake_write_time(&cursor->time, cursor->time_ms);
    }
    cursor->cells[count] = buffer_slice(&cursor->time);
    return cursor->cells;
}

static bool next(void *context, const struct slice **cells, struct error *err)
{
    struct rows_cursor *cursor = context;
    while (cursor->in_archives) {
        if (!archive_walk_next(&cursor->archived, err))
            return false;
        *cells = cursor->archived.cells;
        cursor->in_archives = *cells;
        if (*cells && key_ranges_hold(&cursor->ranges, buffer_slice(&cursor->archived.key)))
            return true;
    }
    while (!cursor->in_range || !scan_next(cursor->scan, &cursor->row)) {
        *cells = NULL;
        if (!scan_check(cursor->scan, err))
            return false;
        if (cursor->next_range == cursor->ranges.count)
            return true;
        const struct key_range *range = &cursor->ranges.items[cursor->next_range++];
        scan_seek(cursor->scan, range->from, range->until);
        cursor->in_range = true;
    }
    *cells = cursor->rows->history ? cursor->row.cells : current_cells(cursor);
    return true;
}

static void identify(void *context, struct buffer *out)
{
    const struct rows_cursor *cursor = context;
    buffer_append_byte(out, cursor->in_archives);
    if (cursor->in_archives) {
        pack_varint(out, cursor->archived.file);
        pack_varint(out, cursor->archived.row);
        return;
    }
    buffer_append(out, cursor->row.key);
    buffer_append(out, cursor->row.start.sort);
}

/* A stored column keeps its name, and ours then takes two underscores before its own. */
static struct slice free_name(const struct columns *stored, const char *name, struct arena *arena)
{
    while (columns_find(stored, slice_of(name)) != NO_COLUMN)
        name = arena_format(arena, "__%s", name);
    return slice_of(name);
}

/* Then they compare by their bytes, also those that are all digits. See string_stamp.h. */
static bool has_text_stamps(const struct table_view *table)
{
    for (int32_t i = 0; i < table->definition->shard_count; i++) {
        const struct buffer *kinds = &table->shards[i].progress.sequence_kinds;
        if (kinds->size == 1 && kinds->data[0] == VALUE_TEXT)
            return true;
    }
    return false;
}

static void describe(struct lake_rows *rows, const struct columns *stored, struct arena *arena)
{
    const struct definition *definition = rows->table->definition;
    bool versioned = definition->scd_type == 2;
    bool by_value = !has_text_stamps(rows->table);
    size_t count = stored->count - (versioned ? STAMP_COLUMNS : 0);
    struct sql_column *columns = arena_zeroed(arena, count + STAMP_COLUMNS, sizeof *columns);
    for (size_t i = 0; i < count; i++)
        columns[i] = (struct sql_column){arena_copy(arena, stored->items[i].name),
                                         .type = stored->items[i].type};
    if (versioned)
        columns[count++] = (struct sql_column){free_name(stored, "valid_from", arena),
                                               .is_stamp = by_value, .hidden = !rows->history};
    columns[count++] = rows->history ? (struct sql_column){free_name(stored, "valid_to", arena),
                                                           .is_stamp = by_value}
                                     : (struct sql_column){free_name(stored, "synced_at", arena),
                                                           .type = {TYPE_INSTANT, 6, 0}};
    size_t *keys = arena_zeroed(arena, definition->route.key_count, sizeof *keys);
    for (size_t i = 0; i < definition->route.key_count; i++)
        keys[i] = columns_find(stored, slice_of(definition->route.keys[i]));
    uint64_t row_count = table_view_count(rows->table, rows->history ? COUNT_VERSIONS : COUNT_ROWS);
    rows->served = (struct sql_table){.columns = columns,
                                      .column_count = count,
                                      .keys = keys,
                                      .key_count = definition->route.key_count,
                                      .row_count = row_count + rows->archives.row_count,
                                      .unkeyed_rows = rows->archives.row_count,
                                      .open = open_cursor,
                                      .seek = seek,
                                      .next = next,
                                      .identify = identify,
                                      .close = close_cursor};
}

static bool load_history(struct lake_rows *rows, struct error *err)
{
    const struct table_view *table = rows->table;
    if (table->definition->scd_type == 2)
        return archives_load(&rows->archives, rows->view, table, err) &&
               archives_check(&rows->archives, err);
    error_set(err, ERROR_USAGE, "no_history", "table \"%s\" is type 1, and keeps no history",
              table->name);
    return error_hint(err, "lake_history needs a table that is STORED AS SCD TYPE 2.");
}

const struct sql_table *lake_rows_open(struct lake *lake, const struct table_view *table,
                                       bool history, struct error *err)
{
    struct lake_rows *rows = memory_zeroed(1, sizeof *rows);
    *rows = (struct lake_rows){.view = lake->view, .table = table, .history = history};
    LIST_PUSH(lake->opened, rows);
    if (!view_check_whole(lake->view, table, err) || (history && !load_history(rows, err)))
        return NULL;
    struct scan *scan = open_scan(rows, err);
    if (!scan)
        return NULL;
    describe(rows, scan_columns(scan), &lake->arena);
    return scan_close(scan, err) ? &rows->served : NULL;
}

void lake_rows_free(struct lake_rows *rows)
{
    archives_free(&rows->archives);
    free(rows);
}
