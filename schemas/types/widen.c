#include "schemas/types/widen.h"

#include "base/memory.h"
#include "schemas/types/logical.h"

static struct type as_decimal(struct type integer)
{
    int bits = integer.precision;
    return (struct type){TYPE_DECIMAL, (int16_t)(bits <= 16 ? 5 : bits <= 32 ? 10 : 19), 0};
}

static struct type widen_decimals(struct type a, struct type b)
{
    if (a.scale == SCALE_VARIABLE || b.scale == SCALE_VARIABLE)
        return (struct type){TYPE_DECIMAL, 0, SCALE_VARIABLE};
    int scale = MAX(a.scale, b.scale);
    int digits = MAX(a.precision - a.scale, b.precision - b.scale) + scale;
    bool bounded = a.precision && b.precision && digits <= DECIMAL_DIGITS_MAX;
    return (struct type){TYPE_DECIMAL, (int16_t)(bounded ? digits : 0), (int16_t)scale};
}

struct type type_widen(struct type a, struct type b)
{
    struct type low = a.kind <= b.kind ? a : b;
    struct type high = a.kind <= b.kind ? b : a;
    if (low.kind == TYPE_UNKNOWN)
        return high;
    if (low.kind == TYPE_INTEGER && high.kind == TYPE_DECIMAL)
        low = as_decimal(low);
    if (low.kind == TYPE_INTEGER && high.kind == TYPE_FLOAT && low.precision <= 32)
        return (struct type){TYPE_FLOAT, 64, 0};
    if (low.kind != high.kind)
        return (struct type){TYPE_STRING, 0, 0};
    if (low.kind == TYPE_DECIMAL)
        return widen_decimals(low, high);
    return low.precision > high.precision ? low : high;
}
