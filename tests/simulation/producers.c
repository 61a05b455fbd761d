/* producers.c: the two kinds of source: an application that sends plain rows in any order, and
 * Debezium on a PostgreSQL table. Both deliver at least once. */
#include <inttypes.h>
#include <time.h>

#include "base/hash.h"
#include "tests/simulation/workload.h"
#include "tests/unit/checks.h"

#define FIRST_SECOND 1760000000
#define PLACEHOLDER "\"__debezium_unavailable_value\""

struct producer {
    struct workload *workload;
    struct source_topic *topic;
    size_t change_count;
    int64_t time;

    /* The database behind an enveloped topic. */
    bool exists[WORKLOAD_KEYS_MAX];
    int64_t lsn, committed_lsn;
};

#define TEXT(producer, ...) arena_format(&(producer)->workload->arena, __VA_ARGS__)

static int below(struct producer *producer, size_t bound)
{
    return (int)draw(&producer->workload->random, bound);
}

static bool once_in(struct producer *producer, size_t times)
{
    return below(producer, times) == 0;
}

static bool is_past_half(const struct producer *producer)
{
    return producer->topic->changes.count > producer->change_count / 2;
}

static const char *stamp_text(struct producer *producer)
{
    if (!producer->workload->stamps_are_instants)
        return TEXT(producer, "%" PRId64, producer->time);
    time_t seconds = FIRST_SECOND + producer->time;
    struct tm parts;
    char text[40];
    strftime(text, sizeof text, "\"%Y-%m-%dT%H:%M:%S.000000Z\"", gmtime_r(&seconds, &parts));
    return TEXT(producer, "%s", text);
}

static struct source_change *add_change(struct producer *producer, unsigned kind, int key)
{
    static const char *const values[] = {"null", "1", "2"};
    struct source_topic *topic = producer->topic;
    struct source_change change = {kind, key, NO_KEY, .time = producer->time};
    change.stamp = stamp_text(producer);
    change.cells[COLUMN_V] = values[below(producer, ARRAY_COUNT(values))];
    change.cells[COLUMN_DOC] =
        TEXT(producer, "\"d%d\"", below(producer, 3) ? key : below(producer, 99));
    change.cells[COLUMN_EXTRA] = is_past_half(producer) && once_in(producer, 3) ? "true" : "null";
    LIST_PUSH(topic->changes, change);
    return &topic->changes.items[topic->changes.count - 1];
}

/* The row's members, without the braces. */
static const char *members_text(struct producer *producer, const struct source_change *change)
{
    const char *doc = change->cells[COLUMN_DOC];
    bool has_extra = strcmp(change->cells[COLUMN_EXTRA], "null") != 0;
    return TEXT(producer, "\"id\":%d,\"v\":%s,\"doc\":%s,\"changed_at\":%s%s", change->key,
                change->cells[COLUMN_V], doc ? doc : PLACEHOLDER, change->stamp,
                has_extra ? ",\"extra\":true" : "");
}

static struct slice key_text(struct producer *producer, int key)
{
    return slice_of(TEXT(producer, "{\"id\":%d}", key));
}

/* Without a key, or without a value where that is NULL. */
static struct posting *post(struct producer *producer, int key, const char *value)
{
    struct source_topic *topic = producer->topic;
    struct message message = {.value = value ? slice_of(value) : NO_SLICE};
    int32_t count = topic->partition_count + (topic->grows && is_past_half(producer));
    if (key == NO_KEY || topic->placement == PLACED_ANYWHERE) {
        message.partition = below(producer, (size_t)count);
    } else {
        message.key = key_text(producer, key);
        message.partition = topic->placement == PLACED_BY_OWN_RULE ? key % count
                            : topic->placement == PLACED_BY_CRC32
                                ? hash_partition(PARTITIONER_CRC32, message.key, count)
                                : hash_partition(PARTITIONER_MURMUR2, message.key, count);
    }
    LIST_PUSH(topic->postings, (struct posting){.message = message});
    return &topic->postings.items[topic->postings.count - 1];
}

static void post_bad_record_at_times(struct producer *producer)
{
    static const char *const values[] = {"{\"id\":", "[1]", "{\"id\":null,\"changed_at\":1}"};
    if (producer->topic->has_bad_records && once_in(producer, 8))
        post(producer, NO_KEY, values[below(producer, ARRAY_COUNT(values))])->bad = true;
}

static void post_again(struct source_topic *topic, size_t first)
{
    for (size_t i = first, end = topic->postings.count; i < end; i++) {
        struct posting again = topic->postings.items[i];
        LIST_PUSH(topic->postings, again);
    }
}

static void write_plain(struct producer *producer)
{
    struct source_topic *topic = producer->topic;
    while (topic->changes.count < producer->change_count) {
        producer->time += 1 + below(producer, 3);
        unsigned kind = topic->truncates && once_in(producer, 12) ? SOURCE_TRUNCATE
                        : once_in(producer, 5)                    ? SOURCE_DELETE
                                                                  : SOURCE_UPSERT;
        int key = kind == SOURCE_TRUNCATE ? NO_KEY : below(producer, producer->workload->key_count);
        const struct source_change *change = add_change(producer, kind, key);
        post(producer, key,
             TEXT(producer, "{\"op\":\"%c\",%s}", "UDT"[kind], members_text(producer, change)));
        if (once_in(producer, 10))
            post_again(topic, topic->postings.count - 1);
        post_bad_record_at_times(producer);
    }
    struct posting *postings = topic->postings.items;
    for (size_t i = 0, reach = 1 + below(producer, 20); i < topic->postings.count; i++) {
        size_t other = i + below(producer, MIN(reach, topic->postings.count - i));
        struct posting held = postings[i];
        postings[i] = postings[other];
        postings[other] = held;
    }
}

static const char *envelope_text(struct producer *producer, char operation, const char *before,
                                 const char *after)
{
    return TEXT(producer,
                "{\"before\":%s,\"after\":%s,\"source\":{\"connector\":\"postgresql\","
                "\"ts_ms\":%" PRId64 "000,\"sequence\":\"[\\\"%" PRId64 "\\\",\\\"%" PRId64
                "\\\"]\",\"lsn\":%" PRId64 "},\"op\":\"%c\"}",
                before, after, FIRST_SECOND + producer->time, producer->committed_lsn,
                producer->lsn, producer->lsn, operation);
}

static void name_other_key(struct producer *producer, struct posting *posting, const char *name,
                           int key)
{
    if (key == NO_KEY)
        return;
    struct header *header = arena_alloc(&producer->workload->arena, sizeof *header);
    *header = (struct header){slice_of(name), key_text(producer, key)};
    posting->message.headers = header;
    posting->message.header_count = 1;
}

static void delete_row(struct producer *producer, int key, int new_key)
{
    add_change(producer, SOURCE_DELETE, key);
    const char *before = TEXT(producer, "{\"id\":%d,\"v\":0,\"doc\":\"\"}", key);
    const char *values[] = {envelope_text(producer, 'd', before, "null"), NULL};
    for (size_t i = 0; i < ARRAY_COUNT(values); i++)
        name_other_key(producer, post(producer, key, values[i]), "__debezium.newkey", new_key);
    producer->exists[key] = false;
}

static void upsert_row(struct producer *producer, int key, int old_key)
{
    struct source_change *change = add_change(producer, SOURCE_UPSERT, key);
    bool updates = producer->exists[key];
    change->old_key = old_key;
    if ((updates || (old_key != NO_KEY && producer->topic->moves_placeholders)) &&
        !once_in(producer, 4))
        change->cells[COLUMN_DOC] = NULL;
    const char *after = TEXT(producer, "{%s}", members_text(producer, change));
    struct posting *posting =
        post(producer, key, envelope_text(producer, updates ? 'u' : 'c', "null", after));
    name_other_key(producer, posting, "__debezium.oldkey", old_key);
    producer->exists[key] = true;
}

static void run_statement(struct producer *producer)
{
    const struct source_topic *topic = producer->topic;
    int key = below(producer, producer->workload->key_count);
    int other = below(producer, producer->workload->key_count);
    producer->lsn += 1 + below(producer, 50);
    if (topic->truncates && once_in(producer, 14)) {
        add_change(producer, SOURCE_TRUNCATE, NO_KEY);
        post(producer, NO_KEY, envelope_text(producer, 't', "null", "null"));
        memset(producer->exists, 0, sizeof producer->exists);
    } else if (topic->changes_keys && producer->exists[key] && !producer->exists[other] &&
               !once_in(producer, 3)) {
        delete_row(producer, key, other);
        upsert_row(producer, other, key);
    } else if (producer->exists[key] && once_in(producer, 4)) {
        delete_row(producer, key, NO_KEY);
    } else {
        upsert_row(producer, key, NO_KEY);
    }
}

static void write_enveloped(struct producer *producer)
{
    struct source_topic *topic = producer->topic;
    size_t flushed = 0; /* Where the connector would start again. */
    producer->committed_lsn = producer->lsn = 1000;
    while (topic->changes.count < producer->change_count) {
        producer->time += once_in(producer, 20) ? 100 : below(producer, 4);
        do
            run_statement(producer);
        while (once_in(producer, 3));
        producer->committed_lsn = ++producer->lsn;
        post_bad_record_at_times(producer);
        bool restarts = once_in(producer, 10);
        if (restarts)
            post_again(topic, flushed);
        if (restarts || once_in(producer, 4))
            flushed = topic->postings.count;
    }
}

void workload_write_topic(struct workload *workload, struct source_topic *topic,
                          size_t change_count)
{
    struct producer producer = {workload, topic, change_count, .time = 1};
    if (topic->enveloped)
        write_enveloped(&producer);
    else
        write_plain(&producer);
}
