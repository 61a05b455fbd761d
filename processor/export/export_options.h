/* export_options.h: what an export is asked to do. */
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
