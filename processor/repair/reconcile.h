/* reconcile.h: the one mechanism behind every repair. It goes through the live table and a *target*
 * in key order; where they differ, it stores the target's key and publishes the difference.
 *
 *   intent  ->  keys, in bounded commits  ->  definition  ->  offsets and notes, and no intent
 *
 * Every commit leaves a table that equals its feed, and that repair_ranges.h can read. Until the
 * last, no member runs it. The target is a rebuilt table, or else the live one itself, reshaped. A
 * key keeps its __seq and its surrogate key, even if nothing else is left of it. */
#pragma once

#include "processor/repair/publisher.h"
#include "processor/repair/reshape.h"
#include "processor/repair/session.h"

struct reconciler {
    /* The caller's. Zero the rest. */
    struct table_handle *handle;
    const struct image *target;    /* NULL for the live table. */
    struct definition *definition; /* What the table is to have. */
    struct intent intent;          /* Its command and fingerprint, and what was archived. */
    struct reshape reshape;
    const struct horizon *horizon; /* One to add, or NULL. A floor prunes. */
    bool resends;
    bool resequences; /* The target's stamps are not comparable with the live ones. */
    const struct dead_letter *letters; /* New ones. */
    size_t letter_count;
    struct observer observer;
    /* If not NULL, it is called once the intent is committed. */
    bool (*begun)(void *context, struct error *err);
    void *context;

    struct shard_meta *frames; /* By shard of the definition. */
    struct buffer cursor, head, scratch;
    struct whole_key work;
    struct side before, after;
    struct arena arena;
};

/* Carries it out, or in a session that only looks, counts. The counts are in `intent.done`. */
bool reconcile_run(struct reconciler *reconciler, struct error *err);
void reconcile_free(struct reconciler *reconciler);

/* Whether the reconciliation would go on from where an unfinished one stopped. */
bool reconcile_resumes(const struct reconciler *reconciler);

/* Whether rows that were stored under a definition keep their keys, but under other names. */
bool reconcile_renames_keys(const struct reconciler *reconciler, const struct definition *stored);

/* reconcile_key.c: one key, of which either side may be NULL. If its columns are renamed, a feed's
 * readers see another key: then `former` deletes the live rows, and otherwise it is NULL. */
bool reconcile_key(struct reconciler *reconciler, struct publisher *publisher,
                   struct publisher *former, struct whole_key *live, struct whole_key *target,
                   struct error *err);

/* reconcile_key.c: deletes the rows of a key that is not of the target's kind. */
bool reconcile_clear_key(struct reconciler *reconciler, struct publisher *publisher,
                         struct whole_key *live, struct error *err);

/* reconcile_notes.c: the first commit, one in between, and the last. */
bool reconcile_begin(struct reconciler *reconciler, struct error *err);
bool reconcile_commit(struct reconciler *reconciler, bool settle, struct error *err);
bool reconcile_finish(struct reconciler *reconciler, struct error *err);

/* How many of a key's rows a prune removes. They are the first. */
size_t reconcile_count_pruned(const struct whole_rows *rows, struct slice floor);
