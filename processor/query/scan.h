/* scan.h: a table's rows, by key and then by __START_AT, merged from its shards as they are read.
 *
 * Its memory grows with the number of shards, and not with the table or with one key's history. */
#pragma once

#include "processor/query/view.h"
#include "schemas/change/stamp.h"
#include "schemas/row/columns.h"

/* Zeroed, it passes every row. The scan borrows the slices. */
struct scan_filter {
    bool current;       /* Only open versions. */
    bool closed;        /* Only the others. */
    struct slice as_of; /* Only the versions in force at this stamp (lookup.h). Type 2 only. */
    struct slice key;   /* Only this canonical key. */
    bool partial;       /* Only the shards that are present, which need not be all. */
};

/* Valid until the scan moves. */
struct scan_row {
    const struct slice *cells; /* JSON text for each of scan_columns. Empty is null. */
    struct stamp start, end;   /* None in type 1. */
    struct slice key;
    int64_t applied_ms; /* In type 1, or with `current`: when its last change was applied. */
};

struct scan;

/* Fails as view_check_whole does. Close it before the view. */
struct scan *scan_open(const struct view *view, const struct table_view *table,
                       const struct scan_filter *filter, struct error *err);

/* The columns that any shard has, and then in type 2 __START_AT and __END_AT. */
const struct columns *scan_columns(const struct scan *scan);

/* Starts again, with the keys from `from` and below `until`, which it borrows. */
void scan_seek(struct scan *scan, struct slice from, struct slice until);

/* False at the end or on a failure, which scan_check and scan_close report. */
bool scan_next(struct scan *scan, struct scan_row *row);

/* As scan_next, but without `cells`: scan_cell gives those of the stored columns that are needed.
 */
bool scan_step(struct scan *scan, struct scan_row *row);
struct slice scan_cell(struct scan *scan, size_t column);

bool scan_check(struct scan *scan, struct error *err);
bool scan_close(struct scan *scan, struct error *err);
