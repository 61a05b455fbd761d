/* check_columns.c: whether the columns that a flow or a declaration names can be stored. */
#include "base/text.h"
#include "processor/language/grammar.h"
#include "processor/language/spelling.h"

static bool check_not_ours(struct parser *parser, const struct pick_draft *list,
                           const struct table *table)
{
    for (size_t i = 0; list->pick.kind == PICK_ONLY && i < list->pick.count; i++) {
        if (table_writes_column(table, slice_of(list->pick.names[i]))) {
            PARSER_FAIL(parser, list->places[i], "pipeline_invalid",
                        "column \"%s\" has a name that Tideline writes", list->pick.names[i]);
            return error_hint(parser->err, "Leave it out, or rename it upstream.");
        }
    }
    return true;
}

static bool check_stored(struct parser *parser, const struct flow_draft *flow,
                         const struct pick_draft *list, const char *noun)
{
    for (size_t i = 0; list->pick.kind == PICK_ONLY && i < list->pick.count; i++) {
        const char *name = list->pick.names[i];
        if (pick_includes(&flow->columns.pick, slice_of(name)))
            continue;
        PARSER_FAIL(parser, list->places[i], "pipeline_invalid", "COLUMNS drops the %s \"%s\"",
                    noun, name);
        if (flow->columns.pick.kind == PICK_EXCEPT)
            return error_hint(parser->err, "It must be stored: take it out of the EXCEPT list.");
        const char *nearest =
            text_nearest(slice_of(name), flow->columns.pick.names, flow->columns.pick.count);
        if (nearest)
            return error_hint(parser->err, "Did you mean %s? If not, add it to COLUMNS.", nearest);
        return error_hint(parser->err, "It must be stored: add it to COLUMNS.");
    }
    return true;
}

/* Only keys, metadata and declared columns are stored unless new_columns is 'add'. */
static bool check_declared(struct parser *parser, const struct flow_draft *flow,
                           const struct pick_draft *list, const struct table *table)
{
    if (table->new_columns == NEW_COLUMNS_ADD || list->pick.kind != PICK_ONLY)
        return true;
    for (size_t i = 0; i < list->pick.count; i++) {
        size_t at = 0;
        while (at < table->declared_count &&
               !text_equal_folded(table->declared[at].name, slice_of(list->pick.names[i])))
            at++;
        bool is_key = flow->keys.pick.kind == PICK_ONLY &&
                      pick_includes(&flow->keys.pick, slice_of(list->pick.names[i]));
        if (at < table->declared_count || is_key || list->pick.names[i][0] == '_')
            continue;
        PARSER_FAIL(parser, list->places[i], "pipeline_invalid",
                    "table \"%s\" does not declare column \"%s\"", table->name,
                    list->pick.names[i]);
        return error_hint(
            parser->err,
            "With new_columns = '%s' it cannot be stored: add it to the table's columns.",
            spelling_new_columns[table->new_columns]);
    }
    return true;
}

bool check_flow_columns(struct parser *parser, const struct flow_draft *flow,
                        const struct table *table)
{
    if (flow->ignore_nulls_at && flow->update_list_at) {
        PARSER_FAIL(parser, MAX(flow->ignore_nulls_at, flow->update_list_at), "pipeline_invalid",
                    "COLUMNS TO UPDATE cannot go with IGNORE NULL UPDATES");
        return error_hint(parser->err, "Each says which columns a change leaves alone. Keep one.");
    }
    if (flow->tracked_at && flow->scd_type != 2) {
        PARSER_FAIL(parser, flow->tracked_at, "pipeline_invalid",
                    "TRACK HISTORY needs SCD type 2, but this flow has type 1");
        return error_hint(parser->err, "Write STORED AS SCD TYPE 2, or remove TRACK HISTORY ON.");
    }
    return check_not_ours(parser, &flow->keys, table) &&
           check_not_ours(parser, &flow->columns, table) &&
           check_stored(parser, flow, &flow->keys, "key") &&
           check_stored(parser, flow, &flow->tracked, "tracked column") &&
           check_stored(parser, flow, &flow->ignore_nulls, "column") &&
           check_declared(parser, flow, &flow->columns, table) &&
           check_declared(parser, flow, &flow->tracked, table);
}

bool check_table_columns(struct parser *parser, const struct table_declaration *declaration)
{
    const struct table *table = declaration->table, plainest = {.scd_type = 1};
    const struct table fullest = {
        .scd_type = 2, .deletes = table->deletes, .surrogate_key = table->surrogate_key};
    size_t own_count = 0;
    for (size_t i = 0; i < table->declared_count; i++) {
        struct typed_column column = table->declared[i];
        own_count += !table_writes_column(&fullest, column.name);
        if (table_writes_column(&plainest, column.name)) {
            PARSER_FAIL(parser, declaration->places[i], "pipeline_invalid",
                        "column \"%s\" has a name that Tideline writes", column.name.data);
            return error_hint(parser->err, "Leave it out, or rename it upstream.");
        }
        if (table->surrogate_key &&
            text_equal_folded(column.name, slice_of(table->surrogate_key)) &&
            !type_equal(column.type, (struct type){TYPE_INTEGER, 64, 0})) {
            PARSER_FAIL(parser, declaration->places[i], "pipeline_invalid",
                        "the surrogate key \"%s\" is a BIGINT", column.name.data);
            return error_hint(parser->err, "Declare it so, or leave it out. If the source has such "
                                           "a column, give the surrogate key another name.");
        }
    }
    if (table->new_columns == NEW_COLUMNS_ADD || own_count)
        return true;
    PARSER_FAIL(parser, declaration->new_columns_at, "pipeline_invalid",
                "new_columns = '%s' needs the table's columns",
                spelling_new_columns[table->new_columns]);
    return error_hint(parser->err,
                      "List them, as in CREATE STREAMING TABLE t (id BIGINT, name STRING).");
}
