/* charset.h: turns text into UTF-8, with iconv. */
#pragma once

#include "base/buffer.h"

struct charset;

/* NULL if the system does not know the name. */
struct charset *charset_open(const char *name);
void charset_close(struct charset *charset);

/* Takes text off `rest` until `out` is about `wanted` long, or only part of a character is left.
 * What is no character comes out as bytes that are not UTF-8, so that only its record is bad. */
void charset_convert(struct charset *charset, struct slice *rest, struct buffer *out,
                     size_t wanted);

/* At the text's end: appends a last letter that was held back for an accent that might follow. */
void charset_finish(struct charset *charset, struct buffer *out);
