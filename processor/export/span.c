#include "processor/export/span.h"

#include <stdlib.h>

static bool list(struct span *span, const struct export_place *start, struct error *err)
{
    place_assign(&span->start, start);
    return (span->feed.broker ? span_topic_list : span_folder_list)(span, err);
}

bool span_find(struct span *span, const struct export_place *start, struct error *err)
{
    return list(span, start, err) &&
           (span->feed.broker ? span_topic_check : span_folder_check)(span, err);
}

bool span_has_news(struct span_feed feed, struct export_place *start, bool *has, struct error *err)
{
    struct span span = {.feed = feed};
    span.feed.commit = INT64_MAX;
    bool listed = list(&span, start, err);
    *has = !span.is_empty;
    span_free(&span);
    return listed;
}

bool span_read(struct span *span, struct span_visitor visitor, struct error *err)
{
    place_assign(&span->place, &span->start);
    return (span->feed.broker ? span_topic_read : span_folder_read)(span, visitor, err);
}

void span_free(struct span *span)
{
    place_free(&span->start);
    place_free(&span->place);
    free(span->stops.items);
}

bool span_refuse_gap(const char *location, struct error *err)
{
    error_set(err, ERROR_FATAL, "feed_gap", "the feed \"%s\" lacks records that were not exported",
              location);
    return error_hint(err, "Restore them, or go on without them with --allow-gap. For a whole "
                           "table, use `tideline resend`, and export with --allow-gap to a new "
                           "folder.");
}

bool span_refuse_foreign(const char *location, struct error *err)
{
    error_set(err, ERROR_FATAL, "export_foreign",
              "the feed \"%s\" is not the one that was exported to this folder", location);
    return error_hint(err, "Check the table and --state or --name, or export to a new folder.");
}
