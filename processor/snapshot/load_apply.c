#include "processor/snapshot/load_apply.h"

#include "processor/shard/shard_internal.h"
#include "processor/snapshot/load_files.h"

#define STEP_BYTES (2 * MIB)

static struct change change_of(const struct load_step *step, const struct load_item *item,
                               struct arena *arena)
{
    bool deletes = item->flags & ITEM_DELETES;
    return (struct change){
        .kind = deletes ? CHANGE_DELETE : CHANGE_UPSERT,
        .key = arena_copy(arena, item->key),
        .row = arena_copy(arena, item->row),
        .stamp = step->load->stamp,
        .origin = {step->load->flow, step->file_number, load_place_line(item->line)},
        .partial = item->flags & ITEM_PARTIAL,
        .open = item->flags & ITEM_OPEN,
        .by_rule = item->flags & ITEM_BY_RULE,
        .renews = !deletes && step->load->type == LOAD_RELOAD,
    };
}

static void fold_in(struct shard *shard, const struct change *change, bool wipes,
                    struct key_slot *slot)
{
    if (wipes)
        shard_wipe_key(shard, slot, change->key, change->stamp);
    if (wipes && change->kind == CHANGE_DELETE)
        return;
    shard_load_key(shard, slot);
    fold_change(&shard->fold, change);
    shard_save_key(shard, change->key);
}

bool load_apply(struct shard *shard, struct load_step *step, struct error *err)
{
    struct arena arena = {0};
    struct change *changes = arena_alloc(&arena, step->capacity * sizeof *changes);
    struct slice *keys = arena_alloc(&arena, step->capacity * sizeof *keys);
    struct key_slot **slots = arena_alloc(&arena, step->capacity * sizeof *slots);
    const struct load_item *item = &step->reader->item;
    size_t count = 0;
    bool read = true;
    for (; read && item->key.size && count < step->capacity && arena.held_bytes < STEP_BYTES;
         count++) {
        changes[count] = change_of(step, item, &arena);
        keys[count] = changes[count].key;
        read = shard_feeds_admit(shard, &changes[count], err) && spool_next(step->reader, err);
    }
    step->count = read ? count : 0;
    if (step->count) {
        shard_feeds_catch_up(shard);
        shard_state_fetch(shard->setup.state, keys, count, slots);
        shard->fold.now_ms = step->now_ms;
        for (size_t i = 0; i < count; i++)
            fold_in(shard, &changes[i], step->load->type == LOAD_OVERWRITE, slots[i]);
        buffer_set(step->cursor, keys[count - 1]);
    }
    arena_free(&arena);
    return read;
}
