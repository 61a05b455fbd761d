/* map.h: a hash table from bytes to pointers. Zeroed, it is empty. It copies its keys. */
#pragma once

#include <stdint.h>

#include "base/arena.h"

struct map_item {
    struct slice key; /* `data` is NULL in an unused place. */
    uint64_t hash;
    void *value;
};

struct map {
    struct map_item *items;
    size_t count, capacity;
    struct arena keys;
};

/* Returns NULL if the key is not there. */
void *map_get(const struct map *map, struct slice key);

/* Returns the key's place, adding it with a NULL value if need be. Valid until the next call. */
struct map_item *map_place(struct map *map, struct slice key);

/* Walks the items in no particular order: start with `*cursor` 0, and stop at NULL. */
struct map_item *map_next(const struct map *map, size_t *cursor);

/* Frees the table and its keys, but not the values. */
void map_free(struct map *map);
