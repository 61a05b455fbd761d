#include "processor/protocol/requests.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/disk.h"
#include "base/pack.h"
#include "base/text.h"
#include "schemas/record/limits.h"

/* A file is named NUMBER-PROCESS.request. It holds the format version and a count, and then
 * bytes(table) bytes(message) for each request. */
#define NUMBER_DIGITS 20
#define SUFFIX ".request"
#define FILE_BYTES_MAX (256 * MIB)

static const char *folder_of(struct arena *arena, const char *state_folder)
{
    return arena_format(arena, "%s/requests", state_folder);
}

static bool number_of(const char *name, uint64_t *number)
{
    const char *suffix = strrchr(name, '.');
    return suffix && suffix - name > NUMBER_DIGITS && strcmp(suffix, SUFFIX) == 0 &&
           text_to_unsigned((struct slice){name, NUMBER_DIGITS}, number);
}

static int is_request(const struct dirent *item)
{
    uint64_t number;
    return number_of(item->d_name, &number);
}

static int compare_names(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

bool requests_list(const char *state_folder, struct arena *arena, const char ***paths,
                   size_t *count, struct error *err)
{
    const char *folder = folder_of(arena, state_folder);
    struct dirent **items = NULL;
    int found = scandir(folder, &items, is_request, compare_names);
    if (found < 0 && errno != ENOENT)
        return error_system(err, errno, "list the folder", folder);
    *count = (size_t)MAX(found, 0);
    *paths = arena_zeroed(arena, *count, sizeof **paths);
    for (size_t i = 0; i < *count; i++) {
        (*paths)[i] = arena_format(arena, "%s/%s", folder, items[i]->d_name);
        free(items[i]);
    }
    free(items);
    return true;
}

/* The clock keeps the name of a removed file from coming back, and the last file keeps the order
 * when the clock steps. */
static bool next_number(const char *state_folder, struct arena *arena, uint64_t *number,
                        struct error *err)
{
    const char **paths = NULL;
    size_t count = 0;
    if (!requests_list(state_folder, arena, &paths, &count, err))
        return false;
    uint64_t last = 0;
    if (count)
        number_of(strrchr(paths[count - 1], '/') + 1, &last);
    uint64_t now = (uint64_t)clock_wall_ms() * 1000;
    *number = MAX(now, last + 1);
    return true;
}

static bool write_whole(const char *path, const char *temporary, struct slice content,
                        struct error *err)
{
    int file = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file < 0)
        return error_system(err, errno, "create", temporary);
    bool written = disk_write(file, content, temporary, err) &&
                   (fsync(file) == 0 || error_system(err, errno, "sync", temporary)) &&
                   (rename(temporary, path) == 0 || error_system(err, errno, "rename", temporary));
    close(file);
    if (!written)
        unlink(temporary);
    return written;
}

static void pack_requests(struct buffer *out, const struct request *requests, size_t count)
{
    buffer_append_byte(out, FORMAT_VERSION);
    pack_varint(out, count);
    for (size_t i = 0; i < count; i++) {
        pack_bytes(out, slice_of(requests[i].table));
        pack_bytes(out, requests[i].message);
    }
}

bool requests_add(const char *state_folder, const struct request *requests, size_t count,
                  struct error *err)
{
    struct buffer content = {0};
    pack_requests(&content, requests, count);
    struct arena arena = {0};
    const char *folder = folder_of(&arena, state_folder);
    uint64_t number = 0;
    bool added = disk_make_folder(folder, err) && next_number(state_folder, &arena, &number, err);
    const char *path =
        arena_format(&arena, "%s/%0*" PRIu64 "-%d" SUFFIX, folder, NUMBER_DIGITS, number, getpid());
    const char *temporary = arena_format(&arena, "%s.tmp", path);
    added = added && write_whole(path, temporary, buffer_slice(&content), err) &&
            disk_sync_folder(folder, err);
    arena_free(&arena);
    buffer_free(&content);
    return added;
}

static bool unpack_requests(struct slice content, struct arena *arena, struct request **requests,
                            size_t *count)
{
    struct unpacker in = {.rest = content};
    unsigned version = unpack_byte(&in);
    uint64_t stated = unpack_varint(&in);
    if (!format_version_is_known(version) || stated > in.rest.size)
        return false;
    *requests = arena_zeroed(arena, stated, sizeof **requests);
    for (size_t i = 0; i < stated; i++) {
        (*requests)[i].table = arena_text(arena, unpack_bytes(&in));
        (*requests)[i].message = arena_copy(arena, unpack_bytes(&in));
    }
    *count = in.failed ? 0 : stated;
    return !in.failed && in.rest.size == 0;
}

bool requests_read(const char *path, struct arena *arena, struct request **requests, size_t *count,
                   struct error *err)
{
    *requests = NULL;
    *count = 0;
    struct buffer content = {0};
    bool read = disk_read_file(path, FILE_BYTES_MAX, &content, err);
    if (!read) {
        read = access(path, F_OK) != 0 && errno == ENOENT;
    } else if (!unpack_requests(buffer_slice(&content), arena, requests, count)) {
        error_set(err, ERROR_FATAL, "request_unreadable", "\"%s\" is not in this version's format",
                  path);
        read = error_hint(err, "If a newer Tideline wrote it, upgrade this one. Otherwise remove "
                               "the file, and give the dead-letters command again.");
    }
    buffer_free(&content);
    return read;
}

/* The file keeps its name, and so its place in the order. */
static bool remove_from_file(const char *path, const char *table, struct error *err)
{
    struct arena arena = {0};
    struct buffer content = {0};
    struct request *requests;
    size_t count, kept = 0;
    bool removed = requests_read(path, &arena, &requests, &count, err);
    for (size_t i = 0; removed && i < count; i++)
        if (strcmp(requests[i].table, table) != 0)
            requests[kept++] = requests[i];
    if (removed && kept < count) {
        const char *temporary = arena_format(&arena, "%s.tmp", path);
        unlink(temporary);
        pack_requests(&content, requests, kept);
        removed = write_whole(path, temporary, buffer_slice(&content), err);
    }
    buffer_free(&content);
    arena_free(&arena);
    return removed;
}

bool requests_remove_table(const char *state_folder, const char *table, struct error *err)
{
    struct arena arena = {0};
    const char **paths = NULL;
    size_t count = 0;
    bool removed = requests_list(state_folder, &arena, &paths, &count, err);
    for (size_t i = 0; removed && i < count; i++)
        removed = remove_from_file(paths[i], table, err);
    removed = removed && (count == 0 || disk_sync_folder(folder_of(&arena, state_folder), err));
    arena_free(&arena);
    return removed;
}

/* It goes by the process id in the lock file: testing the lock could refuse a starting writer. */
bool requests_have_writer(const char *state_folder)
{
    char *path = memory_format("%s/lock", state_folder);
    struct buffer line = {0};
    struct error ignored;
    uint64_t process = 0;
    bool named = disk_read_file(path, KIB, &line, &ignored) && line.size &&
                 text_to_unsigned((struct slice){line.data, line.size - 1}, &process);
    buffer_free(&line);
    free(path);
    return named && process > 0 && process <= INT32_MAX &&
           (kill((pid_t)process, 0) == 0 || errno == EPERM);
}
