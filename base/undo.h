/* undo.h: an undo log, for work that must happen whole or not at all.
 *
 * Note how to revert each change just before making it:
 *
 *   UNDO_SAVE(undo, progress->counts[COUNT_FILTERED]);
 *   progress->counts[COUNT_FILTERED]++;
 *
 * Then end the work with undo_commit or undo_roll_back. What is noted must stay where it is until
 * then. Zeroed, a log is empty. A NULL log notes nothing, for callers that never roll back. */
#pragma once

#include "base/buffer.h"

typedef void undo_revert(void *target, struct slice saved);

struct undo_step {
    undo_revert *revert;
    void *target;
    size_t saved_size;
};

struct undo {
    LIST(struct undo_step) steps;
    struct buffer saved; /* The bytes of all steps, in their order. */
};

/* A roll-back will call `revert` with `target` and an unaligned copy of `saved`. */
void undo_push(struct undo *undo, undo_revert *revert, void *target, struct slice saved);

/* A roll-back will give these their present content. */
void undo_save(struct undo *undo, void *target, size_t size);
void undo_save_buffer(struct undo *undo, struct buffer *buffer);
#define UNDO_SAVE(undo, variable) undo_save((undo), &(variable), sizeof(variable))

/* Keeps the changes, and empties the log. */
static inline void undo_commit(struct undo *undo)
{
    undo->steps.count = undo->saved.size = 0;
}

/* Reverts the changes, the last one first, and empties the log. */
void undo_roll_back(struct undo *undo);

void undo_free(struct undo *undo);
