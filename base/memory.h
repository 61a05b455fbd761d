/* memory.h: allocation that does not return failure.
 *
 * Running out of memory ends the process with a message. That is safe, since any crash is: nothing
 * counts until it is committed. Free the results with free(). */
#pragma once

#include <stddef.h>

#define ARRAY_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define KIB ((size_t)1024)
#define MIB (KIB * KIB)

#define NEVER_NULL __attribute__((returns_nonnull, warn_unused_result))
#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

NEVER_NULL void *memory_alloc(size_t size);
NEVER_NULL void *memory_zeroed(size_t count, size_t size);
NEVER_NULL void *memory_resize(void *block, size_t count, size_t size);
NEVER_NULL char *memory_copy_text(const char *text);
NEVER_NULL char *memory_format(const char *format, ...) PRINTF_LIKE(1, 2);

/* For a process that may take `budget_bytes`: lets the allocator keep a small share of that for
 * reuse. Left alone, it returns each batch's buffers to the system and faults them in again. */
void memory_keep_warm(size_t budget_bytes);

/* A growing array. Zeroed, it is empty; free `items` when done. */
#define LIST(type)                                                                                 \
    struct {                                                                                       \
        __typeof__(type) *items;                                                                   \
        size_t count, capacity;                                                                    \
    }

/* Appends a value to a LIST. Pointers into the list do not survive it. */
#define LIST_PUSH(list, ...)                                                                       \
    do {                                                                                           \
        if ((list).count == (list).capacity) {                                                     \
            (list).capacity = (list).capacity * 2 + 8;                                             \
            (list).items = memory_resize((list).items, (list).capacity, sizeof *(list).items);     \
        }                                                                                          \
        (list).items[(list).count] = (__VA_ARGS__);                                                \
        (list).count++;                                                                            \
    } while (0)
