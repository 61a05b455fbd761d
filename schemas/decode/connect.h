/* connect.h: Kafka Connect's inline schema, the "schema" of {"schema":...,"payload":...}.
 *
 * A schema is compiled once and is read-only afterwards. Converting a payload visits only the
 * members that have a logical type in them. A null stays null whatever the schema's default, and a
 * member that the schema lacks stays as it came. */
#pragma once

#include "base/arena.h"
#include "schemas/json/json_read.h"
#include "schemas/types/type.h"

struct connect_schema;

/* Takes the text of the schema object, and keeps none of it. Fails with an ERROR_RECORD. */
struct connect_schema *connect_compile(struct slice text, struct error *err);
void connect_free(struct connect_schema *schema);

/* Where converted values live. Zeroed, it is empty. */
struct connect_values {
    struct arena arena;
    struct buffer scratch;
};

void connect_values_free(struct connect_values *values);

/* Gives the tokens of a payload, parsed to any depth, the `text` and `kind` of their typed values.
 * Those last until `values` is used again. No `span` changes. The root and an envelope's row images
 * keep their own text if they have tokens inside. Fails with an ERROR_RECORD. */
bool connect_convert(const struct connect_schema *schema, struct json_token *payload,
                     struct connect_values *values, struct error *err);

/* The columns of the root, if `member` is NO_SLICE, or of the root's member of that name (as a
 * token has it). NULL if that is no struct. They live as long as the schema. */
const struct row_types *connect_types(const struct connect_schema *schema, struct slice member);
