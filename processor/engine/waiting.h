/* waiting.h: an input whose next record cannot be taken for now, as while the schema registry is
 * away. It rests, and then offers that record again. The same on Kafka and on files. */
#pragma once

#include "processor/shard/shard.h"

/* A process that runs for good waits out any outage. With --once, somebody is waiting for it. */
#define TROUBLE_ONCE_MS 90000
#define WARNING_INTERVAL_MS 10000

/* What a table's inputs share. */
struct patience {
    bool once; /* The caller's. Zero the rest. */
    bool warned;
    int64_t warned_ms;
};

/* One input's. Zeroed, it is not waiting. Times are by the steady clock. */
struct wait {
    bool active;
    int64_t since_ms, retry_ms;
};

/* Begins or prolongs the wait, and shows it in the log and the shard's progress. Returns
 * INTAKE_WAITING; or, once --once has waited long enough, INTAKE_STOPPED with `why` made fit. */
enum intake wait_begin(struct wait *wait, struct shard *shard, struct patience *patience,
                       int64_t now_ms, struct error *why);

/* With `patience`, the table goes on, and says so if it has warned. */
void wait_end(struct wait *wait, struct shard *shard, struct patience *patience);

/* Does whichever of those a record's intake calls for, and returns what the driver is to act on. */
static inline enum intake wait_follow(struct wait *wait, struct shard *shard,
                                      struct patience *patience, enum intake intake, int64_t now_ms,
                                      struct error *why)
{
    if (intake == INTAKE_WAITING)
        return wait_begin(wait, shard, patience, now_ms, why);
    if (wait->active)
        wait_end(wait, shard, intake == INTAKE_STOPPED ? NULL : patience);
    return intake;
}

/* Shows the shard as waiting while a source's path is gone, and with NULL ends that. Nothing rests:
 * the table's other inputs go on. */
void wait_for_path(struct shard *shard, const struct error *missing);

static inline bool wait_rests(const struct wait *wait, int64_t now_ms)
{
    return wait->active && now_ms < wait->retry_ms;
}
