/* dropped.h: a table that a group has dropped may still have copies in any member's store. */
#pragma once

#include "processor/protocol/control.h"
#include "state/store.h"

/* Removes them. None of their shards may be open. */
bool dropped_clear(struct store *store, const struct control *control, struct error *err);

/* Likewise, for threads that share a store: the first does it, and the others wait for that. */
bool dropped_clear_once(struct store *store, const struct control *control, bool *cleared,
                        struct error *err);
