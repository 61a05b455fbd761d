/* task_input.c: a running shard's source and inbox. */
#include <inttypes.h>

#include "base/log.h"
#include "processor/group/worker_internal.h"

/* An offset that is there and yet cannot be read is tried this often: a broker that is starting may
 * not know the topic yet. */
#define GONE_TRIES_MAX 20

static void pause_input(struct seat_input *input)
{
    reader_pause(&input->reader);
    input->paused = true;
}

static void start_input(struct seat_input *input)
{
    if (input->reader.stream)
        reader_start(&input->reader);
    input->paused = false;
}

static void stop(struct seat *seat, struct seat_input *input, const struct error *why)
{
    pause_input(input);
    wait_end(&input->wait, seat->shard, NULL);
    input->stopped = true;
    log_table_error(seat->table->table->name, why);
    shard_set_stop(seat->shard, why);
    /* The true cause may be the topic's, such as added partitions. */
    seat->worker->survey_due = true;
}

static void advance(struct seat *seat, int64_t *offset, int64_t next)
{
    seat->shard->dirty |= next > *offset;
    *offset = MAX(*offset, next);
}

static int64_t source_end(const struct seat *seat)
{
    if (seat_reads_once(seat))
        return seat->anchor.end;
    return seat->worker->setup.once ? seat->table->ends.items[seat->index] : INT64_MAX;
}

void seat_stop_source(struct seat *seat, const struct error *why)
{
    stop(seat, &seat->source, why);
}

void seat_advance_source(struct seat *seat, int64_t offset)
{
    advance(seat, &seat->shard->progress.source_offset, offset);
}

bool seat_source_ended(const struct seat *seat)
{
    if (seat->files)
        return seat->worker->setup.holds || seat_files_caught_up(seat);
    return seat->worker->setup.holds || seat->shard->progress.source_offset >= source_end(seat);
}

/* Returns whether the record was taken. */
static bool follow_intake(struct seat *seat, struct seat_input *input, enum intake intake,
                          struct error *why)
{
    struct worker *worker = seat->worker;
    intake =
        wait_follow(&input->wait, seat->shard, &seat->table->patience, intake, worker->now_ms, why);
    if (intake == INTAKE_STOPPED)
        stop(seat, input, why);
    if (intake == INTAKE_UNDECIDED || intake == INTAKE_WAITING)
        pause_input(input);
    if (intake != INTAKE_TAKEN)
        return false;
    if (!seat->has_jobs)
        LIST_PUSH(worker->seats_with_jobs, seat);
    seat->has_jobs = true;
    input->gone_count = 0;
    worker->batch_records++;
    return true;
}

/* One proposal for a table is enough: all its shards go on when the next revision comes. */
static enum intake propose(struct seat *seat, uint32_t flow, const struct mail *mail,
                           const struct record *records, size_t count, struct error *why)
{
    struct group_table *table = seat->table;
    if (table->proposed_revision > table->definition->revision)
        return INTAKE_UNDECIDED;
    struct definition *proposal;
    enum intake intake = shard_propose(seat->shard, flow, mail, records, count, &proposal, why);
    if (proposal) {
        definition_free(table->proposal);
        table->proposal = proposal;
        table->proposed_revision = proposal->revision;
    }
    return intake;
}

/* The evidence is every record of the topic in the rest of the poll, whatever its partition. */
static enum intake propose_from_poll(struct seat *seat, const struct delivery *deliveries,
                                     size_t count, struct error *why)
{
    struct worker *worker = seat->worker;
    size_t sampled = 0;
    for (size_t i = 0; i < count; i++) {
        const struct stream *stream = deliveries[i].tag;
        if (deliveries[i].kind == DELIVERY_RECORD && strcmp(stream->topic, seat_topic(seat)) == 0)
            worker->samples[sampled++] = deliveries[i].record;
    }
    struct record *samples = worker->samples;
    if (!first_records_add(seat, &samples, &sampled))
        return INTAKE_UNDECIDED;
    return propose(seat, seat->anchor.flow, NULL, samples, sampled, why);
}

bool seat_take_file_record(struct seat *seat, const struct record *records, size_t count)
{
    struct error why;
    enum intake intake = shard_read(seat->shard, seat->anchor.flow, records, &why);
    if (intake == INTAKE_UNDECIDED)
        intake = propose(seat, seat->anchor.flow, NULL, records, count, &why);
    bool taken = follow_intake(seat, &seat->source, intake, &why);
    seat->worker->batch_source_records += taken;
    return taken;
}

static void mark_gone(struct seat_input *input)
{
    pause_input(input);
    input->gone = true;
}

static bool take_source(struct reader *reader, const struct delivery *deliveries, size_t count,
                        struct error *err)
{
    struct seat *seat = reader->owner;
    const struct record *record = &deliveries->record;
    int64_t *offset = &seat->shard->progress.source_offset;
    if (deliveries->kind == DELIVERY_GONE) {
        mark_gone(&seat->source);
        return true;
    }
    if (deliveries->kind == DELIVERY_END || record->offset >= source_end(seat)) {
        wait_end(&seat->source.wait, seat->shard, &seat->table->patience);
        advance(seat, offset, MIN(record->offset, source_end(seat)));
    } else {
        enum intake intake = shard_read(seat->shard, seat->anchor.flow, record, err);
        if (intake == INTAKE_UNDECIDED)
            intake = propose_from_poll(seat, deliveries, count, err);
        bool taken = follow_intake(seat, &seat->source, intake, err);
        seat->worker->batch_source_records += taken;
        seat->read_source |= taken;
        seat->record_ms = record->timestamp_ms;
        advance(seat, offset, record->offset + taken);
    }
    if (seat_source_ended(seat))
        reader_pause(reader);
    return true;
}

static bool take_inbox(struct reader *reader, const struct delivery *deliveries, size_t count,
                       struct error *err)
{
    struct seat *seat = reader->owner;
    const struct record *record = &deliveries->record;
    (void)count;
    if (deliveries->kind == DELIVERY_GONE) {
        mark_gone(&seat->inbox);
        return true;
    }
    bool taken = false;
    if (deliveries->kind == DELIVERY_RECORD) {
        struct mail mail;
        enum intake intake = mail_unpack(&mail, record->value, &seat->worker->scratch, err)
                                 ? shard_receive(seat->shard, &mail, err)
                                 : INTAKE_STOPPED;
        if (intake == INTAKE_UNDECIDED)
            intake = propose(seat, mail.flow, &mail, &mail.record, 1, err);
        taken = follow_intake(seat, &seat->inbox, intake, err);
    }
    advance(seat, &seat->shard->progress.inbox_offset, record->offset + taken);
    return true;
}

void seat_start_inputs(struct seat *seat)
{
    struct progress *progress = &seat->shard->progress;
    struct streams *streams = &seat->worker->streams;
    if (!seat->inbox.reader.stream) {
        seat->source.reader =
            (struct reader){take_source, seat, .offset = &progress->source_offset};
        seat->inbox.reader = (struct reader){take_inbox, seat, .offset = &progress->inbox_offset};
        if (!seat->files)
            reader_join(&seat->source.reader, streams, seat_topic(seat), seat->anchor.partition);
        reader_join(&seat->inbox.reader, streams, seat->table->inbox.info.name, seat->index);
    }
    seat->source.stopped = seat->inbox.stopped = seat->source.gone = seat->inbox.gone = false;
    shard_set_stop(seat->shard, NULL);
    /* An offset beyond the end is read too, so that the broker says that it is not there. */
    if (seat->files || (seat_reads_once(seat) || seat->worker->setup.holds
                            ? !seat_source_ended(seat)
                            : progress->source_offset != source_end(seat)))
        start_input(&seat->source);
    start_input(&seat->inbox);
}

bool seat_check_once(struct seat *seat)
{
    struct group_table *table = seat->table;
    const struct error *fault = table->once_faults[seat->anchor.flow];
    if (!fault || seat->finished)
        return true;
    roster_set_problem(seat->worker, table, fault, true);
    table->problem_of_source = error_is(table->problem, fault->code);
    return false;
}

void seat_wake_inputs(struct seat *seat)
{
    struct seat_input *inputs[] = {&seat->source, &seat->inbox};
    if (first_records_tend(seat) && seat->source.paused && !seat->source.stopped &&
        !seat->source.gone)
        start_input(&seat->source);
    for (size_t i = 0; i < ARRAY_COUNT(inputs); i++)
        if (inputs[i]->wait.active && !inputs[i]->gone &&
            !wait_rests(&inputs[i]->wait, seat->worker->now_ms))
            start_input(inputs[i]);
}

void seat_check_disputes(struct seat *seat, enum backlog backlog)
{
    struct error why;
    if (!seat->shard || seat->table->problem || seat->worker->setup.holds)
        return;
    if (sources_may_resume(seat->shard))
        seat_start_inputs(seat);
    else if (!seat->shard->progress.stop &&
             !sources_check_disputes(seat->shard, backlog, seat->worker->now_ms, &why))
        stop(seat, &seat->source, &why);
}

bool seat_may_sweep(struct seat *seat)
{
    struct worker *worker = seat->worker;
    if (wait_rests(&seat->sweep_wait, worker->now_ms))
        return false;
    struct error why;
    enum intake intake = shard_prepare_sweep(seat->shard, &why) ? INTAKE_TAKEN
                         : why.class == ERROR_RETRY             ? INTAKE_WAITING
                                                                : INTAKE_STOPPED;
    intake = wait_follow(&seat->sweep_wait, seat->shard, &seat->table->patience, intake,
                         worker->now_ms, &why);
    if (intake == INTAKE_STOPPED)
        roster_set_problem(worker, seat->table, &why, true);
    return intake == INTAKE_TAKEN;
}

static void explain(const struct seat *seat, const struct seat_input *input, int64_t oldest,
                    int64_t newest, struct error *why)
{
    const struct stream *stream = input->reader.stream;
    int64_t offset = *input->reader.offset;
    bool expired = offset < oldest;
    error_set(why, ERROR_TABLE,
              expired           ? "source_offset_expired"
              : offset > newest ? "source_offset_ahead"
                                : "topic_unreadable",
              "table \"%s\" stopped at topic \"%s\" partition %d offset %" PRId64 ": %s",
              seat->table->table->name, stream->topic, stream->partition, offset,
              expired           ? "unread records have expired or were deleted"
              : offset > newest ? "the partition has lost records that were already read"
                                : "the broker will not deliver it");
    error_detail(why, "The broker has offsets %" PRId64 " to %" PRId64 ".", oldest, newest);
    if (expired && input == &seat->source)
        error_hint(why,
                   "Raise the topic's retention.ms, take a new snapshot, set the source's start to "
                   "when it began, and use `tideline rollback PIPELINE --to empty`.\nOr accept "
                   "that those changes are lost, and go on from the oldest "
                   "record with\n`tideline dead-letters skip PIPELINE --at %s:%d:%" PRId64
                   " --accept-loss --execute`.",
                   stream->topic, stream->partition, offset);
    else if (expired || offset > newest)
        error_hint(why, "Go back to before the loss with `tideline rollback`, or rebuild with "
                        "`tideline replay`.");
    else
        error_hint(why, "Check that this user may read the topic, and run again.");
}

bool seat_explain_gone(struct seat *seat, struct error *err)
{
    struct worker *worker = seat->worker;
    struct seat_input *input = seat->source.gone ? &seat->source : &seat->inbox;
    const struct stream *stream = input->reader.stream;
    int64_t offset = *input->reader.offset;
    struct partition_offset oldest = {.topic = stream->topic, .partition = stream->partition};
    struct partition_offset newest = oldest;
    /* A topic that was deleted or recreated is the survey's to explain. */
    if (!input->surveyed_after_gone) {
        input->surveyed_after_gone = worker->survey_due = true;
        return true;
    }
    if (worker->survey_due)
        return true;
    if (!CALL(worker, query_bounds, BOUND_OLDEST, &oldest, 1, err) ||
        !CALL(worker, query_bounds, BOUND_NEWEST, &newest, 1, err))
        return false;
    input->gone = input->surveyed_after_gone = false;
    bool there = newest.offset == NO_OFFSET || (offset >= oldest.offset && offset <= newest.offset);
    int64_t accepted = MIN(
        oldest.offset, control_loss_end(worker->control, stream->topic, stream->partition, offset));
    if (input == &seat->source && offset < accepted) {
        log_table_warning(seat->table->table->name,
                          "table \"%s\": going on without offsets %" PRId64 " to %" PRId64
                          " of topic \"%s\" partition %d, as asked",
                          seat->table->table->name, offset, accepted - 1, stream->topic,
                          stream->partition);
        advance(seat, &seat->shard->progress.source_offset, accepted);
    } else if (!there || ++input->gone_count >= GONE_TRIES_MAX) {
        /* The shard may have gone on elsewhere, and its new owner have trimmed the inbox. Only a
         * commit shows that it is still ours. */
        seat->shard->dirty = true;
        if (offset < oldest.offset && !commit_batch(worker, err))
            return false;
        explain(seat, input, oldest.offset, newest.offset, err);
        stop(seat, input, err);
        return true;
    }
    start_input(input);
    return true;
}
