/*   or         = and {"OR" and}
 *   and        = not {"AND" not}
 *   not        = "NOT" not | predicate
 *   predicate  = comparison ["IS" ["NOT"] ("NULL" | "TRUE" | "FALSE")
 *                           | ["NOT"] "IN" "(" operand {"," operand} ")"
 *                           | ["NOT"] "BETWEEN" operand "AND" operand]
 *   comparison = operand [symbol operand]
 *   operand    = literal | field | "(" or ")"
 */
#include <inttypes.h>
#include <stdlib.h>

#include "processor/expr/condition_tree.h"
#include "processor/expr/numeral.h"
#include "processor/language/grammar.h"
#include "schemas/record/limits.h"
#include "schemas/types/value.h"

struct condition_reader {
    struct parser *parser;
    struct flow_draft *flow;
    unsigned depth;
};

/* Each rule returns NULL on failure. */
typedef struct condition *rule(struct condition_reader *reader);

static rule read_or, read_not;

static const struct comparison comparisons[] = {
    {"=", "==", .when_equal = true},
    {"<>", "!=", .when_less = true, .when_greater = true},
    {"<", .when_less = true},
    {"<=", .when_less = true, .when_equal = true},
    {">", .when_greater = true},
    {">=", .when_equal = true, .when_greater = true},
    {"<=>", .when_equal = true, .null_safe = true},
};

static struct condition *new_node(struct condition_reader *reader, enum condition_kind kind,
                                  const struct condition *first)
{
    struct condition *node = arena_zeroed(reader->parser->arena, 1, sizeof *node);
    node->kind = kind;
    if (first)
        PARSER_PUSH(reader->parser, node->operands, node->operand_count, first);
    return node;
}

static struct condition *new_literal(struct condition_reader *reader, struct datum literal)
{
    struct condition *node = new_node(reader, CONDITION_LITERAL, NULL);
    node->literal = literal;
    return node;
}

static bool add_operand(struct condition_reader *reader, struct condition *node,
                        const struct condition *operand)
{
    if (operand)
        PARSER_PUSH(reader->parser, node->operands, node->operand_count, operand);
    return operand != NULL;
}

static struct condition *read_nested(struct condition_reader *reader, rule *read)
{
    struct parser *parser = reader->parser;
    if (reader->depth == NESTING_MAX) {
        PARSER_FAIL(parser, parser->next - 1, "nesting_too_deep",
                    "this condition is nested above the limit of %d", NESTING_MAX);
        error_hint(parser->err,
                   "A chain of AND or OR needs no parentheses, and can be any length.");
        return NULL;
    }
    reader->depth++;
    struct condition *node = read(reader);
    reader->depth--;
    return node;
}

/* Equal numbers get the same text, so that 1.0 and 1 mean the same. */
static bool normalize_number(struct arena *arena, const char *written, bool negative,
                             struct slice *text)
{
    struct numeral numeral;
    if (!numeral_parse(slice_of(written), &numeral))
        return false;
    struct buffer json = {0}, canonical = {0};
    buffer_format(&json, "%s0.%.*s%.*s0e%" PRId64, (numeral.sign < 0) != negative ? "-" : "",
                  SLICE_ARGS(numeral.head), SLICE_ARGS(numeral.tail), numeral.magnitude);
    bool encoded = value_encode(&canonical, numeral.sign ? buffer_slice(&json) : SLICE("0"));
    if (encoded) {
        json.size = 0;
        value_write(&json, buffer_slice(&canonical), JSON_SPELLING_PLAIN);
        *text = arena_copy(arena, buffer_slice(&json));
    }
    buffer_free(&json);
    buffer_free(&canonical);
    return encoded;
}

static struct condition *read_number(struct condition_reader *reader)
{
    struct parser *parser = reader->parser;
    bool negative = parser_at(parser, "-");
    if (parser->next->kind == TOKEN_SYMBOL)
        parser->next++;
    const struct token *token = parser_expect_kind(parser, TOKEN_NUMBER, "a number");
    if (!token)
        return NULL;
    struct datum number = {.kind = JSON_NUMBER};
    if (normalize_number(parser->arena, token->text, negative, &number.text))
        return new_literal(reader, number);
    PARSER_FAIL(parser, token, "pipeline_invalid", "this number is out of range");
    error_hint(parser->err, "An exponent can have at most 15 digits.");
    return NULL;
}

/* Returns NULL, without failing, if none of NULL, TRUE and FALSE comes next. */
static struct condition *take_constant(struct condition_reader *reader)
{
    if (parser_accept(reader->parser, "NULL"))
        return new_literal(reader, DATUM_NULL);
    if (parser_accept(reader->parser, "TRUE"))
        return new_literal(reader, datum_of_boolean(true));
    if (parser_accept(reader->parser, "FALSE"))
        return new_literal(reader, datum_of_boolean(false));
    return NULL;
}

/* These would pass for a column that is always null. */
static bool refuse_false_columns(struct parser *parser)
{
    static const char *const unsupported[] = {"CURRENT_DATE", "CURRENT_TIMESTAMP", "CURRENT_USER",
                                              "CASE WHEN"};
    static const char *const operators[] = {"AND", "OR", "NOT", "IN", "IS", "BETWEEN"};
    for (size_t i = 0; i < ARRAY_COUNT(unsupported); i++)
        if (!parser_refuse(parser, unsupported[i],
                           "Compare columns and literals. A column of this name needs backticks."))
            return false;
    if ((parser_at(parser, "DATE") || parser_at(parser, "TIMESTAMP")) &&
        parser->next[1].kind == TOKEN_STRING)
        return parser_unsupported(parser, parser->next, "a typed literal",
                                  "Write the string alone: dates and timestamps in ISO 8601 "
                                  "compare as instants.");
    bool is_name = parser->next->kind == TOKEN_WORD || parser->next->kind == TOKEN_NAME;
    for (size_t i = 0; i < ARRAY_COUNT(operators); i++)
        is_name = is_name && !parser_at(parser, operators[i]);
    return is_name || parser_unexpected(parser, "a column, a number, a string");
}

static struct condition *read_field(struct condition_reader *reader)
{
    const struct token *at = reader->parser->next;
    struct condition *node = new_node(reader, CONDITION_FIELD, NULL);
    if (!refuse_false_columns(reader->parser) ||
        !clauses_read_field(reader->parser, reader->flow, &node->field))
        return NULL;
    bool is_column = reader->parser->next == at + 1;
    node->field_name = is_column ? at->text : parser_shown(reader->parser, at);
    return node;
}

static struct condition *read_operand(struct condition_reader *reader)
{
    struct parser *parser = reader->parser;
    if (parser->next->kind == TOKEN_STRING)
        return new_literal(reader, (struct datum){JSON_STRING, slice_of(parser->next++->text)});
    if (parser->next->kind == TOKEN_NUMBER || parser_at(parser, "-") || parser_at(parser, "+"))
        return read_number(reader);
    if (parser_accept(parser, "(")) {
        struct condition *inside = read_nested(reader, read_or);
        return inside && parser_expect(parser, ")") ? inside : NULL;
    }
    struct condition *constant = take_constant(reader);
    return constant ? constant : read_field(reader);
}

static bool is_literal_of(const struct condition *node, enum json_kind kind)
{
    return node->kind == CONDITION_LITERAL && node->literal.kind == kind;
}

/* Catches what would fail on every record, and "op" = 'D' in the quotes of other dialects. */
static bool check_literals(struct parser *parser, const struct token *at,
                           const struct condition *node)
{
    const struct condition *left = node->operands[0];
    for (size_t i = 1; i < node->operand_count && left->kind == CONDITION_LITERAL; i++) {
        const struct condition *right = node->operands[i];
        int order;
        if (right->kind != CONDITION_LITERAL || is_literal_of(left, JSON_NULL) ||
            is_literal_of(right, JSON_NULL) || datum_compare(left->literal, right->literal, &order))
            continue;
        PARSER_FAIL(parser, at, "pipeline_invalid", "cannot compare %s with %s",
                    datum_kind_name(left->literal), datum_kind_name(right->literal));
        return error_hint(parser->err, "Both are literals. A column's name takes backticks.");
    }
    if (is_literal_of(left, JSON_STRING) && node->operands[1]->kind == CONDITION_LITERAL)
        parser_notice(parser, at,
                      "a string is compared with a literal; a column's name takes backticks");
    return true;
}

static const struct comparison *take_comparison(struct parser *parser)
{
    for (size_t i = 0; i < ARRAY_COUNT(comparisons); i++) {
        const char *other = comparisons[i].other_symbol;
        if (parser_accept(parser,
                          other && parser_at(parser, other) ? other : comparisons[i].symbol))
            return &comparisons[i];
    }
    return NULL;
}

static struct condition *read_comparison(struct condition_reader *reader)
{
    const struct token *at = reader->parser->next;
    struct condition *left = read_operand(reader);
    const struct comparison *comparison = left ? take_comparison(reader->parser) : NULL;
    if (!comparison)
        return left;
    struct condition *node = new_node(reader, CONDITION_COMPARE, left);
    node->comparison = comparison;
    if (!add_operand(reader, node, read_operand(reader)))
        return NULL;
    return check_literals(reader->parser, at, node) ? node : NULL;
}

static int compare_literals(const void *a, const void *b)
{
    const struct condition *const *left = a, *const *right = b;
    int order = 0;
    datum_compare((*left)->literal, (*right)->literal, &order);
    return order;
}

/* Sorts a list that has one total order, for binary search. Timestamps among strings break it. */
static void sort_list(struct condition *node)
{
    const struct condition **list = node->operands + 1;
    size_t count = node->operand_count - 1, kept = 1;
    enum json_kind kind = is_literal_of(list[0], JSON_NUMBER) ? JSON_NUMBER : JSON_STRING;
    for (size_t i = 0; i < count; i++) {
        struct instant instant;
        if (!is_literal_of(list[i], kind) ||
            (kind == JSON_STRING && instant_parse(list[i]->literal.text, &instant)))
            return;
    }
    qsort(list, count, sizeof *list, compare_literals);
    for (size_t i = 1; i < count; i++)
        if (compare_literals(&list[kept - 1], &list[i]) != 0)
            list[kept++] = list[i];
    node->operand_count = kept + 1;
    node->sorted = true;
}

static bool read_in(struct condition_reader *reader, struct condition *node)
{
    if (!parser_expect(reader->parser, "("))
        return false;
    do {
        if (!add_operand(reader, node, read_operand(reader)))
            return false;
    } while (parser_accept(reader->parser, ","));
    sort_list(node);
    return parser_expect(reader->parser, ")");
}

static bool read_between(struct condition_reader *reader, struct condition *node)
{
    return add_operand(reader, node, read_operand(reader)) &&
           parser_expect(reader->parser, "AND") && add_operand(reader, node, read_operand(reader));
}

static bool read_is(struct condition_reader *reader, struct condition *node)
{
    return parser_refuse(reader->parser, "DISTINCT FROM",
                         "a <=> b is true where a IS NOT DISTINCT FROM b.") &&
           (add_operand(reader, node, take_constant(reader)) ||
            parser_unexpected(reader->parser, NULL));
}

static const struct predicate {
    const char *phrase;
    enum condition_kind kind;
    bool negated;
    bool (*read)(struct condition_reader *reader, struct condition *node);
} predicates[] = {
    {"IS NOT", CONDITION_IS, true, read_is},
    {"IS", CONDITION_IS, false, read_is},
    {"IN", CONDITION_IN, false, read_in},
    {"NOT IN", CONDITION_IN, true, read_in},
    {"BETWEEN", CONDITION_BETWEEN, false, read_between},
    {"NOT BETWEEN", CONDITION_BETWEEN, true, read_between},
};

static bool refuse_operators(struct parser *parser)
{
    static const char *const operators[] = {"LIKE",  "NOT LIKE",  "ILIKE", "NOT ILIKE",
                                            "RLIKE", "NOT RLIKE", "REGEXP"};
    for (size_t i = 0; i < ARRAY_COUNT(operators); i++)
        if (!parser_refuse(parser, operators[i], "List the values with IN."))
            return false;
    if (parser->next->kind == TOKEN_SYMBOL && strchr("+-*/%", parser->next->text[0]))
        return parser_unsupported(parser, parser->next, "arithmetic",
                                  "Compute the value upstream. If this is one column's name, put "
                                  "it in backticks.");
    return true;
}

static struct condition *read_predicate(struct condition_reader *reader)
{
    const struct token *at = reader->parser->next;
    struct condition *left = read_comparison(reader);
    if (!left || !refuse_operators(reader->parser))
        return NULL;
    for (size_t i = 0; i < ARRAY_COUNT(predicates); i++) {
        if (parser_accept(reader->parser, predicates[i].phrase)) {
            struct condition *node = new_node(reader, predicates[i].kind, left);
            node->negated = predicates[i].negated;
            bool read = predicates[i].read(reader, node);
            return read && check_literals(reader->parser, at, node) ? node : NULL;
        }
    }
    return left;
}

/* For what must be true, false or null. This catches op = 'D' OR 'X'. */
static bool check_truth(struct parser *parser, const struct token *at, const struct condition *node)
{
    if (!is_literal_of(node, JSON_STRING) && !is_literal_of(node, JSON_NUMBER))
        return true;
    PARSER_FAIL(parser, at, "pipeline_invalid", "%s is not a condition",
                datum_kind_name(node->literal));
    return error_hint(parser->err, "Compare a column with it, as in op = 'D' or op IN ('D', 'X'). "
                                   "The condition as a whole takes no quotes.");
}

static struct condition *read_not(struct condition_reader *reader)
{
    if (!parser_accept(reader->parser, "NOT"))
        return read_predicate(reader);
    const struct token *at = reader->parser->next;
    struct condition *operand = read_nested(reader, read_not);
    if (!operand || !check_truth(reader->parser, at, operand))
        return NULL;
    return new_node(reader, CONDITION_NOT, operand);
}

static struct condition *read_chain(struct condition_reader *reader, const char *word,
                                    enum condition_kind kind, rule *read)
{
    struct condition *chain = NULL;
    for (bool more = true; more;) {
        const struct token *at = reader->parser->next;
        struct condition *operand = read(reader);
        more = operand && parser_accept(reader->parser, word);
        if (!operand || (!chain && !more))
            return operand;
        if (!check_truth(reader->parser, at, operand))
            return NULL;
        if (!chain)
            chain = new_node(reader, kind, NULL);
        add_operand(reader, chain, operand);
    }
    return chain;
}

static struct condition *read_and(struct condition_reader *reader)
{
    return read_chain(reader, "AND", CONDITION_AND, read_not);
}

static struct condition *read_or(struct condition_reader *reader)
{
    return read_chain(reader, "OR", CONDITION_OR, read_and);
}

const struct condition *condition_read(struct parser *parser, struct flow_draft *flow)
{
    const struct token *at = parser->next;
    struct condition_reader reader = {parser, flow, 0};
    const struct condition *condition = read_or(&reader);
    return condition && check_truth(parser, at, condition) ? condition : NULL;
}
