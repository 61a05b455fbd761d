/* load_name.h: the stamp in a file's name. docs/snapshots.md has the rules. */
#pragma once

#include "base/buffer.h"

/* Appends the canonical form of the name's date and time, or else of its number. False if it has
 * neither. `name` may start with subfolders. */
bool load_name_stamp(struct buffer *out, const char *name);
