#include "processor/expr/datum.h"

#include "base/text.h"
#include "processor/expr/numeral.h"
#include "schemas/types/value.h"

struct datum datum_of_json(struct slice text, struct buffer *scratch)
{
    if (text.size == 0)
        return DATUM_NULL;
    enum json_kind kind = json_kind_of(text);
    return (struct datum){kind,
                          kind == JSON_STRING ? json_unescaped(scratch, json_inside(text)) : text};
}

bool datum_to_boolean(struct datum datum, bool *truth)
{
    static const char *const spellings[] = {"false", "true", "f",   "t", "n",
                                            "y",     "no",   "yes", "0", "1"};
    if (datum.kind == JSON_BOOLEAN) {
        *truth = datum.text.data[0] == 't';
        return true;
    }
    for (size_t i = 0; datum.kind == JSON_STRING && i < ARRAY_COUNT(spellings); i++) {
        if (text_equal_folded(text_trimmed(datum.text), slice_of(spellings[i]))) {
            *truth = i % 2;
            return true;
        }
    }
    return false;
}

static bool to_numeral(struct datum datum, struct numeral *numeral)
{
    if (datum.kind == JSON_STRING)
        return numeral_parse(text_trimmed(datum.text), numeral);
    return datum.kind == JSON_NUMBER && numeral_parse(datum.text, numeral);
}

static int compare_strings(struct slice a, struct slice b)
{
    struct instant left, right;
    if (!instant_parse(b, &right) || !instant_parse(a, &left))
        return slice_compare(a, b);
    if (left.seconds != right.seconds)
        return left.seconds < right.seconds ? -1 : 1;
    return left.nanos - right.nanos;
}

static bool compare_nested(struct slice a, struct slice b, int *order)
{
    struct buffer left = {0}, right = {0};
    bool encoded = value_encode(&left, a) && value_encode(&right, b);
    *order = slice_compare(buffer_slice(&left), buffer_slice(&right));
    buffer_free(&left);
    buffer_free(&right);
    return encoded;
}

bool datum_compare(struct datum a, struct datum b, int *order)
{
    if (a.kind == JSON_STRING && b.kind == JSON_STRING) {
        *order = compare_strings(a.text, b.text);
        return true;
    }
    if (a.kind == JSON_NUMBER || b.kind == JSON_NUMBER) {
        struct numeral left, right;
        if (!to_numeral(a, &left) || !to_numeral(b, &right))
            return false;
        *order = numeral_compare(&left, &right);
        return true;
    }
    if (a.kind == JSON_BOOLEAN || b.kind == JSON_BOOLEAN) {
        bool left, right;
        if (!datum_to_boolean(a, &left) || !datum_to_boolean(b, &right))
            return false;
        *order = left - right;
        return true;
    }
    return a.kind == b.kind && compare_nested(a.text, b.text, order);
}

const char *datum_kind_name(struct datum datum)
{
    static const char *const names[] = {
        [JSON_NULL] = "null",       [JSON_BOOLEAN] = "a boolean", [JSON_NUMBER] = "a number",
        [JSON_STRING] = "a string", [JSON_ARRAY] = "an array",    [JSON_OBJECT] = "an object",
    };
    return names[datum.kind];
}
