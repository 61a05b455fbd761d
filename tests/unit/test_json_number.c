#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "schemas/json/json_number.h"
#include "tests/unit/checks.h"

static uint64_t draw_bits(uint64_t *seed)
{
    return draw(seed, 1 << 22) << 42 ^ draw(seed, 1 << 21) << 21 ^ draw(seed, 1 << 21);
}

static void check_integer(int64_t number)
{
    char got[JSON_NUMBER_ROOM], want[32];
    *json_put_integer(got, number) = '\0';
    snprintf(want, sizeof want, "%" PRId64, number);
    assert_string_equal(got, want);
}

static void test_integers_are_what_printf_writes(void **state)
{
    (void)state;
    check_integer(INT64_MIN);
    check_integer(INT64_MAX);
    for (uint64_t power = 1; power <= INT64_MAX; power *= 10)
        for (int64_t near = -1; near <= 1; near++) {
            check_integer((int64_t)power + near);
            check_integer(near - (int64_t)power);
        }
    uint64_t seed = 1;
    for (int i = 0; i < 20000; i++)
        check_integer((int64_t)draw_bits(&seed) >> i % 64);
}

static void test_floats_are_spelled_one_way(void **state)
{
    (void)state;
    static const struct {
        double number;
        const char *as_double, *as_float;
    } cases[] = {
        {0.0, "0.0", "0.0"},
        {-0.0, "-0.0", "-0.0"},
        {3, "3.0", "3.0"},
        {0.1, "0.1", "0.1"},
        {-1234.5, "-1234.5", "-1234.5"},
        {1.0 / 3, "0.3333333333333333", "0.33333334"},
        {1e20, "100000000000000000000.0", "100000000000000000000.0"},
        {1e21, "1e21", "1e21"},
        {1e23, "1e23", "1e23"},
        {0.000001, "0.000001", "0.000001"},
        {2.5e-7, "2.5e-7", "2.5e-7"},
        {5e-324, "5e-324", "0.0"},
        {1.4e-45, "1.4e-45", "1e-45"},
        {-2.2250738585072014e-308, "-2.2250738585072014e-308", "-0.0"},
        {NAN, "\"NaN\"", "\"NaN\""},
        {INFINITY, "\"Infinity\"", "\"Infinity\""},
        {-INFINITY, "\"-Infinity\"", "\"-Infinity\""},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        char got[JSON_NUMBER_ROOM];
        *json_put_double(got, cases[i].number) = '\0';
        assert_string_equal(got, cases[i].as_double);
        *json_put_float(got, (float)cases[i].number) = '\0';
        assert_string_equal(got, cases[i].as_float);
    }
}

static double read_back(const char *text, bool single)
{
    return single ? strtof(text, NULL) : strtod(text, NULL);
}

static int count_digits(const char *text)
{
    int count = 0, zeros = 0;
    for (; *text && *text != 'e'; text++) {
        if (*text >= '1' && *text <= '9') {
            count += zeros + 1;
            zeros = 0;
        } else if (*text == '0' && count) {
            zeros++;
        }
    }
    return count;
}

static void check_shortest(double number, bool single)
{
    if (!isfinite(number) || number == 0)
        return;
    char got[JSON_NUMBER_ROOM], other[48];
    *(single ? json_put_float(got, (float)number) : json_put_double(got, number)) = '\0';
    if (read_back(got, single) != number)
        fail_msg("%a was written as %s", number, got);
    int digits = count_digits(got);
    snprintf(other, sizeof other, "%.*e", digits - 1, number);
    if (read_back(other, single) == number && strtold(other, NULL) != strtold(got, NULL))
        fail_msg("%s is nearer to %a than %s", other, number, got);
    snprintf(other, sizeof other, "%.*e", digits - 2, number);
    if (digits > 1 && read_back(other, single) == number)
        fail_msg("%s is shorter than %s", other, got);
}

static void test_floats_have_the_fewest_digits_that_read_back(void **state)
{
    (void)state;
    for (int exponent = -1074; exponent < 1024; exponent++) {
        double power = ldexp(1, exponent);
        check_shortest(power, false);
        check_shortest(nextafter(power, 0), false);
        check_shortest(nextafter(power, INFINITY), false);
        check_shortest(ldexpf(1, exponent), true);
        check_shortest(nextafterf(ldexpf(1, exponent), 0), true);
    }
    uint64_t seed = 2;
    for (int i = 0; i < 30000; i++) {
        union {
            uint64_t bits;
            double wide;
            float narrow;
        } any = {draw_bits(&seed)};
        check_shortest(any.wide, false);
        check_shortest(any.narrow, true);
        check_shortest((double)draw(&seed, 100000000) / 100, false);
        check_shortest(ldexp(i % 300, -1074), false);
        check_shortest(ldexpf((float)(i % 300), -149), true);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_integers_are_what_printf_writes),
        cmocka_unit_test(test_floats_are_spelled_one_way),
        cmocka_unit_test(test_floats_have_the_fewest_digits_that_read_back),
    };
    return cmocka_run_group_tests_name("json_number", tests, NULL, NULL);
}
