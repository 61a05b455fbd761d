/* horizon.h: a stamp beyond which a table has given up its changes.
 *
 *   floor    from a prune: older changes that are read after it are bad records
 *   cutoff   from a rollback to a stamp: later changes that were read before it are dropped
 *
 * Each has the *reach* that the table had in its sources at the time. So a record that is read
 * again, in a replay or after a rollback, meets the fate that it had. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "schemas/change/change.h"

/* These numbers are stored. */
enum horizon_kind {
    HORIZON_FLOOR,
    HORIZON_CUTOFF,
};

struct horizon {
    enum horizon_kind kind;
    struct slice stamp;   /* Its sort form. */
    const char *archive;  /* The file that has what a prune removed, or "". */
    struct origin *reach; /* The first record not read, by flow and then partition. */
    size_t reach_count;
    uint64_t archived_count, archived_sum; /* That file's rows, and their checksum. */
};

/* Oldest first. Zeroed, there are none. */
struct horizons {
    struct horizon *items;
    size_t count, capacity;
    struct slice floor; /* The highest; empty without one. */
    struct arena arena;
};

void horizon_pack(struct buffer *out, const struct horizon *horizon);

/* Adds a packed horizon. It has the form of a visit of notes_visit. */
bool horizons_load(void *horizons, struct slice name, struct slice packed, struct error *err);

void horizons_free(struct horizons *horizons);

/* Whether a horizon of that kind takes the change. */
bool horizons_bar(const struct horizons *horizons, enum horizon_kind kind,
                  const struct change *change);

/* For qsort: the order of a reach. */
int horizon_compare_places(const void *a, const void *b);
