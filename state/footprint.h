/* footprint.h: what an allocation really takes, so that budgets bound the process. */
#pragma once

#include "base/memory.h"

#define FOOTPRINT_HEADER_BYTES 8

/* The C library puts a header before each block, rounds up to 16 bytes, and gives at least 32. */
static inline size_t footprint_of(size_t size)
{
    return MAX((size + FOOTPRINT_HEADER_BYTES + 15) & ~(size_t)15, 32);
}
