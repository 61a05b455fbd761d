/* resnapshots.h: finds the live keys that a producer's full snapshot lacks, as when a connector has
 * lost its offsets and so never sent some deletes.
 *
 * A snapshot's rows are spread over the partitions, and its first and last rows are marked in one
 * partition each. So the shards tell each other, through their inboxes:
 *
 *   1. The shard that reads the last row tells all shards that the snapshot has ended.
 *   2. Each shard that reads the flow catches up with its partition, and then reports that to all,
 *      with the first row if it has seen it. The report follows all the rows that it forwarded.
 *   3. A shard that has every report sweeps its keys, and counts those that the snapshot lacks.
 *   4. If there are any, it stops until it is told to keep or to close them. Closing is a second
 *      sweep, which deletes them.
 *
 * MongoDB's connector marks no first row, and often no last. There the stream stands in for the
 * marks, so several shards can each report an end. All of those have the same beginning.
 *
 * A snapshot is known by its source table and the time of its last row. Steps 1, 2 and the count
 * are committed with the shard's other state; a sweep that is cut short starts again. */
#pragma once

#include "base/error.h"
#include "processor/fold/truncate.h"
#include "processor/language/pipeline.h"

struct shard;

/* What a snapshot's first or last row says of it. Zeroed, there is none. */
struct snapshot_bound {
    int64_t time_ms;
    uint64_t position_hash; /* 0 without a position. */
};

/* A snapshot that has ended, and that this shard has not yet settled. */
struct resnapshot {
    struct snapshot_bound first, last;
    struct buffer place; /* Where it stands in the log, as a packed truncate. */
    bool ends_with_row;  /* Else a message of its own ends it, and one must have begun it. */
    uint64_t reports;
    uint64_t missing; /* How many live keys it lacks here, once they have been counted. */
};

/* The snapshots of one source table in one flow. */
struct snapshot_source {
    uint32_t flow;
    uint64_t table; /* The hash of its name. */
    int64_t
        earliest_ms; /* None of its changes here is older. It spares a first snapshot the sweep. */
    int64_t recent_ms;               /* Of the last one applied, */
    int32_t recent_lane;             /* and where that was read. */
    int64_t reported_ms, settled_ms; /* The last snapshot that is past step 2, and past step 4. */
    int64_t floor_ms;    /* The rows of snapshots that are not settled are later than this. */
    int64_t streamed_ms; /* MongoDB: the last change in `recent_lane`, or 0 after a snapshot row. */
    LIST(struct snapshot_bound) firsts; /* Read here, and of no settled snapshot. */
    LIST(struct resnapshot) ended;      /* By time. */
    bool dirty;
};

struct resnapshots {
    LIST(struct snapshot_source) sources;
    size_t ended_count;  /* Over all sources. */
    bool open;           /* False only if every snapshot row so far is of a settled snapshot. */
    uint64_t end_serial; /* Rises with each snapshot that ends. */

    /* The sweep in hand, which is not stored. */
    struct {
        bool active, closes;
        size_t source;
        int64_t last_ms;
        uint64_t commit; /* The store has all keys once it has this one. */
        uint64_t missing;
        struct buffer cursor;
    } sweep;
};

/* For the drivers. */

/* Whether the shard owes a report (step 2) on a flow. */
bool resnapshots_owe_report(const struct shard *shard, uint32_t flow);

/* Reports on the flow's snapshots that have ended. Call it with nothing queued, once the shard has
 * read all that its source held after they ended. With `only`, it leaves out those that have not
 * been reported on there. */
void resnapshots_report(struct shard *shard, uint32_t flow, const struct resnapshots *only);

/* Settles what needs no sweep, and begins the next sweep that is due. It fails with an ERROR_TABLE
 * while the shard must read no further. Call it with nothing queued. */
bool resnapshots_advance(struct shard *shard, struct error *err);

/* For the shard, and for repairs. */

bool resnapshots_load(void *resnapshots, struct slice name, struct slice packed, struct error *err);
void resnapshots_save(struct shard *shard);
void resnapshots_free(struct resnapshots *resnapshots);

/* The content of a INBOX_SNAPSHOT, in the shard's arena, for a first or last row that it has read.
 */
struct slice resnapshots_pack_mark(struct shard *shard, const struct change *change);
void resnapshots_receive(struct shard *shard, struct slice packed);

/* Notes a change to the loaded key, before it is folded in or `filtered` out. */
void resnapshots_see(struct shard *shard, const struct change *change, bool filtered);

/* Forgets the source's first ended snapshot. */
void resnapshots_settle(struct resnapshots *resnapshots, struct snapshot_source *source);

/* Takes the sweep in hand over some more keys. */
bool resnapshots_sweep(struct shard *shard, size_t key_count, struct error *err);

static inline bool resnapshots_concern(const struct resnapshots *resnapshots,
                                       const struct change *change)
{
    return resnapshots->open || change->snapshot_part != SNAPSHOT_NONE ||
           change->provenance.producer == &producers[PRODUCER_MONGODB];
}
