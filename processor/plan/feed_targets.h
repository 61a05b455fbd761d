/* feed_targets.h: where a table's feeds go, and how they stand to those in its stored definition.
 *
 * A feed is known by its place, not by its name. Once the table has read a record, a place keeps
 * its style for good, and a feed that is new or was left out for a run is partial. */
#pragma once

#include "processor/language/pipeline.h"
#include "state/definition.h"

/* What the default places are made of. `name` is the group's, or NULL on files. */
struct feed_home {
    const char *name, *state_folder;
};

/* The encoding that asks most of the table's values: FEED_JSON if none of its feeds needs types. */
enum feed_encoding feeds_strictest(const struct table *table);

/* The feed's topic or folder. */
const char *feed_target(struct arena *arena, struct feed_home home, const struct table *table,
                        const struct feed *feed);

/* NULL if the definition does not have the feed's place. `stored` may be NULL. */
const struct defined_feed *feed_find(struct feed_home home, const struct table *table,
                                     const struct feed *feed, const struct definition *stored);

/* Fails with an ERROR_USAGE if a feed goes where something else of this pipeline does. */
bool feeds_check_apart(struct feed_home home, const struct pipeline *pipeline, struct error *err);

/* Fails with an ERROR_USAGE if a feed would write another style to a place that has records. */
bool feeds_check(struct feed_home home, const struct table *table, const struct definition *stored,
                 struct error *err);

/* Whether two definitions write the same feeds, in any order. */
bool feeds_same(const struct definition *draft, const struct definition *before);

/* Gives `draft` the table's feeds, and returns whether that changed it. `partition_counts` is by
 * feed, and NULL on files. */
bool feeds_revise(struct feed_home home, const struct table *table, const int32_t *partition_counts,
                  struct definition *draft);

/* Warns of each feed that lacks, or would lack, changes that the table has read. */
void feeds_warn(struct feed_home home, const struct table *table, const struct definition *stored);
