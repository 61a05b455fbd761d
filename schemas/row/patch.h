/* patch.h: an object under IGNORE NULL UPDATES, whose null and absent members mean "unchanged" at
 * any depth. Arrays are whole. All texts are compact, validated JSON, and empty text is null. */
#pragma once

#include "base/buffer.h"

/* Appends what the object `patch` makes of `value`. */
void patch_apply(struct buffer *out, struct slice patch, struct slice value);

/* Appends the part of `patch` that can still matter once `later` is applied after it, whatever lies
 * before both. Returns false, and appends nothing, if there is none. */
bool patch_subtract(struct buffer *out, struct slice patch, struct slice later);
