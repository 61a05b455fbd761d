/* task_files.c: the source of a shard that reads a flow's files.
 *
 * The marks are notes of the shard, so one transaction has them and all that came of the records
 * before them. The source offset counts rounds instead: it is 1 once `start` has been applied, and
 * each owner raises it when it has read all that it found. That is what --once waits for. */
#include <stdlib.h>
#include <sys/stat.h>

#include "processor/engine/file_once.h"
#include "processor/engine/flow_files.h"
#include "processor/group/worker_internal.h"
#include "state/notes.h"

/* Files have no Kafka keys to learn the route from, so a table's topics get this head start. */
#define ROUTE_PATIENCE_MS 5000

struct seat_files {
    struct file_once once;
    struct file_source *source; /* NULL where the path could not be opened, or was read ONCE. */
    int64_t round;              /* The source offset at which this owner has read all. */
    int64_t opened_ms;
    bool caught_up; /* The last poll gave nothing. */
};

static const struct source *source_of(const struct seat *seat)
{
    return seat_flow(seat)->source;
}

bool worker_check_path(const struct source *source, enum error_class class, struct error *err)
{
    struct stat status;
    if (!file_source_is_standard_input(source->path) &&
        (stat(source->path, &status) != 0 || S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)))
        return true;
    error_set(err, class, "pipe_with_brokers",
              "source \"%s\" is standard input or a pipe, which cannot be read with brokers",
              source->name);
    error_detail(err,
                 "A batch that is not committed must be read again, perhaps by another member.");
    return error_hint(err, "Save the input to a file, or write it to a topic with kcat -P.");
}

static bool resume_file(void *context, struct slice name, struct slice mark, struct error *err)
{
    const struct seat *seat = context;
    if (name.size == 0)
        return error_damaged(err, "file mark");
    return (unsigned char)name.data[0] != seat->anchor.flow ||
           file_source_resume(seat->files->source, slice_after(name, 1), mark, err);
}

static void save_mark(void *context, struct slice name, struct slice mark)
{
    const struct seat *seat = context;
    struct buffer note = {0};
    buffer_append_byte(&note, NOTE_FILE);
    buffer_append_byte(&note, seat->anchor.flow);
    buffer_append(&note, name);
    shard_state_put_note(seat->state, buffer_slice(&note), mark);
    seat->shard->dirty = true;
    buffer_free(&note);
}

static bool go_to_start(struct seat *seat, struct error *err)
{
    struct start start = source_of(seat)->start;
    if (seat->shard->progress.source_offset > 0)
        return notes_visit(seat->worker->setup.store, shard_state_space(seat->state), NOTE_FILE,
                           resume_file, seat, err);
    return start.kind == START_EARLIEST ||
           file_source_start_at(seat->files->source,
                                start.kind == START_LATEST ? START_AT_END : start.time_ms, err);
}

/* No mark is put until this has succeeded, so the store has them all at each try. */
static bool open_source(struct seat *seat, struct error *err)
{
    struct seat_files *files = seat->files;
    const struct source *source = source_of(seat);
    struct file_options options =
        file_options_of(seat->shard->setup.table, seat_flow(seat), seat->worker->setup.once);
    if (!worker_check_path(source, ERROR_TABLE, err))
        return false;
    files->source = file_once_open(&files->once, options, &seat->shard->dirty, err);
    if (files->source && go_to_start(seat, err)) {
        seat_advance_source(seat, 1);
        file_source_save(files->source, save_mark, seat);
        return true;
    }
    file_source_close(files->source);
    files->source = NULL;
    return false;
}

bool seat_files_open(struct seat *seat, struct error *err)
{
    struct seat_files *files = seat->files = memory_zeroed(1, sizeof *files);
    files->round = seat_files_next_round(seat->shard->progress.source_offset);
    files->opened_ms = seat->worker->setup.steady_ms();
    if (seat_flow(seat)->snapshot)
        return seat_loads_open(seat, err);
    return file_once_load(&files->once, seat->shard, seat->anchor.flow, err);
}

void seat_files_close(struct seat *seat)
{
    if (!seat->files)
        return;
    loader_close(seat->loader);
    file_source_close(seat->files->source);
    file_once_free(&seat->files->once);
    free(seat->files);
}

bool seat_files_caught_up(const struct seat *seat)
{
    return seat->files->caught_up;
}

int64_t seat_files_unread_bytes(const struct seat *seat)
{
    return seat->files->source ? file_source_backlog_bytes(seat->files->source) : 0;
}

const char *seat_files_find_unfinished(const struct seat *seat)
{
    return seat->files->source ? file_source_find_unfinished(seat->files->source) : NULL;
}

static bool awaits_route(const struct seat *seat)
{
    const struct definition *definition = seat->table->definition;
    return definition->route.key_count == 0 && seat->index >= definition->key_shard_count &&
           seat->worker->now_ms - seat->files->opened_ms < ROUTE_PATIENCE_MS;
}

static bool read_chunk(struct seat *seat, size_t capacity, size_t *count, struct error *err)
{
    struct seat_files *files = seat->files;
    struct record *records = seat->worker->samples;
    size_t polled;
    if ((!files->source && !open_source(seat, err)) ||
        !file_source_poll(files->source, records, capacity, &polled, err))
        return false;
    struct error missing;
    wait_for_path(seat->shard, file_source_check_path(files->source, &missing) ? NULL : &missing);
    files->caught_up = polled == 0;
    while (*count < polled && !awaits_route(seat) &&
           seat_take_file_record(seat, records + *count, polled - *count))
        ++*count;
    file_source_accept(files->source, *count);
    file_source_save(files->source, save_mark, seat);
    file_once_save(&files->once, files->source);
    return true;
}

bool seat_files_read(struct seat *seat, size_t capacity, size_t *count, struct error *err)
{
    struct seat_files *files = seat->files;
    *count = 0;
    bool loads = seat_flow(seat)->snapshot;
    if ((seat->source.paused && !loads) || seat->worker->setup.holds)
        return true;
    if (loads) {
        if (!seat_loads_step(seat, capacity, &files->caught_up, err))
            return false;
    } else if (files->once.phase == ONCE_FINISHED) {
        files->caught_up = true;
    } else if (!read_chunk(seat, capacity, count, err)) {
        if (err->class != ERROR_TABLE)
            return false;
        error_locate(err, "table \"%s\" stopped", seat->table->table->name);
        seat_stop_source(seat, err);
        return true;
    }
    if (!files->caught_up)
        return true;
    int64_t wanted =
        control_wanted_end(seat->worker->control, seat->table->definition, seat->index);
    seat_advance_source(seat, MAX(files->round, wanted));
    return true;
}
