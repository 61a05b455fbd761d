/* file_kind.h: tells a file that is not JSON Lines at all from one whose first line is bad. The
 * first is refused whole, where it would otherwise become a bad record for each of its lines. */
#pragma once

#include "base/error.h"
#include "base/slice.h"

/* `start` is what has been read of the file, from before its first line that is not blank. Fails
 * with the ERROR_TABLE file_kind_unsupported, which names the kind and how to convert it. */
bool file_kind_check(const char *path, struct slice start, struct error *err);

/* Whether the first line is whole, but only the next can tell what it is. */
bool file_kind_undecided(struct slice start);
