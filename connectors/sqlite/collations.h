/* collations.h: how two tagged values compare. docs/sql.md gives the rules.
 *
 * One order cannot serve all: the string '10' is below the string '9', and yet each equals its
 * number. So there are several collations, and rewrite.h names the right one at each place.
 *
 *   tl_equal   =, lists, joins. It sorts all text by what it spells, so that an index of strings
 * can be searched for a number. tl_group   GROUP BY, DISTINCT. As tl_equal, but 7 beside '007'
 * stops the query, since it would be by chance whether 7 joins the group of '007' or that of '7'.
 *   tl_member  IN (SELECT ...). As tl_equal, but SQLite's set may keep '7' in place of 7, so
 *              after those two have met, '7' beside '007' stops the query.
 *   tl_column  A column's own, for where SQLite lets us name none: tl_equal for USING, but
 *              tl_group in a query that has UNION or the like.
 *   tl_sort    ORDER BY, min, max. Strings are in the order of their bytes.
 *   tl_less    <, >, BETWEEN. As tl_sort, but values that have no order stop the query.
 *
 * Each has a variant for each collation that a query may name, such as tl_sort_nocase. */
#pragma once

#include <sqlite3.h>
#include <stdbool.h>

#define COLLATION_EQUAL "tl_equal"
#define COLLATION_GROUP "tl_group"
#define COLLATION_MEMBER "tl_member"
#define COLLATION_COLUMN "tl_column"
#define COLLATION_SORT "tl_sort"
#define COLLATION_LESS "tl_less"

struct collations {
    bool columns_group; /* What tl_column is. Set it before the query runs. */
    const char
        *refusal; /* A collation that cannot answer sets this, and interrupts the database. */
};

int collations_install(sqlite3 *database, struct collations *shared);
