/* json_walk.c: json_each and json_tree with tagged values. A cursor runs SQLite's own. */
#include <stdbool.h>
#include <stdlib.h>

#include "base/memory.h"
#include "connectors/sqlite/functions.h"

#define FIRST_ARGUMENT 8
#define ARGUMENTS_MAX 2

/* A number that has more digits than a double is read again from the document. */
#define EXACT(column)                                                                              \
    "coalesce(CASE WHEN typeof(" column ") = 'real' AND cast(" column " || '' AS REAL) <> " column \
    " THEN tl_json(json -> fullkey) END, tl_untyped(" column "))"

#define WALK(function)                                                                             \
    "SELECT tl_untyped(key), " EXACT("value") ", type, " EXACT(                                    \
        "atom") ", tl_tag(id), tl_tag(parent), fullkey, path, ?1, ?2 FROM " function               \
                "(tl_text(?1), tl_text(?2))"

struct walk_table {
    sqlite3_vtab base;
    sqlite3 *database;
    const char *query;
};

struct json_walk {
    sqlite3_vtab_cursor base;
    sqlite3_stmt *statement;
    sqlite3_int64 row; /* From 1, and 0 at the end. */
};

static int connect_table(sqlite3 *database, void *query, int count, const char *const *words,
                         sqlite3_vtab **made, char **message)
{
    (void)count, (void)words, (void)message;
    int code = sqlite3_declare_vtab(
        database,
        "CREATE TABLE x(key COLLATE tl_column, value COLLATE tl_column, type COLLATE "
        "tl_column, atom COLLATE tl_column, id COLLATE tl_column, parent COLLATE tl_column, "
        "fullkey COLLATE tl_column, path COLLATE tl_column, json HIDDEN, root HIDDEN)");
    if (code != SQLITE_OK)
        return code;
    struct walk_table *table = memory_zeroed(1, sizeof *table);
    *table = (struct walk_table){.database = database, .query = query};
    *made = &table->base;
    return SQLITE_OK;
}

static int release_table(sqlite3_vtab *table)
{
    free(table);
    return SQLITE_OK;
}

static int plan(sqlite3_vtab *table, sqlite3_index_info *info)
{
    (void)table;
    int used = 0;
    for (int argument = 0; argument < ARGUMENTS_MAX && used == argument; argument++) {
        bool wanted = false;
        for (int i = 0; i < info->nConstraint && used == argument; i++) {
            const struct sqlite3_index_constraint *condition = &info->aConstraint[i];
            if (condition->iColumn != FIRST_ARGUMENT + argument ||
                condition->op != SQLITE_INDEX_CONSTRAINT_EQ)
                continue;
            wanted = true;
            if (condition->usable)
                info->aConstraintUsage[i] = (struct sqlite3_index_constraint_usage){++used, true};
        }
        if (wanted && used == argument)
            return SQLITE_CONSTRAINT;
    }
    info->estimatedCost = 1;
    return SQLITE_OK;
}

static int open_walk(sqlite3_vtab *base, sqlite3_vtab_cursor **made)
{
    const struct walk_table *table = (struct walk_table *)base;
    sqlite3_stmt *statement;
    int code = sqlite3_prepare_v2(table->database, table->query, -1, &statement, NULL);
    if (code != SQLITE_OK)
        return code;
    struct json_walk *walk = memory_zeroed(1, sizeof *walk);
    walk->statement = statement;
    *made = &walk->base;
    return SQLITE_OK;
}

static int close_walk(sqlite3_vtab_cursor *base)
{
    sqlite3_finalize(((struct json_walk *)base)->statement);
    free(base);
    return SQLITE_OK;
}

static int next_row(sqlite3_vtab_cursor *base)
{
    struct json_walk *walk = (struct json_walk *)base;
    int code = sqlite3_step(walk->statement);
    walk->row = code == SQLITE_ROW ? walk->row + 1 : 0;
    if (code == SQLITE_ROW || code == SQLITE_DONE)
        return SQLITE_OK;
    sqlite3_free(base->pVtab->zErrMsg);
    base->pVtab->zErrMsg =
        sqlite3_mprintf("%s", sqlite3_errmsg(sqlite3_db_handle(walk->statement)));
    return code;
}

static int start_walk(sqlite3_vtab_cursor *base, int number, const char *name, int count,
                      sqlite3_value **arguments)
{
    (void)number, (void)name;
    struct json_walk *walk = (struct json_walk *)base;
    sqlite3_reset(walk->statement);
    sqlite3_clear_bindings(walk->statement);
    walk->row = 0;
    int code = sqlite3_bind_text(walk->statement, 2, "$", 1, SQLITE_STATIC);
    for (int i = 0; code == SQLITE_OK && i < count; i++)
        code = sqlite3_bind_value(walk->statement, i + 1, arguments[i]);
    return code == SQLITE_OK ? next_row(base) : code;
}

static int has_ended(sqlite3_vtab_cursor *base)
{
    return ((struct json_walk *)base)->row == 0;
}

static int give_cell(sqlite3_vtab_cursor *base, sqlite3_context *result, int column)
{
    sqlite3_result_value(result,
                         sqlite3_column_value(((struct json_walk *)base)->statement, column));
    return SQLITE_OK;
}

static int give_row(sqlite3_vtab_cursor *base, sqlite3_int64 *row)
{
    *row = ((struct json_walk *)base)->row - 1;
    return SQLITE_OK;
}

int json_walk_install(sqlite3 *database)
{
    static const sqlite3_module module = {
        .xConnect = connect_table,
        .xBestIndex = plan,
        .xDisconnect = release_table,
        .xOpen = open_walk,
        .xClose = close_walk,
        .xFilter = start_walk,
        .xNext = next_row,
        .xEof = has_ended,
        .xColumn = give_cell,
        .xRowid = give_row,
    };
    int code = sqlite3_create_module(database, "tl_json_each", &module, WALK("json_each"));
    return code ? code
                : sqlite3_create_module(database, "tl_json_tree", &module, WALK("json_tree"));
}
