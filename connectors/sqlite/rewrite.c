/* rewrite.c: the clauses of a SELECT. */
#include "connectors/sqlite/rewrite.h"

#include "connectors/sqlite/collations.h"
#include "connectors/sqlite/rewriter.h"

#define COMPOUND_WORDS "union intersect except"
#define CLAUSE_WORDS "from where group having order limit ) " COMPOUND_WORDS
#define JOIN_WORDS ", join left right full inner cross natural on using"

#define COLLATE_IS_LOST                                                                            \
    "COLLATE on a result column does not carry over: write it where the column is compared or "    \
    "sorted"

static bool at_window_clause(const struct rewriter *rewriter)
{
    return next_is(rewriter, "window") && sql_token_is(peek(rewriter, 2), "as");
}

static bool at_clause_end(const struct rewriter *rewriter)
{
    return peek(rewriter, 0)->kind == SQL_END || next_is(rewriter, CLAUSE_WORDS) ||
           at_window_clause(rewriter);
}

static void skip_past_word(struct rewriter *rewriter, const char *word)
{
    while (!next_is(rewriter, word) && peek(rewriter, 0)->kind != SQL_END)
        advance(rewriter);
    expect_word(rewriter, word);
}

/* An expression's column is named by its text, which is about to change. */
static void keep_name(struct rewriter *rewriter, const struct sql_operand *column)
{
    struct slice last = rewriter->tokens.items[column->last].text;
    const char *start = rewriter->tokens.items[column->first].text.data;
    char *alias = sqlite3_mprintf(" AS \"%.*w\"", (int)(last.data + last.size - start), start);
    if (alias)
        operand_wrap(rewriter, column, "", arena_text(&rewriter->tokens.arena, slice_of(alias)));
    sqlite3_free(alias);
}

static bool accept_star(struct rewriter *rewriter)
{
    if (sql_token_is(peek(rewriter, 1), ".") && sql_token_is(peek(rewriter, 2), "*"))
        rewriter->at += 2;
    return accept_word(rewriter, "*");
}

static void parse_result(struct rewriter *rewriter, bool groups)
{
    if (accept_star(rewriter)) {
        rewriter->columns_group |= groups;
        return;
    }
    struct sql_operand column = rewrite_expression(rewriter);
    if (column.variant && *column.variant) {
        rewriter->has_collated_result = true;
        if (rewriter->select_depth > 1)
            refuse_query(rewriter, COLLATE_IS_LOST);
    }
    if (!column.is_column || column.variant || groups)
        operand_collate(rewriter, &column, groups ? COLLATION_GROUP : COLLATION_COLUMN);
    if (accept_word(rewriter, "as") || !(next_is(rewriter, ",") || at_clause_end(rewriter)))
        advance(rewriter);
    else if (!column.is_column && rewriter->select_depth > 1 && !rewriter->refusal)
        keep_name(rewriter, &column);
}

static void parse_table_function(struct rewriter *rewriter)
{
    struct sql_token *written = peek(rewriter, 0);
    struct slice name = sql_token_name(written);
    written->replacement = arena_format(&rewriter->tokens.arena, "tl_%.*s", SLICE_ARGS(name));
    advance(rewriter);
    if (accept_word(rewriter, "(")) {
        for (struct sql_operand *item = rewrite_list(rewriter); item; item = item->next)
            operand_tag(rewriter, item);
        expect_word(rewriter, ")");
    }
    if (at_clause_end(rewriter) || next_is(rewriter, JOIN_WORDS))
        sql_tokens_wrap(&rewriter->tokens, rewriter->at - 1, rewriter->at - 1, "",
                        arena_format(&rewriter->tokens.arena, " AS %.*s", SLICE_ARGS(name)));
}

static void parse_tables(struct rewriter *rewriter)
{
    for (bool at_table = true; !at_clause_end(rewriter);) {
        struct sql_token name = {SQL_WORD, .text = sql_token_name(peek(rewriter, 0))};
        bool is_function = at_table && sql_token_is(&name, "json_each json_tree");
        at_table = next_is(rewriter, ", join .");
        if (is_function) {
            parse_table_function(rewriter);
        } else if (accept_word(rewriter, "on")) {
            rewrite_condition(rewriter);
        } else if (accept_word(rewriter, "using")) {
            skip_past_word(rewriter, ")");
        } else if (accept_word(rewriter, "(")) {
            if (next_is(rewriter, SELECT_WORDS))
                rewrite_select(rewriter);
            else
                parse_tables(rewriter);
            expect_word(rewriter, ")");
        } else {
            advance(rewriter);
        }
    }
}

/* A term of GROUP BY or ORDER BY, where a whole number stands for a result column. */
static void parse_term(struct rewriter *rewriter, const char *collation)
{
    struct sql_operand term = rewrite_expression(rewriter);
    const struct sql_token *literal = &rewriter->tokens.items[term.literal];
    if (term.form == FORM_LITERAL && literal->kind == SQL_NUMBER)
        term.form = FORM_TAGGED;
    if (rewriter->has_collated_result && rewriter->select_depth == 1 && !term.variant)
        refuse_query(rewriter, COLLATE_IS_LOST);
    /* Or it would not be known as the name of a result column. */
    term.is_column = false;
    operand_collate(rewriter, &term, collation);
}

static void skip_direction(struct rewriter *rewriter)
{
    accept_word(rewriter, "asc desc");
    if (accept_word(rewriter, "nulls"))
        advance(rewriter);
}

/* Returns whether it is a RANGE with an offset. */
static bool parse_frame(struct rewriter *rewriter)
{
    bool is_range = next_is(rewriter, "range"), has_offset = false;
    if (!accept_word(rewriter, "range rows groups"))
        return false;
    accept_word(rewriter, "between");
    do {
        if (!accept_word(rewriter, "unbounded current")) {
            rewrite_native(rewriter);
            has_offset = true;
        }
        expect_word(rewriter, "preceding following row");
    } while (accept_word(rewriter, "and"));
    return is_range && has_offset;
}

void rewrite_window(struct rewriter *rewriter)
{
    expect_word(rewriter, "(");
    if (!next_is(rewriter, "partition order range rows groups )"))
        advance(rewriter);
    if (accept_word(rewriter, "partition") && accept_word(rewriter, "by"))
        for (struct sql_operand *item = rewrite_list(rewriter); item; item = item->next)
            operand_collate(rewriter, item, COLLATION_GROUP);
    struct sql_operand last = {0};
    bool is_ordered = accept_word(rewriter, "order") && accept_word(rewriter, "by");
    for (bool more = is_ordered; more;) {
        last = rewrite_expression(rewriter);
        skip_direction(rewriter);
        more = accept_word(rewriter, ",");
        if (more)
            operand_collate(rewriter, &last, COLLATION_SORT);
    }
    bool has_offset = parse_frame(rewriter);
    if (has_offset && !is_ordered)
        refuse_query(rewriter, "a RANGE with an offset needs the ORDER BY in its own window");
    if (is_ordered && !has_offset)
        operand_collate(rewriter, &last, COLLATION_SORT);
    if (is_ordered && has_offset) {
        operand_tag(rewriter, &last);
        operand_untag(rewriter, &last, "tl_range(");
    }
    skip_past_word(rewriter, ")");
}

static void parse_values(struct rewriter *rewriter)
{
    do {
        expect_word(rewriter, "(");
        for (struct sql_operand *item = rewrite_list(rewriter); item; item = item->next)
            operand_collate(rewriter, item, COLLATION_COLUMN);
        expect_word(rewriter, ")");
    } while (accept_word(rewriter, ","));
}

static void parse_core(struct rewriter *rewriter)
{
    if (accept_word(rewriter, "values")) {
        parse_values(rewriter);
        return;
    }
    expect_word(rewriter, "select");
    /* A subquery's column keeps its collation in a join with USING, which must be tl_column. */
    bool groups = next_is(rewriter, "distinct") && rewriter->select_depth == 1;
    rewriter->columns_group |= next_is(rewriter, "distinct") && !groups;
    accept_word(rewriter, "distinct all");
    do
        parse_result(rewriter, groups);
    while (accept_word(rewriter, ","));
    if (accept_word(rewriter, "from"))
        parse_tables(rewriter);
    if (accept_word(rewriter, "where"))
        rewrite_condition(rewriter);
    if (accept_word(rewriter, "group"))
        while (accept_word(rewriter, "by ,"))
            parse_term(rewriter, COLLATION_GROUP);
    if (accept_word(rewriter, "having"))
        rewrite_condition(rewriter);
    while (accept_word(rewriter, "window ,")) {
        skip_past_word(rewriter, "as");
        rewrite_window(rewriter);
    }
}

void rewrite_select(struct rewriter *rewriter)
{
    rewriter->select_depth++;
    for (bool more = accept_word(rewriter, "with"); more; more = accept_word(rewriter, ",")) {
        skip_past_word(rewriter, "as");
        skip_past_word(rewriter, "(");
        rewrite_select(rewriter);
        expect_word(rewriter, ")");
    }
    parse_core(rewriter);
    while (accept_word(rewriter, COMPOUND_WORDS)) {
        rewriter->columns_group |= !accept_word(rewriter, "all");
        parse_core(rewriter);
    }
    if (accept_word(rewriter, "order")) {
        while (accept_word(rewriter, "by ,")) {
            parse_term(rewriter, COLLATION_SORT);
            skip_direction(rewriter);
        }
    }
    for (bool more = accept_word(rewriter, "limit"); more; more = accept_word(rewriter, "offset ,"))
        rewrite_native(rewriter);
    rewriter->select_depth--;
}

bool sql_rewrite(struct buffer *out, struct slice query, bool *columns_group, struct error *err)
{
    struct rewriter rewriter = {0};
    sql_tokens_read(&rewriter.tokens, query);
    if (accept_word(&rewriter, "explain") && accept_word(&rewriter, "query"))
        expect_word(&rewriter, "plan");
    rewrite_select(&rewriter);
    if (peek(&rewriter, 0)->kind != SQL_END)
        refuse_query(&rewriter, UNKNOWN_SYNTAX);
    *columns_group = rewriter.columns_group;
    sql_tokens_write(out, &rewriter.tokens);
    sql_tokens_free(&rewriter.tokens);
    if (!rewriter.refusal)
        return true;
    error_set(err, ERROR_USAGE, "sql_invalid", "cannot run the query: %s", rewriter.refusal);
    return error_hint(err, "docs/sql.md says what a query can have.");
}
