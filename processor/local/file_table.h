/* file_table.h: one table on files: its shard, the sources that it reads and the folders it writes.
 */
#pragma once

#include "connectors/files/file_sink.h"
#include "connectors/path/file_source.h"
#include "processor/engine/file_ahead.h"
#include "processor/engine/file_once.h"
#include "processor/engine/run_options.h"
#include "processor/engine/run_state.h"
#include "processor/engine/waiting.h"
#include "processor/metrics/shard_metrics.h"
#include "processor/shard/shard.h"
#include "processor/snapshot/load_run.h"

struct file_table {
    /* The caller's. Zero the rest. */
    const struct table *table;
    const struct run_options *options;
    struct run_state *run_state;
    struct file_threads *pool; /* Or NULL, for one thread. */
    struct load_room *room;

    struct definition *definition;
    struct shard_state *state;
    struct shard *shard;
    struct file_source **sources; /* By flow. NULL where the path is missing, or was read ONCE. */
    struct file_once *onces;      /* By flow. */
    struct file_ahead *ahead;     /* While one flow has a backlog, and there are threads for it. */
    struct loader *loader;        /* NULL without FROM SNAPSHOT. */
    bool loads;                   /* The last step was some of a load, whatever its count. */
    bool must_commit;             /* Before anything more is read. */
    struct file_sink **sinks;     /* By feed, and then for dead letters. None in a dry run. */
    size_t sink_count;
    bool sealed;
    int64_t unpublished_count; /* Feed records. */
    unsigned warned;
    struct wait source_wait, inbox_wait;
    struct patience patience;
    struct buffer line;
    struct counters counters;
    struct shard_metrics shard_metrics;
};

/* Reads the stored definition, and checks the table against it. It writes nothing. */
bool file_table_check(struct file_table *table, struct shard_cache *cache, struct error *err);

/* Finishes a commit that a crash cut short, and opens the sources. A missing one stops the table.
 */
bool file_table_open(struct file_table *table, struct store *store, const struct control *control,
                     struct error *err);
void file_table_close(struct file_table *table);

/* Reads and applies up to `capacity` records, or sweeps or loads as many keys, and sets `*count`.
 */
bool file_table_step(struct file_table *table, struct record *records, size_t capacity,
                     size_t *count, struct error *err);

/* After an ERROR_RETRY, the table has not ended until it is given that inbox message again. */
bool file_table_receive(struct file_table *table, struct slice packed_message, struct error *err);

/* Lets a table that stopped at a record try it again. */
void file_table_resume(struct file_table *table);

/* Whether it will do nothing more by itself. */
bool file_table_ended(const struct file_table *table);

/* After a step that took `count` records: stops the table as sources_check_disputes says. */
void file_table_check_disputes(struct file_table *table, size_t count);

/* Before and after the store's write. They do nothing if there is nothing to commit. */
bool file_table_prepare(struct file_table *table, struct error *err);
bool file_table_publish(struct file_table *table, struct error *err);

/* After a step that gave `count`: tells the shard's metrics whether anything is left to read. */
void file_table_follow(struct file_table *table, size_t count, int64_t started_ms);

/* Adds the table, as one shard. */
void file_table_read(struct file_table *table, struct metrics_report *metrics_report);
