/* renames.h: the columns that ALTER TABLE renames.
 *
 * All the names of a renamed column stand for one column, in the pipeline and in records. A table
 * that the pipeline gives out has only the last name, in its keys, clauses and declarations. So
 * other code has to translate only the names that it reads from a record or from the state. */
#pragma once

#include "processor/language/pipeline.h"

/* The name that the table has for a column: `name` itself, unless it was renamed. Ignores case. */
struct slice renames_resolve(const struct table *table, struct slice name);

/* The name that a column had before any rename. */
struct slice renames_first_name(const struct table *table, struct slice name);

/* Whether a column has this name because another was renamed to it. */
bool renames_lead_to(const struct table *table, struct slice name);

/* The table's names for these, in order and each once. They are in `arena`, and `*count` may fall.
 */
const char **renames_resolve_all(const struct table *table, const char *const *names, size_t *count,
                                 struct arena *arena);

/* Gives a table that has all its flows the last name of each column. */
void renames_apply(struct table *table, struct arena *arena);

/* Appends a stored result of table_meaning, as it reads with the table's names. */
void renames_restate(const struct table *table, const char *meaning, struct buffer *out);
