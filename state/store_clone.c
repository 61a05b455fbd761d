/* store_clone.c: copies a store's files, beside its writer or not.
 *
 * While the manifest stands still, sorted files are linked and the others are opened and measured.
 * That is quick, and whatever the writer does next, those bytes are one moment's store. The slow
 * part, copying, comes afterwards. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/disk.h"
#include "state/database.h"
#include "state/store.h"

#define PATIENCE_MS 20000
#define INSPECTING_BYTES (8 * MIB)

struct original {
    const char *path, *copy_path;
    int file;
    off_t size;
};

struct clone {
    struct store_folder from;
    const char *to_path; /* The new database's folder. */
    LIST(struct original) uncopied;
    struct arena arena;
};

static int is_sorted_file(const struct dirent *file)
{
    return fnmatch("*.sst", file->d_name, 0) == 0;
}

static int is_needed(const struct dirent *file)
{
    static const char *const patterns[] = {"*.sst", "*.log", "MANIFEST-*", "CURRENT", "TIDELINE"};
    for (size_t i = 0; i < ARRAY_COUNT(patterns); i++)
        if (fnmatch(patterns[i], file->d_name, 0) == 0)
            return true;
    return false;
}

/* A file that has gone was not live, unless the manifest has moved. */
static bool hold(struct clone *clone, const struct dirent *file, struct error *err)
{
    struct original original = {
        .path = arena_format(&clone->arena, "%s/%s", clone->from.database_path, file->d_name),
        .copy_path = arena_format(&clone->arena, "%s/%s", clone->to_path, file->d_name),
    };
    if (is_sorted_file(file) && link(original.path, original.copy_path) == 0)
        return true;
    original.file = open(original.path, O_RDONLY | O_CLOEXEC);
    if (original.file < 0)
        return errno == ENOENT || error_system(err, errno, "open", original.path);
    original.size = lseek(original.file, 0, SEEK_END);
    LIST_PUSH(clone->uncopied, original);
    return original.size >= 0 || error_system(err, errno, "read", original.path);
}

/* Lists before it measures, so that a log is whole if a later one is there. */
static bool hold_all(struct clone *clone, struct error *err)
{
    struct dirent **files;
    int count = scandir(clone->from.database_path, &files, is_needed, NULL);
    if (count < 0)
        return error_system(err, errno, "use the folder", clone->from.database_path);
    bool held = true;
    for (int i = 0; i < count; i++) {
        held = held && hold(clone, files[i], err);
        free(files[i]);
    }
    free(files);
    return held;
}

static void let_go(struct clone *clone)
{
    for (size_t i = 0; i < clone->uncopied.count; i++)
        close(clone->uncopied.items[i].file);
    clone->uncopied.count = 0;
}

static bool hold_one_moment(struct clone *clone, struct error *err)
{
    int64_t deadline_ms = clock_steady_ms() + PATIENCE_MS;
    bool held, settled;
    do {
        let_go(clone);
        disk_remove(clone->to_path);
        held = disk_make_folder(clone->to_path, err);
        struct manifest_file before = store_folder_find_manifest(&clone->from);
        held = held && hold_all(clone, err);
        settled = manifest_file_equal(before, store_folder_find_manifest(&clone->from));
    } while (held && !settled && clock_steady_ms() < deadline_ms);
    if (!held || settled)
        return held;
    error_set(err, ERROR_FATAL, "state_busy", "the state in \"%s\" changes too fast to be copied",
              clone->from.path);
    return error_hint(err, "Try again when the writer has caught up.");
}

static bool copy(const struct original *original, struct error *err)
{
    int file = open(original->copy_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file < 0)
        return error_system(err, errno, "make", original->copy_path);
    off_t at = 0;
    ssize_t sent;
    do
        sent = sendfile(file, original->file, &at, (size_t)(original->size - at));
    while (sent > 0 || (sent < 0 && errno == EINTR));
    bool copied =
        (sent == 0 && fsync(file) == 0) || error_system(err, errno, "write", original->copy_path);
    close(file);
    return copied;
}

static bool is_live(const rocksdb_livefiles_t *live, const char *name)
{
    for (int i = 0; i < rocksdb_livefiles_count(live); i++)
        if (strcmp(basename(rocksdb_livefiles_name(live, i)), name) == 0)
            return true;
    return false;
}

/* The writer may have been in the middle of some sorted files, and done with others. */
static bool remove_unused(struct clone *clone, const char *folder, struct error *err)
{
    struct store *store = store_open_reader(folder, INSPECTING_BYTES, err);
    if (!store)
        return false;
    const rocksdb_livefiles_t *live = rocksdb_livefiles(store->database);
    struct dirent **files = NULL;
    int count = scandir(clone->to_path, &files, is_sorted_file, NULL);
    bool removed = count >= 0 || error_system(err, errno, "use the folder", clone->to_path);
    for (int i = 0; i < count; i++) {
        const char *path = arena_format(&clone->arena, "%s/%s", clone->to_path, files[i]->d_name);
        if (!is_live(live, files[i]->d_name) && unlink(path) != 0)
            removed = error_system(err, errno, "remove", path);
        free(files[i]);
    }
    free(files);
    rocksdb_livefiles_destroy(live);
    store_close(store);
    return removed;
}

bool store_clone(const char *from_folder, const char *to_folder, struct error *err)
{
    /* The copy has no commit mark, so it would hide what the original has lost. */
    struct store *original = store_open_reader(from_folder, INSPECTING_BYTES, err);
    if (!original)
        return false;
    store_close(original);

    struct clone clone = {0};
    clone.to_path = arena_format(&clone.arena, "%s/store", to_folder);
    bool cloned =
        store_folder_inspect(&clone.from, from_folder, err) && hold_one_moment(&clone, err);
    for (size_t i = 0; cloned && i < clone.uncopied.count; i++)
        cloned = copy(&clone.uncopied.items[i], err);
    let_go(&clone);
    cloned =
        cloned && remove_unused(&clone, to_folder, err) && disk_sync_folder(clone.to_path, err);
    store_folder_close(&clone.from);
    free(clone.uncopied.items);
    arena_free(&clone.arena);
    return cloned;
}
