/* expiry.h: a table that began after the first records of its topic had expired.
 *
 * It cannot know whether they mattered: a snapshot may follow. So it goes on, and is shown as
 * incomplete until its source has a `start`, by which the user says that this is meant. */
#pragma once

#include "processor/shard/shard.h"

/* Call it when a shard that reads a topic has been opened, and has its source offset. */
void expiry_review(struct shard *shard, struct source_partition source_partition);

/* Sets `*notice` to what a stored shard lacks, in `arena`; or to NULL. */
bool expiry_load(struct store *store, uint32_t space, struct arena *arena,
                 const struct error **notice, struct error *err);
