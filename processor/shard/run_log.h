/* run_log.h: what each run did to a table, for lake_meta.sync_runs.
 *
 * An entry is a note of a shard, so it commits with the rows that it counts, and travels in the
 * changelog. Each shard has its share: entries of one kind, start and source are one run. */
#pragma once

#include "base/arena.h"
#include "schemas/change/counts.h"
#include "state/shard_state.h"

/* An entry is kept until its table has one that is this much later. */
#define RUN_LOG_DAYS 30

/* These numbers are stored. */
enum run_kind {
    RUN_NONE,   /* A run that was skipped. */
    RUN_ONCE,   /* `run --once` */
    RUN_MINUTE, /* A minute of a run that goes on. */
    RUN_LOAD,   /* One snapshot file. */
};

/* Where shards disagree, a failure is the run's, and else the later one here. */
enum run_status {
    RUN_OK,
    RUN_SKIPPED, /* Another run had the state folder. */
    RUN_REFUSED,
    RUN_FAILED,
    RUN_UNFINISHED, /* `run --once` has not read its source to the end. */
};

struct run_entry {
    enum run_kind kind;
    enum run_status status;
    int64_t started_ms; /* It identifies the run. */
    int64_t synced_ms;  /* Its last commit. */
    uint64_t rows;      /* Changes read. */
    uint64_t inserts, updates, deletes, dead_letters;
    const char *source; /* A load's file, or NULL. */
    const char *error;  /* An error's message, or NULL. */
};

/* What a process's shards share. Zeroed, they log no streams. */
struct run_origin {
    enum run_kind kind;
    int64_t started_ms;
    const char *state_folder;
};

/* A shard's part. */
struct run_log {
    /* The driver's: what is sealed while this is set belongs to a load, which has its own entry. */
    bool loading;
    uint64_t rows; /* Changes read since the last seal. */
    uint64_t counts[COUNT_KINDS];
    bool stopped;
    bool unfinished, logged_unfinished;
};

struct shard;

/* shard_open and shard_seal call these. They log the shard's streams. */
void run_log_open(struct shard *shard);
bool run_log_seal(struct shard *shard, int64_t now_ms, struct error *err);

/* Under --once, the driver says before each commit whether the source has been read to its end. The
 * shard is dirty if its entry has yet to say so. */
void run_log_set_ended(struct shard *shard, bool ended);

/* Adds an entry to the open batch, and drops those that have expired. If the shard has one of that
 * run, the counts are added to it, and the status and error replace its own. */
bool run_log_add(struct shard *shard, const struct run_entry *entry, struct error *err);

/* A run that cannot have the store leaves its entry in STATE/skipped/TABLE/. Readers of that folder
 * see it at once, and the writer moves it into the log. */
bool run_log_skip(const struct run_origin *origin, const char *table, struct error *err);

/* Reading. Zeroed, it is empty. */
struct run_list {
    struct run_entry *items;
    size_t count, capacity;
    struct arena arena;
};

/* Add one shard's entries, and the folder's skipped runs. */
bool run_list_load(struct run_list *list, struct store *store, uint32_t space, struct error *err);
bool run_list_load_skipped(struct run_list *list, const char *state_folder, const char *table,
                           struct error *err);

/* Leaves one entry for each run that has not expired, in the order of their starts. */
void run_list_merge(struct run_list *list);
void run_list_free(struct run_list *list);
