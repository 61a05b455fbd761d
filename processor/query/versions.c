#include "processor/query/versions.h"

#include "schemas/row/row.h"

#define SWAP(a, b)                                                                                 \
    do {                                                                                           \
        __typeof__(a) kept = (a);                                                                  \
        (a) = (b);                                                                                 \
        (b) = kept;                                                                                \
    } while (0)

static void hold_stamp(struct held_stamp *held, struct stamp stamp)
{
    buffer_set(&held->bytes, stamp.sort);
    buffer_append(&held->bytes, stamp.text);
    held->sort_size = stamp.sort.size;
}

static struct stamp stamp_of(const struct held_stamp *held)
{
    return (struct stamp){.sort = {held->bytes.data, held->sort_size},
                          .text = slice_after(buffer_slice(&held->bytes), held->sort_size)};
}

static void give_run(struct version_fold *fold, struct stamp end, struct row_version *version)
{
    SWAP(fold->given, fold->run);
    hold_stamp(&fold->given_end, end);
    fold->has_run = false;
    *version = (struct row_version){.row = buffer_slice(&fold->given.row),
                                    .start = stamp_of(&fold->given.stamp),
                                    .end = stamp_of(&fold->given_end)};
}

static bool close_step(struct version_fold *fold, struct row_version *version)
{
    fold->has_step = false;
    if (fold->has_run && fold->step_is_live && !fold->step_renews &&
        row_agree(fold->columns, buffer_slice(&fold->run.row), buffer_slice(&fold->step.row))) {
        SWAP(fold->run.row, fold->step.row);
        return false;
    }
    bool completes = fold->has_run;
    if (completes)
        give_run(fold, stamp_of(&fold->step.stamp), version);
    SWAP(fold->run, fold->step);
    fold->has_run = fold->step_is_live;
    return completes;
}

bool version_fold_add(struct version_fold *fold, const struct entry *entry,
                      struct row_version *version)
{
    bool completes = fold->has_step &&
                     stamp_compare(entry->effective, stamp_of(&fold->step.stamp)) != 0 &&
                     close_step(fold, version);
    hold_stamp(&fold->step.stamp, entry->effective);
    buffer_set(&fold->step.row, entry->row);
    fold->step_is_live = entry->row.size > 0;
    fold->step_renews = entry->flags & ENTRY_RENEWS;
    fold->has_step = true;
    return completes;
}

bool version_fold_finish(struct version_fold *fold, struct row_version *version)
{
    if (fold->has_step && close_step(fold, version))
        return true;
    if (!fold->has_run)
        return false;
    give_run(fold, (struct stamp){0}, version);
    return true;
}

static void free_row(struct held_row *held)
{
    buffer_free(&held->stamp.bytes);
    buffer_free(&held->row);
}

void version_fold_free(struct version_fold *fold)
{
    free_row(&fold->step);
    free_row(&fold->run);
    free_row(&fold->given);
    buffer_free(&fold->given_end.bytes);
}
