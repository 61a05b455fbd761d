/* status.h: /api/status. docs/monitoring.md has its fields. */
#pragma once

#include "processor/monitor/monitor.h"

monitor_handler status_serve;
