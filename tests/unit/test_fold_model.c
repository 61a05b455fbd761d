/* The fold against a model that sorts all of a key's changes afresh each time, and the fold's cost
 * on long histories, in entries read and written. */
#include "tests/unit/fold_support.h"

#define ACTS_MAX 40
#define SEEDS 400

/* A kind of source, and what may happen on it. */
struct world {
    const char *name;
    enum ordering ordering;
    bool enveloped;
    bool tombstones;
    bool log_truncates, x_truncates;
    bool unsteady_clock; /* It steps back. */
    bool failovers;
    bool in_order; /* Only repeats and truncates arrive out of turn. */
};

static const struct world worlds[] = {
    {"plain", ORDER_BY_SEQUENCE, .x_truncates = true},
    {"plain, tombstones", ORDER_BY_SEQUENCE, .tombstones = true, .x_truncates = true},
    {"plain, two flows", ORDER_SHARED, .x_truncates = true},
    {"log", ORDER_BY_LOG, true, .log_truncates = true},
    {"log, unsteady", ORDER_BY_LOG, true, .log_truncates = true, .unsteady_clock = true,
     .in_order = true},
    {"log, failovers", ORDER_BY_LOG, true, .tombstones = true, .unsteady_clock = true,
     .failovers = true},
    {"log, two flows", ORDER_SHARED, true, .log_truncates = true},
    {"lives", ORDER_BY_SEQUENCE, true, .log_truncates = true},
    {"lives, both truncates", ORDER_BY_SEQUENCE, true, .log_truncates = true, .x_truncates = true},
    {"lives, failovers", ORDER_BY_SEQUENCE, true, .tombstones = true, .unsteady_clock = true,
     .failovers = true},
};

/* The model. */

struct item {
    struct act act;
    int run, position, trailing, arrival; /* Its place in the log. */
};

struct model {
    const struct world *world;
    bool tracks_second, marks;
    struct item items[ACTS_MAX];
    int count;
};

static int stamp_of(const struct act *act)
{
    return act->x ? act->x : act->time;
}

static int compare_lists(const int *a, const int *b, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (a[i] != b[i])
            return a[i] - b[i];
    return 0;
}

static int by_log(const void *left, const void *right)
{
    const struct item *a = left, *b = right;
    return compare_lists((int[]){a->run, a->position, a->trailing, a->arrival},
                         (int[]){b->run, b->position, b->trailing, b->arrival}, 4);
}

static int by_stamp(const void *left, const void *right)
{
    const struct item *a = left, *b = right;
    int order = compare_lists((int[]){stamp_of(&a->act), a->act.flow},
                              (int[]){stamp_of(&b->act), b->act.flow}, 2);
    return order ? order : by_log(a, b);
}

static int choose_run(const struct model *model, const struct act *act)
{
    const struct item *highest = NULL;
    int earliest = -1;
    for (const struct item *seen = model->items; seen < model->items + model->count; seen++) {
        if (seen->act.kind == ACT_TOMBSTONE)
            continue;
        if (!highest || by_log(seen, highest) > 0)
            highest = seen;
        if (seen->act.time >= act->time && (earliest < 0 || seen->run < earliest))
            earliest = seen->run;
    }
    if (earliest >= 0)
        return earliest;
    return highest ? highest->run + (act->position < highest->position) : 0;
}

static void model_add(struct model *model, const struct act *act)
{
    struct item item = {*act, .position = act->position, .arrival = model->count};
    if (act->kind == ACT_TOMBSTONE) {
        int before = model->count - 1;
        while (before >= 0 && model->items[before].act.kind == ACT_TRUNCATE)
            before--;
        if (before < 0 || model->items[before].act.kind != ACT_UPSERT)
            return;
        item.run = model->items[before].run;
        item.position = model->items[before].position;
        item.trailing = act->enveloped;
    } else if (model->world->failovers) {
        item.run = choose_run(model, act);
    }
    model->items[model->count++] = item;
}

/* The changes in their order, where a truncate may stand in several incarnations. */
struct sorted {
    struct item items[ACTS_MAX * ACTS_MAX];
    size_t count;
};

/* Drops the truncates at the end of an incarnation that its ending precedes. */
static void end_incarnation(struct sorted *sorted, const struct item *ending, size_t start)
{
    while (sorted->count > start && sorted->items[sorted->count - 1].act.kind == ACT_TRUNCATE &&
           by_stamp(&sorted->items[sorted->count - 1], ending) > 0)
        sorted->count--;
    sorted->items[sorted->count++] = *ending;
}

static bool is_x_truncate(const struct item *item)
{
    return item->act.kind == ACT_TRUNCATE && item->act.x;
}

static bool repeats_tombstone(const struct item *item, const struct item *before)
{
    return item->act.kind == ACT_TOMBSTONE && before->act.kind == ACT_TOMBSTONE &&
           item->run == before->run && item->position == before->position;
}

static void sort_into_incarnations(const struct item *log, size_t count, struct sorted *sorted)
{
    size_t start = 0;
    for (size_t i = 0; i <= count; i++) {
        if (i < count && log[i].act.x) {
            if (!is_x_truncate(&log[i]))
                sorted->items[sorted->count++] = log[i];
            continue;
        }
        /* A truncate ends no incarnation that has not begun. */
        if (i < count && log[i].act.kind == ACT_TRUNCATE && sorted->count == start)
            continue;
        for (size_t t = 0; t < count; t++)
            if (is_x_truncate(&log[t]))
                sorted->items[sorted->count++] = log[t];
        qsort(sorted->items + start, sorted->count - start, sizeof *log, by_stamp);
        if (i < count)
            end_incarnation(sorted, &log[i], start);
        start = sorted->count;
    }
}

static void model_sort(const struct model *model, struct sorted *sorted)
{
    struct item log[ACTS_MAX];
    size_t count = 0;
    enum ordering ordering = model->world->ordering;
    memcpy(log, model->items, (size_t)model->count * sizeof *log);
    qsort(log, (size_t)model->count, sizeof *log, ordering == ORDER_SHARED ? by_stamp : by_log);
    for (int i = 0; i < model->count; i++)
        if (count == 0 || !repeats_tombstone(&log[i], &log[count - 1]))
            log[count++] = log[i];
    sorted->count = 0;
    if (ordering == ORDER_BY_SEQUENCE) {
        sort_into_incarnations(log, count, sorted);
        return;
    }
    memcpy(sorted->items, log, count * sizeof *log);
    sorted->count = count;
}

struct step {
    struct shown_stamp stamp;
    bool live, shown;
    char cells[2];
};

static size_t model_steps(const struct model *model, struct step *steps)
{
    static struct sorted sorted;
    model_sort(model, &sorted);
    size_t count = 0;
    struct step now = {.cells = {NULL_CELL, NULL_CELL}};
    for (size_t i = 0; i < sorted.count; i++) {
        const struct act *act = &sorted.items[i].act;
        bool ends_incarnation = model->world->ordering == ORDER_BY_SEQUENCE && act->x == 0;
        if (act->kind == ACT_TRUNCATE && !now.live && !ends_incarnation)
            continue;
        if (stamp_of(act) > now.stamp.seconds) {
            now.stamp = (struct shown_stamp){stamp_of(act), act->respelled};
            count++;
        }
        for (size_t c = 0; c < 2 && act->kind == ACT_UPSERT; c++)
            if (act->cells[c] != UNCHANGED)
                now.cells[c] = act->cells[c];
            else if (!now.live)
                now.cells[c] = NULL_CELL;
        now.live = act->kind == ACT_UPSERT;
        now.shown = now.live || (now.shown && model->marks);
        steps[count - 1] = now;
    }
    return count;
}

static const char *model_table(const struct model *model, int scd_type, struct buffer *out)
{
    struct step steps[ACTS_MAX];
    size_t count = model_steps(model, steps);
    out->size = 0;
    for (size_t first = 0, last = 0; first < count; first = ++last) {
        if (!steps[first].shown)
            continue;
        while (last + 1 < count && steps[last + 1].shown &&
               steps[last + 1].live == steps[first].live &&
               memcmp(steps[first].cells, steps[last + 1].cells, 1 + model->tracks_second) == 0)
            last++;
        struct shown_row row = {.cells = {steps[last].cells[0], steps[last].cells[1]},
                                .marked = !steps[last].live};
        if (scd_type == 2)
            row.start = steps[first].stamp;
        if (last + 1 < count)
            row.end = steps[last + 1].stamp;
        if (scd_type == 2 || last + 1 == count)
            show_row(out, &row);
    }
    return buffer_text(out);
}

/* The scripts. Few values and few stamps make ties, no-ops and merges common. */

static struct act draw_act(const struct world *world, uint64_t *random, int position, int time)
{
    struct act act = {.enveloped = world->enveloped, .time = time};
    size_t kind = draw(random, 12);
    bool truncates = kind == 0 && (world->log_truncates || world->x_truncates);
    act.kind = truncates                        ? ACT_TRUNCATE
               : kind == 1 && world->tombstones ? ACT_TOMBSTONE
               : kind < 4                       ? ACT_DELETE
                                                : ACT_UPSERT;
    act.cells[0] = "aaab-?"[draw(random, 6)];
    act.cells[1] = "XY-??"[draw(random, 5)];
    act.flow = world->ordering == ORDER_SHARED ? (int)draw(random, 2) : 0;
    if (act.kind == ACT_TOMBSTONE)
        return act;
    act.position = world->enveloped ? position : 0;
    bool has_x = truncates ? world->x_truncates && (!world->log_truncates || draw(random, 2))
                           : !world->enveloped || (world->ordering == ORDER_BY_SEQUENCE &&
                                                   (act.kind == ACT_UPSERT || kind == 2));
    act.x = has_x ? 10 + (int)draw(random, 10) : 0;
    act.respelled = has_x && !truncates && draw(random, 8) == 0;
    if (world->unsteady_clock && !truncates)
        act.time -= (int)draw(random, 3);
    return act;
}

static void move_act(struct act *acts, size_t from, size_t to)
{
    struct act moved = acts[from];
    for (; from < to; from++)
        acts[from] = acts[from + 1];
    for (; from > to; from--)
        acts[from] = acts[from - 1];
    acts[to] = moved;
}

static size_t draw_script(const struct world *world, uint64_t *random, struct act *acts)
{
    size_t count = 1 + draw(random, 16);
    int position = 1000;
    int time = 10;
    for (size_t i = 0; i < count; i++) {
        position += world->failovers && draw(random, 6) == 0 ? -17 : 1;
        time += (int)draw(random, 3);
        acts[i] = draw_act(world, random, position, time);
    }
    for (size_t moves = draw(random, 2 * count); moves > 0; moves--) {
        size_t from = draw(random, count);
        if (!world->in_order || acts[from].kind == ACT_TRUNCATE)
            move_act(acts, from, draw(random, count));
    }
    for (size_t repeats = draw(random, 5); repeats > 0; repeats--) {
        size_t from = draw(random, count);
        acts[count] = acts[from];
        move_act(acts, count, from + 1 + draw(random, count - from));
        count++;
    }
    return count;
}

static void show_script(struct buffer *out, const struct act *acts, size_t count)
{
    static const char *const kinds[] = {"", "del", "trunc", "tomb"};
    for (const struct act *act = acts; act < acts + count; act++)
        buffer_format(out, " %.*s%s@%dt%dx%df%d%s", act->kind == ACT_UPSERT ? 2 : 0, act->cells,
                      kinds[act->kind], act->position, act->time, act->x, act->flow,
                      act->respelled ? "'" : "");
}

static void check_seed(const struct world *world, int scd_type, uint64_t seed)
{
    uint64_t random = seed;
    struct act acts[ACTS_MAX];
    size_t count = draw_script(world, &random, acts);
    struct model model = {.world = world, .tracks_second = draw(&random, 2)};
    struct subject *subject = subject_new(scd_type, world->ordering, model.tracks_second);
    model.marks = seed % 3 == 0;
    if (model.marks)
        subject_mark_deletes(subject);
    struct buffer want = {0};
    for (size_t i = 0; i < count; i++) {
        subject_apply(subject, &acts[i]);
        model_add(&model, &acts[i]);
        /* A key meets a truncate in a sweep, or at its next change. */
        if (acts[i].kind == ACT_TRUNCATE && i + 1 < count && draw(&random, 2))
            continue;
        subject_sweep(subject);
        const char *got = subject_table(subject);
        if (strcmp(got, model_table(&model, scd_type, &want)) == 0)
            continue;
        struct buffer script = {0};
        show_script(&script, acts, i + 1);
        fail_msg("%s, type %d, seed %u:%s\n got: %s\nwant: %s", world->name, scd_type,
                 (unsigned)seed, buffer_text(&script), got, want.data);
    }
    buffer_free(&want);
    subject_free(subject);
}

static void test_the_table_is_the_models_after_every_change(void **state)
{
    const char *asked = getenv("FOLD_SEEDS");
    uint64_t seeds = asked ? strtoull(asked, NULL, 10) : SEEDS;
    for (uint64_t seed = 1; seed <= seeds; seed++)
        for (int scd_type = 1; scd_type <= 2; scd_type++)
            check_seed(*state, scd_type, seed);
}

/* Costs. */

#define LONG_HISTORY 2000

/* Returns how many entries the change read and wrote. */
static size_t cost_of(struct subject *subject, struct act act)
{
    bool enveloped = subject->fold.ordering == ORDER_BY_LOG;
    act.enveloped = enveloped;
    act.position = enveloped ? act.position : 0;
    act.x = enveloped ? 0 : act.time;
    subject->reads = subject->writes = 0;
    subject_apply(subject, &act);
    return subject->reads + subject->writes;
}

static struct act upsert_at(char value, int position, int time)
{
    return (struct act){.cells = {value, 'X'}, .position = position, .time = time};
}

static void check_sound(struct subject *subject)
{
    subject_table(subject);
    if (subject->fault)
        fail_msg("%s", subject->fault);
    subject_free(subject);
}

static void test_a_change_touches_only_its_neighbours(void **state)
{
    (void)state;
    for (enum ordering ordering = ORDER_BY_LOG; ordering <= ORDER_SHARED; ordering++) {
        struct subject *subject = subject_new(2, ordering, true);
        for (int i = 1; i <= LONG_HISTORY; i++) {
            assert_int_equal(cost_of(subject, upsert_at("aab"[i % 3], 10 * i, 10 * i)), 1);
            assert_true(subject->head.size < 200);
        }
        assert_in_range(cost_of(subject, upsert_at('c', 35, 35)), 1, 16);
        assert_in_range(cost_of(subject, upsert_at('c', 35, 35)), 1, 16);
        assert_in_range(cost_of(subject, (struct act){ACT_DELETE, .position = 65, .time = 65}), 1,
                        16);
        check_sound(subject);
    }
}

static void test_a_late_change_does_not_walk_the_open_version(void **state)
{
    (void)state;
    struct subject *subject = subject_new(2, ORDER_BY_LOG, true);
    for (int i = 1; i <= LONG_HISTORY; i++)
        cost_of(subject, upsert_at('a', 10 * i, 10 * i));
    assert_in_range(cost_of(subject, upsert_at('b', 25, 25)), 1, 16);
    assert_string_equal(subject_table(subject), "aX[10,25) bX[25,30) aX[30,)");
    check_sound(subject);
}

static void test_changes_in_one_transaction_do_not_walk_it(void **state)
{
    (void)state;
    struct subject *subject = subject_new(2, ORDER_BY_LOG, true);
    cost_of(subject, upsert_at('a', 1, 1));
    for (int i = 2; i <= LONG_HISTORY; i++)
        assert_in_range(cost_of(subject, upsert_at("abc"[i % 3], i, 2)), 1, 8);
    check_sound(subject);
}

/* As where a table is emptied and filled again, in one transaction each night. */
static void test_reopening_a_version_does_not_walk_it(void **state)
{
    (void)state;
    struct subject *subject = subject_new(2, ORDER_BY_LOG, true);
    for (int i = 1; i <= LONG_HISTORY; i++) {
        struct act emptying = {i % 100 ? ACT_DELETE : ACT_TRUNCATE, .position = 2 * i, .time = i};
        size_t cost = cost_of(subject, emptying);
        assert_in_range(cost + cost_of(subject, upsert_at('a', 2 * i + 1, i)), 2, 16);
    }
    assert_string_equal(subject_table(subject), "aX[1,)");
    check_sound(subject);
}

static void test_a_type_1_head_stays_small(void **state)
{
    (void)state;
    for (int round = 0; round < 6; round++) {
        enum ordering ordering = (enum ordering)(round / 2);
        struct subject *subject = subject_new(1, ordering, true);
        if (round % 2)
            subject_mark_deletes(subject);
        uint64_t random = 1;
        for (int i = 1; i <= LONG_HISTORY; i++) {
            struct act act = {draw(&random, 50) ? ACT_UPSERT : ACT_DELETE,
                              {"ab?"[draw(&random, 3)], "X????"[draw(&random, 5)]},
                              .position = i,
                              .time = i,
                              .enveloped = true};
            act.x = ordering == ORDER_BY_SEQUENCE && act.kind == ACT_UPSERT ? 1 + i / 2 : 0;
            subject_apply(subject, &act);
            assert_in_range(subject->fold.held.count, 1, round % 2 ? 6 : 4);
        }
        assert_int_equal(subject->reads + subject->writes, 0);
        check_sound(subject);
    }
}

int main(void)
{
    struct CMUnitTest models[ARRAY_COUNT(worlds)];
    for (size_t i = 0; i < ARRAY_COUNT(worlds); i++)
        models[i] =
            (struct CMUnitTest){worlds[i].name, test_the_table_is_the_models_after_every_change,
                                .initial_state = (void *)&worlds[i]};
    const struct CMUnitTest costs[] = {
        cmocka_unit_test(test_a_change_touches_only_its_neighbours),
        cmocka_unit_test(test_a_late_change_does_not_walk_the_open_version),
        cmocka_unit_test(test_changes_in_one_transaction_do_not_walk_it),
        cmocka_unit_test(test_reopening_a_version_does_not_walk_it),
        cmocka_unit_test(test_a_type_1_head_stays_small),
    };
    return cmocka_run_group_tests(models, NULL, NULL) + cmocka_run_group_tests(costs, NULL, NULL);
}
