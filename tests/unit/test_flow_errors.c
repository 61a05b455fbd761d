#include <stdlib.h>

#include "tests/unit/flow_support.h"

#define SOURCE(options) "CREATE SOURCE s WITH (" options ");" FLOW
#define PATTERN(pattern) SOURCE("topic_pattern = @'" pattern "'")
#define TABLE(properties) "CREATE STREAMING TABLE t TBLPROPERTIES (" properties ");" FLOW
#define DECLARED(columns) "CREATE STREAMING TABLE t (" columns ")"
#define FEED(options) FLOW "; CREATE FEED g FROM t WITH (" options ")"
#define FILE_FEED(options) "CREATE SOURCE s WITH (path = 'in/a/');" FEED(options)
#define ALL "CREATE SOURCE s WITH (topic_pattern = 'db.(.*)'); AUTO CDC INTO * FROM STREAM(s);"
#define TYPE_2 FLOW "STORED AS SCD TYPE 2 "
#define SECOND "; APPLY CHANGES INTO @T FROM STREAM(b) "

/* '@' marks where the error must point, and is not part of the pipeline. */
struct refusal {
    const char *text, *cause, *hint;
};

static void assert_refused(const struct refusal *refusal, const char *suffix, const char *code)
{
    int at = (int)strcspn(refusal->text, "@");
    assert_int_equal(refusal->text[at], '@');
    char *text = memory_format("%.*s%s", at, refusal->text, refusal->text + at + 1);
    char *place = memory_format("p.sql:1:%d: ", at + 1);
    char *cause = memory_format("%s%s", refusal->cause, suffix);
    struct error err = flow_refusal(text);
    if (!slice_starts_with(slice_of(err.message), slice_of(place)) || !strstr(err.message, cause) ||
        (refusal->hint && !strstr(err.hint, refusal->hint)) || (code && !error_is(&err, code)))
        fail_msg("%s\ngave %s\n%s\nwant %s%s", text, err.message, err.hint, place, cause);
    free(text);
    free(place);
    free(cause);
}

static void test_mistakes_are_placed_and_explained(void **state)
{
    (void)state;
    static const struct refusal cases[] = {
        {"@", "has no flow", NULL},
        {"CREATE STREAMING TABLE t;@ -- none", "has no flow", NULL},
        {"@CRATE FLOW f", "unexpected \"CRATE\"", "Did you mean CREATE?"},
        {"CREATE @FOLW f", "unexpected", "Did you mean FLOW?"},
        {"CREATE FLOW @AS AUTO CDC INTO t", "unexpected", "the flow's name"},
        {"CREATE FLOW f AS AUTO CDC INTO t FROM @s", "unexpected", "Expected SNAPSHOT or STREAM."},
        {FLOW "@KYES (id)", "unexpected \"KYES\"", "Did you mean KEYS?"},
        {FLOW "@WHER a", "unexpected", "Did you mean WHERE?"},
        {FLOW "IGNORE @NUL UPDATES", "unexpected", "Did you mean NULL?"},
        {FLOW "APPLY AS @DELTE WHEN a", "unexpected", "Did you mean DELETE?"},
        {FLOW "STORED AS SCD TYPE @3", "unexpected", "Expected 1 or 2."},
        {FLOW "KEYS (id@", "unexpected end", "Expected \",\" or \")\"."},
        {FLOW "KEYS (@)", "unexpected", "a column"},
        {FLOW "KEYS (@\"id\")", "unexpected string", "a column"},
        {FLOW "KEYS id, @SEQUENCE BY n", "unexpected", "a column"},
        {FLOW "KEYS (@a.b)", "top-level", "backticks"},
        {FLOW "KEYS (a, @A)", "column \"A\" is given twice", NULL},
        {FLOW "KEYS (a) @KEYS (b)", "KEYS is given twice", NULL},
        {FLOW "SEQUENCE BY a@, b", "one column", "STRUCT"},
        {FLOW "@CREATE FLOW g", "unexpected", "\";\""},
        {FLOW "@/* a /* b */", "comment never ends", NULL},
        {FLOW "KEYS @`a", "name never ends", NULL},
        {FLOW "KEYS @``", "name is empty", NULL},
        {FLOW "KEYS @${A", "malformed", NULL},
        {FLOW "KEYS @\xff", "not UTF-8", NULL},
        {WHEN "a = @'b", "string never ends", NULL},
        {WHEN "a = '@\\ud800'", "surrogate", NULL},
        {WHEN "a = @‘D’", "U+2018", "straight quotes"},
        {WHEN "a = @10L", "neither a number nor a column", NULL},
        {WHEN "a = 1 AND @OR b", "unexpected", "a column"},
        {WHEN "@SEQUENCE BY n", "unexpected", "a column"},
        {WHEN "a IS @NUL", "unexpected", "Did you mean NULL?"},
        {WHEN "a IN (@)", "unexpected", NULL},
        {WHEN "a = b @= c", "unexpected", NULL},
        {WHEN "a = 'D' OR @'X'", "a string is not a condition", "IN"},
        {WHEN "@\"op = 'D'\"", "a string is not a condition", NULL},
        {WHEN "@\"qty\" > 1", "cannot compare a string with a number", "backticks"},
        {FLOW "KEYS (@part_no) COLUMNS * EXCEPT (PART_NO)", "drops the key \"part_no\"", "EXCEPT"},
        {FLOW "KEYS (a, @part) COLUMNS (a, prat)", "drops the key \"part\"", "mean prat?"},
        {FLOW "@TRACK HISTORY ON *", "TRACK HISTORY needs SCD type 2", NULL},
        {TYPE_2 "COLUMNS (a) TRACK HISTORY ON (@b)", "drops the tracked column \"b\"", NULL},
        {FLOW "KEYS (@__SEQ)", "that Tideline writes", NULL},
        {FLOW "COLUMNS (__start_at, @__late)", "\"__late\"", NULL},
        {TYPE_2 "COLUMNS (@__end_at)", "that Tideline writes", NULL},
        {FLOW "; CREATE FLOW @F", "flow \"F\" is given twice", NULL},
        {SOURCE("topic = a") "; CREATE SOURCE @S", "source \"S\" is given twice", NULL},
        {TABLE("") "; CREATE STREAMING TABLE @T", "table \"T\" is given twice", NULL},
        {"CREATE STREAMING TABLE t COMMENT 'a' @COMMENT 'b'", "COMMENT is given twice", NULL},
        {"APPLY CHANGES INTO @`../t` FROM STREAM(s)", "cannot name a table", "180"},
        {"APPLY CHANGES INTO @`-t` FROM STREAM(s)", "cannot name a table", NULL},
        {"APPLY CHANGES INTO t FROM STREAM(@`a b`)", "cannot name a topic", "CREATE SOURCE"},
        {"APPLY CHANGES INTO t FROM STREAM(a.@)", "unexpected", "rest of the name"},
        {FLOW "KEYS (a)" SECOND "KEYS (b)", "disagree on KEYS", "line 1"},
        {TYPE_2 SECOND, "disagree on STORED AS SCD TYPE", NULL},
        {TYPE_2 "TRACK HISTORY ON (a)" SECOND "STORED AS SCD TYPE 2", "on TRACK HISTORY", NULL},
        {"CREATE SOURCE @s WITH (format = 'plain')", "needs one of topic", NULL},
        {SOURCE("topic = 'a', @path = 'b'"), "only one of", NULL},
        {SOURCE("topic = 'a', @TOPIC = 'b'"), "option \"TOPIC\" is given twice", NULL},
        {SOURCE("topic = @'a.*'"), "cannot name a topic", "topic_pattern"},
        {SOURCE("path = @''"), "path is empty", NULL},
        {SOURCE("@topik = 'a'"), "unknown option topik", "Did you mean topic?"},
        {SOURCE("format = @'debezum'"), "unknown value", "Did you mean debezium?"},
        {TABLE("@'quality' = 'gold'"), "unknown property 'quality'", "on_error"},
        {TABLE("on_error = @'dead_letter'"), "unknown value", "Did you mean dead-letter?"},
        {SOURCE("path = '-'") "; AUTO CDC INTO u FROM STREAM(@s)", "standard input", NULL},
        {"AUTO CDC INTO * FROM STREAM(@s)", "needs a source with a topic_pattern", NULL},
        {"AUTO CDC INTO @t FROM STREAM(s); CREATE SOURCE s WITH (topic_pattern = '(.*)')",
         "cannot feed one named table", "INTO *"},
        {"CREATE SOURCE s WITH (topic_pattern = '(.*)'); AUTO CDC INTO * FROM STREAM(s);"
         "AUTO CDC INTO * FROM STREAM(@s)",
         "two flows INTO *", NULL},
        {FLOW "IGNORE NULL UPDATES @COLUMNS TO UPDATE a", "cannot go with", "Keep one"},
        {FLOW "COLUMNS TO UPDATE a @IGNORE NULL UPDATES ON b", "cannot go with", NULL},
        {FLOW "COLUMNS TO UPDATE (a@, b)", "takes one column", "array"},
        {FLOW "COLUMNS (a) IGNORE NULL UPDATES ON (@b)", "drops the column \"b\"", NULL},
        {FLOW "WHERE a @WHERE b", "WHERE is given twice", NULL},
        {DECLARED("a @DECIMEL"), "unknown type DECIMEL", "Did you mean DECIMAL?"},
        {DECLARED("a@"), "unexpected", "a type"},
        {DECLARED("a INT, @A INT"), "column \"A\" is given twice", NULL},
        {DECLARED("a DECIMAL(@0)"), "precision is out of range", "from 1 to 1000"},
        {DECLARED("a DECIMAL(4, @5)"), "scale is out of range", "from 0 to 4"},
        {DECLARED("a TIMESTAMP(@10)"), "precision is out of range", "from 0 to 9"},
        {DECLARED("a TIME(@1.5)"), "precision is out of range", NULL},
        {DECLARED("a TIME @WITH TIME ZONE"), "unexpected", NULL},
        {DECLARED("a MAP<STRING@>"), "unexpected", NULL},
        {DECLARED("@__seq INT") ";" FLOW, "that Tideline writes", NULL},
        {DECLARED("@k STRING") "TBLPROPERTIES (surrogate_key = K);" FLOW, "is a BIGINT", NULL},
        {DECLARED("a INT") "TBLPROPERTIES (new_columns = stop);" FLOW "COLUMNS (@b)",
         "does not declare column \"b\"", "'stop'"},
        {TABLE("new_columns = @'ignore'"), "needs the table's columns", NULL},
        {TABLE("deletes = @'soft'"), "unknown value", "remove, mark, ignore"},
        {TABLE("deletes = 'mark'") "COLUMNS (@__is_deleted)", "that Tideline writes", NULL},
        {TABLE("surrogate_key = 'k'") "KEYS (@K)", "that Tideline writes", NULL},
        {TABLE("surrogate_key = @'__end_at'"), "cannot name the surrogate key", NULL},
        {TABLE("surrogate_key = @''"), "cannot name the surrogate key", NULL},
        {SOURCE("start = @'lates'"), "unknown value", "Did you mean latest?"},
        {SOURCE("start = @'2026-02-30'"), "unknown value", "a time"},
        {SOURCE("start = @'1969-12-31'"), "unknown value", "from 1970 on"},
        {SOURCE("topic = a, encoding = @csv"), "only from files", NULL},
        {SOURCE("topic = a, encoding = @Parquet"), "Parquet is read only from files", NULL},
        {SOURCE("topic = a, @separator = ';'"), "only from files", NULL},
        {SOURCE("path = a, @separator = ';', encoding = json"), "belongs to CSV", NULL},
        {SOURCE("separator = @'||'"), "cannot separate", "'tab'"},
        {SOURCE("separator = @'\"'"), "cannot separate", NULL},
        {SOURCE("separator = @''"), "cannot separate", NULL},
        {SOURCE("date_order = @'ymd'"), "unknown value", "dmy, mdy"},
        {FLOW "; CREATE FEED g FROM @tt", "no flow fills table \"tt\"", NULL},
        {FEED("") "; CREATE FEED @G FROM t", "feed \"G\" is given twice", NULL},
        {FEED("") "; CREATE FEED @h FROM *", "same place as feed \"g\"", NULL},
        {FEED("topic = 'a', @path = 'b'"), "only one of topic and path", NULL},
        {FEED("topic = @'s'"), "a topic that the table reads", NULL},
        {FEED("topic = @'a b'"), "no valid topic name", "249"},
        {FEED("topic = @'{tabel}'"), "unknown placeholder", "{table}"},
        {FEED("path = @'out'"), "reads a topic", NULL},
        {FEED("shape = @'upsret'"), "unknown value", "Did you mean upsert?"},
        {FEED("topic = 'o.u'") "; AUTO CDC INTO u FROM STREAM(s); CREATE FEED h FROM * WITH (topic "
                               "= @'o.{table}')",
         "feed \"h\" of table \"u\" goes to the same place as feed \"g\"", NULL},
        {FLOW "; CREATE FEED g FROM * WITH (topic = @'out')", "needs {table}", NULL},
        {ALL "CREATE FEED g FROM * WITH (topic = @'db.{table}_now')", "INTO * reads", NULL},
        {ALL "CREATE FEED g FROM t WITH (topic = @'db.{table}')", "that table \"t\" reads", NULL},
        {FILE_FEED("topic = @'out'"), "reads files", NULL},
        {FILE_FEED("path = @'-'"), "must name a folder", "--dry-run"},
        {FILE_FEED("path = @'out', encoding = avro"), "is in Avro", NULL},
        {FILE_FEED("path = @'in/a'"), "a folder that a source reads", NULL},
        {FILE_FEED("path = @'./x/../in//a/out/'"), "a folder that a source reads", NULL},
        {FILE_FEED("path = 'o/t'") "; CREATE FEED h FROM * WITH (path = @'./o/{table}/')",
         "same place as feed \"g\"", NULL},
        {PATTERN("a.*"), "exactly one capturing group", NULL},
        {PATTERN("(a)(b)"), "exactly one capturing group", NULL},
        {PATTERN("(a"), "( without its )", NULL},
        {PATTERN("a)|(b"), ") without its (", NULL},
        {PATTERN("([a)"), "[ without its ]", NULL},
        {PATTERN("([z-a])"), "not a valid regular expression", NULL},
        {PATTERN("(.*?)"), "lazy", NULL},
        {PATTERN("(?i)(a)"), "(? other than", NULL},
        {PATTERN("(a)\\1"), "an escape", NULL},
        {PATTERN("((?:a{100}){100})"), "above the limit", NULL},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++)
        assert_refused(&cases[i], "", NULL);
}

static void test_later_features_are_refused_by_name(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {DECLARED("a INT @DEFAULT 1"), "DEFAULT"},
        {DECLARED("a BIGINT NOT NULL @GENERATED ALWAYS AS IDENTITY"), "GENERATED"},
        {DECLARED("a INT, CONSTRAINT positive @EXPECT (a > 0)"), "EXPECT"},
        {DECLARED("a INT, @FOREIGN KEY (a) REFERENCES u"), "FOREIGN KEY"},
        {"CREATE STREAMING TABLE t @AS SELECT 1", "AS SELECT"},
        {FLOW "STORED AS @BITEMPORAL", "BITEMPORAL"},
        {FLOW "SEQUENCE BY a @SYSTEM SEQUENCE BY b", "SYSTEM SEQUENCE BY"},
        {FLOW "SEQUENCE BY @cast(a AS INT)", "the function call cast(...)"},
        {WHEN "@upper(op) = 'D'", "the function call upper(...)"},
        {WHEN "a < @current_date", "CURRENT_DATE"},
        {WHEN "a < @DATE '2026-01-01'", "a typed literal"},
        {WHEN "a @NOT LIKE 'x%'", "NOT LIKE"},
        {WHEN "a@-1 > 0", "arithmetic"},
        {WHEN "a IS NOT @DISTINCT FROM b", "DISTINCT FROM"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++)
        assert_refused(&(struct refusal){cases[i][0], cases[i][1], NULL},
                       " is not supported by this version", "not_supported");
}

static void test_the_caret_counts_characters(void **state)
{
    (void)state;
    struct error err = flow_refusal(FLOW "\r\n\tKEYS (été) SEQENCE BY n\r\n;");
    assert_string_equal(err.message, "p.sql:2:13: unexpected \"SEQENCE\"");
    assert_string_equal(err.detail, " KEYS (été) SEQENCE BY n\n"
                                    "            ^");

    char *text = memory_format(FLOW "%5000s?%5000s", "", "");
    char *detail = memory_format("...%100s?%59s...\n%103s^", "", "", "");
    assert_string_equal(flow_refusal(text).detail, detail);
    free(text);
    free(detail);
}

/* Builds `head`, `count` times `piece` with its '#' numbered, and `tail`. */
static const char *repeat(struct buffer *text, const char *head, const char *piece, size_t count,
                          const char *tail)
{
    buffer_set(text, slice_of(head));
    for (size_t i = 0; i < count; i++) {
        for (const char *at = piece; *at; at++) {
            if (*at == '#')
                buffer_append_decimal(text, i);
            else
                buffer_append_byte(text, (unsigned char)*at);
        }
    }
    buffer_append(text, slice_of(tail));
    return buffer_text(text);
}

static void test_limits_are_exact(void **state)
{
    (void)state;
    static const struct {
        const char *head, *piece;
        size_t most;
        const char *tail, *cause;
    } cases[] = {
        {FLOW, " ", MIB - (sizeof FLOW - 1), "", "limit of 1 MiB"},
        {WHEN, "NOT ", 128, "a", "limit of 128"},
        {WHEN, "a.", 127, "a", "limit of 128"},
        {WHEN, "c# OR ", 4095, "a", "limit of 4096 columns"},
        {FLOW "COLUMNS ", "c#, ", 4095, "a", "limit of 4096 columns"},
        {"", "AUTO CDC INTO t FROM STREAM(s#);", 64, "", "limit of 64 flows"},
        {FLOW "; CREATE STREAMING TABLE t (", "c# INT, ", 4095, "a INT)", "limit of 4096 columns"},
        {FLOW ";", "CREATE FEED g# FROM t WITH (topic = o#);", 16, "", "limit of 16 feeds"},
        {ALL, "CREATE FEED g# FROM t#;", 1024, "", "limit of 1024 feeds"},
        {"AUTO CDC INTO ", "t", 180, " FROM STREAM(s)", "cannot name a table"},
        {"AUTO CDC INTO t FROM STREAM ", "s", 249, "", "cannot name a topic"},
    };
    struct buffer text = {0};
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        const char *head = cases[i].head, *piece = cases[i].piece, *tail = cases[i].tail;
        pipeline_free(flow_parse(repeat(&text, head, piece, cases[i].most, tail)));
        struct error err = flow_refusal(repeat(&text, head, piece, cases[i].most + 1, tail));
        if (!strstr(err.message, cases[i].cause))
            fail_msg("\"%s\" gave %s", piece, err.message);
    }
    assert_string_equal(flow_refusal(repeat(&text, WHEN, "(", 100000, "")).code,
                        "nesting_too_deep");
    repeat(&text, "CREATE STREAMING TABLE t (a ", "ARRAY<", 100000, "");
    assert_string_equal(flow_refusal(buffer_text(&text)).code, "nesting_too_deep");
    setenv("FLOW_LONG", repeat(&text, "", "x", 64 * KIB, ""), 1);
    assert_string_equal(flow_refusal(repeat(&text, WHEN "a = '", "${FLOW_LONG}", 16, "'")).code,
                        "pipeline_too_large");
    buffer_free(&text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_mistakes_are_placed_and_explained),
        cmocka_unit_test(test_later_features_are_refused_by_name),
        cmocka_unit_test(test_the_caret_counts_characters),
        cmocka_unit_test(test_limits_are_exact),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
