/* cells.h: between JSON cells and SQLite's values, with nothing rounded. */
#pragma once

#include <sqlite3.h>

#include "base/arena.h"
#include "base/buffer.h"
#include "connectors/sqlite/sql.h"

/* The collation under which text that spells a number or a time compares as that. */
#define BY_VALUE "by_value"

/* Adds it, and the functions today() and now(). */
int cells_install(sqlite3 *database);

/* Appends the column as CREATE TABLE has it. */
void cells_declare(struct buffer *out, const struct sql_column *column);

void cells_give(sqlite3_context *result, const struct sql_column *column, struct slice cell,
                struct buffer *scratch);

/* Appends a column of the statement's row. */
void cells_take(struct buffer *out, sqlite3_stmt *statement, int column);

/* Whether the order of stored keys agrees with a collation, as far as a filter needs. */
bool cells_can_filter(const struct sql_column *column, const char *collation);

/* Adds to the filter that its next key column equals `value`. */
void cells_filter_equal(struct sql_filter *filter, const struct sql_column *column,
                        sqlite3_value *value, struct arena *arena);

/* The value as a filter's bound, or empty if the column does not compare with it as it is. */
struct slice cells_bound(const struct sql_column *column, sqlite3_value *value,
                         struct arena *arena);
