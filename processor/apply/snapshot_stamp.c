/* snapshot_stamp.c: keeps a snapshot's clock from raising the commits that follow its row.
 *
 * A snapshot row is stamped when it is read, which can be long after its place in the log, and it
 * can hold values from that later time. So where the next change has an earlier stamp, the row
 * joins that change's step, and every commit keeps its own version. Only a key's first row stays a
 * version, from just before. A full snapshot's own time is believed to within the doubt between two
 * clocks. */
#include "processor/apply/folding.h"

#define NANOS_PER_MICRO 1000

static bool gives_way(const struct entry *row, struct instant next)
{
    if (!(row->flags & ENTRY_SNAPSHOT) || value_kind_of(row->stamp.sort) != VALUE_INSTANT)
        return false;
    struct instant own = value_instant(row->stamp.sort);
    if (!(row->flags & ENTRY_SENT_TIME))
        return own.seconds - next.seconds > CLOCK_DOUBT_NS / NANOS_PER_SECOND;
    return own.seconds > next.seconds || (own.seconds == next.seconds && own.nanos > next.nanos);
}

static struct stamp stamp_before(struct fold *fold, struct instant next, bool first)
{
    next.nanos -= first ? NANOS_PER_MICRO : 0;
    if (next.nanos < 0)
        next = (struct instant){next.seconds - 1, next.nanos + NANOS_PER_SECOND};
    fold->scratch.size = 0;
    value_encode_instant(&fold->scratch, next);
    return (struct stamp){arena_copy(&fold->arena, buffer_slice(&fold->scratch)), NO_SLICE};
}

static bool is_commit_time(const struct fold *fold, struct stamp stamp)
{
    return fold->ordering == ORDER_BY_LOG && value_kind_of(stamp.sort) == VALUE_INSTANT;
}

void snapshot_stamp_fit(struct fold *fold, struct entry *row, const struct entry *next, bool first)
{
    if (is_commit_time(fold, next->stamp) && gives_way(row, value_instant(next->stamp.sort)))
        row->stamp = row->effective = stamp_before(fold, value_instant(next->stamp.sort), first);
}

bool snapshot_stamp_lower(struct fold *fold, const struct entry *previous, struct stamp next)
{
    if (!is_commit_time(fold, next) || !gives_way(previous, value_instant(next.sort)))
        return false;
    struct instant limit = value_instant(next.sort);
    struct entry entry = *previous;
    bool found = true;
    fold->removed.count = fold->added.count = 0;
    while (found && gives_way(&entry, limit)) {
        entries_insert(&fold->removed, 0, &entry);
        entries_insert(&fold->added, 0, &entry);
        found = fold_seek(fold, BEFORE, entry.order, NULL, &entry);
    }
    for (size_t i = 0; i < fold->added.count; i++)
        fold->added.items[i].stamp = stamp_before(fold, limit, !found);
    edit_apply(fold, &(struct edit){.previous = found ? &entry : NULL, .late = true});
    return true;
}
