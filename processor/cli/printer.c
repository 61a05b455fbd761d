#include "processor/cli/printer.h"

#include <inttypes.h>
#include <stdlib.h>

#include "schemas/csv/csv.h"
#include "schemas/json/display.h"
#include "schemas/json/json_read.h"
#include "schemas/json/json_write.h"

#define FLUSH_BYTES (64 * KIB)
#define SAMPLE_ROWS_MAX 1000
#define SAMPLE_BYTES_MAX (8 * MIB)
#define ALIGNED_WIDTH_MAX 100 /* A wider cell shifts the rest of its own line, and no other. */
#define GAP_WIDTH 2

struct printed_column {
    struct slice name;
    struct slice label; /* ,"name": */
    size_t width;
    bool has_number, has_other;
};

struct printer {
    FILE *file;
    enum output_format format;
    LIST(struct printed_column) columns;
    bool has_header;
    LIST(const struct slice *) sample; /* A table's first rows, held until the widths are known. */
    struct buffer out, unescaped, shown;
    struct arena arena;
};

struct printer *printer_new(FILE *out, enum output_format format)
{
    struct printer *printer = memory_zeroed(1, sizeof *printer);
    printer->file = out;
    printer->format = format;
    return printer;
}

void printer_add_column(struct printer *printer, struct slice name)
{
    struct buffer label = {0};
    struct printed_column column = {.name = arena_copy(&printer->arena, name),
                                    .width = display_text(&label, name)};
    buffer_set(&label, printer->columns.count ? SLICE(",") : SLICE("{"));
    json_write_string(&label, name);
    buffer_append_byte(&label, ':');
    column.label = cell_of_buffer(&printer->arena, &label);
    LIST_PUSH(printer->columns, column);
}

void printer_add_columns(struct printer *printer, const struct columns *columns)
{
    for (size_t i = 0; i < columns->count; i++)
        printer_add_column(printer, columns->items[i].name);
}

void printer_add_names(struct printer *printer, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        printer_add_column(printer, slice_of(names[i]));
}

static enum json_kind kind_of(struct slice cell)
{
    return cell.size ? json_kind_of(cell) : JSON_NULL;
}

static struct slice text_of(struct printer *printer, struct slice cell)
{
    return kind_of(cell) == JSON_STRING ? json_unescaped(&printer->unescaped, json_inside(cell))
                                        : cell;
}

static void write_json_row(struct printer *printer, const struct slice *cells)
{
    for (size_t i = 0; i < printer->columns.count; i++) {
        buffer_append(&printer->out, printer->columns.items[i].label);
        buffer_append(&printer->out, cells[i].size ? cells[i] : SLICE("null"));
    }
    buffer_append(&printer->out, SLICE("}\n"));
}

/* Without cells, the header. */
static void write_csv_row(struct printer *printer, const struct slice *cells)
{
    for (size_t i = 0; i < printer->columns.count; i++) {
        if (i)
            buffer_append_byte(&printer->out, ',');
        if (!cells)
            csv_write_text(&printer->out, printer->columns.items[i].name);
        else if (kind_of(cells[i]) == JSON_NUMBER)
            buffer_append(&printer->out, cells[i]);
        else if (kind_of(cells[i]) != JSON_NULL)
            csv_write_text(&printer->out, text_of(printer, cells[i]));
    }
    buffer_append(&printer->out, SLICE("\r\n"));
}

/* Leaves the text in `shown`, and returns its width. */
static size_t show(struct printer *printer, struct slice text)
{
    printer->shown.size = 0;
    return display_text(&printer->shown, text);
}

static size_t show_cell(struct printer *printer, struct slice cell)
{
    return show(printer, kind_of(cell) == JSON_NULL ? SLICE("NULL") : text_of(printer, cell));
}

static void repeat(struct buffer *out, char byte, size_t count)
{
    memset(buffer_reserve(out, count), byte, count);
    out->size += count;
}

/* Without cells, the header. Space is owed until text follows it, so no line ends with any. */
static void write_table_row(struct printer *printer, const struct slice *cells)
{
    size_t owed = 0;
    for (size_t i = 0; i < printer->columns.count; i++) {
        const struct printed_column *column = &printer->columns.items[i];
        size_t width = cells ? show_cell(printer, cells[i]) : show(printer, column->name);
        size_t spare = column->width > width ? column->width - width : 0;
        size_t before = column->has_number && !column->has_other ? spare : 0;
        owed += before;
        if (printer->shown.size) {
            repeat(&printer->out, ' ', owed);
            buffer_append(&printer->out, buffer_slice(&printer->shown));
            owed = 0;
        }
        owed += spare - before + GAP_WIDTH;
    }
    buffer_append_byte(&printer->out, '\n');
}

static void sample(struct printer *printer, const struct slice *cells)
{
    struct slice *copy = arena_zeroed(&printer->arena, printer->columns.count, sizeof *copy);
    for (size_t i = 0; i < printer->columns.count; i++) {
        struct printed_column *column = &printer->columns.items[i];
        enum json_kind kind = kind_of(cells[i]);
        size_t width = show_cell(printer, cells[i]);
        if (width <= ALIGNED_WIDTH_MAX)
            column->width = MAX(column->width, width);
        column->has_number |= kind == JSON_NUMBER;
        column->has_other |= kind != JSON_NUMBER && kind != JSON_NULL;
        copy[i] = arena_copy(&printer->arena, cells[i]);
    }
    LIST_PUSH(printer->sample, copy);
}

static void write_table_start(struct printer *printer)
{
    write_table_row(printer, NULL);
    for (size_t i = 0; i < printer->columns.count; i++) {
        repeat(&printer->out, ' ', i ? GAP_WIDTH : 0);
        repeat(&printer->out, '-', printer->columns.items[i].width);
    }
    buffer_append_byte(&printer->out, '\n');
    for (size_t i = 0; i < printer->sample.count; i++)
        write_table_row(printer, printer->sample.items[i]);
}

static void start(struct printer *printer)
{
    if (printer->has_header || printer->columns.count == 0)
        return;
    printer->has_header = true;
    if (printer->format == OUTPUT_CSV)
        write_csv_row(printer, NULL);
    else if (printer->format == OUTPUT_TABLE)
        write_table_start(printer);
}

static bool flush(struct printer *printer)
{
    if (printer->out.size)
        fwrite(printer->out.data, 1, printer->out.size, printer->file);
    printer->out.size = 0;
    return !ferror(printer->file);
}

bool printer_row(struct printer *printer, const struct slice *cells)
{
    if (printer->format == OUTPUT_TABLE && !printer->has_header &&
        printer->sample.count < SAMPLE_ROWS_MAX && printer->arena.held_bytes < SAMPLE_BYTES_MAX) {
        sample(printer, cells);
        return true;
    }
    start(printer);
    if (printer->format == OUTPUT_JSONL)
        write_json_row(printer, cells);
    else if (printer->format == OUTPUT_CSV)
        write_csv_row(printer, cells);
    else
        write_table_row(printer, cells);
    return printer->out.size < FLUSH_BYTES || flush(printer);
}

void printer_close(struct printer *printer)
{
    start(printer);
    flush(printer);
    free(printer->columns.items);
    free(printer->sample.items);
    buffer_free(&printer->out);
    buffer_free(&printer->unescaped);
    buffer_free(&printer->shown);
    arena_free(&printer->arena);
    free(printer);
}

struct slice cell_of_buffer(struct arena *arena, struct buffer *json)
{
    struct slice cell = arena_copy(arena, buffer_slice(json));
    buffer_free(json);
    return cell;
}

struct slice cell_of_text(struct arena *arena, const char *text)
{
    struct buffer json = {0};
    if (text)
        json_write_string(&json, slice_of(text));
    return cell_of_buffer(arena, &json);
}

struct slice cell_of_number(struct arena *arena, int64_t number)
{
    return slice_of(arena_format(arena, "%" PRId64, number));
}

void cells_write_object(struct buffer *out, const char *const *names, const struct slice *cells,
                        size_t count)
{
    for (size_t i = 0; i < count; i++) {
        buffer_format(out, "%c\"%s\":", i ? ',' : '{', names[i]);
        buffer_append(out, cells[i].size ? cells[i] : SLICE("null"));
    }
    buffer_append_byte(out, '}');
}
