#include "processor/expr/condition.h"

#include "processor/expr/condition_tree.h"

/* In this order AND is the minimum, OR the maximum, and NOT the mirror image. */
enum truth {
    TRUTH_FALSE,
    TRUTH_UNKNOWN,
    TRUTH_TRUE,
};

/* After a failure, results mean nothing, and evaluation only has to end. */
struct evaluation {
    const struct slice *values;
    struct error *err;
    bool failed;
};

/* An evaluated operand. Its datum may point into its scratch, which the caller frees. */
struct operand {
    const struct condition *node;
    struct datum datum;
    struct buffer scratch;
};

static enum truth evaluate(struct evaluation *evaluation, const struct condition *node);

static enum truth truth_of(bool holds)
{
    return holds ? TRUTH_TRUE : TRUTH_FALSE;
}

static enum truth negate(enum truth truth)
{
    return (enum truth)(TRUTH_TRUE - truth);
}

static struct operand fetch(struct evaluation *evaluation, const struct condition *node)
{
    struct operand operand = {.node = node};
    if (node->kind == CONDITION_LITERAL) {
        operand.datum = node->literal;
    } else if (node->kind == CONDITION_FIELD) {
        operand.datum = datum_of_json(evaluation->values[node->field], &operand.scratch);
    } else {
        enum truth truth = evaluate(evaluation, node);
        operand.datum = truth == TRUTH_UNKNOWN ? DATUM_NULL : datum_of_boolean(truth == TRUTH_TRUE);
    }
    return operand;
}

static void append_operand(struct buffer *out, const struct operand *operand)
{
    const char *kind = datum_kind_name(operand->datum);
    if (operand->node->kind == CONDITION_FIELD)
        buffer_format(out, "column \"%s\" (%s)", operand->node->field_name, kind);
    else
        buffer_format(out, "%s", kind);
}

/* `right` is NULL where `left` had to be a boolean. */
static enum truth fail(struct evaluation *evaluation, const struct operand *left,
                       const struct operand *right)
{
    if (evaluation->failed)
        return TRUTH_UNKNOWN;
    evaluation->failed = true;
    struct buffer text = {0};
    append_operand(&text, left);
    buffer_format(&text, right ? " with " : " as a boolean");
    if (right)
        append_operand(&text, right);
    error_set(evaluation->err, ERROR_RECORD, "condition_type_mismatch", "a condition cannot %s %s",
              right ? "compare" : "read", buffer_text(&text));
    error_hint(evaluation->err, "Compare the column with a value of its own kind, as in flag = 1 "
                                "or code = '7'. A string counts as a number or a boolean only if "
                                "it spells one.");
    buffer_free(&text);
    return TRUTH_UNKNOWN;
}

static enum truth compare(struct evaluation *evaluation, const struct operand *left,
                          const struct comparison *comparison, const struct condition *node)
{
    struct operand right = fetch(evaluation, node);
    enum truth truth;
    int order;
    if (left->datum.kind == JSON_NULL || right.datum.kind == JSON_NULL)
        truth =
            comparison->null_safe ? truth_of(left->datum.kind == right.datum.kind) : TRUTH_UNKNOWN;
    else if (!datum_compare(left->datum, right.datum, &order))
        truth = fail(evaluation, left, &right);
    else if (order == 0)
        truth = truth_of(comparison->when_equal);
    else
        truth = truth_of(order < 0 ? comparison->when_less : comparison->when_greater);
    buffer_free(&right.scratch);
    return truth;
}

static enum truth search_sorted(struct evaluation *evaluation, const struct operand *value,
                                const struct condition *node)
{
    for (size_t low = 1, high = node->operand_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        struct operand element = fetch(evaluation, node->operands[middle]);
        int order;
        if (!datum_compare(value->datum, element.datum, &order))
            return fail(evaluation, value, &element);
        if (order == 0)
            return TRUTH_TRUE;
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return TRUTH_FALSE;
}

static enum truth evaluate_in(struct evaluation *evaluation, const struct operand *value,
                              const struct condition *node)
{
    static const struct comparison equal = {.when_equal = true};
    if (value->datum.kind == JSON_NULL)
        return TRUTH_UNKNOWN;

    /* Strings are no longer in order once they are cast to the value's kind. */
    if (node->sorted &&
        (value->datum.kind == JSON_STRING || node->operands[1]->literal.kind == JSON_NUMBER))
        return search_sorted(evaluation, value, node);

    enum truth truth = TRUTH_FALSE;
    for (size_t i = 1; i < node->operand_count && truth != TRUTH_TRUE && !evaluation->failed; i++) {
        enum truth found = compare(evaluation, value, &equal, node->operands[i]);
        truth = MAX(truth, found);
    }
    return truth;
}

static enum truth evaluate_between(struct evaluation *evaluation, const struct operand *value,
                                   const struct condition *node)
{
    static const struct comparison at_least = {.when_equal = true, .when_greater = true};
    static const struct comparison at_most = {.when_less = true, .when_equal = true};
    enum truth above = compare(evaluation, value, &at_least, node->operands[1]);
    enum truth below = compare(evaluation, value, &at_most, node->operands[2]);
    return MIN(above, below);
}

static enum truth as_truth(struct evaluation *evaluation, const struct operand *value)
{
    bool holds;
    if (value->datum.kind == JSON_NULL)
        return TRUTH_UNKNOWN;
    return datum_to_boolean(value->datum, &holds) ? truth_of(holds) : fail(evaluation, value, NULL);
}

static enum truth evaluate_is(struct evaluation *evaluation, const struct operand *value,
                              struct datum wanted)
{
    bool holds;
    if (!datum_to_boolean(wanted, &holds))
        return truth_of(value->datum.kind == JSON_NULL);
    return truth_of(as_truth(evaluation, value) == truth_of(holds));
}

static enum truth evaluate_predicate(struct evaluation *evaluation, const struct condition *node)
{
    struct operand value = fetch(evaluation, node->operand_count ? node->operands[0] : node);
    enum truth truth;
    if (node->operand_count == 0)
        truth = as_truth(evaluation, &value);
    else if (node->kind == CONDITION_COMPARE)
        truth = compare(evaluation, &value, node->comparison, node->operands[1]);
    else if (node->kind == CONDITION_IN)
        truth = evaluate_in(evaluation, &value, node);
    else if (node->kind == CONDITION_BETWEEN)
        truth = evaluate_between(evaluation, &value, node);
    else
        truth = evaluate_is(evaluation, &value, node->operands[1]->literal);
    buffer_free(&value.scratch);
    return node->negated ? negate(truth) : truth;
}

/* Stops at the first operand that decides, so that an earlier one can guard a later one. */
static enum truth evaluate_chain(struct evaluation *evaluation, const struct condition *node,
                                 enum truth deciding)
{
    enum truth truth = negate(deciding);
    for (size_t i = 0; i < node->operand_count && truth != deciding && !evaluation->failed; i++) {
        enum truth next = evaluate(evaluation, node->operands[i]);
        if (next != negate(deciding))
            truth = next;
    }
    return truth;
}

static enum truth evaluate(struct evaluation *evaluation, const struct condition *node)
{
    switch (node->kind) {
    case CONDITION_OR:
        return evaluate_chain(evaluation, node, TRUTH_TRUE);
    case CONDITION_AND:
        return evaluate_chain(evaluation, node, TRUTH_FALSE);
    case CONDITION_NOT:
        return negate(evaluate(evaluation, node->operands[0]));
    default:
        return evaluate_predicate(evaluation, node);
    }
}

bool condition_holds(const struct condition *condition, const struct slice *values, bool *holds,
                     struct error *err)
{
    struct evaluation evaluation = {values, err, false};
    *holds = evaluate(&evaluation, condition) == TRUTH_TRUE && !evaluation.failed;
    return !evaluation.failed;
}

static bool reads_empty(const struct condition *node, const struct slice *values)
{
    if (node->kind == CONDITION_FIELD)
        return values[node->field].size == 0;
    /* The rest of a sorted list is literals. */
    for (size_t i = 0; i < (node->sorted ? 1 : node->operand_count); i++)
        if (reads_empty(node->operands[i], values))
            return true;
    return false;
}

static bool may_be(const struct condition *node, const struct slice *values, enum truth wanted)
{
    if (node->kind == CONDITION_NOT)
        return may_be(node->operands[0], values, negate(wanted));
    if (node->kind == CONDITION_AND || node->kind == CONDITION_OR) {
        bool needs_one = wanted == truth_of(node->kind == CONDITION_OR);
        for (size_t i = 0; i < node->operand_count; i++)
            if (may_be(node->operands[i], values, wanted) == needs_one)
                return needs_one;
        return !needs_one;
    }
    struct error ignored;
    struct evaluation evaluation = {values, &ignored, false};
    return reads_empty(node, values) || evaluate(&evaluation, node) == wanted || evaluation.failed;
}

bool condition_may_hold(const struct condition *condition, const struct slice *values)
{
    return may_be(condition, values, TRUTH_TRUE);
}

const char *condition_hangs_on(const struct condition *condition, const struct slice *values,
                               const bool *unknown)
{
    if (condition->kind == CONDITION_FIELD)
        return unknown[condition->field] ? condition->field_name : NULL;
    bool chain = condition->kind == CONDITION_AND || condition->kind == CONDITION_OR;
    enum truth deciding = truth_of(condition->kind == CONDITION_OR);
    const char *first = NULL;
    for (size_t i = 0; i < condition->operand_count; i++) {
        const char *name = condition_hangs_on(condition->operands[i], values, unknown);
        struct error ignored;
        struct evaluation evaluation = {values, &ignored, false};
        if (chain && !name && evaluate(&evaluation, condition->operands[i]) == deciding)
            return NULL;
        first = first ? first : name;
    }
    return first;
}
