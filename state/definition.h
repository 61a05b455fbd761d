/* definition.h: what a table was defined as, and what was decided for it from its first records.
 *
 * Every shard stores it. With brokers the members agree on it through the control topic, where the
 * first proposal of each revision wins. A later revision only adds: a decision, shards or columns.
 */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"
#include "base/hash.h"
#include "schemas/codec/json_write.h"

struct defined_flow {
    const char *source;   /* The topic, or the path as written. */
    const char *topic_id; /* "" on files, or where the broker has none. */
    const char *format;   /* Its name; "" until a record has been seen. */
    bool log_order;       /* SEQUENCE BY _commit_timestamp on an envelope. */
};

/* The source partition that a shard reads. On files a table is one shard, which reads all flows. */
struct anchor {
    uint32_t flow;
    int32_t partition;
};

/* How the source writes a key as a Kafka key. These numbers are stored. */
enum key_form {
    KEY_FORM_OBJECT, /* A JSON object of the key columns. */
    KEY_FORM_JSON,   /* The one key column's JSON value. */
    KEY_FORM_TEXT,   /* The one key column's string, without quotes. */
};

/* One key column in that Kafka key: the text before it, and which column it is. */
struct key_piece {
    struct slice before;
    size_t key;
};

/* Which shard has a key: the partition that the source's producer would choose, as far as its first
 * records showed. So in the usual case no record has to move, and in any case a key has one shard.
 */
struct route {
    const char **keys; /* None until decided. */
    size_t key_count;
    struct key_piece *pieces; /* As many as keys. */
    struct slice closing;
    enum key_form form;
    enum json_spelling spelling;
    enum partitioner partitioner;
    bool direct; /* The first records were all where they belong, and later ones must be. */
};

struct definition {
    const char *table;
    uint64_t revision;   /* From 1. */
    const char *meaning; /* table_meaning() */
    int scd_type;
    struct defined_flow *flows;
    size_t flow_count;
    struct anchor *anchors; /* By shard. */
    int32_t shard_count;
    int32_t key_shard_count; /* The shards that hold keys: those there were at first. */
    int32_t feed_partition_count;
    const char *changelog_id, *inbox_id;
    struct route route;
    struct arena arena; /* Holds all of the above, in a definition that was unpacked. */
};

void definition_pack(struct buffer *out, const struct definition *definition);

/* These return a definition that owns its parts. */
struct definition *definition_unpack(struct slice packed, struct error *err);
struct definition *definition_copy(const struct definition *definition);

/* Whether any record has been read under it. Until then, it may be replaced by any other. */
bool definition_is_used(const struct definition *definition);

/* Whether `later` keeps every decision of `earlier`. */
bool definition_keeps(const struct definition *later, const struct definition *earlier);

void definition_free(struct definition *definition);
