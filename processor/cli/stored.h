/* stored.h: what the commands share in reaching stored state, here or on the brokers. */
#pragma once

#include "processor/cli/call.h"
#include "processor/language/pipeline.h"
#include "processor/query/stored_tables.h"
#include "processor/run/run.h"

/* The group's view if the call has brokers, and else the state folder's. */
struct view *stored_open(const struct call *call, struct error *err);

/* What the call says of where and how the pipeline runs. */
struct run_options stored_run_options(const struct call *call, const struct pipeline *pipeline);
