/* mirror.h: a reader's own copy of a group's tables, in STATE/mirror.
 *
 * It follows the committed changelogs without joining the group, and is kept between commands, so
 * that the next one reads only the tail. Nothing depends on it: a copy in doubt is refilled. */
#pragma once

#include "processor/query/view.h"

/* Brings one table of a group's view, or all if `only` is NULL, up to what is committed now. A
 * table whose changelog is lost becomes `unreadable`, which is no failure. The view holds the
 * mirror's lock until it is closed. Call it once for a table; it does nothing to a local one. */
bool mirror_follow(struct view *view, struct table_view *only, struct error *err);

/* Opens the mirror's store, waiting a little for its lock. */
struct store *mirror_open_store(const char *state_folder, const char *name, size_t memory_bytes,
                                struct error *err);

/* The same following, of all partitions of one changelog into any store. */
struct mirror_job {
    struct broker *broker;
    struct store *store;
    size_t cache_bytes;
    const char *table;
    const struct topic_spec *changelog;
    bool exact;    /* For a writer: it waits out open transactions, and a copy that is ahead is an
                      error. */
    bool repaired; /* As in restore.h. */
};

bool mirror_restore(const struct mirror_job *job, struct error *err);
