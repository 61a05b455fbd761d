#include "processor/fold/restate.h"

#include "processor/fold/fold_internal.h"

void restate_rows(int scd_type, const struct columns *columns, const struct entries *entries,
                  struct whole_rows *rows)
{
    rows->count = 0;
    if (scd_type != 2) {
        if (type1_row(entries).size)
            LIST_PUSH(*rows, (struct whole_row){type1_row(entries), .last = entries->count - 1});
        return;
    }
    bool open = false;
    for (size_t first = 0, end = 0; first < entries->count; first = end) {
        struct stamp start = entries->items[first].effective;
        while (end < entries->count && stamp_compare(entries->items[end].effective, start) == 0)
            end++;
        struct slice row = entries->items[end - 1].row;
        struct whole_row *last = open ? &rows->items[rows->count - 1] : NULL;
        if (last && row.size && !(entries->items[end - 1].flags & ENTRY_RENEWS) &&
            row_agree(columns, last->row, row)) {
            last->row = row;
            last->last = end - 1;
            continue;
        }
        if (last)
            last->end = start;
        open = row.size > 0;
        if (open)
            LIST_PUSH(*rows, (struct whole_row){row, start, .first = first, .last = end - 1});
    }
}

static void restate_type_1(struct fold *fold, struct entries *entries)
{
    struct entries spare = fold->held;
    fold->held = *entries;
    for (size_t i = 0; i < entries->count; i++)
        if (!entry_is_live(&entries->items[i]))
            entries->items[i].row = NO_SLICE;
    uint64_t sequence = fold->summary.feed_sequence;
    (fold->mark.name ? &fold_type_1_marked : &fold_type_1)
        ->settle(fold, NO_SLICE, (struct stamp){0}, false);
    fold->summary.feed_sequence = sequence;
    fold->differences.count = 0;
    *entries = fold->held;
    fold->held = spare;
}

void restate_entries(struct fold *fold, struct entries *entries, bool resort)
{
    if (fold->scd_type != 2) {
        restate_type_1(fold, entries);
        return;
    }
    if (resort)
        incarnations_resort(fold, entries);
    struct summary *summary = &fold->summary;
    summary->start = summary->closed_start = (struct stamp){0};
    summary->prior = NO_SLICE;
    struct slice open_row = NO_SLICE;
    for (size_t i = 0; i < entries->count; i++) {
        struct entry *entry = &entries->items[i];
        if (!entry_is_live(entry))
            entry->row = NO_SLICE;
        else if (fold->mark.name)
            generated_mark(fold, entry, false);
        edit_refold(fold, entry, i ? entry - 1 : NULL);
    }
    for (size_t i = 0; i < entries->count; i++) {
        const struct entry *entry = &entries->items[i];
        if (i + 1 < entries->count && stamp_compare(entry[1].effective, entry->effective) == 0)
            continue;
        if (!entry->row.size)
            summary->start = (struct stamp){0};
        else if (!open_row.size || entry->flags & ENTRY_RENEWS ||
                 !row_agree(fold->columns, open_row, entry->row))
            summary->start = entry->effective;
        open_row = entry->row;
    }
}
