/* typing.h: an export's columns. One that has been written keeps its type for good. A new one gets
 * the table's type if that holds all its values, and else the first that does of boolean, 64-bit
 * integer, double and string. A record's faults are ERROR_RECORD. */
#pragma once

#include "schemas/json/json_read.h"
#include "schemas/row/columns.h"

struct profiled_column {
    struct slice name;
    struct type stored; /* As the table has it, in the form that it would be written. */
    unsigned misfits;   /* A bit for each candidate type. */
    bool has_value;
};

/* Zeroed, it has no columns. */
struct typing {
    struct columns columns; /* Those that were written, and after typing_settle the new ones. */
    struct columns stored;  /* The table's, as far as they are known. */
    struct columns seen;    /* The names of the new ones. */
    LIST(struct profiled_column) profiled;
    LIST(struct slice) cells;
    struct json_document document;
    struct buffer scratch;
};

/* Looks at one record. Fails if a column that has been written cannot hold its value. */
bool typing_profile(struct typing *typing, struct slice record, struct error *err);

/* Whether a new column has had a value. */
bool typing_has_new(const struct typing *typing);
void typing_forget_profile(struct typing *typing);

/* Adds the new columns, but for those with neither a type nor a value. */
void typing_settle(struct typing *typing);

/* One cell for each column, valid until the next call. NULL on a failure. */
const struct slice *typing_cells(struct typing *typing, struct slice record, struct error *err);

void typing_free(struct typing *typing);
