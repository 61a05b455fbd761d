/* rewriter.h: shared by the files behind rewrite.h, which parse by recursive descent. */
#pragma once

#include "connectors/sqlite/tokens.h"

struct rewriter {
    struct sql_tokens tokens;
    size_t at;
    unsigned depth, select_depth;
    bool has_collated_result;
    bool columns_group;  /* Rows are told apart by their columns' own collation. */
    const char *refusal; /* Once it is set, the parser is at the end. */
};

enum operand_form {
    FORM_NATIVE,
    FORM_TAGGED,
    FORM_LITERAL, /* Native until it is tagged, which is done on its one token. */
    FORM_ROW,     /* (a, b), of tagged items. */
};

/* A run of tokens. */
struct sql_operand {
    enum operand_form form;
    size_t first, last;
    size_t literal;
    bool is_column;
    const char *variant;      /* Of the collation that it names, as in "_nocase"; or NULL. */
    struct sql_operand *next; /* In a list. */
    struct sql_operand *items;
};

static inline struct sql_token *peek(const struct rewriter *rewriter, size_t ahead)
{
    return &rewriter->tokens.items[MIN(rewriter->at + ahead, rewriter->tokens.count - 1)];
}

static inline void advance(struct rewriter *rewriter)
{
    rewriter->at += peek(rewriter, 0)->kind != SQL_END;
}

static inline bool next_is(const struct rewriter *rewriter, const char *words)
{
    return sql_token_is(peek(rewriter, 0), words);
}

static inline bool accept_word(struct rewriter *rewriter, const char *words)
{
    bool found = next_is(rewriter, words);
    rewriter->at += found;
    return found;
}

static inline void refuse_query(struct rewriter *rewriter, const char *why)
{
    rewriter->refusal = rewriter->refusal ? rewriter->refusal : why;
    rewriter->at = rewriter->tokens.count - 1;
}

#define UNKNOWN_SYNTAX "it has syntax that `sql` does not know"

static inline void expect_word(struct rewriter *rewriter, const char *words)
{
    if (!accept_word(rewriter, words))
        refuse_query(rewriter, UNKNOWN_SYNTAX);
}

#define SELECT_WORDS "select with values"

/* rewrite.c */
void rewrite_select(struct rewriter *rewriter);
void rewrite_window(struct rewriter *rewriter);

/* rewrite_operand.c */
void operand_wrap(struct rewriter *rewriter, const struct sql_operand *operand, const char *before,
                  const char *after);
void operand_tag(struct rewriter *rewriter, struct sql_operand *operand);

/* Makes it native, if it is not, by one of the functions of conversions.c: "tl_native(". */
void operand_untag(struct rewriter *rewriter, struct sql_operand *operand, const char *call);

/* Tags it, and names a collation with the operand's variant. */
void operand_collate(struct rewriter *rewriter, struct sql_operand *operand, const char *collation);

/* rewrite_expression.c */
struct sql_operand rewrite_expression(struct rewriter *rewriter);
struct sql_operand rewrite_tagged(struct rewriter *rewriter);
struct sql_operand rewrite_native(struct rewriter *rewriter);
struct sql_operand rewrite_condition(struct rewriter *rewriter);

/* Expressions with commas between them. Returns the first, or NULL before a ")". */
struct sql_operand *rewrite_list(struct rewriter *rewriter);

/* rewrite_call.c: these start at the name, and at CAST. */
struct sql_operand rewrite_call(struct rewriter *rewriter);
struct sql_operand rewrite_cast(struct rewriter *rewriter);
