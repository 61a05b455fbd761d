/* load_apply.h: runs a load's plan through the shard's fold. */
#pragma once

#include "processor/shard/load_notes.h"
#include "processor/shard/shard.h"
#include "processor/snapshot/load_spool.h"

struct load_step {
    const struct loads *load;
    int32_t file_number;
    struct spool_reader *reader; /* At the first item to apply. */
    size_t capacity;
    int64_t now_ms;

    /* Results. */
    size_t count;
    struct buffer *cursor; /* The caller's. It gets the last key. */
};

/* The shard must have nothing queued. It fails, having applied nothing, as a feed or a read does.
 */
bool load_apply(struct shard *shard, struct load_step *step, struct error *err);
