/* json_scan.h: the inner loops that JSON's reader and writer and the canonical forms share.
 *
 * Each takes the bytes from `at` up to `end`, returns where it stopped, and reads nothing outside.
 * The vector loops leave their last few bytes to the portable ones. */
#pragma once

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

static inline const char *json_skip_plain(const char *at, const char *end)
{
#ifdef __SSE2__
    for (; end - at >= 16; at += 16) {
        __m128i bytes = _mm_loadu_si128((const __m128i *)at);
        __m128i marks = _mm_or_si128(_mm_cmpeq_epi8(bytes, _mm_set1_epi8('"')),
                                     _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\\')));
        /* The comparison is signed, so it also finds the bytes above ASCII. */
        int stops =
            _mm_movemask_epi8(_mm_or_si128(marks, _mm_cmplt_epi8(bytes, _mm_set1_epi8(0x20))));
        if (stops)
            return at + (unsigned)__builtin_ctz((unsigned)stops);
    }
#endif
    return json_skip_plain_portable(at, end);
}

static inline const char *json_skip_digits_portable(const char *at, const char *end)
{
    while (at < end && json_is_digit(*at))
        at++;
    return at;
}

static inline const char *json_skip_digits(const char *at, const char *end)
{
#ifdef __SSE2__
    for (; end - at >= 16; at += 16) {
        __m128i bytes = _mm_loadu_si128((const __m128i *)at);
        int stops = _mm_movemask_epi8(_mm_or_si128(_mm_cmplt_epi8(bytes, _mm_set1_epi8('0')),
                                                   _mm_cmpgt_epi8(bytes, _mm_set1_epi8('9'))));
        if (stops)
            return at + (unsigned)__builtin_ctz((unsigned)stops);
    }
#endif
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
