/* cells.h: between JSON cells and tagged values, with nothing rounded. */
#pragma once

#include <sqlite3.h>

#include "base/buffer.h"
#include "connectors/sqlite/sql.h"

/* Appends the column as CREATE TABLE has it. */
void cells_declare(struct buffer *out, const struct sql_column *column);

void cells_give(sqlite3_context *result, const struct sql_column *column, struct slice cell,
                struct buffer *scratch);

/* Appends a value as a cell. Only those of EXPLAIN are not tagged. */
void cells_take(struct buffer *out, sqlite3_value *value);
