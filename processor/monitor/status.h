/* status.h: /api/status. docs/monitoring.md has its fields. */
#pragma once

#include "processor/monitor/handler.h"

monitor_handler status_serve;
