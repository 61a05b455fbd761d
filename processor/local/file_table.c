#include "processor/local/file_table.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "processor/engine/flow_files.h"
#include "processor/plan/conflict.h"
#include "processor/plan/decide.h"
#include "processor/plan/feed_targets.h"
#include "processor/plan/topics.h"
#include "state/notes.h"

/* A chunk of so many records is taken to have more behind it. */
#define BACKLOG_RECORDS 16

static struct feed_home home_of(const struct file_table *table)
{
    return (struct feed_home){.state_folder = table->options->state_folder};
}

static void write_feed(void *context, const struct feed_record *record)
{
    struct file_table *table = context;
    table->unpublished_count++;
    if (table->sink_count) {
        file_sink_append(table->sinks[record->feed], record->value);
        return;
    }
    fwrite(record->value.data, 1, record->value.size, table->options->dry_run);
    fputc('\n', table->options->dry_run);
}

static void write_dead_letter(void *context, const struct dead_letter *letter)
{
    struct file_table *table = context;
    causes_add(&table->shard_metrics.counters.open_causes, letter->code, 1);
    table->line.size = 0;
    dead_letter_write_line(&table->line, letter);
    if (table->sink_count)
        file_sink_append(table->sinks[table->sink_count - 1], buffer_slice(&table->line));
}

static void stop(struct file_table *table, const struct error *why)
{
    log_table_error(table->table->name, why);
    wait_end(&table->source_wait, table->shard, NULL);
    table->run_state->stops += !table->shard->progress.stop;
    shard_set_stop(table->shard, why);
}

/* Stops the table for an error of its own, and passes any other on. */
static bool stop_or_fail(struct file_table *table, struct error *err)
{
    if (err->class != ERROR_TABLE)
        return false;
    error_locate(err, "table \"%s\" stopped", table->table->name);
    stop(table, err);
    return true;
}

bool file_table_check(struct file_table *table, struct shard_cache *cache, struct error *err)
{
    table->state = shard_state_open(cache, table->table->name, 0, 1, err);
    if (!table->state)
        return false;
    shard_state_get_note(table->state, NOTE_DEFINITION, &table->line);
    if (table->line.size == 0) {
        table->definition = definition_draft(table->table);
        feeds_revise(home_of(table), table->table, NULL, table->definition);
        return shard_state_healthy(table->state, err);
    }
    table->definition = definition_unpack(buffer_slice(&table->line), err);
    if (!table->definition || !conflict_check(table->table, table->definition, err) ||
        !feeds_check(home_of(table), table->table, table->definition, err))
        return false;
    struct definition *replacement = conflict_replace(table->table, table->definition);
    if (replacement) {
        definition_free(table->definition);
        table->definition = replacement;
    }
    table->definition->revision +=
        feeds_revise(home_of(table), table->table, NULL, table->definition);
    feeds_warn(home_of(table), table->table, table->definition);
    return true;
}

static bool resume_file(void *context, struct slice name, struct slice mark, struct error *err)
{
    struct file_table *table = context;
    size_t flow = name.size ? (unsigned char)name.data[0] : SIZE_MAX;
    if (flow >= table->table->flow_count)
        return error_damaged(err, "file mark");
    return !table->sources[flow] ||
           file_source_resume(table->sources[flow], slice_after(name, 1), mark, err);
}

static bool open_sinks(struct file_table *table, struct error *err)
{
    const struct table *defined = table->table;
    struct arena arena = {0};
    bool opened = true;
    table->sinks = memory_zeroed(defined->feed_count + 1, sizeof *table->sinks);
    for (size_t i = 0; opened && i <= defined->feed_count; i++) {
        const char *folder = i < defined->feed_count
                                 ? feed_target(&arena, home_of(table), defined, &defined->feeds[i])
                                 : folder_name(&arena, table->options->state_folder, defined->name,
                                               TOPIC_DEAD_LETTERS);
        table->sinks[i] = file_sink_open(folder, table->shard->progress.commit, err);
        opened = table->sinks[i];
        table->sink_count += opened;
    }
    arena_free(&arena);
    return opened;
}

/* A failure must not stop the table: that is a commit, after which `start` counts for nothing. */
static bool go_to_start(struct file_table *table, uint32_t flow, struct error *err)
{
    struct start start = table->table->flows[flow].source->start;
    if (start.kind == START_EARLIEST || table->shard->progress.commit > 0)
        return true;
    table->must_commit = table->shard->dirty = true;
    return table->sources[flow] &&
           file_source_start_at(table->sources[flow],
                                start.kind == START_LATEST ? START_AT_END : start.time_ms, err);
}

static bool open_loader(struct file_table *table, struct error *err)
{
    const struct run_options *options = table->options;
    table->loader =
        loader_open(&(struct loader_setup){table->shard, table->room,
                                           options->dry_run ? NULL : options->state_folder,
                                           options->once, .pool = table->pool},
                    err);
    return table->loader;
}

bool file_table_open(struct file_table *table, struct store *store, const struct control *control,
                     struct error *err)
{
    table->patience.once = table->options->once;
    table->shard = shard_open(
        &(struct shard_setup){
            .table = table->table,
            .definition = table->definition,
            .store = store,
            .state = table->state,
            .control = control,
            .registry = table->options->registry,
            .output = {.feed = write_feed, .dead_letter = write_dead_letter, .context = table},
            .dry_run = table->options->dry_run,
            .warned = &table->warned,
            .origin = &table->run_state->origin,
        },
        err);
    if (!table->shard || (!table->options->dry_run && !open_sinks(table, err)))
        return false;
    shard_metrics_open(&table->shard_metrics, &table->counters, table->shard, clock_steady_ms());
    table->sources = memory_zeroed(table->table->flow_count, sizeof *table->sources);
    table->onces = memory_zeroed(table->table->flow_count, sizeof *table->onces);
    if (table_has_snapshots(table->table) && !open_loader(table, err))
        return false;
    for (uint32_t i = 0; i < table->table->flow_count; i++) {
        if (table->table->flows[i].snapshot)
            continue;
        struct file_options options =
            file_options_of(table->table, &table->table->flows[i], table->options->once);
        if (!file_once_load(&table->onces[i], table->shard, i, err))
            return false;
        if (table->onces[i].phase == ONCE_FINISHED)
            continue;
        table->sources[i] = file_once_open(&table->onces[i], options, &table->must_commit, err);
        if (!go_to_start(table, i, err) || (!table->sources[i] && !stop_or_fail(table, err)))
            return false;
    }
    return notes_visit(store, shard_state_space(table->state), NOTE_FILE, resume_file, table, err);
}

void file_table_close(struct file_table *table)
{
    loader_close(table->loader);
    file_ahead_free(table->ahead);
    for (size_t i = 0; table->sources && i < table->table->flow_count; i++) {
        if (table->sources[i])
            file_source_close(table->sources[i]);
        file_once_free(&table->onces[i]);
    }
    free(table->sources);
    free(table->onces);
    for (size_t i = 0; i < table->sink_count; i++)
        file_sink_close(table->sinks[i]);
    free(table->sinks);
    shard_close(table->shard);
    if (table->state)
        shard_state_close(table->state);
    definition_free(table->definition);
    buffer_free(&table->line);
    shard_metrics_close(&table->shard_metrics);
    counters_free(&table->counters);
}

/* With one writer, a proposal is a decision. */
static void adopt(struct file_table *table, struct definition *proposal)
{
    shard_adopt(table->shard, proposal);
    definition_free(table->definition);
    table->definition = proposal;
}

static enum intake take(struct file_table *table, uint32_t flow,
                        const struct inbox_message *inbox_message, const struct record *records,
                        size_t count, struct error *err)
{
    for (;;) {
        enum intake intake = inbox_message ? shard_receive(table->shard, inbox_message, err)
                                           : shard_read(table->shard, flow, records, err);
        struct definition *proposal = NULL;
        if (intake == INTAKE_UNDECIDED)
            intake =
                shard_propose(table->shard, flow, inbox_message, records, count, &proposal, err);
        if (!proposal)
            return intake;
        adopt(table, proposal);
    }
}

static enum intake follow(struct file_table *table, struct wait *wait, enum intake intake,
                          struct error *err)
{
    return wait_follow(wait, table->shard, &table->patience, intake, clock_steady_ms(), err);
}

static void end_reading_ahead(struct file_table *table)
{
    file_ahead_free(table->ahead);
    table->ahead = NULL;
}

/* Accepts and applies what was taken of a chunk. With a `capacity`, other threads may go on to the
 * next one meanwhile. `was_ahead` says whether they gave this one. */
static void apply_chunk(struct file_table *table, uint32_t flow, size_t count, size_t capacity,
                        bool was_ahead)
{
    bool reads_ahead = was_ahead;
    if (!table->ahead && capacity && count >= MIN(capacity, BACKLOG_RECORDS)) {
        table->ahead = file_ahead_new(&(struct ahead_setup){table->pool, table->shard, flow,
                                                            table->sources[flow], table->sinks,
                                                            .sink_count = table->sink_count});
        reads_ahead = table->ahead;
    }
    if (reads_ahead && capacity) {
        if (file_ahead_advance(table->ahead, count, capacity, clock_wall_ms()))
            return;
    } else {
        file_source_accept(table->sources[flow], count);
        shard_apply(table->shard, clock_wall_ms());
    }
    if (reads_ahead)
        end_reading_ahead(table);
}

/* Reading rests at a truncate until it is swept, so the feed is the same at any batch size. */
static bool read_flow(struct file_table *table, uint32_t flow, struct record *records,
                      size_t capacity, size_t *count, struct error *err)
{
    struct chunk chunk = {.records = records};
    bool was_ahead = file_ahead_chunk(table->ahead, flow, &chunk);
    if (chunk.failure) {
        *err = *chunk.failure;
        end_reading_ahead(table);
        return stop_or_fail(table, err);
    }
    if (!was_ahead && !file_source_poll(table->sources[flow], records, capacity, &chunk.count, err))
        return stop_or_fail(table, err);
    size_t polled = MIN(chunk.count, capacity);
    enum intake intake = INTAKE_TAKEN;
    while (*count < polled && intake == INTAKE_TAKEN && !shard_has_queued_truncate(table->shard)) {
        const struct record *next = chunk.records + *count;
        struct binding *binding = was_ahead ? file_ahead_binding(table->ahead, *count) : NULL;
        intake = binding ? shard_read_bound(table->shard, flow, next, binding, err)
                         : take(table, flow, NULL, next, polled - *count, err);
        *count += intake == INTAKE_TAKEN;
    }
    bool goes_on = intake == INTAKE_TAKEN && !shard_has_queued_truncate(table->shard);
    if (polled > 0)
        apply_chunk(table, flow, *count, goes_on ? capacity : 0, was_ahead);
    if (*count > 0)
        wait_end(&table->source_wait, table->shard, &table->patience);
    if (intake != INTAKE_TAKEN && follow(table, &table->source_wait, intake, err) != INTAKE_WAITING)
        stop(table, err);
    return true;
}

static bool step_load(struct file_table *table, size_t capacity, size_t *count, struct error *err)
{
    enum load_turn turn = loader_step(table->loader, capacity, count, err);
    if (turn == LOAD_PROPOSES)
        adopt(table, definition_copy(loader_proposal(table->loader)));
    else if (turn == LOAD_STOPS)
        stop(table, err);
    else if (turn == LOAD_RESUMES)
        file_table_resume(table);
    table->must_commit = turn == LOAD_NEEDS_CHECKPOINT;
    table->loads = turn != LOAD_IDLE;
    return turn != LOAD_FAILS;
}

static void follow_snapshots(struct file_table *table)
{
    struct error why;
    if (!resnapshots_advance(table->shard, &why) && !table->shard->progress.stop)
        stop(table, &why);
}

/* A dump of a topic may have one partition after another, so a snapshot's rows can follow its last
 * row. All are there once the files are drained. */
static void report_snapshots(struct file_table *table)
{
    for (uint32_t flow = 0; flow < table->table->flow_count; flow++) {
        const struct file_source *source = table->sources[flow];
        if (!source || file_source_ended(source) || !table->options->once)
            resnapshots_report(table->shard, flow, NULL);
    }
    follow_snapshots(table);
}

static void check_paths(struct file_table *table)
{
    struct error missing;
    bool found = true;
    for (size_t i = 0; found && i < table->table->flow_count; i++)
        found = !table->sources[i] || table->onces[i].phase == ONCE_FINISHED ||
                file_source_check_path(table->sources[i], &missing);
    wait_for_path(table->shard, found ? NULL : &missing);
}

/* Streams go first, since a load deletes only the keys that it finds, and rest while it lasts. */
bool file_table_step(struct file_table *table, struct record *records, size_t capacity,
                     size_t *count, struct error *err)
{
    *count = 0;
    table->loads = false;
    if (table->loader && loader_is_busy(table->loader))
        return step_load(table, capacity, count, err);
    follow_snapshots(table);
    enum sweep_state sweep = shard_sweep_state(table->shard);
    if (sweep == SWEEP_READY) {
        *count = capacity;
        return shard_prepare_sweep(table->shard, err) &&
               shard_sweep(table->shard, capacity, clock_wall_ms(), err);
    }
    for (uint32_t flow = 0; flow < table->table->flow_count; flow++)
        if (sweep == SWEEP_DONE && *count == 0 && !table->shard->progress.stop &&
            table->sources[flow] && !wait_rests(&table->source_wait, clock_steady_ms()) &&
            !read_flow(table, flow, records, capacity, count, err))
            return false;
    check_paths(table);
    if (*count == 0 && sweep == SWEEP_DONE && !table->shard->progress.stop &&
        !table->source_wait.active)
        report_snapshots(table);
    return !table->loader || *count > 0 || sweep != SWEEP_DONE ||
           step_load(table, capacity, count, err);
}

bool file_table_receive(struct file_table *table, struct slice packed_message, struct error *err)
{
    struct arena arena = {0};
    struct inbox_message inbox_message;
    bool taken =
        inbox_unpack(&inbox_message, packed_message, &arena, err) &&
        follow(table, &table->inbox_wait,
               take(table, inbox_message.flow, &inbox_message, &inbox_message.record, 1, err),
               err) == INTAKE_TAKEN;
    shard_apply(table->shard, clock_wall_ms());
    arena_free(&arena);
    return taken;
}

void file_table_resume(struct file_table *table)
{
    for (size_t i = 0; i < table->table->flow_count; i++)
        if (!table->sources[i] && !table->table->flows[i].snapshot &&
            table->onces[i].phase != ONCE_FINISHED)
            return;
    table->run_state->stops -= table->shard->progress.stop != NULL;
    shard_set_stop(table->shard, NULL);
}

bool file_table_ended(const struct file_table *table)
{
    if (shard_sweep_state(table->shard) != SWEEP_DONE || table->inbox_wait.active ||
        (table->loader && !loader_ended(table->loader)))
        return false;
    for (size_t i = 0; i < table->table->flow_count && !table->shard->progress.stop; i++)
        if (table->sources[i] && !file_source_ended(table->sources[i]))
            return false;
    return true;
}

/* The flows are read in turn, so a dispute says nothing while any of them has a backlog. */
void file_table_check_disputes(struct file_table *table, size_t count)
{
    struct error why;
    if (table->shard->sources.dispute_count == 0 || table->shard->progress.stop)
        return;
    bool ended = file_table_ended(table);
    if ((ended || count == 0) &&
        !sources_check_disputes(table->shard, ended ? BACKLOG_ENDED : BACKLOG_NONE,
                                clock_steady_ms(), &why))
        stop(table, &why);
}

struct mark_saver {
    struct file_table *table;
    size_t flow;
};

static void save_mark(void *context, struct slice name, struct slice mark)
{
    const struct mark_saver *saver = context;
    struct buffer *note = &saver->table->line;
    note->size = 0;
    buffer_append_byte(note, NOTE_FILE);
    buffer_append_byte(note, (unsigned)saver->flow);
    buffer_append(note, name);
    shard_state_put_note(saver->table->state, buffer_slice(note), mark);
    saver->table->shard->dirty = true;
}

bool file_table_prepare(struct file_table *table, struct error *err)
{
    for (size_t i = 0; i < table->table->flow_count; i++) {
        if (!table->sources[i])
            continue;
        file_source_save(table->sources[i], save_mark, &(struct mark_saver){table, i});
        file_once_save(&table->onces[i], table->sources[i]);
    }
    if (table->options->once)
        run_log_set_ended(table->shard, file_table_ended(table));
    table->must_commit = false;
    table->sealed = table->shard->dirty;
    if (!table->sealed)
        return true;
    if (!shard_seal(table->shard, clock_wall_ms(), NULL, NULL, err))
        return false;
    for (size_t i = 0; i < table->sink_count; i++)
        if (!file_sink_prepare(table->sinks[i], table->shard->progress.commit, err))
            return false;
    return true;
}

bool file_table_publish(struct file_table *table, struct error *err)
{
    table->run_state->feed_records += table->unpublished_count;
    table->unpublished_count = 0;
    for (size_t i = 0; table->sealed && i < table->sink_count; i++)
        if (!file_sink_publish(table->sinks[i], err))
            return false;
    return shard_note_checkpoint(table->shard, err);
}

void file_table_follow(struct file_table *table, size_t count, int64_t started_ms)
{
    const char *unfinished = NULL;
    for (size_t i = 0; !unfinished && i < table->table->flow_count; i++)
        unfinished = table->sources[i] ? file_source_find_unfinished(table->sources[i]) : NULL;
    bool drained = count == 0 && shard_sweep_state(table->shard) == SWEEP_DONE &&
                   (!table->loader || loader_caught_up(table->loader));
    shard_metrics_follow_files(&table->shard_metrics, table->shard, drained, unfinished,
                               started_ms);
}

void file_table_read(struct file_table *table, struct metrics_report *metrics_report)
{
    const struct table *defined = table->table;
    struct buffer paths = {0};
    int64_t unread_bytes = 0;
    for (size_t i = 0; i < defined->flow_count; i++) {
        buffer_format(&paths, "%s%s", i ? ", " : "", defined->flows[i].source->location);
        unread_bytes += table->sources[i] ? file_source_backlog_bytes(table->sources[i]) : 0;
    }
    struct shard_reading *reading = metrics_report_add_shard(
        metrics_report,
        metrics_report_add_table(metrics_report, defined, table->definition, &table->counters, 1),
        0, buffer_text(&paths));
    reading->reads = READS_FILES;
    reading->unread_bytes = unread_bytes;
    shard_metrics_read(&table->shard_metrics, table->shard, metrics_report, reading);
    buffer_free(&paths);
}
