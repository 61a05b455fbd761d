/* wrapper.h: finds the two halves of Kafka Connect's {"schema":...,"payload":...}. */
#pragma once

#include "base/slice.h"

struct wrapper {
    struct slice schema, payload; /* Neither is empty, and neither has been validated. */
};

/* True if `bytes`, which may be anything, are an object of just these two members, in either order.
 * All that lies round the two values is then valid JSON. */
bool wrapper_split(struct slice bytes, struct wrapper *wrapper);
