/* CSV's layout, rows and records, and text written as a field. */
#include <assert.h>

#include "schemas/csv/csv_layout.h"
#include "schemas/csv/csv_record.h"
#include "schemas/json/json_read.h"

static void check_written_text(struct slice text)
{
    struct buffer line = {0}, scratch = {0};
    csv_write_text(&line, text);
    struct csv_row row = {0};
    struct csv_field field = {0};
    bool read =
        csv_scan_row(buffer_slice(&line), (struct csv_dialect){.separator = ','}, true, &row) &&
        csv_take_field(&row.text, (struct csv_dialect){.separator = ','}, &field);
    assert(read && !row.flaw && !row.text.data);
    assert(slice_equal(csv_field_text(field, &scratch), text));
    buffer_free(&line);
    buffer_free(&scratch);
}

/* A record is an object of strings and nulls, or else the row itself. */
static void check_record(const struct record *record, const struct csv_row *row,
                         struct arena *arena)
{
    struct json_document document = {0};
    struct error err;
    if (record->fault) {
        assert(slice_equal(record->value, row->text));
    } else {
        bool valid = json_parse(&document, record->value, 1, &err);
        assert(valid);
        for (size_t i = 1; i < document.count; i++)
            assert(document.tokens[i].kind == JSON_STRING || document.tokens[i].kind == JSON_NULL);
    }
    struct record letter = {.value = record->value, .headers = record->headers};
    csv_record_restore(&letter, arena);
    assert(letter.from_csv && slice_equal(letter.value, record->value));
    json_document_free(&document);
}

static void check_rows(struct csv_columns *columns, struct slice rest)
{
    struct arena arena = {0};
    while (rest.size) {
        struct csv_row row = {0};
        struct record record = {0};
        bool ended = csv_scan_row(rest, columns->format.dialect, true, &row);
        rest = slice_after(rest, row.text.size);
        assert(ended && (!rest.size || csv_break_size(rest)));
        rest = slice_after(rest, csv_break_size(rest));
        if (csv_record_make(columns, &row, &arena, &record))
            check_record(&record, &row, &arena);
    }
    arena_free(&arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct slice input = {(const char *)data, size};
    check_written_text(input);
    struct csv_layout layout;
    struct csv_columns columns = {0};
    struct error err;
    bool found = csv_find_layout(input, 0, CSV_ALL, &layout);
    assert(found);
    struct csv_format format = {{layout.separator, size % 2}, layout.width, layout.index};
    if (layout.header.size && csv_columns_set(&columns, layout.header, format, &err))
        check_rows(&columns, slice_after(input, (size_t)(layout.header.data - input.data)));
    csv_columns_free(&columns);
    return 0;
}
