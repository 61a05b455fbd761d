/* entry_walker.h: finds the neighbours of an order among the stored entries of one key.
 *
 * While it is asked about the same key it remembers the key's last entries, and below those the gap
 * that it last crossed, so that a walk costs a seek or two and then at most a step for each entry.
 * It sees the store as it was at its first seek: reset it after a write. Zeroed, it is ready. */
#pragma once

#include "state/database.h"

#define TAIL_ENTRIES_MAX 16

struct tail_entry {
    struct slice order, entry;
};

struct entry_walker {
    /* The key's last entries, from the last backwards. A late change mostly lands among them, and
     * looks both ways, while an iterator that turns must seek again in every sorted run. */
    struct tail_entry tail[TAIL_ENTRIES_MAX];
    size_t tail_count;
    bool tail_is_all;
    struct arena arena;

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
