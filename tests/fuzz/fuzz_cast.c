/* Declared types. The input is one JSON value, or else the content of a string. */
#include <assert.h>

#include "base/hash.h"
#include "schemas/cast/cast.h"
#include "schemas/json/json_write.h"
#include "schemas/types/logical.h"
#include "schemas/types/value.h"

static bool is_json(struct slice text)
{
    struct json_document document = {0};
    struct error err;
    bool valid = json_parse(&document, text, 0, &err) && document.tokens->text.size == text.size;
    json_document_free(&document);
    return valid;
}

/* What was cast stays as it is, and what has a carrier comes back from it. */
static void check_result(struct slice result, const struct typed_column *column)
{
    struct buffer again = {0}, bytes = {0};
    struct type type = column->type;
    struct error err;
    assert(is_json(result));
    assert(
        cast_value(&again, result, column, (struct cast_rules){.origin = CAST_FROM_SCHEMA}, &err));
    assert(slice_equal(buffer_slice(&again), result));

    int64_t count;
    again.size = 0;
    if (type.kind == TYPE_DECIMAL && logical_read_decimal(&bytes, result, type.scale))
        assert(decimal_write_bytes(&again, buffer_slice(&bytes), type.scale));
    else if ((type.kind == TYPE_DATE || type.kind == TYPE_TIME || type.kind == TYPE_INSTANT) &&
             logical_read_count(result, type, &count))
        logical_write_integer(&again, &(struct logical){.kind = LOGICAL_COUNT, .type = type},
                              count);
    assert(!again.size || slice_equal(buffer_slice(&again), result));
    buffer_free(&again);
    buffer_free(&bytes);
}

static void check_cast(struct slice text, struct type type, struct cast_rules rules)
{
    struct typed_column column = {SLICE("c"), type};
    struct buffer out = {0};
    struct error err;
    if (cast_value(&out, text, &column, rules, &err)) {
        check_result(buffer_slice(&out), &column);
        if (json_kind_of(text) == JSON_NUMBER && type.kind >= TYPE_INTEGER &&
            type.kind <= TYPE_DECIMAL && text.size < 16)
            assert(value_equal(text, buffer_slice(&out)));
    } else {
        assert(err.class == ERROR_RECORD && err.hint[0] && out.size == 0);
    }
    buffer_free(&out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct type types[] = {
        {TYPE_BOOLEAN, 0, 0},
        {TYPE_INTEGER, 8, 0},
        {TYPE_INTEGER, 64, 0},
        {TYPE_FLOAT, 32, 0},
        {TYPE_DECIMAL, 10, 0},
        {TYPE_DECIMAL, 38, 9},
        {TYPE_DECIMAL, 0, SCALE_VARIABLE},
        {TYPE_STRING, 0, 0},
        {TYPE_BYTES, 0, 0},
        {TYPE_DATE, 0, 0},
        {TYPE_TIME, 3, 0},
        {TYPE_TIMESTAMP, 9, 0},
        {TYPE_INSTANT, 6, 0},
        {TYPE_NESTED, 0, 0},
    };
    struct buffer quoted = {0}, sequence = {0};
    struct slice text = {(const char *)data, size};
    if (!is_json(text)) {
        json_write_string(&quoted, text);
        text = buffer_slice(&quoted);
    }
    enum cast_origin origin = (enum cast_origin)(hash_bytes(text) % 4);
    enum date_order order = (enum date_order)(size % 3);
    for (size_t i = 0; i < ARRAY_COUNT(types); i++)
        check_cast(text, types[i], (struct cast_rules){origin, order});

    struct error err;
    struct instant instant;
    if (cast_sequence(&sequence, text, SLICE("c"), order, &err) && sequence.size)
        assert(instant_parse(json_inside(buffer_slice(&sequence)), &instant));
    buffer_free(&quoted);
    buffer_free(&sequence);
    return 0;
}
