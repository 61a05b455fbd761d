/* rewrite.h: makes a query work on tagged values (tagged.h).
 *
 *   select shop from t group by shop having max(total) * 2 > length(shop)
 *
 *   ... group by shop COLLATE tl_group
 *   having tl_calculate(max(total COLLATE tl_sort), 42, tl_tag(2)) COLLATE tl_less
 *          > tl_tag(length(tl_text(shop)))
 *
 * It needs no names and no types. The syntax alone shows whether an expression is tagged or native,
 * and which of the two its place takes. These hold in the result:
 *
 *   1. Every column, of a table or of a subquery, is tagged and has the collation tl_column.
 *   2. Both sides of a comparison are tagged, and the left one names its collation.
 *   3. No operator or function of SQLite's looks into a tagged value.
 *
 * Comparisons stay SQLite's own operators, so it still plans joins and looks up keys. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Takes a query that SQLite has accepted. One that it cannot make right is "sql_invalid".
 * `columns_group` is as in collations.h. */
bool sql_rewrite(struct buffer *out, struct slice query, bool *columns_group, struct error *err);
