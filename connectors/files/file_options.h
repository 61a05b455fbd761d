/* file_options.h: how the files at a path are to be read. */
#pragma once

#include "schemas/csv/csv.h"
#include "schemas/decode/decoder.h"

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
    /* If not NULL: asked before a Delta version that renames a column. It may stop the reading. */
    bool (*check_rename)(const void *context, const char *from, const char *to, struct error *err);
    const void *rename_context;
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

/* As a time to start at: past all that the files now hold. */
#define START_AT_END INT64_MAX
