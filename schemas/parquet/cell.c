#include "schemas/parquet/cell.h"

#include <math.h>
#include <stdlib.h>

#include "schemas/json/json_read.h"
#include "schemas/types/logical.h"
#include "schemas/types/moment.h"

#define DECIMAL_DIGITS_STORED 38
#define WIDE_DECIMAL_BYTES 16

struct type parquet_stored_type(struct type type)
{
    int precision = type.precision;
    switch (type.kind) {
    case TYPE_INTEGER:
        precision = !precision || precision > 32 ? 64
                    : precision > 16             ? 32
                    : precision > 8              ? 16
                                                 : 8;
        break;
    case TYPE_FLOAT:
        precision = precision == 32 ? 32 : 64;
        break;
    case TYPE_DECIMAL:
        if (precision < 1 || precision > DECIMAL_DIGITS_STORED || type.scale < 0 ||
            type.scale > precision)
            return (struct type){TYPE_UNKNOWN, 0, 0};
        return type;
    case TYPE_TIME:
    case TYPE_TIMESTAMP:
    case TYPE_INSTANT:
        precision = precision > 6 ? 9 : 6;
        break;
    case TYPE_NESTED:
        return (struct type){TYPE_UNKNOWN, 0, 0};
    default:
        precision = 0;
    }
    return (struct type){type.kind, (int16_t)precision, 0};
}

static struct parquet_leaf integer_leaf(bool wide, enum leaf_form form, struct type type)
{
    return (struct parquet_leaf){wide ? PHYSICAL_INT64 : PHYSICAL_INT32, wide ? 8 : 4, form, type};
}

struct parquet_leaf parquet_leaf_for(struct type type)
{
    type = parquet_stored_type(type);
    switch (type.kind) {
    case TYPE_BOOLEAN:
        return (struct parquet_leaf){PHYSICAL_BOOLEAN, 1, LEAF_BOOLEAN, type};
    case TYPE_INTEGER:
        return integer_leaf(type.precision == 64, LEAF_INTEGER, type);
    case TYPE_FLOAT:
        return (struct parquet_leaf){type.precision == 64 ? PHYSICAL_DOUBLE : PHYSICAL_FLOAT,
                                     (size_t)type.precision / 8, LEAF_FLOAT, type};
    case TYPE_DECIMAL:
        if (type.precision <= 18)
            return integer_leaf(type.precision > 9, LEAF_DECIMAL, type);
        return (struct parquet_leaf){PHYSICAL_FIXED, WIDE_DECIMAL_BYTES, LEAF_DECIMAL, type};
    case TYPE_STRING:
        return (struct parquet_leaf){PHYSICAL_BYTES, 0, LEAF_STRING, type};
    case TYPE_BYTES:
        return (struct parquet_leaf){PHYSICAL_BYTES, 0, LEAF_BYTES, type};
    case TYPE_UNKNOWN:
        return (struct parquet_leaf){PHYSICAL_BYTES, 0, LEAF_JSON, type};
    default:
        return integer_leaf(type.kind != TYPE_DATE, LEAF_MOMENT, type);
    }
}

static bool store_integer(struct buffer *out, const struct parquet_leaf *leaf, struct slice cell)
{
    int64_t number, highest = INT64_MAX >> (64 - leaf->type.precision);
    if (json_kind_of(cell) != JSON_NUMBER || !decimal_to_integer(decimal_read(cell), &number) ||
        number > highest || number < -highest - 1)
        return false;
    parquet_append_integer(out, (uint64_t)number, leaf->width);
    return true;
}

static bool read_real(struct slice cell, bool narrow, struct buffer *scratch, double *real)
{
    if (json_kind_of(cell) == JSON_NUMBER) {
        buffer_set(scratch, cell);
        const char *text = buffer_text(scratch);
        *real = narrow ? strtof(text, NULL) : strtod(text, NULL);
        return isfinite(*real) && (*real != 0 || !decimal_read(cell).digit_count);
    }
    *real = slice_equal(cell, SLICE("\"Infinity\""))    ? INFINITY
            : slice_equal(cell, SLICE("\"-Infinity\"")) ? -INFINITY
                                                        : NAN;
    return !isnan(*real) || slice_equal(cell, SLICE("\"NaN\""));
}

static bool store_float(struct buffer *out, const struct parquet_leaf *leaf, struct slice cell,
                        struct buffer *scratch)
{
    union {
        double real;
        uint64_t bits;
    } wide;
    if (!read_real(cell, leaf->width == 4, scratch, &wide.real))
        return false;
    union {
        float real;
        uint32_t bits;
    } narrow = {leaf->width == 4 ? (float)wide.real : 0};
    parquet_append_integer(out, leaf->width == 4 ? narrow.bits : wide.bits, leaf->width);
    return true;
}

static bool store_decimal(struct buffer *out, const struct parquet_leaf *leaf, struct slice cell,
                          struct buffer *scratch)
{
    if (json_kind_of(cell) != JSON_NUMBER)
        return false;
    struct decimal decimal = decimal_read(cell);
    if (!decimal_fits(decimal, leaf->type.precision, leaf->type.scale))
        return false;
    if (leaf->physical == PHYSICAL_FIXED) {
        scratch->size = 0;
        decimal_to_bytes(scratch, decimal, leaf->type.scale);
        for (size_t size = scratch->size; size < leaf->width; size++)
            buffer_append_byte(out, decimal.negative ? 0xff : 0);
        buffer_append(out, buffer_slice(scratch));
        return true;
    }
    int64_t number = 0;
    decimal.exponent += leaf->type.scale;
    decimal_to_integer(decimal, &number);
    parquet_append_integer(out, (uint64_t)number, leaf->width);
    return true;
}

static bool store_moment(struct buffer *out, const struct parquet_leaf *leaf, struct slice cell)
{
    int64_t count;
    if (!logical_read_count(cell, leaf->type, &count))
        return false;
    struct moment moment = moment_of_count(count, leaf->type);
    if (moment.infinity)
        count = moment.infinity * parquet_infinity(leaf->type);
    else if (count == -parquet_infinity(leaf->type))
        return false;
    parquet_append_integer(out, (uint64_t)count, leaf->width);
    return leaf->type.kind != TYPE_TIME || (count >= 0 && moment.seconds < SECONDS_PER_DAY);
}

static bool store(struct buffer *out, const struct parquet_leaf *leaf, struct slice cell,
                  struct buffer *scratch)
{
    enum json_kind kind = json_kind_of(cell);
    switch (leaf->form) {
    case LEAF_BOOLEAN:
        buffer_append_byte(out, cell.data[0] == 't');
        return kind == JSON_BOOLEAN;
    case LEAF_INTEGER:
        return store_integer(out, leaf, cell);
    case LEAF_FLOAT:
        return store_float(out, leaf, cell, scratch);
    case LEAF_DECIMAL:
        return store_decimal(out, leaf, cell, scratch);
    case LEAF_MOMENT:
        return store_moment(out, leaf, cell);
    case LEAF_BYTES:
        return logical_read_bytes(out, cell);
    default:
        if (leaf->form == LEAF_STRING && kind == JSON_STRING)
            json_unescape(out, json_inside(cell));
        else if (kind >= JSON_ARRAY)
            json_compact(out, cell);
        else
            buffer_append(out, cell);
        return true;
    }
}

bool parquet_cell_store(struct buffer *out, const struct parquet_leaf *leaf, enum parquet_fit fit,
                        struct slice cell, struct buffer *scratch)
{
    size_t start = out->size;
    buffer_reserve(out, 1); /* So that an empty value has an address. */
    if (!store(out, leaf, cell, scratch))
        return false;
    if (fit == PARQUET_FIT_VALUE || leaf->form == LEAF_JSON)
        return true;
    scratch->size = 0;
    parquet_leaf_write(scratch, leaf, slice_after(buffer_slice(out), start));
    return slice_equal(buffer_slice(scratch), cell);
}

bool parquet_fits(struct type type, enum parquet_fit fit, struct slice cell)
{
    struct parquet_leaf leaf = parquet_leaf_for(type);
    if (parquet_cell_is_null(cell) || leaf.form == LEAF_JSON)
        return true;
    struct buffer value = {0}, scratch = {0};
    bool fits = parquet_cell_store(&value, &leaf, fit, cell, &scratch);
    buffer_free(&value);
    buffer_free(&scratch);
    return fits;
}
