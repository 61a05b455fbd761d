/* lag_poller.h: what only the brokers know: where each source ends, who has each shard, and how far
 * the shards have come that do not run here.
 *
 * It asks from a thread and a client of its own, which never joins the group. So it costs a worker
 * no time, and sees the lag grow while one is stalled. */
#pragma once

#include "processor/monitor/overview.h"
#include "processor/run/run.h"

struct lookout;

/* `run` must have brokers and readings, and outlive the lookout. */
struct lookout *lookout_start(const struct run_options *run, struct error *err);

/* Waits for the call to the brokers that is under way. */
void lookout_stop(struct lookout *lookout);

/* From any thread, and without waiting for the brokers. */
void lookout_fill(struct lookout *lookout, struct overview *overview);

/* This process's name as an owner, in the overview's arena; or NULL before the run has begun. */
const char *lookout_own_name(const struct run_options *run, struct overview *overview);
