/* base64.h: reads base64. json_write.h writes it. */
#pragma once

#include "base/slice.h"

/* The room that base64_decode needs. */
static inline size_t base64_room(struct slice text)
{
    return text.size / 4 * 3 + 2;
}

/* Takes either alphabet, padded. With `unpadded`, the padding may be missing. False unless the text
 * is just what an encoder writes: no spaces, and no stray bits at the end. */
bool base64_decode(struct slice text, bool unpadded, char *bytes, size_t *size);
