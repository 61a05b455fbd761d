/* Plain records to changes, and keys to shards. test_debezium.c has the envelope. */
#include "processor/partition/route.h"
#include "schemas/record/limits.h"
#include "tests/unit/bind_support.h"

#define JSON(...) #__VA_ARGS__
#define BY_SEQ "KEYS (id) SEQUENCE BY seq "

static const struct message first = {.key = "{\"id\":1}", .value = "{\"id\":1,\"seq\":1}"};

static const char *bind_value(struct bench *bench, const char *value)
{
    return bench_bind(bench, (struct message){.value = value});
}

struct example {
    const char *value, *want;
};

static void check_values(const char *clauses, const struct example *examples, size_t count)
{
    struct bench *bench = bench_new(clauses, first);
    for (size_t i = 0; i < count; i++)
        check_bytes(examples[i].value, slice_of(bind_value(bench, examples[i].value)),
                    slice_of(examples[i].want));
    bench_free(bench);
}

static void test_rows_keep_their_columns_in_any_order_and_case(void **state)
{
    (void)state;
    /* clang-format off */
    static const struct example examples[] = {
        {JSON({"id":1,"seq":1,"v":"a"}), "upsert 1: 1 1 \"a\""},
        {JSON({"V":"b","SEQ":2,"Id":1.0}), "upsert 1: 1.0 2 \"b\""},
        {"{\"\\u0069d\":\"x\",\"seq\":3}", "upsert \"x\": \"x\" 3 null"},
        {JSON({"id":"1","seq":3}), "mixed_key"},
        {JSON({"id":9007199254740993,"seq":4,"new":[1, {"a": " "}]}),
         "upsert 9007199254740993: 9007199254740993 4 null [1,{\"a\":\" \"}]"},
        {JSON({"id":1,"seq":5,"v":"__debezium_unavailable_value"}),
         "upsert 1: 1 5 \"__debezium_unavailable_value\" null"},
    };
    /* clang-format on */
    check_values(BY_SEQ, examples, ARRAY_COUNT(examples));
}

static void test_a_bad_record_has_its_code_and_leaves_no_trace(void **state)
{
    (void)state;
    /* clang-format off */
    static const struct example examples[] = {
        {"{\"id\":1,", "json_malformed"},
        {"[1]", "not_an_object"},
        {JSON({"seq":1,"a":1}), "null_key"},
        {JSON({"id":null,"seq":1}), "null_key"},
        {JSON({"id":1e9999999999999999,"seq":1}), "key_too_large"},
        {JSON({"id":1}), "null_sequence"},
        {JSON({"id":1,"seq":null}), "null_sequence"},
        {JSON({"id":1,"seq":[1]}), "bad_sequence"},
        {JSON({"id":1,"seq":1e9999999999999999}), "bad_sequence"},
        {JSON({"id":1,"seq":1,"b":1,"B":2}), "duplicate_column"},
        {JSON({"id":1,"seq":1,"c":1,"__Seq":2}), "reserved_column"},
        {JSON({"id":1,"seq":1,"__start_at":2}), "reserved_column"},
        {JSON({"id":1,"seq":1}), "upsert 1: 1 1"},
    };
    /* clang-format on */
    check_values(BY_SEQ "STORED AS SCD TYPE 2", examples, ARRAY_COUNT(examples));
}

static const char *padded(struct buffer *text, const char *before, size_t size, const char *after)
{
    buffer_set(text, slice_of(before));
    memset(buffer_reserve(text, size), 'x', size);
    text->size += size;
    buffer_append(text, slice_of(after));
    return buffer_text(text);
}

static const char *with_columns(struct buffer *text, char prefix, int count)
{
    buffer_set(text, SLICE("{\"id\":1,\"seq\":1"));
    for (int i = 0; i < count; i++)
        buffer_format(text, ",\"%c%d\":0", prefix, i);
    buffer_append_byte(text, '}');
    return buffer_text(text);
}

static void test_input_past_a_limit_is_refused(void **state)
{
    (void)state;
    struct bench *bench = bench_new(BY_SEQ, first);
    struct buffer text = {0};
    const char *key = "{\"seq\":1,\"id\":\"";
    assert_memory_equal(bind_value(bench, padded(&text, key, KEY_BYTES_MAX, "\"}")), "upsert", 6);
    assert_string_equal(bind_value(bench, padded(&text, key, KEY_BYTES_MAX + 1, "\"}")),
                        "key_too_large");
    assert_string_equal(bind_value(bench, padded(&text, key, RECORD_BYTES_MAX, "\"}")),
                        "record_too_large");

    assert_memory_equal(bind_value(bench, with_columns(&text, 'a', COLUMNS_MAX - 2)), "upsert", 6);
    /* So many names make the binder forget them all, and start again. */
    for (const char *prefix = "bcdef"; *prefix; prefix++)
        assert_string_equal(bind_value(bench, with_columns(&text, *prefix, COLUMNS_MAX - 2)),
                            "too_many_columns");
    assert_int_equal(bench->columns.count, COLUMNS_MAX);
    const char *want = "upsert 7: 2 7 null 5 null";
    assert_memory_equal(bind_value(bench, "{\"a1\":5,\"id\":7,\"seq\":2}"), want, strlen(want));
    buffer_free(&text);
    bench_free(bench);
}

static void test_clauses_pick_operations_and_columns(void **state)
{
    (void)state;
    /* clang-format off */
    static const struct example operations[] = {
        {JSON({"id":1,"seq":1,"op":"U"}), "upsert 1: 1 1"},
        {JSON({"id":1,"seq":1,"op":null}), "upsert 1: 1 1"},
        {JSON({"id":1,"seq":1,"op":"D"}), "delete 1"},
        {JSON({"seq":1,"op":"T"}), "truncate"},
        {JSON({"op":"T"}), "null_sequence"},
        {JSON({"seq":1,"op":"D"}), "null_key"},
    };
    static const struct example metadata[] = {
        {JSON({"id":1,"v":2}), "upsert 1: 1 42 \"s\" \"1970-01-01T00:00:02.000000Z\""},
        {JSON({"id":1,"_offset":"own"}), "upsert 1: 1 \"own\" \"s\" \"1970-01-01T00:00:02.000000Z\""},
    };
    /* clang-format on */
    check_values(BY_SEQ "APPLY AS DELETE WHEN op = 'D' APPLY AS TRUNCATE WHEN op = 'T' "
                        "COLUMNS * EXCEPT (op)",
                 operations, ARRAY_COUNT(operations));
    check_values("KEYS (id) SEQUENCE BY _timestamp COLUMNS (id, _offset, _topic, _timestamp)",
                 metadata, ARRAY_COUNT(metadata));
}

static void test_the_kafka_key_stands_in_for_the_rows(void **state)
{
    (void)state;
    /* clang-format off */
    static const struct {
        const char *key, *value, *want;
    } cases[] = {
        {JSON({"id":2}), JSON({"id":1,"seq":1}), "upsert 1: 1 1"},
        {JSON({"ID":2}), JSON({"seq":1}), "upsert 2: 2 1"},
        {JSON({"id":2}), NULL, "tombstone 2"},
        {JSON({"id":2}), "", "tombstone 2"},
        {JSON({"id":2}), "null", "tombstone 2"},
        {JSON({"id":2}), JSON({"schema":null,"payload":null}), "tombstone 2"},
        {JSON({"other":2}), NULL, "keyless"},
        {"not JSON", NULL, "keyless"},
        {NULL, NULL, "keyless"},
    };
    /* clang-format on */
    struct bench *bench = bench_new("SEQUENCE BY seq", first);
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++)
        assert_string_equal(
            bench_bind(bench, (struct message){.key = cases[i].key, .value = cases[i].value}),
            cases[i].want);
    bench_free(bench);
}

/* The stamps must rise, and each must be shown as `want`. */
static void check_stamps(const char *clauses, const struct example *examples, size_t count)
{
    struct bench *bench = bench_new(clauses, first);
    struct stamp before = {0};
    struct buffer text = {0};
    for (size_t i = 0; i < count; i++) {
        buffer_format(&text, "{\"id\":1,%s}", examples[i].value);
        assert_memory_equal(bind_value(bench, buffer_text(&text)), "upsert", 6);
        struct stamp stamp = bench->binding.changes[0].stamp;
        assert_true(stamp_compare(before, stamp) < 0);
        before = stamp;
        text.size = 0;
        stamp_write(&text, stamp);
        check_written(examples[i].value, &text, examples[i].want);
    }
    buffer_free(&text);
    bench_free(bench);
}

static void test_stamps_order_by_value_and_keep_their_spelling(void **state)
{
    (void)state;
    /* clang-format off */
    static const struct example single[] = {
        {JSON("seq":1.50), "1.50"},
        {JSON("seq":"999"), "\"999\""},
        {JSON("seq":1000), "1000"},
        {JSON("seq":"2026-03-01T10:00:00+02:00"), "\"2026-03-01T10:00:00+02:00\""},
        {JSON("seq":"2026-03-01 09:00:00"), "\"2026-03-01 09:00:00\""},
    };
    static const struct example several[] = {
        {JSON("m":{"n":9}), JSON({"seq":null,"n":9})},
        {JSON("seq":1), JSON({"seq":1,"n":null})},
        {JSON("seq":1,"m":{"N":2}), JSON({"seq":1,"n":2})},
        {JSON("seq":2,"m":{"n":1}), JSON({"seq":2,"n":1})},
    };
    /* clang-format on */
    check_stamps(BY_SEQ, single, ARRAY_COUNT(single));
    check_stamps("KEYS (id) SEQUENCE BY STRUCT(seq, m.n)", several, ARRAY_COUNT(several));
}

static void test_names_that_no_row_has_had_are_reported(void **state)
{
    (void)state;
    struct bench *bench = bench_new(
        BY_SEQ "APPLY AS DELETE WHEN opp = 'D' OR _offset < 0 IGNORE NULL UPDATES ON (opp)", first);
    size_t cursor = 0;
    assert_null(bind_next_unseen(bench->binder, &cursor));
    bind_value(bench, first.value);
    assert_string_equal(bind_next_unseen(bench->binder, &cursor), "opp");
    assert_null(bind_next_unseen(bench->binder, &cursor));
    bench_free(bench);
}

static void test_a_key_is_spelled_as_its_source_spells_it(void **state)
{
    (void)state;
    /* clang-format off */
    static const struct {
        const char *keys, *first_key, *want;
    } cases[] = {
        {"n", JSON({"n":1}), JSON({"n":2})},
        {"n", "{ \"N\": 1 }", "{ \"N\": 2 }"},
        {"n", "1", "2"},
        {"s", "\"a\"", "\"b\\\"c\""},
        {"s", "a", "b\"c"},
        {"n, s", JSON({"s":"a","n":1}), "{\"s\":\"b\\\"c\",\"n\":2}"},
        {"n, s", "unrelated", "{\"n\":2,\"s\":\"b\\\"c\"}"},
        {"n", NULL, JSON({"n":2})},
    };
    /* clang-format on */
    struct buffer text = {0};
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        buffer_format(&text, "KEYS (%s) SEQUENCE BY n", cases[i].keys);
        struct bench *bench =
            bench_new(buffer_text(&text), (struct message){.key = cases[i].first_key,
                                                           .value = "{\"n\":1,\"s\":\"a\"}"});
        bind_value(bench, "{\"n\":2.0,\"s\":\"\\u0062\\\"c\"}");
        route_spell(&bench->definition->route, bench->binding.changes[0].key, &text);
        check_written(cases[i].keys, &text, cases[i].want);
        bench_free(bench);
    }
    buffer_free(&text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_rows_keep_their_columns_in_any_order_and_case),
        cmocka_unit_test(test_a_bad_record_has_its_code_and_leaves_no_trace),
        cmocka_unit_test(test_input_past_a_limit_is_refused),
        cmocka_unit_test(test_clauses_pick_operations_and_columns),
        cmocka_unit_test(test_the_kafka_key_stands_in_for_the_rows),
        cmocka_unit_test(test_stamps_order_by_value_and_keep_their_spelling),
        cmocka_unit_test(test_names_that_no_row_has_had_are_reported),
        cmocka_unit_test(test_a_key_is_spelled_as_its_source_spells_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
