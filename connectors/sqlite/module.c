#include "connectors/sqlite/module.h"

#include <stdlib.h>

#include "connectors/sqlite/cells.h"
#include "connectors/sqlite/collations.h"
#include "connectors/sqlite/filter.h"
#include "schemas/json/json_read.h"

/* A plan's number is how many key columns it has values for, and these. */
#define PLAN_COUNT_MASK 0xff
#define PLAN_LOWEST 0x100
#define PLAN_HIGHEST 0x200
#define PLAN_LIST(key) (0x400 << (key)) /* That column has the list of an IN. */

/* For the planner: the rows that could be read in the time of a seek, and the share of rows that
 * one condition is taken to leave. */
#define SEEK_ROWS 20
#define CONDITION_SHARE 0.1

struct served {
    sqlite3_vtab base;
    const struct sql_table *table;
    struct module_context *context;
};

struct module_cursor {
    sqlite3_vtab_cursor base;
    const struct sql_table *table;
    struct error *failure;
    void *inner;
    bool has_row;
    struct sql_filter filter;
    struct buffer scratch;
    struct arena arena;
};

/* SQLite unites the passes of an OR by each row's identity, which is a last, hidden column. */
static int declare(sqlite3 *database, const struct sql_table *table)
{
    struct buffer text = {0};
    buffer_append(&text, SLICE("CREATE TABLE x("));
    for (size_t i = 0; i < table->column_count; i++) {
        cells_declare(&text, &table->columns[i]);
        buffer_append_byte(&text, ',');
    }
    buffer_append(&text, SLICE("\"tideline row\" HIDDEN BLOB PRIMARY KEY) WITHOUT ROWID"));
    int code = sqlite3_declare_vtab(database, buffer_text(&text));
    buffer_free(&text);
    return code;
}

static int connect_table(sqlite3 *database, void *argument, int count, const char *const *words,
                         sqlite3_vtab **made, char **message)
{
    (void)count;
    struct module_context *context = argument;
    const struct sql_table *table = context->find(context, words[1], words[2]);
    if (!table)
        return SQLITE_ERROR;
    int code = declare(database, table);
    if (code != SQLITE_OK) {
        *message = sqlite3_mprintf("%s", sqlite3_errmsg(database));
        return code;
    }
    struct served *served = memory_zeroed(1, sizeof *served);
    served->table = table;
    served->context = context;
    *made = &served->base;
    return SQLITE_OK;
}

/* With one function for both, the module's own name would be a table. */
static int create_table(sqlite3 *database, void *argument, int count, const char *const *words,
                        sqlite3_vtab **made, char **message)
{
    return connect_table(database, argument, count, words, made, message);
}

static int release_table(sqlite3_vtab *served)
{
    free(served);
    return SQLITE_OK;
}

static bool can_seek(int comparison, const char *collation)
{
    if (comparison != SQLITE_INDEX_CONSTRAINT_EQ)
        return sqlite3_stricmp(collation, COLLATION_LESS) == 0;
    return sqlite3_stricmp(collation, COLLATION_EQUAL) == 0 ||
           sqlite3_stricmp(collation, COLLATION_MEMBER) == 0 ||
           sqlite3_stricmp(collation, COLLATION_COLUMN) == 0;
}

static bool use_condition(const struct sql_table *table, sqlite3_index_info *info, size_t key,
                          int comparison, int other, int *used_count)
{
    for (int i = 0; i < info->nConstraint; i++) {
        const struct sqlite3_index_constraint *condition = &info->aConstraint[i];
        if (condition->usable && condition->iColumn == (int)table->keys[key] &&
            (condition->op == comparison || condition->op == other) &&
            can_seek(comparison, sqlite3_vtab_collation(info, i))) {
            /* In a pass for each item, a key 7 would be found for both '7' and '007'. */
            if (sqlite3_vtab_in(info, i, true))
                info->idxNum |= PLAN_LIST(key);
            info->aConstraintUsage[i].argvIndex = ++*used_count;
            return true;
        }
    }
    return false;
}

static int plan(sqlite3_vtab *base, sqlite3_index_info *info)
{
    const struct sql_table *table = ((struct served *)base)->table;
    size_t key_count = MIN(table->key_count, SQL_KEYS_MAX);
    size_t key = 0;
    int used = 0;
    while (key < key_count && use_condition(table, info, key, SQLITE_INDEX_CONSTRAINT_EQ,
                                            SQLITE_INDEX_CONSTRAINT_EQ, &used))
        key++;
    info->idxNum |= used;
    if (key < key_count && use_condition(table, info, key, SQLITE_INDEX_CONSTRAINT_GE,
                                         SQLITE_INDEX_CONSTRAINT_GT, &used))
        info->idxNum |= PLAN_LOWEST;
    if (key < key_count && use_condition(table, info, key, SQLITE_INDEX_CONSTRAINT_LE,
                                         SQLITE_INDEX_CONSTRAINT_LT, &used))
        info->idxNum |= PLAN_HIGHEST;
    /* A small table is planned as a larger one, so that a key always wins. */
    double rows = (double)table->row_count + SEEK_ROWS;
    for (int i = 0; i < used; i++)
        rows *= CONDITION_SHARE;
    if (key && key == table->key_count)
        rows = 1;
    info->estimatedRows = (sqlite3_int64)rows + 1;
    info->estimatedCost = rows + SEEK_ROWS + (double)table->unkeyed_rows;
    return SQLITE_OK;
}

static int open_cursor(sqlite3_vtab *base, sqlite3_vtab_cursor **made)
{
    const struct served *served = (struct served *)base;
    void *inner = served->table->open(served->table, &served->context->failure);
    if (!inner)
        return SQLITE_ABORT;
    struct module_cursor *cursor = memory_zeroed(1, sizeof *cursor);
    *cursor = (struct module_cursor){
        .table = served->table, .failure = &served->context->failure, .inner = inner};
    *made = &cursor->base;
    return SQLITE_OK;
}

static int close_cursor(sqlite3_vtab_cursor *base)
{
    struct module_cursor *cursor = (struct module_cursor *)base;
    cursor->table->close(cursor->inner);
    for (size_t key = 0; key < SQL_KEYS_MAX; key++)
        free(cursor->filter.equal[key].items);
    buffer_free(&cursor->scratch);
    arena_free(&cursor->arena);
    free(cursor);
    return SQLITE_OK;
}

static int next_row(sqlite3_vtab_cursor *base)
{
    struct module_cursor *cursor = (struct module_cursor *)base;
    return cursor->table->next(cursor->inner, &cursor->has_row, cursor->failure) ? SQLITE_OK
                                                                                 : SQLITE_ABORT;
}

static int add_list(struct sql_matches *matches, const struct sql_column *column,
                    sqlite3_value *list, struct arena *arena)
{
    sqlite3_value *item;
    int code = sqlite3_vtab_in_first(list, &item);
    for (; code == SQLITE_OK; code = sqlite3_vtab_in_next(list, &item))
        filter_add_equal(matches, column, item, true, arena);
    return code == SQLITE_DONE ? SQLITE_OK : code;
}

static int start_pass(sqlite3_vtab_cursor *base, int number, const char *name, int count,
                      sqlite3_value **values)
{
    (void)name, (void)count;
    struct module_cursor *cursor = (struct module_cursor *)base;
    const struct sql_table *table = cursor->table;
    struct sql_filter *filter = &cursor->filter;
    struct arena *arena = &cursor->arena;
    size_t key = 0;
    arena_reset(arena);
    filter->equal_count = (size_t)(number & PLAN_COUNT_MASK);
    for (int code; key < filter->equal_count; key++) {
        const struct sql_column *column = &table->columns[table->keys[key]];
        filter->equal[key].count = 0;
        if (!(number & PLAN_LIST(key)))
            filter_add_equal(&filter->equal[key], column, *values++, false, arena);
        else if ((code = add_list(&filter->equal[key], column, *values++, arena)) != SQLITE_OK)
            return code;
    }
    filter->lowest = filter->highest = NO_SLICE;
    if (number & PLAN_LOWEST)
        filter->lowest = filter_bound(&table->columns[table->keys[key]], *values++, false, arena);
    if (number & PLAN_HIGHEST)
        filter->highest = filter_bound(&table->columns[table->keys[key]], *values, true, arena);
    if (filter->lowest.size && filter->highest.size &&
        json_kind_of(filter->lowest) != json_kind_of(filter->highest))
        filter->highest = NO_SLICE;
    table->seek(cursor->inner, filter);
    return next_row(base);
}

static int has_ended(sqlite3_vtab_cursor *base)
{
    return !((struct module_cursor *)base)->has_row;
}

static int give_cell(sqlite3_vtab_cursor *base, sqlite3_context *result, int column)
{
    struct module_cursor *cursor = (struct module_cursor *)base;
    const struct sql_table *table = cursor->table;
    if ((size_t)column < table->column_count) {
        cells_give(result, &table->columns[column], table->cell(cursor->inner, (size_t)column),
                   &cursor->scratch);
        return SQLITE_OK;
    }
    cursor->scratch.size = 0;
    table->identify(cursor->inner, &cursor->scratch);
    sqlite3_result_blob(result, cursor->scratch.data, (int)cursor->scratch.size, SQLITE_TRANSIENT);
    return SQLITE_OK;
}

int module_install(sqlite3 *database, struct module_context *context)
{
    static const sqlite3_module module = {
        .xCreate = create_table,
        .xConnect = connect_table,
        .xBestIndex = plan,
        .xDisconnect = release_table,
        .xDestroy = release_table,
        .xOpen = open_cursor,
        .xClose = close_cursor,
        .xFilter = start_pass,
        .xNext = next_row,
        .xEof = has_ended,
        .xColumn = give_cell,
    };
    return sqlite3_create_module(database, MODULE_NAME, &module, context);
}
