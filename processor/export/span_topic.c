/* span_topic.c: a feed's topic, read_committed and partition by partition.
 *
 * The place has a token of the `topic`'s id, and for each `partition-N` the next offset. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "connectors/remote.h"
#include "processor/export/span.h"

static int64_t *offset_in(struct export_place *place, int32_t partition)
{
    char name[32];
    snprintf(name, sizeof name, "partition-%" PRId32, partition);
    return place_number(place, name);
}

/* For the caller to free. */
static struct partition_offset *query(const struct span *span, enum bound bound, struct error *err)
{
    size_t count = (size_t)span->feed.partition_count;
    struct partition_offset *bounds = memory_zeroed(count, sizeof *bounds);
    for (size_t i = 0; i < count; i++)
        bounds[i] = (struct partition_offset){span->feed.location, .partition = (int32_t)i};
    if (remote_query_bounds(span->feed.broker, bound, bounds, count, err))
        return bounds;
    free(bounds);
    return NULL;
}

bool span_topic_list(struct span *span, struct error *err)
{
    struct partition_offset *ends = query(span, BOUND_STABLE, err);
    if (!ends)
        return false;
    span->is_empty = true;
    for (int32_t i = 0; i < span->feed.partition_count; i++) {
        LIST_PUSH(span->stops, ends[i].offset);
        span->is_empty &= ends[i].offset == *offset_in(&span->start, i);
    }
    free(ends);
    return true;
}

static bool check_partition(struct span *span, int32_t partition, int64_t oldest, struct error *err)
{
    const char *topic = span->feed.location;
    int64_t *next = offset_in(&span->start, partition);
    if (*next > span->stops.items[partition]) {
        span_refuse_foreign(topic, err);
        return error_detail(
            err, "Partition %" PRId32 " is missing, or ends before the export does.", partition);
    }
    if (*next >= oldest)
        return true;
    span_refuse_gap(topic, err);
    error_detail(
        err, "Partition %" PRId32 " is needed from offset %" PRId64 ", and begins at %" PRId64 ".",
        partition, *next, oldest);
    if (span->feed.allows_gap)
        log_warning("going on though \"%s\" lacks records. %s", topic, err->detail);
    *next = oldest;
    span->stops.items[partition] = MAX(span->stops.items[partition], oldest);
    return span->feed.allows_gap;
}

bool span_topic_check(struct span *span, struct error *err)
{
    struct topic_info info = {.name = span->feed.location};
    if (!remote_describe(span->feed.broker, &info, 1, err))
        return false;
    int64_t *known = place_number(&span->start, "topic");
    int64_t token = info.id[0] ? place_token(slice_of(info.id)) : *known;
    if (*known && *known != token) {
        span_refuse_foreign(info.name, err);
        return error_detail(err, "The topic has another id.");
    }
    *known = token;
    struct partition_offset *oldest = query(span, BOUND_OLDEST, err);
    bool whole = oldest;
    for (int32_t i = 0; whole && i < span->feed.partition_count; i++)
        whole = check_partition(span, i, oldest[i].offset, err);
    free(oldest);
    return whole;
}

struct partition_reading {
    struct span_visitor visitor;
    int64_t *next;
    int64_t end;
};

static bool visit(void *context, const struct record *record, struct error *err)
{
    const struct partition_reading *reading = context;
    const struct span_visitor *visitor = &reading->visitor;
    if (record->offset >= reading->end)
        return true;
    *reading->next = record->offset + 1;
    if (visitor->record(visitor->context, record->value, err))
        return !visitor->pause || visitor->pause(visitor->context, err);
    return err->class == ERROR_RECORD &&
           error_locate(err, "topic \"%s\" partition %" PRId32 " offset %" PRId64, record->source,
                        record->partition, record->offset);
}

bool span_topic_read(struct span *span, struct span_visitor visitor, struct error *err)
{
    for (int32_t i = 0; i < span->feed.partition_count; i++) {
        struct partition_reading reading = {visitor, offset_in(&span->place, i),
                                            span->stops.items[i]};
        struct partition_offset first = {span->feed.location, i, .offset = *reading.next};
        if (!remote_read_range(span->feed.broker, first, reading.end, visit, &reading, err))
            return false;
        *reading.next = reading.end;
    }
    return true;
}
