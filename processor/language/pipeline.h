/* pipeline.h: a pipeline file, parsed and checked. Read-only afterwards, so threads share it.
 *
 * All text is terminated and lives as long as the pipeline. docs/language.md is the language. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"
#include "base/map.h"
#include "schemas/csv/csv.h"
#include "schemas/decode/decoder.h"
#include "schemas/feed/style.h"
#include "schemas/row/columns.h"

/* A column, or a field nested in one: a.b.c. Parts are as written, without backticks. */
struct field {
    const char **parts;
    size_t part_count;
};

/* `*`, a list, or `* EXCEPT` a list. Zeroed, it picks everything. In a list, and among a table's
 * keys, _source.lsn is the one name "_source.lsn". */
struct pick {
    enum {
        PICK_ALL,
        PICK_ONLY,
        PICK_EXCEPT
    } kind;
    const char **names;
    size_t count;
};

/* Ignores case. */
bool pick_includes(const struct pick *pick, struct slice name);

enum source_format {
    FORMAT_AUTO,
    FORMAT_PLAIN,
    FORMAT_DEBEZIUM,
    FORMAT_MAXWELL,
    FORMAT_CANAL,
    FORMAT_GOLDENGATE,
    FORMAT_DMS,
    FORMAT_DELTA_CDF,
    FORMAT_IUD,
};

/* Where a source is read from, before its first commit. */
struct start {
    enum {
        START_EARLIEST,
        START_LATEST,
        START_TIME
    } kind;
    int64_t time_ms;
    int64_t version; /* Of a Delta table, with START_EARLIEST: the earliest that counts. */
    bool has_version;
};

enum repartition {
    REPARTITION_AUTO,
    REPARTITION_TRUE,
    REPARTITION_FALSE,
};

/* What a file of a FROM SNAPSHOT flow does to its table. docs/snapshots.md has the rules. */
enum load_type {
    LOAD_IMAGE,
    LOAD_FULL,
    LOAD_DELTA,
    LOAD_DELTA_IMAGE,
    LOAD_RELOAD,
    LOAD_OVERWRITE,
    LOAD_ADDITIONAL,
};

/* The key of a table that LOAD_ADDITIONAL fills. */
#define ROW_ID_COLUMN "__ROW_ID"

/* Whether a snapshot file's number says which part it is, or is its stamp. */
enum load_parts {
    PARTS_AUTO,
    PARTS_NEVER,
    PARTS_ALWAYS,
};

struct source {
    const char *name;
    enum {
        SOURCE_TOPIC,
        SOURCE_PATTERN,
        SOURCE_PATH
    } kind;
    const char *location; /* The topic, the pattern, or the path as written. */
    const char *path;     /* For SOURCE_PATH: resolved against the pipeline's folder, or "-". */
    const char *exclude;  /* For SOURCE_PATTERN: the pattern of the topics to leave out, or NULL. */
    enum source_format format;
    enum encoding encoding;
    bool states_start; /* The pipeline gives `start`, if only its default. */
    struct start start;
    enum repartition repartition;
    enum date_order date_order;
    const char *placeholder; /* unavailable_value_placeholder, or NULL. */
    char separator;          /* Of CSV; 0 to tell it from the file. */
    bool headerless;         /* Of CSV. */
    enum csv_escape escape;
    const char *charset; /* Of text without a byte-order mark, as iconv names it; NULL for UTF-8. */
    enum load_type load;
    enum load_parts parts;
    const char *delta_column; /* NULL without one, or where the load type ignores it. */
    bool allow_empty;
    bool trusts_keys; /* check_keys = 'false' */
};

struct flow {
    const char *name;
    const struct source *source; /* In a table's flow, never a pattern. */

    /* Every column and field that the clauses below read, each once, whatever its case. */
    const struct field *fields;
    size_t field_count;

    /* Indexes into `fields`. The default is the one field _commit_timestamp. */
    const size_t *sequence;
    size_t sequence_count;
    bool sequence_is_struct;

    const struct condition *where, *delete_when, *truncate_when; /* NULL if not given. */
    struct pick columns;
    const struct pick *ignore_nulls; /* NULL without IGNORE NULL UPDATES. */
    const size_t *update_list;       /* The field of COLUMNS TO UPDATE, or NULL. */
    bool once;
    bool snapshot; /* Then its sequence is the source's delta_column, if it has one. */
};

/* Whether it gives its rows a ROW_ID_COLUMN. */
static inline bool flow_numbers_rows(const struct flow *flow)
{
    return flow->snapshot && flow->source->load == LOAD_ADDITIONAL;
}

struct feed {
    const char *name;     /* NULL for the one that a table has by default. */
    const char *topic;    /* With {table} filled in. NULL for the default. */
    const char *path;     /* Likewise, and resolved against the pipeline's folder. */
    const char *location; /* The topic, or the path as written; NULL with neither. */
    struct feed_style style;
};

/* What becomes of the live keys that a producer's full snapshot lacks. These numbers are stored. */
enum missing_keys {
    MISSING_KEYS_STOP,
    MISSING_KEYS_CLOSE,
    MISSING_KEYS_KEEP,
};

enum deletes {
    DELETES_REMOVE,
    DELETES_MARK,
    DELETES_IGNORE,
};

/* What a table's source tables are to each other. */
enum source_tables_rule {
    SOURCE_TABLES_AUTO, /* Separate, and a truncate stops the table where that is in doubt. */
    SOURCE_TABLES_SEPARATE,
    SOURCE_TABLES_ONE,
};

enum new_columns {
    NEW_COLUMNS_ADD,
    NEW_COLUMNS_IGNORE,
    NEW_COLUMNS_STOP,
};

/* What all flows into one table must agree on is here, and not in the flow. */
struct table {
    /* Safe in a topic's name and as a folder's: letters, digits, '_', '-', '.'. */
    const char *name;
    int scd_type;
    const char **keys; /* None: the fields of the Kafka key. */
    size_t key_count;
    struct pick tracked;
    const struct typed_column *declared; /* Without the columns that we write. */
    size_t declared_count;
    const char **unitless; /* The timestamps among them that state no precision. */
    size_t unitless_count;
    enum deletes deletes;
    enum missing_keys missing_keys;
    enum new_columns new_columns;
    enum source_tables_rule source_tables;
    const char *surrogate_key; /* NULL without one. */
    bool dead_letters;         /* on_error = 'dead-letter' */
    const struct feed *feeds;  /* At least one. */
    size_t feed_count;
    const struct flow *flows; /* In the file's order. At least one. */
    size_t flow_count;
    struct renames renames; /* See renames.h. */
    struct pick optional;   /* Its names are the columns that the source may lack. */
    bool from_pattern;      /* A flow INTO * made it. */
};

/* Whether the table gets a column of this name from us, in its rows or in a feed. Ignores case. */
bool table_writes_column(const struct table *table, struct slice name);

static inline bool table_has_snapshots(const struct table *table)
{
    for (size_t i = 0; i < table->flow_count; i++)
        if (table->flows[i].snapshot)
            return true;
    return false;
}

struct pipeline {
    const struct table *tables; /* Those with a flow that names them, in the file's order. */
    size_t table_count;
    const struct wildcard *wildcards; /* The flows INTO *. */
    size_t wildcard_count;
    bool reads_topics, reads_files;
    const char **notices; /* For `plan` and `run` to log: ignored properties, shared tables. */
    size_t notice_count;

    /* For pipeline_match_topic. */
    const char *path;
    struct map tables_by_name; /* Also those declared without a flow. */
    const struct feed_rule *feed_rules;
    size_t feed_rule_count;
    struct map feed_targets, source_paths;
    struct arena arena;
};

/* These fail with an ERROR_USAGE: "PATH:LINE:COLUMN: cause", with the line and a caret as detail.
 * pipeline_parse uses `path` only in errors and to resolve the sources' paths. */
struct pipeline *pipeline_load(const char *path, struct error *err);
struct pipeline *pipeline_parse(struct slice text, const char *path, struct error *err);
void pipeline_free(struct pipeline *pipeline);

/* Sets `*table` to the table that a flow INTO * makes of `topic`, built in `arena`. It is NULL if
 * no pattern matches the whole name, if a feed writes the topic, or if an explicit flow has that
 * table. A table of that name that is declared without a flow lends its columns and properties.
 * Fails with an ERROR_TABLE if the pattern's group gives no usable name or feed, or if two flows
 * want the topic. Two topics can give one name: the caller checks that. */
bool pipeline_match_topic(const struct pipeline *pipeline, const char *topic, struct arena *arena,
                          const struct table **table, struct error *err);

/* Appends the table's sources, declaration, flows and feeds as SQL that parses back, with every
 * default spelled out: what `plan` prints. */
void table_describe(const struct table *table, struct buffer *out);

/* Appends what gives stored rows their meaning, one clause a line, such that two tables mean the
 * same exactly if these texts are equal. It is stored, so a golden test freezes it. Case, spacing,
 * quoting, the order of clauses, columns and a pick's names, flow and source names, feeds, ONCE,
 * `on_error`, and all of a source but its `date_order` and its topic's name make no difference.
 * So a snapshot's load type may change from one load to the next.
 * meaning.h tells which changes stored rows can bear. */
void table_meaning(const struct table *table, struct buffer *out);
