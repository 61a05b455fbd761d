/* cast_plain.c: tells the values that need no cast. Whatever is in doubt is left to cast.c. */
#include "base/text.h"
#include "schemas/cast/cast.h"
#include "schemas/json/json_read.h"
#include "schemas/types/moment.h"

/* Zero has no sign, so a minus before a 0 is left to the cast. */
static bool is_plain_number(struct slice text, int64_t whole_digits_max, int64_t scale)
{
    bool negative = text.size && text.data[0] == '-';
    text = slice_after(text, negative);
    struct slice whole = text_take_digits(&text);
    if (!whole.size || (int64_t)whole.size > whole_digits_max ||
        (whole.data[0] == '0' && (negative || whole.size > 1)))
        return false;
    if (!text.size || text.data[0] != '.')
        return !text.size && scale == 0;
    text = slice_after(text, 1);
    return scale > 0 && (int64_t)text_take_digits(&text).size == scale && !text.size;
}

static bool is_plain_date(struct slice quoted)
{
    uint64_t year, month, day;
    struct moment ignored;
    return quoted.size == sizeof "\"2026-03-01\"" - 1 && quoted.data[0] == '"' &&
           quoted.data[5] == '-' && quoted.data[8] == '-' &&
           text_to_unsigned((struct slice){quoted.data + 1, 4}, &year) && year >= 1000 &&
           text_to_unsigned((struct slice){quoted.data + 6, 2}, &month) &&
           text_to_unsigned((struct slice){quoted.data + 9, 2}, &day) &&
           moment_of_date((int64_t)year, (int64_t)month, (int64_t)day, &ignored);
}

/* Any number of so many digits fits. A bit is worth a little more than 0.3 digits. */
static int64_t safe_digits(int bits)
{
    return ((bits ? bits : 64) - 1) * 3 / 10;
}

struct slice cast_plain(struct slice text, struct type type, enum cast_origin origin)
{
    bool quoted = text.data[0] == '"';
    struct slice bare = quoted && origin == CAST_FROM_CSV ? json_inside(text) : text;
    switch (type.kind) {
    case TYPE_STRING:
        return quoted ? text : NO_SLICE;
    case TYPE_BOOLEAN:
        return slice_equal(bare, SLICE("true")) || slice_equal(bare, SLICE("false")) ? bare
                                                                                     : NO_SLICE;
    case TYPE_INTEGER:
        return is_plain_number(bare, safe_digits(type.precision), 0) ? bare : NO_SLICE;
    case TYPE_DECIMAL:
        return is_plain_number(bare, type.precision - type.scale, type.scale) ? bare : NO_SLICE;
    case TYPE_DATE:
        return is_plain_date(text) ? text : NO_SLICE;
    default:
        return NO_SLICE;
    }
}
