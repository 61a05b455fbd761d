/* typed.h: the encodings that have a schema: connect-json and avro.
 *
 * A typed feed serves one state of a table's columns; when they change, make another. Whatever can
 * fail comes before a row is accepted (check, register), so that encoding never does.
 *
 * A value may still not fit its field: a decimal has no NaN, nanoseconds end in 2262, and a row may
 * be older than its feed. connect-json then gives that one record a schema in which the field is a
 * string. Avro cannot, so the check refuses such a value; one that is stored already is written as
 * null, and given back in `unfit`. A column of unknown type has no field while it is null. */
#pragma once

#include "schemas/change/stamp.h"
#include "schemas/decode/registered.h"
#include "schemas/feed/style.h"
#include "schemas/feed/typed_table.h"

/* Fails with an ERROR_TABLE if the encoding needs types, and the row has a value without one. */
bool typed_check_known(enum feed_encoding encoding, const struct columns *columns, struct slice row,
                       struct error *err);

struct typed_feed;

/* It copies what it needs. */
struct typed_feed *typed_feed_new(struct feed_style style, const struct typed_table *table);
void typed_feed_free(struct typed_feed *feed);

/* Fails with an ERROR_RECORD if a change cannot be encoded. `row` is empty for a delete, and else
 * in the columns that the feed was made from. */
bool typed_feed_check(struct typed_feed *feed, struct slice row, struct stamp stamp,
                      struct error *err);

/* Avro needs this before it encodes. It fails as the registry does, and may then be repeated. */
bool typed_feed_register(struct typed_feed *feed, struct schema_registry registry,
                         const char *topic, struct error *err);

struct typed_record {
    struct slice key, value;   /* A tombstone's value is NO_SLICE. */
    struct slice unfit;        /* Avro: a JSON object of the values that were written as null. */
    struct slice unfit_column; /* The first whose value did not fit; `data` is NULL if all did. */
};

/* Encodes a key and a value that shape.h wrote. The result lasts until the next call. False if Avro
 * cannot hold the key: no record of that row has ever been in the feed, and this is none either. */
bool typed_feed_encode(struct typed_feed *feed, struct slice key, struct slice value,
                       struct typed_record *record);
