/* difference.h: what one change did to one row of a table. Every feed shape is written from this.
 */
#pragma once

#include "schemas/change/stamp.h"

enum difference_kind {
    DIFFERENCE_INSERT = 'I',
    DIFFERENCE_UPDATE = 'U',
    DIFFERENCE_DELETE = 'D',
};

struct difference {
    enum difference_kind kind;
    struct slice row;   /* The new row; in a delete, the last one stored. */
    struct stamp start; /* None in type 1. */
    struct stamp end;   /* None while the version is open. */
    struct stamp cause; /* The change's stamp. */
    uint64_t sequence;  /* 1, 2, 3... for each key. */
    bool late;

    struct slice old_row; /* What an update or a delete replaces. */
    struct stamp old_end;
    bool was_open; /* Before an update or a delete, the row was current. */
    uint32_t step; /* The same in the differences of one change or truncate, and else another. */
};
