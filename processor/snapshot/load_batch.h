/* load_batch.h: copies of a load's next records, so that the source can read on while other threads
 * bind them. */
#pragma once

#include "processor/engine/file_ahead.h"

/* Zeroed, it is empty. */
struct load_batch {
    struct record records[CHUNK_RECORDS];
    size_t count;
    bool failed; /* After these records, with `failure`. */
    struct error failure;
    struct arena arena;
};

/* Replaces the records with the source's next ones, and accepts them. It is left empty only if the
 * source has ended or failed. */
void load_batch_read(struct load_batch *batch, struct file_source *source);
