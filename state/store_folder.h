/* store_folder.h: the files around the database.
 *
 *   FOLDER/lock             the writer holds flock on it, and writes its process id there
 *   FOLDER/store/           RocksDB's files, and:
 *   FOLDER/store/TIDELINE   the label: "tideline store VERSION\n", and then the owner's name
 *   FOLDER/store/COMMITTED  how much the database must hold: commit_mark.h
 *   FOLDER/store/incoming/  sorted files that are still being written
 *
 * The label is a plain file, made before the database, so that a newer format or someone else's
 * database is known before RocksDB, which rewrites files as it opens, gets to see it. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#define COMMIT_MARK_NAME "COMMITTED"

struct store_folder {
    char *path, *database_path, *incoming_path;
    char *owner;
    uint64_t version; /* The format in the label, as it was found; 0 without one. */
    int lock_file;    /* -1 if the lock is not held. */
};

/* Locks the folder, makes what it lacks, clears away leftovers, and checks for room. */
bool store_folder_open(struct store_folder *folder, const char *path, const char *owner,
                       struct error *err);

/* Checks that there is a store that this version can read, and changes nothing. */
bool store_folder_inspect(struct store_folder *folder, const char *path, struct error *err);

/* Whether a database was ever made there, even if it is damaged now. */
bool store_folder_has_database(const struct store_folder *folder);

/* Call it after either of those, even one that failed. */
void store_folder_close(struct store_folder *folder);

/* The database's manifest. It changes whenever the set of live files does. */
struct manifest_file {
    uint64_t number, size;
};

/* Both are 0 if CURRENT names no manifest that is there. */
struct manifest_file store_folder_find_manifest(const struct store_folder *folder);

static inline bool manifest_file_equal(struct manifest_file a, struct manifest_file b)
{
    return a.number == b.number && a.size == b.size;
}
