/* status_schema.h: a table's schema and its changes, as `status` shows them. */
#pragma once

#include <stdio.h>

#include "schemas/row/schema.h"

/* These give a JSON array of objects, in `arena`. */
struct slice status_columns_cell(const struct table_schema *schema, struct arena *arena);
struct slice status_changes_cell(const struct table_schema *schema, struct arena *arena);

/* Prints the last few changes for a terminal, if there are any. */
void status_print_changes(FILE *out, const struct table_schema *schema, struct arena *arena);
