/* kafka_key.h: a Kafka key in any encoding, read as the key columns that the table's rows have.
 *
 * A connector's key and value have a converter each, so one may have a schema and the other none.
 * Then the key is read as the rows are: a day count becomes a date if theirs do, and else stays. */
#pragma once

#include "processor/language/pipeline.h"
#include "schemas/envelope/format.h"
#include "state/definition.h"

/* What gives a flow's Kafka keys their meaning. */
struct key_rules {
    const struct table *table;
    const struct source *source;
    const struct format *format; /* May be NULL. */
    const struct route *route;
    struct schema_registry registry;
};

/* Zeroed, it is ready for use. */
struct kafka_key {
    LIST(struct slice) values;       /* The JSON of each key column; empty where it has none. */
    bool exact;                      /* It has every key column, and no other. */
    const struct json_token *object; /* If it is one. */
    struct decoded decoded;

    struct decoder *decoder;
    struct json_document written;
    struct arena arena;
    struct buffer scratch;
};

/* `types` are those of the record's row, or NULL for the route's. The values are valid until the
 * next call and as long as the record. A key that is not in the route's form gives none. Fails only
 * where the record is not at fault, with the registry's ERROR_RETRY or ERROR_TABLE. */
bool kafka_key_read(struct kafka_key *key, const struct key_rules *rules,
                    const struct record *record, const struct row_types *types, struct error *err);
void kafka_key_free(struct kafka_key *key);

/* The rest concern the key last read, and leave its values valid. */

/* Whether it is exactly this canonical key, by value. */
bool kafka_key_is(const struct kafka_key *key, struct slice canonical);

/* Tells its schema from any other, in every process: 0 for none. This is stored. */
uint64_t kafka_key_schema(struct kafka_key *key, const struct record *record);

/* Its payload as it was written, whose tokens lie in the record. NULL unless that is JSON. */
const struct json_token *kafka_key_written(struct kafka_key *key, const struct record *record);

/* Whether a member's name is `id` for the column `_id`, as with flattened MongoDB documents. */
bool kafka_key_is_alias(const struct key_rules *rules, struct slice name);

/* The key column that a member's name stands for, or `key_count`. The name is not escaped. */
size_t kafka_key_column(const struct key_rules *rules, struct slice name);

/* The type of a key column: in the key's own schema, else in the rows', else as declared. Only one
 * that is encoded counts, and otherwise it is TYPE_UNKNOWN. */
struct type kafka_key_type(struct kafka_key *key, const struct key_rules *rules, size_t column);

/* TYPE_UNKNOWN if `types` is NULL or lacks the key column, under any of its names. */
struct type kafka_key_type_in(const struct key_rules *rules, const struct row_types *types,
                              size_t column);
