#include "schemas/json/json_read.h"
#include "schemas/record/limits.h"
#include "schemas/types/value.h"
#include "tests/unit/checks.h"

#define PLACES 400 /* Of the naive decimals, half of them after the point. */

static struct slice encode(struct buffer *out, struct slice text)
{
    char *copy = exact_copy(text);
    out->size = 0;
    assert_true(value_encode(out, (struct slice){copy, text.size}));
    free(copy);
    return buffer_slice(out);
}

static void test_the_bytes_are_frozen(void **state)
{
    (void)state;
    static const struct {
        const char *text, *hex;
        enum value_kind kind;
    } cases[] = {
        {"", "01", VALUE_NULL},
        {"null", "01", VALUE_NULL},
        {"false", "02", VALUE_BOOLEAN},
        {"true", "03", VALUE_BOOLEAN},
        {"-0.0e7", "50", VALUE_NUMBER},
        {"1234567", "60 19 45 71 8c", VALUE_NUMBER},
        {"1.5", "5a 1e", VALUE_NUMBER},
        {"-1.5", "46 e1", VALUE_NUMBER},
        {"0.05", "58 64", VALUE_NUMBER},
        {"1e-8", "52 14", VALUE_NUMBER},
        {"1e-9", "51 fd f7 14", VALUE_NUMBER},
        {"-1e-9", "4f 02 08 eb", VALUE_NUMBER},
        {"1e39", "81 14", VALUE_NUMBER},
        {"1e40", "82 02 29 14", VALUE_NUMBER},
        {"-1e299", "1e fc fe d3 eb", VALUE_NUMBER},
        {"\"\"", "c0 00", VALUE_TEXT},
        {"\"a\\u0000\\u0001\\u0002é\"", "c0 61 01 01 01 02 02 c3 a9 00", VALUE_TEXT},
        {"[null,[]]", "d0 01 d0 00 00", VALUE_NESTED},
        {"{\"b\":0,\"a\":true}", "e0 c0 61 00 03 c0 62 00 50 00", VALUE_NESTED},
    };
    struct buffer form = {0};
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        assert_int_equal(value_kind_of(encode(&form, slice_of(cases[i].text))), cases[i].kind);
        check_hex(cases[i].text, &form, cases[i].hex);
    }
    value_encode_instant(&form, (struct instant){-1, 999999999});
    assert_int_equal(value_kind_of(buffer_slice(&form)), VALUE_INSTANT);
    check_hex("instant", &form, "b0 7f ff ff ff ff 3b 9a c9 ff");
    buffer_free(&form);
}

/* Checks the order of two forms, and that neither is a proper prefix of the other. */
static void check_order(struct buffer *forms, const char *a_text, const char *b_text, int want)
{
    struct slice a = buffer_slice(&forms[0]), b = buffer_slice(&forms[1]);
    int got = memcmp(a.data, b.data, MIN(a.size, b.size));
    if ((got > 0) - (got < 0) != want || (want == 0 && a.size != b.size))
        fail_msg("%s and %s do not compare as %d", a_text, b_text, want);
}

static void test_sequences_rise_across_kinds(void **state)
{
    (void)state;
    static const char *const rising[] = {
        "null",
        "false",
        "true",
        "-1e999999999999999",
        "\"-10\"",
        "-9.99",
        "-1e-999999999999999",
        "\"-0\"",
        "1e-999999999999999",
        "\".5\"",
        "\"+002\"",
        "\"1\\u0030\"",
        "9007199254740992",
        "\"9007199254740993\"",
        "1e999999999999999",
        "\"0000-01-01\"",
        "\"1969-12-31T23:59:59.9\"",
        "\"2026-03-01T12:00+03:00\"",
        "\"2026-03-01 10:00\"",
        "\"2026-03-01T10:00:00.000000001Z\"",
        "\"\"",
        "\"\\u0000\"",
        "\"\\u0000\\u0000\"",
        "\"\\u0001\"",
        "\"\\u0002\"",
        "\"-\"",
        "\".\"",
        "\"1.\"",
        "\"1e3\"",
        "\"2026-02-30\"",
        "\"a\"",
        "\"a\\u0000\"",
        "\"ab\"",
        "\"\\uffff\"",
        "\"😀\"",
        "[]",
        "[null]",
        "[1]",
        "[1,0]",
        "[2]",
        "{}",
        "{\"a\":1}",
        "{\"a\":1,\"b\":0}",
        "{\"a\":2}",
    };
    struct buffer forms[2] = {0};
    for (size_t i = 0; i < ARRAY_COUNT(rising); i++) {
        for (size_t j = 0; j < ARRAY_COUNT(rising); j++) {
            forms[0].size = forms[1].size = 0;
            assert_true(value_encode_sequence(&forms[0], slice_of(rising[i])));
            assert_true(value_encode_sequence(&forms[1], slice_of(rising[j])));
            check_order(forms, rising[i], rising[j], (i > j) - (i < j));
            assert_int_equal(value_equal(slice_of(rising[i]), slice_of(rising[j])), i == j);
        }
    }
    buffer_free(&forms[0]);
    buffer_free(&forms[1]);
}

static void test_equal_values_are_written_one_way(void **state)
{
    (void)state;
    static const struct {
        const char *text, *want;
    } cases[] = {
        {"", "null"},
        {"-0", "0"},
        {"1.50", "1.5"},
        {"15e-1", "1.5"},
        {"-0.00120E+000000000000000000001", "-0.012"},
        {"1200e1", "12000"},
        {"1e64", "10000000000000000000000000000000000000000000000000000000000000000"},
        {"10e64", "1e65"},
        {"1e-65", "0.00000000000000000000000000000000000000000000000000000000000000001"},
        {"-12e-67", "-1.2e-66"},
        {"\"\\u0041\\/\\u0000\\u0001\\u00e9\"", "\"A/\\u0000\\u0001é\""},
        {"[ 1.0 , { } , [ false ] ]", "[1,{},[false]]"},
        {"{\"b\":1,\"a\":{\"y\":1,\"x\":2},\"\\u0062\":2}", "{\"a\":{\"x\":2,\"y\":1},\"b\":2}"},
    };
    struct buffer form = {0}, got = {0};
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        value_write(&got, encode(&form, slice_of(cases[i].text)), JSON_SPELLING_PLAIN);
        check_written(cases[i].text, &got, cases[i].want);
        assert_true(value_equal(slice_of(cases[i].text), slice_of(cases[i].want)));
    }
    value_write(&got, encode(&form, SLICE("{\"é\":\"é\"}")), JSON_SPELLING_ASCII);
    check_written("spelling", &got, "{\"\\u00e9\":\"\\u00e9\"}");
    form.size = 0;
    assert_true(value_encode_sequence(&form, SLICE("\"1969-03-01 10:00:00.25+01\"")));
    value_write(&got, buffer_slice(&form), JSON_SPELLING_PLAIN);
    check_written("instant", &got, "\"1969-03-01T09:00:00.250000Z\"");
    assert_false(value_equal(SLICE("\"1\""), SLICE("1")));
    buffer_free(&form);
    buffer_free(&got);
}

static void test_a_vast_exponent_is_refused_and_compares_as_text(void **state)
{
    (void)state;
    struct buffer form = {0};
    buffer_append(&form, SLICE("kept"));
    assert_false(value_encode(&form, SLICE("1e1000000000000000")));
    assert_false(value_encode(&form, SLICE("[1,{\"b\":1,\"a\":1e-1000000000000000}]")));
    check_written("output", &form, "kept");
    assert_true(value_equal(SLICE("[1e1000000000000000]"), SLICE("[1e1000000000000000]")));
    assert_false(value_equal(SLICE("1e1000000000000000"), SLICE("1E1000000000000000")));
    buffer_free(&form);
}

/* A number spelled at random, and the same number with each decimal place written out. */
struct sample {
    struct buffer text;
    int sign;
    char places[PLACES];
};

/* Few distinct digits and small exponents make ties and shared prefixes common. */
static void draw_sample(uint64_t *seed, struct sample *sample)
{
    size_t longest = draw(seed, 4) ? 3 : 45;
    int whole = 1 + (int)draw(seed, longest), fraction = (int)draw(seed, longest);
    int exponent = draw(seed, 4) ? (int)draw(seed, 5) - 2 : (int)draw(seed, 241) - 120;
    bool negative = draw(seed, 2);
    memset(sample->places, '0', PLACES);
    sample->sign = 0;
    buffer_set(&sample->text, negative ? SLICE("-") : SLICE(""));
    for (int i = 0; i < whole + fraction; i++) {
        char digit = (i == 0 && whole > 1 ? "1119" : "0019")[draw(seed, 4)];
        if (i == whole)
            buffer_append_byte(&sample->text, '.');
        buffer_append_byte(&sample->text, (unsigned char)digit);
        sample->places[PLACES / 2 - whole - exponent + i] = digit;
        if (digit != '0')
            sample->sign = negative ? -1 : 1;
    }
    if (exponent)
        buffer_format(&sample->text, "e%+d", exponent);
}

static int compare_samples(const struct sample *a, const struct sample *b)
{
    if (a->sign != b->sign)
        return a->sign > b->sign ? 1 : -1;
    int order = memcmp(a->places, b->places, PLACES);
    return a->sign * ((order > 0) - (order < 0));
}

static void test_numbers_order_as_naive_decimals_do(void **state)
{
    (void)state;
    uint64_t seed = 3;
    struct sample a = {0}, b = {0};
    struct buffer forms[2] = {0};
    size_t ties = 0;
    for (int round = 0; round < 100000; round++) {
        draw_sample(&seed, &a);
        draw_sample(&seed, &b);
        encode(&forms[0], buffer_slice(&a.text));
        encode(&forms[1], buffer_slice(&b.text));
        int order = compare_samples(&a, &b);
        check_order(forms, buffer_text(&a.text), buffer_text(&b.text), order);
        assert_int_equal(value_equal(buffer_slice(&a.text), buffer_slice(&b.text)), order == 0);
        ties += order == 0 && a.sign != 0;
    }
    assert_true(ties > 50);
    buffer_free(&a.text);
    buffer_free(&b.text);
    buffer_free(&forms[0]);
    buffer_free(&forms[1]);
}

static void draw_value(uint64_t *seed, struct buffer *out, unsigned depth)
{
    static const char *const scalars[] = {
        "\"\"", "\"a\"", "\"\\u0061\"", "\"a\\u0000\"", "\"\\u0001]\"", "\"😀\\\\\"", "null", "true",
    };
    size_t choice = draw(seed, depth ? 4 : 2);
    if (choice == 0) {
        buffer_append(out, slice_of(scalars[draw(seed, ARRAY_COUNT(scalars))]));
    } else if (choice == 1) {
        struct sample sample = {0};
        draw_sample(seed, &sample);
        buffer_append(out, buffer_slice(&sample.text));
        buffer_free(&sample.text);
    } else {
        buffer_append_byte(out, choice == 2 ? '[' : '{');
        for (size_t left = draw(seed, 5); left-- > 0;) {
            if (choice == 3)
                buffer_format(out, "%s : ", scalars[draw(seed, 6)]);
            draw_value(seed, out, depth - 1);
            buffer_append_byte(out, left ? ',' : ' ');
        }
        buffer_append_byte(out, choice == 2 ? ']' : '}');
    }
}

static void check_is_json(struct slice text)
{
    struct json_document document = {0};
    struct error err;
    if (!json_parse(&document, text, 0, &err))
        fail_msg("%.*s: %s", SLICE_ARGS(text), err.message);
    json_document_free(&document);
}

static void test_forms_come_back_whole_and_end_by_themselves(void **state)
{
    (void)state;
    uint64_t seed = 4;
    struct buffer text = {0}, form = {0}, again = {0};
    for (int round = 0; round < 5000; round++) {
        text.size = 0;
        draw_value(&seed, &text, 3);
        struct slice bytes = encode(&form, buffer_slice(&text));
        text.size = 0;
        value_write(&text, bytes, round % JSON_SPELLING_COUNT);
        check_is_json(buffer_slice(&text));
        check_bytes(buffer_text(&text), encode(&again, buffer_slice(&text)), bytes);

        buffer_append_byte(&again, (unsigned)draw(&seed, 256));
        struct slice rest = buffer_slice(&again);
        check_bytes(buffer_text(&text), value_take(&rest), bytes);
        assert_int_equal(rest.size, 1);
        rest = (struct slice){bytes.data, draw(&seed, bytes.size)};
        assert_int_equal(value_take(&rest).size, 0);
    }
    buffer_free(&text);
    buffer_free(&form);
    buffer_free(&again);
}

static void test_damaged_forms_are_written_as_json_from_within_their_bytes(void **state)
{
    (void)state;
    uint64_t seed = 5;
    struct buffer text = {0}, form = {0};
    for (int round = 0; round < 20000; round++) {
        text.size = 0;
        draw_value(&seed, &text, 2);
        char *damaged = exact_copy(encode(&form, buffer_slice(&text)));
        damaged[draw(&seed, form.size)] = (char)draw(&seed, 256);
        text.size = 0;
        value_write(&text, (struct slice){damaged, form.size}, JSON_SPELLING_PLAIN);
        free(damaged);
        check_is_json(buffer_slice(&text));
    }
    buffer_free(&text);
    buffer_free(&form);
}

static void test_nesting_is_bounded(void **state)
{
    (void)state;
    char text[2 * NESTING_MAX];
    memset(text, '[', NESTING_MAX);
    memset(text + NESTING_MAX, ']', NESTING_MAX);
    struct buffer form = {0}, got = {0};
    value_write(&got, encode(&form, (struct slice){text, sizeof text}), JSON_SPELLING_PLAIN);
    check_bytes("deepest", buffer_slice(&got), (struct slice){text, sizeof text});

    struct slice endless = {memset(buffer_reserve(&form, MIB), 0xd0, MIB), MIB};
    assert_int_equal(value_take(&endless).size, 0);
    buffer_free(&form);
    buffer_free(&got);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_bytes_are_frozen),
        cmocka_unit_test(test_sequences_rise_across_kinds),
        cmocka_unit_test(test_equal_values_are_written_one_way),
        cmocka_unit_test(test_a_vast_exponent_is_refused_and_compares_as_text),
        cmocka_unit_test(test_numbers_order_as_naive_decimals_do),
        cmocka_unit_test(test_forms_come_back_whole_and_end_by_themselves),
        cmocka_unit_test(test_damaged_forms_are_written_as_json_from_within_their_bytes),
        cmocka_unit_test(test_nesting_is_bounded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
