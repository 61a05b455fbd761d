/* type1.c: a key's current row. The head holds only the entries that can still matter:
 *
 *   - the last one, and earlier ones that have a column which all after them leave unchanged;
 *   - under SEQUENCE BY on an envelope, those that a late delete or truncate could lay bare,
 *     being later in the log than the ones that outrank them;
 *   - the delete that began the present incarnation, always first.
 *
 * Only the last keeps what it inherited, so a wide row is not stored once for each. */
#include "processor/fold/fold_internal.h"

/* Sorts below any stamp, so the delete that begins an incarnation comes first. */
#define INCARNATION_PREFIX SLICE("\0")

/* Returns the row that some entries fold to. */
static struct slice fold_rows(struct fold *fold, const struct entry *entries, size_t count)
{
    if (count == 1 && !(entries->flags & ENTRY_PARTIAL))
        return entries->row;
    struct entry folded = {0};
    for (size_t i = 0; i < count; i++) {
        struct entry entry = entries[i];
        fold_inherit(fold, &entry, &folded);
        folded = entry;
    }
    return folded.row;
}

void type1_emit(struct fold *fold, struct slice old_row, struct slice row, struct stamp cause,
                bool late)
{
    if (row_equal(old_row, row))
        return;
    enum difference_kind kind = !row.size      ? DIFFERENCE_DELETE
                                : old_row.size ? DIFFERENCE_UPDATE
                                               : DIFFERENCE_INSERT;
    fold_emit(fold,
              (struct difference){kind, row.size ? row : old_row, .cause = cause, .late = late,
                                  .old_row = old_row},
              old_row.size > 0);
}

/* Refolds the entries, and emits the difference from `old_row`. */
static void settle(struct fold *fold, struct slice old_row, struct stamp cause, bool late)
{
    struct entries *held = &fold->held;
    struct slice row = fold_rows(fold, held->items, held->count);
    for (size_t i = 0; i + 1 < held->count; i++)
        fold_inherit(fold, &held->items[i], NULL);
    if (held->count)
        held->items[held->count - 1].row = row;
    type1_emit(fold, old_row, row, cause, late);
}

void type1_raise(struct entry *entry, const struct entry *previous)
{
    if (previous && value_kind_of(previous->effective.sort) == value_kind_of(entry->stamp.sort) &&
        stamp_compare(previous->effective, entry->stamp) > 0)
        entry->effective = previous->effective;
}

/* Whether the entry is in an incarnation that has ended, or before a truncate. */
static bool is_over(const struct fold *fold, const struct entry *entry)
{
    const struct entry *first = fold->held.items;
    if (fold->held.count && first->flags & ENTRY_ENDS_INCARNATION &&
        entry_logged_before(entry, first))
        return true;
    if (entry->flags & ENTRY_ENDS_INCARNATION || !truncates_may_follow(fold->truncates, entry))
        return false;
    for (size_t i = 0; i < fold->truncates->count; i++)
        if (truncate_follows(fold->truncates, i, entry))
            return true;
    return false;
}

/* Whether the arrival, which ends an incarnation, is the delete that began the present one over
 * again. */
static bool repeats_beginning(struct fold *fold, const struct arrival *arrival)
{
    const struct entries *held = &fold->held;
    for (size_t i = 1; i < held->count; i++)
        if (entry_logged_before(&held->items[i], &arrival->entry))
            return false;
    return held->count && fold_repeats(fold, &held->items[0], arrival);
}

static struct outcome end_incarnation(struct fold *fold, struct arrival *arrival)
{
    struct entries *held = &fold->held;
    struct entry *entry = &arrival->entry;
    struct slice old_row = type1_row(held);
    if (repeats_beginning(fold, arrival))
        return (struct outcome){0};
    type1_raise(entry, held->count ? &held->items[held->count - 1] : NULL);

    fold->removed.count = 0;
    for (size_t i = 0; i < held->count;) {
        if (!entry_logged_before(&held->items[i], entry)) {
            i++;
            continue;
        }
        LIST_PUSH(fold->removed, held->items[i]);
        entries_remove(held, i);
    }
    bool late = held->count > 0;
    fold_count_kept(fold, entry, NULL, late);
    entries_insert(held, 0, entry);
    settle(fold, old_row, entry->effective, late);
    return (struct outcome){entry->order,
                            fold_rows(fold, fold->removed.items, fold->removed.count)};
}

size_t type1_place(struct fold *fold, struct arrival *arrival)
{
    const struct entries *held = &fold->held;
    struct entry *entry = &arrival->entry;
    fold_set_order(fold, entry,
                   entry->flags & ENTRY_ENDS_INCARNATION ? INCARNATION_PREFIX : NO_SLICE,
                   arrival->rank);
    size_t index = held->count;
    while (index > 0 && slice_compare(held->items[index - 1].order, entry->order) > 0)
        index--;
    return index;
}

static struct outcome add(struct fold *fold, struct arrival *arrival)
{
    struct entries *held = &fold->held;
    struct entry *entry = &arrival->entry;
    size_t index = type1_place(fold, arrival);
    if (is_over(fold, entry)) {
        fold->counts[COUNT_LATE]++;
        return (struct outcome){0};
    }
    if (entry->flags & ENTRY_ENDS_INCARNATION)
        return end_incarnation(fold, arrival);

    const struct entry *previous = index ? &held->items[index - 1] : NULL;
    if (previous && fold_repeats(fold, previous, arrival))
        return (struct outcome){0};

    struct outcome outcome = {.order = entry->order};
    struct slice old_row = type1_row(held);
    bool late = index < held->count;
    /* What came before a late delete is whole only where the next entry leans on it too. */
    if (!entry_is_live(entry) && (!late || held->items[index].flags & ENTRY_MOVED))
        outcome.previous_row = fold_rows(fold, held->items, index);
    type1_raise(entry, previous);
    fold_count_kept(fold, entry, late ? entry : previous, late);
    entries_insert(held, index, entry);
    supersede_prune(fold, index, fold->ordering == ORDER_BY_SEQUENCE && arrival->change->enveloped);
    settle(fold, old_row, entry->effective, late);
    return outcome;
}

static void apply_truncate(struct fold *fold, size_t index)
{
    struct entries *held = &fold->held;
    struct slice old_row = type1_row(held);
    size_t count = held->count;
    for (size_t i = count; i-- > 0;)
        if (!(held->items[i].flags & ENTRY_ENDS_INCARNATION) &&
            truncate_follows(fold->truncates, index, &held->items[i]))
            entries_remove(held, i);
    if (held->count < count)
        settle(fold, old_row, fold->truncates->items[index].stamp, type1_row(held).size > 0);
}

bool type1_carry(struct fold *fold, struct slice order, const struct carry *carry,
                 void (*refold)(struct fold *fold, struct slice old_row, struct stamp cause,
                                bool late))
{
    struct slice row = type1_row(&fold->held);
    for (size_t i = 0; i < fold->held.count; i++) {
        struct entry *entry = &fold->held.items[i];
        if (!slice_equal(entry->order, order))
            continue;
        bool filled = fold_fill(fold, entry, carry);
        bool awaits_more = row_has_kind(entry->row, CELL_AWAITED);
        if (filled)
            refold(fold, row, entry->effective, true);
        return awaits_more;
    }
    return false;
}

static bool apply_carry(struct fold *fold, struct slice order, const struct carry *carry)
{
    return type1_carry(fold, order, carry, settle);
}

const struct fold_type fold_type_1 = {add, apply_truncate, apply_carry, settle};
