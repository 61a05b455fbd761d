/* layout.h: puts rows of one column list into another, by the columns' names. */
#pragma once

#include "base/arena.h"
#include "processor/language/pipeline.h"
#include "schemas/row/row.h"

struct layout {
    const struct columns *from, *to;
    size_t *places; /* For each column of `from`: its position in `to`, or NO_COLUMN. */
    bool same;      /* Rows need no change. */
};

/* The layouts that a job has needed so far. Zeroed, there are none. The lists must not change. */
struct layouts {
    const struct table *table; /* If not NULL, the names of a column that it renames become one. */
    LIST(struct layout) known;
    size_t last;
    LIST(struct slice) cells;
    struct buffer row;
};

/* Valid until the next call. */
const struct layout *layouts_find(struct layouts *layouts, const struct columns *from,
                                  const struct columns *to);

/* Returns the row, or a changed copy in `arena`. A cell that it lacks is null, and of kind `tail`.
 */
struct slice layout_apply(struct layouts *layouts, const struct layout *layout, struct slice row,
                          enum cell_kind tail, struct arena *arena);

void layouts_free(struct layouts *layouts);

/* Adds the column to the list unless it has that name, and widens its type. */
void layout_add_column(struct columns *columns, const struct column *column, bool tracked);
