/* lag.h: how far each shard is behind its source, as kafka-consumer-groups counts it. */
#pragma once

#include "processor/query/view.h"

/* Both are NO_OFFSET without brokers, and where the source partition is gone. */
struct shard_lag {
    int64_t end; /* The high watermark. */
    int64_t lag; /* That, less the group's committed offset. */
};

/* Gives one for each shard of each of the view's tables, in their order, in the view's arena. */
bool lag_measure(struct view *view, struct shard_lag **lags, struct error *err);
