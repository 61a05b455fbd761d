/* image.h: one table in one store, key by key: the live table, a checkpoint's, or a rebuilt one. */
#pragma once

#include "processor/fold/horizon.h"
#include "processor/fold/restate.h"
#include "processor/query/repair_ranges.h"
#include "state/progress.h"

struct image_shard {
    uint32_t space; /* 0 if the store does not have it. */
    struct progress progress;
    struct repair_ranges repair_ranges;
    struct truncates truncates;
};

/* Zeroed, it is a table without shards. */
struct image {
    struct store *store;
    struct image_shard *shards;
    int32_t shard_count;
    const struct definition *definition; /* The newest of the shards' own, or NULL. */
    struct horizons horizons;
};

/* `store` may be NULL. Free the image even if this fails. */
bool image_load(struct image *image, struct store *store, const char *table, struct error *err);
void image_free(struct image *image);

/* NULL unless a repair is unfinished. */
const struct intent *image_intent(const struct image *image);

uint64_t image_count(const struct image *image, enum count count);

/* All that is stored of one key. */
struct whole_key {
    struct slice key;
    int32_t shard;
    size_t range_number;
    const struct repair_range *repair_range;
    struct slice head;
    struct summary summary;
    struct entries entries; /* In type 2 all of them, and in type 1 those of the head. */
    struct arena arena;
};

void whole_key_free(struct whole_key *whole);

/* Walks the keys of all shards in order, as they were when it was opened. */
struct image_walk;

/* It starts after the key `after`. */
struct image_walk *image_walk_open(const struct image *image, struct slice after);

/* Gives the next key, which the caller may change. NULL at the end or on a failure. */
struct whole_key *image_walk_next(struct image_walk *walk);
bool image_walk_failed(const struct image_walk *walk);
bool image_walk_close(struct image_walk *walk, struct error *err);
