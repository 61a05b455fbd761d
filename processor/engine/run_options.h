/* run_options.h: what a run is asked to do. */
#pragma once

#include <stdatomic.h>
#include <stdio.h>

#include "connectors/kafka/kafka.h"
#include "processor/language/pipeline.h"

#define MEMORY_BYTES_DEFAULT (512 * MIB)
#define MEMORY_BYTES_MIN (64 * MIB)
#define CHECKPOINT_INTERVAL_MS_DEFAULT 8000

struct metrics_registry;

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
    struct metrics_registry *metrics_registry; /* New ones, for the run to publish to; or NULL. */
};
