/* check.h: holds a stored table to its invariants. */
#pragma once

#include "processor/repair/publisher.h"
#include "processor/repair/session.h"

/* `key` is empty for a fault of a whole shard. */
typedef void check_report(void *context, const struct definition *definition, struct slice key,
                          const char *fault);

/* Reports each fault. It fails if the table cannot be read at all. */
bool check_table(struct table_handle *handle, check_report *report, void *context,
                 struct error *err);
