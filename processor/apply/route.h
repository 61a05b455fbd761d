/* route.h: between a table's keys and Kafka's: which shard has a key, and what a Kafka key says. */
#pragma once

#include "schemas/codec/json_read.h"
#include "schemas/record.h"
#include "state/definition.h"

/* A Kafka key, read as key columns. Zeroed, it is ready for use. */
struct kafka_key {
    LIST(struct slice) values; /* The JSON of each key column; empty where it has none. */
    bool exact;                /* It has every key column, and nothing else. */
    bool object;               /* It is a JSON object, whose members `document` has. */
    struct json_document document;
    struct buffer scratch;
};

/* The values borrow from `bytes` and `key`. Bytes that are not in the route's form give none. */
void kafka_key_read(struct kafka_key *key, const struct route *route, struct slice bytes);
void kafka_key_free(struct kafka_key *key);

/* Replaces the content of `out` with the Kafka key that the source would write for `key`. */
struct slice route_spell(const struct route *route, struct slice key, struct buffer *out);

int32_t route_shard(const struct definition *definition, struct slice key, struct buffer *scratch);

/* Whether a record with this key is what a directly read table assumes: its Kafka key is exactly
 * the table's, and it is in the partition that its bytes belong in. */
bool route_holds(const struct definition *definition, const struct record *record, struct slice key,
                 struct kafka_key *scratch);

/* A record, and the key that its change has. */
struct route_sample {
    const struct record *record;
    struct slice key;
};

/* Fills in `definition->route`, whose keys are set, so that as many of the samples as can be stay
 * where they are. `trusted` says that the format's producers are known to partition by key. The
 * route borrows from `arena`. */
void route_learn(struct definition *definition, const struct route_sample *samples, size_t count,
                 bool trusted, struct arena *arena);
