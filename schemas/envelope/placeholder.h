/* placeholder.h: the forms of a custom `unavailable.value.placeholder`. Debezium sends it for a
 * large value that an update left alone, converted to the column's type. */
#pragma once

#include "base/arena.h"

struct placeholder;

/* Whether it is text without control characters, or "hex:" and pairs of digits; and is not empty.
 */
bool placeholder_is_valid(const char *setting);

/* Takes a valid setting. */
const struct placeholder *placeholder_new(const char *setting, struct arena *arena);

/* Whether a column's compact JSON is one of the forms. */
bool placeholder_matches(const struct placeholder *placeholder, struct slice text);
