/* model.h: what a table must hold, found the naive way: all its changes are put in order and played
 * on an array of rows. It shares no code with the product. */
#pragma once

#include "tests/simulation/workload.h"

/* A row is compared as one line of text, made from the JSON text of these columns. */
enum line_part {
    LINE_ID,
    LINE_START,
    LINE_END,
    LINE_CELLS,
    LINE_PART_COUNT = LINE_CELLS + COLUMN_KINDS,
};

extern const char *const line_part_names[LINE_PART_COUNT];

/* Zeroed, it is empty. Free `items` when done. */
struct lines {
    const char **items;
    size_t count, capacity;
};

/* An empty part is null. */
const char *line_of(struct arena *arena, const struct slice parts[LINE_PART_COUNT]);

/* Appends the table's rows, in no particular order. */
void model_rows(const struct target_table *table, struct arena *arena, struct lines *rows);
