#include "processor/query/repair_ranges.h"

#include <stdlib.h>

#include "base/text.h"
#include "state/notes.h"

void intent_pack(struct buffer *out, const struct intent *intent)
{
    journal_entry_pack(out, &intent->done);
    pack_fixed(out, intent->fingerprint);
    buffer_append_byte(out, intent->adopts);
    buffer_append_byte(out, intent->silent);
    pack_varint(out, intent->archived_count);
    pack_fixed(out, intent->archived_sum);
    pack_varint(out, intent->zone_count);
    for (size_t i = 0; i < intent->zone_count; i++)
        pack_bytes(out, intent->bounds[i]);
}

static bool intent_unpack(struct intent *intent, struct slice packed, struct arena *arena)
{
    struct unpacker in = {.rest = arena_copy(arena, packed)};
    intent->done = journal_entry_unpack(&in, arena);
    intent->fingerprint = unpack_fixed(&in);
    intent->adopts = unpack_byte(&in);
    intent->silent = unpack_byte(&in);
    intent->archived_count = unpack_varint(&in);
    intent->archived_sum = unpack_fixed(&in);
    size_t count = unpack_varint(&in);
    if (count > in.rest.size)
        return false;
    intent->zone_count = count;
    intent->bounds = arena_zeroed(arena, count, sizeof *intent->bounds);
    for (size_t i = 0; i < count; i++)
        intent->bounds[i] = unpack_bytes(&in);
    return !in.failed;
}

void zone_pack(struct buffer *out, const struct definition *definition,
               const struct columns *columns)
{
    struct buffer part = {0};
    definition_pack(&part, definition);
    pack_bytes(out, buffer_slice(&part));
    for (size_t i = 0; i < columns->count; i++) {
        part.size = 0;
        column_pack(&part, &columns->items[i]);
        pack_bytes(out, buffer_slice(&part));
    }
    buffer_free(&part);
}

static bool zone_unpack(struct zone *zone, struct slice packed, struct error *err)
{
    /* The shard may be newer than the zone. */
    if (packed.size == 0)
        return true;
    struct unpacker in = {.rest = packed};
    zone->definition = definition_unpack(unpack_bytes(&in), err);
    while (zone->definition && in.rest.size)
        if (!columns_unpack(&zone->columns, unpack_bytes(&in)))
            return error_damaged(err, "column");
    return zone->definition;
}

static bool load(struct zones *zones, struct store *store, uint32_t space, struct buffer *name,
                 struct buffer *note, struct error *err)
{
    if (!store_get(store, space, FAMILY_NOTE, NOTE_INTENT, note, err))
        return false;
    if (note->size && !intent_unpack(&zones->intent, buffer_slice(note), &zones->arena))
        return error_damaged(err, "record of an unfinished repair");
    zones->count = zones->intent.zone_count + 1;
    zones->items = arena_zeroed(&zones->arena, zones->count, sizeof *zones->items);
    if (!store_get(store, space, FAMILY_NOTE, NOTE_DEFINITION, note, err) ||
        !notes_load_columns(store, space, &zones->items[0].columns, err))
        return false;
    if (note->size && !(zones->items[0].definition = definition_unpack(buffer_slice(note), err)))
        return false;
    for (size_t i = 1; i < zones->count; i++)
        if (!store_get(store, space, FAMILY_NOTE, note_numbered(name, NOTE_ZONE, i), note, err) ||
            !zone_unpack(&zones->items[i], buffer_slice(note), err))
            return false;
    return true;
}

bool zones_load(struct zones *zones, struct store *store, uint32_t space, struct error *err)
{
    struct buffer name = {0};
    struct buffer note = {0};
    *zones = (struct zones){0};
    bool loaded = load(zones, store, space, &name, &note, err);
    buffer_free(&name);
    buffer_free(&note);
    return loaded;
}

void zones_free(struct zones *zones)
{
    for (size_t i = 0; i < zones->count; i++) {
        definition_free(zones->items[i].definition);
        columns_free(&zones->items[i].columns);
    }
    arena_free(&zones->arena);
    *zones = (struct zones){0};
}

size_t zones_find(const struct zones *zones, struct slice key)
{
    size_t number = zones->intent.zone_count;
    while (number && slice_compare(key, zones->intent.bounds[number - 1]) > 0)
        number--;
    return number;
}

bool zone_has_keys(const struct definition *a, const struct definition *b)
{
    bool same = a->route.key_count == b->route.key_count;
    for (size_t i = 0; same && i < a->route.key_count; i++)
        same = text_equal_folded(slice_of(a->route.keys[i]), slice_of(b->route.keys[i]));
    return same;
}

bool zone_has_identity(const struct definition *a, const struct definition *b)
{
    return a->scd_type == b->scd_type && zone_has_keys(a, b);
}
