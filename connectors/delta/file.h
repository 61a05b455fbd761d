/* file.h: a data file as an add, remove or cdc action names it. Failures are ERROR_TABLE. */
#pragma once

#include "connectors/delta/action.h"

enum delta_file_kind {
    FILE_OF_CHANGES, /* A cdc file, for its inserts and postimages. */
    FILE_REMOVED,
    FILE_ADDED,
    FILE_OF_REMOVALS, /* The same file again, for its deletes and preimages. */
};

struct delta_file {
    enum delta_file_kind kind;
    const char *path; /* As delta_path_of gives it. */
    struct slice partition_values;
    struct slice vector; /* The descriptor of its deletion vector, or empty. */
    /* A version that both removes and adds a file changes only the rows in which their vectors
     * differ. Each of the two then has the other's vector here. */
    bool paired;
    struct slice other_vector;
};

struct delta_files {
    struct delta_file *items;
    size_t count, capacity;
};

/* `action` is the object under "add", "remove" or "cdc". The result lives in the arena. */
struct delta_file delta_file_of(struct arena *arena, const char *table_path,
                                enum delta_file_kind kind, struct slice action);

/* The path that a URI in the log stands for. An empty or a remote one is returned as it is. */
const char *delta_path_of(struct arena *arena, const char *folder, const char *uri);

/* Fails unless that path is of a file on this machine. `version` needs the file. */
bool delta_path_check(const char *path, const char *table_path, int64_t version, struct error *err);
