/* string_stamp.h: orders a sequence that is declared STRING, of whose values only some are all
 * digits.
 *
 * Such a value would sort as a number and the others as text, so a hexadecimal log position would
 * be of both kinds. The first value that a shard meets decides for all:
 *
 *   text      digits are text too
 *   numbers   hexadecimal with letters is a number just above the greatest digits below it, and its
 *             fraction tells it from the others there: 1999 < 199A < 1A00 < 2000
 *
 * Either way, stored stamps keep their bytes, and hexadecimal of one width is in its own order. */
#pragma once

#include "schemas/change/stamp.h"

/* `string_fields` has a bit for each of the stamp's fields that is declared STRING, and `kinds` an
 * enum value_kind for each field that the shard has met. */
struct stamp string_stamp_conform(struct stamp stamp, uint32_t string_fields, struct slice kinds,
                                  struct arena *arena);

/* Compares a stamp that was encoded from its text with a stored one of the same shard. */
int string_stamp_compare(struct stamp stamp, struct slice stored_sort);
