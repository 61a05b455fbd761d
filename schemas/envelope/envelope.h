/* envelope.h: the tools that formats share. Failures are ERROR_RECORD, and `name` is how their
 * message calls the member. Tokens may be NULL unless they are read as a number. */
#pragma once

#include "base/text.h"
#include "schemas/envelope/format.h"

#define IS_NAMED(token, literal) slice_equal((token)->name, SLICE(literal))

/* A slice in a static initializer. */
#define LITERAL(text)                                                                              \
    {                                                                                              \
        text, sizeof(text) - 1                                                                     \
    }

/* Finding members. */

/* NULL if the member is absent or null. */
static inline const struct json_token *envelope_member(const struct json_token *object,
                                                       const char *name)
{
    const struct json_token *member = json_member(object, slice_of(name));
    return member && member->kind != JSON_NULL ? member : NULL;
}

static inline bool envelope_has(const struct json_token *object, const char *name,
                                enum json_kind kind)
{
    const struct json_token *member = json_member(object, slice_of(name));
    return member && member->kind == kind;
}

/* Whether the token is written exactly as `text`. */
static inline bool envelope_says(const struct json_token *token, struct slice text)
{
    return token && slice_equal(token->text, text);
}

static inline bool envelope_is_blank(const struct json_token *token)
{
    return !token || slice_equal(token->text, SLICE("\"\""));
}

/* A token's text, without quotes if it is a string. */
static inline struct slice envelope_bare(const struct json_token *token)
{
    return token->kind == JSON_STRING ? json_inside(token->text) : token->text;
}

/* A string's text without its quotes. Empty for anything else, and for NULL. */
static inline struct slice envelope_text(const struct json_token *token)
{
    return token && token->kind == JSON_STRING ? json_inside(token->text) : NO_SLICE;
}

/* These take words that end with NULL. Whether a token is one of them as a string; and whether its
 * name is one of them. */
bool envelope_is_among(const struct json_token *token, const char *const *words);
bool envelope_is_named_among(const struct json_token *token, const char *const *words);

static inline bool envelope_leaves_out_unchanged(const struct event *update)
{
    return update->provenance.producer->absent == ABSENT_IS_UNCHANGED;
}

/* Refusing. */

bool envelope_refuse(const char *name, const char *expected, struct error *err);

/* The record is not of the format, `noun`, since it lacks that member. */
bool envelope_refuse_foreign(const char *noun, const char *name, struct error *err);

/* Reading positions and times. A number may also be a string of digits. */

bool envelope_number(const struct json_token *token, const char *name, uint64_t *number,
                     struct error *err);

/* A number of up to 38 digits, as a position of two parts. */
bool envelope_wide_position(const struct json_token *token, const char *name,
                            struct position *position, struct error *err);

/* The number at the end of "mysql-bin.000003". */
bool envelope_binlog_number(struct slice file, uint64_t *number);

/* Sets the event's server and transaction from a binlog's `server_id` and GTID, which is
 * "UUID:number" in MySQL and "domain-server-number" in MariaDB. */
void envelope_server(const struct json_token *id, const struct json_token *gtid,
                     struct event *event);

/* These set the event's time, unless the token is NULL: from a count of units since 1970, and from
 * ISO 8601 text, which is UTC if it has no zone. */
bool envelope_epoch(const struct json_token *token, const char *name, uint64_t unit_ns,
                    struct event *event, struct error *err);
bool envelope_time(const struct json_token *token, const char *name, struct event *event,
                   struct error *err);

/* Making rows and names, in the reading's arena. */

/* An object without members, with room for `capacity` of them. Its text is that of `like`. */
struct json_token *envelope_object(struct reading *reading, const struct json_token *like,
                                   size_t capacity);

/* Appends a copy of the member, without the tokens inside it, and returns the copy. */
struct json_token *envelope_add(struct json_token *object, const struct json_token *member);

/* A member that holds `text`, which is compact JSON. */
struct json_token envelope_token(struct slice name, struct slice text);

/* The object without the members that have these names. */
const struct json_token *envelope_without(struct reading *reading, const struct json_token *object,
                                          const char *const *names);

/* The names in an array of strings. There are none in anything else. */
size_t envelope_names(struct reading *reading, const struct json_token *array,
                      const struct slice **names);

/* Appends text that spells a JSON number, but for leading zeros, which it drops. */
bool envelope_write_number(struct buffer *out, struct slice text);
