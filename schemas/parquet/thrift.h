/* thrift.h: Thrift's compact protocol, in which Parquet's footer and page headers are written.
 *
 * Reading fails as pack.h's does: it gives zeros and sets `failed`, so check once, last. A field of
 * another type than was asked for is such a failure. */
#pragma once

#include "base/pack.h"

enum thrift_type {
    THRIFT_STOP,
    THRIFT_TRUE,
    THRIFT_FALSE,
    THRIFT_BYTE,
    THRIFT_I16,
    THRIFT_I32,
    THRIFT_I64,
    THRIFT_DOUBLE,
    THRIFT_BINARY,
    THRIFT_LIST,
    THRIFT_SET,
    THRIFT_MAP,
    THRIFT_STRUCT,
    THRIFT_UUID,
};

/* A walk through the fields of the struct at the front of `in`. The rest starts zeroed. */
struct thrift_fields {
    struct unpacker *in;
    int id;
    unsigned type; /* THRIFT_STOP once the value has been taken. */
};

/* Goes to the next field, passing over a value that was not taken. */
bool thrift_next(struct thrift_fields *fields);

/* Each takes the present field's value. A struct or a list must then be read to its end. */
bool thrift_boolean(struct thrift_fields *fields);
int64_t thrift_integer(struct thrift_fields *fields);
int64_t thrift_up_to(struct thrift_fields *fields, int64_t highest); /* And not negative. */
struct slice thrift_binary(struct thrift_fields *fields);
struct thrift_fields thrift_struct(struct thrift_fields *fields);
size_t thrift_structs(struct thrift_fields *fields); /* A list's count: at most the bytes left. */

/* A struct that is being written. Its fields rise by at most 15 at a time. */
struct thrift_writer {
    struct buffer *out;
    int id;
};

void thrift_put_boolean(struct thrift_writer *writer, int id, bool truth);
void thrift_put_byte(struct thrift_writer *writer, int id, unsigned byte);
void thrift_put_i32(struct thrift_writer *writer, int id, int32_t number);
void thrift_put_i64(struct thrift_writer *writer, int id, int64_t number);
void thrift_put_binary(struct thrift_writer *writer, int id, struct slice bytes);
struct thrift_writer thrift_put_struct(struct thrift_writer *writer, int id);
void thrift_put_empty_struct(struct thrift_writer *writer, int id);

/* The caller appends the elements: with pack_signed, pack_bytes, or a writer for each. */
void thrift_put_list(struct thrift_writer *writer, int id, enum thrift_type type, size_t count);

void thrift_end(struct thrift_writer *writer);
