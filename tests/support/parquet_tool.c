/* Parquet's reader and writer alone, so that tests can put them beside other programs'.
 *
 *   parquet_tool read FILE [COLUMN...]              prints JSON Lines
 *   parquet_tool write NAME:KIND:PRECISION:SCALE... turns lines of JSON arrays into a file
 *
 * KIND is a number of enum type_kind. */
#include <stdio.h>
#include <stdlib.h>

#include "schemas/json/json_read.h"
#include "schemas/parquet/reader.h"
#include "schemas/parquet/writer.h"

static int report(const struct error *err)
{
    fprintf(stderr, "%s [%s]\n", err->message, err->code);
    return 1;
}

static int read_file(const char *path, char **picked, size_t count)
{
    struct error err;
    struct parquet_reader *reader = parquet_reader_open(path, &err);
    if (!reader)
        return report(&err);
    struct slice *names = memory_zeroed(count, sizeof *names);
    for (size_t i = 0; i < count; i++)
        names[i] = slice_of(picked[i]);
    if (count)
        parquet_reader_pick(reader, names, count);
    int status = 0;
    struct parquet_row row;
    for (enum parquet_step step; (step = parquet_reader_next(reader, &row, &err)) != PARQUET_END;) {
        if (step != PARQUET_ROW)
            status = report(&err);
        if (step == PARQUET_FAILED)
            break;
        fwrite(row.text.data, 1, row.text.size, stdout);
        putchar('\n');
    }
    free(names);
    parquet_reader_free(reader);
    return status;
}

static struct typed_column read_column(char *text)
{
    char *at = strchrnul(text, ':');
    struct slice name = {text, (size_t)(at - text)};
    int16_t numbers[3] = {0};
    for (size_t i = 0; i < ARRAY_COUNT(numbers) && *at; i++)
        numbers[i] = (int16_t)strtol(at + 1, &at, 10);
    return (struct typed_column){name, {(enum type_kind)numbers[0], numbers[1], numbers[2]}};
}

static void flush(struct buffer *out)
{
    if (out->size)
        fwrite(out->data, 1, out->size, stdout);
    out->size = 0;
}

static int write_file(char **described, size_t count)
{
    struct typed_column *columns = memory_zeroed(count, sizeof *columns);
    struct slice *cells = memory_zeroed(count, sizeof *cells);
    for (size_t i = 0; i < count; i++)
        columns[i] = read_column(described[i]);
    struct parquet_writer *writer = parquet_writer_new(columns, count, PARQUET_FIT_VALUE);
    struct buffer out = {0};
    struct error err;
    int status = 0;
    char *line = NULL;
    for (size_t room = 0; getline(&line, &room, stdin) > 0; flush(&out)) {
        struct json_items items = json_items_of((struct slice){line, strcspn(line, "\n")});
        struct slice name;
        for (size_t i = 0; i < count; i++)
            if (!json_items_next(&items, &name, &cells[i]))
                cells[i] = NO_SLICE;
        if (!parquet_writer_add(writer, cells, &out, &err))
            status = report(&err);
    }
    parquet_writer_note(writer, SLICE("written.by"), SLICE("parquet_tool"));
    parquet_writer_finish(writer, &out);
    flush(&out);
    parquet_writer_free(writer);
    buffer_free(&out);
    free(line);
    free(cells);
    free(columns);
    return status;
}

int main(int count, char **arguments)
{
    if (count >= 3 && strcmp(arguments[1], "read") == 0)
        return read_file(arguments[2], arguments + 3, (size_t)count - 3);
    if (count >= 3 && strcmp(arguments[1], "write") == 0)
        return write_file(arguments + 2, (size_t)count - 2);
    return 2;
}
