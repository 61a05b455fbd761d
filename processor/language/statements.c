#include "processor/language/grammar.h"
#include "processor/language/names.h"

/* Databricks calls a pipeline's own tables LIVE.name. A longer name, such as the topic
 * live.public.orders, is not one of those. */
static bool read_relation(struct parser *parser, const char *what, struct label *label)
{
    bool live = parser_at(parser, "LIVE .");
    if (!parser_read_name(parser, what, label))
        return false;
    if (live && label->text[strlen("LIVE")] == '.' && !strchr(label->text + strlen("LIVE."), '.'))
        label->text += strlen("LIVE.");
    return true;
}

static bool read_table_name(struct parser *parser, struct label *name)
{
    if (!read_relation(parser, "a table", name))
        return false;
    if (name_suits_table(name->text))
        return true;
    PARSER_FAIL(parser, name->at, "pipeline_invalid", "\"%s\" cannot name a table",
                parser_shown(parser, name->at));
    return error_hint(parser->err, TABLE_NAME_RULE);
}

static bool read_source(struct parser *parser)
{
    struct label name;
    struct source_draft *draft = arena_zeroed(parser->arena, 1, sizeof *draft);
    if (!read_relation(parser, "the source's name", &name) ||
        !parser_define(parser, &parser->sources, "source", name, draft))
        return false;
    draft->source.name = name.text;
    draft->at = name.at;
    LIST_PUSH(parser->source_drafts, draft);
    return parser_expect(parser, "WITH") && options_read_source(parser, draft);
}

static struct flow_draft *start_flow(struct parser *parser, const struct token *at)
{
    struct flow_draft *flow = arena_zeroed(parser->arena, 1, sizeof *flow);
    flow->at = at;
    LIST_PUSH(parser->flow_drafts, flow);
    return flow;
}

/* Everything from FROM on. */
static bool read_flow_body(struct parser *parser, struct flow_draft *flow)
{
    flow->snapshot = parser_accept(parser, "FROM SNAPSHOT");
    if (!flow->snapshot && !parser_expect(parser, "FROM STREAM"))
        return false;
    bool enclosed = parser_accept(parser, "(");
    return read_relation(parser, "a source or topic", &flow->source) &&
           (!enclosed || parser_expect(parser, ")")) && clauses_read(parser, flow);
}

/* Everything after AUTO CDC or APPLY CHANGES. */
static bool read_flow_into(struct parser *parser, struct flow_draft *flow)
{
    flow->once = parser_accept(parser, "ONCE");
    if (!parser_expect(parser, "INTO"))
        return false;
    flow->table.at = parser->next;
    return (parser_accept(parser, "*") || read_table_name(parser, &flow->table)) &&
           read_flow_body(parser, flow);
}

static bool read_unnamed_flow(struct parser *parser)
{
    return read_flow_into(parser, start_flow(parser, parser->next));
}

static bool read_comment(struct parser *parser)
{
    return parser_expect_kind(parser, TOKEN_STRING, "a string") != NULL;
}

static bool read_named_flow(struct parser *parser)
{
    struct flow_draft *flow = start_flow(parser, parser->next);
    return parser_read_name(parser, "the flow's name", &flow->name) &&
           parser_define(parser, &parser->flow_names, "flow", flow->name, flow) &&
           (!parser_accept(parser, "COMMENT") || read_comment(parser)) &&
           (parser_accept(parser, "AS APPLY CHANGES") || parser_expect(parser, "AS AUTO CDC")) &&
           read_flow_into(parser, flow);
}

static bool read_table_clauses(struct parser *parser, struct table_declaration *declaration)
{
    bool has_comment = false, has_properties = false;
    for (;;) {
        const struct token *at = parser->next;
        bool is_comment = parser_accept(parser, "COMMENT");
        if (!is_comment && !parser_accept(parser, "TBLPROPERTIES"))
            return true;
        bool *given = is_comment ? &has_comment : &has_properties;
        if (*given) {
            PARSER_FAIL(parser, at, "pipeline_duplicate", "%s is given twice",
                        is_comment ? "COMMENT" : "TBLPROPERTIES");
            return error_hint(parser->err, "Merge the two, or remove one.");
        }
        *given = true;
        if (!(is_comment ? read_comment(parser) : options_read_table(parser, declaration)))
            return false;
    }
}

static bool read_table(struct parser *parser)
{
    struct label name;
    struct table *table = arena_zeroed(parser->arena, 1, sizeof *table);
    if (!read_table_name(parser, &name) ||
        !parser_define(parser, &parser->pipeline->tables_by_name, "table", name, table))
        return false;
    table->name = name.text;
    struct table_declaration *declaration = arena_alloc(parser->arena, sizeof *declaration);
    *declaration = (struct table_declaration){.table = table, .at = name.at};
    LIST_PUSH(parser->table_declarations, declaration);

    if ((parser_accept(parser, "(") && !declaration_read_columns(parser, declaration)) ||
        !read_table_clauses(parser, declaration) ||
        !parser_refuse(parser, "AS SELECT", "Fill the table with a flow: AUTO CDC INTO."))
        return false;
    if (!parser_accept(parser, "FLOW AUTO CDC"))
        return true;
    struct flow_draft *flow = start_flow(parser, name.at);
    flow->table = name;
    flow->once = parser_accept(parser, "ONCE");
    return read_flow_body(parser, flow);
}

static bool read_feed(struct parser *parser)
{
    struct label name, table = {0};
    struct feed_draft *draft = arena_zeroed(parser->arena, 1, sizeof *draft);
    if (!parser_read_name(parser, "the feed's name", &name) ||
        !parser_define(parser, &parser->feed_names, "feed", name, draft) ||
        !parser_expect(parser, "FROM"))
        return false;
    if (parser->feed_drafts.count == FEED_RULES_MAX) {
        PARSER_FAIL(parser, name.at, "pipeline_invalid", "this is above the limit of %d feeds",
                    FEED_RULES_MAX);
        return error_hint(parser->err, "One feed FROM * can stand for many.");
    }
    draft->at = name.at;
    draft->table_at = parser->next;
    if (!parser_accept(parser, "*") && !read_table_name(parser, &table))
        return false;
    draft->rule = (struct feed_rule){.name = name.text, .table = table.text};
    LIST_PUSH(parser->feed_drafts, draft);
    return !parser_accept(parser, "WITH") || options_read_feed(parser, draft);
}

static bool read_alteration(struct parser *parser)
{
    struct label name;
    return read_table_name(parser, &name) && alter_read(parser, name);
}

static const struct statement {
    const char *phrase;
    bool (*read)(struct parser *parser);
} statements[] = {
    {"CREATE SOURCE", .read = read_source},
    {"CREATE FLOW", .read = read_named_flow},
    {"CREATE STREAMING TABLE", .read = read_table},
    {"CREATE OR REFRESH STREAMING TABLE", .read = read_table},
    {"APPLY CHANGES", .read = read_unnamed_flow},
    {"AUTO CDC", .read = read_unnamed_flow},
    {"CREATE STREAMING LIVE TABLE", .read = read_table},
    {"CREATE OR REFRESH STREAMING LIVE TABLE", .read = read_table},
    {"CREATE FEED", .read = read_feed},
    {"ALTER TABLE", .read = read_alteration},
};

static bool read_statement(struct parser *parser)
{
    for (size_t i = 0; i < ARRAY_COUNT(statements); i++)
        if (parser_accept(parser, statements[i].phrase))
            return statements[i].read(parser);
    return parser_unexpected(parser, NULL);
}

bool statements_read(struct parser *parser)
{
    while (parser->next->kind != TOKEN_END) {
        if (!parser_at(parser, ";") && !read_statement(parser))
            return false;
        if (parser->next->kind != TOKEN_END && !parser_expect(parser, ";"))
            return false;
    }
    return true;
}
