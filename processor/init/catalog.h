/* catalog.h: a catalog's tables, with each parameter resolved. docs/catalog.md is the format. */
#pragma once

#include "base/arena.h"
#include "schemas/json/document.h"

enum parameter {
    PARAMETER_KEYS,
    PARAMETER_SEQUENCE_BY,
    PARAMETER_SCD_TYPE,
    PARAMETER_OPERATION_COLUMN,
    PARAMETER_DELETE_VALUE,
    PARAMETER_TRACK_HISTORY,
    PARAMETER_IGNORE_NULL_UPDATES,

    /* From here on, they are the table's properties of the same names. */
    PARAMETER_DELETES,
    PARAMETER_ON_ERROR,
    PARAMETER_NEW_COLUMNS,
    PARAMETER_SURROGATE_KEY,
    PARAMETER_COUNT,
};

#define PARAMETER_FIRST_PROPERTY PARAMETER_DELETES

extern const char *const parameter_names[PARAMETER_COUNT];

struct catalog_value {
    const char *text;
    bool quoted; /* It was a string, and no number or boolean. */
};

struct catalog_setting {
    struct catalog_value *values;
    size_t count;       /* 0 if it is not given. */
    const char *origin; /* Where it was found, for a comment. */
};

struct catalog_column {
    const char *name, *type; /* The type may be NULL. If not, it cannot reach beyond its column. */
};

struct catalog_option {
    const char *name, *value; /* The name is one word. */
};

struct catalog_table {
    const char *name;
    struct catalog_option *options; /* Of its source. */
    size_t option_count;
    struct catalog_column *columns;
    size_t column_count;
    struct catalog_setting settings[PARAMETER_COUNT];
};

/* Gives at least one table, in `arena`. Fails with an ERROR_USAGE that names the file and table. */
bool catalog_read(const char *path, struct arena *arena, struct catalog_table **tables,
                  size_t *count, struct error *err);

/* The value of one of the source's options, or NULL. */
const char *catalog_option(const struct catalog_table *table, const char *name);
