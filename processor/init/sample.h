/* sample.h: the first records of a source, copied. Nothing is joined, created or stored. */
#pragma once

#include "base/arena.h"
#include "base/memory.h"
#include "schemas/record/record.h"

#define SAMPLE_RECORDS_MAX 1000
#define SAMPLE_BYTES_MAX (32 * MIB)

/* Zeroed, it is empty. */
struct sample {
    const char *location; /* A topic or a path. */
    bool from_topic;
    bool from_dms;   /* It is a table's folder in DMS's S3 layout. */
    bool headerless; /* Its CSV has no header, and the names of its columns are made up. */
    LIST(struct record) records;
    struct arena arena;
};

void sample_free(struct sample *sample);
