/* The store beside a busy writer, after kills, on a full disk, and with a damaged file.
 *
 * The writer's round N puts key N into two shards and sets their offsets to N + 1. So a view is
 * consistent if both shards have the same offset, and exactly the keys below it. */
#include <glob.h>
#include <signal.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "tests/unit/store_support.h"

#define SHARD_COUNT 2

struct writer {
    struct store *store;
    struct shard_cache *cache;
    struct shard_state *shards[SHARD_COUNT];
};

static bool writer_open(struct writer *writer, struct error *err)
{
    *writer = (struct writer){.store = store_open("state", "", SMALL_STORE_BYTES, err)};
    if (!writer->store)
        return false;
    writer->cache = shard_cache_new(writer->store, MIB);
    for (int32_t i = 0; i < SHARD_COUNT; i++) {
        writer->shards[i] = shard_state_open(writer->cache, "t", i, 0, err);
        if (!writer->shards[i])
            return false;
    }
    return true;
}

static void writer_close(struct writer *writer)
{
    for (size_t i = 0; i < SHARD_COUNT; i++)
        shard_state_close(writer->shards[i]);
    shard_cache_free(writer->cache);
    store_close(writer->store);
}

/* One round in `file_period` is large enough to go in as a file. Heads do not compress. */
static bool write_round(struct writer *writer, uint64_t file_period, struct error *err)
{
    uint64_t round = (uint64_t)shard_state_copy(writer->shards[0])->changelog_offset;
    struct buffer key = {0}, head = {0};
    pack_fixed(&key, round);
    for (uint64_t random = round; head.size < ((round + 1) % file_period ? KIB : 40 * KIB);)
        buffer_append_byte(&head, (unsigned)draw(&random, 256));
    for (size_t i = 0; i < SHARD_COUNT; i++) {
        put_logged(writer->shards[i], buffer_slice(&key), buffer_slice(&head));
        shard_state_copy(writer->shards[i])->changelog_offset++;
    }
    buffer_free(&key);
    buffer_free(&head);
    return shard_cache_checkpoint(writer->cache, round % 5 == 0, err);
}

static int64_t count_heads(struct store *store, uint32_t space)
{
    struct error err;
    struct store_cursor *cursor = store_cursor_new(store, space, FAMILY_HEAD);
    int64_t count = 0;
    struct unpacker key = {0};
    for (struct slice head; store_cursor_next(cursor, &key.rest, &head); count++)
        assert_int_equal(unpack_fixed(&key), count);
    check_done(store_cursor_close(cursor, &err), &err);
    return count;
}

/* Checks what a reader sees now, and returns how many rounds that is. */
static int64_t read_rounds(void)
{
    struct error err;
    struct store *store = store_open_reader("state", MIB, &err);
    if (!store && error_is(&err, "state_missing"))
        return 0;
    struct arena arena = {0};
    struct stored_shard *shards = NULL;
    size_t count = 0;
    check_done(store && store_list_shards(store, &arena, &shards, &count, &err), &err);
    int64_t rounds = count ? shards[0].copy.changelog_offset : 0;
    assert_true(rounds == 0 || count == SHARD_COUNT);
    for (size_t i = 0; i < count; i++) {
        assert_int_equal(shards[i].copy.changelog_offset, rounds);
        assert_int_equal(count_heads(store, shards[i].space), rounds);
    }
    arena_free(&arena);
    store_close(store);
    return rounds;
}

/* Ends only if its parent has, or on a failure. */
static int write_for_ever(void)
{
    struct error err;
    struct writer writer;
    pid_t parent = getppid();
    bool writing = writer_open(&writer, &err);
    while (writing && getppid() == parent)
        writing = write_round(&writer, 7, &err);
    writer_close(&writer);
    return 1;
}

/* A new program, since a forked child would lack RocksDB's threads. */
static pid_t start_writer(void)
{
    pid_t child = 0;
    char *arguments[] = {"writer", "--write", NULL};
    assert_int_equal(posix_spawn(&child, "/proc/self/exe", NULL, NULL, arguments, environ), 0);
    return child;
}

static void kill_writer(pid_t child)
{
    int status = 0;
    assert_int_equal(kill(child, SIGKILL), 0);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

static void test_readers_beside_a_busy_writer_see_whole_checkpoints(void **state)
{
    (void)state;
    pid_t child = start_writer();
    for (int64_t seen = 0; seen < 1000;) {
        assert_int_equal(waitpid(child, NULL, WNOHANG), 0);
        int64_t rounds = read_rounds();
        assert_true(rounds >= seen);
        seen = rounds;
    }
    kill_writer(child);
}

static void test_a_kill_at_any_moment_leaves_whole_checkpoints(void **state)
{
    (void)state;
    uint64_t random = 1;
    for (int kills = 0; kills < 30; kills++) {
        if (kills % 3 == 0)
            disk_remove("state");
        int64_t before = read_rounds();
        pid_t child = start_writer();
        while (access("state/lock", F_OK) != 0)
            clock_sleep_ms(1);
        clock_sleep_ms((int64_t)draw(&random, kills % 3 == 0 ? 30 : 300));
        kill_writer(child);
        int64_t after = read_rounds();
        assert_true(after >= before);
        store_close(open_store("state"));
        assert_int_equal(read_rounds(), after);
    }
}

/* Returns how many rounds were written before the failure. */
static int64_t write_until_full(size_t file_bytes_max, uint64_t file_period, struct error *err)
{
    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &usual), 0);
    signal(SIGXFSZ, SIG_IGN);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){file_bytes_max, usual.rlim_max}), 0);
    struct writer writer;
    int64_t rounds = 0;
    if (writer_open(&writer, err)) {
        while (rounds < 100000 && write_round(&writer, file_period, err))
            rounds++;
    }
    writer_close(&writer);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &usual), 0);
    return rounds;
}

static void test_a_full_disk_is_reported_and_loses_nothing(void **state)
{
    (void)state;
    static const struct {
        const char *full_in;
        size_t file_bytes_max;
        uint64_t file_period;
    } cases[] = {
        {"the label", 0, 1},
        {"opening", 2 * KIB, 1},
        {"a sorted file", 70 * KIB, 3},
        {"the write-ahead log", 70 * KIB, UINT64_MAX},
        {"a compaction of ingested files", 200 * KIB, 1},
        {"a compaction of flushed files", 200 * KIB, UINT64_MAX},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct error err = {0};
        int64_t rounds = write_until_full(cases[i].file_bytes_max, cases[i].file_period, &err);
        if (!error_is(&err, "disk_full") || err.class != ERROR_FATAL)
            fail_msg("%s: got \"%s\" %s", cases[i].full_in, err.message, err.detail);
        store_close(open_store("state"));
        assert_in_range(read_rounds(), rounds, rounds + 1);
        disk_remove("state");
    }
}

static void test_a_failed_read_is_remembered_and_stops_checkpoints(void **state)
{
    (void)state;
    struct error err;
    struct one_shard one = one_shard_open("state", 1);
    char *head = memory_zeroed(100 * KIB, 1);
    put_logged(one.shard, SLICE("K"), (struct slice){head, 100 * KIB});
    free(head);
    checkpoint(one.cache);

    glob_t files;
    assert_int_equal(glob("state/store/*.sst", 0, NULL, &files), 0);
    put_file(files.gl_pathv[files.gl_pathc - 1], 0, SLICE("damage"));
    globfree(&files);
    assert_int_equal(key_slot_head(fetch_one(one.shard, SLICE("K"))).size, 0);
    check_failed(shard_state_healthy(one.shard, &err), &err, ERROR_FATAL, "state_damaged");
    put_logged(one.shard, SLICE("K"), SLICE("computed from nothing"));
    check_failed(shard_cache_checkpoint(one.cache, false, &err), &err, ERROR_FATAL,
                 "state_damaged");
    one_shard_close(&one);
}

#define ROUNDS_LOGGED 5

/* Leaves rounds both in sorted files and in the log. */
static void write_rounds(int64_t count)
{
    struct error err;
    struct writer writer;
    check_done(writer_open(&writer, &err), &err);
    for (int64_t i = 0; i < count; i++)
        check_done(write_round(&writer, 7, &err), &err);
    writer_close(&writer);
}

/* Reads the newest file that matches, and returns its path for the caller to free. */
static char *read_newest(const char *pattern, struct buffer *content)
{
    struct error err;
    glob_t files;
    assert_int_equal(glob(pattern, 0, NULL, &files), 0);
    char *path = memory_copy_text(files.gl_pathv[files.gl_pathc - 1]);
    globfree(&files);
    content->size = 0;
    check_done(disk_read_file(path, MIB, content, &err), &err);
    assert_true(content->size > 0);
    return path;
}

static void check_refused_by_all(void)
{
    struct error err;
    check_failed(store_open_reader("state", MIB, &err), &err, ERROR_FATAL, "state_damaged");
    check_failed(store_open("state", "", MIB, &err), &err, ERROR_FATAL, "state_damaged");
    check_failed(store_clone("state", "clone", &err), &err, ERROR_FATAL, "state_damaged");
}

static void test_damage_to_what_was_committed_is_refused_and_left_as_it_is(void **state)
{
    (void)state;
    static const char *const patterns[] = {"state/store/*.log", "state/store/MANIFEST-*",
                                           "state/store/CURRENT"};
    write_rounds(14 + ROUNDS_LOGGED);
    struct buffer content = {0};
    for (size_t i = 0; i < ARRAY_COUNT(patterns); i++) {
        char *path = read_newest(patterns[i], &content);
        /* All of the first record's header, and then a sample. */
        for (size_t bit = 0; bit < 8 * content.size; bit += bit < 56 ? 1 : content.size / 4 + 1) {
            ((unsigned char *)content.data)[bit / 8] ^= 1U << bit % 8;
            put_file(path, O_TRUNC, buffer_slice(&content));
            check_refused_by_all();
            ((unsigned char *)content.data)[bit / 8] ^= 1U << bit % 8;
        }
        const size_t sizes[] = {0, content.size / 2, content.size - 1};
        for (size_t j = 0; j < ARRAY_COUNT(sizes); j++) {
            put_file(path, O_TRUNC, (struct slice){content.data, sizes[j]});
            check_refused_by_all();
        }
        assert_int_equal(unlink(path), 0);
        check_refused_by_all();
        put_file(path, 0, buffer_slice(&content));
        assert_int_equal(read_rounds(), 14 + ROUNDS_LOGGED);
        free(path);
    }
    buffer_free(&content);
}

static void test_whatever_follows_the_last_commit_is_a_torn_write(void **state)
{
    (void)state;
    struct buffer log = {0};
    for (int64_t i = 1; i <= 2; i++) {
        write_rounds(2);
        char *path = read_newest("state/store/*.log", &log);
        /* The start of a record, as after a kill; or noise, as after a power cut. */
        if (i == 2)
            memset(log.data, 1, log.size);
        put_file(path, O_APPEND, (struct slice){log.data, 20});
        assert_int_equal(read_rounds(), 2 * i);
        store_close(open_store("state"));
        assert_int_equal(read_rounds(), 2 * i);
        free(path);
    }
    buffer_free(&log);
}

static void test_a_store_without_a_sound_commit_mark_opens_but_not_with_a_bad_log(void **state)
{
    (void)state;
    write_rounds(ROUNDS_LOGGED);
    put_file("state/store/COMMITTED", 0, SLICE("damage"));
    assert_int_equal(read_rounds(), ROUNDS_LOGGED);
    struct buffer log = {0};
    char *path = read_newest("state/store/*.log", &log);
    log.data[log.size - 100] ^= 1;
    put_file(path, 0, buffer_slice(&log));
    check_refused_by_all();
    free(path);
    buffer_free(&log);
}

int main(int count, char **arguments)
{
    if (count == 2 && strcmp(arguments[1], "--write") == 0)
        return write_for_ever();
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(test_readers_beside_a_busy_writer_see_whole_checkpoints),
        SCRATCH_TEST(test_a_kill_at_any_moment_leaves_whole_checkpoints),
        SCRATCH_TEST(test_a_full_disk_is_reported_and_loses_nothing),
        SCRATCH_TEST(test_a_failed_read_is_remembered_and_stops_checkpoints),
        SCRATCH_TEST(test_damage_to_what_was_committed_is_refused_and_left_as_it_is),
        SCRATCH_TEST(test_whatever_follows_the_last_commit_is_a_torn_write),
        SCRATCH_TEST(test_a_store_without_a_sound_commit_mark_opens_but_not_with_a_bad_log),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
