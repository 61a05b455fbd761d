/* task_input.c: a running shard's source and inbox. */
#include <inttypes.h>

#include "base/log.h"
#include "processor/group/worker_internal.h"

/* An offset that is there and yet cannot be read is tried this often: a broker that is starting may
 * not know the topic yet. */
#define GONE_TRIES_MAX 20

static void pause_input(struct task_input *input)
{
    reader_pause(&input->reader);
    input->paused = true;
}

static void start_input(struct task_input *input)
{
    if (input->reader.stream)
        reader_start(&input->reader);
    input->paused = false;
}

static void stop(struct task *task, struct task_input *input, const struct error *why)
{
    pause_input(input);
    wait_end(&input->wait, task->shard, NULL);
    input->stopped = true;
    log_table_error(task->table->table->name, why);
    shard_set_stop(task->shard, why);
    /* The true cause may be the topic's, such as added partitions. */
    task->worker->topic_check_due = true;
}

static void advance(struct task *task, int64_t *offset, int64_t next)
{
    task->shard->dirty |= next > *offset;
    *offset = MAX(*offset, next);
}

static int64_t source_end(const struct task *task)
{
    if (task_reads_once(task))
        return task->source_partition.end;
    return task->worker->setup.once ? task->table->ends.items[task->index] : INT64_MAX;
}

void task_stop_source(struct task *task, const struct error *why)
{
    stop(task, &task->source, why);
}

void task_advance_source(struct task *task, int64_t offset)
{
    advance(task, &task->shard->progress.source_offset, offset);
}

bool task_source_ended(const struct task *task)
{
    if (task->files)
        return task->worker->setup.holds || task_files_caught_up(task);
    return task->worker->setup.holds || task->shard->progress.source_offset >= source_end(task);
}

/* Returns whether the record was taken. */
static bool follow_intake(struct task *task, struct task_input *input, enum intake intake,
                          struct error *why)
{
    struct worker *worker = task->worker;
    intake =
        wait_follow(&input->wait, task->shard, &task->table->patience, intake, worker->now_ms, why);
    if (intake == INTAKE_STOPPED)
        stop(task, input, why);
    if (intake == INTAKE_UNDECIDED || intake == INTAKE_WAITING)
        pause_input(input);
    if (intake != INTAKE_TAKEN)
        return false;
    if (!task->has_jobs)
        LIST_PUSH(worker->tasks_with_jobs, task);
    task->has_jobs = true;
    input->gone_count = 0;
    worker->batch_records++;
    return true;
}

/* One proposal for a table is enough: all its shards go on when the next revision comes. */
static enum intake propose(struct task *task, uint32_t flow,
                           const struct inbox_message *inbox_message, const struct record *records,
                           size_t count, struct error *why)
{
    struct group_table *table = task->table;
    if (table->proposed_revision > table->definition->revision)
        return INTAKE_UNDECIDED;
    struct definition *proposal;
    enum intake intake =
        shard_propose(task->shard, flow, inbox_message, records, count, &proposal, why);
    if (proposal) {
        definition_free(table->proposal);
        table->proposal = proposal;
        table->proposed_revision = proposal->revision;
    }
    return intake;
}

/* The evidence is every record of the topic in the rest of the poll, whatever its partition. */
static enum intake propose_from_poll(struct task *task, const struct delivery *deliveries,
                                     size_t count, struct error *why)
{
    struct worker *worker = task->worker;
    size_t sampled = 0;
    for (size_t i = 0; i < count; i++) {
        const struct stream *stream = deliveries[i].tag;
        if (deliveries[i].kind == DELIVERY_RECORD && strcmp(stream->topic, task_topic(task)) == 0)
            worker->samples[sampled++] = deliveries[i].record;
    }
    struct record *samples = worker->samples;
    if (!first_records_add(task, &samples, &sampled))
        return INTAKE_UNDECIDED;
    return propose(task, task->source_partition.flow, NULL, samples, sampled, why);
}

bool task_take_file_record(struct task *task, const struct record *records, size_t count)
{
    struct error why;
    enum intake intake = shard_read(task->shard, task->source_partition.flow, records, &why);
    if (intake == INTAKE_UNDECIDED)
        intake = propose(task, task->source_partition.flow, NULL, records, count, &why);
    bool taken = follow_intake(task, &task->source, intake, &why);
    task->worker->batch_source_records += taken;
    return taken;
}

static void mark_gone(struct task_input *input)
{
    pause_input(input);
    input->gone = true;
}

static bool take_source(struct stream_reader *reader, const struct delivery *deliveries,
                        size_t count, struct error *err)
{
    struct task *task = reader->owner;
    const struct record *record = &deliveries->record;
    int64_t *offset = &task->shard->progress.source_offset;
    if (deliveries->kind == DELIVERY_GONE) {
        mark_gone(&task->source);
        return true;
    }
    if (deliveries->kind == DELIVERY_END || record->offset >= source_end(task)) {
        wait_end(&task->source.wait, task->shard, &task->table->patience);
        advance(task, offset, MIN(record->offset, source_end(task)));
    } else {
        enum intake intake = shard_read(task->shard, task->source_partition.flow, record, err);
        if (intake == INTAKE_UNDECIDED)
            intake = propose_from_poll(task, deliveries, count, err);
        bool taken = follow_intake(task, &task->source, intake, err);
        task->worker->batch_source_records += taken;
        task->read_source |= taken;
        task->record_ms = record->timestamp_ms;
        advance(task, offset, record->offset + taken);
    }
    if (task_source_ended(task))
        reader_pause(reader);
    return true;
}

static bool take_inbox(struct stream_reader *reader, const struct delivery *deliveries,
                       size_t count, struct error *err)
{
    struct task *task = reader->owner;
    const struct record *record = &deliveries->record;
    (void)count;
    if (deliveries->kind == DELIVERY_GONE) {
        mark_gone(&task->inbox);
        return true;
    }
    bool taken = false;
    if (deliveries->kind == DELIVERY_RECORD) {
        struct inbox_message inbox_message;
        enum intake intake =
            inbox_unpack(&inbox_message, record->value, &task->worker->scratch, err)
                ? shard_receive(task->shard, &inbox_message, err)
                : INTAKE_STOPPED;
        if (intake == INTAKE_UNDECIDED)
            intake =
                propose(task, inbox_message.flow, &inbox_message, &inbox_message.record, 1, err);
        taken = follow_intake(task, &task->inbox, intake, err);
    }
    advance(task, &task->shard->progress.inbox_offset, record->offset + taken);
    return true;
}

void task_start_inputs(struct task *task)
{
    struct progress *progress = &task->shard->progress;
    struct streams *streams = &task->worker->streams;
    if (!task->inbox.reader.stream) {
        task->source.reader =
            (struct stream_reader){take_source, task, .offset = &progress->source_offset};
        task->inbox.reader =
            (struct stream_reader){take_inbox, task, .offset = &progress->inbox_offset};
        if (!task->files)
            reader_join(&task->source.reader, streams, task_topic(task),
                        task->source_partition.partition);
        reader_join(&task->inbox.reader, streams, task->table->inbox.info.name, task->index);
    }
    task->source.stopped = task->inbox.stopped = task->source.gone = task->inbox.gone = false;
    shard_set_stop(task->shard, NULL);
    /* An offset beyond the end is read too, so that the broker says that it is not there. */
    if (task->files || (task_reads_once(task) || task->worker->setup.holds
                            ? !task_source_ended(task)
                            : progress->source_offset != source_end(task)))
        start_input(&task->source);
    start_input(&task->inbox);
}

bool task_check_once(struct task *task)
{
    struct group_table *table = task->table;
    const struct error *fault = table->once_faults[task->source_partition.flow];
    if (!fault || task->finished)
        return true;
    table_registry_set_problem(task->worker, table, fault, true);
    table->problem_of_source = error_is(table->problem, fault->code);
    return false;
}

void task_wake_inputs(struct task *task)
{
    struct task_input *inputs[] = {&task->source, &task->inbox};
    if (first_records_tend(task) && task->source.paused && !task->source.stopped &&
        !task->source.gone)
        start_input(&task->source);
    for (size_t i = 0; i < ARRAY_COUNT(inputs); i++)
        if (inputs[i]->wait.active && !inputs[i]->gone &&
            !wait_rests(&inputs[i]->wait, task->worker->now_ms))
            start_input(inputs[i]);
}

void task_check_disputes(struct task *task, enum backlog_state backlog)
{
    struct error why;
    if (!task->shard || task->table->problem || task->worker->setup.holds)
        return;
    if (sources_may_resume(task->shard))
        task_start_inputs(task);
    else if (!task->shard->progress.stop &&
             !sources_check_disputes(task->shard, backlog, task->worker->now_ms, &why))
        stop(task, &task->source, &why);
}

bool task_may_sweep(struct task *task)
{
    struct worker *worker = task->worker;
    if (wait_rests(&task->sweep_wait, worker->now_ms))
        return false;
    struct error why;
    enum intake intake = shard_prepare_sweep(task->shard, &why) ? INTAKE_TAKEN
                         : why.class == ERROR_RETRY             ? INTAKE_WAITING
                                                                : INTAKE_STOPPED;
    intake = wait_follow(&task->sweep_wait, task->shard, &task->table->patience, intake,
                         worker->now_ms, &why);
    if (intake == INTAKE_STOPPED)
        table_registry_set_problem(worker, task->table, &why, true);
    return intake == INTAKE_TAKEN;
}

static void explain(const struct task *task, const struct task_input *input, int64_t oldest,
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
              task->table->table->name, stream->topic, stream->partition, offset,
              expired           ? "unread records have expired or were deleted"
              : offset > newest ? "the partition has lost records that were already read"
                                : "the broker will not deliver it");
    error_detail(why, "The broker has offsets %" PRId64 " to %" PRId64 ".", oldest, newest);
    if (expired && input == &task->source)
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

bool task_explain_gone(struct task *task, struct error *err)
{
    struct worker *worker = task->worker;
    struct task_input *input = task->source.gone ? &task->source : &task->inbox;
    const struct stream *stream = input->reader.stream;
    int64_t offset = *input->reader.offset;
    struct partition_offset oldest = {.topic = stream->topic, .partition = stream->partition};
    struct partition_offset newest = oldest;
    /* A topic that was deleted or recreated is the topic check's to explain. */
    if (!input->topics_checked_after_gone) {
        input->topics_checked_after_gone = worker->topic_check_due = true;
        return true;
    }
    if (worker->topic_check_due)
        return true;
    if (!CALL(worker, query_bounds, BOUND_OLDEST, &oldest, 1, err) ||
        !CALL(worker, query_bounds, BOUND_NEWEST, &newest, 1, err))
        return false;
    input->gone = input->topics_checked_after_gone = false;
    bool there = newest.offset == NO_OFFSET || (offset >= oldest.offset && offset <= newest.offset);
    int64_t accepted = MIN(
        oldest.offset, control_loss_end(worker->control, stream->topic, stream->partition, offset));
    if (input == &task->source && offset < accepted) {
        log_table_warning(task->table->table->name,
                          "table \"%s\": going on without offsets %" PRId64 " to %" PRId64
                          " of topic \"%s\" partition %d, as asked",
                          task->table->table->name, offset, accepted - 1, stream->topic,
                          stream->partition);
        advance(task, &task->shard->progress.source_offset, accepted);
    } else if (!there || ++input->gone_count >= GONE_TRIES_MAX) {
        /* The shard may have gone on elsewhere, and its new owner have trimmed the inbox. Only a
         * commit shows that it is still ours. */
        task->shard->dirty = true;
        if (offset < oldest.offset && !commit_batch(worker, err))
            return false;
        explain(task, input, oldest.offset, newest.offset, err);
        stop(task, input, err);
        return true;
    }
    start_input(input);
    return true;
}
