/* fold_internal.h: what the files behind fold.h share. */
#pragma once

#include "processor/fold/fold.h"
#include "processor/fold/rank.h"
#include "schemas/row/row.h"

/* A change that has been ranked, on its way into its key's entries. */
struct arrival {
    const struct change *change;
    struct ranking ranking;
    struct slice rank;
    struct entry entry; /* As yet without an order. */
};

/* fold.c: the order of `prefix`, the entry's stamp where the ordering has it, and `rank`. */
void fold_set_order(struct fold *fold, struct entry *entry, struct slice prefix, struct slice rank);

/* fold.c: whether only arrival orders the two. */
bool fold_ties(const struct entry *entry, const struct arrival *arrival);

/* fold.c: whether `entry`, which is just before the arrival, is the same change. It counts the
 * arrival if it is repeated or tied. */
bool fold_repeats(struct fold *fold, const struct entry *entry, const struct arrival *arrival);

/* fold.c: counts an arrival that is being kept, after `previous` (which may be NULL). */
void fold_count_kept(struct fold *fold, const struct entry *entry, const struct entry *previous,
                     bool late);

/* fold.c: sets the entry's open cells from `previous`, which may be NULL. */
void fold_inherit(struct fold *fold, struct entry *entry, const struct entry *previous);

/* fold.c: gives an entry's awaited cells their values. False if that changes nothing. */
bool fold_fill(struct fold *fold, struct entry *entry, const struct carry *carry);

/* What differs between the two types. */
struct fold_type {
    struct outcome (*add)(struct fold *fold, struct arrival *arrival);
    void (*truncate)(struct fold *fold, size_t index);
    bool (*carry)(struct fold *fold, struct slice order, const struct carry *carry);
    /* In type 1: refolds the held entries, and emits the difference from `old_row`. */
    void (*settle)(struct fold *fold, struct slice old_row, struct stamp cause, bool late);
};

extern const struct fold_type fold_type_1, fold_type_1_marked, fold_type_2;

const struct fold_type *fold_type_of(const struct fold *fold);

/* old_image.c: weighs a change against the key's rows; and, once it is ranked and before it is
 * added, notes the row that it displaces. */
struct evidence_of_rows old_image_weigh(const struct fold *fold, const struct change *change);
void old_image_note(struct fold *fold, const struct change *change, const struct ranking *ranking);

/* Gives the last change of a redelivery the snapshot's row that its first tombstone took away. */
void old_image_restore(const struct fold *fold, struct arrival *arrival);

/* generated.c: fills in a new upsert's generated cells. */
void generated_complete(struct fold *fold, struct entry *upsert);

/* generated.c: sets __IS_DELETED, if the entry has a row. */
void generated_mark(struct fold *fold, struct entry *entry, bool deleted);

static inline void entries_remove(struct entries *entries, size_t index)
{
    entries->count--;
    memmove(entries->items + index, entries->items + index + 1,
            (entries->count - index) * sizeof *entries->items);
}

static inline void entries_insert(struct entries *entries, size_t index, const struct entry *entry)
{
    LIST_PUSH(*entries, *entry);
    memmove(entries->items + index + 1, entries->items + index,
            (entries->count - 1 - index) * sizeof *entries->items);
    entries->items[index] = *entry;
}

/* Type 1 only. */

static inline struct slice type1_row(const struct entries *held)
{
    return held->count ? held->items[held->count - 1].row : NO_SLICE;
}

/* type1.c: gives the arrival its order, and returns its place among the held entries. */
size_t type1_place(struct fold *fold, struct arrival *arrival);

/* type1.c: raises the entry's stamp to that of `previous`, which may be NULL. */
void type1_raise(struct entry *entry, const struct entry *previous);

/* type1.c: emits the difference between two rows, either of which may be empty. */
void type1_emit(struct fold *fold, struct slice old_row, struct slice row, struct stamp cause,
                bool late);

/* type1.c: fold_carry, with the function that refolds the held entries. */
bool type1_carry(struct fold *fold, struct slice order, const struct carry *carry,
                 void (*refold)(struct fold *fold, struct slice old_row, struct stamp cause,
                                bool late));

/* supersede.c: removes the held entries that a new one supersedes, or that one if it is superseded.
 * With `by_log`, an entry is superseded only by those that are also later in the log. */
void supersede_prune(struct fold *fold, size_t new_index, bool by_log);

/* Type 2 only. */

/* A run of steps, as far as one edit needs to know it. */
struct version {
    struct stamp start, end;
    struct slice row;
    bool reaches_back; /* It may start before `start`. */
    bool reaches_on;   /* Its end and last row are not known. */
};

/* A change to a stretch of entries: `fold->removed` gives way to `fold->added`. */
struct edit {
    const struct entry *previous; /* The entry just before the stretch, or NULL. */
    size_t cause;             /* Which of the added entries gives the differences their stamp, */
    struct stamp other_cause; /* unless this is set. */
    bool late;
};

/* edit.c: finds an entry of the timeline, and copies it to `storage`, or if that is NULL to the
 * fold's arena. `order` may lie in `storage`. */
bool fold_seek(struct fold *fold, enum direction direction, struct slice order,
               struct buffer *storage, struct entry *entry);

/* edit.c: folds an entry onto the one before it, which may be NULL. */
void edit_refold(struct fold *fold, struct entry *entry, const struct entry *previous);

/* edit.c: refolds the added entries and those after them until the results agree with what is
 * stored, emits the differences, and writes the entries. */
void edit_apply(struct fold *fold, const struct edit *edit);

/* snapshot_stamp.c: where a snapshot's row is stamped after the change that follows it, these move
 * it back. The first is for a row that is being added. The second edits the stored rows up to
 * `previous`, and returns whether it did. */
void snapshot_stamp_fit(struct fold *fold, struct entry *row, const struct entry *next, bool first);
bool snapshot_stamp_lower(struct fold *fold, const struct entry *previous, struct stamp next,
                          bool inserts);

/* versions.c: emits what an edit, refolded but not yet written, does to the key's versions.
 * `next` is the entry after it, or NULL. */
void versions_compare(struct fold *fold, const struct edit *edit, const struct entry *next,
                      struct stamp cause);

/* incarnations.c: the first truncate that follows `entry` and not `next`, which may be NULL; or
 * NULL if there is none. It looks at truncates that end incarnations, or at the others. */
const struct truncate *fold_truncate_between(const struct fold *fold, const struct entry *entry,
                                             const struct entry *next, bool ending_incarnations);

/* incarnations.c: the entry that stands for that truncate, if it ends something. */
bool fold_cut_between(struct fold *fold, const struct entry *entry, const struct entry *next,
                      bool ending_incarnations, struct entry *cut);

/* incarnations.c: the incarnation that a rank falls in. */
struct slice incarnations_find(struct fold *fold, struct slice rank);

/* incarnations.c: whether the key has had more than one incarnation. */
bool incarnations_are_several(const struct fold *fold);

/* incarnations.c: whether a truncate that ends incarnations follows the entry. */
bool incarnations_end_after(const struct fold *fold, const struct entry *entry);

/* incarnations.c: whether the arrival, which ends an incarnation, is the delete that began
 * `incarnation` over again. */
bool incarnations_repeat(struct fold *fold, struct slice incarnation,
                         const struct arrival *arrival);

/* incarnations.c: finds an entry by an order that it has had, though its incarnation may have a new
 * name.
 */
bool incarnations_seek_renamed(struct fold *fold, struct slice order, struct entry *entry);

/* incarnations.c: makes the cuts among a key's entries anew, and sorts them into their
 * incarnations. */
void incarnations_resort(struct fold *fold, struct entries *entries);

/* incarnations.c: adds an entry (or none), and sorts all of the key's entries into their
 * incarnations again. */
struct outcome incarnations_reflow(struct fold *fold, const struct entry *entry,
                                   struct stamp cause);

/* claims.c: notes a change that is about to be folded in, and sets `fold->turn`. Returns the change
 * to fold in, or NULL if it is the delete of a row that has already passed to another table. */
const struct change *claims_take(struct fold *fold, const struct change *change);
