/* load_name.h: the stamp that a snapshot file's name gives. docs/snapshots.md has the spellings. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "schemas/types/type.h"

struct load_name {
    struct slice folders; /* Below the source's. Empty, or with a slash at its end. */
    const char *base;
    enum date_order date_order;
    bool alone; /* It is the source's whole path. */

    /* In a part's name, only a number that stands apart before `mark` can be a stamp. */
    bool is_part;
    struct slice mark; /* As in struct part_name. */
    bool ends_in_part; /* Without a mark, its last number is the mark, unless that is its day. */
};

/* Appends the stamp's sort form, or nothing if the name has no date and no number. A date that the
 * name leaves in doubt is an ERROR_TABLE. */
bool load_name_stamp(struct buffer *out, const struct load_name *name, struct error *err);

/* Appends the name's folders, but for the name=value ones that spell a stamp of this kind. */
void load_name_other_folders(struct buffer *out, const struct load_name *name, struct slice stamp);

/* The first number in the name that could be a year, or 0. */
int load_name_year(const char *name);

/* Whether two names differ as t_00.csv and t_01.csv do, or t_0001.csv and t_0002.csv. */
bool load_name_starts_count(const char *name, const char *next);
