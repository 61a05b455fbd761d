/* lake_rows.c: T in lake, lake_history and lake_versions. A pass reads the archives, and then the
 * store. */
#include <stdlib.h>

#include "base/log.h"
#include "processor/lake/key_ranges.h"
#include "processor/lake/lake.h"
#include "processor/query/archived.h"
#include "processor/query/change_walk.h"
#include "processor/query/lookup.h"
#include "processor/query/scan.h"
#include "schemas/change/stamp_text.h"
#include "schemas/change/string_stamp.h"

/* What follows the stored columns. Type 1 has only the last, and a history all but the last. */
enum added_column {
    VALID_FROM,
    VALID_TO,
    START_AT,
    END_AT,
    SYNCED_AT,
    ADDED_COLUMNS,
};

struct lake_rows {
    struct sql_table served; /* First, so that one is the other. */
    const struct view *view;
    const struct table_view *table;
    enum lake_schema schema;
    struct buffer as_of; /* Its sort form, or empty. */
    size_t stored_count;
    struct archives archives;
    struct key_spellings *spellings; /* Learned at the first need, which a subquery has often. */
    struct arena *arena;
};

struct rows_cursor {
    struct lake_rows *rows;
    struct scan *scan;
    struct archive_walk archived;
    bool in_archives;
    struct key_ranges ranges;
    size_t next_range;
    bool in_range;
    struct scan_row row;
    bool is_open; /* The version is, or was at `as_of`. */
    struct buffer stamp, time;
    int64_t time_ms;
};

static bool reads_heads(const struct lake_rows *rows)
{
    return rows->schema == LAKE_CURRENT && rows->as_of.size == 0;
}

static struct scan *open_scan(const struct lake_rows *rows, struct error *err)
{
    struct scan_filter filter = {.current = reads_heads(rows)};
    return scan_open(rows->view, rows->table, &filter, err);
}

static void *open_cursor(const struct sql_table *served, struct error *err)
{
    struct lake_rows *rows = (struct lake_rows *)served;
    struct scan *scan = open_scan(rows, err);
    if (!scan)
        return NULL;
    struct rows_cursor *cursor = memory_zeroed(1, sizeof *cursor);
    cursor->rows = rows;
    cursor->scan = scan;
    cursor->archived = (struct archive_walk){&rows->archives, .columns = scan_columns(scan)};
    return cursor;
}

static void close_cursor(void *context)
{
    struct rows_cursor *cursor = context;
    struct error reported;
    archive_walk_reset(&cursor->archived);
    scan_close(cursor->scan, &reported);
    key_ranges_free(&cursor->ranges);
    buffer_free(&cursor->stamp);
    buffer_free(&cursor->time);
    free(cursor);
}

/* After a failure it says yes, so that the scan reads on and meets the failure too. */
static bool key_occurs(void *context, struct slice prefix)
{
    const struct lake_rows *rows = context;
    bool occurs = false;
    for (int32_t i = 0; !occurs && i < rows->table->definition->key_shard_count; i++) {
        struct change_walk walk;
        struct error ignored;
        change_walk_open(&walk, rows->view, rows->table, i, prefix);
        occurs = change_walk_next(&walk);
        occurs |= !change_walk_close(&walk, &ignored);
    }
    return occurs;
}

static bool asks_for_spellings(const struct sql_filter *filter)
{
    for (size_t i = 0; filter->equal_count && i < filter->equal[0].count; i++)
        if (filter->equal[0].items[i].kind == SQL_MATCH_SPELLINGS)
            return true;
    return false;
}

static void seek(void *context, const struct sql_filter *filter)
{
    struct rows_cursor *cursor = context;
    struct lake_rows *rows = cursor->rows;
    bool has_archives = rows->archives.row_count;
    if (!rows->spellings && !has_archives && asks_for_spellings(filter)) {
        rows->spellings = arena_zeroed(rows->arena, 1, sizeof *rows->spellings);
        *rows->spellings = key_spellings_learn(key_occurs, rows);
    }
    cursor->ranges.spellings = rows->spellings;
    key_ranges_set(&cursor->ranges, filter);
    archive_walk_reset(&cursor->archived);
    cursor->in_archives = has_archives && cursor->ranges.count;
    cursor->next_range = 0;
    cursor->in_range = false;
}

/* Whether the current version's start or end is at or before `as_of`. */
static bool has_passed(struct rows_cursor *cursor, bool end)
{
    struct slice as_of = buffer_slice(&cursor->rows->as_of);
    if (!cursor->in_archives) {
        struct slice sort = end ? cursor->row.end.sort : cursor->row.start.sort;
        return sort.size && (as_of.size == 0 || slice_compare(sort, as_of) <= 0);
    }
    struct slice text = cursor->archived.cells[cursor->rows->stored_count + end];
    if (as_of.size == 0 || text.size == 0)
        return text.size;
    cursor->stamp.size = 0;
    if (value_kind_of(as_of) == VALUE_NESTED)
        value_encode_sequence(&cursor->stamp, text);
    else
        stamp_encode(&cursor->stamp, text);
    return string_stamp_compare((struct stamp){buffer_slice(&cursor->stamp), text}, as_of) <= 0;
}

static bool is_in_schema(struct rows_cursor *cursor)
{
    const struct lake_rows *rows = cursor->rows;
    cursor->is_open = !has_passed(cursor, true);
    return rows->schema != (cursor->is_open ? LAKE_HISTORY : LAKE_CURRENT) &&
           (rows->as_of.size == 0 || has_passed(cursor, false));
}

static bool next(void *context, bool *found, struct error *err)
{
    struct rows_cursor *cursor = context;
    *found = true;
    while (cursor->in_archives) {
        if (!archive_walk_next(&cursor->archived, err))
            return false;
        cursor->in_archives = cursor->archived.cells;
        if (cursor->in_archives &&
            key_ranges_hold(&cursor->ranges, buffer_slice(&cursor->archived.key)) &&
            is_in_schema(cursor))
            return true;
    }
    for (;;) {
        while (cursor->in_range && scan_step(cursor->scan, &cursor->row))
            if (is_in_schema(cursor))
                return true;
        *found = cursor->next_range < cursor->ranges.count;
        if (!scan_check(cursor->scan, err))
            return false;
        if (!*found)
            return true;
        const struct key_range *range = &cursor->ranges.items[cursor->next_range++];
        scan_seek(cursor->scan, range->from, range->until);
        cursor->in_range = true;
    }
}

static struct slice synced_at(struct rows_cursor *cursor)
{
    if (cursor->time.size == 0 || cursor->time_ms != cursor->row.applied_ms) {
        cursor->time.size = 0;
        cursor->time_ms = cursor->row.applied_ms;
        lake_write_time(&cursor->time, cursor->time_ms);
    }
    return buffer_slice(&cursor->time);
}

static struct slice cell(void *context, size_t column)
{
    struct rows_cursor *cursor = context;
    const struct lake_rows *rows = cursor->rows;
    if (column < rows->stored_count)
        return cursor->in_archives ? cursor->archived.cells[column]
                                   : scan_cell(cursor->scan, column);
    size_t added = column - rows->stored_count;
    if (added == SYNCED_AT || rows->table->definition->scd_type != 2)
        return synced_at(cursor);
    bool end = added == VALID_TO || added == END_AT;
    if (end && cursor->is_open)
        return NO_SLICE;
    if (cursor->in_archives)
        return cursor->archived.cells[rows->stored_count + end];
    cursor->stamp.size = 0;
    stamp_write(&cursor->stamp, end ? cursor->row.end : cursor->row.start);
    return buffer_slice(&cursor->stamp);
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

/* Shards can differ on whether digits are numbers or text (string_stamp.h). Text suits both. */
static struct slice stamp_kinds(const struct table_view *table, struct arena *arena)
{
    struct buffer kinds = {0};
    for (int32_t i = 0; i < table->definition->shard_count; i++) {
        const struct buffer *own = &table->shards[i].progress.sequence_kinds;
        for (size_t field = 0; field < own->size; field++) {
            if (field == kinds.size)
                buffer_append_byte(&kinds, VALUE_NULL);
            kinds.data[field] = MAX(kinds.data[field], own->data[field]);
        }
    }
    struct slice kept = arena_copy(arena, buffer_slice(&kinds));
    buffer_free(&kinds);
    return kept;
}

static void describe_stamps(const struct lake_rows *rows, const struct columns *stored,
                            struct sql_column *columns, struct arena *arena)
{
    struct slice kinds = stamp_kinds(rows->table, arena);
    enum value_kind kind = kinds.size == 1 ? (enum value_kind)kinds.data[0] : VALUE_NULL;
    struct sql_column stamp = {.hidden = rows->schema == LAKE_CURRENT, .stamp_kinds = kinds};
    if (kind == VALUE_INSTANT)
        stamp.type = (struct type){TYPE_INSTANT, 6, 0};
    else if (kind == VALUE_TEXT)
        stamp.type.kind = TYPE_STRING;
    stamp.is_stamp = stamp.type.kind == TYPE_UNKNOWN;
    columns[VALID_FROM] = columns[VALID_TO] = stamp;
    stamp.hidden = stamp.keeps_spelling = true;
    columns[START_AT] = columns[END_AT] = stamp;
    columns[VALID_FROM].name = free_name(stored, "valid_from", arena);
    columns[VALID_TO].name = free_name(stored, "valid_to", arena);
    columns[START_AT].name = SLICE("__START_AT");
    columns[END_AT].name = SLICE("__END_AT");
}

static void describe(struct lake_rows *rows, const struct columns *stored, struct arena *arena)
{
    const struct definition *definition = rows->table->definition;
    bool versioned = definition->scd_type == 2;
    size_t count = rows->stored_count = stored->count - (versioned ? STAMP_COLUMNS : 0);
    struct sql_column *columns = arena_zeroed(arena, count + ADDED_COLUMNS, sizeof *columns);
    for (size_t i = 0; i < count; i++)
        columns[i] = (struct sql_column){arena_copy(arena, stored->items[i].name),
                                         .type = stored->items[i].type};
    if (versioned) {
        describe_stamps(rows, stored, columns + count, arena);
        count += SYNCED_AT;
    }
    if (reads_heads(rows))
        columns[count++] = (struct sql_column){free_name(stored, "synced_at", arena),
                                               .type = {TYPE_INSTANT, 6, 0}};
    size_t *keys = arena_zeroed(arena, definition->route.key_count, sizeof *keys);
    for (size_t i = 0; i < definition->route.key_count; i++)
        keys[i] = columns_find(stored, slice_of(definition->route.keys[i]));
    uint64_t row_count =
        table_view_count(rows->table, reads_heads(rows) ? COUNT_ROWS : COUNT_VERSIONS);
    rows->served = (struct sql_table){.columns = columns,
                                      .column_count = count,
                                      .keys = keys,
                                      .key_count = definition->route.key_count,
                                      .row_count = row_count + rows->archives.row_count,
                                      .unkeyed_rows = rows->archives.row_count,
                                      .open = open_cursor,
                                      .seek = seek,
                                      .next = next,
                                      .cell = cell,
                                      .identify = identify,
                                      .close = close_cursor};
}

/* A prune without an archive has removed versions that were in force before its stamp. */
static bool check_as_of_is_kept(const struct lake_rows *rows, struct error *err)
{
    const struct horizons *horizons = &rows->archives.horizons;
    for (size_t i = 0; rows->as_of.size && i < horizons->count; i++) {
        const struct horizon *horizon = &horizons->items[i];
        if (horizon->kind == HORIZON_FLOOR && !horizon->archive[0] &&
            slice_compare(buffer_slice(&rows->as_of), horizon->stamp) < 0) {
            error_set(err, ERROR_USAGE, "no_history",
                      "the history of table \"%s\" at that stamp was pruned", rows->table->name);
            return error_hint(err, "Give a stamp that is not before the prune's. `tideline dump "
                                   "--as-of` shows the versions that are left.");
        }
    }
    return true;
}

static bool load_history(struct lake_rows *rows, const char *as_of, struct error *err)
{
    const struct table_view *table = rows->table;
    if (table->definition->scd_type == 2)
        return (!as_of || lookup_stamp(rows->view, table, as_of, &rows->as_of, err)) &&
               (reads_heads(rows) ||
                (archives_load(&rows->archives, rows->view, table, err) &&
                 archives_check(&rows->archives, err) && check_as_of_is_kept(rows, err)));
    if (rows->schema == LAKE_CURRENT) {
        if (as_of)
            log_warning("table \"%s\" is type 1, so it is shown as it is now", table->name);
        return true;
    }
    error_set(err, ERROR_USAGE, "no_history", "table \"%s\" is type 1, and keeps no history",
              table->name);
    return error_hint(err,
                      "lake_history and lake_versions need a table that is STORED AS SCD TYPE 2.");
}

const struct sql_table *lake_rows_open(struct lake *lake, const struct table_view *table,
                                       enum lake_schema schema, struct error *err)
{
    struct lake_rows *rows = memory_zeroed(1, sizeof *rows);
    *rows = (struct lake_rows){
        .view = lake->view, .table = table, .schema = schema, .arena = &lake->arena};
    LIST_PUSH(lake->opened, rows);
    if (!view_check_whole(lake->view, table, err) || !load_history(rows, lake->as_of, err))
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
    buffer_free(&rows->as_of);
    free(rows);
}
