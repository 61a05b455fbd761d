/* roaring.h: a set of 64-bit numbers in Roaring's portable format, read where it lies.
 *
 * Numbers that share their upper 48 bits are in one container, which holds the lower 16 as a sorted
 * array, as a bitmap, or as sorted runs. https://github.com/RoaringBitmap/RoaringFormatSpec */
#pragma once

#include <stdint.h>

#include "base/memory.h"
#include "base/slice.h"

struct roaring_container {
    uint64_t key; /* The upper 48 bits. */
    enum {
        CONTAINER_ARRAY,
        CONTAINER_BITMAP,
        CONTAINER_RUNS,
    } kind;
    struct slice bytes;
};

/* Zeroed, it is empty. */
struct roaring {
    LIST(struct roaring_container) containers;
    uint64_t count;
    uint64_t highest; /* If there is any. */
};

/* Checks all of the bytes, and borrows them. Free the set even if this returns false. */
bool roaring_read(struct roaring *set, struct slice bytes);
void roaring_free(struct roaring *set);

bool roaring_has(const struct roaring *set, uint64_t number);
