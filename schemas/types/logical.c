/* logical.c: from a carrier to its value, and back. logical_names.c recognises the types. */
#include "schemas/types/logical.h"

#include <inttypes.h>

#include "base/pack.h"
#include "schemas/json/json_write.h"
#include "schemas/types/base64.h"
#include "schemas/types/instant.h"
#include "schemas/types/spelled.h"

#define PLACEHOLDER SLICE("__debezium_unavailable_value")

void logical_write_integer(struct buffer *out, const struct logical *logical, int64_t number)
{
    if (logical->kind == LOGICAL_COUNT) {
        moment_write(out, moment_of_count(number, logical->type), logical->type.kind);
        return;
    }
    if (number < 0)
        buffer_append_byte(out, '-');
    buffer_append_decimal(out, number < 0 ? 0 - (uint64_t)number : (uint64_t)number);
}

static bool write_big_decimal(struct buffer *out, struct slice bytes)
{
    struct unpacker in = {.rest = bytes};
    struct slice unscaled = unpack_raw(&in, (size_t)unpack_signed(&in));
    int64_t scale = unpack_signed(&in);
    return !in.failed && !in.rest.size && decimal_write_bytes(out, unscaled, scale);
}

static unsigned bit_of(struct slice bytes, size_t index)
{
    return index / 8 < bytes.size ? (unsigned char)bytes.data[index / 8] >> index % 8 & 1 : 0;
}

/* The highest bit first, as the databases print them. */
static void write_bits(struct buffer *out, struct slice bytes, size_t bit_count)
{
    size_t used = bytes.size * 8;
    while (used > 1 && !bit_of(bytes, used - 1))
        used--;
    buffer_append_byte(out, '"');
    for (size_t i = MAX(used, bit_count); i-- > 0;)
        buffer_append_byte(out, '0' + bit_of(bytes, i));
    buffer_append_byte(out, '"');
}

static bool write_uuid(struct buffer *out, struct slice bytes)
{
    if (bytes.size != 16)
        return false;
    buffer_append_byte(out, '"');
    for (size_t i = 0; i < 32; i++) {
        if (i == 8 || i == 12 || i == 16 || i == 20)
            buffer_append_byte(out, '-');
        unsigned digit = (unsigned char)bytes.data[i / 2] >> (i % 2 ? 0 : 4) & 15;
        buffer_append_byte(out, (unsigned char)"0123456789abcdef"[digit]);
    }
    buffer_append_byte(out, '"');
    return true;
}

/* Months, days and milliseconds, each in four bytes with the lowest first. */
static bool write_duration(struct buffer *out, struct slice bytes)
{
    if (bytes.size != 12)
        return false;
    uint32_t parts[3] = {0};
    for (size_t i = 0; i < bytes.size; i++)
        parts[i / 4] |= (uint32_t)(unsigned char)bytes.data[i] << i % 4 * 8;
    buffer_format(out, "\"P%" PRIu32 "M%" PRIu32 "DT%" PRIu32 ".%03" PRIu32 "S\"", parts[0],
                  parts[1], parts[2] / 1000, parts[2] % 1000);
    return true;
}

bool logical_write_bytes(struct buffer *out, const struct logical *logical, struct slice bytes)
{
    switch (slice_equal(bytes, PLACEHOLDER) ? LOGICAL_NONE : logical->kind) {
    case LOGICAL_DECIMAL:
        return decimal_write_bytes(out, bytes, logical->type.scale);
    case LOGICAL_BIG_DECIMAL:
        return write_big_decimal(out, bytes);
    case LOGICAL_BITS:
        write_bits(out, bytes, (size_t)logical->type.precision);
        return true;
    case LOGICAL_UUID:
        return write_uuid(out, bytes);
    case LOGICAL_DURATION:
        return write_duration(out, bytes);
    default:
        json_write_base64(out, bytes);
        return true;
    }
}

static bool read_moment(struct slice text, enum type_kind kind, struct moment *moment)
{
    /* Nearly all are plain ISO 8601, which has a faster reader. */
    struct instant instant;
    if (kind >= TYPE_TIMESTAMP && instant_parse(text, &instant)) {
        *moment = (struct moment){instant.seconds, instant.nanos, 0};
        return true;
    }
    struct spelled_moment read;
    enum spelled spelled = kind == TYPE_TIME ? spelled_time(text, &read)
                                             : spelled_date(text, DATE_ORDER_UNKNOWN, &read);
    *moment = moment_or_infinity(read.moment, kind);
    return spelled == SPELLED_WELL &&
           (kind != TYPE_DATE || (!moment_in_day(*moment) && !moment->nanos));
}

bool logical_write_string(struct buffer *out, const struct logical *logical, struct slice text)
{
    bool zoned_time = logical->kind == LOGICAL_ZONED_TIME;
    if ((logical->kind != LOGICAL_ISO && !zoned_time) || slice_equal(text, PLACEHOLDER)) {
        json_write_string(out, text);
        return true;
    }
    enum type_kind kind = zoned_time ? TYPE_TIME : logical->type.kind;
    struct moment moment;
    if (!read_moment(text, kind, &moment))
        return false;
    if (zoned_time && (moment.seconds != SECONDS_PER_DAY || moment.nanos))
        moment.seconds = moment_in_day(moment);
    moment_write(out, moment, kind);
    if (zoned_time) {
        out->size--;
        buffer_append(out, SLICE("Z\""));
    }
    return true;
}

static bool read_integer(struct slice text, int64_t *number)
{
    return text.size && json_kind_of(text) == JSON_NUMBER &&
           decimal_to_integer(decimal_read(text), number);
}

/* Gives the text of each named member of an object. It stays empty for one that is absent or null.
 */
static void find_members(struct slice object, const char *const *names, size_t count,
                         struct slice *values)
{
    struct json_items items = json_items_of(object);
    for (struct slice name, value; json_items_next(&items, &name, &value);)
        for (size_t i = 0; i < count; i++)
            if (json_kind_of(value) != JSON_NULL && slice_equal(name, slice_of(names[i])))
                values[i] = value;
}

/* Decodes on the stack what is as small as nearly every decimal. */
static bool write_base64(struct buffer *out, const struct logical *logical, struct slice text)
{
    char small[64];
    size_t size;
    if (base64_room(text) <= sizeof small && base64_decode(json_inside(text), false, small, &size))
        return logical_write_bytes(out, logical, (struct slice){small, size});
    struct buffer bytes = {0};
    bool written =
        logical_read_bytes(&bytes, text) && logical_write_bytes(out, logical, buffer_slice(&bytes));
    buffer_free(&bytes);
    return written;
}

static bool write_variable_decimal(struct buffer *out, struct slice text)
{
    static const char *const names[] = {"scale", "value"};
    struct slice values[2] = {0};
    find_members(text, names, 2, values);
    int64_t scale;
    if (!read_integer(values[0], &scale) || scale < -DECIMAL_DIGITS_MAX ||
        scale > DECIMAL_DIGITS_MAX || !values[1].size || json_kind_of(values[1]) != JSON_STRING)
        return false;
    struct logical fixed = {.kind = LOGICAL_DECIMAL, .type = {TYPE_DECIMAL, 0, (int16_t)scale}};
    return write_base64(out, &fixed, values[1]);
}

static bool write_structured(struct buffer *out, enum type_kind kind, struct slice text)
{
    enum {
        YEAR,
        MONTH,
        DAY,
        HOUR,
        MINUTE,
        SECOND,
        NANOS,
        PICOS,
        OFFSET,
        SPECIAL,
        COUNT
    };
    static const char *const names[COUNT] = {"year",          "month",       "day",   "hour",
                                             "minute",        "second",      "nanos", "picoseconds",
                                             "offsetSeconds", "specialValue"};
    static const int64_t limits[SPECIAL] = {YEAR_MAX, 12,        31,           INT32_MAX,      59,
                                            59,       999999999, 999999999999, SECONDS_PER_DAY};
    struct slice values[COUNT] = {0};
    find_members(text, names, COUNT, values);
    struct moment moment = {0};
    if (values[SPECIAL].size) {
        moment.infinity = (int8_t)(slice_equal(values[SPECIAL], SLICE("\"POSITIVE_INFINITY\"")) -
                                   slice_equal(values[SPECIAL], SLICE("\"NEGATIVE_INFINITY\"")));
        if (moment.infinity)
            moment_write(out, moment, kind);
        return moment.infinity;
    }

    int64_t parts[SPECIAL] = {0};
    for (int i = 0; i < SPECIAL; i++)
        if (values[i].size && (!read_integer(values[i], &parts[i]) || parts[i] > limits[i] ||
                               parts[i] < (i == YEAR || i == OFFSET ? -limits[i] : 0)))
            return false;
    /* MySQL's dates with a zero in them are null, as Debezium has them in its other modes. */
    if (kind != TYPE_TIME && values[MONTH].size && values[DAY].size &&
        (parts[MONTH] == 0 || parts[DAY] == 0)) {
        buffer_append(out, SLICE("null"));
        return true;
    }
    if (parts[PICOS] % 1000 ||
        (kind != TYPE_TIME && !moment_of_date(parts[YEAR], parts[MONTH], parts[DAY], &moment)))
        return false;
    moment.seconds += parts[HOUR] * 3600 + parts[MINUTE] * 60 + parts[SECOND] - parts[OFFSET];
    moment.nanos = (int32_t)MAX(parts[NANOS], parts[PICOS] / 1000);
    moment_write(out, moment, kind);
    return true;
}

static bool write_json_string(struct buffer *out, const struct logical *logical, struct slice text)
{
    struct slice special =
        logical->type.kind == TYPE_DECIMAL ? spelled_special_number(json_inside(text)) : NO_SLICE;
    if (special.size || slice_equal(json_inside(text), PLACEHOLDER)) {
        buffer_append(out, special.size ? special : text);
        return true;
    }
    switch (logical->kind) {
    case LOGICAL_ISO:
    case LOGICAL_ZONED_TIME: {
        struct buffer scratch = {0};
        bool written =
            logical_write_string(out, logical, json_unescaped(&scratch, json_inside(text)));
        buffer_free(&scratch);
        return written;
    }
    case LOGICAL_DECIMAL:
        /* Base64 has no point, so this can only be the number itself. */
        if (memchr(text.data, '.', text.size))
            return spelled_number(out, json_inside(text), false) == SPELLED_WELL;
        return write_base64(out, logical, text);
    case LOGICAL_COUNT:
    case LOGICAL_VARIABLE_DECIMAL:
    case LOGICAL_STRUCTURED:
        return false;
    default:
        return write_base64(out, logical, text);
    }
}

/* With decimal.format=NUMERIC a decimal comes as a number, which may lack its last zeros. */
static bool write_json_number(struct buffer *out, const struct logical *logical, struct slice text)
{
    int64_t count;
    if (logical->type.kind == TYPE_DECIMAL) {
        struct decimal decimal = decimal_read(text);
        return decimal_write(out, decimal, logical->type.scale) ||
               decimal_write(out, decimal, decimal.scale);
    }
    if (logical->kind != LOGICAL_COUNT || !read_integer(text, &count) ||
        (logical->type.kind == TYPE_DATE && count != (int32_t)count))
        return false;
    logical_write_integer(out, logical, count);
    return true;
}

bool logical_write_json(struct buffer *out, const struct logical *logical, struct slice text)
{
    switch (logical->kind == LOGICAL_NONE ? JSON_NULL : json_kind_of(text)) {
    case JSON_NULL:
        json_compact(out, text);
        return true;
    case JSON_NUMBER:
        return write_json_number(out, logical, text);
    case JSON_STRING:
        return write_json_string(out, logical, text);
    case JSON_OBJECT:
        if (logical->kind == LOGICAL_VARIABLE_DECIMAL)
            return write_variable_decimal(out, text);
        return logical->kind == LOGICAL_STRUCTURED &&
               write_structured(out, logical->type.kind, text);
    default:
        return false;
    }
}

static void write_placeholder_array(struct buffer *out, const struct logical *element)
{
    for (size_t i = 0; i < PLACEHOLDER.size; i++) {
        buffer_append_byte(out, i ? ',' : '[');
        logical_write_integer(out, element, PLACEHOLDER.data[i]);
    }
    buffer_append_byte(out, ']');
}

void logical_restore_placeholder(struct buffer *out, size_t start, size_t count,
                                 const struct logical *element)
{
    if (count != PLACEHOLDER.size || element->kind != LOGICAL_COUNT)
        return;
    size_t end = out->size;
    write_placeholder_array(out, element);
    bool same = slice_equal((struct slice){out->data + start, end - start},
                            slice_after(buffer_slice(out), end));
    out->size = same ? start : end;
    if (same)
        write_placeholder_array(out, &(struct logical){0});
}

bool logical_refuse(struct slice column, const struct logical *logical, struct error *err)
{
    column.size = MIN(column.size, 200);
    error_set(err, ERROR_RECORD, "value_mistyped", "\"%.*s\" is not the %s that its schema says",
              SLICE_ARGS(column), type_noun(logical->type.kind));
    if (logical->type.kind == TYPE_DECIMAL)
        error_detail(err, "A decimal's digits and its scale each have a limit of %d.",
                     DECIMAL_DIGITS_MAX);
    return error_hint(err, "Check the producer, and any transform that changes a value but not "
                           "its schema.");
}

bool logical_read_count(struct slice text, struct type type, int64_t *count)
{
    if (type.kind < TYPE_DATE || type.kind > TYPE_INSTANT)
        return read_integer(text, count);
    struct moment moment;
    return json_kind_of(text) == JSON_STRING &&
           read_moment(json_inside(text), type.kind, &moment) &&
           moment_to_count(moment, type, count);
}

bool logical_read_decimal(struct buffer *out, struct slice text, int scale)
{
    return json_kind_of(text) == JSON_NUMBER && decimal_to_bytes(out, decimal_read(text), scale);
}

bool logical_read_scale(struct slice text, int *scale)
{
    if (json_kind_of(text) != JSON_NUMBER)
        return false;
    int64_t written = decimal_read(text).scale;
    *scale = (int)MIN(written, DECIMAL_DIGITS_MAX);
    return *scale == written;
}

bool logical_read_bytes(struct buffer *out, struct slice text)
{
    if (json_kind_of(text) != JSON_STRING)
        return false;
    struct buffer scratch = {0};
    struct slice letters = json_unescaped(&scratch, json_inside(text));
    size_t size;
    bool read = base64_decode(letters, false, buffer_reserve(out, base64_room(letters)), &size);
    out->size += read ? size : 0;
    buffer_free(&scratch);
    return read;
}
