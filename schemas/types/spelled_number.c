#include "base/text.h"
#include "schemas/json/json_scan.h"
#include "schemas/types/spelled.h"

/* No-break, narrow no-break and thin. */
static const char *const wide_spaces[] = {"\u00a0", "\u202f", "\u2009"};

bool spelled_take_space(struct slice *text)
{
    if (text->size && json_is_space(text->data[0])) {
        *text = slice_after(*text, 1);
        return true;
    }
    for (size_t i = 0; text->size && text->data[0] & 0x80 && i < ARRAY_COUNT(wide_spaces); i++)
        if (spelled_take(text, slice_of(wide_spaces[i])))
            return true;
    return false;
}

static bool drop_end(struct slice *text, struct slice mark)
{
    if (text->size < mark.size || !slice_equal(slice_after(*text, text->size - mark.size), mark))
        return false;
    text->size -= mark.size;
    return true;
}

static bool drop_space(struct slice *text)
{
    if (text->size && json_is_space(text->data[text->size - 1])) {
        text->size--;
        return true;
    }
    for (size_t i = 0;
         text->size && text->data[text->size - 1] & 0x80 && i < ARRAY_COUNT(wide_spaces); i++)
        if (drop_end(text, slice_of(wide_spaces[i])))
            return true;
    return false;
}

struct slice spelled_trim(struct slice text)
{
    while (spelled_take_space(&text) || drop_space(&text))
        continue;
    return text;
}

/* Returns whether it is negative: -1, (1) or 1-. */
static bool take_sign(struct slice *text)
{
    if (spelled_take(text, SLICE("-")) || spelled_take(text, SLICE("\u2212")))
        return true;
    if (spelled_take(text, SLICE("+")))
        return false;
    if (slice_starts_with(*text, SLICE("(")))
        return drop_end(text, SLICE(")")) && spelled_take(text, SLICE("("));
    return drop_end(text, SLICE("-"));
}

/* Returns '.', ',', ' ' for any other mark between digits, or 0. */
static char take_mark(struct slice *text)
{
    if (spelled_take(text, SLICE(".")))
        return '.';
    if (spelled_take(text, SLICE(",")))
        return ',';
    bool other = spelled_take_space(text) || spelled_take(text, SLICE("'")) ||
                 spelled_take(text, SLICE("\u2019"));
    return other ? ' ' : 0;
}

/* Whether digits can stand before the first thousands separator. */
static bool can_lead(struct slice digits)
{
    return digits.size >= 1 && digits.size <= 3 && digits.data[0] != '0';
}

/* Takes the further groups of 1,234,567, or India's 12,34,567, if there are such. */
static void take_groups(struct buffer *out, struct slice *text)
{
    struct slice rest = *text, ahead = *text;
    char mark = take_mark(&ahead);
    size_t start = out->size, count = 0, last_size = 0;
    for (ahead = rest; mark && take_mark(&ahead) == mark; rest = ahead, count++) {
        struct slice group = text_take_digits(&ahead);
        bool indian = mark == ',' && group.size == 2 && last_size != 3;
        if (group.size != 3 && !indian)
            break;
        buffer_append(out, group);
        last_size = group.size;
    }
    /* One point or comma with no other mark after it may as well be the decimal one. */
    ahead = rest;
    if (last_size == 3 && (count > 1 || mark == ' ' || take_mark(&ahead))) {
        ahead = rest;
        if (take_mark(&ahead) != mark) {
            *text = rest;
            return;
        }
    }
    out->size = start;
}

static bool take_exponent(struct buffer *out, struct slice *text)
{
    if (!spelled_take(text, SLICE("e")) && !spelled_take(text, SLICE("E")))
        return true;
    bool negative = !spelled_take(text, SLICE("+")) && spelled_take(text, SLICE("-"));
    struct slice digits = text_take_digits(text);
    buffer_append(out, negative ? SLICE("e-") : SLICE("e"));
    buffer_append(out, digits);
    return digits.size > 0;
}

static enum spelled write_number(struct buffer *out, struct slice text, bool doubt_point)
{
    if (take_sign(&text))
        buffer_append_byte(out, '-');
    struct slice whole = text_take_digits(&text);
    struct slice significant = whole;
    while (spelled_take(&significant, SLICE("0")))
        continue;
    buffer_append(out, significant.size ? significant : SLICE("0"));
    size_t ungrouped = text.size;
    if (can_lead(whole))
        take_groups(out, &text);
    bool grouped = text.size < ungrouped;

    char mark = take_mark(&text);
    struct slice fraction = text_take_digits(&text);
    if (mark == ' ' || (!whole.size && !fraction.size) || (mark == ',' && !fraction.size))
        return SPELLED_OTHERWISE;
    if (!grouped && !text.size && can_lead(whole) && fraction.size == 3 &&
        (mark == ',' || doubt_point))
        return SPELLED_SEPARATOR;
    if (fraction.size)
        buffer_append_byte(out, '.');
    buffer_append(out, fraction);
    return take_exponent(out, &text) && !text.size ? SPELLED_WELL : SPELLED_OTHERWISE;
}

enum spelled spelled_number(struct buffer *out, struct slice text, bool doubt_point)
{
    size_t start = out->size;
    enum spelled spelled = write_number(out, spelled_trim(text), doubt_point);
    if (spelled != SPELLED_WELL)
        out->size = start;
    return spelled;
}

struct slice spelled_special_number(struct slice text)
{
    if (text.size < 3 || json_is_digit(text.data[text.size - 1]) || text.data[text.size - 1] == '=')
        return NO_SLICE;
    if (text_equal_folded(text, SLICE("nan")))
        return SLICE("\"NaN\"");
    bool negative = spelled_take(&text, SLICE("-")) || spelled_take(&text, SLICE("NEGATIVE_"));
    if (!negative && !spelled_take(&text, SLICE("+")))
        spelled_take(&text, SLICE("POSITIVE_"));
    if (!text_equal_folded(text, SLICE("inf")) && !text_equal_folded(text, SLICE("infinity")))
        return NO_SLICE;
    return negative ? SLICE("\"-Infinity\"") : SLICE("\"Infinity\"");
}
