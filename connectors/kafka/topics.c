#include "connectors/kafka/topics.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/map.h"
#include "connectors/kafka/embedded_internal.h"

/* Making hundreds of partitions keeps a broker busy for many seconds. */
#define CHANGE_TIMEOUT_MS 20000
#define SETTLE_PAUSE_MS 20

#define TOMBSTONE_RETENTION_MS 604800000
#define QUOTED(text) #text
#define TEXT_OF(number) QUOTED(number)

struct config {
    const char *key, *value;
    bool required; /* Of a topic that exists, or records could be lost. */
};

/* Only closed segments are compacted or deleted, so ours close sooner than the default's gigabyte
 * or week. A segment must still hold the largest message. */
static const struct config role_configs[][6] = {
    [TOPIC_FEED] = {{0}},
    [TOPIC_UPSERTS] = {{"cleanup.policy", "compact", false}},
    [TOPIC_DEAD_LETTERS] = {{"cleanup.policy", "delete", false},
                            {"retention.ms", "-1", false},
                            {"retention.bytes", "-1", false}},
    [TOPIC_CHANGELOG] = {{"cleanup.policy", "compact", true},
                         {"delete.retention.ms", TEXT_OF(TOMBSTONE_RETENTION_MS), false},
                         /* So that erased values do go. */
                         {"max.compaction.lag.ms", TEXT_OF(TOMBSTONE_RETENTION_MS), false},
                         {"segment.bytes", "134217728", false},
                         {"segment.ms", "14400000", false}},
    [TOPIC_INBOX] = {{"cleanup.policy", "delete", true},
                     {"retention.ms", "-1", true},
                     {"retention.bytes", "-1", true},
                     {"segment.bytes", "134217728", false}},
    [TOPIC_CONTROL] = {{"cleanup.policy", "delete", true},
                       {"retention.ms", "-1", true},
                       {"retention.bytes", "-1", true}},
};

/* One distinct topic on its way to being ready. */
struct topic_job {
    struct topic_spec *spec;
    int32_t needed;
    bool changing; /* Created or grown, by us or a peer, and maybe not yet visible. */
    bool created;  /* By us, so its settings are known. */
};

struct preparation {
    struct admin *admin;
    const char *brokers;
    struct kafka_embedded *embedded;
    struct topic_job *topic_jobs;
    size_t count;
    struct map by_name;
};

static bool is_usable(const struct topic_job *topic_job)
{
    return topic_job->spec->problem.class == ERROR_NONE;
}

static bool takes_any_count(enum topic_role role)
{
    return topic_role_is_feed(role) || role == TOPIC_DEAD_LETTERS;
}

static bool describe(struct preparation *work, struct error *err)
{
    struct topic_info *infos = memory_zeroed(work->count, sizeof *infos);
    for (size_t i = 0; i < work->count; i++)
        infos[i].name = work->topic_jobs[i].spec->info.name;
    bool ok = admin_describe(work->admin, infos, work->count, err);
    for (size_t i = 0; ok && i < work->count; i++)
        work->topic_jobs[i].spec->info = infos[i];
    free(infos);
    return ok;
}

static void refuse_creation(const struct preparation *work, struct topic_job *topic_job,
                            bool for_rights, const char *reason)
{
    struct topic_spec *spec = topic_job->spec;
    struct buffer hint = {0};
    buffer_format(&hint,
                  "Create it:\n  kafka-topics --bootstrap-server %s --create --topic %s "
                  "--partitions %d --config max.message.bytes=%zu",
                  work->brokers, spec->info.name, MAX(topic_job->needed, 1), MESSAGE_BYTES_MAX);
    for (const struct config *config = role_configs[spec->role]; config->key; config++)
        buffer_format(&hint, " --config %s=%s", config->key, config->value);
    if (for_rights) {
        client_forbidden(work->admin->cluster, spec->info.name, "Create", &spec->problem);
        buffer_format(&hint, "\nOr let Tideline do so, with the right to Create. %s",
                      spec->problem.hint);
    }
    if (for_rights && spec->role == TOPIC_CONTROL) {
        buffer_format(&hint, "\nEither way it needs Read on its sources, and these:");
        client_write_grants(work->admin->cluster, &hint);
    }
    error_set(&spec->problem, ERROR_TABLE, "topic_not_created", "cannot create topic \"%s\": %s",
              spec->info.name, reason);
    error_hint(&spec->problem, "%s", buffer_text(&hint));
    buffer_free(&hint);
}

static void refuse_count(const struct preparation *work, struct topic_job *topic_job)
{
    struct topic_spec *spec = topic_job->spec;
    error_set(&spec->problem, ERROR_TABLE, "topic_partitions",
              "topic \"%s\" has %d partitions, and needs %d", spec->info.name,
              spec->info.partition_count, topic_job->needed);
    if (spec->info.partition_count < topic_job->needed)
        error_hint(&spec->problem,
                   "Add them:\n  kafka-topics --bootstrap-server %s --alter --topic %s "
                   "--partitions %d",
                   work->brokers, spec->info.name, topic_job->needed);
    else
        error_hint(&spec->problem,
                   "Choose another --name or, if the topic holds nothing of value, delete it:\n"
                   "  kafka-topics --bootstrap-server %s --delete --topic %s",
                   work->brokers, spec->info.name);
}

static bool is_to_create(const struct topic_job *topic_job)
{
    return is_usable(topic_job) && topic_job->spec->may_create &&
           topic_job->spec->info.partition_count == 0;
}

static bool is_too_small(const struct topic_job *topic_job)
{
    int32_t count = topic_job->spec->info.partition_count;
    return is_usable(topic_job) && count > 0 && count < topic_job->needed &&
           !takes_any_count(topic_job->spec->role);
}

static rd_kafka_NewTopic_t *new_topic(const struct topic_job *topic_job)
{
    char text[128];
    rd_kafka_NewTopic_t *topic = rd_kafka_NewTopic_new(
        topic_job->spec->info.name, topic_job->needed > 0 ? topic_job->needed : -1, -1, text,
        sizeof text);
    if (!topic)
        return NULL;
    snprintf(text, sizeof text, "%zu", MESSAGE_BYTES_MAX);
    rd_kafka_NewTopic_set_config(topic, "max.message.bytes", text);
    for (const struct config *config = role_configs[topic_job->spec->role]; config->key; config++)
        rd_kafka_NewTopic_set_config(topic, config->key, config->value);
    return topic;
}

static bool read_creations(struct preparation *work, rd_kafka_event_t *reply, struct error *err)
{
    size_t count;
    const rd_kafka_topic_result_t **results = rd_kafka_CreateTopics_result_topics(reply, &count);
    for (size_t i = 0; i < count; i++) {
        struct topic_job *topic_job =
            map_get(&work->by_name, slice_of(rd_kafka_topic_result_name(results[i])));
        rd_kafka_resp_err_t code = rd_kafka_topic_result_error(results[i]);
        const char *reason = rd_kafka_topic_result_error_string(results[i]);
        topic_job->created = !code;
        topic_job->changing = !code || code == RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS;
        if (topic_job->changing)
            continue;
        if (client_may_pass(code))
            return client_fail(work->admin->cluster, code, "create topics", err);
        refuse_creation(work, topic_job,
                        code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED ||
                            code == RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED,
                        reason ? reason : rd_kafka_err2str(code));
    }
    return true;
}

static bool create_missing(struct preparation *work, struct error *err)
{
    LIST(rd_kafka_NewTopic_t *) topics = {0};
    for (struct topic_job *topic_job = work->topic_jobs; topic_job < work->topic_jobs + work->count;
         topic_job++) {
        if (!is_to_create(topic_job))
            continue;
        if (work->embedded) {
            embedded_create_topic(work->embedded, topic_job->spec->info.name,
                                  MAX(topic_job->needed, 1));
            topic_job->changing = true;
            continue;
        }
        rd_kafka_NewTopic_t *topic = new_topic(topic_job);
        if (topic)
            LIST_PUSH(topics, topic);
        else
            refuse_creation(work, topic_job, false, "too many partitions");
    }
    if (topics.count == 0)
        return true;

    struct admin_request request =
        admin_begin(work->admin, RD_KAFKA_ADMIN_OP_CREATETOPICS, CHANGE_TIMEOUT_MS);
    rd_kafka_CreateTopics(work->admin->client, topics.items, topics.count, request.options,
                          request.replies);
    rd_kafka_NewTopic_destroy_array(topics.items, topics.count);
    free(topics.items);
    rd_kafka_event_t *reply = admin_finish(work->admin, &request, "create topics", err);
    bool ok = reply && read_creations(work, reply, err);
    rd_kafka_event_destroy(reply);
    return ok;
}

static bool read_growths(struct preparation *work, rd_kafka_event_t *reply, struct error *err)
{
    size_t count;
    const rd_kafka_topic_result_t **results =
        rd_kafka_CreatePartitions_result_topics(reply, &count);
    for (size_t i = 0; i < count; i++) {
        struct topic_job *topic_job =
            map_get(&work->by_name, slice_of(rd_kafka_topic_result_name(results[i])));
        rd_kafka_resp_err_t code = rd_kafka_topic_result_error(results[i]);
        /* The second is the answer when a peer has already added them. */
        topic_job->changing = !code || code == RD_KAFKA_RESP_ERR_INVALID_PARTITIONS;
        if (topic_job->changing)
            continue;
        if (client_may_pass(code))
            return client_fail(work->admin->cluster, code, "add partitions", err);
        refuse_count(work, topic_job);
        error_detail(&topic_job->spec->problem,
                     "Adding them needs the right to Alter, and failed: %s.",
                     rd_kafka_err2str(code));
    }
    return true;
}

static bool grow_small(struct preparation *work, struct error *err)
{
    LIST(rd_kafka_NewPartitions_t *) growths = {0};
    for (struct topic_job *topic_job = work->topic_jobs; topic_job < work->topic_jobs + work->count;
         topic_job++) {
        if (!is_too_small(topic_job))
            continue;
        char reason[128];
        rd_kafka_NewPartitions_t *growth = NULL;
        if (topic_job->spec->may_grow && !work->embedded)
            growth = rd_kafka_NewPartitions_new(topic_job->spec->info.name,
                                                (size_t)topic_job->needed, reason, sizeof reason);
        if (growth)
            LIST_PUSH(growths, growth);
        else
            refuse_count(work, topic_job);
    }
    if (growths.count == 0)
        return true;

    struct admin_request request =
        admin_begin(work->admin, RD_KAFKA_ADMIN_OP_CREATEPARTITIONS, CHANGE_TIMEOUT_MS);
    rd_kafka_CreatePartitions(work->admin->client, growths.items, growths.count, request.options,
                              request.replies);
    rd_kafka_NewPartitions_destroy_array(growths.items, growths.count);
    free(growths.items);
    rd_kafka_event_t *reply = admin_finish(work->admin, &request, "add partitions", err);
    bool ok = reply && read_growths(work, reply, err);
    rd_kafka_event_destroy(reply);
    return ok;
}

/* Succeeds if every changed topic shows its change, and each of its leaders answers. */
static bool try_settle(struct preparation *work, bool grown, struct error *err)
{
    if (!describe(work, err))
        return false;
    LIST(struct partition_offset) partitions = {0};
    bool visible = true;
    for (const struct topic_job *topic_job = work->topic_jobs;
         topic_job < work->topic_jobs + work->count; topic_job++) {
        const struct topic_info *info = &topic_job->spec->info;
        if (!topic_job->changing)
            continue;
        visible &= info->partition_count >= (grown ? topic_job->needed : 1);
        for (int32_t i = 0; i < info->partition_count; i++)
            LIST_PUSH(partitions, (struct partition_offset){.topic = info->name, .partition = i});
    }
    bool ok = visible ? admin_query_bounds(work->admin, BOUND_NEWEST, partitions.items,
                                           partitions.count, err)
                      : client_fail(work->admin->cluster, RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE,
                                    "use the new topics yet", err);
    free(partitions.items);
    return ok;
}

/* The controller answers before the brokers have heard of a change. */
static bool settle(struct preparation *work, bool grown, struct error *err)
{
    bool any = false;
    for (size_t i = 0; i < work->count; i++)
        any |= work->topic_jobs[i].changing;
    int64_t deadline_ms = clock_steady_ms() + CHANGE_TIMEOUT_MS;
    while (any && !try_settle(work, grown, err)) {
        if (err->class != ERROR_RETRY || time_left_ms(deadline_ms) == 0)
            return false;
        clock_sleep_ms(SETTLE_PAUSE_MS);
    }
    for (size_t i = 0; i < work->count; i++)
        work->topic_jobs[i].changing = false;
    return true;
}

/* Returns "" if the broker does not say. */
static const char *config_value(const rd_kafka_ConfigResource_t *resource, const char *key)
{
    size_t count;
    const rd_kafka_ConfigEntry_t **entries = rd_kafka_ConfigResource_configs(resource, &count);
    for (size_t i = 0; i < count; i++)
        if (strcmp(rd_kafka_ConfigEntry_name(entries[i]), key) == 0 &&
            rd_kafka_ConfigEntry_value(entries[i]))
            return rd_kafka_ConfigEntry_value(entries[i]);
    return "";
}

#define ALTER_COMMAND "kafka-configs --bootstrap-server %s --alter --topic %s --add-config "

static void check_retention(const struct preparation *work, struct topic_spec *spec,
                            const rd_kafka_ConfigResource_t *resource)
{
    struct buffer found = {0}, wanted = {0};
    for (const struct config *config = role_configs[spec->role]; config->key; config++) {
        const char *value = config_value(resource, config->key);
        if (!config->required || strcmp(value, config->value) == 0)
            continue;
        buffer_format(&found, "%s%s=%s", found.size ? " and " : "", config->key, value);
        buffer_format(&wanted, "%s%s=%s", wanted.size ? "," : "", config->key, config->value);
    }
    if (found.size) {
        error_set(&spec->problem, ERROR_TABLE, "topic_settings",
                  "topic \"%s\" could lose records that are still needed", spec->info.name);
        error_detail(&spec->problem, "It has %s.", buffer_text(&found));
        error_hint(&spec->problem, "Change that:\n  " ALTER_COMMAND "%s", work->brokers,
                   spec->info.name, buffer_text(&wanted));
    }
    buffer_free(&found);
    buffer_free(&wanted);
    if (spec->role == TOPIC_CHANGELOG)
        spec->tombstone_retention_ms =
            strtoll(config_value(resource, "delete.retention.ms"), NULL, 10);
}

/* A feed's topic is its readers' to set, so this only warns. */
static void check_feed_policy(const struct preparation *work, const struct topic_spec *spec,
                              const rd_kafka_ConfigResource_t *resource)
{
    const char *policy = config_value(resource, "cleanup.policy");
    if (spec->role == TOPIC_UPSERTS && strstr(policy, "delete"))
        log_warning("topic \"%s\" has cleanup.policy=%s, so a row that does not change will expire "
                    "from it; to keep every row: " ALTER_COMMAND "cleanup.policy=compact",
                    spec->info.name, policy, work->brokers, spec->info.name);
    if (spec->role == TOPIC_FEED && strstr(policy, "compact"))
        log_warning("topic \"%s\" is compacted, so a reader may meet a row's update without its "
                    "insert; shape = 'upsert' is made for such a topic",
                    spec->info.name);
}

static bool read_configs(struct preparation *work, rd_kafka_event_t *reply, struct error *err)
{
    size_t count, small_count = 0;
    const char *small_name = NULL;
    const rd_kafka_ConfigResource_t **resources =
        rd_kafka_DescribeConfigs_result_resources(reply, &count);
    for (size_t i = 0; i < count; i++) {
        const char *name = rd_kafka_ConfigResource_name(resources[i]);
        struct topic_spec *spec =
            ((struct topic_job *)map_get(&work->by_name, slice_of(name)))->spec;
        rd_kafka_resp_err_t code = rd_kafka_ConfigResource_error(resources[i]);
        if (code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED) {
            /* Whoever only reads can do without: no tombstone is then taken to be kept. */
            if (spec->may_create && !takes_any_count(spec->role))
                client_forbidden(work->admin->cluster, name, "DescribeConfigs", &spec->problem);
            continue;
        }
        if (code)
            return client_fail(work->admin->cluster, code, "read the settings of topics", err);
        check_retention(work, spec, resources[i]);
        check_feed_policy(work, spec, resources[i]);
        if (spec->may_create && strtoull(config_value(resources[i], "max.message.bytes"), NULL,
                                         10) < MESSAGE_BYTES_MAX) {
            small_name = name;
            small_count++;
        }
    }
    if (small_name)
        log_warning("topic \"%s\"%s may refuse a large row, which would stop its table; to allow "
                    "any: " ALTER_COMMAND "max.message.bytes=%zu",
                    small_name, small_count > 1 ? " (and others)" : "", work->brokers, small_name,
                    MESSAGE_BYTES_MAX);
    return true;
}

static bool check_existing(struct preparation *work, struct error *err)
{
    LIST(rd_kafka_ConfigResource_t *) resources = {0};
    for (struct topic_job *topic_job = work->topic_jobs; topic_job < work->topic_jobs + work->count;
         topic_job++) {
        struct topic_spec *spec = topic_job->spec;
        if (spec->role == TOPIC_CONTROL && spec->info.partition_count > 1)
            refuse_count(work, topic_job);
        if (!is_usable(topic_job) || spec->info.partition_count == 0)
            continue;
        if (!topic_job->created && !work->embedded)
            LIST_PUSH(resources,
                      rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, spec->info.name));
        else if (spec->role == TOPIC_CHANGELOG)
            spec->tombstone_retention_ms = TOMBSTONE_RETENTION_MS;
    }
    if (resources.count == 0)
        return true;

    struct admin_request request =
        admin_begin(work->admin, RD_KAFKA_ADMIN_OP_DESCRIBECONFIGS, CALL_TIMEOUT_MS);
    rd_kafka_DescribeConfigs(work->admin->client, resources.items, resources.count, request.options,
                             request.replies);
    rd_kafka_ConfigResource_destroy_array(resources.items, resources.count);
    free(resources.items);
    rd_kafka_event_t *reply =
        admin_finish(work->admin, &request, "read the settings of topics", err);
    bool ok = reply && read_configs(work, reply, err);
    rd_kafka_event_destroy(reply);
    return ok;
}

static bool prepare(struct preparation *work, struct error *err)
{
    if (!describe(work, err))
        return false;
    for (size_t i = 0; i < work->count; i++) {
        struct topic_spec *spec = work->topic_jobs[i].spec;
        if (spec->info.forbidden && spec->may_create)
            refuse_creation(work, &work->topic_jobs[i], true, "no right even to Describe it");
        else if (spec->info.forbidden)
            client_forbidden(work->admin->cluster, spec->info.name, "Describe", &spec->problem);
    }
    return create_missing(work, err) && settle(work, false, err) && grow_small(work, err) &&
           settle(work, true, err) && check_existing(work, err);
}

bool topics_prepare(struct admin *admin, struct topic_spec *specs, size_t count, struct error *err)
{
    if (count == 0)
        return true;
    struct preparation work = {
        .admin = admin,
        .brokers = settings_brokers(admin->cluster->settings),
        .embedded = settings_embedded(admin->cluster->settings),
        .topic_jobs = memory_zeroed(count, sizeof *work.topic_jobs),
    };
    /* The work is done on copies, so that a call that fails can be repeated as it is. */
    struct topic_spec *copies = memory_zeroed(count, sizeof *copies);
    for (size_t i = 0; i < count; i++) {
        struct map_item *item = map_place(&work.by_name, slice_of(specs[i].info.name));
        if (!item->value) {
            copies[i].info.name = specs[i].info.name;
            copies[i].role = specs[i].role;
            work.topic_jobs[work.count].spec = &copies[i];
            item->value = &work.topic_jobs[work.count++];
        }
        struct topic_job *topic_job = item->value;
        topic_job->needed = specs[i].role == TOPIC_CONTROL
                                ? 1
                                : MAX(topic_job->needed, specs[i].info.partition_count);
        topic_job->spec->may_create |= specs[i].may_create;
        topic_job->spec->may_grow |= specs[i].may_grow;
    }

    bool ok = prepare(&work, err);
    for (size_t i = 0; ok && i < count; i++) {
        const char *name = specs[i].info.name;
        const struct topic_job *topic_job = map_get(&work.by_name, slice_of(name));
        specs[i].info = topic_job->spec->info;
        specs[i].info.name = name;
        specs[i].tombstone_retention_ms = topic_job->spec->tombstone_retention_ms;
        specs[i].problem = topic_job->spec->problem;
    }
    free(copies);
    free(work.topic_jobs);
    map_free(&work.by_name);
    return ok;
}
