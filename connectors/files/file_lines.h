/* file_lines.h: splits JSON Lines, where a line is a record whatever it holds. */
#pragma once

#include "connectors/files/file_place.h"

/* Takes one step through `rest`, the bytes at `place`, and moves both. With `final`, no more bytes
 * are expected. A line has no byte-order mark or terminator, and is cut at RECORD_BYTES_MAX + 1. */
enum split_step line_take(struct file_place *place, struct slice *rest, bool final,
                          struct slice *line);

/* The text from its first byte that is neither white space nor a leading byte-order mark. */
struct slice line_content(struct slice text);
