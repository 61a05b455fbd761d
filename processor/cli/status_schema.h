/* status_schema.h: a table's schema and its changes, as `status` shows them. */
#pragma once

#include <stdio.h>

#include "processor/query/view.h"

/* Fills an empty schema: from the control topic, or else from the first shard if the view has it.
 */
bool status_load_schema(const struct view *view, const struct table_view *table,
                        struct table_schema *schema, struct error *err);

/* These give a JSON array of objects, in `arena`. */
struct slice status_columns_cell(const struct table_schema *schema, struct arena *arena);
struct slice status_changes_cell(const struct table_schema *schema, struct arena *arena);

/* Prints the last few changes for a terminal, if there are any. */
void status_print_changes(FILE *out, const struct table_schema *schema, struct arena *arena);
