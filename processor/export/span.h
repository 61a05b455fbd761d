/* span.h: the committed records of a feed from an export's place to an end that is fixed when the
 * span is found, so that each reading gives the same. */
#pragma once

#include "connectors/broker.h"
#include "processor/export/place.h"

struct span_feed {
    const char *location;  /* A folder, or a topic. */
    struct broker *broker; /* NULL for a folder. */
    bool allows_gap;
    int32_t partition_count;
    /* Of a folder: the table's last commit, and the feed records that it has written by then. */
    int64_t commit, record_count;
};

/* A call that returns false ends the reading, and has set `err`. */
struct span_visitor {
    bool (*record)(void *context, struct slice value, struct error *err);
    /* May be NULL. The span's place is just past the records so far. */
    bool (*pause)(void *context, struct error *err);
    void *context;
};

/* Zeroed but for its feed, it is ready. */
struct span {
    struct span_feed feed;
    struct export_place start, place;
    /* A folder's commits that have files; or by partition, a topic's ends. */
    LIST(int64_t) stops;
    bool is_empty;
};

/* Fails with feed_gap if records are missing, and with export_foreign if the place is not of this
 * feed. */
bool span_find(struct span *span, const struct export_place *start, struct error *err);
bool span_read(struct span *span, struct span_visitor visitor, struct error *err);
void span_free(struct span *span);

/* Whether a span from this place might have records now, whatever the feed's commit. It is cheap.
 */
bool span_has_news(struct span_feed feed, struct export_place *start, bool *has, struct error *err);

/* The two errors, for the caller to add a detail. Each returns false. */
bool span_refuse_gap(const char *location, struct error *err);
bool span_refuse_foreign(const char *location, struct error *err);

/* span_folder.c and span_topic.c. The first of each sets `stops` and `is_empty`. */
bool span_folder_list(struct span *span, struct error *err);
bool span_folder_check(struct span *span, struct error *err);
bool span_folder_read(struct span *span, struct span_visitor visitor, struct error *err);
bool span_topic_list(struct span *span, struct error *err);
bool span_topic_check(struct span *span, struct error *err);
bool span_topic_read(struct span *span, struct span_visitor visitor, struct error *err);
