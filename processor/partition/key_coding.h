/* key_coding.h: spells a key column's value as a producer does in its Kafka keys. */
#pragma once

#include "base/buffer.h"
#include "schemas/types/type.h"
#include "state/definition.h"

/* Appends one JSON value in a coding. False, with `out` as it was, if it has no such spelling. */
bool key_coding_write(struct buffer *out, struct slice text, enum key_coding coding,
                      struct type type);
