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
    const struct seat *seat = context;
    const struct group_feed *feed = &seat->table->feeds[record->feed];
    /* Partitions that are added to a feed stay unused, or a key's records would lose their order.
     */
    int32_t count = MIN(feed->defined->partition_count, feed->topic.partition_count);
    struct header unfit = {SLICE(FEED_UNFIT_HEADER), record->unfit};
    seat->worker->batch_feed_records++;
    seat->table->wrote_feeds = !seat->worker->setup.dry_run;
    send_message(seat->worker,
                 &(struct message){
                     feed->outlet, hash_partition(PARTITIONER_MURMUR2, record->keys, count),
                     record->key, record->value, &unfit, .header_count = record->unfit.size > 0});
}

static void send_mail(void *context, int32_t shard, struct slice packed)
{
    const struct seat *seat = context;
    send_message(seat->worker,
                 &(struct message){seat->table->inbox_outlet, shard, .value = packed});
}

static void send_dead_letter(void *context, const struct dead_letter *letter)
{
    struct seat *seat = context;
    struct worker *worker = seat->worker;
    causes_add(&seat->gauge.tally.open_causes, letter->code, 1);
    struct header *headers;
    size_t count;
    dead_letter_headers(letter, worker->setup.name, &worker->scratch, &headers, &count);
    worker->batch_bytes += count;
    send_message(worker, &(struct message){worker->dead_letter_outlet, 0, letter->record.key,
                                           letter->record.value, headers, .header_count = count});
}

static void send_changelog(void *context, struct slice key, struct slice value, bool last)
{
    const struct seat *seat = context;
    int64_t *commit_offset = seat->table->commit_offsets.items[seat->index];
    send_message(seat->worker, &(struct message){seat->table->changelog_outlet, seat->index, key,
                                                 value, .offset = last ? commit_offset : NULL});
}

struct shard_output seat_output(struct seat *seat)
{
    return (struct shard_output){send_feed, send_mail, send_dead_letter, seat};
}

enum shard_standing seat_standing(const struct seat *seat)
{
    bool busy = shard_sweep_state(seat->shard) != SWEEP_DONE || seat_report_is_due(seat);
    return busy                   ? STANDING_SWEEPING
           : seat->inbox.stopped  ? STANDING_INBOX_STOPPED
           : seat->source.stopped ? STANDING_SOURCE_STOPPED
                                  : STANDING_RUNNING;
}

/* Where tables share a topic, the first to be sealed gives the offset: the slowest one's. A ONCE
 * flow gives none, since it has no lag once it has ended, and its topic may be gone. */
static bool find_source_offset(const struct seat *seat, struct partition_offset *offset)
{
    const struct stream *stream = seat->source.reader.stream;
    *offset = (struct partition_offset){stream->topic, stream->partition, INT64_MAX, ""};
    for (size_t i = 0; i < stream->readers.count; i++) {
        const struct reader *reader = stream->readers.items[i];
        const struct seat *other = reader->owner;
        if (reader == &other->source.reader && seat_reads_once(other))
            continue;
        if (reader == &other->source.reader && other != seat && other->sealed)
            return false;
        offset->offset = MIN(offset->offset, *reader->offset);
    }
    return true;
}

/* Each shard in the transaction sends offsets, even unchanged ones: they are what the group fences.
 */
static bool seal(struct seat *seat, struct partition_offset *offsets, size_t *count,
                 struct error *err)
{
    const struct progress *progress = &seat->shard->progress;
    if (!shard_seal(seat->shard, seat->worker->setup.wall_ms(), send_changelog, seat, err))
        return false;
    *count += flow_follows_topic(seat_flow(seat)) && find_source_offset(seat, &offsets[*count]);
    struct partition_offset *inbox = &offsets[(*count)++];
    *inbox = (struct partition_offset){seat->table->inbox.info.name, seat->index,
                                       progress->inbox_offset, ""};
    snprintf(inbox->note, sizeof inbox->note, "%c%" PRIx64, seat_standing(seat),
             (uint64_t)progress->source_offset);
    seat->sealed = true;
    return true;
}

static bool writes_to(const struct group_table *table, const struct outlet *outlet)
{
    for (size_t i = 0; i < table->table->feed_count; i++)
        if (outlet == table->feeds[i].outlet)
            return true;
    return outlet == table->changelog_outlet || outlet == table->inbox_outlet;
}

/* A topic that refuses a record would refuse it again, so the tables that write to it stop. */
static void stop_writers(struct worker *worker, const struct outlet *refused, struct error *err)
{
    for (size_t i = 0; i < worker->tables.count; i++) {
        struct group_table *table = worker->tables.items[i];
        if (writes_to(table, refused)) {
            roster_set_problem(worker, table, err, true);
            err->class = ERROR_RETRY;
            return;
        }
    }
    err->class = ERROR_FATAL;
}

static void tally_commit(struct worker *worker, int64_t duration_ms)
{
    for (size_t i = 0; i < worker->seats.count; i++) {
        struct seat *seat = worker->seats.items[i];
        if (!seat->shard || !seat->sealed)
            continue;
        gauge_commit(&seat->gauge, &seat->table->tally, seat->shard);
        seat->committed_record_ms = seat->record_ms;
        seat->table->in_commit = true;
    }
    for (size_t i = 0; i < worker->tables.count; i++) {
        struct group_table *table = worker->tables.items[i];
        if (table->in_commit)
            tally_time_commit(&table->tally, duration_ms);
        table->in_commit = false;
    }
    worker->sheet_due_ms = 0;
}

static void note_committed(struct worker *worker)
{
    for (size_t i = 0; i < worker->seats.count; i++) {
        struct seat *seat = worker->seats.items[i];
        if (!seat->shard || !seat->sealed)
            continue;
        struct shard_copy *copy = shard_state_copy(seat->state);
        copy->changelog_offset = *seat->table->commit_offsets.items[seat->index] + 1;
        copy->synced_ms = seat->shard->progress.committed_ms;
        seat->sealed = false;
        seat->finished = seat_reads_once(seat) && seat_source_ended(seat);
    }
    worker->setup.board->records += worker->batch_source_records;
    worker->setup.board->feed_records += worker->batch_feed_records;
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
 * dropped, and a survey says why. */
static bool confirm_topics(struct worker *worker, struct error *err)
{
    size_t room = worker->seats.count;
    for (size_t i = 0; i < worker->tables.count; i++)
        room += worker->tables.items[i]->table->feed_count;
    struct topic_info *topics = arena_zeroed(&worker->scratch, room, sizeof *topics);
    const char **ids = arena_zeroed(&worker->scratch, room, sizeof *ids);
    const struct defined_feed **feeds = arena_zeroed(&worker->scratch, room, sizeof *feeds);
    size_t count = 0;
    for (size_t i = 0; i < worker->seats.count; i++) {
        struct seat *seat = worker->seats.items[i];
        if (!seat->read_source)
            continue;
        seat->read_source = false;
        topics[count].name = seat_topic(seat);
        ids[count++] = seat->table->definition->flows[seat->anchor.flow].topic_id;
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
            worker->must_drop = worker->survey_due = true;
    return true;
}

static bool seal_and_commit(struct worker *worker, struct error *err)
{
    struct partition_offset *offsets =
        arena_zeroed(&worker->scratch, 2 * worker->seats.count, sizeof *offsets);
    size_t count = 0;
    int64_t started_ms = worker->setup.steady_ms();
    for (size_t i = 0; i < worker->seats.count; i++) {
        struct seat *seat = worker->seats.items[i];
        if (seat->shard && seat->shard->dirty && !seal(seat, offsets, &count, err))
            return false;
    }
    if (count == 0)
        return true;
    fault_point("prepared");
    struct outlet *refused = NULL;
    if (!CALL(worker, commit, offsets, count, &refused, err)) {
        if (err->class == ERROR_TABLE)
            stop_writers(worker, refused, err);
        return false;
    }
    fault_point("committed");
    tally_commit(worker, worker->setup.steady_ms() - started_ms);
    note_committed(worker);
    return true;
}

bool commit_batch(struct worker *worker, struct error *err)
{
    if (worker->batch_records)
        fault_point("applied");
    if (worker->must_drop || (agree_report_columns(worker, err) && confirm_topics(worker, err) &&
                              (worker->must_drop || seal_and_commit(worker, err))))
        return true;
    worker->must_drop = worker->must_reset = true;
    return false;
}

/* The changelog has what the inbox brought, so the inbox need not keep it. */
static void trim_inboxes(struct worker *worker)
{
    struct partition_offset *read =
        arena_zeroed(&worker->scratch, worker->seats.count, sizeof *read);
    size_t count = 0;
    for (size_t i = 0; i < worker->seats.count; i++) {
        struct seat *seat = worker->seats.items[i];
        if (!seat->shard || seat->shard->progress.inbox_offset == seat->trimmed_offset)
            continue;
        seat->trimmed_offset = seat->shard->progress.inbox_offset;
        read[count++] = (struct partition_offset){seat->table->inbox.info.name, seat->index,
                                                  seat->trimmed_offset, ""};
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
    for (size_t i = 0; i < worker->seats.count; i++)
        if (worker->seats.items[i]->shard &&
            !shard_note_checkpoint(worker->seats.items[i]->shard, err))
            return false;
    worker->uncheckpointed = false;
    trim_inboxes(worker);
    return true;
}
