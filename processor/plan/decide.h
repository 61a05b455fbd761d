/* decide.h: what a pipeline leaves open is decided from the first records, once, and stored: the
 * format, the keys where KEYS is left out, and which shard has which key. */
#pragma once

#include "processor/language/pipeline.h"
#include "schemas/change/change.h"
#include "schemas/record/record.h"
#include "state/definition.h"

/* A table's first revision, with nothing decided: one shard, and no topics. The caller frees it. */
struct definition *definition_draft(const struct table *table);

/* Beside topics, the shards of files come last and hold no keys, so that a topic's records are
 * already in the shards of their keys. */
int32_t definition_count_key_shards(const struct definition *draft);

/* Returns the next revision, with the decisions that `records[0]` needs; the other records of the
 * flow are evidence. It fails, as binding would, unless that record is good under them: so a flow
 * with a misspelled key decides nothing, and can still be corrected. */
struct definition *decide(const struct table *table, const struct definition *current,
                          uint32_t flow, const struct record *records, size_t count,
                          struct schema_registry registry, struct error *err);

/* Type 2 on an envelope needs a timestamp for a stamp, since a delete has only its commit time. */
bool decide_check_stamp(const struct table *table, const struct change *change,
                        enum error_class class, struct error *err);
