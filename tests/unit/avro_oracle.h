/* avro_oracle.h: avro-c as the reference for our decoder, on seeded schemas and values. */
#pragma once

#include <avro.h>

#include "base/buffer.h"

/* Appends a schema without logical types, which avro-c would drop. */
void oracle_draw_schema(struct buffer *out, uint64_t *seed);

void oracle_draw_value(avro_value_t *value, uint64_t *seed);
void oracle_encode(struct buffer *out, avro_value_t *value);

/* True if `bytes` are one whole value. */
bool oracle_decode(struct slice bytes, avro_value_t *value);

/* Whether validated JSON text says just what the value holds. */
bool oracle_agrees(avro_value_t *value, struct slice text);
