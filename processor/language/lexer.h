/* lexer.h: splits a pipeline into tokens.
 *
 * ${VARIABLE} is replaced inside the one token that it stands in, and its value is never scanned.
 * So the environment can supply a name, a number, a boolean or part of a string, but no syntax. */
#pragma once

#include <stdint.h>

#include "base/arena.h"
#include "processor/language/script.h"

enum token_kind {
    TOKEN_END,
    TOKEN_WORD, /* A keyword or a name. */
    TOKEN_NAME, /* In backticks, or from the environment: never a keyword, and never empty. */
    TOKEN_STRING,
    TOKEN_NUMBER, /* It has a sign only if it came from the environment. */
    TOKEN_SYMBOL,
};

struct token {
    enum token_kind kind;
    uint32_t line;
    struct slice written; /* In the script. Errors show this, and so no variable's value. */
    const char *text;     /* Without quotes and escapes, and with variables replaced. */
};

/* Returns the tokens, for the caller to free; the last is TOKEN_END. Their text is in `arena`. */
struct token *lexer_split(const struct script *script, struct arena *arena, struct error *err);

/* Whether the character can be part of a word. */
bool lexer_is_word_character(uint32_t character);
