/* probes.h: /healthz and /readyz. Neither waits for a worker, the store or the brokers. */
#pragma once

#include "processor/monitor/handler.h"

/* A restart would cut short a checkpoint, a purge or the reading of a snapshot file, and the next
 * try too. So a worker has hung only once it has been silent for far longer than those take. */
#define HUNG_MS 600000

monitor_handler probes_serve_health, probes_serve_readiness;
