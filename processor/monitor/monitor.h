/* monitor.h: what `run --http` serves. It only reads.
 *
 * monitor.c has the table of routes, and the guards that a request passes before its handler. */
#pragma once

#include "processor/monitor/handler.h"

struct monitor;

/* Listens, logs where, and sets the run's `metrics_registry`. Start it before the run, and stop it
 * after. There is one at a time, since it listens to the log. */
struct monitor *monitor_start(const struct monitor_setup *setup, struct error *err);
void monitor_stop(struct monitor *monitor);
