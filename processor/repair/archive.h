/* archive.h: the versions that a prune removes, as one Parquet file: DIR/TABLE/prune-TIME.parquet.
 *
 * It has the table's columns, then __START_AT and __END_AT, and a row for each version. It is
 * written without a name, so that a kill leaves no rows behind, and read back. Only if the rows'
 * count and checksum match does the prune begin, and the file get its name. On a file system that
 * has no nameless files, it has a hidden name until then. */
#pragma once

#include "processor/repair/session.h"

struct archive {
    const char *folder, *hidden_path, *path;
    const char *nameless_path; /* Leads to `file` while that has no name; or NULL. */
    int file;
    uint64_t count, sum;
};

/* `time_ms` is when the prune began. */
struct archive archive_named(struct arena *arena, const char *root, const char *table,
                             int64_t time_ms);

/* Writes the versions that end at or before `floor`, and checks them. With none, there is no file.
 */
bool archive_write(struct archive *archive, struct table_handle *handle, struct slice floor,
                   struct error *err);
bool archive_publish(const struct archive *archive, struct error *err);

/* Fails with "archive_damaged" unless the file has the archive's count and checksum. */
bool archive_check(const struct archive *archive, const char *path, struct error *err);
