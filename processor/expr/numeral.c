#include "processor/expr/numeral.h"

#include "base/memory.h"
#include "base/text.h"

#define EXPONENT_MAX 999999999999999

static int take_sign(struct slice *text)
{
    return !text_take_byte(text, '+') && text_take_byte(text, '-') ? -1 : 1;
}

static int64_t take_exponent(struct slice *text)
{
    struct slice rest = *text;
    if (!text_take_byte(&rest, 'e') && !text_take_byte(&rest, 'E'))
        return 0;
    int sign = take_sign(&rest);
    uint64_t exponent;
    if (!text_to_unsigned(text_take_digits(&rest), &exponent) || exponent > EXPONENT_MAX)
        return 0;
    *text = rest;
    return sign * (int64_t)exponent;
}

size_t numeral_scan(struct slice text, struct numeral *numeral)
{
    struct slice rest = text;
    int sign = take_sign(&rest);
    struct slice head = text_take_digits(&rest);
    struct slice tail = text_take_byte(&rest, '.') ? text_take_digits(&rest) : NO_SLICE;
    if (head.size + tail.size == 0)
        return 0;

    int64_t magnitude = take_exponent(&rest) + (int64_t)head.size;
    while (text_take_byte(head.size ? &head : &tail, '0'))
        magnitude--;
    *numeral = (struct numeral){head.size + tail.size ? sign : 0, head, tail, magnitude};
    return text.size - rest.size;
}

bool numeral_parse(struct slice text, struct numeral *numeral)
{
    return text.size && numeral_scan(text, numeral) == text.size;
}

static int digit_at(const struct numeral *numeral, size_t index)
{
    if (index < numeral->head.size)
        return numeral->head.data[index];
    index -= numeral->head.size;
    return index < numeral->tail.size ? numeral->tail.data[index] : '0';
}

int numeral_compare(const struct numeral *a, const struct numeral *b)
{
    if (a->sign != b->sign || a->sign == 0)
        return a->sign - b->sign;
    if (a->magnitude != b->magnitude)
        return a->magnitude > b->magnitude ? a->sign : -a->sign;
    size_t count = MAX(a->head.size + a->tail.size, b->head.size + b->tail.size);
    for (size_t i = 0; i < count; i++) {
        int order = digit_at(a, i) - digit_at(b, i);
        if (order)
            return order * a->sign;
    }
    return 0;
}
