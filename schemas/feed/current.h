/* current.h: a type 2 table's open rows, as the differences of a type 1 table. */
#pragma once

#include "schemas/feed/difference.h"

/* Walks one key's differences from `*cursor` to `end`, step by step, and gives the next step's that
 * changes the open row. It has the sequence of the last difference that it stands for. */
bool current_next(const struct difference **cursor, const struct difference *end,
                  struct difference *current);
