/* publisher.h: the difference between a key's rows and those that replace them, as feed records.
 *
 * The two may be of different shards and definitions, so it writes all in one list of columns: the
 * new ones, and then those that only the old rows have. */
#pragma once

#include "processor/repair/image.h"
#include "processor/repair/layout.h"
#include "processor/shard/shard.h"

/* Sees each difference, with the columns of its rows. */
struct observer {
    void (*see)(void *context, const struct definition *definition, struct slice key,
                const struct columns *columns, const struct difference *difference);
    void *context;
};

struct publisher {
    struct shard shard; /* It has no state: only what writing feeds needs. */
    struct table table;
    struct observer observer;
    unsigned warned;
    struct layouts layouts;
    struct arena arena;
};

/* `setup` needs its table, definition, registry, feed topics and output. Rows have the definition's
 * SCD type. The stamps are like those of the image. Add all columns before the first key. */
void publisher_open(struct publisher *publisher, const struct shard_setup *setup,
                    const struct image *stamped, struct observer observer);
void publisher_add_columns(struct publisher *publisher, const struct columns *columns);
void publisher_close(struct publisher *publisher);

/* One key's rows. */
struct side {
    const struct columns *columns;
    const struct entries *entries;
    struct whole_rows rows; /* publisher_compare puts them in its own columns. */
};

/* Publishes what turns `before` into `after`, numbering it on from `*sequence`, and adds to the
 * counts. It fails if a typed feed cannot take a row. */
bool publisher_compare(struct publisher *publisher, struct slice key, struct side *before,
                       struct side *after, bool late, uint64_t *sequence,
                       struct repair_counts *counts, struct error *err);
