/* session_kafka.c: a session with brokers.
 *
 * A repair takes over all shards as a member would (tasks.c): it joins, waits out the last owners'
 * transactions, and only then reads the changelog to its end. It subscribes to the control topic
 * alone, since it is the generation that fences, and not the partitions. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/fault.h"
#include "connectors/remote.h"
#include "processor/group/worker_internal.h"
#include "processor/plan/feed_topics.h"
#include "processor/plan/topics.h"
#include "processor/protocol/dropped.h"
#include "processor/query/mirror.h"
#include "processor/repair/session.h"
#include "state/notes.h"

/* A rebalance waits for the session of a member that was killed to time out. */
#define JOIN_PATIENCE_MS 120000
#define JOIN_POLL_MS 100

static const char *topic_of(struct repair_session *session, const char *table, enum topic_role role)
{
    return topic_name(&session->arena, session->options->name, table, role);
}

static bool accept_control(void *context, const struct record *record, struct error *err)
{
    struct repair_session *session = context;
    if (record->offset < session->control_offset)
        return true;
    session->control_offset = record->offset + 1;
    return control_accept(session->control, record->value, err);
}

static bool read_control(struct repair_session *session, struct error *err)
{
    bool exists = false;
    return remote_read_topic(session->broker, topic_of(session, NULL, TOPIC_CONTROL),
                             accept_control, session, &exists, err);
}

static bool check_alone(struct repair_session *session, struct error *err)
{
    struct group_member *members = NULL;
    size_t count = 0;
    if (!remote_list_members(session->broker, &session->arena, &members, &count, err))
        return false;
    for (size_t i = 0; i < count; i++) {
        if (members[i].ours)
            continue;
        error_set(err, ERROR_FATAL, "group_running", "group \"%s\" is running",
                  session->options->name);
        error_detail(err, "Its member \"%s\" is on host %s.", members[i].name, members[i].host);
        return error_hint(err,
                          "This command needs the group stopped, and has changed nothing. Stop "
                          "every member, and give it again. A member that was killed counts "
                          "until its session times out.");
    }
    return true;
}

static bool check_specs(const struct topic_spec *specs, size_t count, struct error *err)
{
    for (size_t i = 0; i < count; i++) {
        if (specs[i].problem.class != ERROR_NONE) {
            *err = specs[i].problem;
            return false;
        }
    }
    return true;
}

static bool join(struct repair_session *session, struct error *err)
{
    struct broker *broker = session->broker;
    struct topic_spec specs[] = {
        {{topic_of(session, NULL, TOPIC_CONTROL), .partition_count = 1},
         TOPIC_CONTROL,
         .may_create = true},
        {{topic_of(session, NULL, TOPIC_DEAD_LETTERS), .partition_count = 1},
         TOPIC_DEAD_LETTERS,
         .may_create = true},
    };
    if (!check_alone(session, err) ||
        !remote_prepare_topics(broker, specs, ARRAY_COUNT(specs), err) ||
        !check_specs(specs, ARRAY_COUNT(specs), err))
        return false;
    int64_t started_ms = clock_steady_ms();
    while (!broker->calls->join(broker, &specs[0].info.name, 1, err))
        if (!remote_should_retry(started_ms, err))
            return false;
    for (struct group_event event = {GROUP_QUIET, NULL, 0}; event.kind != GROUP_ASSIGNED;) {
        if (!broker->calls->poll_group(broker, JOIN_POLL_MS, &event, err) &&
            err->class != ERROR_RETRY)
            return false;
        if (clock_steady_ms() - started_ms > JOIN_PATIENCE_MS)
            return remote_stalled(specs[0].info.name, err);
    }
    return check_alone(session, err);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

bool session_connect(struct repair_session *session, struct error *err)
{
    const struct run_options *options = session->options;
    char *identity = run_make_identity(options->state_folder);
    struct kafka_member member = {options->name, arena_text(&session->arena, slice_of(identity)), 0,
                                  session->budget.kafka_bytes};
    free(identity);
    session->broker = kafka_open(options->kafka, &member, err);
    if (!session->broker || (session->writes && !join(session, err)) || !read_control(session, err))
        return false;
    size_t cursor = 0;
    for (const struct definition *known;
         (known = control_next_definition(session->control, &cursor));)
        LIST_PUSH(session->table_names, known->table);
    if (session->table_names.count)
        qsort(session->table_names.items, session->table_names.count, sizeof(char *),
              compare_names);
    if (!session->writes && session->table_names.count)
        session->store = mirror_open_store(options->state_folder, options->name,
                                           session->budget.store_bytes, err);
    return session->store ? dropped_clear(session->store, session->control, err)
                          : session->table_names.count == 0;
}

static bool refuse_rival(const struct repair_session *session, struct error *err)
{
    error_set(err, ERROR_FATAL, "group_running", "another member has joined group \"%s\"",
              session->options->name);
    return error_hint(err, "Stop it, and give this command again.");
}

bool session_tend(struct repair_session *session, struct error *err)
{
    struct group_event event = {GROUP_QUIET, NULL, 0};
    if (!session->broker || !session->writes)
        return true;
    if (!session->broker->calls->poll_group(session->broker, 0, &event, err))
        return err->class == ERROR_RETRY;
    return event.kind == GROUP_QUIET || refuse_rival(session, err);
}

static bool wait_for_owners(struct table_handle *handle, int32_t count, struct error *err)
{
    struct repair_session *session = handle->session;
    struct partition_offset *inboxes = arena_zeroed(&handle->arena, (size_t)count, sizeof *inboxes);
    for (int32_t i = 0; i < count; i++)
        inboxes[i] =
            (struct partition_offset){topic_of(session, handle->name, TOPIC_INBOX), i, 0, ""};
    int64_t started_ms = clock_steady_ms();
    while (!session->broker->calls->query_committed(session->broker, inboxes, (size_t)count, err))
        if (!remote_should_retry(started_ms, err))
            return false;
    return true;
}

static bool restore(struct table_handle *handle, const struct topic_spec *changelog,
                    struct error *err)
{
    struct repair_session *session = handle->session;
    struct mirror_job job = {
        .broker = session->broker,
        .store = session->store,
        .cache_bytes = session->budget.cache_bytes,
        .table = handle->name,
        .changelog = changelog,
        .exact = session->writes,
        .repaired = handle->lost || !handle->agreed || handle->agreed->generation > 0,
    };
    image_free(&handle->live);
    return (!session->writes || handle->inbox_lost ||
            wait_for_owners(handle, changelog->info.partition_count, err)) &&
           mirror_restore(&job, err) && session_tend(session, err) &&
           image_load(&handle->live, session->store, handle->name, err);
}

static bool is_other(const struct topic_info *topic, const char *id)
{
    return topic->partition_count == 0 || strcmp(topic->id, id) != 0;
}

bool table_handle_follow(struct table_handle *handle, struct error *err)
{
    struct repair_session *session = handle->session;
    const struct definition *agreed = handle->agreed =
        control_definition(session->control, handle->name);
    struct topic_spec specs[] = {
        {{topic_of(session, handle->name, TOPIC_CHANGELOG), .partition_count = 1},
         .role = TOPIC_CHANGELOG},
        {{topic_of(session, handle->name, TOPIC_INBOX), .partition_count = 1}, .role = TOPIC_INBOX},
    };
    if (!agreed)
        return true;
    if (!remote_prepare_topics(session->broker, specs, ARRAY_COUNT(specs), err))
        return false;
    if (specs[0].info.forbidden || specs[1].info.forbidden)
        return check_specs(specs, ARRAY_COUNT(specs), err);
    handle->lost = is_other(&specs[0].info, agreed->changelog_id);
    handle->inbox_lost = is_other(&specs[1].info, agreed->inbox_id);
    return handle->lost || restore(handle, &specs[0], err);
}

bool table_handle_check_feeds(struct table_handle *handle, struct error *err)
{
    const struct table *table = handle->table;
    struct feed_home home = session_home(handle->session);
    for (const struct feed *feed = table->feeds; feed < table->feeds + table->feed_count; feed++) {
        struct topic_info topic = {.name = feed_target(&handle->arena, home, table, feed)};
        if (!remote_describe(handle->session->broker, &topic, 1, err) ||
            !feed_topic_check(feed, feed_find(home, table, feed, handle->agreed), &topic, err))
            return false;
    }
    return true;
}

static bool find_feed_records(struct table_handle *handle, const struct topic_spec *feed,
                              struct error *err)
{
    size_t count = (size_t)feed->info.partition_count;
    struct partition_offset *ends = arena_zeroed(&handle->arena, count, sizeof *ends);
    for (size_t i = 0; i < count; i++)
        ends[i] = (struct partition_offset){feed->info.name, (int32_t)i, 0, ""};
    if (!remote_query_bounds(handle->session->broker, BOUND_NEWEST, ends, count, err))
        return false;
    for (size_t i = 0; i < count; i++)
        handle->feed_has_records |= ends[i].offset > 0;
    return true;
}

static bool take_feeds(struct table_handle *handle, struct definition *definition,
                       const struct topic_spec *specs, struct error *err)
{
    const struct table *table = handle->table;
    struct repair_session *session = handle->session;
    struct broker *broker = session->broker;
    int32_t *counts = arena_zeroed(&handle->arena, table->feed_count, sizeof *counts);
    for (size_t i = 0; i < table->feed_count; i++)
        counts[i] = specs[i].info.partition_count;
    feeds_revise(session_home(session), table, counts, definition);
    for (size_t i = 0; i < table->feed_count; i++) {
        handle->feeds[i].producer_topic =
            broker->calls->open_producer_topic(broker, specs[i].info.name, specs[i].role);
        handle->feeds[i].topic_id = specs[i].info.id;
        handle->feeds[i].used_count = MIN(counts[i], definition->feeds[i].partition_count);
        if ((handle->lost || !handle->agreed) && !find_feed_records(handle, &specs[i], err))
            return false;
    }
    handle->feeds[table->feed_count].producer_topic = broker->calls->open_producer_topic(
        broker, topic_of(session, NULL, TOPIC_DEAD_LETTERS), TOPIC_DEAD_LETTERS);
    return true;
}

bool table_handle_prepare_topics(struct table_handle *handle, struct definition *definition,
                                 struct error *err)
{
    const struct table *table = handle->table;
    struct repair_session *session = handle->session;
    struct broker *broker = session->broker;
    int32_t shard_count = MAX(definition->shard_count, handle->live.shard_count);
    size_t count = 2 + table->feed_count;
    struct topic_spec *specs = arena_zeroed(&handle->arena, count, sizeof *specs);
    handle->feed_topics = arena_zeroed(&handle->arena, table->feed_count, sizeof(char *));
    for (size_t i = 0; i < count; i++) {
        const struct feed *feed = i < 2 ? NULL : &table->feeds[i - 2];
        specs[i].role = !feed                               ? (i ? TOPIC_INBOX : TOPIC_CHANGELOG)
                        : feed->style.shape == SHAPE_UPSERT ? TOPIC_UPSERTS
                                                            : TOPIC_FEED;
        specs[i].info.name = feed ? feed_target(&handle->arena, session_home(session), table, feed)
                                  : topic_of(session, table->name, specs[i].role);
        const struct defined_feed *known =
            feed ? feed_find(session_home(session), table, feed, definition) : NULL;
        specs[i].info.partition_count = known ? known->partition_count : shard_count;
        specs[i].may_create = true;
        specs[i].may_grow = !feed;
        if (feed)
            handle->feed_topics[i - 2] = specs[i].info.name;
    }
    if (!remote_prepare_topics(broker, specs, count, err) || !check_specs(specs, count, err))
        return false;
    definition->changelog_id = specs[0].info.id;
    definition->inbox_id = specs[1].info.id;
    handle->changelog_producer =
        broker->calls->open_producer_topic(broker, specs[0].info.name, TOPIC_CHANGELOG);
    handle->inbox_producer =
        broker->calls->open_producer_topic(broker, specs[1].info.name, TOPIC_INBOX);
    if (!take_feeds(handle, definition, specs + 2, err) || !restore(handle, &specs[0], err))
        return false;
    handle->commit_offsets =
        arena_zeroed(&session->arena, (size_t)handle->live.shard_count, sizeof(int64_t));
    return true;
}

struct logging {
    struct table_handle *handle;
    int32_t shard;
};

static void send_changelog(void *context, struct slice key, struct slice value, bool last)
{
    const struct logging *logging = context;
    struct table_handle *handle = logging->handle;
    struct broker *broker = handle->session->broker;
    broker->calls->send(
        broker, &(struct message){handle->changelog_producer, logging->shard, key, value,
                                  .offset = last ? &handle->commit_offsets[logging->shard] : NULL});
}

bool table_handle_transact(struct table_handle *handle, const struct definition *definition,
                           struct error *err)
{
    struct repair_session *session = handle->session;
    struct partition_offset *offsets =
        memory_zeroed(2 * (size_t)handle->state_count, sizeof *offsets);
    const char *inbox = topic_of(session, handle->name, TOPIC_INBOX);
    size_t count = 0;
    for (int32_t i = 0; i < handle->state_count; i++) {
        const struct progress *progress = &handle->live.shards[i].progress;
        shard_state_log(handle->states[i], NOTE_PROGRESS, send_changelog,
                        &(struct logging){handle, i});
        offsets[count] = (struct partition_offset){inbox, i, progress->inbox_offset, ""};
        snprintf(offsets[count++].note, sizeof offsets->note, "%c%" PRIx64, SHARD_STATUS_RUNNING,
                 (uint64_t)progress->source_offset);
        if (!handle->moves_offsets || i >= definition->shard_count)
            continue;
        struct source_partition source_partition = definition->source_partitions[i];
        if (!definition->flows[source_partition.flow].once &&
            !definition->flows[source_partition.flow].files)
            offsets[count++] =
                (struct partition_offset){definition->flows[source_partition.flow].source,
                                          source_partition.partition, progress->source_offset, ""};
    }
    fault_point("prepared");
    struct producer_topic *refused = NULL;
    bool committed = session_tend(session, err) &&
                     session->broker->calls->commit(session->broker, offsets, count, &refused, err);
    free(offsets);
    if (!committed) {
        if (!err->hint[0])
            error_hint(
                err,
                "Give the command again, with the group stopped: it goes on from its last commit.");
        return false;
    }
    fault_point("committed");
    for (int32_t i = 0; i < handle->state_count; i++) {
        struct shard_copy *copy = shard_state_copy(handle->states[i]);
        copy->changelog_offset = handle->commit_offsets[i] + 1;
        copy->synced_ms = handle->live.shards[i].progress.committed_ms;
    }
    return true;
}

bool session_append_control(struct repair_session *session, struct buffer *message,
                            struct error *err)
{
    struct broker *broker = session->broker;
    struct producer_topic *producer_topic = broker->calls->open_producer_topic(
        broker, topic_of(session, NULL, TOPIC_CONTROL), TOPIC_CONTROL);
    bool appended = remote_append(
        broker, &(struct message){producer_topic, .value = buffer_slice(message)}, err);
    buffer_free(message);
    return appended;
}

bool table_handle_announce(struct table_handle *handle, struct definition *definition,
                           struct error *err)
{
    struct repair_session *session = handle->session;
    struct buffer message = {0};
    control_pack_definition(&message, definition);
    if (!session_tend(session, err)) {
        buffer_free(&message);
        return false;
    }
    if (!session_append_control(session, &message, err) || !read_control(session, err))
        return false;
    fault_point("announced");
    /* A member proposes before it joins, so one that is starting may have come first. */
    const struct definition *agreed = control_definition(session->control, handle->name);
    return (agreed && agreed->generation == definition->generation) || refuse_rival(session, err);
}

bool table_handle_clear_problem(struct table_handle *handle, struct error *err)
{
    struct buffer message = {0};
    if (!handle->session->broker || !control_problem(handle->session->control, handle->name))
        return true;
    control_pack_problem(&message, handle->name, NULL);
    return session_append_control(handle->session, &message, err);
}

struct inbox_reading {
    bool (*visit)(void *context, struct slice packed, struct error *err);
    void *context;
};

static bool visit_inbox(void *context, const struct record *record, struct error *err)
{
    const struct inbox_reading *reading = context;
    return reading->visit(reading->context, record->value, err);
}

bool table_handle_read_inbox(struct table_handle *handle, int32_t shard,
                             bool (*visit)(void *context, struct slice packed, struct error *err),
                             void *context, int64_t *end, struct error *err)
{
    struct repair_session *session = handle->session;
    struct partition_offset next = {topic_of(session, handle->name, TOPIC_INBOX), shard, 0, ""};
    if (shard < handle->live.shard_count && !handle->inbox_lost)
        next.offset = handle->live.shards[shard].progress.inbox_offset;
    bool read = !session->broker || remote_read_from(session->broker, &next, visit_inbox,
                                                     &(struct inbox_reading){visit, context}, err);
    *end = next.offset;
    return read;
}
