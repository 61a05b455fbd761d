/* checks.h: cmocka, with seeded numbers and assertions on slices. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/buffer.h"

/* A number below `bound`. The same state gives the same series everywhere. */
static inline size_t draw(uint64_t *state, size_t bound)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (size_t)(*state >> 33) % bound;
}

/* A copy with nothing after it, so that ASan sees any read past its end. The caller frees it. */
static inline char *exact_copy(struct slice bytes)
{
    char *copy = malloc(bytes.size); /* NOLINT(clang-analyzer-optin.portability.UnixAPI) */
    if (bytes.size)
        memcpy(copy, bytes.data, bytes.size);
    return copy;
}

static inline void check_bytes(const char *name, struct slice got, struct slice want)
{
    if (!slice_equal(got, want))
        fail_msg("%s: got <%.*s>, want <%.*s>", name, SLICE_ARGS(got), SLICE_ARGS(want));
}

/* Compares a buffer with text, and empties it for the next case. */
static inline void check_written(const char *name, struct buffer *got, const char *want)
{
    check_bytes(name, buffer_slice(got), slice_of(want));
    got->size = 0;
}

/* The same, with hex such as "5a 1e". */
static inline void check_hex(const char *name, struct buffer *got, const char *want)
{
    struct buffer hex = {0};
    for (size_t i = 0; i < got->size; i++)
        buffer_format(&hex, "%s%02x", i ? " " : "", (unsigned char)got->data[i]);
    check_written(name, &hex, want);
    buffer_free(&hex);
    got->size = 0;
}
