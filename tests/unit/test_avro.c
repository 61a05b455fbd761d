#include "base/pack.h"
#include "schemas/avro/avro_read.h"
#include "schemas/avro/avro_skip.h"
#include "schemas/envelope/format.h"
#include "schemas/record/limits.h"
#include "tests/unit/avro_oracle.h"
#include "tests/unit/avro_samples.h"

/* Schemas here are written with single quotes. */
#define ROW(fields) "{'type':'record','name':'Row','fields':[" fields "]}"
#define FIELD(name, type) "{'name':'" name "','type':" type "}"
#define ARRAY(items) "{'type':'array','items':" items "}"
#define MAP(values) "{'type':'map','values':" values "}"
#define CONNECT(type, name) "{'type':'" type "','connect.name':'io.debezium." name "'}"
#define DECIMAL "{'type':'bytes','logicalType':'decimal','precision':9,'scale':2}"
#define SUIT "{'type':'enum','name':'Suit','symbols':['CLUBS','HEARTS']}"
#define CHAIN ROW(FIELD("next", "['null','Row']"))
#define TOAST "38 '__debezium_unavailable_value'"

static struct avro_reader reader;
static struct error err;

static struct slice requote(struct buffer *out, const char *text)
{
    out->size = 0;
    for (; *text; text++)
        buffer_append_byte(out, *text == '\'' ? '"' : (unsigned char)*text);
    return buffer_slice(out);
}

static struct avro_schema *try_compile(const char *text)
{
    struct buffer quoted = {0};
    struct avro_schema *schema = avro_schema_compile(requote(&quoted, text), NULL, 0, &err);
    buffer_free(&quoted);
    return schema;
}

static struct avro_schema *compile(const char *text)
{
    struct avro_schema *schema = try_compile(text);
    if (!schema)
        fail_msg("%s: %s", text, err.message);
    return schema;
}

static void check_tokens(unsigned depth)
{
    struct json_document parsed = {0};
    assert_true(json_parse(&parsed, buffer_slice(&reader.text), depth, &err));
    assert_int_equal(reader.document.count, parsed.count);
    for (size_t i = 0; i < parsed.count; i++) {
        const struct json_token *got = &reader.document.tokens[i], *want = &parsed.tokens[i];
        assert_true(got->text.data == want->text.data && got->text.size == want->text.size);
        assert_true(slice_equal(got->name, want->name) && got->name_escaped == want->name_escaped);
        assert_true(got->span == want->span && got->kind == want->kind && !want->spaced);
    }
    json_document_free(&parsed);
}

/* Whatever is decoded has the tokens that its text would give, and ends where a skip ends. */
static bool decode(const struct avro_schema *schema, struct slice bytes, unsigned depth)
{
    char *copy = exact_copy(bytes);
    struct slice rest = {copy, bytes.size}, datum;
    const struct avro_node *root = avro_schema_root(schema);
    bool whole = avro_take_datum(root, &rest, &datum, &err) && !rest.size;
    bool decoded = avro_decode(&reader, root, (struct slice){copy, bytes.size}, depth, &err);
    free(copy);
    if (decoded) {
        assert_true(whole);
        check_tokens(depth);
    } else {
        assert_int_equal(err.class, ERROR_RECORD);
    }
    return decoded;
}

static bool decode_hex(const char *text, const char *hex)
{
    struct avro_schema *schema = compile(text);
    struct buffer bytes = {0};
    bool decoded = decode(schema, append_hex(&bytes, slice_of(hex)), 2);
    buffer_free(&bytes);
    avro_schema_free(schema);
    return decoded;
}

static void check_text(const char *name, const char *want)
{
    struct buffer quoted = {0};
    check_bytes(name, buffer_slice(&reader.text), requote(&quoted, want));
    buffer_free(&quoted);
}

static void check_message(const char *name, const char *part)
{
    if (!strstr(err.message, part))
        fail_msg("%s: \"%s\" lacks \"%s\"", name, err.message, part);
}

static void test_each_type_becomes_json(void **state)
{
    (void)state;
    static const struct {
        const char *schema, *hex, *want;
    } cases[] = {
        {"'null'", "", "null"},
        {"'long'", "ff ff ff ff ff ff ff ff ff 01", "-9223372036854775808"},
        {"'long'", "82 80 00", "1"},
        {"'int'", "fe ff ff ff 0f", "2147483647"},
        {"'float'", "cd cc cc 3d", "0.1"},
        {"'double'", "00 00 00 00 00 00 f0 ff", "'-Infinity'"},
        {"'string'", "0c 22 5c 0a 00 c3 a9", "'\\'\\\\\\n\\u0000\xc3\xa9'"},
        {"'bytes'", "04 03 16", "'AxY='"},
        {"{'type':'fixed','name':'F','size':0}", "", "''"},
        {"{'type':{'type':'boolean'}}", "01", "true"},
        {SUIT, "02", "'HEARTS'"},
        {"['string','null']", "02", "null"},
        {ROW(""), "", "{}"},
        {ROW(FIELD("a\\'b", "'int'")), "02", "{'a\\'b':1}"},
        {ARRAY("'null'"), "04 02 00", "[null,null,null]"},
        {ARRAY("'int'"), "03 04 02 04 02 06 00", "[1,2,3]"},
        {MAP("'int'"), "01 06 02 'k' 02 02 00 04 00", "{'k':1,'':2}"},
        {CHAIN, "02 02 00", "{'next':{'next':{'next':null}}}"},
        {DECIMAL, "04 03 16", "7.90"},
        {ROW("{'name':'d','type':" DECIMAL ",'default':'\\u0000'}"), "04 ff 6a", "{'d':-1.50}"},
        {"{'type':'fixed','name':'F','size':2,'logicalType':'decimal','precision':4,'scale':1}",
         "ff ff", "-0.1"},
        {"{'type':'int','logicalType':'date'}", "01", "'1969-12-31'"},
        {"{'type':'long','logicalType':'timestamp-millis'}", "02", "'1970-01-01T00:00:00.001000Z'"},
        {"{'type':'string','logicalType':'date'}", "02 'x'", "'x'"},
        {"{'type':'long','logicalType':'unheard-of'}", "02", "1"},
        {ARRAY(CONNECT("long", "time.MicroTime")), "02 02 00", "['00:00:00.000001']"},
        {CONNECT("string", "time.ZonedTimestamp"), "32 '2026-03-01T10:00:00+01:00'",
         "'2026-03-01T09:00:00.000000Z'"},
        {ROW(FIELD("n",
                   "{'type':'record','name':'V','connect.name':"
                   "'io.debezium.data.VariableScaleDecimal','fields':[" FIELD(
                       "scale", "'int'") "," FIELD("value", "'bytes'") "]}") "," FIELD("m", "'V'")),
         "04 04 03 16 00 02 07", "{'n':7.90,'m':7}"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        if (!decode_hex(cases[i].schema, cases[i].hex))
            fail_msg("%s: %s", cases[i].schema, err.message);
        check_text(cases[i].schema, cases[i].want);
    }
}

static void test_placeholders_stay_placeholders(void **state)
{
    (void)state;
#define TOAST_NUMBERS                                                                              \
    "38 be01 be01 c801 ca01 c401 ca01 f401 d201 ea01 da01 be01 ea01 dc01 c201 ec01 c201 d201 "     \
    "d801 c201 c401 d801 ca01 be01 ec01 c201 d801 ea01 ca01 00"
    static const struct {
        const char *schema, *hex;
    } cases[] = {
        {"['null','string']", "02" TOAST},
        {"'bytes'", TOAST},
        {DECIMAL, TOAST},
        {CONNECT("string", "data.Json"), TOAST},
        {ARRAY("['null','string']"), "02 02" TOAST "00"},
        {ARRAY("'bytes'"), "02" TOAST "00"},
        {ARRAY(CONNECT("string", "time.ZonedTimestamp")), "02" TOAST "00"},
        {MAP("'string'"), "02" TOAST TOAST "00"},
        {ARRAY("'long'"), TOAST_NUMBERS},
        {ARRAY(CONNECT("int", "time.Date")), TOAST_NUMBERS},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++)
        if (!decode_hex(cases[i].schema, cases[i].hex) ||
            !format_debezium.is_placeholder(buffer_slice(&reader.text)))
            fail_msg("%s gave %.*s", cases[i].schema, SLICE_ARGS(buffer_slice(&reader.text)));
}

static void test_bad_data_is_refused_with_its_cause(void **state)
{
    (void)state;
    static const struct {
        const char *schema, *hex, *cause;
    } cases[] = {
        {"'int'", "02 00", "at byte 2: more follows"},
        {"'int'", "80 80 80 80 10", "at byte 1: an integer is too large"},
        {"'long'", "ff ff ff ff ff ff ff ff ff 02", "an integer is too large"},
        {"'long'", "80 80 80 80 80 80 80 80 80 80 00", "an integer is too large"},
        {"'boolean'", "02", "neither 0 nor 1"},
        {"'string'", "01", "a length is negative"},
        {"'bytes'", "80 80 80 80 80 40 00", "passes the end"},
        {"'string'", "04 'a' ff", "at byte 3: invalid UTF-8"},
        {"'string'", "08 0a ed a0 80", "at byte 3: invalid UTF-8"},
        {ROW(FIELD("s", "'string'") "," FIELD("n", "'int'")), "02 c3 a9 01", "invalid UTF-8"},
        {CONNECT("string", "time.ZonedTimestamp"), "02 ff", "invalid UTF-8"},
        {MAP("'null'"), "02 02 ff 00", "invalid UTF-8"},
        {SUIT, "04", "no such symbol"},
        {SUIT, "01", "no such symbol"},
        {"['null','int']", "04", "no such branch"},
        {"[]", "00", "no such branch"},
        {"{'type':'fixed','name':'F','size':2000000000}", "00", "ends too early"},
        {ARRAY("'int'"), "80 80 80 80 80 40 00", "more items are declared"},
        {ARRAY("'int'"), "ff ff ff ff ff ff ff ff ff 01 00", "more items are declared"},
        {MAP("'null'"), "80 80 80 80 80 40 00", "more items are declared"},
        {ARRAY("'int'"), "01 04 02 00", "not of its declared size"},
        {ARRAY("'null'"), "80 80 80 80 80 40 00", "limit of 16 MiB"},
        {ROW(FIELD("self", "'Row'")), "", "limit of 128 levels"},
        {ROW(FIELD("at", CONNECT("string", "time.ZonedTimestamp"))), "02 'x'", "\"at\" is not"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        if (decode_hex(cases[i].schema, cases[i].hex))
            fail_msg("%s took %s", cases[i].schema, cases[i].hex);
        check_message(cases[i].schema, cases[i].cause);
    }
    assert_false(decode_hex(ROW(FIELD("outer", "{'type':'record','name':'In','fields':[" FIELD(
                                                   "flag", "'boolean'") "]}")),
                            "07"));
    assert_string_equal(err.detail, "It is in the field \"flag\".");
}

static void test_a_huge_count_allocates_nothing(void **state)
{
    (void)state;
    avro_reader_clear(&reader);
    assert_false(decode_hex(ARRAY("'null'"), "80 80 80 80 80 40 00"));
    assert_in_range(reader.text.capacity, 1, KIB);
}

static void test_nesting_and_columns_have_their_limits(void **state)
{
    (void)state;
    struct avro_schema *chain = compile(CHAIN), *map = compile(MAP("'null'"));
    struct buffer bytes = {0};
    for (size_t levels = NESTING_MAX; levels <= NESTING_MAX + 1; levels++, bytes.size = 0) {
        while (bytes.size < levels)
            pack_signed(&bytes, bytes.size + 1 < levels);
        assert_int_equal(decode(chain, buffer_slice(&bytes), 2), levels == NESTING_MAX);
    }
    assert_string_equal(err.code, "nesting_too_deep");

    for (size_t count = COLUMNS_MAX; count <= COLUMNS_MAX + 1; count++, bytes.size = 0) {
        pack_signed(&bytes, (int64_t)count);
        for (size_t i = 0; i <= count; i++)
            pack_signed(&bytes, 0);
        assert_true(decode(map, buffer_slice(&bytes), 0));
        assert_int_equal(decode(map, buffer_slice(&bytes), 1), count == COLUMNS_MAX);
    }
    assert_string_equal(err.code, "too_many_columns");

    for (size_t count = COLUMNS_MAX; count <= COLUMNS_MAX + 1; count++, bytes.size = 0) {
        buffer_append(&bytes, SLICE("{'type':'record','name':'R','fields':["));
        for (size_t i = 0; i < count; i++)
            buffer_format(&bytes, FIELD("f%zu", "'int'") "%s", i, i + 1 < count ? "," : "]}");
        struct avro_schema *wide = try_compile(buffer_text(&bytes));
        assert_int_equal(wide != NULL, count == COLUMNS_MAX);
        avro_schema_free(wide);
    }
    check_message("a wide record", "\"R\" passes the limit of 4096 columns");
    buffer_free(&bytes);
    avro_schema_free(chain);
    avro_schema_free(map);
}

static void test_the_record_limit_holds_for_the_text(void **state)
{
    (void)state;
    struct avro_schema *schema = compile("'string'");
    struct buffer bytes = {0};
    for (size_t size = RECORD_BYTES_MAX; size <= RECORD_BYTES_MAX + 1; size++, bytes.size = 0) {
        pack_signed(&bytes, (int64_t)size - 2);
        memset(buffer_reserve(&bytes, size), 'x', size);
        bytes.size += size - 2;
        assert_int_equal(decode(schema, buffer_slice(&bytes), 1), size == RECORD_BYTES_MAX);
    }
    assert_string_equal(err.code, "record_too_large");
    avro_schema_free(schema);

    /* Each record holds the one before it twice, so no bytes at all stand for 2^60 nulls. */
    buffer_append(&bytes, SLICE("[{'type':'record','name':'R0','fields':[]}"));
    for (int i = 1; i <= 60; i++)
        buffer_format(&bytes,
                      ",{'type':'record','name':'R%d','fields':[" FIELD("%099d", "'R%d'") "," FIELD(
                          "%099d", "'R%d'") "]}",
                      i, 1, i - 1, 2, i - 1);
    buffer_append_byte(&bytes, ']');
    assert_false(decode_hex(buffer_text(&bytes), "78"));
    assert_string_equal(err.code, "record_too_large");

    schema = compile(ARRAY("{'type':'bytes','logicalType':'decimal','scale':16000}"));
    bytes.size = 0;
    pack_signed(&bytes, 100000);
    for (int i = 0; i < 100000; i++)
        buffer_append(&bytes, SLICE("\2\1"));
    pack_signed(&bytes, 0);
    assert_false(decode(schema, buffer_slice(&bytes), 1));
    assert_string_equal(err.code, "record_too_large");
    assert_in_range(reader.text.capacity, 1, 3 * RECORD_BYTES_MAX);
    for (int i = 0; i < 2; i++)
        assert_true(decode(schema, SLICE("\0"), 1));
    assert_in_range(reader.text.capacity, 1, KIB);
    avro_schema_free(schema);
    buffer_free(&bytes);
}

static void test_bad_schemas_are_refused_with_their_cause(void **state)
{
    (void)state;
    static const struct {
        const char *schema, *cause;
    } cases[] = {
        {"", "malformed JSON"},
        {"7", "a type is missing"},
        {"{}", "a type is missing"},
        {"{'type':'array'}", "a type is missing"},
        {"'record'", "no definition of the type \"record\""},
        {ROW(FIELD("a", "'x.Row'")), "no definition of the type \"x.Row\""},
        {ROW(FIELD("a", ROW(""))), "two definitions of \"Row\""},
        {ROW(FIELD("a", "'int'") "," FIELD("a", "'int'")), "two fields named \"a\""},
        {ROW("{'type':'int'}"), "a field has no name"},
        {ROW("{'name':'a'}"), "no type for the field \"a\""},
        {"{'type':'record','fields':[]}", "no name"},
        {"{'type':'record','name':'R'}", "no list of fields"},
        {"{'type':'enum','name':'E'}", "no list of symbols"},
        {"{'type':'enum','name':'E','symbols':[1]}", "a symbol is no string"},
        {"{'type':'fixed','name':'F','size':-1}", "no valid size"},
        {"['null',['int']]", "a union holds a union"},
        {"['null',{'type':['int']}]", "a union holds a union"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        assert_null(try_compile(cases[i].schema));
        assert_true(err.class == ERROR_RECORD && error_is(&err, "avro_schema_invalid"));
        check_message(cases[i].schema, cases[i].cause);
    }
    struct buffer text = {0};
    buffer_format(&text, "{'type':'fixed','size':1,'name':'F','namespace':'%01023d'}", 0);
    assert_null(try_compile(buffer_text(&text)));
    check_message("a long name", "limit of 1024 bytes");
    buffer_free(&text);
}

static void test_names_resolve_by_namespace_and_through_references(void **state)
{
    (void)state;
#define ENUM(names, symbol) "{'type':'enum'," names ",'symbols':['" symbol "']}"
    struct buffer texts[3] = {0};
    const struct slice references[] = {
        requote(&texts[0], "[" ENUM("'name':'E'", "none") "," ENUM("'name':'a.E'", "a") "," ENUM(
                               "'name':'Only','namespace':''", "only") "]"),
        requote(&texts[1], "{'type':'record','name':'b.R','namespace':'unused','fields':[" FIELD(
                               "own", ENUM("'name':'E'", "b")) "," FIELD("other", "'a.E'") "]}"),
    };
    requote(&texts[2], "{'type':'record','name':'R','namespace':'a','fields':["
                       "{'name':'near','type':'E'},{'name':'top','type':'.E'},"
                       "{'name':'far','type':{'type':'b.E'}},{'name':'only','type':'Only'},"
                       "{'name':'r','type':'b.R'}]}");
    assert_null(avro_schema_compile(buffer_slice(&texts[2]), references, 1, &err));
    check_message("a missing reference", "no definition of the type \"b.E\"");
    struct avro_schema *schema = avro_schema_compile(buffer_slice(&texts[2]), references, 2, &err);
    for (size_t i = 0; i < ARRAY_COUNT(texts); i++)
        buffer_free(&texts[i]);
    assert_true(decode(schema, SLICE("\0\0\0\0\0\0"), 2));
    check_text("names",
               "{'near':'a','top':'none','far':'b','only':'only','r':{'own':'b','other':'a'}}");
    avro_schema_free(schema);
}

static void test_a_row_has_the_types_of_the_branch_that_was_taken(void **state)
{
    (void)state;
    struct avro_schema *schema =
        compile("[{'type':'record','name':'A','fields':[{'name':'a','type':'int'}]},"
                "{'type':'record','name':'B','fields':[{'name':'price','type':['null'," DECIMAL
                "]},{'name':'either','type':['int','string']},{'name':'inner','type':'A'}]}]");
    assert_true(decode(schema, SLICE("\0\0"), 1));
    const struct row_types *a = avro_reader_types(&reader, reader.document.tokens);
    assert_true(a->count == 1 &&
                type_equal(a->columns[0].type, (struct type){TYPE_INTEGER, 32, 0}));

    assert_true(decode(schema, SLICE("\2\0\0\0\0"), 1));
    const struct row_types *b = avro_reader_types(&reader, reader.document.tokens);
    assert_true(b->count == 3 && b->id != a->id);
    assert_true(type_equal(b->columns[0].type, (struct type){TYPE_DECIMAL, 9, 2}));
    assert_int_equal(b->columns[1].type.kind, TYPE_UNKNOWN);
    assert_int_equal(b->columns[2].type.kind, TYPE_NESTED);
    assert_null(avro_reader_types(&reader, &reader.document.tokens[1]));
    assert_ptr_equal(avro_reader_types(&reader, &reader.document.tokens[3]), a);
    avro_schema_free(schema);
}

static void check_agrees(avro_value_t *value, const char *schema, unsigned round)
{
    if (!oracle_agrees(value, buffer_slice(&reader.text)))
        fail_msg("seed %u, schema %s: avro-c differs from %.*s", round, schema,
                 SLICE_ARGS(buffer_slice(&reader.text)));
}

static void mutate(struct buffer *bytes, uint64_t *seed)
{
    size_t at = draw(seed, bytes->size);
    switch (draw(seed, 4)) {
    case 0:
        memmove(bytes->data + at, bytes->data + at + 1, --bytes->size - at);
        break;
    case 1:
        bytes->data[at] = (char)draw(seed, 8);
        break;
    default:
        bytes->data[at] = (char)(bytes->data[at] ^ 1 << draw(seed, 8));
    }
}

/* Returns how many mutations were still valid. */
static size_t compare_on_a_value(const struct avro_schema *schema, const char *text,
                                 avro_value_t *value, uint64_t *seed, unsigned round)
{
    struct buffer bytes = {0}, mutated = {0};
    oracle_draw_value(value, seed);
    oracle_encode(&bytes, value);
    /* A new reader must grow its text, under tokens that point into it. */
    if (draw(seed, 2))
        avro_reader_clear(&reader);
    if (!decode(schema, buffer_slice(&bytes), (unsigned)draw(seed, 5)))
        fail_msg("seed %u, schema %s: %s", round, text, err.message);
    check_agrees(value, text, round);

    for (size_t size = 0; size < bytes.size; size++) {
        struct slice cut = {bytes.data, size}, datum;
        assert_false(decode(schema, cut, 2));
        assert_false(avro_take_datum(avro_schema_root(schema), &cut, &datum, &err));
    }
    size_t valid = 0;
    for (int i = 0; bytes.size && i < 12; i++) {
        buffer_set(&mutated, buffer_slice(&bytes));
        mutate(&mutated, seed);
        if (!decode(schema, buffer_slice(&mutated), 2))
            continue;
        assert_true(oracle_decode(buffer_slice(&mutated), value));
        check_agrees(value, text, round);
        valid++;
    }
    buffer_free(&bytes);
    buffer_free(&mutated);
    return valid;
}

static void test_we_read_what_avro_c_reads(void **state)
{
    (void)state;
    size_t valid_mutations = 0;
    for (unsigned round = 1; round <= 600; round++) {
        uint64_t seed = round;
        struct buffer text = {0};
        oracle_draw_schema(&text, &seed);
        struct avro_schema *schema = compile(buffer_text(&text));
        avro_schema_t theirs;
        if (avro_schema_from_json_length(text.data, text.size, &theirs) != 0)
            fail_msg("%s: %s", text.data, avro_strerror());
        avro_value_iface_t *class = avro_generic_class_from_schema(theirs);
        avro_value_t value;
        assert_int_equal(avro_generic_value_new(class, &value), 0);
        for (int i = 0; i < 4; i++)
            valid_mutations += compare_on_a_value(schema, text.data, &value, &seed, round);
        avro_value_decref(&value);
        avro_value_iface_decref(class);
        avro_schema_decref(theirs);
        avro_schema_free(schema);
        buffer_free(&text);
    }
    assert_true(valid_mutations > 3000);
}

static struct slice take_until(struct slice *rest, const char *mark)
{
    const char *found = memmem(rest->data, rest->size, mark, strlen(mark));
    struct slice before = {rest->data, found ? (size_t)(found - rest->data) : rest->size};
    *rest = slice_after(*rest, before.size + (found ? strlen(mark) : 0));
    return before;
}

static void test_apaches_schemas_compile(void **state)
{
    (void)state;
    struct buffer file = sample_read("avro/schema-tests.txt");
    struct slice rest = buffer_slice(&file);
    size_t count = 0;
    for (take_until(&rest, "\n<<INPUT"); rest.size; take_until(&rest, "\n<<INPUT"), count++) {
        struct slice text = take_until(&rest, rest.data[0] == '\n' ? "\nINPUT" : "\n");
        struct avro_schema *schema = avro_schema_compile(text, NULL, 0, &err);
        if (!schema)
            fail_msg("%.*s: %s", SLICE_ARGS(text), err.message);
        avro_schema_free(schema);
    }
    assert_true(count >= 30);
    buffer_free(&file);
}

static void test_apaches_message_decodes(void **state)
{
    (void)state;
    struct buffer text = sample_read("avro/test_schema.avsc");
    struct buffer message = sample_read("avro/test_message.bin");
    struct avro_schema *schema = avro_schema_compile(buffer_slice(&text), NULL, 0, &err);
    assert_true(decode(schema, slice_after(buffer_slice(&message), 10), 1));
    check_text("the body", "{'id':42,'name':'Bill','tags':['dog_lover','cat_hater']}");
    avro_schema_free(schema);
    buffer_free(&text);
    buffer_free(&message);
}

static void test_apaches_block_splits_into_its_records(void **state)
{
    (void)state;
    struct buffer file = sample_read("avro/weather.avro"), lines = sample_read("avro/weather.json");
    struct unpacker in = {.rest = slice_after(buffer_slice(&file), 4)};
    struct slice text = NO_SLICE, want = buffer_slice(&lines), datum;
    for (int64_t count = unpack_signed(&in); count > 0; count--) {
        struct slice name = unpack_raw(&in, (size_t)unpack_signed(&in));
        struct slice value = unpack_raw(&in, (size_t)unpack_signed(&in));
        text = slice_equal(name, SLICE("avro.schema")) ? value : text;
    }
    unpack_raw(&in, 1 + 16);
    assert_int_equal(unpack_signed(&in), 5);
    struct slice block = unpack_raw(&in, (size_t)unpack_signed(&in));
    struct avro_schema *schema = avro_schema_compile(text, NULL, 0, &err);
    while (want.size) {
        assert_true(avro_take_datum(avro_schema_root(schema), &block, &datum, &err));
        assert_true(decode(schema, datum, 1));
        check_bytes("a record", buffer_slice(&reader.text), take_until(&want, "\n"));
    }
    assert_int_equal(block.size, 0);
    avro_schema_free(schema);
    buffer_free(&file);
    buffer_free(&lines);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_type_becomes_json),
        cmocka_unit_test(test_placeholders_stay_placeholders),
        cmocka_unit_test(test_bad_data_is_refused_with_its_cause),
        cmocka_unit_test(test_a_huge_count_allocates_nothing),
        cmocka_unit_test(test_nesting_and_columns_have_their_limits),
        cmocka_unit_test(test_the_record_limit_holds_for_the_text),
        cmocka_unit_test(test_bad_schemas_are_refused_with_their_cause),
        cmocka_unit_test(test_names_resolve_by_namespace_and_through_references),
        cmocka_unit_test(test_a_row_has_the_types_of_the_branch_that_was_taken),
        cmocka_unit_test(test_we_read_what_avro_c_reads),
        cmocka_unit_test(test_apaches_schemas_compile),
        cmocka_unit_test(test_apaches_message_decodes),
        cmocka_unit_test(test_apaches_block_splits_into_its_records),
    };
    int failed = cmocka_run_group_tests_name("avro", tests, NULL, NULL);
    avro_reader_clear(&reader);
    return failed;
}
