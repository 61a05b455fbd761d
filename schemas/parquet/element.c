#include "schemas/parquet/element.h"

#include "schemas/parquet/thrift.h"
#include "schemas/types/decimal.h"

static const struct parquet_annotated converted_types[CONVERTED_COUNT] = {
    [CONVERTED_UTF8] = {.kind = ANNOTATION_STRING},
    [CONVERTED_MAP] = {.kind = ANNOTATION_MAP},
    [CONVERTED_MAP_KEY_VALUE] = {.kind = ANNOTATION_MAP},
    [CONVERTED_LIST] = {.kind = ANNOTATION_LIST},
    [CONVERTED_ENUM] = {.kind = ANNOTATION_ENUM},
    [CONVERTED_DECIMAL] = {.kind = ANNOTATION_DECIMAL},
    [CONVERTED_DATE] = {.kind = ANNOTATION_DATE},
    [CONVERTED_TIME_MILLIS] = {ANNOTATION_TIME, 3, .in_utc = true},
    [CONVERTED_TIME_MICROS] = {ANNOTATION_TIME, 6, .in_utc = true},
    [CONVERTED_TIMESTAMP_MILLIS] = {ANNOTATION_TIMESTAMP, 3, .in_utc = true},
    [CONVERTED_TIMESTAMP_MICROS] = {ANNOTATION_TIMESTAMP, 6, .in_utc = true},
    [CONVERTED_UINT_8] = {ANNOTATION_INTEGER, 8, .is_unsigned = true},
    [CONVERTED_UINT_16] = {ANNOTATION_INTEGER, 16, .is_unsigned = true},
    [CONVERTED_UINT_32] = {ANNOTATION_INTEGER, 32, .is_unsigned = true},
    [CONVERTED_UINT_64] = {ANNOTATION_INTEGER, 64, .is_unsigned = true},
    [CONVERTED_INT_8] = {.kind = ANNOTATION_INTEGER, 8},
    [CONVERTED_INT_16] = {.kind = ANNOTATION_INTEGER, 16},
    [CONVERTED_INT_32] = {.kind = ANNOTATION_INTEGER, 32},
    [CONVERTED_INT_64] = {.kind = ANNOTATION_INTEGER, 64},
    [CONVERTED_JSON] = {.kind = ANNOTATION_JSON},
    [CONVERTED_BSON] = {.kind = ANNOTATION_BSON},
    [CONVERTED_INTERVAL] = {.kind = ANNOTATION_INTERVAL},
};

/* The union TimeUnit has milliseconds, microseconds and nanoseconds as its fields 1 to 3. */
static int read_unit_digits(struct thrift_fields unit)
{
    int digits = 0;
    while (thrift_next(&unit))
        digits = unit.id * 3;
    return digits;
}

static void read_parameters(struct thrift_fields fields, struct parquet_annotated *annotated)
{
    enum parquet_annotation kind = annotated->kind;
    bool timed = kind == ANNOTATION_TIME || kind == ANNOTATION_TIMESTAMP;
    while (thrift_next(&fields)) {
        if (kind == ANNOTATION_DECIMAL && fields.id == 1)
            annotated->scale = (int)thrift_up_to(&fields, INT32_MAX);
        else if ((kind == ANNOTATION_DECIMAL && fields.id == 2) ||
                 (kind == ANNOTATION_INTEGER && fields.id == 1))
            annotated->precision = (int)thrift_up_to(&fields, INT32_MAX);
        else if (kind == ANNOTATION_INTEGER && fields.id == 2)
            annotated->is_unsigned = !thrift_boolean(&fields);
        else if (timed && fields.id == 1)
            annotated->in_utc = thrift_boolean(&fields);
        else if (timed && fields.id == 2)
            annotated->precision = read_unit_digits(thrift_struct(&fields));
    }
}

static struct parquet_annotated read_logical(struct thrift_fields choice)
{
    struct parquet_annotated annotated = {0};
    while (thrift_next(&choice)) {
        annotated = (struct parquet_annotated){.kind = (enum parquet_annotation)choice.id};
        read_parameters(thrift_struct(&choice), &annotated);
    }
    return annotated;
}

struct parquet_element parquet_element_read(struct unpacker *in)
{
    struct parquet_element element = {.name = SLICE("")};
    int64_t converted = -1, scale = 0, precision = 0, width = 0;
    for (struct thrift_fields fields = {.in = in}; thrift_next(&fields);) {
        switch (fields.id) {
        case 1:
            element.physical = (enum parquet_physical)thrift_up_to(&fields, PHYSICAL_COUNT - 1);
            element.is_leaf = true;
            break;
        case 2:
            width = thrift_integer(&fields);
            break;
        case 3:
            element.repetition =
                (enum parquet_repetition)thrift_up_to(&fields, REPETITION_REPEATED);
            break;
        case 4:
            element.name = thrift_binary(&fields);
            break;
        case 5:
            element.child_count = (size_t)thrift_up_to(&fields, INT32_MAX);
            break;
        case 6:
            converted = thrift_integer(&fields);
            break;
        case 7:
            scale = thrift_integer(&fields);
            break;
        case 8:
            precision = thrift_integer(&fields);
            break;
        case 9:
            element.id = thrift_integer(&fields);
            element.has_id = true;
            break;
        case 10:
            element.annotated = read_logical(thrift_struct(&fields));
            break;
        }
    }
    element.is_leaf &= !element.child_count;
    element.fixed_width = (size_t)MIN(MAX(width, 0), INT32_MAX);
    if (element.annotated.kind || converted < 0 || converted >= CONVERTED_COUNT)
        return element;
    element.annotated = converted_types[converted];
    if (converted == CONVERTED_DECIMAL) {
        element.annotated.precision = (int)MIN(MAX(precision, -1), INT32_MAX);
        element.annotated.scale = (int)MIN(MAX(scale, -1), INT32_MAX);
    }
    return element;
}

static bool become(struct parquet_leaf *leaf, enum leaf_form form, enum type_kind kind,
                   int precision)
{
    leaf->form = form;
    leaf->type = (struct type){kind, (int16_t)precision, 0};
    return true;
}

/* An unsigned integer takes the next wider type. */
static bool become_integer(struct parquet_leaf *leaf, struct parquet_annotated annotated)
{
    int bits = annotated.precision;
    if (bits == 64 ? leaf->physical != PHYSICAL_INT64
                   : leaf->physical != PHYSICAL_INT32 || (bits != 8 && bits != 16 && bits != 32))
        return false;
    if (!annotated.is_unsigned)
        return become(leaf, LEAF_INTEGER, TYPE_INTEGER, bits);
    return bits == 64 ? become(leaf, LEAF_UNSIGNED, TYPE_DECIMAL, 20)
                      : become(leaf, LEAF_UNSIGNED, TYPE_INTEGER, bits * 2);
}

static bool annotate(struct parquet_leaf *leaf, struct parquet_annotated annotated)
{
    bool integer = leaf->physical == PHYSICAL_INT32 || leaf->physical == PHYSICAL_INT64;
    bool bytes = leaf->physical >= PHYSICAL_BYTES;
    int digits = annotated.precision;
    bool timed = integer && (digits == 3 || digits == 6 || digits == 9);
    switch (annotated.kind) {
    case ANNOTATION_STRING:
    case ANNOTATION_ENUM:
        return bytes && become(leaf, LEAF_STRING, TYPE_STRING, 0);
    case ANNOTATION_JSON:
        return bytes && become(leaf, LEAF_JSON, TYPE_UNKNOWN, 0);
    case ANNOTATION_DECIMAL:
        leaf->form = LEAF_DECIMAL;
        leaf->type = (struct type){TYPE_DECIMAL, (int16_t)digits, (int16_t)annotated.scale};
        return (integer || bytes) && digits > 0 && digits <= DECIMAL_DIGITS_MAX &&
               annotated.scale >= 0 && annotated.scale <= DECIMAL_DIGITS_MAX;
    case ANNOTATION_DATE:
        return leaf->physical == PHYSICAL_INT32 && become(leaf, LEAF_MOMENT, TYPE_DATE, 0);
    case ANNOTATION_TIME:
        return timed && become(leaf, LEAF_MOMENT, TYPE_TIME, digits);
    case ANNOTATION_TIMESTAMP:
        return leaf->physical == PHYSICAL_INT96 ||
               (timed && become(leaf, LEAF_MOMENT, annotated.in_utc ? TYPE_INSTANT : TYPE_TIMESTAMP,
                                digits));
    case ANNOTATION_INTEGER:
        return become_integer(leaf, annotated);
    case ANNOTATION_NULL:
        return become(leaf, LEAF_NULL, TYPE_UNKNOWN, 0);
    case ANNOTATION_INTERVAL:
        return bytes && leaf->width == 12 && become(leaf, LEAF_INTERVAL, TYPE_STRING, 0);
    case ANNOTATION_UUID:
        return bytes && leaf->width == 16 && become(leaf, LEAF_UUID, TYPE_STRING, 0);
    case ANNOTATION_FLOAT16:
        return bytes && leaf->width == 2 && become(leaf, LEAF_FLOAT, TYPE_FLOAT, 32);
    default:
        /* BSON and geometries are bytes. What a newer annotation makes of a number is not known. */
        return !annotated.kind || bytes;
    }
}

bool parquet_element_leaf(const struct parquet_element *element, struct parquet_leaf *leaf)
{
    static const struct parquet_leaf plain[PHYSICAL_COUNT] = {
        {PHYSICAL_BOOLEAN, 1, LEAF_BOOLEAN, {TYPE_BOOLEAN, 0, 0}},
        {PHYSICAL_INT32, 4, LEAF_INTEGER, {TYPE_INTEGER, 32, 0}},
        {PHYSICAL_INT64, 8, LEAF_INTEGER, {TYPE_INTEGER, 64, 0}},
        /* It is Spark's, which has microseconds, and years that 64-bit nanoseconds do not reach. */
        {PHYSICAL_INT96, 12, LEAF_INT96, {TYPE_INSTANT, 6, 0}},
        {PHYSICAL_FLOAT, 4, LEAF_FLOAT, {TYPE_FLOAT, 32, 0}},
        {PHYSICAL_DOUBLE, 8, LEAF_FLOAT, {TYPE_FLOAT, 64, 0}},
        {PHYSICAL_BYTES, 0, LEAF_BYTES, {TYPE_BYTES, 0, 0}},
        {PHYSICAL_FIXED, 0, LEAF_BYTES, {TYPE_BYTES, 0, 0}},
    };
    *leaf = plain[element->physical];
    if (element->physical == PHYSICAL_FIXED)
        leaf->width = element->fixed_width;
    return (leaf->width || element->physical == PHYSICAL_BYTES) &&
           annotate(leaf, element->annotated);
}

static struct parquet_annotated annotation_of(struct type type)
{
    static const enum parquet_annotation kinds[TYPE_NESTED + 1] = {
        [TYPE_UNKNOWN] = ANNOTATION_JSON,        [TYPE_INTEGER] = ANNOTATION_INTEGER,
        [TYPE_DECIMAL] = ANNOTATION_DECIMAL,     [TYPE_STRING] = ANNOTATION_STRING,
        [TYPE_DATE] = ANNOTATION_DATE,           [TYPE_TIME] = ANNOTATION_TIME,
        [TYPE_TIMESTAMP] = ANNOTATION_TIMESTAMP, [TYPE_INSTANT] = ANNOTATION_TIMESTAMP,
    };
    return (struct parquet_annotated){kinds[type.kind], type.precision, type.scale,
                                      .in_utc = type.kind == TYPE_INSTANT};
}

static void put_converted(struct thrift_writer *element, struct parquet_annotated annotated)
{
    if (annotated.kind == ANNOTATION_DECIMAL) {
        thrift_put_i32(element, 6, CONVERTED_DECIMAL);
        thrift_put_i32(element, 7, annotated.scale);
        thrift_put_i32(element, 8, annotated.precision);
        return;
    }
    for (int i = 0; i < CONVERTED_COUNT; i++) {
        const struct parquet_annotated *same = &converted_types[i];
        if (same->kind == annotated.kind && same->precision == annotated.precision &&
            same->in_utc == annotated.in_utc && !same->is_unsigned)
            thrift_put_i32(element, 6, i);
    }
}

static void put_logical(struct thrift_writer choice, struct parquet_annotated annotated)
{
    struct thrift_writer parameters = thrift_put_struct(&choice, annotated.kind);
    if (annotated.kind == ANNOTATION_DECIMAL) {
        thrift_put_i32(&parameters, 1, annotated.scale);
        thrift_put_i32(&parameters, 2, annotated.precision);
    } else if (annotated.kind == ANNOTATION_INTEGER) {
        thrift_put_byte(&parameters, 1, (unsigned)annotated.precision);
        thrift_put_boolean(&parameters, 2, true);
    } else if (annotated.kind == ANNOTATION_TIME || annotated.kind == ANNOTATION_TIMESTAMP) {
        thrift_put_boolean(&parameters, 1, annotated.in_utc);
        struct thrift_writer unit = thrift_put_struct(&parameters, 2);
        thrift_put_empty_struct(&unit, annotated.precision / 3);
        thrift_end(&unit);
    }
    thrift_end(&parameters);
    thrift_end(&choice);
}

void parquet_element_write_root(struct buffer *out, size_t column_count)
{
    struct thrift_writer element = {.out = out};
    thrift_put_binary(&element, 4, SLICE("schema"));
    thrift_put_i32(&element, 5, (int32_t)column_count);
    thrift_end(&element);
}

void parquet_element_write(struct buffer *out, struct slice name, const struct parquet_leaf *leaf)
{
    struct thrift_writer element = {.out = out};
    thrift_put_i32(&element, 1, leaf->physical);
    if (leaf->physical == PHYSICAL_FIXED)
        thrift_put_i32(&element, 2, (int32_t)leaf->width);
    thrift_put_i32(&element, 3, REPETITION_OPTIONAL);
    thrift_put_binary(&element, 4, name);
    struct parquet_annotated annotated = annotation_of(leaf->type);
    if (annotated.kind) {
        put_converted(&element, annotated);
        put_logical(thrift_put_struct(&element, 10), annotated);
    }
    thrift_end(&element);
}
