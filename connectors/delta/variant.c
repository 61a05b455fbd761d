/* A value's first byte has its basic type in the two lowest bits, and a header in the other six. */
#include "connectors/delta/variant.h"

#include "base/pack.h"
#include "schemas/json/json_write.h"
#include "schemas/parquet/leaf.h"
#include "schemas/record/limits.h"
#include "schemas/types/decimal.h"

#define METADATA_VERSION 1
#define DEPTH_MAX (NESTING_MAX / 2)

enum basic_type {
    BASIC_PRIMITIVE,
    BASIC_SHORT_STRING,
    BASIC_OBJECT,
    BASIC_ARRAY,
};

/* By their type ids, from 3 on. Those of width 0 start with their size. */
#define FIRST_LEAF 3
static const struct parquet_leaf leaves[] = {
    {.width = 1, LEAF_INTEGER},
    {.width = 2, LEAF_INTEGER},
    {.width = 4, LEAF_INTEGER},
    {.width = 8, LEAF_INTEGER},
    {.width = 8, LEAF_FLOAT},
    {.width = 4, LEAF_DECIMAL},
    {.width = 8, LEAF_DECIMAL},
    {.width = 16, LEAF_DECIMAL},
    {.width = 4, LEAF_MOMENT, {TYPE_DATE, 0, 0}},
    {.width = 8, LEAF_MOMENT, {TYPE_INSTANT, 6, 0}},
    {.width = 8, LEAF_MOMENT, {TYPE_TIMESTAMP, 6, 0}},
    {.width = 4, LEAF_FLOAT},
    {.width = 0, LEAF_BYTES},
    {.width = 0, LEAF_STRING},
    {.width = 8, LEAF_MOMENT, {TYPE_TIME, 6, 0}},
    {.width = 8, LEAF_MOMENT, {TYPE_INSTANT, 9, 0}},
    {.width = 8, LEAF_MOMENT, {TYPE_TIMESTAMP, 9, 0}},
    {.width = 16, LEAF_UUID},
};

/* Little-endian numbers of one width. */
struct numbers {
    struct slice bytes;
    size_t width;
};

struct dictionary {
    size_t count;
    struct numbers offsets;
    struct slice text;
};

static struct numbers take_numbers(struct unpacker *in, size_t count, size_t width)
{
    return (struct numbers){unpack_raw(in, count * width), width};
}

static size_t number_at(struct numbers numbers, size_t index)
{
    struct unpacker in = {.rest = slice_after(numbers.bytes, index * numbers.width)};
    return unpack_little_endian(&in, numbers.width);
}

static bool write_string(struct buffer *out, struct slice text)
{
    return parquet_leaf_write(out, &(struct parquet_leaf){.form = LEAF_STRING}, text) == LEAF_SOUND;
}

static bool write_name(struct buffer *out, const struct dictionary *names, size_t id)
{
    if (id >= names->count)
        return false;
    size_t begin = number_at(names->offsets, id), end = number_at(names->offsets, id + 1);
    if (begin > end || end > names->text.size ||
        !write_string(out, (struct slice){names->text.data + begin, end - begin}))
        return false;
    buffer_append_byte(out, ':');
    return true;
}

static bool write_exact(struct buffer *out, struct slice little_endian, int64_t scale)
{
    char reversed[16];
    for (size_t i = 0; i < little_endian.size; i++)
        reversed[i] = little_endian.data[little_endian.size - 1 - i];
    return decimal_write_bytes(out, (struct slice){reversed, little_endian.size}, scale);
}

static bool write_primitive(struct buffer *out, unsigned id, struct unpacker *in)
{
    static const char *const words[FIRST_LEAF] = {"null", "true", "false"};
    if (id < FIRST_LEAF) {
        buffer_append(out, slice_of(words[id]));
        return true;
    }
    if (id - FIRST_LEAF >= ARRAY_COUNT(leaves))
        return false;
    const struct parquet_leaf *leaf = &leaves[id - FIRST_LEAF];
    int64_t scale = leaf->form == LEAF_DECIMAL ? unpack_byte(in) : 0;
    struct slice bytes = unpack_raw(in, leaf->width ? leaf->width : unpack_little_endian(in, 4));
    if (in->failed)
        return false;
    return leaf->form == LEAF_DECIMAL || leaf->form == LEAF_INTEGER
               ? write_exact(out, bytes, scale)
               : parquet_leaf_write(out, leaf, bytes) == LEAF_SOUND;
}

static bool write_value(struct buffer *out, const struct dictionary *names, struct slice value,
                        unsigned depth);

static bool write_items(struct buffer *out, const struct dictionary *names, bool named,
                        unsigned header, struct unpacker *in, unsigned depth)
{
    bool large = header >> (named ? 4 : 2) & 1;
    size_t count = unpack_little_endian(in, large ? 4 : 1);
    struct numbers ids = take_numbers(in, named ? count : 0, (header >> 2 & 3) + 1);
    struct numbers offsets = take_numbers(in, count + 1, (header & 3) + 1);
    if (in->failed)
        return false;
    buffer_append_byte(out, named ? '{' : '[');
    for (size_t i = 0; i < count; i++) {
        size_t offset = number_at(offsets, i);
        if (i)
            buffer_append_byte(out, ',');
        if (offset > in->rest.size || (named && !write_name(out, names, number_at(ids, i))) ||
            !write_value(out, names, slice_after(in->rest, offset), depth + 1))
            return false;
    }
    buffer_append_byte(out, named ? '}' : ']');
    return true;
}

static bool write_value(struct buffer *out, const struct dictionary *names, struct slice value,
                        unsigned depth)
{
    struct unpacker in = {.rest = value};
    unsigned first = unpack_byte(&in), header = first >> 2;
    enum basic_type type = first & 3;
    if (in.failed || depth > DEPTH_MAX || out->size > RECORD_BYTES_MAX)
        return false;
    if (type == BASIC_PRIMITIVE)
        return write_primitive(out, header, &in);
    if (type == BASIC_SHORT_STRING)
        return header <= in.rest.size && write_string(out, unpack_raw(&in, header));
    return write_items(out, names, type == BASIC_OBJECT, header, &in, depth);
}

bool variant_write(struct buffer *out, struct slice metadata, struct slice value)
{
    struct unpacker in = {.rest = metadata};
    unsigned header = unpack_byte(&in);
    size_t width = (header >> 6) + 1;
    struct dictionary names = {.count = unpack_little_endian(&in, width)};
    names.offsets = take_numbers(&in, names.count + 1, width);
    names.text = in.rest;
    return !in.failed && (header & 15) == METADATA_VERSION && write_value(out, &names, value, 0);
}
