#include <stdio.h>
#include <stdlib.h>

#include "base/disk.h"
#include "tests/unit/flow_support.h"
#include "tests/unit/temporary_folder.h"

#define SHOP "CREATE SOURCE shop WITH (topic_pattern = 'shop\\.public\\.(.*)');"

static const char everything[] =
    "\xef\xbb\xbf-- Orders\r\n"
    "CREATE SOURCE Src WITH (topic = 'Shop.orders', FORMAT = \"Debezium\", repartition = true);\r\n"
    "CREATE OR REFRESH STREAMING TABLE Orders COMMENT 'It''s all'\n"
    "  TBLPROPERTIES ('on_error' = 'dead-letter', delta.enableChangeDataFeed = true);\n"
    "create flow orders_cdc comment 'why' as auto cdc into LIVE.orders from stream(live.src)\n"
    "  /* any /* order */ */ TRACK HISTORY ON * EXCEPT city, `Zip Code`\n"
    "  STORED AS SCD TYPE 2 COLUMNS (ID, region, city, _source.lsn)\n"
    "  APPLY AS TRUNCATE WHEN OP == \"T\" APPLY AS DELETE WHEN op IN ('X', 'D') OR Meta.gone\n"
    "  SEQUENCE BY STRUCT(meta.at, n) KEYS region, id";

static void test_every_clause_reaches_the_plan(void **state)
{
    (void)state;
    struct pipeline *pipeline = flow_parse(everything);
    assert_int_equal(pipeline->table_count, 1);
    assert_true(pipeline->reads_topics && !pipeline->reads_files);
    assert_int_equal(pipeline->notice_count, 1);
    assert_string_equal(pipeline->notices[0],
                        "p.sql:4: property delta.enableChangeDataFeed is ignored");

    const struct table *table = pipeline->tables;
    assert_true(table->dead_letters);
    assert_int_equal(table->key_count, 2);
    assert_false(pick_includes(&table->tracked, SLICE("ZIP CODE")));
    assert_true(pick_includes(&table->tracked, SLICE("other")));

    const struct flow *flow = table->flows;
    assert_int_equal(flow->source->format, FORMAT_DEBEZIUM);
    assert_int_equal(flow->source->repartition, REPARTITION_TRUE);
    assert_int_equal(flow->field_count, 4);
    assert_string_equal(flow->fields[flow->sequence[0]].parts[1], "at");
    assert_true(pick_includes(&flow->columns, SLICE("_source.lsn")));
    assert_false(pick_includes(&flow->columns, SLICE("op")));
    pipeline_free(pipeline);
}

static void test_description_and_stored_meaning_are_frozen(void **state)
{
    (void)state;
    struct pipeline *pipeline = flow_parse(everything);
    struct buffer text = {0};
    table_describe(pipeline->tables, &text);
    assert_string_equal(
        buffer_text(&text),
        "CREATE SOURCE Src WITH (topic = 'Shop.orders',\n"
        "    format = 'debezium', encoding = 'auto', start = 'earliest', repartition = 'true');\n"
        "CREATE STREAMING TABLE Orders\n"
        "    TBLPROPERTIES ('deletes' = 'remove', 'new_columns' = 'add', "
        "'on_error' = 'dead-letter');\n"
        "CREATE FLOW orders_cdc AS AUTO CDC INTO Orders\n"
        "    FROM STREAM(Src)\n"
        "    KEYS (region, id)\n"
        "    SEQUENCE BY STRUCT(meta.at, n)\n"
        "    APPLY AS DELETE WHEN OP IN ('D', 'X') OR Meta.gone\n"
        "    APPLY AS TRUNCATE WHEN OP = 'T'\n"
        "    COLUMNS (ID, region, city, `_source.lsn`)\n"
        "    STORED AS SCD TYPE 2\n"
        "    TRACK HISTORY ON * EXCEPT (city, `Zip Code`);\n");
    text.size = 0;
    table_meaning(pipeline->tables, &text);
    assert_string_equal(buffer_text(&text),
                        "STORED AS SCD TYPE 2\n"
                        "KEYS (`region`, `id`)\n"
                        "TRACK HISTORY ON * EXCEPT (`city`, `zip code`)\n"
                        "FROM TOPIC 'Shop.orders'\n"
                        "SEQUENCE BY STRUCT(`meta`.`at`, `n`)\n"
                        "APPLY AS DELETE WHEN `op` IN ('D', 'X') OR `meta`.`gone`\n"
                        "APPLY AS TRUNCATE WHEN `op` = 'T'\n"
                        "COLUMNS (`_source.lsn`, `city`, `id`, `region`)\n");
    pipeline_free(pipeline);

    pipeline = flow_parse("CREATE SOURCE s WITH (path = 'in');" FLOW);
    text.size = 0;
    table_meaning(pipeline->tables, &text);
    assert_string_equal(buffer_text(&text), "STORED AS SCD TYPE 1\n"
                                            "-- KEYS: the fields of the Kafka key\n"
                                            "FROM FILES\n"
                                            "SEQUENCE BY `_commit_timestamp`\n"
                                            "COLUMNS *\n");
    pipeline_free(pipeline);
    buffer_free(&text);
}

static bool mean_the_same(const char *a, const char *b)
{
    struct pipeline *pipelines[] = {flow_parse(a), flow_parse(b)};
    struct buffer texts[2] = {{0}};
    for (size_t i = 0; i < 2; i++) {
        table_meaning(pipelines[i]->tables, &texts[i]);
        flow_assert_round_trip(pipelines[i]->tables);
        pipeline_free(pipelines[i]);
    }
    bool same = slice_equal(buffer_slice(&texts[0]), buffer_slice(&texts[1]));
    buffer_free(&texts[0]);
    buffer_free(&texts[1]);
    return same;
}

static void test_meaning_ignores_spelling_and_nothing_else(void **state)
{
    (void)state;
    static const struct {
        bool same;
        const char *a, *b;
    } cases[] = {
        {true, FLOW, "APPLY CHANGES INTO t FROM STREAM s;;"},
        {true, FLOW, "AUTO CDC INTO t FROM STREAM(s)"},
        {true, FLOW, "CREATE FLOW apply AS APPLY CHANGES INTO t FROM STREAM(LIVE.s)"},
        {true, FLOW, "CREATE OR REFRESH STREAMING TABLE t FLOW AUTO CDC FROM STREAM(s)"},
        {true, FLOW, FLOW "SEQUENCE BY _COMMIT_TIMESTAMP COLUMNS * STORED AS SCD TYPE 1"},
        {true, FLOW, FLOW "; CREATE SOURCE S WITH (topic = s, format = plain, encoding = json)"},
        {true, FLOW, "CREATE STREAMING LIVE TABLE T TBLPROPERTIES (on_error 'dead-letter');" FLOW},
        {true, FLOW "; CREATE SOURCE s WITH (path = 'a')",
         FLOW "; CREATE SOURCE s WITH (path = b)"},
        {true, FLOW "KEYS (Été) COLUMNS (b, été)", FLOW "columns `ÉTÉ`, B keys éTé"},
        {true, FLOW "SEQUENCE BY STRUCT a, b", FLOW "SEQUENCE BY (a, b)"},
        {true, "CREATE STREAMING TABLE keys (a INT) FLOW AUTO CDC FROM STREAM(s)",
         "CREATE STREAMING TABLE t (a INT);" FLOW},
        {true, FLOW "KEYS keys SEQUENCE BY sequence", FLOW "KEYS `keys` SEQUENCE BY (`sequence`)"},
        {true, WHEN "a == 1.50 AND b != \"x\"", WHEN "((A = +015e-1) and (b <> '\\u0078'))"},
        {true, WHEN "a AND (b AND c)", WHEN "(a AND b) AND c"},
        {true, WHEN "a IN (2, 1, 2.0, -0)", WHEN "a IN (0, 1, 2)"},
        {true, WHEN "`a``b` = 'it''s\\n$${x}\\d'", WHEN "`A``B` = \"it\\'s\n$${x}\\\\d\""},
        {false, FLOW, "APPLY CHANGES INTO t FROM STREAM(S)"},
        {false, FLOW, FLOW "; CREATE SOURCE s WITH (path = 's')"},
        {false, FLOW, FLOW "STORED AS SCD TYPE 2"},
        {false, FLOW "KEYS (a, b)", FLOW "KEYS (b, a)"},
        {false, FLOW "SEQUENCE BY a", FLOW "SEQUENCE BY STRUCT(a)"},
        {false, FLOW "SEQUENCE BY a.b", FLOW "SEQUENCE BY `a.b`"},
        {false, FLOW "COLUMNS (a)", FLOW "COLUMNS * EXCEPT (a)"},
        {false, WHEN "a = 'd'", WHEN "a = 'D'"},
        {false, WHEN "a = 1", WHEN "a = '1'"},
        {false, WHEN "a = null", WHEN "a = `null`"},
        {false, WHEN "a OR b AND c", WHEN "(a OR b) AND c"},
        {false, WHEN "NOT a IS NULL", WHEN "(NOT a) IS NULL"},
        {false, WHEN "a", FLOW "APPLY AS TRUNCATE WHEN a"},
        {false, "AUTO CDC INTO t FROM STREAM(a); AUTO CDC INTO t FROM STREAM(A)",
         "AUTO CDC INTO t FROM STREAM(A); AUTO CDC INTO t FROM STREAM(a)"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++)
        if (mean_the_same(cases[i].a, cases[i].b) != cases[i].same)
            fail_msg("%s\n%s\nmust %s", cases[i].a, cases[i].b, cases[i].same ? "agree" : "differ");
}

static void test_an_undeclared_source_is_a_topic(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"Shop.public.Orders", "Shop.public.Orders"},
        {"my-db.2024.3d_models-1", "my-db.2024.3d_models-1"},
        {"a.`b-c`.1.5", "a.b-c.1.5"},
        {"live.public.orders", "live.public.orders"},
        {"`live.orders`", "live.orders"},
        {"live.orders", "orders"},
        {"live", "live"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        char *text = memory_format("APPLY CHANGES INTO t FROM STREAM(%s)", cases[i][0]);
        struct pipeline *pipeline = flow_parse(text);
        assert_int_equal(pipeline->tables->flows->source->kind, SOURCE_TOPIC);
        assert_string_equal(pipeline->tables->flows->source->location, cases[i][1]);
        flow_assert_round_trip(pipeline->tables);
        pipeline_free(pipeline);
        free(text);
    }
}

static void test_shared_and_unused_things_are_noticed(void **state)
{
    (void)state;
    struct pipeline *pipeline = flow_parse(
        "CREATE SOURCE idle WITH (path = 'x'); CREATE STREAMING TABLE empty;\n"
        "APPLY CHANGES INTO t FROM STREAM(a) KEYS (id);\n"
        "CREATE FLOW t AS AUTO CDC INTO u FROM STREAM(a) APPLY AS DELETE WHEN \"op\" = 'D';\n"
        "APPLY CHANGES INTO T FROM STREAM(a) KEYS (ID) SEQUENCE BY n;");
    static const char *const notices[] = {
        "p.sql:3: a string is compared with a literal; a column's name takes backticks",
        ("p.sql:4: table \"t\" is shared by 2 flows (t_2, T_3); at equal stamps, the later flow "
         "wins"),
        "p.sql:1: no flow reads source \"idle\"",
        "p.sql:1: table \"empty\" has no flow",
    };
    assert_int_equal(pipeline->notice_count, ARRAY_COUNT(notices));
    for (size_t i = 0; i < ARRAY_COUNT(notices); i++)
        assert_string_equal(pipeline->notices[i], notices[i]);
    assert_int_equal(pipeline->table_count, 2);
    assert_int_equal(pipeline->tables[0].flow_count, 2);
    assert_false(pipeline->reads_files);
    flow_assert_round_trip(pipeline->tables);
    pipeline_free(pipeline);
}

static void test_variables_are_text_and_never_syntax(void **state)
{
    (void)state;
    setenv("FLOW_TEXT", "x' OR \\n ${FLOW_TYPE} --", 1);
    setenv("FLOW_TYPE", "2", 1);
    setenv("FLOW_EMPTY", "", 1);
    unsetenv("FLOW_UNSET");
    assert_true(
        mean_the_same(WHEN "a = '${FLOW_TEXT}'", WHEN "a = 'x'' OR \\\\n $${FLOW_TYPE} --'"));
    assert_true(mean_the_same(WHEN "${FLOW_UNSET:-a OR b}", WHEN "`a or b`"));
    assert_true(mean_the_same(WHEN "a = '<${FLOW_EMPTY}${FLOW_EMPTY:-b}>'", WHEN "a = '<b>'"));
    assert_true(mean_the_same(WHEN "a > ${FLOW_UNSET:--5} OR b = ${FLOW_UNSET:-true}",
                              WHEN "a > -5 OR b = TRUE -- ${FLOW_UNSET}"));
    assert_true(mean_the_same(
        "APPLY CHANGES INTO t FROM STREAM(db${FLOW_TYPE}.${FLOW_UNSET:-a.b}) STORED AS SCD TYPE "
        "${FLOW_TYPE:-1}",
        "APPLY CHANGES INTO t FROM STREAM(db2.a.b) STORED AS SCD TYPE 2"));

    setenv("FLOW_TEXT", "KEYS", 1);
    struct error err = flow_refusal(FLOW "${FLOW_TEXT} (id)");
    assert_string_equal(err.message, "p.sql:1:49: unexpected \"${FLOW_TEXT}\"");
    assert_non_null(strstr(err.detail, "${FLOW_TEXT} (id)"));
    assert_non_null(strstr(flow_refusal(FLOW "KEYS ${FLOW_EMPTY}").message, "name is empty"));
    assert_string_equal(flow_refusal(FLOW "KEYS ${FLOW_UNSET}").code, "variable_unset");
    setenv("FLOW_TEXT", "\xff", 1);
    assert_non_null(strstr(flow_refusal(FLOW "KEYS ${FLOW_TEXT}").message, "not UTF-8"));
}

static void test_paths_are_relative_to_the_file(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"p.sql", "in/", "in/"},   {"a/b/p.sql", "in/", "a/b/in/"}, {"/p.sql", "in", "/in"},
        {"a/p.sql", "/in", "/in"}, {"a/p.sql", "-", "-"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct error err;
        char *text = memory_format("CREATE SOURCE s WITH (path = '%s');" FLOW, cases[i][1]);
        struct pipeline *pipeline = pipeline_parse(slice_of(text), cases[i][0], &err);
        assert_non_null(pipeline);
        assert_true(pipeline->reads_files && !pipeline->reads_topics);
        assert_string_equal(pipeline->tables->flows->source->location, cases[i][1]);
        assert_string_equal(pipeline->tables->flows->source->path, cases[i][2]);
        pipeline_free(pipeline);
        free(text);
    }
}

static void test_a_file_is_loaded(void **state)
{
    (void)state;
    struct error err;
    char *folder = temporary_folder_new(&err);
    assert_non_null(folder);
    char *path = memory_format("%s/p.sql", folder);
    assert_null(pipeline_load(path, &err));
    assert_int_equal(err.class, ERROR_USAGE);

    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(FLOW, file);
    assert_int_equal(fclose(file), 0);
    struct pipeline *pipeline = pipeline_load(path, &err);
    assert_non_null(pipeline);
    assert_string_equal(pipeline->tables->name, "t");
    pipeline_free(pipeline);
    disk_remove(folder);
    free(path);
    free(folder);
}

/* Returns the table's name, "none", or the error's code. */
static const char *match(const struct pipeline *pipeline, const char *topic, struct arena *arena)
{
    struct error err;
    const struct table *table;
    if (pipeline_match_topic(pipeline, topic, arena, &table, &err))
        return table ? table->name : "none";
    assert_int_equal(err.class, ERROR_TABLE);
    return arena_text(arena, slice_of(err.code));
}

static void test_a_pattern_names_tables(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"shop\\.public\\.(.*)", "shop.public.Orders", "Orders"},
        {"shop\\.public\\.(.*)", "shopxpublic.orders", "none"},
        {"shop\\.(a)", "my.shop.a", "none"},
        {"shop\\.(a)", "shop.ab", "none"},
        {"x|(a)", "xa", "none"},
        {"^(?:eu|us)\\.(?:v\\d{1,2}\\.)?(\\w+)$", "us.v12.order_2", "order_2"},
        {"db\\d+\\.([\\w\\-\\.]+)", "db1.a-b.c", "a-b.c"},
        {"([a\\-z]+)", "m", "none"},
        {"[^.(]+\\.([[:lower:]]+)", "DB.abc", "abc"},
        {"shop\\.(.*)", "shop.", "table_name_invalid"},
        {"shop(.*)", "shop..", "table_name_invalid"},
        {"x|(a)", "x", "table_name_invalid"},
    };
    struct arena arena = {0};
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct pipeline *pipeline = flow_parse(arena_format(
            &arena, "CREATE SOURCE s WITH (topic_pattern = '%s'); AUTO CDC INTO * FROM STREAM(s)",
            cases[i][0]));
        const char *got = match(pipeline, cases[i][1], &arena);
        if (strcmp(got, cases[i][2]) != 0)
            fail_msg("%s on %s gave %s, want %s", cases[i][0], cases[i][1], got, cases[i][2]);
        pipeline_free(pipeline);
    }
    arena_free(&arena);
}

static void test_a_wildcard_yields_to_flows_and_borrows_properties(void **state)
{
    (void)state;
    struct pipeline *pipeline = flow_parse(
        SHOP "CREATE FLOW everything AS AUTO CDC INTO * FROM STREAM(shop) STORED AS SCD TYPE 2;"
             "CREATE STREAMING TABLE ITEMS TBLPROPERTIES (on_error = 'dead-letter');"
             "APPLY CHANGES INTO Orders FROM STREAM(elsewhere);"
             "CREATE SOURCE logs WITH (topic_pattern = '.*\\.(.*_log)');"
             "APPLY CHANGES INTO * FROM STREAM(logs)");
    assert_int_equal(pipeline->table_count, 1);
    assert_int_equal(pipeline->wildcard_count, 2);

    struct arena arena = {0};
    assert_string_equal(match(pipeline, "shop.public.orders", &arena), "none");
    assert_string_equal(match(pipeline, "web.a_log", &arena), "a_log");
    assert_string_equal(match(pipeline, "shop.public.a_log", &arena), "topic_ambiguous");

    struct error err;
    const struct table *table;
    assert_true(pipeline_match_topic(pipeline, "shop.public.items", &arena, &table, &err));
    assert_string_equal(table->name, "items");
    assert_true(table->dead_letters);
    assert_int_equal(table->scd_type, 2);
    assert_int_equal(table->flows->source->kind, SOURCE_TOPIC);
    assert_string_equal(table->flows->source->location, "shop.public.items");
    flow_assert_round_trip(table);
    assert_true(pipeline_match_topic(pipeline, "shop.public.other", &arena, &table, &err));
    assert_false(table->dead_letters);
    arena_free(&arena);
    pipeline_free(pipeline);
}

static size_t next_random(uint64_t *seed, size_t bound)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (size_t)(*seed >> 33) % bound;
}

/* Puts a piece in place of up to three bytes. */
static void mistype(struct buffer *text, uint64_t *seed)
{
    static const char *const pieces[] = {
        "",   " ", "(", ")",  ",",     ".",    "*",    "'",    "`",  "\\", "${", "$${", "/*",
        "--", ";", "-", "\n", " NOT ", " OR ", " IS ", "live", "1e", "é",  "[",  "{2}", "\xc3"};
    struct buffer changed = {0};
    size_t at = next_random(seed, MAX(text->size, 1)), dropped = next_random(seed, 4);
    buffer_append(&changed, (struct slice){text->data, at});
    buffer_append(&changed, slice_of(pieces[next_random(seed, ARRAY_COUNT(pieces))]));
    buffer_append(&changed, slice_after(buffer_slice(text), MIN(at + dropped, text->size)));
    buffer_free(text);
    *text = changed;
}

static void test_a_mistyped_pipeline_is_refused_or_round_trips(void **state)
{
    (void)state;
    static const char *const originals[] = {
        everything,
        WHEN "NOT (a.b <=> -1.5e3 OR `c d` NOT BETWEEN 'x' AND \"y\") AND (e = f) IS NOT TRUE",
        SHOP "AUTO CDC INTO * FROM STREAM shop; AUTO CDC INTO a.b FROM STREAM(c-1.d) KEYS k",
    };
    struct buffer text = {0};
    size_t accepted = 0;
    for (uint64_t round = 0; round < 9000; round++) {
        uint64_t seed = round;
        buffer_set(&text, slice_of(originals[round % ARRAY_COUNT(originals)]));
        for (size_t count = 1 + next_random(&seed, 3); count > 0; count--)
            mistype(&text, &seed);
        struct error err;
        struct pipeline *pipeline = pipeline_parse(buffer_slice(&text), "p.sql", &err);
        if (!pipeline && (err.class != ERROR_USAGE || !strchr(err.detail, '^') || !err.hint[0]))
            fail_msg("%s\nhas an incomplete error: %s", buffer_text(&text), err.message);
        for (size_t i = 0; pipeline && i < pipeline->table_count; i++, accepted++)
            flow_assert_round_trip(&pipeline->tables[i]);
        pipeline_free(pipeline);
    }
    assert_true(accepted > 300);
    buffer_free(&text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_clause_reaches_the_plan),
        cmocka_unit_test(test_description_and_stored_meaning_are_frozen),
        cmocka_unit_test(test_meaning_ignores_spelling_and_nothing_else),
        cmocka_unit_test(test_an_undeclared_source_is_a_topic),
        cmocka_unit_test(test_shared_and_unused_things_are_noticed),
        cmocka_unit_test(test_variables_are_text_and_never_syntax),
        cmocka_unit_test(test_paths_are_relative_to_the_file),
        cmocka_unit_test(test_a_file_is_loaded),
        cmocka_unit_test(test_a_pattern_names_tables),
        cmocka_unit_test(test_a_wildcard_yields_to_flows_and_borrows_properties),
        cmocka_unit_test(test_a_mistyped_pipeline_is_refused_or_round_trips),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
