/* load_part.h: knows the names that exporters give to the parts of one snapshot. */
#pragma once

#include <stdint.h>

#include "base/slice.h"

struct part_name {
    struct slice mark; /* What says which part it is, within the name. `data` is NULL if nothing. */
    bool first;        /* Its number is the one that its writer starts with. */
    bool needs_first;  /* Such a name is a part's only beside a first one. */
    uint64_t least_count; /* The name shows that there are so many parts, or more. */
    struct slice job;     /* The id that Spark gives to all the parts of one write, or empty. */
};

struct part_patterns;

struct part_patterns *part_patterns_new(void);
void part_patterns_free(struct part_patterns *patterns);

/* `base` is a file's name without its folders. */
struct part_name part_name_read(const struct part_patterns *patterns, const char *base);
