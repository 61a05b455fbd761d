/* stamp_text.h: from a stamp as it is shown back to its order. */
#pragma once

#include "schemas/change/stamp.h"

/* Appends the sort form of what stamp_write gave. An object is taken for a STRUCT of fields. */
void stamp_encode(struct buffer *out, struct slice text);
