/* incarnations.c: truncates and incarnations in a type 2 timeline.
 *
 * Under SEQUENCE BY, a delete that has no sequence value ends the key's incarnation at its place in
 * the log, and the sequence orders changes only within an incarnation. So an order starts with its
 * incarnation's name: the rank of the delete that began it, which is also that delete's whole
 * order.
 *
 *   log order    u(x=3)   u(x=1)   delete   u(x=2)
 *   timeline     first:1  first:3  D        D:2
 *
 * A late delete or a truncate splits an incarnation, and renames what comes after it. That is rare,
 * and is done by sorting the key's entries afresh. */
#include <stdlib.h>

#include "processor/fold/fold_internal.h"

/* Sorts below any rank. */
#define FIRST_INCARNATION SLICE("\0")

/* After an order or a rank, this gives the next possible one. */
#define JUST_AFTER 0xff

static struct slice incarnation_of(const struct entry *entry)
{
    return (struct slice){entry->order.data, entry->incarnation_size};
}

struct slice incarnations_find(struct fold *fold, struct slice rank)
{
    struct entry entry;
    return fold_seek(fold, BEFORE, rank, NULL, &entry) ? incarnation_of(&entry) : FIRST_INCARNATION;
}

bool incarnations_are_several(const struct fold *fold)
{
    return fold->ordering == ORDER_BY_SEQUENCE && fold->held.count &&
           !slice_equal(incarnation_of(&fold->held.items[0]), FIRST_INCARNATION);
}

bool incarnations_repeat(struct fold *fold, struct slice incarnation, const struct arrival *arrival)
{
    struct entry beginning;
    if (!fold_seek(fold, AT, incarnation, NULL, &beginning) || beginning.flags & ENTRY_TRUNCATE ||
        !fold_ties(&beginning, arrival))
        return false;
    struct entry entry = beginning;
    while (fold_seek(fold, AFTER, entry.order, &fold->walked[0], &entry) &&
           !(entry.flags & ENTRY_ENDS_INCARNATION))
        if (!(entry.flags & ENTRY_TRUNCATE) && slice_compare(entry_log(&entry), arrival->rank) < 0)
            return false;
    return fold_repeats(fold, &beginning, arrival);
}

bool incarnations_seek_renamed(struct fold *fold, struct slice order, struct entry *entry)
{
    if (fold_seek(fold, AT, order, NULL, entry))
        return true;
    if (!incarnations_are_several(fold))
        return false;
    for (*entry = (struct entry){0};
         fold_seek(fold, AFTER, entry->order, &fold->walked[0], entry);) {
        struct slice own = slice_after(entry->order, entry->incarnation_size);
        if (entry_is_live(entry) && own.size < order.size &&
            slice_equal(own, slice_after(order, order.size - own.size)))
            return fold_seek(fold, AT, entry->order, NULL, entry);
    }
    return false;
}

const struct truncate *fold_truncate_between(const struct fold *fold, const struct entry *entry,
                                             const struct entry *next, bool ending_incarnations)
{
    const struct truncates *truncates = fold->truncates;
    if (!truncates_may_follow(truncates, entry))
        return NULL;
    const struct truncate *first = NULL;
    for (size_t i = 0; i < fold->summary.truncates_seen; i++) {
        const struct truncate *truncate = &truncates->items[i];
        if ((truncate->by_log && fold->ordering == ORDER_BY_SEQUENCE) == ending_incarnations &&
            (!first || stamp_compare(truncate->stamp, first->stamp) < 0) &&
            truncate_follows(truncates, i, entry) &&
            !(next && truncate_is_after(truncates, i, next)))
            first = truncate;
    }
    return first;
}

bool incarnations_end_after(const struct fold *fold, const struct entry *entry)
{
    return fold_truncate_between(fold, entry, NULL, true);
}

bool fold_cut_between(struct fold *fold, const struct entry *entry, const struct entry *next,
                      bool ending_incarnations, struct entry *cut)
{
    bool ends_something =
        ending_incarnations ? !(entry->flags & ENTRY_ENDS_INCARNATION) : entry_is_live(entry);
    if (!ends_something)
        return false;
    const struct truncate *truncate = fold_truncate_between(fold, entry, next, ending_incarnations);
    if (!truncate)
        return false;
    buffer_set(&fold->scratch, ending_incarnations ? entry_log(entry) : entry->order);
    buffer_append_byte(&fold->scratch, JUST_AFTER);
    *cut = (struct entry){
        .order = arena_copy(&fold->arena, buffer_slice(&fold->scratch)),
        .incarnation_size = ending_incarnations ? fold->scratch.size : entry->incarnation_size,
        .flags = ENTRY_DELETE | ENTRY_TRUNCATE | (ending_incarnations ? ENTRY_ENDS_INCARNATION : 0),
        .stamp = truncate->stamp,
        .origin = truncate->origin,
        .applied_ms = fold->now_ms,
    };
    return true;
}

static int compare_ranks(const void *a, const void *b)
{
    return slice_compare(entry_log(a), entry_log(b));
}

static int compare_orders(const void *a, const void *b)
{
    return slice_compare(((const struct entry *)a)->order, ((const struct entry *)b)->order);
}

/* Sorts the entries, and adds a cut wherever one belongs between two of them. */
static void sort_and_cut(struct fold *fold, struct entries *entries, bool ending_incarnations)
{
    size_t count = entries->count;
    qsort(entries->items, count, sizeof *entries->items,
          ending_incarnations ? compare_ranks : compare_orders);
    struct slice incarnation = FIRST_INCARNATION;
    for (size_t i = 0; i < count; i++) {
        struct entry *entry = &entries->items[i];
        if (ending_incarnations && entry->flags & ENTRY_ENDS_INCARNATION)
            incarnation = incarnation_of(entry);
        else if (ending_incarnations)
            fold_set_order(fold, entry, incarnation, entry_log(entry));
        struct entry cut;
        if (fold_cut_between(fold, entry, i + 1 < count ? entry + 1 : NULL, ending_incarnations,
                             &cut)) {
            incarnation = incarnation_of(&cut);
            LIST_PUSH(*entries, cut);
        }
    }
}

void incarnations_resort(struct fold *fold, struct entries *entries)
{
    size_t count = 0;
    for (size_t i = 0; i < entries->count; i++)
        if (!(entries->items[i].flags & ENTRY_TRUNCATE))
            entries->items[count++] = entries->items[i];
    entries->count = count;
    if (count == 0)
        return;
    if (fold->ordering == ORDER_BY_SEQUENCE)
        sort_and_cut(fold, entries, true);
    sort_and_cut(fold, entries, false);
    qsort(entries->items, entries->count, sizeof *entries->items, compare_orders);
}

static bool same_entry(const struct entry *a, const struct entry *b)
{
    return slice_equal(a->order, b->order) && stamp_identical(a->stamp, b->stamp);
}

static void drop_front(struct entries *entries, size_t count)
{
    entries->count -= count;
    memmove(entries->items, entries->items + count, entries->count * sizeof *entries->items);
}

/* Counts the added entry of that rank as a late one. */
static struct outcome find_outcome(struct fold *fold, const struct entry *previous,
                                   struct slice rank)
{
    const struct entries *added = &fold->added;
    for (size_t i = 0; i < added->count; previous = &added->items[i++]) {
        if (slice_equal(entry_log(&added->items[i]), rank)) {
            fold_count_kept(fold, &added->items[i], previous, true);
            return (struct outcome){added->items[i].order, previous ? previous->row : NO_SLICE};
        }
    }
    return (struct outcome){0};
}

struct outcome incarnations_reflow(struct fold *fold, const struct entry *entry, struct stamp cause)
{
    struct entries *removed = &fold->removed;
    struct entries *added = &fold->added;
    removed->count = added->count = 0;
    for (struct entry stored = {0}; fold_seek(fold, AFTER, stored.order, NULL, &stored);) {
        LIST_PUSH(*removed, stored);
        if (!(stored.flags & ENTRY_TRUNCATE))
            LIST_PUSH(*added, stored);
    }
    if (entry)
        LIST_PUSH(*added, *entry);
    if (added->count == 0)
        return (struct outcome){0};
    incarnations_resort(fold, added);

    size_t same = 0;
    while (same < removed->count && same < added->count &&
           same_entry(&removed->items[same], &added->items[same]))
        same++;
    if (same == removed->count && same == added->count)
        return (struct outcome){0};
    struct entry before = same ? removed->items[same - 1] : (struct entry){0};
    if (same) {
        drop_front(removed, same);
        drop_front(added, same);
    }
    struct edit edit = {same ? &before : NULL, .other_cause = cause,
                        .late = entry || removed->count};
    edit_apply(fold, &edit);
    return entry ? find_outcome(fold, edit.previous, entry_log(entry)) : (struct outcome){0};
}
