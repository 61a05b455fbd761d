/* path_update.h: a change inside a nested value, as MongoDB describes one. All texts are compact,
 * validated JSON, and empty text is null. */
#pragma once

#include "base/buffer.h"

struct path_update {
    enum {
        PATH_SET,
        PATH_REMOVE,
        PATH_TRUNCATE, /* An array keeps its first `size` elements. */
    } kind;
    /* Unescaped names with dots between them. In an array, a name is an index. */
    struct slice path;
    struct slice value; /* Of PATH_SET. */
    uint64_t size;
};

/* Takes the first name off the path. After the last, `path.data` is NULL. */
struct slice path_update_descend(struct path_update *update);

/* Appends what the update makes of `value`. As in MongoDB, a value that is set gets the objects on
 * its way, and nulls before it in an array. False if the path leads into a scalar, or passes a
 * limit. */
bool path_update_apply(struct buffer *out, struct slice value, struct path_update update);
