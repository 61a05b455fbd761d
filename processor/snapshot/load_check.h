/* load_check.h: reads a snapshot file whole, and binds and sorts its rows. It changes nothing in
 * the shard: what the rows add to its columns and its definition stays here until the load begins.
 *
 *   first thread   read 3 ...... bind 2 .. | take 2 | read 4 ...
 *   the others     bind 2 ................ |        | bind 3 ...
 *
 * Rows are taken in the file's order, so the results and the first error are those of one thread.
 */
#pragma once

#include "processor/shard/shard.h"
#include "processor/snapshot/load_batch.h"
#include "processor/snapshot/load_queue.h"
#include "processor/snapshot/load_sort.h"

struct load_check {
    /* The caller's. Zero the rest. */
    const struct shard *shard;
    const struct load_file *file;
    const struct loads *before;
    struct load_sort *sort;
    struct file_threads *pool; /* Or NULL. */

    /* Results. */
    bool ended;
    struct shard trial;            /* Only its columns, and what its feeds need to judge a row. */
    struct definition *definition; /* The shard's, or its next revision if the rows needed one. */
    uint64_t rows, kept_rows;      /* All, and those that WHERE lets through. */
    int64_t last_line;
    struct buffer lowest, highest, highest_text; /* Of the delta_column: the parts of stamps. */

    uint64_t definition_revision, columns_revision; /* The shard's, at the start. */
    struct file_source *source;
    struct record *records;
    struct binder *binder;
    bool saw_delta_column;
    struct file_ahead *ahead;
    struct load_batch *batch, *next_batch; /* With `ahead`. */
    struct arena arena;
};

bool load_check_open(struct load_check *check, struct error *err);
void load_check_close(struct load_check *check);

/* Reads some more, or ends. Any failure refuses the whole file. */
bool load_check_step(struct load_check *check, struct error *err);
