/* From canonical forms, which value.c describes, back to JSON. These bytes come from storage, so
 * nothing here trusts them: a form is measured and checked first, and only then written. */
#include "schemas/types/value.h"

#include "base/pack.h"
#include "schemas/record/limits.h"
#include "schemas/types/value_format.h"

#define ZEROS_MAX 64
#define SCALE_SIZE_MAX 7
#define PAIR_MAX 99

/* 0.DIGITS times 10^scale. */
struct canonical_number {
    struct slice pairs; /* Empty for zero. */
    unsigned flip;      /* 0xff if it is negative: what its bytes are inverted with. */
    int64_t scale;
};

static bool is_number(unsigned tag)
{
    return tag >= TAG_HUGE_NEGATIVE && tag <= TAG_HUGE;
}

enum value_kind value_kind_of(struct slice canonical)
{
    unsigned tag = canonical.size ? (unsigned char)canonical.data[0] : TAG_NULL;
    if (is_number(tag))
        return VALUE_NUMBER;
    switch (tag) {
    case TAG_FALSE:
    case TAG_TRUE:
        return VALUE_BOOLEAN;
    case TAG_INSTANT:
        return VALUE_INSTANT;
    case TAG_STRING:
        return VALUE_TEXT;
    case TAG_ARRAY:
    case TAG_OBJECT:
        return VALUE_NESTED;
    default:
        return VALUE_NULL;
    }
}

static int64_t take_scale(struct unpacker *in, unsigned flip)
{
    unsigned size = (unpack_byte(in) ^ flip) - 1;
    int64_t scale = 0;
    in->failed |= size > SCALE_SIZE_MAX;
    for (unsigned i = 0; i < size && !in->failed; i++)
        scale = scale << 8 | (unpack_byte(in) ^ flip);
    return scale;
}

static inline struct canonical_number take_number(struct unpacker *in, unsigned tag)
{
    struct canonical_number number = {.flip = tag < TAG_ZERO ? 0xff : 0};
    if (tag == TAG_ZERO)
        return number;
    if (number.flip)
        tag = 2 * TAG_ZERO - tag;
    number.scale = tag == TAG_TINY   ? -take_scale(in, number.flip ^ 0xff)
                   : tag == TAG_HUGE ? take_scale(in, number.flip)
                                     : (int64_t)tag - TAG_SCALE_ZERO;
    for (size_t i = 0; i < in->rest.size; i++) {
        unsigned byte = (unsigned char)in->rest.data[i] ^ number.flip;
        if (byte / 2 > PAIR_MAX || byte == 0 || (i == 0 && byte / 2 < 10))
            break;
        if (byte % 2 == 0) {
            number.pairs = unpack_raw(in, i + 1);
            return number;
        }
    }
    in->failed = true;
    return number;
}

static struct slice take_string(struct unpacker *in)
{
    const char *end = in->rest.size ? memchr(in->rest.data, TAG_END, in->rest.size) : NULL;
    struct slice text = unpack_raw(in, end ? (size_t)(end - in->rest.data) : SIZE_MAX);
    unpack_byte(in);
    return text;
}

/* Takes the byte that ends an array or object, if it is next. Also true when the input ends. */
static bool take_end(struct unpacker *in)
{
    if (!in->failed && in->rest.size && in->rest.data[0] != TAG_END)
        return false;
    unpack_byte(in);
    return true;
}

static void skip_form(struct unpacker *in, unsigned level)
{
    unsigned tag = unpack_byte(in);
    if (is_number(tag)) {
        take_number(in, tag);
    } else if (tag == TAG_STRING) {
        take_string(in);
    } else if (tag == TAG_INSTANT) {
        unpack_raw(in, INSTANT_SECONDS_SIZE + INSTANT_NANOS_SIZE);
    } else if ((tag == TAG_ARRAY || tag == TAG_OBJECT) && level < NESTING_MAX) {
        while (!take_end(in)) {
            if (tag == TAG_OBJECT) {
                in->failed |= unpack_byte(in) != TAG_STRING;
                take_string(in);
            }
            skip_form(in, level + 1);
        }
    } else if (tag < TAG_NULL || tag > TAG_TRUE) {
        in->failed = true;
    }
}

struct slice value_take(struct slice *canonical)
{
    struct unpacker in = {.rest = *canonical};
    skip_form(&in, 0);
    struct slice form = {canonical->data, canonical->size - in.rest.size};
    /* Nothing can be found after damage, and leaving it would keep a caller's loop going. */
    *canonical = in.failed ? NO_SLICE : in.rest;
    return in.failed ? NO_SLICE : form;
}

/* Puts the digits, of which there may be one 0 too many, and returns their true count. */
static size_t put_digits(char *at, struct canonical_number number)
{
    for (size_t i = 0; i < number.pairs.size; i++) {
        unsigned pair = ((unsigned char)number.pairs.data[i] ^ number.flip) / 2;
        *at++ = (char)('0' + pair / 10);
        *at++ = (char)('0' + pair % 10);
    }
    return 2 * number.pairs.size - (at[-1] == '0');
}

/* Returns the size with the point, which is left out if no digit would follow it. */
static size_t put_point(char *digits, size_t count, size_t before)
{
    if (before == count)
        return count;
    memmove(digits + before + 1, digits + before, count - before);
    digits[before] = '.';
    return count + 1;
}

static void write_number(struct buffer *out, struct canonical_number number)
{
    if (!number.pairs.size) {
        buffer_append_byte(out, '0');
        return;
    }
    if (number.flip)
        buffer_append_byte(out, '-');
    char *at = buffer_reserve(out, 2 * number.pairs.size + ZEROS_MAX + 2);
    size_t count = put_digits(at, number);
    int64_t scale = number.scale;

    if (scale < -ZEROS_MAX || scale > (int64_t)count + ZEROS_MAX) {
        out->size += put_point(at, count, 1);
        buffer_append(out, scale > 0 ? SLICE("e") : SLICE("e-"));
        buffer_append_decimal(out, (uint64_t)(scale > 0 ? scale - 1 : 1 - scale));
    } else if (scale <= 0) {
        size_t lead = (size_t)(2 - scale);
        memmove(at + lead, at, count);
        memset(at, '0', lead);
        at[1] = '.';
        out->size += lead + count;
    } else if ((size_t)scale > count) {
        memset(at + count, '0', (size_t)scale - count);
        out->size += (size_t)scale;
    } else {
        out->size += put_point(at, count, (size_t)scale);
    }
}

static void write_string(struct buffer *out, struct slice text, enum json_spelling spelling)
{
    if (!text.size || !memchr(text.data, STRING_ESCAPE, text.size)) {
        json_write_string_as(out, text, spelling);
        return;
    }
    struct buffer plain = {0};
    for (size_t i = 0; i < text.size; i++) {
        bool escaped = text.data[i] == STRING_ESCAPE && i + 1 < text.size;
        i += escaped;
        buffer_append_byte(&plain, (unsigned char)text.data[i] - (unsigned)escaped);
    }
    json_write_string_as(out, buffer_slice(&plain), spelling);
    buffer_free(&plain);
}

static struct instant take_instant(struct unpacker *in)
{
    int64_t seconds = (int64_t)unpack_big_endian(in, INSTANT_SECONDS_SIZE) - INSTANT_SECONDS_BIAS;
    return (struct instant){seconds, (int32_t)unpack_big_endian(in, INSTANT_NANOS_SIZE)};
}

struct instant value_instant(struct slice form)
{
    return take_instant(&(struct unpacker){.rest = slice_after(form, 1)});
}

static void write_form(struct buffer *out, struct unpacker *in, enum json_spelling spelling);

static void write_nested(struct buffer *out, struct unpacker *in, bool named,
                         enum json_spelling spelling)
{
    buffer_append_byte(out, named ? '{' : '[');
    for (size_t i = 0; !take_end(in); i++) {
        if (i > 0)
            buffer_append_byte(out, named && i % 2 ? ':' : ',');
        write_form(out, in, spelling);
    }
    buffer_append_byte(out, named ? '}' : ']');
}

static void write_form(struct buffer *out, struct unpacker *in, enum json_spelling spelling)
{
    unsigned tag = unpack_byte(in);
    if (is_number(tag))
        write_number(out, take_number(in, tag));
    else if (tag == TAG_STRING)
        write_string(out, take_string(in), spelling);
    else if (tag == TAG_INSTANT)
        instant_write(out, take_instant(in));
    else if (tag == TAG_ARRAY || tag == TAG_OBJECT)
        write_nested(out, in, tag == TAG_OBJECT, spelling);
    else if (tag == TAG_TRUE || tag == TAG_FALSE)
        buffer_append(out, tag == TAG_TRUE ? SLICE("true") : SLICE("false"));
    else
        buffer_append(out, SLICE("null"));
}

void value_write(struct buffer *out, struct slice canonical, enum json_spelling spelling)
{
    /* Most stamps are one instant, which any bytes make. */
    if (canonical.size == 1 + INSTANT_SECONDS_SIZE + INSTANT_NANOS_SIZE &&
        (unsigned char)canonical.data[0] == TAG_INSTANT) {
        instant_write(out, take_instant(&(struct unpacker){.rest = slice_after(canonical, 1)}));
        return;
    }
    /* A damaged form comes out empty, and so as null. */
    struct unpacker in = {.rest = value_take(&canonical)};
    write_form(out, &in, spelling);
}
