/* mysql_type.h: a MySQL column's definition, and its values as Canal spells them: all as strings.
 */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "schemas/types/type.h"

struct mysql_type {
    struct type type;
    /* Of an ENUM or a SET, whose values come as a number. */
    const struct slice *labels;
    size_t label_count;
    bool is_set;
};

/* Reads a definition such as "DECIMAL(8,3) unsigned". One that it does not know is a string. */
struct mysql_type mysql_type_parse(struct slice definition, struct arena *arena);

/* Appends a value as type.h writes it; a date with a zero month or day is null. `text` is UTF-8,
 * and may be overwritten. False if it is no value of the type. */
bool mysql_type_write(struct buffer *out, const struct mysql_type *type, struct buffer *text);
