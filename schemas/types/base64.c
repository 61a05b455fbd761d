#include "schemas/types/base64.h"

#include <stdint.h>

static int digit_of(char letter)
{
    if (letter >= 'A' && letter <= 'Z')
        return letter - 'A';
    if (letter >= 'a' && letter <= 'z')
        return letter - 'a' + 26;
    if (letter >= '0' && letter <= '9')
        return letter - '0' + 52;
    if (letter == '+' || letter == '-')
        return 62;
    return letter == '/' || letter == '_' ? 63 : -1;
}

bool base64_decode(struct slice text, bool unpadded, char *bytes, size_t *size)
{
    if (text.size % 4 == 0)
        for (int pads = 0; pads < 2 && text.size && text.data[text.size - 1] == '='; pads++)
            text.size--;
    else if (!unpadded || text.size % 4 == 1)
        return false;

    uint32_t bits = 0;
    unsigned bit_count = 0;
    *size = 0;
    for (size_t i = 0; i < text.size; i++) {
        int digit = digit_of(text.data[i]);
        if (digit < 0)
            return false;
        bits = bits << 6 | (unsigned)digit;
        bit_count += 6;
        if (bit_count >= 8) {
            bit_count -= 8;
            bytes[(*size)++] = (char)(bits >> bit_count);
            bits &= (1U << bit_count) - 1;
        }
    }
    return bits == 0;
}
