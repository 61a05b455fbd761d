#include "base/map.h"

#include <stdlib.h>

#include "base/hash.h"

static struct map_item *probe(const struct map *map, struct slice key, uint64_t hash)
{
    for (size_t at = hash;; at++) {
        struct map_item *item = &map->items[at & (map->capacity - 1)];
        if (!item->key.data || (item->hash == hash && slice_equal(item->key, key)))
            return item;
    }
}

void *map_get(const struct map *map, struct slice key)
{
    return map->count ? probe(map, key, hash_bytes(key))->value : NULL;
}

static void grow(struct map *map)
{
    struct map old = *map;
    map->capacity = old.capacity ? old.capacity * 2 : 8;
    map->items = memory_zeroed(map->capacity, sizeof *map->items);
    size_t cursor = 0;
    for (const struct map_item *item; (item = map_next(&old, &cursor));)
        *probe(map, item->key, item->hash) = *item;
    free(old.items);
}

struct map_item *map_place(struct map *map, struct slice key)
{
    if (map->count * 2 >= map->capacity)
        grow(map);
    uint64_t hash = hash_bytes(key);
    struct map_item *item = probe(map, key, hash);
    if (!item->key.data) {
        *item = (struct map_item){arena_copy(&map->keys, key), hash, NULL};
        map->count++;
    }
    return item;
}

struct map_item *map_next(const struct map *map, size_t *cursor)
{
    while (*cursor < map->capacity) {
        struct map_item *item = &map->items[(*cursor)++];
        if (item->key.data)
            return item;
    }
    return NULL;
}

void map_free(struct map *map)
{
    free(map->items);
    arena_free(&map->keys);
    *map = (struct map){0};
}
