#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/map.h"
#include "connectors/files/file_mark.h"
#include "connectors/path/file_source.h"
#include "schemas/record/limits.h"
#include "tests/unit/gzip_support.h"
#include "tests/unit/scratch_folder.h"

#define PATIENCE_MS 60000
#define LONG_LINE_COUNT 20000

static struct file_source *source;
static struct map marks; /* What a store would hold: a struct slice for each name. */
static enum encoding encoding = ENCODING_JSON;
static struct buffer got;
static struct error err;

static void save_mark(void *context, struct slice name, struct slice mark)
{
    struct slice *copy = arena_alloc(&marks.keys, sizeof *copy);
    *copy = arena_copy(&marks.keys, mark);
    map_place(&marks, name)->value = copy;
    ++*(size_t *)context;
}

static size_t save(void)
{
    size_t count = 0;
    file_source_save(source, save_mark, &count);
    return count;
}

static void restart(const char *path, bool once)
{
    if (source)
        save();
    file_source_close(source);
    source =
        file_source_open(path, (struct file_options){.once = once, .encoding = encoding}, &err);
    assert_non_null(source);
    size_t cursor = 0;
    for (const struct map_item *item; (item = map_next(&marks, &cursor));)
        assert_true(file_source_resume(source, item->key, *(struct slice *)item->value, &err));
}

static void forget(void)
{
    file_source_close(source);
    source = NULL;
    map_free(&marks);
    buffer_free(&got);
}

static int tear_down(void **state)
{
    forget();
    encoding = ENCODING_JSON;
    return leave_scratch_folder(state);
}

/* Accepts one poll, and notes "FILE:LINE=VALUE " for each record, or "!CODE" for an error. A long
 * value is noted by its size. */
static bool step(void)
{
    struct record records[64];
    size_t count;
    if (!file_source_poll(source, records, ARRAY_COUNT(records), &count, &err)) {
        assert_int_equal(err.class, ERROR_TABLE);
        buffer_format(&got, "!%s", err.code);
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        assert_true(records[i].from_file);
        buffer_format(&got, "%d:%" PRId64 "=", records[i].partition, records[i].offset);
        if (records[i].value.size > KIB)
            buffer_format(&got, "#%zu ", records[i].value.size);
        else
            buffer_format(&got, "%.*s ", SLICE_ARGS(records[i].value));
    }
    file_source_accept(source, count);
    return true;
}

static void drain(void)
{
    while (!file_source_ended(source) && step())
        continue;
}

static void check_run(const char *path, const char *want)
{
    restart(path, true);
    drain();
    check_written(path, &got, want);
}

/* Polls a source that does not end until it has given as much as is wanted. */
static void check_next(const char *want)
{
    int64_t deadline_ms = clock_steady_ms() + PATIENCE_MS;
    while (step() && got.size < strlen(want) && clock_steady_ms() < deadline_ms)
        clock_sleep_ms(5);
    check_written("followed", &got, want);
}

/* Writes a file of many blocks, and reads it. */
static void read_long_file(const char *path, bool once)
{
    struct buffer text = {0};
    for (int i = 0; i < LONG_LINE_COUNT; i++)
        buffer_format(&text, "%09d\n", i);
    put_file(path, O_TRUNC, buffer_slice(&text));
    buffer_free(&text);
    restart(path, once);
    while (file_source_backlog_bytes(source) > 0)
        assert_true(step());
    got.size = 0;
}

/* Changes one byte, and moves the modification time by exactly so much. */
static void patch(const char *path, off_t offset, char byte, int seconds)
{
    struct stat status;
    int file = open(path, O_WRONLY);
    assert_int_equal(fstat(file, &status), 0);
    assert_int_equal(pwrite(file, &byte, 1, offset), 1);
    status.st_mtim.tv_sec += seconds;
    assert_int_equal(futimens(file, (struct timespec[]){status.st_atim, status.st_mtim}), 0);
    close(file);
}

static void test_a_folder_is_read_in_name_order(void **state)
{
    (void)state;
    static const char *const passed_over[] = {"in/.a", "in/_SUCCESS", "in/a.tmp", "in/_log/a"};
    assert_true(disk_make_folder("in/b/c", &err) && disk_make_folder("in/_log", &err));
    for (size_t i = 0; i < ARRAY_COUNT(passed_over); i++)
        put_file(passed_over[i], O_TRUNC, SLICE("no\n"));
    assert_int_equal(symlink("..", "in/b/circle") | symlink("nowhere", "in/dangling"), 0);
    put_file("in/b.jsonl", O_TRUNC, SLICE("last"));
    put_file("in/b/c/x", O_TRUNC, SLICE("deep\n\n"));
    put_file("in/a", O_TRUNC, SLICE("\xef\xbb\xbfone\r\n\r\n \t\ntwo\n"));
    put_file("in/a0", O_TRUNC, SLICE(""));
    check_run("in", "0:1=one 0:4=two 1:1=deep 2:1=last ");
    assert_int_equal(file_source_backlog_bytes(source), 0);
    assert_int_equal(save(), 3);
    struct file_mark_info info;
    assert_true(file_mark_read(*(struct slice *)map_get(&marks, SLICE("b/c/x")), &info));
    assert_true(info.number == 1 && info.bytes == 6 && info.lines == 2);

    assert_int_equal(unlink("in/b.jsonl"), 0);
    put_file("in/0", O_TRUNC, SLICE("new\n"));
    put_file("in/a", O_APPEND, SLICE("three\n"));
    check_run("./in/", "3:1=new 0:5=three ");
}

static void test_only_accepted_records_move_the_mark(void **state)
{
    (void)state;
    struct record records[8];
    size_t count;
    put_file("f", O_TRUNC, SLICE("a\nb\nbad\n"));
    restart("f", true);
    assert_true(file_source_poll(source, records, 8, &count, &err));
    assert_string_equal(records[0].source, "f");
    assert_true(!records[0].key.data && records[0].timestamp_ms == NO_TIMESTAMP);
    assert_int_equal(save(), 0);
    file_source_accept(source, 1);
    assert_true(file_source_poll(source, records, 8, &count, &err));
    assert_int_equal(count, 2);
    file_source_accept(source, 1);
    assert_int_equal(file_source_backlog_bytes(source), 4);
    assert_false(file_source_ended(source));
    put_file("f", O_TRUNC, SLICE("a\nb\nmended\n"));
    check_run("f", "0:3=mended ");
}

static void test_once_ends_with_the_line_in_which_the_file_ended(void **state)
{
    (void)state;
    put_file("f", O_TRUNC, SLICE("a\nha"));
    restart("f", true);
    put_file("f", O_APPEND, SLICE("lf\nlater\n"));
    drain();
    check_written("first run", &got, "0:1=a 0:2=half ");
    check_run("f", "0:3=later ");
}

static void test_an_unterminated_line_may_be_ended_but_not_continued(void **state)
{
    (void)state;
    put_file("f", O_TRUNC, SLICE("a"));
    check_run("f", "0:1=a ");
    put_file("f", O_APPEND, SLICE("\r"));
    check_run("f", "");
    put_file("f", O_APPEND, SLICE("\nb\n "));
    check_run("f", "0:2=b ");
    put_file("f", O_APPEND, SLICE("c"));
    check_run("f", "0:3=c ");
    put_file("f", O_APPEND, SLICE("d\n"));
    check_run("f", "!file_rewritten");
    put_file("f", O_TRUNC, SLICE("a\r\nb\n c\nd\n"));
    check_run("f", "0:4=d ");
}

static void test_a_running_source_follows_its_folder(void **state)
{
    (void)state;
    put_file("b", O_TRUNC, SLICE("one\ntw"));
    restart(".", false);
    check_next("0:1=one ");
    put_file("c", O_TRUNC, SLICE("other\n"));
    check_next("1:1=other ");
    assert_int_equal(file_source_backlog_bytes(source), 2);
    assert_int_equal(unlink("c"), 0);
    put_file("b", O_APPEND, SLICE("o\n"));
    check_next("0:2=two ");
    assert_false(file_source_ended(source));
    assert_int_equal(truncate("b", 4), 0);
    check_next("!file_rewritten");
    put_file("b", O_APPEND, SLICE("two\nthree\n"));
    check_next("0:3=three ");
}

static void test_a_restart_checks_all_of_a_changed_file_and_none_of_another(void **state)
{
    (void)state;
    static const off_t offsets[] = {0, 100000, 199990};
    read_long_file("f", true);
    for (size_t i = 0; i < ARRAY_COUNT(offsets); i++) {
        patch("f", offsets[i], 'x', 0);
        check_run("f", "");
        assert_int_equal(save(), 0);
        patch("f", offsets[i], 'x', 1);
        check_run("f", "!file_rewritten");
        patch("f", offsets[i], '0', 1);
        check_run("f", "");
        assert_int_equal(save(), 1);
    }
    patch("f", 100000, 'x', 0);
    put_file("f", O_APPEND, SLICE("more\n"));
    check_run("f", "!file_rewritten");
}

static void test_a_growing_file_is_checked_at_its_ends(void **state)
{
    (void)state;
    static const struct {
        off_t offset;
        const char *want;
    } cases[] = {{0, "!file_rewritten"}, {199990, "!file_rewritten"}, {100000, "0:20001=more "}};
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        read_long_file("f", false);
        patch("f", cases[i].offset, 'x', 0);
        put_file("f", O_APPEND, SLICE("more\n"));
        check_next(cases[i].want);
        forget();
    }
}

static void replace_with_longer_copy(const char *path)
{
    struct buffer text = {0};
    assert_true(disk_read_file(path, MIB, &text, &err));
    buffer_append(&text, SLICE("more\n"));
    put_file("copy", O_TRUNC, buffer_slice(&text));
    assert_int_equal(rename("copy", path), 0);
    buffer_free(&text);
}

static void test_a_replaced_file_is_checked_whole_while_running(void **state)
{
    (void)state;
    read_long_file("f", false);
    replace_with_longer_copy("f");
    check_next("0:20001=more ");
    patch("f", 100000, 'x', 0);
    replace_with_longer_copy("f");
    check_next("!file_rewritten");
    forget();

    read_long_file("f", false);
    patch("f", 100000, 'x', 1);
    check_next("!file_rewritten");
}

static void test_one_file_is_the_same_by_any_path(void **state)
{
    (void)state;
    assert_null(file_source_open("in/f", (struct file_options){.once = true}, &err));
    assert_true(err.class == ERROR_TABLE && error_is(&err, "source_path_missing"));
    assert_true(disk_make_folder("in", &err));
    put_file("in/f", O_TRUNC, SLICE("a\n"));
    assert_int_equal(symlink("in/f", "link"), 0);
    check_run("in/f", "0:1=a ");
    check_run("./in/../in//f", "");
    check_run("link", "");
    check_run("in", "");
}

static void put_gzip(const char *path, int flags, struct slice text)
{
    struct buffer packed = {0};
    append_gzip(&packed, text);
    put_file(path, flags, buffer_slice(&packed));
    buffer_free(&packed);
}

static void test_a_csv_file_is_taken_up_below_its_header(void **state)
{
    (void)state;
    encoding = ENCODING_AUTO;
    struct record record;
    size_t count;
    put_file("f", O_TRUNC, SLICE("wrong;b\n1;2\n"));
    restart("f", true);
    assert_true(file_source_poll(source, &record, 1, &count, &err) && record.from_csv);
    put_file("f", O_TRUNC, SLICE("Title\na;b\n1;2"));
    check_run("f", "0:3={\"a\":\"1\",\"b\":\"2\"} ");
    put_file("f", O_APPEND, SLICE("5\n"));
    check_run("f", "!file_rewritten");
    put_file("f", O_TRUNC, SLICE("Title\na;b\n1;2\r3;\r"));
    restart("f", false);
    check_next("0:4={\"a\":\"3\",\"b\":null} ");
    put_file("f", O_APPEND, SLICE("\n4;\"x\n"));
    put_file("f", O_APPEND, SLICE("y\"\n5"));
    check_next("0:5={\"a\":\"4\",\"b\":\"x\\ny\"} ");
    patch("f", 6, 'c', 1);
    check_run("f", "!file_rewritten");
}

static void test_an_array_that_is_cut_short_fails_until_it_is_whole(void **state)
{
    (void)state;
    put_file("f", O_TRUNC, SLICE("[{},"));
    check_run("f", "0:1={} !file_truncated");
    check_run("f", "!file_truncated");
    put_file("f", O_APPEND, SLICE("{\"a\":1}]"));
    check_run("f", "0:2={\"a\":1} ");
}

static void test_an_archive_may_grow_and_be_mended_but_not_rewritten(void **state)
{
    (void)state;
    struct buffer packed = {0};
    append_gzip(&packed, SLICE("one\ntw"));
    put_file("f", O_TRUNC, (struct slice){packed.data, packed.size - 2});
    check_run("f", "0:1=one !file_truncated");
    check_run("f", "!file_truncated");
    restart("f", false);
    assert_true(step() && file_source_backlog_bytes(source) > 0);
    put_file("f", O_APPEND, slice_after(buffer_slice(&packed), packed.size - 2));
    put_gzip("f", O_APPEND, SLICE("o\n"));
    check_next("0:2=two ");
    assert_true(step() && file_source_backlog_bytes(source) == 0);
    put_gzip("f", O_TRUNC, SLICE("one\ntwo\nthree, packed anew and so of another size\n"));
    check_next("0:3=three, packed anew and so of another size ");
    put_gzip("f", O_TRUNC, SLICE("one\n"));
    check_next("!file_rewritten");
    put_gzip("f", O_TRUNC, SLICE("One\ntwo\nthree, packed anew and so of another size\nx\n"));
    check_run("f", "!file_rewritten");
    buffer_free(&packed);
}

static void test_once_ends_an_archive_where_it_ended(void **state)
{
    (void)state;
    put_gzip("f", O_TRUNC, SLICE("a\n"));
    restart("f", true);
    put_gzip("f", O_APPEND, SLICE("later\n"));
    drain();
    check_written("first run", &got, "0:1=a ");
    check_run("f", "0:2=later ");
}

static void test_a_growing_archive_is_not_unpacked_again(void **state)
{
    (void)state;
    uint64_t seed = 1;
    struct buffer text = {0};
    for (int i = 0; i < 100000; i++)
        buffer_format(&text, "%09zu%09zu\n", draw(&seed, 999999999), draw(&seed, 999999999));
    put_gzip("f", O_TRUNC, buffer_slice(&text));
    buffer_free(&text);
    for (restart("f", false); file_source_backlog_bytes(source) > 0;)
        assert_true(step());
    assert_true(step());
    got.size = 0;
    patch("f", 400000, 0, 0);
    put_gzip("f", O_APPEND, SLICE("more\n"));
    check_next("0:100001=more ");
    put_gzip("f", O_APPEND, SLICE("never\n"));
    check_run("f", "!file_damaged");
}

static void test_nothing_comes_from_a_damaged_archive(void **state)
{
    (void)state;
    struct buffer text = {0}, packed = {0};
    while (text.size < 5 * MIB)
        buffer_format(&text, "%01000d\n", 0);
    append_gzip(&packed, buffer_slice(&text));
    packed.data[packed.size - 6] ^= 1;
    put_file("f", O_TRUNC, buffer_slice(&packed));
    check_run("f", "!file_damaged");
    buffer_free(&text);
    buffer_free(&packed);
}

static void test_malformed_lines_are_records_and_kcat_lines_are_unwrapped(void **state)
{
    (void)state;
    put_file("a", O_TRUNC, SLICE("{\n{}\n"));
    put_file("b", O_TRUNC, SLICE("[INFO]\n[{}]\n"));
    put_file("c", O_TRUNC, SLICE("{"));
    put_file("d", O_TRUNC,
             SLICE("{\"topic\":\"k\",\"partition\":5,\"offset\":9,\"ts\":1,\"key\":null,"
                   "\"payload\":\"\\u0078\"}\n"));
    check_run(".", "0:1={ 0:2={} 1:1=[INFO] 1:2=[{}] 2:1={ 3:1=x ");
}

static void test_a_line_above_the_limit_is_cut_and_the_next_is_whole(void **state)
{
    (void)state;
    char *filler = memset(memory_alloc(RECORD_BYTES_MAX), 'x', RECORD_BYTES_MAX);
    const struct slice ends[] = {SLICE("\r\n"), SLICE("x\n"), SLICE("and much more")};
    for (size_t i = 0; i < ARRAY_COUNT(ends); i++) {
        put_file("f", O_APPEND, (struct slice){filler, RECORD_BYTES_MAX});
        put_file("f", O_APPEND, ends[i]);
    }
    check_run("f", "0:1=#16777216 0:2=#16777217 0:3=#16777217 ");
    put_file("f", O_APPEND, (struct slice){filler, 5 * MIB});
    put_file("f", O_APPEND, SLICE("\nnext\n"));
    check_run("f", "0:4=next ");
    free(filler);
}

static int64_t first_number(struct slice text)
{
    int64_t number = 0;
    for (size_t i = 0; i < text.size && (!number || isdigit(text.data[i])); i++)
        number = isdigit(text.data[i]) ? number * 10 + text.data[i] - '0' : 0;
    return number;
}

/* Each record has its own number in it. */
static void check_each_comes_once(int64_t record_count, char first_byte)
{
    uint64_t seed = 7;
    int64_t next = 1;
    for (restart("f", true); !file_source_ended(source);) {
        struct record records[300];
        size_t count;
        assert_true(file_source_poll(source, records, 1 + draw(&seed, 300), &count, &err));
        count = draw(&seed, count + 1);
        for (size_t i = 0; i < count; i++, next++) {
            assert_int_equal(records[i].offset, next + records[i].from_csv);
            assert_int_equal(first_number(records[i].value), next);
        }
        file_source_accept(source, count);
        if (draw(&seed, 60) == 0) {
            patch("f", 0, first_byte, (int)draw(&seed, 2));
            restart("f", true);
        }
    }
    assert_int_equal(next - 1, record_count);
    patch("f", 0, first_byte, 1);
    check_run("f", "");
    forget();
}

static void test_each_record_comes_once_whatever_the_batches_and_restarts(void **state)
{
    (void)state;
    static const struct {
        const char *start, *before, *after, *end;
        bool gzip;
    } forms[] = {
        {"", "{\"a\":", "}\n", "", false},
        {"a,b\r\n", "", ",\r\n", "", false},
        {"[", "{\"a\":", "},", "]", false},
        {"a;b\n", "", ";\n", "", true},
    };
    encoding = ENCODING_AUTO;
    uint64_t seed = 7;
    struct buffer text = {0};
    for (size_t i = 0; i < ARRAY_COUNT(forms); i++) {
        int64_t count = 0;
        for (buffer_set(&text, slice_of(forms[i].start)); text.size < 5 * MIB;)
            buffer_format(&text, "%s%-*" PRId64 "%s", forms[i].before, (int)draw(&seed, 1000),
                          ++count, forms[i].after);
        buffer_append(&text, slice_of(forms[i].end));
        (forms[i].gzip ? put_gzip : put_file)("f", O_TRUNC, buffer_slice(&text));
        check_each_comes_once(count, (char)(forms[i].gzip ? 0x1f : text.data[0]));
    }
    buffer_free(&text);
}

/* Takes over `writer`, the other end of the stream that the source reads. */
static void check_stream(int writer)
{
    assert_true(step() && !file_source_ended(source));
    assert_true(disk_write(writer, SLICE("a\n\nb"), "pipe", &err));
    check_next("0:1=a ");
    assert_true(disk_write(writer, SLICE("c"), "pipe", &err));
    close(writer);
    drain();
    check_written("stream", &got, "0:3=bc ");
    assert_int_equal(save(), 0);
    assert_int_equal(file_source_backlog_bytes(source), 0);
}

static void test_pipes_are_read_to_their_end_without_waiting(void **state)
{
    (void)state;
    assert_int_equal(mkfifo("fifo", 0600), 0);
    restart("fifo", true);
    assert_true(step() && !file_source_ended(source));
    check_stream(open("fifo", O_WRONLY));

    static const char *const names[] = {"-", "/dev/stdin"};
    for (size_t i = 0; i < ARRAY_COUNT(names); i++) {
        int ends[2];
        assert_int_equal(pipe(ends), 0);
        assert_int_equal(dup2(ends[0], STDIN_FILENO), STDIN_FILENO);
        restart(names[i], false);
        check_stream(ends[1]);
    }
}

static void test_marks_are_frozen_and_damage_is_refused(void **state)
{
    (void)state;
    static const char zeros[3 * MARK_BLOCK_BYTES + 1];
    struct file_mark mark = {.number = 2, .file_bytes = 9, .stamp = {sizeof zeros, 3, 4}};
    file_mark_advance(&mark,
                      (struct file_place){sizeof zeros, 1, 2, REST_TERMINATOR, 5, true, FILE_CSV, 6,
                                          7, ';', .width = 8},
                      zeros);
    file_mark_encode(&got, &mark);
    restart(".", true);
    for (size_t size = 0; size <= got.size; size++)
        assert_int_equal(
            file_source_resume(source, SLICE("f"), (struct slice){got.data, size}, &err),
            size == got.size);
    assert_string_equal(err.code, "state_damaged");
    check_hex("mark", &got,
              "01 02 81 80 03 01 02 01 05 01 03 06 07 3b 08 09 "
              "09 28 7e bb 5e 40 0e 42 47 fd 74 f1 9b 70 17 ca 92 a5 2a e6 "
              "5f 5f dd b7 81 80 03 03 04");
}

#define SOURCE_TEST(test) cmocka_unit_test_setup_teardown(test, enter_scratch_folder, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        SOURCE_TEST(test_a_folder_is_read_in_name_order),
        SOURCE_TEST(test_only_accepted_records_move_the_mark),
        SOURCE_TEST(test_once_ends_with_the_line_in_which_the_file_ended),
        SOURCE_TEST(test_an_unterminated_line_may_be_ended_but_not_continued),
        SOURCE_TEST(test_a_running_source_follows_its_folder),
        SOURCE_TEST(test_a_restart_checks_all_of_a_changed_file_and_none_of_another),
        SOURCE_TEST(test_a_growing_file_is_checked_at_its_ends),
        SOURCE_TEST(test_a_replaced_file_is_checked_whole_while_running),
        SOURCE_TEST(test_one_file_is_the_same_by_any_path),
        SOURCE_TEST(test_a_csv_file_is_taken_up_below_its_header),
        SOURCE_TEST(test_an_array_that_is_cut_short_fails_until_it_is_whole),
        SOURCE_TEST(test_an_archive_may_grow_and_be_mended_but_not_rewritten),
        SOURCE_TEST(test_once_ends_an_archive_where_it_ended),
        SOURCE_TEST(test_a_growing_archive_is_not_unpacked_again),
        SOURCE_TEST(test_nothing_comes_from_a_damaged_archive),
        SOURCE_TEST(test_malformed_lines_are_records_and_kcat_lines_are_unwrapped),
        SOURCE_TEST(test_a_line_above_the_limit_is_cut_and_the_next_is_whole),
        SOURCE_TEST(test_each_record_comes_once_whatever_the_batches_and_restarts),
        SOURCE_TEST(test_pipes_are_read_to_their_end_without_waiting),
        SOURCE_TEST(test_marks_are_frozen_and_damage_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
