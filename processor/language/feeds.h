/* feeds.h: gives each table its feeds, from the pipeline's CREATE FEED statements. */
#pragma once

#include "processor/language/pipeline.h"

#define FEED_RULES_MAX 1024
#define TABLE_PLACEHOLDER "{table}"

/* One CREATE FEED. */
struct feed_rule {
    const char *name;
    const char *table;    /* NULL for FROM *. */
    const char *location; /* The topic or path as written, or NULL for the default. */
    bool is_path;
    struct feed_style style;
};

/* Fills in the feeds of a table that has its flows. One without a name is the model of a flow
 * INTO *. Fails with an ERROR_TABLE, and sets `*culprit`, if a feed has nowhere sound to go. */
bool feeds_attach(const struct pipeline *pipeline, struct table *table, bool by_pattern,
                  struct arena *arena, const struct feed_rule **culprit, struct error *err);

/* These record what later calls of feeds_attach must keep clear of. */
void feeds_reserve_source(struct pipeline *pipeline, const struct source *source);
void feeds_reserve(struct pipeline *pipeline, const struct feed_rule *rule, const char *table);

/* Whether the rule's topic is the very one that a flow INTO * would make its table of. */
bool feed_rule_loops(const struct pipeline *pipeline, const struct feed_rule *rule,
                     struct arena *arena);

/* Whether the rule gives this table a feed. The name is NULL for the model of a flow INTO *. */
bool feed_rule_covers(const struct feed_rule *rule, const char *table);
