/* A route is learned from one record, and must then spell another's Kafka key from its row, and
 * read that row's key from its tombstone. The spellings decide shards, so they must never change.
 */
#include "processor/bind/bind.h"
#include "processor/partition/route.h"
#include "processor/plan/decide.h"
#include "tests/unit/backticks.h"
#include "tests/unit/checks.h"
#include "tests/unit/flow_support.h"

/* clang-format off */
#define BYTES(literal) {literal, sizeof(literal) - 1}
#define INT "`type`:`int32`"
#define DATE INT ",`name`:`io.debezium.time.Date`"
#define DECIMAL "`type`:`bytes`,`name`:`org.apache.kafka.connect.data.Decimal`,`parameters`:{`scale`:`2`}"
#define VARIABLE "`type`:`struct`,`name`:`io.debezium.data.VariableScaleDecimal`"
#define BARE(value) "{`id`:" value "}"
#define WRAPPED(type, value) "{`schema`:{`type`:`struct`,`fields`:[{`field`:`id`," type "}]},`payload`:" BARE(value) "}"
#define DEBEZIUM(value) "{`before`:null,`after`:" BARE(value) ",`op`:`c`,`source`:{`connector`:`postgresql`,`lsn`:1}}"
#define MAXWELL(value) "{`database`:`d`,`table`:`t`,`type`:`insert`,`ts`:1,`data`:" BARE(value) "}"
#define RECORD(type) "{`type`:`record`,`name`:`Key`,`fields`:[{`name`:`id`,`type`:" type "}]}"
#define FRAME "\0\0\0\0\1"
/* clang-format on */

struct example {
    const char *name;
    const char *declared, *avro_schema;
    struct slice keys[2];
    const char *values[2];
    bool crosses; /* We cannot spell such keys. */
};

struct rig {
    struct pipeline *pipeline;
    struct definition *definition;
    struct binder *binder;
    struct buffer schema, key, value;
    bool outage;
    struct arena arena;
    struct error err;
};

static bool find_schema(void *context, const char *subject, struct slice id,
                        struct registered_schema *schema, struct error *err)
{
    (void)subject;
    struct rig *rig = context;
    (void)id;
    *schema = (struct registered_schema){REGISTERED_AVRO, .text = buffer_slice(&rig->schema)};
    return !rig->outage || error_set(err, ERROR_RETRY, "away", "the registry is away");
}

static struct record record_of(struct rig *rig, struct slice key, const char *value)
{
    buffer_set(&rig->key, key);
    if (!memchr(key.data, '\0', key.size))
        set_json(&rig->key, key.data);
    return (struct record){.key = buffer_slice(&rig->key),
                           .value = value ? set_json(&rig->value, value) : NO_SLICE,
                           .timestamp_ms = 1,
                           .source = "s"};
}

static bool rig_open(struct rig *rig, const struct example *example)
{
    struct schema_registry registry = {.find = find_schema, .context = rig};
    buffer_format(&rig->schema,
                  "CREATE STREAMING TABLE t %s; " FLOW "KEYS (id) SEQUENCE BY _timestamp",
                  example->declared);
    rig->pipeline = flow_parse(buffer_text(&rig->schema));
    set_json(&rig->schema, example->avro_schema);
    struct definition *draft = definition_draft(rig->pipeline->tables);
    struct record first = record_of(rig, example->keys[0], example->values[0]);
    rig->definition = decide(rig->pipeline->tables, draft, 0, &first, 1, registry, &rig->err);
    definition_free(draft);
    if (rig->definition)
        rig->binder = binder_new(rig->pipeline->tables, rig->definition, 0, registry);
    return rig->definition;
}

static void rig_close(struct rig *rig)
{
    binder_free(rig->binder);
    definition_free(rig->definition);
    pipeline_free(rig->pipeline);
    buffer_free(&rig->schema);
    buffer_free(&rig->key);
    buffer_free(&rig->value);
    arena_free(&rig->arena);
}

/* Empty if it has none. */
static struct slice key_of(struct rig *rig, const struct record *record)
{
    struct binding binding;
    bool bound = bind_record(rig->binder, record, &rig->arena, &binding, &rig->err);
    return bound && binding.kind == BOUND_CHANGES ? binding.changes[0].key : NO_SLICE;
}

/* clang-format off */
static const struct example examples[] = {
    {"Avro long", "", RECORD("`long`"), {BYTES(FRAME "\2"), BYTES(FRAME "\xd7\4")}, {BARE("1"), BARE("-300")}, false},
    {"inline schema", "", "", {BYTES(WRAPPED(INT, "1")), BYTES(WRAPPED(INT, "2"))}, {WRAPPED(INT, "1"), WRAPPED(INT, "2")}, false},
    {"inline date", "", "", {BYTES(WRAPPED(DATE, "0")), BYTES(WRAPPED(DATE, "-9"))}, {WRAPPED(DATE, "0"), WRAPPED(DATE, "-9")}, false},
    {"inline decimal", "", "", {BYTES(WRAPPED(DECIMAL, "`AA==`")), BYTES(WRAPPED(DECIMAL, "`/2o=`"))},
     {WRAPPED(DECIMAL, "`AA==`"), WRAPPED(DECIMAL, "`/2o=`")}, false},
    {"numeric decimal", "", "", {BYTES(WRAPPED(DECIMAL, "7.95")), BYTES(WRAPPED(DECIMAL, "7.00"))},
     {WRAPPED(DECIMAL, "7.95"), WRAPPED(DECIMAL, "7.00")}, false},
    {"Oracle's NUMBER", "", "", {BYTES(WRAPPED(VARIABLE, "{`scale`:0,`value`:`AQ==`}")), BYTES(WRAPPED(VARIABLE, "{`scale`:0,`value`:`AMg=`}"))},
     {WRAPPED(VARIABLE, "{`scale`:0,`value`:`AQ==`}"), WRAPPED(VARIABLE, "{`scale`:0,`value`:`AMg=`}")}, false},
    {"inline primitive", "", "", {BYTES("{`schema`:{" DATE "},`payload`:1}"), BYTES("{`schema`:{" DATE "},`payload`:2}")},
     {WRAPPED(DATE, "1"), WRAPPED(DATE, "2")}, false},
    {"schema in the value alone", "", "", {BYTES(BARE("1")), BYTES(BARE("2"))}, {WRAPPED(DATE, "1"), WRAPPED(DATE, "2")}, false},
    {"schema in the key alone", "", "", {BYTES(WRAPPED(DATE, "1")), BYTES(WRAPPED(DATE, "2"))}, {DEBEZIUM("1"), DEBEZIUM("2")}, false},
    {"declared timestamp", "(id TIMESTAMP(3))", "", {BYTES(BARE("0")), BYTES(BARE("1001"))}, {DEBEZIUM("0"), DEBEZIUM("1001")}, false},
    {"declared decimal", "(id DECIMAL(9,2))", "", {BYTES(BARE("`AQ==`")), BYTES(BARE("`AxY=`"))}, {DEBEZIUM("`AQ==`"), DEBEZIUM("`AxY=`")}, false},
    {"declared integer", "(id INT)", "", {BYTES(BARE("`1`")), BYTES(BARE("`20`"))}, {BARE("`1`"), BARE("`20`")}, false},
    {"declared text date", "(id DATE)", "", {BYTES("1 Mar 2026"), BYTES("2 Mar 2026")}, {BARE("`1 Mar 2026`"), BARE("`2 Mar 2026`")}, true},
    {"Maxwell", "", "", {BYTES("{`database`:`d`,`table`:`t`,`pk.id`:1}"), BYTES("{`database`:`d`,`table`:`t`,`pk.id`:2}")},
     {MAXWELL("1"), MAXWELL("2")}, false},
    {"Avro nullable string", "", RECORD("[`null`,`string`]"), {BYTES(FRAME "\2\2a"), BYTES(FRAME "\2\6\"\xc3\xa9")},
     {BARE("`a`"), BARE("`\\`\\u00e9`")}, false},
    {"Avro bytes", "", RECORD("`bytes`"), {BYTES(FRAME "\2\1"), BYTES(FRAME "\4\3\x16")}, {BARE("`AQ==`"), BARE("`AxY=`")}, false},
    {"Avro primitive", "", "`int`", {BYTES(FRAME "\2"), BYTES(FRAME "\4")}, {BARE("1"), BARE("2")}, false},
    {"Avro raw bytes", "", "`bytes`", {BYTES(FRAME "\1"), BYTES(FRAME "\2\x16")}, {BARE("`AQ==`"), BARE("`AhY=`")}, false},
    {"Avro raw decimal", "", "{`type`:`bytes`,`logicalType`:`decimal`,`precision`:9,`scale`:2}",
     {BYTES(FRAME "\1"), BYTES(FRAME "\3\x16")}, {BARE("0.01"), BARE("7.9")}, false},
    {"Avro nullable bytes", "", "[`null`,`bytes`]", {BYTES(FRAME "\2\2\1"), BYTES(FRAME "\2\4\3\x16")}, {BARE("`AQ==`"), BARE("`AxY=`")}, false},
    {"Avro boolean", "", "`boolean`", {BYTES(FRAME "\0"), BYTES(FRAME "\1")}, {BARE("false"), BARE("true")}, false},
    {"Avro date", "", RECORD("{`type`:`int`,`logicalType`:`date`}"), {BYTES(FRAME "\2"), BYTES(FRAME "\4")},
     {BARE("`1970-01-02`"), BARE("`1970-01-03`")}, false},
    {"Avro date, opaque rows", "", RECORD("{`type`:`int`,`logicalType`:`date`}"), {BYTES(FRAME "\2"), BYTES(FRAME "\4")},
     {DEBEZIUM("1"), DEBEZIUM("2")}, false},
    {"Avro decimal", "", RECORD("{`type`:`bytes`,`logicalType`:`decimal`,`precision`:9,`scale`:2}"),
     {BYTES(FRAME "\2\1"), BYTES(FRAME "\4\3\x16")}, {BARE("0.01"), BARE("7.9")}, false},
    {"Avro enum", "", RECORD("{`type`:`enum`,`name`:`E`,`symbols`:[`A`,`B`]}"), {BYTES(FRAME "\0"), BYTES(FRAME "\2")},
     {BARE("`A`"), BARE("`B`")}, true},
};
/* clang-format on */

static void test_keys_are_spelled_and_read_in_every_encoding(void **state)
{
    (void)state;
    struct buffer spelled = {0};
    for (const struct example *at = examples; at < examples + ARRAY_COUNT(examples); at++) {
        struct rig rig = {0};
        if (!rig_open(&rig, at))
            fail_msg("%s: %s", at->name, rig.err.message);
        struct record record = record_of(&rig, at->keys[1], at->values[1]);
        struct slice key = key_of(&rig, &record);
        assert_true(key.size);
        assert_true(bind_check_route(rig.binder, rig.definition, key, &rig.err));
        route_spell(&rig.definition->route, key, &spelled);
        if (slice_equal(buffer_slice(&spelled), record.key) == at->crosses)
            fail_msg("%s: spelled <%s>", at->name, buffer_text(&spelled));
        record.value = NO_SLICE;
        check_bytes(at->name, key_of(&rig, &record), key);
        rig_close(&rig);
    }
    buffer_free(&spelled);
}

static void test_another_key_schema_breaks_the_route(void **state)
{
    (void)state;
    static const struct {
        size_t example;
        struct slice key;
        const char *code;
    } cases[] = {
        {0, BYTES("\0\0\0\0\2\4"), "key_schema_changed"},
        {0, BYTES(FRAME "\6"), "key_in_wrong_partition"},
        {1, BYTES(WRAPPED("`type`:`int64`", "2")), "key_schema_changed"},
        {1, BYTES(BARE("2")), "key_schema_changed"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct rig rig = {0};
        assert_true(rig_open(&rig, &examples[cases[i].example]));
        struct record record = record_of(&rig, cases[i].key, BARE("2"));
        assert_false(bind_check_route(rig.binder, rig.definition, key_of(&rig, &record), &rig.err));
        assert_string_equal(rig.err.code, cases[i].code);
        assert_int_equal(rig.err.class, ERROR_TABLE);
        rig_close(&rig);
    }
}

static void test_an_outage_is_never_a_keyless_record(void **state)
{
    (void)state;
    struct rig rig = {.outage = true};
    assert_false(rig_open(&rig, examples));
    assert_int_equal(rig.err.class, ERROR_RETRY);
    rig_close(&rig);

    rig = (struct rig){0};
    assert_true(rig_open(&rig, examples));
    rig.outage = true;
    struct record record = record_of(&rig, examples->keys[1], examples->values[1]);
    struct record tombstone = record;
    struct binding binding;
    tombstone.value = NO_SLICE;
    assert_false(bind_record(rig.binder, &record, &rig.arena, &binding, &rig.err));
    assert_int_equal(rig.err.class, ERROR_RETRY);
    assert_false(bind_record(rig.binder, &tombstone, &rig.arena, &binding, &rig.err));
    assert_int_equal(rig.err.class, ERROR_RETRY);
    rig.outage = false;
    struct slice key = key_of(&rig, &record);
    assert_true(key.size > 0);
    check_bytes("afterwards", key_of(&rig, &tombstone), key);
    rig_close(&rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_keys_are_spelled_and_read_in_every_encoding),
        cmocka_unit_test(test_another_key_schema_breaks_the_route),
        cmocka_unit_test(test_an_outage_is_never_a_keyless_record),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
