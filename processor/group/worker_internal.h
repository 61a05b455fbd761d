/* worker_internal.h: what the files behind worker.h share. */
#pragma once

#include "processor/engine/waiting.h"
#include "processor/group/streams.h"
#include "processor/group/worker.h"
#include "processor/metrics/shard_metrics.h"
#include "processor/plan/feed_targets.h"
#include "processor/protocol/restore.h"
#include "processor/protocol/shard_status.h"
#include "processor/shard/shard.h"
#include "processor/snapshot/load_run.h"

#define CHUNK_RECORDS 1024

#define CALL(worker, call, ...)                                                                    \
    (worker)->setup.broker->calls->call((worker)->setup.broker, __VA_ARGS__)

struct group_feed {
    struct producer_topic *producer_topic;
    struct topic_info topic; /* As it was when it was prepared. */
    const struct defined_feed *defined;
};

/* A table, as this member knows it. */
struct group_table {
    const struct table *table;
    const struct definition *definition; /* NULL until agreed and checked against the topics. */
    struct definition *proposal;         /* The next revision, until it has been appended. */
    uint64_t proposed_revision;
    struct first_records *first_records; /* While its first decision needs them. */

    struct topic_spec changelog, inbox;
    const char **feed_topics; /* By feed. */
    bool wrote_feeds;         /* In this batch. */
    struct group_feed *feeds;
    int32_t prepared_shard_count; /* How many shards those are known to serve. */
    struct producer_topic *changelog_producer, *inbox_producer;

    struct error *problem; /* Why none of its shards may run here. */
    bool problem_lasts;    /* No topic check can find it mended. */
    bool problem_published;
    bool problem_of_source; /* Its shards are still restored, so that the store has all commits. */
    /* By flow: why a ONCE flow's topic cannot be read, or NULL. Only a shard that is unfinished
     * minds. */
    struct error **once_faults;

    LIST(struct task *) tasks; /* By shard; NULL where it is not ours. */
    /* By shard: where its last commit record went. The broker writes there until a reset, so these
     * are in the worker's arena, and outlive the tasks. */
    LIST(int64_t *) commit_offsets;
    LIST(int64_t) ends; /* By shard, under --once. */
    unsigned warned;
    struct patience patience;
    struct counters counters;
    bool in_commit; /* The one that is being tallied. */
};

enum task_phase {
    TASK_WAITING, /* For the last owner's transaction to end. */
    TASK_RESTORING,
    TASK_RESTORED, /* Waiting for the control topic, which may hold a revision that it used. */
    TASK_RUNNING,
    TASK_ABANDONED, /* Its table has stopped, and its topics are gone. */
};

/* One of a running shard's two inputs. */
struct task_input {
    struct stream_reader reader; /* Not joined, where the source is files. */
    struct wait wait;
    bool paused, stopped;
    bool gone; /* Its offset could not be read, and the reason is yet to be looked up. */
    bool topics_checked_after_gone;
    int gone_count;
};

/* A shard that is ours. */
struct task {
    struct worker *worker;
    struct group_table *table;
    int32_t index;
    struct source_partition source_partition;
    enum task_phase phase;

    struct shard_state *state;
    struct restore restore;
    struct stream_reader changelog;
    int64_t oldest_offset; /* Of the source: where a new shard starts. */

    struct shard *shard;
    struct task_input source, inbox;
    struct task_files *files; /* Once it runs, if its flow reads files. */
    struct loader *loader;    /* In the first shard of a table with FROM SNAPSHOT. */
    struct wait sweep_wait;
    /* How far it must read to have all of the snapshots up to an `end_serial`, and when to ask. */
    struct {
        uint64_t serial;
        int64_t end, due_ms;
    } report;
    bool has_jobs, sealed;
    bool awaits_first_records; /* Its source is paused until they are read. */
    bool read_source;          /* In the open batch. */
    bool finished;             /* It is of a ONCE flow, and has committed its end. */
    int64_t trimmed_offset;

    struct shard_metrics shard_metrics;
    int64_t record_ms, committed_record_ms; /* The Kafka time of the last record that it came to. */
};

struct worker {
    struct worker_setup setup;
    struct shard_cache *cache;
    struct load_room room;
    struct streams streams;
    struct arena arena;   /* For as long as the worker. */
    struct arena scratch; /* For one step. */
    struct delivery *deliveries;
    struct record *samples;
    int64_t now_ms; /* By the steady clock, as of this step. */

    struct control *control;
    struct stream_reader control_reader;
    int64_t control_offset, control_target;
    bool control_changed;
    size_t known_remedies;
    struct producer_topic *control_producer, *dead_letter_producer;

    LIST(struct group_table *) tables;
    struct map tables_by_name;
    struct map listed_topics,
        seen_topics; /* All that there were, and those held to the patterns. */
    int64_t topics_checked_ms;
    bool topics_checked, topic_check_due;
    size_t subscribed_count; /* Topics are only ever added. */
    int unusable_topics;

    bool assigned;
    struct map owned; /* The set of "topic:partition". */
    uint64_t ticket;
    LIST(struct task *) tasks, tasks_with_jobs;
    bool tasks_due;   /* Which shards are ours may have changed. */
    bool must_reset;  /* The producer, before anything more is sent. */
    bool must_drop;   /* All tasks, with whatever they have not committed. */
    int64_t retry_ms; /* Nothing that failed is tried again before this. */
    int64_t troubled_ms, warned_ms;
    int64_t restore_started_ms, restore_logged_ms, restored_records;

    /* The open batch. */
    bool batch_open;
    bool files_busy; /* Files gave records in the last step. */
    bool behind;     /* That, or the last poll was full. */
    int64_t batch_started_ms;
    /* When the step before it had applied its poll. Its records may have waited since then, behind
     * a commit or a checkpoint. */
    int64_t batch_arrived_ms, applied_ms;
    size_t batch_records, batch_bytes;
    int64_t batch_source_records, batch_feed_records;

    bool uncheckpointed;
    bool must_checkpoint; /* A load waits for that. */
    int64_t first_uncheckpointed_ms, finish_checked_ms;
    bool finished;
    int foreign_stops;           /* Under --once: what has stopped on other members. */
    uint64_t awaited_offset_sum; /* Of their shards, and when it last changed. */
    int64_t awaited_moved_ms;

    /* What it has added to the run state's gauges. */
    bool shown_finished;
    int shown_stops, shown_shards;
    int64_t shown_left_to_restore;

    int64_t metrics_due_ms;
};

static inline const char *task_topic(const struct task *task)
{
    return task->table->table->flows[task->source_partition.flow].source->location;
}

static inline struct feed_home worker_home(const struct worker *worker)
{
    return (struct feed_home){.name = worker->setup.name};
}

static inline bool flow_reads_files(const struct flow *flow)
{
    return flow->source->kind == SOURCE_PATH;
}

/* Whether it reads a topic without end, and so has that topic's partitions and group offsets. */
static inline bool flow_follows_topic(const struct flow *flow)
{
    return !flow->once && !flow_reads_files(flow);
}

static inline const struct flow *task_flow(const struct task *task)
{
    return &task->table->table->flows[task->source_partition.flow];
}

/* Whether it reads a topic up to its source partition's end. */
static inline bool task_reads_once(const struct task *task)
{
    return task_flow(task)->once && !flow_reads_files(task_flow(task));
}

/* The topic whose partitions the group deals out for a flow's shards. A ONCE flow's source may be
 * deleted while its shards live on, and files have no topic, so those go with their inbox. */
static inline const char *dealt_topic(const struct group_table *table, uint32_t flow)
{
    const struct flow *reader = &table->table->flows[flow];
    return flow_follows_topic(reader) ? reader->source->location : table->inbox.info.name;
}

/* control_topic.c: opens the control topic, once; appends to it; and acts on what it has newly
 * said. */
bool control_topic_begin(struct worker *worker, struct error *err);
bool control_topic_caught_up(const struct worker *worker);
bool control_topic_catch_up(struct worker *worker, struct error *err);
bool control_topic_publish(struct worker *worker, struct error *err);
void control_topic_follow(struct worker *worker);

/* Appends the shards' reports of their columns, so that a schema has a column before a feed does.
 */
bool control_topic_report_columns(struct worker *worker, struct error *err);

/* control_topic.c: copies the tables' problems into the store, where `status` without -b finds
 * them. */
bool control_topic_store_problems(struct worker *worker, struct error *err);

/* control_topic.c: appends one message, and frees it. */
bool control_topic_append(struct worker *worker, struct buffer *message, struct error *err);

/* extents.c: under start = 'latest', agrees on which topics a pattern had at first. Until that is
 * read back, the extents of its tables cannot be found. */
bool extents_take_census(struct worker *worker, struct error *err);
bool extents_can_find(const struct worker *worker, const struct table *table);

/* extents.c: whether the same flows are ONCE in both; and makes it so, filling in the source
 * partitions. */
bool extents_suit(const struct definition *definition, const struct table *table);
bool extents_find(struct worker *worker, const struct table *table, struct definition *draft,
                  struct error *err);

/* table_registry.c: finds the pipeline's tables, and frees them. */
void table_registry_add(struct worker *worker, const struct table *table);
struct group_table *table_registry_find(struct worker *worker, const char *name);
bool table_registry_discover(struct worker *worker, struct error *err);
void table_registry_free(struct worker *worker);

/* table_registry.c: stops a table here, with a copy of `problem`; or with NULL lets it run again.
 */
void table_registry_set_problem(struct worker *worker, struct group_table *table,
                                const struct error *problem, bool lasts);

/* table_registry.c: moves a table and its shards on to a definition. */
void table_registry_adopt(struct worker *worker, struct group_table *table,
                          const struct definition *definition);

/* topic_check.c: holds every table against its topics and the agreed definition, making what is
 * missing, and subscribes to their sources. */
bool topic_check_run(struct worker *worker, struct error *err);

/* topic_check.c: where the control topic cannot be created, logs what the tables' topics need too.
 */
void topic_check_report_topics(struct worker *worker);

/* tasks.c: which partitions are ours. */
void tasks_assign(struct worker *worker, const struct group_event *event);
bool tasks_own_shard(const struct worker *worker, const struct group_table *table, size_t shard);

/* tasks.c: makes a task for each shard that is ours, and moves each towards running. */
bool tasks_tend(struct worker *worker, struct error *err);
void tasks_drop(struct worker *worker);

/* task_input.c: lets a shard read, for the first time or again after a stop or a decision. */
void task_start_inputs(struct task *task);
bool task_source_ended(const struct task *task);

/* task_input.c: stops the table, and returns false, if the shard's ONCE flow is unfinished and has
 * lost its topic. */
bool task_check_once(struct task *task);

/* first_records.c: adds each partition's oldest records to the samples, where the table's first
 * decision needs them. If they are yet to be read it returns false, and the source must pause. */
bool first_records_add(struct task *task, struct record **samples, size_t *count);

/* first_records.c: call it between polls. Returns true when such a paused source may go on. */
bool first_records_tend(struct task *task);

/* first_records.c: frees them without leaving their streams. */
void first_records_free(struct group_table *table);

/* task_input.c: lets an input that has waited long enough try its record again. */
void task_wake_inputs(struct task *task);

/* task_input.c: stops the source as sources_check_disputes says, or lets it go on. */
void task_check_disputes(struct task *task, enum backlog_state backlog);

/* task_input.c: whether the feeds are ready for a sweep. If not, it waits, or stops the table. */
bool task_may_sweep(struct task *task);

/* task_input.c: finds out why an input was gone, and stops it or lets it go on. */
bool task_explain_gone(struct task *task, struct error *err);

/* task_input.c: for a source of files. Takes `records[0]`, or else pauses or stops the source and
 * returns false. The other records are evidence for a decision. */
bool task_take_file_record(struct task *task, const struct record *records, size_t count);
void task_stop_source(struct task *task, const struct error *why);
void task_advance_source(struct task *task, int64_t offset);

/* task_resnapshots.c: reports on the snapshots that have ended once the shard has read all of them,
 * and stops it while one awaits a decision. Call it with nothing queued. */
bool task_follow_snapshots(struct task *task, struct error *err);

/* task_resnapshots.c: whether it will report, or may, without reading more. */
bool task_report_is_due(const struct task *task);

/* task_files.c: open it once the shard is open, and close it even if that fails. */
bool task_files_open(struct task *task, struct error *err);
void task_files_close(struct task *task);

/* task_files.c: takes up to `capacity` records. A fault of the files stops the source. */
bool task_files_read(struct task *task, size_t capacity, size_t *count, struct error *err);
bool task_files_caught_up(const struct task *task);
int64_t task_files_unread_bytes(const struct task *task);
const char *task_files_find_unfinished(const struct task *task);

/* task_loads.c: what those do for a flow FROM SNAPSHOT. */
bool task_loads_open(struct task *task, struct error *err);
bool task_loads_step(struct task *task, size_t capacity, bool *caught_up, struct error *err);

/* The source offset that shows that the files were read to their ends again since it was this. */
static inline int64_t task_files_next_round(int64_t offset)
{
    return MAX(offset, 1) + 1;
}

/* commit.c: on failure, the tasks must be dropped, and `must_drop` says so. */
struct shard_output task_output(struct task *task);
bool commit_batch(struct worker *worker, struct error *err);
bool commit_checkpoint(struct worker *worker, struct error *err);

/* commit.c: what the note on its inbox offset is to say. */
enum shard_status task_status(const struct task *task);

/* once.c: under --once, finds the end of each shard that has none yet. */
bool once_find_ends(struct worker *worker, struct error *err);

/* once.c: sets `*finished` if the whole group has reached the ends that --once began with. */
bool once_check(struct worker *worker, bool *finished, struct error *err);

/* once.c: moves a table's ends on to those that other members have asked for. */
void once_raise_ends(struct worker *worker, struct group_table *table);

/* worker_metrics.c: publishes a metrics report, if one is due. */
void worker_publish_metrics(struct worker *worker);
