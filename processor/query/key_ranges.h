/* key_ranges.h: the stretches of canonical keys in which a query's rows can lie. */
#pragma once

#include "base/arena.h"
#include "connectors/sqlite/sql.h"

/* Both are prefixes of keys, or bytes between them. `until` is outside the range. */
struct key_range {
    struct slice from, until;
};

/* In order, and none overlaps another. Zeroed, there are none. */
struct key_ranges {
    struct key_range *items;
    size_t count, capacity;
    struct buffer prefix;
    struct arena arena;
};

/* Replaces the content. */
void key_ranges_set(struct key_ranges *ranges, const struct sql_filter *filter);
bool key_ranges_hold(const struct key_ranges *ranges, struct slice key);
void key_ranges_free(struct key_ranges *ranges);
