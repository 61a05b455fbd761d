/* export.h: appends a table's committed iud feed to a folder, exactly once. See docs/delta.md.
 *
 * A round reads its span twice: to choose the types of new columns and check every value, and then
 * to write. So it holds one row group, however long the span is. */
#pragma once

#include <stdatomic.h>

#include "connectors/broker.h"
#include "processor/export/target.h"

struct export_options {
    const char *table;
    const char *state_folder;
    struct broker *broker; /* NULL on files. */
    const char *name;      /* The group's. */
    const char *feed;      /* Its folder or topic; NULL to take the table's own word. */
    const char *folder;
    enum export_format format;
    bool follows, allows_gap;
    uint64_t batch_records_max; /* 0 sets no limit. */
    atomic_bool *interrupted;
};

bool export_run(const struct export_options *options, struct error *err);
