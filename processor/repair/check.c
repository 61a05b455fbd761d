#include "processor/repair/check.h"

#include <inttypes.h>
#include <stdlib.h>

#include "processor/plan/meaning.h"
#include "processor/repair/meter.h"
#include "processor/repair/reshape.h"

struct checking {
    const struct image *live;
    struct shard_meta *frames;
    uint64_t *row_counts, *version_counts; /* By shard. */
    struct entries refolded;
    struct whole_rows rows;
    struct buffer scratch;
};

static bool same_result(const struct entry *a, const struct entry *b)
{
    return slice_equal(a->order, b->order) && stamp_identical(a->effective, b->effective) &&
           (a->row.size > 0) == (b->row.size > 0) && row_equal(a->row, b->row);
}

static const char *check_history(struct checking *checking, const struct whole_key *key)
{
    const struct entries *entries = &key->entries;
    struct head_reader head = head_read(key->head);
    struct entry held;
    if (head_next_entry(&head, &held)
            ? !entries->count || !same_result(&held, &entries->items[entries->count - 1])
            : entries->count > 0)
        return "its head does not hold its last change";
    struct fold *fold = &checking->frames[key->shard].fold;
    arena_reset(&fold->arena);
    fold->summary = key->summary;
    checking->refolded.count = 0;
    for (size_t i = 0; i < entries->count; i++)
        LIST_PUSH(checking->refolded, entries->items[i]);
    restate_entries(fold, &checking->refolded, false);
    for (size_t i = 0; i < entries->count; i++)
        if (!same_result(&entries->items[i], &checking->refolded.items[i]))
            return "a stored change does not follow from the one before it";
    return stamp_identical(fold->summary.start, key->summary.start)
               ? NULL
               : "its head has another start than its open version";
}

static const char *check_key(struct checking *checking, const struct whole_key *key)
{
    const struct definition *definition = checking->live->definition;
    struct whole_rows *rows = &checking->rows;
    restate_rows(definition->scd_type, &key->repair_range->columns, &key->entries, rows);
    if (route_shard(definition, key->key, &checking->scratch) != key->shard)
        return "it is in another shard than its own";
    checking->version_counts[key->shard] += rows->count;
    checking->row_counts[key->shard] +=
        rows->count && rows->items[rows->count - 1].end.sort.size == 0;
    if (rows->count > key->summary.feed_sequence)
        return "it has more rows than feed records";
    return definition->scd_type == 2 ? check_history(checking, key) : NULL;
}

/* The stored rules, which need not be the pipeline's. */
static void set_frames(struct checking *checking)
{
    const struct image *live = checking->live;
    for (int32_t i = 0; i < live->shard_count; i++) {
        if (!live->shards[i].space)
            continue;
        checking->frames[i].fold = (struct fold){
            .scd_type = live->definition->scd_type,
            .columns = &live->shards[i].repair_ranges.items[0].columns,
            .mark.name = strstr(live->definition->meaning, MEANING_MARKS) ? MARK_COLUMN : NULL,
        };
    }
}

bool check_table(struct table_handle *handle, check_report *report, void *context,
                 struct error *err)
{
    const struct image *live = &handle->live;
    size_t count = (size_t)live->shard_count;
    struct checking checking = {live, arena_zeroed(&handle->arena, count, sizeof *checking.frames),
                                arena_zeroed(&handle->arena, count, sizeof(uint64_t)),
                                .version_counts =
                                    arena_zeroed(&handle->arena, count, sizeof(uint64_t))};
    set_frames(&checking);
    struct meter meter =
        meter_start(handle->name, "checking", "rows", image_count(live, COUNT_VERSIONS));
    struct image_walk *walk = image_walk_open(live, NO_SLICE);
    uint64_t done = 0;
    for (const struct whole_key *key; (key = image_walk_next(walk));) {
        const char *fault = check_key(&checking, key);
        if (fault)
            report(context, live->definition, key->key, fault);
        if ((done + checking.rows.count) / 4096 > done / 4096)
            meter_show(&meter, done);
        done += checking.rows.count;
    }
    meter_stop();
    bool read = image_walk_close(walk, err);
    for (size_t i = 0; i < count; i++) {
        const uint64_t *counts = live->shards[i].progress.counts;
        if (read && (counts[COUNT_ROWS] != checking.row_counts[i] ||
                     counts[COUNT_VERSIONS] != checking.version_counts[i]))
            report(context, live->definition, NO_SLICE,
                   arena_format(&handle->arena,
                                "shard %zu counts %" PRIu64 " rows in %" PRIu64
                                " versions, and has %" PRIu64 " in %" PRIu64,
                                i, counts[COUNT_ROWS], counts[COUNT_VERSIONS],
                                checking.row_counts[i], checking.version_counts[i]));
        fold_free(&checking.frames[i].fold);
    }
    free(checking.refolded.items);
    free(checking.rows.items);
    buffer_free(&checking.scratch);
    return read;
}
