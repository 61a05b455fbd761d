/* reshape.h: what a repair does to one key's own changes. Doing any of it twice changes nothing. */
#pragma once

#include "processor/language/pipeline.h"
#include "processor/repair/image.h"
#include "processor/repair/layout.h"

struct reshape {
    bool refolds;                   /* The keys were folded under other rules than the frames'. */
    struct slice cutoff;            /* Changes after this stamp go. */
    const struct horizons *cutoffs; /* And so do those that these bar. May be NULL. */
    struct slice floor;             /* Deletes and no-ops before this stamp go. */

    struct layouts layouts;
    struct whole_rows rows;
    struct buffer row;
};

/* What a shard holds beside its keys. */
struct shard_meta {
    const struct table *table;
    struct columns columns;
    struct truncates truncates;
    LIST(struct slice) packed_truncates; /* In the truncates' arena. */
    struct fold fold;
    uint64_t counts[COUNT_KINDS]; /* Unread: the fold needs somewhere to count. */
};

/* Makes the frame that a shard has under the table's present definition. It withdraws the truncates
 * that are cut off. The image need not have the shard. Free it even if this fails. */
bool frame_make(struct shard_meta *frame, const struct table *table,
                const struct definition *definition, const struct image *image, int32_t shard,
                const struct reshape *reshape, struct error *err);
void frame_free(struct shard_meta *frame);

/* Puts a key's rows into the frame's columns, and leaves of its entries what the reshape and its
 * own summary allow: nothing erased, and nothing pruned. Its rows get the summary's surrogate key.
 * The results last until the frame is used again. */
void reshape_key(struct reshape *reshape, struct shard_meta *frame, struct whole_key *whole);

void reshape_free(struct reshape *reshape);
