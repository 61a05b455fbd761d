/* generated.c: the cells that the fold writes itself: the surrogate key, and __IS_DELETED. */
#include "processor/fold/fold_internal.h"

static struct slice make(struct fold *fold, const struct entry *entry,
                         struct generated_column *column, struct slice text)
{
    if (!column->found)
        column->position = columns_find(fold->columns, slice_of(column->name));
    column->found = column->position != NO_COLUMN;
    fold->damaged |= !column->found;
    if (!column->found)
        return entry->row;
    fold->scratch.size = 0;
    row_make(&fold->scratch, entry->row, entry_tail(entry), column->position, text);
    return arena_copy(&fold->arena, buffer_slice(&fold->scratch));
}

void generated_mark(struct fold *fold, struct entry *entry, bool deleted)
{
    if (entry->row.size)
        entry->row = make(fold, entry, &fold->mark, deleted ? SLICE("true") : SLICE("false"));
}

void generated_complete(struct fold *fold, struct entry *upsert)
{
    if (fold->mark.name)
        generated_mark(fold, upsert, false);
    if (!fold->surrogate.name)
        return;
    if (fold->summary.surrogate == 0)
        fold->summary.surrogate =
            fold->counts[COUNT_SURROGATES]++ * fold->surrogate_step + fold->first_surrogate;
    fold->walked[0].size = 0;
    buffer_append_decimal(&fold->walked[0], fold->summary.surrogate);
    upsert->row = make(fold, upsert, &fold->surrogate, buffer_slice(&fold->walked[0]));
}
