#include "schemas/csv/csv_record.h"

#include <stdlib.h>

#include "base/map.h"
#include "base/text.h"
#include "schemas/json/json_read.h"
#include "schemas/json/json_scan.h"
#include "schemas/json/json_write.h"
#include "schemas/record/limits.h"

/* Its value is the width, a letter for each part of the format that is not the usual one, a space,
 * the separator and the header row. The second is there only where columns are added. */
#define LAYOUT_HEADER SLICE("__tideline.csv")
#define ADDED_HEADER SLICE("__tideline.csv.added")
#define BACKSLASH_LETTER "b"
#define NUMBERS_LETTER "n"
#define LABELS_LETTER "l"

/* Nothing in a file tells Windows-1252 from the other code pages, so to read it would be a guess.
 */
#define CODE_PAGE_HINT                                                                             \
    "It may be in another code page. Name that in the source, as in charset = 'WINDOWS-1252'."
#define QUOTE_HINT "A quoted field ends with a quote, and each quote inside it is written twice."

static const struct record_fault not_utf8 = {"not_utf8", "the row is not UTF-8", CODE_PAGE_HINT};
static const struct record_fault too_large = {
    "record_too_large", "the row is above the limit of 16 MiB", "Shorten its longest field."};
static const struct record_fault flaws[] = {
    [CSV_TEXT_AFTER_QUOTE] = {"csv_malformed", "a field goes on after its closing quote",
                              QUOTE_HINT},
    [CSV_UNCLOSED_QUOTE] = {"csv_malformed", "a field's opening quote is not closed", QUOTE_HINT},
};

static struct slice trimmed(struct slice text)
{
    while (text.size && json_is_space(text.data[0]))
        text = slice_after(text, 1);
    while (text.size && json_is_space(text.data[text.size - 1]))
        text.size--;
    return text;
}

static bool refuse_twin(const struct csv_columns *columns, struct slice earlier, struct error *err)
{
    size_t index = 0;
    while (columns->labels.items[index].data != earlier.data)
        index++;
    error_set(err, ERROR_TABLE, "csv_bad_header", "columns %zu and %zu have the same name",
              index + 1, columns->labels.count + 1);
    error_detail(err, "Names ignore letter case.");
    return error_hint(err, "Rename one of them. If this row holds values, put a header above it.");
}

/* `names` has the label of each name so far. */
static bool add_column(struct csv_columns *columns, struct csv_field field, struct map *names,
                       struct error *err)
{
    struct slice name = trimmed(csv_field_text(field, &columns->scratch));
    struct slice label = NO_SLICE;
    if (columns->labels.count == 0 && columns->format.index == CSV_INDEX_LABELS)
        name = CSV_INDEX_NAME;
    if (name.size && names->count == COLUMNS_MAX) {
        error_set(err, ERROR_TABLE, "too_many_columns", "the header has more than %d names",
                  COLUMNS_MAX);
        return error_hint(err, "Export fewer columns.");
    }
    if (name.size) {
        struct buffer *text = &columns->object;
        text->size = 0;
        text_fold(text, name);
        struct map_item *item = map_place(names, buffer_slice(text));
        if (item->value)
            return refuse_twin(columns, (struct slice){item->value, 0}, err);
        text->size = 0;
        json_write_string(text, name);
        buffer_append_byte(text, ':');
        item->value = arena_text(&columns->arena, buffer_slice(text));
        label = (struct slice){item->value, text->size};
    }
    LIST_PUSH(columns->labels, label);
    return true;
}

static bool check_header(struct slice header, struct csv_dialect dialect, struct error *err)
{
    /* A spreadsheet has 16,384 columns, and may write the empty ones. */
    if (header.size > MIB) {
        error_set(err, ERROR_TABLE, "csv_bad_header", "the header is above the limit of 1 MiB");
        return error_hint(err, "Check that the file is CSV, with a line break after each row.");
    }
    if (!json_is_utf8(header)) {
        error_set(err, ERROR_TABLE, not_utf8.code, "the header is not UTF-8");
        return error_hint(err, CODE_PAGE_HINT);
    }
    struct csv_row row = {0};
    csv_scan_row(header, dialect, true, &row);
    if (!row.flaw)
        return true;
    error_set(err, ERROR_TABLE, "csv_bad_header", "in the header, %s", flaws[row.flaw].message);
    return error_hint(err, QUOTE_HINT);
}

bool csv_columns_set(struct csv_columns *columns, struct slice header, struct csv_format format,
                     struct error *err)
{
    if (!check_header(header, format.dialect, err))
        return false;
    arena_reset(&columns->arena);
    columns->labels.count = 0;
    columns->format = format;
    columns->added = NO_SLICE;
    columns->object.size = 0;
    buffer_format(&columns->object, "%zu%s%s%s %c", format.width,
                  format.dialect.backslash ? BACKSLASH_LETTER : "",
                  format.index == CSV_INDEX_NUMBERS ? NUMBERS_LETTER : "",
                  format.index == CSV_INDEX_LABELS ? LABELS_LETTER : "", format.dialect.separator);
    buffer_append(&columns->object, header);
    columns->description = arena_copy(&columns->arena, buffer_slice(&columns->object));
    columns->header = slice_after(columns->description, columns->description.size - header.size);

    struct map names = {0};
    struct csv_field field;
    bool sound = true;
    for (struct slice rest = header; sound && csv_take_field(&rest, format.dialect, &field);)
        sound = add_column(columns, field, &names, err);
    map_free(&names);
    return sound;
}

void csv_columns_write_names(const struct csv_columns *columns, struct buffer *out)
{
    size_t start = out->size;
    buffer_append_byte(out, '{');
    for (size_t i = 0; i < columns->labels.count; i++)
        if (columns->labels.items[i].size)
            buffer_format(out, "%s%.*snull", out->size > start + 1 ? "," : "",
                          SLICE_ARGS(columns->labels.items[i]));
    buffer_append_byte(out, '}');
}

void csv_columns_free(struct csv_columns *columns)
{
    free(columns->labels.items);
    arena_free(&columns->arena);
    buffer_free(&columns->object);
    buffer_free(&columns->scratch);
}

static bool get_header(const void *handle, size_t index, struct header *header)
{
    const struct csv_columns *columns = handle;
    if (index > (columns->added.size > 0))
        return false;
    *header = index ? (struct header){ADDED_HEADER, columns->added}
                    : (struct header){LAYOUT_HEADER, columns->description};
    return true;
}

struct csv_counts {
    size_t count;
    size_t unnamed; /* The number of the first field with a value but no name, or 0. */
    bool filled;
};

static struct csv_counts write_object(struct csv_columns *columns, struct slice row)
{
    struct buffer *out = &columns->object;
    struct csv_counts counted = {0};
    buffer_set(out, SLICE("{"));
    for (struct csv_field field; csv_take_field(&row, columns->format.dialect, &field);
         counted.count++) {
        counted.filled |= field.text.size > 0;
        if (counted.count >= columns->labels.count || !columns->labels.items[counted.count].size) {
            if (counted.count == 0 && columns->format.index == CSV_INDEX_NUMBERS)
                text_take_digits(&field.text);
            counted.unnamed =
                counted.unnamed || !field.text.size ? counted.unnamed : counted.count + 1;
            continue;
        }
        if (out->size > 1)
            buffer_append_byte(out, ',');
        buffer_append(out, columns->labels.items[counted.count]);
        if (field.text.size || field.quoted)
            json_write_string(out, csv_field_text(field, &columns->scratch));
        else
            buffer_append(out, SLICE("null"));
    }
    buffer_append(out, slice_after(columns->added, columns->added.size && out->size == 1));
    buffer_append_byte(out, '}');
    return counted;
}

static const struct record_fault *check_counted(const struct csv_columns *columns,
                                                struct csv_counts counted, struct arena *arena)
{
    if (counted.count == columns->format.width && !counted.unnamed)
        return columns->object.size > RECORD_BYTES_MAX ? &too_large : NULL;
    struct record_fault *fault = arena_alloc(arena, sizeof *fault);
    if (counted.count != columns->format.width)
        *fault = (struct record_fault){
            "csv_ragged_row",
            arena_format(arena, "the row has %zu field%s, where the file's rows have %zu",
                         counted.count, counted.count == 1 ? "" : "s", columns->format.width),
            "Write each field, even an empty one, and quote any that holds a separator or a line "
            "break."};
    else
        *fault = (struct record_fault){
            "csv_unnamed_column",
            arena_format(arena, "column %zu has a value, but no name in the header",
                         counted.unnamed),
            "Name the column or remove it. The names must all be in one row."};
    return fault;
}

bool csv_record_make(struct csv_columns *columns, const struct csv_row *row, struct arena *arena,
                     struct record *record)
{
    /* Files that were joined bring their marks and headers along. */
    struct slice text = row->text;
    text = text_without_mark(text);
    if (slice_equal(text, columns->header))
        return false;
    const struct record_fault *fault = row->text.size > RECORD_BYTES_MAX ? &too_large
                                       : !json_is_utf8(text)             ? &not_utf8
                                       : row->flaw                       ? &flaws[row->flaw]
                                                                         : NULL;
    if (!fault) {
        struct csv_counts counted = write_object(columns, text);
        if (!counted.filled)
            return false;
        fault = check_counted(columns, counted, arena);
    }
    record->value = fault
                        ? (struct slice){row->text.data, MIN(row->text.size, RECORD_BYTES_MAX + 1)}
                        : arena_copy(arena, buffer_slice(&columns->object));
    record->fault = fault;
    record->headers = (struct headers){get_header, columns};
    record->from_csv = true;
    return true;
}

static bool read_description(struct csv_columns *columns, struct slice description)
{
    struct slice rest = description;
    uint64_t width;
    if (!text_to_unsigned(text_take_digits(&rest), &width))
        return false;
    struct csv_format format = {.width = width};
    format.dialect.backslash = text_take_byte(&rest, BACKSLASH_LETTER[0]);
    format.index = text_take_byte(&rest, NUMBERS_LETTER[0])  ? CSV_INDEX_NUMBERS
                   : text_take_byte(&rest, LABELS_LETTER[0]) ? CSV_INDEX_LABELS
                                                             : CSV_INDEX_NONE;
    if (!text_take_byte(&rest, ' ') || !rest.size)
        return false;
    format.dialect.separator = rest.data[0];
    struct error ignored;
    return csv_columns_set(columns, slice_after(rest, 1), format, &ignored);
}

static bool is_object(struct slice value)
{
    struct json_document document = {0};
    struct error ignored;
    bool object = json_parse(&document, value, 0, &ignored) && document.tokens->kind == JSON_OBJECT;
    json_document_free(&document);
    return object;
}

void csv_record_restore(struct record *record, struct arena *arena)
{
    struct slice description = record_header(record, LAYOUT_HEADER);
    record->from_csv = description.data != NULL;
    if (!record->from_csv || !record->value.size || is_object(record->value))
        return;
    struct csv_columns columns = {0};
    struct csv_row row = {0};
    struct record made = {0};
    bool described = read_description(&columns, description);
    columns.added = record_header(record, ADDED_HEADER);
    if (described && csv_scan_row(record->value, columns.format.dialect, true, &row) &&
        !trimmed(slice_after(record->value, row.text.size)).size &&
        csv_record_make(&columns, &row, arena, &made)) {
        record->value = made.value;
        record->fault = made.fault;
    }
    csv_columns_free(&columns);
}
