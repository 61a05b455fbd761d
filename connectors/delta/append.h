/* append.h: the text of a commit that adds one file to a Delta table. Whoever first gives such a
 * text the name of the next version has committed it. */
#pragma once

#include "connectors/delta/schema.h"

/* Refuses a table that has rules which we would not keep in appending. An ERROR_TABLE. */
bool delta_append_check(const struct delta_head *head, const struct delta_schema *schema,
                        const char *path, struct error *err);

struct delta_append {
    const struct delta_head *head;      /* Empty for a new table. */
    const struct typed_column *columns; /* Those that it adds to the schema. */
    size_t column_count;
    const char *file_name; /* It needs no escaping. */
    int64_t size, row_count, time_ms;
    uint64_t random[2]; /* For the id of a new table. */
};

void delta_append_write(struct buffer *out, const struct delta_append *append);

/* Adds a txn action, which outlives log cleanup: a number that an application keeps there. */
void delta_append_write_number(struct buffer *out, const char *application, int64_t number,
                               int64_t time_ms);
