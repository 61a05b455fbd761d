/* file_run.h: a pipeline on files. Each table is one shard, and the store's write is the commit:
 *
 *   feed files synced under temporary names -> state and marks synced to the store -> files renamed
 */
#pragma once

#include "processor/engine/run_options.h"
#include "processor/engine/run_state.h"
#include "state/store.h"

/* Runs until the run state says to end or, with `once`, the sources do. */
bool file_run(const struct run_options *options, struct store *store, size_t cache_bytes,
              struct run_state *run_state, struct error *err);
