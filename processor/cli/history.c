#include "processor/query/history.h"
#include "base/log.h"
#include "processor/cli/dump.h"
#include "processor/cli/stored.h"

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
    struct history_walk walk;
    struct arena change; /* For one change's cells. */
};

static bool take_change(struct history *history, struct slice cells[CHANGE_FIELD_COUNT])
{
    struct history_change change;
    if (!history_walk_next_change(&history->walk, &change))
        return false;
    struct arena *arena = &history->change;
    struct buffer stamp = {0};
    arena_reset(arena);
    stamp_write(&stamp, change.stamp);
    cells[CHANGE_OP] = cell_of_text(arena, change.op);
    cells[CHANGE_STAMP] = cell_of_buffer(arena, &stamp);
    cells[CHANGE_SOURCE] = cell_of_text(arena, change.source);
    cells[CHANGE_PARTITION] = cell_of_number(arena, change.partition);
    cells[CHANGE_OFFSET] = cell_of_number(arena, change.offset);
    return true;
}

/* Replaces the content of `list` with the version's changes, as a JSON array. */
static struct slice take_changes(struct history *history, struct buffer *list)
{
    buffer_set(list, SLICE("["));
    for (struct slice cells[CHANGE_FIELD_COUNT]; take_change(history, cells);) {
        if (list->size > 1)
            buffer_append_byte(list, ',');
        for (size_t i = 0; i < CHANGE_FIELD_COUNT; i++) {
            buffer_format(list, "%c\"%s\":", i ? ',' : '{', change_names[i]);
            buffer_append(list, cells[i].size ? cells[i] : SLICE("null"));
        }
        buffer_append_byte(list, '}');
    }
    buffer_append_byte(list, ']');
    return buffer_slice(list);
}

static void print_versions_with_changes(struct history *history, struct printer *printer)
{
    size_t count = history->walk.columns->count;
    struct slice *cells = arena_zeroed(&history->view->arena, count + 1, sizeof *cells);
    struct buffer changes = {0};
    struct history_version version;
    for (bool wanted = true; wanted && history_walk_next_version(&history->walk, &version);) {
        memcpy(cells, version.cells, count * sizeof *cells);
        cells[count] = take_changes(history, &changes);
        wanted = printer_row(printer, cells);
    }
    buffer_free(&changes);
}

static bool print_as_data(struct history *history, enum output_format format,
                          const struct found_key *keys, size_t count, struct error *err)
{
    struct printer *printer = printer_new(history->out, format);
    bool read = true;
    for (size_t i = 0; read && i < count; i++) {
        read = history_walk_open(&history->walk, history->view, history->table, &keys[i], err);
        if (!read)
            break;
        if (i == 0) {
            printer_add_columns(printer, history->walk.columns);
            printer_add_column(printer, SLICE("__changes"));
        }
        print_versions_with_changes(history, printer);
        read = history_walk_close(&history->walk, err);
    }
    printer_close(printer);
    return read;
}

static bool print_as_tables(struct history *history, const struct found_key *key, struct error *err)
{
    bool versioned = history->table->definition->scd_type == 2;
    struct scan_filter filter = {.key = key->key};
    fputs(versioned ? "Versions\n" : "Row\n", history->out);
    if (!dump_rows(history->out, OUTPUT_TABLE, history->view, history->table, &filter, err) ||
        !history_walk_open(&history->walk, history->view, history->table, key, err))
        return false;

    fputs(versioned ? "\nChanges\n" : "\nChanges (type 1 keeps only those that still matter)\n",
          history->out);
    struct printer *printer = printer_new(history->out, OUTPUT_TABLE);
    bool on_files = view_is_of_files(history->view);
    static const char *const file_names[] = {"op", "stamp", "file", "line"};
    printer_add_names(printer, on_files ? file_names : change_names, CHANGE_FIELD_COUNT - on_files);
    struct history_version version;
    for (bool wanted = true; wanted && history_walk_next_version(&history->walk, &version);) {
        for (struct slice cells[CHANGE_FIELD_COUNT]; wanted && take_change(history, cells);) {
            if (on_files)
                cells[CHANGE_PARTITION] = cells[CHANGE_OFFSET];
            wanted = printer_row(printer, cells);
        }
    }
    printer_close(printer);
    return history_walk_close(&history->walk, err);
}

static bool print_history(struct history *history, const struct call *call, struct error *err)
{
    struct found_key *keys = NULL;
    size_t count = 0;
    if (!lookup_keys(history->view, history->table, call->operands + 1, call->operand_count - 1,
                     &keys, &count, err))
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
    stored_close(history.view);
    return done;
}
