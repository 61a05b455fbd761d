#include "base/pack.h"
#include "schemas/decode/decoder.h"
#include "schemas/decode/frame.h"
#include "schemas/decode/known.h"
#include "schemas/record/limits.h"
#include "tests/unit/avro_samples.h"

#define ROW_SCHEMA                                                                                 \
    "{\"type\":\"record\",\"name\":\"Row\",\"fields\":[{\"name\":\"id\",\"type\":\"int\"}]}"
#define DAY_SCHEMA                                                                                 \
    "{\"type\":\"struct\",\"fields\":[{\"field\":\"day\",\"type\":\"int32\",\"name\":"             \
    "\"io.debezium.time.Date\"}]}"
#define WRAPPED(payload) "{\"schema\":" DAY_SCHEMA ",\"payload\":" payload "}"
#define GUID "00112233 44556677 8899aabb ccddee01"

/* The registry knows a schema by the last byte of its id. */
enum {
    ROW = 1,
    REFERRING,
    JSON_SCHEMA,
    PROTOBUF,
    BROKEN,
    NULLABLE,
    EMPTY,
    UNKNOWN,
    SAMPLE,
    RAW
};

struct bench {
    struct decoder *decoder;
    size_t finds, header_reads;
    bool outage;
    struct slice sample;
    struct header headers[2];
    size_t header_count;
    struct buffer bytes, header_bytes, shown;
    char *copy;
    struct record record;
    struct decoded decoded;
    struct error err;
};

static bool find(void *context, const char *subject, struct slice id,
                 struct registered_schema *schema, struct error *err)
{
    (void)subject;
    static const char *const texts[] = {
        [ROW] = ROW_SCHEMA,
        [REFERRING] = ("{\"type\":\"record\",\"name\":\"Envelope\",\"fields\":[{\"name\":\"after\","
                       "\"type\":[\"null\",\"Row\"]}]}"),
        [JSON_SCHEMA] = "{\"type\":\"object\"}",
        [PROTOBUF] = "syntax = \"proto3\";",
        [BROKEN] = "\"Nowhere\"",
        [NULLABLE] = ("[\"null\"," ROW_SCHEMA "]"),
        [EMPTY] = "{\"type\":\"record\",\"name\":\"Nothing\",\"fields\":[]}",
        [RAW] = "\"bytes\"",
    };
    static const struct slice row = {ROW_SCHEMA, sizeof ROW_SCHEMA - 1};
    struct bench *bench = context;
    size_t number = (unsigned char)id.data[id.size - 1];
    assert_true(id.size == 4 || id.size == 16);
    bench->finds++;
    if (bench->outage)
        return error_set(err, ERROR_RETRY, "registry_unreachable", "down");
    if (number == UNKNOWN)
        return error_set(err, ERROR_RECORD, "schema_unknown", "unknown");
    *schema = (struct registered_schema){
        .kind = number == JSON_SCHEMA ? REGISTERED_JSON
                : number == PROTOBUF  ? REGISTERED_PROTOBUF
                                      : REGISTERED_AVRO,
        .text = number == SAMPLE ? bench->sample : slice_of(texts[number]),
        .references = &row,
        .reference_count = number == REFERRING,
    };
    return true;
}

static bool get_header(const void *handle, size_t index, struct header *header)
{
    struct bench *bench = (struct bench *)handle;
    bench->header_reads++;
    if (index < bench->header_count)
        *header = bench->headers[index];
    return index < bench->header_count;
}

static void start(struct bench *bench, enum record_part part, enum encoding encoding, bool registry)
{
    decoder_free(bench->decoder);
    bench->decoder = decoder_new(
        part, encoding, (struct schema_registry){.find = registry ? find : NULL, .context = bench});
    bench->record = (struct record){.headers = {get_header, bench}};
    bench->finds = bench->header_reads = bench->header_count = 0;
}

static int set_up(void **state)
{
    *state = memory_zeroed(1, sizeof(struct bench));
    start(*state, RECORD_VALUE, ENCODING_AUTO, true);
    return 0;
}

static int tear_down(void **state)
{
    struct bench *bench = *state;
    decoder_free(bench->decoder);
    buffer_free(&bench->bytes);
    buffer_free(&bench->header_bytes);
    buffer_free(&bench->shown);
    free(bench->copy);
    free(bench);
    return 0;
}

/* From the tokens, since an object's own text need not show typed values. */
static void show(struct buffer *out, const struct json_token *token)
{
    if (token->span == 1) {
        buffer_append(out, token->text);
        return;
    }
    for (const struct json_token *at = token + 1; at < token + token->span; at += at->span) {
        buffer_format(out, "%c%.*s:", at == token + 1 ? '{' : ',', SLICE_ARGS(at->name));
        show(out, at);
    }
    buffer_append_byte(out, '}');
}

/* Returns the message with bare names, "tombstone", or the error's code. The record has the bytes
 * as both its key and its value. */
static const char *read_bytes(struct bench *bench, struct slice bytes)
{
    free(bench->copy);
    bench->copy = bytes.data ? exact_copy(bytes) : NULL;
    bench->record.key = bench->record.value = (struct slice){bench->copy, bytes.size};
    if (!decoder_read(bench->decoder, &bench->record, 2, &bench->decoded, &bench->err))
        return bench->err.code;
    if (!bench->decoded.root)
        return "tombstone";
    bench->shown.size = 0;
    show(&bench->shown, bench->decoded.root);
    return buffer_text(&bench->shown);
}

static const char *read_hex(struct bench *bench, const char *hex)
{
    bench->bytes.size = 0;
    return read_bytes(bench, append_hex(&bench->bytes, slice_of(hex)));
}

static void set_header(struct bench *bench, struct slice name, const char *hex)
{
    bench->header_bytes.size = 0;
    bench->headers[0] = (struct header){name, append_hex(&bench->header_bytes, slice_of(hex))};
    bench->header_count = 1;
}

static void test_frames_and_encodings(void **state)
{
    struct bench *bench = *state;
    static const struct {
        enum encoding encoding;
        bool registry;
        const char *header, *value, *want;
    } cases[] = {
        {ENCODING_AUTO, true, NULL, "00 00000001 0e", "{id:7}"},
        {ENCODING_AUTO, true, NULL, "01" GUID "0e", "{id:7}"},
        {ENCODING_AUTO, true, "01" GUID, "00", "{id:0}"},
        {ENCODING_AUTO, true, "00 00000001", "0e", "{id:7}"},
        {ENCODING_AUTO, true, "00 00000007", "", "{}"},
        {ENCODING_AUTO, true, "01" GUID, "00 00000001 0e", "avro_malformed"},
        {ENCODING_AUTO, true, NULL, "00 00000002 02 0e", "{after:{id:7}}"},
        {ENCODING_AUTO, true, NULL, "00 00000006 00", "tombstone"},
        {ENCODING_AUTO, true, NULL, "00 0000000a 0216", "\"AhY=\""},
        {ENCODING_AUTO, true, NULL, "00 0000000a", "\"\""},
        {ENCODING_AUTO, true, NULL, "", "tombstone"},
        {ENCODING_AUTO, true, NULL, "'{\"id\":7}'", "{id:7}"},
        {ENCODING_AUTO, true, NULL, "00 00000003 '{\"id\":7}'", "{id:7}"},
        {ENCODING_AUTO, true, "00 00000003", "'{\"id\":7}'", "{id:7}"},
        {ENCODING_AUTO, true, NULL, "00 00000003 '{'", "json_malformed"},
        {ENCODING_AUTO, true, NULL, "00 00000004 00 08 07", "encoding_unsupported"},
        {ENCODING_AUTO, true, NULL, "00 00000005 0e", "avro_schema_invalid"},
        {ENCODING_AUTO, true, NULL, "00 00000008 0e", "schema_unknown"},
        {ENCODING_AUTO, true, NULL, "00 00000001", "avro_malformed"},
        {ENCODING_AUTO, true, NULL, "00 000000", "frame_malformed"},
        {ENCODING_AUTO, true, NULL, "01 00000001 0e", "frame_malformed"},
        {ENCODING_AUTO, true, "02" GUID, "0e", "frame_malformed"},
        {ENCODING_AUTO, true, "01" GUID "00", "0e", "frame_malformed"},
        {ENCODING_AUTO, true, "", "0e", "frame_malformed"},
        {ENCODING_AUTO, true, NULL, "07 00000001 0e", "wrong_magic_byte"},
        {ENCODING_AUTO, true, NULL, "'{\"id\":'", "json_malformed"},
        {ENCODING_AUTO, true, NULL, "c3 01 0011223344556677 0e", "encoding_unsupported"},
        {ENCODING_AUTO, false, NULL, "c3 01 0011223344556677 0e", "encoding_unsupported"},
        {ENCODING_AUTO, false, NULL, "'Obj' 01 04", "encoding_unsupported"},
        {ENCODING_AUTO, false, NULL, "00 00000001 0e", "registry_missing"},
        {ENCODING_AUTO, false, "01" GUID, "0e", "registry_missing"},
        {ENCODING_AUTO, false, NULL, "07 00000001 0e", "json_malformed"},
        {ENCODING_AVRO, true, NULL, "00 00000001 0e", "{id:7}"},
        {ENCODING_AVRO, true, NULL, "'{\"id\":7}'", "wrong_magic_byte"},
        {ENCODING_AVRO, true, NULL, "00 00000003 '{}'", "encoding_mismatch"},
        {ENCODING_AVRO, true, NULL, "", "tombstone"},
        {ENCODING_AVRO, false, NULL, "00 00000001 0e", "registry_missing"},
        {ENCODING_JSON, true, NULL, "00 00000001 0e", "encoding_mismatch"},
        {ENCODING_JSON, true, NULL, "07 00000001 0e", "json_malformed"},
        {ENCODING_JSON, false, NULL, "00 00000003 '{\"id\":7}'", "{id:7}"},
        {ENCODING_JSON, false, NULL, "00 00000001 '7'", "registry_missing"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        start(bench, RECORD_VALUE, cases[i].encoding, cases[i].registry);
        if (cases[i].header)
            set_header(bench, SLICE("__value_schema_id"), cases[i].header);
        for (int known = 0; known < 2; known++)
            check_bytes(cases[i].value, slice_of(read_hex(bench, cases[i].value)),
                        slice_of(cases[i].want));
        assert_string_equal(read_bytes(bench, NO_SLICE), "tombstone");
    }
}

static void test_refusals_name_what_they_found(void **state)
{
    struct bench *bench = *state;
    static const struct {
        const char *value, *named;
    } cases[] = {
        {"00 00000004 00", "Protobuf"},
        {"c3 01 00", "single-object"},
        {"07 00", "starts with 0x07"},
        {"00 00000005", "\"Nowhere\""},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        read_hex(bench, cases[i].value);
        assert_int_equal(bench->err.class, ERROR_RECORD);
        assert_non_null(strstr(bench->err.message, cases[i].named));
    }
}

static void test_a_key_has_a_frame_of_its_own(void **state)
{
    struct bench *bench = *state;
    start(bench, RECORD_KEY, ENCODING_AUTO, true);
    set_header(bench, SLICE("__value_schema_id"), "01" GUID);
    assert_string_equal(read_hex(bench, "'{\"id\":7}'"), "{id:7}");
    assert_null(decoder_avro_root(bench->decoder));
    assert_string_equal(read_hex(bench, "'text'"), "json_malformed");

    struct frame frame;
    assert_string_equal(read_hex(bench, "00 00000001 0e"), "{id:7}");
    assert_true(frame_read(&bench->record, RECORD_KEY, &frame, &bench->err));
    assert_true(frame.prefix.size == 5 && frame.id.size == 4 && frame.body.size == 1);
    check_bytes("the key's schema", decoder_avro_root(bench->decoder)->name, SLICE("Row"));

    set_header(bench, SLICE("__key_schema_id"), "01" GUID);
    assert_string_equal(read_hex(bench, "0e"), "{id:7}");
}

static void test_bare_json_fetches_no_header(void **state)
{
    struct bench *bench = *state;
    start(bench, RECORD_VALUE, ENCODING_AUTO, false);
    assert_string_equal(read_hex(bench, "'{\"id\":7}'"), "{id:7}");
    assert_int_equal(bench->decoded.schema_id, 0);
    assert_null(decoder_types(bench->decoder, bench->decoded.root));
    assert_string_equal(read_bytes(bench, SLICE(WRAPPED("{}"))), "{}");
    assert_int_equal(bench->header_reads, 0);
}

static void test_an_outage_is_passed_on_and_not_remembered(void **state)
{
    struct bench *bench = *state;
    assert_string_equal(read_hex(bench, "00 00000001 0e"), "{id:7}");
    bench->outage = true;
    assert_string_equal(read_hex(bench, "00 00000001 10"), "{id:8}");
    assert_string_equal(read_hex(bench, "00 00000002 00"), "registry_unreachable");
    assert_int_equal(bench->err.class, ERROR_RETRY);
    bench->outage = false;
    assert_string_equal(read_hex(bench, "00 00000002 00"), "{after:null}");
}

static void read_alias(struct bench *bench, uint64_t alias, uint64_t number)
{
    bench->bytes.size = 0;
    pack_big_endian(&bench->bytes, alias << 8 | number, 5);
    pack_signed(&bench->bytes, 7);
    assert_string_equal(read_bytes(bench, buffer_slice(&bench->bytes)), "{id:7}");
}

static void test_the_least_recently_used_schema_is_forgotten(void **state)
{
    struct bench *bench = *state;
    for (uint64_t alias = 0; alias < KNOWN_SCHEMAS_MAX; alias++)
        read_alias(bench, alias, ROW);
    read_alias(bench, 0, ROW);
    assert_int_equal(bench->finds, KNOWN_SCHEMAS_MAX);
    read_alias(bench, KNOWN_SCHEMAS_MAX, ROW);
    read_alias(bench, 0, ROW);
    read_alias(bench, 2, ROW);
    assert_int_equal(bench->finds, KNOWN_SCHEMAS_MAX + 1);
    read_alias(bench, 1, ROW);
    assert_int_equal(bench->finds, KNOWN_SCHEMAS_MAX + 2);

    struct buffer large = {0};
    buffer_format(&large, "%*s" ROW_SCHEMA, (int)KNOWN_TEXT_BYTES_MAX, "");
    bench->sample = buffer_slice(&large);
    uint64_t id = bench->decoded.schema_id;
    bench->finds = 0;
    read_alias(bench, 0, SAMPLE);
    read_alias(bench, 0, SAMPLE);
    assert_int_equal(bench->decoded.schema_id, id);
    read_alias(bench, 1, ROW);
    assert_int_equal(bench->finds, 2);
    buffer_free(&large);
}

static void test_a_container_gives_its_schema_in_a_header(void **state)
{
    struct bench *bench = *state;
    start(bench, RECORD_VALUE, ENCODING_AUTO, false);
    set_header(bench, AVRO_SCHEMA_HEADER, "'" ROW_SCHEMA "'");
    assert_string_equal(read_hex(bench, "0e"), "json_malformed");
    bench->record.from_file = true;
    assert_string_equal(read_hex(bench, "00"), "{id:0}");
    uint64_t first = bench->decoded.schema_id;
    assert_int_equal(decoder_types(bench->decoder, bench->decoded.root)->count, 1);

    set_header(bench, AVRO_SCHEMA_HEADER, "'{\"type\":\"map\",\"values\":\"int\"}'");
    assert_string_equal(read_hex(bench, "00"), "{}");
    assert_true(first && bench->decoded.schema_id && bench->decoded.schema_id != first);
    set_header(bench, AVRO_SCHEMA_HEADER, "");
    assert_string_equal(read_hex(bench, "00"), "avro_schema_invalid");
}

static void test_wrappers_read_the_same_whatever_came_before(void **state)
{
    struct bench *bench = *state;
    static const struct {
        const char *value, *want;
    } cases[] = {
        {WRAPPED("{\"day\":1}"), "{day:\"1970-01-02\"}"},
        {WRAPPED(" {\"day\":2}\n"), "{day:\"1970-01-03\"}"},
        {"{\"payload\":{\"day\":3},\"schema\":" DAY_SCHEMA "}", "{day:\"1970-01-04\"}"},
        {" {\r\n\t\"sch\\u0065ma\" : " DAY_SCHEMA " , \"payload\" : {\"day\":4} }\n",
         "{day:\"1970-01-05\"}"},
        {WRAPPED("{\"day\":true}"), "value_mistyped"},
        {WRAPPED("{\"day\":}"), "json_malformed"},
        {WRAPPED(""), "json_malformed"},
        {WRAPPED("{}") "}", "json_malformed"},
        {WRAPPED("null"), "tombstone"},
        {"null", "tombstone"},
        {"{\"schema\":null,\"payload\":null}", "tombstone"},
        {"{ \"payload\": null, \"schema\": null }", "tombstone"},
        {"{\"schema\":{\"type\":\"int32\"},\"payload\":7}", "7"},
        {"{\"schema\":{\"type\":\"int32\"},\"payload\":7,\"id\":{}}",
         "{schema:{type:\"int32\"},payload:7,id:{}}"},
        {"{\"schema\":{\"type\":\"unheard-of\"},\"payload\":7}", "schema_malformed"},
        {"{\"schema\":\"public\",\"payload\":{\"type\":\"x\"}}",
         "{schema:\"public\",payload:{type:\"x\"}}"},
        {"{\"schema\":{\"type\":1},\"payload\":null}", "{schema:{type:1},payload:null}"},
        {"{\"schema\":null,\"payload\":1}", "{schema:null,payload:1}"},
        {"{\"schema\":null,\"schema\":null}", "{schema:null,schema:null}"},
        {"{\"schema\":null,\"id\":null}", "{schema:null,id:null}"},
    };
    for (size_t first = 0; first < ARRAY_COUNT(cases); first++) {
        start(bench, RECORD_VALUE, ENCODING_AUTO, first % 2);
        for (size_t i = first; i < first + 2 * ARRAY_COUNT(cases); i++) {
            const char *value = cases[i % ARRAY_COUNT(cases)].value;
            check_bytes(value, slice_of(read_bytes(bench, slice_of(value))),
                        slice_of(cases[i % ARRAY_COUNT(cases)].want));
        }
    }
}

static void test_a_wrapper_gives_types_and_an_id(void **state)
{
    struct bench *bench = *state;
    read_bytes(bench, SLICE(WRAPPED("{\"day\":1}")));
    uint64_t id = bench->decoded.schema_id;
    assert_int_equal(decoder_types(bench->decoder, bench->decoded.root)->columns[0].type.kind,
                     TYPE_DATE);
    read_bytes(bench, SLICE("{\"payload\": {}, \"schema\": " DAY_SCHEMA "}"));
    assert_true(id && bench->decoded.schema_id == id);

    read_bytes(bench, SLICE("{\"schema\":{\"type\":\"struct\",\"fields\":[{\"field\":\"after\","
                            "\"type\":\"struct\",\"fields\":[{\"field\":\"s\",\"type\":\"string\"}]"
                            "}]},\"payload\":{\"after\":{\"s\":\"x\"}}}"));
    assert_true(bench->decoded.schema_id && bench->decoded.schema_id != id);
    assert_int_equal(decoder_types(bench->decoder, bench->decoded.root + 1)->columns[0].type.kind,
                     TYPE_STRING);
}

static void test_a_wrapper_is_no_level_of_nesting(void **state)
{
    struct bench *bench = *state;
    for (size_t i = 0; i < 4; i++) {
        size_t levels = NESTING_MAX + (i == 0 || i == 3);
        bench->bytes.size = 0;
        buffer_append(&bench->bytes, SLICE("{\"schema\":" DAY_SCHEMA ",\"payload\":{\"a\":"));
        for (size_t at = 2; at < 2 * levels; at++)
            buffer_append_byte(&bench->bytes, at <= levels ? '[' : ']');
        buffer_append(&bench->bytes, SLICE("}}"));
        const char *got = read_bytes(bench, buffer_slice(&bench->bytes));
        assert_true(slice_starts_with(
            slice_of(got), levels == NESTING_MAX ? SLICE("{a:[[") : SLICE("nesting_too_deep")));
    }
}

static void test_a_csv_row_is_never_a_wrapper(void **state)
{
    struct bench *bench = *state;
    bench->record.from_file = bench->record.from_csv = true;
    assert_string_equal(read_bytes(bench, SLICE("{\"schema\":null,\"payload\":null}")),
                        "{schema:null,payload:null}");
    bench->record.fault = &(struct record_fault){"csv_malformed", "a bad row", "Mend it."};
    assert_string_equal(read_bytes(bench, SLICE("{}")), "csv_malformed");
}

static void test_the_record_limit(void **state)
{
    struct bench *bench = *state;
    buffer_format(&bench->bytes, "%*s", (int)RECORD_BYTES_MAX + 1, "{}");
    assert_string_equal(read_bytes(bench, slice_after(buffer_slice(&bench->bytes), 1)), "{}");
    assert_string_equal(read_bytes(bench, buffer_slice(&bench->bytes)), "record_too_large");
}

/* Appends a value in Avro's JSON encoding as `show` would, without the unions' wrappers. */
static void show_unwrapped(struct buffer *out, const struct json_token *token)
{
    if (token->span == 1) {
        buffer_append(out, token->text);
    } else if (token->span == 1 + token[1].span) {
        show_unwrapped(out, token + 1);
    } else {
        for (const struct json_token *at = token + 1; at < token + token->span; at += at->span) {
            buffer_format(out, "%c%.*s:", at == token + 1 ? '{' : ',', SLICE_ARGS(at->name));
            show_unwrapped(out, at);
        }
        buffer_append_byte(out, '}');
    }
}

static void test_debeziums_records_are_those_of_their_json_form(void **state)
{
    struct bench *bench = *state;
    struct buffer schema = sample_read("debezium-avro/schema-2-value.avsc");
    struct buffer framed = sample_read("debezium-avro/orders-framed-hex.jsonl");
    struct buffer spelled = sample_read("debezium-avro/orders.txt"), want = {0};
    struct json_document document = {0};
    bench->sample = buffer_slice(&schema);
    buffer_text(&framed);
    buffer_text(&spelled);
    char *framed_rest = framed.data, *spelled_rest = strchr(spelled.data, '\n') + 1;
    for (int i = 0; i < 5; i++) {
        assert_true(json_parse(&document, slice_of(strsep(&framed_rest, "\n")), 1, &bench->err));
        bench->bytes.size = 0;
        append_hex(&bench->bytes, json_inside(json_member(document.tokens, SLICE("value"))->text));
        bench->bytes.data[4] = SAMPLE;
        const char *line = strchr(strsep(&spelled_rest, "\n"), '^') + 1;
        assert_true(json_parse(&document, slice_of(line), NESTING_MAX, &bench->err));
        want.size = 0;
        show_unwrapped(&want, document.tokens);
        assert_string_equal(read_bytes(bench, buffer_slice(&bench->bytes)), buffer_text(&want));
    }
    json_document_free(&document);
    buffer_free(&schema);
    buffer_free(&framed);
    buffer_free(&spelled);
    buffer_free(&want);
}

static void test_apaches_single_object_is_refused_by_name(void **state)
{
    struct bench *bench = *state;
    struct buffer message = sample_read("avro/test_message.bin");
    assert_string_equal(read_bytes(bench, buffer_slice(&message)), "encoding_unsupported");
    assert_non_null(strstr(bench->err.message, "single-object"));
    buffer_free(&message);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(test_frames_and_encodings),
        TEST(test_refusals_name_what_they_found),
        TEST(test_a_key_has_a_frame_of_its_own),
        TEST(test_bare_json_fetches_no_header),
        TEST(test_an_outage_is_passed_on_and_not_remembered),
        TEST(test_the_least_recently_used_schema_is_forgotten),
        TEST(test_a_container_gives_its_schema_in_a_header),
        TEST(test_wrappers_read_the_same_whatever_came_before),
        TEST(test_a_wrapper_gives_types_and_an_id),
        TEST(test_a_wrapper_is_no_level_of_nesting),
        TEST(test_a_csv_row_is_never_a_wrapper),
        TEST(test_the_record_limit),
        TEST(test_debeziums_records_are_those_of_their_json_form),
        TEST(test_apaches_single_object_is_refused_by_name),
    };
    return cmocka_run_group_tests_name("decoder", tests, NULL, NULL);
}
