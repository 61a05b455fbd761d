/* redrive.h: gives dead letters back to their shards.
 *
 * A shard drops a redrive whose serial number it has passed. So a shard's letters are sent in
 * order, and a command that was cut short can simply be given again. */
#pragma once

#include "processor/language/pipeline.h"
#include "processor/protocol/dead_letter.h"
#include "processor/query/view.h"

/* One shard's pending letters. */
struct bundle {
    const struct dead_letter *letters;
    size_t count;
};

struct bundles {
    struct bundle *items;
    size_t count, capacity;
};

/* Groups letters, which are sorted by table and shard, into `bundles`, whose items the caller
 * frees. Those of a shard that the pipeline does not have are left out, with a warning. */
bool redrive_bundle(struct view *view, const struct pipeline *pipeline,
                    const struct dead_letter *letters, size_t count, struct bundles *bundles,
                    struct error *err);

bool redrive_send(struct view *view, struct bundle bundle, struct error *err);
