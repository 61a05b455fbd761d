/* Parquet's reader. An input is a file. Its rows are then written again, and must come back. */
#include <assert.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/disk.h"
#include "schemas/json/json_read.h"
#include "schemas/parquet/reader.h"
#include "schemas/parquet/writer.h"

/* A few bytes can rightly stand for any number of rows. */
#define ROWS_MAX 200
#define TEXT_BYTES_MAX MIB

static int file_of(struct slice bytes)
{
    struct error err;
    int file = memfd_create("parquet", 0);
    bool written = disk_write(file, bytes, "memory", &err);
    assert(written);
    return file;
}

static void check_row(const struct parquet_row *row, size_t count)
{
    struct json_document document = {0};
    struct error err;
    if (json_parse(&document, row->text, 1, &err)) {
        assert(document.count == count + 1 && !document.tokens->spaced);
        for (size_t i = 0; i < count; i++)
            assert(slice_equal(document.tokens[i + 1].text,
                               row->cells[i].size ? row->cells[i] : SLICE("null")));
    } else {
        assert(error_is(&err, "nesting_too_deep")); /* A JSON column's adds to the schema's. */
    }
    json_document_free(&document);
}

static void check_copy(struct slice bytes, struct slice want)
{
    struct error err;
    int file = file_of(bytes);
    struct parquet_reader *reader = parquet_reader_new(file, &err);
    assert(reader);
    for (struct parquet_row row; want.size; want = slice_after(want, row.text.size)) {
        enum parquet_step step = parquet_reader_next(reader, &row, &err);
        if (step == PARQUET_BAD_ROW && error_is(&err, "json_malformed"))
            break; /* Too deep, again. */
        assert(step == PARQUET_ROW && slice_starts_with(want, row.text));
    }
    parquet_reader_free(reader);
    close(file);
}

static void read_rows(struct parquet_reader *reader)
{
    const struct row_types *types = parquet_reader_types(reader);
    struct parquet_writer *writer =
        types->count ? parquet_writer_new(types->columns, types->count, PARQUET_FIT_TEXT) : NULL;
    struct buffer copy = {0}, copied = {0};
    struct parquet_row row;
    struct error err;
    for (size_t count = 0, bytes = 0; count < ROWS_MAX && bytes < TEXT_BYTES_MAX; count++) {
        enum parquet_step step = parquet_reader_next(reader, &row, &err);
        assert(step != PARQUET_FAILED || err.class == ERROR_TABLE);
        assert(step != PARQUET_BAD_ROW || err.class == ERROR_RECORD);
        if (step != PARQUET_ROW && step != PARQUET_BAD_ROW)
            break;
        check_row(&row, types->count);
        bytes += row.text.size;
        if (step == PARQUET_BAD_ROW && error_is(&err, "record_too_large"))
            break;
        if (writer && parquet_writer_add(writer, row.cells, &copy, &err))
            buffer_append(&copied, row.text);
    }
    if (writer) {
        parquet_writer_finish(writer, &copy);
        check_copy(buffer_slice(&copy), buffer_slice(&copied));
    }
    parquet_writer_free(writer);
    buffer_free(&copy);
    buffer_free(&copied);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error err;
    int file = file_of((struct slice){(const char *)data, size});
    struct parquet_reader *reader = parquet_reader_new(file, &err);
    if (reader)
        read_rows(reader);
    else
        assert(err.class == ERROR_TABLE);
    parquet_reader_free(reader);
    close(file);
    return 0;
}
