/* check.c: joins the drafts of sources, flows, tables and feeds into a pipeline. Statements come in
 * any order, so names are resolved only when all have been read. */
#include <assert.h>
#include <stdlib.h>

#include "base/text.h"
#include "processor/language/grammar.h"
#include "processor/language/names.h"
#include "processor/language/renames.h"
#include "processor/language/spelling.h"
#include "processor/language/wildcard.h"

#define FLOWS_PER_TABLE_MAX 64

/* A table while it gathers its flows. */
struct table_draft {
    struct table *table;
    struct flow *flows;
    const struct flow_draft *first, *last;
};

struct checker {
    struct parser *parser;
    struct map topics;       /* The undeclared sources, by their exact name. */
    struct map topic_names;  /* What those are called, folded. */
    struct map table_drafts; /* By folded name. */
    LIST(struct table_draft *) tables;
    struct wildcard *wildcards;
    bool reads_standard_input;
};

/* Returns `wanted`, with a number if need be, and adds it to `names`. It is not in `avoided`
 * either. Distinct names keep what table_describe prints parsable. */
static const char *claim_name(struct parser *parser, struct map *names, const struct map *avoided,
                              const char *wanted, size_t number)
{
    for (const char *name = wanted;; number++) {
        struct slice key = parser_fold(parser, name);
        if (!map_get(names, key) && !map_get(avoided, key)) {
            map_place(names, key)->value = names;
            return name;
        }
        name = arena_format(parser->arena, "%s_%zu", wanted, number);
    }
}

/* Returns NULL on failure. */
static struct source_draft *find_source(struct checker *checker, struct label name)
{
    struct parser *parser = checker->parser;
    struct source_draft *draft = map_get(&parser->sources, parser_fold(parser, name.text));
    if (draft)
        return draft;
    if (!name_suits_topic(name.text)) {
        PARSER_FAIL(parser, name.at, "pipeline_invalid",
                    "this is not a declared source, and cannot name a topic");
        error_hint(parser->err, "Declare it with CREATE SOURCE. " TOPIC_NAME_RULE);
        return NULL;
    }
    struct map_item *item = map_place(&checker->topics, slice_of(name.text));
    if (!item->value) {
        item->value = draft = arena_zeroed(parser->arena, 1, sizeof *draft);
        draft->source.kind = SOURCE_TOPIC;
        draft->source.location = name.text;
        draft->source.name = claim_name(parser, &checker->topic_names, &parser->sources, name.text,
                                        checker->topics.count);
    }
    return item->value;
}

static bool fail_pattern_needed(struct parser *parser, const struct flow_draft *flow)
{
    PARSER_FAIL(parser, flow->source.at, "pipeline_invalid",
                "INTO * needs a source with a topic_pattern");
    return error_hint(parser->err, "Name the table, or declare the source as in CREATE SOURCE shop "
                                   "WITH (topic_pattern = 'shop\\.public\\.(.*)').");
}

static bool use_source(struct checker *checker, const struct flow_draft *flow,
                       struct source_draft *draft)
{
    struct parser *parser = checker->parser;
    const struct source *source = &draft->source;
    if (source->kind != SOURCE_PATTERN && !flow->table.text)
        return fail_pattern_needed(parser, flow);
    if (source->kind == SOURCE_PATTERN && flow->table.text) {
        PARSER_FAIL(parser, flow->table.at, "pipeline_invalid",
                    "a source with a topic_pattern cannot feed one named table");
        return error_hint(parser->err, "Write INTO * for a table per topic, or give this table one "
                                       "flow for each topic.");
    }
    if (source->kind == SOURCE_PATTERN && draft->read) {
        PARSER_FAIL(parser, flow->source.at, "pipeline_invalid",
                    "two flows INTO * read this source");
        return error_hint(parser->err, "They would make the same tables. Remove one of them.");
    }
    if (source->kind == SOURCE_PATH && strcmp(source->path, "-") == 0) {
        if (checker->reads_standard_input) {
            PARSER_FAIL(parser, flow->source.at, "pipeline_invalid",
                        "two flows read standard input");
            return error_hint(parser->err, "It can be read only once. Save the input to a file, "
                                           "and give its path.");
        }
        checker->reads_standard_input = true;
    }
    draft->read = true;
    feeds_reserve_source(parser->pipeline, source);
    parser->pipeline->reads_files |= source->kind == SOURCE_PATH;
    parser->pipeline->reads_topics |= source->kind != SOURCE_PATH;
    return true;
}

/* A flow without a name is called after its table, as in Databricks, or else after its source. */
static struct flow make_flow(struct parser *parser, const struct flow_draft *draft,
                             const struct source *source)
{
    const char *name = draft->name.text;
    if (!name)
        name = claim_name(parser, &parser->flow_names, &parser->flow_names,
                          draft->table.text ? draft->table.text : source->name, 2);
    return (struct flow){
        .name = name,
        .source = source,
        .fields = draft->fields,
        .field_count = draft->field_count,
        .sequence = draft->sequence,
        .sequence_count = draft->sequence_count,
        .sequence_is_struct = draft->sequence_is_struct,
        .where = draft->where,
        .delete_when = draft->delete_when,
        .truncate_when = draft->truncate_when,
        .columns = draft->columns.pick,
        .ignore_nulls = draft->ignore_nulls_at ? &draft->ignore_nulls.pick : NULL,
        .update_list = draft->update_list_at ? &draft->update_list : NULL,
        .once = draft->once,
        .snapshot = draft->snapshot,
    };
}

static void shape_table(struct parser *parser, struct table *table, const struct flow_draft *flow)
{
    const struct table model = {.scd_type = flow->scd_type,
                                .keys = flow->keys.pick.names,
                                .key_count = flow->keys.pick.count,
                                .tracked = flow->tracked.pick};
    table_take_shape(table, &model, parser->arena);
}

static bool add_wildcard(struct checker *checker, const struct flow_draft *draft,
                         const struct source *source)
{
    struct parser *parser = checker->parser;
    struct flow *flow = arena_alloc(parser->arena, sizeof *flow);
    *flow = make_flow(parser, draft, source);

    const char *cause;
    struct wildcard wildcard = {
        pattern_compile(source->location, PATTERN_NAMES, &cause),
        source->exclude ? pattern_compile(source->exclude, PATTERN_MATCHES, &cause) : NULL,
        {.flows = flow, .flow_count = 1}};
    assert(wildcard.pattern); /* It compiled when its option was read. */
    shape_table(parser, &wildcard.model, draft);
    PARSER_PUSH(parser, checker->wildcards, parser->pipeline->wildcard_count, wildcard);
    parser->pipeline->wildcards = checker->wildcards;
    return check_flow_columns(parser, draft, &wildcard.model);
}

static struct table_draft *find_table(struct checker *checker, const struct flow_draft *flow)
{
    struct parser *parser = checker->parser;
    struct slice key = parser_fold(parser, flow->table.text);
    struct table_draft *draft = map_get(&checker->table_drafts, key);
    if (draft)
        return draft;

    draft = arena_zeroed(parser->arena, 1, sizeof *draft);
    map_place(&checker->table_drafts, key)->value = draft;
    LIST_PUSH(checker->tables, draft);
    struct map_item *item = map_place(&parser->pipeline->tables_by_name, key);
    draft->first = flow;
    draft->table = item->value;
    if (!draft->table) {
        item->value = draft->table = arena_zeroed(parser->arena, 1, sizeof *draft->table);
        draft->table->name = flow->table.text;
    }
    shape_table(parser, draft->table, flow);
    return draft;
}

static bool same_keys(const struct pick *a, const struct pick *b)
{
    bool same = a->count == b->count;
    for (size_t i = 0; same && i < a->count; i++)
        same = text_equal_folded(slice_of(a->names[i]), slice_of(b->names[i]));
    return same;
}

static bool same_pick(const struct pick *a, const struct pick *b)
{
    struct buffer left = {0}, right = {0};
    spell_pick(&left, a, SPELLING_CANONICAL);
    spell_pick(&right, b, SPELLING_CANONICAL);
    bool same = slice_equal(buffer_slice(&left), buffer_slice(&right));
    buffer_free(&left);
    buffer_free(&right);
    return same;
}

/* Returns the clause on which two flows into one table differ, or NULL. */
static const char *find_disagreement(const struct flow_draft *a, const struct flow_draft *b)
{
    if (!same_keys(&a->keys.pick, &b->keys.pick))
        return "KEYS";
    if (a->scd_type != b->scd_type)
        return "STORED AS SCD TYPE";
    return same_pick(&a->tracked.pick, &b->tracked.pick) ? NULL : "TRACK HISTORY ON";
}

static bool add_to_table(struct checker *checker, const struct flow_draft *flow,
                         const struct source *source)
{
    struct parser *parser = checker->parser;
    struct table_draft *draft = find_table(checker, flow);
    struct table *table = draft->table;
    const char *clause = find_disagreement(draft->first, flow);
    if (clause) {
        PARSER_FAIL(parser, flow->table.at, "pipeline_invalid",
                    "the flows into table \"%s\" disagree on %s", table->name, clause);
        return error_hint(parser->err, "Give this flow the same %s as the one on line %u.", clause,
                          draft->first->at->line);
    }
    if (table->flow_count &&
        (source->load == LOAD_OVERWRITE || table->flows[0].source->load == LOAD_OVERWRITE)) {
        PARSER_FAIL(parser, flow->table.at, "pipeline_invalid",
                    "table \"%s\" has a flow with load = 'overwrite', which cannot share it",
                    table->name);
        return error_hint(parser->err,
                          "It would remove the other flow's rows. Use load = 'image'.");
    }
    if (!check_flow_columns(parser, flow, table))
        return false;
    if (table->flow_count == FLOWS_PER_TABLE_MAX) {
        PARSER_FAIL(parser, flow->table.at, "pipeline_invalid",
                    "table \"%s\" is above the limit of %d flows", table->name,
                    FLOWS_PER_TABLE_MAX);
        return error_hint(parser->err, "Merge some of its sources upstream.");
    }
    PARSER_PUSH(parser, draft->flows, table->flow_count, make_flow(parser, flow, source));
    table->flows = draft->flows;
    draft->last = flow;
    return true;
}

static bool add_flow(struct checker *checker, struct flow_draft *flow)
{
    struct source_draft *source = find_source(checker, flow->source);
    if (!source || !snapshot_complete(checker->parser, flow, source) ||
        !use_source(checker, flow, source))
        return false;
    if (flow->table.text)
        return add_to_table(checker, flow, &source->source);
    return add_wildcard(checker, flow, &source->source);
}

static bool check_feed_table(struct checker *checker, const struct feed_draft *draft)
{
    struct parser *parser = checker->parser;
    const char *name = draft->rule.table;
    if (!name || map_get(&checker->table_drafts, parser_fold(parser, name)))
        return true;
    if (feed_rule_loops(parser->pipeline, &draft->rule, parser->arena)) {
        PARSER_FAIL(parser, draft->location_at, "pipeline_invalid",
                    "feed \"%s\" writes to the topic that table \"%s\" reads", draft->rule.name,
                    name);
        return error_hint(parser->err, "Give the feed another topic.");
    }
    if (checker->wildcards) {
        parser_notice(parser, draft->table_at,
                      arena_format(parser->arena,
                                   "feed \"%s\" waits for a flow INTO * to make table \"%s\"",
                                   draft->rule.name, name));
        return true;
    }
    const char **names = arena_zeroed(parser->arena, checker->tables.count, sizeof *names);
    for (size_t i = 0; i < checker->tables.count; i++)
        names[i] = checker->tables.items[i]->table->name;
    const char *nearest = text_nearest(slice_of(name), names, checker->tables.count);
    PARSER_FAIL(parser, draft->table_at, "pipeline_invalid", "no flow fills table \"%s\"", name);
    if (nearest)
        return error_hint(parser->err, "Did you mean %s?", nearest);
    return error_hint(parser->err, "Name a table that a flow goes INTO, or write FROM *.");
}

static bool attach_feeds(struct parser *parser, struct table *table)
{
    struct pipeline *pipeline = parser->pipeline;
    const struct feed_rule *rule;
    struct error fault;
    if (!feeds_attach(pipeline, table, false, parser->arena, &rule, &fault)) {
        const struct feed_draft *draft = parser->feed_drafts.items[rule - pipeline->feed_rules];
        PARSER_FAIL(parser, draft->location_at ? draft->location_at : draft->at, "pipeline_invalid",
                    "%s", fault.message);
        return error_hint(parser->err, "%s", fault.hint);
    }
    for (size_t i = 0; table->name && i < pipeline->feed_rule_count; i++)
        if (feed_rule_covers(&pipeline->feed_rules[i], table->name))
            feeds_reserve(pipeline, &pipeline->feed_rules[i], table->name);
    return true;
}

static bool add_feeds(struct checker *checker)
{
    struct parser *parser = checker->parser;
    struct pipeline *pipeline = parser->pipeline;
    struct feed_rule *rules = arena_zeroed(parser->arena, parser->feed_drafts.count, sizeof *rules);
    pipeline->feed_rules = rules;
    pipeline->feed_rule_count = parser->feed_drafts.count;
    for (size_t i = 0; i < pipeline->feed_rule_count; i++) {
        rules[i] = parser->feed_drafts.items[i]->rule;
        if (!check_feed_table(checker, parser->feed_drafts.items[i]))
            return false;
    }
    for (size_t i = 0; i < checker->tables.count; i++)
        if (!attach_feeds(parser, checker->tables.items[i]->table))
            return false;
    for (size_t i = 0; i < pipeline->wildcard_count; i++)
        if (!attach_feeds(parser, &checker->wildcards[i].model))
            return false;

    /* A feed that waits for its table holds its topic already. */
    for (size_t i = 0; i < pipeline->feed_rule_count; i++)
        if (rules[i].table && !map_get(&checker->table_drafts, parser_fold(parser, rules[i].table)))
            feeds_reserve(pipeline, &rules[i], rules[i].table);
    return true;
}

static void notice_sharing(struct parser *parser, const struct table_draft *draft)
{
    const struct table *table = draft->table;
    struct buffer text = {0};
    buffer_format(&text, "table \"%s\" is shared by %zu flows (", table->name, table->flow_count);
    for (size_t i = 0; i < table->flow_count; i++)
        buffer_format(&text, "%s%s", i ? ", " : "", table->flows[i].name);
    buffer_format(&text, "); at equal stamps, the later flow wins");
    parser_notice(parser, draft->last->at, buffer_text(&text));
    buffer_free(&text);
}

static void publish_tables(struct checker *checker)
{
    struct parser *parser = checker->parser;
    struct table *tables = arena_zeroed(parser->arena, checker->tables.count, sizeof *tables);
    for (size_t i = 0; i < checker->tables.count; i++) {
        tables[i] = *checker->tables.items[i]->table;
        renames_apply(&tables[i], parser->arena);
        if (tables[i].flow_count > 1)
            notice_sharing(parser, checker->tables.items[i]);
    }
    parser->pipeline->tables = tables;
    parser->pipeline->table_count = checker->tables.count;
}

static void notice_unused(struct checker *checker)
{
    struct parser *parser = checker->parser;
    for (size_t i = 0; i < parser->source_drafts.count; i++) {
        const struct source_draft *draft = parser->source_drafts.items[i];
        if (!draft->read)
            parser_notice(
                parser, draft->at,
                arena_format(parser->arena, "no flow reads source \"%s\"", draft->source.name));
    }
    const char *unless = checker->wildcards ? ", unless a flow INTO * finds a topic for it" : "";
    for (size_t i = 0; i < parser->table_declarations.count; i++) {
        const struct table_declaration *declaration = parser->table_declarations.items[i];
        struct label name = {declaration->table->name, declaration->at};
        if (!map_get(&checker->table_drafts, parser_fold(parser, name.text)))
            parser_notice(
                parser, name.at,
                arena_format(parser->arena, "table \"%s\" has no flow%s", name.text, unless));
    }
}

bool check_pipeline(struct parser *parser)
{
    if (parser->flow_drafts.count == 0) {
        PARSER_FAIL(parser, parser->next, "pipeline_invalid", "the pipeline has no flow");
        return error_hint(parser->err, "Add one, as in CREATE FLOW f AS AUTO CDC INTO orders FROM "
                                       "STREAM(shop.public.orders);");
    }
    struct checker checker = {.parser = parser};
    bool checked = true;
    for (size_t i = 0; checked && i < parser->table_declarations.count; i++)
        checked = check_table_columns(parser, parser->table_declarations.items[i]);
    for (size_t i = 0; checked && i < parser->flow_drafts.count; i++)
        checked = add_flow(&checker, parser->flow_drafts.items[i]);
    checked = checked && alter_tables(parser) && add_feeds(&checker);
    if (checked) {
        publish_tables(&checker);
        notice_unused(&checker);
    }
    for (size_t i = 0; checked && i < parser->pipeline->table_count; i++)
        checked = alter_check_keys(parser, &parser->pipeline->tables[i]);
    map_free(&checker.topics);
    map_free(&checker.topic_names);
    map_free(&checker.table_drafts);
    free(checker.tables.items);
    return checked;
}
