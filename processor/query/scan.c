#include "processor/query/scan.h"

#include <stdlib.h>

#include "processor/fold/fold.h"
#include "processor/query/change_walk.h"
#include "processor/query/repair_ranges.h"
#include "processor/query/versions.h"
#include "schemas/row/row.h"

struct shard_scan {
    struct change_walk walk;
    struct repair_ranges repair_ranges;
    size_t **places;     /* By range: for each of its columns, the table's. */
    size_t repair_range; /* The key's. */

    struct version_fold fold;
    struct buffer folded_key; /* Empty between keys. */
    bool entry_waits;         /* The walk is at an entry that the fold has not had. */

    struct slice key;
    struct row_version version;
};

struct scan {
    struct scan_filter filter;
    bool versioned;
    struct columns columns;
    size_t stored_column_count;
    struct shard_scan *shards;
    size_t shard_count;

    struct shard_scan **heap; /* The shards that have a row, with the lowest key first. */
    size_t heap_count;
    bool started, failed;

    struct slice *cells;
    struct slice unread; /* Of the current row, for scan_cell. */
    size_t read_count;
    struct buffer stamps;
};

static bool read_start(struct shard_scan *shard)
{
    struct summary summary;
    shard->walk.damaged = !summary_unpack(&summary, shard->walk.head.summary);
    shard->version.start = summary.start;
    return !shard->walk.damaged;
}

static bool next_head_row(struct shard_scan *shard)
{
    struct change_walk *walk = &shard->walk;
    while (change_walk_next(walk)) {
        if (change_walk_at_head_end(walk) && walk->entry.row.size) {
            shard->key = walk->key;
            shard->repair_range = repair_ranges_find(&shard->repair_ranges, walk->key);
            shard->version.row = walk->entry.row;
            return walk->definition->scd_type != 2 || read_start(shard);
        }
    }
    return false;
}

static bool next_version(struct shard_scan *shard)
{
    struct change_walk *walk = &shard->walk;
    for (;;) {
        shard->entry_waits = shard->entry_waits || change_walk_next(walk);
        if (shard->entry_waits && shard->folded_key.size == 0) {
            buffer_set(&shard->folded_key, walk->key);
            shard->repair_range = repair_ranges_find(&shard->repair_ranges, walk->key);
            shard->fold.columns = &shard->repair_ranges.items[shard->repair_range].columns;
        }
        shard->key = buffer_slice(&shard->folded_key);

        if (shard->entry_waits && slice_equal(walk->key, shard->key)) {
            shard->entry_waits = false;
            if (version_fold_add(&shard->fold, &walk->entry, &shard->version))
                return true;
        } else if (!walk->damaged && version_fold_finish(&shard->fold, &shard->version)) {
            return true;
        } else if (shard->entry_waits) {
            shard->folded_key.size = 0;
        } else {
            return false;
        }
    }
}

static bool passes(const struct scan_filter *filter, const struct row_version *version)
{
    bool open = version->end.sort.size == 0;
    if (filter->as_of.size == 0)
        return open ? !filter->closed : !filter->current;
    return slice_compare(version->start.sort, filter->as_of) <= 0 &&
           (open || slice_compare(filter->as_of, version->end.sort) < 0);
}

static bool advance(struct scan *scan, struct shard_scan *shard)
{
    while (shard->walk.of_heads ? next_head_row(shard) : next_version(shard))
        if (passes(&scan->filter, &shard->version))
            return true;
    scan->failed |= shard->walk.damaged;
    return false;
}

static void sift_down(struct scan *scan, size_t at)
{
    struct shard_scan **heap = scan->heap;
    for (size_t child; (child = 2 * at + 1) < scan->heap_count; at = child) {
        if (child + 1 < scan->heap_count &&
            slice_compare(heap[child + 1]->key, heap[child]->key) < 0)
            child++;
        if (slice_compare(heap[at]->key, heap[child]->key) <= 0)
            return;
        struct shard_scan *parent = heap[at];
        heap[at] = heap[child];
        heap[child] = parent;
    }
}

static void start(struct scan *scan)
{
    scan->started = true;
    for (size_t i = 0; i < scan->shard_count; i++)
        if (advance(scan, &scan->shards[i]))
            scan->heap[scan->heap_count++] = &scan->shards[i];
    for (size_t i = scan->heap_count / 2; i-- > 0;)
        sift_down(scan, i);
}

static void fill_cells(struct scan *scan, const struct shard_scan *shard)
{
    memset(scan->cells, 0, scan->columns.count * sizeof *scan->cells);
    struct slice row = shard->version.row;
    for (size_t i = 0;
         i < shard->repair_ranges.items[shard->repair_range].columns.count && row.size; i++)
        scan->cells[shard->places[shard->repair_range][i]] = row_take(&row).text;
    if (!scan->versioned)
        return;
    scan->stamps.size = 0;
    stamp_write(&scan->stamps, shard->version.start);
    size_t start_size = scan->stamps.size;
    if (shard->version.end.sort.size)
        stamp_write(&scan->stamps, shard->version.end);
    struct slice *stamps = &scan->cells[scan->stored_column_count];
    stamps[0] = (struct slice){scan->stamps.data, start_size};
    stamps[1] = slice_after(buffer_slice(&scan->stamps), start_size);
}

bool scan_step(struct scan *scan, struct scan_row *row)
{
    if (!scan->started) {
        start(scan);
    } else if (scan->heap_count) {
        if (!advance(scan, scan->heap[0]))
            scan->heap[0] = scan->heap[--scan->heap_count];
        sift_down(scan, 0);
    }
    if (scan->heap_count == 0 || scan->failed)
        return false;
    const struct shard_scan *shard = scan->heap[0];
    scan->unread = shard->version.row;
    scan->read_count = 0;
    *row = (struct scan_row){NULL, shard->version.start, shard->version.end, shard->key,
                             shard->walk.entry.applied_ms};
    return true;
}

bool scan_next(struct scan *scan, struct scan_row *row)
{
    if (!scan_step(scan, row))
        return false;
    fill_cells(scan, scan->heap[0]);
    row->cells = scan->cells;
    return true;
}

/* Here `cells` is in the order of the row, which is read only as far as is needed. */
struct slice scan_cell(struct scan *scan, size_t column)
{
    const struct shard_scan *shard = scan->heap[0];
    const size_t *places = shard->places[shard->repair_range];
    size_t count = shard->repair_ranges.items[shard->repair_range].columns.count;
    size_t own = column < count && places[column] == column ? column : 0;
    while (own < count && places[own] != column)
        own++;
    if (own == count)
        return NO_SLICE;
    while (scan->read_count <= own)
        scan->cells[scan->read_count++] = row_take(&scan->unread).text;
    return scan->cells[own];
}

void scan_seek(struct scan *scan, struct slice from, struct slice until)
{
    scan->started = false;
    scan->heap_count = 0;
    for (size_t i = 0; i < scan->shard_count; i++) {
        struct shard_scan *shard = &scan->shards[i];
        change_walk_seek(&shard->walk, from, until);
        shard->entry_waits = shard->fold.has_step = shard->fold.has_run = false;
        shard->folded_key.size = 0;
    }
}

bool scan_check(struct scan *scan, struct error *err)
{
    for (size_t i = 0; i < scan->shard_count; i++)
        if (!change_walk_check(&scan->shards[i].walk, err))
            return false;
    return true;
}

static bool add_shard(struct scan *scan, const struct view *view, const struct table_view *table,
                      size_t index, struct error *err)
{
    struct shard_scan *shard = &scan->shards[scan->shard_count++];
    /* An open version is its key's last change, with the start that the head remembers. */
    if (scan->filter.current)
        change_walk_open_heads(&shard->walk, view, table, (int32_t)index, scan->filter.key);
    else
        change_walk_open(&shard->walk, view, table, (int32_t)index, scan->filter.key);
    if (!repair_ranges_load(&shard->repair_ranges, view->store, table->shards[index].space, err))
        return false;
    shard->places = arena_zeroed(&shard->repair_ranges.arena, shard->repair_ranges.count,
                                 sizeof *shard->places);
    for (size_t repair_range = 0; repair_range < shard->repair_ranges.count; repair_range++) {
        const struct columns *columns = &shard->repair_ranges.items[repair_range].columns;
        shard->places[repair_range] =
            arena_zeroed(&shard->repair_ranges.arena, columns->count, sizeof **shard->places);
        for (size_t i = 0; i < columns->count; i++) {
            struct slice name = columns->items[i].name;
            size_t place = columns_find(&scan->columns, name);
            shard->places[repair_range][i] =
                place == NO_COLUMN ? columns_add(&scan->columns, name, false) : place;
            if (columns->items[i].type.kind != TYPE_UNKNOWN)
                columns_set_type(&scan->columns, shard->places[repair_range][i],
                                 columns->items[i].type);
        }
    }
    return true;
}

struct scan *scan_open(const struct view *view, const struct table_view *table,
                       const struct scan_filter *filter, struct error *err)
{
    if (!(filter->partial ? table_view_check_readable(table, err)
                          : view_check_whole(view, table, err)))
        return NULL;
    const struct definition *definition = table->definition;
    size_t shard_count = (size_t)definition->key_shard_count;
    struct scan *scan = memory_zeroed(1, sizeof *scan);
    scan->filter = *filter;
    scan->versioned = definition->scd_type == 2;
    scan->shards = memory_zeroed(shard_count, sizeof *scan->shards);
    scan->heap = memory_zeroed(shard_count, sizeof *scan->heap);
    for (size_t i = 0; i < shard_count; i++) {
        if (table->shards[i].present && !add_shard(scan, view, table, i, err)) {
            scan_close(scan, err);
            return NULL;
        }
    }
    /* A table that has had only deletes has no columns yet, but its keys are known. */
    for (size_t i = 0; i < definition->route.key_count; i++)
        if (columns_find(&scan->columns, slice_of(definition->route.keys[i])) == NO_COLUMN)
            columns_add(&scan->columns, slice_of(definition->route.keys[i]), false);
    scan->stored_column_count = scan->columns.count;
    if (scan->versioned) {
        columns_add(&scan->columns, SLICE("__START_AT"), false);
        columns_add(&scan->columns, SLICE("__END_AT"), false);
    }
    scan->cells = memory_zeroed(scan->columns.count, sizeof *scan->cells);
    return scan;
}

const struct columns *scan_columns(const struct scan *scan)
{
    return &scan->columns;
}

bool scan_close(struct scan *scan, struct error *err)
{
    bool read = true;
    for (size_t i = 0; i < scan->shard_count; i++) {
        struct shard_scan *shard = &scan->shards[i];
        read = change_walk_close(&shard->walk, err) && read;
        repair_ranges_free(&shard->repair_ranges);
        version_fold_free(&shard->fold);
        buffer_free(&shard->folded_key);
    }
    columns_free(&scan->columns);
    buffer_free(&scan->stamps);
    free(scan->shards);
    free(scan->heap);
    free(scan->cells);
    free(scan);
    return read;
}
