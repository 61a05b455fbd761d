/* lag_poller.h: what only the brokers know: where each source ends, who has each shard, and how far
 * the shards have come that do not run here.
 *
 * It asks from a thread and a client of its own, which never joins the group. So it costs a worker
 * no time, and sees the lag grow while one is stalled. */
#pragma once

#include "processor/monitor/overview.h"
#include "processor/run/run.h"

struct lag_poller;

/* `run` must have brokers and a metrics registry, and outlive the lag poller. */
struct lag_poller *lag_poller_start(const struct run_options *run, struct error *err);

/* Waits for the call to the brokers that is under way. */
void lag_poller_stop(struct lag_poller *poller);

/* From any thread, and without waiting for the brokers. */
void lag_poller_fill(struct lag_poller *poller, struct overview *overview);

/* This process's name as an owner, in the overview's arena; or NULL before the run has begun. */
const char *lag_poller_own_name(const struct run_options *run, struct overview *overview);
