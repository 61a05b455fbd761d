/* erasures.h: takes the values of erased keys out of the store's files, where a removal alone would
 * leave them until some later compaction. */
#pragma once

#include "state/shard_state.h"

/* Purges the keys of the first `count` NOTE_ERASED notes that this copy has not yet purged. The
 * state must have nothing that the store lacks. */
bool erasures_purge(struct store *store, struct shard_state *state, uint64_t count,
                    struct error *err);
