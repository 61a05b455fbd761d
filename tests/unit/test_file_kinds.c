#include <snappy-c.h>
#include <zstd.h>

#include "base/pack.h"
#include "schemas/avro/avro_container.h"
#include "tests/unit/checks.h"
#include "tests/unit/gzip_support.h"
#include "tests/unit/split_support.h"

#define ROW(id, name) "{\"id\":\"" id "\",\"name\":\"" name "\"} "
#define SYNC "0123456789abcdef"

struct example {
    const char *name, *text, *want;
};

static struct split_run run;

static int tear_down(void **state)
{
    (void)state;
    buffer_free(&run.notes);
    run = (struct split_run){0};
    return 0;
}

static void check_whole(const char *name, struct slice bytes, const char *want)
{
    split_file(&run, bytes, SIZE_MAX);
    check_written(name, &run.notes, want);
}

/* It must give the same whole, and in pieces with a restart after each. */
static void check_split(const char *name, struct slice bytes, const char *want)
{
    for (size_t size = 1; size < 8; size += 2) {
        split_file(&run, bytes, size);
        check_written(name, &run.notes, want);
    }
    check_whole(name, bytes, want);
}

static void check_examples(const char *path, const struct example *examples, size_t count)
{
    run.path = path;
    for (size_t i = 0; i < count; i++)
        check_split(examples[i].name, slice_of(examples[i].text), examples[i].want);
}

static void test_csv_is_the_same_however_it_was_saved(void **state)
{
    (void)state;
    static const struct example examples[] = {
        {"commas", "id,name\n1,a\n2,b", "2=" ROW("1", "a") "3=" ROW("2", "b")},
        {"semicolons", "id;name\r\n1;2,5\r\n2;3,5\r\n", "2=" ROW("1", "2,5") "3=" ROW("2", "3,5")},
        {"tabs and CR", "id\tname\r1\ta, b\r\r2\tc\r", "2=" ROW("1", "a, b") "4=" ROW("2", "c")},
        {"a number as a name", "id;2024\nx;a,b\n", "2={\"id\":\"x\",\"2024\":\"a,b\"} "},
        {"pipes", "id|name\n1|a;b\n", "2=" ROW("1", "a;b")},
        {"sep line", "\xef\xbb\xbfsep=^\r\nid^name\r\n1^a,b\r\n", "3=" ROW("1", "a,b")},
        {"all quoted", "\xef\xbb\xbf\"id\";\"name\"\n\"1\";\"a\"\n\"\";\"\"\n", "2=" ROW("1", "a")},
        {"line breaks", "id,name\n1,\"a\r\n\"\"b\"\"\rc\"\n2,5\" d\n",
         "2=" ROW("1", "a\\r\\n\\\"b\\\"\\rc") "5=" ROW("2", "5\\\" d")},
        {"padding", " id ,\"name \"\n 1 , \" a\" \n", "2=" ROW("1", " a")},
        {"null and empty", "id,a,b\n1,,\"\"\n", "2={\"id\":\"1\",\"a\":null,\"b\":\"\"} "},
        {"blank rows", "\n\nid,name\n,\n  \n1,a\n,,,\n", "6=" ROW("1", "a")},
        {"titles", "Report,\n,\n# Source: x\nid,name\n1,a\n", "5=" ROW("1", "a")},
        {"a title with a comma", "Sales, March\n\nid;name\n1;a\n", "4=" ROW("1", "a")},
        {"a label", "Exported:,today\nid,name\n1,a\n", "3=" ROW("1", "a")},
        {"a narrower title", "Sales, March\nid,a,b\n1,2,3\n",
         "3={\"id\":\"1\",\"a\":\"2\",\"b\":\"3\"} "},
        {"a column named #", "#,id\n1,2\n", "2={\"#\":\"1\",\"id\":\"2\"} "},
        {"trailing separators", "id,name,\n1,a,\n", "2=" ROW("1", "a")},
        {"only in the rows", "id,name\n1,a,\n2,b,\n", "2=" ROW("1", "a") "3=" ROW("2", "b")},
        {"only in the header", "id,name,\n1,a\n", "2=" ROW("1", "a")},
        {"an empty column", ",id,name\n,1,a\n", "2=" ROW("1", "a")},
        {"pandas' index", ",id,name\n0,1,a\n", "2=" ROW("1", "a")},
        {"R's row numbers", "\"\",\"id\",\"name\"\n\"1\",1,\"a\"\n", "2=" ROW("1", "a")},
        {"R's row names", "\"\",\"id\"\n\"a\",1\n", "2={\"_c0\":\"a\",\"id\":\"1\"} "},
        {"Spark's quotes", "id,name\n1,\"a \\\"b\\\", c\\\\\"\n",
         "2=" ROW("1", "a \\\"b\\\", c\\\\")},
        {"Spark's quote at an end", "id,name\n1,\"5\\\"\"\n2,b\n",
         "2=" ROW("1", "5\\\"") "3=" ROW("2", "b")},
        {"Spark's quote and a comma", "id,name\n1,a\n2,\"b\\\",c\"\n",
         "2=" ROW("1", "a") "3=" ROW("2", "b\\\",c")},
        {"a backslash at an end", "id,name\n1,\"C:\\\"\n2,\"\\\\\"\n",
         "2=" ROW("1", "C:\\\\") "3=" ROW("2", "\\\\\\\\")},
        {"joined files", "id,name\n1,a\n\xef\xbb\xbfid,name\n2,b\n",
         "2=" ROW("1", "a") "4=" ROW("2", "b")},
        {"guarded formulas", "id,name\n'-1,'tis\n", "2=" ROW("-1", "'tis")},
        {"only a header", "id,name\n", ""},
    };
    check_examples("f.CSV", examples, ARRAY_COUNT(examples));
    check_examples("standard input", examples, ARRAY_COUNT(examples));
}

static void test_a_bad_csv_row_is_one_record_with_its_own_bytes(void **state)
{
    (void)state;
    static const struct example examples[] = {
        {"ragged", "id,name\n1\n2,b,c\n3,c\n",
         "2!csv_ragged_row=1 3!csv_ragged_row=2,b,c 4=" ROW("3", "c")},
        {"shifted into an empty field", "id,name\n1,a\n2,5,\n",
         "2=" ROW("1", "a") "3!csv_ragged_row=2,5, "},
        {"a ragged row that is all words", "id,name\na,b,c\n", "2!csv_ragged_row=a,b,c "},
        {"a last row below a narrow header", "#id,name\n1,b,c\n", "2!csv_ragged_row=1,b,c "},
        {"no name", "id,,name\n0,1,a\n", "2!csv_unnamed_column=0,1,a "},
        {"text after a quote", "id,name\n1,\"a\"b\n2,c\n",
         "2!csv_malformed=1,\"a\"b 3=" ROW("2", "c")},
        {"unclosed", "id,name\n1,\"a\n2,b\n", "2!csv_malformed=1,\"a 3=" ROW("2", "b")},
        {"closed by another row", "id,name\n1,\"a\r\n2,\"b\"\n",
         "2!csv_malformed=1,\"a 3=" ROW("2", "b")},
        {"Windows-1252", "id,name\n1,Zo\xeb\n", "2!not_utf8=1,Zo\xeb "},
        {"one column", "id\n1\n", "2={\"id\":\"1\"} "},
        {"twin names", "id,name,ID\n1,a,2\n", "!csv_bad_header"},
        {"a header in a code page", "id,n\xe9\n1,a\n", "!not_utf8"},
        {"two separators", "a,b;c\n1,2;3\n", "!csv_separator_unclear"},
    };
    check_examples("f.csv", examples, ARRAY_COUNT(examples));
    run.options.separator = ';';
    check_split("a given separator", SLICE("a,b;c\n1,2;3\n"), "2={\"a,b\":\"1,2\",\"c\":\"3\"} ");
}

static void test_any_text_that_is_written_as_csv_reads_back(void **state)
{
    (void)state;
    uint64_t seed = 3;
    struct buffer line = {0}, scratch = {0};
    for (int turn = 0; turn < 20000; turn++) {
        char bytes[6];
        struct slice text = {bytes, draw(&seed, sizeof bytes)};
        for (size_t i = 0; i < text.size; i++)
            bytes[i] = "a\"',;\t\r\n =-"[draw(&seed, 12)];
        line.size = 0;
        csv_write_text(&line, text);
        struct csv_row row = {0};
        struct csv_field field;
        assert_true(
            csv_scan_row(buffer_slice(&line), (struct csv_dialect){.separator = ','}, true, &row) &&
            !row.flaw);
        assert_true(csv_take_field(&row.text, (struct csv_dialect){.separator = ','}, &field) &&
                    !row.text.data);
        check_bytes("text", csv_field_text(field, &scratch), text);
    }
    buffer_free(&line);
    buffer_free(&scratch);
}

static void test_json_in_any_layout(void **state)
{
    (void)state;
    static const struct example examples[] = {
        {"lines", "{\"a\":1}\n\n{\"a\":2}", "1={\"a\":1} 3={\"a\":2} "},
        {"pretty", "{\n \"a\": {\n }\n}\n{\r\n\"b\": [\n{}]}",
         "1={\n \"a\": {\n }\n} 5={\r\n\"b\": [\n{}]} "},
        {"run together", "{\"a\":\"}\\\"\"}{} {}\r{}", "1={\"a\":\"}\\\"\"} 2={} 3={} 4={} "},
        {"an array", "\xef\xbb\xbf\n[\n  {\"a\":[1]},\n\n  {},\n]\n", "3={\"a\":[1]} 5={} "},
        {"arrays on one line", "[{},7,\"]\",[{}]] [] [{}]", "1={} 2=7 3=\"]\" 4=[{}] 5={} "},
        {"kcat in an array",
         "[{\n\"topic\":\"k\",\"partition\":5,\"offset\":9,\"ts\":1,\"key\":null,\n\"payload\":"
         "\"x\"\n}]",
         "1=x "},
    };
    check_examples("f.json", examples, ARRAY_COUNT(examples));
    check_examples("standard input", examples, ARRAY_COUNT(examples));
}

static void test_malformed_json_leaves_its_neighbours_alone(void **state)
{
    (void)state;
    static const struct example examples[] = {
        {"a first line cut at a colon", "{\"a\":\n{\"b\":1}\n{\"c\":1}\n",
         "1={\"a\": 2={\"b\":1} 3={\"c\":1} "},
        {"cut in a string", "{\"a\":\"x\n{\"b\":1}\n", "1={\"a\":\"x 2={\"b\":1} "},
        {"a later line", "{\"a\":1}\n{\"a\":[\n{}\n{}{}\n", "1={\"a\":1} 2={\"a\":[ 3={} 4={}{} "},
        {"a first line like a header", "no, json\n{\"a\":1,\"b\":2}\n",
         "1=no, json 2={\"a\":1,\"b\":2} "},
        {"pretty, without a quote", "{\n \"a: 1\n}\n{\n \"b\": 1\n}\n",
         "1={\n \"a: 1\n} 4={\n \"b\": 1\n} "},
        {"pretty, without an end", "{\n \"a\": 1,\n{\n \"b\": 1\n}\n{\n",
         "1={\n \"a\": 1, 3={\n \"b\": 1\n} 6={ "},
        {"an element without an end", "[\n{\"a\":1,\n{},\n{\"b\n]", "2={\"a\":1, 3={} 4={\"b "},
        {"an array without an end", "[{},", "1={} !unended"},
        {"cut in an element", "[{},{\"a", "1={} !json_malformed"},
    };
    check_examples("standard input", examples, ARRAY_COUNT(examples));
}

static void check_oversized(const char *path, const char *before, const char *after,
                            const char *want)
{
    struct buffer text = {0};
    buffer_append(&text, slice_of(before));
    memset(buffer_reserve(&text, RECORD_BYTES_MAX + 9), 'x', RECORD_BYTES_MAX + 9);
    text.size += RECORD_BYTES_MAX + 9;
    buffer_append(&text, slice_of(after));
    run.path = path;
    check_whole(before, buffer_slice(&text), want);
    buffer_free(&text);
}

static void test_a_record_above_the_limit_is_cut_and_the_next_is_whole(void **state)
{
    (void)state;
    check_oversized("f.json", "[{\"a\":[\"", "\\\"}\"]},{}]", "1=#16777217 2={} ");
    run.options.separator = ',';
    check_oversized("f.csv", "id,name\n1,\"", "\n9,z\"\n2,b\n",
                    "2!record_too_large=#16777217 4=" ROW("2", "b"));
    check_oversized("f.csv", "id,name\n1,\"\n", "", "!record_too_large");
}

static void append_zstd(struct buffer *out, struct slice bytes)
{
    size_t room = ZSTD_compressBound(bytes.size);
    char *at = buffer_reserve(out, room);
    out->size += ZSTD_compress(at, room, bytes.data, bytes.size, 1);
}

static void test_wrappings_come_off(void **state)
{
    (void)state;
    const struct slice texts[] = {
        SLICE("a,b\n\xc3\xa9,\xf0\x9f\x8c\x8a\n"),
        SLICE("\xff\xfe"
              "a\0,\0b\0\n\0\xe9\0,\0\x3c\xd8\x0a\xdf"),
        SLICE("\xfe\xff\0a\0,\0b\0\n\0\xe9\0,\xd8\x3c\xdf\x0a"),
        SLICE("\xff\xfe\0\0a\0\0\0,\0\0\0b\0\0\0\n\0\0\0\xe9\0\0\0,\0\0\0\x0a\xf3\1\0"),
        SLICE("a\0,\0b\0\n\0\xe9\0,\0\x3c\xd8\x0a\xdf"),
        SLICE("\0a\0,\0b\0\n\0\xe9\0,\xd8\x3c\xdf\x0a"),
    };
    const char *want = "2={\"a\":\"\xc3\xa9\",\"b\":\"\xf0\x9f\x8c\x8a\"} ";
    struct buffer packed = {0};
    run.path = "f";
    for (size_t i = 0; i < ARRAY_COUNT(texts); i++) {
        check_split("bare", texts[i], want);
        for (int zstd = 0; zstd < 2; zstd++) {
            packed.size = 0;
            (zstd ? append_zstd : append_gzip)(&packed, (struct slice){texts[i].data, 1});
            (zstd ? append_zstd : append_gzip)(&packed, slice_after(texts[i], 1));
            check_split("two members", buffer_slice(&packed), want);
        }
    }
    check_split("half a pair", SLICE("a\0,\0b\0\n\0x\0,\0\x3c\xd8\n\0"),
                "2!not_utf8=x,\xed\xa0\xbc ");
    check_split("half a unit", SLICE("{\0}\0\n\0{"), "!file_truncated");

    run.path = "f.jsonl.gz";
    packed.size = 0;
    append_gzip(&packed, SLICE("{}\n{"));
    check_split("cut short", (struct slice){packed.data, packed.size - 1}, "1={} !file_truncated");
    buffer_append(&packed, SLICE("\0\0\0"));
    check_split("padded", buffer_slice(&packed), "1={} 2={ ");
    packed.data[packed.size - 9] ^= 1;
    check_whole("damaged", buffer_slice(&packed), "!file_damaged");
    buffer_free(&packed);
}

static void begin_container(struct buffer *out, const char *codec)
{
    const char *metadata[] = {"avro.codec", codec, "avro.schema", "\"string\""};
    buffer_set(out, AVRO_CONTAINER_MAGIC);
    pack_signed(out, 2);
    for (size_t i = 0; i < ARRAY_COUNT(metadata); i++) {
        pack_signed(out, (int64_t)strlen(metadata[i]));
        buffer_append(out, slice_of(metadata[i]));
    }
    buffer_append(out, SLICE("\0" SYNC));
}

static void append_block(struct buffer *out, int64_t count, struct slice bytes)
{
    pack_signed(out, count);
    pack_signed(out, (int64_t)bytes.size);
    buffer_append(out, bytes);
    buffer_append(out, SLICE(SYNC));
}

static void pack_block(struct buffer *out, const char *codec, struct slice datums)
{
    out->size = 0;
    if (strcmp(codec, "zstandard") == 0) {
        append_zstd(out, datums);
    } else if (strcmp(codec, "deflate") == 0) {
        append_deflated(out, datums, -MAX_WBITS);
    } else if (strcmp(codec, "snappy") == 0) {
        size_t size = snappy_max_compressed_length(datums.size);
        snappy_compress(datums.data, datums.size, buffer_reserve(out, size), &size);
        out->size = size;
        pack_big_endian(out, crc32_z(0, (const Bytef *)datums.data, datums.size), 4);
    } else {
        buffer_append(out, datums);
    }
}

static void test_avro_containers_with_each_codec(void **state)
{
    (void)state;
    static const char *const codecs[] = {"null", "deflate", "snappy", "zstandard"};
    struct buffer file = {0}, block = {0};
    run.path = "f";
    for (size_t i = 0; i < ARRAY_COUNT(codecs); i++) {
        begin_container(&file, codecs[i]);
        check_split("no block", buffer_slice(&file), "");
        pack_block(&block, codecs[i], SLICE("\2x\4yz"));
        append_block(&file, 2, buffer_slice(&block));
        size_t sound_size = file.size;
        append_block(&file, 2, buffer_slice(&block));
        check_split(codecs[i], buffer_slice(&file), "1=\2x 2=\4yz 3=\2x 4=\4yz ");
        check_split("cut short", (struct slice){file.data, file.size - 1},
                    "1=\2x 2=\4yz !file_truncated");
        file.data[file.size - 1] ^= 1;
        check_split("sync", buffer_slice(&file), "1=\2x 2=\4yz !file_damaged");
        static const int64_t wrong_counts[] = {-1, 1, 3, 1000000};
        for (size_t k = 0; k < ARRAY_COUNT(wrong_counts); k++) {
            file.size = sound_size;
            append_block(&file, wrong_counts[k], buffer_slice(&block));
            check_split("count", buffer_slice(&file), "1=\2x 2=\4yz !file_damaged");
        }
        file.size = sound_size;
        append_block(&file, 2, (struct slice){block.data, block.size - 1});
        check_split("short block", buffer_slice(&file), "1=\2x 2=\4yz !file_damaged");
    }
    begin_container(&file, "snappy");
    pack_block(&block, "snappy", SLICE("\2x"));
    block.data[block.size - 5] = 'y';
    append_block(&file, 1, buffer_slice(&block));
    check_whole("checksum", buffer_slice(&file), "!file_damaged");
    assert_non_null(strstr(run.err.message, "checksum"));

    begin_container(&file, "bzip2");
    check_split("another codec", buffer_slice(&file), "!avro_codec_unsupported");
    begin_container(&file, "null");
    pack_signed(&file, 1);
    pack_signed(&file, INT64_MAX);
    check_split("a declared size", buffer_slice(&file), "!avro_block_too_large");
    buffer_free(&file);
    buffer_free(&block);
}

static void test_a_block_unpacks_only_up_to_the_limit(void **state)
{
    (void)state;
    static const char zeros[1000];
    static const char *const codecs[] = {"deflate", "zstandard", "snappy"};
    struct buffer block = {0}, out = {0};
    for (size_t i = 0; i < ARRAY_COUNT(codecs); i++) {
        enum compression compression = (enum compression)(COMPRESSION_DEFLATE + i);
        const char *cause;
        pack_block(&block, codecs[i], (struct slice){zeros, sizeof zeros});
        block.size -= compression == COMPRESSION_SNAPPY ? 4 : 0;
        assert_true(decompress(compression, buffer_slice(&block), &out, sizeof zeros, &cause));
        assert_int_equal(out.size, sizeof zeros);
        assert_false(decompress(compression, buffer_slice(&block), &out, sizeof zeros - 1, &cause));
        assert_non_null(strstr(cause, "limit"));
    }
    buffer_free(&block);
    buffer_free(&out);
}

static void test_hadoops_lz4_has_pieces_of_several_blocks(void **state)
{
    (void)state;
    struct slice packed = SLICE("\0\0\0\3"
                                "\0\0\0\3\x20xy"
                                "\0\0\0\2\x10z"
                                "\0\0\0\1"
                                "\0\0\0\2\x10!");
    struct buffer out = {0};
    const char *cause;
    assert_true(decompress(COMPRESSION_HADOOP_LZ4, packed, &out, 4, &cause));
    assert_string_equal(buffer_text(&out), "xyz!");
    assert_false(decompress(COMPRESSION_HADOOP_LZ4, packed, &out, 3, &cause));
    for (size_t size = 1; size < packed.size; size++)
        assert_int_equal(
            decompress(COMPRESSION_HADOOP_LZ4, (struct slice){packed.data, size}, &out, 4, &cause),
            size == 17);
    buffer_free(&out);
}

static void test_an_encoding_forces_the_kind(void **state)
{
    (void)state;
    struct buffer container = {0};
    begin_container(&container, "null");
    run.path = "f.csv";
    check_split("JSON by another name", SLICE("{\"a\":1}\n"), "1={\"a\":1} ");
    run.options.encoding = ENCODING_JSON;
    check_split("as JSON", SLICE("a,b\n1,2\n"), "1=a,b 2=1,2 ");
    check_split("Avro as JSON", buffer_slice(&container), "!file_kind_mismatch");
    run.path = "f.json";
    run.options.encoding = ENCODING_CSV;
    check_split("as CSV", SLICE("a\n1\n"), "2={\"a\":\"1\"} ");
    run.options.encoding = ENCODING_AVRO;
    check_split("as Avro", SLICE("{}\n{}\n"), "!file_kind_mismatch");
    check_split("kcat as Avro", SLICE("{\"topic\":1}\n"), "1={\"topic\":1} ");
    buffer_free(&container);
}

static void test_other_kinds_of_file_are_refused_by_name(void **state)
{
    (void)state;
    const struct {
        struct slice content;
        const char *name, *remedy;
    } cases[] = {
        {SLICE("PK\3\4\x14\0"), "Excel workbook", "CSV UTF-8"},
        {SLICE("PAR1\x15"), "Parquet within", "plain file"},
        {SLICE("BZh91AY&SY"), "bzip2", "bzip2 -dc"},
    };
    run.path = "f.csv";
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        check_split(cases[i].name, cases[i].content, "!file_kind_unsupported");
        assert_non_null(strstr(run.err.message, cases[i].name));
        assert_non_null(strstr(run.err.hint, cases[i].remedy));
    }
}

#define KIND_TEST(test) cmocka_unit_test_teardown(test, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        KIND_TEST(test_csv_is_the_same_however_it_was_saved),
        KIND_TEST(test_a_bad_csv_row_is_one_record_with_its_own_bytes),
        KIND_TEST(test_any_text_that_is_written_as_csv_reads_back),
        KIND_TEST(test_json_in_any_layout),
        KIND_TEST(test_malformed_json_leaves_its_neighbours_alone),
        KIND_TEST(test_a_record_above_the_limit_is_cut_and_the_next_is_whole),
        KIND_TEST(test_wrappings_come_off),
        KIND_TEST(test_avro_containers_with_each_codec),
        KIND_TEST(test_a_block_unpacks_only_up_to_the_limit),
        KIND_TEST(test_hadoops_lz4_has_pieces_of_several_blocks),
        KIND_TEST(test_an_encoding_forces_the_kind),
        KIND_TEST(test_other_kinds_of_file_are_refused_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
