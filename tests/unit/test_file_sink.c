#include <dirent.h>
#include <sys/stat.h>

#include "connectors/files/file_sink.h"
#include "tests/unit/scratch_folder.h"

#define FEED "feed/orders"

/* Compares the folder with "NAME=CONTENT" for each file, in name order. */
static void check_folder(const char *want)
{
    struct dirent **entries;
    struct buffer got = {0};
    struct error err;
    int count = scandir(FEED, &entries, NULL, alphasort);
    assert_true(count >= 0);
    for (int i = 0; i < count; i++) {
        char *path = memory_format(FEED "/%s", entries[i]->d_name);
        if (strcmp(entries[i]->d_name, ".") != 0 && strcmp(entries[i]->d_name, "..") != 0) {
            buffer_format(&got, "%s=", entries[i]->d_name);
            assert_true(disk_read_file(path, MIB, &got, &err));
        }
        free(path);
        free(entries[i]);
    }
    free(entries);
    check_written("folder", &got, want);
    buffer_free(&got);
}

static struct file_sink *open_sink(uint64_t committed)
{
    struct error err;
    struct file_sink *sink = file_sink_open(FEED, committed, &err);
    assert_non_null(sink);
    return sink;
}

static void prepare_line(struct file_sink *sink, struct slice line, uint64_t commit)
{
    struct error err;
    file_sink_append(sink, line);
    assert_true(file_sink_prepare(sink, commit, &err));
}

static void test_each_commit_with_lines_is_one_file(void **state)
{
    (void)state;
    struct error err;
    struct file_sink *sink = open_sink(0);
    assert_true(file_sink_prepare(sink, 1, &err) && file_sink_publish(sink, &err));
    assert_int_equal(access("feed", F_OK), -1);

    file_sink_append(sink, SLICE("a"));
    prepare_line(sink, SLICE("b"), 2);
    check_folder(".00000000000000000002.tmp=a\nb\n");
    assert_true(file_sink_publish(sink, &err));
    assert_true(file_sink_prepare(sink, 3, &err) && file_sink_publish(sink, &err));
    prepare_line(sink, SLICE("c"), 10);
    assert_true(file_sink_publish(sink, &err));
    file_sink_close(sink);
    check_folder("00000000000000000002.jsonl=a\nb\n00000000000000000010.jsonl=c\n");
}

static void test_a_start_publishes_what_was_committed_and_removes_the_rest(void **state)
{
    (void)state;
    struct file_sink *sink = open_sink(0);
    prepare_line(sink, SLICE("committed"), 1);
    file_sink_close(sink);
    sink = open_sink(1);
    prepare_line(sink, SLICE("lost"), 2);
    file_sink_close(sink);
    put_file(FEED "/.open.tmp", O_TRUNC, SLICE("half a li"));
    put_file(FEED "/notes.txt", O_TRUNC, SLICE("not ours"));
    file_sink_close(open_sink(1));
    check_folder("00000000000000000001.jsonl=committed\nnotes.txt=not ours");
}

static void append_many(struct file_sink *sink)
{
    for (int i = 0; i < 100000; i++)
        file_sink_append(sink, SLICE("123456789"));
}

static void test_a_large_batch_is_whole_or_gone(void **state)
{
    (void)state;
    struct file_sink *sink = open_sink(0);
    append_many(sink);
    file_sink_close(sink);
    check_folder("");

    struct error err;
    struct stat status;
    sink = open_sink(0);
    append_many(sink);
    assert_true(file_sink_prepare(sink, 1, &err) && file_sink_publish(sink, &err));
    file_sink_close(sink);
    assert_int_equal(stat(FEED "/00000000000000000001.jsonl", &status), 0);
    assert_int_equal(status.st_size, 1000000);
}

static void test_the_folder_of_another_store_is_refused_untouched(void **state)
{
    (void)state;
    struct error err;
    struct file_sink *sink = open_sink(0);
    prepare_line(sink, SLICE("a"), 1);
    assert_true(file_sink_publish(sink, &err));
    prepare_line(sink, SLICE("b"), 2);
    file_sink_close(sink);
    assert_null(file_sink_open(FEED, 0, &err));
    assert_string_equal(err.code, "feed_ahead_of_state");
    assert_int_equal(err.class, ERROR_FATAL);
    check_folder(".00000000000000000002.tmp=b\n00000000000000000001.jsonl=a\n");
}

static void test_a_failed_append_fails_the_prepare_even_once_its_cause_is_gone(void **state)
{
    (void)state;
    struct error err;
    struct file_sink *sink = open_sink(0);
    put_file("feed", O_TRUNC, SLICE("a file in the way"));
    append_many(sink);
    assert_int_equal(unlink("feed"), 0);
    assert_false(file_sink_prepare(sink, 1, &err));
    assert_string_equal(err.code, "file_error");
    file_sink_close(sink);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(test_each_commit_with_lines_is_one_file),
        SCRATCH_TEST(test_a_start_publishes_what_was_committed_and_removes_the_rest),
        SCRATCH_TEST(test_a_large_batch_is_whole_or_gone),
        SCRATCH_TEST(test_the_folder_of_another_store_is_refused_untouched),
        SCRATCH_TEST(test_a_failed_append_fails_the_prepare_even_once_its_cause_is_gone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
