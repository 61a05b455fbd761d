/* history.h: /api/history, one key's versions and the changes behind them.
 *
 * It reads the state folder as any reader does, so it holds up no worker, and is as far behind the
 * commits as the last checkpoint. It reads only the shards that this process has now, and names
 * those others that could have the key. */
#pragma once

#include "processor/monitor/handler.h"

/* What is typed can mean several keys, as 7 can be "7". So many are given. */
#define HISTORY_MATCHES_MAX 4

monitor_handler history_serve;
