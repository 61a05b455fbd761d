/* overview.h: the whole process at one moment: its workers' metrics reports, merged. One thread at
 * a time.
 *
 * Any number may be UNKNOWN. What only the brokers know is, until lag_poller_fill has been called.
 */
#pragma once

#include "processor/metrics/metrics_registry.h"

struct shard_overview {
    const struct shard_reading *reading;
    int64_t written_ms; /* Of its metrics report. */
    enum activity activity;
    const char *owner; /* Another process's name; or NULL. */
    int64_t offset, end, lag_records, lag_ms;
};

struct table_overview {
    const struct table_reading *reading; /* One worker's. */
    const struct error *problem;
    struct counters counters;
    LIST(struct shard_overview) shards; /* In order. */
};

struct overview {
    struct metrics_reports metrics_reports;
    struct arena arena;
    int64_t now_ms, wall_ms;
    const char *unready;                  /* Why it is not ready; or NULL. */
    LIST(struct table_overview *) tables; /* By name. */
};

void overview_take(struct overview *overview, struct metrics_registry *metrics_registry);
void overview_free(struct overview *overview);

/* These two need only the metrics reports. The second gives how long the quietest worker has been
 * so. */
const char *metrics_reports_find_unready(const struct metrics_reports *metrics_reports);
int64_t metrics_reports_silence_ms(const struct metrics_reports *metrics_reports, int64_t now_ms);

/* Of the shards that this process has. The lags also cover a stopped table's that nobody has. */
struct table_totals {
    enum activity activity;
    const struct error *error;
    int64_t shards_owned, restore_remaining, state_bytes;
    int64_t lag_records, lag_ms, unread_bytes;
};

struct table_totals overview_add_up(const struct overview *overview,
                                    const struct table_overview *table);
