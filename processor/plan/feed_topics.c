#include "processor/plan/feed_topics.h"

bool feed_topic_is_kept(const struct defined_feed *known, const struct topic_info *topic)
{
    /* A topic that we may not describe is refused when it is prepared or written. */
    if (!known || known->removed || topic->forbidden)
        return true;
    return topic->partition_count > 0 &&
           (!known->topic_id[0] || strcmp(known->topic_id, topic->id) == 0);
}

bool feed_topic_check(const struct feed *feed, const struct defined_feed *known,
                      const struct topic_info *topic, struct error *err)
{
    if (feed_topic_is_kept(known, topic))
        return true;
    error_set(err, ERROR_TABLE, "feed_lost", "the feed topic \"%s\" was deleted%s", topic->name,
              topic->partition_count ? " and recreated" : "");
    error_detail(err, "It would get updates and deletes of rows that it never had.");
    return error_hint(err,
                      "Stop the group, fill the topic again with\n"
                      "`tideline resend PIPELINE%s%s --execute`, and start the group.",
                      feed->name ? " --feed " : "", feed->name ? feed->name : "");
}
