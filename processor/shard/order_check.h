/* order_check.h: finds the few changes whose place is in doubt, so that only they pay for their old
 * image and for a look at their key. */
#pragma once

#include "base/error.h"
#include "schemas/change/change.h"

struct shard;

/* How far one flow's log has come in a shard. Zero it at first. */
struct log_watermark {
    bool started;
    uint32_t server;
    int64_t latest_ns;
    int64_t started_ns;      /* What that was when the shard was opened. */
    int64_t other_server_ns; /* The latest time from any other server. */
    int64_t inserted_ns;     /* Of the latest insert. */
    struct position highest;
    int64_t highest_ns;
};

/* False only if the change's old image cannot alter its rank. */
bool order_is_in_doubt(struct shard *shard, const struct change *change);

/* Gives a doubtful change of the record in hand its old image. Fails with an ERROR_RECORD where the
 * evidence of its place conflicts. */
bool order_check(struct shard *shard, struct change *change, struct error *err);

/* Moves the watermark past a change that is being queued. */
void order_note(struct shard *shard, const struct change *change);
