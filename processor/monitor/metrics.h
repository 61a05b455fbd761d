/* metrics.h: /metrics, in Prometheus' text format. metrics.c has the table of metrics, and a test
 * holds docs/monitoring.md to it. */
#pragma once

#include "processor/monitor/handler.h"

monitor_handler metrics_serve;
