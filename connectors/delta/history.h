/* history.h: walks a Delta table's versions, and gives for each its schema and the files to read.
 * Those are its commit's (commit.h), with two exceptions:
 *
 *   1. Where reading starts from the table's rows, that version adds all the table's files.
 *   2. A version whose schema changes the rows that stay (evolution.h) replaces all the files.
 *
 * The files depend only on the log and the origin, so a restart or a replay finds the same rows in
 * the same order. Failures are ERROR_TABLE, and the history is then only good to be freed. */
#pragma once

#include "connectors/delta/commit.h"

/* What was decided when the table was first read. The kinds' numbers are stored. */
struct delta_origin {
    enum {
        ORIGIN_FORMAT_1, /* Up to the version, it was read under format 1, without exception 2. */
        ORIGIN_CHANGES,  /* Up to the version, columns have the names that they have in it. */
        ORIGIN_ROWS,     /* Reading starts from the rows of the version. */
    } kind;
    int64_t version;
};

/* Zeroed but for the first two, it is before version 0. */
struct delta_history {
    const struct delta_log *log;
    struct delta_origin origin;
    struct delta_commit commit;
    bool replaces; /* Exception 2 holds for the commit. */
    struct delta_schema *schema;
    struct delta_schema *earlier; /* That of the files which the commit removes, if it differs. */
    struct delta_schema *names;   /* That of the origin's version, once it is needed. */
    bool guessed;                 /* The log no longer has the version before the next. */
    struct delta_head head;
};

/* Goes to just before a version. */
bool delta_history_seek(struct delta_history *history, int64_t version, struct error *err);

/* Reads that version, or the one after the last that was read. */
bool delta_history_read(struct delta_history *history, int64_t version, struct error *err);

void delta_history_free(struct delta_history *history);

/* For a table that is first read when `last` is its latest version. The origin is its changes if
 * its feed has all of them since version 0, with all their files. Otherwise it is its rows. */
bool delta_origin_choose(const struct delta_log *log, int64_t last, struct delta_origin *origin,
                         struct error *err);
