/* purge.c: takes what was removed out of the store's files. */
#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/disk.h"
#include "base/fault.h"
#include "state/catalog.h"
#include "state/keyspace.h"
#include "state/store.h"

#define RELEASE_PATIENCE_MS 5000
#define RELEASE_PAUSE_MS 10

/* BottommostLevelCompaction::kForceOptimized */
#define FORCE_BOTTOM_LEVEL_ONCE 3

struct purge {
    struct store *store;
    struct slice start, end; /* Whole keys. The end is outside. */
    struct map suspects;     /* From a file's name to its path, while it may hold an old value. */
    struct arena arena;
};

/* Suspects each file with this ending that is not empty. */
static bool suspect_files(struct purge *purge, const char *ending, struct error *err)
{
    const char *folder = purge->store->folder.database_path;
    DIR *listing = opendir(folder);
    if (!listing)
        return error_system(err, errno, "use the folder", folder);
    for (const struct dirent *file; (file = readdir(listing));) {
        const char *dot = strrchr(file->d_name, '.');
        char *path = arena_format(&purge->arena, "%s/%s", folder, file->d_name);
        struct stat status;
        if (dot && strcmp(dot, ending) == 0 && stat(path, &status) == 0 && status.st_size > 0)
            map_place(&purge->suspects, slice_of(file->d_name))->value = path;
    }
    closedir(listing);
    return true;
}

static bool empty_log(struct purge *purge, struct error *err)
{
    struct store *store = purge->store;
    pthread_mutex_lock(&store->lock);
    bool emptied = suspect_files(purge, ".log", err);
    if (emptied &&
        (store->failure.class != ERROR_NONE || !database_flush(store, &store->failure))) {
        *err = store->failure;
        emptied = false;
    }
    pthread_mutex_unlock(&store->lock);
    return emptied;
}

static bool overlaps(const struct purge *purge, const rocksdb_livefiles_t *files, int index)
{
    struct slice first, last;
    first.data = rocksdb_livefiles_smallestkey(files, index, &first.size);
    last.data = rocksdb_livefiles_largestkey(files, index, &last.size);
    return slice_compare(first, purge->end) < 0 && slice_compare(last, purge->start) >= 0;
}

static struct slice name_of(const rocksdb_livefiles_t *files, int index)
{
    const char *name = rocksdb_livefiles_name(files, index);
    return slice_of(name + (name[0] == '/'));
}

/* Each file of level 0 is a sorted run, and so is each other level. Within one, a key is once. */
static bool spans_runs(const struct purge *purge, const rocksdb_livefiles_t *files)
{
    int first_level = -1;
    for (int i = 0; i < rocksdb_livefiles_count(files); i++) {
        int level = rocksdb_livefiles_level(files, i);
        if (!overlaps(purge, files, i))
            continue;
        if (first_level == 0 || (first_level > 0 && level != first_level))
            return true;
        first_level = level;
    }
    return false;
}

/* RocksDB reports no failure here. Files that are still live afterwards show one. */
static void compact(const struct purge *purge)
{
    rocksdb_compactoptions_t *options = rocksdb_compactoptions_create();
    rocksdb_compactoptions_set_bottommost_level_compaction(options, FORCE_BOTTOM_LEVEL_ONCE);
    rocksdb_compact_range_opt(purge->store->database, options, purge->start.data, purge->start.size,
                              purge->end.data, purge->end.size);
    rocksdb_compactoptions_destroy(options);
}

static bool refuse_uncompacted(const struct purge *purge, struct error *err)
{
    error_set(err, ERROR_FATAL, "store_failed", "cannot rewrite the files of the store in \"%s\"",
              purge->store->folder.database_path);
    return error_hint(err, "Check that the disk has room for a second copy of the store, and run "
                           "again.");
}

/* Leaves only suspects that the store no longer uses. */
static bool rewrite(struct purge *purge, struct error *err)
{
    rocksdb_t *database = purge->store->database;
    const rocksdb_livefiles_t *files = rocksdb_livefiles(database);
    bool needed = spans_runs(purge, files);
    bool rewritten = suspect_files(purge, ".sst", err);
    if (rewritten && needed) {
        compact(purge);
        rocksdb_livefiles_destroy(files);
        files = rocksdb_livefiles(database);
    }
    for (int i = 0; rewritten && i < rocksdb_livefiles_count(files); i++) {
        struct map_item *suspect = map_place(&purge->suspects, name_of(files, i));
        if (needed && suspect->value && overlaps(purge, files, i))
            rewritten = refuse_uncompacted(purge, err);
        suspect->value = NULL;
    }
    rocksdb_livefiles_destroy(files);
    return rewritten;
}

/* RocksDB removes a file in the background, and only once no iterator holds it. */
static bool await_removal(struct purge *purge, struct error *err)
{
    int64_t deadline_ms = clock_steady_ms() + RELEASE_PATIENCE_MS;
    size_t cursor = 0;
    for (const struct map_item *suspect; (suspect = map_next(&purge->suspects, &cursor));) {
        for (struct stat status; suspect->value && stat(suspect->value, &status) == 0;) {
            if (clock_steady_ms() > deadline_ms)
                return error_set(err, ERROR_RETRY, "state_busy", "\"%s\" is still being read",
                                 (const char *)suspect->value);
            clock_sleep_ms(RELEASE_PAUSE_MS);
        }
    }
    return true;
}

static bool purge_range(struct store *store, struct slice start, struct slice end,
                        struct error *err)
{
    struct purge purge = {.store = store, .start = start, .end = end};
    bool purged = empty_log(&purge, err) && rewrite(&purge, err) && await_removal(&purge, err) &&
                  disk_sync_folder(store->folder.database_path, err);
    map_free(&purge.suspects);
    arena_free(&purge.arena);
    return purged;
}

bool store_purge(struct store *store, uint32_t space, enum family family, struct slice prefix,
                 struct error *err)
{
    struct buffer start = {0}, end = {0};
    keyspace_key_after(&end, keyspace_key(&start, space, family, prefix));
    bool purged = purge_range(store, buffer_slice(&start), buffer_slice(&end), err);
    buffer_free(&start);
    buffer_free(&end);
    return purged;
}

bool store_drop_table(struct store *store, const char *table, struct error *err)
{
    uint32_t first_space, last_space;
    if (!catalog_drop(store, table, &first_space, &last_space, err))
        return false;
    if (first_space > last_space)
        return true;
    fault_point("table_dropped");
    struct buffer start = {0}, end = {0};
    bool freed = purge_range(store, keyspace_key(&start, first_space, 0, NO_SLICE),
                             keyspace_key(&end, last_space + 1, 0, NO_SLICE), err);
    buffer_free(&start);
    buffer_free(&end);
    /* A file that is still being read goes when its reader ends. */
    return freed || err->class == ERROR_RETRY;
}
