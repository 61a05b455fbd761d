/* history.h: walks one key's versions, oldest first, and the changes behind each.
 *
 * A version has every change from its start up to the next version's. So it has the delete that
 * closes it and any that follow, and the first version has those that precede it. In type 1 the row
 * is the only version. A key without a row has one version too, of its key columns alone. */
#pragma once

#include "processor/fold/truncate.h"
#include "processor/query/change_walk.h"
#include "processor/query/lookup.h"
#include "processor/query/scan.h"

struct history_version {
    const struct slice *cells; /* JSON text for each of the walk's columns. Empty is null. */
    bool has_row;
    struct stamp start, end;
    bool succeeded; /* The next version starts at its end. */
};

/* When a change came, among those of its key. Zeroed, it is not known. */
struct turn {
    uint64_t truncates; /* Those that had come, itself included. */
    uint64_t number;    /* From 1; 0 in a truncate. */
};

struct history_change {
    const char *op; /* "upsert", "delete" or "truncate" */
    struct stamp stamp;
    const char *source; /* The topic or the file, in the view's memory; NULL if it is not known. */
    bool from_file;
    int32_t partition; /* 0 in a file. */
    int64_t offset;    /* Or the line. */
    int64_t applied_ms;
    struct turn turn;
};

struct history_walk {
    const struct columns *columns; /* As scan_columns gives them. */

    const struct table_view *table;
    struct slice key;
    struct source_file *files;
    size_t file_count;
    struct truncates truncates;
    size_t last_truncate;

    struct scan *scan;
    struct scan_row next_row;
    struct change_walk changes;
    bool started, has_next_row;
    bool change_waits; /* `changes` is at one that has not been given. */
    struct arena arena;
};

/* The key's shard must be present. After a failure there is nothing to close. */
bool history_walk_open(struct history_walk *walk, struct view *view, const struct table_view *table,
                       const struct found_key *key, struct error *err);

/* Take all of a version's changes before the next version. Each result is valid until the next of
 * its kind. False at the end or on a failure, which closing reports. */
bool history_walk_next_version(struct history_walk *walk, struct history_version *version);
bool history_walk_next_change(struct history_walk *walk, struct history_change *change);

bool history_walk_close(struct history_walk *walk, struct error *err);

static inline bool turn_is_known(struct turn turn)
{
    return turn.truncates || turn.number;
}

/* False unless both are known. */
static inline bool turn_precedes(struct turn a, struct turn b)
{
    return turn_is_known(a) &&
           (a.truncates != b.truncates ? a.truncates < b.truncates : a.number < b.number);
}
