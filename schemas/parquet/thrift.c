#include "schemas/parquet/thrift.h"

#include <assert.h>

#define DEPTH_MAX 32
#define LONG_LIST 15

static void fail(struct unpacker *in)
{
    *in = (struct unpacker){.failed = true};
}

/* Every element takes a byte at least. */
static size_t check_count(struct unpacker *in, uint64_t count)
{
    if (count > in->rest.size)
        fail(in);
    return in->failed ? 0 : count;
}

static size_t take_list(struct unpacker *in, unsigned *type)
{
    unsigned head = unpack_byte(in);
    *type = head & 15;
    return check_count(in, head >> 4 == LONG_LIST ? unpack_varint(in) : head >> 4);
}

static bool take_field(struct thrift_fields *fields)
{
    unsigned head = unpack_byte(fields->in);
    fields->type = head & 15;
    if (fields->type == THRIFT_STOP)
        return false;
    int64_t id = head >> 4 ? fields->id + (int)(head >> 4) : unpack_signed(fields->in);
    if (id < INT16_MIN || id > INT16_MAX)
        fail(fields->in);
    fields->id = (int)id;
    return !fields->in->failed;
}

/* A boolean is a byte as an element, and nothing as a field. */
static void skip(struct unpacker *in, unsigned type, unsigned depth)
{
    unsigned inner;
    size_t count;
    switch (depth < DEPTH_MAX ? type : THRIFT_STOP) {
    case THRIFT_TRUE:
    case THRIFT_FALSE:
    case THRIFT_BYTE:
        unpack_byte(in);
        break;
    case THRIFT_I16:
    case THRIFT_I32:
    case THRIFT_I64:
        unpack_varint(in);
        break;
    case THRIFT_DOUBLE:
    case THRIFT_UUID:
        unpack_raw(in, type == THRIFT_UUID ? 16 : 8);
        break;
    case THRIFT_BINARY:
        unpack_bytes(in);
        break;
    case THRIFT_LIST:
    case THRIFT_SET:
        for (count = take_list(in, &inner); count > 0 && !in->failed; count--)
            skip(in, inner, depth + 1);
        break;
    case THRIFT_MAP:
        count = check_count(in, unpack_varint(in));
        for (inner = count ? unpack_byte(in) : 0; count > 0 && !in->failed; count--) {
            skip(in, inner >> 4, depth + 1);
            skip(in, inner & 15, depth + 1);
        }
        break;
    case THRIFT_STRUCT:
        for (struct thrift_fields fields = {.in = in}; take_field(&fields);)
            if (fields.type > THRIFT_FALSE)
                skip(in, fields.type, depth + 1);
        break;
    default:
        fail(in);
    }
}

bool thrift_next(struct thrift_fields *fields)
{
    if (fields->type > THRIFT_FALSE)
        skip(fields->in, fields->type, 0);
    return take_field(fields);
}

static unsigned take_type(struct thrift_fields *fields, unsigned lowest, unsigned highest)
{
    unsigned type = fields->type;
    fields->type = THRIFT_STOP;
    if (type < lowest || type > highest)
        fail(fields->in);
    return type;
}

bool thrift_boolean(struct thrift_fields *fields)
{
    return take_type(fields, THRIFT_TRUE, THRIFT_FALSE) == THRIFT_TRUE;
}

int64_t thrift_integer(struct thrift_fields *fields)
{
    if (take_type(fields, THRIFT_BYTE, THRIFT_I64) == THRIFT_BYTE)
        return (int8_t)unpack_byte(fields->in);
    return unpack_signed(fields->in);
}

int64_t thrift_up_to(struct thrift_fields *fields, int64_t highest)
{
    int64_t number = thrift_integer(fields);
    if (number >= 0 && number <= highest)
        return number;
    fail(fields->in);
    return 0;
}

struct slice thrift_binary(struct thrift_fields *fields)
{
    take_type(fields, THRIFT_BINARY, THRIFT_BINARY);
    return unpack_bytes(fields->in);
}

struct thrift_fields thrift_struct(struct thrift_fields *fields)
{
    take_type(fields, THRIFT_STRUCT, THRIFT_STRUCT);
    return (struct thrift_fields){.in = fields->in};
}

size_t thrift_structs(struct thrift_fields *fields)
{
    take_type(fields, THRIFT_LIST, THRIFT_LIST);
    unsigned type;
    size_t count = take_list(fields->in, &type);
    if (count && type != THRIFT_STRUCT)
        fail(fields->in);
    return fields->in->failed ? 0 : count;
}

static void put_field(struct thrift_writer *writer, int id, enum thrift_type type)
{
    assert(id > writer->id && id - writer->id <= 15);
    buffer_append_byte(writer->out, (unsigned)(id - writer->id) << 4 | type);
    writer->id = id;
}

void thrift_put_boolean(struct thrift_writer *writer, int id, bool truth)
{
    put_field(writer, id, truth ? THRIFT_TRUE : THRIFT_FALSE);
}

void thrift_put_byte(struct thrift_writer *writer, int id, unsigned byte)
{
    put_field(writer, id, THRIFT_BYTE);
    buffer_append_byte(writer->out, byte);
}

void thrift_put_i32(struct thrift_writer *writer, int id, int32_t number)
{
    put_field(writer, id, THRIFT_I32);
    pack_signed(writer->out, number);
}

void thrift_put_i64(struct thrift_writer *writer, int id, int64_t number)
{
    put_field(writer, id, THRIFT_I64);
    pack_signed(writer->out, number);
}

void thrift_put_binary(struct thrift_writer *writer, int id, struct slice bytes)
{
    put_field(writer, id, THRIFT_BINARY);
    pack_bytes(writer->out, bytes);
}

struct thrift_writer thrift_put_struct(struct thrift_writer *writer, int id)
{
    put_field(writer, id, THRIFT_STRUCT);
    return (struct thrift_writer){.out = writer->out};
}

void thrift_put_empty_struct(struct thrift_writer *writer, int id)
{
    struct thrift_writer inner = thrift_put_struct(writer, id);
    thrift_end(&inner);
}

void thrift_put_list(struct thrift_writer *writer, int id, enum thrift_type type, size_t count)
{
    put_field(writer, id, THRIFT_LIST);
    buffer_append_byte(writer->out, (unsigned)MIN(count, LONG_LIST) << 4 | type);
    if (count >= LONG_LIST)
        pack_varint(writer->out, count);
}

void thrift_end(struct thrift_writer *writer)
{
    buffer_append_byte(writer->out, THRIFT_STOP);
}
