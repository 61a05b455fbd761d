/* text.h: UTF-8, digits, names that ignore case, and near misses. */
#pragma once

#include "base/buffer.h"

#define BYTE_ORDER_MARK SLICE("\xef\xbb\xbf")

static inline struct slice text_without_mark(struct slice text)
{
    return slice_after(text, slice_starts_with(text, BYTE_ORDER_MARK) ? BYTE_ORDER_MARK.size : 0);
}

/* Drops ASCII white space from both ends. */
struct slice text_trimmed(struct slice text);

static inline bool text_starts_with(const char *text, const char *prefix)
{
    return slice_starts_with(slice_of(text), slice_of(prefix));
}

/* Takes `byte` off the front, if it is there. */
static inline bool text_take_byte(struct slice *text, char byte)
{
    if (text->size == 0 || text->data[0] != byte)
        return false;
    *text = slice_after(*text, 1);
    return true;
}

/* Takes all the digits at the front, which may be none. */
struct slice text_take_digits(struct slice *text);

/* Takes one character off the front of non-empty text. A stray byte stands for itself. */
uint32_t text_take_character(struct slice *text);

void text_append_character(struct buffer *out, uint32_t character);

/* Appends `name` in lower case: a column's identity. */
void text_fold(struct buffer *out, struct slice name);

bool text_equal_folded(struct slice a, struct slice b);

/* "00" to "99", end to end. */
extern const char text_digit_pairs[];

/* Puts exactly `count` digits, which must be enough, and returns the place after them. */
HOT char *text_put_digits(char *at, uint64_t number, unsigned count)
{
#pragma GCC unroll 4
    for (unsigned left = count; left > 1; left -= 2, number /= 100)
        memcpy(at + left - 2, text_digit_pairs + 2 * (number % 100), 2);
    if (count % 2)
        *at = (char)('0' + number);
    return at + count;
}

/* Orders an array of terminated texts by their bytes, for qsort and bsearch. */
int text_compare_pointed(const void *a, const void *b);

/* Returns the word that `typed` most likely misspells, or NULL if none is near. */
const char *text_nearest(struct slice typed, const char *const *words, size_t count);

/* Reads digits and nothing else. False if there are none or the number passes 64 bits. */
bool text_to_unsigned(struct slice digits, uint64_t *number);

/* A list of words that ends in NULL. */
#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Takes the text up to the separator off the front. After the last field, `text->data` is NULL. */
struct slice text_take_field(struct slice *text, char separator);

/* Reads 1 to 16 hexadecimal digits. */
bool text_read_hex(struct slice digits, uint64_t *number);
