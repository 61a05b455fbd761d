/* The shortest digits are found by Raffaello Giulietti's method, Schubfach: scale the interval of
 * reals that round to the number by the one power of ten that leaves between 1 and 10 integers in
 * it. Then either one of them is a multiple of ten, or the nearest is the answer. */
#include "schemas/json/json_number.h"

#include <pthread.h>
#include <stdbool.h>
#include <string.h>

#include "base/text.h"

#define POWER_MIN (-292)
#define POWER_MAX 324
#define BIG_WORDS 20 /* Room for 10^POWER_MAX * 2^128. */

typedef unsigned __int128 uint128;

static inline char *put_pair(char *out, size_t number)
{
    memcpy(out, text_digit_pairs + 2 * number, 2);
    return out + 2;
}

static inline char *put_four(char *out, uint32_t number)
{
    return put_pair(put_pair(out, number / 100), number % 100);
}

static inline char *put_eight(char *out, uint32_t number)
{
    return put_four(put_four(out, number / 10000), number % 10000);
}

static inline char *put_up_to_two(char *out, size_t number)
{
    memcpy(out, text_digit_pairs + 2 * number + (number < 10), 2);
    return out + 2 - (number < 10);
}

static inline char *put_up_to_four(char *out, uint32_t number)
{
    return number < 100 ? put_up_to_two(out, number)
                        : put_pair(put_up_to_two(out, number / 100), number % 100);
}

static inline char *put_up_to_eight(char *out, uint32_t number)
{
    return number < 10000 ? put_up_to_four(out, number)
                          : put_four(put_up_to_four(out, number / 10000), number % 10000);
}

static char *put_digits(char *out, uint64_t number)
{
    const uint64_t group = 100000000;
    if (number < group)
        return put_up_to_eight(out, (uint32_t)number);
    uint64_t high = number / group;
    if (high < group)
        out = put_up_to_eight(out, (uint32_t)high);
    else
        out = put_eight(put_up_to_four(out, (uint32_t)(high / group)), (uint32_t)(high % group));
    return put_eight(out, (uint32_t)(number % group));
}

char *json_put_integer(char *out, int64_t number)
{
    *out = '-';
    return put_digits(out + (number < 0), number < 0 ? -(uint64_t)number : (uint64_t)number);
}

/* The first 128 bits of each power of ten, rounded up. */
static uint128 powers[POWER_MAX - POWER_MIN + 1];
static pthread_once_t powers_once = PTHREAD_ONCE_INIT;

/* A big number has its lowest word first. */
static uint128 leading_bits(const uint64_t *big, bool inexact)
{
    size_t top = BIG_WORDS - 1;
    while (!big[top])
        top--;
    int shift = __builtin_clzll(big[top]);
    uint128 third = (uint128)big[top - 2] << shift;
    inexact |= (uint64_t)third != 0;
    for (size_t i = 0; i < top - 2; i++)
        inexact |= big[i] != 0;
    return (((uint128)big[top] << 64 | big[top - 1]) << shift | third >> 64) + inexact;
}

static void compute_powers(void)
{
    uint64_t rising[BIG_WORDS] = {[2] = 1};
    for (int power = 0; power <= POWER_MAX; power++) {
        powers[power - POWER_MIN] = leading_bits(rising, false);
        uint128 carry = 0;
        for (size_t i = 0; i < BIG_WORDS; i++, carry >>= 64) {
            carry += (uint128)rising[i] * 10;
            rising[i] = (uint64_t)carry;
        }
    }
    uint64_t falling[BIG_WORDS] = {[BIG_WORDS - 1] = 1};
    for (int power = -1; power >= POWER_MIN; power--) {
        uint128 rest = 0;
        for (size_t i = BIG_WORDS; i-- > 0; rest %= 10) {
            rest = rest << 64 | falling[i];
            falling[i] = (uint64_t)(rest / 10);
        }
        powers[power - POWER_MIN] = leading_bits(falling, true);
    }
}

/* The product's top word, made odd if it is not exact. */
static uint64_t scale(uint128 power, uint64_t number)
{
    uint128 product = (power >> 64) * number + ((uint128)(uint64_t)power * number >> 64);
    return (uint64_t)(product >> 64) | ((uint64_t)product > 1);
}

struct shortest_decimal {
    uint64_t digits;
    int exponent;
};

/* The number is significand * 2^exponent. At the `edge` of a binade, its lower neighbour is half as
 * far as its upper one. The scaled values count quarters. */
static struct shortest_decimal shortest(uint64_t significand, int exponent, bool edge)
{
    pthread_once(&powers_once, compute_powers);
    int tens = (exponent * 1262611 - (edge ? 524031 : 0)) >> 22; /* log10 of the interval. */
    int shift = exponent + (-tens * 1741647 >> 19) + 1;          /* With log2 of the power. */
    uint128 power = powers[-tens - POWER_MIN];
    uint64_t open = significand & 1; /* A tie rounds to the even neighbour. */
    uint64_t lowest = scale(power, (4 * significand - 2 + edge) << shift) + open;
    uint64_t middle = scale(power, 4 * significand << shift);
    uint64_t highest = scale(power, (4 * significand + 2) << shift) - open;

    uint64_t below = middle / 4;
    uint64_t round = below / 10 * 10;
    bool down = lowest <= 4 * round;
    bool up = 4 * (round + 10) <= highest;
    if (round && down != up)
        return (struct shortest_decimal){round / 10 + up, tens + 1};
    down = lowest <= 4 * below;
    up = 4 * (below + 1) <= highest;
    if (down == up)
        up = middle + (below & 1) > 4 * below + 2;
    return (struct shortest_decimal){below + up, tens};
}

static char *put_text(char *out, struct slice text)
{
    return mempcpy(out, text.data, text.size);
}

static char *put_zeros(char *out, int count)
{
    memset(out, '0', (size_t)count);
    return out + count;
}

static char *put_decimal(char *out, struct shortest_decimal number)
{
    char room[JSON_NUMBER_ROOM];
    int count = (int)(put_digits(room, number.digits) - room);
    int whole = count + number.exponent; /* The digits before the point. */
    while (count > 1 && room[count - 1] == '0')
        count--;
    struct slice digits = {room, (size_t)count};
    bool scientific = whole > 21 || whole < -5;
    int point = scientific ? 1 : whole;
    if (point <= 0) {
        out = put_text(put_zeros(put_text(out, SLICE("0.")), -point), digits);
    } else if (point < count) {
        out = put_text(out, (struct slice){room, (size_t)point});
        *out++ = '.';
        out = put_text(out, slice_after(digits, (size_t)point));
    } else {
        out = put_zeros(put_text(out, digits), point - count);
        out = put_text(out, scientific ? SLICE("") : SLICE(".0"));
    }
    return scientific ? json_put_integer(put_text(out, SLICE("e")), whole - 1) : out;
}

static char *put_binary(char *out, uint64_t bits, int exponent_bits, int fraction_bits)
{
    uint64_t hidden = (uint64_t)1 << fraction_bits;
    uint64_t fraction = bits & (hidden - 1);
    int all_ones = (1 << exponent_bits) - 1;
    int biased = (int)(bits >> fraction_bits) & all_ones;
    bool negative = bits >> (exponent_bits + fraction_bits);
    if (biased == all_ones)
        return put_text(out, fraction   ? SLICE("\"NaN\"")
                             : negative ? SLICE("\"-Infinity\"")
                                        : SLICE("\"Infinity\""));
    if (negative)
        *out++ = '-';
    if (!biased && !fraction)
        return put_text(out, SLICE("0.0"));
    int exponent = (biased ? biased : 1) - all_ones / 2 - fraction_bits;
    return put_decimal(
        out, shortest(biased ? hidden | fraction : fraction, exponent, !fraction && biased > 1));
}

char *json_put_double(char *out, double number)
{
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    return put_binary(out, bits, 11, 52);
}

char *json_put_float(char *out, float number)
{
    uint32_t bits;
    memcpy(&bits, &number, sizeof bits);
    return put_binary(out, bits, 8, 23);
}
