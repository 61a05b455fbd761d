#include "connectors/kafka/members.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/text.h"

#define ACTION "describe the group"

/* Returns the broker's reply if it is the group's coordinator, and otherwise NULL. */
static rd_kafka_event_t *describe_at(struct admin *admin, int32_t broker, int timeout_ms,
                                     struct error *err)
{
    char reason[128];
    size_t count = 0;
    struct admin_request request =
        admin_begin(admin, RD_KAFKA_ADMIN_OP_DESCRIBECONSUMERGROUPS, timeout_ms);
    rd_kafka_AdminOptions_set_broker(request.options, broker, reason, sizeof reason);
    rd_kafka_DescribeConsumerGroups(admin->client, &admin->cluster->member.group, 1,
                                    request.options, request.replies);
    rd_kafka_event_t *reply = admin_finish(admin, &request, ACTION, err);
    if (!reply)
        return NULL;
    const rd_kafka_ConsumerGroupDescription_t **groups =
        rd_kafka_DescribeConsumerGroups_result_groups(reply, &count);
    rd_kafka_resp_err_t code =
        count ? rd_kafka_error_code(rd_kafka_ConsumerGroupDescription_error(groups[0]))
              : RD_KAFKA_RESP_ERR_NOT_COORDINATOR;
    if (!code || code == RD_KAFKA_RESP_ERR_GROUP_ID_NOT_FOUND)
        return reply;
    rd_kafka_event_destroy(reply);
    client_fail(admin->cluster, code, ACTION, err);
    return NULL;
}

/* Asks each broker in turn. Left to find the coordinator itself, librdkafka aborts the process if
 * it finds it just after the request has timed out. */
rd_kafka_event_t *members_describe(struct admin *admin, struct error *err)
{
    const struct rd_kafka_metadata *metadata;
    int64_t deadline_ms = clock_steady_ms() + CALL_TIMEOUT_MS;
    rd_kafka_resp_err_t code =
        rd_kafka_metadata(admin->client, 0, NULL, &metadata, CALL_TIMEOUT_MS);
    client_fail(admin->cluster, code ? code : RD_KAFKA_RESP_ERR__TIMED_OUT, ACTION, err);
    if (code)
        return NULL;
    rd_kafka_event_t *reply = NULL;
    for (int i = 0; i < metadata->broker_cnt && !reply && err->class == ERROR_RETRY; i++) {
        /* A broker that is away must leave time for the others. */
        int share_ms = time_left_ms(deadline_ms) / MIN(metadata->broker_cnt - i, 2);
        if (share_ms)
            reply = describe_at(admin, metadata->brokers[i].id, share_ms, err);
    }
    rd_kafka_metadata_destroy(metadata);
    return reply;
}

/* Whether two members' names differ at most in the thread number that ends them. */
static bool same_identity(const char *name, const char *our_name)
{
    struct slice stem = {our_name, (size_t)(strrchr(our_name, '-') + 1 - our_name)};
    uint64_t thread;
    return slice_starts_with(slice_of(name), stem) &&
           text_to_unsigned(slice_of(name + stem.size), &thread);
}

static const char *name_of(const rd_kafka_MemberDescription_t *member)
{
    const char *instance = rd_kafka_MemberDescription_group_instance_id(member);
    const char *name = instance ? instance : rd_kafka_MemberDescription_client_id(member);
    return name ? name : "";
}

static struct group_member make_member(const rd_kafka_MemberDescription_t *member,
                                       const char *our_name, struct arena *arena)
{
    const char *instance = rd_kafka_MemberDescription_group_instance_id(member);
    const char *host = rd_kafka_MemberDescription_host(member);
    return (struct group_member){
        .name = arena_text(arena, slice_of(name_of(member))),
        .host = arena_text(arena, slice_of(host ? host + (host[0] == '/') : "")),
        .ours = instance && same_identity(instance, our_name),
    };
}

static int compare_members(const void *a, const void *b)
{
    return strcmp(((const struct group_member *)a)->name, ((const struct group_member *)b)->name);
}

bool members_list(struct admin *admin, struct arena *arena, struct group_member **members,
                  size_t *count, struct error *err)
{
    rd_kafka_event_t *reply = members_describe(admin, err);
    if (!reply)
        return false;
    const rd_kafka_ConsumerGroupDescription_t *group =
        rd_kafka_DescribeConsumerGroups_result_groups(reply, count)[0];
    char *our_name = settings_member_name(admin->cluster->settings, &admin->cluster->member);
    *count = rd_kafka_ConsumerGroupDescription_member_count(group);
    *members = arena_zeroed(arena, *count, sizeof **members);
    for (size_t i = 0; i < *count; i++)
        (*members)[i] =
            make_member(rd_kafka_ConsumerGroupDescription_member(group, i), our_name, arena);
    qsort(*members, *count, sizeof **members, compare_members);
    free(our_name);
    rd_kafka_event_destroy(reply);
    return true;
}

const char *members_process_name(const char *name, struct arena *arena)
{
    const char *dash = strrchr(name, '-');
    uint64_t thread;
    bool numbered = dash && text_to_unsigned(slice_of(dash + 1), &thread);
    return arena_text(arena, (struct slice){name, numbered ? (size_t)(dash - name) : strlen(name)});
}

static const rd_kafka_topic_partition_list_t *held_by(const rd_kafka_MemberDescription_t *member)
{
    static const rd_kafka_topic_partition_list_t nothing;
    const rd_kafka_topic_partition_list_t *held =
        rd_kafka_MemberAssignment_partitions(rd_kafka_MemberDescription_assignment(member));
    return held ? held : &nothing;
}

bool members_list_owners(struct admin *admin, struct arena *arena, struct partition_owner **owners,
                         size_t *count, struct error *err)
{
    rd_kafka_event_t *reply = members_describe(admin, err);
    if (!reply)
        return false;
    const rd_kafka_ConsumerGroupDescription_t *group =
        rd_kafka_DescribeConsumerGroups_result_groups(reply, count)[0];
    size_t member_count = rd_kafka_ConsumerGroupDescription_member_count(group);
    *count = 0;
    for (size_t i = 0; i < member_count; i++)
        *count += (size_t)held_by(rd_kafka_ConsumerGroupDescription_member(group, i))->cnt;
    struct partition_owner *next = *owners = arena_zeroed(arena, *count, sizeof **owners);
    for (size_t i = 0; i < member_count; i++) {
        const rd_kafka_MemberDescription_t *member =
            rd_kafka_ConsumerGroupDescription_member(group, i);
        const rd_kafka_topic_partition_list_t *held = held_by(member);
        const char *process = members_process_name(name_of(member), arena);
        for (int j = 0; j < held->cnt; j++)
            *next++ = (struct partition_owner){arena_text(arena, slice_of(held->elems[j].topic)),
                                               held->elems[j].partition, process};
    }
    rd_kafka_event_destroy(reply);
    return true;
}
