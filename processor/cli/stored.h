/* stored.h: what the commands share in reaching stored state, here or on the brokers. */
#pragma once

#include "processor/cli/call.h"
#include "processor/flow/pipeline.h"
#include "processor/query/view.h"
#include "processor/runtime/run.h"

/* Connects as a client that never joins the group. */
struct broker *stored_connect(const struct kafka_settings *settings, const char *name,
                              struct error *err);

/* The group's view if the call has brokers, and else the state folder's. */
struct view *stored_open(const struct call *call, struct error *err);

/* Closes such a view, which may be NULL, and its broker. */
void stored_close(struct view *view);

/* Finds a table of the view, and brings its shards up to date. */
struct table_view *stored_read_table(struct view *view, const char *name, struct error *err);

/* The pipeline's table that a stored one is the state of, or NULL if it has none. */
const struct table *stored_match(const struct pipeline *pipeline, const struct table_view *stored,
                                 struct arena *arena);

/* What the call says of where and how the pipeline runs. */
struct run_options stored_run_options(const struct call *call, const struct pipeline *pipeline);
