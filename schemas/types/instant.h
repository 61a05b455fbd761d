/* instant.h: moments in UTC, from the year 0 to 9999, to the nanosecond. */
#pragma once

#include "base/buffer.h"

#define NANOS_PER_SECOND 1000000000
#define INSTANT_SECONDS_MIN (-62167219200) /* 0000-01-01T00:00:00Z */
#define INSTANT_SECONDS_MAX 253402300799   /* 9999-12-31T23:59:59Z */

struct instant {
    int64_t seconds; /* Since 1970. */
    int32_t nanos;   /* 0 to 999,999,999. */
};

struct instant instant_from_nanos(int64_t nanos);

/* The nearest instant within the range. Writing and encoding apply it, so check input first. */
struct instant instant_clamp(struct instant instant);

/* Reads ISO 8601: a date, alone (midnight) or followed by 'T' or a space and hh:mm[:ss[.f]], with
 * up to nine digits in the fraction, and then Z, ±hh, ±hhmm, ±hh:mm or nothing (UTC). False for
 * anything else, impossible dates included. `text` has no quotes. */
bool instant_parse(struct slice text, struct instant *instant);

/* Appends "2026-03-01T10:22:47.048491Z" with its quotes: six digits, or nine if six would round. */
void instant_write(struct buffer *out, struct instant instant);
