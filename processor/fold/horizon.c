#include "processor/fold/horizon.h"

#include <stdlib.h>

void horizon_pack(struct buffer *out, const struct horizon *horizon)
{
    buffer_append_byte(out, horizon->kind);
    pack_bytes(out, horizon->stamp);
    pack_bytes(out, slice_of(horizon->archive));
    pack_varint(out, horizon->archived_count);
    pack_varint(out, horizon->archived_sum);
    pack_varint(out, horizon->reach_count);
    for (size_t i = 0; i < horizon->reach_count; i++)
        origin_pack(out, horizon->reach[i]);
}

bool horizons_load(void *context, struct slice name, struct slice packed, struct error *err)
{
    (void)name;
    struct horizons *horizons = context;
    struct arena *arena = &horizons->arena;
    struct unpacker in = {.rest = packed};
    struct horizon horizon = {.kind = unpack_byte(&in) ? HORIZON_CUTOFF : HORIZON_FLOOR};
    horizon.stamp = arena_copy(arena, unpack_bytes(&in));
    horizon.archive = arena_text(arena, unpack_bytes(&in));
    horizon.archived_count = unpack_varint(&in);
    horizon.archived_sum = unpack_varint(&in);
    horizon.reach_count = unpack_varint(&in);
    if (horizon.reach_count > in.rest.size)
        return error_damaged(err, "record of a prune or rollback");
    horizon.reach = arena_zeroed(arena, horizon.reach_count, sizeof *horizon.reach);
    for (size_t i = 0; i < horizon.reach_count; i++)
        horizon.reach[i] = origin_unpack(&in);
    if (in.failed)
        return error_damaged(err, "record of a prune or rollback");
    LIST_PUSH(*horizons, horizon);
    if (horizon.kind == HORIZON_FLOOR && slice_compare(horizon.stamp, horizons->floor) > 0)
        horizons->floor = horizon.stamp;
    return true;
}

void horizons_free(struct horizons *horizons)
{
    free(horizons->items);
    arena_free(&horizons->arena);
    *horizons = (struct horizons){0};
}

int horizon_compare_places(const void *a, const void *b)
{
    const struct origin *left = a;
    const struct origin *right = b;
    if (left->flow != right->flow)
        return left->flow < right->flow ? -1 : 1;
    return (left->partition > right->partition) - (left->partition < right->partition);
}

static bool had_read(const struct horizon *horizon, struct origin origin)
{
    const struct origin *end = bsearch(&origin, horizon->reach, horizon->reach_count, sizeof origin,
                                       horizon_compare_places);
    return end && origin.offset < end->offset;
}

bool horizons_bar(const struct horizons *horizons, enum horizon_kind kind,
                  const struct change *change)
{
    for (size_t i = 0; i < horizons->count; i++) {
        const struct horizon *horizon = &horizons->items[i];
        if (horizon->kind != kind)
            continue;
        int order = slice_compare(change->stamp.sort, horizon->stamp);
        if (kind == HORIZON_FLOOR ? order < 0 && !had_read(horizon, change->origin)
                                  : order > 0 && had_read(horizon, change->origin))
            return true;
    }
    return false;
}
