/* A version is listed with every change from its start up to the next version's. So it has the
 * delete that closes it and any that follow, and the first version has those that precede it. */
#include "base/log.h"
#include "processor/cli/dump.h"
#include "processor/cli/stored.h"
#include "processor/query/change_walk.h"
#include "processor/query/lookup.h"

enum change_field {
    CHANGE_OP,
    CHANGE_STAMP,
    CHANGE_SOURCE,
    CHANGE_PARTITION,
    CHANGE_OFFSET,
    CHANGE_FIELD_COUNT,
};

static const char *const change_names[CHANGE_FIELD_COUNT] = {"op", "stamp", "source", "partition",
                                                             "offset"};

struct history {
    FILE *out;
    struct view *view;
    const struct table_view *table;
    struct source_file *files;
    size_t file_count;

    struct change_walk walk;
    bool has_change;     /* The walk is at a change that has not been listed. */
    struct arena change; /* For one change's cells. */
    struct arena version;
};

static const char *source_of(const struct history *history, struct origin origin)
{
    const struct definition *definition = history->table->definition;
    const struct source_file *file =
        source_file_find(history->files, history->file_count, origin.flow, origin.partition);
    if (file)
        return file->name;
    return origin.flow < definition->flow_count ? definition->flows[origin.flow].source : NULL;
}

static bool is_from_file(const struct history *history, struct origin origin)
{
    const struct definition *definition = history->table->definition;
    return origin.flow < definition->flow_count && definition->flows[origin.flow].files;
}

static void open_changes(struct history *history, const struct found_key *key)
{
    change_walk_open(&history->walk, history->view, history->table, key->shard, key->key);
    history->has_change = change_walk_next(&history->walk);
}

static void take_change(struct history *history, struct slice cells[CHANGE_FIELD_COUNT])
{
    const struct entry *entry = &history->walk.entry;
    struct arena *arena = &history->change;
    struct buffer stamp = {0};
    arena_reset(arena);
    stamp_write(&stamp, entry->effective);
    cells[CHANGE_OP] = entry_is_live(entry)            ? SLICE("\"upsert\"")
                       : entry->flags & ENTRY_TRUNCATE ? SLICE("\"truncate\"")
                                                       : SLICE("\"delete\"");
    cells[CHANGE_STAMP] = cell_of_buffer(arena, &stamp);
    cells[CHANGE_SOURCE] = cell_of_text(arena, source_of(history, entry->origin));
    cells[CHANGE_PARTITION] =
        cell_of_number(arena, is_from_file(history, entry->origin) ? 0 : entry->origin.partition);
    cells[CHANGE_OFFSET] = cell_of_number(arena, entry->origin.offset);
    history->has_change = change_walk_next(&history->walk);
}

/* Takes the changes before `next_start`, or all if there is none, as a JSON array. */
static struct slice take_changes(struct history *history, struct stamp next_start)
{
    struct buffer list = {0};
    buffer_append_byte(&list, '[');
    while (history->has_change && (next_start.sort.size == 0 ||
                                   stamp_compare(history->walk.entry.effective, next_start) < 0)) {
        struct slice cells[CHANGE_FIELD_COUNT];
        take_change(history, cells);
        if (list.size > 1)
            buffer_append_byte(&list, ',');
        for (size_t i = 0; i < CHANGE_FIELD_COUNT; i++) {
            buffer_format(&list, "%c\"%s\":", i ? ',' : '{', change_names[i]);
            buffer_append(&list, cells[i].size ? cells[i] : SLICE("null"));
        }
        buffer_append_byte(&list, '}');
    }
    buffer_append_byte(&list, ']');
    return cell_of_buffer(&history->version, &list);
}

/* A key that has deletes but no row is shown as its key columns alone. */
static void fill_key_cells(struct history *history, const struct columns *columns, struct slice key,
                           struct slice *cells)
{
    const struct route *route = &history->table->definition->route;
    for (size_t i = 0; i < route->key_count; i++) {
        struct buffer value = {0};
        value_write(&value, value_take(&key), JSON_SPELLING_PLAIN);
        cells[columns_find(columns, slice_of(route->keys[i]))] =
            cell_of_buffer(&history->version, &value);
    }
}

static void print_versions_with_changes(struct history *history, struct printer *printer,
                                        struct scan *scan, struct slice key)
{
    const struct columns *columns = scan_columns(scan);
    struct scan_row row;
    bool has_row = scan_next(scan, &row);
    do {
        arena_reset(&history->version);
        struct slice *cells = arena_zeroed(&history->version, columns->count + 1, sizeof *cells);
        for (size_t i = 0; has_row && i < columns->count; i++)
            cells[i] = arena_copy(&history->version, row.cells[i]);
        if (!has_row)
            fill_key_cells(history, columns, key, cells);
        has_row = scan_next(scan, &row);
        cells[columns->count] = take_changes(history, has_row ? row.start : (struct stamp){0});
        has_row &= printer_row(printer, cells);
    } while (has_row);
}

static bool print_as_data(struct history *history, enum output_format format,
                          const struct found_key *keys, size_t count, struct error *err)
{
    struct printer *printer = printer_new(history->out, format);
    bool read = true;
    for (size_t i = 0; read && i < count; i++) {
        struct scan_filter filter = {.key = keys[i].key};
        struct scan *scan = scan_open(history->view, history->table, &filter, err);
        if (!scan) {
            read = false;
            break;
        }
        if (i == 0) {
            printer_add_columns(printer, scan_columns(scan));
            printer_add_column(printer, SLICE("__changes"));
        }
        open_changes(history, &keys[i]);
        print_versions_with_changes(history, printer, scan, keys[i].key);
        read = change_walk_close(&history->walk, err);
        read = scan_close(scan, err) && read;
    }
    printer_close(printer);
    return read;
}

static bool print_as_tables(struct history *history, const struct found_key *key, struct error *err)
{
    bool versioned = history->table->definition->scd_type == 2;
    struct scan_filter filter = {.key = key->key};
    fputs(versioned ? "Versions\n" : "Row\n", history->out);
    if (!dump_rows(history->out, OUTPUT_TABLE, history->view, history->table, &filter, err))
        return false;

    fputs(versioned ? "\nChanges\n" : "\nChanges (type 1 keeps only those that still matter)\n",
          history->out);
    struct printer *printer = printer_new(history->out, OUTPUT_TABLE);
    bool on_files = view_is_of_files(history->view);
    static const char *const file_names[] = {"op", "stamp", "file", "line"};
    printer_add_names(printer, on_files ? file_names : change_names, CHANGE_FIELD_COUNT - on_files);
    open_changes(history, key);
    for (bool wanted = true; wanted && history->has_change;) {
        struct slice cells[CHANGE_FIELD_COUNT];
        take_change(history, cells);
        if (on_files)
            cells[CHANGE_PARTITION] = cells[CHANGE_OFFSET];
        wanted = printer_row(printer, cells);
    }
    printer_close(printer);
    return change_walk_close(&history->walk, err);
}

static bool print_history(struct history *history, const struct call *call, struct error *err)
{
    struct found_key *keys = NULL;
    size_t count = 0;
    if (!lookup_keys(history->view, history->table, call->operands + 1, call->operand_count - 1,
                     &keys, &count, err) ||
        !view_list_files(history->view, history->table, &history->files, &history->file_count, err))
        return false;
    if (count == 0)
        log_info("table \"%s\" has no such key", history->table->name);
    if (call_output(call) != OUTPUT_TABLE)
        return print_as_data(history, call_output(call), keys, count, err);
    for (size_t i = 0; i < count; i++) {
        fputs(i ? "\n" : "", history->out);
        if (!print_as_tables(history, &keys[i], err))
            return false;
    }
    return true;
}

bool command_history(const struct call *call, struct error *err)
{
    struct history history = {.out = call->out, .view = stored_open(call, err)};
    if (history.view)
        history.table = stored_read_table(history.view, call->operands[0], err);
    bool done = history.table && print_history(&history, call, err);
    arena_free(&history.change);
    arena_free(&history.version);
    stored_close(history.view);
    return done;
}
