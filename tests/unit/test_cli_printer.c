#include "processor/cli/printer.h"
#include "schemas/json/display.h"
#include "tests/unit/checks.h"

/* Prints two columns. The caller frees the text. */
static char *print(enum output_format format, const char *const names[2],
                   const char *const (*rows)[2], size_t count)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    struct printer *printer = printer_new(out, format);
    printer_add_names(printer, names, 2);
    for (size_t i = 0; i < count; i++)
        assert_true(
            printer_row(printer, (struct slice[]){slice_of(rows[i][0]), slice_of(rows[i][1])}));
    printer_close(printer);
    fclose(out);
    return text;
}

static void check_printed(char *got, const char *want)
{
    assert_string_equal(got, want);
    free(got);
}

static void test_json_lines_copy_each_value(void **state)
{
    (void)state;
    static const char *const names[] = {"n", "a\"b"};
    static const char *const rows[][2] = {{"1.50", "\"\\u0041\""}, {"", "{\"x\":[1]}"}};
    check_printed(print(OUTPUT_JSONL, names, rows, 2),
                  "{\"n\":1.50,\"a\\\"b\":\"\\u0041\"}\n{\"n\":null,\"a\\\"b\":{\"x\":[1]}}\n");
    check_printed(print(OUTPUT_JSONL, names, rows, 0), "");
}

static void test_csv_quotes_and_defuses(void **state)
{
    (void)state;
    static const char *const names[] = {"=n", "a,b"};
    static const char *const cases[][3] = {
        {"-1.50", "\"-1.50\"", "-1.50,'-1.50"},
        {"", "\"\"", ",\"\""},
        {"null", "true", ",true"},
        {"\"say \\\"hi\\\"\"", "\"a\\nb\"", "\"say \"\"hi\"\"\",\"a\nb\""},
        {"\"\\u003dSUM(1,2)\"", "\" @x\"", "\"'=SUM(1,2)\",\"' @x\""},
        {"\"\\t1\"", "\"a;=1\"", "\"'\t1\",\"a;=1\""},
        {"[1,2]", "\"a=b\"", "\"[1,2]\",a=b"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        const char *const rows[][2] = {{cases[i][0], cases[i][1]}};
        char *want = memory_format("'=n,\"a,b\"\r\n%s\r\n", cases[i][2]);
        check_printed(print(OUTPUT_CSV, names, rows, 1), want);
        free(want);
    }
}

static void test_a_table_is_aligned_by_display_width(void **state)
{
    (void)state;
    static const char *const names[] = {"city", "n"};
    static const char *const rows[][2] = {
        {"\"東京都\"", "7"}, {"\"Zoe\\u0308\"", ""}, {"\"a\\nb\"", "12345"}};
    check_printed(print(OUTPUT_TABLE, names, rows, 3), "city        n\n"
                                                       "------  -----\n"
                                                       "東京都      7\n"
                                                       "Zoe\xcc\x88      NULL\n"
                                                       "a\\nb    12345\n");
    check_printed(print(OUTPUT_TABLE, names, rows, 0), "city  n\n----  -\n");
}

static void test_rows_after_the_sample_are_whole(void **state)
{
    (void)state;
    enum {
        ROW_COUNT = 1500
    };
    static const char *const names[] = {"a", "b"};
    static const char *rows[ROW_COUNT][2];
    for (size_t i = 0; i < ROW_COUNT; i++) {
        rows[i][0] = i + 1 < ROW_COUNT ? "1" : "123456";
        rows[i][1] = "2";
    }
    char *text = print(OUTPUT_TABLE, names, (const char *const(*)[2])rows, ROW_COUNT);
    assert_string_equal(text + strlen("1  2\n") * (ROW_COUNT + 1), "123456  2\n");
    free(text);
}

static void test_nothing_shown_can_steer_a_terminal(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"\033[2J\r\t", "\\u001b[2J\\r\\t"},
        {"\x7f\xc2\x9b", "\\u007f\\u009b"},
        {"\xe2\x80\xae\xe2\x80\xac", "\\u202e\\u202c"},
        {"\x9b\xe6\x9d", "\\x9b\\xe6\\x9d"},
    };
    struct buffer shown = {0};
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        assert_int_equal(display_text(&shown, slice_of(cases[i][0])), strlen(cases[i][1]));
        check_written(cases[i][1], &shown, cases[i][1]);
    }
    buffer_free(&shown);
}

static void test_a_failed_output_ends_the_rows(void **state)
{
    (void)state;
    FILE *out = fopen("/dev/full", "we");
    struct printer *printer = printer_new(out, OUTPUT_JSONL);
    printer_add_column(printer, SLICE("n"));
    size_t count = 0;
    while (count < MIB && printer_row(printer, &SLICE("1")))
        count++;
    assert_true(count < MIB);
    printer_close(printer);
    fclose(out);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_json_lines_copy_each_value),
        cmocka_unit_test(test_csv_quotes_and_defuses),
        cmocka_unit_test(test_a_table_is_aligned_by_display_width),
        cmocka_unit_test(test_rows_after_the_sample_are_whole),
        cmocka_unit_test(test_nothing_shown_can_steer_a_terminal),
        cmocka_unit_test(test_a_failed_output_ends_the_rows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
