/* datum.h: a value inside a condition, and how two of them compare. condition.h has the rules. */
#pragma once

#include "schemas/json/json_read.h"

struct datum {
    enum json_kind kind;
    struct slice text; /* A string's characters; for the other kinds, JSON text. */
};

#define DATUM_NULL ((struct datum){JSON_NULL, SLICE("null")})

static inline struct datum datum_of_boolean(bool truth)
{
    return (struct datum){JSON_BOOLEAN, truth ? SLICE("true") : SLICE("false")};
}

/* Empty text is null. The result may point into `scratch`. */
struct datum datum_of_json(struct slice text, struct buffer *scratch);

/* Takes a boolean, or a string that spells one. */
bool datum_to_boolean(struct datum datum, bool *truth);

/* Sets `*order` below, at or above zero. False if the two, neither null, cannot be compared. */
bool datum_compare(struct datum a, struct datum b, int *order);

/* "a string", "a number", and so on. */
const char *datum_kind_name(struct datum datum);
