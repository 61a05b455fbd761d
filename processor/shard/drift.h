/* drift.h: a shard's part in its table's schema (schemas/row/schema.h).
 *
 * Every shard reports the columns that it finds. With brokers the worker appends those reports to
 * the control topic, before it commits the rows that they come from; without, they count at once.
 * The first shard keeps a copy of the agreed reports in its notes, and logs and counts the changes.
 * No record waits for any of this, and a record like the one before it costs two comparisons. */
#pragma once

#include "processor/bind/bind.h"
#include "schemas/row/schema.h"

struct shard;

/* Zeroed, it has reported nothing. */
struct drift {
    struct buffer unsent;    /* bytes(report) for each. The worker empties it. */
    uint64_t revision;       /* Of the columns, when they were last reported. */
    LIST(struct type) types; /* By column: as last reported. */
    uint64_t shape;          /* Of the last whole row that was reported. */
    unsigned whole_count;    /* How many were, since the shard opened. */

    struct table_schema copy; /* In the first shard. */
    size_t checked;           /* So many of its reports are known to be the agreed ones. */
};

/* Loads the copy, and reports the renames and the stored columns that the schema lacks. */
bool drift_open(struct shard *shard, struct error *err);
void drift_free(struct drift *drift);

/* Whether a row that this binder has just bound, without changing the columns, needs no report. */
bool drift_knows_row(const struct shard *shard, const struct binder *binder);

/* Reports what is new in the row that the binder has just bound. It heeds `shard->undo`. */
void drift_see_row(struct shard *shard, struct binder *binder, int64_t time_ms);

/* A load is tried on a copy of the shard. That copy reports only the shapes of whole rows, and the
 * shard takes its reports over once it has the load's columns. */
void drift_see_shape(struct shard *shard, struct binder *binder, int64_t time_ms);
void drift_adopt(struct shard *shard, const struct drift *trial);

/* In the first shard, takes up the reports that have been agreed since the last call. */
void drift_follow(struct shard *shard);
