#include "tests/unit/flow_support.h"

#include <stdlib.h>

struct pipeline *flow_parse(const char *text)
{
    struct error err;
    struct pipeline *pipeline = pipeline_parse(slice_of(text), "p.sql", &err);
    if (!pipeline) {
        fail_msg("%.400s\nwas refused: %s\n%s\n%s", text, err.message, err.detail, err.hint);
        abort();
    }
    return pipeline;
}

struct error flow_refusal(const char *text)
{
    struct error err = {0};
    if (pipeline_parse(slice_of(text), "p.sql", &err))
        fail_msg("%.400s\nwas accepted", text);
    assert_int_equal(err.class, ERROR_USAGE);
    assert_true(err.hint[0] != '\0');
    return err;
}

void flow_assert_round_trip(const struct table *table)
{
    struct buffer first = {0}, second = {0};
    table_describe(table, &first);
    struct pipeline *again = flow_parse(buffer_text(&first));
    assert_int_equal(again->table_count, 1);
    table_describe(again->tables, &second);
    table_meaning(table, &first);
    table_meaning(again->tables, &second);
    assert_string_equal(buffer_text(&first), buffer_text(&second));
    pipeline_free(again);
    buffer_free(&first);
    buffer_free(&second);
}
