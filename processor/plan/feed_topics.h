/* feed_topics.h: whether a feed's topic is still the one that got its earlier records.
 *
 * In a topic that was deleted and made again, the feed would go on with updates and deletes of rows
 * that it never inserted. So the definition has each feed topic's id, and only a repair that sends
 * all rows gives it another. */
#pragma once

#include "connectors/broker.h"
#include "processor/plan/feed_targets.h"

/* Fails with the ERROR_TABLE "feed_lost". `known` is the feed in the definition, or NULL. */
bool feed_topic_check(const struct feed *feed, const struct defined_feed *known,
                      const struct topic_info *topic, struct error *err);

/* Whether a batch that is written to `topic` would go on from the feed's earlier records. */
bool feed_topic_is_kept(const struct defined_feed *known, const struct topic_info *topic);
