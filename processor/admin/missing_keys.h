/* missing_keys.h: decides what becomes of the live keys that a snapshot lacks. */
#pragma once

#include "processor/protocol/control.h"
#include "processor/query/view.h"

/* Fails unless the table has stopped at that snapshot, and a choice can reach it through the view.
 */
bool missing_keys_check(struct view *view, const struct table_view *table, const char *snapshot,
                        struct error *err);
bool missing_keys_send(struct view *view, const char *table, const char *snapshot,
                       enum missing_keys choice, struct error *err);
