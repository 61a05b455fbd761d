#include "processor/cli/status_schema.h"

#include "processor/cli/printer.h"
#include "processor/language/spelling.h"
#include "schemas/json/json_write.h"

#define CHANGES_SHOWN_MAX 10

static const char *const column_names[] = {"id", "name", "type", "dropped", "former_names"};
static const char *const change_names[] = {"id", "column", "change", "type", "was"};

static struct slice cell_of_type(struct arena *arena, struct type type)
{
    if (type.kind == TYPE_UNKNOWN)
        return NO_SLICE;
    struct buffer text = {0};
    spell_type(&text, type);
    struct slice cell = cell_of_text(arena, buffer_text(&text));
    buffer_free(&text);
    return cell;
}

static struct slice cell_of_former_names(struct arena *arena, const struct schema_column *column)
{
    struct buffer json = {0};
    buffer_append_byte(&json, '[');
    for (size_t i = 0; i < column->former_names.count; i++) {
        buffer_append(&json, i ? SLICE(",") : NO_SLICE);
        json_write_string(&json, column->former_names.items[i]);
    }
    buffer_append_byte(&json, ']');
    return cell_of_buffer(arena, &json);
}

struct slice status_columns_cell(const struct table_schema *schema, struct arena *arena)
{
    struct buffer json = {0};
    buffer_append_byte(&json, '[');
    for (size_t i = 0; i < schema->columns.count; i++) {
        const struct schema_column *column = &schema->columns.items[i];
        const struct slice cells[] = {
            cell_of_number(arena, column->id), cell_of_text(arena, column->name.data),
            cell_of_type(arena, column->type), column->dropped ? SLICE("true") : SLICE("false"),
            cell_of_former_names(arena, column)};
        buffer_append(&json, i ? SLICE(",") : NO_SLICE);
        cells_write_object(&json, column_names, cells, ARRAY_COUNT(cells));
    }
    buffer_append_byte(&json, ']');
    return cell_of_buffer(arena, &json);
}

static void fill_change(const struct schema_change *change, struct arena *arena,
                        struct slice *cells)
{
    *cells++ = cell_of_number(arena, change->id);
    *cells++ = cell_of_text(arena, change->name.data);
    *cells++ = cell_of_text(arena, schema_change_words[change->kind]);
    *cells++ = cell_of_type(arena, change->type);
    *cells = change->kind == COLUMN_RENAMED ? cell_of_text(arena, change->old_name.data)
                                            : cell_of_type(arena, change->old_type);
}

struct slice status_changes_cell(const struct table_schema *schema, struct arena *arena)
{
    struct buffer json = {0};
    buffer_append_byte(&json, '[');
    for (size_t i = 0; i < schema->changes.count; i++) {
        struct slice cells[ARRAY_COUNT(change_names)];
        fill_change(&schema->changes.items[i], arena, cells);
        buffer_append(&json, i ? SLICE(",") : NO_SLICE);
        cells_write_object(&json, change_names, cells, ARRAY_COUNT(cells));
    }
    buffer_append_byte(&json, ']');
    return cell_of_buffer(arena, &json);
}

void status_print_changes(FILE *out, const struct table_schema *schema, struct arena *arena)
{
    size_t count = schema->changes.count;
    if (count == 0)
        return;
    struct printer *printer = printer_new(out, OUTPUT_TABLE);
    printer_add_names(printer, change_names, ARRAY_COUNT(change_names));
    for (size_t i = count - MIN(count, CHANGES_SHOWN_MAX); i < count; i++) {
        struct slice cells[ARRAY_COUNT(change_names)];
        fill_change(&schema->changes.items[i], arena, cells);
        printer_row(printer, cells);
    }
    fputc('\n', out);
    printer_close(printer);
}
