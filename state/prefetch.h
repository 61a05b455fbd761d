/* prefetch.h: asking the processor for memory before it is needed. Keys are visited in no order
 * that it could predict, and waiting for them would be much of an event's cost. */
#pragma once

#include <stddef.h>

/* How many keys ahead a loop asks. */
#define PREFETCH_DISTANCE ((size_t)8)

/* Beyond this, the processor follows by itself. */
#define PREFETCH_BYTES_MAX ((size_t)320)

#define CACHE_LINE_BYTES 64

/* It never faults, so `size` may be a guess. */
static inline void prefetch_bytes(const char *start, size_t size)
{
    if (size > PREFETCH_BYTES_MAX)
        size = PREFETCH_BYTES_MAX;
    for (size_t at = 0; at < size; at += CACHE_LINE_BYTES)
        __builtin_prefetch(start + at);
    __builtin_prefetch(start + size);
    /* GCC takes a function that only prefetches to have no effect, and drops the calls to it. */
    __asm__ volatile("");
}
