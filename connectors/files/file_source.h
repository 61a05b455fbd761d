/* file_source.h: records from a file, a folder of files, or standard input. See docs/files.md.
 *
 * A folder's files are read in name order, each to its present end; a file that grows or appears
 * later is read then. Subfolders are read at the place of their names. Hidden and unfinished
 * files, and locks, are passed over. Hive's name=value folders add columns: file_partition.h.
 *
 *   JSON     A line, an object or an array's element is a record's value, unless it is kcat's -J
 *            output, which gives the key, headers, time and payload.
 *   CSV      A row is a record, as schemas/codec/csv_record.h makes it.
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
#include "schemas/codec/csv.h"
#include "schemas/decode/decoder.h"
#include "schemas/record.h"

struct file_source;
struct found_file;

struct file_options {
    bool once;
    enum encoding encoding; /* ENCODING_AUTO tells each file's kind from the file. */
    char separator;         /* Of CSV; 0 to tell it from the file. */
    /* If not NULL: given each file that is found, it returns how much of its size counts. A record
     * that begins there is read whole, as is converted text, Parquet, or an archive that does not
     * end there. A file of which nothing counts is not opened. */
    int64_t (*limit)(void *context, const char *name, int64_t size);
    void *limit_context;
    /* Where a Delta table starts while it has no mark. Above 0, any other source is refused. */
    int64_t start_version;
    bool starts_at_version; /* Otherwise a Delta table may start from its rows. */
    struct slice live_mark; /* In a rebuild: a Delta table's mark, which says how it was started. */
    /* If not NULL, with `once`: just these of the path's files are read, numbered from 0. */
    const struct found_file *files;
    size_t file_count;

    const char *charset; /* Of text without a byte-order mark, as iconv names it; NULL for UTF-8. */
    enum csv_escape escape;
    bool headerless; /* CSV has no header, and its columns are the declared ones, in their order. */
    bool numbers_columns; /* They are column1, column2 and so on instead. */
    bool
        checks_header; /* A header that has no key and no declared column may be a row of values. */
    const struct typed_column *declared;
    const char *const *keys;
    size_t declared_count, key_count;
};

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
#define START_AT_END INT64_MAX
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

struct file_mark_info {
    int32_t number; /* The `partition` of its records. */
    int64_t bytes, lines;
};

/* For `status` and `history`. False if the mark is damaged. */
bool file_mark_read(struct slice mark, struct file_mark_info *info);
