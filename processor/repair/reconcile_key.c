/* reconcile_key.c: what a graft does with one key. */
#include "processor/repair/reconcile.h"

/* After a recovery, no record that the lost table wrote can have had a higher __seq. */
#define RECOVERY_SEQUENCE_LEAP (UINT64_C(1) << 32)

size_t graft_count_pruned(const struct whole_rows *rows, struct slice floor)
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
           a->life_size == b->life_size && a->log_size == b->log_size &&
           stamp_identical(a->stamp, b->stamp) && stamp_identical(a->effective, b->effective) &&
           a->time_ms == b->time_ms && a->truncates_seen == b->truncates_seen &&
           a->source == b->source && a->origin.flow == b->origin.flow &&
           a->origin.partition == b->origin.partition && a->origin.offset == b->origin.offset;
}

/* A key in one shard, whose slot is fetched only if something is written. */
struct writing {
    struct graft *graft;
    struct shard_state *state;
    struct slice key;
    struct key_slot *slot;
};

static struct key_slot *slot_of(struct writing *writing)
{
    if (!writing->slot)
        shard_state_fetch(writing->state, &writing->key, 1, &writing->slot);
    return writing->slot;
}

static void put_entry(struct writing *writing, struct slice order, const struct entry *entry)
{
    struct buffer *packed = &writing->graft->scratch;
    packed->size = 0;
    if (entry)
        entry_pack(packed, entry);
    shard_state_put_entry(writing->state, slot_of(writing), order, buffer_slice(packed));
    writing->graft->holding->batch_bytes += writing->key.size + order.size + packed->size;
}

/* Writes the entries that differ; the others keep the time at which they were applied. Returns
 * whether the last was written. */
static bool write_entries(struct writing *writing, const struct entries *old, bool old_stored,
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
static void write_key(struct graft *graft, int32_t shard, const struct whole_key *old,
                      struct whole_key *now)
{
    struct entries none = {0};
    struct entries *entries = now ? &now->entries : &none;
    struct writing writing = {graft, graft->holding->states[shard], now ? now->key : old->key,
                              NULL};
    bool versioned = graft->definition->scd_type == 2;
    bool wrote_last =
        write_entries(&writing, old ? &old->entries : &none,
                      old && old->zone->definition->scd_type == 2, entries, versioned);
    size_t held = versioned ? MIN(entries->count, 1) : entries->count;
    graft->head.size = 0;
    if (now)
        head_pack(&graft->head, &now->summary, held ? &entries->items[entries->count - held] : NULL,
                  held, &graft->scratch);
    struct slice head = buffer_slice(&graft->head);
    if (!writing.slot && slice_equal(head, old ? old->head : NO_SLICE))
        return;
    shard_state_put_head(writing.state, slot_of(&writing), head, wrote_last);
    graft->holding->batch_bytes += writing.key.size + (wrote_last ? 0 : head.size);
}

static void count_rows(struct graft *graft, int32_t shard, const struct whole_rows *rows,
                       uint64_t sign)
{
    uint64_t *counts = graft->holding->live.shards[shard].progress.counts;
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

static bool publish(struct graft *graft, struct publisher *publisher, struct whole_key *now,
                    int32_t shard, struct error *err)
{
    struct repair_counts counts = {0};
    if (!publisher_compare(publisher, now->key, &graft->before, &graft->after, !graft->resends,
                           &now->summary.feed_sequence, &counts, err))
        return false;
    if (graft->intent.silent)
        return true;
    graft->intent.done.counts.inserts += counts.inserts;
    graft->intent.done.counts.updates += counts.updates;
    graft->intent.done.counts.deletes += counts.deletes;
    /* An export finds gaps by these counts, so they leave out what only another kind of feed gets.
     */
    const struct feed *only = graft->holding->only_feed;
    if (!graft->holding->site->writes || (only && !feed_style_is_default(only->style)))
        return true;
    uint64_t *total = graft->holding->live.shards[shard].progress.counts;
    total[COUNT_INSERTS] += counts.inserts;
    total[COUNT_UPDATES] += counts.updates;
    total[COUNT_DELETES] += counts.deletes;
    return true;
}

/* Publishes a delete for each live row of the key. */
static bool withdraw(struct graft *graft, struct publisher *publisher, struct whole_key *now,
                     struct error *err)
{
    size_t count = graft->after.rows.count;
    graft->after.rows.count = 0;
    bool published = publish(graft, publisher, now, now->shard, err);
    graft->after.rows.count = count;
    return published;
}

static struct whole_key *start_work(struct graft *graft, const struct whole_key *live, bool whole)
{
    struct whole_key *work = &graft->work;
    arena_reset(&work->arena);
    work->key = live->key;
    work->shard = live->shard;
    work->zone = live->zone;
    work->summary = whole ? live->summary : summary_of_nothing(&live->summary);
    work->entries.count = 0;
    for (size_t i = 0; whole && i < live->entries.count; i++)
        LIST_PUSH(work->entries, live->entries.items[i]);
    return work;
}

bool graft_clear_key(struct graft *graft, struct publisher *publisher, struct whole_key *live,
                     struct error *err)
{
    struct whole_key *left = start_work(graft, live, false);
    list_rows(&graft->before, live, live->zone->definition->scd_type, &live->zone->columns);
    graft->after.rows.count = 0;
    if (!publish(graft, publisher, left, live->shard, err))
        return false;
    if (!graft->holding->site->writes)
        return true;
    count_rows(graft, live->shard, &graft->before.rows, UINT64_MAX);
    write_key(graft, live->shard, live,
              zone_has_keys(live->zone->definition, graft->definition) ? left : NULL);
    return true;
}

/* What belongs to the key, whatever its changes are. */
static void pass_on(const struct graft *graft, const struct whole_key *live,
                    struct whole_key *target)
{
    struct summary *summary = &target->summary;
    if (!graft->intent.adopts)
        summary->feed_sequence = summary->surrogate = 0;
    else if (graft->intent.silent)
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
    if (!graft->resequences || summary->erased.size == 0 || target->entries.count == 0)
        return;
    summary->erased = NO_SLICE;
    for (size_t i = 0; i < target->entries.count; i++)
        if (entry_is_live(&target->entries.items[i]) &&
            slice_compare(target->entries.items[i].stamp.sort, summary->erased) > 0)
            summary->erased = target->entries.items[i].stamp.sort;
}

static void give_surrogate(struct graft *graft, struct whole_key *now)
{
    bool has_row = false;
    for (size_t i = 0; i < now->entries.count && !has_row; i++)
        has_row = entry_is_live(&now->entries.items[i]);
    if (!graft->holding->table->surrogate_key || now->summary.surrogate || !has_row)
        return;
    struct image *live = &graft->holding->live;
    uint64_t *given = now->shard < live->shard_count ? live->shards[now->shard].progress.counts
                                                     : graft->frames[now->shard].counts;
    now->summary.surrogate =
        given[COUNT_SURROGATES]++ * (uint64_t)graft->definition->key_shard_count +
        (uint64_t)now->shard + 1;
}

static void prune(struct graft *graft, struct whole_key *now)
{
    const struct whole_rows *rows = &graft->before.rows;
    size_t count = graft_count_pruned(rows, graft->horizon->stamp);
    if (count)
        now->summary.pruned = rows->items[count - 1].end;
    graft->intent.done.counts.pruned += count;
    if (count && graft->witness.see)
        graft->witness.see(graft->witness.context, graft->definition, now->key,
                           graft->before.columns,
                           &(struct difference){DIFFERENCE_DELETE, rows->items->row,
                                                rows->items->start, .end = rows->items->end});
}

/* The key as it is to be, but for its __seq. */
static struct whole_key *make_new(struct graft *graft, const struct whole_key *live,
                                  struct whole_key *target)
{
    struct whole_key *now = target ? target : start_work(graft, live, !graft->target);
    if (target)
        pass_on(graft, live, target);
    else if (graft->target)
        now->shard = route_shard(graft->definition, now->key, &graft->scratch);
    if (graft->horizon && graft->horizon->kind == HORIZON_FLOOR)
        prune(graft, now);
    give_surrogate(graft, now);
    reshape_key(&graft->reshape, &graft->frames[now->shard], now);
    list_rows(&graft->after, now, graft->definition->scd_type, &graft->frames[now->shard].columns);
    return now;
}

bool graft_key(struct graft *graft, struct publisher *publisher, struct publisher *former,
               struct whole_key *live, struct whole_key *target, struct error *err)
{
    const struct definition *definition = graft->definition;
    bool writes = graft->holding->site->writes;
    graft->before.rows.count = graft->after.rows.count = 0;
    /* Its rows have been deleted; or in a preview, counted as that. */
    if (live && !former && !zone_has_identity(live->zone->definition, definition)) {
        live->entries.count = 0;
        if (!writes && !zone_has_keys(live->zone->definition, definition))
            live = NULL;
    }
    if (!live && !target)
        return true;
    if (live)
        list_rows(&graft->before, live, definition->scd_type, &live->zone->columns);
    struct whole_key *now = make_new(graft, live, target);
    if (writes && live)
        count_rows(graft, live->shard, &graft->before.rows, UINT64_MAX);
    if (writes)
        count_rows(graft, now->shard, &graft->after.rows, 1);
    if (former && !withdraw(graft, former, now, err))
        return false;
    if (graft->resends || former)
        graft->before.rows.count = 0;
    bool prunes = graft->horizon && graft->horizon->kind == HORIZON_FLOOR;
    if (!prunes && !publish(graft, publisher, now, now->shard, err))
        return false;
    if (writes && live && live->shard != now->shard)
        write_key(graft, live->shard, live, NULL);
    if (writes)
        write_key(graft, now->shard, live && live->shard == now->shard ? live : NULL, now);
    return true;
}
