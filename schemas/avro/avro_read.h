/* avro_read.h: an Avro datum as compact JSON and its tokens, in one pass over its bytes.
 *
 * A union is its branch's value, a record or a map is an object, an enum is its symbol, and bytes
 * are base64. Floats are as json_number.h writes them, and logical types as logical.h does. The
 * tokens are just what json_parse would make of the text, and so are the limits. */
#pragma once

#include "schemas/avro/avro_schema.h"
#include "schemas/json/json_read.h"

/* A token that was a record. */
struct avro_row {
    size_t token;
    const struct avro_node *node;
};

/* Reusable, so that a steady stream allocates nothing. Zeroed, it is empty. */
struct avro_reader {
    struct json_document document; /* Its tokens point into `text`. */
    struct buffer text, scratch;
    LIST(struct avro_row) rows;
};

void avro_reader_clear(struct avro_reader *reader);

/* `datum` must be one whole value. Fails with an ERROR_RECORD that gives the cause, the byte and
 * the field, but none of the input: "avro_malformed", that of a limit, or logical_refuse's. */
bool avro_decode(struct avro_reader *reader, const struct avro_node *node, struct slice datum,
                 unsigned depth, struct error *err);

/* The columns of one of the last datum's tokens. NULL unless that was a record. They live as long
 * as the schema. */
const struct row_types *avro_reader_types(const struct avro_reader *reader,
                                          const struct json_token *token);
