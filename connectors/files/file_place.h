/* file_place.h: a place between two records of a file's content, with all that a splitter needs to
 * go on from there. It can be stored, and taken up again by another process. */
#pragma once

#include <stdint.h>

#include "base/slice.h"
#include "schemas/csv/csv.h"
#include "schemas/record/limits.h"

/* With this many bytes, no splitter waits: the largest record, and what stands round it. */
#define LOOKAHEAD_BYTES (RECORD_BYTES_MAX + 8 * KIB)

/* These numbers are stored. */
enum file_kind {
    FILE_UNDECIDED,
    FILE_JSON_LINES,
    FILE_JSON_VALUES, /* Objects in any layout, on their own or in arrays. */
    FILE_CSV,
    FILE_AVRO,
    FILE_PARQUET,
    FILE_KIND_COUNT,
};

/* What is left of the last record taken. These numbers are stored. */
enum record_rest {
    REST_NONE,
    REST_TERMINATOR, /* It was taken as whole, so only white space may precede its line break. */
    REST_OVERSIZED,  /* Its start was taken, and the rest is passed over. */
    REST_LINE_FEED,  /* It ended at a CR, which may be half of a CRLF. */
    REST_COUNT,
};

struct file_place {
    int64_t bytes;
    int64_t lines;  /* Those taken, blank ones too. */
    int64_t offset; /* That of the last record. */
    enum record_rest rest;
    uint64_t scan; /* With REST_OVERSIZED, the splitter's own state within that record. */
    bool in_array;

    enum file_kind kind;
    int64_t header_start, header_size; /* CSV's header row, Avro's schema or Parquet's types. */
    char separator;
    int64_t width;
    bool backslash; /* Of CSV, as in struct csv_dialect. */
    enum csv_index index;
};

enum split_step {
    SPLIT_TAKEN,
    SPLIT_PASSED,    /* Some bytes without a record. */
    SPLIT_WAITING,   /* It needs more bytes. */
    SPLIT_CONTINUED, /* An unterminated line turns out to go on. */
    SPLIT_FAILED,    /* No next record can be found, and the error says why. */
};

static inline struct csv_dialect file_place_dialect(const struct file_place *place)
{
    return (struct csv_dialect){place->separator, place->backslash};
}

/* `rest` is the bytes at `place`. */
static inline void file_place_advance(struct file_place *place, struct slice *rest, size_t size)
{
    place->bytes += (int64_t)size;
    *rest = slice_after(*rest, size);
}

/* How far it has come, in the numbers that records have. */
static inline int64_t file_place_line(const struct file_place *place)
{
    return MAX(place->lines, place->offset);
}
