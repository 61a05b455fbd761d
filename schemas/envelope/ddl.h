/* ddl.h: what a DDL statement of MySQL, MariaDB or Oracle does to existing rows.
 *
 * It is no parser: it follows the few forms that remove or rename something, and passes over all
 * else. No library that Debian has reads these dialects. */
#pragma once

#include "base/arena.h"

enum ddl_kind {
    DDL_NONE,
    DDL_EMPTIES,       /* All rows are gone. */
    DDL_DROPS_TABLE,   /* So is the table. */
    DDL_MOVES_ROWS,    /* Rows have come or gone, and nothing says which. */
    DDL_RENAMES_TABLE, /* The name now stands for other rows, or for none. */
    DDL_RENAMES_COLUMN,
    DDL_DROPS_COLUMN,
};

struct ddl_effect {
    enum ddl_kind kind;
    struct slice qualifier;        /* The database, or Oracle's schema. Empty for the default. */
    struct slice table;            /* Empty for all that the qualifier has. */
    struct slice column, new_name; /* Empty if the producer does not say. */
    struct ddl_effect *next;
};

/* Returns the statement's effects, in `arena`, or NULL. They may borrow from `sql`. With `upper`,
 * as in Oracle, a name without quotes stands for its capitals. */
struct ddl_effect *ddl_read(struct slice sql, bool upper, struct arena *arena);
