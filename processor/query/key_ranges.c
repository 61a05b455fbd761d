#include "processor/query/key_ranges.h"

#include <stdlib.h>

#include "schemas/codec/json_read.h"
#include "schemas/value.h"
#include "schemas/value_format.h"

/* No canonical form starts with this. */
#define ABOVE_ALL 0xff
#define NO_BYTE 0

/* The prefix, and then a value and a byte, of which either may be missing. */
static struct slice bound(struct key_ranges *ranges, struct slice value, unsigned byte)
{
    struct buffer *prefix = &ranges->prefix;
    size_t size = prefix->size;
    if (value.size)
        value_encode(prefix, value);
    if (byte != NO_BYTE)
        buffer_append_byte(prefix, byte);
    struct slice made = arena_copy(&ranges->arena, buffer_slice(prefix));
    prefix->size = size;
    return made;
}

static void add(struct key_ranges *ranges, struct slice from, struct slice until)
{
    if (slice_compare(from, until) < 0)
        LIST_PUSH(*ranges, (struct key_range){from, until});
}

/* The bounds say nothing of the values of other kinds, which lie before and after their own. */
static void add_bounded(struct key_ranges *ranges, const struct sql_filter *filter)
{
    struct slice first = bound(ranges, NO_SLICE, NO_BYTE);
    struct slice last = bound(ranges, NO_SLICE, ABOVE_ALL);
    struct slice either = filter->lowest.size ? filter->lowest : filter->highest;
    if (either.size == 0) {
        add(ranges, first, last);
        return;
    }
    bool numbers = json_kind_of(either) == JSON_NUMBER;
    struct slice start = bound(ranges, NO_SLICE, numbers ? TAG_TRUE + 1 : TAG_STRING);
    struct slice end = bound(ranges, NO_SLICE, numbers ? TAG_INSTANT : TAG_STRING + 1);
    add(ranges, first, start);
    add(ranges, filter->lowest.size ? bound(ranges, filter->lowest, NO_BYTE) : start,
        filter->highest.size ? bound(ranges, filter->highest, ABOVE_ALL) : end);
    add(ranges, end, last);
}

static int compare_slices(const void *a, const void *b)
{
    return slice_compare(*(const struct slice *)a, *(const struct slice *)b);
}

static void add_equal(struct key_ranges *ranges, const struct sql_filter *filter, size_t column)
{
    if (column == filter->equal_count) {
        add_bounded(ranges, filter);
        return;
    }
    struct slice prefixes[ARRAY_COUNT(filter->equal[column].items)];
    size_t size = ranges->prefix.size;
    size_t count = 0;
    for (size_t i = 0; i < filter->equal[column].count; i++) {
        prefixes[count] = bound(ranges, filter->equal[column].items[i], NO_BYTE);
        count += prefixes[count].size > size;
    }
    qsort(prefixes, count, sizeof *prefixes, compare_slices);
    for (size_t i = 0; i < count; i++) {
        if (i && slice_equal(prefixes[i], prefixes[i - 1]))
            continue;
        buffer_set(&ranges->prefix, prefixes[i]);
        add_equal(ranges, filter, column + 1);
    }
}

void key_ranges_set(struct key_ranges *ranges, const struct sql_filter *filter)
{
    ranges->count = ranges->prefix.size = 0;
    arena_reset(&ranges->arena);
    add_equal(ranges, filter, 0);
}

bool key_ranges_hold(const struct key_ranges *ranges, struct slice key)
{
    for (size_t i = 0; i < ranges->count; i++)
        if (slice_compare(key, ranges->items[i].until) < 0)
            return slice_compare(key, ranges->items[i].from) >= 0;
    return false;
}

void key_ranges_free(struct key_ranges *ranges)
{
    free(ranges->items);
    buffer_free(&ranges->prefix);
    arena_free(&ranges->arena);
}
