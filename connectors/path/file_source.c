/* A scan queues the files whose stamps have changed, and polls work through the queue: each file up
 * to the line in which it ended at that scan, so that a busy file holds up no other. A stream is a
 * queue of one file that has no stamp, no hashes and no end until it gives one.
 *
 *   file_scan ──▶ file_window ──▶ file_splitter ──▶ records
 *                 file_feeder     file_kind, then file_lines, file_values or file_rows
 *                 file_content, or file_parquet */
#include "connectors/path/file_source.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/map.h"
#include "connectors/delta/source.h"
#include "connectors/files/file_lines.h"
#include "connectors/files/file_scan.h"
#include "connectors/files/file_splitter.h"
#include "connectors/files/file_window.h"

/* Scans of a large folder take at most about a twentieth of the time. */
#define SCAN_PAUSE_MS_MIN 200
#define SCAN_PAUSE_FACTOR 20

/* A writer that is at work finishes a record sooner. */
#define UNFINISHED_MS 1000

#define PIPE_BYTES MIB

/* So many files with a wrapping can grow at once without being unpacked from their starts. */
#define KEPT_WINDOWS_MAX 8

struct tracked_file {
    const char *name;
    const char *path;      /* NULL until a scan finds it. */
    const char *partition; /* The path whose folders give it columns. */
    struct file_mark mark;
    struct file_stamp found; /* At the latest scan. */
    int64_t backlog_bytes;   /* Its share of the source's. */
    int64_t held_ms;         /* Since when it has ended inside the record at its mark; or 0. */
    bool settled;            /* As `found`, it has nothing more to give. */
    bool followed;           /* This process has seen it match its mark. */
    bool unsaved;
};

struct kept_window {
    const struct tracked_file *file;
    struct file_window window;
};

struct file_source {
    const char *path;
    struct delta_source *delta; /* If not NULL, it does all the work. */
    bool once, stream, polled, was_delta;
    bool missing; /* The path was not there at the last scan. */
    int64_t (*limit)(void *context, const char *name, int64_t size);
    void *limit_context;
    struct arena arena;
    struct map files; /* By name. */
    int32_t next_number;
    int64_t backlog_bytes;
    const struct tracked_file *held; /* The file with the oldest `held_ms`; or NULL. */
    int64_t next_scan_ms;
    LIST(struct tracked_file *) queue; /* The last is the one being read. */
    LIST(struct tracked_file *) unsaved;

    struct file_window window;
    LIST(struct kept_window) kept; /* The oldest is first. */
    struct file_splitter splitter;
    LIST(struct file_place) places; /* After each record of the last poll. */
};

static struct tracked_file *track(struct file_source *source, struct slice name)
{
    struct map_item *item = map_place(&source->files, name);
    if (!item->value) {
        struct tracked_file *file = arena_zeroed(&source->arena, 1, sizeof *file);
        file->name = arena_text(&source->arena, name);
        file->mark.number = NO_FILE_NUMBER;
        item->value = file;
    }
    return item->value;
}

static struct tracked_file *current_file(const struct file_source *source)
{
    return source->queue.count ? source->queue.items[source->queue.count - 1] : NULL;
}

static void count_backlog(struct file_source *source, struct tracked_file *file)
{
    int64_t left = source->stream ? file_window_end(&source->window) - file->mark.place.bytes
                                  : file->found.size - file->mark.file_bytes;
    source->backlog_bytes -= file->backlog_bytes;
    file->backlog_bytes = MAX(left, 0);
    source->backlog_bytes += file->backlog_bytes;
}

static void note_held(struct file_source *source, const struct tracked_file *file)
{
    if (file->held_ms && (!source->held || file->held_ms < source->held->held_ms))
        source->held = file;
}

static void set_held(struct file_source *source, struct tracked_file *file, bool held)
{
    if (!held)
        file->held_ms = 0;
    else if (!file->held_ms)
        file->held_ms = clock_steady_ms();
    if (source->held == file)
        source->held = NULL;
    note_held(source, file);
}

static void note_found(void *context, const struct found_file *found)
{
    struct file_source *source = context;
    struct file_stamp stamp = found->stamp;
    if (source->limit) {
        stamp.size = source->limit(source->limit_context, found->name, stamp.size);
        if (stamp.size == 0)
            return;
    }
    struct tracked_file *file = track(source, slice_of(found->name));
    if (!file->path) {
        file->path = arena_text(&source->arena, slice_of(found->path));
        file->partition =
            found->partition ? arena_text(&source->arena, slice_of(found->partition)) : file->name;
    }
    if (!file->settled || !file_stamp_equal(file->found, stamp)) {
        file->settled = false;
        LIST_PUSH(source->queue, file);
    }
    file->found = stamp;
    file->backlog_bytes = 0;
    count_backlog(source, file);
    note_held(source, file);
}

static int compare_last_first(const void *a, const void *b)
{
    return file_scan_compare_names((*(struct tracked_file *const *)b)->name,
                                   (*(struct tracked_file *const *)a)->name);
}

/* Read as plain files, a Delta table's would give rows that it no longer has, or never had. */
static bool check_plain(const struct file_source *source, struct error *err)
{
    if (!delta_is_table(source->path))
        return true;
    error_set(err, ERROR_TABLE, "delta_appeared", "the folder \"%s\" has become a Delta table",
              source->path);
    return error_hint(err, "Run again to read it as one.");
}

static bool scan(struct file_source *source, struct error *err)
{
    int64_t start_ms = clock_steady_ms();
    source->backlog_bytes = 0;
    source->held = NULL;
    if (!file_scan(source->path, note_found, source, err) || !check_plain(source, err)) {
        source->queue.count = 0;
        return false;
    }
    source->missing = access(source->path, F_OK) != 0 && errno == ENOENT;
    int64_t end_ms = clock_steady_ms();
    source->next_scan_ms = end_ms + MAX(SCAN_PAUSE_MS_MIN, (end_ms - start_ms) * SCAN_PAUSE_FACTOR);
    if (source->queue.count)
        qsort(source->queue.items, source->queue.count, sizeof *source->queue.items,
              compare_last_first);
    return true;
}

/* These are streams even when a shell has put a regular file behind them. */
bool file_source_is_standard_input(const char *path)
{
    return strcmp(path, "-") == 0 || strcmp(path, "/dev/stdin") == 0 ||
           strcmp(path, "/dev/fd/0") == 0 || strcmp(path, "/proc/self/fd/0") == 0;
}

static bool open_stream(struct file_source *source, struct error *err)
{
    bool standard = file_source_is_standard_input(source->path);
    struct tracked_file *file = track(source, slice_of(source->path));
    file->path = standard ? "standard input" : source->path;
    file->found.size = INT64_MAX;
    LIST_PUSH(source->queue, file);
    source->stream = true;
    source->window.feeder = (struct file_feeder){
        .charset = source->splitter.options.charset, .stream = true, .final = true};
    source->window.path = file->path;
    source->window.file = standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                   : open(source->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (source->window.file < 0)
        return file_scan_error(err, errno, "open", file->path);
    /* A roomier pipe lets the writer go on while a batch is applied. It is no loss if this fails.
     */
    fcntl(source->window.file, F_SETPIPE_SZ, (int)PIPE_BYTES);
    return true;
}

static bool refuse_missing(const struct file_source *source, struct error *err)
{
    error_set(err, ERROR_TABLE, "source_path_missing", "there is no file or folder \"%s\"",
              source->path);
    return error_hint(err, "Create it, or correct the source's path, which is relative to the "
                           "pipeline file.");
}

bool file_source_check_path(const struct file_source *source, struct error *err)
{
    return !source->missing || refuse_missing(source, err);
}

static void queue_listed(struct file_source *source, const struct found_file *files, size_t count)
{
    assert(source->once);
    for (size_t i = count; i-- > 0;) {
        note_found(source, &files[i]);
        current_file(source)->mark.number = (int32_t)i;
    }
}

static bool open_path(struct file_source *source, struct file_options options, struct error *err)
{
    struct stat status;
    if (options.files) {
        queue_listed(source, options.files, options.file_count);
        return true;
    }
    if (delta_is_table(source->path)) {
        source->delta = delta_source_open(source->path, options, err);
        return source->delta;
    }
    if (options.start_version) {
        error_set(err, ERROR_TABLE, "start_without_versions",
                  "cannot start \"%s\" at a version: it is no folder with a " DELTA_LOG,
                  source->path);
        return error_hint(err, "Correct the source's path, or leave out start.");
    }
    if (file_source_is_standard_input(source->path))
        return open_stream(source, err);
    if (stat(source->path, &status) == 0)
        return S_ISREG(status.st_mode) || S_ISDIR(status.st_mode) ? scan(source, err)
                                                                  : open_stream(source, err);
    if (errno != ENOENT)
        return file_scan_error(err, errno, "open", source->path);
    return refuse_missing(source, err);
}

struct file_source *file_source_open(const char *path, struct file_options options,
                                     struct error *err)
{
    struct file_source *source = memory_zeroed(1, sizeof *source);
    source->path = arena_text(&source->arena, slice_of(path));
    source->once = options.once;
    source->limit = options.limit;
    source->limit_context = options.limit_context;
    source->splitter.options = options;
    source->window.file = -1;
    if (open_path(source, options, err))
        return source;
    file_source_close(source);
    return NULL;
}

void file_source_close(struct file_source *source)
{
    if (!source)
        return;
    if (source->delta)
        delta_source_close(source->delta);
    file_window_free(&source->window);
    for (size_t i = 0; i < source->kept.count; i++)
        file_window_free(&source->kept.items[i].window);
    free(source->kept.items);
    file_splitter_free(&source->splitter);
    free(source->places.items);
    free(source->unsaved.items);
    free(source->queue.items);
    map_free(&source->files);
    arena_free(&source->arena);
    free(source);
}

bool file_source_resume(struct file_source *source, struct slice name, struct slice mark,
                        struct error *err)
{
    assert(!source->polled);
    if (source->delta)
        return delta_source_resume(source->delta, name, mark, err);
    source->was_delta |= slice_equal(name, SLICE(DELTA_LOG));
    struct file_mark decoded;
    if (!file_mark_decode(mark, &decoded))
        return error_damaged(err, "file mark");
    source->next_number = MAX(source->next_number, decoded.number + 1);
    if (source->stream)
        return true;
    struct tracked_file *file = track(source, name);
    file->mark = decoded;
    count_backlog(source, file);
    if (!file->path && decoded.file_bytes < decoded.stamp.size)
        log_warning("\"%s\" is gone from \"%s\", and was read only up to line %" PRId64, file->name,
                    source->path, file_place_line(&decoded.place));
    return true;
}

static int32_t number_of(struct file_source *source, struct tracked_file *file)
{
    if (file->mark.number == NO_FILE_NUMBER)
        file->mark.number = source->next_number++;
    return file->mark.number;
}

static void note_unsaved(struct file_source *source, struct tracked_file *file)
{
    if (!file->unsaved)
        LIST_PUSH(source->unsaved, file);
    file->unsaved = true;
}

static void move_mark(struct file_source *source, struct tracked_file *file,
                      struct file_place place)
{
    if (place.bytes <= file->mark.place.bytes)
        return;
    set_held(source, file, false);
    size_t title_count = file->mark.place.kind ? 0 : source->splitter.title_count;
    if (title_count)
        log_info("passing over %zu title line%s above the header of \"%s\"", title_count,
                 title_count == 1 ? "" : "s", file->path);
    if (source->stream) {
        file->mark.place = place;
    } else {
        struct slice tail = file_window_from(&source->window, file_mark_tail_start(&file->mark));
        file_mark_advance(&file->mark, place, tail.data);
        file->mark.file_bytes = file_window_file_bytes(&source->window, place.bytes);
        number_of(source, file);
        note_unsaved(source, file);
    }
    count_backlog(source, file);
}

static struct file_window take_kept(struct file_source *source, size_t index)
{
    struct kept_window *kept = &source->kept.items[index];
    struct file_window window = kept->window;
    memmove(kept, kept + 1, (--source->kept.count - index) * sizeof *kept);
    return window;
}

static void finish_file(struct file_source *source, struct tracked_file *file)
{
    file->settled = true;
    source->queue.count--;
    const struct file_feeder *feeder = &source->window.feeder;
    if (!feeder->content || feeder->is_parquet || source->once || source->stream) {
        file_window_close(&source->window);
        return;
    }
    if (source->kept.count == KEPT_WINDOWS_MAX) {
        struct file_window oldest = take_kept(source, 0);
        file_window_free(&oldest);
    }
    struct slice header = {source->splitter.header.data, (size_t)file->mark.place.header_size};
    LIST_PUSH(source->kept,
              (struct kept_window){file, file_window_keep(&source->window, &file->mark, header)});
}

static bool line_continued(const struct tracked_file *file, struct error *err)
{
    error_set(err, ERROR_TABLE, "file_rewritten", "\"%s\" was rewritten after it was read",
              file->path);
    error_detail(err,
                 "Line %" PRId64 " had no line break and was applied as it stood, but more has "
                 "been added to it. A line break after byte %" PRId64 " would mend that.",
                 file->mark.place.lines, file->mark.place.bytes);
    return file_window_hint_restore(err);
}

static bool has_final_end(const struct file_source *source)
{
    return source->window.at_end && (source->once || source->stream);
}

/* Where the file's turn ends. Content in a wrapping ends where the window says. */
static int64_t turn_end(const struct file_source *source, const struct tracked_file *file)
{
    return source->window.feeder.content ? INT64_MAX : file->found.size;
}

static struct split_input input_of(const struct file_source *source,
                                   const struct tracked_file *file)
{
    const struct file_window *window = &source->window;
    return (struct split_input){
        .path = file->path,
        .rest = file_window_from(window, file->mark.place.bytes),
        .extent = has_final_end(source) ? CSV_ALL
                  : window->at_end      ? CSV_ALL_SO_FAR
                                        : CSV_PART,
        .avro = window->feeder.content && file_content_is_avro(window->feeder.content),
        .parquet = window->feeder.is_parquet,
    };
}

/* Makes records of what is in the window. What has no record moves the mark with the record after
 * or before it, or else at once. So a header can still be mended while its first row is bad. */
static bool split_window(struct file_source *source, struct tracked_file *file,
                         struct record *records, size_t capacity, struct error *err)
{
    struct file_place place = file->mark.place;
    struct split_input input = input_of(source, file);
    int64_t end = MIN(turn_end(source, file), place.bytes + (int64_t)WINDOW_BYTES);
    while (source->places.count < capacity && place.bytes < end) {
        struct record *record = &records[source->places.count];
        enum split_step step = file_splitter_take(&source->splitter, &place, &input, record, err);
        if (step == SPLIT_TAKEN) {
            record->source = file->path;
            record->partition = number_of(source, file);
            LIST_PUSH(source->places, place);
            if (source->splitter.arena.held_bytes > 2 * WINDOW_BYTES)
                break;
        } else if (step == SPLIT_WAITING || (step != SPLIT_PASSED && source->places.count)) {
            break;
        } else if (step == SPLIT_CONTINUED) {
            return line_continued(file, err);
        } else if (step == SPLIT_FAILED) {
            return error_locate(err, "cannot read \"%s\"", file->path);
        }
    }
    if (source->places.count)
        source->places.items[source->places.count - 1] = place;
    else
        move_mark(source, file, place);
    return true;
}

static bool is_all_taken(const struct file_source *source, const struct tracked_file *file)
{
    return source->window.at_end && file->mark.place.bytes == file_window_end(&source->window);
}

/* For a file that gives no more records for now. Blanks at its end hold nothing back. */
static bool ends_inside_record(const struct file_source *source, const struct tracked_file *file)
{
    struct slice rest = file_window_from(&source->window, file->mark.place.bytes);
    return rest.size ? line_content(rest).size > 0 : file->backlog_bytes > 0;
}

/* Finishes a file that has no more records for now. */
static bool end_turn(struct file_source *source, struct tracked_file *file, struct error *err)
{
    const struct file_place *place = &file->mark.place;
    if (!has_final_end(source) || !is_all_taken(source, file) || file_place_can_end(place)) {
        set_held(source, file, !source->once && ends_inside_record(source, file));
        finish_file(source, file);
        return true;
    }
    error_set(err, ERROR_TABLE, "file_truncated",
              "cannot read \"%s\": it is cut short, in the middle of %s", file->path,
              place->rest == REST_OVERSIZED ? "a record that is above the limit" : "a JSON array");
    return error_hint(err, "If it is still being written, run again later, or without --once. "
                           "Otherwise complete it. Reading goes on where it stopped.");
}

static bool poll_stream(struct file_source *source, struct tracked_file *file,
                        struct record *records, size_t capacity, struct error *err)
{
    if (!split_window(source, file, records, capacity, err))
        return false;
    if (source->places.count)
        return true;
    if (!file_window_fill(&source->window, file->mark.place.bytes, err) ||
        !split_window(source, file, records, capacity, err))
        return false;
    count_backlog(source, file);
    set_held(source, file, !source->places.count && ends_inside_record(source, file));
    return source->places.count || !is_all_taken(source, file) || end_turn(source, file, err);
}

static bool load_window(struct file_source *source, struct tracked_file *file, struct error *err)
{
    struct file_mark before = file->mark;
    if (!file_window_load(&source->window, &file->mark, file->followed, err))
        return false;
    file->followed = true;
    /* The new stamp of a file that was only touched spares the next start a second check. */
    if (file->mark.place.bytes && (!file_stamp_equal(before.stamp, file->mark.stamp) ||
                                   before.file_bytes != file->mark.file_bytes))
        note_unsaved(source, file);
    count_backlog(source, file);
    return true;
}

static bool take_up(struct file_source *source, struct tracked_file *file, int opened,
                    struct error *err)
{
    struct file_window *window = &source->window;
    for (size_t i = source->kept.count; i-- > 0;) {
        if (source->kept.items[i].file == file) {
            file_window_free(window);
            *window = take_kept(source, i);
        }
    }
    window->path = file->path;
    window->file = opened;
    window->feeder.charset = source->splitter.options.charset;
    window->feeder.final = source->once;
    window->feeder.early_end = source->once ? file->found.size : 0;
    if (!file_splitter_open(&source->splitter, file->path, file->partition, err))
        return error_locate(err, "cannot read \"%s\"", file->path);
    return load_window(source, file, err) &&
           (!file->mark.place.kind || file_splitter_resume(&source->splitter, &file->mark.place,
                                                           buffer_slice(&window->header), err));
}

/* Opens the file, unless it has nothing new or is gone: then it is finished. */
static bool begin_file(struct file_source *source, struct tracked_file *file, struct error *err)
{
    if (file_stamp_equal(file->found, file->mark.stamp) &&
        file->mark.file_bytes == file->found.size && file_place_can_end(&file->mark.place)) {
        file->followed = true;
        set_held(source, file, false);
        finish_file(source, file);
        return true;
    }
    int opened = open(file->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (opened >= 0)
        return take_up(source, file, opened, err);
    if (errno != ENOENT)
        return file_scan_error(err, errno, "open", file->path);
    if (file->backlog_bytes)
        log_warning("\"%s\" was removed before it was read to its end", file->path);
    file->found = (struct file_stamp){0};
    set_held(source, file, false);
    count_backlog(source, file);
    finish_file(source, file);
    return true;
}

/* Gives records, or else comes one step nearer to them. */
static bool step_file(struct file_source *source, struct tracked_file *file, struct record *records,
                      size_t capacity, struct error *err)
{
    if (source->window.file < 0)
        return begin_file(source, file, err);
    int64_t before = file->mark.place.bytes;
    if (!split_window(source, file, records, capacity, err))
        return false;
    if (source->places.count || file->mark.place.bytes > before)
        return true;
    if (!source->window.at_end && file->mark.place.bytes < turn_end(source, file))
        return load_window(source, file, err);
    return end_turn(source, file, err);
}

static bool poll_files(struct file_source *source, struct record *records, size_t capacity,
                       struct error *err)
{
    if (!source->queue.count && !source->once && clock_steady_ms() >= source->next_scan_ms &&
        !scan(source, err))
        return false;
    while (source->queue.count && !source->places.count) {
        if (!step_file(source, current_file(source), records, capacity, err)) {
            /* Another poll then looks afresh, and so finds a file that has been restored. */
            file_window_close(&source->window);
            return false;
        }
    }
    return true;
}

bool file_source_poll(struct file_source *source, struct record *records, size_t capacity,
                      size_t *count, struct error *err)
{
    assert(capacity > 0);
    *count = 0;
    if (source->delta)
        return delta_source_poll(source->delta, records, capacity, count, err);
    if (source->was_delta)
        return delta_replaced(source->path, "It was a Delta table, and has no " DELTA_LOG ".", err);
    source->polled = true;
    source->places.count = 0;
    file_splitter_reset(&source->splitter);
    struct tracked_file *file = current_file(source);
    bool polled = source->stream ? !file || poll_stream(source, file, records, capacity, err)
                                 : poll_files(source, records, capacity, err);
    /* A pipeline may have many sources, most of them idle. */
    if (!source->queue.count)
        buffer_free(&source->window.bytes);
    *count = source->places.count;
    return polled;
}

void file_source_accept(struct file_source *source, size_t count)
{
    if (source->delta) {
        delta_source_accept(source->delta, count);
        return;
    }
    assert(count <= source->places.count);
    if (count > 0)
        move_mark(source, current_file(source), source->places.items[count - 1]);
}

static bool refuse_start(const char *name, const char *cause, struct error *err)
{
    error_set(err, ERROR_TABLE, "start_without_times", "cannot start \"%s\" at a time: %s", name,
              cause);
    return error_hint(err, "That needs files of kcat's -J output. Leave out start, and give the "
                           "flow a WHERE, such as _commit_timestamp >= '2026-03-01'.");
}

bool file_source_start_at(struct file_source *source, int64_t time_ms, struct error *err)
{
    if (source->delta)
        return delta_source_start_at(source->delta, time_ms, err);
    if (source->stream)
        return time_ms == START_AT_END || refuse_start(source->path, "it is a pipe", err);
    struct record records[64] = {0};
    size_t count, old;
    do {
        if (!file_source_poll(source, records, ARRAY_COUNT(records), &count, err))
            return false;
        for (old = 0; old < count && records[old].timestamp_ms < time_ms; old++)
            if (records[old].timestamp_ms == NO_TIMESTAMP && time_ms != START_AT_END)
                return refuse_start(records[old].source, "a record has no Kafka time", err);
        file_source_accept(source, old);
    } while (old == count && source->queue.count);
    return true;
}

bool file_source_ended(const struct file_source *source)
{
    if (source->delta)
        return delta_source_ended(source->delta);
    return (source->once || source->stream) && !source->queue.count && !source->was_delta;
}

int64_t file_source_backlog_bytes(const struct file_source *source)
{
    return source->backlog_bytes;
}

const char *file_source_find_unfinished(const struct file_source *source)
{
    const struct tracked_file *file = source->held;
    return file && clock_steady_ms() - file->held_ms > UNFINISHED_MS ? file->path : NULL;
}

void file_source_save(struct file_source *source,
                      void (*save)(void *context, struct slice name, struct slice mark),
                      void *context)
{
    if (source->delta)
        delta_source_save(source->delta, save, context);
    struct buffer mark = {0};
    for (size_t i = 0; i < source->unsaved.count; i++) {
        struct tracked_file *file = source->unsaved.items[i];
        mark.size = 0;
        file_mark_encode(&mark, &file->mark);
        save(context, slice_of(file->name), buffer_slice(&mark));
        file->unsaved = false;
    }
    source->unsaved.count = 0;
    buffer_free(&mark);
}
