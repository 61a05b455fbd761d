/* feed_reader.h: a downstream reader that takes a table's committed feed at its word. */
#pragma once

#include "tests/simulation/model.h"
#include "tests/simulation/world.h"

struct applied_feed {
    struct lines rows;    /* What the records leave in an empty table. */
    struct lines records; /* Each one whole, with its key and __seq. */
};

/* Fails with the code "feed" at the first record that breaks the feed's promises. The lines are in
 * `arena`. Pass `feed` zeroed, and free it in either case. */
bool feed_apply(const struct world *world, const struct target_table *table, struct arena *arena,
                struct applied_feed *feed, struct error *err);
void applied_feed_free(struct applied_feed *feed);
