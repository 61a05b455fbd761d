/* A pipeline is refused with a hint, or its tables' descriptions parse back to the same meaning. */
#include <assert.h>

#include "processor/language/pipeline.h"
#include "processor/language/script.h"

static void check_round_trip(const struct table *table)
{
    struct buffer first = {0}, second = {0};
    struct error err;
    table_describe(table, &first);
    struct pipeline *again = pipeline_parse(buffer_slice(&first), "in/p.sql", &err);
    assert(again || first.size > PIPELINE_BYTES_MAX);
    if (again) {
        assert(again->table_count == 1);
        table_describe(again->tables, &second);
        table_meaning(table, &first);
        table_meaning(again->tables, &second);
        assert(slice_equal(buffer_slice(&first), buffer_slice(&second)));
    }
    pipeline_free(again);
    buffer_free(&first);
    buffer_free(&second);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error err = {0};
    struct pipeline *pipeline =
        pipeline_parse((struct slice){(const char *)data, size}, "in/p.sql", &err);
    if (!pipeline) {
        assert(err.class == ERROR_USAGE && err.message[0] && err.hint[0]);
        return 0;
    }
    for (size_t i = 0; i < pipeline->table_count; i++)
        check_round_trip(&pipeline->tables[i]);

    struct arena arena = {0};
    const struct table *matched;
    if (pipeline_match_topic(pipeline, "shop.public.orders", &arena, &matched, &err) && matched)
        check_round_trip(matched);
    arena_free(&arena);
    pipeline_free(pipeline);
    return 0;
}
