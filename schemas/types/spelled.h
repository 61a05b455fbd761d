/* spelled.h: numbers, dates and times as people and programs write them. docs/types.md lists the
 * spellings. `text` is UTF-8 without quotes or escapes. */
#pragma once

#include "schemas/types/moment.h"

enum spelled {
    SPELLED_WELL,
    SPELLED_OTHERWISE,  /* It is no such thing at all. */
    SPELLED_SEPARATOR,  /* 1,234 */
    SPELLED_ORDER,      /* 01/02/2026 */
    SPELLED_SHORT_YEAR, /* 1 Feb 26 */
    SPELLED_ZONE_NAME,  /* CST, which is several zones. */
    SPELLED_IMPOSSIBLE, /* 2026-02-30 */
    SPELLED_TOO_FINE,   /* Below a nanosecond. */
};

/* Drops white space, no-break spaces too, from both ends. */
struct slice spelled_trim(struct slice text);

/* Appends a JSON number, if it is spelled well. With `doubt_point`, 1.234 is as ambiguous as
 * 1,234. */
enum spelled spelled_number(struct buffer *out, struct slice text, bool doubt_point);

/* Gives the quoted "NaN", "Infinity" or "-Infinity" that the text spells, or an empty slice. */
struct slice spelled_special_number(struct slice text);

struct spelled_moment {
    struct moment moment; /* In UTC, if it has a zone. */
    bool zoned;
    int32_t offset_seconds;
    bool like_a_version; /* Three numbers with dots or hyphens, and nothing else. Set on failure
                            too. */
};

/* A date, perhaps with a time, or an infinity. */
enum spelled spelled_date(struct slice text, enum date_order order, struct spelled_moment *read);

/* A time of day, or a span of hours. */
enum spelled spelled_time(struct slice text, struct spelled_moment *read);

/* What follows is for the two files that implement the above. */

static inline bool spelled_take(struct slice *text, struct slice mark)
{
    if (!slice_starts_with(*text, mark))
        return false;
    *text = slice_after(*text, mark.size);
    return true;
}

bool spelled_take_space(struct slice *text);
