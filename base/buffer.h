/* buffer.h: growing bytes. Zeroed, a buffer is empty. Any append may move `data`. */
#pragma once

#include <stdint.h>

#include "base/memory.h"
#include "base/slice.h"

struct buffer {
    char *data;
    size_t size, capacity;
};

void buffer_grow(struct buffer *buffer, size_t more);
void buffer_free(struct buffer *buffer);

/* Returns room for `more` bytes at the end. The caller adds what it wrote to `size`. */
HOT char *buffer_reserve(struct buffer *buffer, size_t more)
{
    if (__builtin_expect(!buffer->data || buffer->capacity - buffer->size < more, 0))
        buffer_grow(buffer, more);
    return buffer->data + buffer->size;
}

HOT void buffer_append(struct buffer *buffer, struct slice bytes)
{
    if (bytes.size == 0)
        return;
    char *at = buffer_reserve(buffer, bytes.size);
    buffer->size += bytes.size;
    memcpy(at, bytes.data, bytes.size);
}

HOT void buffer_append_byte(struct buffer *buffer, unsigned byte)
{
    char *at = buffer_reserve(buffer, 1);
    buffer->size++;
    *at = (char)byte;
}

static inline struct slice buffer_slice(const struct buffer *buffer)
{
    return (struct slice){buffer->data, buffer->size};
}

/* Replaces the content. `bytes` must not lie in the buffer. */
static inline void buffer_set(struct buffer *buffer, struct slice bytes)
{
    buffer->size = 0;
    buffer_append(buffer, bytes);
}

void buffer_append_decimal(struct buffer *buffer, uint64_t number);
void buffer_format(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);

/* Returns the content as terminated text. The terminator is not counted in `size`. */
const char *buffer_text(struct buffer *buffer);
