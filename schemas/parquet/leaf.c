#include "schemas/parquet/leaf.h"

#include <math.h>

#include "schemas/json/json_number.h"
#include "schemas/json/json_read.h"
#include "schemas/json/json_scan.h"
#include "schemas/json/json_write.h"
#include "schemas/types/logical.h"
#include "schemas/types/moment.h"

#define JULIAN_DAY_OF_1970 2440588

double parquet_real_of(struct slice value)
{
    if (value.size == 4) {
        union {
            uint32_t bits;
            float real;
        } narrow = {parquet_load32(value.data)};
        return narrow.real;
    }
    union {
        uint64_t bits;
        double real;
    } wide = {parquet_load64(value.data)};
    return wide.real;
}

static float half_of(struct slice value)
{
    unsigned bits = (unsigned char)value.data[0] | (unsigned)(unsigned char)value.data[1] << 8;
    int exponent = (int)(bits >> 10 & 31);
    unsigned fraction = bits & 1023;
    float size = exponent == 31 ? (fraction ? NAN : INFINITY)
                 : exponent     ? ldexpf((float)(fraction + 1024), exponent - 25)
                                : ldexpf((float)fraction, -24);
    return bits >> 15 ? -size : size;
}

static char *put_float(char *at, struct slice value)
{
    if (value.size == 8)
        return json_put_double(at, parquet_real_of(value));
    return json_put_float(at, value.size == 4 ? (float)parquet_real_of(value) : half_of(value));
}

static bool write_decimal(struct buffer *out, const struct parquet_leaf *leaf, struct slice value)
{
    if (leaf->physical < PHYSICAL_BYTES)
        return decimal_write_integer(out, parquet_integer_of(value), leaf->type.scale);
    /* Most are far narrower than their column, and 8 bytes or fewer are written faster. */
    while (value.size > 8 && (unsigned char)value.data[0] == (value.data[1] & 0x80 ? 0xff : 0))
        value = slice_after(value, 1);
    return decimal_write_bytes(out, value, leaf->type.scale);
}

static struct moment moment_of_value(struct slice value, struct type type)
{
    int64_t count = parquet_integer_of(value);
    if (type.kind != TYPE_TIME && count == -parquet_infinity(type))
        return (struct moment){.infinity = -1};
    return moment_of_count(count, type);
}

/* Nanoseconds within a day, and then the Julian day. */
static struct moment moment_of_int96(struct slice value)
{
    struct moment moment = moment_of_count((int64_t)parquet_load64(value.data),
                                           (struct type){.kind = TYPE_TIME, .precision = 9});
    int64_t day = (int32_t)parquet_load32(value.data + 8);
    moment.seconds += (day - JULIAN_DAY_OF_1970) * SECONDS_PER_DAY;
    return moment;
}

static enum leaf_fault write_string(struct buffer *out, struct slice text)
{
    const char *end = text.data + text.size;
    if (json_skip_plain(text.data, end) == end) {
        char *at = buffer_reserve(out, text.size + 2);
        at[0] = at[text.size + 1] = '"';
        slice_put(at + 1, text);
        out->size += text.size + 2;
    } else if (json_is_utf8(text)) {
        json_write_string(out, text);
    } else {
        json_write_base64(out, text);
        return LEAF_NOT_UTF8;
    }
    return LEAF_SOUND;
}

static enum leaf_fault write_json(struct buffer *out, struct slice text)
{
    struct json_document document = {0};
    struct error ignored;
    bool valid = json_parse(&document, text, 0, &ignored);
    if (!valid)
        json_write_base64(out, text);
    else if (document.tokens->spaced)
        json_compact(out, document.tokens->text);
    else
        buffer_append(out, document.tokens->text);
    json_document_free(&document);
    return valid ? LEAF_SOUND : LEAF_NOT_JSON;
}

enum leaf_fault parquet_leaf_write(struct buffer *out, const struct parquet_leaf *leaf,
                                   struct slice value)
{
    char *at = buffer_reserve(out, JSON_NUMBER_ROOM);
    switch (leaf->form) {
    case LEAF_NULL:
        buffer_append(out, SLICE("null"));
        break;
    case LEAF_BOOLEAN:
        buffer_append(out, value.data[0] ? SLICE("true") : SLICE("false"));
        break;
    case LEAF_INTEGER:
        out->size += (size_t)(json_put_integer(at, parquet_integer_of(value)) - at);
        break;
    case LEAF_UNSIGNED:
        buffer_append_decimal(out, value.size == 4 ? parquet_load32(value.data)
                                                   : parquet_load64(value.data));
        break;
    case LEAF_FLOAT:
        out->size += (size_t)(put_float(at, value) - at);
        break;
    case LEAF_DECIMAL:
        return write_decimal(out, leaf, value) ? LEAF_SOUND : LEAF_NOT_DECIMAL;
    case LEAF_MOMENT:
        moment_write(out, moment_of_value(value, leaf->type), leaf->type.kind);
        break;
    case LEAF_INT96:
        moment_write(out, moment_of_int96(value), leaf->type.kind);
        break;
    case LEAF_STRING:
        return write_string(out, value);
    case LEAF_JSON:
        return write_json(out, value);
    case LEAF_BYTES:
        json_write_base64(out, value);
        break;
    case LEAF_UUID:
        logical_write_bytes(out, &(struct logical){.kind = LOGICAL_UUID}, value);
        break;
    case LEAF_INTERVAL:
        logical_write_bytes(out, &(struct logical){.kind = LOGICAL_DURATION}, value);
        break;
    }
    return LEAF_SOUND;
}
