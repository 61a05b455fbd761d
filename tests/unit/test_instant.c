#include <stdio.h>
#include <time.h>

#include "schemas/types/instant.h"
#include "tests/unit/checks.h"

static bool parse_exactly(struct slice text, struct instant *instant)
{
    char *copy = exact_copy(text);
    bool parsed = instant_parse((struct slice){copy, text.size}, instant);
    free(copy);
    return parsed;
}

static void test_each_spelling_is_read(void **state)
{
    (void)state;
    static const struct {
        const char *text, *want;
    } cases[] = {
        {"2024-02-29", "\"2024-02-29T00:00:00.000000Z\""},
        {"2026-03-01 10:22", "\"2026-03-01T10:22:00.000000Z\""},
        {"2026-03-01T10:22:47.5Z", "\"2026-03-01T10:22:47.500000Z\""},
        {"2026-03-01T10:22:47.048491000", "\"2026-03-01T10:22:47.048491Z\""},
        {"2026-03-01T10:22:47.0484911", "\"2026-03-01T10:22:47.048491100Z\""},
        {"2026-03-01T00:22+02", "\"2026-02-28T22:22:00.000000Z\""},
        {"2026-03-01T10:22:47-0330", "\"2026-03-01T13:52:47.000000Z\""},
        {"2026-03-01T10:22:47.1+05:45", "\"2026-03-01T04:37:47.100000Z\""},
        {"0000-01-01", "\"0000-01-01T00:00:00.000000Z\""},
        {"9999-12-31T23:59:59.999999999Z", "\"9999-12-31T23:59:59.999999999Z\""},
    };
    struct buffer got = {0};
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct instant instant;
        if (!parse_exactly(slice_of(cases[i].text), &instant))
            fail_msg("%s was refused", cases[i].text);
        instant_write(&got, instant);
        check_written(cases[i].text, &got, cases[i].want);
    }
    buffer_free(&got);
}

static void test_anything_else_is_refused(void **state)
{
    (void)state;
    static const char *const texts[] = {
        "",
        "2026",
        "2026-3-1",
        "20260301",
        "2026-00-10",
        "2026-13-01",
        "2026-03-00",
        "2026-04-31",
        "2026-02-29",
        "1900-02-29",
        "0000-00-00",
        "2026-03-01Z",
        "2026-03-01T",
        "2026-03-01T10",
        "2026-03-01T24:00",
        "2026-03-01T10:60",
        "2026-03-01T10:22:",
        "2026-03-01T10:22:60",
        "2026-03-01T10:22.5",
        "2026-03-01T10:22:47.",
        "2026-03-01T10:22:47.0123456789",
        "2026-03-01T10:22Z ",
        "2026-03-01T10:22+1",
        "2026-03-01T10:22+01:",
        "2026-03-01T10:22+013",
        "2026-03-01T10:22+24",
        "0000-01-01T00:00+01",
        "9999-12-31T23:59-01",
    };
    struct instant instant;
    for (size_t i = 0; i < ARRAY_COUNT(texts); i++)
        if (parse_exactly(slice_of(texts[i]), &instant))
            fail_msg("%s was taken", texts[i]);
}

static void check_against_libc(time_t seconds, struct buffer *got)
{
    struct tm parts;
    char want[96];
    gmtime_r(&seconds, &parts);
    snprintf(want, sizeof want, "\"%04d-%02d-%02dT%02d:%02d:%02d.000000Z\"", parts.tm_year + 1900,
             parts.tm_mon + 1, parts.tm_mday, parts.tm_hour, parts.tm_min, parts.tm_sec);
    instant_write(got, (struct instant){seconds, 0});
    check_written("calendar", got, want);
    struct instant instant;
    assert_true(instant_parse((struct slice){want + 1, strlen(want) - 2}, &instant));
    assert_int_equal(instant.seconds, seconds);
}

static void test_the_calendar_is_that_of_libc(void **state)
{
    (void)state;
    struct buffer got = {0};
    uint64_t seed = 2;
    /* Each day from 1896 to 2104, which has every kind of leap year; then the rest in strides. */
    for (time_t seconds = -2335219200; seconds < 4260211200; seconds += 86399)
        check_against_libc(seconds, &got);
    for (time_t seconds = INSTANT_SECONDS_MIN; seconds <= INSTANT_SECONDS_MAX;
         seconds += (time_t)draw(&seed, 20000000))
        check_against_libc(seconds, &got);
    buffer_free(&got);
}

static void test_extremes_are_written_within_the_range(void **state)
{
    (void)state;
    struct buffer got = {0};
    instant_write(&got, instant_from_nanos(-1));
    check_written("before 1970", &got, "\"1969-12-31T23:59:59.999999999Z\"");
    instant_write(&got, instant_from_nanos(INT64_MIN));
    check_written("fewest nanoseconds", &got, "\"1677-09-21T00:12:43.145224192Z\"");
    instant_write(&got, (struct instant){INT64_MIN, 0});
    check_written("too early", &got, "\"0000-01-01T00:00:00.000000Z\"");
    instant_write(&got, (struct instant){INT64_MAX, 0});
    check_written("too late", &got, "\"9999-12-31T23:59:59.999999999Z\"");
    buffer_free(&got);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_spelling_is_read),
        cmocka_unit_test(test_anything_else_is_refused),
        cmocka_unit_test(test_the_calendar_is_that_of_libc),
        cmocka_unit_test(test_extremes_are_written_within_the_range),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
