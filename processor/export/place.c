#include "processor/export/place.h"

#include <stdlib.h>

#include "base/hash.h"

int64_t *place_number(struct export_place *place, const char *name)
{
    struct map_item *item = map_place(&place->by_name, slice_of(name));
    if (!item->value) {
        struct place_number *number = arena_alloc(&place->arena, sizeof *number);
        *number = (struct place_number){arena_text(&place->arena, slice_of(name)), 0};
        LIST_PUSH(place->numbers, number);
        item->value = number;
    }
    return &((struct place_number *)item->value)->value;
}

/* 52 bits, which every reader of JSON keeps exact. */
int64_t place_token(struct slice bytes)
{
    return (int64_t)(hash_bytes(bytes) >> 12 | 1);
}

void place_assign(struct export_place *to, const struct export_place *from)
{
    for (size_t i = 0; i < from->numbers.count; i++)
        *place_number(to, from->numbers.items[i]->name) = from->numbers.items[i]->value;
}

void place_free(struct export_place *place)
{
    free(place->numbers.items);
    map_free(&place->by_name);
    arena_free(&place->arena);
    *place = (struct export_place){0};
}
