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
    pack_varint(out, intent->range_count);
    for (size_t i = 0; i < intent->range_count; i++)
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
    intent->range_count = count;
    intent->bounds = arena_zeroed(arena, count, sizeof *intent->bounds);
    for (size_t i = 0; i < count; i++)
        intent->bounds[i] = unpack_bytes(&in);
    return !in.failed;
}

void repair_range_pack(struct buffer *out, const struct definition *definition,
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

static bool repair_range_unpack(struct repair_range *repair_range, struct slice packed,
                                struct error *err)
{
    /* The shard may be newer than the range. */
    if (packed.size == 0)
        return true;
    struct unpacker in = {.rest = packed};
    repair_range->definition = definition_unpack(unpack_bytes(&in), err);
    while (repair_range->definition && in.rest.size)
        if (!columns_unpack(&repair_range->columns, unpack_bytes(&in)))
            return error_damaged(err, "column");
    return repair_range->definition;
}

static bool load(struct repair_ranges *repair_ranges, struct store *store, uint32_t space,
                 struct buffer *name, struct buffer *note, struct error *err)
{
    if (!store_get(store, space, FAMILY_NOTE, NOTE_INTENT, note, err))
        return false;
    if (note->size &&
        !intent_unpack(&repair_ranges->intent, buffer_slice(note), &repair_ranges->arena))
        return error_damaged(err, "record of an unfinished repair");
    repair_ranges->count = repair_ranges->intent.range_count + 1;
    repair_ranges->items =
        arena_zeroed(&repair_ranges->arena, repair_ranges->count, sizeof *repair_ranges->items);
    if (!store_get(store, space, FAMILY_NOTE, NOTE_DEFINITION, note, err) ||
        !notes_load_columns(store, space, &repair_ranges->items[0].columns, err))
        return false;
    if (note->size &&
        !(repair_ranges->items[0].definition = definition_unpack(buffer_slice(note), err)))
        return false;
    for (size_t i = 1; i < repair_ranges->count; i++)
        if (!store_get(store, space, FAMILY_NOTE, note_numbered(name, NOTE_REPAIR_RANGE, i), note,
                       err) ||
            !repair_range_unpack(&repair_ranges->items[i], buffer_slice(note), err))
            return false;
    return true;
}

bool repair_ranges_load(struct repair_ranges *repair_ranges, struct store *store, uint32_t space,
                        struct error *err)
{
    struct buffer name = {0};
    struct buffer note = {0};
    *repair_ranges = (struct repair_ranges){0};
    bool loaded = load(repair_ranges, store, space, &name, &note, err);
    buffer_free(&name);
    buffer_free(&note);
    return loaded;
}

void repair_ranges_free(struct repair_ranges *repair_ranges)
{
    for (size_t i = 0; i < repair_ranges->count; i++) {
        definition_free(repair_ranges->items[i].definition);
        columns_free(&repair_ranges->items[i].columns);
    }
    arena_free(&repair_ranges->arena);
    *repair_ranges = (struct repair_ranges){0};
}

size_t repair_ranges_find(const struct repair_ranges *repair_ranges, struct slice key)
{
    size_t number = repair_ranges->intent.range_count;
    while (number && slice_compare(key, repair_ranges->intent.bounds[number - 1]) > 0)
        number--;
    return number;
}

bool repair_range_has_keys(const struct definition *a, const struct definition *b)
{
    bool same = a->route.key_count == b->route.key_count;
    for (size_t i = 0; same && i < a->route.key_count; i++)
        same = text_equal_folded(slice_of(a->route.keys[i]), slice_of(b->route.keys[i]));
    return same;
}

bool repair_range_has_identity(const struct definition *a, const struct definition *b)
{
    return a->scd_type == b->scd_type && repair_range_has_keys(a, b);
}
