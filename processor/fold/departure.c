/* departure.c: the row that a key had when it became another, as late changes alter it. */
#include "processor/fold/fold_internal.h"

/* In type 1, a delete that ends an incarnation has only its rank after a zero byte. */
static bool precedes(const struct fold *fold, const struct entry *entry, struct slice order)
{
    if (fold->ordering == ORDER_BY_SEQUENCE && order.data[0] == '\0')
        return slice_compare(entry_log(entry), slice_after(order, 1)) < 0;
    return slice_compare(entry->order, order) < 0;
}

struct outcome fold_departure(struct fold *fold, const struct change *change, struct entries *kept)
{
    kept->count = 0;
    for (size_t i = 0; fold->scd_type == 1 && i < fold->held.count; i++)
        LIST_PUSH(*kept, fold->held.items[i]);
    struct outcome outcome = fold_change(fold, change);
    size_t count = 0;
    for (size_t i = 0; outcome.order.size && i < kept->count; i++)
        if (precedes(fold, &kept->items[i], outcome.order))
            kept->items[count++] = kept->items[i];
    kept->count = count;
    return outcome;
}

bool fold_touched_before(const struct fold *fold, struct slice order)
{
    const struct last_call *last = &fold->last_call;
    if (fold->scd_type == 2)
        return last->entry.order.size && fold->wrote_entries &&
               slice_compare(last->entry.order, order) < 0;
    return last->carried || (last->entry.order.size && precedes(fold, &last->entry, order));
}

/* Does the last call again on other entries, and emits and counts nothing. */
static void repeat_on(struct fold *fold, struct entries *kept)
{
    const struct last_call last = fold->last_call;
    const struct fold_type *type = fold_type_of(fold);
    const struct entries held = fold->held;
    const uint64_t feed_sequence = fold->summary.feed_sequence;
    const size_t difference_count = fold->differences.count;
    uint64_t *counts = fold->counts;
    uint64_t no_counts[COUNT_KINDS] = {0};
    fold->held = *kept;
    fold->counts = no_counts;
    if (last.carried)
        type->carry(fold, last.entry.order, &last.carry);
    else
        type->add(fold, &(struct arrival){last.change,
                                          {.tie_size = last.tie_size},
                                          entry_log(&last.entry),
                                          last.entry});
    type->settle(fold, NO_SLICE, last.entry.stamp, false);
    *kept = fold->held;
    fold->held = held;
    fold->counts = counts;
    fold->summary.feed_sequence = feed_sequence;
    fold->differences.count = difference_count;
}

struct slice fold_row_before(struct fold *fold, struct slice order, struct entries *kept)
{
    struct entry previous;
    if (fold->scd_type == 2)
        return fold_seek(fold, BEFORE, order, NULL, &previous) ? previous.row : NO_SLICE;
    repeat_on(fold, kept);
    return type1_row(kept);
}
