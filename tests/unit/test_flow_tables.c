/* Declared columns, properties, feeds, and which changes to them stored rows can bear. */
#include <stdlib.h>

#include "processor/plan/meaning.h"
#include "tests/unit/flow_support.h"

#define TABLE(columns, properties)                                                                 \
    "CREATE STREAMING TABLE t (" columns ") TBLPROPERTIES (" properties ");" FLOW

static const char everything[] =
    "CREATE SOURCE s WITH (path = 'in/', format = DMS, encoding = csv, date_order = dmy,\n"
    "  separator = '\\t');\n"
    "CREATE STREAMING TABLE t (Total NUMERIC(12, 2) NOT NULL COMMENT 'net', id INT, sk BIGINT,\n"
    "  `constraint` VARCHAR(9), __START_AT STRUCT<at: DATE, n INT>, __end_at DATE,\n"
    "  __IS_DELETED BOOLEAN, CONSTRAINT pk PRIMARY KEY (id))\n"
    "  TBLPROPERTIES (deletes = mark, new_columns = ignore, surrogate_key = SK);\n"
    "CREATE FLOW f AS AUTO CDC ONCE INTO t FROM STREAM(s) KEYS id WHERE total > 0\n"
    "  IGNORE NULL UPDATES ON * EXCEPT total STORED AS SCD TYPE 2;\n"
    "CREATE FEED now FROM T WITH (path = 'out/{table}', shape = upsert, rows = current,\n"
    "  encoding = 'connect-json'); CREATE FEED plain FROM *";

static void test_description_and_stored_meaning_are_frozen(void **state)
{
    (void)state;
    struct pipeline *pipeline = flow_parse(everything);
    struct buffer text = {0};
    table_describe(pipeline->tables, &text);
    assert_string_equal(
        buffer_text(&text),
        "CREATE SOURCE s WITH (path = 'in/',\n"
        "    format = 'dms', encoding = 'csv', start = 'earliest', repartition = 'auto',\n"
        "    date_order = 'dmy',\n"
        "    separator = 'tab');\n"
        "CREATE STREAMING TABLE t (\n"
        "    Total DECIMAL(12,2),\n"
        "    id INT,\n"
        "    `constraint` STRING)\n"
        "    TBLPROPERTIES ('deletes' = 'mark', 'new_columns' = 'ignore', 'on_error' = 'stop',\n"
        "    'surrogate_key' = 'SK');\n"
        "CREATE FLOW f AS AUTO CDC ONCE INTO t\n"
        "    FROM STREAM(s)\n"
        "    KEYS (id)\n"
        "    SEQUENCE BY _commit_timestamp\n"
        "    WHERE total > 0\n"
        "    COLUMNS *\n"
        "    IGNORE NULL UPDATES ON * EXCEPT (total)\n"
        "    STORED AS SCD TYPE 2\n"
        "    TRACK HISTORY ON *;\n"
        "CREATE FEED now FROM t WITH (path = 'out/t',\n"
        "    shape = 'upsert', encoding = 'connect-json', rows = 'current');\n"
        "CREATE FEED plain FROM t WITH (shape = 'iud', encoding = 'json', rows = 'all');\n");
    text.size = 0;
    table_meaning(pipeline->tables, &text);
    assert_string_equal(buffer_text(&text), "STORED AS SCD TYPE 2\n"
                                            "KEYS (`id`)\n"
                                            "TRACK HISTORY ON *\n"
                                            "deletes = 'mark'\n"
                                            "surrogate_key = `sk`\n"
                                            "FROM FILES\n"
                                            "date_order = 'dmy'\n"
                                            "SEQUENCE BY `_commit_timestamp`\n"
                                            "WHERE `total` > 0\n"
                                            "COLUMNS *\n"
                                            "IGNORE NULL UPDATES ON * EXCEPT (`total`)\n"
                                            "COLUMN `constraint` STRING\n"
                                            "COLUMN `id` INT\n"
                                            "COLUMN `total` DECIMAL(12,2)\n"
                                            "new_columns = 'ignore'\n");
    flow_assert_round_trip(pipeline->tables);

    assert_int_equal(pipeline->notice_count, 3);
    assert_string_equal(pipeline->notices[0],
                        "p.sql:3: NOT NULL of column \"Total\" is not enforced");
    assert_string_equal(pipeline->notices[1],
                        "p.sql:4: the length of column \"constraint\" is not enforced");
    assert_non_null(strstr(pipeline->notices[2], "p.sql:5: PRIMARY KEY is ignored"));
    pipeline_free(pipeline);
    buffer_free(&text);
}

static void test_types_in_each_spelling(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        struct type want;
    } cases[] = {
        {"bool", {TYPE_BOOLEAN, 0, 0}},
        {"TINYINT(1)", {TYPE_INTEGER, 8, 0}},
        {"TINYINT UNSIGNED", {TYPE_INTEGER, 16, 0}},
        {"INTEGER NULL", {TYPE_INTEGER, 32, 0}},
        {"int8", {TYPE_INTEGER, 64, 0}},
        {"BIGINT(20) UNSIGNED", {TYPE_DECIMAL, 20, 0}},
        {"FLOAT(24)", {TYPE_FLOAT, 32, 0}},
        {"FLOAT(25)", {TYPE_FLOAT, 64, 0}},
        {"DOUBLE PRECISION", {TYPE_FLOAT, 64, 0}},
        {"DECIMAL(9)", {TYPE_DECIMAL, 9, 0}},
        {"NUMERIC", {TYPE_DECIMAL, 0, SCALE_VARIABLE}},
        {"CHARACTER VARYING(3)", {TYPE_STRING, 0, 0}},
        {"BYTEA", {TYPE_BYTES, 0, 0}},
        {"DATE", {TYPE_DATE, 0, 0}},
        {"TIME(0) WITHOUT TIME ZONE", {TYPE_TIME, 0, 0}},
        {"TIMESTAMP", {TYPE_TIMESTAMP, 6, 0}},
        {"TIMESTAMP_NTZ(9)", {TYPE_TIMESTAMP, 9, 0}},
        {"DATETIME", {TYPE_TIMESTAMP, 3, 0}},
        {"TIMESTAMP(3) WITH TIME ZONE", {TYPE_INSTANT, 3, 0}},
        {"TIMESTAMPTZ", {TYPE_INSTANT, 6, 0}},
        {"MAP<STRING, ARRAY<STRUCT<`a b`: DECIMAL(3,1) COMMENT 'x'>>>", {TYPE_NESTED, 0, 0}},
        {"TEXT[]", {TYPE_NESTED, 0, 0}},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        char *text = memory_format(TABLE("__start_at %s", ""), cases[i].text);
        struct pipeline *pipeline = flow_parse(text);
        assert_int_equal(pipeline->tables->declared_count, 1);
        if (!type_equal(pipeline->tables->declared->type, cases[i].want))
            fail_msg("%s has another type", cases[i].text);
        flow_assert_round_trip(pipeline->tables);
        pipeline_free(pipeline);
        free(text);
    }
}

static void test_flows_and_sources_keep_their_options(void **state)
{
    (void)state;
    struct pipeline *pipeline = flow_parse(
        "CREATE SOURCE a WITH (topic = a, start = '2026-03-01 01:00:00.25+01', encoding = avro);"
        "CREATE SOURCE b WITH (topic = b, start = LATEST, format = 'delta-cdf');"
        "CREATE STREAMING TABLE t FLOW AUTO CDC ONCE FROM STREAM(a) COLUMNS TO UPDATE (m.set);"
        "APPLY CHANGES INTO t FROM STREAM(b) IGNORE NULL UPDATES;");
    const struct flow *a = &pipeline->tables->flows[0], *b = a + 1;
    assert_true(a->once && !a->ignore_nulls && !b->once && !b->update_list && !b->where);
    assert_string_equal(a->fields[*a->update_list].parts[1], "set");
    assert_int_equal(b->ignore_nulls->kind, PICK_ALL);
    assert_int_equal(a->source->start.kind, START_TIME);
    assert_int_equal(a->source->start.time_ms, 1772323200250);
    assert_int_equal(a->source->encoding, ENCODING_AVRO);
    assert_int_equal(b->source->start.kind, START_LATEST);
    assert_int_equal(b->source->format, FORMAT_DELTA_CDF);

    assert_int_equal(pipeline->tables->feed_count, 1);
    assert_true(!pipeline->tables->feeds->name && !pipeline->tables->feeds->topic);
    flow_assert_round_trip(pipeline->tables);
    pipeline_free(pipeline);
}

static void test_a_feeds_path_is_relative_to_the_file(void **state)
{
    (void)state;
    struct error err;
    struct pipeline *pipeline =
        pipeline_parse(SLICE("CREATE SOURCE s WITH (path = 'in');" FLOW
                             "; CREATE FEED g FROM * WITH (path = 'in2/{table}-{table}')"),
                       "{table}/p.sql", &err);
    assert_non_null(pipeline);
    assert_string_equal(pipeline->tables->feeds->path, "{table}/in2/t-t");
    assert_null(pipeline->tables->feeds->topic);
    pipeline_free(pipeline);
}

static void test_a_wildcard_table_gets_columns_and_feeds(void **state)
{
    (void)state;
    struct pipeline *pipeline = flow_parse(
        "CREATE SOURCE s WITH (topic_pattern = 'db\\.([a-z]+)');"
        "AUTO CDC INTO * FROM STREAM(s) STORED AS SCD TYPE 2;"
        "CREATE STREAMING TABLE a (n INT, __END_AT INT) TBLPROPERTIES (deletes = ignore);"
        "CREATE FEED each FROM * WITH (topic = 'out.{table}');"
        "CREATE FEED one FROM A WITH (topic = 'out.c', shape = debezium);"
        "CREATE FEED near FROM e WITH (topic = 'db.d')");
    struct arena arena = {0};
    struct error err;
    const struct table *table;
    assert_true(pipeline_match_topic(pipeline, "db.a", &arena, &table, &err));
    assert_true(table->declared_count == 1 && table->deletes == DELETES_IGNORE);
    assert_int_equal(table->feed_count, 2);
    assert_string_equal(table->feeds[0].topic, "out.a");
    assert_int_equal(table->feeds[1].style.shape, SHAPE_DEBEZIUM);
    flow_assert_round_trip(table);

    assert_true(pipeline_match_topic(pipeline, "db.b", &arena, &table, &err));
    assert_true(table->declared_count == 0 && table->feed_count == 1);
    assert_false(pipeline_match_topic(pipeline, "db.c", &arena, &table, &err));
    assert_string_equal(err.message,
                        "feed \"each\" of table \"c\" goes to the same place as feed \"one\"");
    assert_int_equal(err.class, ERROR_TABLE);
    assert_true(pipeline_match_topic(pipeline, "db.d", &arena, &table, &err));
    assert_null(table);
    arena_free(&arena);
    pipeline_free(pipeline);
}

static void test_two_tables_of_a_pattern_never_share_a_feeds_topic(void **state)
{
    (void)state;
    struct pipeline *pipeline =
        flow_parse("CREATE SOURCE s WITH (topic_pattern = 'db\\.(.*)');"
                   "AUTO CDC INTO * FROM STREAM(s);"
                   "AUTO CDC INTO b_now FROM STREAM(other);"
                   "CREATE FEED each FROM * WITH (topic = 'out.{table}');"
                   "CREATE FEED now FROM * WITH (topic = 'out.{table}_now')");
    struct arena arena = {0};
    struct error err;
    const struct table *table;
    assert_true(pipeline_match_topic(pipeline, "db.a", &arena, &table, &err));
    assert_int_equal(table->feed_count, 2);
    assert_false(pipeline_match_topic(pipeline, "db.a_now", &arena, &table, &err));
    assert_non_null(strstr(err.message, "feed \"now\" would give another table"));
    assert_false(pipeline_match_topic(pipeline, "db.b", &arena, &table, &err));
    assert_non_null(strstr(err.message, "same place"));
    arena_free(&arena);
    pipeline_free(pipeline);
}

static void test_what_stored_rows_can_bear(void **state)
{
    (void)state;
#define STOP "new_columns = stop"
#define IGNORE "new_columns = ignore"
    static const struct {
        enum meaning_change want;
        const char *stored, *now;
    } cases[] = {
        {MEANING_KEPT, FLOW, FLOW "; CREATE FEED g FROM t WITH (shape = upsert)"},
        {MEANING_KEPT, FLOW, "AUTO CDC ONCE INTO t FROM STREAM(s)"},
        {MEANING_KEPT, FLOW, FLOW "; CREATE SOURCE s WITH (topic = s, start = latest)"},
        {MEANING_KEPT, FLOW "IGNORE NULL UPDATES", FLOW "IGNORE NULL UPDATES ON *"},
        {MEANING_KEPT, TABLE("a INT, b TEXT", ""), TABLE("B VARCHAR(3), A INTEGER", "")},
        {MEANING_KEPT, TABLE("a INT", ""), TABLE("a INT", STOP)},
        {MEANING_KEPT, TABLE("a INT", STOP), TABLE("a INT", STOP)},
        {MEANING_WIDENED, TABLE("b INT", STOP), TABLE("a DATE, b INT, c DATE", STOP)},
        {MEANING_WIDENED, TABLE("a INT", STOP), TABLE("a INT", "")},
        {MEANING_WIDENED, TABLE("a INT", STOP), TABLE("a INT", IGNORE)},
        {MEANING_COLUMN_ADDED, FLOW, TABLE("a INT", "")},
        {MEANING_COLUMN_ADDED, TABLE("a INT", ""), TABLE("a INT, b INT", STOP)},
        {MEANING_COLUMN_ADDED, TABLE("a INT", IGNORE), TABLE("a INT, b INT", IGNORE)},
        {MEANING_ALTERED, TABLE("a INT", ""), TABLE("a INT", IGNORE)},
        {MEANING_ALTERED, TABLE("a INT", IGNORE), TABLE("a INT", STOP)},
        {MEANING_ALTERED, TABLE("a INT, b INT", STOP), TABLE("a INT, c INT, d INT", STOP)},
        {MEANING_ALTERED, TABLE("a TIME(3)", STOP), TABLE("a TIME(6)", STOP)},
        {MEANING_ALTERED, TABLE("a INT", STOP), TABLE("a INT, b INT", STOP) "WHERE b"},
        {MEANING_ALTERED, TABLE("a INT", ""), TABLE("a INT", "deletes = ignore")},
        {MEANING_ALTERED, TABLE("a INT", ""), TABLE("a INT", "surrogate_key = k")},
        {MEANING_ALTERED, FLOW, FLOW "IGNORE NULL UPDATES"},
        {MEANING_ALTERED, FLOW, FLOW "COLUMNS TO UPDATE a"},
        {MEANING_ALTERED, FLOW, FLOW "; CREATE SOURCE s WITH (topic = s, date_order = mdy)"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct pipeline *stored = flow_parse(cases[i].stored), *now = flow_parse(cases[i].now);
        struct buffer before = {0}, after = {0};
        table_meaning(stored->tables, &before);
        table_meaning(now->tables, &after);
        if (meaning_compare(buffer_text(&before), buffer_text(&after)) != cases[i].want)
            fail_msg("%s\n%s\nmust give %d", cases[i].stored, cases[i].now, cases[i].want);
        buffer_free(&before);
        buffer_free(&after);
        pipeline_free(stored);
        pipeline_free(now);
    }
}

static void test_a_column_in_use_cannot_gain_a_type(void **state)
{
    (void)state;
    static const char *const names[] = {"ID", "seq", "_offset", "fresh"};
    const struct pick keys = {PICK_ONLY, (const char *[]){"id"}, 1};
    for (size_t i = 0; i < ARRAY_COUNT(names); i++) {
        char *text = memory_format(
            TABLE("a INT, %s INT", STOP) "SEQUENCE BY (seq.n, a) COLUMNS (a, _offset)", names[i]);
        struct pipeline *pipeline = flow_parse(text);
        assert_int_equal(meaning_retypes("\nCOLUMN `a` INT\n", pipeline->tables, &keys),
                         strcmp(names[i], "fresh") != 0);
        pipeline_free(pipeline);
        free(text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_description_and_stored_meaning_are_frozen),
        cmocka_unit_test(test_types_in_each_spelling),
        cmocka_unit_test(test_flows_and_sources_keep_their_options),
        cmocka_unit_test(test_a_feeds_path_is_relative_to_the_file),
        cmocka_unit_test(test_a_wildcard_table_gets_columns_and_feeds),
        cmocka_unit_test(test_two_tables_of_a_pattern_never_share_a_feeds_topic),
        cmocka_unit_test(test_what_stored_rows_can_bear),
        cmocka_unit_test(test_a_column_in_use_cannot_gain_a_type),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
