#include "processor/query/change_walk.h"

static void open_family(struct change_walk *walk, const struct view *view,
                        const struct table_view *table, int32_t shard, struct slice prefix,
                        enum family family)
{
    *walk = (struct change_walk){
        .cursor = store_cursor_new(view->store, table->shards[shard].space, family),
        .definition = table->definition,
        .prefix = prefix,
        .of_heads = family == FAMILY_HEAD,
    };
    store_cursor_allow_reading_ahead(walk->cursor);
    if (prefix.size)
        store_cursor_seek(walk->cursor, prefix);
}

void change_walk_open(struct change_walk *walk, const struct view *view,
                      const struct table_view *table, int32_t shard, struct slice prefix)
{
    open_family(walk, view, table, shard, prefix,
                table->definition->scd_type == 2 ? FAMILY_ENTRY : FAMILY_HEAD);
}

void change_walk_open_heads(struct change_walk *walk, const struct view *view,
                            const struct table_view *table, int32_t shard, struct slice prefix)
{
    open_family(walk, view, table, shard, prefix, FAMILY_HEAD);
}

void change_walk_seek(struct change_walk *walk, struct slice from, struct slice until)
{
    store_cursor_seek(walk->cursor, from);
    walk->until = until;
    walk->head = (struct head_reader){0};
    walk->ended = walk->damaged;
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
        walk->ended = !(walk->of_heads ? next_in_head(walk) : next_stored(walk)) ||
                      (walk->until.size && slice_compare(walk->key, walk->until) >= 0);
    return !walk->ended;
}

bool change_walk_check(struct change_walk *walk, struct error *err)
{
    return store_cursor_check(walk->cursor, err) &&
           (!walk->damaged || error_damaged(err, "change"));
}

bool change_walk_close(struct change_walk *walk, struct error *err)
{
    bool sound = change_walk_check(walk, err);
    return store_cursor_close(walk->cursor, err) && sound;
}
