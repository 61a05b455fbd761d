/* restate.h: a whole key at once, for the repairs. Pure, like the fold. */
#pragma once

#include "processor/fold/fold.h"

/* A row of the table. In type 1 it has no start. */
struct whole_row {
    struct slice row;
    struct stamp start, end;
    size_t first, last; /* The entries that it spans. */
};

struct whole_rows {
    struct whole_row *items;
    size_t count, capacity;
};

/* Replaces the content of `rows` with what a key's entries come to. It borrows from them. */
void restate_rows(int scd_type, const struct columns *columns, const struct entries *entries,
                  struct whole_rows *rows);

/* Folds a key's entries afresh, after some were taken out or the rules changed, and mends
 * `fold->summary` to suit. With `resort`, their incarnations and cuts are made anew too. The
 * results lie in the fold's arena, which the caller resets. It emits nothing. */
void restate_entries(struct fold *fold, struct entries *entries, bool resort);
