#include "processor/query/lag.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/map.h"
#include "connectors/remote.h"

/* A ONCE flow's end is in its definition, and its topic may be gone. Files have no end. */
#define NO_SOURCE SIZE_MAX

/* Several tables may read one partition, and a request may name it only once. */
struct lag_sources {
    LIST(struct partition_offset) ends;
    struct partition_offset *committed;
    struct map numbers; /* "topic:partition" to size_t. */
    LIST(size_t) of_shards;
};

static void add_source(struct lag_sources *sources, struct arena *arena, const char *topic,
                       int32_t partition)
{
    const char *name = arena_format(arena, "%s:%d", topic, partition);
    struct map_item *item = map_place(&sources->numbers, slice_of(name));
    if (!item->value) {
        size_t *number = arena_alloc(arena, sizeof *number);
        *number = sources->ends.count;
        item->value = number;
        LIST_PUSH(sources->ends, (struct partition_offset){
                                     .topic = topic, .partition = partition, .offset = NO_OFFSET});
    }
    LIST_PUSH(sources->of_shards, *(const size_t *)item->value);
}

static void list_sources(struct lag_sources *sources, struct view *view)
{
    for (size_t i = 0; i < view->tables.count; i++) {
        const struct definition *definition = view->tables.items[i].definition;
        for (int32_t shard = 0; definition && shard < definition->shard_count; shard++) {
            struct source_partition source_partition = definition->source_partitions[shard];
            if (definition->flows[source_partition.flow].once ||
                definition->flows[source_partition.flow].files)
                LIST_PUSH(sources->of_shards, NO_SOURCE);
            else
                add_source(sources, &view->arena, definition->flows[source_partition.flow].source,
                           source_partition.partition);
        }
    }
    sources->committed =
        arena_zeroed(&view->arena, sources->ends.count, sizeof *sources->committed);
    for (size_t i = 0; i < sources->ends.count; i++)
        sources->committed[i] = sources->ends.items[i];
}

/* A dead member's open transaction withholds the offsets. The shards' own then stand in. */
static bool query_committed(struct broker *broker, struct lag_sources *sources, struct error *err)
{
    size_t count = sources->ends.count;
    int64_t started_ms = clock_steady_ms();
    while (count && !broker->calls->query_committed(broker, sources->committed, count, err)) {
        if (!remote_should_retry(started_ms, err))
            return false;
        if (clock_steady_ms() - started_ms > REMOTE_TRANSACTION_WAIT_MS) {
            for (size_t i = 0; i < count; i++)
                sources->committed[i].offset = NO_OFFSET;
            break;
        }
    }
    return true;
}

static struct shard_lag lag_of(const struct shard_view *shard, int64_t end, int64_t committed)
{
    /* The group has one offset for a partition, which another table may have moved on. */
    if (committed == NO_OFFSET || shard->progress.stop)
        committed = MAX(shard->progress.source_offset, 0);
    return (struct shard_lag){end, end == NO_OFFSET ? NO_OFFSET : MAX(end - committed, 0)};
}

static struct shard_lag lag_of_once(const struct view *view, const struct shard_view *shard,
                                    struct source_partition source_partition)
{
    if (!shard->present && !view->broker)
        return (struct shard_lag){source_partition.end, NO_OFFSET};
    return lag_of(shard, source_partition.end,
                  MAX(shard->progress.source_offset, source_partition.start));
}

bool lag_measure(struct view *view, struct shard_lag **lags, struct error *err)
{
    struct lag_sources sources = {0};
    list_sources(&sources, view);
    bool measured =
        !view->broker || (query_committed(view->broker, &sources, err) &&
                          remote_query_bounds(view->broker, BOUND_NEWEST, sources.ends.items,
                                              sources.ends.count, err));
    *lags = arena_zeroed(&view->arena, sources.of_shards.count, sizeof **lags);
    size_t done = 0;
    for (size_t i = 0; done < sources.of_shards.count; i++) {
        const struct table_view *table = &view->tables.items[i];
        for (int32_t shard = 0; table->definition && shard < table->definition->shard_count;
             shard++) {
            size_t number = sources.of_shards.items[done];
            struct source_partition source_partition = table->definition->source_partitions[shard];
            (*lags)[done++] = table->definition->flows[source_partition.flow].files
                                  ? (struct shard_lag){NO_OFFSET, NO_OFFSET}
                              : number == NO_SOURCE
                                  ? lag_of_once(view, &table->shards[shard], source_partition)
                                  : lag_of(&table->shards[shard], sources.ends.items[number].offset,
                                           sources.committed[number].offset);
        }
    }
    free(sources.ends.items);
    free(sources.of_shards.items);
    map_free(&sources.numbers);
    return measured;
}
