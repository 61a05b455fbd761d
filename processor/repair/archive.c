#include "processor/repair/archive.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/disk.h"
#include "base/fault.h"
#include "processor/query/archived.h"
#include "processor/repair/meter.h"
#include "processor/repair/reconcile.h"
#include "schemas/parquet/reader.h"
#include "schemas/parquet/writer.h"
#include "schemas/record/limits.h"

#define WRITE_BYTES MIB

/* A column without a type gets the first of these that gives all its values back as they are. */
static const struct type guesses[] = {
    {TYPE_BOOLEAN, 0, 0}, {TYPE_INTEGER, 64, 0}, {TYPE_INSTANT, 6, 0},
    {TYPE_INSTANT, 9, 0}, {TYPE_STRING, 0, 0},
};

struct archive archive_named(struct arena *arena, const char *root, const char *table,
                             int64_t time_ms)
{
    char time_text[32];
    time_t seconds = time_ms / 1000;
    struct tm parts;
    strftime(time_text, sizeof time_text, "%Y%m%dT%H%M%S", gmtime_r(&seconds, &parts));
    const char *folder = arena_format(arena, "%s/%s", root, table);
    return (struct archive){folder, arena_format(arena, "%s/.prune.tmp", folder),
                            .path = arena_format(arena, "%s/prune-%s%03dZ.parquet", folder,
                                                 time_text, (int)(time_ms % 1000))};
}

struct archive_writing {
    struct archive *archive;
    struct table_handle *handle;
    struct slice floor;
    struct columns columns;
    struct slice *cells;
    size_t count;
    unsigned *misfits; /* By column: a bit for its own type, and then for each guess. */
    bool *has_value;
    struct parquet_writer *writer;
    struct buffer out, stamps;
};

static void fill_cells(struct archive_writing *writing, const struct layout *layout,
                       const struct whole_row *version)
{
    memset(writing->cells, 0, writing->count * sizeof *writing->cells);
    struct slice row = version->row;
    for (size_t i = 0; i < layout->from->count && row.size; i++)
        writing->cells[layout->places[i]] = row_take(&row).text;
    writing->stamps.size = 0;
    stamp_write(&writing->stamps, version->start);
    size_t size = writing->stamps.size;
    stamp_write(&writing->stamps, version->end);
    writing->cells[writing->count - 2] = (struct slice){writing->stamps.data, size};
    writing->cells[writing->count - 1] = slice_after(buffer_slice(&writing->stamps), size);
}

static struct type candidate(const struct archive_writing *writing, size_t column, size_t number)
{
    return number ? guesses[number - 1] : parquet_stored_type(writing->columns.items[column].type);
}

static bool try_types(struct archive_writing *writing, struct error *err)
{
    (void)err;
    for (size_t i = 0; i < writing->count; i++) {
        writing->has_value[i] |= writing->cells[i].size > 0;
        for (size_t j = 0; writing->cells[i].size && j <= ARRAY_COUNT(guesses); j++)
            if (!(writing->misfits[i] & 1U << j) &&
                !parquet_fits(candidate(writing, i, j), PARQUET_FIT_TEXT, writing->cells[i]))
                writing->misfits[i] |= 1U << j;
    }
    writing->archive->count++;
    return true;
}

static bool flush(struct archive_writing *writing, struct error *err)
{
    bool written = disk_write(writing->archive->file, buffer_slice(&writing->out),
                              writing->archive->hidden_path, err);
    writing->out.size = 0;
    return written;
}

static bool write_row(struct archive_writing *writing, struct error *err)
{
    writing->archive->sum = archived_add_row(writing->archive->sum, writing->cells, writing->count);
    return parquet_writer_add(writing->writer, writing->cells, &writing->out, err) &&
           (writing->out.size < WRITE_BYTES || flush(writing, err));
}

static bool visit_versions(struct archive_writing *writing, const char *doing,
                           bool (*visit)(struct archive_writing *, struct error *),
                           struct error *err)
{
    const struct image *live = &writing->handle->live;
    struct meter meter =
        meter_start(writing->handle->name, doing, "rows", image_count(live, COUNT_VERSIONS));
    struct image_walk *walk = image_walk_open(live, NO_SLICE);
    struct layouts layouts = {0};
    struct whole_rows rows = {0};
    bool visited = true;
    uint64_t done = 0;
    for (const struct whole_key *key; visited && (key = image_walk_next(walk));
         done += rows.count) {
        restate_rows(key->repair_range->definition->scd_type, &key->repair_range->columns,
                     &key->entries, &rows);
        for (size_t i = 0, count = reconcile_count_pruned(&rows, writing->floor);
             visited && i < count; i++) {
            fill_cells(writing,
                       layouts_find(&layouts, &key->repair_range->columns, &writing->columns),
                       &rows.items[i]);
            visited = visit(writing, err);
        }
        if (visited && (done + rows.count) / 4096 > done / 4096) {
            meter_show(&meter, done);
            visited = session_tend(writing->handle->session, err);
        }
    }
    meter_stop();
    layouts_free(&layouts);
    free(rows.items);
    struct error unread;
    return image_walk_close(walk, visited ? err : &unread) && visited;
}

static struct parquet_writer *new_writer(const struct archive_writing *writing)
{
    struct typed_column *typed =
        arena_zeroed(&writing->handle->arena, writing->count, sizeof *typed);
    for (size_t i = 0; i < writing->count; i++) {
        typed[i].name = writing->columns.items[i].name;
        for (size_t j = 0; j <= (writing->has_value[i] ? ARRAY_COUNT(guesses) : 0) &&
                           typed[i].type.kind == TYPE_UNKNOWN;
             j++)
            if (!(writing->misfits[i] & 1U << j))
                typed[i].type = candidate(writing, i, j);
    }
    return parquet_writer_new(typed, writing->count, PARQUET_FIT_TEXT);
}

static void add_notes(struct archive_writing *writing)
{
    struct arena *arena = &writing->handle->arena;
    const struct archive *archive = writing->archive;
    parquet_writer_note(writing->writer, SLICE("tideline.format"),
                        slice_of(arena_format(arena, "%d", FORMAT_VERSION)));
    parquet_writer_note(writing->writer, SLICE("tideline.table"), slice_of(writing->handle->name));
    parquet_writer_note(writing->writer, SLICE("tideline.checksum"),
                        slice_of(arena_format(arena, "%016" PRIx64, archive->sum)));
}

static bool create_file(struct archive *archive, struct arena *arena, struct error *err)
{
    if (!disk_make_folder(archive->folder, err))
        return false;
    unlink(archive->hidden_path);
    archive->file = open(archive->folder, O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666);
    if (archive->file >= 0)
        archive->nameless_path = arena_format(arena, "/proc/self/fd/%d", archive->file);
    else
        archive->file = open(archive->hidden_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    return archive->file >= 0 || error_system(err, errno, "create", archive->hidden_path);
}

static bool write_file(struct archive_writing *writing, struct error *err)
{
    struct archive *archive = writing->archive;
    const char *path = archive->hidden_path;
    if (!create_file(archive, &writing->handle->arena, err))
        return false;
    writing->writer = new_writer(writing);
    bool written = visit_versions(writing, "archiving", write_row, err);
    if (written) {
        add_notes(writing);
        parquet_writer_finish(writing->writer, &writing->out);
        written = flush(writing, err) &&
                  (fsync(archive->file) == 0 || error_system(err, errno, "sync", path));
    }
    /* So that it is the disk that is read back. */
    posix_fadvise(archive->file, 0, 0, POSIX_FADV_DONTNEED);
    parquet_writer_free(writing->writer);
    fault_point("archived");
    if (written &&
        archive_check(archive, archive->nameless_path ? archive->nameless_path : path, err))
        return true;
    close(archive->file);
    unlink(path);
    return false;
}

bool archive_write(struct archive *archive, struct table_handle *handle, struct slice floor,
                   struct error *err)
{
    struct archive_writing writing = {archive, handle, .floor = floor};
    const struct image *live = &handle->live;
    for (int32_t i = 0; i < live->shard_count; i++)
        for (size_t j = 0;
             live->shards[i].space && j < live->shards[i].repair_ranges.items[0].columns.count; j++)
            layout_add_column(&writing.columns,
                              &live->shards[i].repair_ranges.items[0].columns.items[j], false);
    writing.count = writing.columns.count + STAMP_COLUMNS;
    columns_add(&writing.columns, SLICE("__START_AT"), false);
    columns_add(&writing.columns, SLICE("__END_AT"), false);
    writing.cells = arena_zeroed(&handle->arena, writing.count, sizeof *writing.cells);
    writing.misfits = arena_zeroed(&handle->arena, writing.count, sizeof *writing.misfits);
    writing.has_value = arena_zeroed(&handle->arena, writing.count, sizeof *writing.has_value);
    archive->count = archive->sum = 0;
    bool written = visit_versions(&writing, "choosing the archive's types", try_types, err) &&
                   (archive->count == 0 || write_file(&writing, err));
    columns_free(&writing.columns);
    buffer_free(&writing.out);
    buffer_free(&writing.stamps);
    return written;
}

bool archive_publish(const struct archive *archive, struct error *err)
{
    if (archive->count == 0)
        return true;
    /* A link cannot replace the archive of an earlier attempt, as a rename does. */
    bool named =
        (!archive->nameless_path || linkat(AT_FDCWD, archive->nameless_path, AT_FDCWD,
                                           archive->hidden_path, AT_SYMLINK_FOLLOW) == 0) &&
        rename(archive->hidden_path, archive->path) == 0;
    if (!named)
        error_system(err, errno, "create", archive->path);
    close(archive->file);
    return named && disk_sync_folder(archive->folder, err);
}

bool archive_check(const struct archive *archive, const char *path, struct error *err)
{
    struct error cause;
    struct parquet_reader *reader = parquet_reader_open(path, &cause);
    enum parquet_step step = reader ? PARQUET_ROW : PARQUET_FAILED;
    uint64_t count = 0;
    uint64_t sum = 0;
    for (struct parquet_row row;
         step == PARQUET_ROW && (step = parquet_reader_next(reader, &row, &cause)) == PARQUET_ROW;
         count++)
        sum = archived_add_row(sum, row.cells, parquet_reader_types(reader)->count);
    if (reader)
        parquet_reader_free(reader);
    if (step == PARQUET_END && count == archive->count && sum == archive->sum)
        return true;
    error_set(err, ERROR_FATAL, "archive_damaged",
              "the archive \"%s\" does not hold what was written to it", archive->path);
    if (step == PARQUET_END)
        error_detail(err,
                     "It has %" PRIu64 " rows with checksum %016" PRIx64 ", and not %" PRIu64
                     " with %016" PRIx64 ".",
                     count, sum, archive->count, archive->sum);
    else
        error_detail(err, "%s.", cause.message);
    return error_hint(
        err,
        "Nothing more was pruned. Check the disk, put back a good copy of the file if the prune "
        "had begun, and give the command again. Without --archive, it finishes and keeps no copy.");
}
