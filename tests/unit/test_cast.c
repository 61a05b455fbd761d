#include "schemas/cast/cast.h"
#include "tests/unit/backticks.h"
#include "tests/unit/checks.h"

/* clang-format off */
#define BOOLEAN {TYPE_BOOLEAN, 0, 0}
#define INTEGER(bits) {TYPE_INTEGER, bits, 0}
#define FLOAT(bits) {TYPE_FLOAT, bits, 0}
#define DECIMAL(precision, scale) {TYPE_DECIMAL, precision, scale}
#define OF(kind) {TYPE_##kind, 0, 0}
#define TIME(digits) {TYPE_TIME, digits, 0}
#define TIMESTAMP(digits) {TYPE_TIMESTAMP, digits, 0}
#define INSTANT {TYPE_INSTANT, 6, 0}
/* clang-format on */

#define AMBIGUOUS "value_ambiguous"
#define MISTYPED "value_mistyped"
#define RANGE "value_out_of_range"

/* A refusal is its code. */
struct example {
    struct type type;
    const char *text, *want;
};

static void check_examples(enum cast_origin origin, enum date_order order,
                           const struct example *examples, size_t count)
{
    struct buffer text = {0}, want = {0}, got = {0};
    for (size_t i = 0; i < count; i++) {
        struct typed_column column = {SLICE("c"), examples[i].type};
        struct cast_rules rules = {origin, order};
        struct error err;
        set_json(&text, examples[i].text);
        set_json(&want, examples[i].want);
        if (cast_value(&got, buffer_slice(&text), &column, rules, &err)) {
            check_written(examples[i].text, &got, buffer_text(&want));
            assert_true(cast_value(&got, buffer_slice(&want), &column, rules, &err));
            check_written("a second time", &got, buffer_text(&want));
            continue;
        }
        check_bytes(examples[i].text, slice_of(err.code), buffer_slice(&want));
        assert_int_equal(err.class, ERROR_RECORD);
        assert_int_equal(got.size, 0);
        assert_non_null(strstr(err.message, "\"c\""));
        assert_true(err.hint[0]);
    }
    buffer_free(&text);
    buffer_free(&want);
    buffer_free(&got);
}

#define CHECK(origin, order, examples)                                                             \
    check_examples(CAST_FROM_##origin, DATE_ORDER_##order, examples, ARRAY_COUNT(examples))

static void test_what_debezium_leaves_opaque_is_decoded(void **state)
{
    (void)state;
    /* clang-format off */
    static const struct example examples[] = {
        {DECIMAL(12, 2), "`AxY=`", "7.90"},
        {DECIMAL(12, 2), "`AxY\\u003d`", "7.90"},
        {DECIMAL(12, 2), "`/2o=`", "-1.50"},
        {DECIMAL(12, 2), "`AA==`", "0.00"},
        {DECIMAL(2, 2), "`AxY=`", RANGE},
        {DECIMAL(20, 0), "`AP//////////`", "18446744073709551615"},
        {DECIMAL(12, 2), "{`scale`:1,`value`:`Tw==`}", "7.90"},
        {DECIMAL(12, 2), "{`scale`:3,`value`:`Tw==`}", RANGE},
        {DECIMAL(0, SCALE_VARIABLE), "{`scale`:3,`value`:`Tw==`}", "0.079"},
        {DECIMAL(0, SCALE_VARIABLE), "`AxY=`", MISTYPED},
        {INTEGER(64), "{`scale`:0,`value`:`AQ==`}", "1"},
        {INTEGER(64), "`AQ==`", MISTYPED},
        {INTEGER(64), "`1234`", "1234"},
        {DECIMAL(12, 2), "`7.90`", "7.90"},
        {DECIMAL(12, 2), "`-123`", "-123.00"},
        {DECIMAL(12, 2), "7.9", "7.90"},
        {DECIMAL(12, 2), "`NAN`", "`NaN`"},
        {DECIMAL(12, 2), "`NEGATIVE_INFINITY`", "`-Infinity`"},
        /* As base64, 1234 is -2658824. */
        {DECIMAL(12, 2), "`1234`", "-26588.24"},
        {DECIMAL(5, 0), "`1234`", "1234"},
        {DECIMAL(10, 0), "`1234`", AMBIGUOUS},
        {DECIMAL(10, 0), "`12345`", "12345"},
        {OF(DATE), "20513", "`2026-03-01`"},
        {OF(DATE), "-1", "`1969-12-31`"},
        {OF(DATE), "-2147472692", "`infinity`"},
        {OF(DATE), "1772323200000", RANGE},
        {OF(DATE), "1.5", MISTYPED},
        {TIMESTAMP(6), "1690366967048491", "`2023-07-26T10:22:47.048491`"},
        {TIMESTAMP(0), "1000000", "`1970-01-01T00:16:40.000000`"},
        {TIMESTAMP(3), "1000000", "`1970-01-01T00:16:40.000000`"},
        {TIMESTAMP(4), "1000000", "`1970-01-01T00:00:01.000000`"},
        {TIMESTAMP(7), "1000001", "`1970-01-01T00:00:00.001000001`"},
        {TIMESTAMP(6), "-9223372036832400000", "`-infinity`"},
        {TIMESTAMP(3), "1690366967048491", RANGE},
        {INSTANT, "-1", "`1969-12-31T23:59:59.999999Z`"},
        {TIME(3), "37367048", "`10:22:47.048000`"},
        {TIME(6), "-3020399000000", "`-838:59:59.000000`"},
        {TIME(3), "37367048491", RANGE},
        {OF(BYTES), "`+/8=`", "`+/8=`"},
        {OF(BYTES), "`-_8`", "`+/8=`"},
        {OF(BYTES), "`\\\\xfbFF`", "`+/8=`"},
        {OF(BYTES), "`fb`", MISTYPED},
        {OF(BYTES), "1", MISTYPED},
        {OF(NESTED), "`{\\`a\\`: [1, 2]}`", "{`a`:[1,2]}"},
        {OF(NESTED), "`{no`", "`{no`"},
        {OF(NESTED), "5", "5"},
        {OF(STRING), "1.50", "`1.50`"},
        {OF(STRING), "[1, `a`]", "`[1,\\`a\\`]`"},
        {OF(STRING), "null", "null"},
        {BOOLEAN, "0", "false"},
        {BOOLEAN, "2", MISTYPED},
        {OF(DATE), "`__debezium_unavailable_value`", "`__debezium_unavailable_value`"},
        {OF(STRING), "[`__debezium_unavailable_value`]", "[`__debezium_unavailable_value`]"},
    };
    /* clang-format on */
    CHECK(DEBEZIUM, UNKNOWN, examples);
}

static void test_numbers_are_never_rounded(void **state)
{
    (void)state;
    /* clang-format off */
    static const struct example examples[] = {
        {INTEGER(64), "9007199254740993", "9007199254740993"},
        {INTEGER(64), "-9223372036854775808", "-9223372036854775808"},
        {INTEGER(64), "9223372036854775808", RANGE},
        {INTEGER(64), "1e99999999999999999999", RANGE},
        {INTEGER(8), "-128", "-128"},
        {INTEGER(8), "128", RANGE},
        {INTEGER(32), "12.0", "12"},
        {INTEGER(32), "-0", "0"},
        {INTEGER(32), "12.5", RANGE},
        {INTEGER(32), "`NaN`", MISTYPED},
        {INTEGER(32), "true", MISTYPED},
        {INTEGER(32), "``", MISTYPED},
        {DECIMAL(5, 2), "999.990", "999.99"},
        {DECIMAL(5, 2), "1000", RANGE},
        {DECIMAL(5, 2), "0.001", RANGE},
        {DECIMAL(5, 2), "5e-2", "0.05"},
        {DECIMAL(5, 2), "0e99999", "0.00"},
        {DECIMAL(0, SCALE_VARIABLE), "1.50", "1.50"},
        {DECIMAL(0, SCALE_VARIABLE), "1e-99999", RANGE},
        {DECIMAL(12, 2), "`1234`", "1234.00"},
        {DECIMAL(12, 2), "`AxY=`", "7.90"},
        {DECIMAL(12, 2), "`none`", MISTYPED},
        {FLOAT(64), "1.0E21", "1.0E21"},
        {FLOAT(64), "4.9e-324", "4.9e-324"},
        {FLOAT(64), "1e309", RANGE},
        {FLOAT(32), "3.5e38", RANGE},
        {OF(DATE), "20260301", "`2026-03-01`"},
        {OF(DATE), "20261301", RANGE},
    };
    /* clang-format on */
    CHECK(JSON, UNKNOWN, examples);
}

static void test_numbers_and_booleans_as_people_write_them(void **state)
{
    (void)state;
    /* clang-format off */
    static const struct example examples[] = {
        {DECIMAL(12, 2), "` 1234,5\u00a0`", "1234.50"},
        {DECIMAL(12, 2), "`1,234.5`", "1234.50"},
        {DECIMAL(12, 2), "`1.234,5`", "1234.50"},
        {DECIMAL(12, 2), "`1 234,5`", "1234.50"},
        {DECIMAL(12, 2), "`1\u202f234`", "1234.00"},
        {DECIMAL(12, 2), "`1'234.5`", "1234.50"},
        {DECIMAL(12, 2), "`1,234,567`", "1234567.00"},
        {DECIMAL(12, 2), "`1.234.567`", "1234567.00"},
        {DECIMAL(12, 2), "`12,34,567.5`", "1234567.50"},
        {DECIMAL(12, 2), "`12,34`", "12.34"},
        {DECIMAL(12, 2), "`\u22127.9`", "-7.90"},
        {DECIMAL(12, 2), "`(7.9)`", "-7.90"},
        {DECIMAL(12, 2), "`7.9-`", "-7.90"},
        {DECIMAL(12, 2), "`+.5`", "0.50"},
        {DECIMAL(12, 2), "`1.2345E+03`", "1234.50"},
        {DECIMAL(12, 3), "`0,234`", "0.234"},
        {DECIMAL(12, 3), "`1234,567`", "1234.567"},
        {DECIMAL(12, 3), "`1.234`", "1.234"},
        {DECIMAL(12, 3), "`1,234`", AMBIGUOUS},
        {DECIMAL(12, 2), "`1.230`", AMBIGUOUS},
        {INTEGER(32), "`1.000`", AMBIGUOUS},
        {INTEGER(32), "`007`", "7"},
        {INTEGER(32), "``", "null"},
        {INTEGER(32), "`\\\\N`", "null"},
        {OF(STRING), "` NULL`", "` NULL`"},
        {FLOAT(64), "`-1,5e3`", "-1.5e3"},
        {FLOAT(64), "`inf`", "`Infinity`"},
        {FLOAT(64), "`1,23,4`", MISTYPED},
        {FLOAT(64), "`1,234,5`", MISTYPED},
        {FLOAT(64), "`1 2`", MISTYPED},
        {FLOAT(64), "`1.2.3`", MISTYPED},
        {FLOAT(64), "`-1-`", MISTYPED},
        {FLOAT(64), "`1e`", MISTYPED},
        {FLOAT(64), "`.`", MISTYPED},
        {FLOAT(64), "`$5`", MISTYPED},
        {FLOAT(64), "`5%`", MISTYPED},
        {FLOAT(64), "`n/a`", MISTYPED},
        {DECIMAL(12, 2), "`AxY=`", MISTYPED},
        {BOOLEAN, "`TRUE`", "true"},
        {BOOLEAN, "` No `", "false"},
        {BOOLEAN, "`maybe`", MISTYPED},
        {OF(BYTES), "`0xFBFF`", "`+/8=`"},
    };
    /* clang-format on */
    CHECK(CSV, UNKNOWN, examples);
}

static void test_one_date_in_many_spellings(void **state)
{
    (void)state;
    static const char *const spellings[] = {
        "`2026-03-01`",
        "`2026/03/01`",
        "`2026.3.1`",
        "`20260301`",
        "`1 Mar 2026`",
        "`01-MAR-2026`",
        "`01Mar2026`",
        "`March 1, 2026`",
        "`Mar. 1st 2026`",
        "`1st of March, 2026`",
        "`1. March 2026`",
        "`2026-Mar-01`",
        "`Sunday, March 1, 2026`",
        "`01.03.2026`",
        "`2026-03-01Z`",
        "`2026-03-01 00:00:00`",
        "`2026\\/03\\/01`",
    };
    for (size_t i = 0; i < ARRAY_COUNT(spellings); i++)
        check_examples(CAST_FROM_CSV, DATE_ORDER_UNKNOWN,
                       &(struct example){OF(DATE), spellings[i], "`2026-03-01`"}, 1);
}

static void test_dates_and_times_are_never_guessed(void **state)
{
    (void)state;
    /* clang-format off */
    static const struct example examples[] = {
        {OF(DATE), "`13/01/2026`", "`2026-01-13`"},
        {OF(DATE), "`1/13/2026`", "`2026-01-13`"},
        {OF(DATE), "`02/02/2026`", "`2026-02-02`"},
        {OF(DATE), "`01/02/2026`", AMBIGUOUS},
        {OF(DATE), "`01-02-2026`", AMBIGUOUS},
        {OF(DATE), "`13/01/26`", AMBIGUOUS},
        {OF(DATE), "`1-Mar-26`", AMBIGUOUS},
        {OF(DATE), "`46082`", AMBIGUOUS},
        {OF(DATE), "`01.13.2026`", RANGE},
        {OF(DATE), "`2026-02-29`", RANGE},
        {OF(DATE), "`0000-00-00`", RANGE},
        {OF(DATE), "`Mon, 1 Mar 2026`", RANGE},
        {OF(DATE), "`2026-03-01 10:00`", RANGE},
        {OF(DATE), "`2026-03/01`", MISTYPED},
        {OF(DATE), "`March 2026`", MISTYPED},
        {OF(DATE), "`+12026-03-01`", "`+12026-03-01`"},
        {OF(DATE), "`-0044-03-15`", "`-0044-03-15`"},
        {TIMESTAMP(6), "`2026-03-01`", "`2026-03-01T00:00:00.000000`"},
        {TIMESTAMP(6), "`2026-03-01 10:22:47,5`", "`2026-03-01T10:22:47.500000`"},
        {TIMESTAMP(6), "`2026-03-01:10:22:47.1234567`", "`2026-03-01T10:22:47.123456700`"},
        {TIMESTAMP(6), "`2026-03-01T10:22:47.0000000001`", RANGE},
        {TIMESTAMP(6), "`1/13/2026 12:05 AM`", "`2026-01-13T00:05:00.000000`"},
        {TIMESTAMP(6), "`Jan 13, 2026, 12:05:09\u202fPM`", "`2026-01-13T12:05:09.000000`"},
        {TIMESTAMP(6), "`January 13, 2026 at 3 p.m.`", "`2026-01-13T15:00:00.000000`"},
        {TIMESTAMP(6), "`2026-03-01 13:00 PM`", RANGE},
        {TIMESTAMP(6), "`2026-03-01 25:00`", RANGE},
        {TIMESTAMP(6), "`2026-03-01T01:00:00+05:30`", "`2026-02-28T19:30:00.000000Z`"},
        {TIMESTAMP(6), "`2026-03-01 22:00:00 -0400`", "`2026-03-02T02:00:00.000000Z`"},
        {TIMESTAMP(6), "`Sun, 01 Mar 2026 10:00:00 GMT`", "`2026-03-01T10:00:00.000000Z`"},
        {TIMESTAMP(6), "`2026-03-01 10:00 UTC+2`", "`2026-03-01T08:00:00.000000Z`"},
        {TIMESTAMP(6), "`2026-03-01T10:00+01:00[Europe/Paris]`", "`2026-03-01T09:00:00.000000Z`"},
        {TIMESTAMP(6), "`2026-03-01 10:00 CST`", AMBIGUOUS},
        {TIMESTAMP(6), "`2026-03-01 10:00 +01:00 BC`", MISTYPED},
        {TIMESTAMP(6), "`46082.5`", AMBIGUOUS},
        {TIMESTAMP(3), "`1772323200000`", "`2026-03-01T00:00:00.000000`"},
        {TIMESTAMP(3), "`1772323200`", AMBIGUOUS},
        {INSTANT, "`2026-03-01 10:00`", "`2026-03-01T10:00:00.000000Z`"},
        {TIME(6), "`9:05 pm`", "`21:05:00.000000`"},
        {TIME(6), "`-00:00:00.5`", "`-00:00:00.500000`"},
        {TIME(6), "`10:61`", RANGE},
        {TIME(6), "`10:00+02`", RANGE},
        {TIME(6), "`0.5`", AMBIGUOUS},
    };
    static const struct example day_first[] = {
        {OF(DATE), "`01/02/2026`", "`2026-02-01`"},
        {OF(DATE), "`01/13/2026`", RANGE},
    };
    static const struct example month_first[] = {
        {OF(DATE), "`01/02/2026`", "`2026-01-02`"},
        {OF(DATE), "`01.02.2026`", "`2026-01-02`"},
        {OF(DATE), "`2026/02/01`", "`2026-02-01`"},
        {OF(DATE), "`13/01/2026`", RANGE},
    };
    /* clang-format on */
    CHECK(CSV, UNKNOWN, examples);
    CHECK(CSV, DAY_FIRST, day_first);
    CHECK(CSV, MONTH_FIRST, month_first);
}

static void test_a_sequence_that_is_a_date_is_put_in_iso_8601(void **state)
{
    (void)state;
    static const struct {
        const char *text, *want;
    } cases[] = {
        {"`31/01/2026 09:00`", "`2026-01-31T09:00:00.000000`"},
        {"`1 Mar 2026 10:00 +01:00`", "`2026-03-01T09:00:00.000000Z`"},
        {"`01/02/2026`", AMBIGUOUS},
        {"`13/02/26`", AMBIGUOUS},
        {"`2026-03-01T10:00:00Z`", ""},
        {"`20260301`", ""},
        {"`1.2.10`", ""},
        {"`0000-00-00 00:00:00`", RANGE},
        {"`mysql-bin.000003`", ""},
        {"7", ""},
    };
    struct buffer text = {0}, got = {0};
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct error err;
        set_json(&text, cases[i].text);
        if (!cast_sequence(&got, buffer_slice(&text), SLICE("c"), DATE_ORDER_UNKNOWN, &err))
            buffer_append(&got, slice_of(err.code));
        set_json(&text, cases[i].want);
        check_written(cases[i].text, &got, buffer_text(&text));
    }
    buffer_free(&text);
    buffer_free(&got);
}

static void test_a_plain_value_is_what_its_cast_gives(void **state)
{
    (void)state;
    static const struct type types[] = {BOOLEAN,
                                        INTEGER(0),
                                        INTEGER(8),
                                        INTEGER(16),
                                        INTEGER(32),
                                        INTEGER(64),
                                        DECIMAL(5, 0),
                                        DECIMAL(5, 2),
                                        DECIMAL(6, 3),
                                        DECIMAL(2, 2),
                                        DECIMAL(5, -1),
                                        DECIMAL(0, 2),
                                        DECIMAL(5, SCALE_VARIABLE),
                                        OF(STRING),
                                        OF(DATE)};
    static const char *const values[] = {
        "0", "-0", "7", "-7", "99", "128", "1234", "32768", "99999", "100000", "999999999",
        "2147483648", "999999999999999999", "9223372036854775808", "0.00", "-0.00", "0.50", "-1.50",
        "1.5", "1.000", "1.234", "123.456", "999.99", "1000.00", "1e2", "1.00e2", "true", "false",
        /* These are no JSON, unless quoted. */
        "07", "00.50", "1.", "-", "", " 1", "2024-02-29", "2023-02-29", "2024-13-01", "0000-00-00",
        "9999-12-31", "1000-01-01", "2024-1-011"};
    const size_t bare_count = 28;
    struct buffer text = {0}, got = {0};
    size_t plain_count = 0;
    for (enum cast_origin origin = CAST_FROM_JSON; origin <= CAST_FROM_CSV; origin++) {
        for (size_t i = 0; i < ARRAY_COUNT(types); i++) {
            for (size_t j = 0; j < bare_count + ARRAY_COUNT(values); j++) {
                text.size = got.size = 0;
                if (j < bare_count)
                    buffer_append(&text, slice_of(values[j]));
                else
                    buffer_format(&text, "\"%s\"", values[j - bare_count]);
                struct slice plain = cast_plain(buffer_slice(&text), types[i], origin);
                if (!plain.size)
                    continue;
                struct error err;
                cast_value(&got, buffer_slice(&text), &(struct typed_column){SLICE("c"), types[i]},
                           (struct cast_rules){origin, DATE_ORDER_UNKNOWN}, &err);
                check_bytes(buffer_text(&text), plain, buffer_slice(&got));
                plain_count++;
            }
        }
    }
    assert_true(plain_count > 400);
    buffer_free(&text);
    buffer_free(&got);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_what_debezium_leaves_opaque_is_decoded),
        cmocka_unit_test(test_numbers_are_never_rounded),
        cmocka_unit_test(test_numbers_and_booleans_as_people_write_them),
        cmocka_unit_test(test_one_date_in_many_spellings),
        cmocka_unit_test(test_dates_and_times_are_never_guessed),
        cmocka_unit_test(test_a_sequence_that_is_a_date_is_put_in_iso_8601),
        cmocka_unit_test(test_a_plain_value_is_what_its_cast_gives),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
