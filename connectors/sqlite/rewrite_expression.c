/* rewrite_expression.c: operators, by SQLite's precedence. */
#include "connectors/sqlite/collations.h"
#include "connectors/sqlite/rewriter.h"

/* SQLite's own limit, which it has checked but for parentheses. */
#define DEPTH_MAX 1000

/* One tl_calculate does so many operations, within SQLite's limit on arguments. */
#define CHAIN_MAX 60

enum level {
    LEVEL_NONE,
    LEVEL_OR,
    LEVEL_AND,
    LEVEL_NOT,
    LEVEL_EQUAL,
    LEVEL_LESS,
    LEVEL_BITS,
    LEVEL_SUM,
    LEVEL_PRODUCT,
    LEVEL_JOIN,
    LEVEL_COLLATE,
    LEVEL_UNARY,
};

#define PATTERN_WORDS "like glob regexp match"

static struct sql_operand parse(struct rewriter *rewriter, enum level above);

static enum level next_level(const struct rewriter *rewriter)
{
    static const char *const operators[] = {
        [LEVEL_OR] = "or",
        [LEVEL_AND] = "and",
        [LEVEL_NOT] = "",
        [LEVEL_EQUAL] = ("= == <> != is in between isnull notnull not " PATTERN_WORDS),
        [LEVEL_LESS] = "< <= > >=",
        [LEVEL_BITS] = "& | << >>",
        [LEVEL_SUM] = "+ -",
        [LEVEL_PRODUCT] = "* / %",
        [LEVEL_JOIN] = "|| -> ->>",
        [LEVEL_COLLATE] = "collate",
    };
    for (enum level level = LEVEL_OR; level <= LEVEL_COLLATE; level++)
        if (next_is(rewriter, operators[level]))
            return level;
    return LEVEL_NONE;
}

/* The tokens from `first` up to where the parser is. */
static struct sql_operand since(const struct rewriter *rewriter, size_t first,
                                enum operand_form form)
{
    return (struct sql_operand){form, first, .last = MAX(rewriter->at, first + 1) - 1};
}

static struct sql_operand parse_untagged(struct rewriter *rewriter, enum level above,
                                         const char *call)
{
    struct sql_operand operand = parse(rewriter, above);
    operand_untag(rewriter, &operand, call);
    return operand;
}

static struct sql_operand parse_tagged(struct rewriter *rewriter, enum level above)
{
    struct sql_operand operand = parse(rewriter, above);
    operand_tag(rewriter, &operand);
    return operand;
}

/* A collation that is named on the right counts if the left has none. */
static void inherit_variant(struct sql_operand *left, const struct sql_operand *right)
{
    left->variant = left->variant ? left->variant : right->variant;
    const struct sql_operand *other = right->items;
    for (struct sql_operand *item = left->items; item && other;
         item = item->next, other = other->next)
        inherit_variant(item, other);
}

static struct sql_operand parse_case(struct rewriter *rewriter)
{
    size_t first = rewriter->at++;
    bool has_subject = !next_is(rewriter, "when");
    struct sql_operand subject = has_subject ? rewrite_tagged(rewriter) : (struct sql_operand){0};
    while (accept_word(rewriter, "when")) {
        struct sql_operand test =
            has_subject ? rewrite_tagged(rewriter) : rewrite_condition(rewriter);
        inherit_variant(&subject, &test);
        expect_word(rewriter, "then");
        rewrite_tagged(rewriter);
    }
    if (accept_word(rewriter, "else"))
        rewrite_tagged(rewriter);
    expect_word(rewriter, "end");
    if (has_subject)
        operand_collate(rewriter, &subject, COLLATION_EQUAL);
    return since(rewriter, first, FORM_TAGGED);
}

static struct sql_operand parse_parentheses(struct rewriter *rewriter)
{
    size_t first = rewriter->at++;
    struct sql_operand inner = {.form = FORM_TAGGED};
    if (next_is(rewriter, SELECT_WORDS)) {
        rewrite_select(rewriter);
    } else {
        struct sql_operand *items = rewrite_list(rewriter);
        inner = items && !items->next ? *items : (struct sql_operand){FORM_ROW, .items = items};
        for (; inner.form == FORM_ROW && items; items = items->next)
            operand_tag(rewriter, items);
    }
    expect_word(rewriter, ")");
    inner.first = first;
    inner.last = since(rewriter, first, inner.form).last;
    return inner;
}

static struct sql_operand parse_unary(struct rewriter *rewriter)
{
    size_t first = rewriter->at++;
    struct sql_token *sign = &rewriter->tokens.items[first];
    if (sql_token_is(sign, "not ~")) {
        if (sql_token_is(sign, "~"))
            parse_untagged(rewriter, LEVEL_UNARY, "tl_native(");
        else
            parse_untagged(rewriter, LEVEL_NOT, "tl_truth(");
        return since(rewriter, first, FORM_NATIVE);
    }
    struct sql_operand operand = parse(rewriter, LEVEL_UNARY);
    if (sql_token_is(sign, "+")) {
        operand.first = first;
        operand.is_column = false;
        return operand;
    }
    operand_tag(rewriter, &operand);
    operand = since(rewriter, first, FORM_TAGGED);
    sign->replacement = arena_format(&rewriter->tokens.arena, "tl_tag(0), %d,", '-');
    operand_wrap(rewriter, &operand, "tl_calculate(", ")");
    return operand;
}

static struct sql_operand parse_primary(struct rewriter *rewriter)
{
    size_t first = rewriter->at;
    const struct sql_token *token = peek(rewriter, 0);
    bool is_qualified = sql_token_is(peek(rewriter, 1), ".");
    if (next_is(rewriter, "("))
        return parse_parentheses(rewriter);
    if (next_is(rewriter, "not ~ + -"))
        return parse_unary(rewriter);
    if (next_is(rewriter, "case"))
        return parse_case(rewriter);
    if (accept_word(rewriter, "exists")) {
        parse_primary(rewriter);
        return since(rewriter, first, FORM_NATIVE);
    }
    if (token->kind == SQL_END || token->kind == SQL_SIGN) {
        refuse_query(rewriter, UNKNOWN_SYNTAX);
        return since(rewriter, first, FORM_NATIVE);
    }
    if (sql_token_is(peek(rewriter, 1), "("))
        return next_is(rewriter, "cast") ? rewrite_cast(rewriter) : rewrite_call(rewriter);
    if (accept_word(rewriter, "current_date current_time current_timestamp")) {
        sql_tokens_wrap(&rewriter->tokens, first, first, "tl_literal(", ")");
        return since(rewriter, first, FORM_TAGGED);
    }
    bool is_name = token->kind == SQL_WORD || token->kind == SQL_QUOTED_NAME;
    bool is_literal = !is_qualified && (!is_name || next_is(rewriter, "null true false"));
    do
        advance(rewriter);
    while (!is_literal && accept_word(rewriter, "."));
    struct sql_operand operand = since(rewriter, first, is_literal ? FORM_LITERAL : FORM_TAGGED);
    operand.literal = first;
    operand.is_column = !is_literal;
    return operand;
}

/* An index of the list, or of the keys to look up, would keep only one of 7 and '007', though '7'
 * equals just the first. SQLite makes neither if the left is no column and the list no constant. */
static void parse_in_list(struct rewriter *rewriter, struct sql_operand *left)
{
    struct sql_operand *items = rewrite_list(rewriter);
    bool has_number = false, has_string = false;
    for (struct sql_operand *item = items; item; item = item->next) {
        for (size_t at = item->first; at <= item->last && at <= item->first + 1; at++) {
            has_number |= rewriter->tokens.items[at].kind == SQL_NUMBER;
            has_string |= rewriter->tokens.items[at].kind == SQL_STRING;
        }
        operand_tag(rewriter, item);
    }
    if (!has_number || !has_string || items->form == FORM_ROW)
        return;
    operand_wrap(rewriter, items, "CASE WHEN random() NOTNULL THEN ", " END");
    operand_tag(rewriter, left);
    operand_wrap(rewriter, left, "+", "");
}

static void parse_in(struct rewriter *rewriter, struct sql_operand *left)
{
    const char *collation = COLLATION_MEMBER;
    if (!accept_word(rewriter, "(")) {
        do
            advance(rewriter);
        while (accept_word(rewriter, "."));
    } else {
        if (next_is(rewriter, SELECT_WORDS)) {
            rewrite_select(rewriter);
        } else {
            parse_in_list(rewriter, left);
            collation = COLLATION_EQUAL;
        }
        expect_word(rewriter, ")");
    }
    /* SQLite would look up each row of the list, and find a key 7 for both '7' and '007'. */
    for (struct sql_operand *item = left->items; item; item = item->next)
        operand_wrap(rewriter, item, "+", "");
    operand_collate(rewriter, left, collation);
}

static void parse_compared(struct rewriter *rewriter, struct sql_operand *left, enum level level)
{
    struct sql_operand right = parse_tagged(rewriter, level);
    inherit_variant(left, &right);
}

static void parse_is(struct rewriter *rewriter, struct sql_operand *left)
{
    accept_word(rewriter, "not");
    if (accept_word(rewriter, "distinct"))
        expect_word(rewriter, "from");
    struct sql_operand right = parse(rewriter, LEVEL_EQUAL);
    const struct sql_token *word = &rewriter->tokens.items[right.literal];
    if (right.form == FORM_LITERAL && sql_token_is(word, "true false")) {
        operand_untag(rewriter, left, "tl_truth(");
    } else if (right.form != FORM_LITERAL || !sql_token_is(word, "null")) {
        operand_tag(rewriter, &right);
        inherit_variant(left, &right);
        operand_collate(rewriter, left, COLLATION_EQUAL);
    }
}

/* The operators of LEVEL_EQUAL. */
static void parse_test(struct rewriter *rewriter, struct sql_operand *left)
{
    accept_word(rewriter, "not");
    if (accept_word(rewriter, "in")) {
        parse_in(rewriter, left);
    } else if (accept_word(rewriter, "is")) {
        parse_is(rewriter, left);
    } else if (accept_word(rewriter, "between")) {
        parse_compared(rewriter, left, LEVEL_NOT);
        expect_word(rewriter, "and");
        parse_compared(rewriter, left, LEVEL_EQUAL);
        operand_collate(rewriter, left, COLLATION_LESS);
    } else if (accept_word(rewriter, PATTERN_WORDS)) {
        operand_untag(rewriter, left, "tl_text(");
        do
            parse_untagged(rewriter, LEVEL_EQUAL, "tl_text(");
        while (accept_word(rewriter, "escape"));
    } else if (!accept_word(rewriter, "isnull notnull null")) {
        advance(rewriter);
        parse_compared(rewriter, left, LEVEL_EQUAL);
        operand_collate(rewriter, left, COLLATION_EQUAL);
    }
}

/* Takes a * b + c into one call, since SQLite's parser cannot nest many. */
static struct sql_operand parse_arithmetic(struct rewriter *rewriter, struct sql_operand left,
                                           enum level above)
{
    operand_tag(rewriter, &left);
    for (int count = 0; count < CHAIN_MAX; count++) {
        enum level level = next_level(rewriter);
        if (level <= above || (level != LEVEL_SUM && level != LEVEL_PRODUCT))
            break;
        struct sql_token *sign = &rewriter->tokens.items[rewriter->at++];
        sign->replacement = arena_format(&rewriter->tokens.arena, ", %d,", sign->text.data[0]);
        parse_tagged(rewriter, level);
    }
    struct sql_operand whole = since(rewriter, left.first, FORM_TAGGED);
    operand_wrap(rewriter, &whole, "tl_calculate(", ")");
    return whole;
}

/* a ->> b would round a number, so it is read from the JSON text of a -> b. */
static struct sql_operand parse_join(struct rewriter *rewriter, struct sql_operand left)
{
    struct sql_token *sign = &rewriter->tokens.items[rewriter->at++];
    operand_untag(rewriter, &left, "tl_text(");
    struct sql_operand right =
        parse_untagged(rewriter, LEVEL_JOIN, sql_token_is(sign, "||") ? "tl_text(" : "tl_native(");
    struct sql_operand whole = since(rewriter, left.first, FORM_NATIVE);
    whole.variant = left.variant ? left.variant : right.variant;
    if (sql_token_is(sign, "->>")) {
        sign->replacement = "->";
        operand_wrap(rewriter, &whole, "tl_json(", ")");
        whole.form = FORM_TAGGED;
    }
    return whole;
}

/* The name is kept in the operand, and written where the operand is compared. */
static struct sql_operand parse_collate(struct rewriter *rewriter, struct sql_operand left)
{
    struct sql_token name = {SQL_WORD, .text = sql_token_name(peek(rewriter, 1))};
    left.variant = sql_token_is(&name, "nocase")     ? "_nocase"
                   : sql_token_is(&name, "rtrim")    ? "_rtrim"
                   : sql_token_is(&name, "by_value") ? "_by_value"
                                                     : "";
    for (int i = 0; i < 2; i++) {
        peek(rewriter, 0)->replacement = "";
        advance(rewriter);
    }
    left.last = rewriter->at - 1;
    return left;
}

static struct sql_operand parse_operator(struct rewriter *rewriter, struct sql_operand left,
                                         enum level level, enum level above)
{
    if (level == LEVEL_COLLATE)
        return parse_collate(rewriter, left);
    if (level == LEVEL_JOIN)
        return parse_join(rewriter, left);
    if (level == LEVEL_SUM || level == LEVEL_PRODUCT)
        return parse_arithmetic(rewriter, left, above);
    if (level == LEVEL_EQUAL) {
        parse_test(rewriter, &left);
    } else if (level == LEVEL_LESS) {
        advance(rewriter);
        parse_compared(rewriter, &left, level);
        operand_collate(rewriter, &left, COLLATION_LESS);
    } else {
        advance(rewriter);
        const char *call = level == LEVEL_BITS ? "tl_native(" : "tl_truth(";
        operand_untag(rewriter, &left, call);
        parse_untagged(rewriter, level, call);
    }
    return since(rewriter, left.first, FORM_NATIVE);
}

static struct sql_operand parse(struct rewriter *rewriter, enum level above)
{
    if (++rewriter->depth > DEPTH_MAX)
        refuse_query(rewriter, "it is nested too deeply");
    struct sql_operand operand = parse_primary(rewriter);
    for (enum level level; (level = next_level(rewriter)) > above;)
        operand = parse_operator(rewriter, operand, level, above);
    rewriter->depth--;
    return operand;
}

struct sql_operand rewrite_expression(struct rewriter *rewriter)
{
    return parse(rewriter, LEVEL_NONE);
}

struct sql_operand rewrite_tagged(struct rewriter *rewriter)
{
    return parse_tagged(rewriter, LEVEL_NONE);
}

struct sql_operand rewrite_native(struct rewriter *rewriter)
{
    return parse_untagged(rewriter, LEVEL_NONE, "tl_native(");
}

struct sql_operand rewrite_condition(struct rewriter *rewriter)
{
    return parse_untagged(rewriter, LEVEL_NONE, "tl_truth(");
}

struct sql_operand *rewrite_list(struct rewriter *rewriter)
{
    struct sql_operand *first = NULL;
    if (next_is(rewriter, ")"))
        return NULL;
    struct sql_operand **place = &first;
    do {
        *place = arena_zeroed(&rewriter->tokens.arena, 1, sizeof **place);
        **place = rewrite_expression(rewriter);
        place = &(*place)->next;
    } while (accept_word(rewriter, ","));
    return first;
}
