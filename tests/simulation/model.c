#include "tests/simulation/model.h"

#include <stdlib.h>

const char *const line_part_names[LINE_PART_COUNT] = {"id", "__START_AT", "__END_AT",
                                                      "v",  "doc",        "extra"};

struct model_row {
    bool exists;
    const char *cells[COLUMN_KINDS];
    const char *start; /* Of a version. */
};

struct model {
    const struct target_table *table;
    struct arena *arena;
    struct lines *lines;
    struct model_row rows[WORKLOAD_KEYS_MAX];
    struct model_row deleted;                     /* What the last delete removed. */
    struct model_row versions[WORKLOAD_KEYS_MAX]; /* The open ones. */
};

const char *line_of(struct arena *arena, const struct slice parts[LINE_PART_COUNT])
{
    struct buffer line = {0};
    for (size_t i = 0; i < LINE_PART_COUNT; i++) {
        buffer_append(&line, slice_of(i ? " " : ""));
        buffer_append(&line, parts[i].size ? parts[i] : SLICE("null"));
    }
    const char *text = arena_text(arena, buffer_slice(&line));
    buffer_free(&line);
    return text;
}

static void add_line(struct model *model, int key, const struct model_row *row, const char *end)
{
    struct slice parts[LINE_PART_COUNT] = {
        [LINE_ID] = slice_of(arena_format(model->arena, "%d", key)),
        [LINE_START] = slice_of(row->start ? row->start : ""),
        [LINE_END] = slice_of(end),
    };
    for (size_t i = 0; i < COLUMN_KINDS; i++)
        parts[LINE_CELLS + i] = slice_of(row->cells[i]);
    LIST_PUSH(*model->lines, line_of(model->arena, parts));
}

static void play(struct model *model, const struct source_change *change)
{
    if (change->kind == SOURCE_TRUNCATE) {
        memset(model->rows, 0, sizeof model->rows);
        return;
    }
    struct model_row *row = &model->rows[change->key];
    if (change->kind == SOURCE_DELETE) {
        model->deleted = *row;
        row->exists = false;
        return;
    }
    struct model_row previous = change->old_key == NO_KEY ? *row : model->deleted;
    for (size_t i = 0; i < COLUMN_KINDS; i++)
        row->cells[i] = change->cells[i]  ? change->cells[i]
                        : previous.exists ? previous.cells[i]
                                          : "null";
    row->exists = true;
}

static bool agree(const struct model *model, const struct model_row *a, const struct model_row *b)
{
    bool same = a->exists && b->exists;
    for (size_t i = 0; same && i < (model->table->tracks_only_v ? COLUMN_V + 1 : COLUMN_KINDS); i++)
        same = strcmp(a->cells[i], b->cells[i]) == 0;
    return same;
}

/* Holds the open versions against the rows, once all changes with one stamp have been played. */
static void end_step(struct model *model, const char *stamp)
{
    for (int key = 0; key < WORKLOAD_KEYS_MAX; key++) {
        struct model_row *version = &model->versions[key];
        bool goes_on = agree(model, version, &model->rows[key]);
        const char *start = goes_on ? version->start : stamp;
        if (version->exists && !goes_on)
            add_line(model, key, version, stamp);
        *version = model->rows[key];
        version->start = start;
    }
}

/* The flow whose next change comes first, by stamp and then by the flows' order; or -1. */
static int earliest_flow(const struct target_table *table, const size_t *played, int64_t *time)
{
    int earliest = -1;
    for (size_t flow = 0; flow < table->topic_count; flow++) {
        const struct source_topic *topic = table->topics[flow];
        if (played[flow] < topic->changes.count &&
            (earliest < 0 || topic->changes.items[played[flow]].time < *time)) {
            earliest = (int)flow;
            *time = topic->changes.items[played[flow]].time;
        }
    }
    return earliest;
}

void model_rows(const struct target_table *table, struct arena *arena, struct lines *rows)
{
    struct model model = {.table = table, .arena = arena, .lines = rows};
    size_t played[ARRAY_COUNT(table->topics)] = {0};
    int64_t time = 0;
    for (int flow = earliest_flow(table, played, &time); flow >= 0;) {
        const struct source_change *change = &table->topics[flow]->changes.items[played[flow]++];
        play(&model, change);
        flow = earliest_flow(table, played, &time);
        if (table->scd_type == 2 && (flow < 0 || time != change->time))
            end_step(&model, change->stamp);
    }
    const struct model_row *last = table->scd_type == 2 ? model.versions : model.rows;
    for (int key = 0; key < WORKLOAD_KEYS_MAX; key++)
        if (last[key].exists)
            add_line(&model, key, &last[key], "");
}
