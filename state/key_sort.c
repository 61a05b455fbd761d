#include "state/key_sort.h"

#include <stdlib.h>

#define PREFIX_BYTES 8
#define INSERTION_COUNT_MAX 24

/* Bounds the recursion, each level of which holds a table of buckets. */
#define RADIX_DEPTH_MAX 64

struct sorter {
    struct slice (*key_of)(const void *thing);
};

static int compare_items(const void *left, const void *right, void *context)
{
    const struct sort_item *a = left, *b = right;
    const struct sorter *sorter = context;
    if (a->prefix != b->prefix)
        return a->prefix < b->prefix ? -1 : 1;
    return slice_compare(sorter->key_of(a->thing), sorter->key_of(b->thing));
}

static void insertion_sort(struct sorter *sorter, struct sort_item *items, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        struct sort_item item = items[i];
        size_t at = i;
        for (; at > 0 && compare_items(&item, &items[at - 1], sorter) < 0; at--)
            items[at] = items[at - 1];
        items[at] = item;
    }
}

/* Takes the prefixes from `depth` bytes into the keys. Returns whether any key reaches that far. */
static bool load_prefixes(const struct sorter *sorter, struct sort_item *items, size_t count,
                          size_t depth)
{
    bool reached = false;
    for (size_t i = 0; i < count; i++) {
        struct slice key = sorter->key_of(items[i].thing);
        uint64_t prefix = 0;
        for (size_t at = depth; at < depth + PREFIX_BYTES; at++)
            prefix = prefix << 8 | (at < key.size ? (unsigned char)key.data[at] : 0U);
        items[i].prefix = prefix;
        reached |= key.size > depth;
    }
    return reached;
}

static unsigned digit_of(struct sort_item item, size_t depth)
{
    return item.prefix >> 8 * (PREFIX_BYTES - 1 - depth % PREFIX_BYTES) & 0xff;
}

/* Groups the items by one byte, in place, and gives where each group ends. */
static void distribute(struct sort_item *items, size_t count, size_t depth, size_t ends[256])
{
    size_t next[256];
    memset(ends, 0, sizeof next);
    for (size_t i = 0; i < count; i++)
        ends[digit_of(items[i], depth)]++;
    for (size_t digit = 0, start = 0; digit < 256; digit++) {
        next[digit] = start;
        start = ends[digit] += start;
    }
    for (unsigned digit = 0; digit < 256; digit++) {
        while (next[digit] < ends[digit]) {
            struct sort_item item = items[next[digit]];
            for (unsigned home; (home = digit_of(item, depth)) != digit;) {
                struct sort_item displaced = items[next[home]];
                items[next[home]++] = item;
                item = displaced;
            }
            items[next[digit]++] = item;
        }
    }
}

/* The keys agree in their first `depth` bytes. */
static void sort_from(struct sorter *sorter, struct sort_item *items, size_t count, size_t depth)
{
    if (count < 2)
        return;
    bool longer = depth % PREFIX_BYTES != 0 || load_prefixes(sorter, items, count, depth);
    if (count <= INSERTION_COUNT_MAX) {
        insertion_sort(sorter, items, count);
    } else if (!longer || depth == RADIX_DEPTH_MAX) {
        qsort_r(items, count, sizeof *items, compare_items, sorter);
    } else {
        size_t ends[256];
        distribute(items, count, depth, ends);
        for (size_t digit = 0, start = 0; digit < 256; start = ends[digit++])
            sort_from(sorter, items + start, ends[digit] - start, depth + 1);
    }
}

void key_sort(struct sort_item *items, size_t count, struct slice (*key_of)(const void *thing))
{
    sort_from(&(struct sorter){key_of}, items, count, 0);
}
