#include "connectors/sqlite/tokens.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#include "connectors/sqlite/sql.h"

struct sql_insertion {
    const char *text;
    struct sql_insertion *next;
};

static size_t skip_past(struct slice text, size_t at, struct slice closing)
{
    const char *found = memmem(text.data + at, text.size - at, closing.data, closing.size);
    return found ? (size_t)(found - text.data) + closing.size : text.size;
}

static struct slice skip_space(struct slice text)
{
    for (;;) {
        if (slice_starts_with(text, SLICE("--")))
            text = slice_after(text, skip_past(text, 2, SLICE("\n")));
        else if (slice_starts_with(text, SLICE("/*")))
            text = slice_after(text, skip_past(text, 2, SLICE("*/")));
        else if (slice_starts_with(text, SLICE("\xef\xbb\xbf")))
            text = slice_after(text, 3);
        else if (text.size && isspace((unsigned char)text.data[0]))
            text = slice_after(text, 1);
        else
            return text;
    }
}

/* A quote that is doubled does not end it. */
static size_t skip_quoted(struct slice text, size_t at)
{
    char quote = text.data[at];
    if (quote == '[')
        return skip_past(text, at, SLICE("]"));
    while (at < text.size && text.data[at] == quote)
        at = skip_past(text, at + 1, (struct slice){&quote, 1});
    return at;
}

static bool is_in_word(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_' || byte == '$' || (unsigned char)byte > 0x7f;
}

static size_t skip_word(struct slice text, size_t at)
{
    while (at < text.size && is_in_word(text.data[at]))
        at++;
    return at;
}

static size_t skip_number(struct slice text)
{
    size_t at = skip_word(text, 0);
    if (at > 1 && tolower((unsigned char)text.data[1]) == 'x')
        return at;
    if (at < text.size && text.data[at] == '.')
        at = skip_word(text, at + 1);
    bool has_sign = at < text.size && (text.data[at] == '+' || text.data[at] == '-');
    return has_sign && tolower((unsigned char)text.data[at - 1]) == 'e' ? skip_word(text, at + 1)
                                                                        : at;
}

static size_t sign_size(struct slice text)
{
    static const char *const signs[] = {
        "->>", "->", "||", "<=", ">=", "<>", "!=", "==", "<<", ">>"};
    for (size_t i = 0; i < ARRAY_COUNT(signs); i++)
        if (slice_starts_with(text, slice_of(signs[i])))
            return strlen(signs[i]);
    return 1;
}

static struct sql_token take(struct slice *text, enum sql_token_kind kind, size_t size)
{
    struct sql_token token = {kind, .text = {text->data, size}};
    *text = slice_after(*text, size);
    return token;
}

struct sql_token sql_token_take(struct slice *text)
{
    *text = skip_space(*text);
    if (text->size == 0)
        return take(text, SQL_END, 0);
    unsigned char first = (unsigned char)text->data[0];
    unsigned char second = text->size > 1 ? (unsigned char)text->data[1] : 0;
    if (first == '\'' || first == '"' || first == '`' || first == '[')
        return take(text, first == '\'' ? SQL_STRING : SQL_QUOTED_NAME, skip_quoted(*text, 0));
    if (tolower(first) == 'x' && second == '\'')
        return take(text, SQL_CONSTANT, skip_quoted(*text, 1));
    if (first == '?' || first == ':' || first == '@' || first == '$')
        return take(text, SQL_CONSTANT, skip_word(*text, 1));
    if (isdigit(first) || (first == '.' && isdigit(second)))
        return take(text, SQL_NUMBER, skip_number(*text));
    return is_in_word((char)first) ? take(text, SQL_WORD, skip_word(*text, 0))
                                   : take(text, SQL_SIGN, sign_size(*text));
}

bool sql_token_is(const struct sql_token *token, const char *words)
{
    while (*words && (token->kind == SQL_WORD || token->kind == SQL_SIGN)) {
        size_t size = strcspn(words, " ");
        if (size == token->text.size && strncasecmp(words, token->text.data, size) == 0)
            return true;
        words += size + (words[size] == ' ');
    }
    return false;
}

struct slice sql_token_name(const struct sql_token *token)
{
    bool quoted = token->kind == SQL_QUOTED_NAME || token->kind == SQL_STRING;
    return quoted && token->text.size > 1
               ? (struct slice){token->text.data + 1, token->text.size - 2}
               : token->text;
}

size_t sql_statement_size(struct slice text)
{
    struct slice rest = text;
    for (struct sql_token token; (token = sql_token_take(&rest)).kind != SQL_END;)
        if (sql_token_is(&token, ";"))
            return text.size - rest.size;
    return 0;
}

bool sql_is_blank(struct slice text)
{
    for (struct sql_token token; (token = sql_token_take(&text)).kind != SQL_END;)
        if (!sql_token_is(&token, ";"))
            return false;
    return true;
}

void sql_tokens_read(struct sql_tokens *tokens, struct slice text)
{
    *tokens = (struct sql_tokens){0};
    struct sql_token token;
    do {
        token = sql_token_take(&text);
        if (sql_token_is(&token, ";"))
            token = (struct sql_token){SQL_END};
        LIST_PUSH(*tokens, token);
    } while (token.kind != SQL_END);
}

void sql_tokens_free(struct sql_tokens *tokens)
{
    free(tokens->items);
    arena_free(&tokens->arena);
}

void sql_tokens_wrap(struct sql_tokens *tokens, size_t first, size_t last, const char *before,
                     const char *after)
{
    struct sql_insertion *pair = arena_zeroed(&tokens->arena, 2, sizeof *pair);
    struct sql_token *end = &tokens->items[last];
    pair[0] = (struct sql_insertion){before, tokens->items[first].before};
    tokens->items[first].before = &pair[0];
    pair[1].text = after;
    *(end->last_after ? &end->last_after->next : &end->after) = &pair[1];
    end->last_after = &pair[1];
}

static void write_insertions(struct buffer *out, const struct sql_insertion *insertion)
{
    for (; insertion; insertion = insertion->next)
        buffer_append(out, slice_of(insertion->text));
}

void sql_tokens_write(struct buffer *out, const struct sql_tokens *tokens)
{
    for (size_t i = 0; i < tokens->count; i++) {
        const struct sql_token *token = &tokens->items[i];
        write_insertions(out, token->before);
        buffer_append(out, token->replacement ? slice_of(token->replacement) : token->text);
        write_insertions(out, token->after);
        buffer_append_byte(out, ' ');
    }
}
