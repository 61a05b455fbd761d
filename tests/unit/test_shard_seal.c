/* A batch never has a record's offset without its rows, whatever the driver does. */
#include "processor/plan/decide.h"
#include "processor/shard/shard.h"
#include "tests/unit/store_support.h"

static const char PIPELINE[] =
    "CREATE FLOW f AS AUTO CDC INTO t FROM STREAM(s) KEYS (id) SEQUENCE BY n;";

static void test_sealing_applies_what_was_taken(void **folder)
{
    struct error err;
    struct pipeline *pipeline = pipeline_parse(slice_of(PIPELINE), "p.sql", &err);
    check_done(pipeline, &err);
    struct record record = {.value = SLICE("{\"id\":1,\"n\":1}"), .source = "s"};
    struct definition *draft = definition_draft(pipeline->tables);
    struct definition *definition =
        decide(pipeline->tables, draft, 0, &record, 1, (struct schema_registry){0}, &err);
    check_done(definition, &err);
    struct one_shard one = one_shard_open(*folder, MIB);
    unsigned warned = 0;
    struct shard *shard =
        shard_open(&(struct shard_setup){pipeline->tables, definition, .store = one.store,
                                         .state = one.shard, .warned = &warned},
                   &err);
    check_done(shard, &err);

    assert_int_equal(shard_read(shard, 0, &record, &err), INTAKE_TAKEN);
    shard->progress.source_offset = 1;
    check_done(shard_seal(shard, 1, NULL, NULL, &err), &err);
    assert_int_equal(shard->progress.counts[COUNT_ROWS], 1);

    shard_close(shard);
    one_shard_close(&one);
    definition_free(definition);
    definition_free(draft);
    pipeline_free(pipeline);
}

int main(void)
{
    const struct CMUnitTest tests[] = {SCRATCH_TEST(test_sealing_applies_what_was_taken)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
