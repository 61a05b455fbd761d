/* iud.h: the default feed shape: the row, flat, with __change, __seq, __stamp and __late. */
#pragma once

#include "schemas/feed/difference.h"
#include "schemas/row/columns.h"

void iud_write_value(struct buffer *out, const struct columns *columns,
                     const struct difference *difference);

/* Appends the row's identity. `keys` is the JSON object of the key columns. */
void iud_write_key(struct buffer *out, struct slice keys, const struct difference *difference);

/* Whether a feed or a table writes a column of this name, in any case. */
bool iud_reserves(struct slice name, int scd_type);
