/* key_sort.h: sorts things by a key of bytes. It is a radix sort on eight bytes of the key that
 * are kept beside each pointer, so it seldom has to follow one. Equal keys end in any order. */
#pragma once

#include <stdint.h>

#include "base/slice.h"

struct sort_item {
    void *thing;
    uint64_t prefix; /* The sort's own. */
};

void key_sort(struct sort_item *items, size_t count, struct slice (*key_of)(const void *thing));
