/* edit.c: replaces a stretch of a key's timeline, and refolds what follows from it. */
#include "processor/fold/fold_internal.h"

/* Stands before a key's first entry: it has no row, and the lowest stamp. */
static const struct entry no_entry;

/* The head holds the last entry, so an in-order change reads nothing. */
static bool seek_in_head(const struct fold *fold, enum direction direction, struct slice order,
                         bool *found)
{
    int beyond = fold->held.count ? slice_compare(order, fold->held.items[0].order) : 1;
    *found =
        fold->held.count && ((direction == BEFORE && beyond > 0) || (direction == AT && !beyond));
    return *found || beyond > 0 || (beyond == 0 && direction == AFTER);
}

bool fold_seek(struct fold *fold, enum direction direction, struct slice order,
               struct buffer *storage, struct entry *entry)
{
    bool found;
    if (seek_in_head(fold, direction, order, &found)) {
        if (found)
            *entry = fold->held.items[0];
        return found;
    }
    struct slice packed;
    if (!fold->timeline.seek(fold->timeline.context, direction, order, &order, &packed))
        return false;
    if (storage) {
        buffer_set(storage, order);
        buffer_append(storage, packed);
        order.data = storage->data;
        packed.data = storage->data + order.size;
    } else {
        order = arena_copy(&fold->arena, order);
        packed = arena_copy(&fold->arena, packed);
    }
    fold->damaged |= !entry_unpack(entry, order, packed);
    return !fold->damaged;
}

/* On equal stamps the earlier spelling stays, so that a step has one. */
void edit_refold(struct fold *fold, struct entry *entry, const struct entry *previous)
{
    previous = previous ? previous : &no_entry;
    struct stamp lowest = previous == &no_entry ? fold->summary.pruned : previous->effective;
    entry->effective = stamp_compare(lowest, entry->stamp) >= 0 ? lowest : entry->stamp;
    fold_inherit(fold, entry, previous);
    if (fold->mark.name && !entry_is_live(entry)) {
        entry->row = previous->row;
        generated_mark(fold, entry, true);
    }
}

static bool same_result(const struct entry *a, const struct entry *b)
{
    return stamp_identical(a->effective, b->effective) && slice_equal(a->row, b->row);
}

static const struct entry *last_added(const struct fold *fold, const struct edit *edit)
{
    if (fold->added.count)
        return &fold->added.items[fold->added.count - 1];
    return edit->previous ? edit->previous : &no_entry;
}

/* Widens the edit by each following entry whose result changes. Returns whether one is left. */
static bool refold_following(struct fold *fold, const struct edit *edit, struct entry *next)
{
    const struct entry *edge =
        fold->removed.count ? &fold->removed.items[fold->removed.count - 1] : edit->previous;
    struct slice order = edge ? edge->order : NO_SLICE;
    while (fold_seek(fold, AFTER, order, NULL, next)) {
        struct entry refolded = *next;
        edit_refold(fold, &refolded, last_added(fold, edit));
        if (same_result(&refolded, next))
            return true;
        LIST_PUSH(fold->removed, *next);
        LIST_PUSH(fold->added, refolded);
        order = next->order;
    }
    return false;
}

static void write_entries(struct fold *fold)
{
    const struct timeline *timeline = &fold->timeline;
    size_t old = 0;
    for (size_t i = 0; i <= fold->added.count; i++) {
        const struct entry *entry = i < fold->added.count ? &fold->added.items[i] : NULL;
        bool stored = false;
        for (; old < fold->removed.count; old++) {
            const struct entry *removed = &fold->removed.items[old];
            int order = entry ? slice_compare(removed->order, entry->order) : -1;
            if (order > 0)
                break;
            if (order < 0)
                timeline->put(timeline->context, removed->order, NO_SLICE);
            else
                stored =
                    same_result(removed, entry) && stamp_identical(removed->stamp, entry->stamp);
        }
        if (entry && !stored) {
            fold->scratch.size = 0;
            entry_pack(&fold->scratch, entry);
            timeline->put(timeline->context, entry->order, buffer_slice(&fold->scratch));
        } else if (entry) {
            fold->added.items[i] = fold->removed.items[old - 1];
        }
    }
}

void edit_apply(struct fold *fold, const struct edit *edit)
{
    struct entry *added = fold->added.items;
    for (size_t i = 0, count = fold->added.count; i < count; i++)
        edit_refold(fold, &added[i], i ? &added[i - 1] : edit->previous);
    struct stamp cause =
        edit->other_cause.sort.size ? edit->other_cause : fold->added.items[edit->cause].effective;
    struct entry next;
    bool has_next = refold_following(fold, edit, &next);
    versions_compare(fold, edit, has_next ? &next : NULL, cause);
    write_entries(fold);
    fold->wrote_entries = true;
    if (!has_next) {
        struct entry last = *last_added(fold, edit);
        fold->held.count = 0;
        LIST_PUSH(fold->held, last);
    }
}
