/* archived.h: the versions that a table's prunes have put into archives, oldest file first.
 *
 * A file is looked for where it was written, and then in STATE/archives/TABLE/. One that is
 * missing, or is not what the prune wrote, fails with "archive_damaged" and its name. The versions
 * of a key that has been erased since are left out. */
#pragma once

#include "processor/fold/horizon.h"
#include "processor/query/view.h"
#include "schemas/row/columns.h"

/* __START_AT and __END_AT end each row. */
#define STAMP_COLUMNS 2

/* Takes a row into an archive's checksum, which starts at 0. */
uint64_t archived_add_row(uint64_t sum, const struct slice *cells, size_t count);

struct archives {
    const struct table_view *table;
    struct horizons horizons;
    uint64_t row_count;
    struct map erased; /* By key: the struct slice of its summary. */
    struct arena arena;
};

/* The table must be whole. Free them even if this fails. */
bool archives_load(struct archives *archives, const struct view *view,
                   const struct table_view *table, struct error *err);
void archives_free(struct archives *archives);

/* Checks that each file is there, and as far as its footer shows is the right one. */
bool archives_check(const struct archives *archives, struct error *err);

/* Zeroed but for the first two, it is before the first row. */
struct archive_walk {
    const struct archives *archives;
    const struct columns *columns; /* As scan_columns gives them. */

    /* The current row, valid until the walk moves. */
    struct slice *cells; /* NULL at the end. */
    struct buffer key;
    size_t file;
    uint64_t row;

    struct parquet_reader *reader;
    uint64_t sum;
    size_t *places, *keys;
    struct buffer stamp;
    struct arena arena;
};

bool archive_walk_next(struct archive_walk *walk, struct error *err);

/* Frees what it holds, and puts it before the first row. */
void archive_walk_reset(struct archive_walk *walk);
