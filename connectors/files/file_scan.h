/* file_scan.h: finds the files that a source's path stands for, without opening any. */
#pragma once

#include "base/error.h"
#include "connectors/files/file_mark.h"

struct found_file {
    const char *path;
    /* Its identity, however the source's path is spelled: its path below the folder, or for a
     * single file the last part of its real path. */
    const char *name;
    struct file_stamp stamp;
    const char *partition; /* If not NULL, its folders give the columns, and not those of `name`. */
};

/* Changes with the file's path or stamp. A sum of them does not depend on their order. */
uint64_t found_file_digest(const struct found_file *file);

/* Visits each regular file, in no particular order, and lends it for that call. Links are followed,
 * but not in a circle. What is not there, `path` included, is no failure. */
bool file_scan(const char *path, void (*visit)(void *context, const struct found_file *file),
               void *context, struct error *err);

/* The order of reading: by bytes, with a subfolder's files at the place of its name. In
 * each folder, DMS's full load comes first. */
int file_scan_compare_names(const char *a, const char *b);

/* As error_system, but an ERROR_TABLE: one source's trouble leaves the other tables running. */
bool file_scan_error(struct error *err, int number, const char *action, const char *path);

#define DELTA_LOG "_delta_log"

bool delta_is_table(const char *path);
