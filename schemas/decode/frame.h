/* frame.h: how a Kafka record names its schema in a registry, as Confluent's serializers do.
 *
 *   prefix form   0x00, an id of 4 bytes, the body      or   0x01, a GUID of 16 bytes, the body
 *   header form   the same in __key_schema_id or __value_schema_id, and the body is bare */
#pragma once

#include "base/error.h"
#include "schemas/record/record.h"

struct frame {
    struct slice id;     /* As schema_registry's find takes it. Empty if there is no frame. */
    struct slice prefix; /* What stands before the body. Empty in the header form. */
    struct slice body;
};

/* The header comes first, since a bare body may start with any byte. Fails with an ERROR_RECORD if
 * a frame is cut short, if the header holds none, or if Apicurio's header stands in its place. */
bool frame_read(const struct record *record, enum record_part part, struct frame *frame,
                struct error *err);

/* Call this with the error of a frame whose schema was not found. Where the id is the upper half of
 * one of Apicurio's, it says so instead. Returns false. */
bool frame_explain_unknown(const struct frame *frame, enum record_part part, struct error *err);

/* Whether the bytes are in an encoding that we can name but not read. */
bool frame_is_foreign(struct slice bytes);

/* Sets the ERROR_RECORD for bytes, not empty, that should have had a frame. Returns false. */
bool frame_refuse(struct slice bytes, enum record_part part, struct error *err);
