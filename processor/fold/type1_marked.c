/* type1_marked.c: a key's row under deletes = 'mark'. A deleted row stays in view and a late change
 * can still alter it, so the head keeps the key's last incarnation that has a row, the delete
 * before it, and every delete after it. Truncates are looked up where they are needed.
 *
 *   changes   a  delete  b  c?  delete  delete
 *   head         delete  b  c?  delete  delete      the row is b and c, marked
 *
 * The head's last entry holds the row, even if it is a delete. */
#include "processor/fold/fold_internal.h"

static bool ends_incarnation(const struct entry *entry)
{
    return entry->flags & ENTRY_ENDS_INCARNATION;
}

/* Whether the key's incarnation ends in the log after `entry`, and before `next` if that is given.
 */
static bool incarnation_ends(const struct fold *fold, const struct entry *entry,
                             const struct entry *next)
{
    for (size_t i = 0; i < fold->held.count && ends_incarnation(&fold->held.items[i]); i++) {
        const struct entry *ending = &fold->held.items[i];
        if (entry_logged_before(entry, ending) && (!next || entry_logged_before(ending, next)))
            return true;
    }
    return fold_truncate_between(fold, entry, next, true);
}

/* The live entry that is last in the log: its incarnation is the one in view. NULL if there is
 * none. */
static const struct entry *find_latest(const struct entries *held)
{
    const struct entry *latest = NULL;
    for (const struct entry *entry = held->items; entry < held->items + held->count; entry++)
        if (entry_is_live(entry) && (!latest || entry_logged_before(latest, entry)))
            latest = entry;
    return latest;
}

/* Forgets the incarnations before the one in view. Returns whether that one has ended too. */
static bool keep_last_incarnation(struct fold *fold)
{
    const struct entry *found = find_latest(&fold->held);
    if (!found)
        return false;
    const struct entry latest = *found;
    for (size_t i = fold->held.count; i-- > 0;) {
        const struct entry *entry = &fold->held.items[i];
        if (entry_logged_before(entry, &latest) && incarnation_ends(fold, entry, &latest))
            entries_remove(&fold->held, i);
    }
    return incarnation_ends(fold, &latest, NULL);
}

/* Returns the row in view, as an entry. */
static struct entry fold_incarnation(struct fold *fold, const struct entry *latest)
{
    struct entry last = {0};
    bool deleted = false;
    for (size_t i = 0; i < fold->held.count; i++) {
        struct entry entry = fold->held.items[i];
        if (ends_incarnation(&entry) ||
            (entry_logged_before(latest, &entry) && incarnation_ends(fold, latest, &entry)))
            continue;
        if (entry_is_live(&entry)) {
            bool follows =
                last.row.size && !deleted && !fold_truncate_between(fold, &last, &entry, false);
            fold_inherit(fold, &entry, follows ? &last : NULL);
            last = entry;
        }
        deleted = !entry_is_live(&entry);
    }
    generated_mark(fold, &last,
                   deleted || fold_truncate_between(fold, &last, NULL, false) ||
                       incarnation_ends(fold, latest, NULL));
    return last;
}

/* Refolds the entries that keep_last_incarnation has left, and emits the difference from `old_row`.
 */
static void show(struct fold *fold, struct slice old_row, struct stamp cause, bool late)
{
    struct entries *held = &fold->held;
    const struct entry *latest = find_latest(held);
    if (!latest)
        return;
    struct slice row = fold_incarnation(fold, latest).row;
    for (struct entry *entry = held->items; entry < held->items + held->count; entry++) {
        fold_inherit(fold, entry, NULL);
        if (!entry_is_live(entry))
            entry->row = NO_SLICE;
    }
    held->items[held->count - 1].row = row;
    type1_emit(fold, old_row, row, cause, late);
}

static void settle(struct fold *fold, struct slice old_row, struct stamp cause, bool late)
{
    keep_last_incarnation(fold);
    show(fold, old_row, cause, late);
}

/* A change that comes again after its row was deleted or revived is no repeat. */
static bool repeats(struct fold *fold, const struct entry *previous, const struct arrival *arrival)
{
    const struct entry *entry = &arrival->entry;
    for (size_t i = 0; ends_incarnation(entry) && i < fold->held.count; i++)
        if (entry_logged_before(previous, &fold->held.items[i]) &&
            entry_logged_before(&fold->held.items[i], entry))
            return false;
    return !fold_truncate_between(fold, previous, entry, false) &&
           !incarnation_ends(fold, previous, entry) && fold_repeats(fold, previous, arrival);
}

static bool is_late(const struct fold *fold, const struct entry *entry, size_t index)
{
    for (size_t i = 0; ends_incarnation(entry) && i < fold->held.count; i++)
        if (entry_logged_before(entry, &fold->held.items[i]))
            return true;
    return (!ends_incarnation(entry) && index < fold->held.count) ||
           incarnation_ends(fold, entry, NULL) || fold_truncate_between(fold, entry, NULL, false);
}

static struct outcome add(struct fold *fold, struct arrival *arrival)
{
    struct entries *held = &fold->held;
    struct entry *entry = &arrival->entry;
    size_t index = type1_place(fold, arrival);
    const struct entry *previous = index ? &held->items[index - 1] : NULL;
    if (index > 0 && repeats(fold, previous, arrival))
        return (struct outcome){0};

    struct slice old_row = type1_row(held);
    bool late = is_late(fold, entry, index);
    struct outcome outcome = {entry->order, late ? NO_SLICE : old_row};
    type1_raise(entry,
                ends_incarnation(entry) && held->count ? &held->items[held->count - 1] : previous);
    fold_count_kept(fold, entry, late ? entry : previous, late);
    entries_insert(held, index, entry);
    /* A row of an ended incarnation must supersede nothing of the next. */
    bool by_log = fold->ordering == ORDER_BY_SEQUENCE && arrival->change->enveloped;
    by_log |= keep_last_incarnation(fold);
    supersede_prune(fold, index, by_log);
    show(fold, old_row, entry->effective, late);
    return outcome;
}

static void apply_truncate(struct fold *fold, size_t index)
{
    const struct entries *held = &fold->held;
    bool late = !truncate_follows(fold->truncates, index, &held->items[held->count - 1]);
    settle(fold, type1_row(held), fold->truncates->items[index].stamp, late);
}

static bool apply_carry(struct fold *fold, struct slice order, const struct carry *carry)
{
    return type1_carry(fold, order, carry, settle);
}

const struct fold_type fold_type_1_marked = {add, apply_truncate, apply_carry, settle};
