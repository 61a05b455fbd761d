/* backlog.h: when a partition's unread records were first seen, from samples of its end.
 *
 * It needs no record's timestamp, so a producer's clock cannot mislead it, and a record that ends a
 * long silence is as young as it should be. Pure, and of bounded size. Zeroed, it has no sample. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/memory.h"

#define BACKLOG_SAMPLES_MAX 64

struct backlog_sample {
    int64_t end, seen_ms;
};

struct backlog {
    LIST(struct backlog_sample) samples; /* Both numbers rise. */
    bool measured;
    int64_t end;
    int64_t first_end; /* The records below it were there before the first sample. */
};

/* `offset` is the reader's from before `end` was asked for, or negative if that is not known. A
 * negative end, or one below the offset, says that the partition is gone: all is forgotten. */
void backlog_add(struct backlog *backlog, int64_t end, int64_t offset, int64_t now_ms);

/* How long ago the record at `offset` was first seen; 0 if it has not been. */
int64_t backlog_age_ms(const struct backlog *backlog, int64_t offset, int64_t now_ms);

void backlog_free(struct backlog *backlog);
