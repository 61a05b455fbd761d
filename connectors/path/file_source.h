/* file_source.h: records from a file, a folder of files, or standard input. See docs/files.md.
 *
 * A folder's files are read in name order, each to its present end; a file that grows or appears
 * later is read then. Subfolders are read at the place of their names. Hidden and unfinished
 * files, and locks, are passed over. Hive's name=value folders add columns: file_partition.h.
 *
 *   JSON     A line, an object or an array's element is a record's value, unless it is kcat's -J
 *            output, which gives the key, headers, time and payload.
 *   CSV      A row is a record, as schemas/csv/csv_record.h makes it.
 *   Avro     A datum is a record's value, with the header AVRO_SCHEMA_HEADER.
 *   Parquet  A row is a record's value, as a JSON object, with the header ROW_TYPES_HEADER.
 *
 * A folder with a _delta_log gives that table's changes instead: connectors/delta/source.h.
 *
 * Blank lines, a byte-order mark, CRLF, gzip and Zstandard make no difference.
 *
 * A file's *mark* says how much of it was read, with a hash of those bytes. The caller stores marks
 * with its state, and hands them back at the next start. Standard input has none, and nor has
 * a named pipe, which is read in the same way. */
#pragma once

#include "base/error.h"
#include "connectors/files/file_options.h"
#include "schemas/record/record.h"

struct file_source;

/* With `once`, the source ends where its files end now (standard input: at its end), and a last
 * line needs no terminator. Otherwise such a line waits. Fails with an ERROR_TABLE if there is no
 * such path. */
struct file_source *file_source_open(const char *path, struct file_options options,
                                     struct error *err);
void file_source_close(struct file_source *source);

bool file_source_is_standard_input(const char *path);

/* Hands back a stored mark. Call it for each, before the first poll. */
bool file_source_resume(struct file_source *source, struct slice name, struct slice mark,
                        struct error *err);

/* Gives the next records, all of one file and about 4 MiB at most, without waiting. They are valid
 * until the next poll, which goes on after the last one accepted. A record above RECORD_BYTES_MAX
 * is never held whole: it comes as a value of one byte more than that, for the decoder to refuse.
 * Fails with an ERROR_TABLE for a file that was rewritten, cut short or damaged, or that is of a
 * kind that we do not read; the records before that have been given by then. */
bool file_source_poll(struct file_source *source, struct record *records, size_t capacity,
                      size_t *count, struct error *err);

/* Moves the mark past the first `count` records of the last poll. */
void file_source_accept(struct file_source *source, size_t count);

/* Moves the marks up to the first record whose Kafka time is `time_ms` or later, or with
 * START_AT_END past all that the files now hold. Fails as a poll does, or at a record without a
 * time. A pipe has no past: its end is where it is, and a time in it is an error. */
bool file_source_start_at(struct file_source *source, int64_t time_ms, struct error *err);

/* Whether a poll has found that the source has ended, and all of it was accepted: with `once`, or
 * on standard input. */
bool file_source_ended(const struct file_source *source);

/* The bytes that were found and are not yet accepted. Of a Delta table they are not known: 0. */
int64_t file_source_backlog_bytes(const struct file_source *source);

/* Fails with "source_path_missing" while the path is gone. Polls go on, and find it when it is
 * back. */
bool file_source_check_path(const struct file_source *source, struct error *err);

/* The path of a file that has ended inside a record for over a second, or NULL. Only more of the
 * file can say whether that record is bad. The path lives as long as the source. */
const char *file_source_find_unfinished(const struct file_source *source);

/* Reports each mark that has moved since the last call. */
void file_source_save(struct file_source *source,
                      void (*save)(void *context, struct slice name, struct slice mark),
                      void *context);
