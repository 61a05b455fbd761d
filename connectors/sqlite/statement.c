/* statement.c: one statement in a database of its own, which gains the tables that it names. */
#include <stdlib.h>

#include "connectors/sqlite/cells.h"
#include "connectors/sqlite/collations.h"
#include "connectors/sqlite/describe.h"
#include "connectors/sqlite/functions.h"
#include "connectors/sqlite/module.h"
#include "connectors/sqlite/rewrite.h"

#define NO_SUCH_TABLE "no such table: "

/* Two shortcuts of the planner's that our collations do not allow. It infers a = c from a = b and
 * b = c, though '007' = 7 and 7 = '7'. And its Bloom filters take equal text to be equally long. */
#define OPTIMIZE_TRANSITIVE 0x80
#define OPTIMIZE_BLOOM_FILTER 0x80000

struct known_table {
    size_t schema;
    const char *name;
    const struct sql_table *table;
};

struct sql_statement {
    struct module_context context; /* First, so that one is the other. */
    const struct sql_catalog *catalog;
    sqlite3 *database;
    sqlite3_stmt *written; /* As it was given. It is never run, but names the columns. */
    sqlite3_stmt *prepared;
    struct collations collations;
    LIST(struct known_table) tables;
    bool trusted; /* The SQL in hand is our own. */
    bool denied;
    struct slice *cells;
    struct buffer row;
    struct arena arena;
};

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
    if (statement->collations.refusal || strstr(message, NOT_A_NUMBER)) {
        error_set(err, ERROR_USAGE, "sql_mismatch", "cannot answer the query: %s",
                  statement->collations.refusal ? statement->collations.refusal : message);
        return error_hint(err, "try_number(x) is null where x is not a number, and cast(x as text) "
                               "compares as text. Write a time as '2026-03-01 10:22:47', and "
                               "subtract times as unixepoch(a) - unixepoch(b).");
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
    /* Counting takes a lock for each allocation. After the first time this does nothing. */
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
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
    code = code ? code
                : sqlite3_test_control(SQLITE_TESTCTRL_OPTIMIZATIONS, database,
                                       OPTIMIZE_TRANSITIVE | OPTIMIZE_BLOOM_FILTER);
    code = code ? code : collations_install(database, &statement->collations);
    code = code ? code : conversions_install(database);
    code = code ? code : arithmetic_install(database);
    code = code ? code : json_walk_install(database);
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

/* SQLite checks the query as it was written, so that errors are in its author's words. */
static bool check(struct sql_statement *statement, struct slice text, struct error *err)
{
    sqlite3_finalize(statement->written);
    while (sqlite3_prepare_v2(statement->database, text.data, (int)text.size, &statement->written,
                              NULL) != SQLITE_OK)
        if (!add_missing_table(statement, err))
            return false;
    return (statement->written && sqlite3_stmt_readonly(statement->written) &&
            sql_column_count(statement) > 0) ||
           refuse_action(err);
}

/* Replaces SHOW TABLES or DESCRIBE by a query. */
static bool expand(struct sql_statement *statement, struct slice *text, struct error *err)
{
    struct slice subject = describe_subject(*text);
    if (describe_lists_tables(*text))
        *text = slice_of(statement->catalog->show_tables);
    if (subject.size == 0)
        return true;
    const char *all = arena_format(&statement->arena, "SELECT * FROM %.*s", SLICE_ARGS(subject));
    if (!check(statement, slice_of(all), err))
        return false;
    if (statement->tables.count)
        *text = slice_of(describe_query(statement->tables.items[0].table, &statement->arena));
    return true;
}

static bool prepare(struct sql_statement *statement, struct slice text, struct error *err)
{
    if (text.size > SQL_BYTES_MAX || memchr(text.data, 0, text.size)) {
        error_set(err, ERROR_USAGE, "sql_invalid", "the query %s",
                  text.size > SQL_BYTES_MAX ? "is longer than 1 MiB" : "has a zero byte");
        return error_hint(err, "Give SQL as UTF-8 text, with a semicolon after each statement.");
    }
    struct buffer rewritten = {0};
    bool made = open_database(statement, err) && expand(statement, &text, err) &&
                check(statement, text, err) &&
                sql_rewrite(&rewritten, text, &statement->collations.columns_group, err) &&
                (sqlite3_prepare_v2(statement->database, rewritten.data, (int)rewritten.size,
                                    &statement->prepared, NULL) == SQLITE_OK ||
                 fail(statement, err));
    buffer_free(&rewritten);
    if (!made)
        return false;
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
    sqlite3_finalize(statement->written);
    sqlite3_finalize(statement->prepared);
    sqlite3_close(statement->database);
    free(statement->tables.items);
    buffer_free(&statement->row);
    arena_free(&statement->arena);
    free(statement);
}

size_t sql_column_count(const struct sql_statement *statement)
{
    return (size_t)sqlite3_column_count(statement->written);
}

const char *sql_column_name(const struct sql_statement *statement, size_t column)
{
    const char *name = sqlite3_column_name(statement->written, (int)column);
    return name ? name : "";
}

bool sql_next(struct sql_statement *statement, const struct slice **cells, struct error *err)
{
    int code = sqlite3_step(statement->prepared);
    *cells = NULL;
    if (statement->collations.refusal)
        return fail(statement, err);
    if (code != SQLITE_ROW)
        return code == SQLITE_DONE || fail(statement, err);
    size_t count = sql_column_count(statement);
    statement->row.size = 0;
    buffer_reserve(&statement->row, 1);
    for (size_t i = 0; i < count; i++) {
        size_t start = statement->row.size;
        cells_take(&statement->row, sqlite3_column_value(statement->prepared, (int)i));
        statement->cells[i].size = statement->row.size - start;
    }
    const char *at = statement->row.data;
    for (size_t i = 0; i < count; at += statement->cells[i++].size)
        statement->cells[i].data = at;
    *cells = statement->cells;
    return true;
}
