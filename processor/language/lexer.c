#include "processor/language/lexer.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#include "base/text.h"
#include "processor/expr/numeral.h"

struct lexer {
    const struct script *script;
    struct slice rest;
    uint32_t line;
    size_t expanded_bytes; /* The script and the values of its variables so far. */
    struct buffer text;    /* Of the token being read. */
    struct error *err;
};

#define FAIL(lexer, at, ...) script_fail((lexer)->script, at, (lexer)->err, __VA_ARGS__)

static bool looking_at(const struct lexer *lexer, const char *text)
{
    return slice_starts_with(lexer->rest, slice_of(text));
}

static void skip(struct lexer *lexer, size_t size)
{
    for (size_t i = 0; i < size; i++)
        lexer->line += lexer->rest.data[i] == '\n';
    lexer->rest = slice_after(lexer->rest, size);
}

static bool take(struct lexer *lexer, const char *text)
{
    if (!looking_at(lexer, text))
        return false;
    skip(lexer, strlen(text));
    return true;
}

static void keep(struct lexer *lexer, size_t size)
{
    buffer_append(&lexer->text, (struct slice){lexer->rest.data, size});
    skip(lexer, size);
}

bool lexer_is_word_character(uint32_t character)
{
    if (character < 0x80)
        return character == '_' || isalnum((int)character);

    /* Curly quotes and odd spaces come with pasted text, and must not pass for a column's name. */
    bool punctuation = character < 0xc0 || (character >= 0x2000 && character <= 0x2bff) ||
                       (character >= 0x3000 && character <= 0x3003) || character == 0xfeff;
    return !punctuation;
}

static bool starts_word(struct slice text)
{
    return slice_starts_with(text, SLICE("${")) ||
           (text.size && lexer_is_word_character(text_take_character(&text)));
}

/* Comments nest, as in standard SQL and Databricks. */
static bool skip_block_comment(struct lexer *lexer)
{
    const char *start = lexer->rest.data;
    size_t depth = 0;
    do {
        if (take(lexer, "/*")) {
            depth++;
        } else if (take(lexer, "*/")) {
            depth--;
        } else if (lexer->rest.size) {
            skip(lexer, 1);
        } else {
            FAIL(lexer, start, "pipeline_syntax", "this comment never ends");
            return error_hint(lexer->err, "Close it with */. Comments nest, so each /* needs one.");
        }
    } while (depth);
    return true;
}

static bool skip_space(struct lexer *lexer)
{
    while (lexer->rest.size) {
        if (isspace((unsigned char)lexer->rest.data[0])) {
            skip(lexer, 1);
        } else if (take(lexer, "--")) {
            while (lexer->rest.size && !strchr("\r\n", lexer->rest.data[0]))
                skip(lexer, 1);
        } else if (!looking_at(lexer, "/*")) {
            break;
        } else if (!skip_block_comment(lexer)) {
            return false;
        }
    }
    return true;
}

static bool expand(struct lexer *lexer, const char *at, const char *name, struct slice fallback)
{
    const char *found = getenv(name);
    struct slice value = found && (found[0] || !fallback.data) ? slice_of(found) : fallback;
    if (!value.data) {
        FAIL(lexer, at, "variable_unset", "the environment variable %s is not set", name);
        return error_hint(lexer->err, "Set it, or give a default: ${%s:-value}.", name);
    }
    if (script_valid_size(value) < value.size) {
        FAIL(lexer, at, "pipeline_syntax", "the environment variable %s is not UTF-8", name);
        return error_hint(lexer->err, "Set it to UTF-8 text.");
    }
    lexer->expanded_bytes += value.size;
    if (lexer->expanded_bytes > PIPELINE_BYTES_MAX) {
        FAIL(lexer, at, "pipeline_too_large",
             "with its variables, the pipeline is above the limit of %zu MiB",
             PIPELINE_BYTES_MAX / MIB);
        return error_hint(lexer->err, "Check the value of %s.", name);
    }
    buffer_append(&lexer->text, value);
    return true;
}

static struct slice take_variable_name(struct lexer *lexer)
{
    struct slice name = {lexer->rest.data, 0};
    while (name.size < lexer->rest.size &&
           (name.data[name.size] == '_' || isalnum((unsigned char)name.data[name.size])))
        name.size++;
    skip(lexer, name.size);
    return name;
}

static struct slice take_default(struct lexer *lexer, char quote)
{
    const char ends[] = {'}', '\n', quote, '\0'};
    struct slice text = {lexer->rest.data, 0};
    while (text.size < lexer->rest.size && !strchr(ends, text.data[text.size]))
        text.size++;
    skip(lexer, text.size);
    return text;
}

/* `quote` is the one that the variable stands in, or 0. */
static bool read_variable(struct lexer *lexer, char quote)
{
    const char *start = lexer->rest.data;
    take(lexer, "${");
    struct slice name = take_variable_name(lexer);
    struct slice fallback = take(lexer, ":-") ? take_default(lexer, quote) : NO_SLICE;
    if (name.size == 0 || !take(lexer, "}")) {
        FAIL(lexer, start, "pipeline_syntax", "this variable is malformed");
        return error_hint(lexer->err, "Write ${NAME} or ${NAME:-default}. Between quotes, $${ "
                                      "stands for a plain ${.");
    }
    char *terminated = memory_format("%.*s", SLICE_ARGS(name));
    bool expanded = expand(lexer, start, terminated, fallback);
    free(terminated);
    return expanded;
}

/* Takes \uXXXX. */
static bool take_code_unit(struct lexer *lexer, uint32_t *unit)
{
    char digits[5] = {0};
    if (lexer->rest.size < 6 || !looking_at(lexer, "\\u"))
        return false;
    memcpy(digits, lexer->rest.data + 2, 4);
    if (strspn(digits, "0123456789abcdefABCDEF") < 4)
        return false;
    *unit = (uint32_t)strtoul(digits, NULL, 16);
    skip(lexer, 6);
    return true;
}

static bool read_escape(struct lexer *lexer)
{
    static const char *const escapes[][2] = {{"\\\\", "\\"}, {"\\'", "'"},  {"\\\"", "\""},
                                             {"\\n", "\n"},  {"\\r", "\r"}, {"\\t", "\t"}};
    for (size_t i = 0; i < ARRAY_COUNT(escapes); i++) {
        if (take(lexer, escapes[i][0])) {
            buffer_append(&lexer->text, slice_of(escapes[i][1]));
            return true;
        }
    }

    const char *start = lexer->rest.data;
    uint32_t character, low;
    if (!take_code_unit(lexer, &character)) {
        keep(lexer, 1); /* The backslash stays, so that a pattern needs no doubled ones. */
        return true;
    }
    if (character >> 10 == 0xd800 >> 10 && take_code_unit(lexer, &low) && low >> 10 == 0xdc00 >> 10)
        character = 0x10000 + ((character & 0x3ff) << 10 | (low & 0x3ff));
    if (character == 0 || (character >= 0xd800 && character <= 0xdfff)) {
        FAIL(lexer, start, "pipeline_syntax", "this escape is a NUL or half a surrogate pair");
        return error_hint(lexer->err, "For a plain backslash, write two.");
    }
    text_append_character(&lexer->text, character);
    return true;
}

static bool read_quoted(struct lexer *lexer)
{
    const char *start = lexer->rest.data;
    const char quote[] = {*start, '\0'};
    bool is_name = *start == '`', read = true;
    skip(lexer, 1);
    while (read) {
        if (lexer->rest.size == 0 || (is_name && looking_at(lexer, "\n"))) {
            FAIL(lexer, start, "pipeline_syntax", "this %s never ends",
                 is_name ? "name" : "string");
            return error_hint(lexer->err, "Close it with %s.", quote);
        }
        if (take(lexer, quote)) {
            if (!looking_at(lexer, quote))
                break;
            keep(lexer, 1);
        } else if (take(lexer, "$${")) {
            buffer_append(&lexer->text, SLICE("${"));
        } else if (looking_at(lexer, "${")) {
            read = read_variable(lexer, *start);
        } else if (!is_name && looking_at(lexer, "\\")) {
            read = read_escape(lexer);
        } else {
            keep(lexer, 1);
        }
    }
    return read;
}

static enum token_kind kind_of_expansion(const char *text)
{
    struct numeral numeral;
    if (numeral_parse(slice_of(text), &numeral))
        return TOKEN_NUMBER;
    return strcasecmp(text, "true") == 0 || strcasecmp(text, "false") == 0 ? TOKEN_WORD
                                                                           : TOKEN_NAME;
}

static bool read_word(struct lexer *lexer, enum token_kind *kind)
{
    bool expanded = false;
    while (starts_word(lexer->rest)) {
        if (!looking_at(lexer, "${"))
            keep(lexer, script_first_characters(lexer->rest, 1).size);
        else if (read_variable(lexer, 0))
            expanded = true;
        else
            return false;
    }
    *kind = expanded ? kind_of_expansion(buffer_text(&lexer->text)) : TOKEN_WORD;
    return true;
}

/* Digits that run into letters are a word, as in the topic db.2024_orders. */
static bool take_number(struct lexer *lexer)
{
    struct numeral numeral;
    size_t size = strchr("+-", lexer->rest.data[0]) ? 0 : numeral_scan(lexer->rest, &numeral);
    if (size == 0 || starts_word(slice_after(lexer->rest, size)))
        return false;
    keep(lexer, size);
    return true;
}

static bool read_symbol(struct lexer *lexer)
{
    static const char *const long_symbols[] = {"<=>", "<=", ">=", "<>", "!=", "=="};
    for (size_t i = 0; i < ARRAY_COUNT(long_symbols); i++) {
        if (looking_at(lexer, long_symbols[i])) {
            keep(lexer, strlen(long_symbols[i]));
            return true;
        }
    }
    struct slice rest = lexer->rest;
    uint32_t character = text_take_character(&rest);
    if (character <= ' ' || character > '~') {
        FAIL(lexer, lexer->rest.data, "pipeline_syntax", "unexpected character U+%04X", character);
        return error_hint(lexer->err, "Use plain spaces and straight quotes, and put an unusual "
                                      "name in backticks.");
    }
    keep(lexer, 1);
    return true;
}

static bool read_text(struct lexer *lexer, enum token_kind *kind)
{
    if (strchr("'\"`", lexer->rest.data[0])) {
        *kind = lexer->rest.data[0] == '`' ? TOKEN_NAME : TOKEN_STRING;
        return read_quoted(lexer);
    }
    if (take_number(lexer)) {
        *kind = TOKEN_NUMBER;
        return true;
    }
    *kind = TOKEN_SYMBOL;
    return starts_word(lexer->rest) ? read_word(lexer, kind) : read_symbol(lexer);
}

static bool read_token(struct lexer *lexer, struct arena *arena, struct token *token)
{
    /* The end is placed just after the last token, where what is missing belongs. */
    *token = (struct token){TOKEN_END, lexer->line, {lexer->rest.data, 0}, ""};
    if (!skip_space(lexer))
        return false;
    if (lexer->rest.size == 0)
        return true;

    token->line = lexer->line;
    token->written = lexer->rest;
    lexer->text.size = 0;
    if (!read_text(lexer, &token->kind))
        return false;
    token->written.size -= lexer->rest.size;
    token->text = arena_text(arena, buffer_slice(&lexer->text));
    if (token->kind != TOKEN_NAME || token->text[0])
        return true;
    FAIL(lexer, token->written.data, "pipeline_syntax", "this name is empty");
    return error_hint(lexer->err, "Write a name here, or give the variable a value.");
}

static bool check_text(const struct script *script, struct error *err)
{
    if (script->text.size > PIPELINE_BYTES_MAX) {
        error_set(err, ERROR_USAGE, "pipeline_too_large",
                  "%s:1:1: the pipeline is above the limit of %zu MiB", script->path,
                  PIPELINE_BYTES_MAX / MIB);
        return error_hint(err, "Check that this is the file you meant. One flow INTO * can stand "
                               "for many tables.");
    }
    size_t valid_size = script_valid_size(script->text);
    if (valid_size == script->text.size)
        return true;
    script_fail(script, script->text.data + valid_size, err, "pipeline_syntax",
                "the pipeline is not UTF-8 text");
    return error_hint(err, "Check that this is the file you meant, and save it as UTF-8.");
}

struct token *lexer_split(const struct script *script, struct arena *arena, struct error *err)
{
    if (!check_text(script, err))
        return NULL;
    struct lexer lexer = {script, script->text, 1, script->text.size, {0}, err};
    LIST(struct token) tokens = {0};
    struct token token;
    bool read;
    do {
        read = read_token(&lexer, arena, &token);
        LIST_PUSH(tokens, token);
    } while (read && token.kind != TOKEN_END);
    buffer_free(&lexer.text);
    if (read)
        return tokens.items;
    free(tokens.items);
    return NULL;
}
