/* numeral.h: a decimal number read in place, exactly and without allocating. */
#pragma once

#include <stdint.h>

#include "base/slice.h"

/* The value is sign * 0.HEADTAIL * 10^magnitude. The first digit is not 0, and zero has none. */
struct numeral {
    int sign; /* -1, 0 or 1. */
    struct slice head, tail;
    int64_t magnitude;
};

/* Reads a number as SQL spells it (+007, .5, 5., 1e-3) at the front of `text`, and returns its
 * size: 0 if there is none. An exponent of above 15 digits is left unread. */
size_t numeral_scan(struct slice text, struct numeral *numeral);

/* Whether all of `text` is one number. */
bool numeral_parse(struct slice text, struct numeral *numeral);

int numeral_compare(const struct numeral *a, const struct numeral *b);
