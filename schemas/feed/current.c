#include "schemas/feed/current.h"

#include "schemas/row/row.h"

/* Gives the open row before and after the step at the cursor. Both are empty if it touches none. */
static struct difference take_step(const struct difference **cursor, const struct difference *end)
{
    struct difference net = {0};
    for (uint32_t step = (*cursor)->step; *cursor < end && (*cursor)->step == step; ++*cursor) {
        const struct difference *one = *cursor;
        bool is_open = one->kind != DIFFERENCE_DELETE && one->end.sort.size == 0;
        if (!one->was_open && !is_open)
            continue;
        if (one->was_open && net.sequence == 0)
            net.old_row = one->old_row;
        net.row = is_open ? one->row : NO_SLICE;
        net.cause = one->cause;
        net.sequence = one->sequence;
        net.late = one->late;
    }
    return net;
}

bool current_next(const struct difference **cursor, const struct difference *end,
                  struct difference *current)
{
    while (*cursor < end) {
        *current = take_step(cursor, end);
        if (row_equal(current->old_row, current->row))
            continue;
        current->was_open = current->old_row.size > 0;
        current->kind = !current->row.size  ? DIFFERENCE_DELETE
                        : current->was_open ? DIFFERENCE_UPDATE
                                            : DIFFERENCE_INSERT;
        if (current->kind == DIFFERENCE_DELETE)
            current->row = current->old_row;
        return true;
    }
    return false;
}
