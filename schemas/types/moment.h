/* moment.h: the dates and times that columns hold, in the proleptic Gregorian calendar. Unlike an
 * instant.h stamp, they may lie in any year, be infinite, or be a span of time. */
#pragma once

#include "base/buffer.h"
#include "schemas/types/type.h"

#define SECONDS_PER_DAY 86400
#define YEAR_MAX 999999999

struct moment {
    int64_t seconds; /* Since 1970, or for a time since midnight. */
    int32_t nanos;   /* 0 to 999,999,999. */
    int8_t infinity; /* 1, -1 or 0. */
};

/* Gives a date's midnight. False if there is no such date. */
bool moment_of_date(int64_t year, int64_t month, int64_t day, struct moment *moment);

/* The seconds since the moment's midnight. */
int64_t moment_in_day(struct moment moment);

/* A count is of days for a date, and otherwise of the unit of the type's precision. Debezium's
 * marks for the infinities are understood, and written. */
struct moment moment_of_count(int64_t count, struct type type);
bool moment_to_count(struct moment moment, struct type type, int64_t *count);

/* Debezium's marks for the infinities also come as text, such as "+5877611-06-21Z". Returns the
 * infinity that a moment stands for, or else the moment. */
struct moment moment_or_infinity(struct moment moment, enum type_kind kind);

/* Appends a quoted date, time, timestamp or instant. A date drops the time of day. */
void moment_write(struct buffer *out, struct moment moment, enum type_kind kind);
