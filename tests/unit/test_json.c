#include "schemas/json/json_read.h"
#include "schemas/json/json_scan.h"
#include "schemas/json/json_write.h"
#include "schemas/record/limits.h"
#include "tests/unit/checks.h"

static const char event[] =
    "{\"before\":null,\"after\":{\"order_id\":1234567,\"total\":-12.50e+3,\"city\":\"Zürich €😀\","
    "\"gift\":false,\"tags\":[true,{\"a\":[]},\"\\ud83d\\ude00\\u00e9\\n\"]},\"source\":{"
    "\"connector\":\"postgresql\",\"sequence\":\"[\\\"30000168\\\",\\\"30000216\\\"]\","
    "\"ts_ns\":1790000000001000000,\"xmin\":null}, \"op\" : \"c\"}";

/* Returns the error's code, or "" if the input is taken. */
static const char *verdict(struct slice input, unsigned depth)
{
    static struct error err;
    struct json_document document = {0};
    char *copy = exact_copy(input);
    bool taken = json_parse(&document, (struct slice){copy, input.size}, depth, &err);
    free(copy);
    json_document_free(&document);
    assert_true(taken || err.class == ERROR_RECORD);
    return taken ? "" : err.code;
}

/* Tries the text alone, and where enough follows it for the vector loops to run. */
static void check_verdict(const char *text, const char *want)
{
    struct buffer padded = {0};
    buffer_format(&padded, "%s%40s", text, "");
    for (unsigned depth = 0; depth < 3; depth++) {
        check_bytes(text, slice_of(verdict(slice_of(text), depth)), slice_of(want));
        check_bytes(text, slice_of(verdict(buffer_slice(&padded), depth)), slice_of(want));
    }
    buffer_free(&padded);
}

static void test_json_is_accepted(void **state)
{
    (void)state;
    static const char *const texts[] = {
        "null",
        "true",
        "false",
        "0",
        "-0",
        "-0.0e-0",
        "1E+2",
        "1e999999999999999999999",
        "12345678901234567890123456789012345678",
        "\"\"",
        "\"\x7f\"",
        "\"\\u0000\"",
        "\"\\\"\\\\\\/\\b\\f\\n\\r\\t\"",
        "\"\\uD83D\\ude00\"",
        "\"\\ud7ff\\ue000\"",
        "\"\xc2\x80\xe0\xa0\x80\xed\x9f\xbf\"",
        "\"\xf0\x90\x80\x80\xf4\x8f\xbf\xbf\"",
        "[]",
        "{}",
        " \t\r\n[ ] ",
        "{ }",
        "[1 , [ ] ,{}]",
        "{\"\":0}",
        "{\"a\":1,\"a\":2}",
        event,
    };
    for (size_t i = 0; i < ARRAY_COUNT(texts); i++)
        check_verdict(texts[i], "");
}

static void test_anything_else_is_refused(void **state)
{
    (void)state;
    static const char *const texts[] = {
        "",
        "nul",
        "nulll",
        "True",
        "NaN",
        "-",
        "+1",
        "01",
        "-01",
        "1.",
        ".5",
        "1.e1",
        "1e",
        "1e+",
        "0x1",
        "1 2",
        "'a'",
        "\"a",
        "\"\\",
        "\"\\x\"",
        "\"\\u12\"",
        "\"\\u12g4\"",
        "\"\t\"",
        "\"\x1f\"",
        "\"\\ud800\"",
        "\"\\udc00\\udc00\"",
        "\"\\ud800\\u0041\"",
        "\"\\ud800\\n\"",
        "\"\x80\"",
        "\"\xc1\xbf\"",
        "\"\xc3\"",
        "\"\xe0\x9f\xbf\"",
        "\"\xed\xa0\x80\"",
        "\"\xe2\x82\"",
        "\"\xf0\x8f\xbf\xbf\"",
        "\"\xf4\x90\x80\x80\"",
        "\"\xf5\x80\x80\x80\"",
        "\xef\xbb\xbf{}",
        "\f1",
        "[",
        "[,]",
        "[1,]",
        "[1 2]",
        "[1}",
        "{]",
        "{,}",
        "{a:1}",
        "{1:1}",
        "{\"a\"}",
        "{\"a\":}",
        "{\"a\" 1}",
        "{\"a\":1,}",
        "{\"a\":1]",
        "{\"\xff\":1}",
        "{}{}",
        "{},",
    };
    for (size_t i = 0; i < ARRAY_COUNT(texts); i++)
        check_verdict(texts[i], "json_malformed");
    assert_string_equal(verdict(SLICE("{}\0"), 1), "json_malformed");
    assert_string_equal(verdict(NO_SLICE, 1), "json_malformed");
}

static void test_every_truncation_is_refused(void **state)
{
    (void)state;
    for (size_t size = 0; size < sizeof event - 1; size++)
        for (unsigned depth = 0; depth < 4; depth++)
            assert_string_equal(verdict((struct slice){event, size}, depth), "json_malformed");
}

static void test_an_error_gives_the_byte_and_no_input(void **state)
{
    (void)state;
    struct json_document document = {0};
    struct error err;
    assert_false(json_parse(&document, SLICE("{\"secret\" 1}"), 1, &err));
    assert_string_equal(err.message, "malformed JSON at byte 11: expected ':'");
    json_document_free(&document);
}

static void repeat(struct buffer *out, const char *text, size_t count)
{
    while (count-- > 0)
        buffer_append(out, slice_of(text));
}

static void test_limits_are_exact(void **state)
{
    (void)state;
    struct buffer text = {0};
    for (size_t extra = 0; extra < 2; extra++) {
        text.size = 0;
        repeat(&text, "{\"a\":[", NESTING_MAX / 2);
        repeat(&text, "{}", extra);
        repeat(&text, "]}", NESTING_MAX / 2);
        assert_string_equal(verdict(buffer_slice(&text), 2), extra ? "nesting_too_deep" : "");

        buffer_set(&text, SLICE("{\"row\":{"));
        repeat(&text, "\"a\":1,", COLUMNS_MAX - 1 + extra);
        buffer_append(&text, SLICE("\"z\":1}}"));
        assert_string_equal(verdict(buffer_slice(&text), 2), extra ? "too_many_columns" : "");
        assert_string_equal(verdict(buffer_slice(&text), 1), "");
    }
    text.size = 0;
    repeat(&text, "[", MIB);
    assert_string_equal(verdict(buffer_slice(&text), 2), "nesting_too_deep");
    buffer_free(&text);
}

static void test_tokens_reach_the_depth_asked_for(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        unsigned depth;
        const char *want; /* name=text/kind/span, then E for escaped and S for spaced. */
    } cases[] = {
        {" {\"a\":1} ", 0, "={\"a\":1}/5/1;"},
        {" {\"a\":true} ", 1, "={\"a\":true}/5/2;a=true/1/1;"},
        {"[{\"a\":1}]", 5, "=[{\"a\":1}]/4/1;"},
        {"{\"\\n\": \"a b\"}", 1, "={\"\\n\": \"a b\"}/5/2S;\\n=\"a b\"/3/1E;"},
        {"{\"a\":[[ ]],\"b\":[]}", 1, "={\"a\":[[ ]],\"b\":[]}/5/3S;a=[[ ]]/4/1S;b=[]/4/1;"},
        {"{\"a\":{\"b\":{\"c\":1}},\"d\":null}", 2,
         "={\"a\":{\"b\":{\"c\":1}},\"d\":null}/5/4;a={\"b\":{\"c\":1}}/5/2;b={\"c\":1}/5/1;"
         "d=null/0/1;"},
    };
    struct json_document document = {0};
    struct buffer got = {0};
    struct error err;
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        assert_true(json_parse(&document, slice_of(cases[i].text), cases[i].depth, &err));
        for (size_t j = 0; j < document.count; j++) {
            const struct json_token *token = &document.tokens[j];
            buffer_format(&got, "%.*s=%.*s/%d/%u%s%s;", SLICE_ARGS(token->name),
                          SLICE_ARGS(token->text), token->kind, token->span,
                          token->name_escaped ? "E" : "", token->spaced ? "S" : "");
        }
        check_written(cases[i].text, &got, cases[i].want);
    }
    buffer_free(&got);
    json_document_free(&document);
}

static void test_a_member_is_the_last_of_its_exact_name(void **state)
{
    (void)state;
    struct json_document document = {0};
    struct error err;
    assert_true(
        json_parse(&document, SLICE("{\"a\":1,\"\\u0061\":2,\"o\":{\"a\":3,\"b\":4}}"), 2, &err));
    const struct json_token *a = json_member(document.tokens, SLICE("a"));
    check_bytes("a", a->text, SLICE("2"));
    assert_null(json_member(document.tokens, SLICE("A")));
    assert_null(json_member(document.tokens, SLICE("b")));
    assert_null(json_member(a, SLICE("a")));
    assert_null(json_member(NULL, SLICE("a")));
    json_document_free(&document);
}

static void test_validated_text_is_walked_compacted_and_unescaped(void **state)
{
    (void)state;
    struct slice text = SLICE("{ \"a\\\"\" : [ 1 , \"] \\\\\" ] ,\n\"b\":-1.5 , \"\":{ } }");
    struct buffer got = {0};
    struct slice name, value;
    for (struct json_items items = json_items_of(text); json_items_next(&items, &name, &value);)
        buffer_format(&got, "%.*s=%.*s;", SLICE_ARGS(name), SLICE_ARGS(value));
    check_written("members", &got, "a\\\"=[ 1 , \"] \\\\\" ];b=-1.5;={ };");

    struct json_items items = json_items_of(SLICE("[null,\"\",[2],3]"));
    while (json_items_next(&items, &name, &value))
        buffer_format(&got, "%.*s=%.*s;", SLICE_ARGS(name), SLICE_ARGS(value));
    check_written("elements", &got, "=null;=\"\";=[2];=3;");
    items = json_items_of(SLICE("[ ]"));
    assert_false(json_items_next(&items, &name, &value));

    json_compact(&got, text);
    check_written("compact", &got, "{\"a\\\"\":[1,\"] \\\\\"],\"b\":-1.5,\"\":{}}");
    check_bytes("escapes", json_unescaped(&got, SLICE("a\\u0000\\/\\t\\u20AC\\ud83d\\ude00z")),
                SLICE("a\0/\t€😀z"));
    struct slice plain = SLICE("plain");
    assert_ptr_equal(json_unescaped(&got, plain).data, plain.data);
    buffer_free(&got);
}

static void test_vector_and_portable_scans_agree_on_every_byte_and_place(void **state)
{
    (void)state;
    for (size_t size = 1; size <= 42; size++) {
        char *text = memory_alloc(size);
        const char *end = text + size;
        for (size_t at = 0; at < size; at++) {
            for (unsigned byte = 0; byte < 256; byte++) {
                memset(text, '7', size);
                text[at] = (char)byte;
                bool plain = byte >= 0x20 && byte < 0x80 && byte != '"' && byte != '\\';
                bool digit = byte >= '0' && byte <= '9';
                assert_ptr_equal(json_skip_plain(text, end), plain ? end : text + at);
                assert_ptr_equal(json_skip_plain_portable(text, end), plain ? end : text + at);
                assert_ptr_equal(json_skip_digits(text, end), digit ? end : text + at);
                assert_ptr_equal(json_skip_digits_portable(text, end), digit ? end : text + at);
            }
        }
        free(text);
    }
}

static void test_both_counts_of_a_block_agree_on_every_pattern(void **state)
{
    (void)state;
    for (unsigned pattern = 0; pattern < 1U << JSON_BLOCK_BYTES; pattern++) {
        json_block passes = {0};
        for (size_t i = 0; i < JSON_BLOCK_BYTES; i++)
            passes[i] = (int8_t)(pattern >> i & 1 ? -1 : 0);
        assert_int_equal(json_count_passed(passes), __builtin_ctz(~pattern));
        assert_int_equal(json_count_passed_portable(passes), __builtin_ctz(~pattern));
    }
}

static void check_tokens_alike(const struct json_document *got, const struct json_document *want)
{
    assert_int_equal(got->count, want->count);
    for (size_t i = 0; i < got->count; i++) {
        const struct json_token *a = &got->tokens[i], *b = &want->tokens[i];
        check_bytes("name", a->name, b->name);
        check_bytes("text", a->text, b->text);
        assert_true(a->span == b->span && a->kind == b->kind &&
                    a->name_escaped == b->name_escaped && a->spaced == b->spaced);
    }
}

/* The walk shares no code with the tokenizer's quick path. */
static void check_tokens_by_walking(const struct json_token *object)
{
    const struct json_token *token = object + 1;
    struct slice name, value;
    for (struct json_items items = json_items_of(object->text);
         json_items_next(&items, &name, &value); token += token->span) {
        check_bytes("name", token->name, name);
        check_bytes("text", token->text, value);
        assert_int_equal(token->kind, json_kind_of(value));
        if (token->span > 1)
            check_tokens_by_walking(token);
    }
    assert_ptr_equal(token, object + object->span);
}

/* At depth 0 no member takes the quick path, so that verdict is the measure. */
static void test_earlier_inputs_change_no_result(void **state)
{
    (void)state;
    static const char usual[] =
        "{\"a\":{\"id\":0,\"\":10.25,\"a_name_above_one_block\":\"é\\n\\\"\\\\\",\"b\":true,"
        "\"a_name_that_is_longer_than_two_blocks\":false},\"n\":null,\"ts\":17900000000010000001,"
        "\"text\":\"a string that is longer than a "
        "block\",\"z\":{\"y\":1,\"x\":\"😀\"},\"op\":\"c\"}";
    static const char bytes[] = "\"\\{}[],: 01.-enx\n\x80\xc3";
    struct json_document used = {0};
    uint64_t seed = 1;
    for (int round = 0; round < 30000; round++) {
        size_t size = round % 8 ? sizeof usual - 1 : 1 + draw(&seed, sizeof usual - 1);
        char *text = exact_copy((struct slice){usual, size});
        for (size_t edits = draw(&seed, 3); edits > 0; edits--)
            text[draw(&seed, size)] = bytes[draw(&seed, sizeof bytes)];
        struct slice input = {text, size};
        struct json_document fresh = {0};
        struct error got, want;
        bool valid = json_parse(&fresh, input, 0, &want);
        assert_int_equal(json_parse(&used, input, 2, &got), valid);
        if (valid) {
            assert_true(json_parse(&fresh, input, 2, &want));
            check_tokens_alike(&used, &fresh);
            if (used.count > 1)
                check_tokens_by_walking(used.tokens);
        } else {
            assert_string_equal(got.message, want.message);
        }
        json_document_free(&fresh);
        free(text);
    }
    json_document_free(&used);
}

static void test_strings_are_written_in_each_spelling(void **state)
{
    (void)state;
    static const char *const wants[JSON_SPELLING_COUNT] = {
        "\"\\\"\\\\/\\b\\f\\n\\r\\t\\u0000\\u001f\x7fé😀\xef\xbf\xbd!\"",
        "\"\\\"\\\\/\\b\\f\\n\\r\\t\\u0000\\u001F\x7fé\\uD83D\\uDE00\xef\xbf\xbd!\"",
        "\"\\\"\\\\/\\b\\f\\n\\r\\t\\u0000\\u001f\\u007f\\u00e9\\ud83d\\ude00\\ufffd!\"",
    };
    struct buffer got = {0};
    for (enum json_spelling spelling = 0; spelling < JSON_SPELLING_COUNT; spelling++) {
        json_write_string_as(&got, SLICE("\"\\/\b\f\n\r\t\0\x1f\x7fé😀\xc3!"), spelling);
        check_written("spelling", &got, wants[spelling]);
    }
    json_write_string(&got, NO_SLICE);
    check_written("empty", &got, "\"\"");
    buffer_free(&got);
}

static void test_any_bytes_are_written_as_json(void **state)
{
    (void)state;
    uint64_t seed = 1;
    struct buffer got = {0};
    for (int round = 0; round < 5000; round++) {
        size_t size = 1 + draw(&seed, 40);
        char *bytes = memory_alloc(size);
        for (size_t i = 0; i < size; i++)
            bytes[i] = (char)draw(&seed, 256);
        got.size = 0;
        json_write_string_as(&got, (struct slice){bytes, size}, round % JSON_SPELLING_COUNT);
        free(bytes);
        assert_string_equal(verdict(buffer_slice(&got), 0), "");
    }
    buffer_free(&got);
}

static void test_base64_is_padded(void **state)
{
    (void)state;
    static const char *const wants[] = {"\"\"", "\"+w==\"", "\"+/8=\"", "\"+/9h\"", "\"+/9hYg==\""};
    struct buffer got = {0};
    for (size_t size = 0; size < ARRAY_COUNT(wants); size++) {
        json_write_base64(&got, (struct slice){"\373\377ab", size});
        check_written("base64", &got, wants[size]);
    }
    buffer_free(&got);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_json_is_accepted),
        cmocka_unit_test(test_anything_else_is_refused),
        cmocka_unit_test(test_every_truncation_is_refused),
        cmocka_unit_test(test_an_error_gives_the_byte_and_no_input),
        cmocka_unit_test(test_limits_are_exact),
        cmocka_unit_test(test_tokens_reach_the_depth_asked_for),
        cmocka_unit_test(test_a_member_is_the_last_of_its_exact_name),
        cmocka_unit_test(test_validated_text_is_walked_compacted_and_unescaped),
        cmocka_unit_test(test_vector_and_portable_scans_agree_on_every_byte_and_place),
        cmocka_unit_test(test_both_counts_of_a_block_agree_on_every_pattern),
        cmocka_unit_test(test_earlier_inputs_change_no_result),
        cmocka_unit_test(test_strings_are_written_in_each_spelling),
        cmocka_unit_test(test_any_bytes_are_written_as_json),
        cmocka_unit_test(test_base64_is_padded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
