/* store_folder.h: the files around the database.
 *
 *   FOLDER/lock             the writer holds flock on it, and writes its process id there
 *   FOLDER/store/           RocksDB's files, and:
 *   FOLDER/store/TIDELINE   the label: "tideline store VERSION\n", and then the owner's name
 *   FOLDER/store/incoming/  sorted files that are still being written
 *
 * The label is a plain file, made before the database, so that a newer format or someone else's
 * database is known before RocksDB, which rewrites files as it opens, gets to see it. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct store_folder {
    char *path, *database_path, *incoming_path;
    char *owner;
    uint64_t version; /* The format in the label, as it was found; 0 without one. */
    int lock_file;    /* -1 if the lock is not held. */
};

/* Locks the folder, makes what it lacks, clears away temporary files, and checks for room. */
bool store_folder_open(struct store_folder *folder, const char *path, const char *owner,
                       struct error *err);

/* Checks that there is a store that this version can read, and changes nothing. */
bool store_folder_inspect(struct store_folder *folder, const char *path, struct error *err);

/* Call it after either of those, even one that failed. */
void store_folder_close(struct store_folder *folder);

/* Replaces the content of `mark` with text that changes whenever the database's set of live files
 * does: the name and size of its manifest. */
void store_folder_mark(const struct store_folder *folder, struct buffer *mark);
