#include "processor/repair/publisher.h"

#include <stdlib.h>

#include "base/clock.h"
#include "processor/plan/feed_targets.h"
#include "processor/shard/shard_internal.h"

void publisher_open(struct publisher *publisher, const struct shard_setup *setup,
                    const struct image *stamped, struct observer observer)
{
    *publisher = (struct publisher){.table = *setup->table, .observer = observer};
    struct shard *shard = &publisher->shard;
    publisher->table.scd_type = setup->definition->scd_type;
    shard->setup = *setup;
    shard->setup.table = &publisher->table;
    shard->setup.warned = &publisher->warned;
    shard->feeds.encoding = feeds_strictest(setup->table);
    shard->fold.counts = shard->progress.counts;
    for (int32_t i = 0; i < stamped->shard_count; i++) {
        const struct progress *progress = &stamped->shards[i].progress;
        if (progress->sequence_kinds.size)
            buffer_set(&shard->progress.sequence_kinds, buffer_slice(&progress->sequence_kinds));
        if (progress->feed_stamp_kind != VALUE_NULL)
            shard->progress.feed_stamp_kind = progress->feed_stamp_kind;
    }
}

void publisher_add_columns(struct publisher *publisher, const struct columns *columns)
{
    for (size_t i = 0; i < columns->count; i++)
        layout_add_column(&publisher->shard.columns, &columns->items[i], true);
}

void publisher_close(struct publisher *publisher)
{
    struct shard *shard = &publisher->shard;
    shard_feeds_close(shard);
    progress_free(&shard->progress);
    columns_free(&shard->columns);
    fold_free(&shard->fold);
    free(shard->key_columns.items);
    buffer_free(&shard->keys);
    buffer_free(&shard->key);
    buffer_free(&shard->value);
    layouts_free(&publisher->layouts);
    arena_free(&publisher->arena);
}

static void lay_out(struct publisher *publisher, struct side *side)
{
    if (side->rows.count == 0)
        return;
    const struct layout *layout =
        layouts_find(&publisher->layouts, side->columns, &publisher->shard.columns);
    for (size_t i = 0; !layout->same && i < side->rows.count; i++)
        side->rows.items[i].row = layout_apply(&publisher->layouts, layout, side->rows.items[i].row,
                                               CELL_OWN, &publisher->arena);
}

/* Finds the row with the same identity. Both lists are sorted, and `*cursor` only moves on. */
static const struct whole_row *find_twin(const struct whole_rows *rows, size_t *cursor,
                                         const struct whole_row *row)
{
    while (*cursor < rows->count && stamp_compare(rows->items[*cursor].start, row->start) < 0)
        ++*cursor;
    const struct whole_row *twin = *cursor < rows->count ? &rows->items[*cursor] : NULL;
    return twin && stamp_identical(twin->start, row->start) ? twin : NULL;
}

static void emit(struct fold *fold, enum difference_kind kind, const struct side *side,
                 const struct whole_row *row, const struct whole_row *old, bool late)
{
    bool existed = kind != DIFFERENCE_INSERT;
    struct stamp old_end = existed ? old->end : (struct stamp){NO_SLICE, NO_SLICE};
    fold_emit(fold,
              (struct difference){kind, row->row, row->start, row->end,
                                  .cause = side->entries->items[row->last].effective, .late = late,
                                  .old_row = existed ? old->row : NO_SLICE, .old_end = old_end},
              existed && old_end.sort.size == 0);
}

static void list_differences(struct fold *fold, const struct side *before, const struct side *after,
                             bool late)
{
    for (size_t i = 0, cursor = 0; i < before->rows.count; i++) {
        const struct whole_row *was = &before->rows.items[i];
        if (!find_twin(&after->rows, &cursor, was))
            emit(fold, DIFFERENCE_DELETE, before, was, was, late);
    }
    for (size_t i = 0, cursor = 0; i < after->rows.count; i++) {
        const struct whole_row *now = &after->rows.items[i];
        const struct whole_row *was = find_twin(&before->rows, &cursor, now);
        if (!was)
            emit(fold, DIFFERENCE_INSERT, after, now, NULL, late);
        else if (!stamp_identical(was->end, now->end) ||
                 !(slice_equal(was->row, now->row) || row_equal(was->row, now->row)))
            emit(fold, DIFFERENCE_UPDATE, after, now, was, late);
    }
}

bool publisher_compare(struct publisher *publisher, struct slice key, struct side *before,
                       struct side *after, bool late, uint64_t *sequence,
                       struct repair_counts *counts, struct error *err)
{
    struct shard *shard = &publisher->shard;
    struct fold *fold = &shard->fold;
    arena_reset(&publisher->arena);
    lay_out(publisher, before);
    lay_out(publisher, after);
    fold->differences.count = 0;
    fold->now_ms = clock_wall_ms();
    fold->summary.feed_sequence = *sequence;
    list_differences(fold, before, after, late);
    *sequence = fold->summary.feed_sequence;
    for (size_t i = 0; i < fold->differences.count; i++) {
        const struct difference *one = &fold->differences.items[i];
        counts->inserts += one->kind == DIFFERENCE_INSERT;
        counts->updates += one->kind == DIFFERENCE_UPDATE;
        counts->deletes += one->kind == DIFFERENCE_DELETE;
        /* A stored row that a typed feed cannot hold is written as it would be in a run. */
        if (!shard_feeds_admit(shard, &(struct change){CHANGE_UPSERT, .stamp = one->cause}, err))
            return false;
        if (publisher->observer.see)
            publisher->observer.see(publisher->observer.context, shard->setup.definition, key,
                                    &shard->columns, one);
    }
    shard_feeds_catch_up(shard);
    if (fold->differences.count && shard->setup.output.feed)
        shard_feeds_write(shard, key);
    return !fold->damaged || error_damaged(err, "row");
}
