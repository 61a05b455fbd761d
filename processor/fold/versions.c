/* versions.c: what an edit does to a key's versions.
 *
 * The steps that it touches are put between one untouched step on each side, before and after, and
 * both lists are folded to versions. A version that reaches the edge of that window goes on beyond
 * it in the same way in both, so its far end is looked up only if a difference has to show it. For
 * the open version the head has both ends, and for the one before it the start, so an in-order
 * change walks neither. */
#include "processor/fold/fold_internal.h"

/* As `summary.prior`: the last step is also the first. No order starts with this byte. */
#define NO_PRIOR SLICE("\xff")

struct window {
    struct fold *fold;
    const struct entry *left;    /* The last entry of the step before the touched ones, or NULL. */
    const struct entry *touched; /* The entry before the edit, if its step is touched; or NULL. */
    const struct entry *right;   /* The last entry of the step after them, or NULL. */

    /* Once looked up: where the version of `left` starts, and how that of `right` ends. */
    struct stamp start;
    struct version end;
    struct stamp cause;
    bool late;
};

static bool same_step(const struct entry *a, const struct entry *b)
{
    return a && b && stamp_compare(a->effective, b->effective) == 0;
}

static struct stamp keep_stamp(struct fold *fold, struct stamp stamp)
{
    return (struct stamp){arena_copy(&fold->arena, stamp.sort),
                          arena_copy(&fold->arena, stamp.text)};
}

static bool is_last(const struct fold *fold, const struct entry *entry)
{
    return slice_equal(entry->order, fold->held.items[0].order);
}

/* Finds the last entry of the step before that of `entry`, which must not lie in `storage`. */
static bool step_before(struct fold *fold, const struct entry *entry, struct buffer *storage,
                        struct entry *found)
{
    struct slice prior = fold->summary.prior;
    if (prior.size && same_step(entry, &fold->held.items[0]))
        return !slice_equal(prior, NO_PRIOR) && fold_seek(fold, AT, prior, storage, found);
    *found = *entry;
    while (fold_seek(fold, BEFORE, found->order, storage, found))
        if (!same_step(found, entry))
            return true;
    return false;
}

/* Moves `entry` on to the last entry of its step, which ends up in `storage` if it is another. */
static void finish_step(struct fold *fold, struct entry *entry, struct buffer *storage)
{
    if (same_step(entry, &fold->held.items[0])) {
        *entry = fold->held.items[0];
        return;
    }
    struct entry next;
    while (fold_seek(fold, AFTER, entry->order, &fold->scratch, &next) && same_step(&next, entry))
        if (!fold_seek(fold, AT, next.order, storage, entry))
            return;
}

static bool in_open_version(const struct fold *fold, const struct entry *step)
{
    return fold->summary.start.sort.size &&
           stamp_compare(fold->summary.start, step->effective) <= 0;
}

static bool in_closed_version(const struct fold *fold, const struct entry *step)
{
    return fold->summary.closed_start.sort.size &&
           stamp_compare(fold->summary.closed_start, step->effective) <= 0 &&
           !same_step(step, &fold->held.items[0]);
}

static bool agrees(const struct fold *fold, struct slice row, const struct entry *step)
{
    return step->row.size && row_agree(fold->columns, row, step->row);
}

static bool continues(const struct fold *fold, struct slice row, const struct entry *step)
{
    return !(step->flags & ENTRY_RENEWS) && agrees(fold, row, step);
}

static struct stamp find_start(struct fold *fold, const struct entry *left)
{
    if (in_open_version(fold, left))
        return fold->summary.start;
    if (in_closed_version(fold, left))
        return fold->summary.closed_start;
    struct entry first = *left;
    struct entry step;
    for (size_t turn = 0; !(first.flags & ENTRY_RENEWS) &&
                          step_before(fold, &first, &fold->walked[turn & 1], &step) &&
                          agrees(fold, left->row, &step);
         turn++)
        first = step;
    return keep_stamp(fold, first.effective);
}

static struct version find_end(struct fold *fold, const struct entry *right)
{
    if (in_open_version(fold, right))
        return (struct version){.row = fold->held.items[0].row};
    struct entry last = *right;
    struct entry step;
    struct version found = {0};
    for (size_t turn = 0; fold_seek(fold, AFTER, last.order, &fold->walked[turn & 1], &step);
         turn++) {
        finish_step(fold, &step, &fold->walked[turn & 1]);
        if (!continues(fold, right->row, &step)) {
            found.end = keep_stamp(fold, step.effective);
            break;
        }
        last = step;
    }
    found.row = arena_copy(&fold->arena, last.row);
    return found;
}

static struct stamp start_of(struct window *window, const struct version *version)
{
    if (!version->reaches_back || !window->left)
        return version->start;
    if (window->start.sort.size == 0)
        window->start = find_start(window->fold, window->left);
    return window->start;
}

static struct version whole(struct window *window, struct version version)
{
    version.start = start_of(window, &version);
    if (version.reaches_on && window->right) {
        if (window->end.row.size == 0)
            window->end = find_end(window->fold, window->right);
        version.end = window->end.end;
        version.row = window->end.row;
    }
    return version;
}

static void add_step(const struct window *window, struct versions *versions,
                     const struct entry *step)
{
    struct version *open = versions->count ? &versions->items[versions->count - 1] : NULL;
    if (open && open->end.sort.size == 0) {
        if (continues(window->fold, open->row, step)) {
            open->row = step->row;
            open->reaches_on = step == window->right;
            return;
        }
        open->end = step->effective;
    }
    if (step->row.size)
        LIST_PUSH(*versions, (struct version){.start = step->effective,
                                              .row = step->row,
                                              .reaches_back = step == window->left,
                                              .reaches_on = step == window->right});
}

static void list_versions(const struct window *window, const struct entries *entries,
                          struct versions *versions)
{
    versions->count = 0;
    if (window->left)
        add_step(window, versions, window->left);
    const struct entry *pending = window->touched;
    for (size_t i = 0; i <= entries->count; i++) {
        const struct entry *entry = i < entries->count ? &entries->items[i] : window->right;
        if (pending && !same_step(pending, entry))
            add_step(window, versions, pending);
        pending = entry;
    }
    if (pending)
        add_step(window, versions, pending);
}

static void emit(struct window *window, enum difference_kind kind, struct version version,
                 struct version old)
{
    fold_emit(window->fold,
              (struct difference){kind, version.row, version.start, version.end, window->cause,
                                  .late = window->late, .old_row = old.row, .old_end = old.end},
              kind != DIFFERENCE_INSERT && old.end.sort.size == 0);
}

/* Finds the version with the same identity. Both lists are sorted, and `*cursor` only moves on. */
static const struct version *find_twin(const struct versions *versions, size_t *cursor,
                                       const struct version *version)
{
    while (*cursor < versions->count &&
           stamp_compare(versions->items[*cursor].start, version->start) < 0)
        ++*cursor;
    const struct version *twin = *cursor < versions->count ? &versions->items[*cursor] : NULL;
    return twin && stamp_identical(twin->start, version->start) ? twin : NULL;
}

/* Deletes come first, so that a reader never has two versions for one moment for long. */
static void emit_differences(struct window *window)
{
    const struct versions *before = &window->fold->old_versions;
    const struct versions *after = &window->fold->new_versions;
    for (size_t i = 0, cursor = 0; i < before->count; i++) {
        if (find_twin(after, &cursor, &before->items[i]))
            continue;
        struct version gone = whole(window, before->items[i]);
        emit(window, DIFFERENCE_DELETE, gone, gone);
    }
    for (size_t i = 0, cursor = 0; i < after->count; i++) {
        const struct version *now = &after->items[i];
        const struct version *was = find_twin(before, &cursor, now);
        if (!was)
            emit(window, DIFFERENCE_INSERT, whole(window, *now), (struct version){0});
        else if (was->reaches_on != now->reaches_on || !stamp_identical(was->end, now->end) ||
                 !row_equal(was->row, now->row))
            emit(window, DIFFERENCE_UPDATE, whole(window, *now), whole(window, *was));
    }
}

static struct stamp find_open_start(struct window *window)
{
    const struct fold *fold = window->fold;
    if (window->right && !in_open_version(fold, window->right))
        return fold->summary.start;
    const struct versions *after = &fold->new_versions;
    const struct version *last = after->count ? &after->items[after->count - 1] : NULL;
    return last && last->end.sort.size == 0 ? start_of(window, last) : (struct stamp){0};
}

/* A further change in the last step can reopen the version that the step closed. */
static struct stamp find_closed_start(struct window *window)
{
    const struct fold *fold = window->fold;
    const struct entries *added = &fold->added;
    const struct version *first = fold->new_versions.count ? fold->new_versions.items : NULL;
    if (window->right || added->count == 0 || !first || !first->reaches_back ||
        !stamp_identical(first->end, added->items[added->count - 1].effective))
        return (struct stamp){0};
    struct stamp start = window->start;
    if (start.sort.size == 0 && in_closed_version(fold, window->left))
        start = fold->summary.closed_start;
    return stamp_compare(start, first->start) < 0 ? start : (struct stamp){0};
}

static const struct entry *first_of(const struct entries *entries, const struct entry *otherwise)
{
    return entries->count ? entries->items : otherwise;
}

void versions_compare(struct fold *fold, const struct edit *edit, const struct entry *next,
                      struct stamp cause)
{
    const struct entry *first_removed = first_of(&fold->removed, next);
    const struct entry *first_added = first_of(&fold->added, next);
    if (same_step(first_removed, next) && same_step(first_added, next))
        return; /* It is all inside one step, whose last entry stays. */

    struct window window = {
        .fold = fold, .left = edit->previous, .cause = cause, .late = edit->late};
    struct entry left;
    struct entry right;
    struct slice prior = NO_SLICE;
    if (same_step(edit->previous, first_removed) || same_step(edit->previous, first_added)) {
        window.touched = edit->previous;
        window.left = step_before(fold, edit->previous, &fold->walked[0], &left) &&
                              fold_seek(fold, AT, left.order, NULL, &left)
                          ? &left
                          : NULL;
        /* Many changes in one transaction would otherwise each walk back over the others. */
        if (is_last(fold, edit->previous) && fold->added.count == 1)
            prior = window.left ? left.order : NO_PRIOR;
    }
    if (next) {
        right = *next;
        finish_step(fold, &right, &fold->walked[0]);
        window.right = &right;
        if (!slice_equal(right.order, next->order))
            fold_seek(fold, AT, right.order, NULL, &right);
    }
    list_versions(&window, &fold->removed, &fold->old_versions);
    list_versions(&window, &fold->added, &fold->new_versions);
    emit_differences(&window);
    fold->summary.start = find_open_start(&window);
    fold->summary.closed_start = find_closed_start(&window);
    fold->summary.prior = prior;
}
