/* tokens.h: a statement as SQLite's tokens, around which text can be put. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"

enum sql_token_kind {
    SQL_END,
    SQL_WORD,
    SQL_QUOTED_NAME,
    SQL_STRING,
    SQL_NUMBER,
    SQL_CONSTANT, /* A blob or a parameter. */
    SQL_SIGN,
};

struct sql_insertion;

struct sql_token {
    enum sql_token_kind kind;
    struct slice text;
    const char *replacement;
    struct sql_insertion *before, *after, *last_after;
};

/* The last is an SQL_END. */
struct sql_tokens {
    struct sql_token *items;
    size_t count, capacity;
    struct arena arena;
};

/* Takes the next token off the text, with the white space and comments before it. */
struct sql_token sql_token_take(struct slice *text);

/* Whether it is this sign or unquoted word, or one of several that spaces part. */
bool sql_token_is(const struct sql_token *token, const char *words);

/* The text of a name without its quotes. */
struct slice sql_token_name(const struct sql_token *token);

/* Reads up to the first semicolon. The tokens borrow the text. */
void sql_tokens_read(struct sql_tokens *tokens, struct slice text);
void sql_tokens_free(struct sql_tokens *tokens);

/* Puts borrowed text around a run of tokens, outside what is there already. */
void sql_tokens_wrap(struct sql_tokens *tokens, size_t first, size_t last, const char *before,
                     const char *after);

void sql_tokens_write(struct buffer *out, const struct sql_tokens *tokens);
