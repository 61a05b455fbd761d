/* conflict.h: whether a pipeline's table may go on from what is stored. */
#pragma once

#include "processor/flow/pipeline.h"
#include "state/definition.h"

/* Fails with an ERROR_USAGE that shows what differs, if the table as now defined would give the
 * stored rows another meaning. */
bool conflict_check(const struct table *table, const struct definition *stored, struct error *err);

/* For a definition that passed the check: NULL if it is the table's own. Otherwise it was never
 * used, and this is the next revision, which replaces it; the caller frees that. */
struct definition *conflict_replace(const struct table *table, const struct definition *stored);
