/* skip.h: lets a stopped table go past a bad record, or past records that have expired.
 *
 *   skip_locate, skip_check, skip_send; and skip_free, however far it came */
#pragma once

#include "processor/language/pipeline.h"
#include "processor/query/view.h"

/* Zero it, but for `accepts_loss`. */
struct skip {
    const char *source;
    int32_t partition;
    int64_t offset;
    bool of_file;
    int64_t oldest;    /* In a topic: the offset of the oldest record that is left. */
    bool accepts_loss; /* The request is for the expired records up to there, not for a bad one. */

    /* A writer knows a file by its path as it reached it, which depends on how its own call named
     * the pipeline. So the skip is sent under each path that the file is known to have. */
    LIST(const char *) spellings;
    LIST(const char *) tables;
};

/* Reads FILE:LINE or TOPIC:PARTITION:OFFSET, and finds the tables that read that source. */
bool skip_locate(struct skip *skip, const struct pipeline *pipeline, const char *typed,
                 struct arena *arena, struct error *err);

/* Fails if the request cannot be made through this view. It may set `accepts_loss`. */
bool skip_check(struct skip *skip, struct view *view, const struct pipeline *pipeline,
                struct error *err);
bool skip_send(const struct skip *skip, struct view *view, struct error *err);
void skip_free(struct skip *skip);
