/* Parquet's writer against our reader. tests/integration/test_parquet.py has other programs. */
#include "schemas/parquet/reader.h"
#include "schemas/parquet/runs.h"
#include "schemas/parquet/writer.h"
#include "schemas/record/limits.h"
#include "tests/unit/scratch_folder.h"

#define PATH "rows.parquet"

static void finish(struct parquet_writer *writer, struct buffer *out)
{
    parquet_writer_finish(writer, out);
    parquet_writer_free(writer);
    put_file(PATH, O_TRUNC, buffer_slice(out));
}

static struct parquet_reader *open_reader(void)
{
    struct error err;
    struct parquet_reader *reader = parquet_reader_open(PATH, &err);
    if (!reader)
        fail_msg("%s", err.message);
    return reader;
}

static struct parquet_row next_row(struct parquet_reader *reader)
{
    struct error err;
    struct parquet_row row;
    assert_int_equal(parquet_reader_next(reader, &row, &err), PARQUET_ROW);
    return row;
}

static void expect_end(struct parquet_reader *reader)
{
    struct error err;
    struct parquet_row row;
    assert_int_equal(parquet_reader_next(reader, &row, &err), PARQUET_END);
    assert_int_equal(parquet_reader_next(reader, &row, &err), PARQUET_END);
    parquet_reader_free(reader);
}

#define SAME "" /* It comes back as it was written. */
#define UNFIT NULL

static void test_a_cell_comes_back_or_is_refused(void **state)
{
    (void)state;
    static const struct {
        struct type type;
        const char *cell, *want;
    } cases[] = {
        {{TYPE_BOOLEAN, 0, 0}, "true", SAME},
        {{TYPE_BOOLEAN, 0, 0}, "1", UNFIT},
        {{TYPE_INTEGER, 8, 0}, "-128", SAME},
        {{TYPE_INTEGER, 8, 0}, "128", UNFIT},
        {{TYPE_INTEGER, 32, 0}, "1.0e3", "1000"},
        {{TYPE_INTEGER, 0, 0}, "-9223372036854775808", SAME},
        {{TYPE_INTEGER, 64, 0}, "9223372036854775808", UNFIT},
        {{TYPE_INTEGER, 64, 0}, "1.5", UNFIT},
        {{TYPE_INTEGER, 64, 0}, "\"1\"", UNFIT},
        {{TYPE_FLOAT, 32, 0}, "0.1", SAME},
        {{TYPE_FLOAT, 32, 0}, "1e39", UNFIT},
        {{TYPE_FLOAT, 64, 0}, "2.0E-3", "0.002"},
        {{TYPE_FLOAT, 64, 0}, "-0.0", SAME},
        {{TYPE_FLOAT, 64, 0}, "1e-999", UNFIT},
        {{TYPE_FLOAT, 64, 0}, "\"NaN\"", SAME},
        {{TYPE_FLOAT, 32, 0}, "\"-Infinity\"", SAME},
        {{TYPE_FLOAT, 64, 0}, "\"many\"", UNFIT},
        {{TYPE_DECIMAL, 9, 2}, "-9999999.99", SAME},
        {{TYPE_DECIMAL, 12, 2}, "7.9", "7.90"},
        {{TYPE_DECIMAL, 12, 2}, "7.905", UNFIT},
        {{TYPE_DECIMAL, 12, 2}, "10000000000", UNFIT},
        {{TYPE_DECIMAL, 12, 2}, "\"NaN\"", UNFIT},
        {{TYPE_DECIMAL, 38, 1}, "-9999999999999999999999999999999999999.9", SAME},
        {{TYPE_DECIMAL, 38, 3}, "-0.128", SAME},
        {{TYPE_DECIMAL, 38, 0}, "9223372036854775808", SAME},
        {{TYPE_DECIMAL, 38, 3}, "0", "0.000"},
        {{TYPE_DECIMAL, 0, SCALE_VARIABLE}, "1.10", SAME},
        {{TYPE_STRING, 0, 0}, "\"\"", SAME},
        {{TYPE_STRING, 0, 0}, "\"a\\u0000\\\"é\"", SAME},
        {{TYPE_STRING, 0, 0}, "\"\\u0041\"", "\"A\""},
        {{TYPE_STRING, 0, 0}, "[1, 2]", "\"[1,2]\""},
        {{TYPE_BYTES, 0, 0}, "\"AxY=\"", SAME},
        {{TYPE_BYTES, 0, 0}, "\"\"", SAME},
        {{TYPE_BYTES, 0, 0}, "\"A\"", UNFIT},
        {{TYPE_DATE, 0, 0}, "\"-0044-03-15\"", SAME},
        {{TYPE_DATE, 0, 0}, "\"infinity\"", SAME},
        {{TYPE_DATE, 0, 0}, "\"-infinity\"", SAME},
        {{TYPE_TIME, 3, 0}, "\"23:59:59.999999\"", SAME},
        {{TYPE_TIME, 6, 0}, "\"-838:59:59.000000\"", UNFIT},
        {{TYPE_TIMESTAMP, 6, 0}, "\"1969-12-31T23:59:59.999999\"", SAME},
        {{TYPE_TIMESTAMP, 6, 0}, "\"2026-03-01T10:22:47.048491001\"", UNFIT},
        {{TYPE_TIMESTAMP, 6, 0}, "\"2026-03-01T01:00:00+01:00\"", "\"2026-03-01T00:00:00.000000\""},
        {{TYPE_INSTANT, 9, 0}, "\"2026-03-01T10:22:47.048491001Z\"", SAME},
        {{TYPE_INSTANT, 9, 0}, "\"9999-12-31T00:00:00.000000Z\"", UNFIT},
        {{TYPE_INSTANT, 6, 0}, "\"-infinity\"", SAME},
        {{TYPE_UNKNOWN, 0, 0}, "\"\\u0041\"", SAME},
        {{TYPE_NESTED, 0, 0}, "{\"a\":[1.50,null]}", SAME},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct typed_column column = {SLICE("c"), cases[i].type};
        struct slice cell = slice_of(cases[i].cell);
        const char *want = cases[i].want;
        if (parquet_fits(column.type, PARQUET_FIT_VALUE, cell) != (want != UNFIT) ||
            parquet_fits(column.type, PARQUET_FIT_TEXT, cell) != (want && !*want))
            fail_msg("%s: the wrong fit", cases[i].cell);

        struct parquet_writer *writer = parquet_writer_new(&column, 1, PARQUET_FIT_VALUE);
        struct buffer out = {0};
        struct error err;
        assert_true(parquet_writer_add(writer, &SLICE("null"), &out, &err));
        assert_true(parquet_writer_add(writer, &cell, &out, &err) ? want != UNFIT
                                                                  : error_is(&err, "value_unfit"));
        finish(writer, &out);
        buffer_free(&out);

        struct parquet_reader *reader = open_reader();
        assert_true(type_equal(parquet_reader_types(reader)->columns[0].type,
                               parquet_stored_type(column.type)));
        struct parquet_row row = next_row(reader);
        check_bytes("a null", row.text, SLICE("{\"c\":null}"));
        assert_int_equal(row.cells[0].size, 0);
        if (want)
            check_bytes(cases[i].cell, next_row(reader).cells[0], *want ? slice_of(want) : cell);
        expect_end(reader);
    }
}

static const struct typed_column columns[] = {
    {{"id", 2}, {TYPE_INTEGER, 64, 0}},
    {{"ok", 2}, {TYPE_BOOLEAN, 0, 0}},
    {{"text", 4}, {TYPE_STRING, 0, 0}},
};

/* Writes rows whose text has `width` digits, and returns the most that `out` got from one row. */
static size_t write_rows(size_t count, int width, struct buffer *out, struct buffer *lines)
{
    struct parquet_writer *writer = parquet_writer_new(columns, 3, PARQUET_FIT_TEXT);
    struct buffer id = {0}, text = {0};
    struct error err;
    uint64_t seed = 1;
    size_t most = 0;
    for (size_t i = 0; i < count; i++) {
        id.size = text.size = 0;
        buffer_append_decimal(&id, i);
        buffer_format(&text, "\"%0*zu\"", width, draw(&seed, 1000000));
        const char *const truths[] = {"true", "false", "null"};
        struct slice cells[] = {buffer_slice(&id), slice_of(truths[draw(&seed, 3)]),
                                buffer_slice(&text)};
        /* A refused row leaves nothing behind. */
        assert_false(parquet_writer_add(writer, (struct slice[]){cells[0], cells[1], SLICE("7")},
                                        out, &err));
        size_t before = out->size;
        assert_true(parquet_writer_add(writer, cells, out, &err));
        most = MAX(most, out->size - before);
        buffer_format(lines, "{\"id\":%.*s,\"ok\":%.*s,\"text\":%.*s}", SLICE_ARGS(cells[0]),
                      SLICE_ARGS(cells[1]), SLICE_ARGS(cells[2]));
    }
    parquet_writer_note(writer, SLICE("table"), SLICE("orders"));
    finish(writer, out);
    buffer_free(&id);
    buffer_free(&text);
    return most;
}

static void test_rows_cross_pages_and_row_groups(void **state)
{
    (void)state;
    struct buffer out = {0}, want = {0}, got = {0};
    const size_t count = 40000;
    assert_true(write_rows(count, 1000, &out, &want) > 0); /* Groups left before the end. */
    struct parquet_reader *reader = open_reader();
    assert_int_equal(parquet_reader_row_count(reader), count);
    check_bytes("a note", parquet_reader_note(reader, SLICE("table")), SLICE("orders"));
    assert_null(parquet_reader_note(reader, SLICE("other")).data);
    for (size_t i = 0; i < count; i++)
        buffer_append(&got, next_row(reader).text);
    assert_true(slice_equal(buffer_slice(&got), buffer_slice(&want)));
    expect_end(reader);

    reader = open_reader();
    parquet_reader_pick(reader, (struct slice[]){SLICE("other"), SLICE("id")}, 2);
    assert_int_equal(parquet_reader_types(reader)->count, 1);
    check_bytes("picked", next_row(reader).text, SLICE("{\"id\":0}"));
    parquet_reader_free(reader);
    buffer_free(&out);
    buffer_free(&want);
    buffer_free(&got);
}

static void test_a_file_may_have_no_rows(void **state)
{
    (void)state;
    struct buffer out = {0}, lines = {0};
    write_rows(0, 0, &out, &lines);
    expect_end(open_reader());
    buffer_free(&out);
}

/* Returns whether the file was refused. The rows before that, and else all, are those wanted. */
static bool is_refused(struct slice file, struct slice want)
{
    put_file(PATH, O_TRUNC, file);
    struct error err;
    struct parquet_row row;
    struct parquet_reader *reader = parquet_reader_open(PATH, &err);
    enum parquet_step step = PARQUET_FAILED;
    while (reader && (step = parquet_reader_next(reader, &row, &err)) == PARQUET_ROW) {
        assert_true(slice_starts_with(want, row.text));
        want = slice_after(want, row.text.size);
    }
    if (step == PARQUET_END) {
        assert_int_equal(want.size, 0);
        check_bytes("a note", parquet_reader_note(reader, SLICE("table")), SLICE("orders"));
    } else {
        assert_int_equal(err.class, ERROR_TABLE);
        assert_non_null(strstr(err.message, PATH));
        assert_true(!reader || parquet_reader_next(reader, &row, &err) == PARQUET_FAILED);
    }
    parquet_reader_free(reader);
    return step != PARQUET_END;
}

static void test_no_flipped_bit_or_cut_gives_a_wrong_row(void **state)
{
    (void)state;
    struct buffer out = {0}, want = {0};
    write_rows(20, 3, &out, &want);
    assert_false(is_refused(buffer_slice(&out), buffer_slice(&want)));
    for (size_t at = 0; at < out.size; at++) {
        assert_true(is_refused((struct slice){out.data, at}, buffer_slice(&want)));
        for (unsigned bit = 0; bit < 8; bit++) {
            out.data[at] = (char)(out.data[at] ^ 1 << bit);
            is_refused(buffer_slice(&out), buffer_slice(&want));
            out.data[at] = (char)(out.data[at] ^ 1 << bit);
        }
    }
    buffer_free(&out);
    buffer_free(&want);
}

static void test_reading_goes_on_after_a_row_above_the_limit(void **state)
{
    (void)state;
    struct buffer out = {0}, large = {0};
    buffer_format(&large, "\"%0*d\"", (int)RECORD_BYTES_MAX, 0);
    struct parquet_writer *writer = parquet_writer_new(columns, 3, PARQUET_FIT_VALUE);
    struct error err;
    assert_true(parquet_writer_add(
        writer, (struct slice[]){SLICE("1"), NO_SLICE, buffer_slice(&large)}, &out, &err));
    assert_true(
        parquet_writer_add(writer, (struct slice[]){SLICE("2"), NO_SLICE, NO_SLICE}, &out, &err));
    finish(writer, &out);

    struct parquet_reader *reader = open_reader();
    struct parquet_row row;
    assert_int_equal(parquet_reader_next(reader, &row, &err), PARQUET_BAD_ROW);
    assert_string_equal(err.code, "record_too_large");
    check_bytes("the bad row", row.text, SLICE("{\"id\":1,\"ok\":null,\"text\":null}"));
    check_bytes("the next", next_row(reader).cells[0], SLICE("2"));
    expect_end(reader);
    buffer_free(&out);
    buffer_free(&large);
}

static void test_runs_end_where_their_bytes_do(void **state)
{
    (void)state;
    /* 5 twice; the specification's 0 to 7; a run of eight that is cut after 1 and 2. */
    struct runs runs = {.in.rest = SLICE("\x04\x05\x03\x88\xc6\xfa\x03\x11"), .width = 3};
    struct buffer got = {0};
    for (uint32_t number; runs_take(&runs, &number);)
        buffer_append_decimal(&got, number);
    check_written("runs", &got, "550123456712");
    buffer_free(&got);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(test_a_cell_comes_back_or_is_refused),
        SCRATCH_TEST(test_rows_cross_pages_and_row_groups),
        SCRATCH_TEST(test_a_file_may_have_no_rows),
        SCRATCH_TEST(test_no_flipped_bit_or_cut_gives_a_wrong_row),
        SCRATCH_TEST(test_reading_goes_on_after_a_row_above_the_limit),
        cmocka_unit_test(test_runs_end_where_their_bytes_do),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
