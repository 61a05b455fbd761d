#include "schemas/envelope/extended_json.h"

#include "base/text.h"
#include "schemas/envelope/envelope.h"
#include "schemas/types/base64.h"
#include "schemas/types/instant.h"
#include "schemas/types/moment.h"

#define UUID_BYTES 16
#define UUID_BASE64_SIZE 24

/* The text of an object's member. Empty if it has none, or is no object. */
static struct slice member_of(struct slice object, struct slice wanted)
{
    struct slice name, value;
    if (json_kind_of(object) != JSON_OBJECT)
        return NO_SLICE;
    for (struct json_items items = json_items_of(object); json_items_next(&items, &name, &value);)
        if (slice_equal(name, wanted))
            return value;
    return NO_SLICE;
}

static bool is_string(struct slice text)
{
    return text.size && json_kind_of(text) == JSON_STRING;
}

static bool write_string(struct buffer *out, struct slice text)
{
    buffer_append(out, text);
    return is_string(text);
}

static bool write_number(struct buffer *out, struct slice text)
{
    if (slice_equal(text, SLICE("\"NaN\"")) || slice_equal(text, SLICE("\"Infinity\"")) ||
        slice_equal(text, SLICE("\"-Infinity\"")))
        return write_string(out, text);
    return envelope_write_number(out, is_string(text) ? json_inside(text) : text);
}

static bool write_date(struct buffer *out, struct slice text)
{
    struct instant instant;
    if (is_string(text)) {
        if (!instant_parse(json_inside(text), &instant))
            return false;
        moment_write(out, (struct moment){instant.seconds, instant.nanos, 0}, TYPE_INSTANT);
        return true;
    }
    struct slice wrapped = member_of(text, SLICE("$numberLong"));
    struct slice digits = is_string(wrapped) ? json_inside(wrapped) : text;
    bool negative = slice_starts_with(digits, SLICE("-"));
    uint64_t magnitude;
    if (!text_to_unsigned(slice_after(digits, negative), &magnitude) ||
        magnitude > (uint64_t)INT64_MAX + negative)
        return false;
    int64_t milliseconds = (int64_t)(negative ? 0 - magnitude : magnitude);
    moment_write(out, moment_of_count(milliseconds, (struct type){TYPE_INSTANT, 3, 0}),
                 TYPE_INSTANT);
    return true;
}

static bool write_uuid(struct buffer *out, struct slice base64)
{
    char bytes[UUID_BASE64_SIZE];
    size_t size;
    if (base64.size != UUID_BASE64_SIZE || !base64_decode(base64, false, bytes, &size) ||
        size != UUID_BYTES)
        return false;
    buffer_append_byte(out, '"');
    for (size_t i = 0; i < UUID_BYTES; i++)
        buffer_format(out, "%s%02x", i == 4 || i == 6 || i == 8 || i == 10 ? "-" : "",
                      (unsigned char)bytes[i]);
    buffer_append_byte(out, '"');
    return true;
}

/* {"$binary":"…","$type":"04"}, or {"$binary":{"base64":"…","subType":"04"}}. */
static bool write_binary(struct buffer *out, struct slice object, struct slice value)
{
    bool legacy = is_string(value);
    struct slice data = legacy ? value : member_of(value, SLICE("base64"));
    struct slice subtype =
        legacy ? member_of(object, SLICE("$type")) : member_of(value, SLICE("subType"));
    bool uuid = slice_equal(subtype, SLICE("\"04\"")) || slice_equal(subtype, SLICE("\"4\""));
    return (uuid && is_string(data) && write_uuid(out, json_inside(data))) ||
           write_string(out, data);
}

static bool write_items(struct buffer *out, struct slice text)
{
    struct json_items items = json_items_of(text);
    struct slice name, value;
    buffer_append_byte(out, (unsigned char)text.data[0]);
    for (bool first = true; json_items_next(&items, &name, &value); first = false) {
        if (!first)
            buffer_append_byte(out, ',');
        if (items.named) {
            buffer_append_byte(out, '"');
            buffer_append(out, name);
            buffer_append(out, SLICE("\":"));
        }
        if (!extended_json_write(out, value))
            return false;
    }
    buffer_append_byte(out, (unsigned char)text.data[text.size - 1]);
    return true;
}

static bool write_object(struct buffer *out, struct slice object)
{
    struct json_items items = json_items_of(object);
    struct slice name, value, other_name, other_value;
    if (!json_items_next(&items, &name, &value) || !slice_starts_with(name, SLICE("$")))
        return write_items(out, object);
    if (slice_equal(name, SLICE("$binary")))
        return write_binary(out, object, value);
    if (json_items_next(&items, &other_name, &other_value))
        return write_items(out, object);
    if (slice_equal(name, SLICE("$oid")) || slice_equal(name, SLICE("$uuid")) ||
        slice_equal(name, SLICE("$symbol")))
        return write_string(out, value);
    if (slice_equal(name, SLICE("$numberLong")) || slice_equal(name, SLICE("$numberInt")) ||
        slice_equal(name, SLICE("$numberDouble")) || slice_equal(name, SLICE("$numberDecimal")))
        return write_number(out, value);
    if (slice_equal(name, SLICE("$date")))
        return write_date(out, value);
    if (!slice_equal(name, SLICE("$undefined")))
        return write_items(out, object);
    buffer_append(out, SLICE("null"));
    return true;
}

/* The recursion is bounded, since the text has passed json_parse. */
bool extended_json_write(struct buffer *out, struct slice text)
{
    enum json_kind kind = json_kind_of(text);
    if (kind == JSON_OBJECT)
        return write_object(out, text);
    if (kind == JSON_ARRAY)
        return write_items(out, text);
    buffer_append(out, text);
    return true;
}
