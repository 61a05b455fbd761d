#include "processor/query/change_walk.h"

void change_walk_open(struct change_walk *walk, const struct view *view,
                      const struct table_view *table, int32_t shard, struct slice prefix)
{
    enum family family = table->definition->scd_type == 2 ? FAMILY_ENTRY : FAMILY_HEAD;
    *walk = (struct change_walk){
        .cursor = store_cursor_new(view->store, table->shards[shard].space, family),
        .definition = table->definition,
        .prefix = prefix,
    };
    if (prefix.size)
        store_cursor_seek(walk->cursor, prefix);
}

static bool fetch(struct change_walk *walk, struct slice *value)
{
    return store_cursor_next(walk->cursor, &walk->key, value) &&
           slice_starts_with(walk->key, walk->prefix);
}

static bool next_stored(struct change_walk *walk)
{
    struct slice value;
    if (!fetch(walk, &value))
        return false;
    struct slice order = walk->key;
    for (size_t i = 0; i < walk->definition->route.key_count; i++)
        walk->damaged |= value_take(&order).size == 0;
    walk->key.size -= order.size;
    walk->damaged |= walk->key.size == 0 || !entry_unpack(&walk->entry, order, value);
    return !walk->damaged;
}

static bool next_in_head(struct change_walk *walk)
{
    while (!head_next_entry(&walk->head, &walk->entry)) {
        struct slice value;
        walk->damaged = walk->head.entries.failed;
        if (walk->damaged || !fetch(walk, &value))
            return false;
        walk->head = head_read(value);
    }
    return true;
}

bool change_walk_next(struct change_walk *walk)
{
    if (!walk->ended)
        walk->ended = walk->definition->scd_type == 2 ? !next_stored(walk) : !next_in_head(walk);
    return !walk->ended;
}

bool change_walk_close(struct change_walk *walk, struct error *err)
{
    return store_cursor_close(walk->cursor, err) &&
           (!walk->damaged || error_damaged(err, "change"));
}
