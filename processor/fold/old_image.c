/* old_image.c: what a change's old image says of its place among the rows that its key has had. */
#include "processor/fold/fold_internal.h"
#include "schemas/types/value.h"

/* A column that the row is too short for was added since, and may have had a default. */
static enum fit fit_row(struct slice image, struct slice row)
{
    bool agrees = false, doubtful = false;
    while (image.size && row.size) {
        struct cell old = row_take(&image);
        struct cell now = row_take(&row);
        if (old.kind == IMAGE_UNKNOWN || (now.kind != CELL_OWN && now.text.size == 0))
            continue;
        if (slice_equal(old.text, now.text) || value_equal(old.text, now.text))
            agrees = true;
        else if (old.kind == IMAGE_TRUE)
            return FIT_NO;
        else
            doubtful = true;
    }
    return agrees && !doubtful ? FIT_YES : FIT_UNKNOWN;
}

static struct slice live_row(const struct fold *fold)
{
    const struct entries *held = &fold->held;
    return held->count && entry_is_live(&held->items[held->count - 1]) ? type1_row(held) : NO_SLICE;
}

static enum fit fit_key(const struct fold *fold, const struct change *change)
{
    struct slice row = live_row(fold);
    if (change->provenance.inserts)
        return row.size ? FIT_NO : FIT_YES;
    if (change->old_image.size == 0)
        return FIT_UNKNOWN;
    return row.size ? fit_row(change->old_image, row) : FIT_NO;
}

struct evidence_of_rows old_image_weigh(const struct fold *fold, const struct change *change)
{
    const struct displaced *displaced = &fold->summary.displaced;
    enum fit fit = fit_key(fold, change);
    struct evidence_of_rows evidence = {.fit = fit == FIT_NO && !fold->mirrors_source ? FIT_UNKNOWN
                                                                                      : fit};
    if (displaced->row.size == 0 || displaced->time_ns != change->time_ns)
        return evidence;
    if (live_row(fold).size)
        evidence.names_displaced =
            change->kind == CHANGE_DELETE && fit_row(change->old_image, displaced->row) == FIT_YES;
    else
        evidence.displaces_departed =
            change->provenance.inserts && !row_equal(change->row, displaced->row);
    return evidence;
}

/* Whether a key change takes away the row that its key had before that transaction. */
static bool moves_older_row(const struct fold *fold, const struct change *change)
{
    return change->departs && change->provenance.clock == TIME_OF_COMMIT && live_row(fold).size &&
           fit_key(fold, change) == FIT_YES &&
           fold->held.items[fold->held.count - 1].time_ms != change->time_ns / 1000000;
}

/* The delete of a displaced row can be in another partition, and so be read after later changes. */
static bool awaits_delete(const struct fold *fold)
{
    return fold->summary.displaced.row.size && fold->ordering == ORDER_BY_LOG &&
           live_row(fold).size;
}

void old_image_restore(const struct fold *fold, struct arrival *arrival)
{
    const struct displaced *displaced = &fold->summary.displaced;
    if (displaced->time_ns != BY_TOMBSTONE || displaced->row.size == 0 ||
        !arrival->ranking.caught_up || !entry_is_live(&arrival->entry))
        return;
    arrival->entry.row = displaced->row;
    arrival->entry.flags &= ~(unsigned)(ENTRY_PARTIAL | ENTRY_MOVED | ENTRY_OPEN);
}

void old_image_note(struct fold *fold, const struct change *change, const struct ranking *ranking)
{
    struct displaced *displaced = &fold->summary.displaced;
    if (ranking->verdict == RANK_REPEAT || !ranking->newest ||
        (ranking->tied && change->provenance.inserts))
        return;
    if (displaced->time_ns == BY_TOMBSTONE && displaced->row.size) {
        if (ranking->reapplied || (change->tombstone && ranking->reread))
            return;
        *displaced = (struct displaced){0};
    }
    if (change->tombstone && change->provenance.task_run && ranking->reread &&
        fold->ordering == ORDER_BY_LOG)
        *displaced = (struct displaced){live_row(fold), BY_TOMBSTONE};
    else if (change->position.count &&
             (change->provenance.inserts || moves_older_row(fold, change)))
        *displaced = (struct displaced){live_row(fold), change->time_ns};
    else if (change->kind == CHANGE_DELETE ||
             (change->time_ns != displaced->time_ns && !awaits_delete(fold)))
        *displaced = (struct displaced){0};
}
