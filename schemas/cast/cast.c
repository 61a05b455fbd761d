#include "schemas/cast/cast.h"

#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "schemas/envelope/format.h"
#include "schemas/json/json_write.h"
#include "schemas/types/base64.h"
#include "schemas/types/instant.h"
#include "schemas/types/logical.h"
#include "schemas/types/spelled.h"

#define NAME_ARGS(cast) (int)MIN((cast)->name.size, 200), (cast)->name.data

struct cast {
    struct buffer *out;
    struct slice text;
    enum json_kind kind;
    struct slice content; /* Of a string: unescaped, and trimmed. */
    struct slice name;
    struct type type;
    struct cast_rules rules;
    struct buffer scratch;
    struct error *err;
};

static bool refuse(struct cast *cast, const char *hint)
{
    error_set(cast->err, ERROR_RECORD, "value_mistyped",
              "column \"%.*s\" is not the %s that it was declared to be", NAME_ARGS(cast),
              type_noun(cast->type.kind));
    return error_hint(cast->err, "%s To keep it as it is, declare the column a STRING.", hint);
}

static bool refuse_range(struct cast *cast, const char *hint)
{
    error_set(cast->err, ERROR_RECORD, "value_out_of_range",
              "column \"%.*s\" does not fit the %s that it was declared to be", NAME_ARGS(cast),
              type_noun(cast->type.kind));
    return error_hint(cast->err, "%s", hint);
}

static bool refuse_doubt(struct cast *cast, const char *cause, const char *hint)
{
    error_set(cast->err, ERROR_RECORD, "value_ambiguous", "column \"%.*s\" is ambiguous: %s",
              NAME_ARGS(cast), cause);
    return error_hint(cast->err, "%s", hint);
}

static bool refuse_spelling(struct cast *cast, enum spelled spelled, const char *example)
{
    switch (spelled) {
    case SPELLED_SEPARATOR:
        return refuse_doubt(cast, "its separator may mark thousands or decimals",
                            "Write numbers without thousands separators, and with a decimal "
                            "point: 1234 or 1.234.");
    case SPELLED_ORDER:
        return refuse_doubt(cast, "its day and month could be either way round",
                            "Give the source the option date_order = 'dmy' or date_order = 'mdy'.");
    case SPELLED_SHORT_YEAR:
        return refuse_doubt(cast, "its year has two digits", "Write years with four digits.");
    case SPELLED_ZONE_NAME:
        return refuse_doubt(cast, "its time zone is a name, not an offset",
                            "Write the zone as an offset, such as +01:00, or the time in UTC.");
    case SPELLED_IMPOSSIBLE:
    case SPELLED_TOO_FINE:
        error_set(cast->err, ERROR_RECORD, "value_out_of_range", "column \"%.*s\" has %s",
                  NAME_ARGS(cast),
                  spelled == SPELLED_TOO_FINE ? "a time that is finer than a nanosecond"
                                              : "a date or time that does not exist");
        return error_hint(cast->err, "Correct the value, or check the source's date_order. To keep "
                                     "it as it is, declare the column a STRING.");
    default:
        return refuse(cast, example);
    }
}

static bool keep(struct cast *cast, struct slice text)
{
    buffer_append(cast->out, text);
    return true;
}

static bool is_one_of(struct slice text, const char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (text_equal_folded(text, slice_of(words[i])))
            return true;
    return false;
}

static bool cast_boolean(struct cast *cast)
{
    static const char *const truths[] = {"true", "t", "yes", "y", "on", "1", "1.0"};
    static const char *const falsehoods[] = {"false", "f", "no", "n", "off", "0", "0.0"};
    struct slice word = cast->kind == JSON_STRING ? cast->content : cast->text;
    if (is_one_of(word, truths, ARRAY_COUNT(truths)))
        return keep(cast, SLICE("true"));
    if (is_one_of(word, falsehoods, ARRAY_COUNT(falsehoods)))
        return keep(cast, SLICE("false"));
    return refuse(cast, "Write true or false, yes or no, or 1 or 0.");
}

static bool fits_decimal(struct cast *cast, struct decimal decimal)
{
    struct type type = cast->type;
    return decimal_fits(decimal, type.precision ? type.precision : DECIMAL_DIGITS_MAX,
                        type.scale == SCALE_VARIABLE ? decimal.scale : type.scale);
}

static bool write_decimal(struct cast *cast, struct decimal decimal)
{
    if (!fits_decimal(cast, decimal))
        return refuse_range(cast, "Values are never rounded. Declare a DECIMAL with a larger "
                                  "precision or scale.");
    return decimal_write(cast->out, decimal,
                         cast->type.scale == SCALE_VARIABLE ? decimal.scale : cast->type.scale);
}

static bool write_integer(struct cast *cast, struct decimal decimal)
{
    int bits = cast->type.precision ? cast->type.precision : 64;
    int64_t highest = INT64_MAX >> (64 - bits);
    int64_t number;
    if (!decimal_to_integer(decimal, &number) || number > highest || number < -highest - 1)
        return refuse_range(cast,
                            "Values are never rounded. Declare a wider integer, or a DECIMAL.");
    return decimal_write_integer(cast->out, number, 0);
}

/* A float keeps the digits that it came with. */
static bool write_float(struct cast *cast, struct slice number, struct decimal decimal)
{
    size_t start = cast->out->size;
    buffer_append(cast->out, number);
    int64_t magnitude = decimal.digit_count + decimal.exponent;
    if (magnitude > -37 && magnitude < 38)
        return true;
    const char *digits = buffer_text(cast->out) + start;
    double value = cast->type.precision == 32 ? strtof(digits, NULL) : strtod(digits, NULL);
    return (isfinite(value) && value != 0) ||
           refuse_range(cast, "Declare the column a DOUBLE or a STRING.");
}

static bool write_number(struct cast *cast, struct slice number)
{
    struct decimal decimal = decimal_read(number);
    return cast->type.kind == TYPE_INTEGER ? write_integer(cast, decimal)
           : cast->type.kind == TYPE_FLOAT ? write_float(cast, number, decimal)
                                           : write_decimal(cast, decimal);
}

/* Puts in `scratch` the decimal that the text is in base64, if Kafka Connect could have written it:
 * in the standard alphabet, and with no needless byte. */
static bool read_opaque_decimal(struct cast *cast)
{
    char bytes[DECIMAL_BYTES_MAX + 2];
    size_t size;
    struct slice text = cast->content;
    if (cast->type.kind != TYPE_DECIMAL || !text.size || base64_room(text) > sizeof bytes ||
        memchr(text.data, '-', text.size) || memchr(text.data, '_', text.size) ||
        !base64_decode(text, false, bytes, &size))
        return false;
    if (size > 1 && (unsigned char)bytes[0] == (bytes[1] & 0x80 ? 0xff : 0))
        return false;
    return decimal_write_bytes(&cast->scratch, (struct slice){bytes, size}, cast->type.scale);
}

/* "1234" is a number under decimal.handling.mode=string, and otherwise base64. The former would
 * have a point if the scale were above 0, and no zero in front. */
static bool cast_debezium_decimal(struct cast *cast)
{
    struct slice rest = cast->content;
    struct slice digits = text_take_digits(&rest);
    struct slice opaque = buffer_slice(&cast->scratch);
    if (rest.size || digits.data[0] == '0' || !fits_decimal(cast, decimal_read(digits)))
        return write_number(cast, opaque);
    if (!fits_decimal(cast, decimal_read(opaque)))
        return write_number(cast, digits);
    if (cast->type.scale > 0)
        return write_number(cast, opaque);
    return refuse_doubt(cast, "its digits are also a decimal in base64",
                        "Have the connector send schemas (value.converter.schemas.enable=true). "
                        "Under decimal.handling.mode=string, a BIGINT or a STRING will do too.");
}

/* A spreadsheet shows a number of twelve digits or more as 1.23457E+15, and saves what it shows. */
static bool is_rounded_for_show(struct slice text)
{
    const char *sign = memchr(text.data, 'E', text.size);
    size_t size = sign ? (size_t)(sign - text.data) : 0;
    uint64_t exponent;
    struct slice rest = slice_after(text, size);
    return sign && spelled_take(&rest, SLICE("E+")) && text_to_unsigned(rest, &exponent) &&
           exponent >= 11 && size < exponent + 2;
}

static bool cast_number_text(struct cast *cast)
{
    static const char *const words[] = {"null", "none", "true"}; /* These are base64 too. */
    enum cast_origin origin = cast->rules.origin;
    struct slice special = spelled_special_number(cast->content);
    if (special.size && cast->type.kind != TYPE_INTEGER)
        return keep(cast, special);
    if (origin == CAST_FROM_DEBEZIUM && read_opaque_decimal(cast))
        return cast_debezium_decimal(cast);

    if (origin == CAST_FROM_CSV && cast->type.kind != TYPE_FLOAT &&
        is_rounded_for_show(cast->content))
        return refuse_doubt(cast, "a spreadsheet may have rounded it for show",
                            "Export it with all its digits, from a cell that is formatted as text. "
                            "If it need not be exact, declare a DOUBLE.");

    /* Where three decimals have no room, a spreadsheet's 1.000 may well be a thousand. */
    bool doubt_point = origin == CAST_FROM_CSV && cast->type.kind != TYPE_FLOAT &&
                       cast->type.scale != SCALE_VARIABLE && cast->type.scale < 3;
    enum spelled spelled = spelled_number(&cast->scratch, cast->content, doubt_point);
    if (spelled == SPELLED_WELL ||
        (origin == CAST_FROM_JSON && !is_one_of(cast->content, words, ARRAY_COUNT(words)) &&
         read_opaque_decimal(cast)))
        return write_number(cast, buffer_slice(&cast->scratch));
    return refuse_spelling(cast, spelled,
                           origin == CAST_FROM_DEBEZIUM
                               ? "Only a DECIMAL with the source column's scale decodes base64."
                               : "Write a number such as 1234.5, without a unit or a currency.");
}

static bool cast_number(struct cast *cast)
{
    static const struct logical variable = {.kind = LOGICAL_VARIABLE_DECIMAL};
    if (cast->kind == JSON_NUMBER)
        return write_number(cast, cast->text);
    if (cast->kind == JSON_STRING)
        return cast_number_text(cast);
    if (cast->kind != JSON_OBJECT || !logical_write_json(&cast->scratch, &variable, cast->text))
        return refuse(cast, "Send a number.");
    struct slice number = buffer_slice(&cast->scratch);
    return json_kind_of(number) == JSON_NUMBER ? write_number(cast, number) : keep(cast, number);
}

/* 20260301 is beyond any count of days that people mean. */
static bool read_compact_date(int64_t number, struct moment *moment)
{
    return number >= 10000101 && number <= 99991231 &&
           moment_of_date(number / 10000, number / 100 % 100, number % 100, moment);
}

static bool is_in_usual_years(struct moment moment)
{
    return moment.seconds >= INSTANT_SECONDS_MIN && moment.seconds <= INSTANT_SECONDS_MAX;
}

static bool read_count(struct cast *cast, struct moment *moment)
{
    int64_t count;
    if (!decimal_to_integer(decimal_read(cast->text), &count))
        return refuse(cast, "A count of days or of time must be a whole number.");
    bool debezium = cast->rules.origin == CAST_FROM_DEBEZIUM;
    if (cast->type.kind == TYPE_DATE && !debezium && read_compact_date(count, moment))
        return true;
    *moment = moment_of_count(count, cast->type);
    if (cast->type.kind == TYPE_DATE)
        return (count == (int32_t)count && (debezium || is_in_usual_years(*moment))) ||
               refuse_range(cast, "A number in a DATE counts days since 1970. For a count of "
                                  "milliseconds, declare TIMESTAMP(3).");
    int64_t span_max = 839 * 3600LL; /* MySQL's */
    if (cast->type.kind == TYPE_TIME ? llabs(moment->seconds) < span_max
                                     : is_in_usual_years(*moment))
        return true;
    return refuse_range(cast, "A number counts milliseconds under a precision of 0 to 3, "
                              "microseconds under 4 to 6, and nanoseconds under 7 to 9. Declare "
                              "the precision that the source has, such as TIMESTAMP(6).");
}

/* Digits in text may be a spreadsheet's serial number or a count in any unit. They are taken only
 * where their size leaves no doubt: between 1973 and 2286 in the declared unit. */
static bool read_digits(struct cast *cast, struct moment *moment)
{
    uint64_t count;
    if (text_to_unsigned(cast->content, &count) && count <= INT64_MAX &&
        cast->type.kind != TYPE_TIME) {
        if (read_compact_date((int64_t)count, moment))
            return true;
        *moment = moment_of_count((int64_t)count, cast->type);
        if (cast->type.kind != TYPE_DATE && moment->seconds >= 100000000 &&
            moment->seconds < 10000000000)
            return true;
    }
    return refuse_doubt(cast, "it is a number, such as a spreadsheet's serial number for a date",
                        "Format the column as a date or a time before saving it. For a count since "
                        "1970, declare its unit: TIMESTAMP(3) for milliseconds.");
}

static bool read_moment(struct cast *cast, struct spelled_moment *read)
{
    bool time = cast->type.kind == TYPE_TIME;
    const char *example = time ? "Write a time such as 10:22:47."
                               : "Write a date such as 2026-03-01, or 2026-03-01 10:22:47.";
    if (cast->kind == JSON_NUMBER)
        return read_count(cast, &read->moment);
    if (cast->kind != JSON_STRING)
        return refuse(cast, example);
    enum spelled spelled = time ? spelled_time(cast->content, read)
                                : spelled_date(cast->content, cast->rules.date_order, read);
    if (spelled == SPELLED_OTHERWISE &&
        spelled_number(&cast->scratch, cast->content, false) != SPELLED_OTHERWISE) {
        *read = (struct spelled_moment){0};
        return read_digits(cast, &read->moment);
    }
    return spelled == SPELLED_WELL || refuse_spelling(cast, spelled, example);
}

static bool cast_moment(struct cast *cast)
{
    struct spelled_moment read = {0};
    if (!read_moment(cast, &read))
        return false;
    enum type_kind kind = cast->type.kind;
    if (kind == TYPE_DATE &&
        (moment_in_day(read.moment) || read.moment.nanos || read.offset_seconds))
        return refuse_range(cast, "It has a time of day. Declare the column a TIMESTAMP.");
    if (kind == TYPE_TIME && read.offset_seconds)
        return refuse_range(cast, "It has a time zone. Declare the column a STRING.");
    moment_write(cast->out, moment_or_infinity(read.moment, kind),
                 kind == TYPE_TIMESTAMP && read.zoned ? TYPE_INSTANT : kind);
    return true;
}

static bool read_hex(struct buffer *out, struct slice text)
{
    const struct slice digits = SLICE("0123456789abcdef0123456789ABCDEF");
    for (size_t i = 0; i + 1 < text.size; i += 2) {
        const char *high = memchr(digits.data, text.data[i], digits.size);
        const char *low = memchr(digits.data, text.data[i + 1], digits.size);
        if (!high || !low)
            return false;
        buffer_append_byte(out,
                           (unsigned)((high - digits.data) % 16 * 16 + (low - digits.data) % 16));
    }
    return text.size % 2 == 0;
}

/* Hex needs its prefix, since half of all bare hex is base64 too. */
static bool cast_bytes(struct cast *cast)
{
    struct slice text = cast->content;
    struct buffer *bytes = &cast->scratch;
    bool hex = spelled_take(&text, SLICE("\\x")) ||
               (cast->rules.origin == CAST_FROM_CSV && spelled_take(&text, SLICE("0x")));
    if (!hex || !read_hex(bytes, text)) {
        text = cast->content;
        bool url_safe =
            text.size && (memchr(text.data, '-', text.size) || memchr(text.data, '_', text.size));
        if (cast->kind != JSON_STRING ||
            !base64_decode(text, url_safe, buffer_reserve(bytes, base64_room(text)), &bytes->size))
            return refuse(cast, "Write bytes in base64, or in hex after \\x.");
    }
    json_write_base64(cast->out, buffer_slice(bytes));
    return true;
}

/* A VARIANT may hold anything, so only the text of an array or an object is changed. */
static bool cast_nested(struct cast *cast)
{
    struct json_document document = {0};
    struct error ignored;
    bool opaque = cast->content.size && json_kind_of(cast->content) >= JSON_ARRAY &&
                  json_parse(&document, cast->content, 0, &ignored);
    json_document_free(&document);
    json_compact(cast->out, opaque ? cast->content : cast->text);
    return true;
}

static bool is_empty_cell(const struct cast *cast)
{
    struct slice cell = cast->content;
    return cast->rules.origin == CAST_FROM_CSV && cast->kind == JSON_STRING &&
           ((!cell.size && cast->type.kind != TYPE_BYTES) || slice_equal(cell, SLICE("\\N")) ||
            text_equal_folded(cell, SLICE("null")));
}

static bool cast_by_type(struct cast *cast)
{
    if (is_empty_cell(cast))
        return keep(cast, SLICE("null"));
    switch (cast->type.kind) {
    case TYPE_BOOLEAN:
        return cast_boolean(cast);
    case TYPE_INTEGER:
    case TYPE_FLOAT:
    case TYPE_DECIMAL:
        return cast_number(cast);
    case TYPE_STRING:
        json_compact(&cast->scratch, cast->text);
        json_write_string(cast->out, buffer_slice(&cast->scratch));
        return true;
    case TYPE_BYTES:
        return cast_bytes(cast);
    case TYPE_NESTED:
        return cast_nested(cast);
    default:
        return cast_moment(cast);
    }
}

static bool stays(struct slice text, struct type type, enum cast_origin origin)
{
    enum json_kind kind = json_kind_of(text);
    return kind == JSON_NULL || type.kind == TYPE_UNKNOWN ||
           (kind == JSON_STRING && type.kind == TYPE_STRING) ||
           (kind >= JSON_STRING && (origin == CAST_FROM_DEBEZIUM || origin == CAST_FROM_SCHEMA) &&
            format_debezium.is_placeholder(text));
}

bool cast_value(struct buffer *out, struct slice text, const struct typed_column *column,
                struct cast_rules rules, struct error *err)
{
    if (stays(text, column->type, rules.origin)) {
        buffer_append(out, text);
        return true;
    }
    struct cast cast = {.out = out,
                        .text = text,
                        .kind = json_kind_of(text),
                        .name = column->name,
                        .type = column->type,
                        .rules = rules,
                        .err = err};
    struct buffer unescaped = {0};
    if (cast.kind == JSON_STRING)
        cast.content = spelled_trim(json_unescaped(&unescaped, json_inside(text)));
    size_t start = out->size;
    bool done = cast_by_type(&cast);
    if (!done)
        out->size = start;
    buffer_free(&unescaped);
    buffer_free(&cast.scratch);
    return done;
}

bool cast_sequence(struct buffer *out, struct slice text, struct slice name,
                   enum date_order date_order, struct error *err)
{
    struct instant instant;
    if (json_kind_of(text) != JSON_STRING || instant_parse(json_inside(text), &instant))
        return true;
    struct buffer unescaped = {0};
    struct spelled_moment read;
    enum spelled spelled =
        spelled_date(json_unescaped(&unescaped, json_inside(text)), date_order, &read);
    buffer_free(&unescaped);
    if (spelled == SPELLED_WELL && !read.moment.infinity && is_in_usual_years(read.moment))
        moment_write(out, read.moment, read.zoned ? TYPE_INSTANT : TYPE_TIMESTAMP);
    /* What may be a version, such as 1.2.10, is left to order as text. */
    return spelled == SPELLED_WELL || spelled == SPELLED_OTHERWISE ||
           (read.like_a_version && spelled != SPELLED_ORDER) ||
           refuse_spelling(&(struct cast){.name = name, .err = err}, spelled, "");
}

/* As microseconds, these lie between 17 minutes and 4 months from the start of 1970. */
bool cast_check_unit(struct slice text, struct slice name, struct error *err)
{
    uint64_t count;
    if (!text_to_unsigned(slice_after(text, text.data[0] == '-'), &count) || count < 1000000000 ||
        count >= 10000000000000)
        return true;
    return refuse_doubt(
        &(struct cast){.name = name, .err = err},
        "it is a number that may count milliseconds or microseconds",
        "Declare its unit: TIMESTAMP(3) for milliseconds, as in MySQL's DATETIME, or "
        "TIMESTAMP(6) for microseconds. For seconds, declare a BIGINT.");
}
