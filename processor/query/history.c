#include "processor/query/history.h"

#include "processor/fold/rank.h"
#include "state/notes.h"

bool history_walk_open(struct history_walk *walk, struct view *view, const struct table_view *table,
                       const struct found_key *key, struct error *err)
{
    *walk = (struct history_walk){.table = table, .key = key->key};
    struct scan_filter filter = {.key = key->key, .partial = true};
    if (view_list_files(view, table, &walk->files, &walk->file_count, err) &&
        notes_visit(view->store, table->shards[key->shard].space, NOTE_TRUNCATE, truncates_load,
                    &walk->truncates, err))
        walk->scan = scan_open(view, table, &filter, err);
    if (!walk->scan) {
        truncates_free(&walk->truncates);
        return false;
    }
    walk->columns = scan_columns(walk->scan);
    walk->has_next_row = scan_next(walk->scan, &walk->next_row);
    change_walk_open(&walk->changes, view, table, key->shard, key->key);
    return true;
}

static void fill_key_cells(struct history_walk *walk, struct slice *cells)
{
    const struct route *route = &walk->table->definition->route;
    struct slice key = walk->key;
    struct buffer value = {0};
    for (size_t i = 0; i < route->key_count; i++) {
        value.size = 0;
        value_write(&value, value_take(&key), JSON_SPELLING_PLAIN);
        cells[columns_find(walk->columns, slice_of(route->keys[i]))] =
            arena_copy(&walk->arena, buffer_slice(&value));
    }
    buffer_free(&value);
}

bool history_walk_next_version(struct history_walk *walk, struct history_version *version)
{
    if (walk->started && !walk->has_next_row)
        return false;
    walk->started = true;
    arena_reset(&walk->arena);
    struct slice *cells = arena_zeroed(&walk->arena, walk->columns->count, sizeof *cells);
    *version = (struct history_version){cells, .has_row = walk->has_next_row};
    if (!version->has_row) {
        fill_key_cells(walk, cells);
        return true;
    }
    for (size_t i = 0; i < walk->columns->count; i++)
        cells[i] = arena_copy(&walk->arena, walk->next_row.cells[i]);
    version->start = stamp_copy(&walk->arena, walk->next_row.start);
    version->end = stamp_copy(&walk->arena, walk->next_row.end);
    walk->has_next_row = scan_next(walk->scan, &walk->next_row);
    version->succeeded =
        walk->has_next_row && stamp_compare(version->end, walk->next_row.start) == 0;
    return true;
}

static struct turn turn_of(struct history_walk *walk, const struct entry *entry)
{
    if (!(entry->flags & ENTRY_TRUNCATE))
        return (struct turn){entry->truncates_seen, rank_arrival(entry_log(entry)) + 1};
    /* Truncates mostly come in order, so the search goes on from the last one found. */
    for (size_t i = 0; i < walk->truncates.count; i++) {
        size_t index = (walk->last_truncate + i) % walk->truncates.count;
        const struct truncate *truncate = &walk->truncates.items[index];
        if (!truncate->withdrawn && truncate->origin.flow == entry->origin.flow &&
            truncate->origin.partition == entry->origin.partition &&
            truncate->origin.offset == entry->origin.offset) {
            walk->last_truncate = index;
            return (struct turn){index + 1, 0};
        }
    }
    return (struct turn){0};
}

bool history_walk_next_change(struct history_walk *walk, struct history_change *change)
{
    const struct entry *entry = &walk->changes.entry;
    walk->change_waits = walk->change_waits || change_walk_next(&walk->changes);
    if (!walk->change_waits ||
        (walk->has_next_row && stamp_compare(entry->effective, walk->next_row.start) >= 0))
        return false;
    walk->change_waits = false;

    const struct definition *definition = walk->table->definition;
    struct origin origin = entry->origin;
    const struct defined_flow *flow =
        origin.flow < definition->flow_count ? &definition->flows[origin.flow] : NULL;
    const struct source_file *file =
        source_file_find(walk->files, walk->file_count, origin.flow, origin.partition);
    bool from_file = flow && flow->files;
    *change = (struct history_change){
        .op = entry_is_live(entry)            ? "upsert"
              : entry->flags & ENTRY_TRUNCATE ? "truncate"
                                              : "delete",
        .stamp = entry->effective,
        .source = file   ? file->name
                  : flow ? flow->source
                         : NULL,
        .from_file = from_file,
        .partition = from_file ? 0 : origin.partition,
        .offset = origin.offset,
        .applied_ms = entry->applied_ms,
        .turn = turn_of(walk, entry),
    };
    return true;
}

bool history_walk_close(struct history_walk *walk, struct error *err)
{
    bool read = change_walk_close(&walk->changes, err);
    read = scan_close(walk->scan, err) && read;
    truncates_free(&walk->truncates);
    arena_free(&walk->arena);
    return read;
}
