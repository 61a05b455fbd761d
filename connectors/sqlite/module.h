/* module.h: a sql_table as a virtual table: CREATE VIRTUAL TABLE name USING served. */
#pragma once

#include <sqlite3.h>

#include "connectors/sqlite/sql.h"

#define MODULE_NAME "served"

struct module_context {
    /* Which table a name in one of SQLite's schemas is. */
    const struct sql_table *(*find)(struct module_context *context, const char *schema,
                                    const char *name);
    struct error failure; /* A table's, once one has failed. */
};

int module_install(sqlite3 *database, struct module_context *context);
