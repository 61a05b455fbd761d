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

struct task_files {
    struct file_once once;
    struct file_source *source; /* NULL where the path could not be opened, or was read ONCE. */
    int64_t round;              /* The source offset at which this owner has read all. */
    int64_t opened_ms;
    bool caught_up; /* The last poll gave nothing. */
};

static const struct source *source_of(const struct task *task)
{
    return task_flow(task)->source;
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
    const struct task *task = context;
    if (name.size == 0)
        return error_damaged(err, "file mark");
    return (unsigned char)name.data[0] != task->source_partition.flow ||
           file_source_resume(task->files->source, slice_after(name, 1), mark, err);
}

static void save_mark(void *context, struct slice name, struct slice mark)
{
    const struct task *task = context;
    struct buffer note = {0};
    buffer_append_byte(&note, NOTE_FILE);
    buffer_append_byte(&note, task->source_partition.flow);
    buffer_append(&note, name);
    shard_state_put_note(task->state, buffer_slice(&note), mark);
    task->shard->dirty = true;
    buffer_free(&note);
}

static bool go_to_start(struct task *task, struct error *err)
{
    struct start start = source_of(task)->start;
    if (task->shard->progress.source_offset > 0)
        return notes_visit(task->worker->setup.store, shard_state_space(task->state), NOTE_FILE,
                           resume_file, task, err);
    return start.kind == START_EARLIEST ||
           file_source_start_at(task->files->source,
                                start.kind == START_LATEST ? START_AT_END : start.time_ms, err);
}

/* No mark is put until this has succeeded, so the store has them all at each try. */
static bool open_source(struct task *task, struct error *err)
{
    struct task_files *files = task->files;
    const struct source *source = source_of(task);
    struct file_options options =
        file_options_of(task->shard->setup.table, task_flow(task), task->worker->setup.once);
    if (!worker_check_path(source, ERROR_TABLE, err))
        return false;
    files->source = file_once_open(&files->once, options, &task->shard->dirty, err);
    if (files->source && go_to_start(task, err)) {
        task_advance_source(task, 1);
        file_source_save(files->source, save_mark, task);
        return true;
    }
    file_source_close(files->source);
    files->source = NULL;
    return false;
}

bool task_files_open(struct task *task, struct error *err)
{
    struct task_files *files = task->files = memory_zeroed(1, sizeof *files);
    files->round = task_files_next_round(task->shard->progress.source_offset);
    files->opened_ms = task->worker->setup.steady_ms();
    if (task_flow(task)->snapshot)
        return task_loads_open(task, err);
    return file_once_load(&files->once, task->shard, task->source_partition.flow, err);
}

void task_files_close(struct task *task)
{
    if (!task->files)
        return;
    loader_close(task->loader);
    file_source_close(task->files->source);
    file_once_free(&task->files->once);
    free(task->files);
}

bool task_files_caught_up(const struct task *task)
{
    return task->files->caught_up;
}

int64_t task_files_unread_bytes(const struct task *task)
{
    return task->files->source ? file_source_backlog_bytes(task->files->source) : 0;
}

const char *task_files_find_unfinished(const struct task *task)
{
    return task->files->source ? file_source_find_unfinished(task->files->source) : NULL;
}

static bool awaits_route(const struct task *task)
{
    const struct definition *definition = task->table->definition;
    return definition->route.key_count == 0 && task->index >= definition->key_shard_count &&
           task->worker->now_ms - task->files->opened_ms < ROUTE_PATIENCE_MS;
}

static bool read_chunk(struct task *task, size_t capacity, size_t *count, struct error *err)
{
    struct task_files *files = task->files;
    struct record *records = task->worker->samples;
    size_t polled;
    if ((!files->source && !open_source(task, err)) ||
        !file_source_poll(files->source, records, capacity, &polled, err))
        return false;
    struct error missing;
    wait_for_path(task->shard, file_source_check_path(files->source, &missing) ? NULL : &missing);
    files->caught_up = polled == 0;
    while (*count < polled && !awaits_route(task) &&
           task_take_file_record(task, records + *count, polled - *count))
        ++*count;
    file_source_accept(files->source, *count);
    file_source_save(files->source, save_mark, task);
    file_once_save(&files->once, files->source);
    return true;
}

bool task_files_read(struct task *task, size_t capacity, size_t *count, struct error *err)
{
    struct task_files *files = task->files;
    *count = 0;
    bool loads = task_flow(task)->snapshot;
    if ((task->source.paused && !loads) || task->worker->setup.holds)
        return true;
    if (loads) {
        if (!task_loads_step(task, capacity, &files->caught_up, err))
            return false;
    } else if (files->once.phase == ONCE_FINISHED) {
        files->caught_up = true;
    } else if (!read_chunk(task, capacity, count, err)) {
        if (err->class != ERROR_TABLE)
            return false;
        error_locate(err, "table \"%s\" stopped", task->table->table->name);
        task_stop_source(task, err);
        return true;
    }
    if (!files->caught_up)
        return true;
    int64_t wanted =
        control_wanted_end(task->worker->control, task->table->definition, task->index);
    task_advance_source(task, MAX(files->round, wanted));
    return true;
}
