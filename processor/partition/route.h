/* route.h: which shard has a key. It is the partition of the bytes that route_spell writes, which
 * depend on the key's value alone. Where those are the very bytes that the source writes, no record
 * has to move; where they are not, records cross to their shard, and all else is the same. */
#pragma once

#include "processor/partition/kafka_key.h"

/* Replaces the content of `out` with the Kafka key that the source would write for `key`. */
struct slice route_spell(const struct route *route, struct slice key, struct buffer *out);

int32_t route_shard(const struct definition *definition, struct slice key, struct buffer *scratch);

/* Whether a record with this key is what a directly read table assumes: its Kafka key, just read,
 * has the route's schema, is exactly the table's, and is in the partition that its bytes belong in.
 * Fails with the ERROR_TABLE "key_schema_changed" or "key_in_wrong_partition". */
bool route_check(const struct definition *definition, const struct record *record, struct slice key,
                 struct kafka_key *kafka_key, struct error *err);

/* A record, and the key that its change has. */
struct route_sample {
    const struct record *record;
    struct slice key;
};

/* route_learn.c: fills in `definition->route`, whose keys are set and which is that of `rules`, so
 * that as many of the samples as can be stay where they are. `types` are those of the key columns
 * in the rows' schema. The route borrows from the definition's arena. Fails as kafka_key_read does.
 */
bool route_learn(struct definition *definition, const struct key_rules *rules,
                 const struct type *types, const struct route_sample *samples, size_t count,
                 struct error *err);
