/* json_scan.h: the inner loops that JSON's reader and writer and the canonical forms share.
 *
 * Each takes the bytes from `at` up to `end`, returns where it stopped, and reads nothing outside.
 * The vector loops leave their last few bytes to the portable ones. */
#pragma once

#include <endian.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "base/slice.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

static inline bool json_is_space(char byte)
{
    return byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t';
}

static inline bool json_is_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

/* Printable ASCII that stands for itself in a string. */
static inline bool json_is_plain(char byte)
{
    return (unsigned char)byte >= 0x20 && (unsigned char)byte < 0x80 && byte != '"' && byte != '\\';
}

static inline const char *json_skip_space(const char *at, const char *end)
{
    while (at < end && json_is_space(*at))
        at++;
    return at;
}

static inline const char *json_skip_plain_portable(const char *at, const char *end)
{
    const uint64_t ones = UINT64_MAX / 255;
    for (; end - at >= 8; at += 8) {
        uint64_t word;
        memcpy(&word, at, 8);
        /* A subtraction sets a top bit where it borrows, and never borrows in a plain word. */
        uint64_t flags = word | (word - ones * 0x20) | ((word ^ ones * '"') - ones) |
                         ((word ^ ones * '\\') - ones);
        if (flags & ones * 0x80)
            break;
    }
    while (at < end && json_is_plain(*at))
        at++;
    return at;
}

static inline const char *json_skip_digits_portable(const char *at, const char *end)
{
    while (at < end && json_is_digit(*at))
        at++;
    return at;
}

/* The compiler makes SSE2 or NEON of a block's operators. A comparison sets each byte that passes
 * to all ones. */
#define JSON_BLOCK_BYTES 16
typedef int8_t json_block __attribute__((vector_size(JSON_BLOCK_BYTES)));

static inline json_block json_block_at(const char *at)
{
    json_block block;
    memcpy(&block, at, sizeof block);
    return block;
}

static inline size_t json_count_passed_portable(json_block passes)
{
    uint64_t halves[2];
    memcpy(halves, &passes, sizeof halves);
    for (size_t i = 0; i < 2; i++)
        if (~halves[i])
            return 8 * i + (unsigned)__builtin_ctzll(~le64toh(halves[i])) / 8;
    return JSON_BLOCK_BYTES;
}

static inline size_t json_count_passed(json_block passes)
{
#ifdef __SSE2__
    return (unsigned)__builtin_ctz(~(unsigned)_mm_movemask_epi8((__m128i)passes));
#else
    return json_count_passed_portable(passes);
#endif
}

/* These count the bytes at the front of a whole block that are plain, digits, or as in another. */

static inline size_t json_count_plain(const char *at)
{
    json_block block = json_block_at(at);
    /* Flipping one bit puts the quote next to the control characters. The comparison is signed, so
     * it also stops at the bytes above ASCII. */
    return json_count_passed(((block ^ 2) > ('"' ^ 2)) & (block != '\\'));
}

static inline size_t json_count_digits(const char *at)
{
    json_block block = json_block_at(at);
    return json_count_passed((block > '0' - 1) & (block < '9' + 1));
}

static inline size_t json_count_same(const char *at, const char *other)
{
    return json_count_passed(json_block_at(at) == json_block_at(other));
}

static inline const char *json_skip_plain(const char *at, const char *end)
{
    for (; end - at >= JSON_BLOCK_BYTES; at += JSON_BLOCK_BYTES) {
        size_t count = json_count_plain(at);
        if (count < JSON_BLOCK_BYTES)
            return at + count;
    }
    return json_skip_plain_portable(at, end);
}

static inline const char *json_skip_digits(const char *at, const char *end)
{
    for (; end - at >= JSON_BLOCK_BYTES; at += JSON_BLOCK_BYTES) {
        size_t count = json_count_digits(at);
        if (count < JSON_BLOCK_BYTES)
            return at + count;
    }
    return json_skip_digits_portable(at, end);
}

/* Passes one character above ASCII. NULL unless it is well-formed UTF-8. */
const char *json_skip_character(const char *at, const char *end);

bool json_is_utf8(struct slice bytes);

/* Passes the value at `at`, which has been validated. */
const char *json_skip_value(const char *at, const char *end);

/* Passes the escape at `at`, or the pair that makes one character. NULL unless it is well-formed.
 */
const char *json_read_escape(const char *at, const char *end, uint32_t *character);
