/* From JSON to canonical forms; value_write.c has the way back. The bytes, in hex:
 *
 *   null      01
 *   false     02
 *   true      03
 *   number    1e to 82, and more as below
 *   instant   b0, the seconds since 1970 plus 2^39 in 5 bytes, the nanoseconds in 4; highest first
 *   string    c0, its UTF-8 with 00 written as 01 01 and 01 as 01 02, then 00
 *   array     d0, the form of each element, then 00
 *   object    e0, the forms of each member's name and value, by rising name, then 00.
 *             Of the members with one name, only the last is kept.
 *
 * Zero, of either sign, is 50 alone. A positive number is taken as 0.DIGITS times 10^SCALE, where
 * neither the first nor the last digit is 0. Its form starts with
 *
 *   SCALE below -7    51, then -SCALE as pack.h's ordered integer, with every bit inverted
 *   -7 to 40          59 + SCALE, which is 52 to 81
 *   above 40          82, then SCALE as an ordered integer
 *
 * and goes on with the digits, two to a byte, an odd count filled up with a 0. The pair P (0 to 99)
 * is the byte 2P + 1, but the last pair is 2P: so the form shows its own end, and sorts below the
 * same digits continued. A negative number is the form of its magnitude, with the first byte
 * subtracted from a0 and every bit of the others inverted.
 *
 *   1234567   60 19 45 71 8c        1.5   5a 1e        -1.5   46 e1        0.05   58 64
 */
#include "schemas/types/value.h"

#include <stdlib.h>

#include "base/pack.h"
#include "schemas/json/json_read.h"
#include "schemas/json/json_scan.h"
#include "schemas/types/value_format.h"

#define EXPONENT_MAX 999999999999999

/* 0.DIGITS times 10^scale. The digits stay in the text, where a point may lie among them. */
struct canonical_decimal {
    const char *first, *end; /* Equal for zero. */
    int64_t scale;
    bool negative;
};

static bool read_exponent(const char *at, const char *end, int64_t *exponent)
{
    bool negative = *at == '-';
    int64_t sum = 0;
    for (at += !json_is_digit(*at); at < end; at++) {
        sum = sum * 10 + (*at - '0');
        if (sum > EXPONENT_MAX)
            return false;
    }
    *exponent = negative ? -sum : sum;
    return true;
}

/* Takes a JSON number, or what spells_number accepts. */
static inline bool read_decimal(struct slice text, struct canonical_decimal *decimal)
{
    const char *text_end = text.data + text.size;
    const char *first = text.data + (text.data[0] == '-' || text.data[0] == '+');
    const char *point = json_skip_digits(first, text_end);
    const char *end =
        point < text_end && *point == '.' ? json_skip_digits(point + 1, text_end) : point;
    int64_t exponent = 0;
    if (end < text_end && !read_exponent(end + 1, text_end, &exponent))
        return false;

    while (first < end && (*first == '0' || *first == '.'))
        first++;
    while (first < end && (end[-1] == '0' || end[-1] == '.'))
        end--;
    *decimal = (struct canonical_decimal){first, end, exponent + (point - first) + (first > point),
                                          text.data[0] == '-'};
    return true;
}

/* Gives zeros past the end. */
static inline unsigned take_digit(struct canonical_decimal *decimal)
{
    if (decimal->first == decimal->end)
        return 0;
    if (*decimal->first == '.')
        decimal->first++;
    return (unsigned)(*decimal->first++ - '0');
}

static void invert_from(struct buffer *out, size_t start)
{
    for (size_t i = start; i < out->size; i++)
        out->data[i] = (char)~out->data[i];
}

static void encode_scale(struct buffer *out, int64_t scale)
{
    if (scale < TAG_SCALE_MIN) {
        buffer_append_byte(out, TAG_TINY);
        size_t start = out->size;
        pack_ordered(out, (uint64_t)-scale);
        invert_from(out, start);
    } else if (scale > TAG_SCALE_MAX) {
        buffer_append_byte(out, TAG_HUGE);
        pack_ordered(out, (uint64_t)scale);
    } else {
        buffer_append_byte(out, (unsigned)(TAG_SCALE_ZERO + scale));
    }
}

static bool encode_number(struct buffer *out, struct slice text)
{
    struct canonical_decimal decimal;
    if (!read_decimal(text, &decimal))
        return false;
    if (decimal.first == decimal.end) {
        buffer_append_byte(out, TAG_ZERO);
        return true;
    }
    size_t start = out->size;
    encode_scale(out, decimal.scale);
    char *at = buffer_reserve(out, text.size / 2 + 1);
    while (decimal.first < decimal.end) {
        unsigned pair = take_digit(&decimal) * 10;
        pair += take_digit(&decimal);
        *at++ = (char)(2 * pair + (decimal.first < decimal.end));
    }
    out->size = (size_t)(at - out->data);
    if (decimal.negative) {
        out->data[start] = (char)(2 * TAG_ZERO - (unsigned char)out->data[start]);
        invert_from(out, start + 1);
    }
    return true;
}

static bool has_escape(struct slice text)
{
    return memchr(text.data, '\\', text.size) != NULL;
}

/* Widens the bytes 00 and 01 in place, from the back. */
static void escape_from(struct buffer *out, size_t start)
{
    size_t more = 0;
    for (size_t i = start; i < out->size; i++)
        more += (unsigned char)out->data[i] <= STRING_ESCAPE;
    char *from = buffer_reserve(out, more);
    char *to = from + more;
    out->size += more;
    while (to > from) {
        unsigned char byte = (unsigned char)*--from;
        *--to = (char)(byte + (byte <= STRING_ESCAPE));
        if (byte <= STRING_ESCAPE)
            *--to = STRING_ESCAPE;
    }
}

static void encode_string(struct buffer *out, struct slice text)
{
    buffer_append_byte(out, TAG_STRING);
    if (has_escape(text)) {
        size_t start = out->size;
        json_unescape(out, json_inside(text));
        escape_from(out, start);
    } else {
        /* JSON has no control characters but escaped ones. */
        buffer_append(out, json_inside(text));
    }
    buffer_append_byte(out, TAG_END);
}

static bool encode_scalar(struct buffer *out, struct slice text)
{
    switch (json_kind_of(text)) {
    case JSON_NUMBER:
        return encode_number(out, text);
    case JSON_STRING:
        encode_string(out, text);
        return true;
    case JSON_BOOLEAN:
        buffer_append_byte(out, text.data[0] == 't' ? TAG_TRUE : TAG_FALSE);
        return true;
    default:
        buffer_append_byte(out, TAG_NULL);
        return true;
    }
}

/* Where a member's two forms lie in the output. */
struct object_member {
    size_t start, size;
};

/* One pass over an array or object. Validation has bounded its depth. */
struct encoder {
    struct buffer *out;
    const char *at, *end;
    LIST(struct object_member) members; /* Of all open objects, the innermost last. */
    struct buffer sorted;
};

/* A name's form ends at its only zero byte, so it compares as C text. */
static int compare_names(const struct object_member *a, const struct object_member *b,
                         const char *forms)
{
    return strcmp(forms + a->start, forms + b->start);
}

static int compare_members(const void *left, const void *right, void *forms)
{
    const struct object_member *a = left, *b = right;
    int order = compare_names(a, b, forms);
    return order ? order : (a->start > b->start) - (a->start < b->start);
}

static void sort_members(struct encoder *encoder, struct object_member *members, size_t count)
{
    struct buffer *out = encoder->out;
    size_t start = members[0].start;
    qsort_r(members, count, sizeof *members, compare_members, out->data);
    encoder->sorted.size = 0;
    for (size_t i = 0; i < count; i++)
        if (i + 1 == count || compare_names(&members[i], &members[i + 1], out->data) != 0)
            buffer_append(&encoder->sorted,
                          (struct slice){out->data + members[i].start, members[i].size});
    out->size = start;
    buffer_append(out, buffer_slice(&encoder->sorted));
}

/* Moves to the next name or value, or else past the closing bracket. */
static bool find_item(struct encoder *encoder)
{
    while (json_is_space(*encoder->at) || *encoder->at == ',' || *encoder->at == ':')
        encoder->at++;
    if (*encoder->at != ']' && *encoder->at != '}')
        return true;
    encoder->at++;
    return false;
}

static bool encode_item(struct encoder *encoder);

static bool encode_elements(struct encoder *encoder)
{
    while (find_item(encoder))
        if (!encode_item(encoder))
            return false;
    return true;
}

static bool encode_members(struct encoder *encoder)
{
    size_t first = encoder->members.count;
    while (find_item(encoder)) {
        size_t start = encoder->out->size;
        if (!encode_item(encoder) || !find_item(encoder) || !encode_item(encoder))
            return false;
        LIST_PUSH(encoder->members, (struct object_member){start, encoder->out->size - start});
    }
    if (encoder->members.count - first > 1)
        sort_members(encoder, encoder->members.items + first, encoder->members.count - first);
    encoder->members.count = first;
    return true;
}

static bool encode_item(struct encoder *encoder)
{
    const char *start = encoder->at;
    if (*start != '[' && *start != '{') {
        encoder->at = json_skip_value(start, encoder->end);
        return encode_scalar(encoder->out, (struct slice){start, (size_t)(encoder->at - start)});
    }
    encoder->at++;
    buffer_append_byte(encoder->out, *start == '[' ? TAG_ARRAY : TAG_OBJECT);
    bool encoded = *start == '[' ? encode_elements(encoder) : encode_members(encoder);
    buffer_append_byte(encoder->out, TAG_END);
    return encoded;
}

static bool encode_nested(struct buffer *out, struct slice text)
{
    struct encoder encoder = {.out = out, .at = text.data, .end = text.data + text.size};
    size_t start = out->size;
    bool encoded = encode_item(&encoder);
    if (!encoded)
        out->size = start;
    free(encoder.members.items);
    buffer_free(&encoder.sorted);
    return encoded;
}

static struct slice or_null(struct slice text)
{
    return text.size ? text : SLICE("null");
}

bool value_encode(struct buffer *out, struct slice text)
{
    text = or_null(text);
    return json_kind_of(text) >= JSON_ARRAY ? encode_nested(out, text) : encode_scalar(out, text);
}

void value_encode_instant(struct buffer *out, struct instant instant)
{
    instant = instant_clamp(instant);
    buffer_append_byte(out, TAG_INSTANT);
    pack_big_endian(out, (uint64_t)(instant.seconds + INSTANT_SECONDS_BIAS), INSTANT_SECONDS_SIZE);
    pack_big_endian(out, (uint64_t)instant.nanos, INSTANT_NANOS_SIZE);
}

/* The digits before a point may be missing, as Oracle writes a half: ".5". */
static bool spells_number(struct slice text)
{
    if (!text.size)
        return false;
    const char *end = text.data + text.size;
    const char *at = json_skip_digits(text.data + (*text.data == '-' || *text.data == '+'), end);
    if (at < end && *at == '.')
        at = json_skip_digits(at + 1, end);
    return at == end && json_is_digit(end[-1]);
}

bool value_encode_sequence(struct buffer *out, struct slice text)
{
    if (!text.size || json_kind_of(text) != JSON_STRING)
        return value_encode(out, text);
    struct buffer scratch = {0};
    struct slice spelled = json_unescaped(&scratch, json_inside(text));
    struct instant instant;
    if (spells_number(spelled))
        encode_number(out, spelled);
    else if (instant_parse(spelled, &instant))
        value_encode_instant(out, instant);
    else
        encode_string(out, text);
    buffer_free(&scratch);
    return true;
}

static bool is_all_digits(struct slice text)
{
    return json_skip_digits(text.data, text.data + text.size) == text.data + text.size;
}

/* The two texts differ. */
static bool numbers_equal(struct slice a_text, struct slice b_text)
{
    if (is_all_digits(a_text) && is_all_digits(b_text))
        return false;
    struct canonical_decimal a, b;
    if (!read_decimal(a_text, &a) || !read_decimal(b_text, &b))
        return false;
    if (a.first == a.end || b.first == b.end)
        return a.first == a.end && b.first == b.end;
    if (a.negative != b.negative || a.scale != b.scale)
        return false;
    while (a.first < a.end || b.first < b.end)
        if (take_digit(&a) != take_digit(&b))
            return false;
    return true;
}

static bool forms_equal(struct slice a_text, struct slice b_text)
{
    struct buffer a = {0}, b = {0};
    bool equal = value_encode(&a, a_text) && value_encode(&b, b_text) &&
                 slice_equal(buffer_slice(&a), buffer_slice(&b));
    buffer_free(&a);
    buffer_free(&b);
    return equal;
}

bool value_equal(struct slice a_text, struct slice b_text)
{
    a_text = or_null(a_text);
    b_text = or_null(b_text);
    if (slice_equal(a_text, b_text))
        return true;
    enum json_kind kind = json_kind_of(a_text);
    if (kind != json_kind_of(b_text) || kind == JSON_BOOLEAN)
        return false;
    if (kind == JSON_NUMBER)
        return numbers_equal(a_text, b_text);
    if (kind == JSON_STRING && !has_escape(a_text) && !has_escape(b_text))
        return false;
    return forms_equal(a_text, b_text);
}
