/* document.h: a JSON tree, for schema text, registry replies and catalogs. Never for row values:
 * its numbers are doubles.
 *
 * It takes what json_parse takes, and nothing more. Names match exactly. U+0000 in a string is read
 * as U+FFFD. Any thread may parse, and any number may read one document.
 *
 * Every call takes NULL for a node, as a value that is absent, so look-ups chain. */
#pragma once

#include "schemas/json/json_read.h"

struct document; /* A node. It and its slices live as long as the root. */

/* Fails with json_parse's ERROR_RECORD. */
struct document *document_parse(struct slice text, struct error *err);
void document_free(struct document *root);

/* JSON_NULL for an absent value too. */
enum json_kind document_kind(const struct document *node);

/* Returns an object's last member of that name. */
const struct document *document_member(const struct document *object, const char *name);

/* These walk the elements of an array or the members of an object, and end with NULL. */
const struct document *document_first(const struct document *parent);
const struct document *document_next(const struct document *node);
size_t document_count(const struct document *parent);

/* Of an object's member. */
const char *document_name(const struct document *member);

bool document_is_true(const struct document *node);

/* A string's content, terminated. Its `data` is NULL for any other value. */
struct slice document_text(const struct document *node);

/* Reads a whole number of at most 15 digits, or a string that spells one. */
bool document_integer(const struct document *node, int64_t *number);
