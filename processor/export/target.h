/* target.h: the folder that an export appends to, one Parquet file at a time.
 *
 * A file and the place after it become visible in one step: a hard link to the name that has the
 * next number. In a Delta table that is the commit, with the place in txn actions. Among plain
 * files it is the file itself, with the place in its footer. Of two exports only one can make the
 * link. */
#pragma once

#include "connectors/delta/schema.h"
#include "processor/export/place.h"
#include "schemas/row/columns.h"

/* In the order of --format. */
enum export_format {
    EXPORT_DELTA,
    EXPORT_PARQUET,
};

/* The code of the failure after which the target must be loaded again. */
#define ERROR_EXPORT_OVERTAKEN "export_overtaken"

struct target {
    const char *folder;
    enum export_format format;
    int64_t next; /* The number of the next version or file. */
    struct export_place place;
    struct columns columns;
    struct delta_head head;
    struct buffer last_name; /* Of a Delta table's last file, until its rivals have been removed. */

    /* The file that is being written. */
    struct parquet_writer *writer;
    struct typed_column *file_columns;
    size_t file_column_count;
    uint64_t random[2];
    const char *hidden_path;
    int file;
    int64_t row_count, size;
    struct buffer out;
    struct arena arena;
};

/* Creates nothing. Refuses a folder that holds anything but such an export. */
struct target *target_load(const char *folder, enum export_format format, struct error *err);

/* Removes a file that was not committed. */
void target_free(struct target *target);

/* Adds a row, beginning a file if need be. `columns` starts with the target's, and stays the same
 * within a file. */
bool target_add(struct target *target, const struct columns *columns, const struct slice *cells,
                struct error *err);

/* It does nothing unless a row was added. */
bool target_commit(struct target *target, const struct export_place *place, struct error *err);

/* What target_load.c and target.c share. */
#define TARGET_NUMBER_DIGITS 20
#define TARGET_DATA_PREFIX "tideline-"
#define TARGET_APPLICATION "tideline."
#define TARGET_PLACE_NOTE SLICE("tideline.export")

/* Visits the folder's names. One that is not there is empty. */
bool target_list(struct target *target, void (*visit)(void *context, const char *name),
                 void *context, struct error *err);

/* The number that follows `prefix` in a name, or -1. */
int64_t target_number_in(const char *name, const char *prefix);
