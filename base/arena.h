/* arena.h: memory that is freed all at once. Zeroed, an arena is empty. One thread at a time. */
#pragma once

#include "base/memory.h"
#include "base/slice.h"

struct arena {
    struct arena_block *blocks;
    char *next;
    size_t room;
    size_t held_bytes; /* What it has taken from the allocator. */
};

NEVER_NULL void *arena_alloc_slow(struct arena *arena, size_t size);

/* Returns uninitialised memory, aligned to 8 bytes. */
static inline void *arena_alloc(struct arena *arena, size_t size)
{
    size = (size + 7) & ~(size_t)7;
    if (size >= arena->room)
        return arena_alloc_slow(arena, size);
    char *block = arena->next;
    arena->next += size;
    arena->room -= size;
    return block;
}

/* The copy's `data` is never NULL. */
static inline struct slice arena_copy(struct arena *arena, struct slice bytes)
{
    char *copy = arena_alloc(arena, bytes.size);
    if (bytes.size)
        memcpy(copy, bytes.data, bytes.size);
    return (struct slice){copy, bytes.size};
}

/* For bytes whose `data` is NULL to mean null, which then stays so. */
static inline struct slice arena_copy_nullable(struct arena *arena, struct slice bytes)
{
    return bytes.data ? arena_copy(arena, bytes) : NO_SLICE;
}

NEVER_NULL void *arena_zeroed(struct arena *arena, size_t count, size_t size);

/* These two return terminated text. */
NEVER_NULL char *arena_text(struct arena *arena, struct slice text);
NEVER_NULL char *arena_format(struct arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);

/* Forgets everything, but keeps one block for the next use. */
void arena_reset(struct arena *arena);
void arena_free(struct arena *arena);
