/* commit.c: a batch's way out: into the open transaction, and at a checkpoint into the store. */
#include <inttypes.h>
#include <stdio.h>

#include "base/fault.h"
#include "processor/group/worker_internal.h"
#include "processor/plan/feed_topics.h"

static void send_message(struct worker *worker, const struct message *message)
{
    worker->batch_bytes += message->key.size + message->value.size;
    CALL(worker, send, message);
}

static void send_feed(void *context, const struct feed_record *record)
{
    const struct task *task = context;
    const struct group_feed *feed = &task->table->feeds[record->feed];
    /* Partitions that are added to a feed stay unused, or a key's records would lose their order.
     */
    int32_t count = MIN(feed->defined->partition_count, feed->topic.partition_count);
    struct header unfit = {SLICE(FEED_UNFIT_HEADER), record->unfit};
    task->worker->batch_feed_records++;
    task->table->wrote_feeds = !task->worker->setup.dry_run;
    send_message(task->worker,
                 &(struct message){
                     feed->producer_topic, hash_partition(PARTITIONER_MURMUR2, record->keys, count),
                     record->key, record->value, &unfit, .header_count = record->unfit.size > 0});
}

static void send_to_inbox(void *context, int32_t shard, struct slice packed)
{
    const struct task *task = context;
    send_message(task->worker,
                 &(struct message){task->table->inbox_producer, shard, .value = packed});
}

static void send_dead_letter(void *context, const struct dead_letter *letter)
{
    struct task *task = context;
    struct worker *worker = task->worker;
    causes_add(&task->shard_metrics.counters.open_causes, letter->code, 1);
    struct header *headers;
    size_t count;
    dead_letter_headers(letter, worker->setup.name, &worker->scratch, &headers, &count);
    worker->batch_bytes += count;
    send_message(worker, &(struct message){worker->dead_letter_producer, 0, letter->record.key,
                                           letter->record.value, headers, .header_count = count});
}

static void send_changelog(void *context, struct slice key, struct slice value, bool last)
{
    const struct task *task = context;
    int64_t *commit_offset = task->table->commit_offsets.items[task->index];
    send_message(task->worker, &(struct message){task->table->changelog_producer, task->index, key,
                                                 value, .offset = last ? commit_offset : NULL});
}

struct shard_output task_output(struct task *task)
{
    return (struct shard_output){send_feed, send_to_inbox, send_dead_letter, task};
}

enum shard_status task_status(const struct task *task)
{
    bool busy = shard_sweep_state(task->shard) != SWEEP_DONE || task_report_is_due(task);
    return busy                   ? SHARD_STATUS_SWEEPING
           : task->inbox.stopped  ? SHARD_STATUS_INBOX_STOPPED
           : task->source.stopped ? SHARD_STATUS_SOURCE_STOPPED
                                  : SHARD_STATUS_RUNNING;
}

/* Where tables share a topic, the first to be sealed gives the offset: the slowest one's. A ONCE
 * flow gives none, since it has no lag once it has ended, and its topic may be gone. */
static bool find_source_offset(const struct task *task, struct partition_offset *offset)
{
    const struct stream *stream = task->source.reader.stream;
    *offset = (struct partition_offset){stream->topic, stream->partition, INT64_MAX, ""};
    for (size_t i = 0; i < stream->readers.count; i++) {
        const struct stream_reader *reader = stream->readers.items[i];
        const struct task *other = reader->owner;
        if (reader == &other->source.reader && task_reads_once(other))
            continue;
        if (reader == &other->source.reader && other != task && other->sealed)
            return false;
        offset->offset = MIN(offset->offset, *reader->offset);
    }
    return true;
}

/* Each shard in the transaction sends offsets, even unchanged ones: they are what the group fences.
 */
static bool seal(struct task *task, struct partition_offset *offsets, size_t *count,
                 struct error *err)
{
    const struct progress *progress = &task->shard->progress;
    if (!shard_seal(task->shard, task->worker->setup.wall_ms(), send_changelog, task, err))
        return false;
    *count += flow_follows_topic(task_flow(task)) && find_source_offset(task, &offsets[*count]);
    struct partition_offset *inbox = &offsets[(*count)++];
    *inbox = (struct partition_offset){task->table->inbox.info.name, task->index,
                                       progress->inbox_offset, ""};
    snprintf(inbox->note, sizeof inbox->note, "%c%" PRIx64, task_status(task),
             (uint64_t)progress->source_offset);
    task->sealed = true;
    return true;
}

static bool writes_to(const struct group_table *table, const struct producer_topic *producer_topic)
{
    for (size_t i = 0; i < table->table->feed_count; i++)
        if (producer_topic == table->feeds[i].producer_topic)
            return true;
    return producer_topic == table->changelog_producer || producer_topic == table->inbox_producer;
}

/* A topic that refuses a record would refuse it again, so the tables that write to it stop. */
static void stop_writers(struct worker *worker, const struct producer_topic *refused,
                         struct error *err)
{
    for (size_t i = 0; i < worker->tables.count; i++) {
        struct group_table *table = worker->tables.items[i];
        if (writes_to(table, refused)) {
            table_registry_set_problem(worker, table, err, true);
            err->class = ERROR_RETRY;
            return;
        }
    }
    err->class = ERROR_FATAL;
}

static void counters_commit(struct worker *worker, int64_t duration_ms)
{
    for (size_t i = 0; i < worker->tasks.count; i++) {
        struct task *task = worker->tasks.items[i];
        if (!task->shard || !task->sealed)
            continue;
        shard_metrics_commit(&task->shard_metrics, &task->table->counters, task->shard);
        task->committed_record_ms = task->record_ms;
        task->table->in_commit = true;
    }
    for (size_t i = 0; i < worker->tables.count; i++) {
        struct group_table *table = worker->tables.items[i];
        if (table->in_commit)
            counters_time_commit(&table->counters, duration_ms);
        table->in_commit = false;
    }
    worker->metrics_due_ms = 0;
}

static void note_committed(struct worker *worker)
{
    for (size_t i = 0; i < worker->tasks.count; i++) {
        struct task *task = worker->tasks.items[i];
        if (!task->shard || !task->sealed)
            continue;
        struct shard_copy *copy = shard_state_copy(task->state);
        copy->changelog_offset = *task->table->commit_offsets.items[task->index] + 1;
        copy->synced_ms = task->shard->progress.committed_ms;
        task->sealed = false;
        task->finished = task_reads_once(task) && task_source_ended(task);
    }
    worker->setup.run_state->records += worker->batch_source_records;
    worker->setup.run_state->feed_records += worker->batch_feed_records;
    worker->batch_records = worker->batch_bytes = 0;
    worker->batch_source_records = worker->batch_feed_records = 0;
    worker->batch_open = false;
    worker->troubled_ms = 0;
    if (!worker->uncheckpointed)
        worker->first_uncheckpointed_ms = worker->now_ms;
    worker->uncheckpointed = true;
}

/* Consumers and producers carry on into a recreated topic without a sign, so each batch asks
 * whether it was read from, and written to, the topics that the definitions know. If not, it is
 * dropped, and a topic check says why. */
static bool confirm_topics(struct worker *worker, struct error *err)
{
    size_t room = worker->tasks.count;
    for (size_t i = 0; i < worker->tables.count; i++)
        room += worker->tables.items[i]->table->feed_count;
    struct topic_info *topics = arena_zeroed(&worker->scratch, room, sizeof *topics);
    const char **ids = arena_zeroed(&worker->scratch, room, sizeof *ids);
    const struct defined_feed **feeds = arena_zeroed(&worker->scratch, room, sizeof *feeds);
    size_t count = 0;
    for (size_t i = 0; i < worker->tasks.count; i++) {
        struct task *task = worker->tasks.items[i];
        if (!task->read_source)
            continue;
        task->read_source = false;
        topics[count].name = task_topic(task);
        ids[count++] = task->table->definition->flows[task->source_partition.flow].topic_id;
    }
    for (size_t i = 0; i < worker->tables.count; i++) {
        struct group_table *table = worker->tables.items[i];
        for (size_t j = 0; table->wrote_feeds && j < table->table->feed_count; j++) {
            topics[count].name = table->feed_topics[j];
            feeds[count++] = table->feeds[j].defined;
        }
        table->wrote_feeds = false;
    }
    if (count && !CALL(worker, describe, topics, count, err))
        return false;
    for (size_t i = 0; i < count; i++)
        if (ids[i] ? strcmp(topics[i].id, ids[i]) != 0 : !feed_topic_is_kept(feeds[i], &topics[i]))
            worker->must_drop = worker->topic_check_due = true;
    return true;
}

static bool seal_and_commit(struct worker *worker, struct error *err)
{
    struct partition_offset *offsets =
        arena_zeroed(&worker->scratch, 2 * worker->tasks.count, sizeof *offsets);
    size_t count = 0;
    int64_t started_ms = worker->setup.steady_ms();
    for (size_t i = 0; i < worker->tasks.count; i++) {
        struct task *task = worker->tasks.items[i];
        if (task->shard && task->shard->dirty && !seal(task, offsets, &count, err))
            return false;
    }
    if (count == 0)
        return true;
    fault_point("prepared");
    struct producer_topic *refused = NULL;
    if (!CALL(worker, commit, offsets, count, &refused, err)) {
        if (err->class == ERROR_TABLE)
            stop_writers(worker, refused, err);
        return false;
    }
    fault_point("committed");
    counters_commit(worker, worker->setup.steady_ms() - started_ms);
    note_committed(worker);
    return true;
}

bool commit_batch(struct worker *worker, struct error *err)
{
    if (worker->batch_records)
        fault_point("applied");
    if (worker->must_drop ||
        (control_topic_report_columns(worker, err) && confirm_topics(worker, err) &&
         (worker->must_drop || seal_and_commit(worker, err))))
        return true;
    worker->must_drop = worker->must_reset = true;
    return false;
}

/* The changelog has what the inbox brought, so the inbox need not keep it. */
static void trim_inboxes(struct worker *worker)
{
    struct partition_offset *read =
        arena_zeroed(&worker->scratch, worker->tasks.count, sizeof *read);
    size_t count = 0;
    for (size_t i = 0; i < worker->tasks.count; i++) {
        struct task *task = worker->tasks.items[i];
        if (!task->shard || task->shard->progress.inbox_offset == task->trimmed_offset)
            continue;
        task->trimmed_offset = task->shard->progress.inbox_offset;
        read[count++] = (struct partition_offset){task->table->inbox.info.name, task->index,
                                                  task->trimmed_offset, ""};
    }
    if (count)
        CALL(worker, trim, read, count);
}

bool commit_checkpoint(struct worker *worker, struct error *err)
{
    if (!commit_batch(worker, err))
        return false;
    if (worker->must_drop || !worker->uncheckpointed)
        return true;
    /* It need not be durable: what a power cut loses is read from the changelog again. */
    if (!shard_cache_checkpoint(worker->cache, false, err))
        return false;
    fault_point("checkpointed");
    for (size_t i = 0; i < worker->tasks.count; i++)
        if (worker->tasks.items[i]->shard &&
            !shard_note_checkpoint(worker->tasks.items[i]->shard, err))
            return false;
    worker->uncheckpointed = false;
    trim_inboxes(worker);
    return true;
}
