/* The shapes and encodings of a feed, as golden text. */
#include "schemas/feed/current.h"
#include "schemas/feed/outline.h"
#include "schemas/feed/shape.h"
#include "schemas/feed/typed.h"
#include "schemas/row/row.h"
#include "tests/unit/checks.h"

#define LONG                                                                                       \
    {                                                                                              \
        TYPE_INTEGER, 64, 0                                                                        \
    }
#define TEXT                                                                                       \
    {                                                                                              \
        TYPE_STRING, 0, 0                                                                          \
    }

/* A table of the key `id` and the column `v`, and a registry that gives out 1, 2, 3... */
struct sample {
    struct columns columns;
    struct arena arena;
    struct buffer out, key;
    struct typed_feed *feed;
    struct typed_record record;
    uint32_t ids;
    enum error_class failure;
    struct buffer registered;
    struct error err;
};

static int set_up(void **state)
{
    struct sample *sample = *state = memory_zeroed(1, sizeof *sample);
    columns_add(&sample->columns, SLICE("id"), true);
    columns_add(&sample->columns, SLICE("v"), true);
    columns_set_type(&sample->columns, 0, (struct type)LONG);
    return 0;
}

static int tear_down(void **state)
{
    struct sample *sample = *state;
    columns_free(&sample->columns);
    arena_free(&sample->arena);
    buffer_free(&sample->out);
    buffer_free(&sample->key);
    buffer_free(&sample->registered);
    typed_feed_free(sample->feed);
    free(sample);
    return 0;
}

static struct slice keep(struct sample *sample)
{
    struct slice kept = arena_copy(&sample->arena, buffer_slice(&sample->out));
    sample->out.size = 0;
    return kept;
}

/* With NULL, the row is older than `v`. */
static struct slice row_of(struct sample *sample, const char *value)
{
    sample->out.size = 0;
    row_append(&sample->out, (struct cell){SLICE("1"), CELL_OWN});
    if (value)
        row_append(&sample->out, (struct cell){slice_of(value), CELL_OWN});
    return keep(sample);
}

static struct stamp stamp_of(struct sample *sample, const char *text)
{
    sample->out.size = 0;
    assert_true(value_encode_sequence(&sample->out, slice_of(text)));
    return (struct stamp){keep(sample), slice_of(text)};
}

static bool add_schema(void *context, const char *subject, struct slice text, uint32_t *id,
                       struct error *err)
{
    struct sample *sample = context;
    if (sample->failure)
        return error_set(err, sample->failure, "registry", "no");
    buffer_format(&sample->registered, "%s %.*s\n", subject, SLICE_ARGS(text));
    *id = ++sample->ids;
    return true;
}

static bool register_feed(struct sample *sample)
{
    return typed_feed_register(sample->feed,
                               (struct schema_registry){.add = add_schema, .context = sample},
                               "out", &sample->err);
}

static void make_feed(struct sample *sample, struct feed_style style, int scd_type,
                      struct type type)
{
    sample->columns.items[1].type = type;
    sample->ids = 0;
    sample->registered.size = 0;
    typed_feed_free(sample->feed);
    sample->feed =
        typed_feed_new(style, &(struct typed_table){"t", scd_type, &sample->columns, &(size_t){0},
                                                    1, .stamp_kind = VALUE_NUMBER});
}

static void write_plain(struct sample *sample, enum feed_shape shape, struct difference difference)
{
    sample->out.size = sample->key.size = 0;
    iud_write_key(&sample->key, SLICE("{\"id\":1}"), &difference);
    shape_write_value(&sample->out, shape, &(struct shape_context){"t", &sample->columns, 9000},
                      &difference);
}

static bool encode(struct sample *sample, enum feed_shape shape, struct difference difference)
{
    assert_true(register_feed(sample));
    write_plain(sample, shape, difference);
    return typed_feed_encode(sample->feed, buffer_slice(&sample->key), buffer_slice(&sample->out),
                             &sample->record);
}

static void check_avro(struct sample *sample, const char *name, struct slice got, const char *want)
{
    buffer_set(&sample->out, got);
    check_hex(name, &sample->out, want);
}

#define SOURCE(times, stamp)                                                                       \
    "\"source\":{\"connector\":\"tideline\",\"table\":\"t\"," times ",\"seq\":4,\"stamp\":" stamp  \
    ",\"late\":true}"
#define NOW "\"ts_ms\":9000,\"ts_us\":9000000"

static void test_shapes_in_plain_json(void **state)
{
    struct sample *sample = *state;
    struct difference one = {DIFFERENCE_INSERT, row_of(sample, "\"b\""),
                             .cause = stamp_of(sample, "7"), .sequence = 4, .late = true};
    write_plain(sample, SHAPE_DEBEZIUM, one);
    check_written("insert", &sample->out,
                  "{\"before\":null,\"after\":{\"id\":1,\"v\":\"b\"}," SOURCE(
                      NOW, "7") ",\"op\":\"c\",\"ts_ms\":9000}");

    one.kind = DIFFERENCE_UPDATE;
    one.old_row = row_of(sample, "\"a\"");
    one.start = stamp_of(sample, "5");
    one.end = one.cause;
    write_plain(sample, SHAPE_DEBEZIUM, one);
    check_written("closing", &sample->out,
                  "{\"before\":{\"id\":1,\"v\":\"a\",\"__START_AT\":5,\"__END_AT\":null},"
                  "\"after\":{\"id\":1,\"v\":\"b\",\"__START_AT\":5,\"__END_AT\":7}," SOURCE(
                      NOW, "7") ",\"op\":\"u\",\"ts_ms\":9000}");
    write_plain(sample, SHAPE_UPSERT, one);
    check_written("upsert", &sample->out, "{\"id\":1,\"v\":\"b\",\"__START_AT\":5,\"__END_AT\":7}");
    check_written("key", &sample->key, "{\"id\":1,\"__START_AT\":5}");

#define EARLY "\"1969-12-31T23:59:58.999500Z\""
    one.kind = DIFFERENCE_DELETE;
    one.start = one.end = (struct stamp){0};
    one.cause = stamp_of(sample, EARLY);
    write_plain(sample, SHAPE_DEBEZIUM, one);
    check_written("delete", &sample->out,
                  "{\"before\":{\"id\":1,\"v\":\"a\"},\"after\":null," SOURCE(
                      "\"ts_ms\":-1001,\"ts_us\":-1000500", EARLY) ",\"op\":\"d\",\"ts_ms\":9000}");
    write_plain(sample, SHAPE_UPSERT, one);
    check_written("tombstone", &sample->out, "");
}

/* A difference is five letters: its kind; its old row and new row, in capitals if they are open, or
 * '-'; its step; and a space. */
static void test_current_rows(void **state)
{
    static const struct {
        const char *name, *differences, *want;
    } cases[] = {
        {"first version", "I-A0 ", "I-a1 "},
        {"next version", "UAa0 I-B0 ", "Uab2 "},
        {"delete", "UAa0 ", "Daa1 "},
        {"untracked column", "UAB0 ", "Uab1 "},
        {"correction of the past", "Uaa0 I-b0 ", ""},
        {"start moves", "DAA0 I-A0 ", ""},
        {"late change splits the open version", "UAa0 I-b0 I-A0 ", ""},
        {"version reopens", "DBB0 UaA0 ", "Uba2 "},
        {"missed truncate, then the same row", "UAa0 I-A1 ", "Daa1 I-a2 "},
        {"opened and closed in one step", "I-A0 UAa0 ", ""},
    };
    struct sample *sample = *state;
    struct stamp closed = stamp_of(sample, "9");
    struct stamp open = {0};
    struct slice rows[] = {row_of(sample, "\"a\""), row_of(sample, "\"b\"")};
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct difference list[3];
        size_t count = 0;
        for (const char *at = cases[i].differences; *at; at += 5, count++)
            list[count] = (struct difference){
                .kind = (enum difference_kind)at[0],
                .old_row = at[1] == '-' ? NO_SLICE : rows[(at[1] | 0x20) - 'a'],
                .was_open = at[1] == 'A' || at[1] == 'B',
                .row = rows[(at[2] | 0x20) - 'a'],
                .end = at[2] >= 'a' ? closed : open,
                .start = closed,
                .step = (uint32_t)at[3],
                .sequence = count + 1,
            };
        const struct difference *next = list;
        for (struct difference got; current_next(&next, list + count, &got);) {
            assert_int_equal(got.start.sort.size + got.end.sort.size, 0);
            buffer_format(&sample->out, "%c%c%c%d ", got.kind,
                          got.old_row.size ? got.old_row.data[4] : '-', got.row.data[4],
                          (int)got.sequence);
        }
        check_written(cases[i].name, &sample->out, cases[i].want);
    }
}

#define CONNECT_KEY "{\"type\":\"int64\",\"optional\":false,\"field\":\"id\"}"
#define NAMED(name) ",\"name\":\"" name "\",\"version\":1"
#define FIELD(type, more) "{\"type\":\"" type "\",\"optional\":true" more ",\"field\":\"v\"}"
#define AS_STRING FIELD("string", "")
#define AS_JSON FIELD("string", NAMED("io.debezium.data.Json"))
#define MICRO_TIME FIELD("int64", NAMED("io.debezium.time.MicroTime"))
#define MONEY                                                                                      \
    FIELD(                                                                                         \
        "bytes",                                                                                   \
        NAMED(                                                                                     \
            "org.apache.kafka.connect.data.Decimal") ",\"parameters\":{\"scale\":"                 \
                                                     "\"2\",\"connect.decimal.precision\":\"4\"}")

/* `avro` is NULL for a value that Avro refuses. */
static const struct {
    struct type type;
    const char *value, *field, *payload, *avro;
} values[] = {
    {{TYPE_BOOLEAN, 0, 0}, "true", FIELD("boolean", ""), "true", "01"},
    {{TYPE_INTEGER, 8, 0}, "-3", FIELD("int16", ""), "-3", "05"},
    {{TYPE_INTEGER, 32, 0}, "2147483648", AS_JSON, "\"2147483648\"", NULL},
    {LONG, "-9223372036854775808", FIELD("int64", ""), "-9223372036854775808",
     "ff ff ff ff ff ff ff ff ff 01"},
    {LONG, "\"x\"", AS_STRING, "\"x\"", NULL},
    {{TYPE_FLOAT, 32, 0}, "1.5", FIELD("float", ""), "1.5", "00 00 c0 3f"},
    {{TYPE_FLOAT, 32, 0}, "1e39", AS_JSON, "\"1e39\"", NULL},
    {{TYPE_FLOAT, 64, 0}, "\"NaN\"", AS_STRING, "\"NaN\"", "00 00 00 00 00 00 f8 7f"},
    {{TYPE_DECIMAL, 4, 2}, "7.9", MONEY, "\"AxY=\"", "04 03 16"},
    {{TYPE_DECIMAL, 4, 2}, "-99.99", MONEY, "\"2PE=\"", "04 d8 f1"},
    {{TYPE_DECIMAL, 4, 2}, "-100", MONEY, "\"2PA=\"", NULL},
    {{TYPE_DECIMAL, 4, 2}, "7.901", AS_JSON, "\"7.901\"", NULL},
    {{TYPE_DECIMAL, 4, 2}, "\"NaN\"", AS_STRING, "\"NaN\"", NULL},
    {{TYPE_DECIMAL, 0, SCALE_VARIABLE},
     "7.90",
     "{\"type\":\"struct\",\"fields\":[{\"type\":\"int32\",\"optional\":false,\"field\":\"scale\"},"
     "{\"type\":\"bytes\",\"optional\":false,\"field\":\"value\"}],\"optional\":true" NAMED(
         "io.debezium.data.VariableScaleDecimal") ",\"field\":\"v\"}",
     "{\"scale\":2,\"value\":\"AxY=\"}",
     "04 04 03 16"},
    {TEXT, "\"a\\u0000\\u00e9\"", AS_STRING, "\"a\\u0000\\u00e9\"", "08 61 00 c3 a9"},
    {TEXT, "\"\"", AS_STRING, "\"\"", "00"},
    {TEXT, "12", AS_STRING, "\"12\"", "04 31 32"},
    {{TYPE_BYTES, 0, 0}, "\"AAE=\"", FIELD("bytes", ""), "\"AAE=\"", "04 00 01"},
    {{TYPE_BYTES, 0, 0}, "\"\"", FIELD("bytes", ""), "\"\"", "00"},
    {{TYPE_DATE, 0, 0},
     "\"1969-12-31\"",
     FIELD("int32", NAMED("org.apache.kafka.connect.data.Date")),
     "-1",
     "01"},
    {{TYPE_DATE, 0, 0},
     "\"infinity\"",
     FIELD("int32", NAMED("org.apache.kafka.connect.data.Date")),
     "2146033979",
     "f6 84 cf fe 0f"},
    {{TYPE_TIMESTAMP, 9, 0},
     "\"9999-12-31T00:00:00.000000\"",
     AS_STRING,
     "\"9999-12-31T00:00:00.000000\"",
     NULL},
    {{TYPE_TIME, 3, 0}, "\"00:00:00.001000\"", MICRO_TIME, "1000", "d0 0f"},
    {{TYPE_TIME, 6, 0}, "\"25:00:00.000000\"", MICRO_TIME, "90000000000", NULL},
    {{TYPE_TIMESTAMP, 3, 0},
     "\"1970-01-01T00:00:00.002000\"",
     FIELD("int64", NAMED("org.apache.kafka.connect.data.Timestamp")),
     "2",
     "04"},
    {{TYPE_TIMESTAMP, 9, 0},
     "\"1970-01-01T00:00:00.000000002\"",
     FIELD("int64", NAMED("io.debezium.time.NanoTimestamp")),
     "2",
     "04"},
    {{TYPE_NESTED, 0, 0}, "[\"a\"]", AS_JSON, "\"[\\\"a\\\"]\"", "0a 5b 22 61 22 5d"},
};

static void test_values_in_connect_json(void **state)
{
    struct sample *sample = *state;
    for (size_t i = 0; i < ARRAY_COUNT(values); i++) {
        struct slice row = row_of(sample, values[i].value);
        make_feed(sample, (struct feed_style){SHAPE_UPSERT, FEED_CONNECT_JSON, false}, 1,
                  values[i].type);
        assert_true(typed_feed_check(sample->feed, row, stamp_of(sample, "1"), &sample->err));
        assert_true(
            encode(sample, SHAPE_UPSERT, (struct difference){DIFFERENCE_INSERT, .row = row}));
        check_bytes(
            values[i].value, sample->record.value,
            slice_of(arena_format(&sample->arena,
                                  "{\"schema\":{\"type\":\"struct\",\"fields\":[" CONNECT_KEY
                                  ",%s],\"optional\":false,\"name\":\"tideline.t.Value\"},"
                                  "\"payload\":{\"id\":1,\"v\":%s}}",
                                  values[i].field, values[i].payload)));
    }
    check_bytes("key", sample->record.key,
                SLICE("{\"schema\":{\"type\":\"struct\",\"fields\":[" CONNECT_KEY
                      "],\"optional\":false,\"name\":\"tideline.t.Key\"},\"payload\":{\"id\":1}}"));
    assert_int_equal(sample->ids, 0);
}

static void test_values_in_avro(void **state)
{
    struct sample *sample = *state;
    for (size_t i = 0; i < ARRAY_COUNT(values); i++) {
        const char *value = values[i].value;
        struct slice row = row_of(sample, value);
        make_feed(sample, (struct feed_style){SHAPE_UPSERT, FEED_AVRO, false}, 1, values[i].type);
        bool fits = typed_feed_check(sample->feed, row, stamp_of(sample, "1"), &sample->err);
        if (fits != (values[i].avro != NULL) || (!fits && sample->err.class != ERROR_RECORD))
            fail_msg("%s: the check says %d", value, fits);
        assert_true(
            encode(sample, SHAPE_UPSERT, (struct difference){DIFFERENCE_INSERT, .row = row}));
        check_avro(sample, value, sample->record.key, "00 00 00 00 01 02");
        check_avro(sample, value, sample->record.value,
                   fits ? arena_format(&sample->arena, "00 00 00 00 02 02 02 %s", values[i].avro)
                        : "00 00 00 00 02 02 00");
        check_bytes(value, sample->record.unfit,
                    slice_of(fits ? "" : arena_format(&sample->arena, "{\"v\":%s}", value)));
    }
}

#define MAYBE(name, type) "{\"name\":\"" name "\",\"type\":[\"null\"," type "],\"default\":null}"
#define RECORD(name, fields)                                                                       \
    "{\"type\":\"record\",\"name\":\"" name "\",\"namespace\":\"tideline.t\",\"fields\":[" fields  \
    "],\"connect.name\":\"tideline.t." name "\"}"
#define AVRO_ID "{\"name\":\"id\",\"type\":\"long\"},"
#define AVRO_START "{\"name\":\"__START_AT\",\"type\":\"long\"}"
#define AVRO_DATE                                                                                  \
    "{\"type\":\"int\",\"logicalType\":\"date\",\"connect.name\":"                                 \
    "\"org.apache.kafka.connect.data.Date\",\"connect.version\":1}"
#define A_LONG(name) MAYBE(name, "\"long\"")
#define A_STRING(name) MAYBE(name, "\"string\"")
#define AVRO_ROW                                                                                   \
    RECORD("Value", AVRO_ID MAYBE("v", AVRO_DATE) "," AVRO_START "," A_LONG("__END_AT"))
#define AVRO_TIMES A_LONG("ts_ms") "," A_LONG("ts_us")
#define AVRO_ORDER A_LONG("seq") "," A_LONG("stamp") "," MAYBE("late", "\"boolean\"")
#define AVRO_SOURCE                                                                                \
    RECORD("Source", A_STRING("connector") "," A_STRING("table") "," AVRO_TIMES "," AVRO_ORDER)
#define AVRO_IMAGES MAYBE("before", AVRO_ROW) "," MAYBE("after", "\"tideline.t.Value\"")
#define AVRO_REST MAYBE("source", AVRO_SOURCE) "," A_STRING("op") "," A_LONG("ts_ms")

static void test_an_avro_envelope(void **state)
{
    struct sample *sample = *state;
    make_feed(sample, (struct feed_style){SHAPE_DEBEZIUM, FEED_AVRO, false}, 2,
              (struct type){TYPE_DATE, 0, 0});
    sample->failure = ERROR_RETRY;
    assert_false(register_feed(sample));
    assert_int_equal(sample->err.class, ERROR_RETRY);
    sample->failure = ERROR_NONE;

    struct difference one = {DIFFERENCE_UPDATE,
                             row_of(sample, NULL),
                             stamp_of(sample, "\"005\""),
                             .old_row = row_of(sample, "\"soon\""),
                             .sequence = 2,
                             .cause = stamp_of(sample, "\"2026-03-01\"")};
    assert_true(encode(sample, SHAPE_DEBEZIUM, one));
    check_bytes("unfit", sample->record.unfit, SLICE("{\"before\":{\"v\":\"soon\"}}"));
    check_avro(sample, "key", sample->record.key, "00 00 00 00 01 02 0a");
    check_avro(sample, "images", (struct slice){sample->record.value.data, 15},
               "00 00 00 00 02 02 02 00 0a 00 02 02 00 0a 00");
    /* The stamp is of another kind, so it is null. */
    check_avro(sample, "end", slice_after(sample->record.value, sample->record.value.size - 12),
               "02 04 00 02 00 02 02 75 02 d0 8c 01");

    one.start = stamp_of(sample, "5.5");
    assert_false(typed_feed_check(sample->feed, NO_SLICE, one.start, &sample->err));
    assert_false(encode(sample, SHAPE_DEBEZIUM, one));
    check_written("schemas", &sample->registered,
                  "out-key " RECORD("Key", AVRO_ID AVRO_START) "\nout-value " RECORD(
                      "Envelope", AVRO_IMAGES "," AVRO_REST) "\n");
}

static void test_a_column_of_unknown_type(void **state)
{
    struct sample *sample = *state;
    struct slice row = row_of(sample, "5");
    assert_true(typed_check_known(FEED_JSON, &sample->columns, row, &sample->err));
    assert_true(typed_check_known(FEED_AVRO, &sample->columns, row_of(sample, ""), &sample->err));
    assert_false(typed_check_known(FEED_AVRO, &sample->columns, row, &sample->err));
    assert_int_equal(sample->err.class, ERROR_TABLE);
    assert_string_equal(sample->err.message, "a feed in avro needs the type of column \"v\"");

    make_feed(sample, (struct feed_style){SHAPE_UPSERT, FEED_AVRO, false}, 1, (struct type){0});
    assert_true(encode(sample, SHAPE_UPSERT, (struct difference){DIFFERENCE_INSERT, .row = row}));
    check_avro(sample, "no field", sample->record.value, "00 00 00 00 02 02");
    check_bytes("unfit", sample->record.unfit, SLICE("{\"v\":5}"));
    assert_true(encode(sample, SHAPE_UPSERT, (struct difference){DIFFERENCE_DELETE, .row = row}));
    assert_null(sample->record.value.data);
    assert_int_equal(sample->record.unfit.size, 0);
}

static void test_names_are_made_legal_and_stay_apart(void **state)
{
    static const char *const cases[][2] = {
        {"order_id2", "order_id2"},
        {"a b", "a_u0020b"},
        {"a_u0020b", "a_u005fu0020b"},
        {"is_used", "is_used"},
        {"1st", "_u0031st"},
        {"\xc3\xa9", "_u00e9"},
        {"", "_ud800"},
        {"\xf0\x9f\x98\x80", "_ud83d_ude00"},
    };
    struct sample *sample = *state;
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        outline_write_legal(&sample->out, slice_of(cases[i][0]));
        check_written(cases[i][0], &sample->out, cases[i][1]);
    }
}

static void test_a_type_only_widens_and_is_stored(void **state)
{
    static const struct type cases[][3] = {
        {{0}, LONG, LONG},
        {{TYPE_INTEGER, 32, 0}, LONG, LONG},
        {{TYPE_INTEGER, 32, 0}, {TYPE_FLOAT, 32, 0}, {TYPE_FLOAT, 64, 0}},
        {LONG, {TYPE_FLOAT, 64, 0}, TEXT},
        {LONG, {TYPE_DECIMAL, 4, 2}, {TYPE_DECIMAL, 21, 2}},
        {{TYPE_DECIMAL, 10, 4}, {TYPE_DECIMAL, 10, 2}, {TYPE_DECIMAL, 12, 4}},
        {{TYPE_DECIMAL, 0, 1}, {TYPE_DECIMAL, 10, 2}, {TYPE_DECIMAL, 0, 2}},
        {{TYPE_DECIMAL, 0, SCALE_VARIABLE}, LONG, {TYPE_DECIMAL, 0, SCALE_VARIABLE}},
        {{TYPE_TIMESTAMP, 6, 0}, {TYPE_TIMESTAMP, 3, 0}, {TYPE_TIMESTAMP, 6, 0}},
        {{TYPE_DATE, 0, 0}, {TYPE_BOOLEAN, 0, 0}, TEXT},
    };
    struct sample *sample = *state;
    for (size_t i = 0; i < ARRAY_COUNT(cases) * 2; i++) {
        const struct type *types = cases[i / 2];
        struct column *column = &sample->columns.items[1];
        *column = (struct column){column->name, .type = types[i % 2]};
        columns_set_type(&sample->columns, 1, types[1 - i % 2]);
        assert_int_equal(column->retyped, !type_equal(types[i % 2], types[2]));

        struct columns loaded = {0};
        column_pack(&sample->out, column);
        assert_true(columns_unpack(&loaded, keep(sample)));
        if (!type_equal(loaded.items[0].type, types[2]))
            fail_msg("case %zu", i / 2);
        columns_free(&loaded);
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(test_shapes_in_plain_json),
        TEST(test_current_rows),
        TEST(test_values_in_connect_json),
        TEST(test_values_in_avro),
        TEST(test_an_avro_envelope),
        TEST(test_a_column_of_unknown_type),
        TEST(test_names_are_made_legal_and_stay_apart),
        TEST(test_a_type_only_widens_and_is_stored),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
