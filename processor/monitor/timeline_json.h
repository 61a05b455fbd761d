/* timeline_json.h: a key's timeline as /api/history gives it; docs/monitoring.md has the shape.
 *
 * Every value, stamp and offset is a string, so that no reader's floating point can round it. */
#pragma once

#include "processor/query/timeline.h"

/* A longer value is cut at the end of a character, and marked. */
#define VALUE_SHOWN_BYTES_MAX 4096

/* Appends one element of "matches". */
void timeline_write_json(struct buffer *out, const struct key_timeline *timeline,
                         const struct table_view *table, const struct found_key *key);
