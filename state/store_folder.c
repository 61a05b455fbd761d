#include "state/store_folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/disk.h"
#include "base/text.h"
#include "schemas/record/limits.h"
#include "state/leftovers.h"

#define LABEL_NAME "TIDELINE"
#define LABEL_DRAFT_NAME "TIDELINE.new"
#define LABEL_START "tideline store "
#define MANIFEST_START "MANIFEST-"
#define OPENING_BYTES_MAX (64 * KIB)
#define SMALL_FILE_BYTES_MAX (64 * KIB)

static void name_paths(struct store_folder *folder, const char *path)
{
    *folder = (struct store_folder){
        .path = memory_copy_text(path),
        .database_path = memory_format("%s/store", path),
        .incoming_path = memory_format("%s/store/incoming", path),
        .lock_file = -1,
    };
}

static bool database_has(const struct store_folder *folder, const char *name)
{
    char *path = memory_format("%s/%s", folder->database_path, name);
    bool found = access(path, F_OK) == 0;
    free(path);
    return found;
}

bool store_folder_has_database(const struct store_folder *folder)
{
    return database_has(folder, "CURRENT") || database_has(folder, COMMIT_MARK_NAME);
}

static bool read_small_file(const char *parent, const char *name, struct buffer *out,
                            struct error *err)
{
    char *path = memory_format("%s/%s", parent, name);
    bool read = disk_read_file(path, SMALL_FILE_BYTES_MAX, out, err);
    free(path);
    return read;
}

static bool refuse_foreign(const struct store_folder *folder, struct error *err)
{
    error_set(err, ERROR_USAGE, "state_foreign", "\"%s\" is not a Tideline store",
              folder->database_path);
    return error_hint(err, "Give --state a folder of its own.");
}

static bool parse_label(struct store_folder *folder, const char *label, struct error *err)
{
    const char *line_end = strchr(label, '\n');
    if (!line_end || !slice_starts_with(slice_of(label), SLICE(LABEL_START)))
        return refuse_foreign(folder, err);
    const char *digits = label + strlen(LABEL_START);
    uint64_t version;
    if (!text_to_unsigned((struct slice){digits, (size_t)(line_end - digits)}, &version))
        return refuse_foreign(folder, err);
    if (version > FORMAT_VERSION) {
        error_set(err, ERROR_FATAL, "state_too_new", "the state in \"%s\" has a newer format",
                  folder->path);
        error_detail(err, "It has format %" PRIu64 ", and this Tideline reads up to format %d.",
                     version, FORMAT_VERSION);
        return error_hint(err, "Run the newer Tideline that wrote it. Nothing was changed.");
    }
    folder->version = version;
    free(folder->owner);
    folder->owner = memory_copy_text(line_end + 1);
    return true;
}

/* Sets `empty` unless the database's folder holds more than a draft of the label. */
static bool check_empty(const struct store_folder *folder, bool *empty, struct error *err)
{
    *empty = true;
    DIR *listing = opendir(folder->database_path);
    if (!listing)
        return errno == ENOENT || error_system(err, errno, "use the folder", folder->database_path);
    for (const struct dirent *file; *empty && (file = readdir(listing));)
        *empty = strcmp(file->d_name, ".") == 0 || strcmp(file->d_name, "..") == 0 ||
                 strcmp(file->d_name, LABEL_DRAFT_NAME) == 0;
    closedir(listing);
    return true;
}

/* Sets the folder's owner, which stays NULL if no store has been started there. */
static bool read_label(struct store_folder *folder, struct error *err)
{
    bool empty;
    if (!check_empty(folder, &empty, err))
        return false;
    if (empty)
        return true;
    if (!database_has(folder, LABEL_NAME))
        return refuse_foreign(folder, err);
    struct buffer label = {0};
    bool read = read_small_file(folder->database_path, LABEL_NAME, &label, err) &&
                parse_label(folder, buffer_text(&label), err);
    buffer_free(&label);
    return read;
}

static bool write_label(struct store_folder *folder, const char *owner, struct error *err)
{
    char *draft = memory_format("%s/" LABEL_DRAFT_NAME, folder->database_path);
    char *path = memory_format("%s/" LABEL_NAME, folder->database_path);
    char *label = memory_format(LABEL_START "%d\n%s", FORMAT_VERSION, owner);
    bool written = disk_make_folder(folder->database_path, err) &&
                   disk_write_file(draft, slice_of(label), err) &&
                   (rename(draft, path) == 0 || error_system(err, errno, "make", path)) &&
                   disk_sync_folder(folder->database_path, err);
    free(draft);
    free(path);
    free(label);
    free(folder->owner);
    folder->owner = memory_copy_text(owner);
    return written;
}

static bool refuse_locked(const struct store_folder *folder, struct error *err)
{
    char digits[24];
    ssize_t size = pread(folder->lock_file, digits, sizeof digits, 0);
    uint64_t holder;
    error_set(err, ERROR_FATAL, "state_locked", "another process is writing to \"%s\"",
              folder->path);
    if (size > 1 && text_to_unsigned((struct slice){digits, (size_t)size - 1}, &holder))
        error_detail(err, "Process %" PRIu64 " holds its lock.", holder);
    return error_hint(err, "Stop that process, or give this one a --state folder of its own.");
}

static bool take_lock(struct store_folder *folder, struct error *err)
{
    char *path = memory_format("%s/lock", folder->path);
    folder->lock_file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    bool locked = folder->lock_file >= 0 && flock(folder->lock_file, LOCK_EX | LOCK_NB) == 0;
    if (!locked && errno == EWOULDBLOCK)
        refuse_locked(folder, err);
    else if (!locked)
        error_system(err, errno, "lock", path);
    free(path);
    /* The id only improves a message, so failing to write it is no reason to stop. */
    if (locked && ftruncate(folder->lock_file, 0) == 0)
        dprintf(folder->lock_file, "%ld\n", (long)getpid());
    return locked;
}

static bool check_owner(const struct store_folder *folder, const char *owner, struct error *err)
{
    if (strcmp(folder->owner, owner) == 0)
        return true;
    error_set(err, ERROR_USAGE, "state_other_owner",
              "the state in \"%s\" belongs to another pipeline", folder->path);
    if (folder->owner[0])
        error_detail(err, "It was made with --name %s.", folder->owner);
    else
        error_detail(err, "It was made on files, without brokers.");
    return error_hint(err, "Run it as it was made, or give this pipeline its own --state folder.");
}

static bool clear_incoming(const struct store_folder *folder, struct error *err)
{
    disk_remove(folder->incoming_path);
    return mkdir(folder->incoming_path, 0777) == 0 ||
           error_system(err, errno, "make the folder", folder->incoming_path);
}

/* RocksDB does not survive a disk that fills while it writes its LOG, the first thing it does. */
static bool check_room(const struct store_folder *folder, struct error *err)
{
    char *path = memory_format("%s/room", folder->incoming_path);
    int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    int number = file < 0 ? errno : posix_fallocate(file, 0, OPENING_BYTES_MAX);
    if (file >= 0)
        close(file);
    unlink(path);
    free(path);
    return number == 0 || error_system(err, number, "write", folder->database_path);
}

bool store_folder_open(struct store_folder *folder, const char *path, const char *owner,
                       struct error *err)
{
    name_paths(folder, path);
    /* The first look keeps even the lock file out of a folder that we must not touch. Only the
     * second, under the lock, can be relied on. */
    if (!disk_make_folder(path, err) || !read_label(folder, err) || !take_lock(folder, err) ||
        !read_label(folder, err))
        return false;
    leftovers_clear(path);
    /* The label is raised first, so that an older release never opens what this one wrote. */
    return (!folder->owner || check_owner(folder, owner, err)) &&
           (folder->version == FORMAT_VERSION || write_label(folder, owner, err)) &&
           clear_incoming(folder, err) && check_room(folder, err);
}

bool store_folder_inspect(struct store_folder *folder, const char *path, struct error *err)
{
    name_paths(folder, path);
    if (!read_label(folder, err))
        return false;
    if (folder->owner && store_folder_has_database(folder))
        return true;
    error_set(err, ERROR_FATAL, "state_missing", "there is no state in \"%s\"", path);
    return error_hint(err, "Run the pipeline first, or name its folder with --state. To read a "
                           "group from Kafka, give -b and --name.");
}

void store_folder_close(struct store_folder *folder)
{
    if (folder->lock_file >= 0)
        close(folder->lock_file);
    free(folder->path);
    free(folder->database_path);
    free(folder->incoming_path);
    free(folder->owner);
}

struct manifest_file store_folder_find_manifest(const struct store_folder *folder)
{
    struct manifest_file manifest = {0};
    struct buffer current = {0};
    struct error ignored; /* Opening the database reports it better. */
    bool read = read_small_file(folder->database_path, "CURRENT", &current, &ignored);
    struct slice name = {current.data, current.size ? current.size - 1 : 0};
    if (read && slice_starts_with(name, SLICE(MANIFEST_START))) {
        char *path = memory_format("%s/%.*s", folder->database_path, SLICE_ARGS(name));
        struct stat status;
        uint64_t number;
        if (text_to_unsigned(slice_after(name, strlen(MANIFEST_START)), &number) &&
            stat(path, &status) == 0)
            manifest = (struct manifest_file){number, (uint64_t)status.st_size};
        free(path);
    }
    buffer_free(&current);
    return manifest;
}
