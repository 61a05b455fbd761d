/* change.h: one change to one key, bound to its table but not yet ranked among the key's others. */
#pragma once

#include "schemas/position.h"
#include "schemas/stamp.h"

/* Where a change was read. */
struct origin {
    uint32_t flow;
    int32_t partition; /* Or a file's number. */
    int64_t offset;    /* Or a line. */
};

enum change_kind {
    CHANGE_UPSERT,
    CHANGE_DELETE,
    CHANGE_TRUNCATE, /* Has no key. */
};

struct change {
    enum change_kind kind;
    struct slice key; /* The canonical forms of the key's values, in turn. */
    struct slice row; /* Of an upsert. Unchanged cells are null, and inherited or awaited. */
    struct stamp stamp;
    struct position position;
    int64_t time_ns; /* The commit time, or a tombstone's Kafka time. */
    struct origin origin;
    struct slice old_key; /* Of a key change's insert that has unchanged cells; else empty. */

    bool enveloped; /* Its format has log positions, though this change may lack one. */
    bool by_log;    /* It has no sequence value of its own: its stamp is `time_ns`. */
    bool snapshot;  /* A row of a snapshot that is not incremental. */
    bool tombstone;
    bool partial; /* The row has unchanged cells. */
    bool departs; /* The delete of a key change. */
    bool leads;   /* It precedes the other changes at its position. */
};
