/* read_ahead.h: threads that walk a range ahead of its reader, who is left only the copies.
 *
 * Merging and unpacking sorted runs is most of a long scan. So where one range is all that is being
 * read, two *lanes* take its chunks in turn, and the reader goes from one to the other:
 *
 *   keys     |-- lane 0 --|-- lane 1 --|-- lane 0 --|-- lane 1 --|
 *
 * That needs a store that is open only for reading, where two iterators see the same keys. From
 * start to stop, the range's iterator is the first lane's. */
#pragma once

#include "state/database.h"

struct read_ahead;

/* Goes on after the key that the range is at. NULL if enough such threads run already. */
struct read_ahead *read_ahead_start(struct database_range *range, struct store *store);

/* Both are valid until the next call. False once an iterator has ended or failed. */
bool read_ahead_next(struct read_ahead *ahead, struct slice *key, struct slice *value);

/* Leaves the range at some later key, or with the iterator that ended. Takes NULL. */
void read_ahead_stop(struct read_ahead *ahead);
