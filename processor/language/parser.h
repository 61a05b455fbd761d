/* parser.h: the cursor over a pipeline's tokens, and what all parts of the grammar share.
 *
 *   statements.c        CREATE SOURCE, CREATE STREAMING TABLE, CREATE FEED, and the forms of a flow
 *   declaration.c       a table's columns and their types
 *   alter.c             ALTER TABLE
 *   options.c           the tables of source options, table properties and feed options
 *   clauses.c           the table of a flow's clauses
 *   condition_parse.c   conditions
 *   check.c             joins flows with their sources, tables and feeds, once all is read
 *
 * The grammar is written as phrases: keywords and symbols with one space between them. The cursor
 * remembers what it was asked for at the furthest token reached, so parser_unexpected knows what
 * could have stood there, and no rule has to list its alternatives twice.
 *
 * The first failure sets `err` and ends the parse. All results are in the pipeline's arena. */
#pragma once

#include "processor/language/lexer.h"
#include "processor/language/pipeline.h"

#define EXPECTED_MAX 48

/* A name, and where it was written. */
struct label {
    const char *text;
    const struct token *at;
};

struct expected {
    const char *text; /* The rest of a phrase, or a description such as "a column". */
    enum {
        EXPECTED_PHRASE,
        EXPECTED_UNSUPPORTED,
        EXPECTED_DESCRIPTION
    } kind;
};

struct parser {
    struct script script;
    const struct token *next;
    struct pipeline *pipeline;
    struct arena *arena;
    struct error *err;

    const struct token *furthest;
    struct expected expected[EXPECTED_MAX];
    size_t expected_count;

    struct map sources;                /* The declared ones, by folded name. */
    struct map flow_names, feed_names; /* By folded name. */
    LIST(struct source_draft *) source_drafts;
    LIST(struct table_declaration *) table_declarations;
    LIST(struct feed_draft *) feed_drafts;
    LIST(struct flow_draft *) flow_drafts;
    LIST(struct alteration *) alterations;

    struct buffer folded;
};

/* Fails at a token, with a code and a printf format. */
#define PARSER_FAIL(parser, token, ...)                                                            \
    script_fail(&(parser)->script, (token)->written.data, (parser)->err, __VA_ARGS__)

/* Appends to an array in the arena that began as NULL and has only ever grown by this macro. */
#define PARSER_PUSH(parser, items, count, ...)                                                     \
    do {                                                                                           \
        (items) = parser_make_room(parser, items, count, sizeof *(items));                         \
        (items)[count] = (__VA_ARGS__);                                                            \
        (count)++;                                                                                 \
    } while (0)

NEVER_NULL void *parser_make_room(struct parser *parser, void *items, size_t count, size_t size);

/* Whether the phrase comes next. It takes nothing, and errors do not learn of the phrase. */
bool parser_at(const struct parser *parser, const char *phrase);

/* Takes the phrase if all of it comes next. */
bool parser_accept(struct parser *parser, const char *phrase);

/* Takes the phrase, or fails. */
bool parser_expect(struct parser *parser, const char *phrase);

/* Takes a token of this kind, or fails. `what` describes it, as in "a string". */
const struct token *parser_expect_kind(struct parser *parser, enum token_kind kind,
                                       const char *what);

/* Fails with what was expected and the nearest known word. `what` adds to the list, or is NULL. */
bool parser_unexpected(struct parser *parser, const char *what);

/* Fails with "FEATURE is not supported by this version". */
bool parser_unsupported(struct parser *parser, const struct token *at, const char *feature,
                        const char *way_out);

/* Fails as parser_unsupported if the phrase comes next, and returns true if it does not. */
bool parser_refuse(struct parser *parser, const char *phrase, const char *way_out);

/* Reads one part of a column's name. */
bool parser_read_identifier(struct parser *parser, struct label *label);

/* Reads the name of a source, table, flow or option, which may have dots and hyphens. */
bool parser_read_name(struct parser *parser, const char *what, struct label *label);

/* The tokens from `first` to the cursor as written, cut short if long: for errors. */
const char *parser_shown(struct parser *parser, const struct token *first);

/* A name's key in a map that ignores case. Valid until the next call. */
struct slice parser_fold(struct parser *parser, const char *name);

/* Adds a name to such a map, or fails if it is there. `what` is a noun, such as "flow". */
bool parser_define(struct parser *parser, struct map *map, const char *what, struct label name,
                   void *value);

void parser_notice(struct parser *parser, const struct token *at, const char *text);
