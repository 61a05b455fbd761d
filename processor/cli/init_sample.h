/* init_sample.h: the first records of a source, copied. Nothing is joined, created or stored. */
#pragma once

#include "processor/cli/call.h"
#include "schemas/record.h"

#define SAMPLE_RECORDS_MAX 1000
#define SAMPLE_BYTES_MAX (32 * MIB)

/* Zeroed, it is empty. */
struct sample {
    const char *location; /* The call's operand. */
    bool from_topic;
    bool from_dms;   /* It is a table's folder in DMS's S3 layout. */
    bool headerless; /* Its CSV has no header, and the names of its columns are made up. */
    LIST(struct record) records;
    struct arena arena;
};

/* The operand is a topic if the call has brokers and it can name one, and otherwise a path. */
bool sample_take(struct sample *sample, const struct call *call, struct error *err);
void sample_free(struct sample *sample);
