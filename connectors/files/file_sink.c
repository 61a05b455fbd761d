/* A file's names: ".open.tmp" while it grows, ".N.tmp" once prepared, "N.jsonl" once published. */
#include "connectors/files/file_sink.h"

#include <assert.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/disk.h"
#include "base/text.h"

#define COMMIT_DIGITS 20
#define FLUSH_BYTES (256 * KIB)
#define ASIDE_BYTES_MAX (1 * MIB)

/* The disk starts on each stretch of this size at once, so that the sync has little to wait for. */
#define WRITEBACK_BYTES (8 * MIB)

struct naming {
    const char *prefix, *suffix;
};

static const struct naming prepared_naming = {".", ".tmp"};
static const struct naming published_naming = {"", ".jsonl"};

struct file_sink {
    char *folder, *open_path;
    struct buffer lines;
    size_t flush_bytes;
    bool prepared;
    uint64_t commit; /* The last that was prepared, or committed before the start. */

    pthread_mutex_t writing; /* For the rest, while lines are aside. */
    struct buffer aside;
    int file;             /* -1 until lines are flushed. */
    size_t waiting_bytes; /* Written since the disk was last started. */
    struct error failure; /* The first. Lines are lost with it, so it stays. */
};

static char *path_of(const char *folder, struct naming naming, uint64_t commit)
{
    return memory_format("%s/%s%0*" PRIu64 "%s", folder, naming.prefix, COMMIT_DIGITS, commit,
                         naming.suffix);
}

static bool read_name(const char *name, struct naming naming, uint64_t *commit)
{
    size_t start = strlen(naming.prefix);
    return strlen(name) > start + COMMIT_DIGITS && strncmp(name, naming.prefix, start) == 0 &&
           strcmp(name + start + COMMIT_DIGITS, naming.suffix) == 0 &&
           text_to_unsigned((struct slice){name + start, COMMIT_DIGITS}, commit);
}

static bool rename_durably(const struct file_sink *sink, const char *from, const char *to,
                           struct error *err)
{
    if (rename(from, to) != 0)
        return error_system(err, errno, "rename", from);
    return disk_sync_folder(sink->folder, err);
}

static bool publish(const struct file_sink *sink, uint64_t commit, struct error *err)
{
    char *from = path_of(sink->folder, prepared_naming, commit);
    char *to = path_of(sink->folder, published_naming, commit);
    bool published = rename_durably(sink, from, to, err);
    free(from);
    free(to);
    return published;
}

/* Durably: if the file came back after a power cut, a later commit would make it look committed. */
static bool discard(const struct file_sink *sink, uint64_t commit, struct error *err)
{
    char *path = path_of(sink->folder, prepared_naming, commit);
    bool removed = unlink(path) == 0 || error_system(err, errno, "remove", path);
    free(path);
    return removed && disk_sync_folder(sink->folder, err);
}

static bool refuse_folder(const struct file_sink *sink, const char *name, struct error *err)
{
    error_set(err, ERROR_FATAL, "feed_ahead_of_state",
              "the folder \"%s\" holds a feed that this state did not write", sink->folder);
    error_detail(err, "It has the file %s, but the state's last commit is number %" PRIu64 ".",
                 name, sink->commit);
    return error_hint(err, "Use the --state that wrote those files. To start afresh, move the "
                           "folder away or give the feed another path.");
}

struct leftovers {
    LIST(uint64_t) commits;
};

static bool find_leftovers(const struct file_sink *sink, DIR *folder, struct leftovers *leftovers,
                           struct error *err)
{
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(folder);
        if (!entry)
            return errno == 0 || error_system(err, errno, "list the folder", sink->folder);
        uint64_t commit;
        if (read_name(entry->d_name, published_naming, &commit) && commit > sink->commit)
            return refuse_folder(sink, entry->d_name, err);
        if (read_name(entry->d_name, prepared_naming, &commit))
            LIST_PUSH(leftovers->commits, commit);
    }
}

/* Nothing is touched until the whole folder is known to be this store's. */
static bool recover(const struct file_sink *sink, struct error *err)
{
    DIR *folder = opendir(sink->folder);
    if (!folder)
        return errno == ENOENT || error_system(err, errno, "open the folder", sink->folder);
    struct leftovers leftovers = {0};
    bool recovered = find_leftovers(sink, folder, &leftovers, err);
    closedir(folder);
    for (size_t i = 0; recovered && i < leftovers.commits.count; i++) {
        uint64_t commit = leftovers.commits.items[i];
        recovered =
            commit <= sink->commit ? publish(sink, commit, err) : discard(sink, commit, err);
    }
    free(leftovers.commits.items);
    if (recovered)
        unlink(sink->open_path);
    return recovered;
}

struct file_sink *file_sink_open(const char *folder, uint64_t committed, struct error *err)
{
    struct file_sink *sink = memory_zeroed(1, sizeof *sink);
    sink->folder = memory_copy_text(folder);
    sink->open_path = memory_format("%s/.open.tmp", folder);
    sink->file = -1;
    sink->commit = committed;
    sink->flush_bytes = FLUSH_BYTES;
    pthread_mutex_init(&sink->writing, NULL);
    if (recover(sink, err))
        return sink;
    file_sink_close(sink);
    return NULL;
}

void file_sink_close(struct file_sink *sink)
{
    if (!sink)
        return;
    if (sink->file >= 0) {
        close(sink->file);
        unlink(sink->open_path);
    }
    buffer_free(&sink->lines);
    buffer_free(&sink->aside);
    pthread_mutex_destroy(&sink->writing);
    free(sink->open_path);
    free(sink->folder);
    free(sink);
}

static bool write_lines(struct file_sink *sink, struct slice lines, struct error *err)
{
    if (sink->file < 0) {
        if (!disk_make_folder(sink->folder, err))
            return false;
        sink->file = open(sink->open_path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
        if (sink->file < 0)
            return error_system(err, errno, "create", sink->open_path);
    }
    if (!disk_write(sink->file, lines, sink->open_path, err))
        return false;
    sink->waiting_bytes += lines.size;
    if (sink->waiting_bytes >= WRITEBACK_BYTES) {
        /* It does not wait, and so leaves any failure for the sync to report. */
        sync_file_range(sink->file, 0, 0, SYNC_FILE_RANGE_WRITE);
        sink->waiting_bytes = 0;
    }
    return true;
}

static void flush(struct file_sink *sink, struct buffer *lines)
{
    pthread_mutex_lock(&sink->writing);
    if (lines->size && sink->failure.class == ERROR_NONE)
        write_lines(sink, buffer_slice(lines), &sink->failure);
    lines->size = 0;
    pthread_mutex_unlock(&sink->writing);
}

void file_sink_write_aside(struct file_sink *sink)
{
    flush(sink, &sink->aside);
}

static void flush_all(struct file_sink *sink)
{
    file_sink_write_aside(sink);
    flush(sink, &sink->lines);
}

void file_sink_set_aside(struct file_sink *sink)
{
    file_sink_write_aside(sink);
    struct buffer emptied = sink->aside;
    sink->aside = sink->lines;
    sink->lines = emptied;
    sink->flush_bytes = ASIDE_BYTES_MAX;
}

void file_sink_append(struct file_sink *sink, struct slice line)
{
    buffer_append(&sink->lines, line);
    buffer_append_byte(&sink->lines, '\n');
    if (sink->lines.size >= sink->flush_bytes)
        flush_all(sink);
}

static bool prepare(struct file_sink *sink, uint64_t commit, struct error *err)
{
    assert(!sink->prepared && commit > sink->commit);
    if (fsync(sink->file) != 0)
        return error_system(err, errno, "sync", sink->open_path);
    char *path = path_of(sink->folder, prepared_naming, commit);
    sink->prepared = rename_durably(sink, sink->open_path, path, err);
    free(path);
    if (!sink->prepared)
        return false;
    close(sink->file);
    sink->file = -1;
    sink->commit = commit;
    sink->flush_bytes = FLUSH_BYTES;
    buffer_free(&sink->lines);
    buffer_free(&sink->aside);
    return true;
}

bool file_sink_prepare(struct file_sink *sink, uint64_t commit, struct error *err)
{
    flush_all(sink);
    bool empty = sink->file < 0;
    if (sink->failure.class == ERROR_NONE && (empty || prepare(sink, commit, &sink->failure)))
        return true;
    *err = sink->failure;
    return false;
}

bool file_sink_publish(struct file_sink *sink, struct error *err)
{
    if (sink->prepared && !publish(sink, sink->commit, err))
        return false;
    sink->prepared = false;
    return true;
}

bool file_sink_read_name(const char *name, uint64_t *commit)
{
    return read_name(name, published_naming, commit) || read_name(name, prepared_naming, commit);
}

/* In the order of its names, so that a rename cannot hide it. */
FILE *file_sink_open_committed(const char *folder, uint64_t commit)
{
    char *prepared = path_of(folder, prepared_naming, commit);
    char *published = path_of(folder, published_naming, commit);
    FILE *file = fopen(prepared, "re");
    if (!file && errno == ENOENT)
        file = fopen(published, "re");
    int failure = errno;
    free(prepared);
    free(published);
    errno = failure;
    return file;
}
