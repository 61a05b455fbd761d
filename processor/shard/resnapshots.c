/* resnapshots.c: what a shard knows of its sources' snapshots, and tells the other shards. */
#include <assert.h>
#include <stdlib.h>

#include "processor/shard/shard_internal.h"
#include "state/notes.h"

/* Of snapshots that were begun and never ended, the oldest beyond this many are forgotten. */
#define FIRSTS_MAX 64

/* These numbers are stored. */
enum news {
    NEWS_FIRST_READ, /* These two are from a shard to itself. */
    NEWS_LAST_READ,
    NEWS_ENDED,
    NEWS_REPORT,
};

struct notice {
    enum news news;
    uint32_t flow;
    uint64_t table;
    struct snapshot_bound first, last;
    bool ends_with_row;
    struct slice place;
};

static void bound_pack(struct buffer *out, struct snapshot_bound bound)
{
    pack_signed(out, bound.time_ms);
    pack_varint(out, bound.position_hash);
}

static struct snapshot_bound bound_unpack(struct unpacker *in)
{
    int64_t time_ms = unpack_signed(in);
    return (struct snapshot_bound){time_ms, unpack_varint(in)};
}

static void notice_pack(struct buffer *out, const struct notice *notice)
{
    buffer_append_byte(out, notice->news);
    pack_varint(out, notice->flow);
    pack_varint(out, notice->table);
    bound_pack(out, notice->first);
    bound_pack(out, notice->last);
    buffer_append_byte(out, notice->ends_with_row);
    pack_bytes(out, notice->place);
}

static struct notice notice_unpack(struct unpacker *in)
{
    struct notice notice = {.news = (enum news)unpack_byte(in)};
    notice.flow = (uint32_t)unpack_varint(in);
    notice.table = unpack_varint(in);
    notice.first = bound_unpack(in);
    notice.last = bound_unpack(in);
    notice.ends_with_row = unpack_byte(in);
    notice.place = unpack_bytes(in);
    return notice;
}

static void source_pack(struct buffer *out, const struct snapshot_source *source)
{
    pack_varint(out, source->flow);
    pack_varint(out, source->table);
    pack_signed(out, source->earliest_ms);
    pack_signed(out, source->recent_ms);
    pack_signed(out, source->recent_lane);
    pack_signed(out, source->reported_ms);
    pack_signed(out, source->settled_ms);
    pack_signed(out, source->floor_ms);
    pack_signed(out, source->streamed_ms);
    pack_varint(out, source->firsts.count);
    for (size_t i = 0; i < source->firsts.count; i++)
        bound_pack(out, source->firsts.items[i]);
    pack_varint(out, source->ended.count);
    for (size_t i = 0; i < source->ended.count; i++) {
        const struct resnapshot *snapshot = &source->ended.items[i];
        bound_pack(out, snapshot->first);
        bound_pack(out, snapshot->last);
        pack_bytes(out, buffer_slice(&snapshot->place));
        buffer_append_byte(out, snapshot->ends_with_row);
        pack_varint(out, snapshot->reports);
        pack_varint(out, snapshot->missing);
    }
}

bool resnapshots_load(void *resnapshots, struct slice name, struct slice packed, struct error *err)
{
    struct resnapshots *all = resnapshots;
    struct unpacker in = {.rest = packed};
    struct snapshot_source source = {.flow = (uint32_t)unpack_varint(&in)};
    (void)name;
    source.table = unpack_varint(&in);
    source.earliest_ms = unpack_signed(&in);
    source.recent_ms = unpack_signed(&in);
    source.recent_lane = (int32_t)unpack_signed(&in);
    source.reported_ms = unpack_signed(&in);
    source.settled_ms = unpack_signed(&in);
    source.floor_ms = unpack_signed(&in);
    source.streamed_ms = unpack_signed(&in);
    for (uint64_t left = unpack_varint(&in); left && !in.failed; left--)
        LIST_PUSH(source.firsts, bound_unpack(&in));
    for (uint64_t left = unpack_varint(&in); left && !in.failed; left--) {
        struct resnapshot snapshot = {.first = bound_unpack(&in)};
        snapshot.last = bound_unpack(&in);
        buffer_set(&snapshot.place, unpack_bytes(&in));
        snapshot.ends_with_row = unpack_byte(&in);
        snapshot.reports = unpack_varint(&in);
        snapshot.missing = unpack_varint(&in);
        LIST_PUSH(source.ended, snapshot);
    }
    LIST_PUSH(all->sources, source);
    all->ended_count += source.ended.count;
    all->end_serial += source.ended.count;
    all->open |= source.recent_ms > source.settled_ms;
    return !in.failed || error_damaged(err, "snapshot note");
}

void resnapshots_save(struct shard *shard)
{
    for (size_t i = 0; i < shard->resnapshots.sources.count; i++) {
        struct snapshot_source *source = &shard->resnapshots.sources.items[i];
        if (!source->dirty)
            continue;
        source->dirty = false;
        shard->value.size = 0;
        source_pack(&shard->value, source);
        shard_state_put_note(shard->setup.state, note_numbered(&shard->name, NOTE_SNAPSHOTS, i),
                             buffer_slice(&shard->value));
    }
}

void resnapshots_free(struct resnapshots *resnapshots)
{
    for (size_t i = 0; i < resnapshots->sources.count; i++) {
        struct snapshot_source *source = &resnapshots->sources.items[i];
        for (size_t at = 0; at < source->ended.count; at++)
            buffer_free(&source->ended.items[at].place);
        free(source->ended.items);
        free(source->firsts.items);
    }
    free(resnapshots->sources.items);
    buffer_free(&resnapshots->sweep.cursor);
}

static struct snapshot_source *find_source(const struct resnapshots *all, uint32_t flow,
                                           uint64_t table)
{
    for (size_t i = all->sources.count; i-- > 0;)
        if (all->sources.items[i].flow == flow && all->sources.items[i].table == table)
            return &all->sources.items[i];
    return NULL;
}

/* Finds or adds a source, for a change to it. */
static struct snapshot_source *edit_source(struct shard *shard, uint32_t flow, uint64_t table)
{
    struct resnapshots *all = &shard->resnapshots;
    struct snapshot_source *source = find_source(all, flow, table);
    if (!source) {
        LIST_PUSH(all->sources, ((struct snapshot_source){.flow = flow, .table = table}));
        source = &all->sources.items[all->sources.count - 1];
    }
    source->dirty = true;
    return source;
}

static void add_mark(struct shard *shard, const struct change *beside, enum snapshot_part part,
                     int64_t time_ms)
{
    struct change mark = {.time_ns = time_ms * 1000000,
                          .origin = beside->origin,
                          .source_name = beside->source_name,
                          .snapshot_part = part,
                          .snapshot_ms = time_ms};
    resnapshots_receive(shard, resnapshots_pack_mark(shard, &mark));
}

/* A connector streams nothing while it takes a snapshot. So within a partition, a snapshot began
 * after the change before its rows, and has ended by the change after them. */
static void infer_marks(struct shard *shard, struct snapshot_source *source,
                        const struct change *change)
{
    bool same_lane = source->recent_lane == change->lane;
    if (change->snapshot_part != SNAPSHOT_NONE) {
        if (same_lane && source->recent_ms < source->streamed_ms &&
            source->streamed_ms < change->snapshot_ms)
            add_mark(shard, change, SNAPSHOT_FIRST, source->streamed_ms + 1);
        source->streamed_ms = 0;
    } else if (same_lane || source->recent_ms == 0) {
        if (source->streamed_ms == 0 && source->recent_ms > source->settled_ms)
            add_mark(shard, change, SNAPSHOT_LAST, source->recent_ms);
        source->streamed_ms = change->time_ns / 1000000;
        source->recent_lane = change->lane;
    }
}

/* A key remembers the last snapshot that it was in, or that had begun when the key was changed. */
void resnapshots_see(struct shard *shard, const struct change *change, bool filtered)
{
    uint64_t table = hash_bytes(change->source_name);
    int64_t *seen_ms = &shard->fold.summary.snapshot_ms;
    if (change->provenance.producer == &producers[PRODUCER_MONGODB])
        infer_marks(shard, edit_source(shard, change->origin.flow, table), change);
    if (change->snapshot_part != SNAPSHOT_NONE) {
        struct snapshot_source *source = edit_source(shard, change->origin.flow, table);
        bool is_empty = source->recent_ms == 0 && shard->progress.counts[COUNT_ROWS] == 0;
        source->earliest_ms = MIN(is_empty ? INT64_MAX : source->earliest_ms, change->snapshot_ms);
        source->recent_ms = change->snapshot_ms;
        source->recent_lane = change->lane;
        shard->resnapshots.open |= source->recent_ms > source->settled_ms;
        /* In a table's first snapshot, the row's position says as much, and saves the bytes. */
        if (source->earliest_ms != change->snapshot_ms || change->position.count == 0 || filtered)
            *seen_ms = MAX(*seen_ms, change->snapshot_ms);
        return;
    }
    struct snapshot_source *source = find_source(&shard->resnapshots, change->origin.flow, table);
    if (!source)
        return;
    source->dirty |= change->time_ns / 1000000 < source->earliest_ms;
    source->earliest_ms = MIN(source->earliest_ms, change->time_ns / 1000000);
    /* Where the key's last entry will have a whole position, that says more than arrival. */
    bool placed = change->position.count && !change->position.partial && change->by_log;
    if (!placed && source->recent_lane == change->lane && source->recent_ms > source->settled_ms)
        *seen_ms = MAX(*seen_ms, source->recent_ms);
}

struct slice resnapshots_pack_mark(struct shard *shard, const struct change *change)
{
    struct snapshot_bound bound = {change->snapshot_ms, 0};
    shard->key.size = 0;
    position_pack(&shard->key, &change->position);
    if (change->position.count)
        bound.position_hash = hash_bytes(buffer_slice(&shard->key)) | 1;
    struct change place = *change;
    place.by_log = true;
    shard->key.size = shard->value.size = 0;
    value_encode_instant(&shard->value, instant_from_nanos(change->time_ns));
    place.stamp = (struct stamp){buffer_slice(&shard->value), NO_SLICE};
    truncate_pack(&shard->key, &place);

    bool first = change->snapshot_part == SNAPSHOT_FIRST;
    struct notice notice = {first ? NEWS_FIRST_READ : NEWS_LAST_READ, change->origin.flow,
                            hash_bytes(change->source_name), .ends_with_row = change->key.size > 0,
                            .place = buffer_slice(&shard->key)};
    *(first ? &notice.first : &notice.last) = bound;
    shard->value.size = 0;
    notice_pack(&shard->value, &notice);
    return arena_copy(&shard->arena, buffer_slice(&shard->value));
}

static void tell_others(struct shard *shard, const struct notice *notice)
{
    const struct shard_setup *setup = &shard->setup;
    struct buffer content = {0}, packed = {0};
    notice_pack(&content, notice);
    inbox_pack(&packed, &(struct inbox_message){INBOX_SNAPSHOT, setup->definition->revision,
                                                .named_row = buffer_slice(&content)});
    for (int32_t i = 0; i < setup->definition->shard_count; i++)
        if (i != setup->index)
            setup->output.inbox_message(setup->output.context, i, buffer_slice(&packed));
    buffer_free(&content);
    buffer_free(&packed);
}

/* Finds or adds the snapshot that a notice is about. NULL for one that is sent again after it was
 * settled, and for one that is older than a snapshot whose reports have begun. */
static struct resnapshot *place_snapshot(struct resnapshots *all, struct snapshot_source *source,
                                         const struct notice *notice)
{
    size_t at = 0;
    while (at < source->ended.count && source->ended.items[at].last.time_ms < notice->last.time_ms)
        at++;
    if (at < source->ended.count && source->ended.items[at].last.time_ms == notice->last.time_ms)
        return &source->ended.items[at];
    if (notice->last.time_ms <= MAX(source->settled_ms, source->reported_ms) ||
        (at < source->ended.count && at == 0 && all->sweep.active &&
         source == &all->sources.items[all->sweep.source]))
        return NULL;
    LIST_PUSH(source->ended, (struct resnapshot){0});
    struct resnapshot *snapshot = &source->ended.items[at];
    memmove(snapshot + 1, snapshot, (source->ended.count - 1 - at) * sizeof *snapshot);
    *snapshot = (struct resnapshot){.last = notice->last, .ends_with_row = notice->ends_with_row};
    buffer_set(&snapshot->place, notice->place);
    all->ended_count++;
    all->end_serial++;
    return snapshot;
}

/* A snapshot began with the latest first row before its end, unless that is of another position. */
static void offer_first(struct resnapshot *snapshot, struct snapshot_bound first)
{
    if (first.time_ms > snapshot->first.time_ms && first.time_ms <= snapshot->last.time_ms &&
        (first.position_hash == snapshot->last.position_hash ||
         first.time_ms == snapshot->last.time_ms))
        snapshot->first = first;
}

static void drop_firsts(struct snapshot_source *source, size_t count_max)
{
    size_t kept = 0;
    for (size_t i = 0; i < source->firsts.count; i++)
        if (source->firsts.count - i <= count_max &&
            source->firsts.items[i].time_ms >= source->floor_ms)
            source->firsts.items[kept++] = source->firsts.items[i];
    source->firsts.count = kept;
}

void resnapshots_receive(struct shard *shard, struct slice packed)
{
    struct unpacker in = {.rest = packed};
    struct notice notice = notice_unpack(&in);
    shard->fold.damaged |= in.failed;
    if (in.failed)
        return;
    struct snapshot_source *source = edit_source(shard, notice.flow, notice.table);
    if (notice.news == NEWS_FIRST_READ) {
        LIST_PUSH(source->firsts, notice.first);
        drop_firsts(source, FIRSTS_MAX);
        return;
    }
    struct resnapshot *snapshot = place_snapshot(&shard->resnapshots, source, &notice);
    if (snapshot && notice.news == NEWS_LAST_READ) {
        notice.news = NEWS_ENDED;
        tell_others(shard, &notice);
    } else if (snapshot && notice.news == NEWS_REPORT) {
        snapshot->reports++;
        offer_first(snapshot, notice.first);
    }
}

static bool reads_flow(const struct shard *shard, uint32_t flow)
{
    const struct definition *definition = shard->setup.definition;
    return definition->shard_count == 1 ||
           definition->source_partitions[shard->setup.index].flow == flow;
}

bool resnapshots_owe_report(const struct shard *shard, uint32_t flow)
{
    const struct resnapshots *all = &shard->resnapshots;
    for (size_t i = 0; all->ended_count && i < all->sources.count; i++) {
        const struct snapshot_source *source = &all->sources.items[i];
        if (source->flow == flow && source->ended.count && reads_flow(shard, flow) &&
            source->ended.items[source->ended.count - 1].last.time_ms > source->reported_ms)
            return true;
    }
    return false;
}

static void report(struct shard *shard, struct snapshot_source *source, int64_t until_ms)
{
    for (size_t i = 0; i < source->ended.count; i++) {
        struct resnapshot *snapshot = &source->ended.items[i];
        if (snapshot->last.time_ms <= source->reported_ms || snapshot->last.time_ms > until_ms)
            continue;
        for (size_t at = 0; at < source->firsts.count; at++)
            offer_first(snapshot, source->firsts.items[at]);
        snapshot->reports++;
        source->reported_ms = snapshot->last.time_ms;
        source->dirty = shard->dirty = true;
        tell_others(shard,
                    &(struct notice){NEWS_REPORT, source->flow, source->table, snapshot->first,
                                     snapshot->last, snapshot->ends_with_row,
                                     buffer_slice(&snapshot->place)});
    }
}

void resnapshots_report(struct shard *shard, uint32_t flow, const struct resnapshots *only)
{
    assert(!shard->first_job);
    for (size_t i = 0; reads_flow(shard, flow) && i < shard->resnapshots.sources.count; i++) {
        struct snapshot_source *source = &shard->resnapshots.sources.items[i];
        const struct snapshot_source *other = only ? find_source(only, flow, source->table) : NULL;
        if (source->flow == flow && (other || !only))
            report(shard, source, other ? other->reported_ms : INT64_MAX);
    }
}

void resnapshots_settle(struct resnapshots *resnapshots, struct snapshot_source *source)
{
    assert(source->ended.count > 0);
    struct resnapshot *snapshot = source->ended.items;
    source->settled_ms = snapshot->last.time_ms;
    /* Only a marked last row shows that no other partition has later rows of the same snapshot. */
    source->floor_ms = snapshot->ends_with_row ? snapshot->last.time_ms
                                               : MAX(source->floor_ms, snapshot->first.time_ms - 1);
    source->dirty = true;
    buffer_free(&snapshot->place);
    memmove(snapshot, snapshot + 1, --source->ended.count * sizeof *snapshot);
    drop_firsts(source, FIRSTS_MAX);
    resnapshots->ended_count--;
    resnapshots->open = false;
    for (size_t i = 0; i < resnapshots->sources.count; i++)
        resnapshots->open |=
            resnapshots->sources.items[i].recent_ms > resnapshots->sources.items[i].settled_ms;
}
