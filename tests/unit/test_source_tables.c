/* Which rows of no source table a truncate takes for its own. */
#include "processor/fold/source_tables.h"
#include "tests/unit/checks.h"

#define DOUBT UINT64_MAX

static uint32_t sight(struct source_tables *tables, uint32_t flow, struct slice table)
{
    struct slice parts[SOURCE_PARTS] = {[SOURCE_TABLE] = table};
    struct sighting sighting = {flow, 0, source_name_make(parts, &tables->arena)};
    if (!source_tables_find(tables, &sighting))
        assert_true(source_tables_add(tables, sighting));
    return sighting.number;
}

/* Flow 0 truncates table `a`. Before that, each flow has brought a table for each of its letters.
 */
static void test_the_scope_of_a_truncate(void **state)
{
    (void)state;
    static const struct {
        const char *name, *brought[2];
        bool older, once, plain; /* Version 1 stored rows; flow 1 is ONCE; it has plain rows. */
        uint64_t want;
    } cases[] = {
        {"a backfill that is yet to come", {"a", ""}, .want = 3},
        {"a backfill", {"a", ""}, .plain = true, .want = 3},
        {"a backfill of either table", {"ab", ""}, .plain = true, .want = DOUBT},
        {"a backfill from another table", {"a", "b"}, .once = true, .want = DOUBT},
        {"another table's flow", {"a", "b"}, .want = 1},
        {"older rows of a silent stream", {"", ""}, .older = true, .want = 1},
        {"older rows of another table", {"", "b"}, .older = true, .want = 1},
        {"older rows of the same table", {"", "a"}, .older = true, .want = 3},
        {"older rows of a backfill", {"", ""}, .older = true, .once = true, .want = 3},
        {"older rows of a routed topic", {"b", ""}, .older = true, .want = DOUBT},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct source_tables tables = {.all_flows = 3,
                                       .once_flows = cases[i].once ? 2 : 0,
                                       .naming_flows = cases[i].plain ? 1 : 3,
                                       .has_older_rows = cases[i].older};
        if (cases[i].plain)
            sight(&tables, 1, NO_SLICE);
        for (uint32_t flow = 0; flow < 2; flow++)
            for (const char *at = cases[i].brought[flow]; *at; at++)
                sight(&tables, flow, (struct slice){at, 1});
        uint32_t doubt;
        struct scope scope = source_tables_scope(&tables, sight(&tables, 0, SLICE("a")), &doubt);
        source_tables_free(&tables);
        if ((doubt ? DOUBT : scope.nameless_flows) != cases[i].want)
            fail_msg("%s", cases[i].name);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_the_scope_of_a_truncate)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
