#include "processor/query/timeline.h"

#include <stdlib.h>

/* What a cell or a change counts for beside its text, so that many small ones add up too. */
#define ITEM_BYTES 48

static struct timeline_version *in_ring(struct key_timeline *timeline, size_t index)
{
    return &timeline->ring[(timeline->ring_first + index) % ARRAY_COUNT(timeline->ring)];
}

static struct timeline_version *drop_oldest(struct key_timeline *timeline)
{
    struct timeline_version *oldest = in_ring(timeline, 0);
    timeline->ring_bytes -= oldest->bytes;
    timeline->ring_first++;
    timeline->ring_count--;
    return oldest;
}

static struct turn earlier(struct turn a, struct turn b)
{
    return !turn_is_known(a) || turn_precedes(b, a) ? b : a;
}

static size_t stamp_bytes(struct stamp stamp)
{
    return stamp.sort.size + stamp.text.size;
}

static void keep_changes(struct timeline_version *kept, struct history_walk *walk)
{
    /* The last place is taken again and again, so its stamp is copied to the arena only once. */
    struct buffer last = {0};
    struct history_change *listed = NULL;
    for (struct history_change change; history_walk_next_change(walk, &change);) {
        kept->change_count++;
        kept->late |= turn_precedes(change.turn, kept->latest);
        if (!turn_is_known(kept->latest) || turn_precedes(kept->latest, change.turn))
            kept->latest = change.turn;
        if (kept->listed_count == TIMELINE_CHANGES_MAX)
            kept->earliest_unlisted =
                earlier(kept->earliest_unlisted, kept->changes[--kept->listed_count].change.turn);
        kept->changes[kept->listed_count] = (struct timeline_change){change, false};
        listed = &kept->changes[kept->listed_count++].change;
        if (kept->listed_count < TIMELINE_CHANGES_MAX) {
            listed->stamp = stamp_copy(&kept->arena, change.stamp);
        } else {
            buffer_set(&last, change.stamp.sort);
            buffer_append(&last, change.stamp.text);
            listed->stamp.sort.data = last.data;
            listed->stamp.text = slice_after(buffer_slice(&last), change.stamp.sort.size);
        }
    }
    if (listed && kept->listed_count == TIMELINE_CHANGES_MAX)
        listed->stamp = stamp_copy(&kept->arena, listed->stamp);
    buffer_free(&last);
    for (size_t i = 0; i < kept->listed_count; i++)
        kept->bytes += ITEM_BYTES + stamp_bytes(kept->changes[i].change.stamp);
}

static void keep_version(struct key_timeline *timeline, struct history_walk *walk,
                         const struct history_version *version, uint64_t number)
{
    if (timeline->ring_count == ARRAY_COUNT(timeline->ring))
        arena_reset(&drop_oldest(timeline)->arena);
    struct timeline_version *kept = in_ring(timeline, timeline->ring_count++);
    struct arena arena = kept->arena;
    *kept = (struct timeline_version){.version = *version, .number = number, .arena = arena};

    struct slice *cells = arena_zeroed(&kept->arena, walk->columns->count, sizeof *cells);
    for (size_t i = 0; i < walk->columns->count; i++) {
        cells[i] = arena_copy(&kept->arena, version->cells[i]);
        kept->bytes += ITEM_BYTES + cells[i].size;
    }
    kept->version.cells = cells;
    kept->version.start = stamp_copy(&kept->arena, version->start);
    kept->version.end = stamp_copy(&kept->arena, version->end);
    keep_changes(kept, walk);
    timeline->change_count += kept->change_count;

    timeline->ring_bytes += kept->bytes;
    while (timeline->ring_bytes > TIMELINE_BYTES_MAX && timeline->ring_count > 2)
        arena_free(&drop_oldest(timeline)->arena);
}

/* `earliest` is the first to come of all the changes after the stretch. */
static void mark_late(struct key_timeline *timeline, struct turn earliest)
{
    for (size_t i = timeline->ring_count; i-- > 0;) {
        struct timeline_version *version = in_ring(timeline, i);
        version->late |= turn_precedes(earliest, version->latest);
        for (size_t j = version->listed_count; j-- > 0;) {
            struct timeline_change *listed = &version->changes[j];
            listed->late = turn_precedes(earliest, listed->change.turn);
            earliest = earlier(earlier(earliest, listed->change.turn), version->earliest_unlisted);
        }
    }
}

static void list_versions(struct key_timeline *timeline)
{
    for (size_t i = 0; i < timeline->ring_count; i++) {
        const struct timeline_version *version = in_ring(timeline, i);
        if (i == 0 && (version->number > 1 || timeline->ring_count > TIMELINE_VERSIONS_MAX))
            timeline->previous = version;
        else
            timeline->versions[timeline->count++] = version;
    }
}

struct key_timeline *timeline_read(struct view *view, const struct table_view *table,
                                   const struct found_key *key, uint64_t before, struct error *err)
{
    struct history_walk walk;
    if (!history_walk_open(&walk, view, table, key, err))
        return NULL;
    struct key_timeline *timeline = memory_zeroed(1, sizeof *timeline);
    columns_copy(&timeline->columns, walk.columns);
    struct turn earliest = {0};
    uint64_t number = 1;
    for (struct history_version version; history_walk_next_version(&walk, &version); number++) {
        timeline->version_count += version.has_row;
        if (number < before)
            keep_version(timeline, &walk, &version, number);
        for (struct history_change change; history_walk_next_change(&walk, &change);) {
            timeline->change_count++;
            earliest = earlier(earliest, change.turn);
        }
    }
    mark_late(timeline, earliest);
    list_versions(timeline);
    if (history_walk_close(&walk, err))
        return timeline;
    timeline_free(timeline);
    return NULL;
}

void timeline_free(struct key_timeline *timeline)
{
    for (size_t i = 0; i < ARRAY_COUNT(timeline->ring); i++)
        arena_free(&timeline->ring[i].arena);
    columns_free(&timeline->columns);
    free(timeline);
}
