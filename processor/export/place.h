/* place.h: how far an export has come in its feed, as named numbers. It is stored with the rows,
 * and nowhere else. A number that was never set is 0. */
#pragma once

#include "base/map.h"

struct place_number {
    const char *name;
    int64_t value;
};

/* Zeroed, it is the start. */
struct export_place {
    LIST(struct place_number *) numbers;
    struct map by_name;
    struct arena arena;
};

/* It lives as long as the place. */
int64_t *place_number(struct export_place *place, const char *name);

/* A number, above 0, that stands for these bytes. */
int64_t place_token(struct slice bytes);

/* Sets each number that `from` has. */
void place_assign(struct export_place *to, const struct export_place *from);

void place_free(struct export_place *place);
