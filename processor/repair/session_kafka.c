/* session_kafka.c: a site with brokers.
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

static const char *topic_of(struct site *site, const char *table, enum topic_role role)
{
    return topic_name(&site->arena, site->options->name, table, role);
}

static bool accept_control(void *context, const struct record *record, struct error *err)
{
    struct site *site = context;
    if (record->offset < site->control_offset)
        return true;
    site->control_offset = record->offset + 1;
    return control_accept(site->control, record->value, err);
}

static bool read_control(struct site *site, struct error *err)
{
    bool exists = false;
    return remote_read_topic(site->broker, topic_of(site, NULL, TOPIC_CONTROL), accept_control,
                             site, &exists, err);
}

static bool check_alone(struct site *site, struct error *err)
{
    struct group_member *members = NULL;
    size_t count = 0;
    if (!remote_list_members(site->broker, &site->arena, &members, &count, err))
        return false;
    for (size_t i = 0; i < count; i++) {
        if (members[i].ours)
            continue;
        error_set(err, ERROR_FATAL, "group_running", "group \"%s\" is running",
                  site->options->name);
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

static bool join(struct site *site, struct error *err)
{
    struct broker *broker = site->broker;
    struct topic_spec specs[] = {
        {{topic_of(site, NULL, TOPIC_CONTROL), .partition_count = 1},
         TOPIC_CONTROL,
         .may_create = true},
        {{topic_of(site, NULL, TOPIC_DEAD_LETTERS), .partition_count = 1},
         TOPIC_DEAD_LETTERS,
         .may_create = true},
    };
    if (!check_alone(site, err) || !remote_prepare_topics(broker, specs, ARRAY_COUNT(specs), err) ||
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
    return check_alone(site, err);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

bool site_connect(struct site *site, struct error *err)
{
    const struct run_options *options = site->options;
    char *identity = run_make_identity(options->state_folder);
    struct kafka_member member = {options->name, arena_text(&site->arena, slice_of(identity)), 0,
                                  site->budget.kafka_bytes};
    free(identity);
    site->broker = kafka_open(options->kafka, &member, err);
    if (!site->broker || (site->writes && !join(site, err)) || !read_control(site, err))
        return false;
    size_t cursor = 0;
    for (const struct definition *known; (known = control_next_definition(site->control, &cursor));)
        LIST_PUSH(site->table_names, known->table);
    if (site->table_names.count)
        qsort(site->table_names.items, site->table_names.count, sizeof(char *), compare_names);
    if (!site->writes && site->table_names.count)
        site->store =
            mirror_open_store(options->state_folder, options->name, site->budget.store_bytes, err);
    return site->store ? dropped_clear(site->store, site->control, err)
                       : site->table_names.count == 0;
}

static bool refuse_rival(const struct site *site, struct error *err)
{
    error_set(err, ERROR_FATAL, "group_running", "another member has joined group \"%s\"",
              site->options->name);
    return error_hint(err, "Stop it, and give this command again.");
}

bool site_tend(struct site *site, struct error *err)
{
    struct group_event event = {GROUP_QUIET, NULL, 0};
    if (!site->broker || !site->writes)
        return true;
    if (!site->broker->calls->poll_group(site->broker, 0, &event, err))
        return err->class == ERROR_RETRY;
    return event.kind == GROUP_QUIET || refuse_rival(site, err);
}

static bool wait_for_owners(struct holding *holding, int32_t count, struct error *err)
{
    struct site *site = holding->site;
    struct partition_offset *inboxes =
        arena_zeroed(&holding->arena, (size_t)count, sizeof *inboxes);
    for (int32_t i = 0; i < count; i++)
        inboxes[i] =
            (struct partition_offset){topic_of(site, holding->name, TOPIC_INBOX), i, 0, ""};
    int64_t started_ms = clock_steady_ms();
    while (!site->broker->calls->query_committed(site->broker, inboxes, (size_t)count, err))
        if (!remote_should_retry(started_ms, err))
            return false;
    return true;
}

static bool restore(struct holding *holding, const struct topic_spec *changelog, struct error *err)
{
    struct site *site = holding->site;
    struct mirror_job job = {
        .broker = site->broker,
        .store = site->store,
        .cache_bytes = site->budget.cache_bytes,
        .table = holding->name,
        .changelog = changelog,
        .exact = site->writes,
        .repaired = holding->lost || !holding->agreed || holding->agreed->generation > 0,
    };
    image_free(&holding->live);
    return (!site->writes || holding->inbox_lost ||
            wait_for_owners(holding, changelog->info.partition_count, err)) &&
           mirror_restore(&job, err) && site_tend(site, err) &&
           image_load(&holding->live, site->store, holding->name, err);
}

static bool is_other(const struct topic_info *topic, const char *id)
{
    return topic->partition_count == 0 || strcmp(topic->id, id) != 0;
}

bool holding_follow(struct holding *holding, struct error *err)
{
    struct site *site = holding->site;
    const struct definition *agreed = holding->agreed =
        control_definition(site->control, holding->name);
    struct topic_spec specs[] = {
        {{topic_of(site, holding->name, TOPIC_CHANGELOG), .partition_count = 1},
         .role = TOPIC_CHANGELOG},
        {{topic_of(site, holding->name, TOPIC_INBOX), .partition_count = 1}, .role = TOPIC_INBOX},
    };
    if (!agreed)
        return true;
    if (!remote_prepare_topics(site->broker, specs, ARRAY_COUNT(specs), err))
        return false;
    if (specs[0].info.forbidden || specs[1].info.forbidden)
        return check_specs(specs, ARRAY_COUNT(specs), err);
    holding->lost = is_other(&specs[0].info, agreed->changelog_id);
    holding->inbox_lost = is_other(&specs[1].info, agreed->inbox_id);
    return holding->lost || restore(holding, &specs[0], err);
}

bool holding_check_feeds(struct holding *holding, struct error *err)
{
    const struct table *table = holding->table;
    struct feed_home home = site_home(holding->site);
    for (const struct feed *feed = table->feeds; feed < table->feeds + table->feed_count; feed++) {
        struct topic_info topic = {.name = feed_target(&holding->arena, home, table, feed)};
        if (!remote_describe(holding->site->broker, &topic, 1, err) ||
            !feed_topic_check(feed, feed_find(home, table, feed, holding->agreed), &topic, err))
            return false;
    }
    return true;
}

static bool find_feed_records(struct holding *holding, const struct topic_spec *feed,
                              struct error *err)
{
    size_t count = (size_t)feed->info.partition_count;
    struct partition_offset *ends = arena_zeroed(&holding->arena, count, sizeof *ends);
    for (size_t i = 0; i < count; i++)
        ends[i] = (struct partition_offset){feed->info.name, (int32_t)i, 0, ""};
    if (!remote_query_bounds(holding->site->broker, BOUND_NEWEST, ends, count, err))
        return false;
    for (size_t i = 0; i < count; i++)
        holding->feed_has_records |= ends[i].offset > 0;
    return true;
}

static bool take_feeds(struct holding *holding, struct definition *definition,
                       const struct topic_spec *specs, struct error *err)
{
    const struct table *table = holding->table;
    struct site *site = holding->site;
    struct broker *broker = site->broker;
    int32_t *counts = arena_zeroed(&holding->arena, table->feed_count, sizeof *counts);
    for (size_t i = 0; i < table->feed_count; i++)
        counts[i] = specs[i].info.partition_count;
    feeds_revise(site_home(site), table, counts, definition);
    for (size_t i = 0; i < table->feed_count; i++) {
        holding->feeds[i].outlet =
            broker->calls->open_outlet(broker, specs[i].info.name, specs[i].role);
        holding->feeds[i].topic_id = specs[i].info.id;
        holding->feeds[i].used_count = MIN(counts[i], definition->feeds[i].partition_count);
        if ((holding->lost || !holding->agreed) && !find_feed_records(holding, &specs[i], err))
            return false;
    }
    holding->feeds[table->feed_count].outlet = broker->calls->open_outlet(
        broker, topic_of(site, NULL, TOPIC_DEAD_LETTERS), TOPIC_DEAD_LETTERS);
    return true;
}

bool holding_prepare_topics(struct holding *holding, struct definition *definition,
                            struct error *err)
{
    const struct table *table = holding->table;
    struct site *site = holding->site;
    struct broker *broker = site->broker;
    int32_t shard_count = MAX(definition->shard_count, holding->live.shard_count);
    size_t count = 2 + table->feed_count;
    struct topic_spec *specs = arena_zeroed(&holding->arena, count, sizeof *specs);
    holding->feed_topics = arena_zeroed(&holding->arena, table->feed_count, sizeof(char *));
    for (size_t i = 0; i < count; i++) {
        const struct feed *feed = i < 2 ? NULL : &table->feeds[i - 2];
        specs[i].role = !feed                               ? (i ? TOPIC_INBOX : TOPIC_CHANGELOG)
                        : feed->style.shape == SHAPE_UPSERT ? TOPIC_UPSERTS
                                                            : TOPIC_FEED;
        specs[i].info.name = feed ? feed_target(&holding->arena, site_home(site), table, feed)
                                  : topic_of(site, table->name, specs[i].role);
        const struct defined_feed *known =
            feed ? feed_find(site_home(site), table, feed, definition) : NULL;
        specs[i].info.partition_count = known ? known->partition_count : shard_count;
        specs[i].may_create = true;
        specs[i].may_grow = !feed;
        if (feed)
            holding->feed_topics[i - 2] = specs[i].info.name;
    }
    if (!remote_prepare_topics(broker, specs, count, err) || !check_specs(specs, count, err))
        return false;
    definition->changelog_id = specs[0].info.id;
    definition->inbox_id = specs[1].info.id;
    holding->changelog_outlet =
        broker->calls->open_outlet(broker, specs[0].info.name, TOPIC_CHANGELOG);
    holding->inbox_outlet = broker->calls->open_outlet(broker, specs[1].info.name, TOPIC_INBOX);
    if (!take_feeds(holding, definition, specs + 2, err) || !restore(holding, &specs[0], err))
        return false;
    holding->commit_offsets =
        arena_zeroed(&site->arena, (size_t)holding->live.shard_count, sizeof(int64_t));
    return true;
}

struct logging {
    struct holding *holding;
    int32_t shard;
};

static void send_changelog(void *context, struct slice key, struct slice value, bool last)
{
    const struct logging *logging = context;
    struct holding *holding = logging->holding;
    struct broker *broker = holding->site->broker;
    broker->calls->send(
        broker,
        &(struct message){holding->changelog_outlet, logging->shard, key, value,
                          .offset = last ? &holding->commit_offsets[logging->shard] : NULL});
}

bool holding_transact(struct holding *holding, const struct definition *definition,
                      struct error *err)
{
    struct site *site = holding->site;
    struct partition_offset *offsets =
        memory_zeroed(2 * (size_t)holding->state_count, sizeof *offsets);
    const char *inbox = topic_of(site, holding->name, TOPIC_INBOX);
    size_t count = 0;
    for (int32_t i = 0; i < holding->state_count; i++) {
        const struct progress *progress = &holding->live.shards[i].progress;
        shard_state_log(holding->states[i], NOTE_PROGRESS, send_changelog,
                        &(struct logging){holding, i});
        offsets[count] = (struct partition_offset){inbox, i, progress->inbox_offset, ""};
        snprintf(offsets[count++].note, sizeof offsets->note, "%c%" PRIx64, STANDING_RUNNING,
                 (uint64_t)progress->source_offset);
        if (!holding->moves_offsets || i >= definition->shard_count)
            continue;
        struct anchor anchor = definition->anchors[i];
        if (!definition->flows[anchor.flow].once && !definition->flows[anchor.flow].files)
            offsets[count++] =
                (struct partition_offset){definition->flows[anchor.flow].source, anchor.partition,
                                          progress->source_offset, ""};
    }
    fault_point("prepared");
    struct outlet *refused = NULL;
    bool committed = site_tend(site, err) &&
                     site->broker->calls->commit(site->broker, offsets, count, &refused, err);
    free(offsets);
    if (!committed) {
        if (!err->hint[0])
            error_hint(
                err,
                "Give the command again, with the group stopped: it goes on from its last commit.");
        return false;
    }
    fault_point("committed");
    for (int32_t i = 0; i < holding->state_count; i++) {
        struct shard_copy *copy = shard_state_copy(holding->states[i]);
        copy->changelog_offset = holding->commit_offsets[i] + 1;
        copy->synced_ms = holding->live.shards[i].progress.committed_ms;
    }
    return true;
}

bool site_append_control(struct site *site, struct buffer *message, struct error *err)
{
    struct broker *broker = site->broker;
    struct outlet *outlet =
        broker->calls->open_outlet(broker, topic_of(site, NULL, TOPIC_CONTROL), TOPIC_CONTROL);
    bool appended =
        remote_append(broker, &(struct message){outlet, .value = buffer_slice(message)}, err);
    buffer_free(message);
    return appended;
}

bool holding_announce(struct holding *holding, struct definition *definition, struct error *err)
{
    struct site *site = holding->site;
    struct buffer message = {0};
    control_pack_definition(&message, definition);
    if (!site_tend(site, err)) {
        buffer_free(&message);
        return false;
    }
    if (!site_append_control(site, &message, err) || !read_control(site, err))
        return false;
    fault_point("announced");
    /* A member proposes before it joins, so one that is starting may have come first. */
    const struct definition *agreed = control_definition(site->control, holding->name);
    return (agreed && agreed->generation == definition->generation) || refuse_rival(site, err);
}

bool holding_clear_problem(struct holding *holding, struct error *err)
{
    struct buffer message = {0};
    if (!holding->site->broker || !control_problem(holding->site->control, holding->name))
        return true;
    control_pack_problem(&message, holding->name, NULL);
    return site_append_control(holding->site, &message, err);
}

struct inbox_reading {
    bool (*visit)(void *context, struct slice packed, struct error *err);
    void *context;
};

static bool visit_mail(void *context, const struct record *record, struct error *err)
{
    const struct inbox_reading *reading = context;
    return reading->visit(reading->context, record->value, err);
}

bool holding_read_inbox(struct holding *holding, int32_t shard,
                        bool (*visit)(void *context, struct slice packed, struct error *err),
                        void *context, int64_t *end, struct error *err)
{
    struct site *site = holding->site;
    struct partition_offset next = {topic_of(site, holding->name, TOPIC_INBOX), shard, 0, ""};
    if (shard < holding->live.shard_count && !holding->inbox_lost)
        next.offset = holding->live.shards[shard].progress.inbox_offset;
    bool read = !site->broker || remote_read_from(site->broker, &next, visit_mail,
                                                  &(struct inbox_reading){visit, context}, err);
    *end = next.offset;
    return read;
}
