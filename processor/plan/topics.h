/* topics.h: the names of the topics and folders that a pipeline writes. All results are in `arena`.
 */
#pragma once

#include "base/arena.h"
#include "connectors/broker.h"
#include "processor/language/pipeline.h"

/* NAME.TABLE.feed, .changelog or .inbox; or NAME.control or NAME.dead-letters, without a table. */
const char *topic_name(struct arena *arena, const char *name, const char *table,
                       enum topic_role role);

/* Whether a topic could be one of those. */
bool topic_may_be_ours(const char *name, const char *topic);

/* Takes out of a list of all topics those that no pattern may read: Kafka's own, and the group's.
 * Its form alone does not make a topic the group's: under the name "shop", shop.public.inbox is a
 * source, unless there is a table "public". Returns how many are left. */
size_t topics_keep_sources(const struct pipeline *pipeline, const char *name, const char **topics,
                           size_t count);

/* Which of all topics `missing` most likely misspells, or NULL. */
const char *topics_find_nearest(const char *missing, const char *const *topics, size_t count);

/* STATE/feed/TABLE or STATE/dead-letters/TABLE. */
const char *folder_name(struct arena *arena, const char *state_folder, const char *table,
                        enum topic_role role);
