/* repair.h: replay, rollback, verify, resend and prune, for one table. docs/repair.md says what
 * each does. Each is a reconciliation (reconcile.h), of a rebuilt table or of the live one. */
#pragma once

#include "processor/repair/check.h"

enum repair_kind {
    REPAIR_REPLAY,
    REPAIR_ROLLBACK,
    REPAIR_VERIFY,
    REPAIR_RESEND,
    REPAIR_PRUNE,
};

enum repair_base {
    BASE_STORED, /* Also for a stamp, a resend and a prune. */
    BASE_SOURCE, /* For a rollback: nothing. */
    BASE_CHECKPOINT,
};

struct repair {
    enum repair_kind kind;
    enum repair_base base;
    const char *command; /* For the record, as in "replay --from source". */
    struct view *checkpoint;
    const char *stamp;   /* As typed, or NULL. */
    const char *archive; /* A folder, or NULL. */
    const char *feed;    /* The one to resend to, or NULL. */
    struct observer observer;
    check_report *report; /* With the observer's context. */

    /* Results. */
    struct repair_counts counts;
    size_t letter_count;
    const char *archive_path; /* In the handle's arena. */
};

/* In a session that only looks, it changes nothing. The handle must have its table. Fails with
 * "no_history" where the table is type 1 and the repair needs type 2. */
bool repair_table(struct repair *repair, struct table_handle *handle, struct error *err);
