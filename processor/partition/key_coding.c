#include "processor/partition/key_coding.h"

#include "base/pack.h"
#include "schemas/types/logical.h"
#include "schemas/types/value.h"

static bool write_count(struct buffer *out, struct slice text, struct type type, bool avro)
{
    int64_t count;
    if (!logical_read_count(text, json_kind_of(text) == JSON_NUMBER ? (struct type){0} : type,
                            &count))
        return false;
    if (avro)
        pack_signed(out, count);
    else
        decimal_write_integer(out, count, 0);
    return true;
}

static bool write_scaled(struct buffer *out, struct slice text, struct type type)
{
    if (json_kind_of(text) != JSON_NUMBER)
        return false;
    struct decimal decimal = decimal_read(text);
    return decimal_write(out, decimal, type.scale == SCALE_VARIABLE ? decimal.scale : type.scale);
}

static void write_avro_bytes(struct buffer *out, struct slice bytes)
{
    pack_signed(out, (int64_t)bytes.size);
    buffer_append(out, bytes);
}

static bool write_bytes(struct buffer *out, struct slice text, int scale, enum key_coding coding,
                        struct buffer *bytes)
{
    if (!logical_read_decimal(bytes, text, scale) && !logical_read_bytes(bytes, text))
        return false;
    if (coding == KEY_AVRO_RAW)
        buffer_append(out, buffer_slice(bytes));
    else if (coding == KEY_AVRO_BYTES)
        write_avro_bytes(out, buffer_slice(bytes));
    else
        json_write_base64(out, buffer_slice(bytes));
    return true;
}

/* The scale is the least that will do: a key with more zeros is spelled otherwise, and crosses. */
static bool write_variable(struct buffer *out, struct slice text, bool avro, struct buffer *bytes)
{
    int scale;
    if (!logical_read_scale(text, &scale))
        return false;
    if (avro)
        pack_signed(out, scale);
    else
        buffer_format(out, "{\"scale\":%d,\"value\":", scale);
    bool written = write_bytes(out, text, scale, avro ? KEY_AVRO_BYTES : KEY_JSON_UNSCALED, bytes);
    buffer_append(out, avro ? NO_SLICE : SLICE("}"));
    return written;
}

static bool write_coded(struct buffer *out, struct slice text, enum key_coding coding,
                        struct type type, struct buffer *scratch)
{
    switch (coding) {
    case KEY_JSON_COUNT:
    case KEY_AVRO_LONG:
        return write_count(out, text, type, coding == KEY_AVRO_LONG);
    case KEY_JSON_SCALED:
        return write_scaled(out, text, type);
    case KEY_JSON_QUOTED:
        if (!write_scaled(scratch, text, type))
            return false;
        json_write_string(out, buffer_slice(scratch));
        return true;
    case KEY_JSON_UNSCALED:
    case KEY_AVRO_BYTES:
    case KEY_AVRO_RAW:
        return write_bytes(out, text, type.scale, coding, scratch);
    case KEY_JSON_VARIABLE:
    case KEY_AVRO_VARIABLE:
        return write_variable(out, text, coding == KEY_AVRO_VARIABLE, scratch);
    case KEY_AVRO_STRING:
        if (json_kind_of(text) == JSON_STRING)
            write_avro_bytes(out, json_unescaped(scratch, json_inside(text)));
        else
            write_avro_bytes(out, write_scaled(scratch, text, type) ? buffer_slice(scratch) : text);
        return true;
    case KEY_AVRO_BOOLEAN:
        buffer_append_byte(out, text.data[0] == 't');
        return json_kind_of(text) == JSON_BOOLEAN;
    default:
        buffer_append(out, text);
        return true;
    }
}

bool key_coding_write(struct buffer *out, struct slice text, enum key_coding coding,
                      struct type type)
{
    struct buffer scratch = {0};
    size_t start = out->size;
    bool written = write_coded(out, text, coding, type, &scratch);
    if (!written)
        out->size = start;
    buffer_free(&scratch);
    return written;
}
