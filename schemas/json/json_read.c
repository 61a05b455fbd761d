/* The tokenizer descends once for each array or object, so NESTING_MAX bounds its stack. Each
 * parse_ function returns the byte after what it took, or NULL with the error set. */
#include "schemas/json/json_read.h"

#include <stdlib.h>

#include "schemas/json/json_scan.h"
#include "schemas/record/limits.h"

#define COLD static __attribute__((cold, noinline))

/* A stream repeats its names, and to confirm one is quicker than to find its end. So each member
 * has a slot, in the order of the text, with the plain name that was there last. */
struct json_label {
    char text[2 * JSON_BLOCK_BYTES]; /* "name": */
    uint32_t name_size;
    uint32_t inner_slots; /* The most that its value has taken, so that a null shifts no others. */
};

#define LABELS_MIN 16
#define LABELS_MAX 1024

struct json_parser {
    struct json_document *document;
    const char *start, *end;
    const char *last_space; /* Where the latest white space between parts began. */
    unsigned depth;
    uint32_t slot; /* The next member's. */
    struct error *err;
};

COLD const char *malformed(struct json_parser *parser, const char *at, const char *cause)
{
    error_set(parser->err, ERROR_RECORD, "json_malformed", "malformed JSON at byte %zu: %s",
              (size_t)(at - parser->start) + 1, at == parser->end ? "it ends too early" : cause);
    error_hint(parser->err, "A record must be one whole JSON value, in UTF-8.");
    return NULL;
}

COLD const char *too_deep(struct json_parser *parser, const char *at)
{
    error_set(parser->err, ERROR_RECORD, "nesting_too_deep",
              "JSON nesting passes the limit of %d levels at byte %zu", NESTING_MAX,
              (size_t)(at - parser->start) + 1);
    error_hint(parser->err, "Flatten the value, or send it as a string.");
    return NULL;
}

COLD const char *too_wide(struct json_parser *parser, const char *at)
{
    error_set(parser->err, ERROR_RECORD, "too_many_columns",
              "an object passes the limit of %d columns at byte %zu", COLUMNS_MAX,
              (size_t)(at - parser->start) + 1);
    error_hint(parser->err, "Send fewer columns, or send some of them as one string.");
    return NULL;
}

COLD void grow_tokens(struct json_document *document)
{
    document->capacity = document->capacity * 2 + 64;
    document->tokens =
        memory_resize(document->tokens, document->capacity, sizeof *document->tokens);
}

COLD void grow_labels(struct json_document *document)
{
    free(document->labels);
    document->label_count = MAX(document->label_count * 2, LABELS_MIN);
    document->labels = memory_zeroed(document->label_count, sizeof *document->labels);
}

HOT struct json_label *label_at(const struct json_document *document, uint32_t slot)
{
    return &document->labels[slot & (document->label_count - 1)];
}

HOT size_t add_token(struct json_document *document)
{
    if (document->count == document->capacity)
        grow_tokens(document);
    return document->count++;
}

COLD const char *pass_space(struct json_parser *parser, const char *at)
{
    parser->last_space = at;
    return json_skip_space(at, parser->end);
}

/* Moves past any white space, and returns the byte there: 0 at the end. */
HOT char peek(struct json_parser *parser, const char **at, const char *end)
{
    if (__builtin_expect(*at < end && (unsigned char)**at > ' ', 1))
        return **at;
    if (*at < end && json_is_space(**at))
        *at = pass_space(parser, *at);
    return (char)(*at < end ? **at : 0);
}

/* Goes on from the first byte that is not plain. */
static const char *parse_string_rest(struct json_parser *parser, const char *at, bool *escaped)
{
    const char *end = parser->end;
    while (at < end && *at != '"') {
        const char *next;
        uint32_t character;
        if (*at == '\\') {
            *escaped = true;
            next = json_read_escape(at, end, &character);
            if (!next)
                return malformed(parser, at, "a bad escape or an unpaired surrogate");
        } else if ((unsigned char)*at < 0x20) {
            return malformed(parser, at, "a control character in a string");
        } else {
            next = json_skip_character(at, end);
            if (!next)
                return malformed(parser, at, "invalid UTF-8");
        }
        at = json_skip_plain(next, end);
    }
    return at < end ? at + 1 : malformed(parser, at, "an unclosed string");
}

HOT const char *parse_string(struct json_parser *parser, const char *at, const char *end,
                             bool *escaped)
{
    at = json_skip_plain(at + 1, end);
    if (__builtin_expect(at < end && *at == '"', 1))
        return at + 1;
    return parse_string_rest(parser, at, escaped);
}

HOT const char *parse_digits(struct json_parser *parser, const char *at, const char *end)
{
    const char *after = json_skip_digits(at, end);
    return after > at ? after : malformed(parser, at, "expected a digit");
}

HOT const char *parse_number(struct json_parser *parser, const char *at, const char *end)
{
    if (*at == '-')
        at++;
    at = at < end && *at == '0' ? at + 1 : parse_digits(parser, at, end);
    if (at && at < end && *at == '.')
        at = parse_digits(parser, at + 1, end);
    if (at && at < end && (*at == 'e' || *at == 'E')) {
        at++;
        at = parse_digits(parser, at + (at < end && (*at == '+' || *at == '-')), end);
    }
    return at;
}

HOT const char *parse_word(struct json_parser *parser, const char *at, struct slice word)
{
    if ((size_t)(parser->end - at) >= word.size && memcmp(at, word.data, word.size) == 0)
        return at + word.size;
    return malformed(parser, at, "expected a value");
}

static const char *parse_array(struct json_parser *parser, const char *at, unsigned level);
static const char *parse_object(struct json_parser *parser, const char *at, unsigned level,
                                bool listed);

/* `level` counts the arrays and objects around the value. With `listed` it has a token, and so may
 * its members. */
HOT const char *parse_value(struct json_parser *parser, const char *at, const char *end,
                            unsigned level, bool listed, uint8_t *kind)
{
    char first = (char)(at < end ? *at : 0);
    if (first == '"') {
        bool escaped;
        *kind = JSON_STRING;
        return parse_string(parser, at, end, &escaped);
    }
    if (json_is_digit(first) || first == '-') {
        *kind = JSON_NUMBER;
        return parse_number(parser, at, end);
    }
    if (first == '{' || first == '[') {
        *kind = first == '{' ? JSON_OBJECT : JSON_ARRAY;
        if (level == NESTING_MAX)
            return too_deep(parser, at);
        return first == '{' ? parse_object(parser, at, level + 1, listed && level < parser->depth)
                            : parse_array(parser, at, level + 1);
    }
    *kind = first == 'n' ? JSON_NULL : JSON_BOOLEAN;
    if (first == 'n')
        return parse_word(parser, at, SLICE("null"));
    if (first == 't')
        return parse_word(parser, at, SLICE("true"));
    return parse_word(parser, at, SLICE("false"));
}

HOT const char *parse_token(struct json_parser *parser, const char *at, const char *end,
                            unsigned level, struct slice name, bool name_escaped)
{
    struct json_document *document = parser->document;
    size_t index = add_token(document);
    uint8_t kind;
    const char *after = parse_value(parser, at, end, level, true, &kind);
    if (!after)
        return NULL;
    struct json_token *token = &document->tokens[index];
    token->name = name;
    token->text = (struct slice){at, (size_t)(after - at)};
    token->span = (uint32_t)(document->count - index);
    token->kind = kind;
    token->name_escaped = name_escaped;
    token->spaced = parser->last_space > at;
    return after;
}

static const char *parse_array(struct json_parser *parser, const char *at, unsigned level)
{
    const char *end = parser->end;
    at++;
    if (peek(parser, &at, end) == ']')
        return at + 1;
    for (;;) {
        uint8_t kind;
        at = parse_value(parser, at, end, level, false, &kind);
        if (!at)
            return NULL;
        char next = peek(parser, &at, end);
        if (next != ',')
            return next == ']' ? at + 1 : malformed(parser, at, "expected ',' or ']'");
        at++;
        peek(parser, &at, end);
    }
}

HOT const char *parse_member(struct json_parser *parser, const char *at, const char *end,
                             unsigned level, bool listed)
{
    if (peek(parser, &at, end) != '"')
        return malformed(parser, at, "expected a name in double quotes");
    const char *quote = at;
    bool escaped = false;
    at = parse_string(parser, at, end, &escaped);
    if (!at)
        return NULL;
    struct slice name = {quote + 1, (size_t)(at - quote) - 2};
    if (peek(parser, &at, end) != ':')
        return malformed(parser, at, "expected ':'");
    at++;
    peek(parser, &at, end);
    uint8_t kind;
    return listed ? parse_token(parser, at, end, level, name, escaped)
                  : parse_value(parser, at, end, level, false, &kind);
}

/* The usual_ functions pass what most members are made of, and give NULL for anything else, valid
 * or not. They start at or before `last`, which leaves a block and a few bytes of input after it.
 */
#define USUAL_MARGIN (JSON_BLOCK_BYTES + 8)

HOT const char *usual_run(const char *at, const char *last, size_t (*count_in)(const char *block))
{
    size_t count;
    while (__builtin_expect((count = count_in(at)) == JSON_BLOCK_BYTES, 0))
        if ((at += JSON_BLOCK_BYTES) > last)
            return NULL;
    return at + count;
}

HOT const char *usual_string(const char *at, const char *last)
{
    for (at++; (at = usual_run(at, last, json_count_plain));) {
        if (__builtin_expect(*at == '"', 1))
            return at + 1;
        if (*at == '\\')
            at = at[1] == '"' || at[1] == '\\' || at[1] == 'n' ? at + 2 : NULL;
        else
            at = (unsigned char)*at >= 0x80 ? json_skip_character(at, at + 4) : NULL;
        if (!at || at > last)
            break;
    }
    return NULL;
}

/* It may stop short in a number, and then no comma follows. */
HOT const char *usual_value(const char *at, const char *last, uint8_t *kind)
{
    *kind = JSON_STRING;
    if (*at == '"')
        return usual_string(at, last);
    *kind = JSON_NUMBER;
    if (json_is_digit(*at)) {
        at = *at == '0' ? at + 1 : usual_run(at, last, json_count_digits);
        if (at && *at == '.' && at < last && json_is_digit(at[1]))
            return usual_run(at + 1, last, json_count_digits);
        return at;
    }
    *kind = JSON_NULL;
    if (memcmp(at, "null", 4) == 0)
        return at + 4;
    *kind = JSON_BOOLEAN;
    return memcmp(at, "true", 4) == 0 ? at + 4 : memcmp(at, "false", 5) == 0 ? at + 5 : NULL;
}

/* Gives the start of the value. `at` is a quote, which a label that is still zero lacks. */
HOT const char *usual_name(const char *at, const char *last, struct json_label *label)
{
    size_t size = label->name_size + 3;
    size_t same = json_count_same(at, label->text);
    if (__builtin_expect(same >= size, 1))
        return at + size;
    if (same == JSON_BLOCK_BYTES && last - at >= JSON_BLOCK_BYTES &&
        same + json_count_same(at + same, label->text + same) >= size)
        return at + size;
    const char *quote = usual_run(at + 1, last, json_count_plain);
    if (!quote || memcmp(quote, "\":", 2) != 0)
        return NULL;
    size = (size_t)(quote + 2 - at);
    if (last - at >= JSON_BLOCK_BYTES && size <= sizeof label->text) {
        *label = (struct json_label){.name_size = (uint32_t)size - 3};
        memcpy(label->text, at, sizeof label->text);
    }
    return at + size;
}

/* Makes tokens of up to `limit` members that have a plain name, a usual value and no white space.
 * `at` is the brace or comma before the first, and the result is the byte after the last. Apart
 * from the rest, this loop keeps all in registers. */
static __attribute__((noinline)) const char *parse_usual_members(struct json_parser *parser,
                                                                 const char *at, size_t limit)
{
    const struct json_document document = *parser->document;
    const char *last = parser->end - USUAL_MARGIN;
    struct json_token *token = document.tokens + document.count;
    const struct json_token *tokens_end = token + MIN(limit, document.capacity - document.count);
    uint32_t slot = parser->slot;
    while (token < tokens_end && at < last && at[1] == '"') {
        struct json_label *label = label_at(&document, slot);
        const char *value = usual_name(at + 1, last, label);
        uint8_t kind;
        const char *after = value && value <= last ? usual_value(value, last, &kind) : NULL;
        if (!after || (*after != ',' && *after != '}'))
            break;
        *token++ = (struct json_token){{at + 2, (size_t)(value - at - 4)},
                                       {value, (size_t)(after - value)},
                                       .span = 1,
                                       .kind = kind};
        slot += 1 + label->inner_slots;
        at = after;
        if (*at == '}')
            break;
    }
    parser->slot = slot;
    parser->document->count = (size_t)(token - document.tokens);
    return at;
}

HOT const char *parse_other_member(struct json_parser *parser, const char *at, unsigned level)
{
    struct json_label *label = label_at(parser->document, parser->slot++);
    uint32_t first_inner = parser->slot;
    at = parse_member(parser, at, parser->end, level, true);
    label->inner_slots = MAX(label->inner_slots, MIN(parser->slot - first_inner, LABELS_MAX));
    parser->slot = first_inner + label->inner_slots;
    return at;
}

static const char *parse_object(struct json_parser *parser, const char *at, unsigned level,
                                bool listed)
{
    const char *end = parser->end;
    const char *inside = at + 1;
    if (peek(parser, &inside, end) == '}')
        return inside + 1;
    /* `at` is the brace or the comma before a member. */
    for (size_t members = 0;; members++) {
        if (listed && end - at > USUAL_MARGIN && at[1] == '"') {
            size_t count = parser->document->count;
            at = parse_usual_members(parser, at, COLUMNS_MAX - members);
            members += parser->document->count - count;
            if (*at == '}')
                return at + 1;
        }
        if (members == COLUMNS_MAX && listed)
            return too_wide(parser, at + 1);
        at = listed ? parse_other_member(parser, at + 1, level)
                    : parse_member(parser, at + 1, end, level, false);
        if (!at)
            return NULL;
        char next = peek(parser, &at, end);
        if (next != ',')
            return next == '}' ? at + 1 : malformed(parser, at, "expected ',' or '}'");
    }
}

bool json_parse(struct json_document *document, struct slice input, unsigned depth,
                struct error *err)
{
    const char *start = input.data ? input.data : "";
    const char *end = start + input.size;
    struct json_parser parser = {document, start, end, start, depth, 0, err};
    document->count = 0;
    if (depth && !document->labels)
        grow_labels(document);
    const char *at = parse_token(&parser, json_skip_space(start, end), end, 0, SLICE(""), false);
    if (at && json_skip_space(at, end) < end)
        at = malformed(&parser, json_skip_space(at, end), "more follows the value");
    if (!at)
        document->count = 0;
    if (parser.slot > document->label_count && document->label_count < LABELS_MAX)
        grow_labels(document);
    return at != NULL;
}

void json_document_free(struct json_document *document)
{
    free(document->tokens);
    free(document->labels);
    *document = (struct json_document){0};
}

static bool escaped_name_is(struct slice inside, struct slice name)
{
    struct buffer scratch = {0};
    bool same = slice_equal(json_unescaped(&scratch, inside), name);
    buffer_free(&scratch);
    return same;
}

const struct json_token *json_member(const struct json_token *object, struct slice name)
{
    if (!object || object->kind != JSON_OBJECT)
        return NULL;
    const struct json_token *found = NULL;
    for (const struct json_token *member = object + 1; member < object + object->span;
         member += member->span)
        if (member->name_escaped ? escaped_name_is(member->name, name)
                                 : slice_equal(member->name, name))
            found = member;
    return found;
}
