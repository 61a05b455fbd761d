#include "state/range_split.h"

#include <stdlib.h>

/* An estimate reads the index of each file. The first chunk may need two for each bit of a key;
 * keys that go on needing many are not worth splitting. */
#define ESTIMATES_AT_FIRST ((size_t)2 * 8 * SPLIT_KEY_BYTES)
#define ESTIMATES_PER_CHUNK 64

static struct split_key padded(struct slice key)
{
    struct split_key made = {0};
    memcpy(made.bytes, key.data, MIN(key.size, sizeof made.bytes));
    return made;
}

void range_split_start(struct range_split *split, struct store *store, struct slice from,
                       struct slice end)
{
    *split = (struct range_split){store, padded(from), .estimates_left = ESTIMATES_AT_FIRST};
    LIST_PUSH(split->uppers, padded(end));
}

static uint64_t estimate(const struct range_split *split, const struct split_key *from,
                         const struct split_key *until)
{
    const char *starts = (const char *)from->bytes, *limits = (const char *)until->bytes;
    size_t size = SPLIT_KEY_BYTES;
    uint64_t bytes = 0;
    char *message = NULL;
    rocksdb_approximate_sizes(split->store->database, 1, &starts, &size, &limits, &size, &bytes,
                              &message);
    rocksdb_free(message);
    return bytes;
}

static struct split_key halfway(const struct split_key *low, const struct split_key *high)
{
    struct split_key middle;
    unsigned carry = 0;
    for (size_t i = SPLIT_KEY_BYTES; i-- > 0; carry >>= 8) {
        carry += (unsigned)low->bytes[i] + high->bytes[i];
        middle.bytes[i] = (unsigned char)carry;
    }
    for (size_t i = 0; i < SPLIT_KEY_BYTES; i++) {
        carry = (carry & 1) << 8 | middle.bytes[i];
        middle.bytes[i] = (unsigned char)(carry >> 1);
    }
    return middle;
}

bool range_split_next(struct range_split *split, uint64_t bytes)
{
    struct split_key start = split->reached;
    split->estimates_left += ESTIMATES_PER_CHUNK;
    for (; split->uppers.count && split->estimates_left; split->estimates_left--) {
        struct split_key upper = split->uppers.items[split->uppers.count - 1];
        struct split_key middle = halfway(&split->reached, &upper);
        uint64_t size = estimate(split, &start, &upper);
        if (size > bytes && memcmp(&middle, &split->reached, sizeof middle) > 0) {
            LIST_PUSH(split->uppers, middle);
            continue;
        }
        split->reached = upper;
        if (--split->uppers.count && size >= bytes / 2)
            return true;
    }
    return false;
}

void range_split_free(struct range_split *split)
{
    free(split->uppers.items);
}
