#include "connectors/kafka/settings_internal.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/disk.h"
#include "base/text.h"

#define SESSION_TIMEOUT_MS 10000
#define TRANSACTION_TIMEOUT_MS 10000

/* The embedded cluster lets a rebalance last for all but a second of the session. */
#define EMBEDDED_SESSION_TIMEOUT_MS 3000

#define FOR(kind) (1U << (kind))
#define CONSUMERS (FOR(CLIENT_MEMBER) | FOR(CLIENT_READER))
#define PRODUCERS (FOR(CLIENT_WRITER) | FOR(CLIENT_APPENDER))
#define ALL (FOR(CLIENT_ADMIN) | CONSUMERS | PRODUCERS)

struct kafka_setting {
    const char *key, *value;
};

struct kafka_settings {
    struct arena arena;
    LIST(struct kafka_setting) given;
    struct kafka_embedded *embedded;
    setting_offer *offer;
    void *offer_context;
};

static const struct {
    const char *key, *value;
    unsigned clients;
} defaults[] = {
    {"socket.nagle.disable", "true", ALL},
    {"socket.keepalive.enable", "true", ALL},
    {"enable.metrics.push", "false", ALL},
    {"log.thread.name", "false", ALL},
    {"reconnect.backoff.ms", "20", ALL},
    {"reconnect.backoff.max.ms", "1000", ALL},
    /* A transaction that follows another at once is told to retry, and waits this long. */
    {"retry.backoff.ms", "5", ALL},
    {"retry.backoff.max.ms", "250", ALL},
    {"topic.metadata.refresh.fast.interval.ms", "50", ALL},
    /* Below the transaction timeout, so that a missing topic is told from an outage. */
    {"topic.metadata.propagation.max.ms", "3000", ALL},
    {"topic.metadata.refresh.interval.ms", "10000", FOR(CLIENT_MEMBER)},
    {"check.crcs", "true", FOR(CLIENT_READER)},
    /* A new watch waits for the fetch in flight, and an idle fetch costs CPU for each partition. */
    {"fetch.wait.max.ms", "100", FOR(CLIENT_READER)},
    {"fetch.queue.backoff.ms", "10", FOR(CLIENT_READER)},
    {"fetch.error.backoff.ms", "100", FOR(CLIENT_READER)},
    {"receive.message.max.bytes", "268435456", FOR(CLIENT_READER)},
    {"compression.type", "lz4", PRODUCERS},
    /* The writer makes the batches. This is long enough to hand one over. */
    {"linger.ms", "5", FOR(CLIENT_WRITER)},
    {"batch.num.messages", "100000", FOR(CLIENT_WRITER)},
    /* The writer keeps to its own budget. */
    {"queue.buffering.max.messages", "10000000", FOR(CLIENT_WRITER)},
    {"linger.ms", "0", FOR(CLIENT_APPENDER)},
};

static const struct fixed {
    const char *key, *alias, *value;
    unsigned clients;
    const char *reason;
} fixed[] = {
    {"isolation.level", NULL, "read_committed", CONSUMERS, "Aborted records must stay unseen."},
    {"enable.auto.commit", "auto.commit.enable", "false", CONSUMERS,
     "Offsets are committed only in transactions."},
    {"enable.auto.offset.store", NULL, "false", CONSUMERS,
     "Offsets are committed only in transactions."},
    {"auto.offset.reset", NULL, "error", CONSUMERS,
     "Lost records must stop a table, not be skipped. A source's \"start\" option says where to "
     "begin."},
    {"partition.assignment.strategy", NULL, "roundrobin", FOR(CLIENT_MEMBER),
     "Shards are dealt out one by one, and all are given up at each rebalance."},
    {"group.protocol", NULL, "classic", CONSUMERS, "Fencing rests on the group's generation."},
    {"enable.partition.eof", NULL, "true", FOR(CLIENT_READER),
     "A restore must learn where its changelog ends."},
    {"allow.auto.create.topics", NULL, "false", ALL,
     "A topic made by the broker would have the wrong partitions and retention."},
    {"acks", "request.required.acks", "all", PRODUCERS, "A commit must survive a lost broker."},
    {"enable.idempotence", NULL, "true", PRODUCERS, "A retry must not write a record twice."},
    {"delivery.report.only.error", NULL, "false", PRODUCERS,
     "Every record of a transaction must be accounted for."},
    {"enabled_events", NULL, "0", 0, "Tideline chooses which events it serves."},
    {"log.queue", NULL, "false", 0, "Tideline writes the library's log with its own."},
};

/* A key goes to the clients of the first prefix that it has, or else to all. */
static const struct {
    const char *prefix;
    unsigned clients;
} scopes[] = {
    {"group.instance.id", 0},
    {"transactional.id", 0},
    /* Nothing reads the reports, and they would pile up in a client that is never polled. */
    {"statistics.", 0},
    {"group.", CONSUMERS},
    {"coordinator.", CONSUMERS},
    {"session.", FOR(CLIENT_MEMBER)},
    {"heartbeat.", FOR(CLIENT_MEMBER)},
    {"max.poll.", FOR(CLIENT_MEMBER)},
    {"auto.commit.", FOR(CLIENT_READER)},
    {"check.crcs", FOR(CLIENT_READER)},
    {"consume.", FOR(CLIENT_READER)},
    {"fetch.", FOR(CLIENT_READER)},
    {"max.partition.fetch.", FOR(CLIENT_READER)},
    {"offset.store.", FOR(CLIENT_READER)},
    {"queued.", FOR(CLIENT_READER)},
    {"transaction.", FOR(CLIENT_WRITER)},
    {"batch.", PRODUCERS},
    {"compression.", PRODUCERS},
    {"delivery.", PRODUCERS},
    {"enable.gapless.", PRODUCERS},
    {"linger.", PRODUCERS},
    {"message.", PRODUCERS},
    {"partitioner", PRODUCERS},
    {"produce.", PRODUCERS},
    {"queue.", PRODUCERS},
    {"queuing.", PRODUCERS},
    {"request.", PRODUCERS},
    {"retries", PRODUCERS},
    {"sticky.", PRODUCERS},
};

struct kafka_settings *kafka_settings_new(void)
{
    return memory_zeroed(1, sizeof(struct kafka_settings));
}

void kafka_settings_free(struct kafka_settings *settings)
{
    if (!settings)
        return;
    arena_free(&settings->arena);
    free(settings->given.items);
    free(settings);
}

void kafka_settings_share(struct kafka_settings *settings, setting_offer *offer, void *context)
{
    settings->offer = offer;
    settings->offer_context = context;
}

/* Drops the "topic." that kcat allows before a topic's property. */
static const char *plain_key(const char *key)
{
    bool is_global =
        text_starts_with(key, "topic.metadata.") || text_starts_with(key, "topic.blacklist");
    if (text_starts_with(key, "topic.") && !is_global)
        return key + strlen("topic.");
    return strcmp(key, "metadata.broker.list") == 0 ? "bootstrap.servers" : key;
}

static bool check_known(const char *key, const char *value, struct error *err)
{
    char reason[400];
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_res_t result = rd_kafka_conf_set(conf, key, value, reason, sizeof reason);
    rd_kafka_conf_destroy(conf);
    if (result == RD_KAFKA_CONF_OK)
        return true;

    if (result == RD_KAFKA_CONF_UNKNOWN) {
        error_set(err, ERROR_USAGE, "kafka_setting_unknown", "unknown Kafka setting \"%s\"", key);
    } else {
        error_set(err, ERROR_USAGE, "kafka_setting_invalid", "cannot use the Kafka setting \"%s\"",
                  key);
        bool may_be_secret = text_starts_with(key, "sasl.") || text_starts_with(key, "ssl.");
        if (!may_be_secret || !strstr(reason, value))
            error_detail(err, "librdkafka says: %s.", reason);
    }
    return error_hint(err, "Settings have librdkafka's names and values, which \"kcat -X list\" "
                           "shows.");
}

/* Compares as librdkafka reads them, to which "all" is "-1" and "0" is "false". */
static bool mean_the_same(const char *key, const char *a, const char *b)
{
    const char *values[] = {a, b};
    char read[2][64] = {"", ""};
    bool valid = true;
    for (size_t i = 0; i < 2; i++) {
        char reason[128];
        size_t size = sizeof read[i];
        rd_kafka_conf_t *conf = rd_kafka_conf_new();
        valid &= rd_kafka_conf_set(conf, key, values[i], reason, sizeof reason) == RD_KAFKA_CONF_OK;
        valid &= rd_kafka_conf_get(conf, key, read[i], &size) == RD_KAFKA_CONF_OK;
        rd_kafka_conf_destroy(conf);
    }
    return valid && strcmp(read[0], read[1]) == 0;
}

static bool refuse(const char *key, const char *ours, const char *reason, struct error *err)
{
    error_set(err, ERROR_USAGE, "kafka_setting_refused",
              "the Kafka setting \"%s\" cannot be changed", key);
    if (ours)
        error_detail(err, "Tideline sets it to \"%s\". %s", ours, reason);
    else
        error_detail(err, "%s", reason);
    return error_hint(err, "Leave it out of -X and -F.");
}

static const struct fixed *find_fixed(const char *key)
{
    for (size_t i = 0; i < ARRAY_COUNT(fixed); i++)
        if (strcmp(key, fixed[i].key) == 0 || (fixed[i].alias && strcmp(key, fixed[i].alias) == 0))
            return &fixed[i];
    return NULL;
}

static bool add(struct kafka_settings *settings, struct slice assignment, bool trim_value,
                struct error *err)
{
    const char *equals = memchr(assignment.data, '=', assignment.size);
    struct slice name = {assignment.data, equals ? (size_t)(equals - assignment.data) : 0};
    if (text_trimmed(name).size == 0) {
        /* The text is not shown: it may be a password that lost its key. */
        error_set(err, ERROR_USAGE, "kafka_setting_invalid", "a Kafka setting is not key=value");
        return error_hint(err, "Write it as in security.protocol=SASL_SSL.");
    }
    struct slice rest = slice_after(assignment, name.size + 1);
    const char *typed = arena_text(&settings->arena, text_trimmed(name));
    const char *value = arena_text(&settings->arena, trim_value ? text_trimmed(rest) : rest);
    const char *key = plain_key(typed);

    bool taken = false;
    if (settings->offer && !settings->offer(settings->offer_context, typed, value, &taken, err))
        return false;
    if (taken)
        return true;
    if (text_starts_with(key, "test.mock."))
        return refuse(typed, NULL, "A mock cluster does not isolate transactions.", err);
    const struct fixed *rule = find_fixed(key);
    if (rule)
        return mean_the_same(rule->key, value, rule->value) ||
               refuse(typed, rule->value, rule->reason, err);
    if (!check_known(typed, value, err))
        return false;
    LIST_PUSH(settings->given, (struct kafka_setting){key, value});
    return true;
}

bool kafka_settings_add(struct kafka_settings *settings, const char *assignment, struct error *err)
{
    return add(settings, slice_of(assignment), false, err);
}

bool kafka_settings_load(struct kafka_settings *settings, const char *path, struct error *err)
{
    struct buffer content = {0};
    bool ok = disk_read_file(path, MIB, &content, err);
    struct slice rest = buffer_slice(&content);
    for (int number = 1; ok && rest.size; number++) {
        const char *end = memchr(rest.data, '\n', rest.size);
        size_t size = end ? (size_t)(end - rest.data) + 1 : rest.size;
        struct slice line = text_trimmed((struct slice){rest.data, size});
        rest = slice_after(rest, size);
        if (line.size && line.data[0] != '#' && !add(settings, line, true, err))
            ok = error_locate(err, "%s:%d", path, number);
    }
    buffer_free(&content);
    if (!ok)
        err->class = ERROR_USAGE;
    return ok;
}

const char *settings_get(const struct kafka_settings *settings, const char *key)
{
    for (size_t i = settings->given.count; i-- > 0;)
        if (strcmp(settings->given.items[i].key, key) == 0)
            return settings->given.items[i].value;
    return NULL;
}

const char *settings_brokers(const struct kafka_settings *settings)
{
    const char *brokers = settings_get(settings, "bootstrap.servers");
    return brokers ? brokers : "";
}

bool kafka_settings_have_brokers(const struct kafka_settings *settings)
{
    return settings_brokers(settings)[0] != '\0';
}

static int get_number(const struct kafka_settings *settings, const char *key, int otherwise)
{
    const char *value = settings_get(settings, key);
    return value ? (int)strtol(value, NULL, 0) : otherwise;
}

static int session_timeout_ms(const struct kafka_settings *settings)
{
    return get_number(settings, "session.timeout.ms",
                      settings->embedded ? EMBEDDED_SESSION_TIMEOUT_MS : SESSION_TIMEOUT_MS);
}

/* A member learns of a rebalance only from a heartbeat, so they are frequent. */
int settings_heartbeat_ms(const struct kafka_settings *settings)
{
    int derived_ms = MIN(MAX(session_timeout_ms(settings) / 10, 1), 500);
    return get_number(settings, "heartbeat.interval.ms", derived_ms);
}

int settings_transaction_timeout_ms(const struct kafka_settings *settings)
{
    return get_number(settings, "transaction.timeout.ms", TRANSACTION_TIMEOUT_MS);
}

void settings_set_embedded(struct kafka_settings *settings, struct kafka_embedded *embedded)
{
    settings->embedded = embedded;
}

struct kafka_embedded *settings_embedded(const struct kafka_settings *settings)
{
    return settings->embedded;
}

/* It starts with the group, so that one prefixed ACL covers every member's transactional.id. */
char *settings_member_name(const struct kafka_settings *settings, const struct kafka_member *member)
{
    const char *identity = settings_get(settings, "group.instance.id");
    if (!identity || !identity[0])
        identity = member->identity ? member->identity : "tideline";
    return memory_format("%s.%s-%d", member->group, identity, member->thread);
}

bool settings_suit_member(const struct kafka_settings *settings, const struct kafka_member *member,
                          struct error *err)
{
    const char *group = settings_get(settings, "group.id");
    if (group && strcmp(group, member->group) != 0)
        return refuse("group.id", member->group, "The group is what --name says.", err);

    const char *id = settings_get(settings, "transactional.id");
    char *ours = settings_member_name(settings, member);
    bool ok =
        !id || strcmp(id, ours) == 0 ||
        refuse("transactional.id", ours,
               "Each worker needs its own, which is made from --name and group.instance.id.", err);
    free(ours);
    return ok;
}

/* Every value is either ours or was checked when it was added. */
static void set(rd_kafka_conf_t *conf, const char *key, const char *value)
{
    char reason[256];
    rd_kafka_conf_res_t result = rd_kafka_conf_set(conf, key, value, reason, sizeof reason);
    assert(result == RD_KAFKA_CONF_OK);
    (void)result;
}

static void set_number(rd_kafka_conf_t *conf, const char *key, size_t number)
{
    char text[24];
    snprintf(text, sizeof text, "%zu", number);
    set(conf, key, text);
}

/* The queue is checked only before a fetch, and the fetch's limit counts compressed bytes: so the
 * queue gets half of the budget, and one fetch may expand 24-fold into the rest. A broker sends
 * a batch that is larger than these limits all the same. */
static void size_fetches(rd_kafka_conf_t *conf, const struct kafka_settings *settings,
                         size_t budget_bytes)
{
    const size_t message_overhead_bytes = 512;
    size_t queue_bytes = MIN(MAX(budget_bytes / 2, 256 * KIB), 256 * MIB);
    size_t fetch_bytes = (size_t)get_number(settings, "fetch.max.bytes",
                                            (int)MIN(MAX(budget_bytes / 48, 64 * KIB), 8 * MIB));
    set_number(conf, "queued.max.messages.kbytes", queue_bytes / 2 / KIB);
    set_number(conf, "queued.min.messages", queue_bytes / 2 / message_overhead_bytes);
    set_number(conf, "fetch.max.bytes", fetch_bytes);
    /* It limits nothing that is read, but librdkafka wants it no larger than a fetch. */
    set_number(conf, "message.max.bytes", MIN(MAX(fetch_bytes, 1000), MESSAGE_BYTES_MAX));
}

static void set_derived(rd_kafka_conf_t *conf, const struct kafka_settings *settings,
                        enum client_kind kind, const struct kafka_member *member)
{
    char *name = settings_member_name(settings, member);
    set(conf, "client.id", name);
    if (FOR(kind) & CONSUMERS)
        set(conf, "group.id", member->group);
    if (FOR(kind) & PRODUCERS) {
        set_number(conf, "message.max.bytes", MESSAGE_BYTES_MAX);
        set_number(conf, "batch.size", BATCH_BYTES_MAX);
        set_number(conf, "message.timeout.ms", (size_t)settings_transaction_timeout_ms(settings));
    }
    if (kind == CLIENT_MEMBER) {
        set(conf, "group.instance.id", name);
        set_number(conf, "session.timeout.ms", (size_t)session_timeout_ms(settings));
        set_number(conf, "heartbeat.interval.ms", (size_t)settings_heartbeat_ms(settings));
    } else if (kind == CLIENT_READER) {
        size_fetches(conf, settings, member->memory_bytes / 2);
    } else if (kind == CLIENT_WRITER) {
        set(conf, "transactional.id", name);
        set_number(conf, "transaction.timeout.ms",
                   (size_t)settings_transaction_timeout_ms(settings));
    }
    free(name);
}

static unsigned scope_of(const char *key)
{
    for (size_t i = 0; i < ARRAY_COUNT(scopes); i++)
        if (text_starts_with(key, scopes[i].prefix))
            return scopes[i].clients;
    return ALL;
}

rd_kafka_conf_t *settings_configure(const struct kafka_settings *settings, enum client_kind kind,
                                    const struct kafka_member *member)
{
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    for (size_t i = 0; i < ARRAY_COUNT(defaults); i++)
        if (defaults[i].clients & FOR(kind))
            set(conf, defaults[i].key, defaults[i].value);
    set_derived(conf, settings, kind, member);
    for (size_t i = 0; i < settings->given.count; i++)
        if (scope_of(settings->given.items[i].key) & FOR(kind))
            set(conf, settings->given.items[i].key, settings->given.items[i].value);
    for (size_t i = 0; i < ARRAY_COUNT(fixed); i++)
        if (fixed[i].clients & FOR(kind))
            set(conf, fixed[i].key, fixed[i].value);
    return conf;
}
