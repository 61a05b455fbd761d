/* alter.c: ALTER TABLE, which tells a table what became of its source's columns. */
#include "base/text.h"
#include "processor/language/grammar.h"
#include "processor/language/renames.h"

/* Each name in a Kafka key is compared with all of them. */
#define ALTERATIONS_MAX 1024

bool alter_read(struct parser *parser, struct label table)
{
    struct alteration *draft = arena_zeroed(parser->arena, 1, sizeof *draft);
    draft->table = table;
    if (parser->alterations.count == ALTERATIONS_MAX) {
        PARSER_FAIL(parser, table.at, "pipeline_invalid",
                    "this is above the limit of %d ALTER TABLE statements", ALTERATIONS_MAX);
        return error_hint(parser->err, "Remove the renames whose old names no record has now.");
    }
    LIST_PUSH(parser->alterations, draft);
    if (parser_accept(parser, "ALTER COLUMN"))
        return parser_read_identifier(parser, &draft->column) &&
               parser_expect(parser, "SET OPTIONAL");
    return parser_expect(parser, "RENAME COLUMN") &&
           parser_read_identifier(parser, &draft->column) && parser_expect(parser, "TO") &&
           parser_read_identifier(parser, &draft->new_name);
}

static bool was_renamed(const struct table *table, struct label name)
{
    return renames_resolve(table, slice_of(name.text)).data != name.text;
}

static bool check_rename(struct parser *parser, const struct table *table,
                         const struct alteration *draft)
{
    const struct label both[] = {draft->column, draft->new_name};
    for (const struct label *name = both; name < both + ARRAY_COUNT(both); name++) {
        if (table_writes_column(table, slice_of(name->text))) {
            PARSER_FAIL(parser, name->at, "pipeline_invalid",
                        "column \"%s\" has a name that Tideline writes", name->text);
            return error_hint(parser->err, "Rename another column, or choose another name.");
        }
        if (was_renamed(table, *name)) {
            PARSER_FAIL(parser, name->at, "pipeline_invalid",
                        "an earlier statement has renamed column \"%s\"", name->text);
            return error_hint(parser->err, "Write the renames in the order that they happened. To "
                                           "take one back, turn the earlier statement round.");
        }
    }
    if (!text_equal_folded(slice_of(draft->column.text), slice_of(draft->new_name.text)))
        return true;
    PARSER_FAIL(parser, draft->new_name.at, "pipeline_invalid", "the two names are the same");
    return error_hint(parser->err, "Column names ignore case, so remove the statement.");
}

/* Returns NULL on failure. A table that only a pattern makes is declared here. */
static struct table *find_table(struct parser *parser, struct label name)
{
    struct pipeline *pipeline = parser->pipeline;
    struct map_item *item = map_place(&pipeline->tables_by_name, parser_fold(parser, name.text));
    struct table *table = item->value;
    if (table)
        return table;
    if (pipeline->wildcard_count == 0) {
        PARSER_FAIL(parser, name.at, "pipeline_invalid", "no flow fills table \"%s\"", name.text);
        error_hint(parser->err, "Name a table that a flow goes INTO.");
        return NULL;
    }
    item->value = table = arena_zeroed(parser->arena, 1, sizeof *table);
    table->name = name.text;
    return table;
}

bool alter_check_keys(struct parser *parser, const struct table *table)
{
    for (size_t i = 0; table->renames.count && i < table->key_count * table->flow_count; i++) {
        const char *key = table->keys[i % table->key_count];
        if (pick_includes(&table->flows[i / table->key_count].columns, slice_of(key)))
            continue;
        PARSER_FAIL(parser, parser->alterations.items[0]->table.at, "pipeline_invalid",
                    "after its renames, table \"%s\" has the key \"%s\" in an EXCEPT list",
                    table->name, key);
        return error_hint(parser->err, "A key must be stored: take all its names out of the list.");
    }
    return true;
}

bool alter_tables(struct parser *parser)
{
    for (size_t i = 0; i < parser->alterations.count; i++) {
        const struct alteration *draft = parser->alterations.items[i];
        struct table *table = find_table(parser, draft->table);
        if (!table || (draft->new_name.text && !check_rename(parser, table, draft)))
            return false;
        table->optional.kind = PICK_ONLY;
        if (draft->new_name.text)
            PARSER_PUSH(parser, table->renames.items, table->renames.count,
                        (struct rename){draft->column.text, draft->new_name.text});
        else
            PARSER_PUSH(parser, table->optional.names, table->optional.count, draft->column.text);
    }
    return true;
}
