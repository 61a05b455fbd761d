/* sql.h: read-only SQL over tables that the caller serves, on SQLite's virtual tables.
 *
 * Cells go in and come out as compact JSON text, where empty text is null. docs/sql.md says what
 * each becomes in between. No statement can write, attach or load anything. One thread at a time.
 */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"
#include "schemas/types/type.h"

#define SQL_BYTES_MAX MIB

/* Conditions on later key columns are not passed on. */
#define SQL_KEYS_MAX 4

struct sql_column {
    struct slice name;
    struct type type;
    bool hidden; /* `*` leaves it out. */
    /* Its values compare as those of SEQUENCE BY do, with these kinds (string_stamp.h). */
    bool is_stamp;
    struct slice stamp_kinds;
    bool keeps_spelling; /* Otherwise a stamp such as "10" is given as a number. */
};

enum sql_match_kind {
    SQL_MATCH_VALUE,     /* This JSON value. */
    SQL_MATCH_SPELLINGS, /* Any string that spells this JSON number, such as "007" or "7.0". */
    SQL_MATCH_STRINGS,   /* Any string from this one, and below `until`. */
};

struct sql_match {
    enum sql_match_kind kind;
    struct slice value, until;
};

struct sql_matches {
    struct sql_match *items;
    size_t count, capacity;
};

/* What a query asks of the key columns. A table may give more rows: all are tested again. */
struct sql_filter {
    /* For the first `equal_count` columns, what could pass. */
    struct sql_matches equal[SQL_KEYS_MAX];
    size_t equal_count;
    /* For the next one: two numbers or two strings, of which either may be empty. No value of that
     * kind outside them passes. */
    struct slice lowest, highest;
};

struct sql_table {
    const struct sql_column *columns;
    size_t column_count;
    const size_t *keys; /* Positions of columns. */
    size_t key_count;
    uint64_t row_count;    /* For the planner, like the next. */
    uint64_t unkeyed_rows; /* Those that must be read whatever the filter. */

    void *(*open)(const struct sql_table *table, struct error *err);
    /* Starts a pass, before the first row and again at any time. */
    void (*seek)(void *cursor, const struct sql_filter *filter);
    /* Moves to the next row, and says whether there is one. */
    bool (*next)(void *cursor, bool *found, struct error *err);
    /* Only the cells that a query needs are asked for. One is valid until the next call. */
    struct slice (*cell)(void *cursor, size_t column);
    /* Appends bytes that this row has in every pass, and no other row has. */
    void (*identify)(void *cursor, struct buffer *out);
    void (*close)(void *cursor);
};

struct sql_catalog {
    const char *const *schemas; /* A table without one is in the first. */
    size_t schema_count;
    /* Called once for each table that a statement names. It must outlive the statement. */
    const struct sql_table *(*find)(void *context, size_t schema, const char *name,
                                    struct error *err);
    void *context;
    const char *show_tables; /* The query that this stands for. */
};

/* As a pipeline declares it, or NULL if it is unknown. */
const char *sql_type_name(struct type type, struct arena *arena);

struct sql_statement;

/* The length of the first statement of `text` with its semicolon, or 0 if it has none yet. */
size_t sql_statement_size(struct slice text);

/* Whether the text has only white space, comments and semicolons. */
bool sql_is_blank(struct slice text);

/* Takes one statement. A wrong one is an ERROR_USAGE: "sql_invalid" or "sql_not_a_query". */
struct sql_statement *sql_prepare(const struct sql_catalog *catalog, struct slice text,
                                  struct error *err);
void sql_close(struct sql_statement *statement);

size_t sql_column_count(const struct sql_statement *statement);
const char *sql_column_name(const struct sql_statement *statement, size_t column);

/* Sets `*cells` to the next row, valid until the next call; or to NULL at the end. A table's
 * failure is passed on as it is. */
bool sql_next(struct sql_statement *statement, const struct slice **cells, struct error *err);
