/* type_list.h: the types of a row whose values are already written as type.h says, as text that a
 * record can carry: [["id",2,64,0],["total",4,12,2]], with each name, kind, precision and scale. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"
#include "schemas/types/type.h"

void type_list_write(struct buffer *out, const struct row_types *types);

/* The result lives in the arena. Fails with an ERROR_RECORD. */
const struct row_types *type_list_read(struct slice text, struct arena *arena, struct error *err);
