/* collations.h: how two tagged values compare. docs/sql.md gives the rules.
 *
 * One order cannot serve all: the string '10' is below the string '9', and yet each equals its
 * number. So there are four collations, and rewrite.h names the right one at each place.
 *
 *   tl_equal   =, IN, joins. It sorts all text by what it spells, so that an index of strings can
 *              be searched for a number.
 *   tl_group   GROUP BY, DISTINCT. As tl_equal, but 7 beside '007' stops the query, since it would
 *              be by chance whether 7 joins the group of '007' or that of '7'.
 *   tl_sort    ORDER BY, min, max. Strings are in the order of their bytes.
 *   tl_less    <, >, BETWEEN. As tl_sort, but values that have no order stop the query.
 *
 * Each has a variant for each collation that a query may name, such as tl_sort_nocase. */
#pragma once

#include <sqlite3.h>

#define COLLATION_EQUAL "tl_equal"
#define COLLATION_GROUP "tl_group"
#define COLLATION_SORT "tl_sort"
#define COLLATION_LESS "tl_less"

/* On two values without an order, a collation sets `*refusal` and interrupts the database. */
int collations_install(sqlite3 *database, const char **refusal);
