/* schema.h: a table's one schema: its columns, with ids, and how they have changed. Pure.
 *
 * A shard has only the columns that it has met (columns.h), and says what it finds in *reports*.
 * The schema is a fold of the log of all reports, so whoever has read the same log has the same
 * ids. With brokers that log is in the control topic.
 *
 *   report at 10, whole: id, a       1 id, 2 a
 *   report at 30, whole: id, b       1 id, 2 a (dropped), 3 b        added b, dropped a
 *   report at 20, whole: id, a       the same: a shard that lags revives nothing
 *
 * An id is never reused, and stays through a rename, a drop and a return. */
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "schemas/types/type.h"

struct schema_column {
    uint32_t id; /* From 1. */
    struct slice name;
    LIST(struct slice) former_names; /* The oldest first. */
    struct type type;                /* It holds every value that the column has had. */
    bool dropped;                    /* The source's newest whole row lacks it. */

    /* The fold's own. */
    struct type first_type, last_type; /* In the source's oldest whole row, and in its newest. */
    int64_t first_ms;                  /* Of the report that brought it. */
    bool original;                     /* As far as is known, the source always had it. */
    unsigned change_count;
};

enum schema_change_kind {
    COLUMN_ADDED,
    COLUMN_DROPPED,
    COLUMN_RETYPED,
    COLUMN_RENAMED,
    SCHEMA_CHANGE_KINDS,
};

/* "added" and so on. */
extern const char *const schema_change_words[SCHEMA_CHANGE_KINDS];

struct schema_change {
    enum schema_change_kind kind;
    uint32_t id;
    struct slice name, old_name; /* At the time. Only a rename has the second. */
    struct type type, old_type;  /* Only a retype has the second. */
};

/* Zeroed, it is empty. Its names are terminated. */
struct table_schema {
    LIST(struct schema_column) columns; /* By id. */
    LIST(struct schema_change) changes; /* In the order found. The first columns are no change. */
    LIST(struct slice) reports;
    uint64_t shape; /* Of the newest whole report. */

    uint32_t last_id;
    int64_t oldest_ms, newest_whole_ms;
    struct map positions; /* Folded name to size_t. */
    struct arena arena;
};

/* Folds in the next report. False if it is damaged. */
bool schema_take(struct table_schema *schema, struct slice report);

/* Ignores case and former names. NULL if there is none. Valid until the next report. */
const struct schema_column *schema_find(const struct table_schema *schema, struct slice name);

void schema_free(struct table_schema *schema);

/* A report is a head and then its columns, or else one rename. These numbers are stored. */
enum report_kind {
    REPORT_STORED, /* Columns that a shard had when it opened. */
    REPORT_MET,    /* Columns that a record has added or widened. */
    REPORT_WHOLE,  /* All the columns of a row that lists all of its source's. */
    REPORT_RENAME,
};

/* `time_ms` is the record's Kafka time, or INT64_MIN. `shape` tells one whole row's names and types
 * from another's. */
void report_begin(struct buffer *out, enum report_kind kind, int64_t time_ms, uint64_t shape);

/* `type` is the shard's for the column, and `source_type` is a whole row's. Either may be unknown.
 */
void report_column(struct buffer *out, struct slice name, struct type type,
                   struct type source_type);

void report_rename(struct buffer *out, struct slice from, struct slice to);
