/* extents.c: where each shard starts and, in a ONCE flow, ends.
 *
 * Both are looked up by the member that proposes the shards, and are part of the definition. So all
 * members have the same, and neither a crash nor a lost disk moves them. */
#include "processor/group/worker_internal.h"
#include "processor/language/wildcard.h"

static bool is_from_pattern(const struct worker *worker, const struct table *table)
{
    const struct pipeline *pipeline = worker->setup.pipeline;
    for (size_t i = 0; i < pipeline->table_count; i++)
        if (table == &pipeline->tables[i])
            return false;
    return true;
}

static bool needs_census(const struct worker *worker, const struct table *table)
{
    return table->flows->source->start.kind == START_LATEST && is_from_pattern(worker, table);
}

bool extents_can_find(const struct worker *worker, const struct table *table)
{
    return !needs_census(worker, table) ||
           control_has_census(worker->control, table->flows->source->name);
}

bool extents_take_census(struct worker *worker, struct error *err)
{
    const struct pipeline *pipeline = worker->setup.pipeline;
    for (size_t i = 0; i < pipeline->wildcard_count; i++) {
        const struct source *source = pipeline->wildcards[i].model.flows->source;
        if (source->start.kind != START_LATEST || control_has_census(worker->control, source->name))
            continue;
        const char **topics = arena_zeroed(&worker->scratch, worker->tables.count, sizeof *topics);
        size_t count = 0;
        for (size_t j = 0; j < worker->tables.count; j++)
            if (needs_census(worker, worker->tables.items[j]->table))
                topics[count++] = worker->tables.items[j]->table->flows->source->location;
        struct buffer message = {0};
        control_pack_census(&message, source->name, topics, count);
        if (!control_topic_append(worker, &message, err))
            return false;
    }
    return true;
}

bool extents_suit(const struct definition *definition, const struct table *table)
{
    for (size_t i = 0; i < definition->flow_count && i < table->flow_count; i++)
        if (definition->flows[i].once != table->flows[i].once)
            return false;
    return true;
}

/* Whatever comes into being after the first start is read from its beginning. */
static struct start start_of(const struct worker *worker, const struct table *table,
                             const struct source *source, bool first)
{
    bool newcomer = needs_census(worker, table) &&
                    !control_in_census(worker->control, source->name, source->location);
    return first && !newcomer ? source->start : (struct start){.kind = START_EARLIEST};
}

/* One flow's source partitions. */
struct extent_search {
    struct worker *worker;
    const char *topic;
    struct source_partition **source_partitions;
    size_t count;
};

static struct partition_offset *query(const struct extent_search *search, enum bound bound,
                                      int64_t time_ms, struct error *err)
{
    struct worker *worker = search->worker;
    struct partition_offset *found = arena_zeroed(&worker->scratch, search->count, sizeof *found);
    for (size_t i = 0; i < search->count; i++)
        found[i] = (struct partition_offset){search->topic, search->source_partitions[i]->partition,
                                             time_ms, ""};
    if (!CALL(worker, query_bounds, bound, found, search->count, err))
        return NULL;
    for (size_t i = 0; bound != BOUND_TIME && i < search->count; i++) {
        if (found[i].offset == NO_OFFSET) {
            error_set(err, ERROR_RETRY, "topic_unknown", "topic \"%s\" is not known to the broker",
                      search->topic);
            return NULL;
        }
    }
    return found;
}

/* The ends come first, so that a record that arrives between the two questions is not skipped. */
static bool find_extents(const struct extent_search *search, struct start start, bool first,
                         bool new_end, struct error *err)
{
    const struct partition_offset *ends = query(search, BOUND_STABLE, 0, err);
    const struct partition_offset *starts = ends;
    if (ends && start.kind != START_LATEST)
        starts =
            query(search, start.kind == START_TIME ? BOUND_TIME : BOUND_OLDEST, start.time_ms, err);
    if (!starts)
        return false;
    for (size_t i = 0; i < search->count; i++) {
        struct source_partition *source_partition = search->source_partitions[i];
        if (first || (new_end && source_partition->start == 0))
            source_partition->start =
                starts[i].offset == NO_OFFSET ? ends[i].offset : starts[i].offset;
        if (new_end)
            source_partition->end = ends[i].offset;
    }
    return true;
}

bool extents_find(struct worker *worker, const struct table *table, struct definition *draft,
                  struct error *err)
{
    bool first = draft->revision == 1;
    for (uint32_t i = 0; i < draft->flow_count; i++) {
        const struct flow *flow = &table->flows[i];
        struct start start = start_of(worker, table, flow->source, first);
        bool new_end = flow->once && !draft->flows[i].once;
        draft->flows[i].once = flow->once;
        if (flow_reads_files(flow) || (start.kind == START_EARLIEST && !new_end))
            continue;
        struct extent_search search = {.worker = worker, .topic = flow->source->location};
        search.source_partitions = arena_zeroed(&worker->scratch, (size_t)draft->shard_count,
                                                sizeof(struct source_partition *));
        for (int32_t shard = 0; shard < draft->shard_count; shard++)
            if (draft->source_partitions[shard].flow == i)
                search.source_partitions[search.count++] = &draft->source_partitions[shard];
        if (!find_extents(&search, start, first, new_end, err))
            return false;
    }
    return true;
}
