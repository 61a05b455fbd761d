/* load_name_plain.h: spells a file's name so that load_name.c can read it. Its dates come year
 * first and with all their digits, and its random ids have no digits. */
#pragma once

#include "base/buffer.h"
#include "schemas/types/type.h"

/* False if the name has a date that ends with its year, and no order is given. */
bool load_name_plain(struct buffer *out, const char *name, enum date_order order);

/* The length of a label that Hive's folders put before a part of a time, or 0. */
size_t load_name_label_size(const char *text);

static inline size_t name_count_digits(const char *text)
{
    return strspn(text, "0123456789");
}

/* Whether the text starts with the four digits of a year that a stamp may have. */
static inline bool name_has_year(const char *text)
{
    return name_count_digits(text) >= 4 && strncmp(text, "1970", 4) >= 0 &&
           strncmp(text, "2099", 4) <= 0;
}
