#include "base/arena.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* Blocks double, so that a thousand idle arenas are cheap and a busy one seldom allocates. */
#define BLOCK_BYTES_MIN (2 * KIB)
#define BLOCK_BYTES_MAX (1 * MIB)

struct arena_block {
    struct arena_block *older;
    size_t size;
    char bytes[];
};

void *arena_alloc_slow(struct arena *arena, size_t size)
{
    size_t usual = MIN(MAX(arena->held_bytes, BLOCK_BYTES_MIN), BLOCK_BYTES_MAX);
    size_t block_size = MAX(usual, size);
    struct arena_block *block = memory_alloc(sizeof *block + block_size);
    *block = (struct arena_block){arena->blocks, block_size};
    arena->blocks = block;
    arena->held_bytes += block_size;
    arena->next = block->bytes + size;
    arena->room = block_size - size;
    return block->bytes;
}

void *arena_zeroed(struct arena *arena, size_t count, size_t size)
{
    return memset(arena_alloc(arena, count * size), 0, count * size);
}

char *arena_text(struct arena *arena, struct slice text)
{
    char *copy = arena_alloc(arena, text.size + 1);
    if (text.size)
        memcpy(copy, text.data, text.size);
    copy[text.size] = '\0';
    return copy;
}

char *arena_format(struct arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);

    char *text = arena_alloc(arena, size);
    va_start(arguments, format);
    vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return text;
}

void arena_reset(struct arena *arena)
{
    struct arena_block *kept = arena->blocks;
    if (!kept || kept->size > BLOCK_BYTES_MAX) {
        arena_free(arena);
        return;
    }
    arena->blocks = kept->older;
    arena_free(arena);
    kept->older = NULL;
    *arena = (struct arena){kept, kept->bytes, kept->size, kept->size};
}

void arena_free(struct arena *arena)
{
    while (arena->blocks) {
        struct arena_block *older = arena->blocks->older;
        free(arena->blocks);
        arena->blocks = older;
    }
    *arena = (struct arena){0};
}
