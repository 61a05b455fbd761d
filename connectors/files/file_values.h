/* file_values.h: splits JSON that is not one object a line: objects that are pretty-printed or run
 * together, and the elements of arrays, which are never held whole.
 *
 * It only matches brackets and quotes, and leaves the rest to the decoder. Where they do not match,
 * the bad record ends where its indentation says, so that its neighbours are still read.
 *
 * A record's offset is its first line, or one more than that of the record before if that is
 * higher. In a file of one line, it is thus the record's number. */
#pragma once

#include "base/error.h"
#include "connectors/files/file_place.h"

/* As line_take. A failure is an ERROR_TABLE. */
enum split_step values_take(struct file_place *place, struct slice *rest, bool final,
                            struct slice *value, struct error *err);

enum value_shape {
    SHAPE_WHOLE,
    SHAPE_OPEN, /* It may go on after the text. */
    SHAPE_BROKEN,
};

/* `text` starts with a bracket, a brace or a quote. Sets `*size` if the value is whole. */
enum value_shape values_measure(struct slice text, size_t *size);
