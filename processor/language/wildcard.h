/* wildcard.h: a flow INTO *. */
#pragma once

#include "processor/language/pattern.h"
#include "processor/language/pipeline.h"

struct wildcard {
    struct pattern *pattern;
    struct pattern *exclusion; /* Or NULL. */
    struct table model;        /* It has no name, and its one flow reads the pattern. */
};

/* As pattern_match, for a topic that is not excluded. */
bool wildcard_match(const struct wildcard *wildcard, const char *topic, struct slice *group);

/* Gives a declared table the shape of `model`, and leaves out the columns that we then write. */
void table_take_shape(struct table *table, const struct table *model, struct arena *arena);
