/* progress.h: how far a shard has come. It is the last record of each batch: the commit record. */
#pragma once

#include "base/error.h"
#include "base/pack.h"
#include "schemas/change/counts.h"
#include "schemas/types/value.h"

/* Zeroed, it is a shard that has never committed. */
struct progress {
    uint64_t commit; /* 1 for the first. */
    int64_t committed_ms;
    int64_t source_offset; /* The next to read; with files, their marks say. */
    int64_t inbox_offset;
    uint64_t counts[COUNT_KINDS];
    struct buffer sequence_kinds;    /* An enum value_kind for each field of the stamps so far. */
    enum value_kind feed_stamp_kind; /* Of the stamps in the feeds' schemas, once there are any. */
    uint64_t last_delete_hash;       /* Of the Kafka key, if the last source record was a delete. */
    uint64_t swept_truncates;        /* Every key has had this many truncates applied. */
    uint64_t sweep_goal;             /* Those below `sweep_cursor` have had this many. */
    struct buffer sweep_cursor;
    uint64_t redriven_through; /* The serial number of the last dead letter that was redriven. */
    int64_t latest_ns;         /* The latest time of any change that has a log. */
    bool repairing;            /* A repair is unfinished, so the shard must read nothing. */
    bool met_unsupported; /* The last record with a value was in an encoding that we do not read. */
    bool has_large_arrays; /* A row has had one, so a null may stand for it. See unsent.h. */
    bool of_format_1;      /* It was read from format version 1, which did not note the last. */
    struct error *stop;    /* Why the shard reads no further, or NULL. */
    struct error *wait;    /* What it is waiting out, or NULL. */
};

void progress_pack(struct buffer *out, const struct progress *progress);

/* Replaces the content. Empty bytes are a shard that has never committed. */
bool progress_unpack(struct progress *progress, struct slice packed, struct error *err);

/* These copy the error, which may be NULL. */
void progress_set_stop(struct progress *progress, const struct error *stop);
void progress_set_wait(struct progress *progress, const struct error *wait);

void progress_free(struct progress *progress);

/* The stored form of an error that may be NULL. The caller frees what stop_unpack returns. */
void stop_pack(struct buffer *out, const struct error *stop);
struct error *stop_unpack(struct unpacker *in);
