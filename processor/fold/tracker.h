/* tracker.h: what a key remembers of the changes that one flow has brought it, and the stored form
 * of that. rank.c ranks the next change from it. */
#pragma once

#include "schemas/change/position.h"

/* A key remembers this many of each, forgetting the oldest. What is older than the oldest run or
 * snapshot then ranks within the oldest one kept, which is still before the current one. */
#define RUNS_MAX 32
#define SNAPSHOTS_MAX 8
#define LANES_MAX 8
#define SEEN_MAX 8

#define NEVER INT64_MIN

/* As `tombstone_run`: that tombstone was a redelivery's first record, and the rest is following. */
#define REDELIVERING 2

/* These numbers are stored. */
enum tier {
    TIER_LEADING,
    TIER_USUAL,
    TIER_TRAILING,
};

/* A rank without its arrival. */
struct place {
    uint64_t run;
    struct position position;
    enum tier tier;
};

/* A row of an initial snapshot, and the latest streamed commit time that the key had seen before.
 */
struct snapshot {
    uint64_t lsn;
    int64_t streamed_ns;
};

/* The key's last record in one lane. */
struct lane {
    int32_t number;
    bool deleted;
    struct place place;
};

/* What only some producers need. Each is 0 until it has a use, and all zeros are not stored. */
struct tracker_notes {
    uint64_t transaction; /* The highest of the current run's server. */
    int64_t unplaced_ns;  /* Up to this time, the key's ranks need not show their changes' times. */
    int64_t shifted_ns;   /* The time of a transaction in which the key had two rows. */
    int64_t sent_ns;      /* When the latest change was sent, where loads are sent apart; or, from a
                             binlog's producer, the time of the latest load. */
    int64_t loaded_ns;    /* When the row of such a load was sent, which began the current run. */
    uint64_t tombstone_run; /* The connector task's run that sent the key's last change, a bare
                               tombstone. */
    size_t seen_count;      /* Of the changes in `seen`: the first of the last commit. */
};

struct tracker {
    struct place highest; /* Its run is the current one. */
    int64_t streamed_ns;
    size_t run_count, snapshot_count, lane_count;
    struct tracker_notes notes;
    int64_t latest_ns[RUNS_MAX]; /* By run; the last is the current one's. */
    uint32_t servers[RUNS_MAX];  /* Likewise; 0 where no change has named one. */
    uint32_t seen[SEEN_MAX];     /* Hashes. */
    struct snapshot snapshots[SNAPSHOTS_MAX];
    struct lane lanes[LANES_MAX];
};

static inline int place_compare(const struct place *a, const struct place *b)
{
    if (a->run != b->run)
        return a->run < b->run ? -1 : 1;
    int order = position_compare(&a->position, &b->position);
    return order ? order : (int)a->tier - (int)b->tier;
}

void place_pack(struct buffer *out, const struct place *place);
void place_unpack(struct unpacker *in, struct place *place);

static inline int64_t tracker_latest_ns(const struct tracker *tracker)
{
    return tracker->run_count ? tracker->latest_ns[tracker->run_count - 1] : NEVER;
}

/* A key's memory is the trackers of all flows that have brought it. This finds a flow's, which is
 * new if it has none, and appends the others to `others`. False if the memory is damaged. */
bool tracker_load(struct tracker *tracker, struct slice memory, uint32_t flow,
                  struct buffer *others);
void tracker_save(struct buffer *memory, const struct tracker *tracker, uint32_t flow);
