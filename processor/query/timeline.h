/* timeline.h: a bounded stretch of one key's history, with its late changes marked.
 *
 * A change is *late* if it came after one that it precedes. No flag says so in the store, but every
 * change keeps its turn, which is exact. Reading takes time in proportion to the whole history, and
 * memory only for the stretch. */
#pragma once

#include "processor/query/history.h"

#define TIMELINE_VERSIONS_MAX 100

/* Fewer versions are given if they are large, but never none. */
#define TIMELINE_BYTES_MAX (2 * MIB)

/* Listed for one version: the first ones, and the last. */
#define TIMELINE_CHANGES_MAX 20

struct timeline_change {
    struct history_change change;
    bool late;
};

struct timeline_version {
    struct history_version version;
    uint64_t number; /* From 1. */
    struct timeline_change changes[TIMELINE_CHANGES_MAX];
    size_t listed_count;
    uint64_t change_count;
    bool late; /* Any of its changes is, listed or not. */

    struct turn latest, earliest_unlisted;
    size_t bytes;
    struct arena arena;
};

struct key_timeline {
    struct columns columns;
    const struct timeline_version *versions[TIMELINE_VERSIONS_MAX]; /* Oldest first. */
    size_t count;
    const struct timeline_version *previous; /* The one before the first, or NULL. */
    uint64_t version_count, change_count;    /* Of the whole history. */

    struct timeline_version ring[TIMELINE_VERSIONS_MAX + 1];
    size_t ring_first, ring_count, ring_bytes;
};

/* Reads the last versions with a number below `before`. It borrows from the view. */
struct key_timeline *timeline_read(struct view *view, const struct table_view *table,
                                   const struct found_key *key, uint64_t before, struct error *err);
void timeline_free(struct key_timeline *timeline);
