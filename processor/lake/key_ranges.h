/* key_ranges.h: the stretches of canonical keys in which a query's rows can lie. */
#pragma once

#include "base/arena.h"
#include "connectors/sqlite/sql.h"

/* Both are prefixes of keys, or bytes between them. `until` is outside the range. */
struct key_range {
    struct slice from, until;
};

/* How the strings in the first key column start. It spares the search for spellings of a number
 * that no key has. */
struct key_spellings {
    /* For no sign, "+" and "-": how many lengths of padding with zeros there can be. It is 0 if no
     * key starts so, and 1 if none has a zero there. */
    size_t paddings[3];
    bool has_exponents; /* A key starts as "1.5e3" or "1e3" does. */
};

/* Asks `occurs` whether any key starts with a prefix. */
struct key_spellings key_spellings_learn(bool (*occurs)(void *context, struct slice prefix),
                                         void *context);

/* In order, and none overlaps another. Zeroed, there are none. */
struct key_ranges {
    struct key_range *items;
    size_t count, capacity;
    const struct key_spellings *spellings; /* Borrowed. NULL if they are not known. */
    struct buffer prefix;
    struct arena arena;
};

/* Replaces the content. */
void key_ranges_set(struct key_ranges *ranges, const struct sql_filter *filter);
bool key_ranges_hold(const struct key_ranges *ranges, struct slice key);
void key_ranges_free(struct key_ranges *ranges);
