/* run.h: runs a pipeline, on files or as members of a Kafka group. */
#pragma once

#include "processor/engine/run_options.h"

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
