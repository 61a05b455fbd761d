/* run.h: runs a pipeline, on files or as members of a Kafka group. */
#pragma once

#include <stdatomic.h>
#include <stdio.h>

#include "connectors/kafka/kafka.h"
#include "processor/flow/pipeline.h"

#define MEMORY_BYTES_DEFAULT (512 * MIB)
#define MEMORY_BYTES_MIN (64 * MIB)
#define CHECKPOINT_INTERVAL_MS_DEFAULT 8000

struct readings;

struct run_options {
    const struct pipeline *pipeline;
    const char *state_folder;
    const struct kafka_settings *kafka; /* NULL on files. */
    const char *name;                   /* The group; "" on files. */
    struct schema_registry registry;
    bool once;
    bool holds;    /* With `once`: it reads no source, and only does what has been asked of it. */
    bool quiet;    /* No progress line. */
    FILE *dry_run; /* If not NULL, the feed is printed here and nothing is stored. */
    int threads;
    size_t memory_bytes;
    size_t batch_records_max; /* 0 for no limit but time and memory. */
    int64_t checkpoint_interval_ms;
    const atomic_bool *interrupted; /* Once set, the run commits, checkpoints and returns true. */
    struct readings *readings;      /* New ones, for the run to publish to; or NULL. */
};

/* Logs its progress, and each table that stops, as it happens. With `once`, a stopped table makes
 * it fail at the end, with a summary. A pipeline that does not fit the options (topics without
 * brokers, files with them) or the stored state fails with an ERROR_USAGE before anything is read.
 */
bool run_pipeline(const struct run_options *options, struct error *err);

/* What a repair shares with a run. */

/* How --memory is shared out. The cache and Kafka's shares are for each thread. */
struct budget {
    size_t store_bytes, kafka_bytes, cache_bytes;
};

struct budget run_share_memory(const struct run_options *options, int thread_count);

/* Fails with an ERROR_USAGE if the pipeline does not fit the options. */
bool run_check_options(const struct run_options *options, struct error *err);

/* For the caller to free. It is the same after a restart, even one that lost the disk, so that the
 * member gets its shards back at once and its open transaction is ended at once. */
char *run_make_identity(const char *state_folder);
