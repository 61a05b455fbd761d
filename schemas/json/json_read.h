/* json_read.h: a validating JSON tokenizer that copies and converts nothing.
 *
 * It takes RFC 8259 and nothing more: strings must be well-formed UTF-8 with paired surrogates. It
 * never reads outside its input, and needs neither padding nor a terminator.
 *
 *   {"op":"c","after":{"id":7,"tags":[1,2]}}          with a depth of 2 gives these tokens:
 *
 *   0 object (span 5)   1 op "c"   2 after (span 3)   3 id 7   4 tags [1,2]
 *
 * Only members of objects are tokens, and only down to the depth asked for. Whatever lies deeper,
 * or in an array, is validated and stays inside its parent's text; json_items walks that. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

enum json_kind {
    JSON_NULL,
    JSON_BOOLEAN,
    JSON_NUMBER,
    JSON_STRING,
    JSON_ARRAY,
    JSON_OBJECT,
};

struct json_token {
    struct slice name; /* As written, without its quotes. Empty for the root. */
    struct slice text; /* The whole value as written, with its quotes or brackets. */
    uint32_t span;     /* This token and those inside it: its next sibling is at `token + span`. */
    uint8_t kind;      /* An enum json_kind. */
    bool name_escaped; /* The name has a backslash. */
    bool spaced;       /* An array or object with white space between any of its parts. */
};

/* Reusable, so that a steady stream allocates nothing. Zeroed, it is empty. */
struct json_document {
    struct json_token *tokens; /* The root is the first. They point into the input. */
    size_t count, capacity;
    struct json_label
        *labels; /* Names from earlier inputs. They speed it up, and change no result. */
    size_t label_count;
};

/* Fails with an ERROR_RECORD that gives the cause and the byte, but none of the input:
 *   json_malformed      bad grammar, bad UTF-8, or anything but white space after the value
 *   nesting_too_deep    above NESTING_MAX arrays and objects
 *   too_many_columns    an object within `depth` has above COLUMNS_MAX members */
bool json_parse(struct json_document *document, struct slice input, unsigned depth,
                struct error *err);

void json_document_free(struct json_document *document);

/* Returns the last member of `object` with exactly this name, however it is escaped. NULL if there
 * is none, or if `object` is NULL or no object. */
const struct json_token *json_member(const struct json_token *object, struct slice name);

/* Python and MongoDB write NaN, Infinity and -Infinity as bare words, which JSON lacks. Appends the
 * text with each of them quoted. */
void json_quote_nonfinite(struct buffer *out, struct slice text);

/* Everything below takes the text of one value that has been validated, without space around it. */

static inline enum json_kind json_kind_of(struct slice text)
{
    switch (text.data[0]) {
    case 'n':
        return JSON_NULL;
    case 't':
    case 'f':
        return JSON_BOOLEAN;
    case '"':
        return JSON_STRING;
    case '[':
        return JSON_ARRAY;
    case '{':
        return JSON_OBJECT;
    default:
        return JSON_NUMBER;
    }
}

/* A string's text without its quotes, still escaped. */
static inline struct slice json_inside(struct slice string)
{
    return (struct slice){string.data + 1, string.size - 2};
}

/* Appends the UTF-8 that the inside of a string stands for. */
void json_unescape(struct buffer *out, struct slice inside);

/* Returns that UTF-8: `inside` itself if it has no escape, or else the new content of `scratch`. */
struct slice json_unescaped(struct buffer *scratch, struct slice inside);

/* Appends the value without the white space between its parts. */
void json_compact(struct buffer *out, struct slice text);

/* Walks the elements of an array or the members of an object, allocating nothing. */
struct json_items {
    struct slice rest;
    bool named;
};

struct json_items json_items_of(struct slice text);

/* `name` is the inside of the member's name, still escaped, and empty in an array. */
bool json_items_next(struct json_items *items, struct slice *name, struct slice *value);
