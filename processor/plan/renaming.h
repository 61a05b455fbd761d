/* renaming.h: what a declared rename asks of a table that has rows.
 *
 * A feed's readers know a stored column by its name. So such a column gets its new name only from a
 * replay, which publishes its rows again, and until then the table does not run. These checks fail
 * with "rename_pending", whose hint is that replay. A column that is not stored needs none. */
#pragma once

#include "processor/language/pipeline.h"
#include "schemas/row/columns.h"
#include "schemas/row/schema.h"
#include "state/definition.h"

bool renaming_check_keys(const struct table *table, const struct route *route, struct error *err);
bool renaming_check_columns(const struct table *table, const struct columns *columns,
                            struct error *err);

/* Foresees the last, for `plan`, which reads no shard's columns. */
bool renaming_check_schema(const struct table *table, const struct definition *stored,
                           const struct table_schema *schema, struct error *err);

/* For a rename that the source proves. Fails with "rename_undeclared" if the table, which is a
 * struct table, would keep values under the old name. */
bool renaming_check_declared(const void *table, const char *from, const char *to,
                             struct error *err);

/* The route with the table's names for its keys, which are in `arena`. Keys stay in their shards.
 */
struct route renaming_route(const struct table *table, const struct route *route,
                            struct arena *arena);

/* The renames that were applied before, and then the table's others. The list is in `arena`. */
struct renames renaming_history(const struct table *table, const struct renames *applied,
                                struct arena *arena);
