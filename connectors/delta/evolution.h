/* evolution.h: how two schemas of one Delta table relate. A column, or a field at any depth, is
 * known by its physical name, which a rename leaves alone. */
#pragma once

#include "connectors/delta/schema.h"

/* The column among these with the same physical name, or NULL. */
const struct delta_column *evolution_find(const struct delta_column *columns, size_t count,
                                          const struct delta_column *column);

/* Gives each column the name that it has in a later schema. A struct keeps its own names if two of
 * its fields would get the same, as when one took the name of another that was dropped. */
void evolution_take_names(struct delta_schema *schema, const struct delta_schema *later);

/* Whether a row that stays in its file reads otherwise afterwards. A new column at the top does
 * not count, since it is null, and nor does a wider type whose values are written as before. */
bool evolution_changes_rows(const struct delta_schema *before, const struct delta_schema *after);
