/* source.h: a Delta table's changes, as the records of a file source. Each call is that of
 * file_source.h, which hands a folder with a _delta_log on to here. See docs/delta.md.
 *
 * The table counts as one file, named _delta_log, whose size is its number of versions. A record's
 * offset is its version times DELTA_VERSION_STRIDE, plus its row's number in the version, from 1,
 * where a cdc file's rows count once for each of its two readings. The mark is a file's, with these
 * meanings:
 *
 *   place.offset, place.bytes   the last offset taken, or with the number 0 the next version's
 *   file_bytes, stamp.size      the versions that were begun
 *   stamp.modified_ns           the time of the last of those, in milliseconds
 *   head, tail                  hashes of the table's id, and of the last commit that was begun
 *   chain, stamp.inode          the origin (history.h): its version plus 1, and its kind */
#pragma once

#include "connectors/files/file_options.h"

#define DELTA_VERSION_STRIDE INT64_C(10000000000)

struct delta_source;

struct delta_source *delta_source_open(const char *path, struct file_options options,
                                       struct error *err);
void delta_source_close(struct delta_source *source);

/* `name` may be that of a plain file, which fails the polls. */
bool delta_source_resume(struct delta_source *source, struct slice name, struct slice mark,
                         struct error *err);
bool delta_source_poll(struct delta_source *source, struct record *records, size_t capacity,
                       size_t *count, struct error *err);
void delta_source_accept(struct delta_source *source, size_t count);
bool delta_source_start_at(struct delta_source *source, int64_t time_ms, struct error *err);
bool delta_source_ended(const struct delta_source *source);
void delta_source_save(struct delta_source *source,
                       void (*save)(void *context, struct slice name, struct slice mark),
                       void *context);

/* The error for a table that is not the one that was read. `cause` is a sentence. Returns false. */
bool delta_replaced(const char *path, const char *cause, struct error *err);
