/* topic_check.c: holds each table against its topics, at the start and every few seconds.
 *
 * Kafka says nothing when a topic is recreated or given more partitions: a consumer just carries
 * on. So the definition has each topic's id and partitions, and they are compared here. */
#include <stdlib.h>

#include "base/log.h"
#include "processor/group/worker_internal.h"
#include "processor/plan/conflict.h"
#include "processor/plan/decide.h"
#include "processor/plan/feed_topics.h"
#include "processor/plan/topics.h"

#define REBUILD_HINT                                                                               \
    "To fill the table anew from what the topic has now, use `tideline rollback PIPELINE --to "    \
    "empty`."

#define LATE_TOPIC_HINT "Debezium makes a table's topic only when it has a row to send."

/* What one topic check has found of one table. */
struct finding {
    struct group_table *table;
    const struct definition *agreed; /* NULL if there is none yet. */
    struct topic_info *sources;      /* By flow; then the changelog, the inbox and the feeds. */
    int32_t shard_count;             /* That the sources now call for. */
    bool failed;
};

static struct topic_info *changelog_of(const struct finding *finding)
{
    return &finding->sources[finding->table->table->flow_count];
}

static struct topic_info *inbox_of(const struct finding *finding)
{
    return changelog_of(finding) + 1;
}

static struct topic_info *feeds_of(const struct finding *finding)
{
    return inbox_of(finding) + 1;
}

static void fail(struct worker *worker, struct finding *finding, const struct error *problem)
{
    table_registry_set_problem(worker, finding->table, problem, false);
    finding->failed = true;
}

/* A flow's files are as a topic that has one partition for ever. */
static void describe_files(const struct finding *finding)
{
    const struct table *table = finding->table->table;
    for (size_t i = 0; i < table->flow_count; i++)
        if (flow_reads_files(&table->flows[i]))
            finding->sources[i] =
                (struct topic_info){table->flows[i].source->location, .partition_count = 1};
}

static bool describe_topics(struct worker *worker, struct finding *findings, struct error *err)
{
    size_t count = 0;
    for (size_t i = 0; i < worker->tables.count; i++)
        count += worker->tables.items[i]->table->flow_count + 2 +
                 worker->tables.items[i]->table->feed_count;
    struct topic_info *infos = arena_zeroed(&worker->scratch, count, sizeof *infos);
    struct topic_info *next = infos;
    for (size_t i = 0; i < worker->tables.count; i++) {
        struct group_table *table = worker->tables.items[i];
        findings[i] = (struct finding){
            .table = table,
            .agreed = control_definition(worker->control, table->table->name),
            .sources = next,
            .failed = table->problem_lasts,
        };
        for (const struct flow *flow = table->table->flows;
             flow < table->table->flows + table->table->flow_count; flow++)
            next++->name = flow_reads_files(flow) ? table->inbox.info.name : flow->source->location;
        next++->name = table->changelog.info.name;
        next++->name = table->inbox.info.name;
        for (size_t j = 0; j < table->table->feed_count; j++)
            next++->name = table->feed_topics[j];
    }
    if (count && !CALL(worker, describe, infos, count, err))
        return false;
    for (size_t i = 0; i < worker->tables.count; i++)
        describe_files(&findings[i]);
    return true;
}

static int32_t with_partitions_count(const struct definition *definition, uint32_t flow)
{
    int32_t count = 0;
    for (int32_t i = 0; definition && i < definition->shard_count; i++)
        count += definition->source_partitions[i].flow == flow;
    return count;
}

static bool check_exists(const struct topic_info *topic, struct error *problem)
{
    if (topic->forbidden) {
        error_set(problem, ERROR_TABLE, "topic_forbidden",
                  "this user may not describe topic \"%s\"", topic->name);
        return error_hint(problem,
                          "kafka-acls --bootstrap-server BROKERS --add --allow-principal User:NAME "
                          "--operation Read --operation Describe --topic %s",
                          topic->name);
    }
    if (topic->partition_count > 0)
        return true;
    error_set(problem, ERROR_TABLE, "topic_missing", "topic \"%s\" does not exist", topic->name);
    return error_hint(problem, "Check its name with `kcat -L`. " LATE_TOPIC_HINT);
}

/* Whether it is a ONCE flow whose ends are agreed. Partitions that are added are beyond them. */
static bool has_ends(const struct finding *finding, uint32_t flow)
{
    return finding->table->table->flows[flow].once && finding->agreed &&
           finding->agreed->flows[flow].once;
}

static bool check_source(const struct finding *finding, uint32_t flow, struct error *problem)
{
    const struct topic_info *topic = &finding->sources[flow];
    const struct definition *agreed = finding->agreed;
    if (!check_exists(topic, problem))
        return false;
    if (!agreed)
        return true;
    if (strcmp(topic->id, agreed->flows[flow].topic_id) != 0) {
        error_set(problem, ERROR_TABLE, "topic_recreated", "topic \"%s\" was deleted and recreated",
                  topic->name);
        error_detail(problem, "Its id is not the one that the stored offsets belong to.");
        return error_hint(problem, REBUILD_HINT);
    }
    int32_t with_partitions = with_partitions_count(agreed, flow);
    if (topic->partition_count <= with_partitions || !definition_is_used(agreed) ||
        has_ends(finding, flow) ||
        finding->table->table->flows[flow].source->repartition == REPARTITION_TRUE)
        return true;
    error_set(problem, ERROR_TABLE, "partitions_added",
              "topic \"%s\" has %d partitions, where it had %d", topic->name,
              topic->partition_count, with_partitions);
    error_detail(problem, "A key's changes can now be in two partitions. Those without a log "
                          "position or a sequence of their own may be read out of order.");
    return error_hint(problem, "Set repartition = 'true' on the source, and run again. The table "
                               "goes on from here, with all that it has. Or spread its keys over "
                               "all partitions with `tideline replay PIPELINE --from source`.");
}

static void check_once_source(const struct finding *finding, uint32_t flow)
{
    struct group_table *table = finding->table;
    struct error fault;
    free(table->once_faults[flow]);
    table->once_faults[flow] = NULL;
    if (check_source(finding, flow, &fault))
        return;
    if (!error_is(&fault, "topic_forbidden"))
        error_hint(&fault, "Its ONCE flow had not read it to the end. " REBUILD_HINT);
    table->once_faults[flow] = memcpy(memory_alloc(sizeof fault), &fault, sizeof fault);
    for (size_t i = 0; i < table->tasks.count; i++)
        if (table->tasks.items[i] && table->tasks.items[i]->shard)
            task_check_once(table->tasks.items[i]);
}

/* All of the brokers' topics, once a topic check has needed them. */
struct topic_list {
    bool asked;
    const char **names;
    size_t count;
};

static void suggest_topic(struct worker *worker, const char *missing, struct topic_list *list,
                          struct error *problem)
{
    struct error ignored;
    if (!list->asked &&
        !CALL(worker, list_topics, &worker->scratch, &list->names, &list->count, &ignored))
        list->count = 0;
    list->asked = true;
    const char *nearest = topics_find_nearest(missing, list->names, list->count);
    if (nearest)
        error_hint(problem, "Did you mean \"%s\"? If not: " LATE_TOPIC_HINT, nearest);
}

/* A conflict ends the process, and does so before it joins the group. */
static bool check_sources(struct worker *worker, struct finding *finding, struct topic_list *list,
                          struct error *err)
{
    struct group_table *table = finding->table;
    if (finding->failed)
        return true;
    if (finding->agreed && finding->agreed != table->definition &&
        (!conflict_check(table->table, finding->agreed, err) ||
         !feeds_check(worker_home(worker), table->table, finding->agreed, err)))
        return false;
    for (uint32_t flow = 0; flow < table->table->flow_count && !finding->failed; flow++) {
        struct error problem;
        if (has_ends(finding, flow)) {
            finding->shard_count += with_partitions_count(finding->agreed, flow);
            check_once_source(finding, flow);
            finding->failed = table->problem_lasts;
            continue;
        }
        finding->shard_count += MAX(finding->sources[flow].partition_count,
                                    with_partitions_count(finding->agreed, flow));
        if (check_source(finding, flow, &problem))
            continue;
        /* A topic that the table has read was not mistyped. */
        if (error_is(&problem, "topic_missing") && !table->problem && !finding->agreed)
            suggest_topic(worker, finding->sources[flow].name, list, &problem);
        fail(worker, finding, &problem);
        table->problem_of_source = error_is(table->problem, problem.code);
    }
    return true;
}

static bool check_own_topic(const struct topic_info *topic, const char *id, struct error *problem)
{
    if (topic->forbidden)
        return check_exists(topic, problem);
    if (topic->partition_count > 0 && strcmp(topic->id, id) == 0)
        return true;
    error_set(problem, ERROR_TABLE, "changelog_lost", "topic \"%s\" was deleted%s", topic->name,
              topic->partition_count ? " and recreated" : "");
    error_detail(problem, "It held part of the table's state. `dump` without -b still shows what a "
                          "state folder has.");
    return error_hint(problem,
                      "Bring the table back with `tideline replay PIPELINE --from CHECKPOINT`. "
                      "Without a checkpoint, build it again under another name.");
}

static void check_own_topics(struct worker *worker, struct finding *finding)
{
    struct error problem;
    if (!finding->failed && finding->agreed &&
        (!check_own_topic(changelog_of(finding), finding->agreed->changelog_id, &problem) ||
         !check_own_topic(inbox_of(finding), finding->agreed->inbox_id, &problem)))
        fail(worker, finding, &problem);
}

/* A table that has never read a record can start with any topic. */
static void check_feed_topics(struct worker *worker, struct finding *finding)
{
    const struct table *table = finding->table->table;
    if (!finding->agreed || worker->setup.dry_run ||
        (!definition_is_used(finding->agreed) && !finding->table->definition))
        return;
    for (size_t i = 0; i < table->feed_count && !finding->failed; i++) {
        const struct feed *feed = &table->feeds[i];
        struct error problem;
        if (!feed_topic_check(feed, feed_find(worker_home(worker), table, feed, finding->agreed),
                              &feeds_of(finding)[i], &problem))
            fail(worker, finding, &problem);
    }
}

static bool needs_preparing(const struct finding *finding)
{
    return !finding->failed && finding->table->prepared_shard_count != finding->shard_count;
}

/* A table's topics are its changelog, its inbox, and then its feeds. */
#define OWN_TOPICS 2

static size_t topic_count(const struct finding *finding)
{
    return needs_preparing(finding) ? OWN_TOPICS + finding->table->table->feed_count : 0;
}

static void ask_for_topics(const struct worker *worker, const struct finding *finding,
                           struct topic_spec *specs)
{
    const struct group_table *table = finding->table;
    const struct topic_spec *own[OWN_TOPICS] = {&table->changelog, &table->inbox};
    for (size_t i = 0; i < OWN_TOPICS; i++) {
        specs[i].info =
            (struct topic_info){own[i]->info.name, .partition_count = finding->shard_count};
        specs[i].role = own[i]->role;
        specs[i].may_create = !finding->agreed;
        specs[i].may_grow = true;
    }
    for (size_t i = 0; i < table->table->feed_count; i++) {
        const struct feed *feed = &table->table->feeds[i];
        const struct defined_feed *known =
            feed_find(worker_home(worker), table->table, feed, finding->agreed);
        struct topic_spec *spec = &specs[OWN_TOPICS + i];
        spec->info.name = table->feed_topics[i];
        spec->info.partition_count = known ? known->partition_count : finding->shard_count;
        spec->role = feed->style.shape == SHAPE_UPSERT ? TOPIC_UPSERTS : TOPIC_FEED;
        spec->may_create = true;
    }
}

static void take_prepared(struct worker *worker, struct finding *finding,
                          const struct topic_spec *specs)
{
    struct group_table *table = finding->table;
    size_t count = topic_count(finding);
    bool reported = worker->setup.number > 0;
    for (size_t i = 0; i < count; i++) {
        const struct error *problem = &specs[i].problem;
        if (problem->class != ERROR_NONE && !finding->failed) {
            reported |= table->problem && error_is(table->problem, problem->code);
            fail(worker, finding, problem);
        } else if (problem->class != ERROR_NONE && !reported) {
            log_table_error(table->table->name, problem);
        }
    }
    if (finding->failed)
        return;
    table->changelog = specs[0];
    table->inbox = specs[1];
    table->prepared_shard_count = finding->shard_count;
    table->changelog_producer =
        CALL(worker, open_producer_topic, table->changelog.info.name, TOPIC_CHANGELOG);
    table->inbox_producer = CALL(worker, open_producer_topic, table->inbox.info.name, TOPIC_INBOX);
    for (size_t i = 0; i < table->table->feed_count; i++) {
        const struct topic_spec *spec = &specs[OWN_TOPICS + i];
        table->feeds[i].topic = spec->info;
        table->feeds[i].producer_topic =
            CALL(worker, open_producer_topic, spec->info.name, spec->role);
    }
}

static bool prepare_topics(struct worker *worker, struct finding *findings, struct error *err)
{
    size_t count = 0;
    for (size_t i = 0; i < worker->tables.count; i++)
        count += topic_count(&findings[i]);
    if (count == 0)
        return true;
    struct topic_spec *specs = arena_zeroed(&worker->scratch, count, sizeof *specs);
    for (size_t i = 0, next = 0; i < worker->tables.count; next += topic_count(&findings[i++]))
        if (needs_preparing(&findings[i]))
            ask_for_topics(worker, &findings[i], specs + next);
    if (!CALL(worker, prepare_topics, specs, count, err))
        return false;
    for (size_t i = 0; i < worker->tables.count; i++) {
        size_t taken = topic_count(&findings[i]);
        if (taken)
            take_prepared(worker, &findings[i], specs);
        specs += taken;
    }
    return true;
}

static bool revise_feeds(struct worker *worker, const struct group_table *table,
                         struct definition *draft)
{
    int32_t *counts = arena_zeroed(&worker->scratch, table->table->feed_count, sizeof *counts);
    for (size_t i = 0; i < table->table->feed_count; i++)
        counts[i] = table->feeds[i].topic.partition_count;
    bool revised = feeds_revise(worker_home(worker), table->table, counts, draft);
    bool replaceable = !definition_is_used(draft) && !table->definition;
    for (size_t i = 0; i < table->table->feed_count && !worker->setup.dry_run; i++) {
        const char **id = &draft->feeds[i].topic_id;
        if (((*id)[0] && !replaceable) || strcmp(*id, table->feeds[i].topic.id) == 0)
            continue;
        *id = table->feeds[i].topic.id;
        revised = true;
    }
    return revised;
}

/* The next revision, if the agreed one has other feeds than this pipeline; else NULL. */
static struct definition *propose_feeds(struct worker *worker, const struct finding *finding)
{
    struct definition *draft = definition_copy(finding->agreed);
    draft->revision++;
    if (revise_feeds(worker, finding->table, draft))
        return draft;
    definition_free(draft);
    return NULL;
}

/* The first revision, or one with a shard for each partition that was added, or other ONCE flows.
 */
static struct definition *propose_shards(struct worker *worker, const struct finding *finding,
                                         struct error *err)
{
    const struct group_table *table = finding->table;
    const struct definition *agreed = finding->agreed;
    struct definition *draft = agreed ? definition_copy(agreed) : definition_draft(table->table);
    struct source_partition *source_partitions =
        arena_zeroed(&worker->scratch, (size_t)finding->shard_count, sizeof *source_partitions);
    int32_t count = agreed ? agreed->shard_count : 0;
    memcpy(source_partitions, draft->source_partitions, (size_t)count * sizeof *source_partitions);
    for (uint32_t flow = 0; !agreed && flow < draft->flow_count; flow++)
        if (table->table->flows[flow].snapshot)
            source_partitions[count++] = (struct source_partition){.flow = flow};
    for (uint32_t flow = 0; flow < draft->flow_count; flow++) {
        const struct topic_info *source = &finding->sources[flow];
        if (has_ends(finding, flow) || draft->flows[flow].files)
            continue;
        draft->flows[flow].topic_id = source->id;
        for (int32_t i = with_partitions_count(agreed, flow); i < source->partition_count; i++)
            source_partitions[count++] = (struct source_partition){.flow = flow, .partition = i};
    }
    for (uint32_t flow = 0; !agreed && flow < draft->flow_count; flow++)
        if (draft->flows[flow].files && !table->table->flows[flow].snapshot)
            source_partitions[count++] = (struct source_partition){.flow = flow};
    draft->source_partitions = source_partitions;
    draft->shard_count = count;
    if (!definition_is_used(draft))
        draft->key_shard_count =
            table_has_snapshots(table->table) ? 1 : definition_count_key_shards(draft);
    if (agreed) {
        draft->revision++;
    } else {
        revise_feeds(worker, table, draft);
        draft->changelog_id = table->changelog.info.id;
        draft->inbox_id = table->inbox.info.id;
    }
    struct definition *proposal =
        extents_find(worker, table->table, draft, err) ? definition_copy(draft) : NULL;
    definition_free(draft);
    return proposal;
}

static bool refuse_rival(const struct group_table *table, struct error *err)
{
    error_set(err, ERROR_USAGE, "definition_changed",
              "another member has given table \"%s\" another definition", table->table->name);
    return error_hint(err, "Run all members of a group with the same pipeline.");
}

/* Proposes what the table lacks, or else adopts the agreed definition. */
static bool settle(struct worker *worker, const struct finding *finding, struct error *err)
{
    struct group_table *table = finding->table;
    const struct definition *agreed = finding->agreed;
    if (finding->failed || table->proposal)
        return true;
    if (agreed && agreed != table->definition)
        table->proposal = conflict_replace(table->table, agreed);
    if (agreed && agreed != table->definition && !table->proposal)
        table->proposal = propose_feeds(worker, finding);
    bool suits = agreed && extents_suit(agreed, table->table);
    if (table->definition && (table->proposal || !suits))
        return refuse_rival(table, err);
    if (table->proposal || !suits || agreed->shard_count < finding->shard_count) {
        worker->topic_check_due = true;
        if (table->proposal || !extents_can_find(worker, table->table))
            return true;
        table->proposal = propose_shards(worker, finding, err);
        return table->proposal;
    }
    table_registry_set_problem(worker, table, NULL, false);
    if (agreed != table->definition)
        table_registry_adopt(worker, table, agreed);
    return true;
}

/* A stopped table's topic stays subscribed, so that it causes no rebalance for the others. */
static bool subscribe(struct worker *worker, struct error *err)
{
    struct map wanted = {0};
    for (size_t i = 0; i < worker->tables.count; i++) {
        const struct group_table *table = worker->tables.items[i];
        for (uint32_t flow = 0; table->definition && flow < table->table->flow_count; flow++) {
            const char *topic = dealt_topic(table, flow);
            map_place(&wanted, slice_of(topic))->value = (char *)topic;
        }
    }
    const char **topics = arena_zeroed(&worker->scratch, wanted.count, sizeof *topics);
    size_t count = 0;
    size_t cursor = 0;
    for (const struct map_item *item; (item = map_next(&wanted, &cursor));)
        topics[count++] = item->value;
    map_free(&wanted);
    if (count == worker->subscribed_count)
        return true;
    if (!CALL(worker, join, topics, count, err))
        return false;
    worker->subscribed_count = count;
    return true;
}

static bool check_any_readable(const struct worker *worker, struct error *err)
{
    if (worker->topics_checked || worker->setup.pipeline->wildcard_count)
        return true;
    for (size_t i = 0; i < worker->tables.count; i++)
        if (!worker->tables.items[i]->problem ||
            control_definition(worker->control, worker->tables.items[i]->table->name))
            return true;
    error_set(err, ERROR_FATAL, "nothing_to_read", "no table can start");
    return error_hint(err, "See the errors above.");
}

/* Returns a finding for each table, or NULL. */
static struct finding *examine(struct worker *worker, struct error *err)
{
    struct finding *findings =
        arena_zeroed(&worker->scratch, worker->tables.count + 1, sizeof *findings);
    if (!describe_topics(worker, findings, err))
        return NULL;
    struct topic_list list = {0};
    for (size_t i = 0; i < worker->tables.count; i++) {
        if (!check_sources(worker, &findings[i], &list, err))
            return NULL;
        check_own_topics(worker, &findings[i]);
        check_feed_topics(worker, &findings[i]);
    }
    return prepare_topics(worker, findings, err) ? findings : NULL;
}

void topic_check_report_topics(struct worker *worker)
{
    struct error ignored;
    if (table_registry_discover(worker, &ignored))
        examine(worker, &ignored);
}

bool topic_check_run(struct worker *worker, struct error *err)
{
    worker->topic_check_due = true;
    if (!table_registry_discover(worker, err) || !extents_take_census(worker, err))
        return false;
    struct finding *findings = examine(worker, err);
    if (!findings || !check_any_readable(worker, err))
        return false;

    worker->topic_check_due = false;
    worker->topics_checked = true;
    worker->topics_checked_ms = worker->now_ms;
    for (size_t i = 0; i < worker->tables.count; i++)
        if (!settle(worker, &findings[i], err))
            return false;
    /* While proposals are out, joining waits, so that one rebalance serves them all. */
    if (once_find_ends(worker, err) && (worker->topic_check_due || subscribe(worker, err)))
        return true;
    worker->topic_check_due = true;
    return false;
}
