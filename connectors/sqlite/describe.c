#include "connectors/sqlite/describe.h"

#include <sqlite3.h>

#include "connectors/sqlite/tokens.h"

const char *sql_type_name(struct type type, struct arena *arena)
{
    static const char *const names[] = {
        [TYPE_BOOLEAN] = "BOOLEAN",
        [TYPE_INTEGER] = "BIGINT",
        [TYPE_FLOAT] = "DOUBLE",
        [TYPE_DECIMAL] = "DECIMAL",
        [TYPE_STRING] = "STRING",
        [TYPE_BYTES] = "BINARY",
        [TYPE_DATE] = "DATE",
        [TYPE_TIME] = "TIME",
        [TYPE_TIMESTAMP] = "TIMESTAMP_NTZ",
        [TYPE_INSTANT] = "TIMESTAMP_LTZ",
        [TYPE_NESTED] = "VARIANT",
    };
    if (type.kind == TYPE_DECIMAL && type.precision && type.scale != SCALE_VARIABLE)
        return arena_format(arena, "DECIMAL(%d,%d)", type.precision, type.scale);
    if (type.precision && type.precision <= 32 && type.kind == TYPE_INTEGER)
        return "INT";
    return type.kind == TYPE_FLOAT && type.precision == 32 ? "FLOAT" : names[type.kind];
}

bool describe_lists_tables(struct slice text)
{
    struct sql_token first = sql_token_take(&text), second = sql_token_take(&text);
    return sql_token_is(&first, "show") && sql_token_is(&second, "tables") && sql_is_blank(text);
}

struct slice describe_subject(struct slice text)
{
    struct sql_token token = sql_token_take(&text);
    if (!sql_token_is(&token, "describe desc"))
        return NO_SLICE;
    struct slice rest = text;
    token = sql_token_take(&rest);
    if (sql_token_is(&token, "table"))
        text = rest;
    rest = text;
    sql_token_take(&rest);
    while (!sql_is_blank(rest)) {
        token = sql_token_take(&rest);
        if (!sql_token_is(&token, "."))
            return NO_SLICE;
        sql_token_take(&rest);
    }
    return text;
}

const char *describe_query(const struct sql_table *table, struct arena *arena)
{
    sqlite3_str *query = sqlite3_str_new(NULL);
    sqlite3_str_appendall(query, "SELECT column1 AS column_name, column2 AS type, "
                                 "nullif(column3, 0) AS key_position FROM (VALUES ");
    const char *comma = "";
    for (size_t i = 0; i < table->column_count; i++) {
        const struct sql_column *column = &table->columns[i];
        size_t key = table->key_count;
        while (key && table->keys[key - 1] != i)
            key--;
        if (column->hidden)
            continue;
        sqlite3_str_appendf(query, "%s(%Q, %Q, %d)", comma, arena_text(arena, column->name),
                            sql_type_name(column->type, arena), (int)key);
        comma = ", ";
    }
    const char *text = arena_format(arena, "%s)", sqlite3_str_value(query));
    sqlite3_free(sqlite3_str_finish(query));
    return text;
}
