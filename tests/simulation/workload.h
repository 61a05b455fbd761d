/* workload.h: what a seed asks of the product: a pipeline, the records of its topics, and the
 * changes that those records stand for.
 *
 * Records come late, twice and malformed, but never so that the design leaves the result to their
 * order of arrival. So the changes alone say what each table must hold. */
#pragma once

#include "connectors/broker.h"
#include "processor/language/pipeline.h"

#define WORKLOAD_KEYS_MAX 12
#define WORKLOAD_TOPICS_MAX 3
#define WORKLOAD_TABLES_MAX 3
#define NO_KEY (-1)

/* The columns beside the key, "id". */
enum workload_column {
    COLUMN_V,     /* Has few values, so that many updates change nothing. */
    COLUMN_DOC,   /* Out of line: Debezium sends a placeholder where it is unchanged. */
    COLUMN_EXTRA, /* Appears part of the way through. */
    COLUMN_KINDS,
};

struct source_change {
    enum {
        SOURCE_UPSERT,
        SOURCE_DELETE,
        SOURCE_TRUNCATE,
    } kind;
    int key;
    int old_key; /* In the upsert of a key change, which follows its delete. Else NO_KEY. */
    const char *cells[COLUMN_KINDS]; /* JSON text, or NULL for unchanged. */
    int64_t time;
    const char *stamp; /* That time as JSON text. */
};

/* How the producer chooses a record's partition. */
enum placement {
    PLACED_BY_MURMUR2,
    PLACED_BY_CRC32,
    PLACED_BY_OWN_RULE, /* One partition for a key, but not one that Tideline can foresee. */
    PLACED_ANYWHERE,
};

/* A record to be produced. A partition that the topic lacks is added first. */
struct posting {
    struct message message;
    bool bad;
};

struct source_topic {
    const char *name;
    int32_t partition_count; /* At first. */
    enum placement placement;
    bool enveloped;
    bool late;  /* It is made only when its first record is due. */
    bool grows; /* It gains a partition part of the way through. */
    bool truncates, changes_keys, has_bad_records;
    bool moves_placeholders; /* A key change may leave a column unchanged. */

    LIST(struct source_change) changes; /* In their true order. */
    LIST(struct posting) postings;
};

struct target_table {
    const char *name;
    int scd_type;
    bool tracks_only_v;
    const struct source_topic *topics[2]; /* By flow. */
    size_t topic_count;
};

struct workload {
    const char *text;
    struct pipeline *pipeline;
    struct source_topic topics[WORKLOAD_TOPICS_MAX];
    struct target_table tables[WORKLOAD_TABLES_MAX];
    size_t topic_count, table_count;

    int key_count;
    bool stamps_are_instants;
    bool stops_on_error; /* A bad record stops its shard until an operator skips it. */
    uint64_t random;
    struct arena arena;
};

/* Each topic gets from a few to about `changes_max` changes. */
struct workload *workload_new(uint64_t seed, size_t changes_max);

/* The same for one table, "t0", of a topic whose settings are given. */
struct workload *workload_of_topic(uint64_t seed, size_t changes_max,
                                   const struct source_topic *topic, int scd_type);
void workload_free(struct workload *workload);

/* Whether each key's changes can reach the table in only one order, and so give only one feed. */
bool workload_fixes_feed(const struct target_table *table);

/* producers.c: fills in a topic's changes and postings. */
void workload_write_topic(struct workload *workload, struct source_topic *topic,
                          size_t change_count);
