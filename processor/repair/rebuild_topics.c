/* rebuild_topics.c: a rebuild's input, with brokers. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "connectors/remote.h"
#include "processor/plan/decide.h"
#include "processor/plan/topics.h"
#include "processor/repair/rebuild.h"

/* What the brokers say of one shard's partition. */
struct extent {
    int64_t oldest, end, at_start;
};

static int32_t find_source_partition(const struct source_partition *source_partitions,
                                     int32_t count, uint32_t flow, int32_t partition)
{
    for (int32_t i = 0; i < count; i++)
        if (source_partitions[i].flow == flow && source_partitions[i].partition == partition)
            return i;
    return -1;
}

static bool check_topic(const struct rebuild *rebuild, uint32_t flow,
                        const struct topic_info *topic, bool *same, struct error *err)
{
    uint32_t old = rebuild->live_flows[flow];
    const struct definition *known = rebuild->checkpoint ? rebuild->seed.definition : rebuild->live;
    const struct defined_flow *stored = rebuild->checkpoint ? &known->flows[flow]
                                        : old == NO_FLOW    ? NULL
                                                            : &known->flows[old];
    *same = stored && (strcmp(stored->topic_id, topic->id) == 0 ||
                       (stored->once && topic->partition_count == 0));
    if (*same || (topic->partition_count && (!stored || (!rebuild->reads && !rebuild->checkpoint))))
        return true;
    error_set(err, ERROR_FATAL, "input_gap", "topic \"%s\" %s", topic->name,
              topic->forbidden         ? "may not be read by this user"
              : topic->partition_count ? "was deleted and recreated"
                                       : "does not exist");
    return rebuild_refuse_gap(rebuild, err);
}

/* A checkpoint's shards stay as they are. Otherwise there is one for each partition, and all hold
 * keys. */
static bool list_source_partitions(struct rebuild *rebuild, struct definition *draft, bool *same,
                                   struct error *err)
{
    const struct table *table = rebuild->handle->table;
    const struct definition *known = rebuild->checkpoint ? rebuild->seed.definition : rebuild->live;
    struct topic_info *topics = arena_zeroed(&rebuild->arena, table->flow_count, sizeof *topics);
    for (size_t i = 0; i < table->flow_count; i++) {
        /* A flow's files are as a topic that has one partition. */
        topics[i] = (struct topic_info){table->flows[i].source->location, .partition_count = 1};
        if (!draft->flows[i].files &&
            !remote_describe(rebuild->handle->session->broker, &topics[i], 1, err))
            return false;
    }
    size_t capacity = (size_t)known->shard_count * table->flow_count;
    for (uint32_t i = 0; i < table->flow_count; i++) {
        if (!check_topic(rebuild, i, &topics[i], &same[i], err))
            return false;
        capacity += (size_t)topics[i].partition_count;
    }
    draft->source_partitions =
        arena_zeroed(&rebuild->arena, capacity, sizeof *draft->source_partitions);
    draft->shard_count = 0;
    for (int32_t i = 0; i < known->shard_count; i++) {
        for (uint32_t flow = 0; flow < table->flow_count; flow++) {
            if (!same[flow] || (rebuild->checkpoint ? flow : rebuild->live_flows[flow]) !=
                                   known->source_partitions[i].flow)
                continue;
            draft->source_partitions[draft->shard_count] = known->source_partitions[i];
            draft->source_partitions[draft->shard_count++].flow = flow;
            draft->flows[flow].once = known->flows[known->source_partitions[i].flow].once;
            draft->flows[flow].topic_id = known->flows[known->source_partitions[i].flow].topic_id;
        }
    }
    for (uint32_t flow = 0; flow < table->flow_count; flow++) {
        bool ended = draft->flows[flow].once && table->flows[flow].once;
        if (!same[flow])
            draft->flows[flow].topic_id = topics[flow].id;
        for (int32_t i = 0; !ended && i < topics[flow].partition_count; i++) {
            if (find_source_partition(draft->source_partitions, draft->shard_count, flow, i) >= 0)
                continue;
            draft->source_partitions[draft->shard_count++] =
                (struct source_partition){.flow = flow, .partition = i};
            rebuild->repartitions = true;
        }
    }
    draft->key_shard_count =
        rebuild->checkpoint ? known->key_shard_count : definition_count_key_shards(draft);
    return true;
}

static bool find_extents(struct rebuild *rebuild, const struct definition *draft,
                         struct extent *extents, struct error *err)
{
    static const enum bound bounds[] = {BOUND_OLDEST, BOUND_STABLE, BOUND_TIME};
    size_t count = (size_t)draft->shard_count;
    struct partition_offset *found = arena_zeroed(&rebuild->arena, count, sizeof *found);
    for (size_t b = 0; b < ARRAY_COUNT(bounds); b++) {
        size_t asked = 0;
        for (size_t i = 0; i < count; i++) {
            const struct source *source =
                rebuild->handle->table->flows[draft->source_partitions[i].flow].source;
            if (source->kind != SOURCE_PATH)
                found[asked++] = (struct partition_offset){source->location,
                                                           draft->source_partitions[i].partition,
                                                           source->start.time_ms, ""};
        }
        if (!remote_query_bounds(rebuild->handle->session->broker, bounds[b], found, asked, err))
            return false;
        for (size_t i = 0, next = 0; i < count; i++)
            if (!draft->flows[draft->source_partitions[i].flow].files)
                *(b == 0   ? &extents[i].oldest
                  : b == 1 ? &extents[i].end
                           : &extents[i].at_start) = found[next++].offset;
    }
    return true;
}

/* Without the changelog, the group's offsets tell how far the feed has come. The note on an inbox's
 * is the shard's own; a source's is that of the slowest table that reads it. */
static bool find_lost_goal(struct rebuild *rebuild, const struct definition *draft, int32_t index,
                           struct error *err)
{
    struct rebuilt_shard *rebuilt = &rebuild->shards[index];
    struct repair_session *session = rebuild->handle->session;
    struct source_partition source_partition = draft->source_partitions[index];
    struct partition_offset committed[] = {
        {draft->flows[source_partition.flow].source, source_partition.partition, 0, ""},
        {topic_name(&rebuild->arena, session->options->name, draft->table, TOPIC_INBOX),
         rebuilt->live_index, 0, ""},
    };
    bool noted =
        rebuilt->live_index >= 0 && !rebuild->handle->inbox_lost && rebuild->handle->agreed;
    int64_t started_ms = clock_steady_ms();
    while (!session->broker->calls->query_committed(session->broker, committed, 1 + noted, err))
        if (!remote_should_retry(started_ms, err))
            return false;
    int64_t offset = noted && committed[1].note[0] ? strtoll(committed[1].note + 1, NULL, 16)
                     : draft->flows[source_partition.flow].once ? source_partition.end
                                                                : committed[0].offset;
    if (offset == NO_OFFSET && rebuild->handle->agreed && rebuilt->live_index >= 0)
        log_warning("table \"%s\": the group has no offset for topic \"%s\" partition %" PRId32
                    ", so what came after the checkpoint will be published again",
                    draft->table, committed[0].topic, source_partition.partition);
    rebuilt->goal = MAX(offset, rebuilt->start);
    return true;
}

static bool refuse_extent(const struct rebuild *rebuild, const struct definition *draft,
                          int32_t index, struct extent extent, struct error *err)
{
    struct source_partition source_partition = draft->source_partitions[index];
    error_set(err, ERROR_FATAL, "input_gap",
              "topic \"%s\" partition %" PRId32 " no longer has all that it needs",
              draft->flows[source_partition.flow].source, source_partition.partition);
    if (extent.oldest != NO_OFFSET)
        error_detail(err, "The broker has offsets %" PRId64 " to %" PRId64 ".", extent.oldest,
                     extent.end);
    return rebuild_refuse_gap(rebuild, err);
}

static int64_t start_offset(struct start start, struct extent extent)
{
    if (start.kind == START_EARLIEST)
        return 0;
    return start.kind == START_TIME && extent.at_start != NO_OFFSET ? extent.at_start : extent.end;
}

static const struct progress *live_progress(const struct rebuild *rebuild, int32_t index)
{
    const struct image *live = &rebuild->handle->live;
    int32_t old = rebuild->shards[index].live_index;
    return old >= 0 && old < live->shard_count && live->shards[old].progress.commit
               ? &live->shards[old].progress
               : NULL;
}

/* The marks say how far files were read. The offset counts rounds, and never goes back. */
static void place_files(struct rebuild *rebuild, const struct definition *draft, int32_t index,
                        bool saved)
{
    const struct progress *live = live_progress(rebuild, index);
    rebuild->shards[index].start = rebuild->shards[index].goal =
        MAX(live ? live->source_offset : 0,
            saved ? rebuild->seed.shards[index].progress.source_offset : 0);
    if (rebuild->reads && !rebuild->handle->live.definition && rebuild->handle->agreed)
        log_warning("table \"%s\": how far \"%s\" had been read is lost, so what came after the "
                    "checkpoint will be published again",
                    draft->table, draft->flows[draft->source_partitions[index].flow].source);
}

static bool place_shard(struct rebuild *rebuild, struct definition *draft, int32_t index, bool same,
                        struct extent extent, struct error *err)
{
    struct rebuilt_shard *rebuilt = &rebuild->shards[index];
    struct source_partition *source_partition = &draft->source_partitions[index];
    const struct flow *flow = &rebuild->handle->table->flows[source_partition->flow];
    const struct image *seed = &rebuild->seed;
    bool saved = rebuild->checkpoint && index < seed->definition->shard_count &&
                 seed->shards[index].progress.commit;
    bool restarts = !rebuild->checkpoint &&
                    (!same || (!rebuild->reads && flow->source->start.kind != START_EARLIEST));
    rebuilt->live_index =
        same ? find_source_partition(rebuild->live->source_partitions, rebuild->live->shard_count,
                                     rebuild->live_flows[source_partition->flow],
                                     source_partition->partition)
             : -1;
    if (draft->flows[source_partition->flow].files) {
        place_files(rebuild, draft, index, saved);
        return true;
    }
    if (restarts)
        source_partition->start = start_offset(flow->source->start, extent);
    if (flow->once && !draft->flows[source_partition->flow].once)
        source_partition->end = extent.end;
    rebuilt->start = saved                     ? seed->shards[index].progress.source_offset
                     : source_partition->start ? source_partition->start
                                               : extent.oldest;
    const struct progress *live = live_progress(rebuild, index);
    rebuilt->goal = !rebuild->reads ? rebuilt->start
                    : live          ? live->source_offset
                    : same          ? rebuilt->start
                                    : extent.end;
    if (rebuild->reads && !rebuild->handle->live.definition &&
        !find_lost_goal(rebuild, draft, index, err))
        return false;
    if (saved && rebuilt->goal < rebuilt->start) {
        error_set(err, ERROR_USAGE, "checkpoint_ahead", "the checkpoint is ahead of table \"%s\"",
                  draft->table);
        return error_hint(err, "Use `rollback --to` to go to it.");
    }
    bool ended = flow->once && rebuilt->start >= source_partition->end;
    bool expired = live && !saved && !restarts &&
                   live->source_offset - rebuilt->start < (int64_t)live->counts[COUNT_RECORDS];
    return (ended && !expired) ||
           (extent.oldest != NO_OFFSET && extent.oldest <= rebuilt->start &&
            rebuilt->goal <= extent.end && !expired) ||
           refuse_extent(rebuild, draft, index, extent, err);
}

bool rebuild_source_partition(struct rebuild *rebuild, struct definition *draft, struct error *err)
{
    const struct table *table = rebuild->handle->table;
    bool *same = arena_zeroed(&rebuild->arena, table->flow_count, sizeof *same);
    if (!list_source_partitions(rebuild, draft, same, err))
        return false;
    rebuild->shard_count = draft->shard_count;
    rebuild->shards =
        arena_zeroed(&rebuild->arena, (size_t)draft->shard_count, sizeof *rebuild->shards);
    struct extent *extents =
        arena_zeroed(&rebuild->arena, (size_t)draft->shard_count, sizeof *extents);
    if (!find_extents(rebuild, draft, extents, err))
        return false;
    for (int32_t i = 0; i < draft->shard_count; i++)
        if (!place_shard(rebuild, draft, i, same[draft->source_partitions[i].flow], extents[i],
                         err))
            return false;
    for (size_t i = 0; i < table->flow_count; i++)
        draft->flows[i].once = table->flows[i].once;
    return true;
}

static void stop_reading(struct rebuild *rebuild, int32_t index)
{
    struct broker *broker = rebuild->handle->session->broker;
    struct source_partition source_partition = rebuild->definition->source_partitions[index];
    if (rebuild->shards[index].watched)
        broker->calls->unwatch(broker, rebuild->table.flows[source_partition.flow].source->location,
                               source_partition.partition);
    rebuild->shards[index].watched = false;
}

/* Until the keys are decided, the rest of the poll is evidence. */
static bool take_record(struct rebuild *rebuild, int32_t index, const struct delivery *deliveries,
                        size_t count, struct error *err)
{
    uint32_t flow = rebuild->definition->source_partitions[index].flow;
    if (rebuild->definition->flows[flow].format[0] && rebuild->definition->route.key_count)
        return rebuild_take(rebuild, index, flow, NULL, &deliveries->record, 1, err);
    struct record *samples = memory_zeroed(count, sizeof *samples);
    size_t sampled = 0;
    for (size_t i = 0; i < count; i++)
        if (deliveries[i].kind == DELIVERY_RECORD &&
            strcmp(deliveries[i].record.source, deliveries->record.source) == 0)
            samples[sampled++] = deliveries[i].record;
    bool taken = rebuild_take(rebuild, index, flow, NULL, samples, sampled, err);
    free(samples);
    return taken;
}

static bool take_delivery(struct rebuild *rebuild, const struct delivery *deliveries, size_t count,
                          struct error *err)
{
    struct rebuilt_shard *rebuilt = deliveries->tag;
    int32_t index = (int32_t)(rebuilt - rebuild->shards);
    int64_t offset = deliveries->record.offset;
    if (!rebuilt->watched)
        return true;
    if (deliveries->kind == DELIVERY_GONE)
        return refuse_extent(rebuild, rebuild->definition, index,
                             (struct extent){.oldest = NO_OFFSET}, err);
    if (deliveries->kind == DELIVERY_RECORD && offset < rebuilt->goal) {
        if (!take_record(rebuild, index, deliveries, count, err))
            return false;
        rebuild->read_count++;
        offset++;
    }
    if (offset >= rebuilt->goal) {
        rebuilt->shard->progress.source_offset = rebuilt->goal;
        stop_reading(rebuild, index);
    }
    return true;
}

static const struct rebuilt_shard *find_reader(const struct rebuild *rebuild)
{
    for (int32_t i = 0; i < rebuild->shard_count; i++)
        if (rebuild->shards[i].watched)
            return &rebuild->shards[i];
    return NULL;
}

static bool drain(struct rebuild *rebuild, struct error *err)
{
    struct delivery *deliveries = memory_zeroed(REMOTE_POLL_RECORDS, sizeof *deliveries);
    int64_t heard_ms = clock_steady_ms();
    bool read = true;
    for (const struct rebuilt_shard *reader; read && (reader = find_reader(rebuild));) {
        size_t count = 0;
        read = remote_poll(rebuild->handle->session->broker, deliveries, &count, err);
        for (size_t i = 0; read && i < count; i++)
            read = take_delivery(rebuild, deliveries + i, count - i, err);
        read = read && rebuild_apply(rebuild, err);
        if (count)
            heard_ms = clock_steady_ms();
        else if (read && clock_steady_ms() - heard_ms > REMOTE_PATIENCE_MS)
            read = remote_stalled(
                rebuild->definition
                    ->flows[rebuild->definition->source_partitions[reader - rebuild->shards].flow]
                    .source,
                err);
    }
    free(deliveries);
    return read;
}

/* Offsets have gaps of their own, at transactions' markers. Only a count shows what compaction
 * took. */
static bool check_counts(const struct rebuild *rebuild, struct error *err)
{
    for (int32_t i = 0; i < rebuild->shard_count; i++) {
        const struct progress *live = live_progress(rebuild, i);
        uint64_t count = rebuild->shards[i].shard->progress.counts[COUNT_RECORDS];
        struct source_partition source_partition = rebuild->definition->source_partitions[i];
        if (!live || rebuild->definition->flows[source_partition.flow].files ||
            count >= live->counts[COUNT_RECORDS])
            continue;
        error_set(err, ERROR_FATAL, "input_gap",
                  "records of topic \"%s\" partition %" PRId32 " have expired or were compacted",
                  rebuild->definition->flows[source_partition.flow].source,
                  source_partition.partition);
        error_detail(err,
                     "The table has read %" PRIu64 " from it, and %" PRIu64 " of those are gone.",
                     live->counts[COUNT_RECORDS], live->counts[COUNT_RECORDS] - count);
        return rebuild_refuse_gap(rebuild, err);
    }
    return true;
}

bool rebuild_read_topics(struct rebuild *rebuild, struct error *err)
{
    bool read = true;
    for (int32_t i = 0; read && i < rebuild->shard_count; i++) {
        struct rebuilt_shard *rebuilt = &rebuild->shards[i];
        struct source_partition source_partition = rebuild->definition->source_partitions[i];
        if (rebuilt->start < rebuilt->goal)
            read = rebuilt->watched =
                remote_watch(rebuild->handle->session->broker,
                             rebuild->table.flows[source_partition.flow].source->location,
                             source_partition.partition, rebuilt->start, rebuilt, err);
    }
    read = read && drain(rebuild, err);
    for (int32_t i = 0; i < rebuild->shard_count; i++)
        stop_reading(rebuild, i);
    return read && check_counts(rebuild, err);
}
