#include <stdlib.h>

#include "processor/expr/condition.h"
#include "tests/unit/flow_support.h"

#define FIELDS_MAX 4

/* The columns are `a` and `b`, as JSON text. NULL is an absent one. */
static bool evaluate(const char *condition, const char *a, const char *b, bool *holds,
                     struct error *err)
{
    char *text = memory_format(WHEN "%s", condition);
    struct pipeline *pipeline = flow_parse(text);
    flow_assert_round_trip(pipeline->tables);
    const struct flow *flow = pipeline->tables->flows;
    struct slice values[FIELDS_MAX] = {{0}};
    assert_in_range(flow->field_count, 1, FIELDS_MAX);
    for (size_t i = 0; i < flow->field_count; i++) {
        const char *value = flow->fields[i].parts[0][0] == 'a' ? a : b;
        values[i] = value ? slice_of(value) : NO_SLICE;
    }
    bool evaluated = condition_holds(flow->delete_when, values, holds, err);
    pipeline_free(pipeline);
    free(text);
    return evaluated;
}

/* Null is what holds neither as it is nor negated. */
static const char *outcome(const char *condition, const char *a, const char *b)
{
    struct error err;
    bool holds, opposite_holds;
    if (!evaluate(condition, a, b, &holds, &err))
        return "error";
    char *opposite = memory_format("NOT (%s)", condition);
    assert_true(evaluate(opposite, a, b, &opposite_holds, &err));
    free(opposite);
    assert_false(holds && opposite_holds);
    return holds ? "true" : opposite_holds ? "false" : "null";
}

static void test_conditions_follow_sql(void **state)
{
    (void)state;
    static const char *const cases[][4] = {
        /* The outcome, the condition, a and b. */
        {"true", "a = 'D'", "\"D\""},
        {"false", "a = 'D'", "\"d\""},
        {"true", "'D' == a", "\"\\u0044\""},
        {"true", "a = '\\ud83d\\ude00\\t'", "\"😀\\t\""},
        {"true", "a = b", "\"\\u00e9\"", "\"\\u00E9\""},
        {"true", "a = ''", "\"\""},
        {"true", "a < b", "\"10\"", "\"9\""},
        {"true", "a = '2026-03-01 11:00:00+01:00'", "\"2026-03-01T10:00:00.000Z\""},
        {"true", "a > '2026-03-01'", "\"2026-03-01T00:00:00.000000001\""},

        {"true", "a = 1.5", "15e-1"},
        {"true", "a = 0", "-0.0e7"},
        {"true", "a < 9007199254740993", "9007199254740992"},
        {"true", "a > 0.99999999999999999999999999999999999999", "1"},
        {"true", "a < -.05 AND a > -1e1", "-9.99"},
        {"true", "a != 100", "1e-2"},
        {"true", "a <= 5. AND a >= 5 AND NOT a < 5 AND NOT a > 5", "5"},
        {"true", "a = 7", "\" +007.0 \""},
        {"true", "a > '9'", "10"},
        {"error", "a = 7", "\"seven\""},
        {"error", "a = 7", "\"\""},
        {"error", "a = 1", "true"},
        {"error", "a = 1", "1e1000000000000000"},

        {"true", "a", "true"},
        {"false", "a", "\"No\""},
        {"true", "a = TRUE AND a > false", "\"t\""},
        {"error", "a", "1"},
        {"error", "a = true", "\"maybe\""},

        {"true", "a = b", "{\"x\":1.0,\"y\":[]}", "{\"y\":[], \"x\":1}"},
        {"true", "a < b", "[1,2]", "[1,10]"},
        {"error", "a = b", "[]", "{}"},
        {"error", "a = '[]'", "[]"},

        {"null", "a"},
        {"null", "NULL"},
        {"null", "a = 1", "null"},
        {"null", "a <> NULL", "1"},
        {"true", "a <=> b", "null"},
        {"false", "a <=> b", "1"},
        {"true", "a <=> 1", "1"},
        {"true", "a IS NULL"},
        {"true", "a IS NOT NULL", "[]"},
        {"false", "a IS TRUE OR a IS FALSE"},
        {"true", "a IS NOT TRUE AND a IS NOT FALSE"},
        {"true", "a IS FALSE", "false"},
        {"true", "a = 1 IS NOT TRUE"},
        {"true", "(a > 1) = (b > 1)", "2", "3"},
        {"true", "a OR b", NULL, "true"},
        {"null", "a OR b", NULL, "false"},
        {"false", "a AND b", NULL, "false"},
        {"null", "a AND b", "true"},
        {"true", "a OR b AND FALSE", "true", "true"},
        {"false", "NOT a AND b", "false", "false"},
        {"false", "a <> 'n/a' AND a > 1", "\"n/a\""},
        {"error", "a > 1 OR TRUE", "\"n/a\""},

        {"true", "a IN ('X', 'D', 'A')", "\"\\u0058\""},
        {"false", "a IN ('X', 'D', 'A')", "\"E\""},
        {"true", "a IN (10, 9, -1)", "\"9\""},
        {"true", "a IN ('10', '11', '9')", "10"},
        {"true", "a IN ('10', '100', '11', '9')", "9"},
        {"true", "a IN ('x', '2026-03-01', 'y')", "\"2026-03-01T00:00:00Z\""},
        {"true", "a IN (1, b)", "2", "2"},
        {"true", "a IN (NULL, 2)", "2"},
        {"null", "a NOT IN (1, NULL)", "2"},
        {"null", "a NOT IN (1, 2)"},
        {"true", "a NOT IN (1, 2)", "3"},
        {"error", "a IN (1, 2)", "\"x\""},
        {"true", "a BETWEEN 1 AND 2 AND b BETWEEN 1 AND 2", "1", "2"},
        {"true", "a NOT BETWEEN 1 AND 2", "2.01"},
        {"false", "a BETWEEN 1 AND b", "0"},
        {"null", "a BETWEEN 1 AND b", "5"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        const char *got = outcome(cases[i][1], cases[i][2], cases[i][3]);
        if (strcmp(got, cases[i][0]) != 0)
            fail_msg("case %zu: %s gave %s, want %s", i, cases[i][1], got, cases[i][0]);
    }
}

static void test_a_mismatch_names_the_column_but_not_its_value(void **state)
{
    (void)state;
    struct error err;
    bool holds;
    assert_false(evaluate("3 < a.qty", "\"private\"", NULL, &holds, &err));
    assert_int_equal(err.class, ERROR_RECORD);
    assert_string_equal(err.message,
                        "a condition cannot compare a number with column \"a.qty\" (a string)");
    assert_false(evaluate("a", "1", NULL, &holds, &err));
    assert_string_equal(err.message,
                        "a condition cannot read column \"a\" (a number) as a boolean");
}

static void test_long_chains_and_lists_are_flat(void **state)
{
    (void)state;
    struct buffer chain = {0}, list = {0};
    buffer_format(&chain, "a = -1");
    buffer_format(&list, "a IN (-1");
    for (int i = 0; i < 20000; i++) {
        buffer_format(&chain, " OR a = %d", 2 * i);
        buffer_format(&list, ", %d", 2 * (i * 7919 % 20000));
    }
    buffer_format(&list, ")");
    const char *conditions[] = {buffer_text(&chain), buffer_text(&list)};
    for (size_t i = 0; i < ARRAY_COUNT(conditions); i++) {
        struct error err;
        bool holds;
        assert_true(evaluate(conditions[i], "39998", NULL, &holds, &err) && holds);
        assert_true(evaluate(conditions[i], "501", NULL, &holds, &err) && !holds);
    }
    buffer_free(&chain);
    buffer_free(&list);
}

static void test_the_deepest_nesting_evaluates(void **state)
{
    (void)state;
    struct buffer text = {0};
    for (int i = 0; i < 128; i++)
        buffer_format(&text, "b OR a AND a = (");
    buffer_format(&text, "a OR b");
    for (int i = 0; i < 128; i++)
        buffer_format(&text, ") IS TRUE");
    struct error err;
    bool holds;
    assert_true(evaluate(buffer_text(&text), "true", "false", &holds, &err) && holds);
    buffer_free(&text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_conditions_follow_sql),
        cmocka_unit_test(test_a_mismatch_names_the_column_but_not_its_value),
        cmocka_unit_test(test_long_chains_and_lists_are_flat),
        cmocka_unit_test(test_the_deepest_nesting_evaluates),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
