#include "processor/lake/key_ranges.h"

#include <stdlib.h>

#include "schemas/json/json_read.h"
#include "schemas/types/decimal.h"
#include "schemas/types/value.h"
#include "schemas/types/value_format.h"

/* No canonical form starts with this. */
#define ABOVE_ALL 0xff
#define NO_BYTE 0

/* Past so many ranges, the lists of later columns are not multiplied with those before them. */
#define RANGES_MAX 100000

/* A key with more zeros is taken to have any number of them. */
#define PADDINGS_MAX 64

static const char *const signs[] = {"", "+", "-"};

struct key_spellings key_spellings_learn(bool (*occurs)(void *context, struct slice prefix),
                                         void *context)
{
    struct key_spellings spellings = {0};
    struct buffer prefix = {0};
    for (size_t sign = 0; sign < ARRAY_COUNT(signs); sign++) {
        size_t *paddings = &spellings.paddings[sign];
        prefix.size = 0;
        buffer_append_byte(&prefix, TAG_STRING);
        buffer_append(&prefix, slice_of(signs[sign]));
        for (; *paddings < PADDINGS_MAX && occurs(context, buffer_slice(&prefix)); ++*paddings)
            buffer_append_byte(&prefix, '0');
    }
    for (size_t sign = 0; sign < ARRAY_COUNT(signs); sign++)
        for (char digit = '1'; spellings.paddings[sign] && digit <= '9'; digit++)
            for (const char *next = ".eE"; *next && !spellings.has_exponents; next++) {
                prefix.size = 0;
                buffer_format(&prefix, "%c%s%c%c", TAG_STRING, signs[sign], digit, *next);
                spellings.has_exponents = occurs(context, buffer_slice(&prefix));
            }
    buffer_free(&prefix);
    return spellings;
}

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

/* Adds the strings that are `start`, or go on from it with a byte below `limit`. */
static void add_strings(struct key_ranges *ranges, struct slice start, unsigned limit)
{
    struct buffer *prefix = &ranges->prefix;
    size_t size = prefix->size;
    buffer_append_byte(prefix, TAG_STRING);
    buffer_append(prefix, start);
    add(ranges, bound(ranges, NO_SLICE, NO_BYTE), bound(ranges, NO_SLICE, limit));
    prefix->size = size;
}

/* 1200 is "1.2e3" or "1.20E+03", and 1000 is "1e3" or "1.0e3". */
static void add_with_exponent(struct key_ranges *ranges, const char *sign, struct decimal number,
                              struct buffer *start)
{
    start->size = 0;
    buffer_append(start, slice_of(sign));
    number.negative = false;
    number.exponent = 1 - number.digit_count;
    if (number.digit_count == 0 || !decimal_write(start, number, number.digit_count - 1))
        return;
    if (number.digit_count == 1) {
        for (const char *next = "eE"; *next; next++) {
            buffer_append_byte(start, (unsigned char)*next);
            add_strings(ranges, buffer_slice(start), ABOVE_ALL);
            start->size--;
        }
        buffer_append_byte(start, '.');
    }
    add_strings(ranges, buffer_slice(start), ABOVE_ALL);
}

/* Without an exponent it is a sign, zeros, its whole digits, and then a point or nothing. */
static void add_spellings(struct key_ranges *ranges, struct slice json, bool is_first_column)
{
    struct decimal number = decimal_read(json);
    struct buffer whole = {0}, start = {0};
    struct decimal magnitude = number;
    magnitude.negative = false;
    bool is_known = is_first_column && ranges->spellings &&
                    decimal_write(&whole, magnitude, MAX(-number.exponent, 0));
    whole.size = (size_t)MAX(number.digit_count + number.exponent, 0);
    if (!is_known)
        add_strings(ranges, NO_SLICE, '9' + 1);
    for (size_t sign = 0; is_known && sign < ARRAY_COUNT(signs); sign++) {
        size_t paddings = ranges->spellings->paddings[sign];
        if (paddings == 0 || (number.digit_count && number.negative != (*signs[sign] == '-')))
            continue;
        buffer_set(&start, slice_of(signs[sign]));
        for (size_t zeros = 0; zeros < paddings; zeros++) {
            buffer_append(&start, buffer_slice(&whole));
            add_strings(ranges, buffer_slice(&start), '.' + 1);
            start.size -= whole.size;
            buffer_append_byte(&start, '0');
        }
        if (paddings == PADDINGS_MAX)
            add_strings(ranges, buffer_slice(&start), ABOVE_ALL);
        if (ranges->spellings->has_exponents)
            add_with_exponent(ranges, signs[sign], number, &start);
    }
    buffer_free(&whole);
    buffer_free(&start);
}

static void add_equal(struct key_ranges *ranges, const struct sql_filter *filter, size_t column)
{
    if (column == filter->equal_count) {
        add_bounded(ranges, filter);
        return;
    }
    if (ranges->count > RANGES_MAX) {
        add(ranges, bound(ranges, NO_SLICE, NO_BYTE), bound(ranges, NO_SLICE, ABOVE_ALL));
        return;
    }
    size_t size = ranges->prefix.size;
    for (size_t i = 0; i < filter->equal[column].count; i++) {
        const struct sql_match *match = &filter->equal[column].items[i];
        if (match->kind == SQL_MATCH_SPELLINGS)
            add_spellings(ranges, match->value, column == 0);
        else if (match->kind == SQL_MATCH_STRINGS)
            add(ranges, bound(ranges, match->value, NO_BYTE), bound(ranges, match->until, NO_BYTE));
        else if (value_encode(&ranges->prefix, match->value))
            add_equal(ranges, filter, column + 1);
        ranges->prefix.size = size;
    }
}

static int compare_ranges(const void *a, const void *b)
{
    return slice_compare(((const struct key_range *)a)->from, ((const struct key_range *)b)->from);
}

static void merge(struct key_ranges *ranges)
{
    if (ranges->count == 0)
        return;
    qsort(ranges->items, ranges->count, sizeof *ranges->items, compare_ranges);
    struct key_range *last = ranges->items;
    for (size_t i = 1; i < ranges->count; i++) {
        struct key_range range = ranges->items[i];
        if (slice_compare(range.from, last->until) > 0)
            *++last = range;
        else if (slice_compare(range.until, last->until) > 0)
            last->until = range.until;
    }
    ranges->count = (size_t)(last - ranges->items) + 1;
}

void key_ranges_set(struct key_ranges *ranges, const struct sql_filter *filter)
{
    ranges->count = ranges->prefix.size = 0;
    arena_reset(&ranges->arena);
    add_equal(ranges, filter, 0);
    merge(ranges);
}

static int place_key(const void *key, const void *item)
{
    const struct key_range *range = item;
    return slice_compare(*(const struct slice *)key, range->from) < 0
               ? -1
               : slice_compare(*(const struct slice *)key, range->until) >= 0;
}

bool key_ranges_hold(const struct key_ranges *ranges, struct slice key)
{
    return ranges->count &&
           bsearch(&key, ranges->items, ranges->count, sizeof *ranges->items, place_key);
}

void key_ranges_free(struct key_ranges *ranges)
{
    free(ranges->items);
    buffer_free(&ranges->prefix);
    arena_free(&ranges->arena);
}
