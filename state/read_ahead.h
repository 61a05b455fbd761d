/* read_ahead.h: a thread that walks a range ahead of its reader, who is left only the copies.
 *
 * Merging and unpacking sorted runs is over half of a long scan. From start to stop, the range's
 * iterator is the thread's. */
#pragma once

#include "state/database.h"

struct read_ahead;

/* Goes on after the key that the range is at. NULL if enough such threads run already. */
struct read_ahead *read_ahead_start(struct database_range *range);

/* Both are valid until the next call. False once the iterator has ended or failed. */
bool read_ahead_next(struct read_ahead *ahead, struct slice *key, struct slice *value);

/* Leaves the iterator at some later key, or as it ended. Takes NULL. */
void read_ahead_stop(struct read_ahead *ahead);
