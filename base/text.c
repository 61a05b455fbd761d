#include "base/text.h"

#include <ctype.h>
#include <endian.h>
#include <locale.h>
#include <pthread.h>
#include <wctype.h>

#define WORD_SIZE_MAX 63

uint32_t text_take_character(struct slice *text)
{
    const unsigned char *at = (const unsigned char *)text->data;
    size_t size = at[0] >= 0xf0 ? 4 : at[0] >= 0xe0 ? 3 : at[0] >= 0xc0 ? 2 : 1;
    if (size > text->size)
        size = 1;
    uint32_t character = size == 1 ? at[0] : at[0] & (0xffU >> (size + 1));
    for (size_t i = 1; i < size; i++)
        character = character << 6 | (at[i] & 0x3fU);
    *text = slice_after(*text, size);
    return character;
}

void text_append_character(struct buffer *out, uint32_t character)
{
    static const unsigned leads[] = {0, 0xc0, 0xe0, 0xf0};
    unsigned more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    buffer_append_byte(out, leads[more] | character >> 6 * more);
    while (more-- > 0)
        buffer_append_byte(out, 0x80 | (character >> 6 * more & 0x3f));
}

static locale_t unicode;

static void load_unicode(void)
{
    unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
}

static uint32_t fold(uint32_t character)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (character < 0x80)
        return character - 'A' < 26 ? character + ('a' - 'A') : character;
    pthread_once(&once, load_unicode);
    return unicode ? towlower_l(character, unicode) : character;
}

void text_fold(struct buffer *out, struct slice name)
{
    while (name.size)
        text_append_character(out, fold(text_take_character(&name)));
}

bool text_equal_folded(struct slice a, struct slice b)
{
    while (a.size && b.size)
        if (fold(text_take_character(&a)) != fold(text_take_character(&b)))
            return false;
    return a.size == b.size;
}

/* Counts insertions, removals, replacements and swaps of neighbours. */
static size_t edit_distance(struct slice a, struct slice b)
{
    unsigned char cost[WORD_SIZE_MAX + 1][WORD_SIZE_MAX + 1] = {{0}};
    for (size_t i = 0; i <= a.size; i++) {
        for (size_t j = 0; j <= b.size; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = (unsigned char)(i + j);
                continue;
            }
            uint32_t left = fold((unsigned char)a.data[i - 1]);
            uint32_t right = fold((unsigned char)b.data[j - 1]);
            int best = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
            best = MIN(best, cost[i - 1][j - 1] + (left != right));
            if (i > 1 && j > 1 && left == fold((unsigned char)b.data[j - 2]) &&
                right == fold((unsigned char)a.data[i - 2]))
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = (unsigned char)best;
        }
    }
    return cost[a.size][b.size];
}

const char *text_nearest(struct slice typed, const char *const *words, size_t count)
{
    const char *nearest = NULL;
    size_t best = typed.size / 3 + 2;
    for (size_t i = 0; i < count && typed.size <= WORD_SIZE_MAX; i++) {
        struct slice word = slice_of(words[i]);
        size_t distance = word.size <= WORD_SIZE_MAX ? edit_distance(typed, word) : SIZE_MAX;
        if (distance < best && distance < word.size) {
            best = distance;
            nearest = words[i];
        }
    }
    return nearest;
}

int text_compare_pointed(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

#define TEN_PAIRS(tens)                                                                            \
    tens "0" tens "1" tens "2" tens "3" tens "4" tens "5" tens "6" tens "7" tens "8" tens "9"

const char text_digit_pairs[] = TEN_PAIRS("0") TEN_PAIRS("1") TEN_PAIRS("2") TEN_PAIRS("3")
    TEN_PAIRS("4") TEN_PAIRS("5") TEN_PAIRS("6") TEN_PAIRS("7") TEN_PAIRS("8") TEN_PAIRS("9");

/* Reads eight digits at once: pairs are joined, then pairs of pairs, then the two halves. */
static bool read_eight_digits(const char *text, uint64_t *number)
{
    const uint64_t zeros = 0x3030303030303030U, high_halves = 0xf0f0f0f0f0f0f0f0U;
    uint64_t word;
    memcpy(&word, text, sizeof word);
    word = le64toh(word);
    if ((word & high_halves) != zeros || ((word + 0x0606060606060606U) & high_halves) != zeros)
        return false;
    word -= zeros;
    word = (word * 10 + (word >> 8)) & 0x00ff00ff00ff00ffU;
    word = (word * 100 + (word >> 16)) & 0x0000ffff0000ffffU;
    *number = (word * 10000 + (word >> 32)) & 0xffffffffU;
    return true;
}

bool text_to_unsigned(struct slice digits, uint64_t *number)
{
    uint64_t sum = 0;
    size_t i = 0;
    for (uint64_t eight;
         i + 8 <= MIN(digits.size, 16) && read_eight_digits(digits.data + i, &eight); i += 8)
        sum = sum * 100000000 + eight;
    for (; i < digits.size; i++) {
        unsigned digit = (unsigned char)digits.data[i] - (unsigned)'0';
        if (digit > 9 || (i >= 19 && sum > (UINT64_MAX - digit) / 10))
            return false;
        sum = sum * 10 + digit;
    }
    *number = sum;
    return digits.size > 0;
}

struct slice text_trimmed(struct slice text)
{
    while (text.size && isspace((unsigned char)text.data[0]))
        text = slice_after(text, 1);
    while (text.size && isspace((unsigned char)text.data[text.size - 1]))
        text.size--;
    return text;
}

struct slice text_take_digits(struct slice *text)
{
    struct slice digits = {text->data, 0};
    while (digits.size < text->size && (unsigned)(text->data[digits.size] - '0') <= 9)
        digits.size++;
    *text = slice_after(*text, digits.size);
    return digits;
}

bool text_read_hex(struct slice digits, uint64_t *number)
{
    *number = 0;
    for (size_t i = 0; i < digits.size; i++) {
        unsigned digit = (unsigned char)digits.data[i] - (unsigned)'0';
        unsigned letter = ((unsigned char)digits.data[i] | 0x20U) - 'a';
        if (digit > 9 && letter > 5)
            return false;
        *number = *number << 4 | (digit <= 9 ? digit : letter + 10);
    }
    return digits.size > 0 && digits.size <= 16;
}

struct slice text_take_field(struct slice *text, char separator)
{
    struct slice field = *text;
    const char *end = field.size ? memchr(field.data, separator, field.size) : NULL;
    if (end)
        field.size = (size_t)(end - field.data);
    *text = end ? slice_after(*text, field.size + 1) : NO_SLICE;
    return field;
}
