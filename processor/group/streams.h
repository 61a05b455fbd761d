/* streams.h: shares each watched partition among those who read it.
 *
 * Two tables can read one topic from different offsets, and a client has one position in it. So the
 * partition is watched from the lowest, and each reader passes over what it already has.
 *
 * Changes take effect at streams_sync, between polls. A reader that is started meanwhile gets
 * nothing until then, so it can never see a record beyond a gap. */
#pragma once

#include "base/map.h"
#include "connectors/broker.h"

struct stream_reader;

/* Takes `deliveries[0]`. The rest are what follows it in the same poll, of any partition. Failure
 * must end the process, since the rest of the poll is then dropped. */
typedef bool reader_take(struct stream_reader *reader, const struct delivery *deliveries,
                         size_t count, struct error *err);

struct stream {
    const char *topic;
    int32_t partition;
    LIST(struct stream_reader *) readers;
    int64_t next; /* While watched: the offset after the last delivery. */
    bool watched, changed;
    struct streams *all;
};

struct stream_reader {
    /* The caller's. Zero the rest. */
    reader_take *take;
    void *owner;
    const int64_t *offset; /* The next that it wants. */

    struct stream *stream;
    bool started, attached;
};

/* Set `broker`, and zero the rest. */
struct streams {
    struct broker *broker;
    struct map by_name;
    LIST(struct stream *) changed;
};

/* A reader is paused at first. Join and leave only between polls. Leaving twice is harmless. */
void reader_join(struct stream_reader *reader, struct streams *streams, const char *topic,
                 int32_t partition);
void reader_leave(struct stream_reader *reader);

void reader_start(struct stream_reader *reader);
void reader_pause(struct stream_reader *reader);

bool streams_sync(struct streams *streams, struct error *err);
bool streams_deliver(const struct delivery *deliveries, size_t count, struct error *err);

/* All readers must have left. */
void streams_free(struct streams *streams);
