/* known.h: the schemas that a decoder has met, compiled, and found again by their bytes.
 *
 * The most recently used comes first, so a steady stream pays for one comparison. A schema that
 * did not compile is remembered too, with its error. */
#pragma once

#include "base/arena.h"
#include "schemas/avro/avro_schema.h"
#include "schemas/decode/connect.h"
#include "schemas/decode/registered.h"
#include "schemas/decode/wrapper.h"

/* Past either, the least recently used is forgotten. The newest always stays. */
#define KNOWN_SCHEMAS_MAX 128
#define KNOWN_TEXT_BYTES_MAX (4 * MIB)

enum known_by {
    KNOWN_BY_ID,      /* `head` is a terminated subject, and its id in the registry. */
    KNOWN_BY_TEXT,    /* `head` is a container file's schema. */
    KNOWN_BY_TYPES,   /* `head` is a list of types. */
    KNOWN_BY_WRAPPER, /* `head` and `tail` are all of a message that lies round its payload. */
};

/* At most one of the four pointers is set. With none, it is a JSON Schema. */
struct known_schema {
    struct avro_schema *avro;
    struct connect_schema *connect;
    const struct row_types *types;
    struct error *refusal;
    uint64_t id; /* Of any but a JSON Schema: a hash, and never 0. */

    enum known_by by;
    struct slice head, tail;
    size_t text_bytes;
    struct arena arena;
    struct known_schema *older;
    char bytes[];
};

/* Zeroed, it is empty. A result is valid until the next schema is added. */
struct known_schemas {
    struct known_schema *newest;
};

void known_clear(struct known_schemas *known);

/* `bytes` are an id, a schema's text or a whole message. Returns NULL if it is not known. */
const struct known_schema *known_find(struct known_schemas *known, enum known_by by,
                                      struct slice bytes);

/* These compile a schema, and copy what they keep. */
const struct known_schema *known_add_registered(struct known_schemas *known, struct slice id,
                                                const struct registered_schema *registered);
const struct known_schema *known_add_text(struct known_schemas *known, struct slice text);
const struct known_schema *known_add_types(struct known_schemas *known, struct slice text);
const struct known_schema *known_add_wrapper(struct known_schemas *known, struct slice message,
                                             const struct wrapper *wrapper);

/* The payload of a message that was found by its wrapper. */
static inline struct slice known_payload(const struct known_schema *schema, struct slice message)
{
    return (struct slice){message.data + schema->head.size,
                          message.size - schema->head.size - schema->tail.size};
}
