/* worker.h: one member of the consumer group, as a step function.
 *
 * The group deals out source partitions. Whoever has one has the shards that are anchored on it,
 * one for each table that reads it, and takes each through these steps:
 *
 *   wait out the last owner -> restore from the changelog -> read the source and the inbox
 *
 * A batch is one transaction: feed, inbox messages, dead letters, changelog and offsets. The store
 * gets the state afterwards, at a checkpoint. If a commit fails or is in doubt, all memory is
 * dropped, and the shards are taken over again as if from another member. docs/guarantees.md has
 * the reasons.
 *
 * It has no thread, clock or socket of its own, so a test can interleave many from a seed. */
#pragma once

#include "connectors/broker.h"
#include "processor/engine/run_state.h"
#include "processor/language/pipeline.h"
#include "state/store.h"

struct metrics_registry;

/* All that it points to must outlive the worker. */
struct worker_setup {
    const struct pipeline *pipeline;
    const char *name;
    struct broker *broker;
    struct schema_registry registry;
    struct store *store;
    struct run_state *run_state;
    struct metrics_registry *metrics_registry; /* Or NULL. */
    int number; /* In this process. The first logs what concerns whole tables. */
    int64_t (*steady_ms)(void);
    int64_t (*wall_ms)(void);
    bool once;
    bool holds;   /* With `once`: only the inboxes are read. */
    bool dry_run; /* The broker is a dry run, which prints each feed record's value. */
    size_t cache_bytes;
    size_t batch_bytes_max;
    size_t batch_records_max; /* 0 for no limit. */
    int64_t checkpoint_interval_ms;
};

struct worker;

struct worker *worker_new(const struct worker_setup *setup);

/* Does a bounded piece of work, waiting briefly if there is none. Trouble that may pass is logged
 * and tried again, and a table's own stops that table; false is for what must end the process. */
bool worker_step(struct worker *worker, struct error *err);

/* Commits and checkpoints, for a clean stop. */
bool worker_finish(struct worker *worker, struct error *err);

/* Drops whatever is not checkpointed. The broker and the store stay open. */
void worker_free(struct worker *worker);

/* Refuses a source that is standard input or a pipe, with an error of that class. */
bool worker_check_path(const struct source *source, enum error_class class, struct error *err);
