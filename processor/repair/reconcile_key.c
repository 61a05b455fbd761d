/* reconcile_key.c: what a reconciliation does with one key. */
#include "processor/repair/reconcile.h"

/* After a recovery, no record that the lost table wrote can have had a higher __seq. */
#define RECOVERY_SEQUENCE_LEAP (UINT64_C(1) << 32)

size_t reconcile_count_pruned(const struct whole_rows *rows, struct slice floor)
{
    size_t count = 0;
    while (count < rows->count && rows->items[count].end.sort.size &&
           slice_compare(rows->items[count].end.sort, floor) <= 0)
        count++;
    return count;
}

static bool same_entry(const struct entry *a, const struct entry *b)
{
    return slice_equal(a->row, b->row) && !((a->flags ^ b->flags) & ~(unsigned)ENTRY_RAISED) &&
           a->incarnation_size == b->incarnation_size && a->log_size == b->log_size &&
           stamp_identical(a->stamp, b->stamp) && stamp_identical(a->effective, b->effective) &&
           a->time_ms == b->time_ms && a->truncates_seen == b->truncates_seen &&
           a->source == b->source && a->origin.flow == b->origin.flow &&
           a->origin.partition == b->origin.partition && a->origin.offset == b->origin.offset;
}

/* A key in one shard, whose slot is fetched only if something is written. */
struct key_writing {
    struct reconciler *reconciler;
    struct shard_state *state;
    struct slice key;
    struct key_slot *slot;
};

static struct key_slot *slot_of(struct key_writing *writing)
{
    if (!writing->slot)
        shard_state_fetch(writing->state, &writing->key, 1, &writing->slot);
    return writing->slot;
}

static void put_entry(struct key_writing *writing, struct slice order, const struct entry *entry)
{
    struct buffer *packed = &writing->reconciler->scratch;
    packed->size = 0;
    if (entry)
        entry_pack(packed, entry);
    shard_state_put_entry(writing->state, slot_of(writing), order, buffer_slice(packed));
    writing->reconciler->handle->batch_bytes += writing->key.size + order.size + packed->size;
}

/* Writes the entries that differ; the others keep the time at which they were applied. Returns
 * whether the last was written. */
static bool write_entries(struct key_writing *writing, const struct entries *old, bool old_stored,
                          struct entries *now, bool stored)
{
    bool wrote_last = false;
    for (size_t i = 0, j = 0; i < old->count || j < now->count;) {
        int order = i == old->count   ? 1
                    : j == now->count ? -1
                                      : slice_compare(old->items[i].order, now->items[j].order);
        bool same = order == 0 && same_entry(&old->items[i], &now->items[j]);
        if (same)
            now->items[j].applied_ms = old->items[i].applied_ms;
        if (order >= 0)
            wrote_last = stored && !(same && old_stored);
        if (order >= 0 && wrote_last)
            put_entry(writing, now->items[j].order, &now->items[j]);
        else if (order <= 0 && old_stored && (order < 0 || !stored))
            put_entry(writing, old->items[i].order, NULL);
        i += order <= 0;
        j += order >= 0;
    }
    return wrote_last;
}

/* Either may be NULL. */
static void write_key(struct reconciler *reconciler, int32_t shard, const struct whole_key *old,
                      struct whole_key *now)
{
    struct entries none = {0};
    struct entries *entries = now ? &now->entries : &none;
    struct key_writing writing = {reconciler, reconciler->handle->states[shard],
                                  now ? now->key : old->key, NULL};
    bool versioned = reconciler->definition->scd_type == 2;
    bool wrote_last =
        write_entries(&writing, old ? &old->entries : &none,
                      old && old->repair_range->definition->scd_type == 2, entries, versioned);
    size_t held = versioned ? MIN(entries->count, 1) : entries->count;
    reconciler->head.size = 0;
    if (now)
        head_pack(&reconciler->head, &now->summary,
                  held ? &entries->items[entries->count - held] : NULL, held, &reconciler->scratch);
    struct slice head = buffer_slice(&reconciler->head);
    if (!writing.slot && slice_equal(head, old ? old->head : NO_SLICE))
        return;
    shard_state_put_head(writing.state, slot_of(&writing), head, wrote_last);
    reconciler->handle->batch_bytes += writing.key.size + (wrote_last ? 0 : head.size);
}

static void count_rows(struct reconciler *reconciler, int32_t shard, const struct whole_rows *rows,
                       uint64_t sign)
{
    uint64_t *counts = reconciler->handle->live.shards[shard].progress.counts;
    counts[COUNT_VERSIONS] += sign * rows->count;
    counts[COUNT_ROWS] += sign * (rows->count && rows->items[rows->count - 1].end.sort.size == 0);
}

static void list_rows(struct side *side, const struct whole_key *key, int scd_type,
                      const struct columns *columns)
{
    side->columns = columns;
    side->entries = &key->entries;
    restate_rows(scd_type, columns, &key->entries, &side->rows);
}

static bool publish(struct reconciler *reconciler, struct publisher *publisher,
                    struct whole_key *now, int32_t shard, struct error *err)
{
    struct repair_counts counts = {0};
    if (!publisher_compare(publisher, now->key, &reconciler->before, &reconciler->after,
                           !reconciler->resends, &now->summary.feed_sequence, &counts, err))
        return false;
    if (reconciler->intent.silent)
        return true;
    reconciler->intent.done.counts.inserts += counts.inserts;
    reconciler->intent.done.counts.updates += counts.updates;
    reconciler->intent.done.counts.deletes += counts.deletes;
    /* An export finds gaps by these counts, so they leave out what only another kind of feed gets.
     */
    const struct feed *only = reconciler->handle->only_feed;
    if (!reconciler->handle->session->writes || (only && !feed_style_is_default(only->style)))
        return true;
    uint64_t *total = reconciler->handle->live.shards[shard].progress.counts;
    total[COUNT_INSERTS] += counts.inserts;
    total[COUNT_UPDATES] += counts.updates;
    total[COUNT_DELETES] += counts.deletes;
    return true;
}

/* Publishes a delete for each live row of the key. */
static bool withdraw(struct reconciler *reconciler, struct publisher *publisher,
                     struct whole_key *now, struct error *err)
{
    size_t count = reconciler->after.rows.count;
    reconciler->after.rows.count = 0;
    bool published = publish(reconciler, publisher, now, now->shard, err);
    reconciler->after.rows.count = count;
    return published;
}

static struct whole_key *start_work(struct reconciler *reconciler, const struct whole_key *live,
                                    bool whole)
{
    struct whole_key *work = &reconciler->work;
    arena_reset(&work->arena);
    work->key = live->key;
    work->shard = live->shard;
    work->repair_range = live->repair_range;
    work->summary = whole ? live->summary : summary_of_nothing(&live->summary);
    work->entries.count = 0;
    for (size_t i = 0; whole && i < live->entries.count; i++)
        LIST_PUSH(work->entries, live->entries.items[i]);
    return work;
}

bool reconcile_clear_key(struct reconciler *reconciler, struct publisher *publisher,
                         struct whole_key *live, struct error *err)
{
    struct whole_key *left = start_work(reconciler, live, false);
    list_rows(&reconciler->before, live, live->repair_range->definition->scd_type,
              &live->repair_range->columns);
    reconciler->after.rows.count = 0;
    if (!publish(reconciler, publisher, left, live->shard, err))
        return false;
    if (!reconciler->handle->session->writes)
        return true;
    count_rows(reconciler, live->shard, &reconciler->before.rows, UINT64_MAX);
    write_key(reconciler, live->shard, live,
              repair_range_has_keys(live->repair_range->definition, reconciler->definition) ? left
                                                                                            : NULL);
    return true;
}

/* What belongs to the key, whatever its changes are. */
static void pass_on(const struct reconciler *reconciler, const struct whole_key *live,
                    struct whole_key *target)
{
    struct summary *summary = &target->summary;
    if (!reconciler->intent.adopts)
        summary->feed_sequence = summary->surrogate = 0;
    else if (reconciler->intent.silent)
        summary->feed_sequence += RECOVERY_SEQUENCE_LEAP;
    if (!live)
        return;
    const struct summary *kept = &live->summary;
    summary->feed_sequence = kept->feed_sequence;
    summary->surrogate = kept->surrogate ? kept->surrogate : summary->surrogate;
    if (stamp_compare(kept->pruned, summary->pruned) > 0)
        summary->pruned = kept->pruned;
    if (slice_compare(kept->erased, summary->erased) > 0)
        summary->erased = kept->erased;
    if (!reconciler->resequences || summary->erased.size == 0 || target->entries.count == 0)
        return;
    summary->erased = NO_SLICE;
    for (size_t i = 0; i < target->entries.count; i++)
        if (entry_is_live(&target->entries.items[i]) &&
            slice_compare(target->entries.items[i].stamp.sort, summary->erased) > 0)
            summary->erased = target->entries.items[i].stamp.sort;
}

static void give_surrogate(struct reconciler *reconciler, struct whole_key *now)
{
    bool has_row = false;
    for (size_t i = 0; i < now->entries.count && !has_row; i++)
        has_row = entry_is_live(&now->entries.items[i]);
    if (!reconciler->handle->table->surrogate_key || now->summary.surrogate || !has_row)
        return;
    struct image *live = &reconciler->handle->live;
    uint64_t *given = now->shard < live->shard_count ? live->shards[now->shard].progress.counts
                                                     : reconciler->frames[now->shard].counts;
    now->summary.surrogate =
        given[COUNT_SURROGATES]++ * (uint64_t)reconciler->definition->key_shard_count +
        (uint64_t)now->shard + 1;
}

static void prune(struct reconciler *reconciler, struct whole_key *now)
{
    const struct whole_rows *rows = &reconciler->before.rows;
    size_t count = reconcile_count_pruned(rows, reconciler->horizon->stamp);
    if (count)
        now->summary.pruned = rows->items[count - 1].end;
    reconciler->intent.done.counts.pruned += count;
    if (count && reconciler->observer.see)
        reconciler->observer.see(reconciler->observer.context, reconciler->definition, now->key,
                                 reconciler->before.columns,
                                 &(struct difference){DIFFERENCE_DELETE, rows->items->row,
                                                      rows->items->start, .end = rows->items->end});
}

/* The key as it is to be, but for its __seq. */
static struct whole_key *make_new(struct reconciler *reconciler, const struct whole_key *live,
                                  struct whole_key *target)
{
    struct whole_key *now = target ? target : start_work(reconciler, live, !reconciler->target);
    if (target)
        pass_on(reconciler, live, target);
    else if (reconciler->target)
        now->shard = route_shard(reconciler->definition, now->key, &reconciler->scratch);
    if (reconciler->horizon && reconciler->horizon->kind == HORIZON_FLOOR)
        prune(reconciler, now);
    give_surrogate(reconciler, now);
    reshape_key(&reconciler->reshape, &reconciler->frames[now->shard], now);
    list_rows(&reconciler->after, now, reconciler->definition->scd_type,
              &reconciler->frames[now->shard].columns);
    return now;
}

bool reconcile_key(struct reconciler *reconciler, struct publisher *publisher,
                   struct publisher *former, struct whole_key *live, struct whole_key *target,
                   struct error *err)
{
    const struct definition *definition = reconciler->definition;
    bool writes = reconciler->handle->session->writes;
    reconciler->before.rows.count = reconciler->after.rows.count = 0;
    /* Its rows have been deleted; or in a preview, counted as that. */
    if (live && !former && !repair_range_has_identity(live->repair_range->definition, definition)) {
        live->entries.count = 0;
        if (!writes && !repair_range_has_keys(live->repair_range->definition, definition))
            live = NULL;
    }
    if (!live && !target)
        return true;
    if (live)
        list_rows(&reconciler->before, live, definition->scd_type, &live->repair_range->columns);
    struct whole_key *now = make_new(reconciler, live, target);
    if (writes && live)
        count_rows(reconciler, live->shard, &reconciler->before.rows, UINT64_MAX);
    if (writes)
        count_rows(reconciler, now->shard, &reconciler->after.rows, 1);
    if (former && !withdraw(reconciler, former, now, err))
        return false;
    if (reconciler->resends || former)
        reconciler->before.rows.count = 0;
    bool prunes = reconciler->horizon && reconciler->horizon->kind == HORIZON_FLOOR;
    if (!prunes && !publish(reconciler, publisher, now, now->shard, err))
        return false;
    if (writes && live && live->shard != now->shard)
        write_key(reconciler, live->shard, live, NULL);
    if (writes)
        write_key(reconciler, now->shard, live && live->shard == now->shard ? live : NULL, now);
    return true;
}
