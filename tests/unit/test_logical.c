/* The C library is the oracle for the calendar, and OpenSSL for wide integers. */
#include <inttypes.h>
#include <openssl/bn.h>
#include <time.h>

#include "schemas/types/logical.h"
#include "tests/unit/backticks.h"
#include "tests/unit/checks.h"

#define DEBEZIUM(name) "{`name`:`io.debezium." name "`}"
#define DECIMAL(scale)                                                                             \
    "{`name`:`org.apache.kafka.connect.data.Decimal`,`parameters`:{`scale`:`" scale "`}}"
#define BITS(length) "{`name`:`io.debezium.data.Bits`,`parameters`:{`length`:`" length "`}}"
#define AVRO(name) "{`logicalType`:`" name "`}"
#define FIXED(name, size) "{`logicalType`:`" name "`,`size`:" #size "}"
#define PLACEHOLDER "`__debezium_unavailable_value`"
#define PLACEHOLDER_BYTES "`X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==`"

/* `want` is NULL for a refusal. */
struct example {
    const char *schema;
    enum carrier carrier;
    const char *text, *want;
};

static bool recognise(const char *schema, enum carrier carrier, bool avro, struct logical *logical)
{
    struct buffer text = {0};
    struct error err;
    struct document *node = document_parse(set_json(&text, schema), &err);
    assert_non_null(node);
    bool known = (avro ? logical_of_avro : logical_of_connect)(node, carrier, logical, &err);
    document_free(node);
    buffer_free(&text);
    return known;
}

static void check_examples(bool avro, const struct example *examples, size_t count)
{
    struct buffer text = {0}, got = {0};
    for (const struct example *at = examples; at < examples + count; at++) {
        struct logical logical;
        bool written = recognise(at->schema, at->carrier, avro, &logical) &&
                       logical_write_json(&got, &logical, set_json(&text, at->text));
        check_bytes(at->text, buffer_slice(&got), set_json(&text, at->want ? at->want : ""));
        assert_int_equal(written, at->want != NULL);
        got.size = 0;
    }
    buffer_free(&text);
    buffer_free(&got);
}

static void test_connects_logical_types(void **state)
{
    (void)state;
    /* clang-format off */
    static const struct example examples[] = {
        {DECIMAL("2"), CARRIER_BYTES, "`AxY=`", "7.90"},
        {DECIMAL("2"), CARRIER_BYTES, "`\\/2o=`", "-1.50"},
        {DECIMAL("5"), CARRIER_BYTES, "`AQ==`", "0.00001"},
        {DECIMAL("-2"), CARRIER_BYTES, "`AQ==`", "100"},
        {DECIMAL("-2"), CARRIER_BYTES, "`AA==`", "0"},
        {DECIMAL("3"), CARRIER_BYTES, "123456789876543212345678987654321.11", "123456789876543212345678987654321.110"},
        {DECIMAL("1"), CARRIER_BYTES, "1.25", "1.25"},
        {DECIMAL("2"), CARRIER_BYTES, "`7.90`", "7.90"},
        {DECIMAL("2"), CARRIER_BYTES, "`NAN`", "`NaN`"},
        {DECIMAL("2"), CARRIER_BYTES, PLACEHOLDER_BYTES, PLACEHOLDER_BYTES},
        {DECIMAL("2"), CARRIER_BYTES, "null", "null"},
        {DECIMAL("2"), CARRIER_BYTES, "``", NULL},
        {DECIMAL("2"), CARRIER_BYTES, "`AxY`", NULL},
        {DECIMAL("2"), CARRIER_BYTES, "1e999999999", NULL},
        {DECIMAL("2000000000"), CARRIER_BYTES, "`AQ==`", NULL},
        {DECIMAL("two"), CARRIER_BYTES, "`AQ==`", NULL},
        {DEBEZIUM("data.VariableScaleDecimal"), CARRIER_STRUCT, "{`scale`:2,`value`:`ZA==`}", "1.00"},
        {DEBEZIUM("data.VariableScaleDecimal"), CARRIER_STRUCT, "{`value`:`ZA==`, `scale`:0}", "100"},
        {DEBEZIUM("data.VariableScaleDecimal"), CARRIER_STRUCT, "{`scale`:2147483647,`value`:`ZA==`}", NULL},
        {DEBEZIUM("data.VariableScaleDecimal"), CARRIER_STRUCT, "{`scale`:1}", NULL},
        {DEBEZIUM("time.Date"), CARRIER_INT32, "-719529", "`-0001-12-31`"},
        {DEBEZIUM("time.Date"), CARRIER_INT32, "2932897", "`+10000-01-01`"},
        {DEBEZIUM("time.Date"), CARRIER_INT32, "2146033979", "`infinity`"},
        {DEBEZIUM("time.Date"), CARRIER_INT32, "-2147472691", "`-infinity`"},
        {DEBEZIUM("time.Date"), CARRIER_INT32, "2147483648", NULL},
        {DEBEZIUM("time.Date"), CARRIER_INT32, "`soon`", NULL},
        {DEBEZIUM("time.Date"), CARRIER_STRING, "`soon`", "`soon`"},
        {DEBEZIUM("time.Time"), CARRIER_INT32, "86400000", "`24:00:00.000000`"},
        {DEBEZIUM("time.MicroTime"), CARRIER_INT64, "3020399000000", "`838:59:59.000000`"},
        {DEBEZIUM("time.MicroTime"), CARRIER_INT64, "-1", "`-00:00:00.000001`"},
        {DEBEZIUM("time.NanoTime"), CARRIER_INT64, "1", "`00:00:00.000000001`"},
        {DEBEZIUM("time.Timestamp"), CARRIER_INT64, "1000000", "`1970-01-01T00:16:40.000000`"},
        {DEBEZIUM("time.MicroTimestamp"), CARRIER_INT64, "1000000", "`1970-01-01T00:00:01.000000`"},
        {DEBEZIUM("time.MicroTimestamp"), CARRIER_INT64, "1690366967048491", "`2023-07-26T10:22:47.048491`"},
        {DEBEZIUM("time.MicroTimestamp"), CARRIER_INT64, "9223372036825200000", "`infinity`"},
        {DEBEZIUM("time.Timestamp"), CARRIER_INT64, "-9223372036832400000", "`-infinity`"},
        {DEBEZIUM("time.NanoTimestamp"), CARRIER_INT64, "9223372036854775807", "`infinity`"},
        {DEBEZIUM("time.ZonedTimestamp"), CARRIER_STRING, "`2026-03-01T00:30:00.12+01:00`", "`2026-02-28T23:30:00.120000Z`"},
        {DEBEZIUM("time.ZonedTimestamp"), CARRIER_STRING, "`+12026-03-01T00:00:00Z`", "`+12026-03-01T00:00:00.000000Z`"},
        {DEBEZIUM("time.ZonedTimestamp"), CARRIER_STRING, "`-infinity`", "`-infinity`"},
        {DEBEZIUM("time.ZonedTimestamp"), CARRIER_STRING, PLACEHOLDER, PLACEHOLDER},
        {DEBEZIUM("time.ZonedTimestamp"), CARRIER_STRING, "`soon`", NULL},
        {DEBEZIUM("time.ZonedTime"), CARRIER_STRING, "`01:00:00.5+02:00`", "`23:00:00.500000Z`"},
        {DEBEZIUM("time.IsoDate"), CARRIER_STRING, "`2019-07-09Z`", "`2019-07-09`"},
        {DEBEZIUM("time.IsoTime"), CARRIER_STRING, "`02:28:57.123Z`", "`02:28:57.123000`"},
        {DEBEZIUM("time.IsoTimestamp"), CARRIER_STRING, "`2019-07-09T02:28:57Z`", "`2019-07-09T02:28:57.000000`"},
        {DEBEZIUM("time.StructuredDate"), CARRIER_STRUCT, "{`year`:2026,`month`:3,`day`:1,`specialValue`:null}", "`2026-03-01`"},
        {DEBEZIUM("time.StructuredDate"), CARRIER_STRUCT, "{`year`:null,`specialValue`:`POSITIVE_INFINITY`}", "`infinity`"},
        {DEBEZIUM("time.StructuredDate"), CARRIER_STRUCT, "{`year`:0,`month`:0,`day`:0}", "null"},
        {DEBEZIUM("time.StructuredTime"), CARRIER_STRUCT, "{`hour`:1,`minute`:2,`second`:3,`picoseconds`:4000}", "`01:02:03.000000004`"},
        {DEBEZIUM("time.StructuredZonedTimestamp"), CARRIER_STRUCT,
         "{`year`:2026,`month`:3,`day`:1,`hour`:0,`minute`:0,`second`:0,`nanos`:5000,`offsetSeconds`:-3600}", "`2026-03-01T01:00:00.000005Z`"},
        {DEBEZIUM("time.MicroDuration"), CARRIER_INT64, "86400000000", "86400000000"},
        {DEBEZIUM("data.Json"), CARRIER_STRING, "`{ }`", "`{ }`"},
        {DEBEZIUM("data.geometry.Point"), CARRIER_STRUCT, "{`x`:1.0,`wkb`:`AQ==`}", "{`x`:1.0,`wkb`:`AQ==`}"},
        {BITS("12"), CARRIER_BYTES, "`xwc=`", "`011111000111`"},
        {BITS("4"), CARRIER_BYTES, "``", "`0000`"},
        {BITS("2147483647"), CARRIER_BYTES, "`BQ==`", "`101`"},
        {BITS("8"), CARRIER_BYTES, PLACEHOLDER_BYTES, PLACEHOLDER_BYTES},
    };
    /* clang-format on */
    check_examples(false, examples, ARRAY_COUNT(examples));
}

static void test_avros_logical_types(void **state)
{
    (void)state;
    /* clang-format off */
    static const struct example examples[] = {
        {"{`logicalType`:`decimal`,`precision`:4,`scale`:2}", CARRIER_BYTES, "`AxY=`", "7.90"},
        {"{`logicalType`:`decimal`,`precision`:4}", CARRIER_BYTES, "`AxY=`", "790"},
        {"{`logicalType`:`decimal`,`scale`:1e9}", CARRIER_BYTES, "`AxY=`", NULL},
        {AVRO("big-decimal"), CARRIER_BYTES, "`BAMWBA==`", "7.90"},
        {AVRO("big-decimal"), CARRIER_BYTES, "`BwMWBA==`", NULL},
        {FIXED("uuid", 16), CARRIER_BYTES, "`too1pxetNbOvKq5G7bRUWg==`", "`b68a35a7-17ad-35b3-af2a-ae46edb4545a`"},
        {FIXED("duration", 12), CARRIER_BYTES, "`AQAAAAIAAAC8CwAA`", "`P1M2DT3.004S`"},
        {FIXED("duration", 1), CARRIER_BYTES, "`AQ==`", "`AQ==`"},
        {FIXED("uuid", 1), CARRIER_BYTES, "`AQ==`", "`AQ==`"},
        {AVRO("uuid"), CARRIER_BYTES, "`AQ==`", "`AQ==`"},
        {AVRO("date"), CARRIER_INT32, "20513", "`2026-03-01`"},
        {AVRO("time-millis"), CARRIER_INT32, "1", "`00:00:00.001000`"},
        {AVRO("timestamp-micros"), CARRIER_INT64, "1", "`1970-01-01T00:00:00.000001Z`"},
        {AVRO("local-timestamp-nanos"), CARRIER_INT64, "1", "`1970-01-01T00:00:00.000000001`"},
        {AVRO("timestamp-micros"), CARRIER_INT32, "1", "1"},
        {AVRO("other"), CARRIER_INT64, "1", "1"},
        {"`long`", CARRIER_INT64, "1", "1"},
        {"{`connect.name`:`org.apache.kafka.connect.data.Timestamp`,`logicalType`:`timestamp-millis`}",
         CARRIER_INT64, "1", "`1970-01-01T00:00:00.001000`"},
    };
    /* clang-format on */
    check_examples(true, examples, ARRAY_COUNT(examples));
    struct logical logical;
    assert_true(recognise("{`connect.type`:`int16`}", CARRIER_INT32, true, &logical));
    assert_true(type_equal(logical.type, (struct type){TYPE_INTEGER, 16, 0}));
}

static void test_timestamps_agree_with_the_c_library_and_come_back(void **state)
{
    (void)state;
    const struct logical millis = {.kind = LOGICAL_COUNT, .type = {TYPE_TIMESTAMP, 3, 0}};
    struct buffer got = {0}, want = {0};
    uint64_t seed = 1;
    for (int i = 0; i < 20000; i++) {
        draw(&seed, 2);
        int64_t count = (int64_t)seed >> draw(&seed, 32);
        int64_t rest = (count % 1000 + 1000) % 1000, back;
        time_t seconds = (count - rest) / 1000;
        struct tm time;
        assert_non_null(gmtime_r(&seconds, &time));
        int year = time.tm_year + 1900;
        want.size = 0;
        buffer_format(&want, "\"%s%04d-%02d-%02dT%02d:%02d:%02d.%03" PRId64 "000\"",
                      year < 0      ? "-"
                      : year > 9999 ? "+"
                                    : "",
                      abs(year), time.tm_mon + 1, time.tm_mday, time.tm_hour, time.tm_min,
                      time.tm_sec, rest);
        logical_write_integer(&got, &millis, count);
        check_written("timestamp", &got, buffer_text(&want));
        assert_true(logical_read_count(buffer_slice(&want), millis.type, &back));
        assert_int_equal(back, count);
    }
    buffer_free(&got);
    buffer_free(&want);
}

static void write_by_openssl(struct buffer *out, const unsigned char *bytes, int size)
{
    BIGNUM *number = BN_bin2bn(bytes, size, NULL), *range = BN_new();
    if (bytes[0] & 0x80) {
        BN_set_bit(range, size * 8);
        BN_sub(number, number, range);
    }
    char *digits = BN_bn2dec(number);
    buffer_set(out, slice_of(digits));
    OPENSSL_free(digits);
    BN_free(number);
    BN_free(range);
}

static void test_decimals_agree_with_openssl_and_come_back(void **state)
{
    (void)state;
    static const unsigned char edges[] = {0x00, 0xff, 0x80, 0x7f};
    static unsigned char bytes[DECIMAL_BYTES_MAX + 1];
    struct buffer got = {0}, want = {0};
    uint64_t seed = 2;
    for (int i = 0; i < 5000; i++) {
        size_t size = i < 2 ? DECIMAL_BYTES_MAX : 1 + draw(&seed, 40);
        for (size_t at = 0; at < size; at++)
            bytes[at] = i % 2 ? edges[draw(&seed, 2 + i % 3)] : (unsigned char)draw(&seed, 256);
        struct slice shortest = {(char *)bytes, size};
        write_by_openssl(&want, bytes, (int)size);
        assert_true(decimal_write_bytes(&got, shortest, 0));
        check_written("digits", &got, buffer_text(&want));

        int scale = (int)draw(&seed, 60) - 10;
        want.size = 0;
        assert_true(decimal_write_bytes(&want, shortest, scale));
        assert_true(logical_read_decimal(&got, buffer_slice(&want), scale));
        while (shortest.size > 1 && shortest.data[0] == (char)(shortest.data[1] & 0x80 ? 0xff : 0))
            shortest = slice_after(shortest, 1);
        check_bytes("bytes", buffer_slice(&got), shortest);
        got.size = 0;
    }
    assert_false(decimal_write_bytes(&got, (struct slice){(char *)bytes, sizeof bytes}, 0));
    buffer_free(&got);
    buffer_free(&want);
}

static void test_the_way_back_never_rounds(void **state)
{
    (void)state;
    static const struct {
        struct type type;
        const char *text, *want;
    } cases[] = {
        {{TYPE_DATE, 0, 0}, "`1969-12-31`", "-1"},
        {{TYPE_DATE, 0, 0}, "`1969-12-31T01:00:00`", ""},
        {{TYPE_DATE, 0, 0}, "`+9999999-01-01`", ""},
        {{TYPE_TIME, 6, 0}, "`-838:59:59.000001`", "-3020399000001"},
        {{TYPE_TIME, 3, 0}, "`00:00:00.000001`", ""},
        {{TYPE_INSTANT, 6, 0}, "`infinity`", "9223372036825200000"},
        {{TYPE_TIMESTAMP, 9, 0}, "`9999-12-31T00:00:00.000000`", ""},
        {{TYPE_TIMESTAMP, 6, 0}, "5", ""},
        {{TYPE_INTEGER, 64, 0}, "1.2e1", "12"},
        {{TYPE_INTEGER, 64, 0}, "1.2", ""},
    };
    struct buffer text = {0}, got = {0};
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        int64_t count;
        if (logical_read_count(set_json(&text, cases[i].text), cases[i].type, &count))
            buffer_format(&got, "%" PRId64, count);
        check_written(cases[i].text, &got, cases[i].want);
    }
    assert_false(logical_read_decimal(&got, SLICE("1.25"), 1));
    assert_false(logical_read_decimal(&got, SLICE("1e999999"), 0));
    buffer_free(&text);
    buffer_free(&got);
}

static void test_a_document_has_none_of_cjsons_faults(void **state)
{
    (void)state;
    static const char *const refused[] = {"007", "1.", "{} x", "`\\uZZZZ`", "`\xff`", ""};
    struct buffer text = {0};
    struct error err;
    for (size_t i = 0; i < ARRAY_COUNT(refused); i++)
        assert_null(document_parse(set_json(&text, refused[i]), &err));

    struct document *root = document_parse(
        set_json(&text, "{`ID`:1,`id`:2,`id`:`-3`,`s`:`a\\u0000b\\\\u0000`,`n`:[1.5,1e17]}"), &err);
    const struct document *numbers = document_member(root, "n");
    int64_t number;
    assert_true(document_integer(document_member(root, "id"), &number));
    assert_int_equal(number, -3);
    assert_null(document_member(document_member(root, "Id"), "x"));
    assert_string_equal(document_text(document_member(root, "s")).data, "a\ufffdb\\u0000");
    assert_int_equal(document_count(numbers), 2);
    for (const struct document *at = document_first(numbers); at; at = document_next(at))
        assert_false(document_integer(at, &number));
    document_free(root);
    buffer_free(&text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_connects_logical_types),
        cmocka_unit_test(test_avros_logical_types),
        cmocka_unit_test(test_timestamps_agree_with_the_c_library_and_come_back),
        cmocka_unit_test(test_decimals_agree_with_openssl_and_come_back),
        cmocka_unit_test(test_the_way_back_never_rounds),
        cmocka_unit_test(test_a_document_has_none_of_cjsons_faults),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
