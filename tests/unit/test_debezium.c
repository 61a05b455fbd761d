/* Debezium's envelopes to changes. In the examples, ' stands for ". */
#include "schemas/envelope/format.h"
#include "tests/unit/bind_support.h"

#define SOURCE "'source':{'connector':'postgresql','ts_ms':1000,'lsn':5}"
#define EVENT(op, before, after) "{'op':'" op "','before':" before ",'after':" after "," SOURCE "}"
#define TOAST "'__debezium_unavailable_value'"

static const char *quoted(struct arena *arena, const char *text)
{
    char *copy = text ? arena_text(arena, slice_of(text)) : NULL;
    for (char *at = copy; at && *at; at++)
        if (*at == '\'')
            *at = '"';
    return copy;
}

static struct bench *open_bench(const char *clauses)
{
    struct arena arena = {0};
    const char *value = quoted(&arena, EVENT("c", "null", "{'id':1,'v':'a'}"));
    struct bench *bench = bench_new(clauses, (struct message){.key = "{\"id\":1}", .value = value});
    arena_free(&arena);
    return bench;
}

struct example {
    const char *value, *want;
    const char *key, *header_name, *header_value;
};

#define ROW(text, ...)                                                                             \
    {                                                                                              \
        .value = text, .want = __VA_ARGS__                                                         \
    }

static void check_example(struct bench *bench, struct example example)
{
    struct arena *arena = &bench->arena;
    struct message message = {quoted(arena, example.key), quoted(arena, example.value),
                              example.header_name, quoted(arena, example.header_value)};
    check_bytes(example.value, slice_of(bench_bind(bench, message)),
                slice_of(quoted(arena, example.want)));
}

static void check_examples(const char *clauses, const struct example *examples, size_t count)
{
    struct bench *bench = open_bench(clauses);
    for (size_t i = 0; i < count; i++)
        check_example(bench, examples[i]);
    bench_free(bench);
}

static void test_operations(void **state)
{
    (void)state;
    static const struct example examples[] = {
        ROW(EVENT("c", "null", "{'id':1,'v':'a'}"), "upsert 1: 1 'a'"),
        ROW(EVENT("r", "null", "{'id':1,'v':null}"), "upsert 1: 1 null"),
        ROW(EVENT("u", "{'id':1,'v':'a'}", "{'id':1,'v':'b'}"), "upsert 1: 1 'b'"),
        ROW(EVENT("d", "{'id':1,'v':''}", "null"), "delete 1"),
        ROW(EVENT("d", "{'id':0,'v':''}", "null"), "delete 0"),
        ROW(EVENT("d", "{'id':0,'v':'a'}", "null"), "delete 7", "{'id':7}"),
        ROW(EVENT("d", "null", "null"), "delete 7", "{'id':7}"),
        ROW("{'op':'t'," SOURCE "}", "truncate"),
        ROW("{'op':'m','message':{'prefix':'p','content':''}," SOURCE "}", "nothing"),
        ROW("{'ts_ms':1}", "nothing"),
        ROW("{'status':'BEGIN','id':'7','event_count':null,'data_collections':null}", "nothing"),
        ROW("{'ddl':'DROP TABLE t'," SOURCE "}", "ddl"),
        ROW("{'ddl':'CREATE TABLE t (id int)'," SOURCE "}", "nothing"),
    };
    check_examples("", examples, ARRAY_COUNT(examples));
}

#define FROM(source) "{'op':'c','after':{'id':1},'source':" source "}"

static void test_bad_envelopes(void **state)
{
    (void)state;
    static const struct example examples[] = {
        ROW("{'id':1}", "envelope_malformed"),
        ROW("{'schema':{'type':'struct','fields':[]},'payload':{}}", "envelope_malformed"),
        ROW(EVENT("x", "null", "{'id':1}"), "envelope_malformed"),
        ROW(EVENT("", "null", "{'id':1}"), "envelope_malformed"),
        ROW("{'op':100,'after':{'id':1}," SOURCE "}", "envelope_malformed"),
        ROW(EVENT("u", "{'id':1}", "null"), "envelope_malformed"),
        ROW(EVENT("c", "null", "'{}'"), "envelope_malformed"),
        ROW(EVENT("d", "[1]", "null"), "envelope_malformed"),
        ROW(FROM("7"), "envelope_malformed"),
        ROW(FROM("{'ts_ms':-1}"), "envelope_malformed"),
        ROW(FROM("{'ts_ms':9223372036855}"), "envelope_malformed"),
        ROW(FROM("{'ts_ms':1,'lsn':1.5}"), "envelope_malformed"),
        ROW(FROM("{'ts_ms':1,'lsn':18446744073709551616}"), "envelope_malformed"),
        ROW(FROM("{'ts_ms':1,'sequence':'[1,2,3]'}"), "envelope_malformed"),
        ROW(FROM("{'ts_ms':1,'sequence':'0/16B3748'}"), "envelope_malformed"),
        ROW(FROM("{'ts_ms':1,'file':'binlog','pos':4}"), "envelope_malformed"),
        ROW(FROM("{'ts_ms':1,'file':'bin.','pos':4}"), "envelope_malformed"),
        ROW(FROM("{'ts_ms':1,'file':1.5,'pos':4}"), "envelope_malformed"),
        ROW(FROM("{'ts_ms':1,'file':'bin.1','pos':true}"), "envelope_malformed"),
        ROW(FROM("{'lsn':1}"), "null_sequence"),
        ROW(EVENT("d", "null", "null"), "null_key"),
        ROW(EVENT("u", "null", "{'id':" TOAST "}"), "null_key"),
    };
    check_examples("", examples, ARRAY_COUNT(examples));
}

static void test_positions_and_times(void **state)
{
    (void)state;
    static const struct {
        const char *op, *source, *want;
    } cases[] = {
        {"u", "'sequence':'[\\'10\\',\\'20\\']','lsn':20", "10 20 at 1000000"},
        {"u", "'sequence':'[\\'10\\',\\'10\\']','lsn':20", "10 20 at 1000000"},
        {"u", "'sequence':'[null,\\'20\\']','lsn':20", "20 20 partial at 1000000"},
        {"u", "'lsn':18446744073709551615",
         "18446744073709551615 18446744073709551615 partial at "
         "1000000"},
        {"r", "'sequence':'[null,\\'20\\']','lsn':20", "20 0 partial snapshot at 1000000"},
        {"r", "'sequence':'[\\'20\\',\\'20\\']','lsn':null,'snapshot':'incremental'",
         "20 0 at 1000000"},
        {"r", "'lsn':null,'snapshot':'false'", "snapshot at 1000000"},
        {"u", "'connector':'mysql','file':'my.bin.1000000','pos':123,'row':2",
         "1000000 123 2 at 1000000"},
        {"u", "'connector':'mariadb','file':'bin.000009','pos':'4'", "9 4 0 at 1000000"},
        {"c", "'file':'bin.000009','pos':4,'snapshot':true", "9 4 0 snapshot at 1000000"},
        {"c", "'file':'bin.000009','pos':4,'snapshot':false", "9 4 0 at 1000000"},
        {"c", "'file':'bin.000009','pos':4,'snapshot':null", "9 4 0 at 1000000"},
        {"r", "'connector':'mysql','file':'','pos':0", "snapshot at 1000000"},
        {"u", "'ts_us':1200", "at 1200000"},
        {"u", "'ts_us':1200,'ts_ns':1200034", "at 1200034"},
        {"u", "'ts_us':1200,'ts_ns':1000000", "at 1200000"},
    };
    struct bench *bench = open_bench("");
    struct buffer got = {0};
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        const char *value =
            arena_format(&bench->arena, "{'op':'%s','after':{'id':1},'source':{'ts_ms':1,%s}}",
                         cases[i].op, cases[i].source);
        check_example(bench, (struct example)ROW(value, "upsert 1: 1"));
        const struct change *change = &bench->binding.changes[0];
        for (size_t part = 0; part < change->position.count; part++)
            buffer_format(&got, "%ju ", (uintmax_t)change->position.parts[part]);
        buffer_format(&got, "%s%sat %jd", change->position.partial ? "partial " : "",
                      change->snapshot ? "snapshot " : "", (intmax_t)change->time_ns);
        check_written(cases[i].source, &got, cases[i].want);
    }
    buffer_free(&got);
    bench_free(bench);
}

static void test_placeholders_are_unchanged_and_near_misses_are_values(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        bool unchanged;
    } cases[] = {
        {TOAST, true},
        {"'X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=='", true},
        {"'5f5f646562657a69756d5f756e617661696c61626c655f76616c7565'", true},
        {"[ " TOAST " ]", true},
        {"['X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==']", true},
        {"[95,95,100,101,98,101,122,105,117,109,95,117,110,97,118,97,105,108,97,98,108,101,95,118,"
         "97,108,117,101]",
         true},
        {"['b68a35a7-17ad-35b3-af2a-ae46edb4545a']", true},
        {"{" TOAST ":" TOAST "}", true},
        {"'{\\'__debezium_unavailable_value\\':\\'__debezium_unavailable_value\\'}'", true},
        {"'__debezium_unavailable_value '", false},
        {"[" TOAST ",'x']", false},
        {"{'a':" TOAST "}", false},
    };
    struct bench *bench = open_bench("");
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        const char *value =
            arena_format(&bench->arena, EVENT("u", "null", "{'id':1,'v':%s}"), cases[i].text);
        const char *want =
            arena_format(&bench->arena, "upsert 1: 1 %s", cases[i].unchanged ? "?" : cases[i].text);
        check_example(bench, (struct example)ROW(value, want));
        assert_int_equal(bench->binding.changes[0].partial, cases[i].unchanged);
    }
    check_example(bench, (struct example)ROW(EVENT("u", "null", "{'id':" TOAST ",'v':1}"),
                                             "upsert 9: 9 1", "{'id':9}"));
    bench_free(bench);
}

static void test_key_changes(void **state)
{
    (void)state;
    static const struct example examples[] = {
        ROW(EVENT("u", "{'id':1}", "{'id':2,'v':'a'}"), "departure 1; upsert 2: 2 'a'", "{'id':2}"),
        ROW(EVENT("u", "{'id':1}", "{'id':2,'v':" TOAST "}"), "departure 1; upsert 2: 2 ^ from 1"),
        ROW(EVENT("u", "{'id':1.0}", "{'id':1,'v':'a'}"), "upsert 1: 1 'a'"),
        ROW(EVENT("u", "{'id':null}", "{'id':1,'v':'a'}"), "upsert 1: 1 'a'"),
        ROW(EVENT("d", "{'id':1}", "null"), "departure 1", "{'id':1}", "__debezium.newkey",
            "{'id':2}"),
        ROW(EVENT("c", "null", "{'id':2,'v':" TOAST "}"), "upsert 2: 2 ^ from 1", "{'id':2}",
            "__debezium.oldkey", "{'id':1}"),
        ROW(EVENT("c", "null", "{'id':2,'v':'a'}"), "upsert 2: 2 'a'", "{'id':2}",
            "__debezium.oldkey", "{'id':1}"),
    };
    check_examples("", examples, ARRAY_COUNT(examples));
}

static void test_filler_is_not_taken_for_a_key(void **state)
{
    (void)state;
    static const struct example primary[] = {
        ROW(EVENT("u", "{'id':0,'v':'a'}", "{'id':7,'v':'b'}"), "upsert 7: 7 'b'", "{'id':7}"),
        ROW(EVENT("u", "{'id':'','v':'a'}", "{'id':8,'v':" TOAST "}"), "upsert 8: 8 'a'",
            "{'id':8}"),
    };
    static const struct example other[] = {
        ROW(EVENT("d", "{'id':7,'v':'','n':0,'price':'AA==','note':null}", "null"), "null_key",
            "{'id':7}"),
        ROW(EVENT("d", "{'id':7,'v':0,'at':'1970-01-01T00:00:00.000000Z'}", "null"), "null_key",
            "{'id':7}"),
        ROW(EVENT("d", "{'id':7,'v':'','n':10}", "null"), "delete ''", "{'id':7}"),
        ROW(EVENT("d", "{'id':7,'v':'a','n':0}", "null"), "delete 'a'", "{'id':7}"),
        ROW(EVENT("u", "{'id':7,'v':''}", "{'id':7,'v':'b'}"), "departure ''; upsert 'b': 7 'b'",
            "{'id':7}"),
    };
    check_examples("", primary, ARRAY_COUNT(primary));
    check_examples("KEYS (v)", other, ARRAY_COUNT(other));
}

static void test_clauses_read_the_envelope(void **state)
{
    (void)state;
    static const struct example examples[] = {
        ROW(EVENT("u", "null", "{'id':1,'v':'a'}"),
            "upsert 1: 1 'u' 5 '1970-01-01T00:00:01.000000Z' [5,5]"),
        ROW(EVENT("u", "null", "{'id':1,'v':'gone'}"), "delete 1"),
        ROW(EVENT("u", "null", "{'id':1,'v':null}"), "null_sequence"),
        ROW(EVENT("d", "{'id':1,'v':null}", "null"), "delete 1"),
    };
    check_examples("SEQUENCE BY v APPLY AS DELETE WHEN v = 'gone' "
                   "COLUMNS (id, _op, _source.lsn, _commit_timestamp, _position)",
                   examples, ARRAY_COUNT(examples));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_operations),
        cmocka_unit_test(test_bad_envelopes),
        cmocka_unit_test(test_positions_and_times),
        cmocka_unit_test(test_placeholders_are_unchanged_and_near_misses_are_values),
        cmocka_unit_test(test_key_changes),
        cmocka_unit_test(test_filler_is_not_taken_for_a_key),
        cmocka_unit_test(test_clauses_read_the_envelope),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
