/* decoder.h: a record's key or value, in any encoding, as JSON tokens.
 *
 * It reads bare JSON, JSON with Kafka Connect's inline schema, and Avro or JSON that names its
 * schema in Confluent's prefix or header. Whatever has a schema comes out without its wrapper, and
 * with its typed values written as type.h says. A schema is compiled once, and from then on known
 * by its bytes. One thread at a time. */
#pragma once

#include "schemas/decode/registered.h"
#include "schemas/json/json_read.h"
#include "schemas/record/record.h"
#include "schemas/types/type.h"

/* A record from an Avro container file has this header: the file's schema. Its value is bare. */
#define AVRO_SCHEMA_HEADER SLICE("avro.schema")

/* A record from a Parquet file has this one, as type_list.h writes it. Its value is JSON. */
#define ROW_TYPES_HEADER SLICE("__tideline.types")

/* What a source says that its records are. */
enum encoding {
    ENCODING_AUTO,
    ENCODING_JSON,
    ENCODING_AVRO,
    ENCODING_CSV,     /* Files only, whose reader gives each row as a JSON object of strings. */
    ENCODING_PARQUET, /* Files only. */
};

struct decoded {
    const struct json_token *root; /* NULL for Kafka's null, and a tombstone in any spelling. */
    uint64_t schema_id;            /* Differs from schema to schema; 0 if none gave types. */
    bool wrapped; /* It was the payload of Kafka Connect's wrapper, whose schema may be null. */
};

struct avro_node;
struct decoder;

struct decoder *decoder_new(enum record_part part, enum encoding encoding,
                            struct schema_registry registry);
void decoder_free(struct decoder *decoder);

/* Tokenizes down to `depth` as json_parse does, but to 1 at least, and not counting a wrapper. The
 * tokens are valid until the next call and as long as the record. In an object that has tokens,
 * only they are sure to show typed values; its own text may not.
 *
 * Fails with an ERROR_RECORD, which is "registry_missing" if only a registry could tell more; or
 * with the registry's ERROR_RETRY or ERROR_TABLE, and then the record is not at fault. */
bool decoder_read(struct decoder *decoder, const struct record *record, unsigned depth,
                  struct decoded *decoded, struct error *err);

/* The types of the last message's root, or of an object that is a member of it. NULL without a
 * schema. Valid until the next read. */
const struct row_types *decoder_types(struct decoder *decoder, const struct json_token *row);

/* The schema of the last message if that was Avro, or else NULL. Valid until the next read. */
const struct avro_node *decoder_avro_root(const struct decoder *decoder);
