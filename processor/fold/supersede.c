/* supersede.c: which of a type 1 head's entries can no longer matter, whatever comes late: those
 * whose every cell a later entry sets again. */
#include "processor/fold/fold_internal.h"
#include "schemas/row/patch.h"

/* In each of these, the last column stands for all that the shard has yet to meet. */
static size_t width_of(const struct fold *fold)
{
    return fold->columns->count + 1;
}

/* Under deletes = 'mark', a delete shows the values before it. */
static bool hides(const struct fold *fold, const struct entry *later)
{
    return entry_is_live(later) || !fold->mark.name;
}

static bool is_from_change(enum cell_kind kind)
{
    return kind != CELL_INHERITED && kind != CELL_GENERATED;
}

/* Lists the entry's cells with only what it brings itself, and returns how many it brings. */
static size_t expose(struct fold *fold, const struct entry *entry, struct cell *exposed)
{
    size_t count = 0;
    struct slice row = entry_is_live(entry) ? entry->row : NO_SLICE;
    for (size_t i = 0; i < width_of(fold); i++) {
        exposed[i].kind = row_take_own(&row, entry_tail(entry), &exposed[i].text).kind;
        count += is_from_change(exposed[i].kind);
    }
    return count;
}

/* Returns how many exposed cells the later entry supersedes. */
static size_t supersede(struct fold *fold, struct cell *exposed, const struct entry *later)
{
    size_t count = 0;
    struct slice row = later->row;
    for (size_t i = 0; i < width_of(fold); i++) {
        struct slice own;
        enum cell_kind kind = row_take_own(&row, entry_tail(later), &own).kind;
        bool superseded = kind == CELL_OWN || kind == CELL_GENERATED;
        if (kind == CELL_PATCHED && exposed[i].kind == CELL_PATCHED) {
            fold->scratch.size = 0;
            superseded = !patch_subtract(&fold->scratch, exposed[i].text, own);
            exposed[i].text = arena_copy(&fold->arena, buffer_slice(&fold->scratch));
        }
        if (superseded && is_from_change(exposed[i].kind)) {
            exposed[i].kind = CELL_INHERITED;
            count++;
        }
    }
    return count;
}

static bool is_superseded(struct fold *fold, size_t index, bool by_log)
{
    const struct entry *entry = &fold->held.items[index];
    struct cell *exposed = NULL;
    size_t left = 0;
    for (size_t i = index + 1; i < fold->held.count; i++) {
        const struct entry *later = &fold->held.items[i];
        if ((by_log && !entry_logged_before(entry, later)) || !hides(fold, later))
            continue;
        if (!(later->flags & ENTRY_PARTIAL))
            return true;
        if (!exposed) {
            fold->walked[0].size = 0;
            exposed = (void *)buffer_reserve(&fold->walked[0], width_of(fold) * sizeof *exposed);
            left = expose(fold, entry, exposed);
        }
        left -= supersede(fold, exposed, later);
        if (left == 0)
            return true;
    }
    return false;
}

/* Notes the columns that the entry touches. Returns whether it is the first noted in any. */
static bool touch(struct fold *fold, const struct entry *entry, bool *touched)
{
    bool first = false;
    struct slice row = entry_is_live(entry) ? entry->row : NO_SLICE;
    struct slice own;
    for (size_t i = 0; i < width_of(fold); i++) {
        enum cell_kind kind = row_take_own(&row, entry_tail(entry), &own).kind;
        first |= is_from_change(kind) && !touched[i];
        touched[i] |= kind != CELL_INHERITED && hides(fold, entry);
    }
    return first;
}

void supersede_prune(struct fold *fold, size_t new_index, bool by_log)
{
    struct entries *held = &fold->held;
    /* With many entries, one pass shows most of them to be needed. */
    bool *touched = held->count > 2 ? arena_zeroed(&fold->arena, width_of(fold), 1) : NULL;
    for (size_t i = held->count; i-- > 0;) {
        bool needed = touched && touch(fold, &held->items[i], touched);
        if (!needed && i <= new_index && !(held->items[i].flags & ENTRY_ENDS_INCARNATION) &&
            is_superseded(fold, i, by_log))
            entries_remove(held, i);
    }
}
