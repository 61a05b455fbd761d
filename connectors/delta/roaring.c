#include "connectors/delta/roaring.h"

#include <stdlib.h>

#include "base/pack.h"

#define COOKIE_WITHOUT_RUNS 12346
#define COOKIE_WITH_RUNS 12347
#define OFFSETS_FROM_COUNT 4 /* With runs, fewer containers have no table of offsets. */
#define ARRAY_COUNT_MAX 4096
#define CONTAINER_SPAN 65536

static uint32_t word_at(struct slice bytes, size_t index)
{
    const unsigned char *at = (const unsigned char *)bytes.data + 2 * index;
    return at[0] | (uint32_t)at[1] << 8;
}

static bool bit_at(struct slice bytes, size_t index)
{
    return (unsigned char)bytes.data[index / 8] >> index % 8 & 1;
}

/* An array is read as runs of one number each. */
static size_t run_count(const struct roaring_container *container)
{
    return container->bytes.size / (container->kind == CONTAINER_RUNS ? 4 : 2);
}

struct roaring_run {
    uint32_t first, last;
};

static struct roaring_run run_at(const struct roaring_container *container, size_t index)
{
    bool runs = container->kind == CONTAINER_RUNS;
    uint32_t first = word_at(container->bytes, runs ? 2 * index : index);
    return (struct roaring_run){first,
                                first + (runs ? word_at(container->bytes, 2 * index + 1) : 0)};
}

/* Returns how many numbers it has, or 0 if they are out of order. */
static uint32_t count_numbers(const struct roaring_container *container, uint32_t *highest)
{
    uint32_t count = 0;
    if (container->kind == CONTAINER_BITMAP) {
        for (uint32_t i = 0; i < CONTAINER_SPAN / 16; i++) {
            uint32_t word = word_at(container->bytes, i);
            count += (uint32_t)__builtin_popcount(word);
            if (word)
                *highest = 16 * i + 31 - (uint32_t)__builtin_clz(word);
        }
        return count;
    }
    for (size_t i = 0; i < run_count(container); i++) {
        struct roaring_run run = run_at(container, i);
        if ((i && run.first <= *highest) || run.last >= CONTAINER_SPAN)
            return 0;
        count += run.last - run.first + 1;
        *highest = run.last;
    }
    return count;
}

static bool read_container(struct roaring *set, struct unpacker *in, uint64_t key, uint32_t count,
                           bool has_runs)
{
    struct roaring_container container = {key, CONTAINER_ARRAY, NO_SLICE};
    size_t size = 2 * (size_t)count;
    if (has_runs) {
        container.kind = CONTAINER_RUNS;
        size = 4 * unpack_little_endian(in, 2);
    } else if (count > ARRAY_COUNT_MAX) {
        container.kind = CONTAINER_BITMAP;
        size = CONTAINER_SPAN / 8;
    }
    container.bytes = unpack_raw(in, size);
    uint32_t highest = 0;
    if (in->failed || (set->count && key <= set->highest >> 16) ||
        count_numbers(&container, &highest) != count)
        return false;
    LIST_PUSH(set->containers, container);
    set->count += count;
    set->highest = key << 16 | highest;
    return true;
}

/* A bucket has the numbers that share their upper 32 bits. */
static bool read_bucket(struct roaring *set, struct unpacker *in)
{
    uint64_t upper = unpack_little_endian(in, 4);
    uint64_t cookie = unpack_little_endian(in, 4);
    bool any_runs = (cookie & 0xffff) == COOKIE_WITH_RUNS;
    size_t count = any_runs ? (cookie >> 16) + 1 : unpack_little_endian(in, 4);
    struct slice run_flags = unpack_raw(in, any_runs ? (count + 7) / 8 : 0);
    struct slice headers = unpack_raw(in, 4 * count);
    if (!any_runs || count >= OFFSETS_FROM_COUNT)
        unpack_raw(in, 4 * count);
    bool read = !in->failed && (any_runs || cookie == COOKIE_WITHOUT_RUNS);
    for (size_t i = 0; read && i < count; i++)
        read = read_container(set, in, upper << 16 | word_at(headers, 2 * i),
                              word_at(headers, 2 * i + 1) + 1, any_runs && bit_at(run_flags, i));
    return read;
}

bool roaring_read(struct roaring *set, struct slice bytes)
{
    struct unpacker in = {.rest = bytes};
    for (uint64_t left = unpack_little_endian(&in, 8); left > 0; left--)
        if (!read_bucket(set, &in))
            return false;
    return !in.failed && !in.rest.size;
}

void roaring_free(struct roaring *set)
{
    free(set->containers.items);
    *set = (struct roaring){0};
}

static int compare_key(const void *key, const void *container)
{
    uint64_t a = *(const uint64_t *)key;
    uint64_t b = ((const struct roaring_container *)container)->key;
    return (a > b) - (a < b);
}

bool roaring_has(const struct roaring *set, uint64_t number)
{
    const struct roaring_container *container =
        set->count ? bsearch(&(uint64_t){number >> 16}, set->containers.items,
                             set->containers.count, sizeof *container, compare_key)
                   : NULL;
    uint32_t lower = number % CONTAINER_SPAN;
    if (!container || container->kind == CONTAINER_BITMAP)
        return container && bit_at(container->bytes, lower);
    for (size_t begin = 0, end = run_count(container); begin < end;) {
        size_t middle = begin + (end - begin) / 2;
        struct roaring_run run = run_at(container, middle);
        if (lower < run.first)
            end = middle;
        else if (lower > run.last)
            begin = middle + 1;
        else
            return true;
    }
    return false;
}
