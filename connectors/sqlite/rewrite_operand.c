/* rewrite_operand.c: turns an expression into the form that its place takes. */
#include "connectors/sqlite/rewriter.h"
#include "connectors/sqlite/tagged.h"

void operand_wrap(struct rewriter *rewriter, const struct sql_operand *operand, const char *before,
                  const char *after)
{
    sql_tokens_wrap(&rewriter->tokens, operand->first, operand->last, before, after);
}

static bool has_any(struct slice text, const char *bytes)
{
    for (; *bytes; bytes++)
        if (memchr(text.data, *bytes, text.size))
            return true;
    return false;
}

/* SQLite would round 0.1, so it gets the digits as text. With an exponent it is a float. */
static void tag_literal(struct rewriter *rewriter, size_t at)
{
    const struct sql_token *token = &rewriter->tokens.items[at];
    if (token->kind == SQL_STRING)
        sql_tokens_wrap(&rewriter->tokens, at, at, "tl_literal(", ")");
    else if (token->kind == SQL_NUMBER && !has_any(token->text, "eExX_"))
        sql_tokens_wrap(&rewriter->tokens, at, at, "tl_number('", "')");
    else
        sql_tokens_wrap(&rewriter->tokens, at, at, "tl_tag(", ")");
}

void operand_tag(struct rewriter *rewriter, struct sql_operand *operand)
{
    if (operand->form == FORM_ROW)
        return;
    if (operand->form == FORM_LITERAL)
        tag_literal(rewriter, operand->literal);
    else if (operand->form == FORM_NATIVE)
        operand_wrap(rewriter, operand, "tl_tag(", ")");
    operand->form = FORM_TAGGED;
}

void operand_untag(struct rewriter *rewriter, struct sql_operand *operand, const char *call)
{
    bool is_plain_literal = operand->form == FORM_LITERAL && strcmp(call, "tl_native(") == 0 &&
                            rewriter->tokens.items[operand->literal].text.size <= DOUBLE_DIGITS;
    if (operand->form == FORM_NATIVE || is_plain_literal)
        return;
    operand_tag(rewriter, operand);
    operand_wrap(rewriter, operand, call, ")");
    operand->form = FORM_NATIVE;
}

void operand_collate(struct rewriter *rewriter, struct sql_operand *operand, const char *collation)
{
    if (operand->form == FORM_ROW) {
        for (struct sql_operand *item = operand->items; item; item = item->next)
            operand_collate(rewriter, item, collation);
        return;
    }
    operand_tag(rewriter, operand);
    const char *variant = operand->variant ? operand->variant : "";
    /* After a plus it is no column, so no key is looked up in another collation than its own. */
    operand_wrap(rewriter, operand, *variant && operand->is_column ? "+" : "",
                 arena_format(&rewriter->tokens.arena, " COLLATE %s%s", collation, variant));
}
