/* lake.h: a view's tables as SQL finds them, in the schemas lake, lake_history, lake_versions
 * and lake_meta.
 *
 * In a group's view, a table is brought up to date when it is first named. */
#pragma once

#include "connectors/sqlite/sql.h"
#include "processor/query/view.h"

struct lake_rows;

enum lake_schema {
    LAKE_CURRENT,
    LAKE_HISTORY,
    LAKE_VERSIONS,
    LAKE_META,
};

struct lake {
    struct sql_catalog catalog;
    struct view *view;
    const char *as_of;
    bool *followed; /* By table. */
    LIST(struct lake_rows *) opened;
    struct arena arena;
};

/* With a stamp as lookup.h takes it, which it borrows, type 2 tables are as they were then. Close
 * the statements before it, and the view after. */
struct lake *lake_open(struct view *view, const char *as_of);
void lake_close(struct lake *lake);

/* For the files behind this header. */

/* Appends a time as a cell. */
void lake_write_time(struct buffer *out, int64_t time_ms);

/* lake_rows.c: a table's current rows, its superseded versions, or both. */
const struct sql_table *lake_rows_open(struct lake *lake, const struct table_view *table,
                                       enum lake_schema schema, struct error *err);
void lake_rows_free(struct lake_rows *rows);

/* lake_meta.c: whether there is such a table; and the table, once all others are up to date. */
bool lake_meta_check_name(const char *name, struct error *err);
const struct sql_table *lake_meta_open(struct lake *lake, const char *name, struct error *err);
