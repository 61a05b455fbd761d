/* range_split.h: cuts the rest of a range into chunks of about a given size on disk.
 *
 * It halves the space of keys until RocksDB's estimate is small enough, and keeps the upper halves
 * for the chunks after. A poor estimate makes chunks uneven, but never leaves out a key. */
#pragma once

#include "state/database.h"

/* Keys that share so many bytes are not parted. */
#define SPLIT_KEY_BYTES 64

struct split_key {
    unsigned char bytes[SPLIT_KEY_BYTES];
};

struct range_split {
    struct store *store;
    struct split_key reached;
    LIST(struct split_key) uppers; /* The nearest is last. */
    size_t estimates_left;
};

void range_split_start(struct range_split *split, struct store *store, struct slice from,
                       struct slice end);

/* Moves `reached` to the end of the next chunk. False if that chunk is all the rest. */
bool range_split_next(struct range_split *split, uint64_t bytes);

void range_split_free(struct range_split *split);

static inline struct slice split_key_slice(const struct split_key *key)
{
    return (struct slice){(const char *)key->bytes, sizeof key->bytes};
}
