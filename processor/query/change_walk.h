/* change_walk.h: walks a shard's stored changes by key, and then in each key's order.
 *
 * In type 2 that is every change. In type 1 it is those that the heads still hold. */
#pragma once

#include "processor/query/view.h"
#include "schemas/change/entry.h"

struct change_walk {
    /* The current one. Both are valid until the walk moves. */
    struct slice key;
    struct entry entry;

    struct store_cursor *cursor;
    const struct definition *definition;
    struct slice prefix, until;
    bool of_heads;
    struct head_reader head;
    bool ended, damaged;
};

/* Walks the keys that start with `prefix`, which it borrows. The shard must be present. */
void change_walk_open(struct change_walk *walk, const struct view *view,
                      const struct table_view *table, int32_t shard, struct slice prefix);

/* The same for only the changes that the heads hold, which in type 2 is each key's last. */
void change_walk_open_heads(struct change_walk *walk, const struct view *view,
                            const struct table_view *table, int32_t shard, struct slice prefix);

/* Starts again at `from`, and ends before the first key that is not below `until`, which it
 * borrows. */
void change_walk_seek(struct change_walk *walk, struct slice from, struct slice until);

/* False at the end or on a failure, which the other two report. */
bool change_walk_next(struct change_walk *walk);
bool change_walk_check(struct change_walk *walk, struct error *err);
bool change_walk_close(struct change_walk *walk, struct error *err);

/* Among heads: whether the current entry is its key's last. */
static inline bool change_walk_at_head_end(const struct change_walk *walk)
{
    return walk->head.entries.rest.size == 0;
}
