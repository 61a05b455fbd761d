#include "schemas/types/decimal.h"

#include "schemas/json/json_scan.h"

/* A longer exponent is as far out of every range as this one. */
#define EXPONENT_MAX 1000000000000
#define LIMB_DIGITS 9
#define LIMB_BASE 1000000000

static int64_t read_exponent(const char *at, const char *end)
{
    bool negative = *at == '-';
    int64_t sum = 0;
    for (at += !json_is_digit(*at); at < end; at++)
        sum = MIN(sum * 10 + (*at - '0'), EXPONENT_MAX);
    return negative ? -sum : sum;
}

struct decimal decimal_read(struct slice number)
{
    const char *number_end = number.data + number.size;
    const char *first = number.data + (number.data[0] == '-');
    const char *point = json_skip_digits(first, number_end);
    const char *end =
        point < number_end && *point == '.' ? json_skip_digits(point + 1, number_end) : point;
    int64_t exponent = end < number_end ? read_exponent(end + 1, number_end) : 0;
    int64_t scale = MAX((end > point ? end - point - 1 : 0) - exponent, 0);

    while (first < end && (*first == '0' || *first == '.'))
        first++;
    while (first < end && (end[-1] == '0' || end[-1] == '.'))
        end--;
    if (first == end)
        return (struct decimal){.digits = first, .scale = scale};
    return (struct decimal){
        .digits = first,
        .digit_count = end - first - (first < point && point < end),
        .exponent = exponent + (point - end) + (end > point),
        .scale = scale,
        .negative = number.data[0] == '-',
    };
}

static bool is_scale(int64_t scale)
{
    return scale >= -DECIMAL_DIGITS_MAX && scale <= DECIMAL_DIGITS_MAX;
}

/* The digits in the number times 10^scale. */
static int64_t width_at(struct decimal decimal, int64_t scale)
{
    return decimal.digit_count ? decimal.digit_count + decimal.exponent + scale : 0;
}

bool decimal_fits(struct decimal decimal, int64_t precision, int64_t scale)
{
    return is_scale(scale) && width_at(decimal, scale) <= precision &&
           (!decimal.digit_count || decimal.exponent + scale >= 0);
}

/* Gives zeros past the end. */
static unsigned take_digit(struct decimal *decimal)
{
    if (!decimal->digit_count)
        return 0;
    decimal->digit_count--;
    decimal->digits += *decimal->digits == '.';
    return (unsigned)(*decimal->digits++ - '0');
}

bool decimal_write(struct buffer *out, struct decimal decimal, int64_t scale)
{
    if (!decimal_fits(decimal, DECIMAL_DIGITS_MAX, scale))
        return false;
    scale = MAX(scale, 0);
    int64_t width = width_at(decimal, scale);
    int64_t places = MAX(width, scale + 1);
    char *at = buffer_reserve(out, (size_t)places + 2);
    if (decimal.negative)
        *at++ = '-';
    for (; places > 0; places--) {
        if (places == scale)
            *at++ = '.';
        *at++ = (char)('0' + (places > width ? 0 : take_digit(&decimal)));
    }
    out->size = (size_t)(at - out->data);
    return true;
}

bool decimal_to_integer(struct decimal decimal, int64_t *number)
{
    if (!decimal_fits(decimal, 19, 0))
        return false;
    uint64_t magnitude = 0;
    for (int64_t width = width_at(decimal, 0); width > 0; width--)
        magnitude = magnitude * 10 + take_digit(&decimal);
    if (magnitude > (uint64_t)INT64_MAX + decimal.negative)
        return false;
    *number = (int64_t)(decimal.negative ? 0 - magnitude : magnitude);
    return true;
}

/* Takes a number of `count` limbs, the lowest first, to number * factor + carry. Returns its new
 * count. It is inlined so that the division is by a constant. */
static inline __attribute__((always_inline)) size_t
multiply_add(uint32_t *limbs, size_t count, uint64_t base, uint64_t factor, uint64_t carry)
{
    size_t i = 0;
    for (; i < count || carry; i++) {
        carry += i < count ? limbs[i] * factor : 0;
        limbs[i] = (uint32_t)(carry % base);
        carry /= base;
    }
    return i;
}

bool decimal_to_bytes(struct buffer *out, struct decimal decimal, int64_t scale)
{
    if (!decimal_fits(decimal, DECIMAL_DIGITS_MAX, scale))
        return false;
    uint32_t limbs[DECIMAL_BYTES_MAX / 4 + 2];
    size_t count = 0;
    for (int64_t width = width_at(decimal, scale); width > 0;) {
        uint64_t factor = 1, group = 0;
        for (; width > 0 && factor < LIMB_BASE; width--, factor *= 10)
            group = group * 10 + take_digit(&decimal);
        count = multiply_add(limbs, count, 1ULL << 32, factor, group);
    }

    size_t size = count * 4 + 1;
    unsigned char *bytes = (unsigned char *)buffer_reserve(out, size);
    unsigned sign = decimal.negative ? 0xff : 0;
    unsigned carry = decimal.negative;
    for (size_t i = 0; i < size; i++, carry >>= 8) {
        carry += ((i / 4 < count ? limbs[i / 4] >> i % 4 * 8 : 0) & 0xff) ^ sign;
        bytes[size - 1 - i] = (unsigned char)carry;
    }
    size_t needless = 0;
    while (needless + 1 < size && bytes[needless] == sign && (bytes[needless + 1] ^ sign) < 0x80)
        needless++;
    memmove(bytes, bytes + needless, size - needless);
    out->size += size - needless;
    return true;
}

/* Writes the digits from `first` up to `end`, of which the first is not 0. */
static bool write_digits(struct buffer *out, const char *first, const char *end, bool negative,
                         int64_t scale)
{
    return is_scale(scale) &&
           decimal_write(out, (struct decimal){first, end - first, -scale, 0, negative}, scale);
}

bool decimal_write_integer(struct buffer *out, int64_t number, int64_t scale)
{
    char digits[20];
    char *end = digits + sizeof digits, *first = end;
    for (uint64_t rest = number < 0 ? 0 - (uint64_t)number : (uint64_t)number; rest; rest /= 10)
        *--first = (char)('0' + rest % 10);
    return write_digits(out, first, end, number < 0, scale);
}

static bool write_wide(struct buffer *out, struct slice bytes, unsigned sign, int64_t scale)
{
    uint32_t limbs[DECIMAL_DIGITS_MAX / LIMB_DIGITS + 1];
    size_t count = 0;
    for (size_t at = 0; at < bytes.size;) {
        uint64_t factor = 1, group = 0;
        for (; at < bytes.size && factor < 1ULL << 32; at++, factor <<= 8)
            group = group << 8 | ((unsigned char)bytes.data[at] ^ sign);
        count = multiply_add(limbs, count, LIMB_BASE, factor, group);
    }
    count = multiply_add(limbs, count, LIMB_BASE, 1, sign != 0);

    char digits[ARRAY_COUNT(limbs) * LIMB_DIGITS];
    char *end = digits + sizeof digits, *first = end;
    for (size_t i = 0; i < count; i++)
        for (uint32_t rest = limbs[i], place = 0; i + 1 < count ? place < LIMB_DIGITS : rest > 0;
             rest /= 10, place++)
            *--first = (char)('0' + rest % 10);
    return write_digits(out, first, end, sign != 0, scale);
}

bool decimal_write_bytes(struct buffer *out, struct slice bytes, int64_t scale)
{
    if (!bytes.size || bytes.size > DECIMAL_BYTES_MAX)
        return false;
    bool negative = (unsigned char)bytes.data[0] >= 0x80;
    if (bytes.size > 8)
        return write_wide(out, bytes, negative ? 0xff : 0, scale);
    uint64_t bits = negative ? UINT64_MAX : 0;
    for (size_t i = 0; i < bytes.size; i++)
        bits = bits << 8 | (unsigned char)bytes.data[i];
    return decimal_write_integer(out, (int64_t)bits, scale);
}
