#include "connectors/kafka/reader.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"

#define COMMITTED_TIMEOUT_MS 1000
#define CONNECT_TIMEOUT_MS 1000
#define SILENCE_MS 3000
#define TOPIC_NAME_MAX 249

/* Each idle fetch costs about 4 microseconds a partition. With many of them, fetches wait longer:
 * that delays the start of a watch, but never a record. */
#define CROWDED_WATCH_COUNT 200
#define CROWDED_FETCH_WAIT_MS "400"

struct watch {
    enum {
        WATCH_NONE,
        WATCH_STARTING, /* To be assigned, from `next`, at the next poll. */
        WATCH_RUNNING,
        WATCH_MISSING, /* Its DELIVERY_GONE is due. */
        WATCH_GONE,
    } state;
    bool assigned;  /* In librdkafka. */
    bool restarted; /* After an error, and nothing has come since. */
    bool heard;     /* It has delivered something. */
    int64_t next;
    void *tag;
};

struct watched_topic {
    char *name;
    LIST(struct watch) watches; /* By partition. */
};

/* librdkafka reports a topic's errors only here, within a poll, and names it only in the text. */
static void on_error(rd_kafka_t *client, int code, const char *reason, void *cluster)
{
    (void)client;
    log_debug("kafka: %s", reason);
    if (code == RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION || code == RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC ||
        code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART ||
        code == RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION ||
        code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED)
        ((struct cluster *)cluster)->topic_in_doubt = true;
}

bool reader_connect(struct kafka_reader *reader, struct error *err)
{
    if (reader->client)
        return true;
    rd_kafka_conf_t *conf = client_configure(reader->admin->cluster, CLIENT_READER);
    rd_kafka_conf_set_error_cb(conf, on_error);
    if (reader->crowded && !settings_get(reader->admin->cluster->settings, "fetch.wait.max.ms"))
        rd_kafka_conf_set(conf, "fetch.wait.max.ms", CROWDED_FETCH_WAIT_MS, NULL, 0);
    reader->client = client_start(CLIENT_READER, conf, err);
    if (!reader->client)
        return false;
    rd_kafka_poll_set_consumer(reader->client);
    reader->queue = rd_kafka_queue_get_consumer(reader->client);
    return true;
}

static bool await_connection(struct kafka_reader *reader, struct error *err)
{
    if (!reader_connect(reader, err))
        return false;
    /* Only to save time, so once is enough, whatever comes of it. */
    if (!reader->connected)
        client_await_broker(reader->client, CONNECT_TIMEOUT_MS);
    reader->connected = true;
    return true;
}

static bool read_committed(struct kafka_reader *reader, const rd_kafka_topic_partition_t *found,
                           struct partition_offset *partition, struct error *err)
{
    if (found->err == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED)
        return client_forbidden(reader->admin->cluster, found->topic, "Read", err);
    if (found->err && found->err != RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART)
        return client_fail(reader->admin->cluster, found->err, "read the group's offsets", err);
    partition->offset = found->offset < 0 ? NO_OFFSET : found->offset;
    struct slice note = {found->metadata, found->metadata_size};
    snprintf(partition->note, sizeof partition->note, "%.*s", SLICE_ARGS(note));
    return true;
}

bool reader_query_committed(struct kafka_reader *reader, struct partition_offset *partitions,
                            size_t count, struct error *err)
{
    if (count == 0)
        return true;
    if (!await_connection(reader, err))
        return false;
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new((int)count);
    for (size_t i = 0; i < count; i++)
        if (!rd_kafka_topic_partition_list_find(list, partitions[i].topic, partitions[i].partition))
            rd_kafka_topic_partition_list_add(list, partitions[i].topic, partitions[i].partition);
    rd_kafka_resp_err_t code = rd_kafka_committed(reader->client, list, COMMITTED_TIMEOUT_MS);
    bool ok = !code || client_fail(reader->admin->cluster, code, "read the group's offsets", err);
    for (size_t i = 0; ok && i < count; i++)
        ok = read_committed(
            reader,
            rd_kafka_topic_partition_list_find(list, partitions[i].topic, partitions[i].partition),
            &partitions[i], err);
    rd_kafka_topic_partition_list_destroy(list);
    return ok;
}

static struct watched_topic *open_topic(struct kafka_reader *reader, const char *name,
                                        struct error *err)
{
    struct watched_topic *topic = map_get(&reader->topics, slice_of(name));
    if (topic)
        return topic;
    if (!name[0] || strlen(name) > TOPIC_NAME_MAX) {
        error_set(err, ERROR_TABLE, "topic_invalid", "\"%s\" cannot be a topic's name", name);
        error_hint(err, "A name has up to 249 letters, digits, dots, dashes and underscores.");
        return NULL;
    }
    topic = memory_zeroed(1, sizeof *topic);
    topic->name = memory_copy_text(name);
    map_place(&reader->topics, slice_of(name))->value = topic;
    return topic;
}

static struct watch *find_watch(const struct watched_topic *topic, int32_t partition)
{
    return topic && (size_t)partition < topic->watches.count ? &topic->watches.items[partition]
                                                             : NULL;
}

bool reader_watch(struct kafka_reader *reader, const char *topic, int32_t partition, int64_t offset,
                  void *tag, struct error *err)
{
    assert(partition >= 0 && offset >= 0);
    struct watched_topic *watched =
        await_connection(reader, err) ? open_topic(reader, topic, err) : NULL;
    if (!watched)
        return false;
    while (watched->watches.count <= (size_t)partition)
        LIST_PUSH(watched->watches, (struct watch){.state = WATCH_NONE});
    struct watch *watch = &watched->watches.items[partition];
    assert(watch->state == WATCH_NONE || watch->state == WATCH_GONE);
    reader->watch_count += watch->state == WATCH_NONE;
    *watch = (struct watch){
        .state = WATCH_STARTING, .assigned = watch->assigned, .next = offset, .tag = tag};
    reader->changed = true;
    return true;
}

void reader_unwatch(struct kafka_reader *reader, const char *topic, int32_t partition)
{
    struct watch *watch = find_watch(map_get(&reader->topics, slice_of(topic)), partition);
    if (!watch || watch->state == WATCH_NONE)
        return;
    reader->watch_count--;
    watch->state = WATCH_NONE;
    reader->changed = true;
}

static void list_changes(struct watched_topic *topic, rd_kafka_topic_partition_list_t *removed,
                         rd_kafka_topic_partition_list_t *added)
{
    for (size_t i = 0; i < topic->watches.count; i++) {
        struct watch *watch = &topic->watches.items[i];
        if (watch->assigned && watch->state != WATCH_RUNNING)
            rd_kafka_topic_partition_list_add(removed, topic->name, (int32_t)i);
        if (watch->state == WATCH_STARTING) {
            rd_kafka_topic_partition_list_add(added, topic->name, (int32_t)i)->offset = watch->next;
            watch->state = WATCH_RUNNING;
        }
        watch->assigned = watch->state == WATCH_RUNNING;
    }
}

static void disconnect(struct kafka_reader *reader)
{
    rd_kafka_queue_destroy(reader->queue);
    rd_kafka_destroy_flags(reader->client, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
    reader->client = NULL;
    reader->connected = false;
}

/* A client's settings are fixed, so a new one carries on from where each watch is. */
static bool become_crowded(struct kafka_reader *reader, struct error *err)
{
    disconnect(reader);
    reader->crowded = true;
    size_t cursor = 0;
    for (const struct map_item *item; (item = map_next(&reader->topics, &cursor));) {
        struct watched_topic *topic = item->value;
        for (size_t i = 0; i < topic->watches.count; i++) {
            struct watch *watch = &topic->watches.items[i];
            watch->assigned = false;
            if (watch->state == WATCH_RUNNING)
                watch->state = WATCH_STARTING;
        }
    }
    return await_connection(reader, err);
}

/* Once a partition is unassigned, librdkafka drops the records that it has queued for it. */
static bool apply_changes(struct kafka_reader *reader, struct error *err)
{
    if (!reader->crowded && reader->watch_count > CROWDED_WATCH_COUNT &&
        !become_crowded(reader, err))
        return false;
    rd_kafka_topic_partition_list_t *removed = rd_kafka_topic_partition_list_new(0);
    rd_kafka_topic_partition_list_t *added = rd_kafka_topic_partition_list_new(0);
    size_t cursor = 0;
    for (const struct map_item *item; (item = map_next(&reader->topics, &cursor));)
        list_changes(item->value, removed, added);
    reader->changed = false;

    rd_kafka_error_t *error =
        removed->cnt ? rd_kafka_incremental_unassign(reader->client, removed) : NULL;
    if (!error && added->cnt) {
        error = rd_kafka_incremental_assign(reader->client, added);
        /* Asks for all leaders in one request, without waiting. librdkafka would take up to a
         * second to ask about a new topic, and minutes to notice a new partition. */
        client_await_broker(reader->client, 0);
        reader->silence_check_ms = clock_steady_ms() + SILENCE_MS;
    }
    rd_kafka_topic_partition_list_destroy(removed);
    rd_kafka_topic_partition_list_destroy(added);
    if (!error)
        return true;
    error_set(err, ERROR_FATAL, "kafka_refused", "cannot change which partitions are read: %s",
              rd_kafka_error_string(error));
    rd_kafka_error_destroy(error);
    return error_hint(err, "Start again; nothing that was committed is lost.");
}

static bool get_header(const void *handle, size_t index, struct header *header)
{
    rd_kafka_headers_t *headers;
    const char *name;
    const void *value;
    size_t size;
    if (rd_kafka_message_headers(handle, &headers) ||
        rd_kafka_header_get_all(headers, index, &name, &value, &size))
        return false;
    *header = (struct header){slice_of(name), {value, size}};
    return true;
}

/* Returns whether the error ends the watch. An error can be left over from an earlier watch or come
 * of old metadata, and librdkafka reads on past a batch that it cannot decode: so the watch starts
 * again where it was, and ends only if that fails too. */
static bool take_error(struct kafka_reader *reader, struct watch *watch,
                       const rd_kafka_message_t *message)
{
    switch (message->err) {
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET:
    case RD_KAFKA_RESP_ERR__LOG_TRUNCATION:
        break;
    case RD_KAFKA_RESP_ERR__BAD_MSG:
    case RD_KAFKA_RESP_ERR__BAD_COMPRESSION:
    case RD_KAFKA_RESP_ERR__NOT_IMPLEMENTED:
        log_warning("cannot decode topic \"%s\" partition %d after offset %" PRId64 ": %s",
                    rd_kafka_topic_name(message->rkt), message->partition, watch->next,
                    rd_kafka_message_errstr(message));
        break;
    default:
        client_warn(rd_kafka_message_errstr(message));
        return false;
    }
    log_debug("kafka: %s", rd_kafka_message_errstr(message));
    watch->state = watch->restarted ? WATCH_GONE : WATCH_STARTING;
    watch->restarted = true;
    reader->changed = true;
    return watch->state == WATCH_GONE;
}

static struct delivery delivery_for(const struct watched_topic *topic, int32_t partition, int kind,
                                    int64_t offset)
{
    return (struct delivery){
        .kind = kind,
        .tag = topic->watches.items[partition].tag,
        .record = {.timestamp_ms = NO_TIMESTAMP,
                   .source = topic->name,
                   .partition = partition,
                   .offset = offset},
    };
}

/* Returns whether the message makes a delivery. */
static bool take_message(struct kafka_reader *reader, const struct watched_topic *topic,
                         const rd_kafka_message_t *message, struct delivery *delivery)
{
    struct watch *watch = find_watch(topic, message->partition);
    if (!watch || watch->state != WATCH_RUNNING)
        return false;
    if (message->err && message->err != RD_KAFKA_RESP_ERR__PARTITION_EOF) {
        *delivery = delivery_for(topic, message->partition, DELIVERY_GONE, watch->next);
        return take_error(reader, watch, message);
    }
    if (message->offset < watch->next)
        return false;
    watch->restarted = false;
    watch->heard = true;
    *delivery = delivery_for(topic, message->partition,
                             message->err ? DELIVERY_END : DELIVERY_RECORD, message->offset);
    if (message->err) {
        watch->next = message->offset;
        return true;
    }
    watch->next = message->offset + 1;
    delivery->record.key = (struct slice){message->key, message->key_len};
    delivery->record.value = (struct slice){message->payload, message->len};
    delivery->record.headers = (struct headers){get_header, message};
    int64_t timestamp_ms = rd_kafka_message_timestamp(message, NULL);
    if (timestamp_ms != -1)
        delivery->record.timestamp_ms = timestamp_ms;
    return true;
}

static size_t take_held(struct kafka_reader *reader, struct delivery *deliveries)
{
    size_t count = 0;
    const rd_kafka_topic_t *handle = NULL;
    const struct watched_topic *topic = NULL;
    for (size_t i = 0; i < reader->held_count; i++) {
        const rd_kafka_message_t *message = reader->held[i];
        /* Messages come in long runs of one topic. */
        if (message->rkt != handle) {
            handle = message->rkt;
            topic = handle ? map_get(&reader->topics, slice_of(rd_kafka_topic_name(handle))) : NULL;
        }
        count += take_message(reader, topic, message, &deliveries[count]);
    }
    return count;
}

/* librdkafka says nothing at all of a topic that we may not describe. */
static bool is_suspiciously_silent(struct kafka_reader *reader)
{
    if (!reader->silence_check_ms || clock_steady_ms() < reader->silence_check_ms)
        return false;
    reader->silence_check_ms = 0;
    size_t cursor = 0;
    for (const struct map_item *item; (item = map_next(&reader->topics, &cursor));) {
        const struct watched_topic *topic = item->value;
        for (size_t i = 0; i < topic->watches.count; i++)
            if (topic->watches.items[i].state == WATCH_RUNNING && !topic->watches.items[i].heard)
                return true;
    }
    return false;
}

/* If no broker answers, librdkafka will soon report the topic again. */
static void find_missing(struct kafka_reader *reader)
{
    reader->admin->cluster->topic_in_doubt = false;
    struct topic_info *infos = memory_zeroed(reader->topics.count + 1, sizeof *infos);
    size_t count = 0, cursor = 0;
    for (const struct map_item *item; (item = map_next(&reader->topics, &cursor));)
        infos[count++].name = ((struct watched_topic *)item->value)->name;
    struct error ignored;
    reader->has_missing = admin_describe(reader->admin, infos, count, &ignored);
    for (size_t i = 0; reader->has_missing && i < count; i++) {
        struct watched_topic *topic = map_get(&reader->topics, slice_of(infos[i].name));
        for (size_t j = (size_t)infos[i].partition_count; j < topic->watches.count; j++)
            if (topic->watches.items[j].state == WATCH_RUNNING)
                topic->watches.items[j].state = WATCH_MISSING;
    }
    free(infos);
}

static size_t take_missing(struct kafka_reader *reader, struct delivery *deliveries,
                           size_t capacity)
{
    size_t count = 0, cursor = 0;
    for (const struct map_item *item; (item = map_next(&reader->topics, &cursor));) {
        const struct watched_topic *topic = item->value;
        for (size_t i = 0; i < topic->watches.count && count < capacity; i++) {
            struct watch *watch = &topic->watches.items[i];
            if (watch->state != WATCH_MISSING)
                continue;
            deliveries[count++] = delivery_for(topic, (int32_t)i, DELIVERY_GONE, watch->next);
            watch->state = WATCH_GONE;
            reader->changed = true;
        }
    }
    reader->has_missing = count == capacity;
    return count;
}

static void release_held(struct kafka_reader *reader)
{
    for (size_t i = 0; i < reader->held_count; i++)
        rd_kafka_message_destroy(reader->held[i]);
    reader->held_count = 0;
}

static void hold_more(struct kafka_reader *reader, int timeout_ms, size_t count)
{
    ssize_t taken = rd_kafka_consume_batch_queue(reader->queue, timeout_ms,
                                                 reader->held + reader->held_count, count);
    reader->held_count += (size_t)MAX(taken, 0);
}

bool reader_poll(struct kafka_reader *reader, int timeout_ms, struct delivery *deliveries,
                 size_t capacity, size_t *count, struct error *err)
{
    assert(capacity > 0);
    *count = 0;
    if (!reader->client) {
        clock_sleep_ms(timeout_ms);
        return true;
    }
    if (capacity > reader->held_capacity) {
        reader->held = memory_resize(reader->held, capacity, sizeof *reader->held);
        reader->held_capacity = capacity;
    }
    int64_t deadline_ms = clock_steady_ms() + timeout_ms;
    do {
        release_held(reader);
        if (reader->changed && !apply_changes(reader, err))
            return false;
        if (reader->admin->cluster->topic_in_doubt || is_suspiciously_silent(reader))
            find_missing(reader);
        *count = reader->has_missing ? take_missing(reader, deliveries, capacity) : 0;
        if (*count)
            break;
        /* A batch call waits until it is full, so only the first message is waited for. */
        hold_more(reader, time_left_ms(deadline_ms), 1);
        if (reader->held_count && capacity > 1)
            hold_more(reader, 0, capacity - 1);
        *count = take_held(reader, deliveries);
    } while (*count == 0 && reader->held_count);
    return true;
}

void reader_close(struct kafka_reader *reader)
{
    release_held(reader);
    free(reader->held);
    size_t cursor = 0;
    for (const struct map_item *item; (item = map_next(&reader->topics, &cursor));) {
        struct watched_topic *topic = item->value;
        free(topic->watches.items);
        free(topic->name);
        free(topic);
    }
    map_free(&reader->topics);
    if (reader->client)
        disconnect(reader);
}
