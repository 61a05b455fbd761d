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
    struct outlet *outlet;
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
    struct outlet *changelog_outlet, *inbox_outlet;

    struct error *problem; /* Why none of its shards may run here. */
    bool problem_lasts;    /* No survey can find it mended. */
    bool problem_published;
    bool problem_of_source; /* Its shards are still restored, so that the store has all commits. */
    /* By flow: why a ONCE flow's topic cannot be read, or NULL. Only a shard that is unfinished
     * minds. */
    struct error **once_faults;

    LIST(struct seat *) seats; /* By shard; NULL where it is not ours. */
    /* By shard: where its last commit record went. The broker writes there until a reset, so these
     * are in the worker's arena, and outlive the seats. */
    LIST(int64_t *) commit_offsets;
    LIST(int64_t) ends; /* By shard, under --once. */
    unsigned warned;
    struct patience patience;
    struct tally tally;
    bool in_commit; /* The one that is being tallied. */
};

enum seat_phase {
    SEAT_WAITING, /* For the last owner's transaction to end. */
    SEAT_RESTORING,
    SEAT_RESTORED, /* Waiting for the control topic, which may hold a revision that it used. */
    SEAT_RUNNING,
    SEAT_ABANDONED, /* Its table has stopped, and its topics are gone. */
};

/* One of a running shard's two inputs. */
struct seat_input {
    struct reader reader; /* Not joined, where the source is files. */
    struct wait wait;
    bool paused, stopped;
    bool gone; /* Its offset could not be read, and the reason is yet to be looked up. */
    bool surveyed_after_gone;
    int gone_count;
};

/* A shard that is ours. */
struct seat {
    struct worker *worker;
    struct group_table *table;
    int32_t index;
    struct anchor anchor;
    enum seat_phase phase;

    struct shard_state *state;
    struct restore restore;
    struct reader changelog;
    int64_t oldest_offset; /* Of the source: where a new shard starts. */

    struct shard *shard;
    struct seat_input source, inbox;
    struct seat_files *files; /* Once it runs, if its flow reads files. */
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

    struct gauge gauge;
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
    struct reader control_reader;
    int64_t control_offset, control_target;
    bool control_changed;
    size_t known_remedies;
    struct outlet *control_outlet, *dead_letter_outlet;

    LIST(struct group_table *) tables;
    struct map tables_by_name;
    struct map listed_topics,
        seen_topics; /* All that there were, and those held to the patterns. */
    int64_t surveyed_ms;
    bool surveyed, survey_due;
    size_t subscribed_count; /* Topics are only ever added. */
    int unusable_topics;

    bool assigned;
    struct map owned; /* The set of "topic:partition". */
    uint64_t ticket;
    LIST(struct seat *) seats, seats_with_jobs;
    bool seats_due;   /* Which shards are ours may have changed. */
    bool must_reset;  /* The producer, before anything more is sent. */
    bool must_drop;   /* All seats, with whatever they have not committed. */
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

    /* What it has added to the board's gauges. */
    bool shown_finished;
    int shown_stops, shown_shards;
    int64_t shown_left_to_restore;

    int64_t sheet_due_ms;
};

static inline const char *seat_topic(const struct seat *seat)
{
    return seat->table->table->flows[seat->anchor.flow].source->location;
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

static inline const struct flow *seat_flow(const struct seat *seat)
{
    return &seat->table->table->flows[seat->anchor.flow];
}

/* Whether it reads a topic up to its anchor's end. */
static inline bool seat_reads_once(const struct seat *seat)
{
    return seat_flow(seat)->once && !flow_reads_files(seat_flow(seat));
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
bool agree_begin(struct worker *worker, struct error *err);
bool agree_caught_up(const struct worker *worker);
bool agree_catch_up(struct worker *worker, struct error *err);
bool agree_publish(struct worker *worker, struct error *err);
void agree_follow(struct worker *worker);

/* Appends the shards' reports of their columns, so that a schema has a column before a feed does.
 */
bool agree_report_columns(struct worker *worker, struct error *err);

/* control_topic.c: copies the tables' problems into the store, where `status` without -b finds
 * them. */
bool agree_store_problems(struct worker *worker, struct error *err);

/* control_topic.c: appends one message, and frees it. */
bool agree_append(struct worker *worker, struct buffer *message, struct error *err);

/* extents.c: under start = 'latest', agrees on which topics a pattern had at first. Until that is
 * read back, the extents of its tables cannot be found. */
bool extents_take_census(struct worker *worker, struct error *err);
bool extents_can_find(const struct worker *worker, const struct table *table);

/* extents.c: whether the same flows are ONCE in both; and makes it so, filling in the anchors. */
bool extents_suit(const struct definition *definition, const struct table *table);
bool extents_find(struct worker *worker, const struct table *table, struct definition *draft,
                  struct error *err);

/* table_registry.c: finds the pipeline's tables, and frees them. */
void roster_add(struct worker *worker, const struct table *table);
struct group_table *roster_find(struct worker *worker, const char *name);
bool roster_discover(struct worker *worker, struct error *err);
void roster_free(struct worker *worker);

/* table_registry.c: stops a table here, with a copy of `problem`; or with NULL lets it run again.
 */
void roster_set_problem(struct worker *worker, struct group_table *table,
                        const struct error *problem, bool lasts);

/* table_registry.c: moves a table and its shards on to a definition. */
void roster_adopt(struct worker *worker, struct group_table *table,
                  const struct definition *definition);

/* topic_check.c: holds every table against its topics and the agreed definition, making what is
 * missing, and subscribes to their sources. */
bool survey_run(struct worker *worker, struct error *err);

/* topic_check.c: where the control topic cannot be created, logs what the tables' topics need too.
 */
void survey_report_topics(struct worker *worker);

/* tasks.c: which partitions are ours. */
void seats_assign(struct worker *worker, const struct group_event *event);
bool seats_own_shard(const struct worker *worker, const struct group_table *table, size_t shard);

/* tasks.c: makes a seat for each shard that is ours, and moves each towards running. */
bool seats_tend(struct worker *worker, struct error *err);
void seats_drop(struct worker *worker);

/* task_input.c: lets a shard read, for the first time or again after a stop or a decision. */
void seat_start_inputs(struct seat *seat);
bool seat_source_ended(const struct seat *seat);

/* task_input.c: stops the table, and returns false, if the shard's ONCE flow is unfinished and has
 * lost its topic. */
bool seat_check_once(struct seat *seat);

/* first_records.c: adds each partition's oldest records to the samples, where the table's first
 * decision needs them. If they are yet to be read it returns false, and the source must pause. */
bool first_records_add(struct seat *seat, struct record **samples, size_t *count);

/* first_records.c: call it between polls. Returns true when such a paused source may go on. */
bool first_records_tend(struct seat *seat);

/* first_records.c: frees them without leaving their streams. */
void first_records_free(struct group_table *table);

/* task_input.c: lets an input that has waited long enough try its record again. */
void seat_wake_inputs(struct seat *seat);

/* task_input.c: stops the source as sources_check_disputes says, or lets it go on. */
void seat_check_disputes(struct seat *seat, enum backlog backlog);

/* task_input.c: whether the feeds are ready for a sweep. If not, it waits, or stops the table. */
bool seat_may_sweep(struct seat *seat);

/* task_input.c: finds out why an input was gone, and stops it or lets it go on. */
bool seat_explain_gone(struct seat *seat, struct error *err);

/* task_input.c: for a source of files. Takes `records[0]`, or else pauses or stops the source and
 * returns false. The other records are evidence for a decision. */
bool seat_take_file_record(struct seat *seat, const struct record *records, size_t count);
void seat_stop_source(struct seat *seat, const struct error *why);
void seat_advance_source(struct seat *seat, int64_t offset);

/* task_resnapshots.c: reports on the snapshots that have ended once the shard has read all of them,
 * and stops it while one awaits a decision. Call it with nothing queued. */
bool seat_follow_snapshots(struct seat *seat, struct error *err);

/* task_resnapshots.c: whether it will report, or may, without reading more. */
bool seat_report_is_due(const struct seat *seat);

/* task_files.c: open it once the shard is open, and close it even if that fails. */
bool seat_files_open(struct seat *seat, struct error *err);
void seat_files_close(struct seat *seat);

/* task_files.c: takes up to `capacity` records. A fault of the files stops the source. */
bool seat_files_read(struct seat *seat, size_t capacity, size_t *count, struct error *err);
bool seat_files_caught_up(const struct seat *seat);
int64_t seat_files_unread_bytes(const struct seat *seat);
const char *seat_files_find_unfinished(const struct seat *seat);

/* task_loads.c: what those do for a flow FROM SNAPSHOT. */
bool seat_loads_open(struct seat *seat, struct error *err);
bool seat_loads_step(struct seat *seat, size_t capacity, bool *caught_up, struct error *err);

/* The source offset that shows that the files were read to their ends again since it was this. */
static inline int64_t seat_files_next_round(int64_t offset)
{
    return MAX(offset, 1) + 1;
}

/* commit.c: on failure, the seats must be dropped, and `must_drop` says so. */
struct shard_output seat_output(struct seat *seat);
bool commit_batch(struct worker *worker, struct error *err);
bool commit_checkpoint(struct worker *worker, struct error *err);

/* commit.c: what the note on its inbox offset is to say. */
enum shard_standing seat_standing(const struct seat *seat);

/* once.c: under --once, finds the end of each shard that has none yet. */
bool once_find_ends(struct worker *worker, struct error *err);

/* once.c: sets `*finished` if the whole group has reached the ends that --once began with. */
bool once_check(struct worker *worker, bool *finished, struct error *err);

/* once.c: moves a table's ends on to those that other members have asked for. */
void once_raise_ends(struct worker *worker, struct group_table *table);

/* worker_metrics.c: publishes a sheet, if one is due. */
void worker_publish_sheet(struct worker *worker);
