/* pattern.h: a topic pattern. It is a POSIX extended regular expression that must match the whole
 * name, with \d, \w and (?:...) added. */
#pragma once

#include "base/slice.h"

struct pattern;

enum pattern_use {
    PATTERN_NAMES,   /* It has exactly one capturing group. */
    PATTERN_MATCHES, /* Its groups mean nothing. */
};

/* On NULL, `*cause` is static text that follows "the topic pattern ". */
struct pattern *pattern_compile(const char *text, enum pattern_use use, const char **cause);
void pattern_free(struct pattern *pattern);

/* `*group` points into `topic`, and is empty if the group took no part. Safe from any thread. */
bool pattern_match(const struct pattern *pattern, const char *topic, struct slice *group);
