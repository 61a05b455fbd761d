/* load_files.h: the files of one load, which are its parts, and how their rows are read. */
#pragma once

#include "connectors/files/file_scan.h"
#include "connectors/path/file_source.h"
#include "processor/language/pipeline.h"

struct load_file {
    uint32_t flow;
    const char *path, *name; /* As in struct found_file, of one of its new parts. */
    const struct found_file *parts;
    size_t part_count;
    struct slice stamp; /* Its sort form. */
    bool named;         /* The stamp is from the name. */
    bool alone;         /* It is the source's whole path. */
    bool in_parts;      /* Its files are parts, however many there are. */
    bool marked;        /* It has a _SUCCESS. */
    bool is_whole;      /* That or its names show that it is no mere part of the load before it. */
    bool by_partition; /* Its stamp is from a name=value folder, which may as well divide a load. */
    const char *lack;  /* Why it is not complete, or NULL. */
    uint64_t time_ns;  /* The latest of its parts' modification times. */
    uint64_t digest;   /* Of its parts. */
};

/* The copy borrows only from `arena`. */
struct load_file load_file_copy(const struct load_file *file, struct arena *arena);

bool load_file_has(const struct load_file *file, const char *name);

/* Gives the rows of all the parts, in order. A record's `partition` is the index of its part. */
struct file_source *load_file_open(const struct load_file *file, const struct table *table,
                                   struct error *err);

#define LOAD_LINE_BITS 40

/* Where a row is in its load, as one number above 0. In the first part it is the row's line. */
static inline int64_t load_place_of(const struct record *record)
{
    return (int64_t)record->partition << LOAD_LINE_BITS | record->offset;
}

static inline int64_t load_place_line(int64_t place)
{
    return place & ((INT64_C(1) << LOAD_LINE_BITS) - 1);
}

/* Puts the row's line, and its part if there are several, before the message. Returns false. */
bool load_file_locate(const struct load_file *file, int64_t place, struct error *err);

/* Fails with "load_duplicate_key", for the rows at these two places. */
bool load_file_refuse_twins(const struct load_file *file, int64_t one, int64_t other,
                            struct error *err);

/* Fails with "file_changed" unless each part is still as the scan found it. */
bool load_file_check_unchanged(const struct load_file *file, struct error *err);
