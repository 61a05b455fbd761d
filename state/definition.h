/* definition.h: what a table was defined as, and what was decided for it from its first records.
 *
 * Every shard stores it. With brokers the members agree on it through the control topic, where the
 * first proposal of each revision wins. A later revision only adds: a decision, shards or columns.
 * A repair alone may replace it, along with the rows. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"
#include "base/hash.h"
#include "schemas/feed/style.h"
#include "schemas/json/json_write.h"
#include "schemas/row/columns.h"
#include "schemas/types/type.h"

struct defined_flow {
    const char *source;   /* The topic, or the path as written. */
    const char *topic_id; /* "" on files, or where the broker has none. */
    const char *format;   /* Its name; "" until a record has been seen. */
    bool log_order;       /* SEQUENCE BY _commit_timestamp on an envelope. */
    bool once;            /* Its source partitions have ends. Never set without brokers. */
    bool files;           /* The source is a path. */
};

struct defined_feed {
    const char *place;    /* The topic or the path; "" for the default one. */
    const char *topic_id; /* "" on files, or where it is not known: format 1 had none. */
    struct feed_style style;
    int32_t partition_count; /* Those that it uses: what the topic had at first. 0 on files. */
    bool partial;            /* The table has read records while the feed was not written. */
    bool removed;            /* The pipeline no longer has it. */
};

/* The source partition that a shard reads; a flow's files count as one. Without brokers a table is
 * one shard, which reads all flows. */
struct source_partition {
    uint32_t flow;
    int32_t partition;
    int64_t start; /* Where it reads from until its first commit; 0 for the oldest record. */
    int64_t end;   /* In a ONCE flow: the offset before which it ends. */
};

/* What the source's Kafka keys are, once decoded. These numbers are stored. */
enum key_form {
    KEY_FORM_OBJECT, /* An object of the key columns. */
    KEY_FORM_JSON,   /* The one key column's value. */
    KEY_FORM_TEXT,   /* The one key column's string, without quotes, which needs no decoding. */
};

/* How a Kafka key holds one column. These numbers are stored. */
enum key_coding {
    KEY_JSON_VALUE,
    KEY_JSON_COUNT,    /* Days, or the unit of the type's precision. */
    KEY_JSON_SCALED,   /* 7.90 */
    KEY_JSON_QUOTED,   /* "7.90" */
    KEY_JSON_UNSCALED, /* "AxY=" */
    KEY_JSON_VARIABLE, /* {"scale":1,"value":"Tw=="} */
    KEY_AVRO_BOOLEAN,
    KEY_AVRO_LONG, /* An int or a long, which may be a count. */
    KEY_AVRO_STRING,
    KEY_AVRO_BYTES,    /* They may be a decimal. */
    KEY_AVRO_VARIABLE, /* A record of a scale and bytes. */
    KEY_AVRO_RAW,      /* Bytes that are the whole key, and so have no length before them. */
    KEY_CODING_COUNT,
};

/* One key column in a Kafka key: the bytes before it, which column it is, and how it is written. */
struct key_piece {
    struct slice before;
    size_t key;
    enum key_coding coding;
    struct type type;
};

/* Which shard has a key: the partition that the source's producer would choose, as far as its first
 * records showed. So in the usual case no record has to move, and in any case a key has one shard.
 */
struct route {
    const char **keys; /* None until decided. */
    size_t key_count;
    struct type *types;       /* Of each key in the first rows' schema. May be NULL. */
    uint64_t schema;          /* Tells the first Kafka keys' schema; 0 if they had none. */
    struct key_piece *pieces; /* As many as keys. */
    struct slice closing;
    enum key_form form;
    enum json_spelling spelling;
    enum partitioner partitioner;
    bool direct;        /* The first records were all where they belong, and later ones must be. */
    struct slice kinds; /* An enum value_kind for each column of the first key. May be empty. */
    /* Where the source table has no key: the columns by which its rows are found. */
    const char **image;
    size_t image_count;
};

/* A column in an EXCEPT list that a table under INTO * has had, and so must go on having. */
struct excepted {
    const char *name;
    int64_t since_ms; /* The Kafka time of a record that had it. */
};

struct definition {
    const char *table;
    uint64_t revision;   /* From 1. */
    uint64_t generation; /* How often a repair has replaced it. */
    const char *meaning; /* table_meaning() */
    int scd_type;
    struct defined_flow *flows;
    size_t flow_count;
    struct source_partition *source_partitions; /* By shard. */
    int32_t shard_count;
    int32_t key_shard_count; /* The shards that hold keys: those there were at first. */
    struct defined_feed *feeds;
    size_t feed_count;
    const char *changelog_id, *inbox_id;
    struct route route;
    struct excepted *excepted;
    size_t excepted_count;
    struct renames renames; /* Those that repairs have applied. Archives have the old names. */
    struct arena arena;     /* Holds all of the above, in a definition that was unpacked. */
};

void definition_pack(struct buffer *out, const struct definition *definition);

/* These return a definition that owns its parts. */
struct definition *definition_unpack(struct slice packed, struct error *err);
struct definition *definition_copy(const struct definition *definition);

/* Whether any record has been read under it. Until then, it may be replaced by any other. */
bool definition_is_used(const struct definition *definition);

bool definition_reads_files(const struct definition *definition);

/* Whether `later` keeps every decision of `earlier`. */
bool definition_keeps(const struct definition *later, const struct definition *earlier);

void definition_free(struct definition *definition);
