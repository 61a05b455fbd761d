/* Small scripts, and the tables and feeds that they must give.
 *
 * A script is changes in their order of arrival. Each is a row's one or two cells, `del`, `trunc`
 * or `tomb`, then @ and a number. On plain rows the number is the sequence value. On an envelope it
 * is the position, and the time as well. A tombstone's is its time. These may follow:
 *
 *   t7  the time        x7  the sequence value     p1  the partition     f1  the flow
 *   r   a snapshot row  n   only an LSN            <   it leads          '   another spelling */
#include <stdio.h>

#include "tests/unit/fold_support.h"

#define ACTS_MAX 12

enum source {
    PLAIN,
    LOG,          /* An envelope under SEQUENCE BY _commit_timestamp. */
    INCARNATIONS, /* An envelope under SEQUENCE BY x. */
    SHARED_PLAIN,
    SHARED_LOG,
};

struct example {
    enum source source;
    const char *script;
    const char *versions; /* In type 2. Type 1 must have the open one's row. */
    const char *feed;     /* In type 2, if given: as in struct subject. */
    bool untracked;       /* TRACK HISTORY leaves out the second column. */
};

static int take_number(const char **at)
{
    char *end;
    int number = (int)strtol(*at, &end, 10);
    *at = end;
    return number;
}

static void read_marks(const char **at, struct act *act)
{
    while (**at && **at != ' ') {
        const char *marks = "txpfrn<'";
        int *numbers[] = {&act->time, &act->x, &act->lane, &act->flow};
        bool *flags[] = {&act->snapshot, &act->lsn_only, &act->leads, &act->respelled};
        size_t mark = strcspn(marks, (char[]){*(*at)++, '\0'});
        if (mark < ARRAY_COUNT(numbers))
            *numbers[mark] = take_number(at);
        else if (mark < strlen(marks))
            *flags[mark - ARRAY_COUNT(numbers)] = true;
        else
            fail_msg("an unknown mark before \"%s\"", *at);
    }
}

static size_t parse(enum source source, const char *at, struct act *acts)
{
    size_t count = 0;
    for (; *at; at += *at == ' ') {
        struct slice word = {at, strcspn(at, "@")};
        struct act act = {.kind = slice_equal(word, SLICE("del"))     ? ACT_DELETE
                                  : slice_equal(word, SLICE("trunc")) ? ACT_TRUNCATE
                                  : slice_equal(word, SLICE("tomb"))  ? ACT_TOMBSTONE
                                                                      : ACT_UPSERT,
                          .cells = {NULL_CELL, NULL_CELL},
                          .enveloped = source != PLAIN && source != SHARED_PLAIN};
        memcpy(act.cells, at, MIN(word.size, 2));
        at += word.size + 1;
        int number = take_number(&at);
        if (act.enveloped || act.kind == ACT_TOMBSTONE)
            act.time = number;
        if (act.kind != ACT_TOMBSTONE)
            *(act.enveloped ? &act.position : &act.x) = number;
        read_marks(&at, &act);
        assert_true(count < ACTS_MAX);
        acts[count++] = act;
    }
    return count;
}

static struct subject *subject_for(enum source source, int scd_type, bool untracked)
{
    return subject_new(scd_type,
                       source == LOG            ? ORDER_BY_LOG
                       : source >= SHARED_PLAIN ? ORDER_SHARED
                                                : ORDER_BY_SEQUENCE,
                       !untracked);
}

static void play(struct subject *subject, enum source source, const char *script)
{
    struct act acts[ACTS_MAX];
    for (size_t i = 0, count = parse(source, script, acts); i < count; i++) {
        subject_apply(subject, &acts[i]);
        subject_sweep(subject);
    }
}

static struct slice wanted_table(const char *versions, int scd_type)
{
    struct slice all = slice_of(versions);
    if (scd_type == 2 || all.size == 0)
        return all;
    const char *space = strrchr(versions, ' ');
    const char *last = space ? space + 1 : versions;
    return (struct slice){last, strstr(last, ",)") ? strcspn(last, "[") : 0};
}

static void check_order(const struct example *example, const struct act *acts, const size_t *order,
                        size_t count, bool sweeps)
{
    char name[200];
    int size = snprintf(name, sizeof name, "%s, in the order ", example->script);
    for (size_t i = 0; i < count; i++)
        size += snprintf(name + size, sizeof name - (size_t)size, "%zu", order[i]);
    for (int scd_type = 1; scd_type <= 2; scd_type++) {
        struct subject *subject = subject_for(example->source, scd_type, example->untracked);
        for (size_t i = 0; i < count; i++) {
            subject_apply(subject, &acts[order[i]]);
            if (sweeps || i + 1 == count)
                subject_sweep(subject);
        }
        check_bytes(name, slice_of(subject_table(subject)),
                    wanted_table(example->versions, scd_type));
        if (scd_type == 2 && example->feed)
            check_written(name, &subject->feed, example->feed);
        subject_free(subject);
    }
}

static void check_orders(const struct example *example, const struct act *acts, size_t *order,
                         size_t fixed, size_t count)
{
    if (fixed == count) {
        check_order(example, acts, order, count, true);
        if (strstr(example->script, "trunc"))
            check_order(example, acts, order, count, false);
    }
    for (size_t i = fixed; i < count; i++) {
        size_t kept = order[fixed];
        order[fixed] = order[i];
        order[i] = kept;
        check_orders(example, acts, order, fixed + 1, count);
        order[i] = order[fixed];
        order[fixed] = kept;
    }
}

static void check_examples(const struct example *examples, size_t count, bool any_order)
{
    for (const struct example *example = examples; example < examples + count; example++) {
        struct act acts[ACTS_MAX];
        size_t order[ACTS_MAX];
        size_t act_count = parse(example->source, example->script, acts);
        for (size_t i = 0; i < ACTS_MAX; i++)
            order[i] = i;
        check_orders(example, acts, order, any_order ? 0 : act_count, act_count);
    }
}

#define ROW(from, changes, ...)                                                                    \
    {                                                                                              \
        .source = from, .script = changes, .versions = __VA_ARGS__                                 \
    }
#define IN_ANY_ORDER(examples) check_examples(examples, ARRAY_COUNT(examples), true)
#define AS_WRITTEN(examples) check_examples(examples, ARRAY_COUNT(examples), false)

static void test_sequences_and_positions_order_alike(void **state)
{
    (void)state;
    struct example examples[] = {
        ROW(PLAIN, "a@10 b@20 c@30", "a[10,20) b[20,30) c[30,)"),
        ROW(PLAIN, "a@10 del@20 b@30", "a[10,20) b[30,)"),
        ROW(PLAIN, "a@10 b@20 a@10 b@20", "a[10,20) b[20,)"),
        ROW(PLAIN, "a@5 a@10 a@15 b@12", "a[5,12) b[12,15) a[15,)"),
        ROW(PLAIN, "a@1 del@2 del@3 a@4", "a[1,2) a[4,)"),
        ROW(PLAIN, "-@1 a@2 -@3", "-[1,2) a[2,3) -[3,)"),
        ROW(PLAIN, "del@9", ""),
        ROW(PLAIN, "del@9 a@2 a@1", "a[1,9)"),
        ROW(PLAIN, "del@97 a@101", "a[101,)"),

        ROW(PLAIN, "aX@1 b?@2 c?@3", "aX[1,2) bX[2,3) cX[3,)"),
        ROW(PLAIN, "aX@1 a?@2 ?Y@3 a?@4 b?@5", "aX[1,3) aY[3,5) bY[5,)"),
        ROW(PLAIN, "aX@1 a-@2 b?@3", "aX[1,2) a[2,3) b[3,)"),
        ROW(PLAIN, "aX@1 del@2 b?@3 c?@4", "aX[1,2) b[3,4) c[4,)"),
        ROW(PLAIN, "aX@1 trunc@2 b?@3", "aX[1,2) b[3,)"),

        ROW(PLAIN, "aX@1 aY@2 bY@3 bZ@4", "aY[1,3) bZ[3,)", .untracked = true),
        ROW(PLAIN, "aX@1 aY@2 bZ@3 a?@4", "aY[1,3) bZ[3,4) aZ[4,)", .untracked = true),
        ROW(PLAIN, "aX@1 aY@2 a?@3 del@4", "aY[1,4)", .untracked = true),

        ROW(PLAIN, "a@10 trunc@20 b@30", "a[10,20) b[30,)"),
        ROW(PLAIN, "a@10 b@15 trunc@20 trunc@25", "a[10,15) b[15,20)"),
        ROW(PLAIN, "a@10 del@15 trunc@20 a@25 trunc@30", "a[10,15) a[25,30)"),
        ROW(PLAIN, "a@10 trunc@20 trunc@20 del@25 a@30", "a[10,20) a[30,)"),
    };
    IN_ANY_ORDER(examples);
    for (size_t i = 0; i < ARRAY_COUNT(examples); i++)
        examples[i].source = LOG;
    IN_ANY_ORDER(examples);
}

static void test_changes_with_one_stamp_are_one_step(void **state)
{
    (void)state;
    static const struct example examples[] = {
        ROW(LOG, "a@1t5 del@2t5", ""),
        ROW(LOG, "a@1t5 del@2t5 b@3t5", "b[5,)"),
        ROW(LOG, "a@1 b@2t5 a@3t5 c@9", "a[1,9) c[9,)"),
        ROW(LOG, "a@1 a@2 a@3 trunc@4t5 a@5", "a[1,)"),
        ROW(LOG, "aX@1t5 b?@2t5 c?@7", "bX[5,7) cX[7,)"),
        ROW(LOG, "a@1 del@5< b@5", "a[1,5) b[5,)"),
        ROW(INCARNATIONS, "a@1x5 b@2x5", "b[5,)"),
        ROW(INCARNATIONS, "a@1x5' b@2x5 c@3x7", "b[5',7) c[7,)"),
    };
    IN_ANY_ORDER(examples);
}

static void test_the_later_arrival_wins_a_tie(void **state)
{
    (void)state;
    static const struct example examples[] = {
        ROW(PLAIN, "a@5 b@5", "b[5,)"),
        ROW(PLAIN, "a@5 b@5 a@5", "a[5,)"),
        ROW(PLAIN, "a@5 del@5", ""),
        ROW(PLAIN, "del@5 a@5", "a[5,)"),
        ROW(PLAIN, "a@5 trunc@5", ""),
        ROW(PLAIN, "trunc@5 a@5", "a[5,)"),
        ROW(PLAIN, "a@5 trunc@5 a@5", "a[5,)"),
        ROW(LOG, "a@5 b@5", "b[5,)"),
        ROW(LOG, "del@5 a@5 del@5", ""),
        ROW(INCARNATIONS, "del@5 a@5x1 del@5", ""),
        ROW(INCARNATIONS, "a@1x1 del@5x2 del@5 b@6x1", "a[1,2) b[5,)"),
    };
    AS_WRITTEN(examples);
}

static void test_a_delete_without_a_sequence_ends_an_incarnation(void **state)
{
    (void)state;
    static const struct example examples[] = {
        ROW(INCARNATIONS, "a@1x5 del@9", "a[5,9)"),
        ROW(INCARNATIONS, "a@1x1 b@2x3 del@5 c@6x1 d@7x7", "a[1,3) b[3,5) c[5,7) d[7,)"),
        ROW(INCARNATIONS, "a@1x3 b@2x1", "b[1,3) a[3,)"),
        ROW(INCARNATIONS, "a@1x9 del@2 b@3x1", "b[9,)"),
        ROW(INCARNATIONS, "a@1x3 trunc@5 b@6x1", "a[3,5) b[5,)"),
        ROW(INCARNATIONS, "a@1x1 del@5 trunc@8", "a[1,5)"),
        ROW(INCARNATIONS, "a@1x1 trunc@5 del@8 b@9x2", "a[1,5) b[8,)"),
        ROW(INCARNATIONS, "aX@1x1 del@5 del@5 b?@6x7", "aX[1,5) b[7,)"),
        ROW(INCARNATIONS, "a@1x1 del@2 b@3x3 trunc@4x10", "a[1,2) b[3,10)"),
    };
    IN_ANY_ORDER(examples);
}

static void test_tombstones(void **state)
{
    (void)state;
    static const struct example examples[] = {
        ROW(LOG, "a@1 tomb@5", "a[1,5)"),
        ROW(LOG, "a@1 del@2 tomb@90 b@3", "a[1,2) b[3,)"),
        ROW(LOG, "del@2 tomb@90 b@3 del@2 tomb@95 b@3", "b[3,)", "I"),
        ROW(LOG, "a@1 tomb@2 b@3 a@1 tomb@95 b@3", "a[1,2) b[3,)", "IUI"),
        ROW(LOG, "a@1 b@7p1 tomb@5", "a[1,5) b[7,)"),
        ROW(LOG, "tomb@5 a@1", "a[1,)"),
        ROW(INCARNATIONS, "a@1x1 tomb@2 b@3x3 a@1x1 tomb@95 b@3x3", "a[1,2) b[3,)", "IUI"),
        ROW(PLAIN, "a@9 tomb@12 b@3", "a[9,12) b[12,)"),
        ROW(PLAIN, "a@1 del@2 tomb@9 b@3", "a[1,2) b[3,)"),
        ROW(PLAIN, "a@1 tomb@5 b@2 tomb@5", "a[1,5)"),
        ROW(PLAIN, "a@1 tomb@5 b@6 tomb@7", "a[1,5) b[6,7)"),
    };
    AS_WRITTEN(examples);
}

static void test_clocks_that_step_back_and_positions_that_restart(void **state)
{
    (void)state;
    static const struct example examples[] = {
        ROW(LOG, "a@1t10 b@2t8 c@3t12", "b[10,12) c[12,)"),
        ROW(LOG, "a@1t5 c@3t8 d@4t20 b@2t10", "a[5,10) c[10,20) d[20,)"),
        ROW(LOG, "a@1t10 trunc@2t8 b@3t12", "b[12,)"),
        ROW(LOG, "a@900t1 b@2t2", "a[1,2) b[2,)"),
        ROW(LOG, "a@900t1 b@2t2 a@900t1", "a[1,2) b[2,)", "IUI"),
        ROW(LOG, "a@900t3 c@2t9 b@800t2", "b[2,3) a[3,9) c[9,)"),
        ROW(LOG, "a@900t1 b@50t2 c@2t3 b@50t2 a@900t1", "a[1,2) b[2,3) c[3,)", "IUIUI"),
        ROW(LOG, "a@900t1 trunc@2t100", "a[1,100)"),
        ROW(LOG, "a@2t100 trunc@900t1", "a[100,)"),
        ROW(INCARNATIONS, "a@900t1x1 del@2t5 b@3t6x2 a@900t1x1", "a[1,5) b[5,)", "IUI"),
    };
    AS_WRITTEN(examples);
}

static void test_snapshots_and_changes_without_a_position(void **state)
{
    (void)state;
    static const struct example examples[] = {
        ROW(LOG, "a@100t105r b@110t103", "b[105,)"),
        ROW(LOG, "a@100t105r b@90t103n", "b[105,)"),
        ROW(LOG, "a@10r b@20 c@30r", "a[10,20) b[20,30) c[30,)"),
        ROW(LOG, "a@50 b@55r c@60 a@50 b@55r c@60", "a[50,55) b[55,60) c[60,)", "IUIUI"),
        ROW(LOG, "a@10r b@5t12n c@30r b@5t12n", "a[10,12) b[12,30) c[30,)", "IUIUI"),
        ROW(LOG, "a@10r a@10t15r", "a[10,)", "I"),
        ROW(LOG, "a@10r trunc@5t12n", "a[10,12)"),
        ROW(LOG, "a@30r trunc@20", "a[30,)"),
        ROW(LOG, "b@20 a@0t5r", "a[5,20) b[20,)"),
        ROW(LOG, "a@0t5r b@20", "a[5,20) b[20,)"),
        ROW(LOG, "a@20 b@0t25 c@30", "a[20,25) b[25,30) c[30,)"),
        ROW(LOG, "a@0t9 b@0t5", "b[9,)"),
    };
    AS_WRITTEN(examples);
}

static void test_several_flows(void **state)
{
    (void)state;
    static const struct example examples[] = {
        ROW(SHARED_PLAIN, "a@5f1 b@5 c@7", "a[5,7) c[7,)"),
        ROW(SHARED_PLAIN, "a@5 trunc@5f1 b@7", "b[7,)"),
        ROW(SHARED_LOG, "a@900t1 b@2t2f1 c@901t3", "a[1,2) b[2,3) c[3,)"),
        ROW(SHARED_LOG, "a@900t1 trunc@2t2f1 c@901t3", "a[1,2) c[3,)"),
    };
    static const struct example raised[] = {
        ROW(SHARED_LOG, "a@1t10 b@2t8 c@1t9f1", "c[9,10) b[10,)"),
        ROW(SHARED_LOG, "a@1t10 b@2t8 c@3t12 b@2t8", "b[10,12) c[12,)", "IUUI"),
    };
    IN_ANY_ORDER(examples);
    AS_WRITTEN(raised);
}

static void test_the_feed_is_the_difference(void **state)
{
    (void)state;
    static const struct example examples[] = {
        ROW(PLAIN, "a@10 b@20 del@30", "a[10,20) b[20,30)", "IUIU"),
        ROW(PLAIN, "a@10 a@20 a@15", "a[10,)", "I"),
        ROW(PLAIN, "a@10 c@30 b@20", "a[10,20) b[20,30) c[30,)", "IUIui"),
        ROW(PLAIN, "a@10 a@5", "a[5,)", "Idi"),
        ROW(PLAIN, "aX@1 aY@2", "aY[1,)", "IU", true),
        ROW(PLAIN, "a@10 trunc@20 b@15", "a[10,15) b[15,20)", "IUui"),
    };
    AS_WRITTEN(examples);
}

static void test_what_is_counted(void **state)
{
    (void)state;
    static const struct {
        enum source source;
        const char *script;
        enum count counted; /* Once. Nothing else is, but for late ones. */
    } cases[] = {
        {PLAIN, "b@2 a@1", COUNT_LATE},
        {PLAIN, "a@1 a@1", COUNT_REPEATED},
        {PLAIN, "a@1 b@1", COUNT_TIED},
        {INCARNATIONS, "del@1 b@2x2 del@1", COUNT_REPEATED},
        {PLAIN, "a@1 tomb@2 b@3 tomb@4 tomb@5", COUNT_PASSED},
        {LOG, "a@1t9 b@2t5", COUNT_RAISED},
        {LOG, "a@9t1 b@2t5 c@3t6", COUNT_FAILOVERS},
        {LOG, "a@1r b@2 c@3r", COUNT_RESNAPSHOTS},
        {LOG, "aX@1 del@2 a?@3", COUNT_ORPHANS},
        {LOG, "aX@1 trunc@2 a?@3", COUNT_ORPHANS},
    };
    for (size_t i = 0; i < 2 * ARRAY_COUNT(cases); i++) {
        const char *script = cases[i / 2].script;
        struct subject *subject = subject_for(cases[i / 2].source, 1 + (int)(i % 2), false);
        play(subject, cases[i / 2].source, script);
        for (enum count count = COUNT_LATE; count <= COUNT_PASSED; count++)
            if (subject->counts[count] != (count == cases[i / 2].counted))
                fail_msg("%s, type %zu: %s is %d", script, 1 + i % 2, count_names[count],
                         (int)subject->counts[count]);
        subject_free(subject);
    }
}

static void test_a_key_change_is_repaired_when_its_cells_come(void **state)
{
    (void)state;
    static const struct {
        enum source source;
        const char *before, *meanwhile, *versions; /* `before` ends with the insert. */
    } cases[] = {
        {LOG, "a^@5", "", "aX[5,)"},
        {LOG, "a^@5", "b?@6 cY@7", "aX[5,6) bX[6,7) cY[7,)"},
        {LOG, "aY@1 a^@5", "b?@6", "aY[1,5) aX[5,6) bX[6,)"},
        {LOG, "a^@5", "del@6 b?@7", "aX[5,6) b[7,)"},
        {INCARNATIONS, "b@1x1 a^@5x5", "del@3", "b[1,3) aX[5,)"},
        {INCARNATIONS, "b@1x1 a^@5x5", "trunc@3 c?@6x6", "b[1,3) aX[5,6) cX[6,)"},
    };
    for (size_t i = 0; i < 2 * ARRAY_COUNT(cases); i++) {
        int scd_type = 1 + (int)(i % 2);
        struct subject *subject = subject_for(cases[i / 2].source, scd_type, false);
        struct buffer order = {0};
        play(subject, cases[i / 2].source, cases[i / 2].before);
        buffer_set(&order, buffer_slice(&subject->order));
        play(subject, cases[i / 2].source, cases[i / 2].meanwhile);
        subject_carry(subject, buffer_slice(&order), "zX");
        check_bytes(cases[i / 2].meanwhile, slice_of(subject_table(subject)),
                    wanted_table(cases[i / 2].versions, scd_type));
        buffer_free(&order);
        subject_free(subject);
    }
}

static void test_a_key_outlives_the_bounds_of_its_memory(void **state)
{
    (void)state;
    struct subject *subject = subject_for(LOG, 1, false);
    struct act acts[100];
    for (int i = 0; i < 100; i++) {
        acts[i] = (struct act){.cells = {i == 99 ? 'b' : 'a', NULL_CELL},
                               .position = 1000 - i,
                               .time = 1 + i,
                               .lane = i,
                               .enveloped = true,
                               .snapshot = true};
        subject_apply(subject, &acts[i]);
    }
    assert_int_equal(subject->counts[COUNT_FAILOVERS], 99);
    assert_in_range(subject->head.size, 1, 512);
    for (int i = 0; i < 99; i++)
        subject_apply(subject, &acts[i]);
    assert_string_equal(subject_table(subject), "b");
    check_written("feed", &subject->feed, "IU");
    subject_free(subject);
}

static void test_a_head_that_is_cut_short_is_never_read_past_its_end(void **state)
{
    (void)state;
    struct subject *subject = subject_for(LOG, 2, false);
    play(subject, LOG, "aX@1 b?@2");
    size_t undetected = 0;
    for (size_t size = 1; size < subject->head.size; size++) {
        char *head = exact_copy((struct slice){subject->head.data, size});
        subject->fold.damaged = false;
        fold_load(&subject->fold, (struct slice){head, size});
        undetected += !subject->fold.damaged;
        free(head);
    }
    assert_int_equal(undetected, 1); /* The summary alone is a whole head. */
    subject_free(subject);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_sequences_and_positions_order_alike),
        cmocka_unit_test(test_changes_with_one_stamp_are_one_step),
        cmocka_unit_test(test_the_later_arrival_wins_a_tie),
        cmocka_unit_test(test_a_delete_without_a_sequence_ends_an_incarnation),
        cmocka_unit_test(test_tombstones),
        cmocka_unit_test(test_clocks_that_step_back_and_positions_that_restart),
        cmocka_unit_test(test_snapshots_and_changes_without_a_position),
        cmocka_unit_test(test_several_flows),
        cmocka_unit_test(test_the_feed_is_the_difference),
        cmocka_unit_test(test_what_is_counted),
        cmocka_unit_test(test_a_key_change_is_repaired_when_its_cells_come),
        cmocka_unit_test(test_a_key_outlives_the_bounds_of_its_memory),
        cmocka_unit_test(test_a_head_that_is_cut_short_is_never_read_past_its_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
