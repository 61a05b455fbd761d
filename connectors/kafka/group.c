#include "connectors/kafka/group.h"

#include "base/clock.h"
#include "base/log.h"
#include "connectors/kafka/members.h"

#define LEAVE_TIMEOUT_MS 2000
#define CLOSE_TIMEOUT_MS 1000
#define JOINING_WAKE_MS 10

bool group_connect(struct group *group, struct error *err)
{
    if (group->client)
        return true;
    rd_kafka_conf_t *conf = client_configure(group->admin->cluster, CLIENT_MEMBER);
    rd_kafka_conf_set_events(conf, RD_KAFKA_EVENT_REBALANCE);
    group->client = client_start(CLIENT_MEMBER, conf, err);
    if (!group->client)
        return false;
    rd_kafka_poll_set_consumer(group->client);
    group->events = rd_kafka_queue_get_consumer(group->client);
    group->may_have_inherited = !settings_embedded(group->admin->cluster->settings);
    return true;
}

bool group_check(struct group *group, struct error *err)
{
    char reason[256];
    rd_kafka_resp_err_t code = group->client
                                   ? rd_kafka_fatal_error(group->client, reason, sizeof reason)
                                   : RD_KAFKA_RESP_ERR_NO_ERROR;
    if (!code)
        return true;
    client_fail(group->admin->cluster, code, "stay in the group", err);
    err->class = ERROR_FATAL;
    return false;
}

static bool subscribe(struct group *group, struct error *err)
{
    rd_kafka_resp_err_t code = group->subscription->cnt
                                   ? rd_kafka_subscribe(group->client, group->subscription)
                                   : rd_kafka_unsubscribe(group->client);
    return group_check(group, err) &&
           (!code || client_fail(group->admin->cluster, code, "join the group", err));
}

bool group_join(struct group *group, const char *const *topics, size_t count, struct error *err)
{
    if (!group_connect(group, err))
        return false;
    if (group->subscription)
        rd_kafka_topic_partition_list_destroy(group->subscription);
    group->subscription = rd_kafka_topic_partition_list_new((int)count);
    for (size_t i = 0; i < count; i++)
        if (!rd_kafka_topic_partition_list_find(group->subscription, topics[i],
                                                RD_KAFKA_PARTITION_UA))
            rd_kafka_topic_partition_list_add(group->subscription, topics[i],
                                              RD_KAFKA_PARTITION_UA);
    return subscribe(group, err);
}

/* Asking also wakes librdkafka's main thread, which otherwise looks at the group, and sends
 * heartbeats, only once a second. */
static bool has_member_id(struct group *group)
{
    char *id = rd_kafka_memberid(group->client);
    bool has = id && id[0];
    rd_kafka_mem_free(group->client, id);
    group->woken_ms = clock_steady_ms();
    return has;
}

static void answer_assignment(struct group *group)
{
    rd_kafka_topic_partition_list_t *nothing = rd_kafka_topic_partition_list_new(0);
    rd_kafka_assign(group->client, nothing);
    rd_kafka_topic_partition_list_destroy(nothing);
}

static void answer_revoke(struct group *group)
{
    if (group->revoke_unanswered)
        rd_kafka_assign(group->client, NULL);
    group->revoke_unanswered = false;
}

/* Waits briefly for an event, and answers it without telling the caller. */
static void serve_unseen(struct group *group)
{
    rd_kafka_event_t *event = rd_kafka_queue_poll(group->events, 2);
    if (rd_kafka_event_type(event) == RD_KAFKA_EVENT_REBALANCE) {
        if (rd_kafka_event_error(event) == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS)
            answer_assignment(group);
        else
            rd_kafka_assign(group->client, NULL);
    }
    rd_kafka_event_destroy(event);
}

/* A static member that merely closes stays in the group; one that unsubscribes leaves. */
static void leave(struct group *group)
{
    struct error ignored;
    int64_t deadline_ms = clock_steady_ms() + LEAVE_TIMEOUT_MS;
    /* librdkafka leaves only as it gives up an assignment, so a rebalance must end first. */
    bool rebalancing = !group->assigned && group->subscription && group->subscription->cnt;
    answer_revoke(group);
    while (rebalancing && time_left_ms(deadline_ms) && group_check(group, &ignored)) {
        rd_kafka_event_t *event = rd_kafka_queue_poll(group->events, JOINING_WAKE_MS);
        if (rd_kafka_event_type(event) == RD_KAFKA_EVENT_REBALANCE) {
            rebalancing = rd_kafka_event_error(event) != RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
            if (rebalancing)
                rd_kafka_assign(group->client, NULL);
            else
                answer_assignment(group);
        }
        rd_kafka_event_destroy(event);
        has_member_id(group);
    }
    rd_kafka_unsubscribe(group->client);
    while (has_member_id(group) && time_left_ms(deadline_ms) && group_check(group, &ignored))
        serve_unseen(group);
    group->assigned = false;
}

/* Counts the partitions of a topic that the members hold between them. */
static int32_t count_assigned(const rd_kafka_ConsumerGroupDescription_t *description,
                              const char *topic)
{
    int32_t count = 0;
    for (size_t i = 0; i < rd_kafka_ConsumerGroupDescription_member_count(description); i++) {
        const rd_kafka_topic_partition_list_t *held =
            rd_kafka_MemberAssignment_partitions(rd_kafka_MemberDescription_assignment(
                rd_kafka_ConsumerGroupDescription_member(description, i)));
        for (int j = 0; held && j < held->cnt; j++)
            count += strcmp(held->elems[j].topic, topic) == 0;
    }
    return count;
}

/* Whether a partition that we subscribe to has no owner. Without an answer, it may be so. */
static bool may_leave_partitions_out(struct group *group)
{
    struct admin *admin = group->admin;
    struct error ignored;
    size_t count = (size_t)group->subscription->cnt, found = 0;
    struct topic_info *topics = arena_zeroed(&group->assignment, count, sizeof *topics);
    for (size_t i = 0; i < count; i++)
        topics[i].name = group->subscription->elems[i].topic;
    if (!admin_describe(admin, topics, count, &ignored))
        return true;

    rd_kafka_event_t *reply = members_describe(admin, &ignored);
    const rd_kafka_ConsumerGroupDescription_t **groups =
        reply ? rd_kafka_DescribeConsumerGroups_result_groups(reply, &found) : NULL;
    bool left_out = found == 0;
    /* In any other state a rebalance is under way, and it takes our subscription into account. */
    if (!left_out &&
        rd_kafka_ConsumerGroupDescription_state(groups[0]) == RD_KAFKA_CONSUMER_GROUP_STATE_STABLE)
        for (size_t i = 0; i < count; i++)
            left_out |= count_assigned(groups[0], topics[i].name) < topics[i].partition_count;
    rd_kafka_event_destroy(reply);
    return left_out;
}

/* The broker hands a restarted static member its old assignment, even if it now subscribes to other
 * topics, or those have grown. */
static bool is_outdated(struct group *group, const rd_kafka_topic_partition_list_t *partitions)
{
    for (int i = 0; i < partitions->cnt; i++)
        if (!rd_kafka_topic_partition_list_find(group->subscription, partitions->elems[i].topic,
                                                RD_KAFKA_PARTITION_UA))
            return true;
    return may_leave_partitions_out(group);
}

static bool take_assignment(struct group *group, const rd_kafka_topic_partition_list_t *partitions,
                            struct group_event *event, struct error *err)
{
    arena_reset(&group->assignment);
    bool outdated = group->may_have_inherited && is_outdated(group, partitions);
    group->may_have_inherited = false;
    /* Taken before the answer, since until then the member cannot move to another generation. */
    rd_kafka_consumer_group_metadata_t *generation =
        outdated ? NULL : rd_kafka_consumer_group_metadata(group->client);
    answer_assignment(group);
    group->assigned = true;
    if (!generation) {
        log_debug("kafka: joining afresh, as the assignment does not match the subscription");
        leave(group);
        return subscribe(group, err);
    }
    if (group->generation)
        rd_kafka_consumer_group_metadata_destroy(group->generation);
    group->generation = generation;

    size_t count = (size_t)partitions->cnt;
    struct partition_offset *ours = arena_zeroed(&group->assignment, count, sizeof *ours);
    for (size_t i = 0; i < count; i++) {
        ours[i].topic = arena_text(&group->assignment, slice_of(partitions->elems[i].topic));
        ours[i].partition = partitions->elems[i].partition;
        ours[i].offset = NO_OFFSET;
    }
    *event = (struct group_event){GROUP_ASSIGNED, ours, count};
    return true;
}

static bool take_event(struct group *group, rd_kafka_event_t *raw, struct group_event *event,
                       struct error *err)
{
    rd_kafka_resp_err_t code = rd_kafka_event_error(raw);
    if (rd_kafka_event_type(raw) != RD_KAFKA_EVENT_REBALANCE) {
        log_debug("kafka: group: %s", rd_kafka_event_error_string(raw));
        /* A topic's trouble is its table's, and shows when the topic is described or read. */
        return client_may_pass(code) || code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED ||
               code == RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION ||
               client_fail(group->admin->cluster, code, "join the group", err);
    }
    if (code == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS)
        return take_assignment(group, rd_kafka_event_topic_partition_list(raw), event, err);

    group->revoke_unanswered = true;
    if (group->assigned)
        event->kind = GROUP_REVOKED;
    else
        answer_revoke(group);
    group->assigned = false;
    return true;
}

bool group_poll(struct group *group, int timeout_ms, struct group_event *event, struct error *err)
{
    *event = (struct group_event){.kind = GROUP_QUIET};
    if (!group->client) {
        clock_sleep_ms(timeout_ms);
        return true;
    }
    answer_revoke(group);
    int64_t deadline_ms = clock_steady_ms() + timeout_ms;
    int wake_ms = group->assigned ? settings_heartbeat_ms(group->admin->cluster->settings) / 2 + 1
                                  : JOINING_WAKE_MS;
    for (;;) {
        if (clock_steady_ms() - group->woken_ms >= wake_ms)
            has_member_id(group);
        int left_ms = time_left_ms(deadline_ms);
        rd_kafka_event_t *raw = rd_kafka_queue_poll(group->events, MIN(left_ms, wake_ms));
        bool idle = !raw;
        bool ok = idle || take_event(group, raw, event, err);
        rd_kafka_event_destroy(raw);
        if (!ok || !group_check(group, err))
            return false;
        if (event->kind != GROUP_QUIET || (idle && left_ms <= wake_ms))
            return true;
    }
}

void group_close(struct group *group)
{
    if (!group->client)
        return;
    leave(group);
    /* Closing waits for the broker to confirm the leave. */
    rd_kafka_error_t *error = rd_kafka_consumer_close_queue(group->client, group->events);
    int64_t deadline_ms = clock_steady_ms() + CLOSE_TIMEOUT_MS;
    while (!error && !rd_kafka_consumer_closed(group->client) && time_left_ms(deadline_ms))
        serve_unseen(group);
    rd_kafka_error_destroy(error);

    if (group->generation)
        rd_kafka_consumer_group_metadata_destroy(group->generation);
    if (group->subscription)
        rd_kafka_topic_partition_list_destroy(group->subscription);
    arena_free(&group->assignment);
    rd_kafka_queue_destroy(group->events);
    rd_kafka_destroy_flags(group->client, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
}
