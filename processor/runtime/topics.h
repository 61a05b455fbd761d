/* topics.h: the names of the topics and folders that a pipeline writes. All results are in `arena`.
 */
#pragma once

#include "base/arena.h"
#include "connectors/broker.h"

/* NAME.TABLE.feed, .changelog or .inbox; or NAME.control or NAME.dead-letters, without a table. */
const char *topic_name(struct arena *arena, const char *name, const char *table,
                       enum topic_role role);

/* Whether a topic could be one of those. A pattern never makes a table of it. */
bool topic_is_ours(const char *name, const char *topic);

/* STATE/feed/TABLE or STATE/dead-letters/TABLE. */
const char *folder_name(struct arena *arena, const char *state_folder, const char *table,
                        enum topic_role role);
