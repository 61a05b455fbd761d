#include "processor/group/streams.h"

#include <stdlib.h>

static void mark_changed(struct stream *stream)
{
    if (!stream->changed)
        LIST_PUSH(stream->all->changed, stream);
    stream->changed = true;
}

void reader_join(struct stream_reader *reader, struct streams *streams, const char *topic,
                 int32_t partition)
{
    char *name = memory_format("%s:%d", topic, partition);
    struct map_item *item = map_place(&streams->by_name, slice_of(name));
    free(name);
    if (!item->value) {
        struct stream *stream = memory_alloc(sizeof *stream);
        *stream = (struct stream){memory_copy_text(topic), partition, .all = streams};
        item->value = stream;
    }
    reader->stream = item->value;
    LIST_PUSH(reader->stream->readers, reader);
}

void reader_leave(struct stream_reader *reader)
{
    struct stream *stream = reader->stream;
    if (!stream)
        return;
    reader_pause(reader);
    size_t i = 0;
    while (stream->readers.items[i] != reader)
        i++;
    stream->readers.items[i] = stream->readers.items[--stream->readers.count];
    reader->stream = NULL;
}

void reader_start(struct stream_reader *reader)
{
    if (!reader->started)
        mark_changed(reader->stream);
    reader->started = true;
}

void reader_pause(struct stream_reader *reader)
{
    if (reader->started)
        mark_changed(reader->stream);
    reader->started = reader->attached = false;
}

static bool sync_stream(struct stream *stream, struct error *err)
{
    struct broker *broker = stream->all->broker;
    int64_t lowest = INT64_MAX;
    bool newcomer = false;
    for (size_t i = 0; i < stream->readers.count; i++) {
        const struct stream_reader *reader = stream->readers.items[i];
        if (reader->started)
            lowest = MIN(lowest, *reader->offset);
        newcomer |= reader->started && !reader->attached;
    }
    /* What only a paused reader wanted is not read for nothing. */
    if (stream->watched && (newcomer || lowest > stream->next)) {
        broker->calls->unwatch(broker, stream->topic, stream->partition);
        stream->watched = false;
    }
    if (!stream->watched && lowest != INT64_MAX) {
        if (!broker->calls->watch(broker, stream->topic, stream->partition, lowest, stream, err))
            return false;
        stream->watched = true;
        stream->next = lowest;
    }
    for (size_t i = 0; i < stream->readers.count; i++)
        stream->readers.items[i]->attached = stream->readers.items[i]->started;
    return true;
}

bool streams_sync(struct streams *streams, struct error *err)
{
    for (; streams->changed.count; streams->changed.count--) {
        struct stream *stream = streams->changed.items[streams->changed.count - 1];
        if (!sync_stream(stream, err))
            return false;
        stream->changed = false;
    }
    return true;
}

bool streams_deliver(const struct delivery *deliveries, size_t count, struct error *err)
{
    for (size_t i = 0; i < count; i++) {
        const struct delivery *delivery = &deliveries[i];
        struct stream *stream = delivery->tag;
        bool record = delivery->kind == DELIVERY_RECORD;
        for (size_t j = 0; j < stream->readers.count; j++) {
            struct stream_reader *reader = stream->readers.items[j];
            if (!reader->attached || (record && delivery->record.offset < *reader->offset))
                continue;
            if (delivery->kind == DELIVERY_GONE && *reader->offset > stream->next) {
                /* What is gone is what another reader wanted. */
                reader_pause(reader);
                reader_start(reader);
            } else if (!reader->take(reader, delivery, count - i, err)) {
                return false;
            }
        }
        if (record)
            stream->next = delivery->record.offset + 1;
        else if (delivery->kind == DELIVERY_END)
            stream->next = MAX(stream->next, delivery->record.offset);
    }
    return true;
}

void streams_free(struct streams *streams)
{
    size_t cursor = 0;
    for (const struct map_item *item; (item = map_next(&streams->by_name, &cursor));) {
        struct stream *stream = item->value;
        free((char *)stream->topic);
        free(stream->readers.items);
        free(stream);
    }
    map_free(&streams->by_name);
    free(streams->changed.items);
}
