/* statement.c: one statement in a database of its own, which gains the tables that it names. */
#include <stdlib.h>

#include "connectors/sqlite/cells.h"
#include "connectors/sqlite/module.h"

#define NO_SUCH_TABLE "no such table: "

struct known_table {
    size_t schema;
    const char *name;
    const struct sql_table *table;
};

struct sql_statement {
    struct module_context context; /* First, so that one is the other. */
    const struct sql_catalog *catalog;
    sqlite3 *database;
    sqlite3_stmt *prepared;
    LIST(struct known_table) tables;
    bool trusted; /* The SQL in hand is our own. */
    bool denied;
    struct slice *cells;
    struct buffer row;
    struct arena arena;
};

static size_t skip_past(struct slice text, size_t at, struct slice closing)
{
    const char *found = memmem(text.data + at, text.size - at, closing.data, closing.size);
    return found ? (size_t)(found - text.data) + closing.size : text.size;
}

/* Returns the place after the comment that starts at `at`, or `at`. */
static size_t skip_comment(struct slice text, size_t at)
{
    struct slice rest = slice_after(text, at);
    return slice_starts_with(rest, SLICE("--"))   ? skip_past(text, at + 2, SLICE("\n"))
           : slice_starts_with(rest, SLICE("/*")) ? skip_past(text, at + 2, SLICE("*/"))
                                                  : at;
}

size_t sql_statement_size(struct slice text)
{
    for (size_t at = 0; at < text.size;) {
        char byte = text.data[at];
        if (byte == ';')
            return at + 1;
        if (byte == '\'' || byte == '"' || byte == '`' || byte == '[')
            at = skip_past(text, at + 1, byte == '[' ? SLICE("]") : (struct slice){&byte, 1});
        else
            at = MAX(skip_comment(text, at), at + 1);
    }
    return 0;
}

bool sql_is_blank(struct slice text)
{
    for (size_t at = 0; at < text.size;) {
        size_t after = skip_comment(text, at);
        if (after == at && (!text.data[at] || !strchr(" \t\r\n\f;", text.data[at])))
            return false;
        at = MAX(after, at + 1);
    }
    return true;
}

static int authorize(void *context, int action, const char *first, const char *second,
                     const char *schema, const char *view)
{
    (void)schema, (void)view;
    struct sql_statement *statement = context;
    bool allowed = statement->trusted || action == SQLITE_SELECT || action == SQLITE_READ ||
                   action == SQLITE_RECURSIVE ||
                   (action == SQLITE_FUNCTION && sqlite3_stricmp(second, "load_extension") != 0 &&
                    sqlite3_stricmp(second, "fts3_tokenizer") != 0) ||
                   /* json_each asks this as it declares its columns, and writes nothing. */
                   (action == SQLITE_UPDATE && strcmp(first, "sqlite_master") == 0);
    statement->denied |= !allowed;
    return allowed ? SQLITE_OK : SQLITE_DENY;
}

static bool refuse_action(struct error *err)
{
    error_set(err, ERROR_USAGE, "sql_not_a_query", "`sql` cannot write, attach or load anything");
    return error_hint(err, "Give a SELECT. lake_meta.tables and lake_meta.columns describe the "
                           "tables, and the repair commands change them.");
}

static bool fail(const struct sql_statement *statement, struct error *err)
{
    const char *message = sqlite3_errmsg(statement->database);
    if (statement->context.failure.class != ERROR_NONE) {
        *err = statement->context.failure;
        return false;
    }
    if (statement->denied || strstr(message, "may not be modified"))
        return refuse_action(err);
    int code = sqlite3_errcode(statement->database);
    if (code != SQLITE_ERROR && code != SQLITE_MISMATCH && code != SQLITE_TOOBIG) {
        error_set(err, ERROR_FATAL, "sql_failed", "the query failed: %s", message);
        return error_hint(err, "A large sort needs room in $TMPDIR.");
    }
    error_set(err, ERROR_USAGE, "sql_invalid", "cannot run the query: %s", message);
    return error_hint(err, "The dialect is SQLite's, and text goes in single quotes. "
                           "lake_meta.columns lists the columns.");
}

static const struct sql_table *find_known(struct module_context *context, const char *schema,
                                          const char *name)
{
    const struct sql_statement *statement = (struct sql_statement *)context;
    for (size_t i = 0; i < statement->tables.count; i++) {
        const struct known_table *known = &statement->tables.items[i];
        if (sqlite3_stricmp(statement->catalog->schemas[known->schema], schema) == 0 &&
            sqlite3_stricmp(known->name, name) == 0)
            return known->table;
    }
    return NULL;
}

/* Runs SQL of our own, and frees it. */
static int run_trusted(struct sql_statement *statement, char *text)
{
    statement->trusted = true;
    int code = text ? sqlite3_exec(statement->database, text, NULL, NULL, NULL) : SQLITE_NOMEM;
    statement->trusted = false;
    sqlite3_free(text);
    return code;
}

static bool open_database(struct sql_statement *statement, struct error *err)
{
    int code = sqlite3_open_v2(":memory:", &statement->database,
                               SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL);
    sqlite3 *database = statement->database;
    static const int switched_off[] = {SQLITE_DBCONFIG_ENABLE_LOAD_EXTENSION,
                                       SQLITE_DBCONFIG_ENABLE_FTS3_TOKENIZER,
                                       SQLITE_DBCONFIG_DQS_DML};
    for (size_t i = 0; code == SQLITE_OK && i < ARRAY_COUNT(switched_off); i++)
        code = sqlite3_db_config(database, switched_off[i], 0, NULL);
    code = code ? code : sqlite3_db_config(database, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    code = code ? code : sqlite3_set_authorizer(database, authorize, statement);
    code = code ? code : cells_install(database);
    code = code ? code : module_install(database, &statement->context);
    for (size_t i = 0; code == SQLITE_OK && i < statement->catalog->schema_count; i++)
        code = run_trusted(statement, sqlite3_mprintf("ATTACH ':memory:' AS \"%w\"",
                                                      statement->catalog->schemas[i]));
    if (code != SQLITE_OK)
        return fail(statement, err);
    sqlite3_limit(database, SQLITE_LIMIT_ATTACHED, 0);
    return true;
}

static bool add_table(struct sql_statement *statement, size_t schema, const char *name,
                      struct error *err)
{
    const struct sql_catalog *catalog = statement->catalog;
    const struct sql_table *table = catalog->find(catalog->context, schema, name, err);
    if (!table)
        return false;
    LIST_PUSH(statement->tables, (struct known_table){schema, name, table});
    return run_trusted(statement,
                       sqlite3_mprintf("CREATE VIRTUAL TABLE \"%w\".\"%w\" USING " MODULE_NAME,
                                       catalog->schemas[schema], name)) == SQLITE_OK ||
           fail(statement, err);
}

/* SQLite has no hook for a table that it lacks, but its message names it. */
static bool add_missing_table(struct sql_statement *statement, struct error *err)
{
    const struct sql_catalog *catalog = statement->catalog;
    struct slice message = slice_of(sqlite3_errmsg(statement->database));
    if (statement->denied || !slice_starts_with(message, SLICE(NO_SUCH_TABLE)))
        return fail(statement, err);
    const char *name = arena_text(&statement->arena, slice_after(message, strlen(NO_SUCH_TABLE)));
    size_t schema = 0;
    for (size_t i = 0; i < catalog->schema_count; i++) {
        size_t size = strlen(catalog->schemas[i]);
        if (sqlite3_strnicmp(name, catalog->schemas[i], (int)size) == 0 && name[size] == '.') {
            schema = i;
            name += size + 1;
            break;
        }
    }
    if (find_known(&statement->context, catalog->schemas[schema], name))
        return fail(statement, err);
    if (!add_table(statement, schema, name, err))
        return false;
    /* Or SQLite would take this one for the bare name, which means the first schema's. */
    struct error absent;
    if (!find_known(&statement->context, catalog->schemas[0], name))
        add_table(statement, 0, name, &absent);
    return true;
}

static bool prepare(struct sql_statement *statement, struct slice text, struct error *err)
{
    if (text.size > SQL_BYTES_MAX || memchr(text.data, 0, text.size)) {
        error_set(err, ERROR_USAGE, "sql_invalid", "the query %s",
                  text.size > SQL_BYTES_MAX ? "is longer than 1 MiB" : "has a zero byte");
        return error_hint(err, "Give SQL as UTF-8 text, with a semicolon after each statement.");
    }
    if (!open_database(statement, err))
        return false;
    while (sqlite3_prepare_v2(statement->database, text.data, (int)text.size, &statement->prepared,
                              NULL) != SQLITE_OK)
        if (!add_missing_table(statement, err))
            return false;
    if (!statement->prepared || !sqlite3_stmt_readonly(statement->prepared) ||
        sql_column_count(statement) == 0)
        return refuse_action(err);
    statement->cells =
        arena_zeroed(&statement->arena, sql_column_count(statement), sizeof *statement->cells);
    return true;
}

struct sql_statement *sql_prepare(const struct sql_catalog *catalog, struct slice text,
                                  struct error *err)
{
    struct sql_statement *statement = memory_zeroed(1, sizeof *statement);
    statement->context.find = find_known;
    statement->catalog = catalog;
    if (prepare(statement, text, err))
        return statement;
    sql_close(statement);
    return NULL;
}

void sql_close(struct sql_statement *statement)
{
    if (!statement)
        return;
    sqlite3_finalize(statement->prepared);
    sqlite3_close(statement->database);
    free(statement->tables.items);
    buffer_free(&statement->row);
    arena_free(&statement->arena);
    free(statement);
}

size_t sql_column_count(const struct sql_statement *statement)
{
    return (size_t)sqlite3_column_count(statement->prepared);
}

const char *sql_column_name(const struct sql_statement *statement, size_t column)
{
    const char *name = sqlite3_column_name(statement->prepared, (int)column);
    return name ? name : "";
}

bool sql_next(struct sql_statement *statement, const struct slice **cells, struct error *err)
{
    int code = sqlite3_step(statement->prepared);
    *cells = NULL;
    if (code != SQLITE_ROW)
        return code == SQLITE_DONE || fail(statement, err);
    size_t count = sql_column_count(statement);
    statement->row.size = 0;
    buffer_reserve(&statement->row, 1);
    for (size_t i = 0; i < count; i++) {
        size_t start = statement->row.size;
        cells_take(&statement->row, statement->prepared, (int)i);
        statement->cells[i].size = statement->row.size - start;
    }
    const char *at = statement->row.data;
    for (size_t i = 0; i < count; at += statement->cells[i++].size)
        statement->cells[i].data = at;
    *cells = statement->cells;
    return true;
}
