/* The cursor runs ahead of the mark by the rows that wait to be accepted. After a failure, or a
 * change to the commit that it last read, it is found afresh from the mark. */
#include "connectors/delta/source.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/text.h"
#include "connectors/delta/evolution.h"
#include "connectors/delta/history.h"
#include "connectors/delta/rows.h"
#include "connectors/files/file_mark.h"
#include "connectors/files/file_parquet.h"
#include "connectors/files/file_scan.h"

#define VERSIONS_MAX (INT64_MAX / DELTA_VERSION_STRIDE - 1)
#define BATCH_BYTES (4 * MIB)

/* Listing a long log takes at most about a twentieth of the time. */
#define LIST_PAUSE_MS_MIN 200
#define LIST_PAUSE_FACTOR 20

struct delta_cursor {
    bool found;
    bool in_commit;
    int64_t offset, time_ms; /* As the mark's. */
    struct delta_history history;
    struct file_stamp stamp; /* Of the last commit that was read. */
    size_t next_file;
    struct delta_rows *rows;
};

struct delta_source {
    const char *log_path;
    struct file_options options;
    struct delta_log log;
    int64_t end; /* The first version that is not to be read yet. */
    int64_t next_list_ms;
    struct file_mark mark; /* It has a number once the start has proved good. */
    struct delta_origin origin;
    bool has_origin, unsaved, had_files, caught_up;
    struct delta_cursor cursor;
    LIST(struct record) waiting; /* All of the cursor's file. */
    size_t first, accepted;      /* Of the last poll, among those. */
    struct buffer row;
    struct arena batch, arena;
};

bool delta_replaced(const char *path, const char *cause, struct error *err)
{
    error_set(err, ERROR_TABLE, "delta_replaced", "\"%s\" was replaced after it was read", path);
    error_detail(err, "%s", cause);
    return error_hint(err, "Put back what was there. To read the new one from its start, use "
                           "`tideline rollback --to empty`.");
}

static int64_t version_of(int64_t offset)
{
    return offset / DELTA_VERSION_STRIDE;
}

static void move_mark(struct delta_source *source, int64_t offset)
{
    const struct delta_cursor *cursor = &source->cursor;
    struct file_mark *mark = &source->mark;
    mark->place.offset = mark->place.bytes = offset;
    mark->file_bytes = mark->stamp.size = version_of(offset) + (offset % DELTA_VERSION_STRIDE > 0);
    mark->head = cursor->history.schema ? hash_bytes(slice_of(cursor->history.schema->id)) : 0;
    mark->tail = cursor->history.commit.hash;
    mark->stamp.modified_ns = (uint64_t)cursor->time_ms;
    mark->chain = (uint64_t)(source->origin.version + 1);
    mark->stamp.inode = source->origin.kind;
    source->unsaved = true;
}

/* A mark of format 1 has no origin. */
static bool take_origin(struct delta_source *source, const struct file_mark *mark,
                        struct error *err)
{
    if (mark->stamp.inode > ORIGIN_ROWS || mark->chain > VERSIONS_MAX)
        return error_damaged(err, "file mark");
    source->origin.kind = (unsigned)mark->stamp.inode;
    source->origin.version = (mark->chain ? (int64_t)mark->chain : MAX(mark->file_bytes, 1)) - 1;
    source->has_origin = true;
    return true;
}

/* A rebuild starts where the table did, unless it is told otherwise. */
static bool find_start(struct delta_source *source, struct error *err)
{
    const struct file_options *options = &source->options;
    struct file_mark live;
    if (options->live_mark.size && file_mark_decode(options->live_mark, &live) &&
        !take_origin(source, &live, err))
        return false;
    if (options->starts_at_version && source->origin.kind == ORIGIN_ROWS)
        source->origin.kind = ORIGIN_CHANGES;
    int64_t version = source->origin.kind == ORIGIN_ROWS
                          ? source->origin.version
                          : MIN(options->start_version, VERSIONS_MAX);
    move_mark(source, version * DELTA_VERSION_STRIDE);
    return true;
}

static bool list_log(struct delta_source *source, struct error *err)
{
    int64_t start_ms = clock_steady_ms();
    if (!delta_log_list(&source->log, err))
        return false;
    if (source->log.latest >= VERSIONS_MAX)
        return delta_unsupported(err, source->log.path, "a version above %" PRId64, VERSIONS_MAX);
    int64_t end_ms = clock_steady_ms();
    source->next_list_ms = end_ms + MAX(LIST_PAUSE_MS_MIN, (end_ms - start_ms) * LIST_PAUSE_FACTOR);
    source->end = source->log.latest + 1;
    if (source->options.limit)
        source->end = source->options.limit(source->options.limit_context, DELTA_LOG, source->end);
    return true;
}

struct delta_source *delta_source_open(const char *path, struct file_options options,
                                       struct error *err)
{
    struct delta_source *source = memory_zeroed(1, sizeof *source);
    size_t size = strlen(path);
    while (size > 1 && path[size - 1] == '/')
        size--;
    source->log.path = arena_text(&source->arena, (struct slice){path, size});
    source->log_path = arena_format(&source->arena, "%s/" DELTA_LOG, source->log.path);
    source->options = options;
    source->mark.number = NO_FILE_NUMBER;
    source->origin.version = NO_VERSION;
    if (find_start(source, err) && list_log(source, err))
        return source;
    delta_source_close(source);
    return NULL;
}

static void lose_cursor(struct delta_source *source)
{
    struct delta_cursor *cursor = &source->cursor;
    delta_history_free(&cursor->history);
    delta_rows_free(cursor->rows);
    *cursor = (struct delta_cursor){0};
    source->waiting.count = source->first = source->accepted = 0;
}

void delta_source_close(struct delta_source *source)
{
    lose_cursor(source);
    delta_log_free(&source->log);
    free(source->waiting.items);
    buffer_free(&source->row);
    arena_free(&source->batch);
    arena_free(&source->arena);
    free(source);
}

bool delta_source_resume(struct delta_source *source, struct slice name, struct slice mark,
                         struct error *err)
{
    lose_cursor(source);
    source->unsaved = false;
    source->had_files |= !slice_equal(name, SLICE(DELTA_LOG));
    if (source->had_files)
        return true;
    if (!file_mark_decode(mark, &source->mark))
        return error_damaged(err, "file mark");
    return source->options.live_mark.size || take_origin(source, &source->mark, err);
}

static struct file_stamp stamp_of(const struct delta_source *source, int64_t version)
{
    char *path = delta_log_commit_path(&source->log, version);
    struct stat status;
    bool found = stat(path, &status) == 0;
    free(path);
    return found ? file_stamp_of(&status) : (struct file_stamp){0};
}

/* Versions up to the origin's have its names, and a rebuild reads only what was let through. */
static bool check_renames(struct delta_source *source, struct error *err)
{
    const struct file_options *options = &source->options;
    const struct delta_history *history = &source->cursor.history;
    if (!history->replaces || !options->check_rename || options->live_mark.size ||
        history->commit.version <= source->origin.version)
        return true;
    for (size_t i = 0; i < history->earlier->count; i++) {
        const struct delta_column *was = &history->earlier->columns[i];
        const struct delta_column *is =
            evolution_find(history->schema->columns, history->schema->count, was);
        if (!is || text_equal_folded(was->name, is->name))
            continue;
        const char *from = arena_text(&source->batch, was->name);
        const char *to = arena_text(&source->batch, is->name);
        if (!options->check_rename(options->rename_context, from, to, err))
            return false;
        log_info("version %" PRId64 " of \"%s\" renames the column \"%s\" to \"%s\"",
                 history->commit.version, source->log.path, from, to);
    }
    return true;
}

static bool check_history(struct delta_source *source, struct error *err)
{
    const struct file_mark *mark = &source->mark;
    const struct delta_log *log = &source->log;
    struct delta_cursor *cursor = &source->cursor;
    int64_t last = mark->file_bytes - 1;
    if (source->had_files)
        return delta_replaced(log->path, "It was a folder of plain files.", err);
    if (last > log->latest && mark->number != NO_FILE_NUMBER)
        return delta_replaced(log->path, "The Delta table has fewer versions than were read.", err);
    if (last > log->latest) {
        error_set(err, ERROR_TABLE, "delta_start_ahead",
                  "the Delta table \"%s\" has no version %" PRId64, log->path,
                  source->options.start_version);
        return error_hint(err, "Give a start of at most %" PRId64 ", which is its next version.",
                          log->latest + 1);
    }
    cursor->stamp = stamp_of(source, last);
    if (last < log->oldest)
        return true;
    return delta_commit_read(&cursor->history.commit, log, last, NULL, err) &&
           (!mark->tail || mark->tail == cursor->history.commit.hash ||
            delta_replaced(log->path, "The last commit that was read is now another.", err));
}

/* Writers may give a table a new id in the midst of its history, as deltalake's merge does when it
 * adds a column. So the id counts only once the last commit that was read is gone. */
static bool check_id(const struct delta_source *source, struct error *err)
{
    const struct file_mark *mark = &source->mark;
    return (mark->tail && mark->file_bytes > source->log.oldest) || !mark->head ||
           mark->head == hash_bytes(slice_of(source->cursor.history.schema->id)) ||
           delta_replaced(source->log.path, "The Delta table has another id.", err);
}

static void start_at_version(struct delta_source *source, int64_t version)
{
    lose_cursor(source);
    move_mark(source, version * DELTA_VERSION_STRIDE);
}

/* Decides, for a table that is read for the first time, where to start. */
static bool choose_origin(struct delta_source *source, struct error *err)
{
    source->origin = (struct delta_origin){ORIGIN_CHANGES, source->end - 1};
    if (!source->options.starts_at_version &&
        !delta_origin_choose(&source->log, source->end - 1, &source->origin, err))
        return false;
    source->has_origin = true;
    start_at_version(source, source->origin.kind == ORIGIN_ROWS
                                 ? source->origin.version
                                 : version_of(source->mark.place.offset));
    return true;
}

/* Puts the cursor at the start of the mark's version. */
static bool find_cursor(struct delta_source *source, struct error *err)
{
    struct delta_cursor *cursor = &source->cursor;
    int64_t version = version_of(source->mark.place.offset);
    cursor->history = (struct delta_history){&source->log, .origin = source->origin};
    cursor->time_ms = (int64_t)source->mark.stamp.modified_ns;
    cursor->offset = version * DELTA_VERSION_STRIDE;
    cursor->found = true;
    return check_history(source, err) && delta_history_seek(&cursor->history, version, err) &&
           (!cursor->history.schema || check_id(source, err));
}

static bool begin_commit(struct delta_source *source, struct error *err)
{
    struct delta_cursor *cursor = &source->cursor;
    struct delta_history *history = &cursor->history;
    int64_t version = version_of(cursor->offset);
    cursor->stamp = stamp_of(source, version);
    cursor->in_commit = true;
    cursor->next_file = 0;
    if (!delta_history_read(history, version, err))
        return false;
    if (source->mark.place.offset <= cursor->offset)
        cursor->time_ms = delta_commit_time_ms(&history->commit, history->schema, cursor->time_ms);
    return check_renames(source, err);
}

static void end_commit(struct delta_source *source)
{
    struct delta_cursor *cursor = &source->cursor;
    cursor->in_commit = false;
    cursor->offset = (cursor->history.commit.version + 1) * DELTA_VERSION_STRIDE;
    move_mark(source, cursor->offset);
}

static void end_file(struct delta_cursor *cursor)
{
    delta_rows_free(cursor->rows);
    cursor->rows = NULL;
}

static bool begin_file(struct delta_source *source, struct error *err)
{
    struct delta_cursor *cursor = &source->cursor;
    const struct delta_commit *commit = &cursor->history.commit;
    const struct delta_file *file = &commit->files.items[cursor->next_file++];
    bool is_earlier = file->kind == FILE_REMOVED && cursor->history.earlier;
    cursor->rows = delta_rows_open(source->log.path,
                                   is_earlier ? cursor->history.earlier : cursor->history.schema,
                                   file, commit->version, cursor->time_ms, err);
    if (!cursor->rows)
        return false;
    int64_t count = delta_rows_count(cursor->rows);
    if (count >= DELTA_VERSION_STRIDE - cursor->offset % DELTA_VERSION_STRIDE)
        return delta_unsupported(err, source->log.path, "ten billion changes in one version");
    if (cursor->offset + count <= source->mark.place.offset || delta_rows_are_void(cursor->rows)) {
        cursor->offset += count;
        end_file(cursor);
    }
    return true;
}

/* Without a feed, or with a new schema, a row that is removed may only have been rewritten. */
static bool get_header(const void *handle, size_t index, struct header *header)
{
    const struct delta_cursor *cursor = handle;
    bool rewrites = !cursor->history.schema->has_feed || cursor->history.replaces;
    if (index == 0)
        *header = (struct header){ROW_TYPES_HEADER, delta_rows_types(cursor->rows)};
    else if (index == 1)
        *header = (struct header){REMOVALS_LAST_HEADER, rewrites ? ROWS_REWRITTEN : SLICE("true")};
    return index <= 1;
}

/* `fault` is NULL for a sound row. */
static void keep_row(struct delta_source *source, const struct error *fault)
{
    struct record record = {.headers = {get_header, &source->cursor},
                            .timestamp_ms = NO_TIMESTAMP,
                            .source = source->log_path,
                            .from_file = true,
                            .offset = source->cursor.offset};
    if (fault)
        file_parquet_set_bad_row(&record, buffer_slice(&source->row), fault, &source->batch);
    else
        record.value = arena_copy(&source->batch, buffer_slice(&source->row));
    record.value.size = MIN(record.value.size, RECORD_BYTES_MAX + 1);
    LIST_PUSH(source->waiting, record);
}

/* The end of the file, or its failure, is met again once the rows before it have been accepted. */
static bool read_rows(struct delta_source *source, size_t capacity, struct error *err)
{
    struct delta_cursor *cursor = &source->cursor;
    for (size_t size = 0; source->waiting.count < capacity && size < BATCH_BYTES;) {
        source->row.size = 0;
        enum parquet_step step = delta_rows_next(cursor->rows, &source->row, err);
        if (step == PARQUET_END && !source->waiting.count)
            end_file(cursor);
        if (step == PARQUET_END || step == PARQUET_FAILED)
            return step == PARQUET_END || source->waiting.count;
        if (++cursor->offset <= source->mark.place.offset || !source->row.size)
            continue;
        keep_row(source, step == PARQUET_BAD_ROW ? err : NULL);
        size += source->row.size;
    }
    return true;
}

static bool look_again(struct delta_source *source, struct error *err)
{
    if (!list_log(source, err))
        return false;
    if (!file_stamp_equal(source->cursor.stamp, stamp_of(source, source->mark.file_bytes - 1)))
        lose_cursor(source);
    return true;
}

static void reach_end(struct delta_source *source)
{
    const struct delta_schema *schema = source->cursor.history.schema;
    if (schema && source->mark.number == NO_FILE_NUMBER) {
        source->mark.number = 0;
        move_mark(source, source->cursor.offset);
    }
    source->caught_up = true;
    arena_free(&source->batch);
}

static bool fill(struct delta_source *source, size_t capacity, struct error *err)
{
    struct delta_cursor *cursor = &source->cursor;
    if (!source->options.once && !cursor->in_commit && clock_steady_ms() >= source->next_list_ms &&
        !look_again(source, err))
        return false;
    if (!source->has_origin && !source->had_files && source->end > 0 && !choose_origin(source, err))
        return false;
    if (!cursor->found && !find_cursor(source, err))
        return false;
    arena_reset(&source->batch);
    bool going = true;
    while (going && !source->waiting.count) {
        if (cursor->rows)
            going = read_rows(source, capacity, err);
        else if (cursor->in_commit && cursor->next_file < cursor->history.commit.files.count)
            going = begin_file(source, err);
        else if (cursor->in_commit)
            end_commit(source);
        else if (version_of(cursor->offset) < source->end)
            going = begin_commit(source, err);
        else
            break;
    }
    if (going && !source->waiting.count)
        reach_end(source);
    return going;
}

bool delta_source_poll(struct delta_source *source, struct record *records, size_t capacity,
                       size_t *count, struct error *err)
{
    *count = 0;
    source->first += source->accepted;
    source->accepted = 0;
    if (source->first == source->waiting.count) {
        source->first = source->waiting.count = 0;
        if (!fill(source, capacity, err)) {
            lose_cursor(source);
            return false;
        }
    }
    for (; *count < MIN(capacity, source->waiting.count - source->first); ++*count)
        records[*count] = source->waiting.items[source->first + *count];
    return true;
}

void delta_source_accept(struct delta_source *source, size_t count)
{
    assert(source->first + count <= source->waiting.count);
    if (count <= source->accepted)
        return;
    source->accepted = count;
    source->mark.number = 0;
    move_mark(source, source->waiting.items[source->first + count - 1].offset);
}

/* Goes back from the end. The oldest version will not do if older ones may have been in time. */
static bool find_version(struct delta_source *source, int64_t time_ms, int64_t *version,
                         struct error *err)
{
    const struct delta_log *log = &source->log;
    struct delta_commit *commit = &source->cursor.history.commit;
    for (*version = log->latest + 1; *version > 0 && time_ms != START_AT_END; --*version) {
        if (!delta_commit_read(commit, log, *version - 1, NULL, err))
            return false;
        if ((commit->stated_ms >= 0 ? commit->stated_ms : commit->modified_ms) < time_ms)
            break;
    }
    return true;
}

bool delta_source_start_at(struct delta_source *source, int64_t time_ms, struct error *err)
{
    int64_t version;
    bool started = find_version(source, time_ms, &version, err);
    lose_cursor(source);
    if (!started)
        return false;
    source->options.starts_at_version = true;
    start_at_version(source, version);
    if (!fill(source, 1, err))
        return false;
    source->mark.number = 0;
    return true;
}

bool delta_source_ended(const struct delta_source *source)
{
    return source->options.once && source->caught_up;
}

void delta_source_save(struct delta_source *source,
                       void (*save)(void *context, struct slice name, struct slice mark),
                       void *context)
{
    if (!source->unsaved || source->mark.number == NO_FILE_NUMBER)
        return;
    struct buffer mark = {0};
    file_mark_encode(&mark, &source->mark);
    save(context, SLICE(DELTA_LOG), buffer_slice(&mark));
    source->unsaved = false;
    buffer_free(&mark);
}
