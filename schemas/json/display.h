/* display.h: text from the input, made safe to show on a terminal. */
#pragma once

#include "base/buffer.h"

/* Appends `text` with whatever could move the cursor or reorder the line spelled as an escape, such
 * as \n or \u001b, and bytes that are not UTF-8 as \xff. Returns the width, in terminal cells. */
size_t display_text(struct buffer *out, struct slice text);

/* Appends as display_text does, but keeps line breaks, and puts `indent` before each line. */
void display_lines(struct buffer *out, const char *indent, struct slice text);
