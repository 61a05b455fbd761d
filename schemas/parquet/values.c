#include "schemas/parquet/values.h"

#include <inttypes.h>
#include <stdlib.h>

#include "schemas/parquet/refuse.h"

static struct slice take_sized(struct unpacker *in)
{
    struct slice size = unpack_raw(in, 4);
    return size.data ? unpack_raw(in, parquet_load32(size.data)) : NO_SLICE;
}

bool parquet_dictionary_index(struct parquet_dictionary *dictionary,
                              const struct parquet_leaf *leaf, size_t count)
{
    struct unpacker in = {.rest = buffer_slice(&dictionary->bytes)};
    if (leaf->physical == PHYSICAL_BOOLEAN ||
        count > in.rest.size / (leaf->width ? leaf->width : 4))
        return false;
    dictionary->count = count;
    if (leaf->width)
        return true;
    dictionary->starts = memory_resize(dictionary->starts, count, sizeof *dictionary->starts);
    for (size_t i = 0; i < count; i++) {
        dictionary->starts[i] = (uint32_t)(dictionary->bytes.size - in.rest.size);
        take_sized(&in);
    }
    return !in.failed;
}

void parquet_dictionary_clear(struct parquet_dictionary *dictionary)
{
    buffer_free(&dictionary->bytes);
    free(dictionary->starts);
    *dictionary = (struct parquet_dictionary){0};
}

static bool suits(int64_t encoding, enum parquet_physical physical)
{
    switch (encoding) {
    case PACKING_PLAIN:
    case PACKING_PLAIN_DICTIONARY:
    case PACKING_RLE_DICTIONARY:
        return true;
    case PACKING_RLE:
        return physical == PHYSICAL_BOOLEAN;
    case PACKING_DELTA:
        return physical == PHYSICAL_INT32 || physical == PHYSICAL_INT64;
    case PACKING_DELTA_LENGTH:
    case PACKING_DELTA_BYTES:
        return physical >= PHYSICAL_BYTES;
    case PACKING_BYTE_STREAM_SPLIT:
        return physical != PHYSICAL_BOOLEAN && physical != PHYSICAL_BYTES;
    default:
        return false;
    }
}

static bool pass_deltas(struct deltas *deltas, struct unpacker *in)
{
    return deltas_begin(deltas, in->rest) && deltas_rest(*deltas, &in->rest);
}

static bool read_start(struct parquet_values *values)
{
    struct unpacker *in = &values->in;
    switch (values->encoding) {
    case PACKING_PLAIN_DICTIONARY:
    case PACKING_RLE_DICTIONARY:
        values->runs.width = unpack_byte(in);
        values->runs.in = *in;
        return values->runs.width <= 32;
    case PACKING_RLE:
        values->runs = (struct runs){.in.rest = take_sized(in), .width = 1};
        return true;
    case PACKING_DELTA:
        return deltas_begin(&values->numbers, in->rest);
    case PACKING_DELTA_LENGTH:
        return pass_deltas(&values->numbers, in);
    case PACKING_DELTA_BYTES:
        return pass_deltas(&values->prefixes, in) && pass_deltas(&values->numbers, in);
    case PACKING_BYTE_STREAM_SPLIT:
        return in->rest.size % values->leaf->width == 0;
    default:
        return true;
    }
}

bool parquet_values_begin(struct parquet_values *values, const struct parquet_leaf *leaf,
                          const struct parquet_dictionary *dictionary, int64_t encoding,
                          struct slice bytes, struct error *err)
{
    if (!suits(encoding, leaf->physical))
        return parquet_unsupported(err, "encoding %" PRId64 " on physical type %d", encoding,
                                   leaf->physical);
    buffer_free(&values->made);
    *values = (struct parquet_values){leaf, dictionary, (enum parquet_encoding)encoding,
                                      .in.rest = bytes};
    /* A page of nulls may have no bytes at all. */
    return !bytes.size || read_start(values) ||
           parquet_damaged(err, "a page's values do not decode");
}

static bool give_number(struct parquet_values *values, uint64_t number, struct slice *value)
{
    values->made.size = 0;
    parquet_append_integer(&values->made, number, values->leaf->width);
    *value = buffer_slice(&values->made);
    return true;
}

static bool take_plain(struct parquet_values *values, struct slice *value)
{
    struct unpacker *in = &values->in;
    if (values->leaf->physical == PHYSICAL_BOOLEAN)
        return values->taken / 8 < in->rest.size &&
               give_number(values, bits_at(in->rest, values->taken++, 1), value);
    *value = values->leaf->width ? unpack_raw(in, values->leaf->width) : take_sized(in);
    return !in->failed;
}

static bool take_entry(struct parquet_values *values, struct slice *value)
{
    const struct parquet_dictionary *dictionary = values->dictionary;
    size_t width = values->leaf->width;
    uint32_t index;
    if (!runs_take(&values->runs, &index) || index >= dictionary->count)
        return false;
    const char *at = dictionary->bytes.data + (width ? index * width : dictionary->starts[index]);
    *value = width ? (struct slice){at, width} : (struct slice){at + 4, parquet_load32(at)};
    return true;
}

/* Under DELTA_BYTE_ARRAY, a value begins with some of the one before. */
static bool take_measured(struct parquet_values *values, struct slice *value)
{
    uint64_t size, shared;
    if (!deltas_take(&values->numbers, &size))
        return false;
    *value = unpack_raw(&values->in, (uint32_t)size);
    if (values->encoding == PACKING_DELTA_BYTES) {
        if (!deltas_take(&values->prefixes, &shared) || (uint32_t)shared > values->made.size)
            return false;
        values->made.size = (uint32_t)shared;
        buffer_reserve(&values->made, value->size);
        buffer_append(&values->made, *value);
        *value = buffer_slice(&values->made);
    }
    return !values->in.failed && (!values->leaf->width || value->size == values->leaf->width);
}

/* All the first bytes come first, then all the second ones. */
static bool take_split(struct parquet_values *values, struct slice *value)
{
    size_t width = values->leaf->width, count = values->in.rest.size / width;
    if (values->taken >= count)
        return false;
    char *bytes = buffer_reserve(&values->made, width);
    for (size_t i = 0; i < width; i++)
        bytes[i] = values->in.rest.data[i * count + values->taken];
    values->taken++;
    *value = (struct slice){bytes, width};
    return true;
}

bool parquet_values_take(struct parquet_values *values, struct slice *value)
{
    uint32_t truth;
    uint64_t number;
    switch (values->encoding) {
    case PACKING_PLAIN:
        return take_plain(values, value);
    case PACKING_RLE:
        return runs_take(&values->runs, &truth) && give_number(values, truth, value);
    case PACKING_DELTA:
        return deltas_take(&values->numbers, &number) && give_number(values, number, value);
    case PACKING_DELTA_LENGTH:
    case PACKING_DELTA_BYTES:
        return take_measured(values, value);
    case PACKING_BYTE_STREAM_SPLIT:
        return take_split(values, value);
    default:
        return take_entry(values, value);
    }
}
