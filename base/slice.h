/* slice.h: borrowed bytes. A slice owns nothing and is not terminated. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

/* For what runs many times an event, where a call costs as much as the work. */
#define HOT static inline __attribute__((always_inline))

struct slice {
    const char *data; /* May be NULL when `size` is 0. */
    size_t size;
};

#define SLICE(literal) ((struct slice){"" literal, sizeof(literal) - 1})
#define NO_SLICE ((struct slice){NULL, 0})

/* The two arguments of printf's "%.*s". */
#define SLICE_ARGS(slice) (int)(slice).size, (slice).data ? (slice).data : ""

static inline struct slice slice_of(const char *text)
{
    return (struct slice){text, strlen(text)};
}

static inline struct slice slice_after(struct slice slice, size_t skipped)
{
    return skipped ? (struct slice){slice.data + skipped, slice.size - skipped} : slice;
}

/* Most slices are short, and then two pieces that may overlap are quicker than a call. */
HOT bool slice_ends_equal(const char *a, const char *b, size_t size, size_t piece)
{
    return memcmp(a, b, piece) == 0 && memcmp(a + size - piece, b + size - piece, piece) == 0;
}

HOT bool slice_equal(struct slice a, struct slice b)
{
    if (a.size != b.size || a.size == 0)
        return a.size == b.size;
    if (a.size > 16 || a.size < 4)
        return memcmp(a.data, b.data, a.size) == 0;
    return a.size >= 8 ? slice_ends_equal(a.data, b.data, a.size, 8)
                       : slice_ends_equal(a.data, b.data, a.size, 4);
}

HOT void slice_put_ends(char *out, struct slice bytes, size_t piece)
{
    memcpy(out, bytes.data, piece);
    memcpy(out + bytes.size - piece, bytes.data + bytes.size - piece, piece);
}

/* Copies the bytes, and returns the place after them. */
HOT char *slice_put(char *out, struct slice bytes)
{
    if (bytes.size > 32)
        memcpy(out, bytes.data, bytes.size);
    else if (bytes.size > 16)
        slice_put_ends(out, bytes, 16);
    else if (bytes.size >= 8)
        slice_put_ends(out, bytes, 8);
    else if (bytes.size >= 4)
        slice_put_ends(out, bytes, 4);
    else if (bytes.size >= 2)
        slice_put_ends(out, bytes, 2);
    else if (bytes.size)
        *out = *bytes.data;
    return out + bytes.size;
}

/* Orders by bytes; a prefix comes first. */
static inline int slice_compare(struct slice a, struct slice b)
{
    size_t shared = a.size < b.size ? a.size : b.size;
    int order = shared ? memcmp(a.data, b.data, shared) : 0;
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

static inline bool slice_starts_with(struct slice slice, struct slice prefix)
{
    return slice.size >= prefix.size &&
           slice_equal((struct slice){slice.data, prefix.size}, prefix);
}
