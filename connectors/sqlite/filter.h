/* filter.h: which stored keys can pass a comparison with a tagged value.
 *
 * It must name every key that collations.h would let pass, or a result would depend on the plan.
 * It may name more. */
#pragma once

#include <sqlite3.h>

#include "base/arena.h"
#include "connectors/sqlite/sql.h"

/* Adds the keys that can equal the argument. Text that `is_member` of a set may be there in place
 * of its number, so it finds all that the number would. */
void filter_add_equal(struct sql_matches *matches, const struct sql_column *column,
                      sqlite3_value *argument, bool is_member, struct arena *arena);

/* The argument as a filter's lowest or highest, or empty if it cannot be one. */
struct slice filter_bound(const struct sql_column *column, sqlite3_value *argument, bool highest,
                          struct arena *arena);
