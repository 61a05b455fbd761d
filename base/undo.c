#include "base/undo.h"

#include <stdlib.h>

void undo_push(struct undo *undo, undo_revert *revert, void *target, struct slice saved)
{
    if (!undo)
        return;
    LIST_PUSH(undo->steps, (struct undo_step){revert, target, saved.size});
    buffer_append(&undo->saved, saved);
}

static void restore_bytes(void *target, struct slice saved)
{
    memcpy(target, saved.data, saved.size);
}

void undo_save(struct undo *undo, void *target, size_t size)
{
    undo_push(undo, restore_bytes, target, (struct slice){target, size});
}

static void restore_buffer(void *target, struct slice saved)
{
    buffer_set(target, saved);
}

void undo_save_buffer(struct undo *undo, struct buffer *buffer)
{
    undo_push(undo, restore_buffer, buffer, buffer_slice(buffer));
}

void undo_roll_back(struct undo *undo)
{
    while (undo->steps.count) {
        struct undo_step step = undo->steps.items[--undo->steps.count];
        size_t start = undo->saved.size - step.saved_size;
        step.revert(step.target,
                    step.saved_size ? slice_after(buffer_slice(&undo->saved), start) : NO_SLICE);
        undo->saved.size = start;
    }
}

void undo_free(struct undo *undo)
{
    free(undo->steps.items);
    buffer_free(&undo->saved);
    *undo = (struct undo){0};
}
