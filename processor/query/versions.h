/* versions.h: turns one key's entries into its versions, as schemas/change/entry.h defines them.
 *
 *   entries    a@5  a@10  b@12  c@12  delete@15  c@20
 *   versions   a[5,12)          c[12,15)         c[20,)
 *
 * It holds three rows, however long the history is. Pure: no store and no clock. */
#pragma once

#include "schemas/change/entry.h"
#include "schemas/row/columns.h"

/* Borrowed from the fold, until its next call. */
struct row_version {
    struct slice row;
    struct stamp start;
    struct stamp end; /* None while it is open. */
};

struct held_stamp {
    struct buffer bytes;
    size_t sort_size;
};

struct held_row {
    struct held_stamp stamp;
    struct buffer row;
};

/* Zeroed but for `columns`, it is ready for a key. */
struct version_fold {
    const struct columns *columns;
    struct held_row step; /* The latest, which more entries may join. */
    struct held_row run;  /* The version that the steps before it left open. */
    struct held_row given;
    struct held_stamp given_end;
    bool has_step, step_is_live, step_renews, has_run;
};

/* Takes the key's next entry. Returns whether that completed a version. */
bool version_fold_add(struct version_fold *fold, const struct entry *entry,
                      struct row_version *version);

/* Gives the versions that remain after the last entry. Once it returns false, the fold is ready for
 * another key. */
bool version_fold_finish(struct version_fold *fold, struct row_version *version);

void version_fold_free(struct version_fold *fold);
