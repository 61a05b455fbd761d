#include "schemas/decode/connect.h"
#include "schemas/envelope/format.h"
#include "tests/unit/backticks.h"
#include "tests/unit/checks.h"

#define INT "`type`:`int32`"
#define DATE INT ",`name`:`io.debezium.time.Date`"
#define DECIMAL(scale)                                                                             \
    "`type`:`bytes`,`name`:`org.apache.kafka.connect.data.Decimal`,`parameters`:{`scale`:`" scale  \
    "`,`connect.decimal.precision`:`12`}"
#define VARIABLE "`type`:`struct`,`name`:`io.debezium.data.VariableScaleDecimal`"
#define ARRAY(items) "`type`:`array`,`items`:{" items "}"
#define MAP(keys, values) "`type`:`map`,`keys`:{" keys "},`values`:{" values "}"
#define STRUCT(fields) "`type`:`struct`,`fields`:[" fields "]"
#define FIELD(name, type) "{`field`:`" name "`," type "}"
#define ROW                                                                                        \
    STRUCT(FIELD("id", INT) "," FIELD("day", DATE ",`default`:5") "," FIELD("n", DECIMAL("2")))
#define ENVELOPE                                                                                   \
    STRUCT(FIELD("before", ROW) "," FIELD("after", ROW) "," FIELD("op", "`type`:`string`"))
#define UNCHANGED                                                                                  \
    "[95,95,100,101,98,101,122,105,117,109,95,117,110,97,118,97,105,108,97,98,108,101,95,118,97,"  \
    "108,117,101]"

static struct connect_schema *compile(const char *members, struct error *err)
{
    struct buffer inside = {0}, text = {0};
    buffer_format(&inside, "{%s}", members);
    struct connect_schema *schema = connect_compile(set_json(&text, buffer_text(&inside)), err);
    buffer_free(&inside);
    buffer_free(&text);
    return schema;
}

static void write_tokens(struct buffer *out, const struct json_token *token)
{
    assert_int_equal(token->kind, json_kind_of(token->text));
    if (token->kind != JSON_OBJECT || token->span == 1) {
        json_compact(out, token->text);
        return;
    }
    for (const struct json_token *at = token + 1; at < token + token->span; at += at->span) {
        buffer_format(out, "%c\"%.*s\":", at == token + 1 ? '{' : ',', SLICE_ARGS(at->name));
        write_tokens(out, at);
    }
    buffer_append_byte(out, '}');
}

static void convert(struct buffer *out, const char *members, struct slice payload, unsigned depth)
{
    struct error err;
    struct json_document document = {0};
    struct connect_values values = {0};
    struct connect_schema *schema = compile(members, &err);
    assert_true(json_parse(&document, payload, depth, &err) || !schema);
    if (schema && connect_convert(schema, document.tokens, &values, &err))
        write_tokens(out, document.tokens);
    else
        buffer_append(out, slice_of(err.code));
    connect_free(schema);
    connect_values_free(&values);
    json_document_free(&document);
}

static void test_a_payload_is_the_same_at_every_depth(void **state)
{
    (void)state;
    /* clang-format off */
    static const struct {
        const char *schema, *payload, *want;
    } cases[] = {
        {DATE, "1", "`1970-01-02`"},
        {ROW, "{`id`:9007199254740993,`day`:1,`n`:`AxY=`}", "{`id`:9007199254740993,`day`:`1970-01-02`,`n`:7.90}"},
        {ROW, "{`n`:`AxY=`, `x`:1, `d\\u0061y`:1}", "{`n`:7.90,`x`:1,`d\\u0061y`:`1970-01-02`}"},
        {ROW, "{`id`:1,`day`:null}", "{`id`:1,`day`:null}"},
        {ROW, "{}", "{}"},
        {ROW, "null", "null"},
        {ENVELOPE, "{`before`:null,`after`:{`id`:1,`day`:1},`op`:`c`}", "{`before`:null,`after`:{`id`:1,`day`:`1970-01-02`},`op`:`c`}"},
        {STRUCT(FIELD("v", VARIABLE) "," FIELD("d", DATE)), "{`v`:{`scale`:1,`value`:`Tw==`},`d`:0}", "{`v`:7.9,`d`:`1970-01-01`}"},
        {ARRAY(ARRAY(DECIMAL("1"))), "[[`AQ==`, null], [], null]", "[[0.1,null],[],null]"},
        {ARRAY(ROW), "[{`day`:0}]", "[{`day`:`1970-01-01`}]"},
        {MAP("`type`:`string`", DATE), "{`a`:0,`b`:null}", "{`a`:`1970-01-01`,`b`:null}"},
        {MAP(DATE, DECIMAL("1")), "[[0,`AQ==`]]", "[[`1970-01-01`,0.1]]"},
        {ARRAY(DATE), UNCHANGED, UNCHANGED},
        {ARRAY(DATE), "[95,95]", "[`1970-04-06`,`1970-04-06`]"},
        {ROW, "{`day`:true}", "value_mistyped"},
        {ROW, "[1]", "value_mistyped"},
        {ARRAY(DATE), "{`a`:1}", "value_mistyped"},
        {MAP(DATE, DATE), "[1]", "value_mistyped"},
        {"`type`:`date`", "1", "schema_malformed"},
        {"`type`:`struct`", "{}", "schema_malformed"},
        {"`type`:`array`", "[]", "schema_malformed"},
        {STRUCT("{" INT "}"), "{}", "schema_malformed"},
        {STRUCT(FIELD("a", INT) "," FIELD("a", INT)), "{}", "schema_malformed"},
        {DECIMAL("99999"), "1", "schema_malformed"},
    };
    /* clang-format on */
    struct buffer text = {0}, got = {0};
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        for (unsigned depth = 0; depth < 4; depth++) {
            convert(&got, cases[i].schema, set_json(&text, cases[i].payload), depth);
            check_bytes(cases[i].payload, buffer_slice(&got), set_json(&text, cases[i].want));
            got.size = 0;
        }
    }
    assert_true(format_debezium.is_placeholder(SLICE(UNCHANGED)));
    buffer_free(&text);
    buffer_free(&got);
}

static void test_a_nested_columns_own_text_is_typed_too(void **state)
{
    (void)state;
    struct error err;
    struct json_document document = {0};
    struct connect_values values = {0};
    struct connect_schema *schema = compile(STRUCT(FIELD("after", ROW)), &err);
    assert_true(json_parse(&document, SLICE("{\"after\":{\"day\": 0}}"), 2, &err));
    assert_true(connect_convert(schema, document.tokens, &values, &err));
    check_bytes("after", document.tokens[1].text, SLICE("{\"day\":\"1970-01-01\"}"));
    connect_free(schema);
    connect_values_free(&values);
    json_document_free(&document);
}

static void test_a_small_record_cannot_swell_without_limit(void **state)
{
    (void)state;
    struct buffer payload = {0}, got = {0};
    for (int i = 0; i < 5000; i++)
        buffer_append(&payload, i ? SLICE(",1") : SLICE("[1"));
    buffer_append_byte(&payload, ']');
    convert(&got, ARRAY(DECIMAL("16000")), buffer_slice(&payload), 1);
    check_written("decimals", &got, "record_too_large");
    buffer_free(&payload);
    buffer_free(&got);
}

static void test_rows_have_the_schemas_types(void **state)
{
    (void)state;
    struct error err;
    struct connect_schema *envelope = compile(ENVELOPE, &err);
    const struct row_types *after = connect_types(envelope, SLICE("aft\\u0065r"));
    assert_int_equal(after->count, 3);
    check_bytes("name", after->columns[2].name, SLICE("n"));
    assert_true(type_equal(after->columns[0].type, (struct type){TYPE_INTEGER, 32, 0}));
    assert_true(type_equal(after->columns[2].type, (struct type){TYPE_DECIMAL, 12, 2}));
    assert_int_equal(after->id, connect_types(envelope, SLICE("before"))->id);
    assert_int_not_equal(after->id, connect_types(envelope, NO_SLICE)->id);
    assert_null(connect_types(envelope, SLICE("op")));
    assert_null(connect_types(envelope, SLICE("other")));
    connect_free(envelope);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_payload_is_the_same_at_every_depth),
        cmocka_unit_test(test_a_nested_columns_own_text_is_typed_too),
        cmocka_unit_test(test_a_small_record_cannot_swell_without_limit),
        cmocka_unit_test(test_rows_have_the_schemas_types),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
