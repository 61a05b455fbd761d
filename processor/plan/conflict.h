/* conflict.h: whether a pipeline's table may go on from what is stored. */
#pragma once

#include "processor/language/pipeline.h"
#include "state/definition.h"

/* Fails with an ERROR_USAGE that shows what differs, if the table as now defined would give the
 * stored rows another meaning. */
bool conflict_check(const struct table *table, const struct definition *stored, struct error *err);

/* Likewise, but it lets a key be renamed. */
bool conflict_check_meaning(const struct table *table, const struct definition *stored,
                            struct error *err);

/* For a definition that passed the check: NULL if it can stay. Otherwise it was never used, or the
 * table now allows more columns, and this is the next revision; the caller frees that. */
struct definition *conflict_replace(const struct table *table, const struct definition *stored);

/* Whether rows that were stored under `earlier` can go on under `later`. */
bool conflict_is_absent(const struct table *table, const struct definition *later,
                        const struct definition *earlier);
