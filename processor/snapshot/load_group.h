/* load_group.h: says which of a source's files make one load, and whether that is complete. The
 * rules are in docs/snapshots.md. It looks for markers in the folders, and opens no file. */
#pragma once

#include "processor/snapshot/load_files.h"

struct listed_file {
    struct found_file found;
    bool fresh;       /* It is not known to have been loaded as it is. */
    uint64_t time_ns; /* Its stamp, if its name has none. */
    int32_t number;   /* Orders the parts of a load, before their names do. */
};

struct load_grouping {
    const struct source *source;
    uint32_t flow;
    bool expects_marker; /* The flow's last load had a _SUCCESS. */
    /* The files were loaded before. So their loads are complete, and parts without a stamp made
     * one load for each of their times, with all the parts that had come by then. */
    bool repeats;
    struct arena *arena;
    /* Gets each load that has a fresh file, in no particular order. It lives in the arena. */
    void (*visit)(void *context, const struct load_file *load);
    void *context;
};

/* Fails as load_name_stamp does, if that is for a fresh file. */
bool load_group(const struct load_grouping *grouping, const struct listed_file *files, size_t count,
                struct error *err);
