/* load_name.h: the stamp that a snapshot file's name gives. docs/snapshots.md has the spellings. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "schemas/types/type.h"

/* Appends the stamp's sort form, or nothing if the name has no date and no number. `name` is
 * relative to the source's folder, or with `alone` the source's whole path. A date that the name
 * leaves in doubt is an ERROR_TABLE. */
bool load_name_stamp(struct buffer *out, const char *name, bool alone, enum date_order order,
                     struct error *err);

/* The first number in the name that could be a year, or 0. */
int load_name_year(const char *name);
