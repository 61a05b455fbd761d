/* record.h: one message from a topic or a file, before decoding. Everything in it is borrowed. */
#pragma once

#include <stdint.h>

#include "base/arena.h"
#include "base/error.h"

#define NO_TIMESTAMP INT64_MIN

/* The headers in which a record of kcat's output keeps its place in Kafka. */
#define KCAT_TOPIC_HEADER SLICE("__tideline.kcat.topic")
#define KCAT_PARTITION_HEADER SLICE("__tideline.kcat.partition")
#define KCAT_OFFSET_HEADER SLICE("__tideline.kcat.offset")

/* On a Delta table's rows: each version's new rows come before its removals. */
#define REMOVALS_LAST_HEADER SLICE("__tideline.removals-last")
/* Its value where a deleted row may be among those new rows, since its file was only rewritten. */
#define ROWS_REWRITTEN SLICE("rewritten")

/* On a delete that names only part of its table's key: the whole key, in canonical form. */
#define WHOLE_KEY_HEADER SLICE("__tideline.key")

struct header {
    struct slice name, value;
};

/* Headers are seldom needed and costly to parse, so they are fetched on demand. */
struct headers {
    /* Gives header number `index`, or returns false past the last. NULL if there are none. */
    bool (*get)(const void *handle, size_t index, struct header *header);
    const void *handle;
};

/* Why a file's reader could make no value of a row: the parts of an ERROR_RECORD. */
struct record_fault {
    const char *code, *message, *hint;
};

struct record {
    struct slice key, value; /* `data` is NULL for Kafka's null. */
    struct headers headers;
    int64_t timestamp_ms; /* Or NO_TIMESTAMP. */
    const char *source;   /* The topic, or the file's path. */
    bool from_file;
    bool from_csv; /* The value is an object of strings and nulls: cast them as CAST_FROM_CSV. */
    int32_t partition; /* In a file source: the file's number, in the order first read. */
    int64_t offset;    /* In a file source: the line, from 1. No two records share one. */
    const struct record_fault *fault; /* If not NULL, the value is the bad row's own bytes. */
};

/* Whoever decodes a record asks this first, and treats a failure like any other bad record. */
static inline bool record_check(const struct record *record, struct error *err)
{
    if (!record->fault)
        return true;
    error_set(err, ERROR_RECORD, record->fault->code, "%s", record->fault->message);
    return error_hint(err, "%s", record->fault->hint);
}

/* Returns the last header of that name. Its `data` is NULL if there is none. */
static inline struct slice record_header(const struct record *record, struct slice name)
{
    struct slice value = NO_SLICE;
    struct header header;
    for (size_t i = 0;
         record->headers.get && record->headers.get(record->headers.handle, i, &header); i++)
        if (slice_equal(header.name, name))
            value = header.value;
    return value;
}

/* Makes `struct headers` of an array, which it borrows. */
struct headers headers_of(struct arena *arena, const struct header *items, size_t count);

/* Lists the record's headers in an array with `room` for more. Their bytes are still borrowed. */
struct header *record_list_headers(const struct record *record, size_t room, struct arena *arena,
                                   size_t *count);

/* The copy borrows only from `arena`. */
struct record record_copy(const struct record *record, struct arena *arena);

enum record_part {
    RECORD_KEY,
    RECORD_VALUE,
};

static inline struct slice record_bytes(const struct record *record, enum record_part part)
{
    return part == RECORD_KEY ? record->key : record->value;
}

static inline const char *record_part_name(enum record_part part)
{
    return part == RECORD_KEY ? "key" : "value";
}
