/* condition_tree.h: a parsed condition. Only parentheses and NOT deepen the tree, and both are
 * limited, so its readers may recurse. Chains and lists are one node with many operands. */
#pragma once

#include "processor/expr/datum.h"

/* From the loosest binding to the tightest; IN, BETWEEN and IS bind alike. */
enum condition_kind {
    CONDITION_OR,
    CONDITION_AND,
    CONDITION_NOT,
    CONDITION_IN,      /* The value, then the list. */
    CONDITION_BETWEEN, /* The value, the lowest and the highest. */
    CONDITION_IS,      /* The value, then the literal NULL, TRUE or FALSE. */
    CONDITION_COMPARE,
    CONDITION_FIELD,
    CONDITION_LITERAL,
};

struct comparison {
    const char *symbol, *other_symbol; /* The second may be NULL. */
    bool when_less, when_equal, when_greater;
    bool null_safe;
};

struct condition {
    enum condition_kind kind;
    bool negated; /* NOT IN, NOT BETWEEN, IS NOT. */
    bool sorted;  /* An IN list of distinct literals in order: all numbers, or all plain strings. */
    const struct condition **operands;
    size_t operand_count;

    union {
        const struct comparison *comparison;
        struct datum literal;
        struct {
            size_t field;
            const char *field_name; /* For errors. */
        };
    };
};
