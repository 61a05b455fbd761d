/* entry_walker.h: finds the neighbours of an order among the stored entries of one key.
 *
 * It keeps its iterator while it is asked about the same key, and remembers the gap that it last
 * crossed, so that a walk costs one seek and then at most a step for each entry. It sees the store
 * as it was at the key's first seek: reset it after a write. Zeroed, it is ready. */
#pragma once

#include "state/database.h"

struct entry_walker {
    struct database_range range;

    /* The iterator is at the nearest entry beyond `origin` in `direction`: 1 up, -1 down. */
    struct buffer origin;
    int direction;
};

/* Finds the nearest entry beyond `target`, a whole store key whose order starts at `order_at`.
 * Gives an empty entry if there is none. The results last until the next call. */
bool entry_walker_step(struct entry_walker *walker, struct store *store, struct slice target,
                       size_t order_at, int direction, struct slice *order, struct slice *entry,
                       struct error *err);

/* Lets go of the iterator, and with it of the files and memory that it pins. */
void entry_walker_reset(struct entry_walker *walker);
