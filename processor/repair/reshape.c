#include "processor/repair/reshape.h"

#include <stdlib.h>

#include "processor/language/renames.h"
#include "processor/plan/meaning.h"
#include "processor/shard/shard.h"
#include "state/notes.h"

static void add_generated_column(struct columns *columns, const char *name, struct type type)
{
    if (name && columns->count)
        layout_add_column(columns, &(struct column){.name = slice_of(name), .type = type}, true);
}

static bool is_named(struct slice name, const char *other)
{
    return other && pick_includes(&(struct pick){PICK_ONLY, &other, 1}, name);
}

static void choose_columns(struct shard_meta *frame, const struct table *table,
                           const struct definition *definition, const struct repair_range *stored)
{
    const struct pick keys = {PICK_ONLY, definition->route.keys, definition->route.key_count};
    bool was_marked = stored->definition && strstr(stored->definition->meaning, MEANING_MARKS);
    for (size_t i = 0; i < stored->columns.count; i++) {
        struct column renamed = stored->columns.items[i];
        renamed.name = renames_resolve(table, renamed.name);
        const struct column *column = &renamed;
        bool generated = is_named(column->name, table->surrogate_key) ||
                         is_named(column->name, frame->fold.mark.name);
        bool picked = pick_includes(&keys, column->name);
        for (size_t flow = 0; flow < table->flow_count; flow++)
            picked |= pick_includes(&table->flows[flow].columns, column->name);
        if (generated || (picked && !(was_marked && is_named(column->name, MARK_COLUMN))))
            layout_add_column(&frame->columns, column,
                              generated || pick_includes(&table->tracked, column->name));
    }
    add_generated_column(&frame->columns, table->surrogate_key, (struct type){TYPE_INTEGER, 64, 0});
    add_generated_column(&frame->columns, frame->fold.mark.name, (struct type){TYPE_BOOLEAN, 0, 0});
}

static bool keep_truncate(void *context, struct slice name, struct slice value, struct error *err)
{
    (void)name, (void)err;
    struct shard_meta *frame = context;
    LIST_PUSH(frame->packed_truncates, arena_copy(&frame->truncates.arena, value));
    return true;
}

static bool is_cut_off(const struct reshape *reshape, struct stamp stamp, struct origin origin)
{
    return (reshape->cutoff.size && slice_compare(stamp.sort, reshape->cutoff) > 0) ||
           (reshape->cutoffs && horizons_bar(reshape->cutoffs, HORIZON_CUTOFF,
                                             &(struct change){.stamp = stamp, .origin = origin}));
}

bool frame_make(struct shard_meta *frame, const struct table *table,
                const struct definition *definition, const struct image *image, int32_t shard,
                const struct reshape *reshape, struct error *err)
{
    *frame = (struct shard_meta){.table = table,
                                 .fold = {.columns = &frame->columns,
                                          .truncates = &frame->truncates,
                                          .counts = frame->counts}};
    shard_set_rules(&frame->fold, table, definition);
    const struct image_shard *stored = shard < image->shard_count ? &image->shards[shard] : NULL;
    if (!stored || !stored->space)
        return true;
    choose_columns(frame, table, definition, &stored->repair_ranges.items[0]);
    if (!notes_visit(image->store, stored->space, NOTE_TRUNCATE, keep_truncate, frame, err))
        return false;
    struct buffer packed = {0};
    for (size_t i = 0; i < frame->packed_truncates.count; i++) {
        buffer_set(&packed, frame->packed_truncates.items[i]);
        if (frame->fold.ignores_deletes || is_cut_off(reshape, stored->truncates.items[i].stamp,
                                                      stored->truncates.items[i].origin))
            truncate_withdraw(&packed);
        frame->packed_truncates.items[i] =
            arena_copy(&frame->truncates.arena, buffer_slice(&packed));
        truncates_add(&frame->truncates, buffer_slice(&packed));
    }
    buffer_free(&packed);
    return true;
}

void frame_free(struct shard_meta *frame)
{
    columns_free(&frame->columns);
    truncates_free(&frame->truncates);
    free(frame->packed_truncates.items);
    fold_free(&frame->fold);
}

static bool is_dropped(const struct reshape *reshape, const struct fold *fold,
                       const struct whole_key *whole, const struct entry *entry)
{
    struct slice erased = whole->summary.erased;
    if (is_cut_off(reshape, entry->stamp, entry->origin))
        return true;
    if (!entry_is_live(entry))
        return fold->ignores_deletes;
    return erased.size && slice_compare(entry->stamp.sort, erased) <= 0;
}

/* Returns whether any was. */
static bool drop_entries(const struct reshape *reshape, const struct fold *fold,
                         struct whole_key *whole)
{
    struct entries *entries = &whole->entries;
    size_t count = entries->count;
    entries->count = 0;
    for (size_t i = 0; i < count; i++)
        if (!is_dropped(reshape, fold, whole, &entries->items[i]))
            entries->items[entries->count++] = entries->items[i];
    return entries->count < count;
}

static void give_surrogate(struct reshape *reshape, struct shard_meta *frame,
                           struct whole_key *whole)
{
    struct generated_column *generated = &frame->fold.surrogate;
    if (!generated->found)
        generated->position = columns_find(&frame->columns, slice_of(generated->name));
    generated->found = generated->position != NO_COLUMN;
    reshape->row.size = 0;
    buffer_append_decimal(&reshape->row, whole->summary.surrogate);
    struct slice number = arena_copy(&whole->arena, buffer_slice(&reshape->row));
    for (size_t i = 0; generated->found && i < whole->entries.count; i++) {
        struct entry *entry = &whole->entries.items[i];
        if (entry->row.size == 0)
            continue;
        reshape->row.size = 0;
        row_make(&reshape->row, entry->row, entry_tail(entry), generated->position, number);
        if (!slice_equal(entry->row, buffer_slice(&reshape->row)))
            entry->row = arena_copy(&whole->arena, buffer_slice(&reshape->row));
    }
}

/* Makes an entry independent of the one before it, which is going. Above the floor, one that had
 * nothing to inherit stays `open` to a late change. */
static void detach(struct reshape *reshape, struct whole_key *whole, struct entry *entry, bool open)
{
    if (stamp_compare(entry->effective, entry->stamp) > 0 &&
        stamp_compare(entry->effective, whole->summary.pruned) > 0)
        entry->stamp = entry->effective;
    if (open || !entry_is_live(entry) || !(entry->flags & ENTRY_PARTIAL))
        return;
    reshape->row.size = 0;
    for (struct slice rest = entry->row; rest.size;) {
        struct cell cell = row_take(&rest);
        row_append(
            &reshape->row,
            (struct cell){cell.text, cell.kind == CELL_GENERATED ? CELL_GENERATED : CELL_OWN});
    }
    entry->row = arena_copy(&whole->arena, buffer_slice(&reshape->row));
    entry->flags &= ~(unsigned)(ENTRY_PARTIAL | ENTRY_OPEN | ENTRY_MOVED | ENTRY_BY_RULE);
}

static size_t end_of_step(const struct entries *entries, size_t index)
{
    while (index + 1 < entries->count &&
           stamp_compare(entries->items[index + 1].effective, entries->items[index].effective) == 0)
        index++;
    return index;
}

/* Below the floor, a version needs only its first step, its last, and the one that ends it. */
static void mark_needed(const struct whole_rows *rows, const struct entries *entries,
                        size_t below_count, bool *needed)
{
    for (const struct whole_row *row = rows->items;
         row < rows->items + rows->count && row->first < below_count; row++) {
        size_t first = end_of_step(entries, row->first);
        needed[first] = needed[MIN(row->last, below_count - 1)] = true;
        if (row->last + 1 < entries->count)
            needed[end_of_step(entries, row->last + 1)] = true;
        /* A marked row is made of the last one that was live. */
        while (first && !entry_is_live(&entries->items[first]))
            first--;
        needed[first] = true;
    }
}

/* Returns whether it changed anything. */
static bool trim_history(struct reshape *reshape, const struct shard_meta *frame,
                         struct whole_key *whole)
{
    struct entries *entries = &whole->entries;
    size_t below_count = 0;
    for (; below_count < entries->count; below_count++) {
        struct entry *entry = &entries->items[below_count];
        if (slice_compare(entry->effective.sort, reshape->floor) >= 0)
            break;
        if (stamp_compare(entry->effective, whole->summary.pruned) < 0)
            entry->effective = whole->summary.pruned;
    }
    if (below_count == 0)
        return whole->summary.pruned.sort.size;
    bool *needed = arena_zeroed(&whole->arena, entries->count, sizeof *needed);
    restate_rows(2, &frame->columns, entries, &reshape->rows);
    mark_needed(&reshape->rows, entries, below_count, needed);
    size_t count = entries->count;
    entries->count = 0;
    for (size_t i = 0; i < count; i++) {
        if (i < below_count && !needed[i])
            continue;
        if (i && i <= below_count && !needed[i - 1])
            detach(reshape, whole, &entries->items[i],
                   i == below_count && !entry_is_live(&entries->items[i - 1]));
        entries->items[entries->count++] = entries->items[i];
    }
    return true;
}

/* In type 1 there is only a remembered delete to give up. */
static void trim_head(const struct reshape *reshape, struct entries *held)
{
    for (size_t i = 0; i < held->count; i++)
        if (slice_compare(held->items[i].stamp.sort, reshape->floor) >= 0)
            return;
    if (held->count && held->items[held->count - 1].row.size == 0)
        held->count = 0;
}

static void refold(struct shard_meta *frame, struct whole_key *whole, bool resort)
{
    frame->fold.summary = whole->summary;
    restate_entries(&frame->fold, &whole->entries, resort);
    whole->summary = frame->fold.summary;
}

void reshape_key(struct reshape *reshape, struct shard_meta *frame, struct whole_key *whole)
{
    struct entries *entries = &whole->entries;
    if (entries->count == 0)
        return;
    arena_reset(&frame->fold.arena);
    reshape->layouts.table = frame->table;
    const struct layout *layout =
        layouts_find(&reshape->layouts, &whole->repair_range->columns, &frame->columns);
    for (size_t i = 0; !layout->same && i < entries->count; i++)
        entries->items[i].row = layout_apply(&reshape->layouts, layout, entries->items[i].row,
                                             entry_tail(&entries->items[i]), &whole->arena);
    bool dropped = drop_entries(reshape, &frame->fold, whole);
    if (dropped)
        whole->summary.claims = NO_SLICE;
    if (frame->fold.surrogate.name)
        give_surrogate(reshape, frame, whole);
    if (dropped || reshape->refolds)
        refold(frame, whole, dropped);
    if (reshape->floor.size && frame->fold.scd_type != 2)
        trim_head(reshape, entries);
    else if (reshape->floor.size && trim_history(reshape, frame, whole))
        refold(frame, whole, false);
    if (entries->count == 0)
        whole->summary = summary_of_nothing(&whole->summary);
}

void reshape_free(struct reshape *reshape)
{
    layouts_free(&reshape->layouts);
    free(reshape->rows.items);
    buffer_free(&reshape->row);
}
