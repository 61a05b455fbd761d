/* type2.c: puts a change, a truncate or carried cells into a key's timeline. Every change is kept.
 *
 * A truncate has no order of its own in a key. Where it ends a row, a *cut* stands for it: a delete
 * that hangs on the entry before it. A late change that lands between the two takes the cut over.
 */
#include "processor/fold/fold_internal.h"

static bool is_cut(const struct entry *entry)
{
    return (entry->flags & (ENTRY_TRUNCATE | ENTRY_ENDS_INCARNATION)) == ENTRY_TRUNCATE;
}

/* Finds the entry before an order, passing over a cut, which goes to `fold->removed`. */
static bool find_previous(struct fold *fold, struct slice order, struct entry *previous)
{
    fold->removed.count = fold->added.count = 0;
    if (!fold_seek(fold, BEFORE, order, NULL, previous))
        return false;
    if (!is_cut(previous))
        return true;
    LIST_PUSH(fold->removed, *previous);
    return fold_seek(fold, BEFORE, previous->order, NULL, previous);
}

static bool add_cut(struct fold *fold, const struct entry *entry, const struct entry *next)
{
    struct entry cut;
    bool needed = fold_cut_between(fold, entry, next, false, &cut);
    if (needed)
        LIST_PUSH(fold->added, cut);
    return needed;
}

/* A late change of a shared table takes the stamp that it would have been raised to on time. */
static void raise_late(struct fold *fold, struct arrival *arrival)
{
    struct entry *entry = &arrival->entry;
    struct entry next = *entry;
    while (fold_seek(fold, AFTER, next.order, &fold->walked[0], &next)) {
        if (next.origin.flow != entry->origin.flow || next.flags & ENTRY_TRUNCATE)
            continue;
        if (slice_compare(entry_log(&next), arrival->rank) > 0)
            return;
        entry->stamp = (struct stamp){arena_copy(&fold->arena, next.stamp.sort), NO_SLICE};
        entry->effective = entry->stamp;
        fold_set_order(fold, entry, NO_SLICE, arrival->rank);
    }
}

/* Gives the arrival its order. False if it is a delete that began an incarnation before. */
static bool place(struct fold *fold, struct arrival *arrival)
{
    struct entry *entry = &arrival->entry;
    if (fold->ordering != ORDER_BY_SEQUENCE) {
        fold_set_order(fold, entry, NO_SLICE, arrival->rank);
        if (fold->ordering == ORDER_SHARED && arrival->change->by_log && !arrival->ranking.newest)
            raise_late(fold, arrival);
        return true;
    }
    struct slice incarnation = incarnations_find(fold, arrival->rank);
    bool ends_incarnation = entry->flags & ENTRY_ENDS_INCARNATION;
    fold_set_order(fold, entry, ends_incarnation ? NO_SLICE : incarnation, arrival->rank);
    return !(ends_incarnation && incarnations_repeat(fold, incarnation, arrival));
}

/* A row that comes again after a truncate has removed it is no repeat. */
static bool repeats(struct fold *fold, const struct entry *previous, const struct arrival *arrival)
{
    struct entry cut;
    return fold_ties(previous, arrival) && !(previous->flags & ENTRY_TRUNCATE) &&
           !(arrival->entry.flags & ENTRY_ENDS_INCARNATION) &&
           !fold_cut_between(fold, previous, &arrival->entry, false, &cut) &&
           fold_repeats(fold, previous, arrival);
}

/* Whether the arrival moves other entries, or is itself moved, from one incarnation to another. */
static bool upsets_incarnations(const struct fold *fold, const struct arrival *arrival)
{
    return fold->ordering == ORDER_BY_SEQUENCE && arrival->change->enveloped &&
           ((arrival->entry.flags & ENTRY_ENDS_INCARNATION && !arrival->ranking.newest) ||
            incarnations_end_after(fold, &arrival->entry));
}

static struct outcome add(struct fold *fold, struct arrival *arrival)
{
    struct entry *entry = &arrival->entry;
    struct entry before;
    if (!place(fold, arrival))
        return (struct outcome){0};
    const struct entry *previous = find_previous(fold, entry->order, &before) ? &before : NULL;
    if (previous && repeats(fold, previous, arrival))
        return (struct outcome){0};
    if (upsets_incarnations(fold, arrival))
        return incarnations_reflow(fold, entry, entry->stamp);
    if (previous && !(entry->flags & ENTRY_SNAPSHOT) &&
        snapshot_stamp_lower(fold, previous, entry->stamp, arrival->change->provenance.inserts))
        find_previous(fold, entry->order, &before);

    struct entry after;
    const struct entry *next = fold_seek(fold, AFTER, entry->order, NULL, &after) ? &after : NULL;
    if (next && entry->flags & ENTRY_SNAPSHOT && !(next->flags & ENTRY_SNAPSHOT))
        snapshot_stamp_fit(fold, entry, next, !previous);
    bool cut_before = previous && add_cut(fold, previous, entry);
    LIST_PUSH(fold->added, *entry);
    bool cut_after = add_cut(fold, entry, next);
    bool late = next || cut_after || (fold->removed.count && !cut_before);

    edit_apply(fold, &(struct edit){.previous = previous, .cause = cut_before, .late = late});
    previous = cut_before ? NULL : previous;
    fold_count_kept(fold, &fold->added.items[cut_before], previous, late);
    return (struct outcome){entry->order, previous ? previous->row : NO_SLICE};
}

static void apply_truncate(struct fold *fold, size_t index)
{
    const struct truncate *truncate = &fold->truncates->items[index];
    struct entry entry = fold->held.items[0];
    if ((fold->ordering == ORDER_BY_SEQUENCE && truncate->by_log) ||
        incarnations_are_several(fold)) {
        incarnations_reflow(fold, NULL, truncate->stamp);
        return;
    }
    bool late = false;
    while (entry.flags & ENTRY_TRUNCATE || !truncate_is_after(fold->truncates, index, &entry)) {
        if (!fold_seek(fold, BEFORE, entry.order, &fold->walked[0], &entry))
            return;
        late = true;
    }
    struct entry previous;
    struct entry next;
    if (!entry_is_live(&entry) || !fold_seek(fold, AT, entry.order, NULL, &previous))
        return;
    if (snapshot_stamp_lower(fold, &previous, truncate->stamp, false))
        fold_seek(fold, AT, previous.order, NULL, &previous);
    fold->removed.count = fold->added.count = 0;
    bool has_next = fold_seek(fold, AFTER, previous.order, NULL, &next);
    if (has_next && is_cut(&next)) {
        LIST_PUSH(fold->removed, next);
        has_next = fold_seek(fold, AFTER, next.order, NULL, &next);
    }
    if (add_cut(fold, &previous, has_next ? &next : NULL))
        edit_apply(fold, &(struct edit){.previous = &previous, .late = late});
}

static bool apply_carry(struct fold *fold, struct slice order, const struct carry *carry)
{
    struct entry stored;
    struct entry before;
    if (!incarnations_seek_renamed(fold, order, &stored))
        return false;
    struct entry filled = stored;
    if (fold_fill(fold, &filled, carry)) {
        fold->removed.count = fold->added.count = 0;
        LIST_PUSH(fold->removed, stored);
        LIST_PUSH(fold->added, filled);
        bool has_previous = fold_seek(fold, BEFORE, stored.order, NULL, &before);
        edit_apply(fold, &(struct edit){.previous = has_previous ? &before : NULL, .late = true});
    }
    return row_has_kind(filled.row, CELL_AWAITED);
}

const struct fold_type fold_type_2 = {add, apply_truncate, apply_carry, NULL};
