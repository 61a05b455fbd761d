/* Parquet files made by hand: layouts that today's writers no longer use, and the reader's limits.
 */
#include "schemas/parquet/format.h"
#include "schemas/parquet/reader.h"
#include "schemas/parquet/refuse.h"
#include "schemas/parquet/thrift.h"
#include "schemas/record/limits.h"
#include "tests/unit/scratch_folder.h"

#define PLAIN_GROUP (-1)

/* Without children it is an INT32. */
struct field {
    const char *name;
    enum parquet_repetition repetition;
    int child_count, converted;
};

/* One row of one leaf column, in one page. Its values are 1, 2, 3 and 4. */
struct shape {
    const struct field *fields;
    size_t field_count;
    int32_t entry_count;
    struct slice repetitions, definitions; /* As runs. */
    int32_t claimed_size;                  /* If not 0. */
};

#define FIELDS(...)                                                                                \
    (const struct field[]){__VA_ARGS__}, ARRAY_COUNT(((const struct field[]){__VA_ARGS__}))

static void put_page(struct buffer *out, const struct shape *shape)
{
    struct buffer bytes = {0};
    parquet_append_integer(&bytes, shape->repetitions.size, 4);
    buffer_append(&bytes, shape->repetitions);
    parquet_append_integer(&bytes, shape->definitions.size, 4);
    buffer_append(&bytes, shape->definitions);
    for (uint64_t value = 1; value <= 4; value++)
        parquet_append_integer(&bytes, value, 4);
    struct thrift_writer header = {.out = out};
    thrift_put_i32(&header, 1, PAGE_DATA);
    thrift_put_i32(&header, 2, shape->claimed_size ? shape->claimed_size : (int32_t)bytes.size);
    thrift_put_i32(&header, 3, (int32_t)bytes.size);
    struct thrift_writer data = thrift_put_struct(&header, 5);
    thrift_put_i32(&data, 1, shape->entry_count);
    thrift_put_i32(&data, 2, PACKING_PLAIN);
    thrift_put_i32(&data, 3, PACKING_RLE);
    thrift_put_i32(&data, 4, PACKING_RLE);
    thrift_end(&data);
    thrift_end(&header);
    buffer_append(out, buffer_slice(&bytes));
    buffer_free(&bytes);
}

static void put_field(struct buffer *out, struct field field)
{
    struct thrift_writer element = {.out = out};
    if (!field.child_count)
        thrift_put_i32(&element, 1, PHYSICAL_INT32);
    thrift_put_i32(&element, 3, field.repetition);
    thrift_put_binary(&element, 4, slice_of(field.name));
    thrift_put_i32(&element, 5, field.child_count);
    if (field.child_count && field.converted != PLAIN_GROUP)
        thrift_put_i32(&element, 6, field.converted);
    thrift_end(&element);
}

static void put_shape(const struct shape *shape)
{
    struct buffer out = {0};
    buffer_append(&out, PARQUET_MAGIC);
    put_page(&out, shape);
    size_t start = out.size;
    struct thrift_writer footer = {.out = &out}, group = footer, column = footer;
    thrift_put_list(&footer, 2, THRIFT_STRUCT, shape->field_count + 1);
    put_field(&out, (struct field){"schema", REPETITION_REQUIRED, 1, PLAIN_GROUP});
    for (size_t i = 0; i < shape->field_count; i++)
        put_field(&out, shape->fields[i]);
    thrift_put_list(&footer, 4, THRIFT_STRUCT, 1);
    thrift_put_list(&group, 1, THRIFT_STRUCT, 1);
    struct thrift_writer meta = thrift_put_struct(&column, 3);
    thrift_put_i64(&meta, 5, shape->entry_count);
    thrift_put_i64(&meta, 7, (int64_t)(start - PARQUET_MAGIC.size));
    thrift_put_i64(&meta, 9, (int64_t)PARQUET_MAGIC.size);
    thrift_end(&meta);
    thrift_end(&column);
    thrift_put_i64(&group, 3, 1);
    thrift_end(&group);
    thrift_end(&footer);
    parquet_append_integer(&out, out.size - start, 4);
    buffer_append(&out, PARQUET_MAGIC);
    put_file("f", O_TRUNC, buffer_slice(&out));
    buffer_free(&out);
}

/* `want` is the row, or else a part of the error's message. */
static void check_shape(const struct shape *shape, const char *want)
{
    put_shape(shape);
    struct error err;
    struct parquet_row row;
    struct parquet_reader *reader = parquet_reader_open("f", &err);
    if (reader && parquet_reader_next(reader, &row, &err) == PARQUET_ROW)
        check_bytes("the row", row.text, slice_of(want));
    else if (!strstr(err.message, want))
        fail_msg("got \"%s\", want \"%s\"", err.message, want);
    parquet_reader_free(reader);
}

#define OPTIONAL(name, converted)                                                                  \
    {                                                                                              \
        name, REPETITION_OPTIONAL, 1, converted                                                    \
    }
#define REPEATED(name, child_count)                                                                \
    {                                                                                              \
        name, REPETITION_REPEATED, child_count, PLAIN_GROUP                                        \
    }
#define REQUIRED(name)                                                                             \
    {                                                                                              \
        name, REPETITION_REQUIRED, 0, 0                                                            \
    }

static void test_older_layouts_of_a_list(void **state)
{
    (void)state;
    const struct field list = OPTIONAL("c", CONVERTED_LIST);
    const struct slice two = SLICE("\2\0\2\1"), whole = SLICE("\4\2");
    const struct {
        struct shape shape;
        const char *want;
    } cases[] = {
        {{FIELDS(REPEATED("c", 0)), 2, two, SLICE("\4\1"), 0}, "{\"c\":[1,2]}"},
        {{FIELDS(list, REPEATED("item", 0)), 2, two, whole, 0}, "{\"c\":[1,2]}"},
        {{FIELDS(list, REPEATED("bag", 1), REQUIRED("n")), 2, two, whole, 0}, "{\"c\":[1,2]}"},
        {{FIELDS(list, REPEATED("array", 1), REQUIRED("n")), 2, two, whole, 0},
         "{\"c\":[{\"n\":1},{\"n\":2}]}"},
        {{FIELDS(list, REPEATED("c_tuple", 1), REQUIRED("n")), 2, two, whole, 0},
         "{\"c\":[{\"n\":1},{\"n\":2}]}"},
        {{FIELDS(list, {"array", REPETITION_REPEATED, 1, CONVERTED_LIST}, REPEATED("array", 0)), 3,
          SLICE("\2\0\2\2\2\1"), SLICE("\6\3"), 0},
         "{\"c\":[[1,2],[3]]}"},
        {{FIELDS(list, REPEATED("item", 0)), 2, SLICE("\4\1"), whole, 0}, "levels do not fit"},
        {{FIELDS(list, REPEATED("item", 0)), 2, two, SLICE("\2\2\2\0"), 0}, "levels do not fit"},
        {{FIELDS(list, REPEATED("bag", 2), REQUIRED("n")), 2, two, whole, 0}, "not a tree"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++)
        check_shape(&cases[i].shape, cases[i].want);
}

static void test_what_passes_a_limit_is_refused(void **state)
{
    (void)state;
    struct shape shape = {FIELDS(REPEATED("c", 0)), 1, SLICE("\2\0"), SLICE("\2\1"),
                          PARQUET_PAGE_BYTES_MAX + 1};
    check_shape(&shape, "a page is above the limit of 128 MiB");

    /* A list of a thousand million nulls, in a few bytes. */
    shape = (struct shape){FIELDS(REPEATED("c", 1), {"n", REPETITION_OPTIONAL, 0, 0}), 1 << 30,
                           SLICE("\2\0\x80\x80\x80\x80\x08\1"), SLICE("\x80\x80\x80\x80\x08\1"), 0};
    check_shape(&shape, "a row is above the limit");

    static struct field fields[PARQUET_FIELDS_MAX];
    for (size_t i = 0; i < ARRAY_COUNT(fields); i++)
        fields[i] = (struct field)OPTIONAL("c", PLAIN_GROUP);
    check_shape(&(struct shape){fields, .field_count = NESTING_MAX + 1}, "limit of 128 levels");
    check_shape(&(struct shape){fields, .field_count = PARQUET_FIELDS_MAX},
                "limit of 16384 fields");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(test_older_layouts_of_a_list),
        SCRATCH_TEST(test_what_passes_a_limit_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
