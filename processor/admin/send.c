#include "processor/admin/send.h"

#include "connectors/remote.h"
#include "processor/plan/topics.h"

bool send_control(struct view *view, const struct request *requests, size_t count,
                  struct error *err)
{
    struct broker *broker = view->broker;
    if (!broker)
        return requests_add(view->state_folder, requests, count, err);
    const char *topic = topic_name(&view->arena, view->name, NULL, TOPIC_CONTROL);
    struct message message = {.producer_topic =
                                  broker->calls->open_producer_topic(broker, topic, TOPIC_CONTROL)};
    for (size_t i = 0; i < count; i++) {
        message.value = requests[i].message;
        if (!remote_append(broker, &message, err))
            return false;
    }
    return true;
}
