/* snapshot_stamp.c: keeps a snapshot's clock from swallowing the commits that follow its row.
 *
 * A snapshot row is stamped when it is read, which can be long after its place in the log, and it
 * can hold values from that later time. So where the next change has an earlier stamp, the row
 * joins that change's step, and every commit keeps its own version.
 *
 * A key's first row is where its history begins. It stays there if it only delays one commit, by no
 * more than two clocks may differ. Otherwise it becomes a version that starts just before. But an
 * insert shows that there was no row before it, so a first row joins that too. */
#include <stdlib.h>

#include "processor/fold/fold_internal.h"

#define NANOS_PER_MICRO 1000

static bool is_ahead(const struct entry *row, struct stamp next)
{
    return row->flags & ENTRY_SNAPSHOT && stamp_compare(row->stamp, next) > 0;
}

static bool is_near(const struct entry *row, struct stamp next)
{
    return value_instant(row->stamp.sort).seconds - value_instant(next.sort).seconds <=
           CLOCK_DOUBT_NS / NANOS_PER_SECOND;
}

static struct stamp just_before(struct fold *fold, struct stamp stamp)
{
    struct instant time = value_instant(stamp.sort);
    time.nanos -= NANOS_PER_MICRO;
    if (time.nanos < 0)
        time = (struct instant){time.seconds - 1, time.nanos + NANOS_PER_SECOND};
    fold->scratch.size = 0;
    value_encode_instant(&fold->scratch, time);
    return (struct stamp){arena_copy(&fold->arena, buffer_slice(&fold->scratch)), NO_SLICE};
}

static bool is_commit_time(const struct fold *fold, struct stamp stamp)
{
    return fold->ordering == ORDER_BY_LOG && value_kind_of(stamp.sort) == VALUE_INSTANT;
}

void snapshot_stamp_fit(struct fold *fold, struct entry *row, const struct entry *next, bool first)
{
    if (is_commit_time(fold, next->stamp) && is_ahead(row, next->stamp) &&
        !(first && is_near(row, next->stamp)))
        row->stamp = row->effective = first ? just_before(fold, next->stamp) : next->stamp;
}

bool snapshot_stamp_lower(struct fold *fold, const struct entry *previous, struct stamp next,
                          bool inserts)
{
    bool delayed = !(previous->flags & ENTRY_SNAPSHOT);
    if (stamp_compare(previous->effective, next) <= 0 || !is_commit_time(fold, next) ||
        (delayed && stamp_compare(previous->stamp, next) >= 0))
        return false;
    struct stamp commit = delayed ? previous->stamp : next;
    struct entry entry = *previous;
    bool found = true;
    while (found && !(entry.flags & ENTRY_SNAPSHOT) && stamp_compare(entry.stamp, commit) == 0)
        found = fold_seek(fold, BEFORE, entry.order, NULL, &entry);
    const struct entry last_row = entry;
    struct entries rows = {0};
    for (; found && is_ahead(&entry, commit);
         found = fold_seek(fold, BEFORE, entry.order, NULL, &entry))
        entries_insert(&rows, 0, &entry);
    bool joins = found || (inserts && !delayed);
    bool lowers = rows.count && (joins || delayed || !is_near(&last_row, commit));
    if (lowers) {
        fold->removed.count = fold->added.count = 0;
        for (size_t i = 0; i < rows.count; i++) {
            LIST_PUSH(fold->removed, rows.items[i]);
            rows.items[i].stamp = joins ? commit : just_before(fold, commit);
            LIST_PUSH(fold->added, rows.items[i]);
        }
        edit_apply(fold, &(struct edit){.previous = found ? &entry : NULL, .late = true});
    }
    free(rows.items);
    return lowers;
}
