/* stored_tables.h: reaches a pipeline's stored tables, in a state folder or on the brokers. */
#pragma once

#include "connectors/kafka/kafka.h"
#include "processor/language/pipeline.h"
#include "processor/query/view.h"

/* Connects as a client that never joins the group. */
struct broker *stored_connect(const struct kafka_settings *settings, const char *name,
                              struct error *err);

/* The view of the group `name` if there are `settings`, and else the state folder's. */
struct view *stored_open_at(const struct kafka_settings *settings, const char *name,
                            const char *folder, struct error *err);

/* Closes such a view, which may be NULL, and its broker. */
void stored_close(struct view *view);

/* Finds a table of the view, and brings its shards up to date. */
struct table_view *stored_read_table(struct view *view, const char *name, struct error *err);

/* The pipeline's table that a stored one is the state of, or NULL if it has none. */
const struct table *stored_match(const struct pipeline *pipeline, const struct table_view *stored,
                                 struct arena *arena);
