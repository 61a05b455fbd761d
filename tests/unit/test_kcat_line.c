#include <inttypes.h>

#include "connectors/files/kcat_line.h"
#include "tests/unit/checks.h"

/* As kcat 1.7.1 prints it. */
#define START                                                                                      \
    "{\"topic\":\"k\",\"partition\":0,\"offset\":3,\"tstype\":\"create\",\"ts\":1798183202085,"    \
    "\"broker\":1,"

static void describe_bytes(struct buffer *out, struct slice bytes)
{
    buffer_format(out, bytes.data ? " <%.*s>" : " null%.*s", SLICE_ARGS(bytes));
}

static void test_kcat_lines_give_their_records(void **state)
{
    (void)state;
    static const struct {
        const char *line, *want; /* The time, key, value and headers. */
    } cases[] = {
        {START "\"headers\":[\"op\",\"u\",\"none\",null,\"e\",\"\"],\"key\":\"{\\\"id\\\":1}\","
               "\"payload\":\"{\\\"n\\\":\\\"Zürich \\\\\\\" /\\\"}\"}",
         "1798183202085 <{\"id\":1}> <{\"n\":\"Zürich \\\" /\"}> <op> <u> <none> null <e> <>"},
        {START "\"key\":\"k\\n\",\"payload\":null}", "1798183202085 <k\n> null"},
        {START "\"key\":null,\"payload\":\"\"}", "1798183202085 null <>"},
        {START "\"key\":{\"id\":1},\"value_schema_id\":7,\"payload\":{\"id\":1}}",
         "1798183202085 <{\"id\":1}> <{\"id\":1}>"},
        {START "\"headers\":[\"trace\",\"\\u0001\xff\xfe\"],\"key\":\"\x80\",\"payload\":\"é\"}",
         "1798183202085 <\x80> <é> <trace> <\x01\xff\xfe>"},
        {START "\"headers\":{\"op\":\"u\"},\"key\":null,\"payload\":null}",
         "1798183202085 null null <op> <u>"},
        {"{ \"key\": null, \"offset\": 0, \"partition\": 0, \"payload\": \"x\", \"topic\": \"k\", "
         "\"ts\": -1 }",
         "-9223372036854775808 null <x>"},
    };
    struct kcat_reader reader = {0};
    struct buffer got = {0};
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct record record = {0};
        if (!kcat_reader_read(&reader, slice_of(cases[i].line), &record))
            fail_msg("%s was not recognised", cases[i].line);
        buffer_format(&got, "%" PRId64, record.timestamp_ms);
        describe_bytes(&got, record.key);
        describe_bytes(&got, record.value);
        struct header header;
        for (size_t j = 0;
             record.headers.get && record.headers.get(record.headers.handle, j, &header); j++) {
            if (slice_equal(header.name, KCAT_TOPIC_HEADER))
                break;
            describe_bytes(&got, header.name);
            describe_bytes(&got, header.value);
        }
        check_written(cases[i].line, &got, cases[i].want);
        assert_true(slice_equal(record_header(&record, KCAT_TOPIC_HEADER), SLICE("k")));
    }
    buffer_free(&got);
    kcat_reader_free(&reader);
}

static void test_a_row_that_resembles_one_is_left_alone(void **state)
{
    (void)state;
    static const char *const lines[] = {
        START "\"key\":null,\"payload\":\"x\",\"id\":1}",
        START "\"key\":null,\"payload\":null,\"payload_error\":\"not Avro\"}",
        START "\"key\":null,\"payload\":\"x\",\"key\":null}",
        START "\"payload\":{\"key\":1}}",
        START "\"key\":null,\"payload\":\"x\"",
        "{\"topic\":\"k\",\"partition\":0,\"offset\":0,\"ts\":\"noon\",\"key\":1,\"payload\":1}",
    };
    struct kcat_reader reader = {0};
    struct record record = {0};
    for (size_t i = 0; i < ARRAY_COUNT(lines); i++)
        if (kcat_reader_read(&reader, slice_of(lines[i]), &record))
            fail_msg("%s was recognised", lines[i]);
    assert_null(record.value.data);
    kcat_reader_free(&reader);
}

static void test_ordinary_lines_are_not_parsed(void **state)
{
    (void)state;
    static const char *const lines[] = {
        "{",
        "{\"",
        "junk",
        "{\"before\":null,\"after\":{}}",
        "{\"key\":1,\"ts\":2,\"topic\":\"a\"}",
    };
    struct kcat_reader reader = {0};
    struct record record = {0};
    for (size_t i = 0; i < ARRAY_COUNT(lines); i++)
        assert_false(kcat_reader_read(&reader, slice_of(lines[i]), &record));
    assert_int_equal(reader.document.capacity, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_kcat_lines_give_their_records),
        cmocka_unit_test(test_a_row_that_resembles_one_is_left_alone),
        cmocka_unit_test(test_ordinary_lines_are_not_parsed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
