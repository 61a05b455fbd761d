/* names.h: what may name a topic or a table. */
#pragma once

#include "base/slice.h"

#define TOPIC_NAME_RULE "A topic's name has 1 to 249 ASCII letters, digits, '.', '_' and '-'."
#define TABLE_NAME_RULE                                                                            \
    "A table's name has 1 to 180 ASCII letters, digits, '.', '_' and '-', and starts with "        \
    "neither '.' nor '-'."

bool name_suits_topic(const char *name);

/* A table's name becomes part of our topics' names, and a folder's name. */
bool name_suits_table(const char *name);
