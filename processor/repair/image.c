#include "processor/repair/image.h"

#include <stdlib.h>

#include "state/notes.h"

static bool load_shard(struct image *image, struct image_shard *shard, struct error *err)
{
    struct buffer note = {0};
    bool loaded = repair_ranges_load(&shard->repair_ranges, image->store, shard->space, err) &&
                  store_get(image->store, shard->space, FAMILY_NOTE, NOTE_PROGRESS, &note, err) &&
                  progress_unpack(&shard->progress, buffer_slice(&note), err) &&
                  notes_visit(image->store, shard->space, NOTE_TRUNCATE, truncates_load,
                              &shard->truncates, err);
    buffer_free(&note);
    const struct definition *own = loaded ? shard->repair_ranges.items[0].definition : NULL;
    if (own && (!image->definition || own->revision > image->definition->revision))
        image->definition = own;
    return loaded;
}

bool image_load(struct image *image, struct store *store, const char *table, struct error *err)
{
    *image = (struct image){.store = store};
    struct arena arena = {0};
    struct stored_shard *stored = NULL;
    size_t count = 0;
    bool loaded = !store || store_list_shards(store, &arena, &stored, &count, err);
    for (size_t i = 0; loaded && i < count; i++)
        if (strcmp(stored[i].table, table) == 0)
            image->shard_count = stored[i].index + 1;
    image->shards = memory_zeroed((size_t)image->shard_count + 1, sizeof *image->shards);
    for (size_t i = 0; loaded && i < count; i++) {
        if (strcmp(stored[i].table, table) != 0)
            continue;
        image->shards[stored[i].index].space = stored[i].space;
        loaded = load_shard(image, &image->shards[stored[i].index], err);
    }
    arena_free(&arena);
    return loaded &&
           (!image->shards[0].space || notes_visit(store, image->shards[0].space, NOTE_HORIZON,
                                                   horizons_load, &image->horizons, err));
}

void image_free(struct image *image)
{
    for (int32_t i = 0; i < image->shard_count; i++) {
        progress_free(&image->shards[i].progress);
        repair_ranges_free(&image->shards[i].repair_ranges);
        truncates_free(&image->shards[i].truncates);
    }
    free(image->shards);
    horizons_free(&image->horizons);
    *image = (struct image){0};
}

const struct intent *image_intent(const struct image *image)
{
    const struct intent *intent =
        image->shard_count ? &image->shards[0].repair_ranges.intent : NULL;
    return intent && intent->done.command ? intent : NULL;
}

uint64_t image_count(const struct image *image, enum count count)
{
    uint64_t sum = 0;
    for (int32_t i = 0; i < image->shard_count; i++)
        sum += image->shards[i].progress.counts[count];
    return sum;
}

void whole_key_free(struct whole_key *whole)
{
    free(whole->entries.items);
    arena_free(&whole->arena);
}

/* A cursor, and the record that it is at. `key.data` is NULL at its end. */
struct image_cursor {
    struct store_cursor *cursor;
    struct slice key, value;
};

struct image_walk {
    const struct image *image;
    struct image_cursor *heads, *entries; /* By shard. */
    struct whole_key whole;
    const char *damaged; /* What is. */
};

static void step(struct image_cursor *place)
{
    if (!place->cursor || !store_cursor_next(place->cursor, &place->key, &place->value))
        place->key = NO_SLICE;
}

static void open_place(struct image_cursor *place, const struct image *image, int32_t shard,
                       enum family family, struct slice after)
{
    if (!image->shards[shard].space)
        return;
    place->cursor = store_cursor_new(image->store, image->shards[shard].space, family);
    if (after.size)
        store_cursor_seek(place->cursor, after);
    do
        step(place);
    while (after.size && slice_starts_with(place->key, after));
}

struct image_walk *image_walk_open(const struct image *image, struct slice after)
{
    struct image_walk *walk = memory_zeroed(1, sizeof *walk);
    walk->image = image;
    walk->heads = memory_zeroed((size_t)image->shard_count + 1, sizeof *walk->heads);
    walk->entries = memory_zeroed((size_t)image->shard_count + 1, sizeof *walk->entries);
    for (int32_t i = 0; i < image->shard_count; i++) {
        open_place(&walk->heads[i], image, i, FAMILY_HEAD, after);
        open_place(&walk->entries[i], image, i, FAMILY_ENTRY, after);
    }
    return walk;
}

static void read_entries(struct image_walk *walk, struct image_cursor *place)
{
    struct whole_key *whole = &walk->whole;
    if (place->key.data && slice_compare(place->key, whole->key) < 0)
        walk->damaged = "change that has no key";
    for (; !walk->damaged && place->key.data && slice_starts_with(place->key, whole->key);
         step(place)) {
        struct entry entry;
        if (entry_unpack(&entry,
                         arena_copy(&whole->arena, slice_after(place->key, whole->key.size)),
                         arena_copy(&whole->arena, place->value)))
            LIST_PUSH(whole->entries, entry);
        else
            walk->damaged = "change";
    }
}

static void read_key(struct image_walk *walk, int32_t shard)
{
    struct whole_key *whole = &walk->whole;
    const struct repair_ranges *repair_ranges = &walk->image->shards[shard].repair_ranges;
    arena_reset(&whole->arena);
    whole->entries.count = 0;
    whole->shard = shard;
    whole->key = arena_copy(&whole->arena, walk->heads[shard].key);
    whole->head = arena_copy(&whole->arena, walk->heads[shard].value);
    whole->range_number = repair_ranges_find(repair_ranges, whole->key);
    whole->repair_range = &repair_ranges->items[whole->range_number];
    step(&walk->heads[shard]);

    struct head_reader reader = head_read(whole->head);
    bool versioned =
        whole->repair_range->definition && whole->repair_range->definition->scd_type == 2;
    for (struct entry entry; !versioned && head_next_entry(&reader, &entry);)
        LIST_PUSH(whole->entries, entry);
    if (!whole->repair_range->definition || reader.entries.failed ||
        !summary_unpack(&whole->summary, reader.summary))
        walk->damaged = "key";
    read_entries(walk, &walk->entries[shard]);
}

/* A cursor that has failed looks like one that has ended, and its keys would seem to be gone. */
static bool ended_soundly(struct image_cursor *place)
{
    struct error ignored;
    return place->key.data || !place->cursor || store_cursor_check(place->cursor, &ignored);
}

struct whole_key *image_walk_next(struct image_walk *walk)
{
    int32_t lowest = -1;
    for (int32_t i = 0; i < walk->image->shard_count; i++) {
        if (!walk->heads[i].key.data)
            continue;
        int order = lowest < 0 ? -1 : slice_compare(walk->heads[i].key, walk->heads[lowest].key);
        if (order == 0)
            walk->damaged = "key that is in two shards";
        if (order < 0)
            lowest = i;
    }
    for (int32_t i = 0; lowest < 0 && i < walk->image->shard_count; i++) {
        if (walk->entries[i].key.data)
            walk->damaged = "change that has no key";
        if (!ended_soundly(&walk->heads[i]) || !ended_soundly(&walk->entries[i]))
            walk->damaged = "key";
    }
    if (lowest < 0 || walk->damaged)
        return NULL;
    read_key(walk, lowest);
    if (!ended_soundly(&walk->heads[lowest]) || !ended_soundly(&walk->entries[lowest]))
        walk->damaged = "key";
    return walk->damaged ? NULL : &walk->whole;
}

bool image_walk_failed(const struct image_walk *walk)
{
    return walk->damaged;
}

bool image_walk_close(struct image_walk *walk, struct error *err)
{
    bool read = !walk->damaged || error_damaged(err, walk->damaged);
    for (int32_t i = 0; i < walk->image->shard_count; i++) {
        if (!walk->heads[i].cursor)
            continue;
        read = store_cursor_close(walk->heads[i].cursor, err) && read;
        read = store_cursor_close(walk->entries[i].cursor, err) && read;
    }
    whole_key_free(&walk->whole);
    free(walk->heads);
    free(walk->entries);
    free(walk);
    return read;
}
