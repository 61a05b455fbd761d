#include "connectors/kafka/admin.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/map.h"
#include "base/text.h"

#define TRIM_TIMEOUT_MS 2000
#define RETRY_PAUSE_MS 20

/* librdkafka answers every request by its timeout. This only guards against a hang. */
#define REPLY_SLACK_MS 1000

bool admin_open(struct admin *admin, struct cluster *cluster, struct error *err)
{
    *admin = (struct admin){.cluster = cluster};
    admin->client = client_start(CLIENT_ADMIN, client_configure(cluster, CLIENT_ADMIN), err);
    if (!admin->client)
        return false;
    admin->trim_replies = rd_kafka_queue_new(admin->client);
    return client_reach(cluster, admin->client, err);
}

struct admin_request admin_begin(struct admin *admin, rd_kafka_admin_op_t operation, int timeout_ms)
{
    char reason[128];
    struct admin_request request = {rd_kafka_AdminOptions_new(admin->client, operation),
                                    rd_kafka_queue_new(admin->client), timeout_ms};
    rd_kafka_AdminOptions_set_request_timeout(request.options, timeout_ms, reason, sizeof reason);
    /* Refused, harmlessly, for a request that changes nothing. */
    rd_kafka_AdminOptions_set_operation_timeout(request.options, timeout_ms, reason, sizeof reason);
    /* The embedded cluster names no controller, which is where requests go otherwise. */
    if (settings_embedded(admin->cluster->settings))
        rd_kafka_AdminOptions_set_broker(request.options, 1, reason, sizeof reason);
    return request;
}

rd_kafka_event_t *admin_finish(struct admin *admin, struct admin_request *request,
                               const char *action, struct error *err)
{
    rd_kafka_event_t *reply =
        rd_kafka_queue_poll(request->replies, request->timeout_ms + REPLY_SLACK_MS);
    rd_kafka_AdminOptions_destroy(request->options);
    rd_kafka_queue_destroy(request->replies);
    rd_kafka_resp_err_t code = reply ? rd_kafka_event_error(reply) : RD_KAFKA_RESP_ERR__TIMED_OUT;
    admin->unanswered = code == RD_KAFKA_RESP_ERR__TIMED_OUT;
    if (!code)
        return reply;
    rd_kafka_event_destroy(reply);
    client_fail(admin->cluster, code, action, err);
    return NULL;
}

/* While a request waits for a broker that is down, librdkafka reconnects without any backoff, which
 * takes a whole core. A request for metadata does back off, so it alone waits out an outage. */
static bool await_any_broker(struct admin *admin, const char *action, struct error *err)
{
    rd_kafka_resp_err_t code = client_await_broker(admin->client, CALL_TIMEOUT_MS);
    if (code)
        return client_fail(admin->cluster, code, action, err);
    admin->unanswered = false;
    return true;
}

/* The reply describes the topics in the order of `names`, which must be distinct. */
static rd_kafka_event_t *request_descriptions(struct admin *admin, const char **names, size_t count,
                                              bool with_rights, struct error *err)
{
    if (admin->unanswered && !await_any_broker(admin, "describe topics", err))
        return NULL;
    struct admin_request request =
        admin_begin(admin, RD_KAFKA_ADMIN_OP_DESCRIBETOPICS, CALL_TIMEOUT_MS);
    rd_kafka_error_destroy(
        rd_kafka_AdminOptions_set_include_authorized_operations(request.options, with_rights));
    rd_kafka_TopicCollection_t *topics = rd_kafka_TopicCollection_of_topic_names(names, count);
    rd_kafka_DescribeTopics(admin->client, topics, request.options, request.replies);
    rd_kafka_TopicCollection_destroy(topics);
    return admin_finish(admin, &request, "describe topics", err);
}

static bool means_missing(rd_kafka_resp_err_t code)
{
    return code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART ||
           code == RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION;
}

static bool read_description(struct admin *admin, const rd_kafka_TopicDescription_t *description,
                             struct topic_info *topic, struct error *err)
{
    rd_kafka_resp_err_t code = rd_kafka_error_code(rd_kafka_TopicDescription_error(description));
    topic->forbidden = code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED;
    if (code)
        return topic->forbidden || means_missing(code) ||
               client_fail(admin->cluster, code, "describe topics", err);

    size_t partition_count;
    rd_kafka_TopicDescription_partitions(description, &partition_count);
    topic->partition_count = (int32_t)partition_count;
    const rd_kafka_Uuid_t *id = rd_kafka_TopicDescription_topic_id(description);
    uint64_t high = (uint64_t)rd_kafka_Uuid_most_significant_bits(id);
    uint64_t low = (uint64_t)rd_kafka_Uuid_least_significant_bits(id);
    if (high || low)
        snprintf(topic->id, sizeof topic->id, "%016" PRIx64 "%016" PRIx64, high, low);
    return true;
}

bool admin_describe(struct admin *admin, struct topic_info *topics, size_t count, struct error *err)
{
    struct map first_of_name = {0};
    LIST(const char *) names = {0};
    for (size_t i = 0; i < count; i++) {
        topics[i] = (struct topic_info){.name = topics[i].name};
        struct map_item *item = map_place(&first_of_name, slice_of(topics[i].name));
        if (item->value)
            continue;
        item->value = &topics[i];
        if (topics[i].name[0])
            LIST_PUSH(names, topics[i].name);
    }

    bool ok = true;
    if (names.count) {
        rd_kafka_event_t *reply = request_descriptions(admin, names.items, names.count, false, err);
        size_t found = 0;
        const rd_kafka_TopicDescription_t **descriptions =
            reply ? rd_kafka_DescribeTopics_result_topics(reply, &found) : NULL;
        ok = reply != NULL;
        for (size_t i = 0; ok && i < MIN(found, names.count); i++)
            ok = !descriptions[i] ||
                 read_description(admin, descriptions[i],
                                  map_get(&first_of_name, slice_of(names.items[i])), err);
        rd_kafka_event_destroy(reply);
    }
    for (size_t i = 0; ok && i < count; i++) {
        struct topic_info first =
            *(struct topic_info *)map_get(&first_of_name, slice_of(topics[i].name));
        first.name = topics[i].name;
        topics[i] = first;
    }
    free(names.items);
    map_free(&first_of_name);
    return ok;
}

static rd_kafka_resp_err_t why_unwritable(const rd_kafka_TopicDescription_t *description)
{
    rd_kafka_resp_err_t code = rd_kafka_error_code(rd_kafka_TopicDescription_error(description));
    if (code)
        return means_missing(code) || !client_may_pass(code) ? code : RD_KAFKA_RESP_ERR_NO_ERROR;
    size_t count;
    const rd_kafka_AclOperation_t *rights =
        rd_kafka_TopicDescription_authorized_operations(description, &count);
    for (size_t i = 0; i < count; i++)
        if (rights[i] == RD_KAFKA_ACL_OPERATION_WRITE || rights[i] == RD_KAFKA_ACL_OPERATION_ALL)
            return RD_KAFKA_RESP_ERR_NO_ERROR;
    return count ? RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED : RD_KAFKA_RESP_ERR_NO_ERROR;
}

size_t admin_find_unwritable(struct admin *admin, const char **names, size_t count,
                             rd_kafka_resp_err_t *reason)
{
    struct error ignored;
    rd_kafka_event_t *reply = request_descriptions(admin, names, count, true, &ignored);
    if (!reply)
        return count;
    size_t found, index = count;
    const rd_kafka_TopicDescription_t **descriptions =
        rd_kafka_DescribeTopics_result_topics(reply, &found);
    for (size_t i = 0; i < found && index == count; i++) {
        *reason = descriptions[i] ? why_unwritable(descriptions[i]) : RD_KAFKA_RESP_ERR_NO_ERROR;
        if (*reason)
            index = i;
    }
    rd_kafka_event_destroy(reply);
    return index;
}

bool admin_list_topics(struct admin *admin, struct arena *arena, const char ***names, size_t *count,
                       struct error *err)
{
    const struct rd_kafka_metadata *metadata;
    rd_kafka_resp_err_t code =
        rd_kafka_metadata(admin->client, 1, NULL, &metadata, CALL_TIMEOUT_MS);
    if (code)
        return client_fail(admin->cluster, code, "list topics", err);
    *count = (size_t)metadata->topic_cnt;
    *names = arena_zeroed(arena, *count, sizeof **names);
    for (size_t i = 0; i < *count; i++)
        (*names)[i] = arena_text(arena, slice_of(metadata->topics[i].topic));
    rd_kafka_metadata_destroy(metadata);
    qsort(*names, *count, sizeof **names, text_compare_pointed);
    return true;
}

/* Lists, once each, the partitions that exist. Describing them also refreshes the leaders that
 * librdkafka has cached, which it would otherwise trust for minutes. */
static bool list_existing(struct admin *admin, const struct partition_offset *partitions,
                          size_t count, enum bound bound, rd_kafka_topic_partition_list_t *list,
                          struct error *err)
{
    struct topic_info *topics = memory_zeroed(count, sizeof *topics);
    for (size_t i = 0; i < count; i++)
        topics[i].name = partitions[i].topic;
    bool ok = admin_describe(admin, topics, count, err);
    for (size_t i = 0; ok && i < count; i++) {
        int32_t partition = partitions[i].partition;
        int64_t offset = bound == BOUND_TIME     ? partitions[i].offset
                         : bound == BOUND_OLDEST ? RD_KAFKA_OFFSET_SPEC_EARLIEST
                                                 : RD_KAFKA_OFFSET_SPEC_LATEST;
        if (topics[i].forbidden)
            ok = client_forbidden(admin->cluster, topics[i].name, "Describe", err);
        else if (partition < topics[i].partition_count &&
                 !rd_kafka_topic_partition_list_find(list, topics[i].name, partition))
            rd_kafka_topic_partition_list_add(list, topics[i].name, partition)->offset = offset;
    }
    free(topics);
    return ok;
}

/* Replaces each offset in the list, which says which bound is wanted, with that bound. */
static bool request_bounds(struct admin *admin, enum bound bound,
                           rd_kafka_topic_partition_list_t *list, struct error *err)
{
    const char *action = "look up offsets";
    struct admin_request request =
        admin_begin(admin, RD_KAFKA_ADMIN_OP_LISTOFFSETS, CALL_TIMEOUT_MS);
    rd_kafka_error_destroy(rd_kafka_AdminOptions_set_isolation_level(
        request.options, bound == BOUND_STABLE || bound == BOUND_TIME
                             ? RD_KAFKA_ISOLATION_LEVEL_READ_COMMITTED
                             : RD_KAFKA_ISOLATION_LEVEL_READ_UNCOMMITTED));
    rd_kafka_ListOffsets(admin->client, list, request.options, request.replies);
    rd_kafka_event_t *reply = admin_finish(admin, &request, action, err);
    if (!reply)
        return false;

    size_t count;
    const rd_kafka_ListOffsetsResultInfo_t **results =
        rd_kafka_ListOffsets_result_infos(reply, &count);
    rd_kafka_resp_err_t code = RD_KAFKA_RESP_ERR_NO_ERROR;
    for (size_t i = 0; !code && i < count; i++) {
        const rd_kafka_topic_partition_t *result =
            rd_kafka_ListOffsetsResultInfo_topic_partition(results[i]);
        code = result->err;
        rd_kafka_topic_partition_list_set_offset(list, result->topic, result->partition,
                                                 result->offset);
    }
    rd_kafka_event_destroy(reply);
    for (int i = 0; !code && bound != BOUND_TIME && i < list->cnt; i++)
        if (list->elems[i].offset < 0)
            code = RD_KAFKA_RESP_ERR_OFFSET_NOT_AVAILABLE;
    return !code || client_fail(admin->cluster, code, action, err);
}

static bool try_bounds(struct admin *admin, enum bound bound, struct partition_offset *partitions,
                       size_t count, struct error *err)
{
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new((int)count);
    bool ok = list_existing(admin, partitions, count, bound, list, err) &&
              (list->cnt == 0 || request_bounds(admin, bound, list, err));
    for (size_t i = 0; ok && i < count; i++) {
        const rd_kafka_topic_partition_t *found =
            rd_kafka_topic_partition_list_find(list, partitions[i].topic, partitions[i].partition);
        partitions[i].offset = found ? found->offset : NO_OFFSET;
    }
    rd_kafka_topic_partition_list_destroy(list);
    return ok;
}

bool admin_query_bounds(struct admin *admin, enum bound bound, struct partition_offset *partitions,
                        size_t count, struct error *err)
{
    /* A leader that is new or has just moved refuses at once, and is ready a moment later. */
    int64_t deadline_ms = clock_steady_ms() + CALL_TIMEOUT_MS / 2;
    for (int pause_ms = RETRY_PAUSE_MS; count && !try_bounds(admin, bound, partitions, count, err);
         pause_ms += pause_ms / 2) {
        if (err->class != ERROR_RETRY || time_left_ms(deadline_ms) == 0)
            return false;
        clock_sleep_ms(pause_ms);
    }
    return true;
}

static void collect_trims(struct admin *admin, int timeout_ms)
{
    int64_t deadline_ms = clock_steady_ms() + timeout_ms;
    for (; admin->trims_in_flight; admin->trims_in_flight--) {
        rd_kafka_event_t *reply =
            rd_kafka_queue_poll(admin->trim_replies, time_left_ms(deadline_ms));
        if (!reply)
            return;
        const rd_kafka_topic_partition_list_t *results =
            rd_kafka_event_error(reply) ? NULL : rd_kafka_DeleteRecords_result_offsets(reply);
        if (!results)
            log_debug("kafka: cannot trim: %s", rd_kafka_event_error_string(reply));
        for (int i = 0; results && i < results->cnt; i++) {
            struct error refusal;
            if (results->elems[i].err != RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED)
                continue;
            client_forbidden(admin->cluster, results->elems[i].topic, "Delete", &refusal);
            client_warn(refusal.message);
        }
        rd_kafka_event_destroy(reply);
    }
}

void admin_trim(struct admin *admin, const struct partition_offset *partitions, size_t count)
{
    collect_trims(admin, 0);
    if (settings_embedded(admin->cluster->settings))
        return;
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new((int)count);
    /* To Kafka, an offset of -1 would mean everything. */
    for (size_t i = 0; i < count; i++)
        if (partitions[i].offset > 0)
            rd_kafka_topic_partition_list_add(list, partitions[i].topic, partitions[i].partition)
                ->offset = partitions[i].offset;
    if (list->cnt) {
        struct admin_request request =
            admin_begin(admin, RD_KAFKA_ADMIN_OP_DELETERECORDS, TRIM_TIMEOUT_MS);
        rd_kafka_DeleteRecords_t *deletion = rd_kafka_DeleteRecords_new(list);
        rd_kafka_DeleteRecords(admin->client, &deletion, 1, request.options, admin->trim_replies);
        admin->trims_in_flight++;
        rd_kafka_DeleteRecords_destroy(deletion);
        rd_kafka_AdminOptions_destroy(request.options);
        rd_kafka_queue_destroy(request.replies);
    }
    rd_kafka_topic_partition_list_destroy(list);
}

void admin_close(struct admin *admin)
{
    if (!admin->client)
        return;
    collect_trims(admin, TRIM_TIMEOUT_MS + REPLY_SLACK_MS);
    rd_kafka_queue_destroy(admin->trim_replies);
    rd_kafka_destroy(admin->client);
}
