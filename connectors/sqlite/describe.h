/* describe.h: SHOW TABLES and DESCRIBE, which SQLite lacks. */
#pragma once

#include "connectors/sqlite/sql.h"

bool describe_lists_tables(struct slice text);

/* What follows DESCRIBE, if it is a table's name, and else nothing. */
struct slice describe_subject(struct slice text);

/* A query that gives the columns that `*` has. */
const char *describe_query(const struct sql_table *table, struct arena *arena);
