#include "processor/shard/load_notes.h"

#include <stdlib.h>

#include "state/notes.h"

void loads_pack(struct buffer *out, const struct loads *loads)
{
    pack_varint(out, loads->flow);
    pack_bytes(out, slice_of(loads->flow_name ? loads->flow_name : ""));
    pack_varint(out, loads->type);
    pack_bytes(out, slice_of(loads->file ? loads->file : ""));
    stamp_pack(out, loads->stamp);
    pack_signed(out, loads->ended_ms);
    pack_varint(out, loads->count);
    pack_varint(out, loads->numbered_rows);
    pack_varint(out, loads->finished);
    stamp_pack(out, loads->watermark);
    pack_bytes(out, slice_of(loads->delta_column ? loads->delta_column : ""));
    pack_varint(out, loads->part_count);
    pack_varint(out, loads->marked);
}

bool loads_unpack(struct loads *loads, struct slice packed, struct arena *arena)
{
    struct unpacker in = {.rest = arena_copy(arena, packed)};
    loads->flow = (uint32_t)unpack_varint(&in);
    loads->flow_name = arena_text(arena, unpack_bytes(&in));
    uint64_t type = unpack_varint(&in);
    loads->type = (enum load_type)MIN(type, LOAD_ADDITIONAL);
    loads->file = arena_text(arena, unpack_bytes(&in));
    loads->stamp = stamp_unpack(&in);
    loads->ended_ms = unpack_signed(&in);
    loads->count = unpack_varint(&in);
    loads->numbered_rows = unpack_varint(&in);
    loads->finished = unpack_varint(&in);
    loads->watermark = stamp_unpack(&in);
    loads->delta_column = arena_text(arena, unpack_bytes(&in));
    loads->part_count = in.rest.size ? unpack_varint(&in) : 1;
    loads->marked = in.rest.size && unpack_varint(&in);
    return !in.failed && type <= LOAD_ADDITIONAL;
}

void loading_pack(struct buffer *out, const struct loading *loading)
{
    pack_bytes(out, loading->mark);
    pack_fixed(out, loading->plan_hash);
    pack_bytes(out, loading->cursor);
    pack_signed(out, loading->started_ms);
    pack_varint(out, loading->rows);
    pack_varint(out, loading->inserts);
    pack_varint(out, loading->updates);
    pack_varint(out, loading->deletes);
    loads_pack(out, &loading->after);
}

bool loading_unpack(struct loading *loading, struct slice packed, struct arena *arena)
{
    struct unpacker in = {.rest = arena_copy(arena, packed)};
    loading->mark = unpack_bytes(&in);
    loading->plan_hash = unpack_fixed(&in);
    loading->cursor = unpack_bytes(&in);
    loading->started_ms = unpack_signed(&in);
    loading->rows = unpack_varint(&in);
    loading->inserts = unpack_varint(&in);
    loading->updates = unpack_varint(&in);
    loading->deletes = unpack_varint(&in);
    return !in.failed && loads_unpack(&loading->after, in.rest, arena);
}

struct load_listing {
    struct arena *arena;
    LIST(struct loads) found;
};

static bool add_loads(void *context, struct slice name, struct slice packed, struct error *err)
{
    (void)name;
    struct load_listing *listing = context;
    struct loads loads;
    if (!loads_unpack(&loads, packed, listing->arena))
        return error_damaged(err, "record of loads");
    LIST_PUSH(listing->found, loads);
    return true;
}

bool loads_list(struct store *store, uint32_t space, struct arena *arena, struct loads **list,
                size_t *count, struct error *err)
{
    struct load_listing listing = {.arena = arena};
    bool listed = notes_visit(store, space, NOTE_LOADS, add_loads, &listing, err);
    *count = listing.found.count;
    *list = arena_zeroed(arena, *count, sizeof **list);
    for (size_t i = 0; i < *count; i++)
        (*list)[i] = listing.found.items[i];
    free(listing.found.items);
    return listed;
}
