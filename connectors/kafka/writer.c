#include "connectors/kafka/writer.h"

#include <assert.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/fault.h"

#define ABORT_TIMEOUT_MS 1000
#define WAIT_SLICE_MS 50

/* How often the queues are looked at, and how much one must hold to go before it has to. */
#define HAND_OVER_BYTES (1 * MIB)
#define QUEUE_READY_BYTES (BATCH_BYTES_MAX / 2)

/* In a long transaction the smaller queues go this often, which leaves less for its commit. */
#define QUEUE_WAIT_MS 250

/* At least what a message adds to a batch beside its key and value. */
#define FRAMING_BYTES 32

/* librdkafka's own record of a message, and its share of a compressed batch. */
#define MESSAGE_OVERHEAD_BYTES 256

#define MESSAGE_BLOCK_MESSAGES 32

struct staged {
    struct slice key, value;
};

/* Messages of one queue and one stage. Walking a list of single ones would miss the cache at each.
 */
struct message_block {
    struct message_block *next;
    struct stage *stage;
    struct partition_queue *queue;
    int64_t *offset; /* With one, it holds a single message. */
    uint16_t count, capacity, taken;
    struct staged messages[];
};

static int transaction_timeout_ms(const struct kafka_writer *writer)
{
    return settings_transaction_timeout_ms(writer->admin->cluster->settings);
}

/* A refusal says more than the failures that it causes, which can be reported before it. */
static void note_failure(struct kafka_writer *writer, rd_kafka_resp_err_t code,
                         struct producer_topic *producer_topic)
{
    if (producer_topic && producer_topic_is_refusal(code) && !writer->refused) {
        writer->failure = code;
        writer->refused = producer_topic;
    } else if (!writer->failure) {
        writer->failure = code;
    }
}

static rd_kafka_resp_err_t take_code(rd_kafka_error_t *error)
{
    rd_kafka_resp_err_t code = rd_kafka_error_code(error);
    rd_kafka_error_destroy(error);
    return code;
}

static void on_delivery(rd_kafka_t *client, const rd_kafka_message_t *message, void *cluster)
{
    (void)client;
    (void)cluster;
    const struct message_block *message_block = message->_private;
    struct kafka_writer *writer = message_block->stage->writer;
    message_block->stage->undelivered--;
    message_block->queue->in_flight--;
    if (message->err)
        note_failure(writer, message->err, rd_kafka_topic_opaque(message->rkt));
    else if (message_block->offset && message->offset < 0)
        note_failure(writer, RD_KAFKA_RESP_ERR_OFFSET_NOT_AVAILABLE, NULL);
    else if (message_block->offset && !writer->failure)
        *message_block->offset = message->offset;
}

bool writer_start(struct kafka_writer *writer, struct error *err)
{
    struct cluster *cluster = writer->admin->cluster;
    if (writer->initialized)
        return true;
    if (!writer->client) {
        rd_kafka_conf_t *conf = client_configure(cluster, CLIENT_WRITER);
        rd_kafka_conf_set_dr_msg_cb(conf, on_delivery);
        writer->client = client_start(CLIENT_WRITER, conf, err);
        if (!writer->client)
            return false;
        client_await_broker(writer->client, CALL_TIMEOUT_MS / 4);
    }
    rd_kafka_error_t *error = rd_kafka_init_transactions(writer->client, CALL_TIMEOUT_MS);
    writer->initialized = !error;
    if (error && !rd_kafka_error_is_retriable(error)) {
        client_destroy_producer(writer->client);
        writer->client = NULL;
    }
    return !error || client_fail(cluster, take_code(error), "start transactions", err);
}

struct producer_topic *writer_open_producer_topic(struct kafka_writer *writer, const char *topic)
{
    struct map_item *item = map_place(&writer->producer_topics, slice_of(topic));
    if (!item->value) {
        struct producer_topic *producer_topic = memory_zeroed(1, sizeof *producer_topic);
        producer_topic->name = memory_copy_text(topic);
        item->value = producer_topic;
    }
    return item->value;
}

static bool begin(struct kafka_writer *writer)
{
    if (writer->failure || writer->in_transaction)
        return !writer->failure;
    /* Without a join, or after a reset that failed, there is no producer to begin with. */
    writer->failure = writer->initialized ? take_code(rd_kafka_begin_transaction(writer->client))
                                          : RD_KAFKA_RESP_ERR__STATE;
    writer->in_transaction = !writer->failure;
    writer->all_due_ms = clock_steady_ms() + QUEUE_WAIT_MS;
    return writer->in_transaction;
}

static bool enter_transaction(struct kafka_writer *writer, struct producer_topic *producer_topic)
{
    if (!begin(writer))
        return false;
    if (!producer_topic->handle)
        producer_topic->handle = client_topic(writer->client, producer_topic->name, producer_topic);
    if (!producer_topic->handle) {
        note_failure(writer, RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION, producer_topic);
        return false;
    }
    producer_topic->in_transaction = true;
    LIST_PUSH(writer->written, producer_topic);
    return true;
}

/* How long a full queue has been waited for, and whether metadata was refreshed. */
struct write_deadline {
    int64_t deadline_ms;
    bool refreshed;
};

/* Returns whether to offer the message again; if not, the transaction has failed. */
static bool overcome(struct kafka_writer *writer, struct producer_topic *producer_topic,
                     rd_kafka_resp_err_t code, struct write_deadline *patience)
{
    if (code == RD_KAFKA_RESP_ERR__QUEUE_FULL) {
        if (!patience->deadline_ms)
            patience->deadline_ms = clock_steady_ms() + transaction_timeout_ms(writer);
        rd_kafka_flush(writer->client, WAIT_SLICE_MS);
        if (time_left_ms(patience->deadline_ms))
            return !writer->failure;
    } else if (producer_topic_is_refusal(code) && !patience->refreshed) {
        /* The topic may have been created or grown since librdkafka last looked. */
        const struct rd_kafka_metadata *metadata;
        patience->refreshed = true;
        code = rd_kafka_metadata(writer->client, 0, producer_topic->handle, &metadata,
                                 CALL_TIMEOUT_MS);
        if (!code) {
            rd_kafka_metadata_destroy(metadata);
            return true;
        }
    }
    note_failure(writer, code, producer_topic);
    return false;
}

static size_t framed_bytes(const struct staged *staged)
{
    return staged->key.size + staged->value.size + FRAMING_BYTES;
}

/* Moves the queue's oldest messages, at least one, into the writer's batch. */
static void take_batch(struct kafka_writer *writer, struct partition_queue *queue)
{
    size_t bytes = 0;
    writer->batch.count = 0;
    for (struct message_block *message_block; (message_block = queue->first);) {
        const struct staged *staged = &message_block->messages[message_block->taken];
        if (bytes && bytes + framed_bytes(staged) > BATCH_BYTES_MAX)
            break;
        /* librdkafka is about to copy it. */
        __builtin_prefetch(staged->key.data);
        LIST_PUSH(writer->batch, (rd_kafka_message_t){.payload = (void *)staged->value.data,
                                                      .len = staged->value.size,
                                                      .key = (void *)staged->key.data,
                                                      .key_len = staged->key.size,
                                                      ._private = message_block});
        bytes += framed_bytes(staged);
        if (++message_block->taken == message_block->count)
            queue->first = message_block->next;
    }
    queue->bytes -= bytes;
    queue->in_flight += writer->batch.count;
}

static void hand_over_batch(struct kafka_writer *writer, struct partition_queue *queue)
{
    struct producer_topic *producer_topic = queue->producer_topic;
    take_batch(writer, queue);
    struct write_deadline patience = {0};
    for (size_t done = 0; done < writer->batch.count && !writer->failure;) {
        rd_kafka_message_t *rest = writer->batch.items + done;
        int count = (int)(writer->batch.count - done);
        int taken =
            rd_kafka_produce_batch(producer_topic->handle, queue->partition, 0, rest, count);
        if (taken == count)
            return;
        int leading = 0;
        while (!rest[leading].err)
            leading++;
        done += (size_t)leading;
        /* If later messages were taken, offering this one again would put it out of order. */
        if (leading < taken)
            note_failure(writer, rest[leading].err, producer_topic);
        else
            overcome(writer, producer_topic, rest[leading].err, &patience);
    }
}

/* Hands over a batch of each queue that holds at least `bytes_min`, and has none in flight. */
static void hand_over(struct kafka_writer *writer, size_t bytes_min)
{
    rd_kafka_poll(writer->client, 0);
    size_t kept = 0;
    for (size_t i = 0; i < writer->waiting.count; i++) {
        struct partition_queue *queue = writer->waiting.items[i];
        if (queue->first && !queue->in_flight && queue->bytes >= bytes_min)
            hand_over_batch(writer, queue);
        queue->listed = queue->first != NULL;
        if (queue->listed)
            writer->waiting.items[kept++] = queue;
    }
    writer->waiting.count = kept;
    writer->fresh_bytes = 0;
}

void writer_hand_over(struct kafka_writer *writer)
{
    if (!writer->in_transaction)
        return;
    int64_t now_ms = clock_steady_ms();
    bool all_due = now_ms >= writer->all_due_ms;
    if (all_due)
        writer->all_due_ms = now_ms + QUEUE_WAIT_MS;
    hand_over(writer, all_due ? 0 : QUEUE_READY_BYTES);
}

/* Waits until the stage's messages are delivered. */
static void empty_stage(struct kafka_writer *writer, struct stage *stage, int64_t deadline_ms)
{
    while (stage->undelivered && !writer->failure) {
        hand_over(writer, 0);
        /* Flushing ends the lingering. */
        if (stage->undelivered)
            rd_kafka_flush(writer->client, WAIT_SLICE_MS / 5);
        if (stage->undelivered && time_left_ms(deadline_ms) == 0)
            note_failure(writer, RD_KAFKA_RESP_ERR__TIMED_OUT, NULL);
    }
    /* After a failure, librdkafka may read the stage until it is destroyed. */
    if (writer->failure)
        return;
    arena_reset(&stage->arena);
    stage->bytes = 0;
}

/* Returns NULL if the transaction failed while it waited for room. */
static struct stage *make_room(struct kafka_writer *writer, size_t bytes)
{
    struct stage *stage = &writer->stages[writer->stage_index];
    size_t stage_bytes_max = MAX(writer->admin->cluster->member.memory_bytes / 4, 256 * KIB);
    if (stage->bytes + bytes > stage_bytes_max) {
        hand_over(writer, 0);
        writer->stage_index ^= 1;
        stage = &writer->stages[writer->stage_index];
        empty_stage(writer, stage, clock_steady_ms() + transaction_timeout_ms(writer));
        if (writer->failure)
            return NULL;
    }
    stage->writer = writer;
    stage->bytes += bytes;
    stage->undelivered++;
    return stage;
}

static struct message_block *new_message_block(struct stage *stage, struct partition_queue *queue,
                                               int64_t *offset, uint16_t capacity)
{
    size_t size = sizeof(struct message_block) + capacity * sizeof(struct staged);
    struct message_block *message_block = arena_alloc(&stage->arena, size);
    *message_block = (struct message_block){
        .stage = stage, .queue = queue, .offset = offset, .capacity = capacity};
    return message_block;
}

/* A batch cannot carry headers, so the message goes alone, after those before it. */
static void send_with_headers(struct kafka_writer *writer, const struct message *message,
                              struct stage *stage, struct partition_queue *queue)
{
    struct producer_topic *producer_topic = message->producer_topic;
    struct message_block *message_block = new_message_block(stage, queue, message->offset, 0);
    struct slice value = arena_copy_nullable(&stage->arena, message->value);
    while (queue->first)
        hand_over_batch(writer, queue);
    queue->in_flight++;
    struct write_deadline patience = {0};
    while (!writer->failure) {
        rd_kafka_resp_err_t code = producer_topic_produce(writer->client, producer_topic->handle,
                                                          message, value, 0, message_block);
        if (!code || !overcome(writer, producer_topic, code, &patience))
            return;
    }
}

static struct partition_queue *open_queue(struct producer_topic *producer_topic, int32_t partition)
{
    while (producer_topic->queues.count <= (size_t)partition) {
        struct partition_queue *queue = memory_alloc(sizeof *queue);
        *queue = (struct partition_queue){producer_topic, (int32_t)producer_topic->queues.count,
                                          .first = NULL};
        LIST_PUSH(producer_topic->queues, queue);
    }
    return producer_topic->queues.items[partition];
}

static void join_queue(struct kafka_writer *writer, const struct message *message,
                       struct stage *stage, struct partition_queue *queue)
{
    struct message_block *message_block = queue->first ? queue->last : NULL;
    if (!message_block || message_block->stage != stage ||
        message_block->count == message_block->capacity || message->offset) {
        /* They grow, so that a quiet queue takes little room. */
        int capacity = message->offset || !message_block
                           ? 1
                           : MIN(2 * message_block->capacity, MESSAGE_BLOCK_MESSAGES);
        message_block = new_message_block(stage, queue, message->offset, (uint16_t)capacity);
        *(queue->first ? &queue->last->next : &queue->first) = message_block;
        queue->last = message_block;
    }
    struct staged *staged = &message_block->messages[message_block->count++];
    staged->key = arena_copy_nullable(&stage->arena, message->key);
    staged->value = arena_copy_nullable(&stage->arena, message->value);
    queue->bytes += framed_bytes(staged);
    if (!queue->listed)
        LIST_PUSH(writer->waiting, queue);
    queue->listed = true;
}

void writer_send(struct kafka_writer *writer, const struct message *message)
{
    struct producer_topic *producer_topic = message->producer_topic;
    assert(message->partition >= 0);
    if (writer->failure ||
        (!producer_topic->in_transaction && !enter_transaction(writer, producer_topic)))
        return;

    /* librdkafka makes its own copy of a key and of headers. */
    size_t bytes = MESSAGE_OVERHEAD_BYTES + 2 * message->key.size + message->value.size;
    for (size_t i = 0; i < message->header_count; i++)
        bytes += message->headers[i].name.size + message->headers[i].value.size;
    struct stage *stage = make_room(writer, bytes);
    if (!stage)
        return;

    struct partition_queue *queue = open_queue(producer_topic, message->partition);
    if (message->header_count)
        send_with_headers(writer, message, stage, queue);
    else
        join_queue(writer, message, stage, queue);
    writer->fresh_bytes += bytes;
    if (writer->fresh_bytes >= HAND_OVER_BYTES)
        writer_hand_over(writer);
}

static void deliver_all(struct kafka_writer *writer, int64_t deadline_ms)
{
    for (size_t i = 0; i < ARRAY_COUNT(writer->stages); i++)
        empty_stage(writer, &writer->stages[i], deadline_ms);
}

/* Returns whether the call that gave `error` is to be made again. */
static bool should_repeat(struct kafka_writer *writer, rd_kafka_error_t *error, int64_t deadline_ms)
{
    bool again = error && rd_kafka_error_is_retriable(error) && time_left_ms(deadline_ms);
    rd_kafka_resp_err_t code = take_code(error);
    if (again)
        clock_sleep_ms(WAIT_SLICE_MS / 10);
    else
        note_failure(writer, code, NULL);
    return again;
}

static void send_offsets(struct kafka_writer *writer,
                         const rd_kafka_consumer_group_metadata_t *generation,
                         const struct partition_offset *offsets, size_t count, int64_t deadline_ms)
{
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new((int)count);
    for (size_t i = 0; i < count; i++) {
        /* librdkafka leaves out a negative offset, and with none left it would fence nothing. */
        assert(offsets[i].offset >= 0);
        rd_kafka_topic_partition_t *entry =
            rd_kafka_topic_partition_list_add(list, offsets[i].topic, offsets[i].partition);
        entry->offset = offsets[i].offset;
        entry->metadata_size = strnlen(offsets[i].note, sizeof offsets[i].note);
        entry->metadata = rd_kafka_mem_calloc(NULL, 1, entry->metadata_size + 1);
        memcpy(entry->metadata, offsets[i].note, entry->metadata_size);
    }
    rd_kafka_error_t *error;
    do
        error = rd_kafka_send_offsets_to_transaction(writer->client, list, generation,
                                                     time_left_ms(deadline_ms) + 1);
    while (should_repeat(writer, error, deadline_ms));
    rd_kafka_topic_partition_list_destroy(list);
}

/* When a topic cannot be added to a transaction, librdkafka does not say which. */
static void find_refused(struct kafka_writer *writer)
{
    size_t count = writer->written.count;
    if (count == 0)
        return;
    const char **names = memory_zeroed(count, sizeof *names);
    for (size_t i = 0; i < count; i++)
        names[i] = writer->written.items[i]->name;
    rd_kafka_resp_err_t reason;
    size_t index = admin_find_unwritable(writer->admin, names, count, &reason);
    if (index < count)
        note_failure(writer, reason, writer->written.items[index]);
    free(names);
}

static bool explain_failure(struct kafka_writer *writer, struct producer_topic **refused,
                            struct error *err)
{
    struct cluster *cluster = writer->admin->cluster;
    rd_kafka_resp_err_t code = writer->failure;
    bool is_consequence = code == RD_KAFKA_RESP_ERR__PURGE_QUEUE ||
                          code == RD_KAFKA_RESP_ERR__PURGE_INFLIGHT ||
                          code == RD_KAFKA_RESP_ERR__STATE || code == RD_KAFKA_RESP_ERR__FATAL;
    if (writer->in_transaction) {
        rd_kafka_poll(writer->client, 0);
        /* Inside a transaction this call can only fail, and it does so with what broke it. */
        if (is_consequence)
            code = take_code(rd_kafka_begin_transaction(writer->client));
    }
    if (!writer->refused &&
        (producer_topic_is_refusal(code) || code == RD_KAFKA_RESP_ERR__MSG_TIMED_OUT ||
         code == RD_KAFKA_RESP_ERR__TIMED_OUT))
        find_refused(writer);
    *refused = writer->refused;
    if (writer->refused)
        return producer_topic_refused(cluster, writer->refused, writer->failure, err);
    /* The broker also says this of our own earlier member id, once we have joined again. Only the
     * member itself can tell that it was replaced. */
    if (code == RD_KAFKA_RESP_ERR_FENCED_INSTANCE_ID)
        code = RD_KAFKA_RESP_ERR_UNKNOWN_MEMBER_ID;
    return client_fail(cluster, code, "commit", err);
}

static void end_transaction(struct kafka_writer *writer)
{
    for (size_t i = 0; i < writer->written.count; i++)
        writer->written.items[i]->in_transaction = false;
    writer->written.count = 0;
    writer->in_transaction = false;
}

bool writer_commit(struct kafka_writer *writer,
                   const rd_kafka_consumer_group_metadata_t *generation,
                   const struct partition_offset *offsets, size_t count,
                   struct producer_topic **refused, struct error *err)
{
    assert(generation && count > 0);
    *refused = NULL;
    int64_t deadline_ms = clock_steady_ms() + transaction_timeout_ms(writer);
    if (begin(writer))
        deliver_all(writer, deadline_ms);
    if (!writer->failure) {
        fault_point("kafka_records_sent");
        send_offsets(writer, generation, offsets, count, deadline_ms);
    }
    if (!writer->failure) {
        fault_point("kafka_offsets_sent");
        rd_kafka_error_t *error;
        do
            error = rd_kafka_commit_transaction(writer->client, time_left_ms(deadline_ms) + 1);
        while (should_repeat(writer, error, deadline_ms));
    }
    if (writer->failure)
        return explain_failure(writer, refused, err);
    end_transaction(writer);
    return true;
}

static void drop_producer(struct kafka_writer *writer)
{
    /* The caller's offsets may be gone, and a failed writer no longer fills them in. */
    note_failure(writer, RD_KAFKA_RESP_ERR__DESTROY, NULL);
    /* The next producer would abort it too, but slowly, and after a close there is none. */
    if (writer->in_transaction)
        rd_kafka_error_destroy(rd_kafka_abort_transaction(writer->client, ABORT_TIMEOUT_MS));
    end_transaction(writer);

    size_t cursor = 0;
    for (const struct map_item *item; (item = map_next(&writer->producer_topics, &cursor));) {
        struct producer_topic *producer_topic = item->value;
        if (producer_topic->handle)
            rd_kafka_topic_destroy(producer_topic->handle);
        producer_topic->handle = NULL;
    }
    if (writer->client)
        client_destroy_producer(writer->client);
    /* Only now, since the producer's last reports count down their queues. */
    cursor = 0;
    for (const struct map_item *item; (item = map_next(&writer->producer_topics, &cursor));) {
        struct producer_topic *producer_topic = item->value;
        while (producer_topic->queues.count)
            free(producer_topic->queues.items[--producer_topic->queues.count]);
    }
    for (size_t i = 0; i < ARRAY_COUNT(writer->stages); i++) {
        arena_free(&writer->stages[i].arena);
        writer->stages[i] = (struct stage){0};
    }
    writer->client = NULL;
    writer->initialized = false;
    writer->waiting.count = writer->fresh_bytes = 0;
}

bool writer_reset(struct kafka_writer *writer, struct error *err)
{
    if (writer->initialized)
        drop_producer(writer);
    writer->failure = RD_KAFKA_RESP_ERR_NO_ERROR;
    writer->refused = NULL;
    return writer_start(writer, err);
}

void writer_close(struct kafka_writer *writer)
{
    drop_producer(writer);
    size_t cursor = 0;
    for (const struct map_item *item; (item = map_next(&writer->producer_topics, &cursor));) {
        struct producer_topic *producer_topic = item->value;
        free(producer_topic->queues.items);
        free(producer_topic->name);
        free(producer_topic);
    }
    map_free(&writer->producer_topics);
    free(writer->written.items);
    free(writer->waiting.items);
    free(writer->batch.items);
}
