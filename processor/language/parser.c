#include "processor/language/parser.h"

#include <ctype.h>

#include "base/text.h"

#define SHOWN_CHARACTERS_MAX 60

void *parser_make_room(struct parser *parser, void *items, size_t count, size_t size)
{
    /* The capacity is always the next power of two, so it need not be stored. */
    if (count & (count - 1))
        return items;
    void *larger = arena_alloc(parser->arena, MAX(count * 2, 1) * size);
    return count ? memcpy(larger, items, count * size) : larger;
}

static struct slice first_word(const char *phrase)
{
    return (struct slice){phrase, strcspn(phrase, " ")};
}

/* Moves `*token` past the words that match, and returns the rest of the phrase. */
static const char *match(const struct token **token, const char *phrase)
{
    while (phrase[0]) {
        struct slice word = first_word(phrase);
        enum token_kind kind = (*token)->kind;
        if (kind == TOKEN_NAME || kind == TOKEN_STRING ||
            !text_equal_folded(slice_of((*token)->text), word))
            break;
        (*token)++;
        phrase += word.size + (phrase[word.size] == ' ');
    }
    return phrase;
}

static void note_expected(struct parser *parser, const struct token *at, struct expected expected)
{
    if (at < parser->furthest)
        return;
    if (at > parser->furthest)
        parser->expected_count = 0;
    parser->furthest = at;
    if (parser->expected_count < EXPECTED_MAX)
        parser->expected[parser->expected_count++] = expected;
}

bool parser_at(const struct parser *parser, const char *phrase)
{
    const struct token *token = parser->next;
    return match(&token, phrase)[0] == '\0';
}

bool parser_accept(struct parser *parser, const char *phrase)
{
    const struct token *token = parser->next;
    const char *rest = match(&token, phrase);
    if (rest[0])
        note_expected(parser, token, (struct expected){rest, EXPECTED_PHRASE});
    else
        parser->next = token;
    return rest[0] == '\0';
}

bool parser_expect(struct parser *parser, const char *phrase)
{
    return parser_accept(parser, phrase) || parser_unexpected(parser, NULL);
}

const struct token *parser_expect_kind(struct parser *parser, enum token_kind kind,
                                       const char *what)
{
    if (parser->next->kind == kind)
        return parser->next++;
    parser_unexpected(parser, what);
    return NULL;
}

static const char *shorten(struct parser *parser, struct slice written)
{
    struct slice shown = script_first_characters(written, SHOWN_CHARACTERS_MAX);
    for (size_t i = 0; i < shown.size; i++)
        if (shown.data[i] == '\n' || shown.data[i] == '\r')
            shown.size = i;
    return arena_format(parser->arena, "%.*s%s", SLICE_ARGS(shown),
                        shown.size < written.size ? "..." : "");
}

const char *parser_shown(struct parser *parser, const struct token *first)
{
    struct slice last = parser->next[-1].written;
    size_t size = (size_t)(last.data - first->written.data) + last.size;
    return shorten(parser, (struct slice){first->written.data, size});
}

static const char *nearest_expected(struct parser *parser)
{
    const char *words[EXPECTED_MAX];
    size_t count = 0;
    for (size_t i = 0; i < parser->expected_count; i++)
        if (parser->expected[i].kind != EXPECTED_DESCRIPTION)
            words[count++] = arena_text(parser->arena, first_word(parser->expected[i].text));
    return text_nearest(parser->furthest->written, words, count);
}

/* Appends "Expected A, B or C.", without what would only be refused. */
static void list_expected(const struct parser *parser, struct buffer *out)
{
    const char *texts[EXPECTED_MAX];
    size_t count = 0;
    for (size_t i = 0; i < parser->expected_count; i++) {
        bool hidden = parser->expected[i].kind == EXPECTED_UNSUPPORTED;
        for (size_t j = 0; j < count; j++)
            hidden = hidden || strcmp(texts[j], parser->expected[i].text) == 0;
        if (!hidden)
            texts[count++] = parser->expected[i].text;
    }
    if (count == 0)
        texts[count++] = parser->expected[0].text;

    buffer_format(out, "Expected ");
    for (size_t i = 0; i < count; i++) {
        const char *quote = ispunct((unsigned char)texts[i][0]) ? "\"" : "";
        const char *after = i + 1 == count ? "." : i + 2 == count ? " or " : ", ";
        buffer_format(out, "%s%s%s%s", quote, texts[i], quote, after);
    }
}

bool parser_unexpected(struct parser *parser, const char *what)
{
    if (what)
        note_expected(parser, parser->next, (struct expected){what, EXPECTED_DESCRIPTION});
    const struct token *at = parser->furthest;
    if (at->kind == TOKEN_END)
        PARSER_FAIL(parser, at, "pipeline_syntax", "unexpected end of the pipeline");
    else if (at->kind == TOKEN_STRING)
        PARSER_FAIL(parser, at, "pipeline_syntax", "unexpected string %s",
                    shorten(parser, at->written));
    else
        PARSER_FAIL(parser, at, "pipeline_syntax", "unexpected \"%s\"",
                    shorten(parser, at->written));

    struct buffer hint = {0};
    const char *nearest = at->kind == TOKEN_WORD ? nearest_expected(parser) : NULL;
    if (nearest)
        buffer_format(&hint, "Did you mean %s? ", nearest);
    list_expected(parser, &hint);
    error_hint(parser->err, "%s", buffer_text(&hint));
    buffer_free(&hint);
    return false;
}

bool parser_unsupported(struct parser *parser, const struct token *at, const char *feature,
                        const char *way_out)
{
    PARSER_FAIL(parser, at, "not_supported", "%s is not supported by this version", feature);
    return error_hint(parser->err, "%s", way_out);
}

bool parser_refuse(struct parser *parser, const char *phrase, const char *way_out)
{
    const struct token *token = parser->next;
    const char *rest = match(&token, phrase);
    if (!rest[0])
        return parser_unsupported(parser, parser->next, phrase, way_out);
    note_expected(parser, token, (struct expected){rest, EXPECTED_UNSUPPORTED});
    return true;
}

/* No word is reserved, so a column may be called `sequence`. But these phrases mean that a name was
 * left out and the next part of the statement has begun. */
static bool at_next_part(const struct parser *parser)
{
    static const char *const phrases[] = {
        "SEQUENCE BY", "STORED AS SCD", "APPLY AS DELETE",  "APPLY AS TRUNCATE", "TRACK HISTORY",
        "IGNORE NULL", "KEYS (",        "COLUMNS (",        "COLUMNS *",         "WITH (",
        "AS AUTO CDC", "FROM STREAM",   "COLUMNS TO UPDATE"};
    for (size_t i = 0; i < ARRAY_COUNT(phrases); i++)
        if (parser_at(parser, phrases[i]))
            return true;
    return false;
}

bool parser_read_identifier(struct parser *parser, struct label *label)
{
    const struct token *token = parser->next;
    *label = (struct label){token->text, token};
    if (token->kind == TOKEN_WORD && isdigit((unsigned char)token->text[0])) {
        PARSER_FAIL(parser, token, "pipeline_syntax", "\"%s\" is neither a number nor a column",
                    shorten(parser, token->written));
        return error_hint(parser->err, "A column that starts with a digit needs backticks.");
    }
    if (token->kind != TOKEN_NAME && (token->kind != TOKEN_WORD || at_next_part(parser)))
        return parser_unexpected(parser, "a column");
    parser->next++;
    return true;
}

static bool is_name_part(const struct token *token)
{
    return token->kind == TOKEN_WORD || token->kind == TOKEN_NAME || token->kind == TOKEN_NUMBER;
}

static bool continues_name(const struct parser *parser)
{
    const struct token *token = parser->next, *before = token - 1;
    if (before->written.data + before->written.size != token->written.data)
        return false;
    if (is_name_part(token))
        return !is_name_part(before) || token->kind == TOKEN_NUMBER || before->kind == TOKEN_NUMBER;
    return parser_at(parser, ".") || parser_at(parser, "-");
}

bool parser_read_name(struct parser *parser, const char *what, struct label *label)
{
    *label = (struct label){"", parser->next};
    /* A table called `keys` may be followed by its columns. */
    const struct token *before = parser->next - 1;
    bool is_declared = match(&before, "TABLE")[0] == '\0';
    if (!is_name_part(parser->next) || (!is_declared && at_next_part(parser)))
        return parser_unexpected(parser, what);
    struct buffer name = {0};
    do
        buffer_append(&name, slice_of(parser->next++->text));
    while (continues_name(parser));
    label->text = arena_text(parser->arena, buffer_slice(&name));
    buffer_free(&name);
    return parser->next[-1].kind != TOKEN_SYMBOL ||
           parser_unexpected(parser, "the rest of the name, without a space");
}

struct slice parser_fold(struct parser *parser, const char *name)
{
    parser->folded.size = 0;
    text_fold(&parser->folded, slice_of(name));
    return buffer_slice(&parser->folded);
}

bool parser_define(struct parser *parser, struct map *map, const char *what, struct label name,
                   void *value)
{
    struct map_item *item = map_place(map, parser_fold(parser, name.text));
    if (item->value) {
        PARSER_FAIL(parser, name.at, "pipeline_duplicate", "%s \"%s\" is given twice", what,
                    shorten(parser, slice_of(name.text)));
        return error_hint(parser->err, "Remove or rename one of the two. Names ignore case.");
    }
    item->value = value;
    return true;
}

void parser_notice(struct parser *parser, const struct token *at, const char *text)
{
    PARSER_PUSH(parser, parser->pipeline->notices, parser->pipeline->notice_count,
                arena_format(parser->arena, "%s:%u: %s", parser->script.path, at->line, text));
}
